"""Fixed rules of integration."""

from functools import cache, lru_cache

import numpy as np

from simstudy._numerics.arrays import Floats, read_only
from simstudy._numerics.parameters import whole


def midpoints(points: int) -> Floats:
    """Return (j - 1/2) / points for j = 1..points: the centres of equal cells of [0, 1]."""
    return _midpoints(whole("points", points, 1))


@lru_cache(maxsize=8)
def _midpoints(points: int) -> Floats:
    return read_only((np.arange(points) + 0.5) / points)


def simpson(edges: Floats) -> tuple[Floats, Floats]:
    """Return the nodes and weights of Simpson's rule on the cells between sorted edges."""
    widths, nodes = np.diff(edges), np.repeat(edges, 2)[:-1]
    nodes[1::2] += widths / 2
    weights = np.empty(len(nodes))
    weights[::2], weights[1::2] = np.convolve(widths, [1, 1]) / 6, widths * (2 / 3)
    return nodes, weights


def gauss_legendre(order: int, panels: int = 1, end: float = 1.0) -> tuple[Floats, Floats]:
    """Return the nodes and weights for [0, end], with `order` nodes in each of equal panels."""
    nodes, weights = _legendre(order)
    width = end / panels
    places = (np.arange(panels)[:, None] + (nodes + 1) / 2) * width
    return places.ravel(), np.tile(weights * width / 2, panels)


@cache
def _legendre(order: int) -> tuple[Floats, Floats]:
    return np.polynomial.legendre.leggauss(order)
