"""Lower bounds on the minimax squared error over each class."""

import math
from functools import lru_cache

import numpy as np

from simstudy._numerics.parameters import require_positive, whole
from simstudy.bounds import (
    assouad_gaussian,
    le_cam_chi2_squared,
    sign_mixture_log1p_chi2,
    van_trees_cosine,
)
from simstudy.sequence.approximation import MAX_K, best_approximation, matching_priors
from simstudy.sequence.vectors import power_sum
from simstudy.sequence.weights import sobolev_weights


def sobolev_bound(*, sigma: float, s: float, M: float) -> float:
    """Estimating theta on a Sobolev ellipsoid: the Bayes risk of m independent signs.

    The signs are as large as the ellipsoid allows, and m runs up to twice the best cutoff.
    """
    require_positive(sigma=sigma, s=s, M=M)
    cutoff = max(1, round((2 * s * M / sigma**2) ** (1 / (2 * s + 1))))
    signs = np.ceil(np.arange(1.0, 17) * cutoff / 8)
    energy = M / np.array([power_sum(1, count, 2 * s) for count in signs])
    return float(assouad_gaussian(signs, energy, energy / sigma**2).max())


def pinsker_bound(*, sigma: float, s: float, M: float) -> float:
    """Estimating theta on a Sobolev ellipsoid: a Gaussian prior that tends to Pinsker's constant.

    The prior's variances v_i are kappa times the squares of the least favourable profile. With
    u_i = sigma^2 v_i / (sigma^2 + v_i), its Bayes risk is sum u_i. Since the prior may leave the
    ellipsoid, 2 sqrt(sum u_i^2 sum i^(4s) v_i^2) / ((1 - kappa) M) is taken off.
    """
    weights = sobolev_weights(sigma, s, M)
    profile = weights / (1 - weights)
    spread = np.linalg.norm(np.arange(1.0, len(weights) + 1) ** (2 * s) * profile) * sigma**2 / M
    best = 0.0
    for kappa in np.arange(99, 0, -1) / 100:
        risks = profile / (profile + 1 / kappa)
        if risks.sum() <= best:  # A smaller kappa only has a smaller Bayes risk.
            break
        best = max(best, risks.sum() - 2 * np.linalg.norm(risks) * spread * kappa / (1 - kappa))
    return float(sigma**2 * best)


def sparse_bound(*, n: float, sigma: float, C: float) -> float:
    """Estimating a 1-sparse vector: one spike at a uniformly random one of the n positions.

    A spike of height mu sigma costs at least its square times the chance that another coordinate
    is observed larger, 1 - E Phi(Z + mu)^(n - 1).
    """
    from scipy.special import log_ndtr

    require_positive(sigma=sigma, C=C)
    whole("n", n, 1)
    mu = np.minimum(C / sigma, math.sqrt(2 * math.log(n)) * np.arange(1, 21) / 20)
    z = np.linspace(-9, 9, 1801)
    overtaken = -np.expm1((n - 1.0) * log_ndtr(z + mu[:, None]))
    return float(np.max((mu * sigma) ** 2 * np.average(overtaken, 1, np.exp(-(z**2) / 2))))


def sum_of_squares_bound(*, sigma: float, s: float, M: float) -> float:
    """Estimating sum theta_i^2 on a Sobolev ellipsoid: the larger of two bounds.

    One tests 0 against k random signs, and gives the rate for s < 1/4. The other is van Trees'
    inequality for theta_1, and gives the rate and the constant for s > 1/4.
    """
    require_positive(sigma=sigma, s=s, M=M)
    cutoff = max(1, round((2 * s * (M / sigma**2) ** 2) ** (1 / (1 + 4 * s))))
    signs = np.ceil(cutoff * 2 ** (np.arange(-8, 17) / 4))
    energy = M * (2 * s + 1) / (signs + 1) ** (2 * s + 1)
    log1p_chi2 = sign_mixture_log1p_chi2(signs, energy / sigma**2)
    mixture = le_cam_chi2_squared(signs * energy, log1p_chi2).max()
    return max(float(mixture), _square_bound(1 / sigma**2, math.sqrt(M)))


def mean_bound(*, n: float, B: float, sigma: float = 1.0) -> float:
    """Estimating mean theta_i when |theta_i| <= B: van Trees' inequality for a constant vector."""
    require_positive(n=n, B=B, sigma=sigma)
    return float(van_trees_cosine(n / sigma**2, 2 * B))


def mean_square_bound(*, n: float, B: float, sigma: float = 1.0) -> float:
    """Estimating mean theta_i^2 when |theta_i| <= B: van Trees' inequality near theta_i = B."""
    require_positive(n=n, B=B, sigma=sigma)
    return _square_bound(n / sigma**2, B)


def _square_bound(information: float, limit: float) -> float:
    """Van Trees for t^2, with a cosine-squared prior on an interval that ends at `limit`."""
    width = min(limit, (8 * math.pi**2 * limit / information) ** (1 / 3))
    return float(van_trees_cosine(information, width, slope=2 * limit - width))


def mean_abs_bound(*, n: float, B: float = 1.0, sigma: float = 1.0) -> float:
    """Estimating mean |theta_i| when |theta_i| <= B: two priors with matching moments.

    The data can hardly tell the priors apart, yet their means of |theta_i| differ by twice the
    error of the best polynomial approximation to |x| (Cai and Low, 2011).
    """
    return hardest_priors(n, B, sigma)[1] * B**2


@lru_cache(maxsize=64)
def hardest_priors(n: float, B: float, sigma: float) -> tuple[int, float]:
    """The J whose `matching_priors` give the largest bound, and that bound in units of B^2."""
    require_positive(B=B, sigma=sigma)
    whole("n", n, 1)
    if sigma < B / 5:  # The series in `_log_chi2` would need more terms.
        raise ValueError(f"the matching priors need sigma >= B / 5, but sigma / B = {sigma / B:g}")
    best, largest = 1, 0.0
    for J in range(1, MAX_K + 1):
        error = best_approximation(J).error
        if error**2 <= largest:  # No bound exceeds error^2, which falls with J.
            break
        # (1 + chi2)^n is at most exp(n chi2). Past exp(700) the bound is 0 anyway.
        log1p_chi2 = math.exp(min(700, math.log(n) + _log_chi2(J, B / sigma)))
        bound = float(le_cam_chi2_squared(2 * error, log1p_chi2, null_sd=0.5 / math.sqrt(n)))
        if bound > largest:
            best, largest = J, bound
    return best, largest


@lru_cache(maxsize=MAX_K)
def _log_chi2(J: int, radius: float) -> float:
    """Bound the log chi-square distance between the laws of one observation under the priors.

    The distance is at most exp(r^2 / 2) times the sum over j > J of r^(4j) d_j^2 / (2j)!, where d_j
    is the gap in moment 2j. Subtracting moments would cancel, so d_j is taken as d_(J+1) times the
    complete homogeneous polynomial of degree j - J - 1 in the squared points.
    """
    points, weights = matching_priors(J)
    squares = points**2
    gaps = np.full(len(points), weights[0] * squares[1:].prod())
    log_terms = []
    for j in range(J + 1, J + 61):
        log_terms.append(2 * math.log(gaps[-1]) + 4 * j * math.log(radius) - math.lgamma(2 * j + 1))
        gaps = np.cumsum(squares * gaps)
    return radius**2 / 2 + float(np.logaddexp.reduce(log_terms))
