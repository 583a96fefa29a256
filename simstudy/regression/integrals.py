"""The integrals of a regression function that the models and losses need.

Those of `Waves` have closed forms. Any other function is surveyed once for its narrow features.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from simstudy._numerics.adaptive import (
    details,
    integrate,
    once_per_truth,
    scan_points,
    scanned,
    uneven_edges,
)
from simstudy._numerics.arrays import Complexes, Floats
from simstudy._numerics.fourier import delay, from_spectrum
from simstudy._numerics.quadrature import gauss_legendre
from simstudy._numerics.refusals import OutOfRange
from simstudy.regression.functions import Bump, Cusp, Function, Waves, kept, values_of

_LEAST_CELLS, _MOST_CELLS = 2**12, 2**20
_QUADRATURE_NODES = 6


def is_periodic(theta: Function) -> bool:
    """Say whether theta is `Waves` of whole frequencies, whose Fourier series is then finite."""
    return isinstance(theta, Waves) and all(k >= 0 and k % 1 == 0 for k, _ in theta.terms)


class Survey(NamedTuple):
    """Theta's values on a fine scan of [0, 1], and the points of it that outline its features.

    `rounding` is a square too small to tell from the rounding error of theta.
    """

    x: Floats
    values: Floats
    details: Floats
    mean: float
    variance: float
    rounding: float


@once_per_truth(values_of)
def survey(theta: Function) -> Survey:
    """Inspect theta closely, which would take too long in every replicate."""
    x, values = scan_points(), scanned(lambda x: values_of(theta, x))
    features = details(values)
    if isinstance(theta, Bump | Cusp):  # It may be sharper than the scan.
        reach = theta.half_width if isinstance(theta, Bump) else 0
        own = np.clip(theta.centre + reach * np.linspace(-1, 1, 65), 0, 1)
        x, features = np.union1d(x, own), np.union1d(features, own)
        values = theta(x)
    level, rounding = values.mean(), 1e-24 * float(np.abs(values).max()) ** 2

    def moments(x: Floats) -> Floats:
        centred = values_of(theta, x) - level
        return np.array([centred**2, centred])

    edges = np.union1d(uneven_edges(_LEAST_CELLS), features)
    square, shift = integrate(moments, edges, "the integral of theta^2", 1e-3, rounding).totals
    return Survey(x, values, features, level + shift, square - shift**2, rounding)


@once_per_truth(values_of)
def _resolving_cells(theta: Function) -> int:
    """Return a number of equal cells on which Gauss's rule sees all of theta."""
    found, cells = survey(theta), _LEAST_CELLS

    def variance(count: int) -> float:
        rule = _quadrature(theta, count)
        return sum(weight * float(np.mean((y - found.mean) ** 2)) for _, weight, y in rule)

    while cells <= _MOST_CELLS:
        # The survey has seen the narrow features, and a second grid shares no alias with this one.
        grids, seen = (cells, 2 * cells + 1), variance(cells)
        first, second = (_spectrum(theta, cells // 2, count) for count in grids)
        gaps = (
            abs(seen - found.variance) / 1e-2,
            abs(seen - variance(grids[1])) / 2e-4,
            np.abs(first - second).max() ** 2 / 1e-8,
        )
        if max(gaps) <= found.variance + 1e8 * found.rounding:
            return cells
        cells *= 2
    raise OutOfRange("theta has detail too fine for its integrals over 2^20 cells of [0, 1]")


def cell_means(theta: Function, cells: int) -> Floats:
    """Return the means of theta over [(i - 1) / cells, i / cells] for i = 1..cells."""
    if isinstance(theta, Waves):
        return theta.averaged(1 / cells)(np.arange(1, cells + 1) / cells)
    parts = -(-_resolving_cells(theta) // cells)
    means = sum(weight * values for _, weight, values in _quadrature(theta, cells * parts))
    return np.reshape(means, (cells, parts)).mean(axis=1)


@kept
def fourier_coefficients(theta: Any, m: int) -> Floats:
    """Return the first 2 m + 1 coefficients of theta in the basis of `Series`."""
    if not is_periodic(theta):
        return from_spectrum(_spectrum(theta, m, max(_resolving_cells(theta), 4 * m)))
    spectrum = np.zeros(m + 1, dtype=complex)
    for k, a in theta.terms:
        if k <= m:
            spectrum[int(k)] += a / 2 if k else a.real
    return from_spectrum(spectrum)


def _spectrum(theta: Function, m: int, cells: int) -> Complexes:
    spectrum = np.zeros(m + 1, dtype=complex)
    for node, weight, values in _quadrature(theta, cells):
        shift = delay(np.arange(m + 1), node / cells)
        spectrum += weight * shift * np.fft.rfft(values)[: m + 1] / cells
    return spectrum


def energy_above(theta: Any, m: int) -> float:
    """Return the squared norm of the part of theta at frequencies above m."""
    if is_periodic(theta):
        above = {k for k, _ in theta.terms if k > m}
        return sum(abs(sum(a for j, a in theta.terms if j == k)) ** 2 / 2 for k in above)
    cells = max(_resolving_cells(theta), 4 * m)
    energy = sum(weight * np.mean(values**2) for _, weight, values in _quadrature(theta, cells))
    return max(0.0, float(energy - np.sum(fourier_coefficients(theta, m) ** 2)))


def _quadrature(theta: Function, cells: int) -> Iterator[tuple[float, float, Floats]]:
    """Yield each Gauss-Legendre node of [0, 1], its weight, and theta at that node of each cell."""
    for node, weight in zip(*gauss_legendre(_QUADRATURE_NODES), strict=True):
        yield node, weight, values_of(theta, (np.arange(cells) + node) / cells)
