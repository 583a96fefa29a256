"""Estimating a study's cost: its planners run in full, on a few replicates of each sample."""

from __future__ import annotations

import math
import sys
from collections.abc import Container, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np

from simstudy._core.findings import Crossing, Estimate, Finding
from simstudy._core.lists import grouped
from simstudy._core.study import Cell, Replicates, Study, Summary
from simstudy._engine.dispatch.local import one_worker
from simstudy._engine.dispatch.schedule import TRIAL_SECONDS, Scheduler
from simstudy._engine.plan.ledger import Ledger, StoredSample
from simstudy._engine.plan.race import shortfall
from simstudy._engine.plan.routes import Options
from simstudy._engine.plan.solver import Solver
from simstudy._engine.rounds import Engine
from simstudy._engine.store.replicates import Store, open_store
from simstudy._engine.work import Losses, LossSample, Pace, Piece, Task

_MOST_POINTS = 24
_MOST_ROWS = 2**18
_FOR_A_SOLUTION = 3000  # The replicates that a solver is told it has.
_AT_A_VALUE = 200  # Those that it gets at a new value, if they fit in one trial.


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
    cells = {_sketched(cell): cell for cell in study.cells if cell.grid_point in kept}
    scale = len(study.cells) / len(cells) if cells else 1
    with open_store(None) as store, closing(one_worker(study)) as pool:
        ledger = _Sketch(store)
        engine = Engine(replace(study, cells=tuple(cells), curves=()), ledger, options, pool)
        engine.scheduler = _OnlyTrials(ledger)
        began = perf_counter()
        outcomes = engine.run().outcomes
        planning = perf_counter() - began
        ledger.extend_solutions(outcomes, cells)
        asked = sorted(ledger.asked.values(), key=lambda each: each[1])
        counts = {sample.kept: count for sample, count in asked if sample.keep}
        widths = {key: store.estimates.width(key) for key in counts}
    shared = grouped((sample.draws, (sample, count)) for sample, count in ledger.asked.values())
    seconds = 0.0
    for group in shared.values():
        left = [
            (s, engine.scheduler.paces[s.cost_key, False], max(n - ledger.computed[s.key], 0))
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


def _sketched(cell: Cell) -> Cell:
    """A solver cannot reach a precision on risks that only pretend to have theirs."""
    if not cell.solve or cell.replicates.least == cell.replicates.most:
        return cell
    count = min(_FOR_A_SOLUTION, cell.replicates.most)
    return replace(cell, replicates=Replicates(count, count))


class _Sketch(Ledger):
    """Answers from the replicates of one short trial, with the errors that the full count has."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.asked: dict[str, tuple[LossSample, int]] = {}
        self._pilot_rows: dict[tuple[object, ...], int] = {}

    def _limit(self, sample: LossSample, count: int) -> int:
        rows = self.computed[sample.key]
        if rows and sample.source.phase == "pilot":  # Candidates compare only on the same rows.
            kind = _kind(sample)
            rows = self._pilot_rows[kind] = min(rows, self._pilot_rows.get(kind, rows))
        if not rows and sample.source.is_trial:  # A solver starts too small to be timed or judged.
            count = max(count, _AT_A_VALUE)
        return min(count, rows or _MOST_ROWS)

    def risks(
        self, samples: Sequence[LossSample], count: int, summary: Summary, most: int = 0
    ) -> list[Estimate]:
        for sample in samples:
            self.asked[sample.key] = sample, max(count, self.asked.get(sample.key, (0, 0))[1])
        return [_as_if(risk, count) for risk in super().risks(samples, count, summary)]

    def extend_solutions(self, outcomes: Sequence[Finding], originals: Mapping[Cell, Cell]) -> None:
        """Raise what was asked for each sketched solution to what its precision needs."""
        growth: dict[tuple[object, ...], float] = {}
        for outcome in outcomes:
            cell, sample = originals[outcome.cell], self.samples.get(outcome.sample)
            if sample and cell is not outcome.cell:
                factor = self._needed(cell, outcome) / outcome.risk.replicates
                growth[_kind(sample)] = max(factor, growth.get(_kind(sample), 0))
        for key, (sample, count) in self.asked.items():
            if sample.source.phase != "check":
                self.asked[key] = sample, math.ceil(count * growth.get(_kind(sample), 1))

    def _needed(self, cell: Cell, sketch: Finding) -> float:
        """Judge by the error that the solution has on the replicates that were really computed."""
        assert cell.solve
        assert sketch.solution
        if sketch.solution.crossing.status in ("no_crossing", "failed"):
            return sketch.risk.replicates
        risks = {
            trial.cell.tried_value or 0: self.stored_risk(
                self.samples[trial.sample], _MOST_ROWS, cell.summary
            )
            for trial in sketch.solution.trials
        }
        solver = Solver(cell.solve.between, cell.solve.target, Replicates(0, 0), cell.summary)
        crossing, replicates = solver.next(risks), cell.replicates
        assert isinstance(crossing, Crossing)
        scanned = solver.next({})  # Most of these lie too far off to count.
        assert not isinstance(scanned, Crossing)
        spent = sum(risks[value].replicates for value in risks.keys() - scanned.keys())
        need = spent and spent * shortfall(Estimate(crossing.value, crossing.se), replicates)
        return min(max(need, replicates.least), replicates.most)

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


def _kind(sample: LossSample) -> tuple[object, ...]:
    """Equal for all candidates and tried values of one estimator and loss at one grid point."""
    return sample.source.stream, sample.labels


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
