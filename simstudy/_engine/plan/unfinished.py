"""What the planners have found when they are asked before their end."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

from simstudy._core.findings import Estimate, Finding, Findings, Tried
from simstudy._core.study import Cell, Curve, show_values
from simstudy._engine.plan.ledger import NO_RISK, Pending
from simstudy._engine.plan.planners import Planner
from simstudy._engine.plan.routes import Routes
from simstudy._engine.work import LossSample


@dataclass(frozen=True, kw_only=True)
class FindingsSoFar(Findings):
    most: list[int]  # The replicates that each risk may come to have.
    undecided: dict[int, str]  # By outcome, why its series can have no verdict yet.


class Interim(Planner):
    """A look at a planner in mid-run, which leaves it as it is.

    A risk is that of its first replicates, as far as they are stored without a gap. Later ones
    that came back sooner might be the easy ones.
    """

    def __init__(self, planner: Planner) -> None:
        vars(self).update(vars(planner))
        self._finished, self._outcomes = self._outcomes, {}
        if self._settler:
            latest: dict[Cell, Routes] = {}
            possible = set(self._study.possible_cells)
            for (cell, _), routes in self._known.items():
                has_begun = routes in self._selections or routes in self._finished
                if cell in possible and (has_begun or cell not in latest):
                    latest[cell] = routes
            self.routes = list(latest.values())

    def findings(self) -> FindingsSoFar:
        self._outcomes |= {routes: self._so_far(routes) for routes in self.routes}
        self._pair_with_baselines()
        self._correlate_curves(self.routes)
        outcomes = [self._outcomes[routes] for routes in self.routes]
        checked = {(each.cell.estimator, each.cell.loss) for each in outcomes if each.full_run}
        reasons = (self._why_undecided(each, checked) for each in outcomes)
        return FindingsSoFar(
            outcomes,
            self._known_curves(),
            most=[*map(self._most, self.routes)],
            undecided={row: reason for row, reason in enumerate(reasons) if reason},
        )

    def _so_far(self, routes: Routes) -> Finding:
        if outcome := self._finished.get(routes):
            return replace(outcome)
        if routes in self._selections:
            with suppress(Pending):
                return self._outcome(routes)
        cell = routes.cell
        theta, tuning = Tried("", {}, NO_RISK), Tried("", cell.tunings.choices[0].values, NO_RISK)
        return Finding(cell, theta, tuning, "", NO_RISK, None, None, [], [], [], [])

    def _measured(self, routes: Routes, sample: LossSample) -> tuple[Estimate, list[str]]:
        most = routes.cell.replicates.most
        count = min((start for start, _ in self._ledger.missing(sample, most)), default=most)
        return self._ledger.risks([sample], count, routes.cell.summary)[0], []

    def _most(self, routes: Routes) -> int:
        cell = routes.cell
        if routes in self._finished and not self._is_settling(cell):
            return self._finished[routes].risk.replicates
        return max(cell.replicates.most, cell.replicates.ceiling * self._is_settling(cell))

    def _is_settling(self, cell: Cell) -> bool:
        return bool(self._settler and self._settler.is_open(cell))

    def _why_undecided(self, outcome: Finding, checked: set[tuple[str, str]]) -> str:
        cell = outcome.cell
        if self._is_settling(cell):
            return "`settle` has not decided yet; carry the run on."
        if outcome.path != "exact" and not outcome.risk.replicates:
            at = f" at {show_values(cell.point)}" * bool(cell.point)
            return f"There is no value{at} yet; carry the run on."
        if outcome.path == "shortcut" and (cell.estimator, cell.loss) not in checked:
            return "The shortcut is checked at the end of the run; carry it on."
        return ""

    def _known_curves(self) -> list[tuple[Curve, float]]:
        """A curve with points missing would show a slope that is not its own."""
        keys = (self._number(curve.grid_point, curve.call).key for curve in self._curves)
        values = [*map(self._ledger.recall, keys)]
        return [] if None in values else list(zip(self._curves, values, strict=True))
