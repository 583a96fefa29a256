"""Where a density lives and has its features, so that an integral misses neither."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from simstudy._numerics.adaptive import details, integrate, once_per_truth, scanned, uneven_edges
from simstudy._numerics.arrays import Floats
from simstudy._numerics.fourier import grid_size
from simstudy._numerics.refusals import OutOfRange, refusing_as
from simstudy.density.functions import SERIES, Histogram, as_density, law_of, values_at
from simstudy.density.kernel_density import KernelEstimate
from simstudy.density.nets import Mixture

Terms = Callable[[Floats, Floats, Floats], Floats]

_TOLERANCE = 1e-3
_CELLS = 2**13
_CELLS_PER_WAVE = 16
_MASS_SLACK = 1e-3
_RARE = np.array([1e-9, 1e-6, 1e-3])
_FAR = np.geomspace(10, 1e9, 80)  # Interquartile ranges.


class Domain(NamedTuple):
    """The edges of cells that resolve a truth, and the mass that it has off [0, 1]."""

    edges: Floats
    outside: float = 0.0


def domain_of(theta: Any) -> Domain:
    """Return the line for a theta with a `ppf`, and else [0, 1], which must hold its mass."""
    density = as_density(theta)
    if isinstance(density, Histogram):
        require_mass_one(float(np.mean(density.heights)))
    if isinstance(density, (*SERIES, Histogram)):
        return Domain(_with(uneven_edges(_CELLS), _landmarks(density)))
    return _surveyed(theta)


def require_mass_one(mass: float) -> None:
    if not abs(mass - 1) <= _MASS_SLACK:
        raise OutOfRange(
            f"theta is no density on [0, 1]: its integral is {mass:.6g}. Give a density on "
            "the line, or one with a very narrow peak, as a SciPy distribution or as an object "
            "with pdf, rvs and ppf methods"
        )


def integral_of(terms: Terms, estimate: Any, theta: Any, loss: str) -> float:
    """Integrate terms(x, estimate(x), theta(x)) over the domain of theta, for the loss so named."""
    with refusing_as(loss):
        return _integral(terms, estimate, theta)


def _integral(terms: Terms, estimate: Any, theta: Any) -> float:
    domain, g = domain_of(theta), as_density(estimate)
    is_periodic = _is_periodic(g)
    if domain.outside > _MASS_SLACK and (
        is_periodic or (isinstance(g, Histogram) and g is not estimate)
    ):
        raise OutOfRange(
            "a periodic estimate, or a vector of heights, is a density on [0, 1], but theta has "
            f"{domain.outside:.1%} of its mass elsewhere. Return a function on the line instead"
        )

    def rows(x: Floats) -> Floats:
        values = values_at(g, x) * ((x >= 0) & (x <= 1) if is_periodic else 1)
        return np.array([terms(x, values, values_at(theta, x)), values])

    landmarks = _landmarks(g)
    # A function of unknown form may be a histogram, and then often jumps at dyadic points.
    edges = _with(domain.edges, landmarks if len(landmarks) else _around(np.arange(257) / 256))
    total, mass = integrate(rows, edges, "the integral", _TOLERANCE, 1e-15).totals
    if not len(landmarks) and mass < 0.9:  # The rest may lie in spikes, or far from theta.
        finer = np.interp(np.arange(16 * len(edges) - 15) / 16, np.arange(len(edges)), edges)
        total = integrate(rows, finer, "the integral", _TOLERANCE, 1e-15).total
    return float(total)


@once_per_truth(values_at)
def _surveyed(theta: Any) -> Domain:
    if hasattr(theta, "ppf"):
        return _on_line(theta)
    edges = _with(uneven_edges(_CELLS), details(scanned(lambda x: values_at(theta, x))))
    edges = _with(edges, _landmarks(as_density(theta)))
    require_mass_one(_masses(theta, edges)[0])
    return Domain(edges)


def _on_line(theta: Any) -> Domain:
    lower, median, upper = theta.ppf([0.25, 0.5, 0.75])

    def place(t: Floats) -> Floats:
        return median + (upper - lower) * np.tan(np.pi * (t - 0.5))

    bends = details(scanned(lambda t: values_at(theta, place(t))))
    inner = [place(uneven_edges(_CELLS)), place(bends), _quantiles(theta, 64), _around([0.0, 1.0])]
    edges = _with(median + (upper - lower) * np.append(-_FAR[::-1], _FAR), np.concatenate(inner))
    mass, outside = _masses(theta, edges)
    if not abs(mass - 1) <= _MASS_SLACK:
        raise OutOfRange(
            f"theta is no density, or has peaks too narrow to find: its integral is {mass:.6g}"
        )
    return Domain(edges, outside)


def _masses(theta: Any, edges: Floats) -> Floats:
    """Return all the mass of theta between these edges, and that off [0, 1]."""

    def rows(x: Floats) -> Floats:
        values = values_at(theta, x)
        return np.array([values, values * ((x < 0) | (x > 1))])

    return integrate(rows, edges, "the integral of theta", _MASS_SLACK / 10).totals


def _landmarks(density: Any) -> Floats:
    """Return edges that resolve the features that a density of this form is known to have."""
    if isinstance(density, Histogram):
        return _around(np.linspace(0, 1, len(density.heights) + 1))
    if isinstance(density, SERIES):
        return uneven_edges(grid_size(_CELLS_PER_WAVE * len(density.coefficients)))
    if isinstance(density, KernelEstimate):
        return _near_data(density)
    if isinstance(density, Mixture):
        members = np.flatnonzero(density.weights > 1e-9).tolist()
        return np.concatenate([_landmarks(density.members[index]) for index in members])
    return _quantiles(law, 4) if hasattr(law := law_of(density), "ppf") else np.empty(0)


def _near_data(estimate: KernelEstimate) -> Floats:
    """Return points one bandwidth apart, wherever the kernel reaches from the data."""
    (low, high), h = estimate.span, estimate.h
    if (high - low) / h < _CELLS:
        steps = np.arange((high - low) / h + 1)
    else:
        steps = np.unique(np.rint((estimate.data - low) / h))
    reach = math.ceil(estimate.kernel.reach) + 1
    places = low + h * np.unique(np.add.outer(steps, np.arange(-reach, reach + 1)))
    return places % 1 if estimate.periodic else places


def _quantiles(law: Any, count: int) -> Floats:
    """Return quantiles, and a point just past each end, where the density may jump."""
    levels = (np.arange(count) + 0.382) / count  # The median may be another density's pole.
    x = np.asarray(law.ppf(np.concatenate([_RARE, levels, 1 - _RARE[::-1]])))
    x = np.append(x, x[[0, -1]] + (x[-1] - x[0]) * np.array([-1e-8, 1e-8]))
    return x[values_at(law, x) != np.inf]


def _around(jumps: Any) -> Floats:
    return np.add.outer(jumps, [-1e-13, 2e-13]).ravel()


def _with(edges: Floats, more: Floats) -> Floats:
    """Add the edges that lie inside the domain."""
    return np.union1d(edges, more[(edges[0] < more) & (more < edges[-1])])


def _is_periodic(density: Any) -> bool:
    if isinstance(density, Mixture):
        return any(map(_is_periodic, density.members))
    return isinstance(density, SERIES) or (isinstance(density, KernelEstimate) and density.periodic)
