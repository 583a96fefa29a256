"""Losses for an estimate of a density, and of its quadratic functionals."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from simstudy._core.declare import with_batched
from simstudy._numerics.arrays import Floats, padded
from simstudy._numerics.fourier import grid_size, harmonics_through, wave_numbers
from simstudy._numerics.quadrature import midpoints
from simstudy.density.functionals import checked_derivative
from simstudy.density.functions import (
    SERIES,
    FourierSeries,
    Histogram,
    Wave,
    as_density,
    cell_means,
    energy,
    values_at,
)
from simstudy.density.kernel_density import KernelEstimate
from simstudy.losses import absolute_error, squared_error

_QUADRATURE_POINTS = 2**14
_POINTS_PER_FEATURE = 32


def _integrated_squared_errors(estimates: Any, theta: Any) -> Floats:
    """Return the loss of each estimate of a batch, at once for histograms against one theta."""
    if isinstance(estimates, FourierSeries):
        estimates = map(FourierSeries, estimates.coefficients)
    elif isinstance(estimates, Histogram | np.ndarray):
        estimates = estimates.heights if isinstance(estimates, Histogram) else estimates
        if isinstance(theta, SERIES) and estimates.ndim == 2:
            return _histogram_errors(estimates, theta)
    if isinstance(theta, np.ndarray) and theta.ndim == 2:  # Histograms from a batched prior.
        return np.array(list(map(integrated_squared_error, estimates, theta)))
    return np.array([integrated_squared_error(estimate, theta) for estimate in estimates])


@with_batched(_integrated_squared_errors)
def integrated_squared_error(estimate: Any, theta: Any) -> float:
    """The integral of (estimate - theta)^2, over [0, 1], or the line for a SciPy distribution.

    Each is a function, an object with a `pdf` method, or the heights of a histogram on [0, 1].
    The integral is exact between series and histograms, and else by the midpoint rule.
    """
    if isinstance(estimate, KernelEstimate) and estimate.has_series and isinstance(theta, SERIES):
        estimate = estimate.fourier_series()
    g, f = as_density(estimate), as_density(theta)
    if isinstance(g, SERIES) and isinstance(f, SERIES):
        count = max(len(g.coefficients), len(f.coefficients))
        error = padded(g.coefficients, count) - padded(f.coefficients, count)
        return 2 * float(np.vdot(error, error).real)
    if isinstance(g, Histogram) and isinstance(f, (*SERIES, Histogram)):
        return float(_histogram_errors(np.asarray(g.heights), f))
    g_values, f_values, weights = _quadrature(estimate, theta)
    return float(weights @ (g_values - f_values) ** 2)


def integrated_absolute_error(estimate: Any, theta: Any) -> float:
    """The integral of |estimate - theta|, which is twice the total variation distance."""
    g, f, weights = _quadrature(estimate, theta)
    return float(weights @ np.abs(g - f))


def kullback_leibler(estimate: Any, theta: Any) -> float:
    """The integral of theta log(theta / estimate); infinite unless the estimate is positive."""
    from scipy.special import rel_entr

    g, f, weights = _quadrature(estimate, theta)
    matters = f * weights > 1e-30  # Far in a tail, the estimate may underflow before theta does.
    return float(weights[matters] @ rel_entr(f, np.maximum(g, 0))[matters])


def functional_absolute_error(estimate: float, theta: Any, *, derivative: int = 0) -> float:
    """|estimate - T|, where T is the integral of the square of theta or of its derivative."""
    return absolute_error(estimate, functional(theta, derivative))


def functional_squared_error(estimate: float, theta: Any, *, derivative: int = 0) -> float:
    """(estimate - T)^2, where T is the integral of the square of theta or of its derivative."""
    return squared_error(estimate, functional(theta, derivative))


def functional(theta: Any, derivative: int = 0) -> float:
    """Return the integral of (theta^(derivative))^2. A function on [0, 1] counts as periodic."""
    derivative, f = checked_derivative(derivative), as_density(theta)
    if isinstance(f, (*SERIES, Histogram)):
        return energy(f, derivative)
    if derivative == 0:
        points, weights = _rule(theta)
        return float(weights @ values_at(f, points) ** 2)
    if hasattr(theta, "ppf"):  # Put all but 2e-12 of the mass on a circle.
        low, high = theta.ppf([1e-12, 1 - 1e-12])
        length = high - low
        values = length * values_at(f, low + length * midpoints(_QUADRATURE_POINTS))
    else:
        length, values = 1.0, values_at(f, midpoints(_QUADRATURE_POINTS))
    series = harmonics_through(values)
    terms = 2 * np.abs(series) ** 2 * (2 * np.pi * wave_numbers(series)) ** (2 * derivative)
    if terms[_QUADRATURE_POINTS // 4 :].sum() > 1e-3 * terms.sum():
        raise ValueError(
            f"theta is too rough, or its tails too long, to integrate derivative {derivative} "
            "numerically; use a loss that knows the true value"
        )
    return float(terms.sum() / length ** (2 * derivative + 1))


def projection(theta: Wave | FourierSeries | Histogram, cells: int) -> tuple[Floats, float]:
    """Return theta's means on equal cells, and its squared distance from that histogram."""
    means = cell_means(theta, cells)
    return means, max(0.0, energy(theta) - float(means @ means) / cells)


# Each replicate needs the same projection, and a wave, unlike an array, can be a key.
_wave_projection = lru_cache(maxsize=16)(projection)


def _histogram_errors(heights: Floats, theta: Wave | FourierSeries | Histogram) -> Floats:
    project: Any = _wave_projection if isinstance(theta, Wave) else projection
    means, remainder = project(theta, heights.shape[-1])
    errors = heights - means
    return np.einsum("...i,...i", errors, errors) / len(means) + remainder


def _quadrature(estimate: Any, theta: Any) -> tuple[Floats, Floats, Floats]:
    points, weights = _rule(theta, estimate)
    return values_at(estimate, points), values_at(theta, points), weights


def _rule(theta: Any, *others: Any) -> tuple[Floats, Floats]:
    """Return the midpoint rule on [0, 1], or on the line through x = median + scale tan(t)."""
    if hasattr(theta, "ppf"):
        lower, median, upper = theta.ppf([0.25, 0.5, 0.75])
        scale = upper - lower
        size = _size(np.pi * scale, others)
        tangents = np.tan(np.pi * (midpoints(size) - 0.5))
        return median + scale * tangents, np.pi * scale * (1 + tangents**2) / size
    size = _size(1.0, (theta, *others))
    return midpoints(size), np.full(size, 1 / size)


def _size(length: float, densities: tuple[Any, ...]) -> int:
    """Return enough points to resolve the finest feature that these densities are known to have."""
    features = 0.0
    for density in map(as_density, densities):
        if isinstance(density, KernelEstimate):
            features = max(features, length / density.h)
        elif isinstance(density, SERIES):
            features = max(features, length * len(density.coefficients))
        elif isinstance(density, Histogram):
            features = max(features, length * len(density.heights))
    return grid_size(max(_QUADRATURE_POINTS, _POINTS_PER_FEATURE * features))
