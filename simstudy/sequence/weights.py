"""The factors by which Pinsker's and the James-Stein estimator shrink each coordinate."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from simstudy._numerics.arrays import Floats, Indices, read_only, real_array
from simstudy._numerics.parameters import require_positive

MAX_WEIGHTS = 2**24


def pinsker_level(b: ArrayLike, *, sigma: float, M: float) -> float:
    """The lambda that solves sigma^2 sum b_i (lambda - b_i)_+ = M, for b_i >= 0 in any order.

    It is the least of (M / sigma^2 + sum b_i^2) / sum b_i over the sets of the k smallest b_i.
    """
    require_positive(sigma=sigma, M=M)
    b = real_array(b, "b")
    if b.ndim != 1 or not (np.isfinite(b).all() and (b >= 0).all() and b.any()):
        raise ValueError("b must be a vector of finite numbers, none negative and not all zero")
    b = np.sort(b[b > 0])
    return float(np.min((M / sigma**2 + np.cumsum(b**2)) / np.cumsum(b)))


def pinsker_weights(b: ArrayLike, *, sigma: float, M: float) -> Floats:
    """The minimax linear weights (1 - b_i / lambda)_+ on the ellipsoid sum b_i^2 theta_i^2 <= M.

    Their worst-case risk is sigma^2 times their sum (Pinsker, 1980).

    >>> pinsker_weights([1, 2, 5], sigma=1, M=7).tolist()
    [0.75, 0.5, 0.0]
    """
    return np.maximum(1 - real_array(b, "b") / pinsker_level(b, sigma=sigma, M=M), 0)


@lru_cache(maxsize=8)
def sobolev_weights(sigma: float, s: float, M: float, stretch: float = 1.0) -> Floats:
    """Pinsker's positive weights for b_i = i^s, with lambda multiplied by `stretch`."""
    require_positive(sigma=sigma, s=s, M=M, stretch=stretch)
    # Replacing the sums by integrals gives the number of positive weights to within a few.
    about = (M * (s + 1) * (2 * s + 1) / (s * sigma**2)) ** (1 / (2 * s + 1))
    level = pinsker_level(_powers(1.1 * about + 3, s), sigma=sigma, M=M) * stretch
    weights = 1 - _powers(level ** (1 / s) + 1, s) / level
    return read_only(weights[weights > 0])


def _powers(count: float, s: float) -> Floats:
    if count > MAX_WEIGHTS:
        raise ValueError(
            f"Pinsker's estimator needs about {count:.2g} weights here, over the limit of 2^24; "
            "raise sigma or s"
        )
    return np.arange(1.0, count) ** s


@lru_cache(maxsize=8)
def stein_blocks(length: int, sigma: float) -> tuple[Indices, Indices]:
    """The first index (from 0) and the size of each weakly geometric block.

    The block that starts at coordinate a has size max(4, ceil(a / max(1, log(1 / sigma)))).
    """
    require_positive(sigma=sigma)
    slowness = max(1.0, -math.log(sigma))
    edges = [0]
    while edges[-1] < length:
        edges.append(min(length, edges[-1] + max(4, math.ceil((edges[-1] + 1) / slowness))))
    return np.array(edges[:-1]), np.diff(edges)


def stein_factors(squared_norms: Floats, sizes: Indices) -> Floats:
    """(1 - (d - 2)_+ / |Y|^2)_+ for blocks of size d, with Y in units of sigma."""
    excess = np.maximum(sizes - 2, 0)
    return 1 - excess / np.maximum(squared_norms, np.maximum(excess, 1))
