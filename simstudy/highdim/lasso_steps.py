"""The compiled steps of `lasso`. Import it only where needed.

Column j of the design is `rows[places[j]]`, of norm `norms[j]`, and `fit[j]` is its coefficient
times that norm. The steps lower ||residual||^2 / 2 + limit sum(|fit| / norms), in place.
"""

import math

import numpy as np

from simstudy._numerics.arrays import Floats, Indices
from simstudy.highdim.linear_algebra import add_multiple, back_solve, compiled, dot, forward_solve

# Sweeps that shrink the error faster than this gain from overshooting each minimum a little.
# In slower ones the swings would hide how slow they are, and so put off a Newton step.
_BRISK = 0.7


@compiled
def sweep(
    rows: Floats,
    places: Indices,
    norms: Floats,
    limit: float,
    fit: Floats,
    residual: Floats,
    working: Indices,
    tolerance: float,
    most: int,
) -> tuple[float, float]:
    """Step in each working coefficient in turn, `most` times or until within `tolerance`.

    Returns the largest move of the last sweep, and its ratio to that of the sweep before.
    """
    # Memory sets the pace, so one pass reads two columns and applies the moves of the last two.
    first = second = rows[places[working[0]]]
    owed_first = owed_second = largest = shrinkage = slowest = 0.0
    for _ in range(most):
        before, largest, done = largest, 0.0, 0
        stride = 1 + slowest / 3 if slowest < _BRISK else 1.0
        while done < len(working):
            j, k = working[done], working[min(done + 1, len(working) - 1)]
            paired = j != k and 1e-200 < norms[j] * norms[k] < 1e200  # Their product must fit.
            old_first, old_second, first, second = first, second, rows[places[j]], rows[places[k]]
            along_first = along_second = between = 0.0
            for i in range(len(residual)):
                value = residual[i] - owed_first * old_first[i] - owed_second * old_second[i]
                residual[i] = value
                along_first += value * first[i]
                along_second += value * second[i]
                between += first[i] * second[i]
            move = _step(fit, j, along_first / norms[j], limit / norms[j], stride)
            owed_first, owed_second, largest = move / norms[j], 0.0, max(largest, abs(move))
            if paired:
                along_second -= owed_first * between
                move = _step(fit, k, along_second / norms[k], limit / norms[k], stride)
                owed_second, largest = move / norms[k], max(largest, abs(move))
            done += 1 + paired
        if largest <= tolerance:
            break
        if before:
            shrinkage = largest / before
            slowest = max(slowest, shrinkage)
    add_multiple(residual, -owed_first, first, len(residual))
    add_multiple(residual, -owed_second, second, len(residual))
    return largest, shrinkage


@compiled
def _step(fit: Floats, j: int, product: float, penalty: float, stride: float) -> float:
    """Move `fit[j]` by its unit column's product with the residual, and return the move."""
    old, unshrunk = fit[j], fit[j] + stride * product
    excess = abs(unshrunk) - stride * penalty
    fit[j] = math.copysign(excess, unshrunk) if excess > 0 else 0.0
    return fit[j] - old


@compiled
def newton_step(
    rows: Floats,
    places: Indices,
    norms: Floats,
    limit: float,
    fit: Floats,
    residual: Floats,
    support: Indices,
    factor: Floats,
) -> None:
    """Minimise over the nonzero coefficients at once. One that reaches zero on the way stays there.

    `factor` is the Cholesky factor of the Gram matrix of `support`. Both are overwritten.
    """
    n, size, start = len(residual), len(support), fit.copy()
    slopes, direction = np.empty(len(fit)), np.empty(size)
    for j in support:
        slopes[j] = (dot(residual, rows[places[j]], n) - math.copysign(limit, fit[j])) / norms[j]
    remaining = 1.0
    while remaining:
        for i in range(size):
            direction[i] = remaining * slopes[support[i]]
        forward_solve(factor, direction, size)
        back_solve(factor, direction, size)
        step, leaving = 1.0, -1
        for i in range(size):
            if 0 < -fit[support[i]] / direction[i] < step:
                step, leaving = -fit[support[i]] / direction[i], i
        for i in range(size - 1, -1, -1):  # A tie can bring several coefficients to zero at once.
            j = support[i]
            fit[j] += step * direction[i]
            if i == leaving or fit[j] * math.copysign(1.0, start[j]) <= 0:
                fit[j] = 0.0
                _remove(factor, support, size, i)
                size -= 1
        remaining *= 1 - step
    for j in range(len(fit)):
        if start[j]:
            add_multiple(residual, (start[j] - fit[j]) / norms[j], rows[places[j]], n)


@compiled
def _remove(factor: Floats, support: Indices, size: int, place: int) -> None:
    """Take a row out of the Cholesky factor, and rotate it back into a triangle."""
    cosines, sines = np.empty(size), np.empty(size)
    for i in range(place, size - 1):
        support[i], row, old = support[i + 1], factor[i], factor[i + 1]
        for k in range(place):
            row[k] = old[k]
        carried = old[place]
        for k in range(place, i):
            row[k] = cosines[k] * carried + sines[k] * old[k + 1]
            carried = cosines[k] * old[k + 1] - sines[k] * carried
        row[i] = math.hypot(carried, old[i + 1])
        cosines[i], sines[i] = carried / row[i], old[i + 1] / row[i]
