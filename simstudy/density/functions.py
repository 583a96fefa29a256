"""The forms that a density takes, as a truth or as an estimate."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simstudy._numerics.arrays import Complexes, Floats, Indices, finite_points, pointwise
from simstudy._numerics.fourier import averaging, grid_size, on_lattice, wave_numbers
from simstudy._numerics.parameters import number, whole

Density = Callable[[Floats], Any]

MAX_FREQUENCY = 2**23


@dataclass(frozen=True)
class Wave:
    """The density 1 + amplitude cos(2 pi k x) on the circle [0, 1)."""

    amplitude: float
    k: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "k", whole("k", self.k, 1))
        number("a wave's amplitude", self.amplitude, -1, 1)

    def __call__(self, points: ArrayLike) -> Floats:
        return 1 + self.amplitude * np.cos(2 * np.pi * self.k * finite_points(points))

    @property
    def coefficients(self) -> Complexes:
        """The coefficients of the same density as a `FourierSeries`."""
        coefficients = np.zeros(whole("k", self.k, 1, MAX_FREQUENCY), dtype=complex)
        coefficients[-1] = self.amplitude / 2
        return coefficients


class FourierSeries(NamedTuple):
    """The function 1 + 2 Re sum_j c_j exp(2 pi i j x), with c_1, c_2, ... in `coefficients`.

    A call interpolates from a grid, with an error under 1e-6 of sum_j |c_j|.
    """

    coefficients: Complexes

    def __call__(self, points: ArrayLike) -> Floats:
        from simstudy.density._grid_loops import gather

        x = finite_points(points)
        cells = grid_size(64 * len(self.coefficients))
        angles = 2 * np.pi * wave_numbers(self.coefficients) / cells
        nodes = on_lattice(np.asarray(self.coefficients) * 3 / (2 + np.cos(angles)), cells)
        wrapped = np.concatenate([nodes[-1:], nodes, nodes[:3]])
        return 1 + gather(wrapped, 0.0, float(cells), (x - np.floor(x)).ravel()).reshape(x.shape)


class Histogram(NamedTuple):
    """The step function with these `heights` on equal cells of [0, 1], and 0 outside."""

    heights: Floats

    def __call__(self, points: ArrayLike) -> Floats:
        x, heights = finite_points(points), np.asarray(self.heights)
        inside = np.clip(x, 0, 1)
        return heights[..., cell_of(inside, heights.shape[-1])] * (x == inside)


SERIES = (Wave, FourierSeries)


def as_density(density: Any) -> Any:
    """Return a callable, given one, or an object with a `pdf`, or the heights of a histogram."""
    if hasattr(density, "pdf"):
        return density.pdf
    if callable(density):
        return density
    heights = np.asarray(density)
    if heights.ndim != 1 or heights.size == 0 or heights.dtype.kind not in "iuf":
        raise ValueError(
            "a density must be a function, an object with a pdf method or a vector of heights "
            f"on equal cells of [0, 1], got {type(density).__name__} of shape {heights.shape}"
        )
    return Histogram(heights.astype(float, copy=False))


def law_of(density: Any) -> Any:
    """Return the distribution behind a `pdf` method, and any other density as it is."""
    is_method = getattr(density, "__name__", "") == "pdf"
    return getattr(density, "__self__", density) if is_method else density


def logs_at(density: Any, points: Floats) -> Floats:
    """Return the logarithm of a density, by any `logpdf` that it has, which cannot underflow."""
    if hasattr(law := law_of(density), "logpdf"):
        return np.asarray(law.logpdf(points), dtype=float)
    with np.errstate(divide="ignore"):
        return np.log(np.maximum(values_at(density, points), 0))


def values_at(density: Any, points: Floats) -> Floats:
    """Evaluate a density in any of its forms at a vector of points."""
    return pointwise(as_density(density), points, "a density")


def cell_of(x: Floats, cells: int) -> Indices:
    """Return the cell of each point of [0, 1]. The last cell holds 1 too."""
    return np.minimum((x * cells).astype(np.intp), cells - 1)


def cell_means(density: Wave | FourierSeries | Histogram, cells: int) -> Floats:
    """Return the exact means of a density over equal cells of [0, 1]."""
    if isinstance(density, Histogram):
        mass = np.concatenate([[0], np.cumsum(density.heights)]) / len(density.heights)
        edges = np.linspace(0, 1, cells + 1)
        return cells * np.diff(np.interp(edges, np.linspace(0, 1, len(mass)), mass))
    j = wave_numbers(density.coefficients)
    terms = density.coefficients * averaging(j, -1 / cells)
    folded = np.zeros(cells, dtype=complex)
    np.add.at(folded, j.astype(np.intp) % cells, terms)
    return 1 + 2 * np.fft.ifft(folded, norm="forward").real


def energy(density: Wave | FourierSeries | Histogram, derivative: int = 0) -> float:
    """Return the exact integral of the square of a density, or of a series' derivative."""
    if isinstance(density, Histogram):
        if derivative:
            raise ValueError("a histogram has no square-integrable derivative")
        return float(np.mean(np.square(density.heights)))
    scaled = density.coefficients * (2 * np.pi * wave_numbers(density.coefficients)) ** derivative
    return (derivative == 0) + 2 * float(np.vdot(scaled, scaled).real)
