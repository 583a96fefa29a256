"""An estimator with the losses that it serves, and what they gave over a range of replicates."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from math import nan
from typing import Any

import numpy as np

from simstudy._core.fields import NotKept
from simstudy._core.findings import Failure
from simstudy._core.lists import grouped
from simstudy._engine.execute.batches import checked, row
from simstudy._engine.execute.beacon import BEACON, INDEX
from simstudy._engine.execute.curves import along_curve
from simstudy._engine.execute.failures import FAILURES, Blame
from simstudy._engine.execute.scoring import Scorer
from simstudy._engine.execute.stages import Chain, Replicate, Stage
from simstudy._engine.kept import Flat, KeptEstimates, failed
from simstudy._engine.layouts import (
    LARGEST_WHOLE,
    NOTHING,
    SCALARS,
    Layout,
    flatten,
    is_whole,
    restore,
    size_of,
)
from simstudy._engine.work import LossSample, Sketches
from simstudy._usercode.containers import leaves
from simstudy._usercode.copying import private

_ROOM_WHILE_WAITING = 32  # For estimates that are not kept, but scored many at a time.
_FEWEST_COLUMNS = 4
_MOST_LAYOUTS = 1000
_DOUBLE = np.dtype(float)
_NUMBERS = frozenset({*SCALARS, int})


class Fit(Stage):
    def __init__(
        self, samples: list[LossSample], chain: Chain, number: int, *, scores: bool = True
    ) -> None:
        """`number` is its place among the fits of its simulation."""
        first = samples[0]
        super().__init__(first.estimator, chain, "estimator")
        self.sample = max(samples, key=lambda sample: sample.keep)
        self.number = number
        self.limit(max(sample.source.timeout for sample in samples), first.fit)
        self.length = self.call.curve_length
        self.scorers = [Scorer(each, chain, len(samples) > 1) for each in samples if scores]
        self.scorers_at = grouped((scorer.position, scorer) for scorer in self.scorers)
        self._room = self.sample.keep or _ROOM_WHILE_WAITING * any(
            scorer.takes_columns for scorer in self.scorers
        )
        self._usual_layouts: dict[Any, Layout] = {}
        calls = (call for stage in (self, *self.scorers) for call in stage.call.chain)
        self._all_steps = {chain.step(step): None for call in calls for step in call.steps.values()}
        self.seconds = 0.0
        self.losses_need_data = any(scorer.needs_replicate for scorer in self.scorers)
        # Whether kept estimates may serve its losses, as far as is known by now.
        self.can_rescore = not self.losses_need_data

    @property
    def is_simple(self) -> bool:
        """Whether it is the usual case: a user's plain function of the data alone."""
        is_plain = not (self.is_batched or self.sees_theta or self.steps or self.call.within)
        return self.is_users and is_plain and not self.data_sets.thaws

    def _whole(self, returned: Any) -> Any:
        if self.call.within and isinstance(returned, Iterator):
            return iter([private(each) for each in islice(returned, self.length + 1)])
        return returned

    def of_its_steps(self, results: dict[Any, Any]) -> dict[str, Any]:
        """Return the results of the steps that it or its losses rest on, by their roles."""
        return {step.role: results[step] for step in self._all_steps if step in results}

    def batches(self, span: range, inputs: dict[str, Any]) -> list[Any]:
        return self.cut(self.on_data(span, inputs), len(span), self.name)

    def cut(self, returned: Any, size: int, name: str) -> list[Any]:
        """Return a batch for each point of the curve."""
        curve = along_curve(returned, self.call.within, batched=True)
        return [checked(batch, size, name) for batch in curve]

    def on_one(self, replicate: Replicate) -> list[Any]:
        """Return an estimate for each point of the curve."""
        inputs = self.inputs(replicate, with_data=True)
        if self.is_batched:
            return [row(batch, 0) for batch in self.batches(replicate.span, inputs)]
        return along_curve(self.on_data(replicate.span, inputs), self.call.within, batched=False)

    def flat(self, estimate: Any) -> Flat:
        """The pair is a list for the usual estimates, a vector or a dict of numbers."""
        kind = type(estimate)
        if kind in SCALARS:
            return estimate
        # Finding the layout is the dear part, and the usual estimates have the same each time.
        if kind is dict:
            numbers = [*estimate.values()]
            key: Any = (*estimate, *map(type, numbers))
            layout = self._usual_layouts.get(key)
            if layout and (int not in key or max(map(abs, numbers)) < LARGEST_WHOLE):
                return [layout, numbers]
            is_usual = _NUMBERS.issuperset(map(type, numbers))
        elif kind is np.ndarray and estimate.ndim == 1 and estimate.dtype is _DOUBLE:
            if layout := self._usual_layouts.get(key := len(estimate)):
                return [layout, estimate.tolist()]
            is_usual = True
        else:
            is_usual = False
        layout, numbers = flatten(estimate, self._room) if self._room else (NOTHING, [])
        if is_usual and is_whole(layout) and len(self._usual_layouts) < _MOST_LAYOUTS:
            self._usual_layouts[key] = layout
        return layout, numbers

    def kept_of(self, span: range, batches: list[Any]) -> KeptEstimates:
        """Flatten a block's estimates, by whole columns where they are arrays."""
        layouts = [flatten(row(batch, 0), self._room)[0] for batch in batches]
        arrays = [leaf for batch in batches for leaf in _columns(batch)]
        is_exact = all(type(a) is np.ndarray and a.dtype.kind in "fb" for a in arrays)
        if len(set(layouts)) == 1 and (
            layouts[0] == NOTHING or (is_exact and is_whole(layouts[0]))
        ):
            columns = [a.reshape(len(span), -1) for a in arrays if size_of(layouts[0])]
            numbers = np.hstack([np.empty((len(span), 0)), *columns]).ravel()
            kinds = np.zeros((len(span), self.length), np.int32)
            return KeptEstimates(span.start, layouts[:1], kinds, numbers)
        flat = [self.flat(row(batch, i)) for i in range(len(span)) for batch in batches]
        return KeptEstimates.of(span.start, flat, self.length)

    def find_class(self, module: str, name: str) -> Any:
        """A notebook's class reaches a worker only as a name that its function uses."""
        scope = getattr(self.call.function.target, "__globals__", {})
        first, *rest = name.split(".")
        found = (scope if scope.get("__name__") == module else vars(sys.modules[module]))[first]
        for part in rest:
            found = getattr(found, part)
        return found


def _columns(batch: Any) -> Iterable[Any]:
    return [batch] if isinstance(batch, list) else leaves(batch)


def _can_wait(layout: Layout) -> bool:
    """Whether it can stand in for the estimate, and many such are scored faster in one call."""
    return layout.kind != "array" and is_whole(layout, False)


class Tally:
    """What one fit gave over a range of replicates."""

    def __init__(self, fit: Fit, span: range, blame: Blame) -> None:
        self.fit, self.span, self.blame = fit, span, blame
        self.losses = {scorer: np.full(len(span), nan) for scorer in fit.scorers}
        self.failures: dict[Scorer, dict[int, Failure]] = {scorer: {} for scorer in fit.scorers}
        self.flat: list[Flat] = []  # The estimates of the rows so far.
        self.kept: KeptEstimates | None = None
        self.sketches: Sketches = {}  # Of the last replicate.

    def fail(self, failure: Failure) -> None:
        """Charge the next replicate to all losses."""
        self.flat += [failed(failure)] * self.fit.length

    def take(self, replicate: Replicate, estimates: list[Any], flat: list[Flat]) -> None:
        """Note the next replicate's estimates, and score those that cannot wait."""
        self.flat += flat
        for position, scorers in self.fit.scorers_at.items():
            waits = type(own := flat[position]) in SCALARS or _can_wait(own[0])
            for scorer in scorers:
                if not (waits and scorer.takes_columns):
                    self.score(scorer, replicate, estimates[position])

    def score(self, scorer: Scorer, replicate: Replicate, estimate: Any) -> None:
        index = replicate.index
        try:
            self.losses[scorer][index - self.span.start] = scorer.on_one(replicate, estimate)
        except FAILURES as error:
            self.failures[scorer][index] = self.blame(error, scorer.call)

    def finish_rows(self) -> None:
        self.kept = KeptEstimates.of(self.span.start, self.flat, self.fit.length)
        theta = self.fit.data_sets.fixed.value
        self._score_kept(
            self.kept,
            lambda index: theta,
            lambda scorers, layout: [s for s in scorers if s.takes_columns] * _can_wait(layout),
        )

    def rescore(self, kept: KeptEstimates, in_blocks: bool) -> None:
        """Score stored estimates, or raise `NotKept` if a new fit could give other losses."""

        def all_of(scorers: list[Scorer], layout: Layout) -> list[Scorer]:
            for scorer in scorers:
                # The last bits of a batched loss may depend on the rest of its block.
                is_exact = scorer.reads_fields or (scorer.takes_columns and layout.kind == "number")
                if layout == NOTHING or (in_blocks and scorer.takes_blocks and not is_exact):
                    raise NotKept
            return scorers

        try:
            theta_at = self.fit.data_sets.thetas(self.span)
        except FAILURES:
            raise NotKept from None
        self._score_kept(kept, theta_at, all_of)

    def _score_kept(
        self,
        kept: KeptEstimates,
        theta_at: Callable[[int], Any],
        due: Callable[[list[Scorer], Layout], list[Scorer]],
    ) -> None:
        """An estimate is built once for all its losses, as each of its parts may have one."""
        BEACON.show(self.span[:1], self.fit.number)
        for scorer in self.fit.scorers:
            scorer.seeker(self.span)
        for position, scorers in self.fit.scorers_at.items():
            for layout, rows, numbers in kept.groups(position):
                if layout.kind == "failed":
                    indexes = (self.span.start + rows).tolist()
                    for scorer in scorers:
                        self.failures[scorer] |= dict.fromkeys(indexes, Failure(*layout.detail))
                elif left := self._score_columns(due(scorers, layout), layout, rows, numbers):
                    self._score_rows(left, layout, rows, numbers, theta_at)

    def _score_columns(
        self, scorers: list[Scorer], layout: Layout, rows: Any, numbers: Any
    ) -> list[Scorer]:
        """Return the losses that cannot score all the rows in one call."""
        if len(rows) < _FEWEST_COLUMNS or not any(scorer.takes_columns for scorer in scorers):
            return scorers
        is_plain, left = is_whole(layout, False), []
        columns, first = restore(layout, numbers), restore(layout, numbers[0])
        for scorer in scorers:
            is_safe = scorer.takes_columns and (scorer.reads_fields or is_plain)
            if is_safe and (values := scorer.on_columns(columns, first, len(rows))) is not None:
                self.losses[scorer][rows] = values
            else:
                left.append(scorer)
        return left

    def _score_rows(
        self,
        scorers: list[Scorer],
        layout: Layout,
        rows: Any,
        numbers: Any,
        theta_at: Callable[[int], Any],
    ) -> None:
        ways = {s.reads_fields: None if s.reads_fields else self.fit.find_class for s in scorers}
        for index, own in zip((self.span.start + rows).tolist(), numbers, strict=True):
            BEACON.slots[INDEX] = index
            replicate = Replicate(index, theta_at(index), None, None)
            built = {way: restore(layout, own, exactly) for way, exactly in ways.items()}
            for scorer in scorers:
                self.score(scorer, replicate, built[scorer.reads_fields])
