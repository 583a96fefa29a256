"""The lasso."""

import math
from typing import Any

import numpy as np

from simstudy._numerics.arrays import Floats
from simstudy._numerics.parameters import number
from simstudy.highdim.design import Design, checked_responses, unit_rows

_FIRST_COLUMNS = 32


def lasso(data: Any, *, penalty: float) -> Floats:
    """Minimise ||y - x theta||^2 / (2 n) + penalty ||theta||_1 (Tibshirani, 1996).

    `penalty` is scikit-learn's `alpha`. There is no intercept, no rescaling of the columns and no
    refit. `data` is `(x, y)` with shapes (n, p) and (..., n), and the result has shape (..., p).
    The solver ends at a minimiser, up to rounding, so it has no tolerance to set. It refuses a
    penalty so near 0, on columns so nearly dependent, that rounding would decide the answer.

    >>> lasso((np.eye(2), [3.0, -0.5]), penalty=0.5).tolist()
    [2.0, 0.0]
    """
    penalty = number("penalty", penalty, 0, math.inf)
    x, y = data
    design = Design.of(x)
    responses, norms, shape = checked_responses(y, design.n)
    limits = [design.n * penalty / norm for norm in norms.tolist()]
    estimates = _fit_on_working_sets(design, responses, limits)
    return (estimates * norms[:, None]).reshape(*shape, design.p)


def _fit_on_working_sets(design: Design, responses: Floats, limits: list[float]) -> Floats:
    with np.errstate(invalid="ignore"):
        gradients = responses @ design.x
    if not np.isfinite(gradients).all():
        raise ValueError("x holds a NaN or an infinity")
    fits = np.zeros_like(gradients)
    for fit, response, gradient, limit in zip(fits, responses, gradients, limits, strict=True):
        working, values = _fit(design.x, response, gradient, limit)
        fit[working] = values
    return fits


def _fit(x: Floats, response: Floats, gradient: Floats, limit: float) -> tuple[Any, Floats]:
    """Solve on a working set of columns, which grows until no other exceeds the limit."""
    from simstudy.highdim.active_set import solve

    working = active = np.empty(0, np.intp)
    scales = fit = np.empty(0)
    gram = factor = np.empty((0, 0))
    columns, size = np.empty((0, len(x))), 0
    while True:
        strength = np.abs(gradient)
        strength[working] = 0
        (new,) = (strength > limit).nonzero()
        if not len(new):
            return working, fit / scales
        if len(new) > (room := _FIRST_COLUMNS + size):
            new = np.sort(new[strength[new].argpartition(-room)[-room:]])
        unit, norms = unit_rows(x.T[new], "x")
        old, count = len(working), len(working) + len(new)
        working, scales = np.concatenate([working, new]), np.concatenate([scales, norms])
        gram, factor = _grown(gram, count), _grown(factor, count)
        fit, active = _grown(fit, count), _grown(active, count)
        gram[old:, old:], gram[old:, :old] = unit @ unit.T, unit @ columns.T
        gram[:old, old:] = gram[old:, :old].T
        columns = np.concatenate([columns, unit])
        size = solve(gram, columns @ response, limit / scales, fit, factor, active, size)
        gradient = (response - fit @ columns) @ x


def _grown(array: Any, length: int) -> Any:
    """Pad each axis with zeros, far faster than `np.pad` does on small arrays."""
    grown = np.zeros((length,) * array.ndim, array.dtype)
    grown[(slice(len(array)),) * array.ndim] = array
    return grown
