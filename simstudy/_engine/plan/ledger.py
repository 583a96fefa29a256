"""What is known so far, and what the planners want next.

A planner is a plain function that asks the ledger for risks. If they are not stored yet, the
ledger notes the wish and raises `Pending`, and the planner is run again once the work is done.
Its decisions thus depend on the stored losses alone, which is all that resuming needs.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from simstudy._core.findings import Estimate
from simstudy._core.study import Summary
from simstudy._engine.store import Store
from simstudy._engine.summaries import correlation_of, summarise
from simstudy._engine.work import CRASH, Done, Evaluation, LossSample

T = TypeVar("T")
U = TypeVar("U")

GIVE_UP_AFTER = 50
GIVE_UP_AFTER_CRASHES = 5  # Each takes a restart of the workers.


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


class Ledger:
    def __init__(self, store: Store, *, retry_failed: bool = False) -> None:
        self.store, self._retry_failed = store, retry_failed
        self.questions: dict[str, Evaluation] = {}
        self.wanted: dict[str, tuple[LossSample, int]] = {}
        self.foreseen: list[tuple[LossSample, int]] = []  # Likely wanted later: for the clock.
        self.used: dict[str, int] = {}
        self.computed: Counter[str] = Counter()  # Losses computed in this run, by sample.
        self.reasons: Counter[str] = Counter()  # Why, counted in risks.
        self._answers: dict[str, Any] = {}
        self._ranges: dict[str, list[tuple[int, int]]] = {}
        self._alive: set[str] = set()
        self._estimates: dict[tuple[Any, ...], Estimate] = {}
        self._explained: set[str] = set()

    def answers(self, evaluations: Sequence[Evaluation]) -> list[Any]:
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

    def risks(self, samples: Sequence[LossSample], count: int, summary: Summary) -> list[Estimate]:
        """Return each sample's risk from its first `count` replicates."""
        if short := [sample for sample in samples if self.missing(sample, count)]:
            for sample in short:
                earlier = self.wanted.get(sample.key, (sample, 0))[1]
                self.wanted[sample.key] = sample, max(count, earlier)
            raise Pending
        return [self._risk(sample, self._limit(sample, count), summary) for sample in samples]

    def _risk(self, sample: LossSample, count: int, summary: Summary) -> Estimate:
        key = sample.key, count, summary
        if key not in self._estimates:
            self.used[sample.key] = max(count, self.used.get(sample.key, 0))
            chunks = self.store.chunks(sample.key, count)
            self._estimates[key] = summarise(chunks, summary, sample.group)
        return self._estimates[key]

    def difference(self, first: LossSample, second: LossSample, count: int) -> Estimate:
        """Return the mean difference of two samples' stored losses, with its paired error."""
        key = first.key, second.key, count
        if key not in self._estimates:
            pairs = zip(*(self.store.chunks(s.key, count) for s in (first, second)), strict=True)
            group = max(first.group, second.group)
            self._estimates[key] = summarise((a - b for a, b in pairs), Summary(), group)
        return self._estimates[key]

    def contrast(
        self,
        first: tuple[LossSample, Estimate],
        second: tuple[LossSample, Estimate],
        summary: Summary,
    ) -> Estimate:
        """Return the difference of two risks on common random numbers, whatever their summary."""
        (one, a), (other, b) = first, second
        shared = min(a.replicates, b.replicates)
        if summary.kind == "mean" and a.replicates == b.replicates:
            return self.difference(one, other, shared)
        losses = [self.store.losses(sample.key, shared) for sample in (one, other)]
        overlap = shared / (a.replicates * b.replicates) ** 0.5
        correlation = overlap * correlation_of(losses[0], losses[1], summary)
        variance = a.se**2 + b.se**2 - 2 * correlation * a.se * b.se
        return Estimate(a.value - b.value, max(variance, 0.0) ** 0.5, shared)

    def missing(self, sample: LossSample, count: int) -> list[tuple[int, int]]:
        return list(self._gaps(sample.key, self._limit(sample, count)))

    def _stored(self, key: str) -> list[tuple[int, int]]:
        if key not in self._ranges:
            if self._retry_failed:
                self.store.drop_failed(key)
            self._ranges[key] = self.store.ranges(key)
        return self._ranges[key]

    def _gaps(self, key: str, count: int) -> Iterator[tuple[int, int]]:
        position = 0
        for start, stop in [*sorted(self._stored(key)), (count, count)]:
            if position < min(start, count):
                yield position, min(start, count)
            position = max(position, stop)

    def _limit(self, sample: LossSample, count: int) -> int:
        """Cut a sample short while its first replicates have all failed."""
        if count <= GIVE_UP_AFTER_CRASHES or sample.key in self._alive:
            return count
        known = next(self._gaps(sample.key, GIVE_UP_AFTER), (GIVE_UP_AFTER,))[0]
        if known == 0:
            return count
        if np.isnan(self.store.losses(sample.key, known)).all():
            early = min(known, GIVE_UP_AFTER_CRASHES)
            crashes = self.store.failures(sample.key, early).get(CRASH, (0, 0))[0]
            return min(count, GIVE_UP_AFTER_CRASHES if crashes == early else GIVE_UP_AFTER)
        self._alive.add(sample.key)
        return count

    def record(self, done: Done) -> None:
        for segment in done.segments:
            self._stored(segment.sample).append(
                (segment.start, segment.start + len(segment.losses))
            )
            self.computed[segment.sample] += len(segment.losses)
            if segment.start == 0 and not np.isnan(segment.losses[:GIVE_UP_AFTER]).all():
                self._alive.add(segment.sample)
        self.store.add(done.segments, done.answers)
        self._answers |= done.answers
        for key in done.answers:
            self.questions.pop(key, None)

    def explain(self, sample: LossSample) -> None:
        """Note why a sample has to be simulated."""
        if sample.source.phase != "main" or sample.key in self._explained:
            return
        self._explained.add(sample.key)
        ingredients, before = sample.ingredients(), self.store.ingredients_in(sample.slot)
        changed = [name for name in ingredients if before and before.get(name) != ingredients[name]]
        if self._stored(sample.key):
            self.reasons["more replicates were needed"] += 1
        elif changed:
            self.reasons[f"{', '.join(changed[:3])}{' and more' * (len(changed) > 3)} changed"] += 1
        else:
            self.reasons["nothing was stored"] += 1
        self.store.name_sample(sample.key, sample.slot, ingredients)
