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
from simstudy.regression.functions import Function, survey, values_of

DEFAULT_POINTS = 512

_TOLERANCE = 2e-3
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
        are_right = self._suffice(means)
        if are_right.all() or not np.isfinite(means).all():
            return means
        if self.features is None:
            return self._settled(means, self._adapt(squares).total)
        x, weights = simpson(self._edges())
        parts = (squares(x[some]) @ weights[some] for some in _slices(len(x), means.size))
        return self._settled(means, np.where(are_right, means, sum(parts)))

    def supremum(self, squares: Integrand, at_midpoints: Floats) -> Floats:
        """Return the root of the supremum of a squared error, likewise."""
        seen = at_midpoints.max(axis=-1)
        if not np.isfinite(seen).all():
            return seen
        if self.features is None:
            tops = [largest(squares, self._adapt(squares))]
        else:
            x, _ = simpson(self._edges())
            tops = [squares(x[some]).max(axis=-1) for some in _slices(len(x), seen.size)]
        return self._settled(np.sqrt(seen), np.sqrt(np.max([seen, *tops], axis=0)))

    def _suffice(self, means: Floats) -> Any:
        count = len(self.x)
        if self.features is None or count < max(_FEW_POINTS, _POINTS_PER_FEATURE * self.features):
            return np.False_
        return _seen(self.theta, count).unseen <= _AGREEING * means

    def _edges(self) -> Floats:
        if self.given is not None:
            self.require_theta_resolved()
        cells = max(len(self.x) // 2, _FEW_POINTS, _POINTS_PER_FEATURE * (self.features or 0))
        return np.union1d(uneven_edges(grid_size(cells)), survey(self.theta).details)

    def _adapt(self, squares: Integrand) -> Integral:
        floor = survey(self.theta).rounding
        return integrate(squares, self._edges(), "the squared error's integral", _TOLERANCE, floor)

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
