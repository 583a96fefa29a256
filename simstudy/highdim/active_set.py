"""The compiled solver of `lasso`: the active-set method of Goldfarb and Idnani (1983).

The active columns have products with the residual of exactly their penalties. The column that
most exceeds its own enters along the direction that keeps this so, and an active column leaves
when its coefficient reaches zero. A dependent column can enter only by making another leave, so
duplicates and p > n need no special care.
"""

import math

import numpy as np

from simstudy._numerics.arrays import Floats, Indices
from simstudy.highdim.kernels import (
    DEPENDENT,
    back_solve,
    compiled,
    dot,
    forward_solve,
)

_TOLERANCE = 1e-14
_NEAR = 0.7
# Larger coefficients of unit columns cancel each other past the accuracy of the Gram matrix.
_LARGEST_MASS = 1e6


@compiled
def _project(gram: Floats, factor: Floats, active: Indices, size: int, column: int) -> float:
    """Start row `size` of the Cholesky factor for `column`, and return its squared pivot."""
    row = factor[size]
    for i in range(size):
        row[i] = gram[column, active[i]]
    forward_solve(factor, row, size)
    return gram[column, column] - dot(row, row, size)


@compiled
def _remove(factor: Floats, active: Indices, size: int, place: int) -> None:
    """Take a row out of the Cholesky factor, and rotate it back into a triangle."""
    cosines, sines = np.empty(size), np.empty(size)
    for i in range(place, size - 1):
        active[i], row, old = active[i + 1], factor[i], factor[i + 1]
        for k in range(place):
            row[k] = old[k]
        carried = old[place]
        for k in range(place, i):
            row[k] = cosines[k] * carried + sines[k] * old[k + 1]
            carried = cosines[k] * old[k + 1] - sines[k] * carried
        row[i] = math.hypot(carried, old[i + 1])
        cosines[i], sines[i] = carried / row[i], old[i + 1] / row[i]


@compiled
def _enter(
    gram: Floats,
    fit: Floats,
    factor: Floats,
    active: Indices,
    size: int,
    column: int,
    excess: float,
) -> int:
    """Make `column` active, whose product exceeds its penalty by the signed `excess`."""
    sign, excess = math.copysign(1.0, excess), abs(excess)
    direction = np.empty(size)
    while True:
        # The floor is a ridge of the size of the rounding error in the Gram matrix.
        pivot = max(_project(gram, factor, active, size, column), DEPENDENT / 100)
        for i in range(size):
            direction[i] = -sign * factor[size, i]
        back_solve(factor, direction, size)
        step, leaving = excess / pivot, -1
        for i in range(size):
            if fit[active[i]] * direction[i] < 0 and -fit[active[i]] / direction[i] <= step:
                step, leaving = -fit[active[i]] / direction[i], i
        fit[column] += step * sign
        before = size
        for i in range(size - 1, -1, -1):  # A tie can bring several coefficients to zero at once.
            old = fit[active[i]]
            fit[active[i]] += step * direction[i]
            if i == leaving or fit[active[i]] * math.copysign(1.0, old) <= 0:
                fit[active[i]] = 0.0
                _remove(factor, active, size, i)
                size -= 1
        if size == before:
            factor[size, size], active[size] = math.sqrt(pivot), column
            return size + 1
        excess = max(excess - step * pivot, 0.0)


@compiled
def solve(
    gram: Floats,
    products: Floats,
    penalties: Floats,
    fit: Floats,
    factor: Floats,
    active: Indices,
    size: int,
) -> int:
    """Minimise b' gram b / 2 - products' b + penalties' |b| in place, from the solution `fit`.

    `fit` solves the problem on its own support, `active[:size]`, whose Gram matrix has the
    Cholesky factor `factor`. Returns the new size.
    """
    count = len(products)
    excesses = np.empty(count)
    for _ in range(100 * count + 100):
        mass, largest = 1.0, 0.0
        for j in range(count):
            mass += abs(fit[j])
            excesses[j] = 0.0
            if fit[j] == 0:
                excesses[j] = abs(products[j] - dot(gram[j], fit, count)) - penalties[j]
                largest = max(largest, excesses[j])
        if not mass < _LARGEST_MASS:
            break
        if largest <= _TOLERANCE * mass:
            return size
        # Columns near the largest excess enter in one sweep, which saves finding it each time.
        for j in range(count):
            if excesses[j] >= _NEAR * largest:
                gradient = products[j] - dot(gram[j], fit, count)
                excess = abs(gradient) - penalties[j]
                if excess >= _NEAR * largest:
                    excess = math.copysign(excess, gradient)
                    size = _enter(gram, fit, factor, active, size, j, excess)
    raise ValueError("x is too close to singular for so small a penalty")
