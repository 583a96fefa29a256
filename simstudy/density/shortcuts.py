"""Shortcuts that draw counts in place of observations, and apply the same estimators to them.

On the circle the counts belong to a lattice: the point c / M has probability f(c / M) / M. If f has
no frequency above k and M > 2J + k, then z_1..z_J have exactly the means and covariances that they
have under f. Unlike binning, this needs no correction and only about two points per frequency.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from simstudy._core.declare import NotApplicable, Sampler, checked_count, shortcut
from simstudy._numerics.applicability import stepping_aside
from simstudy._numerics.arrays import Complexes, Floats, padded
from simstudy._numerics.fourier import grid_size, on_lattice
from simstudy._numerics.parameters import whole
from simstudy.density.assumptions import circle_coefficients, closed_form, net_and_masses
from simstudy.density.exact import squared_weights
from simstudy.density.functionals import (
    QuadraticForm,
    bickel_ritov,
    part_sizes,
    plug_in,
    quadratic_form,
)
from simstudy.density.functions import Histogram, Wave, energy
from simstudy.density.higher_order import kernel_of_order
from simstudy.density.kernel_density import kde
from simstudy.density.losses import (
    functional_absolute_error,
    functional_squared_error,
    integrated_squared_error,
    projection,
)
from simstudy.density.models import sample
from simstudy.density.spectrum import gaussian_weights
from simstudy.density.tree import tree_bayes_predictive, tree_skeleton

if TYPE_CHECKING:
    from numpy.random import Generator

# Frequencies that together hold this share of the variance are left out.
_NEGLIGIBLE = 1e-4
# From this n on, a wave's counts are drawn from the normal law with their mean and covariance.
NORMAL_FROM = 2**14
_BOUNDED_KERNEL_FREQUENCIES = 64
_TIME_BLOCKS = 16
_FUNCTIONAL_LOSSES = {functional_absolute_error: np.abs, functional_squared_error: np.square}


def _sample_size(n: float) -> int:
    with stepping_aside():
        whole("n", n, 1)
    return checked_count(n)


def _lattice_draws(
    theta: Any, n: int, count: int
) -> tuple[Callable[[Generator, int], Complexes], int]:
    """Return a sampler of z_1..z_count for n points of the lattice, and the lattice's size."""
    truth = np.asarray(theta.coefficients)
    size = grid_size(2 * count + len(truth) + 1)
    probabilities = np.maximum(1 + on_lattice(truth, size), 0)
    probabilities /= probabilities.sum()
    deviations, mean = np.sqrt(probabilities / n), padded(truth, count)

    def multinomial(rng: Generator, replicates: int) -> Complexes:
        return np.fft.rfft(rng.multinomial(n, probabilities, replicates))[:, 1 : count + 1] / n

    def normal(rng: Generator, replicates: int) -> Complexes:
        noise = rng.standard_normal((replicates, size))
        noise *= deviations
        spectrum = np.fft.rfft(noise)
        # Taking out the noise's total, in proportion to the probabilities, fixes the sum at n.
        return spectrum[:, 1 : count + 1] + (1 - spectrum[:, :1]) * mean

    return (normal if isinstance(theta, Wave) and n >= NORMAL_FROM else multinomial), size


def _needed(shares: Floats, negligible: float, least: int) -> int:
    """Return how many leading shares leave under `negligible` of their sum, or `least` if more."""
    tails = np.cumsum(shares[::-1])
    return max(least, int(np.count_nonzero(tails > negligible * tails[-1])))


@shortcut(model=sample, estimator=kde, loss=integrated_squared_error)
def kde_on_lattice(
    theta: Any, *, n: float, h: float, kernel: str, order: int, periodic: bool
) -> Sampler:
    """Draw the losses from lattice counts. This moves the risk by under 0.1%.

    The risk depends only on the coefficients' means and variances, which are exact. The
    frequencies that are left out hold under 0.05% of the variance.
    """
    points = _sample_size(n)
    with stepping_aside():
        truth, shape = circle_coefficients(theta, h, periodic), kernel_of_order(kernel, order)
        if shape.is_gaussian:
            weights = gaussian_weights(h, order)
        else:
            j = np.arange(1, grid_size(_BOUNDED_KERNEL_FREQUENCIES / (2 * np.pi * h)))
            weights = shape.transform(2 * np.pi * h * j)
        weights = padded(weights, _needed(weights**2, _NEGLIGIBLE, len(truth)))
        if 2 * weights @ weights < (1 - 4 * _NEGLIGIBLE) * squared_weights(h, kernel, order):
            raise NotApplicable("the kernel's Fourier coefficients fall too slowly")
        weights = shape.transform(2 * np.pi * h * np.arange(1, len(weights) + 1))
        coefficients, size = _lattice_draws(theta, points, len(weights))
    truth = padded(truth, len(weights))

    def draw(rng: Generator, replicates: int) -> Floats:
        errors = (weights * coefficients(rng, replicates) - truth).view(float)
        return 2 * np.einsum("ij,ij->i", errors, errors)

    return Sampler(draw, numbers=2 * size)


@shortcut(model=sample, estimator=bickel_ritov, loss=_FUNCTIONAL_LOSSES)
def bickel_ritov_on_lattice(
    theta: Any, *, n: float, h: float, derivative: int, split: float, periodic: bool, loss: Any
) -> Sampler:
    """Draw the losses from lattice counts for each part. This moves the risk by under 0.1%."""
    points = _sample_size(n)
    with stepping_aside():
        truth, sizes = circle_coefficients(theta, h, periodic), part_sizes(points, split)
        form = quadratic_form(h, derivative)
        form = _cut(form, _needed(form.alpha**2, _NEGLIGIBLE, len(truth)))
        (first, size), (second, _) = (_lattice_draws(theta, m, len(form.beta)) for m in sizes)
    _require_filled(min(sizes), size)
    target = energy(theta, derivative)

    def draw(rng: Generator, replicates: int) -> Floats:
        estimates = form.bickel_ritov(first(rng, replicates), second(rng, replicates), *sizes)
        return _FUNCTIONAL_LOSSES[loss](estimates - target)

    return Sampler(draw, numbers=3 * size)


@shortcut(model=sample, estimator=plug_in, loss=_FUNCTIONAL_LOSSES)
def plug_in_on_lattice(
    theta: Any, *, n: float, h: float, derivative: int, periodic: bool, loss: Any
) -> Sampler:
    """Draw the losses from lattice counts. This moves the risk by under 0.1%."""
    points = _sample_size(n)
    with stepping_aside():
        truth, form = circle_coefficients(theta, h, periodic), quadratic_form(h, derivative)
        # Every weight adds to the bias here, and not only its square to the variance.
        form = _cut(form, _needed(form.beta, _NEGLIGIBLE**2, len(truth)))
        coefficients, size = _lattice_draws(theta, points, len(form.beta))
    _require_filled(points, size)
    target = energy(theta, derivative)

    def draw(rng: Generator, replicates: int) -> Floats:
        return _FUNCTIONAL_LOSSES[loss](form.plug_in(coefficients(rng, replicates)) - target)

    return Sampler(draw, numbers=2 * size)


def _cut(form: QuadraticForm, count: int) -> QuadraticForm:
    return QuadraticForm(padded(form.alpha, count), padded(form.beta, count), form.constant)


def _require_filled(n: int, size: int) -> None:
    if n < max(256, size):
        raise NotApplicable("with so few points, the lattice would change the error's shape")


@shortcut(model=sample, estimator=tree_skeleton)
def tree_skeleton_from_counts(theta: Any, *, n: float, depth: int, L: float) -> Sampler:
    """Draw the estimates from multinomial cell counts. This is exact in distribution."""
    points, (net, probabilities) = _sample_size(n), net_and_masses(theta, depth, L)

    def draw(rng: Generator, replicates: int) -> Histogram:
        counts = rng.multinomial(points, probabilities, replicates)
        return Histogram(net.fit(counts, posterior_mean=False))

    return Sampler(draw, numbers=2 * net.cells)


@shortcut(model=sample, estimator=tree_bayes_predictive, loss=integrated_squared_error)
def tree_bayes_at_random_times(theta: Any, *, n: float, depth: int, L: float) -> Sampler:
    """Draw losses from the predictives at a few random times. This is exact in the loss's mean.

    Two independent times in each block of 0..n-1 give two unbiased versions G and G' of the mean
    of all n predictives, along one path of counts. So (G - f)(G' - f) has the loss's mean.
    """
    points, (net, probabilities) = _sample_size(n), net_and_masses(theta, depth, L)
    means, remainder = projection(closed_form(theta), net.cells)
    # Early blocks are short, since the predictive changes fastest there.
    edges = np.unique(points * np.arange(_TIME_BLOCKS + 1) ** 2 // _TIME_BLOCKS**2)
    lows, highs = np.tile(edges[:-1], 2), np.tile(edges[1:], 2)
    shares = np.diff(edges) / points

    def draw(rng: Generator, replicates: int) -> Floats:
        times = rng.integers(lows, highs, (replicates, len(lows)))
        order = np.argsort(times)
        gaps = np.diff(np.take_along_axis(times, order, axis=1), prepend=0)
        counts = np.empty((*times.shape, net.cells), dtype=np.int64)
        counts[np.arange(replicates)[:, None], order] = rng.multinomial(gaps, probabilities).cumsum(
            axis=1
        )
        predictives = net.fit(counts, posterior_mean=True).reshape(replicates, 2, len(shares), -1)
        errors = shares @ predictives - means
        return np.mean(errors[:, 0] * errors[:, 1], axis=1) + remainder

    return Sampler(draw, numbers=2 * len(lows) * net.cells)
