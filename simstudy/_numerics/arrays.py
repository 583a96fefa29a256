"""The array types of the library, and the few things that every family does to an array."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Complexes = NDArray[np.complex128]
Indices = NDArray[np.intp]


def real_array(values: ArrayLike, name: str) -> Floats:
    """Return `values` as floats, without a copy where none is needed."""
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise ValueError(f"{name} must be real, but it holds complex numbers")
    try:
        return array.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold real numbers: {error}") from None


def real_matrix(values: ArrayLike, name: str) -> Floats:
    """Return `values` as a matrix of floats with at least one row and one column."""
    matrix = real_array(values, name)
    if matrix.ndim != 2 or not matrix.size:
        raise ValueError(f"{name} must be a non-empty matrix, but it has shape {matrix.shape}")
    return matrix


def is_symmetric(matrix: NDArray[Any]) -> bool:
    """Say whether a matrix is square, finite and symmetric up to rounding."""
    return bool(
        matrix.shape == matrix.shape[::-1]
        and np.isfinite(matrix).all()
        and np.abs(matrix - matrix.T).max() <= 1e-12 * np.abs(matrix).max()
    )


def finite_points(points: ArrayLike) -> Floats:
    """Return the points at which a function is wanted. Sums of a few of them stay finite."""
    array = np.asarray(points, dtype=float)
    if not np.abs(array).max(initial=0) <= 1e300:
        raise ValueError("a function can be evaluated only at finite points, of size up to 1e300")
    return array


def pointwise(function: Callable[[Floats], Any], points: Floats, name: str) -> Floats:
    """Return a function's value at each of a vector of points. A constant may give one number."""
    values = real_array(function(points), name)
    # A function of several variables takes the points for one, and gives one number as well.
    if values.shape == () and np.array_equal(values, function(points[:1]), equal_nan=True):
        return np.full(points.shape, values)
    if values.shape != points.shape:
        raise ValueError(
            f"{name} must give one value per point, but gave shape {values.shape} "
            f"for {points.size} points"
        )
    return values


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Protect an array that a cache hands to many callers."""
    array.flags.writeable = False
    return array


def padded(values: ArrayLike, length: int) -> NDArray[Any]:
    """Cut the last axis to `length`, or continue it with zeros."""
    array = np.asarray(values)
    if length <= array.shape[-1]:
        return array[..., :length]
    longer = np.zeros((*array.shape[:-1], length), array.dtype)
    longer[..., : array.shape[-1]] = array
    return longer


def squared_norm(vectors: Floats) -> Floats:
    """Return the sum of squares along the last axis."""
    return np.vecdot(vectors, vectors)
