"""The best polynomial approximation to |x|, and what Cai and Low (2011) build from it."""

import math
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev, hermite_e

from simstudy._numerics.arrays import Floats
from simstudy._numerics.parameters import require_positive, whole

MAX_K = 150


class Approximation(NamedTuple):
    """G_K, the polynomial of degree 2K that is uniformly closest to |x| on [-1, 1]."""

    series: Floats  # In the Chebyshev basis, since powers of x cancel badly.
    error: float
    points: Floats  # The K + 2 points of [0, 1] where G_K(x) - x is +error, -error, and so on.


@cache
def best_approximation(K: int) -> Approximation:
    """Find G_K by Remez exchange, moving each point by a Newton step towards its extremum.

    >>> round(best_approximation(1).error, 12)
    0.125
    """
    K = whole("K", K, 1, MAX_K)
    degrees = np.arange(0, 2 * K + 1, 2)
    signs = (-1.0) ** np.arange(K + 2)
    # With x = cos(angle), a Chebyshev series is a cosine series. The extrema are almost evenly
    # spaced in the angle; from this fit to them Newton's method converges for each K allowed.
    steps: Floats = np.arange(K + 1.0)
    steps = steps + 0.5 * steps / K + 0.4 * (1 - steps / K) / (steps + 1)
    angles = np.pi / 2 - np.append(0, steps) * np.pi / (2 * K + 1)
    inner = angles[1:-1]
    for _ in range(5):
        cosines = np.cos(np.outer(angles, degrees))
        solution = np.linalg.solve(np.column_stack([cosines, -signs]), np.cos(angles))
        even = solution[:-1]
        slope = np.sin(inner) - np.sin(np.outer(inner, degrees)) @ (degrees * even)
        curvature = np.cos(inner) - cosines[1:-1] @ (degrees**2 * even)
        inner -= slope / curvature
    series = np.zeros(2 * K + 1)
    series[::2] = even
    return Approximation(series, float(solution[-1]), np.append(0.0, np.cos(angles[1:])))


@lru_cache(maxsize=32)
def unbiased_polynomial(K: int, noise: float) -> Floats:
    """The coefficients, in powers of y^2, of the polynomial with mean G_K(t) at y ~ N(t, noise^2).

    It replaces each x^j in G_K by noise^j He_j(y / noise), with the probabilists' He_j.
    """
    scales = noise ** np.arange(2.0 * K + 1)
    in_powers = chebyshev.cheb2poly(best_approximation(K).series)
    return (hermite_e.herme2poly(in_powers * scales) / scales)[::2]


def polynomial_variance(K: int, noise: float, means: Floats, n: float) -> Floats:
    """The variance of the average of n values of that polynomial, at each of the means.

    It is the sum over j >= 1 of (noise^j times the j-th derivative of G_K)^2 / (j! n).
    """
    # Dividing by n first keeps the terms in range at n = 1e300.
    series = best_approximation(K).series / math.sqrt(n)
    basis = chebyshev.chebvander(means, 2 * K)
    degrees = np.arange(2 * K + 1)
    gaps = degrees - degrees[:, None]
    derivative = np.where((gaps > 0) & (gaps % 2 == 1), 2.0 * degrees, 0.0)
    derivative[0] /= 2
    variance = np.zeros(len(means))
    for order in range(1, 2 * K + 1):
        series = derivative @ series * (noise / math.sqrt(order))
        variance += (basis @ series) ** 2
    return variance


@lru_cache(maxsize=32)
def best_degree(n: float, noise: float) -> int:
    """The K whose estimator has the least risk at |theta_i| = 1, where that risk is largest."""
    require_positive(n=n, sigma=noise)
    best, least = 1, math.inf
    for K in range(1, MAX_K + 1):
        variance = polynomial_variance(K, noise, np.ones(1), n)[0]
        if variance >= least:  # The variance only grows with K.
            break
        risk = best_approximation(K).error ** 2 + variance
        if risk < least:
            best, least = K, risk
    return best


def matching_priors(J: int) -> tuple[Floats, Floats]:
    """The points of G_J, and weights that make a prior of the even and one of the odd points.

    The two priors agree in their even moments up to order 2J, and their means differ by twice the
    error of G_J. The weight of x_a is proportional to 1 / prod |x_a^2 - x_c^2| over c != a.
    """
    points = best_approximation(J).points
    gaps = np.abs(points[:, None] ** 2 - points**2) + np.eye(len(points))
    weights = 1 / gaps.prod(axis=1)
    return points, weights / weights[::2].sum()
