"""Local polynomial fits at many points in linear time.

Nearby points share the sums of z^j and y z^j, with z = (x - origin) / h. Written as a polynomial in
z, each point's kernel turns them into its normal equations. Such sums cancel badly far from their
origin, so the origin moves along with the points. A fit that may still have lost too many digits
comes back as NaN, for the caller to compute from its weights.

x and the points are sorted. `floors` has an entry per term of the polynomial, and a fit is kept
only if its moment matrix in u = (x - point) / h, minus diag(floors), is surely positive definite.
"""

import numpy as np
from numba import njit

from simstudy._numerics.arrays import Floats
from simstudy._numerics.compiling import cached_njit

# The most by which a fit may magnify the rounding error of the sums, by a pessimistic bound.
_MAX_MAGNIFICATION = 1e7
# The Gaussian's series is exact to rounding with this many terms and this many bandwidths of data,
# and its weighted powers stay below those of the base.
_GAUSSIAN_TERMS, _GAUSSIAN_REACH, _GAUSSIAN_BASE = 40, 12.0, 3.5
_CHUNK = 256

_compiled = cached_njit(error_model="numpy")
_INTERNAL = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_inlined = njit(error_model="numpy", **_INTERNAL)


@_compiled
def polynomial_fits(
    x: Floats, y: Floats, points: Floats, h: float, floors: Floats, kernel: Floats, squared: Floats
) -> Floats:
    """Return the fits and their sums of squared weights as two rows, from sums that slide.

    `kernel` and `squared` are the coefficients of K and K^2 in |u|. An empty `squared` leaves the
    second row at zero.
    """
    terms, length = len(floors), max(len(kernel), len(squared))
    sides = 1
    for k in range(1, len(kernel), 2):
        sides = 2 if kernel[k] else sides
    stride = 2 * h * min(1.0, 16 / max(1, 2 * terms + len(kernel) - 3) ** 2)
    edge = np.nextafter(-h, -np.inf)
    # Side 0 is the whole window. Side 1 is its left half, where odd powers of |u| change sign.
    sums, local = np.zeros((2, 2, 2 * terms - 2 + length)), np.zeros((2, length))
    work, buffer = np.empty((terms + 4, 2 * terms)), np.empty((3, _CHUNK))
    results = np.full((2, len(points)), np.nan)
    first = low = end = whole_window = np.intp(0)  # A bare 0 would compile each helper twice.
    while first < len(points):
        stop = _first_past(points, first, points[first], stride)
        low = start = middle = high = _first_past(x, low, points[first], edge)
        end = _first_past(x, end, points[stop - 1], h)
        if start == end:
            first = stop
            continue
        radius = (x[end - 1] - x[start]) / 2
        frame = (x[start] + radius, 1 / h, y[(start + end) // 2])
        sums.fill(0.0)
        for i in range(first, stop):
            new_low, new_high = (
                _first_past(x, low, points[i], edge),
                _first_past(x, high, points[i], h),
            )
            _add(sums, whole_window, x, y, high, new_high, frame, 1.0, buffer)
            for side in range(sides):
                _add(sums, side, x, y, low, new_low, frame, -1.0, buffer)
            if sides == 2:
                new_middle = _first_past(x, middle, points[i], 0.0)
                _add(sums, sides - 1, x, y, middle, new_middle, frame, 1.0, buffer)
                middle = new_middle
            low, high = new_low, new_high

            offset, size = (points[i] - frame[0]) / h, 0.0
            for k in range(len(kernel) - 1, -1, -1):
                size = size * (radius / h + abs(offset)) + abs(kernel[k]) * (high - start)
            _expand(kernel, offset, local, sides)
            _weigh(sums, local, len(kernel), sides, work)
            results[0, i] = frame[2] + _solve(work, offset, floors, size, radius / h)
            _expand(squared, offset, local, sides)
            _weigh(sums, local, len(squared), sides, work)
            results[1, i] = 0.0
            for j in range(terms):
                for k in range(terms):
                    results[1, i] += work[2, j] * work[2, k] * work[0, j + k]
        first = stop
    return results


@_compiled
def gaussian_fits(x: Floats, y: Floats, points: Floats, h: float, floors: Floats) -> Floats:
    """Return the fits, by exp(-(z - d)^2 / 2) = exp(-d^2 / 2) sum_k exp(-z^2 / 2) (z d)^k / k!."""
    terms = len(floors)
    local, work = np.empty((1, _GAUSSIAN_TERMS)), np.empty((terms + 4, 2 * terms))
    fits, buffer = np.full(len(points), np.nan), np.empty((3, _CHUNK))
    first = low = high = whole_window = np.intp(0)
    while first < len(points):
        stop = _first_past(points, first, points[first], 2 * h)
        origin = points[first] + (points[stop - 1] - points[first]) / 2
        low = _first_past(x, low, origin, -_GAUSSIAN_REACH * h)
        high = _first_past(x, high, origin, _GAUSSIAN_REACH * h)
        if low == high:
            first = stop
            continue
        frame = (origin, 1 / h, y[(low + high) // 2])
        radius = min(_GAUSSIAN_BASE, max(origin - x[low], x[high - 1] - origin) / h)
        length = 1 if stop == first + 1 else _GAUSSIAN_TERMS
        sums = np.zeros((1, 2, 2 * terms - 2 + length))
        _add(sums, whole_window, x, y, low, high, frame, 0.0, buffer)
        for i in range(first, stop):
            offset = (points[i] - origin) / h
            local[0, 0] = np.exp(-(offset**2) / 2) / np.sqrt(2 * np.pi)
            for k in range(1, length):
                local[0, k] = local[0, k - 1] * (offset / k)
            _weigh(sums, local, length, 1, work)
            fits[i] = frame[2] + _solve(work, offset, floors, float(high - low), radius)
        first = stop
    return fits


@_inlined
def _first_past(x: Floats, index: int, point: float, offset: float) -> int:
    while index < len(x) and x[index] - point <= offset:
        index += 1
    return index


@_inlined
def _add(
    sums: Floats,
    side: int,
    x: Floats,
    y: Floats,
    start: int,
    stop: int,
    frame: tuple[float, float, float],
    sign: float,
    buffer: Floats,
) -> None:
    """Add a range of the data, times `sign`, or times exp(-z^2 / 2) if that is zero.

    `frame` holds the origin and scale of x, and the level that is taken off y.
    """
    for first in range(start, stop, _CHUNK):
        count = min(_CHUNK, stop - first)
        for i in range(count):
            z = (x[first + i] - frame[0]) * frame[1]
            buffer[0, i] = sign if sign else np.exp(-z * z / 2)
            buffer[1, i], buffer[2, i] = z, y[first + i] - frame[2]
        _add_powers(sums, side, buffer, count)


@njit(fastmath={"reassoc", "contract"}, **_INTERNAL)
def _add_powers(sums: Floats, side: int, buffer: Floats, count: int) -> None:
    for j in range(sums.shape[2]):
        plain = with_y = 0.0
        for i in range(count):
            plain += buffer[0, i]
            with_y += buffer[0, i] * buffer[2, i]
            buffer[0, i] *= buffer[1, i]
        sums[side, 0, j] += plain
        sums[side, 1, j] += with_y


@_inlined
def _expand(kernel: Floats, offset: float, local: Floats, sides: int) -> None:
    """Write each side's part of the kernel as a polynomial in z = u + offset."""
    for side in range(sides):
        for k in range(len(kernel)):
            local[side, k] = kernel[k] * (-2 * (k & 1) if side else 1)
        for done in range(len(kernel) - 1):
            for k in range(len(kernel) - 2, done - 1, -1):
                local[side, k] -= offset * local[side, k + 1]


@_inlined
def _weigh(sums: Floats, local: Floats, length: int, sides: int, work: Floats) -> None:
    """Put the kernel-weighted sums of z^j and of y z^j in the first two rows of `work`."""
    for j in range(work.shape[1] - 1):
        plain = with_y = 0.0
        for side in range(sides):
            for k in range(length):
                plain += local[side, k] * sums[side, 0, j + k]
                with_y += local[side, k] * sums[side, 1, j + k]
        work[0, j], work[1, j] = plain, with_y


@_inlined
def _solve(work: Floats, offset: float, floors: Floats, size: float, radius: float) -> float:
    """Return the fit at z = offset, and leave its weights' polynomial in row 2 of `work`.

    The terms that were summed for z^j add up to at most size * radius^j. The trace of a scaled
    inverse bounds its norm, both for the rounding error and for the floors. Row 3 is scratch, and
    the inverse takes the rows from 4.
    """
    terms, definite = len(floors), True
    for j in range(terms):
        for k in range(terms):
            work[4 + j, k] = work[0, j + k]
    for i in range(terms):
        definite &= work[4 + i, i] > 0
        scale, work[4 + i, i] = 1 / work[4 + i, i], 1.0
        for k in range(terms):
            work[4 + i, k] *= scale
        for j in range(terms):
            if j != i:
                factor, work[4 + j, i] = work[4 + j, i], 0.0
                for k in range(terms):
                    work[4 + j, k] -= factor * work[4 + i, k]

    fit = magnification = floor_share = 0.0
    for order in range(terms if floors[0] else 1):
        # Row 3 turns a polynomial in z into its Taylor coefficient of this order at the offset.
        work[3, order] = 1.0
        for k in range(order + 1, terms):
            work[3, k] = work[3, k - 1] * offset * k / (k - order)
        for j in range(order, terms):
            product = 0.0
            for k in range(order, terms):
                product += work[4 + j, k] * work[3, k]
            floor_share += floors[order] * work[3, j] * product
            if order == 0:
                work[2, j] = product
    for j in range(terms):
        fit += work[2, j] * work[1, j]
        magnification += size * work[4 + j, j]
        size *= radius * radius
    return (
        fit if definite & (magnification < _MAX_MAGNIFICATION) & (floor_share < 0.999) else np.nan
    )
