"""The loop over single replicates: all that stands between plain functions and a bare loop."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from math import nan
from time import perf_counter
from typing import Any

from simstudy._core.findings import Failure
from simstudy._engine.execute.callers import FAILURES
from simstudy._engine.execute.data import Rows
from simstudy._engine.execute.scoring import Method, Scorer, as_losses
from simstudy._usercode.copying import leaves, private

# An estimator, the losses wanted of it, and its estimate by index if that is known already.
Job = tuple[Method, list[Scorer], Callable[[int], Any] | None]

_TIMED_ROWS = 16  # Of a span. Reading the clock for each row would cost 2% of a small replicate.


@dataclass
class Tally:
    key: str
    losses: list[float] = field(default_factory=list)
    failures: dict[int, Failure] = field(default_factory=dict)

    def fail(self, index: int, failure: Failure) -> None:
        self.losses.append(nan)
        self.failures[index] = failure


def run_rows(
    span: range,
    rows: Rows,
    jobs: list[Job],
    failure_of: Callable[[BaseException, str], Failure],
    failure_of_data: Callable[[BaseException], Failure],
) -> list[Tally]:
    tallies: list[Tally] = []
    plans = []
    for method, scorers, known in jobs:
        own = [Tally(scorer.sample.key) for scorer in scorers]
        tallies += own
        losses = [
            (s.step.seeker(span), s.on_one(), s.wants_data, tally.losses.append, tally, s.step.name)
            for s, tally in zip(scorers, own, strict=True)
        ]
        simple = method.step.function if method.is_simple and not known else None
        plans.append(
            (method, known, simple, None if known else method.step.seeker(span), losses, own)
        )
    timed_from = max(span.start, span.stop - _TIMED_ROWS)
    unexamined = len(jobs) > 1
    began, weight = 0.0, len(span) / (span.stop - timed_from)

    for index in span:
        try:
            theta, data = rows(index)
        except FAILURES as error:
            _fail(tallies, index, failure_of_data(error))
            continue
        if unexamined:
            unexamined = False
            if any(map(callable, leaves(data))):
                # A function in the data, such as a noisy oracle, cannot be copied and may draw.
                alone = (run_rows(span, rows, [job], failure_of, failure_of_data) for job in jobs)
                return [tally for each in alone for tally in each]
        for method, known, simple, seek, losses, own in plans:
            if index >= timed_from:
                began = perf_counter()
            try:
                if seek:
                    seek(index)
                if simple:
                    estimate = simple(private(data))
                else:
                    estimate = known(index) if known else method.on_one(data, theta)
            except FAILURES as error:
                _fail(own, index, failure_of(error, method.step.name))
            else:
                for seek, loss, wants_data, keep, tally, name in losses:
                    try:
                        if seek:
                            seek(index)
                        value = loss(estimate, theta, data) if wants_data else loss(estimate, theta)
                        keep(value if isinstance(value, float) else _number(value))
                    except FAILURES as error:
                        tally.fail(index, failure_of(error, name))
            if index >= timed_from:
                method.seconds += weight * (perf_counter() - began)
    return tallies


def _number(value: Any) -> float:
    return float(value) if isinstance(value, int) else as_losses(value, 1)[0]


def _fail(tallies: list[Tally], index: int, failure: Failure) -> None:
    for tally in tallies:
        tally.fail(index, failure)
