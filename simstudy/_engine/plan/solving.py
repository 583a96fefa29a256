"""`solve`: a cell's solver, fed with the risks of that cell at the values that it asks for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from simstudy._core.findings import Crossing, Estimate, Finding, Solution
from simstudy._core.study import Cell
from simstudy._engine.plan.ledger import together
from simstudy._engine.plan.solver import Solver

# From an ordinary cell, its replicates and those of its pilot to its risk. It may raise `Pending`.
Trial = Callable[[Cell, int, int], Finding]

_PILOT = 4  # Replicates to choose a candidate, for each that scores it. A poor choice is a bias.
_LEAST_PILOT = 100


class Solving:
    """It is called again after each round, and keeps how far it has come."""

    def __init__(self, cell: Cell, find: Trial) -> None:
        self._cell = cell
        self._simulated = _Walk(cell, find, simulate=cell.simulate)
        self._exact = _Walk(cell, find, simulate=False) if cell.simulate else self._simulated

    def finding(self) -> Finding:
        """Return the solution as a risk. Its theta and tuning are those of the nearest trial."""
        crossing, trials = self._simulated.finish(), self._simulated.trials()
        exact = self._exact.finish() if all(each.exact is not None for each in trials) else None
        main = self._simulated.nearest(crossing)
        spent = sum(each.risk.replicates for each in trials)
        failures = sum(each.risk.failures for each in trials)
        wildest = max(trials, key=lambda each: each.risk.replicates).risk.largest_share
        return replace(
            main,
            cell=self._cell,
            risk=Estimate(crossing.value, crossing.se, spent, failures, largest_share=wildest),
            exact=exact.value if exact and exact.status == "found" else None,
            failed=[failed for each in trials for failed in each.failed],
            notes=list(main.notes),
            solution=Solution(crossing, trials),
        )


class _Walk:
    def __init__(self, cell: Cell, find: Trial, *, simulate: bool) -> None:
        assert cell.solve
        self._cell, self._find, self._simulate = cell, find, simulate
        self._solver = Solver(cell.solve.between, cell.solve.target, cell.replicates, cell.summary)
        self._found: dict[float, Finding] = {}
        self._step = self._solver.next({})
        self._cells: dict[float, Cell] = {}

    def trials(self) -> list[Finding]:
        return [self._found[value] for value in sorted(self._found)]

    def nearest(self, crossing: Crossing) -> Finding:
        place = crossing.value if crossing.status == "found" else [*crossing.witnesses, 0][0]
        return self._found[min(self._found, key=lambda value: abs(value - place))]

    def finish(self) -> Crossing:
        while not isinstance(self._step, Crossing):
            self._found |= zip(self._step, together(self._try, self._step.items()), strict=True)
            self._step = self._solver.next({value: f.risk for value, f in self._found.items()})
        return self._step

    def _try(self, wish: tuple[float, int]) -> Finding:
        (value, count), solve = wish, self._cell.solve
        assert solve
        if value not in self._cells:
            self._cells[value] = replace(solve.at(value), simulate=self._simulate)
        pilot = min(self._cell.replicates.most, max(_LEAST_PILOT, _PILOT * count))
        return self._find(self._cells[value], count, pilot)
