"""Compiled linear algebra for the sparse regression estimators. Import it only where needed."""

import math

import numpy as np

from simstudy._numerics.arrays import Floats, Indices
from simstudy._numerics.compiling import cached_njit

# A unit column whose squared distance from a span is less than this lies in that span.
DEPENDENT = 1e-13

compiled = cached_njit(error_model="numpy", fastmath={"reassoc", "contract", "nsz"})
# Reordering could turn two safe divisions into one that overflows.
compiled_in_order = cached_njit(error_model="numpy")


@compiled
def dot(first: Floats, second: Floats, length: int) -> float:
    total = 0.0
    for i in range(length):
        total += first[i] * second[i]
    return total


@compiled_in_order
def _normalise(row: Floats) -> float:
    """Scale a row to unit norm in place, and return its norm: 1 if zero, NaN if not finite."""
    scale, squares = 1.0, dot(row, row, len(row))
    if not 1e-200 < squares < 1e200:
        scale = 0.0
        for value in row:
            if not math.isfinite(value):
                return math.nan
            scale = max(scale, abs(value))
        if scale == 0:
            return 1.0
        for i in range(len(row)):
            row[i] /= scale
        squares = dot(row, row, len(row))
    inverse = 1 / math.sqrt(squares)
    for i in range(len(row)):
        row[i] *= inverse
    return scale / inverse


@compiled_in_order
def normalise_rows(rows: Floats) -> tuple[Floats, bool]:
    """Scale each row to unit norm in place. Return the norms, and whether all are finite."""
    norms, finite = np.empty(len(rows)), True
    for i in range(len(rows)):
        norms[i] = _normalise(rows[i])
        finite = finite and math.isfinite(norms[i])
    return norms, finite


@compiled_in_order
def row_norms(rows: Floats, places: Indices) -> Floats:
    """Return the norms that `normalise_rows` would, for some rows and without changing them."""
    norms = np.empty(len(places))
    for i in range(len(places)):
        row = rows[places[i]]
        squares = dot(row, row, len(row))
        norms[i] = math.sqrt(squares) if 1e-200 < squares < 1e200 else _normalise(row.copy())
    return norms


@compiled_in_order
def invert_roots(squares: Floats) -> bool:
    """Replace squared norms by inverse norms, or return false at one of extreme size."""
    for i in range(len(squares)):
        if not 1e-24 < squares[i] < 1e24:
            return False
        squares[i] = 1 / math.sqrt(squares[i])
    return True


@compiled
def complete_gram(gram: Floats, scales: Floats) -> Floats:
    """Scale and mirror a lower triangle in place. Return each row's largest |off-diagonal|."""
    p = len(gram)
    largest = np.zeros(p)
    for start in range(0, p, 8):  # Eight rows fill one cache line of the mirror image.
        for j in range(min(start + 8, p)):
            scale, most = scales[j], largest[j]
            for i in range(max(start, j + 1), min(start + 8, p)):
                value = gram[i, j] * scales[i] * scale
                gram[i, j] = gram[j, i] = value
                most = max(most, abs(value))
                largest[i] = max(largest[i], abs(value))
            largest[j] = most
    for i in range(p):
        gram[i, i] *= scales[i] ** 2
    return largest


@compiled
def forward_solve(factor: Floats, vector: Floats, size: int) -> None:
    """Solve with the leading rows of a lower triangular factor, in place."""
    for i in range(size):
        vector[i] = (vector[i] - dot(factor[i], vector, i)) / factor[i, i]


@compiled
def back_solve(factor: Floats, vector: Floats, size: int) -> None:
    """Solve with the transpose of the leading rows of a lower triangular factor, in place."""
    for i in range(size - 1, -1, -1):
        vector[i] /= factor[i, i]
        add_multiple(vector, -vector[i], factor[i], i)


@compiled
def add_multiple(target: Floats, multiple: float, vector: Floats, length: int) -> None:
    for i in range(length):
        target[i] += multiple * vector[i]


@compiled_in_order
def least_squares(
    columns: Floats, supports: Indices, responses: Floats, norms: Floats, p: int
) -> Floats:
    """Fit each response to its own `columns`, which are overwritten, by modified Gram-Schmidt."""
    count, s, n = columns.shape
    estimates = np.zeros((count, p))
    factor, fit, scales = np.empty((s, s)), np.empty(s), np.empty(s)
    for each in range(count):
        basis, residual, size = columns[each], responses[each].copy(), 0
        while size < s and supports[each, size] >= 0:
            column = basis[size]
            scales[size] = _normalise(column)
            for i in range(size):
                factor[size, i] = dot(basis[i], column, n)
                add_multiple(column, -factor[size, i], basis[i], n)
            factor[size, size] = _normalise(column)
            fit[size] = dot(column, residual, n)
            add_multiple(residual, -fit[size], column, n)
            size += 1
        back_solve(factor, fit, size)
        for i in range(size):
            estimates[each, supports[each, i]] = fit[i] * (norms[each] / scales[i])
    return estimates
