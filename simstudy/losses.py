"""The losses that apply to any number or array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy._core.declare import with_batched

_NUMBERS = (float, int)


def _error(estimate: Any, theta: Any) -> NDArray[Any]:
    if hasattr(estimate, "reindex_like") and hasattr(theta, "reindex_like"):
        estimate = _in_order_of(theta, estimate)
    estimate, theta = np.asarray(estimate), np.asarray(theta)
    if estimate.shape != theta.shape and not estimate.size == theta.size == 1:
        raise ValueError(
            f"the estimate has shape {estimate.shape}, but theta has shape {theta.shape}"
        )
    return _difference(estimate, theta)


def _in_order_of(theta: Any, estimate: Any) -> Any:
    """pandas objects are compared by label: `value_counts`, for one, sorts by count."""
    if list(map(set, estimate.axes)) != list(map(set, theta.axes)):
        raise ValueError("the estimate and theta have different labels")
    return estimate.reindex_like(theta)


def _errors(estimates: Any, theta: Any) -> NDArray[Any]:
    """Return a row of errors per replicate. Theta has a leading axis under a batched prior."""
    if isinstance(estimates, list) and hasattr(estimates[0], "reindex_like"):
        return np.array([_error(estimate, theta).ravel() for estimate in estimates])
    estimates, theta = np.asarray(estimates), np.asarray(theta)
    if theta.shape != estimates.shape:
        _error(estimates[0], theta)
    return _difference(estimates, theta.reshape(()) if theta.size == 1 else theta).reshape(
        len(estimates), -1
    )


def _difference(estimate: NDArray[Any], theta: NDArray[Any]) -> NDArray[Any]:
    if estimate.dtype.kind in "biu":  # Integers would wrap around silently.
        estimate = estimate.astype(float)
    difference = estimate - theta
    return np.abs(difference) if difference.dtype.kind == "c" else difference


def _squared_errors(estimates: Any, theta: Any) -> NDArray[np.float64]:
    errors = _errors(estimates, theta)
    return np.einsum("ij,ij->i", errors, errors)


def _absolute_errors(estimates: Any, theta: Any) -> NDArray[np.float64]:
    return np.abs(_errors(estimates, theta)).sum(axis=1)


@with_batched(_squared_errors)
def squared_error(estimate: Any, theta: Any) -> float:
    """The sum of squares of estimate - theta. The two must have the same shape.

    >>> squared_error([1.0, 2.0], [0.0, 0.0])
    5.0
    """
    if isinstance(estimate, float) and isinstance(theta, _NUMBERS):
        difference = float(estimate) - theta
        return difference * difference
    error = _error(estimate, theta)
    return float(np.vdot(error, error))


@with_batched(_absolute_errors)
def absolute_error(estimate: Any, theta: Any) -> float:
    """The sum of absolute values of estimate - theta. The two must have the same shape.

    >>> absolute_error([1.0, -2.0], [0.0, 0.0])
    3.0
    """
    if isinstance(estimate, float) and isinstance(theta, _NUMBERS):
        return abs(estimate - theta)
    return float(np.abs(_error(estimate, theta)).sum())
