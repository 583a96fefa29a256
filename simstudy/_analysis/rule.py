"""The one rule: a claim stands or falls when the model gives that a high enough probability."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simstudy._analysis import sums
from simstudy._analysis.limits import LimitModel, LimitSlope, SlopeDoubt
from simstudy._analysis.series import NOISE, NOT_YET, FittedSeries, Observed
from simstudy._analysis.slopes import Array, Measured
from simstudy._core.study import Theory

LEVEL = 0.95
CONSTANT_MISS_LEVEL = 0.999  # Of the interval at the last point.

_LEADER_SLACK = 4  # A sum's leading exponent is hard to see, and may keep this multiple of doubt.
_FLAT = 1e-9


@dataclass(frozen=True)
class Ruling:
    """`side` is 0 if the claim stands, 1 or -1 if the risk ends above or below it, else None."""

    side: int | None
    doubt: float = 0.0  # The probability that the claim fails.
    rival: str = ""  # One that is not ruled out.
    unseen: str = ""  # A leading term of a sum that does not show.
    of_leader: bool = False  # Whether it rests on the leading term of a sum.


def sides_of(claim: Theory) -> tuple[int, ...]:
    """Return the sides on which a claim can fail."""
    return {"at_most": (1,), "at_least": (-1,)}.get(claim.bound, (1, -1))


class Trial:
    """A series against its claim, or against other values of the rate."""

    def __init__(self, series: FittedSeries, rates: Array | None = None) -> None:
        self.series, self.claim = series, series.claim
        self.constants = np.ones(len(self.claim.terms))
        if rates is not None:
            self.claim = replace(self.claim, rivals={}, terms={}, bound="")
        elif self.claim.terms and series.has_slopes and np.isfinite(series.errors).all():
            self.constants = sums.constants(series)
            rates = sums.terms_of(series) @ self.constants
        else:
            rates = np.array([point.theory.rate for point in series.points])
        self.rates, self.theory = rates, series.design.slopes(rates)
        self.sides = sides_of(self.claim)

    @cached_property
    def y(self) -> Array:
        return self.series.logs - np.log(self.rates)

    @cached_property
    def slopes(self) -> list[LimitSlope]:
        """Of risk / rate, towards each axis's limit."""
        return self.series.model.slopes(self.y)

    def ruling(self, axis: int, level: float = LEVEL) -> Ruling:
        for of_leader, beyond in ((False, self.beyond), (True, self._leader_beyond)):
            for side in self.sides:
                if (chance := beyond(axis, side)) >= level:
                    return Ruling(side, chance, of_leader=of_leader)
        if unseen := self._unseen():
            return Ruling(None, 1.0, unseen=unseen)
        doubt = sum(self.beyond(axis, side, self.band(axis, side)) for side in self.sides)
        if rival := self._rival_in_reach(axis, level, doubt):
            return Ruling(None, max(doubt, 1 - level), rival=rival)
        of_leaders = sum(self._leader_beyond(axis, side) for side in self.sides) / _LEADER_SLACK
        worst = max(doubt, of_leaders)
        return Ruling(0 if worst <= 1 - level else None, worst, of_leader=of_leaders > doubt)

    def beyond(self, axis: int, side: int, band: float | None = None) -> float:
        """Return the probability that the limiting slope lies beyond the tolerance on one side."""
        return self.slopes[axis].beyond(side, band or self.tolerances[axis])

    def slope_doubt(self, axis: int) -> SlopeDoubt:
        model = self._leader_model if self._tests_leader(axis) else self.series.model
        return model.doubt(self.y, axis)

    def cause(self, axis: int) -> str:
        """It is noise if exact risks at the same points would remove most of the variance."""
        removable = self.slope_doubt(axis).removable(np.zeros(len(self.y)), self.series.noise)
        return NOISE if removable > 0.5 else NOT_YET

    # Rivals, and the tolerance that they leave.

    @cached_property
    def tolerances(self) -> list[float]:
        return list(self.claim.tolerance or ()) or [
            min([max(0.05 * abs(theory), 0.02), *(abs(gap) / 3 for gap in gaps.values())])
            for theory, gaps in zip(self.theory.tolist(), self.gaps, strict=True)
        ]

    def band(self, axis: int, side: int) -> float:
        """Return how far the slope of a match may go: never more than half way to a rival."""
        halves = (gap * side / 2 for gap in self.gaps[axis].values() if gap * side > 0)
        return min([self.tolerances[axis], *halves])

    @cached_property
    def gaps(self) -> list[dict[str, float]]:
        """For each axis, the slope of each rival over the rate, where that is not 0."""
        series = self.series
        gaps: list[dict[str, float]] = [{} for _ in series.names]
        for text in self.claim.rivals:
            slopes = (series.design.slopes(self._rival(text)) - self.theory) * series.direction
            # In a joint fit, a factor that is no pure power leaks a little into the other terms.
            for axis in np.flatnonzero(abs(slopes) > max(_FLAT, 0.1 * abs(slopes).max())).tolist():
                gaps[axis][text] = float(slopes[axis])
        for axis, (name, logs) in enumerate(zip(series.names, series.x.T, strict=True)):
            if abs(logs).min() >= 1:
                gap = float(series.design.slopes(abs(logs))[axis] * series.direction[axis])
                if abs(gap) > _FLAT:
                    gaps[axis][f"the rate times |log({name})|"] = gap
                    gaps[axis][f"the rate over |log({name})|"] = -gap
        return gaps

    def _rival(self, text: str) -> Array:
        return np.array([point.theory.rivals[text] for point in self.series.points])

    def _rival_in_reach(self, axis: int, level: float, doubt: float) -> str:
        """Return a rival that alone stands in the way of a match."""
        gaps = {name: gap for name, gap in self.gaps[axis].items() if np.sign(gap) in self.sides}
        if doubt > 1 - level:
            if sum(self.beyond(axis, side) for side in self.sides) > 1 - level:
                return ""
            return min(gaps, key=lambda name: abs(gaps[name] - self.slopes[axis].law.mean))
        for name in (name for name in self.claim.rivals if name in gaps):
            theirs = self.series.logs - np.log(self._rival(name))
            claim, rival = self.series.model.evidence(np.c_[self.y, theirs], np.eye(2))
            if self.claim.bound:  # A risk well inside a bound fits neither, and any slope counts.
                claim = max(claim, self.series.model.free_evidence(self.y))
            if claim - rival < math.log(level / (1 - level)):
                return name
        return ""

    # Sums. Fitted constants hide part of a wrong exponent, so the leading terms are also judged
    # in a model that leaves the constants open.

    @cached_property
    def shares(self) -> Array:
        """Of each term, at each point."""
        return sums.terms_of(self.series) * self.constants / self.rates[:, None]

    @cached_property
    def _leaders(self) -> Array:
        return sums.leaders(self.series)

    @cached_property
    def _leader_model(self) -> LimitModel:
        return self.series.model.of_a_sum(self.shares, self.shares @ self._leaders)

    @cached_property
    def leader_slopes(self) -> list[LimitSlope]:
        return self._leader_model.slopes(self.y)

    def _tests_leader(self, axis: int) -> bool:
        """An upper bound does not need its leading term, unless the risk leans on it."""
        if not self.claim.terms:
            return False
        share = float((self.shares @ self._leaders)[:, axis].max())
        return -1 in self.sides or share >= sums.LEANED_ON

    def _leader_beyond(self, axis: int, side: int) -> float:
        if not self._tests_leader(axis):
            return 0.0
        return self.leader_slopes[axis].beyond(side, self.tolerances[axis])

    def _unseen(self) -> str:
        if self.claim.terms and -1 in self.sides:
            for leads in self._leaders.T:
                if (self.shares @ leads).max() < sums.SEEN:
                    return list(self.claim.terms)[leads.argmax()]
        return ""


def constant_ratio(point: Observed) -> Measured:
    scale = (point.theory.constant or math.nan) * (point.theory.rate or math.nan)
    return Measured(point.risk.value / scale, point.risk.se / scale, point.risk.df)


def constant_ruling(
    point: Observed, trial: Trial | None, level: float = LEVEL
) -> tuple[int | None, str]:
    """Return the side and the cause of any doubt, for risk / (constant * rate) at the last point.

    With a `trial` whose rate may be right, the limit that the ratio heads for must agree.
    """
    ratio, tolerance = constant_ratio(point), point.theory.constant_tolerance
    sides, leaves = sides_of(point.theory), {}
    if trial:
        constants = [each.theory.constant or 1 for each in trial.series.points]
        limit = trial.series.model.level(trial.y - np.log(constants))
        for side in sides:
            leaves[side] = limit.beyond(side, math.log(max(1 + side * tolerance, 1e-300))) >= level
    for side in sides:
        if all(side * (end - 1) > tolerance for end in ratio.interval(CONSTANT_MISS_LEVEL)):
            return (side, "") if leaves.get(side, True) else (None, NOT_YET)
    if any(side * (end - 1) > tolerance for side in sides for end in ratio.interval(level)):
        return None, NOISE
    return (None, NOT_YET) if any(leaves.values()) else (0, "")
