"""What a worker does with a task. Errors come back as values, so no finished work is dropped."""

from __future__ import annotations

import math
import numbers
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from time import perf_counter
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from simstudy._core.declare import NotApplicable, Sampler
from simstudy._core.errors import StudyError
from simstudy._core.findings import Failure
from simstudy._core.study import Call
from simstudy._engine.execute.callers import evaluate_once, fixed_theta, forget_thetas, refusing
from simstudy._engine.execute.data import DataSets
from simstudy._engine.execute.simulation import Simulation, charged
from simstudy._engine.work import Done, Evaluation, Pace, Piece, Segment, Task
from simstudy._usercode.sources import untracked_since

TASK_SECONDS = 2.0

_CHUNK_SECONDS = 0.01
_MOST_WARNINGS = 50

_latest: dict[tuple[Any, ...], Simulation] = {}


def run_task(number: int, task: Task) -> Done:
    """Work through a task for about `TASK_SECONDS`, so that results reach the store often."""
    done, deadline = Done(number), perf_counter() + TASK_SECONDS
    # Once glibc has freed a large block it keeps smaller ones, instead of returning each to the
    # system and faulting it in again. That triples the speed of some NumPy code.
    np.empty(2**24, np.uint8)
    # A sum's last bits depend on the number of BLAS threads.
    with _thread_pools(len(sys.modules)).limit(limits=1):
        try:
            for item in task:
                with _counting_warnings() as counts:
                    if isinstance(item, Evaluation):
                        done.answers[item.key] = _answer(item)
                    else:
                        segments = _simulate(item, min(deadline, perf_counter() + item.seconds))
                        segments[0].warnings = dict(counts)
                        done.segments += segments
                if perf_counter() > deadline:
                    break
        except StudyError as error:
            done.refusal = error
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
    key = piece.singly, *(sample.key for sample in piece.samples)
    if key not in _latest:
        _latest.clear()
        _latest[key] = Simulation(piece.samples, singly=piece.singly)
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


def _simulate(piece: Piece, deadline: float) -> list[Segment]:
    simulation = _simulation(piece)
    losses = {sample.key: np.empty(piece.stop - piece.start) for sample in piece.samples}
    failures: dict[str, dict[int, Failure]] = {key: {} for key in losses}
    position, rows, timed_from, began = piece.start, 1, piece.start, perf_counter()
    modules, warm = len(sys.modules), False
    while position < piece.stop:
        if position == timed_from:
            began = perf_counter()
            for method in simulation.methods:
                method.seconds = 0.0
        span, before = simulation.next_span(position, piece.stop, rows), perf_counter()
        chunk = simulation.run(span)
        if modules != len(sys.modules):
            for name in untracked_since(modules):
                del sys.modules[name]
                raise StudyError(
                    piece.samples[0].estimator.place.source,
                    f"a function loaded {name!r} in a way that hides its edits from the store. "
                    "Import it with an `import` statement at the top of the file.",
                )
            # A library that was just imported ran with all its threads: limit it, and redo.
            modules = len(sys.modules)
            if _limit_new_thread_pools():
                simulation.forget_block()
                continue
        for key, values in chunk.losses.items():
            losses[key][span.start - piece.start : span.stop - piece.start] = values
            failures[key] |= chunk.failures.get(key, {})
        position, now = span.stop, perf_counter()
        rows = max(1, min(4 * rows, int(len(span) * _CHUNK_SECONDS / max(now - before, 1e-9))))
        if not warm and position < piece.stop and now - before < TASK_SECONDS / 2:
            warm, timed_from = True, position  # The first chunk pays for imports and compiling.
        elif now > deadline:
            break
    timed = position - timed_from
    own = sum(method.seconds for method in simulation.methods)
    data = max(perf_counter() - began - own, 0) / timed
    segments = []
    for method in simulation.methods:
        pace = Pace(data, method.seconds / timed / len(method.scorers), simulation.sizes)
        for key in (scorer.sample.key for scorer in method.scorers):
            values = losses[key][: position - piece.start]
            failed = charged(values, piece.start, failures[key])
            segments.append(Segment(key, piece.start, values, pace, failed))
    return segments


def _limit_new_thread_pools() -> bool:
    pools = _thread_pools(len(sys.modules))
    unlimited = any(pool.num_threads != 1 for pool in pools.lib_controllers)
    pools.limit(limits=1)
    return unlimited


def _answer(evaluation: Evaluation) -> Any:
    point, stream, source = evaluation.point, evaluation.stream, evaluation.source
    if source is None:
        call = evaluation.calls[0]
        return _number(evaluate_once(call, point, stream), call, evaluation)
    if evaluation.kind == "size":
        return min(DataSets(source).numbers, 1e300)
    theta = fixed_theta(source.theta, point, stream)
    answer: dict[str, Any] = {"reasons": []}
    for position, call in enumerate(evaluation.calls):
        try:
            found = evaluate_once(call, point, stream, theta)
        except NotApplicable as reason:
            answer["reasons"].append(f"{call.function.name} does not apply: {reason}")
            continue
        if evaluation.kind == "exact":
            return {"risk": _number(found, call, evaluation)}
        if not isinstance(found, Sampler):
            raise StudyError(
                call.place, f"the shortcut {call.function.name} must return a Sampler."
            )
        answer.setdefault("shortcuts", []).append((position, found.group))
        if found.group == 1:  # One with groups needs enough replicates, so a later one may serve.
            break
    if evaluation.kind == "route":
        try:
            answer["numbers"] = DataSets(source).declared_numbers()
        except StudyError as refusal:  # It matters only if the full data are drawn.
            answer["refusal"] = refusal.cause
    return answer


def _number(value: Any, call: Call, evaluation: Evaluation) -> float:
    with refusing(call, evaluation.point):
        if getattr(value, "size", None) == 1:
            value = value.item()
        if not isinstance(value, numbers.Real) or not math.isfinite(value):
            raise ValueError(f"it must return one finite number, not {value!r:.60}")
    return float(value)
