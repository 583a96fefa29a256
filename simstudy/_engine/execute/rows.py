"""The loop over single replicates: all that stands between plain functions and a bare loop."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from simstudy._core.findings import Failure
from simstudy._engine.execute.batches import row
from simstudy._engine.execute.data import Rows
from simstudy._engine.execute.failures import FAILURES
from simstudy._engine.execute.fits import Tally, waits
from simstudy._engine.execute.scoring import Scorer, as_number
from simstudy._engine.execute.stages import Chain, DataBlock, Replicate
from simstudy._engine.layouts import SCALARS
from simstudy._usercode.copying import NotPlain, plain_copy

_TIMED_ROWS = 8  # Of a span. Reading the clock for each row would cost 2% of a small replicate.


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

    def run(self, jobs: list[RowJob]) -> None:
        span, data_sets = self._span, self._chain.data_sets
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
            self._loop(jobs, rows)
        for job in jobs:
            if job.batches is None:
                began = perf_counter()
                job.tally.finish_rows()
                job.tally.fit.seconds += perf_counter() - began

    def _loop(self, jobs: list[RowJob], rows: Rows) -> None:
        span = self._span
        plans = [(job, job.tally, job.tally.flat.append, *self._usual_case(job)) for job in jobs]
        timed_from = max(span.start, span.stop - _TIMED_ROWS)
        weight = len(span) / (span.stop - timed_from)
        for index in span:
            try:
                theta, data = rows(index)
            except FAILURES as error:
                self._fail(jobs, range(index, index + 1), error)
                continue
            replicate = None
            for job, tally, note, estimator, seek, losses in plans:
                if estimator and index < timed_from:
                    try:
                        own = plain_copy(data)
                    except NotPlain:
                        pass
                    else:
                        try:
                            if seek:
                                seek(index)
                            estimate = estimator(own)
                        except FAILURES as error:
                            tally.fail(tally.blame(error, tally.fit.call))
                            continue
                        if (
                            losses is not None
                            and type(estimate) in SCALARS
                            and estimate == estimate
                        ):
                            note(estimate)
                            for loss, values, scorer in losses:
                                try:
                                    values[index - span.start] = as_number(loss(estimate, theta))
                                except FAILURES as error:
                                    tally.failures[scorer][index] = tally.blame(error, scorer.call)
                        elif losses == () and waits(flat := tally.fit.flat(estimate)):
                            note(flat)
                        else:
                            replicate = replicate or self._replicate(index, theta, data)
                            tally.take(replicate, [estimate])
                        continue
                replicate = replicate or self._replicate(index, theta, data)
                began = perf_counter() - self._chain.step_seconds
                self._any_case(job, replicate)
                if index >= timed_from:
                    tally.fit.seconds += weight * (
                        perf_counter() - self._chain.step_seconds - began
                    )

    def _usual_case(self, job: RowJob) -> tuple[Any, Any, tuple[Any, ...] | None]:
        """Return the estimator, its seeker and the losses that cannot wait, if they are simple."""
        fit, span = job.tally.fit, self._span
        for scorer in fit.scorers:
            scorer.seeker(span)
        seek, at_once = fit.seeker(span), [s for s in fit.scorers if not s.takes_columns]
        losses = tuple((s.function, job.tally.losses[s], s) for s in at_once)
        estimator = fit.function if fit.is_simple and job.batches is None else None
        return estimator, seek, losses if all(s.is_simple for s in at_once) else None

    def _replicate(self, index: int, theta: Any, data: Any) -> Replicate:
        known = self._block and self._block.replicates.get(index)
        return known or Replicate(
            index, theta, data, self._rows if self._redraws else None, self._block
        )

    def _any_case(self, job: RowJob, replicate: Replicate) -> None:
        tally = job.tally
        if job.batches is not None:
            assert self._block
            offset = replicate.index - self._block.span.start
            for scorer in job.scorers:
                tally.score(scorer, replicate, row(job.batches[scorer.position], offset))
            return
        try:
            estimates = tally.fit.on_one(replicate)
        except FAILURES as error:
            tally.fail(tally.blame(error, tally.fit.call))
        else:
            tally.take(replicate, estimates)

    def _fail(self, jobs: list[RowJob], span: range, error: BaseException) -> None:
        failure = self._failure_of_data(error)
        for job in jobs:
            for _ in span:
                job.tally.fail(failure)
