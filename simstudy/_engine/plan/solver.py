"""Finding where a noisy risk crosses a target.

A scan of the interval finds a bracket, and notices a second crossing. Thirds of the bracket are
tried until the risk shows a slope, however steep it is. From then on each round adds a pair of
points a few standard errors either side of the tangent's root.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

import numpy as np

from simstudy._core.declare import Between
from simstudy._core.findings import Crossing, Estimate
from simstudy._core.study import Replicates, Summary
from simstudy._engine.plan.tangent import Tangent, tangent_of
from simstudy._engine.plan.trials import CERTAIN, CLEAR, Trials

Wishes = dict[float, int]  # How many replicates each value should have in all.

_SCAN = 9
_FIRST = 16  # Replicates at a new value.
_TO_CONFIRM = 100  # Replicates behind an outcome that has no interval.
_SPREAD = 4.0  # Standard errors between the root and each point of a pair.
_WIDEST = 0.25  # The same at most, as a share of the stretch over which the risk is straight.
_GROWTH = 0.6  # Of the replicates behind the root, in one round.
_RESOLUTION = 1e-6  # Relative to the value.
_MOST_VALUES = 200


def _fewest_for(summary: Summary, target: float) -> int:
    """A quantile needs some losses beyond it, and a distance a noise floor under the target."""
    if summary.kind == "quantile":
        return math.ceil(4 / min(summary.level, 1 - summary.level))
    return math.ceil((2.7 / max(target, 1e-6)) ** 2) if summary.kind == "distance" else 0


class Solver:
    """`next` is a function of the risks so far, so a resumed run retraces its steps."""

    def __init__(
        self, between: Between, target: float, replicates: Replicates, summary: Summary
    ) -> None:
        self._between, self._target, self._replicates = between, target, replicates
        self._ends = self._place(between.low), self._place(between.high)
        fewest = min(_fewest_for(summary, target), replicates.most // 20)
        self._first = max(2, fewest, min(_FIRST, replicates.most // 60))
        self._to_confirm = min(_TO_CONFIRM, replicates.most // 30)

    def _place(self, value: float) -> float:
        return math.log(value) if self._between.log else value

    def _value(self, place: float) -> float:
        return math.exp(min(place, 700)) if self._between.log else float(place)

    def _straight(self, place: float) -> float:
        """Return how far a risk may run straight, if it is about a power of the value."""
        low, high = self._ends
        if self._between.log:
            return 2.0
        return place if low >= 0 else (high - low) / 5

    def _on_lattice(self, place: float, step: float) -> float:
        """Values are kept to a lattice about as fine as `step`, so that rounds meet them again."""
        (low, high), between = self._ends, self._between
        step = (high - low) * 2.0 ** math.floor(math.log2(max(step / (high - low), 1e-300)))
        value = self._value(low + round((place - low) / step) * step)
        value = round(value) if between.whole else float(f"{value:.12g}")
        return min(max(value, between.low), between.high)

    def next(self, risks: Mapping[float, Estimate]) -> Wishes | Crossing:
        """Return what to try next, or the outcome."""
        if not risks:
            step = (self._ends[1] - self._ends[0]) / (_SCAN - 1)
            inner = (self._on_lattice(self._ends[0] + i * step, step) for i in range(1, _SCAN - 1))
            return dict.fromkeys([self._between.low, *inner, self._between.high], self._first)
        self._risks, self._spent = risks, sum(risk.replicates for risk in risks.values())
        self._values = [value for value in sorted(risks) if not math.isnan(risks[value].value)]
        self._trials = Trials({self._place(v): risk for v, risk in risks.items()}, self._target)
        if len(self._values) < 2:
            return Crossing("failed")
        outcome, extra = self._assess()
        return self._afforded(extra) or outcome

    def _afforded(self, extra: Mapping[float, float]) -> Wishes:
        """Turn further replicates into totals, within the budget. A last round takes the rest."""
        spent = {value: risk.replicates for value, risk in self._risks.items()}
        left, wanted = self._replicates.most - self._spent, sum(extra.values())
        if not wanted or len(spent) > _MOST_VALUES:
            return {}
        factor = left / wanted if 1.2 * wanted > left else 1
        more = {value: int(count * factor) for value, count in extra.items()}
        usable = (v for v in more if more[v] > (v not in spent) and self._is_open(v))
        return {value: spent.get(value, 0) + more[value] for value in usable}

    def _is_open(self, value: float) -> bool:
        """More replicates change neither an exact risk nor one that always fails."""
        risk = self._risks.get(value)
        return risk is None or (risk.replicates > 0 and not math.isnan(risk.value))

    def _doubled(self, indexes: Iterable[int]) -> dict[float, float]:
        """Return more replicates for those of these trials whose side is not certain."""
        trials = self._trials
        return {
            self._values[index]: max(count, self._to_confirm - count)
            for index in indexes
            if (count := trials.risks[index].replicates)
            if abs(trials.scores[index]) < CERTAIN or count < self._to_confirm
        }

    def _assess(self) -> tuple[Crossing, dict[float, float]]:
        """Return the outcome if nothing more could be spent, and what would improve it."""
        trials = self._trials
        witnesses = trials.witnesses()
        if len(witnesses) > 2:
            ranked = sorted(witnesses[1:-1], key=lambda index: -abs(trials.scores[index]))
            three = witnesses[witnesses.index(ranked[0]) - 1 :][:3]
            is_certain = abs(trials.scores[three]).min() >= CERTAIN - 1
            seen = tuple(self._values[index] for index in three)
            outcome = Crossing("several" if is_certain else "undecided", witnesses=seen)
            return outcome, self._doubled(three)
        brackets = [(side, bracket) for side in (1, -1) if (bracket := trials.bracket(side))]
        if not brackets:
            return self._without_bracket(witnesses)
        side, (before, past) = max(brackets, key=lambda pair: pair[1][1] - pair[1][0])
        before, past = sorted((before, past))  # Noise near the crossing may swap them.
        if before == past:
            before, past = max(before - 1, 0), min(past + 1, len(self._values) - 1)
        outcome, extra = self._within(before, past, side)
        # Outside the bracket, a trial that leans the wrong way may be past a second crossing.
        leaning, places = side * trials.scores, np.arange(len(self._values))
        strays = ((places < before) & (leaning > 0)) | ((places > past) & (leaning < 0))
        return outcome, self._doubled(np.flatnonzero(strays).tolist()) | extra

    def _without_bracket(self, witnesses: list[int]) -> tuple[Crossing, dict[float, float]]:
        """An end that is undecided may hide a crossing, and so may a dip between two trials."""
        trials, last = self._trials, len(self._values) - 1
        sides = trials.scores * (np.sign(trials.scores[witnesses[0]]) if witnesses else 0)
        unclear, nearest = np.flatnonzero(sides < CLEAR).tolist(), int(abs(trials.gaps).argmin())
        is_decided = min(sides[0], sides[last]) >= CLEAR and sides.min() > 0
        witness = self._values[nearest if is_decided else int(sides.argmin())]
        outcome = Crossing("no_crossing" if is_decided else "undecided", witnesses=(witness,))
        return outcome, self._doubled(unclear or range(last + 1)) or self._around_dip(nearest)

    def _around_dip(self, index: int) -> dict[float, float]:
        trials = self._trials
        if not 0 < index < len(self._values) - 1:
            return {}
        gaps, errors = abs(trials.gaps[index - 1 : index + 2]), trials.risks[index - 1 : index + 2]
        depth = gaps.max() - gaps[1]
        if depth <= max(gaps[1] / 2, CLEAR * math.hypot(*(risk.se for risk in errors))):
            return {}
        here, sides = trials.places[index], trials.places[[index - 1, index + 1]]
        values = (self._on_lattice((here + s) / 2, abs(here - s) / 3) for s in sides)
        return {value: self._first for value in values if value not in self._risks}

    def _within(self, before: int, past: int, side: int) -> tuple[Crossing, dict[float, float]]:
        trials, values = self._trials, self._values
        (start, stop), gaps = trials.places[[before, past]], abs(trials.gaps[[before, past]])
        root, slope = trials.monotone_root(before, past, side), side * gaps.sum() / (stop - start)
        if self._are_adjacent(values[before], values[past]):
            share = (root - start) / (stop - start)
            errors = [trials.risks[before].se * (1 - share), trials.risks[past].se * share]
            se = math.hypot(*np.nan_to_num(errors)) / abs(slope) if slope else 0.0
            if gaps.sum() > trials.room:  # A jump may lie anywhere between the two.
                se = math.hypot(se, (stop - start) / math.sqrt(12))
            return self._found(root, se, start, stop), self._doubled([before, past])
        if slope and (tangent := tangent_of(trials, root, slope, self._straight(root))):
            low, high = self._ends
            if low <= tangent.root <= high:
                return self._from_tangent(tangent)
        outcome = self._found(root, (stop - start) / 4, start, stop)
        count = max(self._first, trials.counts[before + 1 : past].sum() / 2)
        step = (stop - start) / 3
        thirds = (self._on_lattice(start + i * step, step / 3) for i in (1, 2))
        extra = dict.fromkeys(thirds, count)
        for end in (before, past):  # One that was wrongly called clear must be able to recover.
            if abs(trials.scores[end]) < CERTAIN and trials.counts[end] < count / 2:
                extra[values[end]] = trials.counts[end]
        return outcome, extra

    def _are_adjacent(self, one: float, other: float) -> bool:
        if self._between.whole:
            return other - one <= 1
        least = 0 if self._between.log else _RESOLUTION * (self._ends[1] - self._ends[0])
        return other - one <= _RESOLUTION * max(abs(one), abs(other), least)

    def _from_tangent(self, tangent: Tangent) -> tuple[Crossing, dict[float, float]]:
        outcome = self._found(tangent.root, tangent.se, tangent.low, tangent.high)
        replicates, growth = self._replicates, _GROWTH
        if goal := replicates.goal(outcome.value):
            if outcome.se <= goal and self._spent >= replicates.least:
                return outcome, {}
            growth = min(growth, max(0.1, (outcome.se / goal) ** 2 - 1))
        reach = min(_SPREAD * tangent.se / math.sqrt(1 + growth), _WIDEST * tangent.reach)
        pair = [self._on_lattice(tangent.root + side * reach, reach / 2) for side in (-1, 1)]
        if self._between.whole:
            pair = [min(pair[0], math.floor(outcome.value)), max(pair[1], math.ceil(outcome.value))]
        count = max(2 * self._first, growth * max(tangent.weight, self._spent / 3))
        # The root is most precise where the replicates balance about it.
        balance = tangent.root + (tangent.root - tangent.centre) * tangent.weight / count
        left, right = map(self._place, pair)
        share = min(max((balance - left) / (right - left), 0.15), 0.85) if left < right else 1
        return outcome, {pair[0]: count * (1 - share)} | {pair[1]: count * share}

    def _found(self, root: float, se: float, low: float, high: float) -> Crossing:
        value = self._value(root)
        se *= value if self._between.log else 1
        return Crossing("found", value, float(se), self._value(low), self._value(high))
