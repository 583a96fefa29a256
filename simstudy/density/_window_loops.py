"""Compiled sums of a polynomial kernel over windows. Import this lazily, since it loads numba."""

import numpy as np

from simstudy._numerics.arrays import Floats, Indices
from simstudy._numerics.compiling import cached_njit

_BLOCK = 256


@cached_njit(error_model="numpy")
def _running_powers(x: Floats, edges: Floats, centres: Floats, h: float, terms: int) -> Floats:
    """Add up ((x - centre) / h)^m over the data below each edge, with each interval's centre."""
    sums = np.zeros((edges.size, (terms + 3) // 4, 4))  # A loop of fixed length is unrolled.
    # A table over equal slots narrows the search for a point's interval, mostly to one or two.
    slots = min(x.size // 2, 4 * edges.size) + 1
    low, high = edges[0], edges[-1]
    scale, inverse = min(slots / (high - low), 1e300), 1 / h
    below = np.zeros(slots + 2, np.uint32)
    for edge in edges:
        below[int((edge - low) * scale) + 1] += 1
    for slot in range(slots + 1):
        below[slot + 1] += below[slot]
    rows, offsets, powers = np.empty(_BLOCK, np.uint32), np.empty(_BLOCK), np.empty(_BLOCK)
    for start in range(0, x.size, _BLOCK):  # Short loops without branches overlap many points.
        block = x[start : start + _BLOCK]
        for i in range(block.size):
            inside = (low <= block[i]) & (block[i] < high)
            offsets[i], powers[i] = block[i] if inside else low, inside
            rows[i] = np.int32((offsets[i] - low) * scale)
        for i in range(block.size):
            slot, value = rows[i], offsets[i]
            row = np.uint32(below[slot] + (edges[below[slot]] <= value))
            row = np.uint32(row + (edges[row] <= value))
            if edges[row] <= value:
                last = np.uint32(below[slot + 1])
                while row < last:
                    middle = np.uint32((row + last) >> 1)
                    if edges[middle] <= value:
                        row = np.uint32(middle + 1)
                    else:
                        last = middle
            rows[i], offsets[i] = row, (value - centres[np.uint32(row - 1)]) * inverse
        for i in range(block.size):  # From 2 on lie only the gaps between windows.
            offsets[i], powers[i] = min(offsets[i], 2.0), powers[i] * (offsets[i] < 2)
        for group in range(sums.shape[1]):
            for i in range(block.size):
                t, power = offsets[i], powers[i]
                for m in range(4):
                    sums[rows[i], group, m] += power
                    power *= t
                powers[i] = power
    running = sums.reshape(edges.size, -1)
    for place in range(1, edges.size):
        for m in range(terms):
            running[place, m] += running[place - 1, m]
    return running


@cached_njit(fastmath={"contract"}, error_model="numpy")
def window_sums(x: Floats, unsorted: Floats, order: Indices, h: float, shifts: Floats) -> Floats:
    """Sum the kernel over each window. `unsorted` holds all starts, all middles and all ends.

    Intervals form runs that start within h / 2, and powers are taken about the centre of a run,
    so that little cancels.
    """
    edges, count, terms = unsorted[order], unsorted.size // 3, len(shifts)
    rank, run_end = np.empty_like(order), np.empty_like(order)
    centres, end = np.empty(edges.size), 0
    for index in range(edges.size):
        rank[order[index]] = index
        if index == end:
            centre = edges[index] + h / 2
            while end < edges.size and edges[end] <= centre:
                end += 1
        centres[index], run_end[index] = centre, end
    running = _running_powers(x, edges, centres, h, terms)
    sums = np.zeros(count)
    for point in range(count):
        for half in range(2):
            side = 2.0 * half - 1
            start, stop = rank[half * count + point], rank[(half + 1) * count + point]
            while start < stop:
                end = min(run_end[start], stop)
                gap, sign = side * (centres[start] - unsorted[count + point]) / h, 1.0
                for m in range(terms):
                    factor = 0.0
                    for i in range(terms - m - 1, -1, -1):
                        factor = factor * gap + shifts[m, i]
                    sums[point] += sign * factor * (running[end, m] - running[start, m])
                    sign *= side
                start = end
    return sums
