"""`settle`: each series with a claim starts small, and grows for as long as an adviser asks.

Every step is a fixed run of some cells, so the store, the pilot and the searches need no code for
it, and the steps repeat exactly.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Sequence

from simstudy._core.findings import Adviser, Finding, Room
from simstudy._core.lists import grouped
from simstudy._core.study import Cell, Point, Study, extremeness
from simstudy._engine.plan.ledger import together

Measure = Callable[[Sequence[tuple[Cell, int]]], list[Finding]]


class Settler:
    """It is called again after each round, and keeps how far each series has come."""

    def __init__(
        self, study: Study, adviser: Adviser, first_count: Callable[[Cell], int], measure: Measure
    ) -> None:
        assert study.settle
        self._adviser, self._first_count, self._measure = adviser, first_count, measure
        self._counts: dict[Cell, int] = {}
        self._open = _by_series(study.cells)
        self._further: dict[Hashable, list[list[Cell]]] = {}
        for key, cells in _by_series(study.settle.cells).items():
            steps = grouped((c.grid_point[study.open_axis], c) for c in cells if c.theory.in_fit)
            self._further[key] = list(steps.values())

    def counts(self) -> dict[Cell, int]:
        """Return the replicates for each cell that has a claim, or raise `Pending`."""
        together(self._settle, list(self._open))
        return self._counts

    def is_open(self, cell: Cell) -> bool:
        return cell.series in self._open

    def _settle(self, key: Hashable) -> None:
        cells, further = self._open[key], self._further.get(key, [])
        while True:
            new = [cell for cell in cells if cell not in self._counts]
            self._counts |= zip(new, together(self._first_count, new), strict=True)
            outcomes = self._measure([(cell, self._counts[cell]) for cell in cells])
            pairs = [(c, o) for c, o in zip(cells, outcomes, strict=True) if c.theory.in_fit]
            if not pairs:
                break
            fitted, outcomes = [cell for cell, _ in pairs], [outcome for _, outcome in pairs]
            most = [cell.replicates.most for cell in fitted]
            advice = self._adviser(outcomes, Room(_costs(outcomes), most, bool(further)))
            if advice.extend:
                cells += further.pop(0)
            elif not self._raise_counts(fitted, advice.counts):
                break
        del self._open[key]

    def _raise_counts(self, cells: list[Cell], counts: list[int]) -> bool:
        """One fit gives all the points of a curve, so they get the same count."""
        wanted: dict[Point, int] = {}
        for cell, count in zip(cells, counts, strict=True):
            wanted[cell.grid_point] = max(count, wanted.get(cell.grid_point, 0))
        new = {cell: min(wanted[cell.grid_point], cell.replicates.most) for cell in cells}
        raised = {cell: count for cell, count in new.items() if count > self._counts[cell]}
        self._counts |= raised
        return bool(raised)


def _by_series(cells: Iterable[Cell]) -> dict[Hashable, list[Cell]]:
    return grouped((cell.series, cell) for cell in cells if cell.theory.rate)


def _costs(outcomes: Sequence[Finding]) -> list[float]:
    """The clock would make runs differ, so a replicate is taken to cost n, n * d or 1 / sigma."""
    if all(outcome.path != "full" for outcome in outcomes):
        return [1.0] * len(outcomes)
    sizes = [
        extremeness({k: v for k, v in cell.grid_point.items() if k not in cell.theory.setting})
        for cell in (outcome.cell for outcome in outcomes)
    ]
    return [math.exp(min(size - min(sizes), 100)) for size in sizes]
