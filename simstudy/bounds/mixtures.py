"""The chi-square divergence of a mixture of alternatives from a null law.

With L_a the likelihood ratio of alternative a to the null, and a, b independent draws from the
prior, 1 + chi2 = E_{a, b} E_null[L_a L_b] (Ingster's method).
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from simstudy._numerics.parameters import numbers, whole
from simstudy.bounds._numbers import Real, log_cosh, times


def sign_mixture_log1p_chi2(signs: Real, t: Real) -> Real:
    """Return signs * log cosh(t), the log(1 + chi2) of a mixture over independent fair signs.

    It is exact for N(+-a, sigma^2) against N(0, sigma^2) in each of `signs` coordinates, with
    t = a^2 / sigma^2. It is an upper bound for n draws from 1 + sum_j +-g_j against the uniform
    density, where the g_j are orthogonal with integral 0, and t = n int g_j^2.
    """
    return times(numbers("signs", signs), log_cosh(numbers("t", t, 0, math.inf)))


def subset_mixture_log1p_chi2(population: int, size: int, log_moments: ArrayLike) -> Real:
    """Return the log(1 + chi2) of a mixture over the uniform subsets of `size` among `population`.

    `log_moments[..., j]` is log E_null[L_a L_b] for two subsets that share j = 0..size items. The
    result is log E exp(log_moments[..., J]), with J hypergeometric. For a Gaussian mean equal to
    a on the subset, the log moments are j a^2 / sigma^2.
    """
    from scipy.special import logsumexp

    population = whole("population", population, 1)
    size = whole("size", size, 0, population)
    log_moments = numbers("log_moments", log_moments, -math.inf, math.inf)
    if log_moments.shape[-1:] != (size + 1,):
        raise ValueError(
            f"log_moments needs an entry for each overlap 0..{size} along its last axis, "
            f"got shape {log_moments.shape}."
        )
    least = max(0, 2 * size - population)
    log_moments = log_moments[..., least:]
    # Ratios of successive probabilities stay accurate where log factorials would cancel.
    j = np.arange(least, size, dtype=float)
    log_ratios = 2 * np.log(size - j) - np.log1p(j) - np.log(float(population - 2 * size + 1) + j)
    log_weights = np.concatenate([[0.0], np.cumsum(log_ratios)])
    log_weights -= logsumexp(log_weights)
    with np.errstate(all="ignore"):
        chi2 = np.expm1(log_moments) @ np.exp(log_weights)
        large = logsumexp(log_moments + log_weights, axis=-1)
        result = np.where(np.abs(chi2) < 0.5, np.log1p(chi2), large)
    if np.any(result < -1e-9):
        raise ValueError("log_moments give a negative chi2, so they are not those of a mixture.")
    return np.maximum(0, result)
