"""The loop over single replicates: all that stands between plain functions and a bare loop."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import isnan
from sys import getrefcount
from time import perf_counter
from typing import Any

from numpy import ndarray

from simstudy._core.findings import Failure
from simstudy._engine.execute.batches import row
from simstudy._engine.execute.beacon import BEACON, FIT, INDEX, NO_FIT
from simstudy._engine.execute.failures import FAILURES
from simstudy._engine.execute.fits import Tally
from simstudy._engine.execute.scoring import Scorer, as_number
from simstudy._engine.execute.sketches import sketch_inputs, sketch_results
from simstudy._engine.execute.stages import Chain, DataBlock, Replicate
from simstudy._engine.layouts import SCALARS
from simstudy._engine.work import Sketches
from simstudy._usercode.copying import NotPlain, plain_copy

_TIMED_ROWS = 4  # Of a span. Reading the clock for each row would cost 2% of a small replicate.
_NO_COPY = object()
_ONE_OWNER = 1 if sys.version_info >= (3, 14) else 2  # `getrefcount` of a local variable's value.


@dataclass(frozen=True)
class RowJob:
    """A tally to fill. With `batches`, a block gave the estimates, and only `scorers` are left."""

    tally: Tally
    batches: list[Any] | None = None
    scorers: tuple[Scorer, ...] = ()


class RowLoop:
    def __init__(
        self,
        chain: Chain,
        span: range,
        block: DataBlock | None,
        failure_of_data: Callable[[BaseException], Failure],
    ) -> None:
        self._chain, self._span, self._block = chain, span, block
        self._failure_of_data = failure_of_data
        self._inputs: Sketches | None = None  # Of the last replicate.

    def run(self, jobs: list[RowJob]) -> None:
        span, data_sets = self._span, self._chain.data_sets
        BEACON.show(span)
        try:
            rows = self._block.rows if self._block else data_sets.rows(span)
        except FAILURES as error:
            self._fail(jobs, span, error)
        else:
            self._rows = rows
            self._redraws = not (
                self._block or (data_sets.model.is_batched and data_sets.draws_blocks)
            )
            for stage in self._chain.steps.values():
                stage.seeker(span)
            self._rows_in_turn(jobs)
        for job in jobs:
            if job.batches is None:
                began = perf_counter()
                job.tally.finish_rows()
                job.tally.fit.seconds += perf_counter() - began

    def _rows_in_turn(self, jobs: list[RowJob]) -> None:
        """The last few take the long way, on which they are timed."""
        BEACON.show(self._span[:1])
        span, timed = self._span, self._span[-_TIMED_ROWS:]
        shared = [(job, job.tally, job.tally.flat.append, job.tally.fit.number) for job in jobs]
        usual = [(*each, *self._usual_case(each[0])) for each in shared]
        self._loop(span[: -len(timed)], usual, self._any_case)
        unusual = [(*each, None, None, None, None) for each in shared]
        self._loop(timed, unusual, partial(self._timed_case, len(span) / len(timed)))

    def _loop(
        self, indexes: range, plans: list[Any], long_way: Callable[[RowJob, Replicate], Any]
    ) -> None:
        start, rows, beacon = self._span.start, self._rows, BEACON.slots
        job, tally, _, _, estimator, *_ = plans[-1]
        last_user = job if estimator and not tally.fit.losses_need_data else None
        for index in indexes:
            beacon[FIT] = NO_FIT
            beacon[INDEX] = index
            try:
                theta, data = rows(index)
            except FAILURES as error:
                self._fail([job for job, *_ in plans], range(index, index + 1), error)
                continue
            replicate = None
            for job, tally, keep, number, estimator, seek, for_numbers, for_vectors in plans:
                beacon[FIT] = number
                if (
                    job is last_user
                    and type(data) is ndarray
                    and getrefcount(data) == _ONE_OWNER
                    and data.base is None
                ):
                    own: Any = data  # Nobody else can see what it does to them.
                else:
                    try:
                        own = plain_copy(data) if estimator else _NO_COPY
                    except NotPlain:
                        own = _NO_COPY
                if own is _NO_COPY:
                    long_way(job, replicate := replicate or self._replicate(index, theta, data))
                    continue
                try:
                    if seek:
                        seek(index)
                    flat = estimate = estimator(own)
                except FAILURES as error:
                    tally.fail(tally.blame(error, tally.fit.call))
                    continue
                # A NaN, like anything unusual, takes the long way.
                if type(estimate) in SCALARS:
                    losses = for_numbers if estimate == estimate else None
                elif type(flat := tally.fit.flat(estimate)) is list:
                    losses = for_numbers if type(estimate) is dict else for_vectors
                    if losses and isnan(sum(flat[1])):
                        losses = None
                else:
                    losses = None
                if losses is None:
                    replicate = replicate or self._replicate(index, theta, data)
                    tally.take(replicate, [estimate], [flat])
                    continue
                keep(flat)
                for loss, copies, values, scorer in losses:
                    try:
                        value = loss(plain_copy(estimate) if copies else estimate, theta)
                        values[index - start] = (
                            value if isinstance(value, float) else as_number(value)
                        )
                    except FAILURES as error:
                        tally.failures[scorer][index] = tally.blame(error, scorer.call)

    def _usual_case(self, job: RowJob) -> tuple[Any, ...]:
        """Return the estimator if it is simple, its seeker, and the simple losses that cannot wait.

        Those are given for a number or a dict of numbers, and for a vector.
        """
        fit = job.tally.fit

        def at_once(scorers: list[Scorer]) -> list[tuple[Any, ...]] | None:
            losses = [(s.function, s.copies_estimate, job.tally.losses[s], s) for s in scorers]
            return losses if all(scorer.is_simple for scorer in scorers) else None

        for scorer in fit.scorers:
            scorer.seeker(self._span)
        return (
            fit.function if fit.is_simple and job.batches is None else None,
            fit.seeker(self._span),
            at_once([scorer for scorer in fit.scorers if not scorer.takes_columns]),
            at_once(fit.scorers),
        )

    def _timed_case(self, weight: float, job: RowJob, replicate: Replicate) -> None:
        chain, fit = self._chain, job.tally.fit
        is_sketched = replicate.index + 1 == self._span.stop and chain.has_users
        if is_sketched and self._inputs is None:  # Before any function has had them.
            self._inputs = sketch_inputs(replicate.theta, replicate.data)
        began = perf_counter() - chain.step_seconds
        estimates = self._any_case(job, replicate)
        fit.seconds += weight * (perf_counter() - chain.step_seconds - began)
        if self._inputs is not None and estimates is not None:
            own = sketch_results(fit.of_its_steps(replicate.results), estimates)
            job.tally.sketches = self._inputs | own

    def _replicate(self, index: int, theta: Any, data: Any) -> Replicate:
        known = self._block and self._block.replicates.get(index)
        return known or Replicate(
            index, theta, data, self._rows if self._redraws else None, self._block
        )

    def _any_case(self, job: RowJob, replicate: Replicate) -> list[Any] | None:
        """Return the estimates, if it made them."""
        tally = job.tally
        if job.batches is not None:
            assert self._block
            offset = replicate.index - self._block.span.start
            for scorer in job.scorers:
                tally.score(scorer, replicate, row(job.batches[scorer.position], offset))
            return None
        try:
            estimates = tally.fit.on_one(replicate)
        except FAILURES as error:
            tally.fail(tally.blame(error, tally.fit.call))
            return None
        tally.take(replicate, estimates, [*map(tally.fit.flat, estimates)])
        return estimates

    def _fail(self, jobs: list[RowJob], span: range, error: BaseException) -> None:
        failure = self._failure_of_data(error)
        for job in jobs:
            for _ in span:
                job.tally.fail(failure)
