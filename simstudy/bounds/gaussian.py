"""Closed forms for Gaussian laws."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from simstudy._numerics.arrays import Floats, is_symmetric
from simstudy._numerics.parameters import LARGEST, numbers
from simstudy.bounds._numbers import Real, exp_remainder, log_cosh, times
from simstudy.bounds.divergences import Divergences, with_tv_bound

# The trapezoid rule on a half line. The poles of sech leave an error of exp(-pi^2 / step).
_STEP = 0.25
_NODES = _STEP * np.arange(156)
_WEIGHTS = np.where(_NODES == 0, 1, 2) * _STEP / math.sqrt(2 * math.pi)
_BLOCK = 1024


def gaussian_shift(shift: Real) -> Divergences:
    """Return the divergences between two Gaussian laws that differ only in their means.

    `shift` is d = ||mu_1 - mu_0|| / sigma, or sqrt(n) ||f_1 - f_0|| in white noise. Then
    TV = 2 Phi(d / 2) - 1, KL = d^2 / 2, log affinity = -d^2 / 8 and log(1 + chi2) = d^2.
    """
    from scipy.special import erf

    shift = numbers("shift", shift, 0, math.inf)
    squared = times(shift, shift)
    return Divergences(erf(shift / math.sqrt(8)), squared / 2, -squared / 8, squared)


def gaussians(
    mean_p: ArrayLike, cov_p: ArrayLike, mean_q: ArrayLike, cov_q: ArrayLike
) -> Divergences:
    """Return the divergences of N(mean_p, cov_p) from N(mean_q, cov_q).

    Give numbers (means and variances), or vectors and positive definite matrices. chi2 is finite
    only if 2 cov_q - cov_p is positive definite. `tv` is exact in one dimension and for equal
    covariances. Otherwise it has no closed form, and is an upper bound.
    """
    mean_p, cov_p = _normal_law("p", mean_p, cov_p)
    mean_q, cov_q = _normal_law("q", mean_q, cov_q)
    if len(mean_p) != len(mean_q):
        raise ValueError(f"P has dimension {len(mean_p)}, but Q has dimension {len(mean_q)}.")
    whiten = np.linalg.inv(np.linalg.cholesky(cov_q))
    if np.array_equal(cov_p, cov_q):
        return gaussian_shift(math.hypot(*whiten @ (mean_p - mean_q)))

    # Along these axes Q is standard and P has independent coordinates of variance 1 + excess.
    excess, rotation = np.linalg.eigh(whiten @ (cov_p - cov_q) @ whiten.T)
    axes = rotation.T @ whiten
    mean = axes @ (mean_p - mean_q)
    variance = np.sum((axes @ np.linalg.cholesky(cov_p)) ** 2, axis=1)
    with np.errstate(all="ignore"):
        near = np.abs(excess) < 0.5
        log_variance = np.where(near, np.log1p(excess), np.log(variance))
        log_spread = np.where(near, np.log1p(-(excess**2)), log_variance + np.log1p(-excess))
        result = with_tv_bound(
            kl=np.sum(exp_remainder(log_variance) + mean**2) / 2,
            log_affinity=-np.sum(mean**2 / (4 + 4 * variance) + log_cosh(log_variance / 2) / 2),
            log1p_chi2=np.where(excess < 1, mean**2 / (1 - excess) - log_spread / 2, np.inf).sum(),
        )
    if len(mean) > 1:
        return result
    tv = _tv_from_standard(abs(float(mean[0])), float(log_variance[0]))
    return replace(result, tv=min(tv, result.tv), tv_is_exact=True)


def gaussian_sign_risk(t: Real) -> Real:
    """Return r(t), the Bayes squared error of a fair sign w seen as sqrt(t) w + N(0, 1).

        r(t) = 1 - E tanh(t + sqrt(t) Z) = exp(-t / 2) E sech(sqrt(t) Z)

    For +-a in noise of standard deviation sigma, t = a^2 / sigma^2 and the risk is a^2 r(t).
    The function falls from r(0) = 1 and is convex. Its relative error is below 1e-13.

    >>> gaussian_sign_risk([0.0, 1.0, 1.5]).round(12).tolist()
    [1.0, 0.449599509207, 0.319673119871]
    """
    t = np.minimum(numbers("t", t, 0, math.inf), LARGEST)
    roots = np.sqrt(t).reshape(-1, 1)
    mean_sech = np.empty(t.size)
    for start in range(0, t.size, _BLOCK):
        root = roots[start : start + _BLOCK]
        scale = np.maximum(root, 1)  # Measure z in widths of the narrower factor.
        z = _NODES / scale
        mean_sech[start : start + _BLOCK] = (
            np.exp(-z * z / 2) / np.cosh(root * z) / scale @ _WEIGHTS
        )
    return np.minimum(1, np.exp(-t / 2) * mean_sech.reshape(t.shape))


def _normal_law(name: str, mean: ArrayLike, cov: ArrayLike) -> tuple[Floats, Floats]:
    mean = np.atleast_1d(numbers(f"mean_{name}", mean, -LARGEST))
    cov = np.atleast_2d(numbers(f"cov_{name}", cov, -LARGEST))
    if mean.ndim != 1 or cov.shape != 2 * mean.shape:
        raise ValueError(f"mean_{name} has shape {mean.shape}, but cov_{name} has {cov.shape}.")
    if not is_symmetric(cov):
        raise ValueError(f"cov_{name} must be symmetric.")
    try:
        np.linalg.cholesky(cov)
    except np.linalg.LinAlgError:
        raise ValueError(f"cov_{name} must be positive definite.") from None
    return mean, cov


def _tv_from_standard(mean: float, log_variance: float) -> float:
    """Return the TV between N(mean, variance) and N(0, 1), whose densities cross twice."""
    excess, sd = math.expm1(log_variance), math.exp(log_variance / 2)
    root = math.hypot(mean, math.sqrt(excess * log_variance))
    pivot = mean + sd * root
    # Each crossing in the standard units of P, then of Q, in a form that does not cancel.
    near = (sd * log_variance - mean * root) / pivot, (mean * mean + sd * sd * log_variance) / pivot
    far = -(mean * sd + root) / excess, -pivot / excess
    gaps = [math.erf(p / math.sqrt(2)) - math.erf(q / math.sqrt(2)) for p, q in (near, far)]
    return abs(gaps[0] - gaps[1]) / 2
