"""Independent draws from a density."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from simstudy._core.declare import data_size
from simstudy._numerics.adaptive import SCAN_POINTS, once_per_truth, scanned
from simstudy._numerics.arrays import Floats
from simstudy._numerics.fourier import grid_size, on_lattice
from simstudy._numerics.parameters import whole
from simstudy._numerics.refusals import refusing_as
from simstudy.density.domains import domain_of
from simstudy.density.functions import FourierSeries, Histogram, Wave, as_density, values_at

if TYPE_CHECKING:
    from numpy.random import Generator

_BLOCK = 2**14
_LARGEST_BLOCK = 2**20


@data_size(lambda theta, n: n)
def sample(theta: Any, rng: Generator, *, n: float) -> Floats:
    """n independent draws from the density theta, as a vector.

    Theta is a `Wave`, a `FourierSeries`, the heights of a histogram on [0, 1], a function that is
    a bounded density on [0, 1], or a SciPy distribution, which may live on the whole line.
    """
    n = whole("n", n, 1)
    if isinstance(theta, Wave):
        return _from_wave(theta, rng, n)
    if hasattr(theta, "rvs"):
        return np.asarray(theta.rvs(size=n, random_state=rng), dtype=float)
    density = as_density(theta)
    if isinstance(density, Histogram):
        heights = checked_values(density)
        cells = rng.choice(len(heights), size=n, p=heights / heights.sum())
        return (cells + rng.random(n)) / len(heights)
    return _by_rejection(density, rng, n)


def checked_values(density: Any) -> Floats:
    """Return a density's values on a grid that resolves it, if it is a density on [0, 1]."""
    if isinstance(density, Histogram):
        values = np.asarray(density.heights, dtype=float)
    elif isinstance(density, FourierSeries):
        size = grid_size(16 * len(density.coefficients))
        values = 1 + on_lattice(density.coefficients, size)
    else:
        return _checked_function(density)
    _require_not_negative(values)
    if not abs(values.mean() - 1) <= 1e-6:
        raise ValueError(f"theta is no density on [0, 1]: its integral is {values.mean():.6g}")
    return np.maximum(values, 0)


@once_per_truth(values_at)
def _checked_function(density: Any) -> Floats:
    values = scanned(lambda x: values_at(density, x))
    _require_not_negative(values)
    with refusing_as("sample"):
        domain_of(density)
    return values


def _require_not_negative(values: Floats) -> None:
    if not values.min() >= -1e-12:
        raise ValueError(f"theta is no density: it takes the value {values.min():.3g}")


def _from_wave(wave: Wave, rng: Generator, n: int) -> Floats:
    """Reject as usual, but move a rejected point by half a period, where it fills the excess."""
    from simstudy.density._grid_loops import fold_into_wave

    x = np.empty(n)
    for start in range(0, n, _BLOCK):
        block = rng.random(out=x[start : start + _BLOCK])
        fold_into_wave(block, rng.random(block.size), float(wave.amplitude), wave.k)
    return x


def _by_rejection(density: Any, rng: Generator, n: int) -> Floats:
    ceiling = 1.1 * checked_values(density).max()
    kept, missing = [], n
    while missing > 0:
        x = rng.random(min(_LARGEST_BLOCK, int(1.05 * ceiling * missing) + 64))
        values = values_at(density, x)
        if not values.max() <= ceiling:
            raise ValueError(
                f"theta has a peak that {SCAN_POINTS:,} points miss, or is "
                "unbounded; give it as an object with its own rvs and pdf methods"
            )
        kept.append(x[ceiling * rng.random(x.size) < values][:missing])
        missing -= kept[-1].size
    return np.concatenate(kept)
