"""What is known so far, and what the planners want next.

A planner is a plain function that asks the ledger for risks. If they are not stored yet, the
ledger notes the wish and raises `Pending`, and the planner is run again once the work is done.
Its decisions thus depend on the stored losses alone, which is all that resuming needs.
"""

from __future__ import annotations

import math
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, Protocol, TypeVar

from simstudy._core.findings import Estimate, Failure
from simstudy._core.study import Call, Summary
from simstudy._engine.store.replicates import Store
from simstudy._engine.summaries import correlations_of, summarise
from simstudy._engine.work import Done, EstimateSegment, Evaluation, Losses, LossSample

T = TypeVar("T")
U = TypeVar("U")

GIVE_UP_AFTER = 50
GIVE_UP_AFTER_CRASHES = 5  # Or time-outs. Each takes the restart of a worker.
_ALL = sys.maxsize
_BAD_LUCK = 1e-6  # The chance of giving up on a sample that fails as often as it may.
NO_RISK = Estimate(math.nan, math.nan)


class Pending(Exception):
    pass


def together(function: Callable[[T], U], items: Iterable[T]) -> list[U]:
    """Map a planner over items, so that all their wishes go into the same round."""
    results, waiting = [], False
    for item in items:
        try:
            results.append(function(item))
        except Pending:
            waiting = True
    if waiting:
        raise Pending
    return results


def both(first: Callable[[], T], second: Callable[[], U]) -> tuple[T, U]:
    """Run two planners, so that their wishes go into the same round."""
    plans: list[Callable[[], Any]] = [first, second]
    one, other = together(lambda plan: plan(), plans)
    return one, other


class StoredSample(Protocol):
    """All that it takes to summarise a sample's stored losses."""

    @property
    def key(self) -> str: ...

    @property
    def group(self) -> int: ...


@dataclass(frozen=True)
class Wish:
    """The first `count` replicates of a sample are wanted now, and perhaps up to `most` later."""

    sample: LossSample
    count: int
    most: int


class Ledger:
    """The planners' view of the store. What it lacks becomes a wish or a question for workers."""

    def __init__(self, store: Store, *, retry_failed: bool = False) -> None:
        self.store, self._retry_failed = store, retry_failed
        self.questions: dict[str, Evaluation] = {}
        self.wanted: dict[str, Wish] = {}
        self.foreseen: list[tuple[LossSample, int]] = []  # Likely wanted later: for the clock.
        self.used: dict[str, int] = {}
        self.samples: dict[str, LossSample] = {}  # All that were asked for, stored or not.
        self.answered: dict[str, Evaluation] = {}
        self.earlier: dict[str, list[tuple[int, int]]] = {}  # The ranges stored before this run.
        self.new_answers: set[str] = set()
        self.computed: Counter[str] = Counter()  # Losses computed in this run, by sample.
        self.losses_computed = 0
        self.reasons: Counter[str] = Counter()  # Why, counted in risks.
        self._answers: dict[str, Any] = {}
        self._ranges: dict[str, list[tuple[int, int]]] = {}
        self._alive: set[str] = set()
        self._estimates: dict[tuple[Any, ...], Estimate] = {}
        self._explained: set[str] = set()

    def answers(self, evaluations: Sequence[Evaluation]) -> list[Any]:
        for each in evaluations:
            if each.key not in self.answered and not _is_repeatable(each):
                self.store.excuse(each.key)
            self.answered[each.key] = each
        missing = {e.key: e for e in evaluations if self.recall(e.key) is None}
        if missing:
            self.questions |= missing
            raise Pending
        return [self._answers[evaluation.key] for evaluation in evaluations]

    def recall(self, key: str) -> Any:
        if self._answers.get(key) is None:
            self._answers[key] = self.store.answer(key)
        return self._answers[key]

    def remember(self, key: str, answer: Any) -> None:
        self.record(Done(0, answers={key: answer}))

    def risks(
        self, samples: Sequence[LossSample], count: int, summary: Summary, most: int = 0
    ) -> list[Estimate]:
        """Return each sample's risk from its first `count` replicates.

        `most` tells how far the caller may go on to ask, if the risks prove too rough.
        """
        for sample in samples:
            if sample.key not in self.samples and not _all_repeat(sample.calls.values()):
                self.store.excuse(sample.key, sample.fit)
            if sample.keep >= self.samples.setdefault(sample.key, sample).keep:
                self.samples[sample.key] = sample
        if short := [sample for sample in samples if self.missing(sample, count)]:
            for sample in short:
                earlier = self.wanted.get(sample.key, Wish(sample, 0, 0))
                keeper = max(sample, earlier.sample, key=lambda each: each.keep)
                self.wanted[sample.key] = Wish(keeper, max(count, earlier.count), max(count, most))
            raise Pending
        return [self._risk(sample, self._limit(sample, count), summary) for sample in samples]

    def align_wishes(self) -> None:
        """Have risks that stop at their own precision advance together, so no work is repeated.

        The losses of one fit go as far as the furthest. Fits with steps wait for the nearest.
        """
        growing = {key: wish for key, wish in self.wanted.items() if wish.most > wish.count}
        furthest: dict[str, int] = {}
        for wish in self.wanted.values() if growing else ():
            furthest[wish.sample.fit] = max(wish.count, furthest.get(wish.sample.fit, 0))
        nearest: dict[str, int] = {}
        for key, wish in growing.items():
            self.wanted[key] = replace(wish, count=min(wish.most, furthest[wish.sample.fit]))
            if wish.sample.has_steps:
                count = self.wanted[key].count
                nearest[wish.sample.draws] = min(count, nearest.get(wish.sample.draws, count))
        for key, wish in self.wanted.items():
            if wish.sample.has_steps and wish.count > nearest.get(wish.sample.draws, wish.count):
                self.wanted[key] = replace(wish, count=nearest[wish.sample.draws])

    def stored_risk(self, sample: StoredSample, most: int, summary: Summary) -> Estimate:
        """Return the risk from those of the first replicates that are stored without a gap."""
        return self._risk(sample, next(self._gaps(sample.key, most), (most,))[0], summary)

    def _risk(self, sample: StoredSample, count: int, summary: Summary) -> Estimate:
        key = sample.key, count, summary
        if key not in self._estimates:
            self.used[sample.key] = max(count, self.used.get(sample.key, 0))
            chunks = self.store.chunks(sample.key, count)
            first = next(chunks, None)
            self._estimates[key] = (
                NO_RISK
                if first is None
                else summarise(chain([first], chunks), summary, sample.group)
            )
        return self._estimates[key]

    def difference(self, first: StoredSample, second: StoredSample, count: int) -> Estimate:
        """Return the mean difference of two samples' stored losses, with its paired error."""
        key = first.key, second.key, count
        if key not in self._estimates:
            pairs = zip(*(self.store.chunks(s.key, count) for s in (first, second)), strict=True)
            group = max(first.group, second.group)
            self._estimates[key] = summarise((a - b for a, b in pairs), Summary(), group)
        return self._estimates[key]

    def contrast(
        self,
        first: tuple[StoredSample, Estimate],
        second: tuple[StoredSample, Estimate],
        summary: Summary,
    ) -> Estimate:
        """Return the difference of two risks on common random numbers, whatever their summary."""
        (one, a), (other, b) = first, second
        if not (shared := min(a.replicates, b.replicates)):
            return NO_RISK
        if summary.kind == "mean" and a.replicates == b.replicates:
            return self.difference(one, other, shared)
        correlation = self.correlations([(one, summary, a), (other, summary, b)])[0, 1]
        variance = a.se**2 + b.se**2 - 2 * correlation * a.se * b.se
        return Estimate(a.value - b.value, max(variance, 0.0) ** 0.5, shared)

    def correlations(self, risks: Sequence[tuple[StoredSample, Summary, Estimate]]) -> Losses:
        readers = [
            (partial(self.store.chunks, sample.key, risk.replicates), summary, risk.value)
            for sample, summary, risk in risks
        ]
        return correlations_of(readers, max(sample.group for sample, *_ in risks))

    def missing(self, sample: LossSample, count: int) -> list[tuple[int, int]]:
        """Return the ranges that lack their losses or their kept estimates. Some may overlap."""
        if sample.key not in self._ranges and (
            self._retry_failed or any(map(sample.outlasts, self.store.failures(sample.key, _ALL)))
        ):
            self.store.drop_failed(sample)
            self._ranges.pop(sample.kept, None)
        count = self._limit(sample, count)
        return [*self._gaps(sample.key, count), *self.unkept(sample, count)]

    def unkept(self, sample: LossSample, count: int) -> list[tuple[int, int]]:
        return list(self._gaps(sample.kept, count, of_estimates=True)) if sample.keep else []

    def _stored(self, key: str, of_estimates: bool = False) -> list[tuple[int, int]]:
        """Return the stored ranges in order, with those that touch joined."""
        if key not in self._ranges:
            table = self.store.estimates if of_estimates else self.store
            self._ranges[key] = self.earlier[key] = _joined(table.ranges(key))
        return self._ranges[key]

    def _gaps(self, key: str, count: int, of_estimates: bool = False) -> Iterator[tuple[int, int]]:
        position = 0
        for start, stop in [*self._stored(key, of_estimates), (count, count)]:
            if position < min(start, count):
                yield position, min(start, count)
            position = max(position, stop)

    def _limit(self, sample: LossSample, count: int) -> int:
        """Cut a sample short while its first replicates have all failed."""
        if sample.key in self._alive:
            return count
        few, many = give_up_after(sample)
        if count <= few or (known := next(self._gaps(sample.key, many), (many,))[0]) == 0:
            return count
        if sum(n for n, _ in self.store.failures(sample.key, known).values()) == known:
            early = self.store.failures(sample.key, min(known, few))
            return min(count, few if all(each.cost_a_worker for each in early) else many)
        self._alive.add(sample.key)
        return count

    def failure_at(self, sample: LossSample, index: int) -> Failure | None:
        before, now = (self.store.failures(sample.key, count) for count in (index, index + 1))
        return next((failure for failure in now if now[failure] != before.get(failure)), None)

    def record(self, done: Done) -> None:
        """Store what is new. A refit for one loss also gives those that are stored already."""
        segments = [
            segment.part(*gap)
            for segment in done.segments
            for gap in self._fill(
                segment.sample, segment.start, segment.start + len(segment.losses)
            )
        ]
        estimates = [
            EstimateSegment(each.key, each.estimates.part(*gap), each.seconds)
            for each in done.estimates
            for gap in self._fill(each.key, each.estimates.start, each.estimates.span.stop, True)
        ]
        for segment in segments:
            self.computed[segment.sample] += len(segment.losses)
            self.losses_computed += len(segment.losses)
            if segment.start == 0 and not any(0 in at[:1] for at in segment.failures.values()):
                self._alive.add(segment.sample)
        self.store.add(replace(done, segments=segments, estimates=estimates))
        self._answers |= done.answers
        self.new_answers |= done.answers.keys()
        for key in done.answers:
            self.questions.pop(key, None)

    def _fill(
        self, key: str, start: int, stop: int, of_estimates: bool = False
    ) -> list[tuple[int, int]]:
        """Mark a range as stored, and return the parts of it that were not."""
        gaps = [(max(a, start), b) for a, b in self._gaps(key, stop, of_estimates) if b > start]
        self._ranges[key] = _joined([*self._ranges[key], *gaps])
        return gaps

    def keys_used(self) -> set[str]:
        return {key for s in self.samples.values() for key in (s.key, s.fit, s.kept) if key}

    def explain(self, sample: LossSample) -> None:
        """Note why a sample has to be simulated."""
        if sample.source.phase != "main" or sample.key in self._explained:
            return
        self._explained.add(sample.key)
        ingredients, before = sample.ingredients(), self.store.ingredients_in(sample.slot)
        changed = [name for name in ingredients if before and before.get(name) != ingredients[name]]
        if not list(self._gaps(sample.key, self.wanted[sample.key].count)):
            self.reasons["its estimates were not kept"] += 1
        elif self._stored(sample.key):
            self.reasons["more replicates were needed"] += 1
        elif sample.keep and not sample.needs_data and self._stored(sample.kept, True):
            self.reasons["the loss is new, and is scored on kept estimates"] += 1
        elif changed:
            self.reasons[f"{', '.join(changed[:3])}{' and more' * (len(changed) > 3)} changed"] += 1
        else:
            self.reasons["nothing was stored"] += 1
        self.store.name_sample(sample.key, sample.slot, ingredients)


def give_up_after(sample: LossSample) -> tuple[int, int]:
    """Return how many first replicates must all cost a worker, or how many must all fail."""
    share = min(sample.allowed_failures, 1 - 1e-12)
    unlikely = math.ceil(math.log(_BAD_LUCK, share)) if share else 0
    return max(GIVE_UP_AFTER_CRASHES, unlikely), max(GIVE_UP_AFTER, unlikely)


def _all_repeat(calls: Iterable[Call]) -> bool:
    return all(call.is_repeatable for call in calls)


def _is_repeatable(question: Evaluation) -> bool:
    return _all_repeat([*question.calls, *([question.source.theta] if question.source else ())])


def _joined(ranges: list[tuple[int, int]]) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for start, stop in sorted(ranges):
        joined.append((joined.pop()[0] if joined and joined[-1][1] == start else start, stop))
    return joined
