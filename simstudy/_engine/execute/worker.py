"""What a worker does with a task. Errors come back as values, so no finished work is dropped."""

from __future__ import annotations

import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from time import perf_counter
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from simstudy._core.errors import StudyError
from simstudy._core.fields import NotKept
from simstudy._core.findings import Failure
from simstudy._engine.execute.beacon import BEACON, NO_ITEM
from simstudy._engine.execute.callers import forget_thetas
from simstudy._engine.execute.evaluations import answer
from simstudy._engine.execute.failures import NOT_FINITE
from simstudy._engine.execute.fits import Tally
from simstudy._engine.execute.printing import PRINTED
from simstudy._engine.execute.simulation import Simulation
from simstudy._engine.execute.sketches import kind_of_machine
from simstudy._engine.execute.streams import block_at
from simstudy._engine.execute.timeouts import CLOCK
from simstudy._engine.kept import KeptEstimates
from simstudy._engine.work import (
    Done,
    EstimateSegment,
    Evaluation,
    Pace,
    Piece,
    Probe,
    RunContext,
    Segment,
    Task,
    chunk_seconds,
)
from simstudy._usercode.arguments import travelled_files
from simstudy._usercode.importing import activate
from simstudy._usercode.watch import WATCH

TASK_SECONDS = 2.0

_MOST_WARNINGS = 50
_LEAST_ROWS = 64  # Of a chunk, if they are not slow. Sketching its last table takes a millisecond.
_MOST_KEPT_NUMBERS = 2**22  # From one piece.

_latest: dict[tuple[Any, ...], Simulation] = {}


def run_task(number: int, task: Task, context: RunContext | None = None) -> Done:
    """Work through a task for about `TASK_SECONDS`, so that results reach the store often."""
    done, deadline = Done(number), perf_counter() + TASK_SECONDS
    # Once glibc has freed a large block it keeps smaller ones, instead of returning each to the
    # system and faulting it in again. That triples the speed of some NumPy code.
    np.empty(2**24, np.uint8)
    timeouts = CLOCK.timeouts
    with ExitStack() as stack:
        stack.enter_context(PRINTED.caught())
        if context:
            stack.enter_context(context.settings.applied())
            stack.enter_context(WATCH.watching(context.began, context.folder))
            WATCH.anchor()
            activate({})
        # A sum's last bits depend on the number of BLAS threads.
        _limit_threads(stack)
        try:
            for position, item in enumerate[Piece | Evaluation](task):
                BEACON.begin(position)
                with _counting_warnings() as counts, _keeping_prints(item, done), suppress(NotKept):
                    if isinstance(item, Evaluation):
                        done.answers[item.key] = answer(item)
                    else:
                        first = len(done.segments)
                        _simulate(item, min(deadline, perf_counter() + item.seconds), done, stack)
                        for segment in done.segments[first : first + 1]:
                            segment.warnings = dict(counts)
                if perf_counter() > deadline:
                    break
        except StudyError as error:
            done.refusal = error
        BEACON.begin(NO_ITEM)
        done.met_timeout = CLOCK.timeouts > timeouts
        travelled = {f"file:{path}" for path in travelled_files.values()}
        done.readings = [
            each for each in (WATCH.news() if context else ()) if each.key not in travelled
        ]
    return done


def forget() -> None:
    """Free what is kept between tasks."""
    _latest.clear()
    forget_thetas()


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Finding the libraries takes a millisecond, so it is done only after new imports."""
    return ThreadpoolController()


def _simulation(piece: Piece) -> Simulation:
    """A long job comes in many pieces, and its set-up may be dear."""
    ways = {"singly": piece.singly, "scores": piece.scores, "examines": piece.examines}
    key = *ways.values(), *((sample.key, sample.keep) for sample in piece.samples)
    if key not in _latest:
        _latest.clear()
        _latest[key] = Simulation(piece.samples, **ways)
    return _latest[key]


@contextmanager
def _counting_warnings() -> Iterator[Counter[str]]:
    counts: Counter[str] = Counter()
    texts: dict[tuple[str, int], str] = {}

    def count(message: Any, category: type, file: str, line: int, *rest: Any) -> None:
        if len(texts) < _MOST_WARNINGS:
            texts.setdefault((file, line), f"{file}:{line}: {category.__name__}: {message}"[:500])
        counts[texts.get((file, line), "other warnings")] += 1

    with warnings.catch_warnings():
        warnings.simplefilter("always", append=True)
        warnings.showwarning = count  # type: ignore[assignment]
        yield counts


@contextmanager
def _keeping_prints(item: Piece | Evaluation, done: Done) -> Iterator[None]:
    first = len(done.segments)
    try:
        yield
    finally:
        if text := PRINTED.take().rstrip():
            done.printed += f"--- {_heading(item, done.segments[first:])}\n{text}\n"


def _heading(item: Piece | Evaluation, segments: list[Segment]) -> str:
    if isinstance(item, Evaluation):
        return str(item)
    labels = ", ".join(dict.fromkeys(sample.labels[0] for sample in item.samples))
    count = len(segments[0].losses) if segments else 1
    return item.samples[0].source.place_of(labels, range(item.start, item.start + count))


def _simulate(piece: Piece, deadline: float, done: Done, stack: ExitStack) -> None:
    simulation, chunks = _simulation(piece), []
    position, rows, timed_from, began = piece.start, piece.rows, piece.start, perf_counter()
    modules, warm, numbers = len(sys.modules), False, 0
    seconds = chunk_seconds(len(piece.samples))
    while position < piece.stop and numbers < _MOST_KEPT_NUMBERS:
        if position == timed_from:
            began = perf_counter()
            for fit in simulation.fits:
                fit.seconds = 0.0
        before = perf_counter()
        tallies = simulation.run(position, piece.stop, rows, piece.kept, piece.refits)
        if modules != len(sys.modules):
            # A library that was just imported ran with all its threads: limit it, and redo.
            modules = len(sys.modules)
            if _limit_threads(stack):
                simulation.start_afresh()
                continue
        if position == 0:
            simulation.sketch_blocks(tallies)
        chunks.append(tallies)
        for tally in tallies:
            tally.flat.clear()
            tally.kept = tally.kept if tally.fit.sample.keep else None
            numbers += tally.kept.numbers.size if tally.kept else 0
        span, now = tallies[0].span, perf_counter()
        position = span.stop
        each = max(now - before, 1e-9) / len(span)
        enough = max(seconds / each, min(_LEAST_ROWS, TASK_SECONDS / 8 / each))
        rows = max(1, min(4 * rows, int(enough)))
        if not warm and position < piece.stop and now - before < TASK_SECONDS / 2:
            warm, timed_from = True, position  # The first chunk pays for imports and compiling.
        elif now > deadline:
            break
    if chunks[-1][0].span.start:  # The first is sketched already.
        simulation.sketch_blocks(chunks[-1])
    timed = max(position - timed_from, 1)
    data = max(perf_counter() - began - sum(fit.seconds for fit in simulation.fits), 0) / timed
    for of_one_fit in zip(*chunks, strict=True):
        pace = Pace(data, of_one_fit[0].fit.seconds / timed, simulation.sizes)
        _hand_over(of_one_fit, pace, piece, done)


def _hand_over(tallies: tuple[Tally, ...], pace: Pace, piece: Piece, done: Done) -> None:
    """A loss that is not finite is charged to its failure."""
    fit = tallies[0].fit
    was_kept = fit.sample.fit in piece.kept
    for scorer in fit.scorers:
        losses = np.concatenate([tally.losses[scorer] for tally in tallies])
        failures: dict[Failure, list[int]] = {}
        if not (finite := np.isfinite(losses)).all():
            losses[~finite] = scorer.sample.loss_of_a_failure
            known = {i: each for tally in tallies for i, each in tally.failures[scorer].items()}
            for index in (piece.start + np.flatnonzero(~finite)).tolist():
                failures.setdefault(known.get(index, NOT_FINITE), []).append(index)
        # The calls that were stopped took their time in another process.
        lost = sum(f.timeout * len(at) for f, at in failures.items() if f.timeout and not was_kept)
        own = replace(pace, own=pace.own + lost / len(losses)) if lost else pace
        done.segments.append(
            Segment(scorer.sample.key, piece.start, losses, own, failures, {}, was_kept)
        )
    sketched = [tally for tally in tallies if tally.sketches]
    for tally in sketched[: piece.start == 0] + sketched[piece.start == 0 :][-1:]:
        last = tally.span.stop - 1
        rows = len(block_at(last, pace.block))
        done.probes.append(Probe(fit.sample.fit, last, kind_of_machine(), rows, tally.sketches))
    if fit.sample.keep and not was_kept:
        kept = KeptEstimates.joined([tally.kept for tally in tallies if tally.kept])
        done.estimates.append(EstimateSegment(fit.sample.kept, kept, pace.own))


def _limit_threads(until: ExitStack) -> bool:
    """Return whether a library had more than one thread."""
    pools = _thread_pools(len(sys.modules))
    unlimited = any(pool.num_threads != 1 for pool in pools.lib_controllers)
    until.enter_context(pools.limit(limits=1))
    return unlimited
