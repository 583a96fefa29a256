"""Whether a loss's midpoints resolve an error, and the error's true size where they do not.

Everything here lives on [0, 1]. A loss over another interval is mapped to it first.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from simstudy._numerics.adaptive import (
    Integral,
    Integrand,
    integrate,
    largest,
    once_per_truth,
    uneven_edges,
)
from simstudy._numerics.arrays import Floats, read_only
from simstudy._numerics.fourier import grid_size
from simstudy._numerics.quadrature import midpoints, simpson
from simstudy._numerics.refusals import OutOfRange
from simstudy.regression.functions import Function, values_of
from simstudy.regression.integrals import survey

DEFAULT_POINTS = 512

# Where the midpoints give about the same, only the estimate's noise is left. Its error averages out
# over the replicates, and a tight tolerance would take ten times as long for nearest neighbours.
_TIGHT, _LOOSE, _SUSPECT = 2e-3, 1e-2, 0.25
_AGREEING = 1e-3
_TOO_COARSE = 0.05
_FEW_POINTS = 256  # More may miss a rough estimate by chance in one replicate, and not on average.
_POINTS_PER_FEATURE = 16
_VALUES_AT_ONCE = 2**20


class Midpoints(NamedTuple):
    """Where a loss looks first.

    `features` is how many a smooth estimate has, which fixes the points that resolve it. For an
    estimate of unknown form it is None, and the points are found by trial.
    """

    theta: Function
    given: int | None
    features: float | None

    @property
    def x(self) -> Floats:
        return midpoints(DEFAULT_POINTS if self.given is None else self.given)

    @property
    def truth(self) -> Floats:
        return _seen(self.theta, len(self.x)).values

    def require_theta_resolved(self) -> None:
        seen, found = _seen(self.theta, len(self.x)), survey(self.theta)
        if abs(seen.variance - found.variance) > _TOO_COARSE * found.variance + found.rounding:
            raise self._too_coarse("the variance of theta", seen.variance, found.variance)

    def integral(self, squares: Integrand, at_midpoints: Floats) -> Floats:
        """Return the integral of a squared error, which has these values at the midpoints.

        If `features` is known, leading axes of the values may be replicates.
        """
        means = at_midpoints.mean(axis=-1)
        # Whether the midpoints follow theta closely, on the scale of each replicate's error.
        follow = _seen(self.theta, len(self.x)).unseen <= _AGREEING * means
        needed = max(_FEW_POINTS, _POINTS_PER_FEATURE * (self.features or 0))
        are_right = follow & (self.features is not None and len(self.x) >= needed)
        if are_right.all() or not np.isfinite(means).all():
            return means
        edges = self._edges(needed / 2, detailed=not follow.all())
        if self.features is None:
            total = self._adapt(squares, edges, _LOOSE if follow else _TIGHT).total
            if follow and abs(total - means) > _SUSPECT * total:
                total = self._adapt(squares, edges, _TIGHT).total
            return self._settled(means, total)
        x, weights = simpson(edges)
        parts = (squares(x[some]) @ weights[some] for some in _slices(len(x), means.size))
        return self._settled(means, np.where(are_right, means, sum(parts)))

    def supremum(self, squares: Integrand, at_midpoints: Floats) -> Floats:
        """Return the root of the supremum of a squared error, likewise."""
        seen = at_midpoints.max(axis=-1)
        if not np.isfinite(seen).all():
            return seen
        edges = self._edges(_POINTS_PER_FEATURE * (self.features or 0), detailed=True)
        if self.features is None:
            tops: list[Any] = [largest(squares, self._adapt(squares, edges, _TIGHT))]
        else:
            x, _ = simpson(edges)
            tops = [squares(x[some]).max(axis=-1) for some in _slices(len(x), seen.size)]
        return self._settled(np.sqrt(seen), np.sqrt(np.max([seen, *tops], axis=0)))

    def _edges(self, cells: float, *, detailed: bool) -> Floats:
        if self.given is not None:
            self.require_theta_resolved()
        edges = uneven_edges(grid_size(max(len(self.x) // 2, _FEW_POINTS, cells)))
        return np.union1d(edges, survey(self.theta).details) if detailed else edges

    def _adapt(self, squares: Integrand, edges: Floats, tolerance: float) -> Integral:
        return integrate(squares, edges, "the integral", tolerance, survey(self.theta).rounding)

    def _settled(self, seen: Any, accurate: Any) -> Floats:
        gaps = np.abs(seen - accurate)
        if len(self.x) < _FEW_POINTS:
            rounding = np.sqrt(survey(self.theta).rounding)
            for at in np.flatnonzero(gaps > _TOO_COARSE * accurate + rounding):
                raise self._too_coarse("the loss", np.ravel(seen)[at], np.ravel(accurate)[at])
        return np.where(gaps <= _AGREEING * seen, seen, accurate)

    def _too_coarse(self, what: str, seen: float, accurate: float) -> OutOfRange:
        return OutOfRange(
            f"points = {len(self.x)} is too coarse: {what} is {accurate:.3g}, but {seen:.3g} at "
            "those midpoints. Raise `points`, which a variable of that name sets too"
        )


def _slices(count: int, replicates: int) -> Iterator[slice]:
    step = max(1, _VALUES_AT_ONCE // replicates)
    return (slice(start, start + step) for start in range(0, count, step))


class _Seen(NamedTuple):
    """Theta at the midpoints, and the mean square of what straight lines between them miss."""

    values: Floats
    variance: float
    unseen: float


@once_per_truth(values_of)
def _seen(theta: Function, points: int) -> _Seen:
    found, values = survey(theta), read_only(values_of(theta, midpoints(points)).copy())
    missed = found.values - np.interp(found.x, midpoints(points), values)
    return _Seen(values, float(values.var()), float(np.trapezoid(missed**2, found.x)))
