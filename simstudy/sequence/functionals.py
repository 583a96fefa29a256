"""Estimators of one number. Each takes data of shape (..., n) and returns shape (...)."""

import numpy as np
from numpy.typing import ArrayLike

from simstudy._core.declare import batched
from simstudy._numerics.arrays import Floats, squared_norm
from simstudy._numerics.parameters import flag, number, require_positive, whole
from simstudy.sequence.approximation import MAX_K, best_degree, unbiased_polynomial
from simstudy.sequence.estimators import require_cutoff


@batched
def mean(data: ArrayLike, *, cutoff: int | None = None) -> Floats:
    """The mean of the Y_i, or of the first `cutoff` of them."""
    data = np.asarray(data, dtype=float)
    if cutoff is not None:
        require_cutoff(cutoff, data.shape[-1], least=1)
        data = data[..., : int(cutoff)]
    return data.mean(axis=-1)


@batched
def sum_of_squares(
    data: ArrayLike, *, cutoff: int, sigma: float = 1.0, corrected: bool = True
) -> Floats:
    """The sum of Y_i^2 - sigma^2 over i <= cutoff, unbiased for that part of sum theta_i^2.

    Without `corrected`, sigma^2 is not subtracted.

    >>> float(sum_of_squares([3.0, 2.0, 7.0], cutoff=2, sigma=1))
    11.0
    """
    data = np.asarray(data, dtype=float)
    require_cutoff(cutoff, data.shape[-1])
    noise = flag("corrected", corrected) * cutoff * number("sigma", sigma, 0) ** 2
    return squared_norm(data[..., : int(cutoff)]) - noise


@batched
def mean_square(data: ArrayLike, *, sigma: float = 1.0, corrected: bool = True) -> Floats:
    """The mean of Y_i^2 - sigma^2, unbiased for the mean of theta_i^2.

    Without `corrected`, sigma^2 is not subtracted.
    """
    n = np.shape(data)[-1]
    return sum_of_squares(data, cutoff=n, sigma=sigma, corrected=corrected) / n


@batched
def mean_abs(data: ArrayLike) -> Floats:
    """The mean of |Y_i|: the plug-in estimator of the mean of |theta_i|, and inconsistent."""
    return np.abs(np.asarray(data, dtype=float)).mean(axis=-1)


@batched
def hermite(data: ArrayLike, *, K: int | None = None, sigma: float = 1.0, B: float = 1.0) -> Floats:
    """Cai and Low's (2011) estimator of the mean of |theta_i|, for |theta_i| <= B.

    It is unbiased for the mean of B G_K(theta_i / B), where G_K is the polynomial of degree 2K
    closest to |x| on [-1, 1]. Without K it takes the one whose worst-case risk is least.
    """
    data = np.asarray(data, dtype=float)
    K = hermite_degree(K, data.shape[-1], sigma, B)
    return hermite_terms(data, K, sigma, B).mean(axis=-1)


def hermite_degree(K: int | None, n: float, sigma: float, B: float) -> int:
    require_positive(sigma=sigma, B=B)
    return best_degree(n, sigma / B) if K is None else whole("K", K, 1, MAX_K)


def hermite_terms(data: Floats, K: int, sigma: float, B: float) -> Floats:
    """The value that each observation contributes to `hermite`."""
    in_units_of_B = unbiased_polynomial(K, sigma / B)
    coefficients = in_units_of_B * B ** (1 - 2.0 * np.arange(K + 1))
    squares = data * data
    # Horner's rule in place, as `polyval` allocates two arrays for each degree.
    terms = squares * coefficients[-1]
    for coefficient in coefficients[-2:0:-1]:
        terms += coefficient
        terms *= squares
    terms += coefficients[0]
    return terms
