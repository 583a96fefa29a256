"""The skeleton and Bayes predictive estimators over a net of the Lipschitz densities on [0, 1]."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simstudy._numerics.arrays import Floats
from simstudy._numerics.parameters import positive, whole
from simstudy.density.functions import Histogram, cell_of
from simstudy.density.observations import observations

MAX_DEPTH = 18


@dataclass(frozen=True, eq=False)
class TreeNet:
    """Histograms on 2^depth cells that come near every L-Lipschitz density from 1/2 to 3/2.

    Level j has 2^j dyadic intervals, the nodes. A member picks u = i steps[j], |i| <= sizes[j],
    for each node. Its height is the product, over the nodes that hold a cell, of 1 + u in their
    left half and 1 - u in their right. `logs[centres[j] + i]` is log(1 + u).
    """

    steps: Floats
    sizes: NDArray[np.int64]
    centres: NDArray[np.int64]
    logs: Floats

    @property
    def cells(self) -> int:
        """The number of cells of each member."""
        return 1 << len(self.steps)

    def level(self, j: int) -> tuple[float, int, Floats, int]:
        """Return what the compiled loops need to know of level j."""
        return self.steps[j], self.sizes[j], self.logs, self.centres[j]

    def fit(self, counts: NDArray[np.int64], *, posterior_mean: bool) -> Floats:
        """Return the most likely member, or the posterior mean, for counts along the last axis.

        The likelihood is a product over the nodes, so each node is fitted by itself.
        """
        from simstudy.density._tree_loops import fit

        rows = counts.reshape(-1, self.cells)
        heights = fit(rows, self.steps, self.sizes, self.centres, self.logs, posterior_mean)
        return heights.reshape(counts.shape)


@lru_cache(maxsize=4)
def tree_net(depth: int, L: float) -> TreeNet:
    """Return the net with |u| <= min(1/2, L / 2^(j+1)) and sizes (depth - j) 2^(depth - j).

    Its log size is at most 2.72 m for m = 2^depth, and each density of the class is within
    Kullback-Leibler divergence 0.31 (L / m)^2 of a member.
    """
    depth = whole("depth", depth, 1, MAX_DEPTH)
    below = np.arange(depth, 0, -1)
    sizes = below * 2**below
    steps = np.minimum(0.5, positive("L", L) / 2.0 ** (depth - below + 1)) / sizes
    logs = [np.log1p(step * np.arange(-q, q + 1)) for step, q in zip(steps, sizes, strict=True)]
    return TreeNet(steps, sizes, np.cumsum(2 * sizes + 1) - sizes - 1, np.concatenate(logs))


def tree_skeleton(data: ArrayLike, *, depth: int, L: float) -> Histogram:
    """The most likely member of the tree net of L-Lipschitz densities, for data in [0, 1].

    This is `skeleton` over `tree_net(depth, L)`, without listing the members.
    """
    from simstudy.density._tree_loops import cell_counts

    net = tree_net(depth, L)
    x, _, _ = observations(data, unit=True)
    return Histogram(net.fit(cell_counts(x, net.cells), posterior_mean=False))


def tree_bayes_predictive(data: ArrayLike, *, depth: int, L: float) -> Histogram:
    """The mean of the Bayes predictive densities over the tree net, for data in [0, 1].

    This is `bayes_predictive` over `tree_net(depth, L)` with the uniform prior, without listing
    the members. The data must come in random order.
    """
    from simstudy.density._tree_loops import posterior_means

    net = tree_net(depth, L)
    x, _, _ = observations(data, unit=True)

    def heights(cells: NDArray[Any], mass: Floats, level: int) -> Floats:
        # mass[t] adds up the predictive heights of this node while it held t points, over n.
        width = net.cells >> level
        if width == 1 or cells.size == 0:
            return np.full(width, mass.sum())
        goes_left = cells & (width >> 1) == 0
        u = posterior_means(goes_left, *net.level(level))
        halves = []
        for inside, factor in ((goes_left, 1 + u), (~goes_left, 1 - u)):
            arrivals = np.flatnonzero(inside)
            gathered = np.add.reduceat(mass * factor, np.append(0, arrivals + 1))
            halves.append(heights(cells[arrivals], gathered, level + 1))
        return np.concatenate(halves)

    return Histogram(heights(cell_of(x, net.cells), np.append(np.full(x.size, 1 / x.size), 0), 0))
