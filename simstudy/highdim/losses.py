"""The Euclidean error of a vector, and the spectral error of a matrix."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from simstudy._core.declare import mark_of, with_batched
from simstudy._numerics.arrays import Floats, real_matrix
from simstudy.losses import squared_error

# Up to this dimension, all the eigenvalues cost less than an iteration for one.
_SMALL_MATRIX = 160


def _l2_errors(estimates: Any, theta: Any) -> Floats:
    return np.sqrt(mark_of(squared_error, "twin")(estimates, theta))


@with_batched(_l2_errors)
def l2_error(estimate: Any, theta: Any) -> float:
    """The Euclidean norm of estimate - theta, not squared.

    >>> l2_error([3.0, 4.0], [0.0, 0.0])
    5.0
    """
    return math.sqrt(squared_error(estimate, theta))


def squared_spectral_error(estimate: Any, theta: Any) -> float:
    """The square of the largest singular value of the matrix estimate - theta.

    For a symmetric error that is the eigenvalue of largest magnitude, which may be negative.

    >>> squared_spectral_error(np.diag([1.0, -3.0]), np.zeros((2, 2)))
    9.0
    """
    from scipy.sparse import csr_array

    estimate, theta = real_matrix(estimate, "the estimate"), real_matrix(theta, "theta")
    if estimate.shape != theta.shape:
        raise ValueError(f"the estimate has shape {estimate.shape}, but theta has {theta.shape}")
    error = estimate - theta
    scale = float(max(error.max(), -error.min()))
    if not 0 < scale < math.inf:
        return abs(scale)
    error /= scale
    if error.shape[1] <= _SMALL_MATRIX:
        return float(np.linalg.eigvalsh(error.T @ error)[-1]) * scale**2
    nonzero = error != 0
    if np.count_nonzero(nonzero) < error.size / 10:
        places = np.unravel_index(np.flatnonzero(nonzero), error.shape)
        error = csr_array((error[places], places), shape=error.shape)
    transpose = error.T
    start = np.random.default_rng(0).standard_normal(error.shape[1])
    return largest_eigenvalue(lambda v: transpose @ (error @ v), start, 1e-7) * scale**2


def largest_eigenvalue(times: Callable[[Floats], Floats], start: Floats, tolerance: float) -> float:
    """Run the Lanczos iteration on a positive semidefinite operator, from a random `start`.

    It stops at a relative residual of `tolerance`; the error is about its square over the relative
    gap to the next eigenvalue. SciPy's `eigsh` needs more products, as it restarts, and draws
    random numbers of its own when the iteration breaks down.
    """
    from scipy.linalg import eigh_tridiagonal

    p = len(start)
    basis, (diagonal, beside) = np.empty((p, p)), np.empty((2, p))
    vector = start / np.linalg.norm(start)
    for step in range(p):
        basis[step], size = vector, step + 1
        vector = times(vector)
        diagonal[step] = vector @ basis[step]
        for _ in range(2):  # One pass leaves rounding errors that grow.
            vector = vector - (basis[:size] @ vector) @ basis[:size]
        beside[step] = math.sqrt(vector @ vector)
        if size % 4 == 0 or size == p or beside[step] <= 1e-12 * diagonal[0]:
            (value,), ritz = eigh_tridiagonal(
                diagonal[:size], beside[:step], select="i", select_range=(step, step)
            )
            if beside[step] * abs(ritz[-1, 0]) <= tolerance * value:
                break
        vector /= beside[step]
    return float(value)
