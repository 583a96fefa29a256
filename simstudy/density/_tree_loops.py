"""Compiled loops over the tree net. Import this lazily, since it loads numba.

A node with `left` and `right` points in its halves has likelihood (1 + u)^left (1 - u)^right,
where u = i * step and |i| <= q. That is log-concave in i, so only i near its mode matter.
"""

import math

import numpy as np
from numpy.typing import NDArray

from simstudy._numerics.arrays import Floats
from simstudy._numerics.compiling import cached_njit

# A posterior weight this far below the largest, in logarithm, counts as 0.
_NEGLIGIBLE = 32.0
_REFRESH = 64


@cached_njit(inline="always")
def _log_likelihood(left: float, right: float, i: int, logs: Floats, centre: int) -> float:
    return left * logs[centre + i] + right * logs[centre - i]


@cached_njit(inline="always", error_model="numpy")
def _mode(left: float, right: float, step: float, q: int, logs: Floats, centre: int) -> int:
    """Return the most likely i, the one nearer 0 in a tie. logs[centre + i] is log(1 + i step)."""
    more, less = max(left, right), min(left, right)
    i = int(min((more - less) / (max(more + less, 1.0) * step), q - 1))
    i += _log_likelihood(more, less, i + 1, logs, centre) > _log_likelihood(
        more, less, i, logs, centre
    )
    return i if left >= right else -i


@cached_njit(inline="always")
def _posterior(
    left: float,
    right: float,
    step: float,
    q: int,
    logs: Floats,
    centre: int,
    depth: float,
    weights: Floats,
) -> tuple[int, int]:
    """Fill `weights` for the i within `depth` of the top log likelihood; return the first i and
    their number."""
    first = _mode(left, right, step, q, logs, centre)
    top = _log_likelihood(left, right, first, logs, centre)
    while first > -q and _log_likelihood(left, right, first - 1, logs, centre) > top - depth:
        first -= 1
    count = 0
    while first + count <= q:
        gap = _log_likelihood(left, right, first + count, logs, centre) - top
        if gap < -depth - 1:
            break
        weights[count] = math.exp(gap)
        count += 1
    return first, count


@cached_njit(inline="always", error_model="numpy")
def _mean(weights: Floats, first: int, count: int) -> float:
    total, moment = 0.0, 0.0
    for index in range(count):
        total += weights[index]
        moment += weights[index] * np.int32(index)
    return first + moment / total


@cached_njit()
def cell_counts(x: Floats, cells: int) -> NDArray[np.int64]:
    """Count the points of [0, 1] in equal cells. The last cell holds 1 too."""
    counts = np.zeros(cells, np.int64)
    for value in x:
        counts[min(int(value * cells), cells - 1)] += 1
    return counts


@cached_njit()
def fit(
    counts: NDArray[np.int64],
    steps: Floats,
    sizes: NDArray[np.int64],
    centres: NDArray[np.int64],
    logs: Floats,
    posterior_mean: bool,
) -> Floats:
    """Return the heights for each row of cell counts, with each u at its mode or posterior mean."""
    rows, cells = counts.shape
    heights = np.empty((rows, cells))
    # Node 1 is the root, and node i has the children 2 i and 2 i + 1.
    points, height = np.empty(2 * cells), np.ones(2 * cells)
    weights = np.empty(2 * sizes[0] + 1)
    for row in range(rows):
        for cell in range(cells):
            points[cells + cell] = counts[row, cell]
        for node in range(cells - 1, 0, -1):
            points[node] = points[2 * node] + points[2 * node + 1]
        for level in range(steps.size):
            step, q, centre = steps[level], sizes[level], centres[level]
            for node in range(1 << level, 2 << level):
                left, right = points[2 * node], points[2 * node + 1]
                if posterior_mean:
                    first, count = _posterior(
                        left, right, step, q, logs, centre, _NEGLIGIBLE, weights
                    )
                    u = step * _mean(weights, first, count)
                else:
                    u = step * _mode(left, right, step, q, logs, centre)
                height[2 * node] = height[node] * (1 + u)
                height[2 * node + 1] = height[node] * (1 - u)
        for cell in range(cells):
            heights[row, cell] = height[cells + cell]
    return heights


@cached_njit(fastmath={"reassoc", "contract"})
def posterior_means(
    goes_left: NDArray[np.bool_], step: float, q: int, logs: Floats, centre: int
) -> Floats:
    """Return one node's posterior mean of u after each of its first 0, 1, 2, ... points."""
    means = np.empty(goes_left.size + 1)
    weights = np.empty(2 * q + 1)
    # Weights are updated by multiplication, and now and then taken afresh from the logarithms.
    # One point moves the ratio of two by at most (1 + q step) / (1 - q step), so none that is
    # left out can matter before the next refresh.
    depth = _NEGLIGIBLE + _REFRESH * (logs[centre + q] - logs[centre - q])
    left, first, count = 0, 0, 0
    for t in range(means.size):
        if t % _REFRESH == 0:
            first, count = _posterior(left, t - left, step, q, logs, centre, depth, weights)
        means[t] = step * _mean(weights, first, count)
        if t < goes_left.size:
            left += int(goes_left[t])
            signed = step if goes_left[t] else -step
            base = 1 + signed * first
            for index in range(count):
                weights[index] *= base + signed * np.int32(index)
    return means


@cached_njit()
def merge_moments(
    left: Floats,
    right: Floats,
    totals: Floats,
    step: float,
    q: int,
    logs: Floats,
    centre: int,
) -> Floats:
    """Return a node's mean square and overlap for each of its `totals`, from its children's.

    A child has a row per count: the count, its Poisson probability, mean square and overlap.
    Given their sum, two Poisson counts are binomial.
    """
    merged = np.empty((totals.size, 2))
    for row in range(totals.size):
        mass, square, overlap = 0.0, 0.0, 0.0
        span = int(totals[row] - left[0, 0] - right[0, 0])
        for a in range(max(0, span - len(right) + 1), min(span + 1, len(left))):
            c = span - a
            u = step * _mode(left[a, 0], right[c, 0], step, q, logs, centre)
            weight = left[a, 1] * right[c, 1]
            mass += weight
            square += weight * ((1 + u) ** 2 * left[a, 2] + (1 - u) ** 2 * right[c, 2])
            overlap += weight * ((1 + u) * left[a, 3] + (1 - u) * right[c, 3])
        merged[row, 0], merged[row, 1] = square / (2 * mass), overlap / mass
    return merged
