"""Faster ways to the same replicates, which draw only what an estimator looks at."""

import math
from typing import Any

import numpy as np
from numpy.polynomial import hermite_e
from numpy.random import Generator
from numpy.typing import ArrayLike

from simstudy._core.declare import AnyFunction, NotApplicable, Sampler, checked_count, shortcut
from simstudy._numerics.applicability import stepping_aside
from simstudy._numerics.arrays import Floats, squared_norm
from simstudy.sequence import estimators, functionals
from simstudy.sequence.assumptions import VECTOR_LOSSES, Length, observed
from simstudy.sequence.losses import FUNCTIONAL_LOSSES
from simstudy.sequence.models import gaussian
from simstudy.sequence.vectors import MAX_WHOLE
from simstudy.sequence.weights import sobolev_weights, stein_factors

MAX_DRAWS = 2**24
WEIGHT_LEVELS = 8


@shortcut(model=gaussian, estimator=estimators.projection, loss=VECTOR_LOSSES)
def projection_losses(
    theta: Any, *, sigma: float, coordinates: Length, cutoff: int, loss: AnyFunction
) -> Sampler:
    """Exact in distribution: sigma^2 chi2(cutoff) + the sum of theta_i^2 past the cutoff."""
    dropped = observed(theta, sigma, coordinates, loss).dropped(cutoff)
    shape, scale = _gamma_shape(cutoff), 2 * sigma**2

    def draw(rng: Generator, size: int) -> Floats:
        losses = rng.standard_gamma(shape, size)
        losses *= scale
        losses += dropped
        return losses

    return Sampler(draw)


@shortcut(model=gaussian, estimator=estimators.linear, loss=VECTOR_LOSSES)
def linear_losses(
    theta: Any, *, sigma: float, coordinates: Length, weights: ArrayLike, loss: AnyFunction
) -> Sampler:
    """Exact in the mean of the loss: pools the noise of coordinates with nearly equal weights.

    The squared weights are binned in 8 equal steps. In each bin the noise is one normal along the
    bias and one chi-square across it, each scaled by the mean squared weight in its directions.
    That is exact in distribution if the weights are equal within each bin, and for Pinsker's
    weights it keeps the variance of the loss to within 1%.
    """
    weights, biases, dropped = observed(theta, sigma, coordinates, loss).weighted(weights)
    variances, squared_biases = (sigma * weights) ** 2, biases**2
    if not 0 < variances.max(initial=0) < math.inf:
        raise NotApplicable("the weights are all zero, or not finite")
    levels = np.ceil(variances / variances.max() * WEIGHT_LEVELS)
    _, bins, sizes = np.unique(levels, return_inverse=True, return_counts=True)
    variance, squared_bias = np.bincount(bins, variances), np.bincount(bins, squared_biases)
    along = variance / sizes
    biased = squared_bias > 0
    along[biased] = np.bincount(bins, variances * squared_biases)[biased] / squared_bias[biased]
    across = 2 * (variance - along) / np.maximum(sizes - 1, 1)
    spread, bias, shapes = np.sqrt(along), np.sqrt(squared_bias), (sizes - 1) / 2

    def draw(rng: Generator, size: int) -> Floats:
        errors = spread * rng.standard_normal((size, len(sizes))) + bias
        return squared_norm(errors) + rng.standard_gamma(shapes, errors.shape) @ across + dropped

    return Sampler(draw, numbers=2 * len(sizes))


@shortcut(model=gaussian, estimator=estimators.pinsker, loss=VECTOR_LOSSES)
def pinsker_losses(
    theta: Any,
    *,
    sigma: float,
    coordinates: Length,
    s: float,
    M: float,
    stretch: float,
    loss: AnyFunction,
) -> Sampler:
    """Exact in the mean of the loss: the shortcut of a linear estimator, at Pinsker's weights."""
    with stepping_aside():
        weights = sobolev_weights(sigma, s, M, stretch)
    return linear_losses(theta, sigma=sigma, coordinates=coordinates, weights=weights, loss=loss)


@shortcut(model=gaussian, estimator=estimators.block_james_stein, loss=VECTOR_LOSSES)
def block_james_stein_losses(
    theta: Any, *, sigma: float, coordinates: Length, loss: AnyFunction
) -> Sampler:
    """Exact in distribution: for each block, a normal along theta and a chi-square across it."""
    setting = observed(theta, sigma, coordinates, loss)
    sizes, squares = setting.blocks()
    norms, shapes, unseen = np.sqrt(squares), (sizes - 1) / 2, setting.unseen

    def draw(rng: Generator, size: int) -> Floats:
        along = norms + rng.standard_normal((size, len(sizes)))
        across = 2 * rng.standard_gamma(shapes, along.shape)
        factors = stein_factors(along**2 + across, sizes)
        losses = squared_norm(factors * along - norms) + np.vecdot(factors**2, across)
        return sigma**2 * losses + unseen

    return Sampler(draw, numbers=2 * len(sizes))


@shortcut(
    model=gaussian,
    estimator=(estimators.hard_threshold, estimators.soft_threshold),
    loss=VECTOR_LOSSES,
)
def threshold_losses(
    theta: Any,
    *,
    sigma: float,
    coordinates: Length,
    threshold: float,
    estimator: AnyFunction,
    loss: AnyFunction,
) -> Sampler:
    """Exact in distribution: draws the signal, and only that noise which passes the threshold."""
    from scipy.special import ndtr, ndtri

    setting = observed(theta, sigma, coordinates, loss)
    seen, unseen, tail = setting.seen, setting.unseen, float(ndtr(-setting.level(threshold)))
    is_signal = seen.values != 0
    zeros = checked_count(seen.counts[~is_signal].sum())
    numbers = seen.counts[is_signal].sum() + 2 * tail * zeros
    if numbers > min(MAX_DRAWS, seen.length / 2):
        raise NotApplicable("too many coordinates hold a signal or pass the threshold")
    signal = np.repeat(seen.values[is_signal], seen.counts[is_signal].astype(np.intp))

    def draw(rng: Generator, size: int) -> Floats:
        data = signal + sigma * rng.standard_normal((size, len(signal)))
        losses = ((estimator(data, threshold=threshold) - signal) ** 2).sum(axis=1) + unseen
        owners = np.repeat(np.arange(size), rng.binomial(zeros, 2 * tail, size))
        passed = -sigma * ndtri(tail * (1 - rng.random(len(owners))))
        return losses + np.bincount(owners, estimator(passed, threshold=threshold) ** 2, size)

    return Sampler(draw, numbers=math.ceil(numbers) + 1)


@shortcut(model=gaussian, estimator=functionals.mean)
def mean_estimates(theta: Any, *, sigma: float, coordinates: Length, cutoff: int | None) -> Sampler:
    """Exact in distribution: a mean of normals is normal."""
    count, centre = observed(theta, sigma, coordinates).averaged(cutoff)
    spread = sigma / math.sqrt(_resolvable(count))
    return Sampler(lambda rng, size: rng.normal(centre, spread, size))


@shortcut(model=gaussian, estimator=(functionals.sum_of_squares, functionals.mean_square))
def squares_estimates(
    theta: Any, *, sigma: float, coordinates: Length, corrected: bool, cutoff: int | None = None
) -> Sampler:
    """Exact in distribution: the sum of m squares is (|theta| + sigma Z)^2 + sigma^2 chi2(m-1)."""
    count, divisor, total = observed(theta, sigma, coordinates).squared(cutoff, corrected)
    norm = math.sqrt(total) / sigma
    shape, offset, scale = _gamma_shape(count - 1), corrected * count, sigma**2 / divisor

    def draw(rng: Generator, size: int) -> Floats:
        estimates = rng.gamma(shape, 2.0, size)
        estimates -= offset
        estimates += rng.normal(norm, 1.0, size) ** 2
        estimates *= scale
        return estimates

    return Sampler(draw)


@shortcut(model=gaussian, estimator=functionals.hermite, loss=FUNCTIONAL_LOSSES)
def hermite_losses(
    theta: Any, *, sigma: float, coordinates: Length, K: int | None, B: float, loss: AnyFunction
) -> Sampler:
    """Exact in the mean and the variance of the loss: noise on 4K + 1 Gauss-Hermite nodes.

    That law shares the normal's moments up to order 8K + 1, and the squared loss is a polynomial
    of degree 8K. One multinomial draw counts how often each node meets each value of |theta_i|.
    """
    truth, seen, _ = setting = observed(theta, sigma, coordinates)
    K = setting.degree(K, B)
    magnitudes, counts = seen.magnitudes()
    numbers = len(magnitudes) * (4 * K + 1)
    if numbers > min(MAX_DRAWS, seen.length / 2):
        raise NotApplicable("theta has too many distinct magnitudes for its length")
    totals = np.array([checked_count(count) for count in counts])
    nodes, weights = hermite_e.hermegauss(4 * K + 1)
    # NumPy conditions on what is left after each cell, which is accurate if rare cells come first.
    order = np.argsort(weights)
    chances = weights[order] / weights.sum()
    data = magnitudes[:, None] + sigma * nodes[order]
    terms = functionals.hermite_terms(data, K, sigma, B).ravel() / seen.length

    def draw(rng: Generator, size: int) -> Floats:
        cells = rng.multinomial(totals, chances, (size, len(totals)))
        return loss(cells.reshape(size, -1) @ terms, truth)

    return Sampler(draw, numbers=numbers)


def _gamma_shape(degrees_of_freedom: float) -> float:
    """Chi-square is twice a gamma of this shape. Unlike `chisquare`, `gamma` also allows 0."""
    return _resolvable(degrees_of_freedom) / 2


def _resolvable(count: float) -> float:
    if count > MAX_WHOLE:
        raise ValueError(
            f"a sum of {count:.3g} terms is over the limit of 2^53, past which rounding starts to "
            "hide its noise; use `simulate:` to compute the exact risk there instead"
        )
    return count
