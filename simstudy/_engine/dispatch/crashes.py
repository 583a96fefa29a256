"""After a worker has died: running the suspects alone, until the replicate at fault is found."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from textwrap import indent
from time import perf_counter

import numpy as np

from simstudy._core.errors import StudyError
from simstudy._core.findings import Failure
from simstudy._core.study import show_values
from simstudy._engine.dispatch.pools import Pool, WorkerDied
from simstudy._engine.execute.printing import last_lines
from simstudy._engine.execute.streams import block_at
from simstudy._engine.kept import KeptEstimates, failed
from simstudy._engine.plan.ledger import Ledger
from simstudy._engine.work import (
    CRASH,
    Done,
    EstimateSegment,
    Evaluation,
    Pace,
    Piece,
    Segment,
    Task,
)


class Isolation:
    """A death that does not recur, as after a kill from outside, is charged to nobody."""

    def __init__(self, pool: Pool, ledger: Ledger, receive: Callable[[Done], None]) -> None:
        self._pool, self._ledger, self._receive = pool, ledger, receive
        self._last_words = ""  # Of the latest worker to die.

    def run(self, suspects: list[Task]) -> None:
        # The first replicates go first, as they decide whether an estimator is given up.
        for task in sorted(
            suspects, key=lambda task: min(getattr(item, "start", 0) for item in task)
        ):
            if self._attempt(task):
                continue
            for item in task:
                if isinstance(item, Piece):
                    for fit in dict.fromkeys(sample.fit for sample in item.samples):
                        own = tuple(sample for sample in item.samples if sample.fit == fit)
                        self._narrow(replace(item, samples=own))
                elif not self._attempt([item]):
                    raise _died_outside_replicates(item)

    def _attempt(self, task: Task) -> Done | None:
        returned: list[Done] = []
        try:
            self._pool.run([task], returned.append)
        except WorkerDied as death:
            self._last_words = death.printed
            return None
        self._receive(returned[0])
        return returned[0]

    def _narrow(self, piece: Piece) -> None:
        """Steps double while they succeed, so a death costs few restarts however rare it is."""
        sample, start, step, singly_until = piece.samples[0], piece.start, 1, 0
        while gaps := sorted(
            gap
            for each in piece.samples
            for gap in self._ledger.missing(each, piece.stop)
            if gap[1] > start
        ):
            start = max(start, gaps[0][0])
            singly = start < singly_until
            stop = min(gaps[0][1], start + step, singly_until if singly else piece.stop)
            attempt, began = (
                replace(piece, start=start, stop=stop, rows=1, singly=singly),
                perf_counter(),
            )
            if done := self._attempt([attempt]):
                step *= 2
                if singly:
                    singly_until = block_at(start, done.segments[0].pace.block).stop
            elif stop - start > 1:
                step = 1
            elif sample.estimator.is_batched and not singly:
                singly_until, step = stop, 1  # The fault may lie anywhere in this block.
            else:
                self._charge(attempt, perf_counter() - began)
                step = 1

    def _charge(self, piece: Piece, seconds: float) -> None:
        """If the estimator survives by itself, only the losses at fault are charged."""
        first, crash = piece.samples[0], _crash(self._last_words)
        if (len(piece.samples) == 1 and not first.keep) or not self._attempt(
            [replace(piece, scores=False)]
        ):
            self._receive(_charged(piece, seconds, crash))
            return
        for sample in piece.samples:
            alone = replace(piece, samples=(sample,))
            if len(piece.samples) == 1 or not self._attempt([alone]):
                self._receive(_charged(alone, seconds, _crash(self._last_words)))


def _crash(printed: str) -> Failure:
    """Python adds its stack to a segmentation fault, of which simstudy's own part is left out."""
    lines = printed.splitlines()[1:]
    own = next((i for i, line in enumerate(lines) if f"simstudy{os.sep}_engine" in line), None)
    said = indent(last_lines("\n".join(filter(None, lines[:own]))), "  ")
    return replace(CRASH, traceback=said and f"{CRASH.message}\nThe last lines printed:\n{said}")


def _charged(piece: Piece, seconds: float, crash: Failure) -> Done:
    done, pace, start = Done(0), Pace(0.0, seconds), piece.start
    for sample in piece.samples:
        losses = np.full(1, sample.loss_of_a_failure)
        done.segments.append(Segment(sample.key, start, losses, pace, {crash: [start]}))
    length = piece.samples[0].estimator.curve_length
    lost = KeptEstimates.of(piece.start, [failed(CRASH)] * length, length)
    done.estimates = [EstimateSegment(s.kept, lost, seconds) for s in piece.samples if s.keep]
    return done


def _died_outside_replicates(evaluation: Evaluation) -> StudyError:
    call = evaluation.source.theta if evaluation.source else evaluation.calls[0]
    return StudyError(call.place, f"at {show_values(evaluation.point)}, {CRASH.message}.")
