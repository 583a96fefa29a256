"""Estimating a study's cost: its planners run in full, on a few replicates of each sample."""

from __future__ import annotations

import math
import sys
from collections.abc import Container, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np

from simstudy._core.findings import Estimate, Finding
from simstudy._core.study import Study, Summary
from simstudy._engine.dispatch.local import one_worker
from simstudy._engine.dispatch.schedule import TRIAL_SECONDS, Scheduler
from simstudy._engine.plan.ledger import Ledger, StoredSample
from simstudy._engine.plan.routes import Options
from simstudy._engine.rounds import Engine
from simstudy._engine.store.replicates import Store, open_store
from simstudy._engine.work import Losses, LossSample, Pace, Piece, Task

_MOST_POINTS = 24
_MOST_ROWS = 2**18


@dataclass(frozen=True)
class Cost:
    seconds: float  # Of one worker.
    losses: int
    stored_numbers: float  # The losses and the kept estimates.
    worker_bytes: int
    outcomes: list[Finding]  # Of the tried grid points. Only their routes mean anything.


def forecast(study: Study, options: Options) -> Cost:
    points = list({cell.grid_point: None for cell in study.cells})
    kept = set(points[:: -max(1, math.ceil(len(points) / _MOST_POINTS))])
    cells = tuple(cell for cell in study.cells if cell.grid_point in kept)
    scale = len(study.cells) / len(cells) if cells else 1
    with open_store(None) as store, closing(one_worker(study)) as pool:
        ledger = _Sketch(store)
        engine = Engine(replace(study, cells=cells, curves=()), ledger, options, pool)
        engine.scheduler = _OnlyTrials(ledger)
        began = perf_counter()
        outcomes = engine.run().outcomes
        planning = perf_counter() - began
        asked = sorted(ledger.asked.values(), key=lambda each: each[1])
        counts = {sample.kept: count for sample, count in asked if sample.keep}
        widths = {key: store.estimates.width(key) for key in counts}
    shared: dict[str, list[tuple[LossSample, int]]] = {}
    for sample, count in ledger.asked.values():
        shared.setdefault(sample.draws, []).append((sample, count))
    seconds = 0.0
    for group in shared.values():
        left = [
            (s, engine.scheduler.paces[s.cost_key, False], n - ledger.computed[s.key])
            for s, n in group
        ]
        fits = {s.fit: pace.own * n for s, pace, n in sorted(left, key=lambda each: each[2])}
        seconds += max(pace.data * n for _, pace, n in left) + sum(fits.values())
    losses = sum(count for _, count in ledger.asked.values())
    numbers = losses + sum(widths[key] * count for key, count in counts.items())
    return Cost(
        scale * (seconds + planning),
        round(scale * losses),
        scale * numbers,
        _peak_bytes(),
        outcomes,
    )


class _Sketch(Ledger):
    """Answers from the replicates of one short trial, with the errors that the full count has."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.asked: dict[str, tuple[LossSample, int]] = {}
        self._pilot_rows: dict[tuple[object, ...], int] = {}

    def _limit(self, sample: LossSample, count: int) -> int:
        rows = self.computed[sample.key]
        if rows and sample.source.phase == "pilot":  # Candidates compare only on the same rows.
            kind = sample.source.stream, sample.labels
            rows = self._pilot_rows[kind] = min(rows, self._pilot_rows.get(kind, rows))
        return min(count, rows or _MOST_ROWS)

    def risks(
        self, samples: Sequence[LossSample], count: int, summary: Summary, most: int = 0
    ) -> list[Estimate]:
        for sample in samples:
            self.asked[sample.key] = sample, max(count, self.asked.get(sample.key, (0, 0))[1])
        return [_as_if(risk, count) for risk in super().risks(samples, count, summary)]

    def difference(self, first: StoredSample, second: StoredSample, count: int) -> Estimate:
        rows = min(self._limit(self.samples[each.key], count) for each in (first, second))
        return _as_if(super().difference(first, second, rows), count)

    def contrast(
        self,
        first: tuple[StoredSample, Estimate],
        second: tuple[StoredSample, Estimate],
        summary: Summary,
    ) -> Estimate:
        return Estimate(math.nan)

    def correlations(self, risks: Sequence[tuple[StoredSample, Summary, Estimate]]) -> Losses:
        return np.eye(len(risks))


def _as_if(risk: Estimate, count: int) -> Estimate:
    return replace(risk, se=risk.se * math.sqrt(risk.replicates / count), replicates=count)


class _OnlyTrials(Scheduler):
    """Times each kind of sample once, and takes just enough of the others to go on."""

    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._timed: set[object] = set()

    def note(self, sample: LossSample, pace: Pace, had_estimates: bool) -> None:
        self.paces.setdefault((sample.cost_key, False), pace)

    def cost(self, samples: Sequence[LossSample], kept: Container[str] = ()) -> None:
        return None

    def tasks(self, workers: int) -> list[Task]:
        return [[self._timed_once(i) for i in task] for task in super().tasks(workers)]

    def _timed_once(self, item: Any) -> Any:
        if not isinstance(item, Piece):
            return item
        new = {sample.cost_key for sample in item.samples} - self._timed
        self._timed |= new
        return replace(item, seconds=TRIAL_SECONDS if new else 0.0)


def _peak_bytes() -> int:
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset
    import resource

    whose = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN  # A study with time-outs has a worker.
    peak = max(resource.getrusage(each).ru_maxrss for each in whose)
    return peak if sys.platform == "darwin" else peak * 1024
