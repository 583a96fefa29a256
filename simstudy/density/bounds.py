"""Lower bounds on the minimax risk over the three classes."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from simstudy import bounds
from simstudy._numerics.arrays import Floats
from simstudy._numerics.parameters import number, positive
from simstudy.density.thetas import lipschitz_derivative_wave, sobolev_radius

# The bump of `derivative_mixture` has second derivative 1, -1, 1, -1 between the knots
# 0, t, 1/2, 1 - t, 1, and starts flat. That gives it mean 0 and largest height t^2.
_KNOT = (1 - 1 / math.sqrt(2)) / 2
_BUMP_ENERGY = 2.0489494e-4
_BUMP_SLOPE_ENERGY = 0.010110029
_EXACT_POWER_SUMS = 4096


def nikolski_assouad(*, n: float, s: float, B: float) -> float:
    """Assouad's bound on the integrated squared error over the Nikol'ski class.

    The cube is 1 + delta sqrt(2) sum_(j <= K) (+-cos(2 pi j x) +- sin(2 pi j x)), at the best K.
    delta is the least of n^(-1/2), 1 / (4K) and what the class allows.
    """
    radius, n = sobolev_radius(s, B), positive("n", n)
    log_sums = np.logaddexp.accumulate(2 * s * np.log(np.arange(1, _EXACT_POWER_SUMS + 1)))

    def bound(K: Floats) -> Floats:
        # Beyond the table, the trapezoid rule or the integral bounds sum_j j^(2s) from above.
        log_sum = np.where(
            K <= _EXACT_POWER_SUMS,
            log_sums[np.minimum(K, _EXACT_POWER_SUMS).astype(int) - 1],
            (2 * s + 1) * np.log(K + (0.5 if s >= 0.5 else 1)) - math.log(2 * s + 1),
        )
        allowed = radius / math.sqrt(2) * np.exp(-s * math.log(2 * math.pi) - log_sum / 2)
        delta = np.minimum(np.minimum(n**-0.5, 1 / (4 * K)), allowed)
        log_affinity = n * np.log1p(-(delta**2) / (2 - 4 * K * delta))
        return bounds.assouad_affinity(2 * K, delta**2, log_affinity)

    return _best(bound, 1, math.sqrt(n))


def lipschitz_assouad(*, n: float, L: float) -> float:
    """Assouad's bound on the integrated squared error over the L-Lipschitz densities.

    The cube adds to the uniform density a triangular wave of height b = L / (4M), with either
    sign, on each of M cells, at the best M.
    """
    L, n = positive("L", L), positive("n", n)

    def bound(M: Floats) -> Floats:
        b = L / (4 * M)
        # 1 - mean sqrt(1 - g^2) over a cell, by a series, since the closed form cancels.
        deficit = sum(
            math.comb(2 * i, i) / (4**i * (4 * i**2 - 1)) * b ** (2 * i) for i in range(1, 26)
        )
        return bounds.assouad_affinity(M, b**2 / (3 * M), n * np.log1p(-deficit / M))

    return _best(bound, L / 2, L + (L**2 * n) ** (1 / 3))


def derivative_mixture(*, n: float, c2: float, power: float = 1) -> float:
    """Le Cam's bound on |error|^power for the integral of (f')^2, when f' is c2-Lipschitz.

    It tests the uniform density against a mixture that adds a smooth bump, with an independent
    sign, on each of M cells, at the best M. A power above 1 follows by Jensen's inequality.
    """
    c2, n = positive("c2", c2), positive("n", n)

    def bound(M: Floats) -> Floats:
        log1p_chi2 = bounds.sign_mixture_log1p_chi2(M, n * _BUMP_ENERGY * c2**2 / M**5)
        return bounds.le_cam_chi2_absolute(_BUMP_SLOPE_ENERGY * c2**2 / M**2, log1p_chi2)

    fewest = _KNOT * math.sqrt(2 * c2)
    return _to_power(_best(bound, fewest, fewest + (c2**2 * n) ** (2 / 9)), power)


def square_two_points(*, n: float, c2: float, power: float = 1) -> float:
    """Le Cam's bound on |error|^power for the integral of f^2, when f' is c2-Lipschitz.

    The two points are the highest wave of frequency 1 and a slightly lower one. A power above 1
    follows by Jensen's inequality.
    """
    a, n = lipschitz_derivative_wave(k=1, c2=c2).amplitude, positive("n", n)
    root = math.sqrt(1 - a**2)
    information = 1 / (root * (1 + root))
    gap = min(a, (2 * n * information) ** -0.5)
    log1p_chi2 = n * math.log1p(information * gap**2)
    return _to_power(bounds.le_cam_chi2_absolute(gap * (a - gap / 2), log1p_chi2), power)


def _to_power(bound: float, power: float) -> float:
    return float(bound) ** number("power", power, 1)


def _best(bound: Callable[[Floats], Floats], low: float, high: float) -> float:
    """Maximise over whole numbers: on a log grid, and then between the best one's neighbours."""
    low = max(1, math.ceil(low))
    high = max(low, math.ceil(high)) + 1
    for _ in range(2):
        counts = np.unique(np.rint(np.geomspace(float(low), float(high), 512)))
        values = bound(counts)
        best = int(np.argmax(values))
        low, high = counts[max(best - 1, 0)], counts[min(best + 1, len(counts) - 1)]
    return float(values[best])
