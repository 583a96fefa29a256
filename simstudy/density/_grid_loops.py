"""Compiled loops over observations. Import this lazily, since it loads numba.

A grid has cells 0..cells-1 and, for cubic B-splines, nodes -1..cells+1 at indices 0..cells+2.
The position of x on it is (x - origin) * scale.
"""

import math

import numpy as np

from simstudy._numerics.arrays import Floats
from simstudy._numerics.compiling import cached_njit

_BLOCK = 256
# The Taylor series of sin(2 pi t) / t in t^2, highest first. For |t| <= 1/4 its error is 1e-15.
_SINE = tuple(
    (-1) ** i * math.tau ** (2 * i + 1) / math.factorial(2 * i + 1) for i in range(9, -1, -1)
)


@cached_njit(fastmath={"contract"})
def spread(data: Floats, origin: float, scale: float, cells: int) -> Floats:
    """Share each point among its four nodes by the cubic B-spline. Others are left out."""
    moments = np.zeros((cells + 1, 4))  # The last row takes the points that are off the grid.
    homes, offsets = np.empty(_BLOCK, np.uint32), np.empty(_BLOCK)
    for start in range(0, data.size, _BLOCK):
        block = data[start : start + _BLOCK]
        for index in range(block.size):  # Kept apart, this loop runs on several points at once.
            position = (block[index] - origin) * scale
            position = position if (position >= 0) & (position < cells) else cells
            cell = np.int32(position)
            homes[index], offsets[index] = cell, position - cell
        for index in range(block.size):
            home, t = homes[index], offsets[index]
            moments[home, 0] += 1.0
            moments[home, 1] += t
            moments[home, 2] += t * t
            moments[home, 3] += t * t * t
    nodes = np.zeros(cells + 3)
    for node in range(cells):
        m0, m1, m2, m3 = moments[node, 0], moments[node, 1], moments[node, 2], moments[node, 3]
        nodes[node] += (m0 - 3 * m1 + 3 * m2 - m3) * (1 / 6)
        nodes[node + 1] += (4 * m0 - 6 * m2 + 3 * m3) * (1 / 6)
        nodes[node + 2] += (m0 + 3 * m1 + 3 * m2 - 3 * m3) * (1 / 6)
        nodes[node + 3] += m3 * (1 / 6)
    return nodes


@cached_njit()
def spread_on_circle(data: Floats, cells: int) -> Floats:
    """Spread points of [0, 1] on a circle. Index i holds node i - 1."""
    nodes = spread(data, 0.0, float(cells), cells + 1)
    for index in range(4):
        nodes[index] += nodes[cells + index]
    return nodes[:cells]


@cached_njit(fastmath={"contract"})
def gather(nodes: Floats, origin: float, scale: float, points: Floats) -> Floats:
    """Evaluate the cubic spline with these B-spline coefficients. It is 0 off the grid."""
    values = np.zeros(points.size)
    for index in range(points.size):
        position = (points[index] - origin) * scale
        if 0 <= position < nodes.size - 3:
            cell = int(position)
            t = position - cell
            r = 1 - t
            values[index] = (1 / 6) * (
                nodes[cell] * r * r * r
                + nodes[cell + 1] * (4 + t * t * (3 * t - 6))
                + nodes[cell + 2] * (4 + r * r * (3 * r - 6))
                + nodes[cell + 3] * t * t * t
            )
    return values


@cached_njit(fastmath={"contract"})
def fold_into_wave(x: Floats, y: Floats, amplitude: float, k: int) -> None:
    """Move x by half a period, in place, wherever 2 y - 1 > amplitude cos(2 pi k x)."""
    for index in range(x.size):
        phase = k * x[index]
        t = abs(phase - np.floor(phase) - 0.5) - 0.25
        series = 0.0
        for coefficient in _SINE:  # Unlike a call of cos, this runs on several points at once.
            series = series * (t * t) + coefficient
        moved = x[index] + (0.5 / k if 2 * y[index] - 1 > amplitude * series * t else 0.0)
        x[index] = moved - np.floor(moved)
