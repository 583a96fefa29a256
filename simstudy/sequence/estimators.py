"""Estimators of the whole vector. Each returns the shape of its data, (..., coordinates)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from simstudy._core.declare import batched
from simstudy._numerics.arrays import Floats
from simstudy._numerics.parameters import LARGEST, number, numbers, whole
from simstudy.sequence.vectors import resized
from simstudy.sequence.weights import sobolev_weights, stein_blocks, stein_factors


def require_coordinates(needed: float, length: float) -> None:
    """Refuse to use coordinates that were not observed, whose noise would go uncounted."""
    if needed > length:
        raise ValueError(
            f"the estimator uses {needed:.0f} coordinates, but the data have {length:.0f}; "
            "lengthen theta, or give the model `coordinates`"
        )


def require_cutoff(cutoff: float, length: float, least: int = 0) -> None:
    whole("cutoff", cutoff, least)
    require_coordinates(cutoff, length)


def checked_weights(weights: ArrayLike, length: float) -> Floats:
    weights = numbers("weights", weights, -LARGEST)
    if weights.ndim != 1:
        raise ValueError("weights must be a vector, with a number for each coordinate that is kept")
    require_coordinates(len(weights), length)
    return weights


@batched
def projection(data: ArrayLike, *, cutoff: int) -> Floats:
    """Keep Y_i for i <= cutoff, and estimate the rest by 0.

    >>> projection([3.0, 2.0, 1.0], cutoff=2).tolist()
    [3.0, 2.0, 0.0]
    """
    estimate = np.array(data, dtype=float)
    require_cutoff(cutoff, estimate.shape[-1])
    estimate[..., int(cutoff) :] = 0
    return estimate


@batched
def linear(data: ArrayLike, *, weights: ArrayLike) -> Floats:
    """w_i Y_i for the given weights, and 0 past their end."""
    data = np.asarray(data, dtype=float)
    return data * resized(checked_weights(weights, data.shape[-1]), data.shape[-1])


@batched
def pinsker(data: ArrayLike, *, sigma: float, s: float, M: float, stretch: float = 1.0) -> Floats:
    """(1 - i^s / lambda)_+ Y_i, the minimax linear estimator on a Sobolev ellipsoid.

    Lambda solves sigma^2 sum i^s (lambda - i^s)_+ = M (Pinsker, 1980), and is then multiplied by
    `stretch`. For any other ellipsoid, pass `pinsker_weights` to `linear`.
    """
    return linear(data, weights=sobolev_weights(sigma, s, M, stretch))


@batched
def block_james_stein(data: ArrayLike, *, sigma: float) -> Floats:
    """The positive-part James-Stein estimator on each of a series of growing blocks.

    A block of size d is multiplied by (1 - (d - 2)_+ sigma^2 / sum Y_i^2)_+. The blocks are weakly
    geometric, after Cavalier and Tsybakov (2001), and need neither smoothness nor radius.
    """
    data = np.asarray(data, dtype=float)
    starts, sizes = stein_blocks(data.shape[-1], sigma)
    factors = stein_factors(np.add.reduceat(data**2, starts, axis=-1) / sigma**2, sizes)
    return data * np.repeat(factors, sizes, axis=-1)


@batched
def hard_threshold(data: ArrayLike, *, threshold: float) -> Floats:
    """Y_i where |Y_i| >= threshold, and 0 elsewhere (Donoho and Johnstone, 1994).

    >>> hard_threshold([-3.0, 1.0, 2.0], threshold=2).tolist()
    [-3.0, 0.0, 2.0]
    """
    number("threshold", threshold, 0, math.inf)
    data = np.asarray(data, dtype=float)
    return data * ((data >= threshold) | (data <= -threshold))


@batched
def soft_threshold(data: ArrayLike, *, threshold: float) -> Floats:
    """sign(Y_i) (|Y_i| - threshold)_+ (Donoho and Johnstone, 1994).

    >>> soft_threshold([-3.0, 1.0, 2.5], threshold=2).tolist()
    [-1.0, 0.0, 0.5]
    """
    number("threshold", threshold, 0, math.inf)
    data = np.asarray(data, dtype=float)
    return data - np.clip(data, -threshold, threshold)
