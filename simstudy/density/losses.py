"""Losses for an estimate of a density, and of its quadratic functionals."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any

import numpy as np

from simstudy._core.declare import with_batched
from simstudy._numerics.adaptive import integrate, once_per_truth, scan_points, scanned
from simstudy._numerics.arrays import Floats, padded
from simstudy._numerics.fourier import harmonics_through, wave_numbers
from simstudy._numerics.quadrature import midpoints
from simstudy._numerics.refusals import OutOfRange, refusing_as
from simstudy.density.domains import domain_of, integral_of, require_mass_one
from simstudy.density.functionals import checked_derivative
from simstudy.density.functions import (
    SERIES,
    FourierSeries,
    Histogram,
    Wave,
    as_density,
    cell_means,
    energy,
    law_of,
    logs_at,
    values_at,
)
from simstudy.density.kernel_density import KernelEstimate
from simstudy.losses import absolute_error, squared_error

_FOURIER_POINTS = 2**14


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
    The integral is exact between series and histograms, and else adaptive, to 0.1% or better.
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
    return integral_of(lambda x, g, f: (g - f) ** 2, estimate, theta, "integrated_squared_error")


def integrated_absolute_error(estimate: Any, theta: Any) -> float:
    """The integral of |estimate - theta|, which is twice the total variation distance."""
    return integral_of(lambda x, g, f: np.abs(g - f), estimate, theta, "integrated_absolute_error")


def kullback_leibler(estimate: Any, theta: Any) -> float:
    """The integral of theta log(theta / estimate); infinite unless the estimate is positive."""
    has_logs = hasattr(law_of(estimate), "logpdf")

    def terms(x: Floats, g: Floats, f: Floats) -> Floats:
        # Far in a tail, an estimate without a `logpdf` may underflow before theta does.
        matters, result = f > (0 if has_logs else 1e-30), np.zeros(len(x))
        if matters.any():
            result[matters] = f[matters] * (np.log(f[matters]) - logs_at(estimate, x[matters]))
        return result

    return integral_of(terms, estimate, theta, "kullback_leibler")


def functional_absolute_error(estimate: float, theta: Any, *, derivative: int = 0) -> float:
    """|estimate - T|, where T is the integral of the square of theta or of its derivative."""
    with refusing_as("functional_absolute_error"):
        return absolute_error(estimate, functional(theta, derivative))


def functional_squared_error(estimate: float, theta: Any, *, derivative: int = 0) -> float:
    """(estimate - T)^2, where T is the integral of the square of theta or of its derivative."""
    with refusing_as("functional_squared_error"):
        return squared_error(estimate, functional(theta, derivative))


def functional(theta: Any, derivative: int = 0) -> float:
    """Return the integral of (theta^(derivative))^2. A function on [0, 1] counts as periodic."""
    derivative, f = checked_derivative(derivative), as_density(theta)
    if isinstance(f, Histogram):
        require_mass_one(float(np.mean(f.heights)))
    if isinstance(f, (*SERIES, Histogram)):
        return energy(f, derivative)
    return _numerical_functional(theta, derivative)


@once_per_truth(values_at)
def _numerical_functional(theta: Any, derivative: int) -> float:
    f, edges = as_density(theta), domain_of(theta).edges
    square = integrate(lambda x: values_at(f, x) ** 2, edges, "the integral of theta^2", 1e-5).total
    if not math.isfinite(square):
        raise OutOfRange("the integral of theta^2 is not finite")
    if derivative == 0:
        return square
    if hasattr(theta, "ppf"):  # Put all but 2e-12 of the mass on a circle.
        low, high = theta.ppf([1e-12, 1 - 1e-12])
        length = high - low
        values = length * values_at(f, low + length * midpoints(_FOURIER_POINTS))
    else:
        low, length, values = 0.0, 1.0, values_at(f, midpoints(_FOURIER_POINTS))
    series = harmonics_through(values)
    terms = 2 * np.abs(series) ** 2 * (2 * np.pi * wave_numbers(series)) ** (2 * derivative)
    # A feature that the lattice misses, or sees as a slower wave, shows at the scan's other points.
    between = length * scanned(lambda t: values_at(f, low + length * t))
    through = FourierSeries(series)(scan_points() - 0.5 / _FOURIER_POINTS)
    is_missed = np.abs(between - through + 1 - values.mean()).max() > 1e-4 * between.max()
    if is_missed or terms[_FOURIER_POINTS // 4 :].sum() > 1e-3 * terms.sum():
        raise OutOfRange(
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
    if isinstance(theta, Histogram):
        with refusing_as("integrated_squared_error"):
            require_mass_one(float(np.mean(theta.heights)))
    project: Any = _wave_projection if isinstance(theta, Wave) else projection
    means, remainder = project(theta, heights.shape[-1])
    errors = heights - means
    return np.einsum("...i,...i", errors, errors) / len(means) + remainder
