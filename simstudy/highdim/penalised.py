"""The lasso, by coordinate descent on a working set of columns, with Newton steps.

Sweeps over the coordinates find which coefficients are nonzero, and their signs. Where they
converge slowly, a Newton step jumps to the minimum for those signs. The fit is finished when
a sweep moves nothing beyond rounding and no other column could lower the objective.
"""

import math
from typing import Any

import numpy as np

from simstudy._numerics.arrays import Floats, Indices
from simstudy._numerics.parameters import number
from simstudy.highdim.design import Design, checked_responses

_FIRST_COLUMNS = 32
_FEWEST_SWEEPS = 5
# Columns within this share of the limit join the working set too, as they may soon exceed it.
_MARGIN = 0.1
# While more columns wait than there is room for, it is enough to shrink the error by this factor.
_ROUGH = 0.03
_TOLERANCE = 1e-14
# Larger coefficients of unit columns cancel each other past the accuracy of the Gram matrix.
_LARGEST_MASS = 1e6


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
    with np.errstate(invalid="ignore"):
        gradients = responses @ design.x
    if not np.isfinite(gradients).all():
        raise ValueError("x holds a NaN or an infinity")
    estimates, columns = np.zeros_like(gradients), _Columns(design.x)
    for fit, response, gradient, norm in zip(
        estimates, responses, gradients, norms.tolist(), strict=True
    ):
        working = _fit(columns, design.n * penalty / norm, fit, response, gradient)
        fit[working] = fit[working] / columns.norms[working] * norm
    return estimates.reshape(*shape, design.p)


class _Columns:
    """The columns that have been needed so far: j is `rows[places[j]]`, of norm `norms[j]`."""

    def __init__(self, x: Floats) -> None:
        self.x, p = x, x.shape[1]
        self.in_place = x.flags.f_contiguous
        self.rows = x.T if self.in_place else np.empty(x.shape[::-1])
        self.places, self.norms = np.arange(p), np.zeros(p)

    def fetch(self, columns: Indices) -> None:
        from simstudy.highdim.linear_algebra import row_norms

        new = columns[self.norms[columns] == 0]
        if not self.in_place:
            self.places[new] = np.count_nonzero(self.norms) + np.arange(len(new))
            self.rows[self.places[new]] = self.x.T[new]
        self.norms[new] = row_norms(self.rows, self.places[new])


def _fit(
    columns: _Columns, limit: float, fit: Floats, residual: Floats, gradient: Floats
) -> Indices:
    """Fit unit columns to a unit response in place, from zero. Return the working set."""
    from simstudy.highdim.lasso_steps import newton_step, sweep

    problem = columns.rows, columns.places, columns.norms, limit, fit, residual
    working = support = np.empty(0, np.intp)
    gram, move, tolerance = _Gram(columns), 0.0, _TOLERANCE
    for _ in range(100 * len(fit) + 100):
        strength = np.abs(gradient)
        strength[working] = 0
        waiting = np.count_nonzero(strength > limit)
        if not waiting and move <= tolerance:
            return working
        (new,) = (strength > (1 - _MARGIN) * limit).nonzero()
        if len(new) > (room := _FIRST_COLUMNS + 3 * len(support)):
            new = new[strength[new].argpartition(-room)[-room:]]
        columns.fetch(new)
        working = np.concatenate([working, new])
        working.sort()
        # The sweeps of a round may cost as much as its gradient does.
        sweeps = max(_FEWEST_SWEEPS, len(fit) // len(working))
        move_at_gradient = move
        move, shrinkage = sweep(*problem, working, tolerance, sweeps)
        if move > tolerance:
            drift = 3 * max(move, move_at_gradient) * columns.norms[working].max()
            support = working[fit[working] != 0]
            sweeps = math.ceil(gram.price(support) / len(working))
            if min(shrinkage, 1) ** sweeps > (_ROUGH if waiting > room else tolerance / move):
                newton_step(*problem, support, gram.factor(support))
                move, _ = sweep(*problem, working, tolerance, 1)
            elif waiting <= room and drift < _MARGIN * limit:
                # No other column is likely to enter, so do not stop to look.
                move, _ = sweep(*problem, working, tolerance, sweeps)
        support = working[fit[working] != 0]
        if move > tolerance:  # Afterwards, a column that just meets the limit would come and go.
            working = support
        if not (mass := 1 + np.abs(fit[support]).sum()) < _LARGEST_MASS:
            break
        tolerance, gradient = _TOLERANCE * mass, residual @ columns.x
    raise ValueError("x is too close to singular for so small a penalty")


class _Gram:
    """The Gram matrix of the unit columns that Newton steps have needed so far."""

    def __init__(self, columns: _Columns) -> None:
        self.columns, self.products = columns, np.empty((0, 0))
        self.places: dict[int, int] = {}
        self.batches: list[Floats] = []

    def _missing(self, support: Indices) -> list[int]:
        return [j for j in support.tolist() if j not in self.places]

    def price(self, support: Indices) -> float:
        """Return how many visits of a sweep to a column a Newton step on `support` is worth.

        It is a little over half of the measured cost, since sweeps slow down as they go on.
        """
        size, new = len(support), len(self._missing(support))
        reading = 2 * size + new * (6 + (new + 2 * len(self.places)) / 16)
        return reading + (size**3 / 16 + 30 * size**2 + 2e5) / len(self.columns.x)

    def factor(self, support: Indices) -> Floats:
        """Return the lower Cholesky factor for `support`."""
        from scipy.linalg import cholesky

        if new := self._missing(support):
            unit = self.columns.rows[self.columns.places[new]]
            unit /= self.columns.norms[new, None]
            self.batches.append(unit)
            old, added = len(self.places), np.hstack([unit @ each.T for each in self.batches])
            self.products = np.block([[self.products, added[:, :old].T], [added]])
            self.places |= {j: place for place, j in enumerate(new, old)}
        places = [self.places[j] for j in support.tolist()]
        gram = self.products[places].take(places, axis=1)
        # The ridge outweighs rounding. Among dependent columns it gives a long step that leaves the
        # residual alone, until one of them reaches zero.
        gram.flat[:: len(gram) + 1] += 1e-15 * (100 + len(gram))
        return cholesky(gram.T, overwrite_a=True, check_finite=False).T
