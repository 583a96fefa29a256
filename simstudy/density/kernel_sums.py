"""Three ways to add up K((point - x) / h) over the data x, at each of many points."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.polynomial import polynomial

from simstudy._numerics.arrays import Floats, Indices
from simstudy._numerics.fourier import MAX_CELLS
from simstudy.density.higher_order import HigherOrderKernel
from simstudy.density.spectrum import cells_per_bandwidth

_PAIRS_AT_ONCE = 2**14


def kernel_sums(
    x: Floats, span: tuple[float, float], points: Floats, h: float, kernel: HigherOrderKernel
) -> Floats:
    """Return the sums by the fastest way that applies. `span` holds the least and largest x."""
    reach = kernel.reach * h
    low = max(span[0], points.min(initial=np.inf) - reach)
    high = min(span[1], points.max(initial=-np.inf) + reach)
    if low > high:
        return np.zeros(points.size)
    if kernel.is_gaussian:
        cells = (high - low) / h * cells_per_bandwidth(2 * kernel.pairs)
        if cells < min(MAX_CELLS, 16 * (x.size + points.size) + 1024):
            return _on_grid(x, low, high, points, h, kernel)
    elif (shifts := _taylor_shifts(kernel)) is not None:
        return _by_moments(x, points, h, shifts)
    return _pair_by_pair(
        np.sort(x), points, h, kernel.reach, lambda u, _: kernel(np.minimum(u, kernel.reach))
    )


def _on_grid(
    x: Floats, low: float, high: float, points: Floats, h: float, kernel: HigherOrderKernel
) -> Floats:
    """Spread the data on a grid, convolve, and interpolate, all to 1e-5 of the kernel's peak."""
    from simstudy.density._grid_loops import gather, spread

    scale, taps = cells_per_bandwidth(2 * kernel.pairs) / h, _taps(kernel)
    nodes = spread(x, low, scale, int((high - low) * scale) + 1)
    return gather(np.convolve(nodes, taps), -(len(taps) // 2) / scale, scale, points - low)


@cache
def _taps(kernel: HigherOrderKernel) -> Floats:
    """Sample the kernel, less the smoothing that spreading and interpolating each add."""
    resolution = cells_per_bandwidth(2 * kernel.pairs)
    half = math.ceil(kernel.reach * resolution)
    share = np.fft.rfftfreq(4 * half)
    taps = np.fft.irfft(kernel.transform(2 * np.pi * resolution * share) / np.sinc(share) ** 8)
    return resolution * np.roll(taps, half)[: 2 * half + 1]


def gaussian_log_sums(x: Floats, points: Floats, h: float) -> Floats:
    """Return the logarithms of the sums for sorted x, at any distance from them."""
    after = np.searchsorted(x, points)
    neighbours = x[np.maximum(after - 1, 0)], x[np.minimum(after, x.size - 1)]
    nearest = np.abs(np.array(neighbours) - points).min(axis=0) / h

    def relative(distance: Floats, owner: Indices) -> Floats:
        return np.exp((nearest[owner] - distance) * (nearest[owner] + distance) / 2)

    # Beyond this reach a term is under exp(-32) of the nearest one's.
    sums = _pair_by_pair(x, points, h, np.hypot(nearest, 8) * (1 + 1e-12), relative)
    return np.log(sums) - (nearest**2 + math.log(math.tau)) / 2


def _pair_by_pair(
    x: Floats,
    points: Floats,
    h: float,
    reach: float | Floats,
    term: Callable[[Floats, Indices], Floats],
) -> Floats:
    """Add up term(distance / h, index of the point) over the sorted data within reach of each."""
    first = np.searchsorted(x, points - reach * h)
    last = np.searchsorted(x, points + reach * h, "right")
    counts = last - first
    sums = np.zeros(points.size)
    cuts = np.flatnonzero(np.diff(np.cumsum(counts) // _PAIRS_AT_ONCE)) + 1
    for start, stop in pairwise([0, *cuts, points.size]):
        count = counts[start:stop]
        owner = np.repeat(np.arange(stop - start), count)
        index = np.arange(owner.size) + (last[start:stop] - np.cumsum(count))[owner]
        distance = np.abs(x[index] - points[start:stop][owner]) / h
        sums[start:stop] = np.bincount(owner, term(distance, start + owner), stop - start)
    return sums


def _by_moments(x: Floats, points: Floats, h: float, shifts: Floats) -> Floats:
    """Sum a polynomial kernel from the power sums of the data between the windows' edges."""
    from simstudy.density._window_loops import window_sums

    edges = np.concatenate([points - h, points, np.nextafter(points + h, np.inf)])
    return window_sums(x, edges, np.argsort(edges, kind="stable"), h, shifts)


@cache
def _taylor_shifts(kernel: HigherOrderKernel) -> Floats | None:
    """Entry (m, i) is the coefficient of t^m g^i in K(g + t), for g + t in [0, 1].

    Return None if the kernel is no polynomial, or one whose powers would cancel too much.
    """
    row = kernel.polynomial
    if row is None or np.polyval(np.abs(row[::-1]), 2.5) > 1e7:
        return None
    return np.array(
        [np.pad(polynomial.polyder(row, m) / math.factorial(m), (0, m)) for m in range(len(row))]
    )
