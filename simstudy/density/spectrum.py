"""A sample's Fourier coefficients on the circle, and a Gaussian kernel's weights for them."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from simstudy._numerics.arrays import Complexes, Floats, read_only
from simstudy._numerics.fourier import grid_size
from simstudy.density.higher_order import kernel_of_order


def cells_per_bandwidth(order: int) -> float:
    """Return how fine a grid keeps the error of cubic splines near 1e-6 of a Gaussian kernel."""
    return 8 * math.sqrt((order + 1) // 2)


@lru_cache(maxsize=8)
def gaussian_weights(h: float, order: int) -> Floats:
    """Return the Fourier coefficients W_1, W_2, ... of the wrapped kernel, down to about 1e-13."""
    kernel = kernel_of_order("gaussian", order)
    grid_size(cells_per_bandwidth(order) / h)
    last = math.ceil((6.5 + 1.5 * math.sqrt(kernel.pairs)) / (2 * math.pi * h))
    return read_only(kernel.transform(2 * np.pi * h * np.arange(1, last + 1)))


def sample_coefficients(x: Floats, h: float, order: int) -> Complexes:
    """Return z_j = mean exp(-2 pi i j x) for x in [0, 1], one for each of `gaussian_weights`.

    The points are spread on a grid by cubic B-splines, whose smoothing is undone after an FFT.
    Each W_j z_j is then right to about 1e-6.
    """
    from simstudy.density._grid_loops import spread_on_circle

    cells, undo = _plan(h, order)
    return np.fft.rfft(spread_on_circle(x, cells))[1 : len(undo) + 1] * (undo / x.size)


@lru_cache(maxsize=8)
def _plan(h: float, order: int) -> tuple[int, Complexes]:
    count = len(gaussian_weights(h, order))
    cells = grid_size(max(cells_per_bandwidth(order) / h, 32))
    share = np.arange(1, count + 1) / cells
    return cells, np.asarray(np.exp(2j * np.pi * share) / np.sinc(share) ** 4, complex)
