"""What a study needs, cell by cell: a choice of theta, fresh replicates, bounds and checks."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from simstudy._core.findings import (
    FEWEST_REPLICATES,
    Adviser,
    Estimate,
    Failed,
    Finding,
    Findings,
    FullRun,
    SharedNoise,
    Tried,
)
from simstudy._core.study import Call, Cell, Point, Replicates, Study, digest, extremeness
from simstudy._engine.distances import agreement_of
from simstudy._engine.plan.ledger import Ledger, Pending, both, together
from simstudy._engine.plan.race import Entrant, measure, shortfall
from simstudy._engine.plan.routes import Options, Routes
from simstudy._engine.plan.search import Selection, select
from simstudy._engine.plan.settle import Settler
from simstudy._engine.plan.solving import Solving
from simstudy._engine.summaries import MIN_GROUPS
from simstudy._engine.work import Evaluation, LossSample, stream_of

_FIRST_PILOT = 100  # Where `settle` starts if candidates compete.
_FIRST_OF_A_SHORTCUT = 400
_FIRST_OF_A_SOLUTION = 1000
_CHECK_NUMBERS = 3e7
_CHECK_REPLICATES = (100, 2000)
_CHECK_MOST_NUMBERS = 3e6  # Per replicate.
_CHECK_MOST_SECONDS = 0.3  # Per replicate.


class Planner:
    """Finds each cell's risk. It is called again after each round, and keeps what is settled."""

    def __init__(
        self, study: Study, ledger: Ledger, options: Options, adviser: Adviser | None = None
    ) -> None:
        """Without an adviser, a study with `settle` runs its whole grid at the most replicates."""
        self._study, self._ledger, self._options = study, ledger, options
        self._selections: dict[Routes, Selection] = {}
        self._outcomes: dict[Routes, Finding] = {}
        self._known: dict[tuple[Cell, int], Routes] = {}
        self._firsts: dict[Hashable, Routes] = {}
        self._chooser: dict[Routes, Routes] = {}
        self._solving: dict[Routes, Solving] = {}
        self.routes, self._curves = [self._routes(cell) for cell in study.cells], study.curves
        self._settler = None
        if study.settle and adviser:
            self._settler = Settler(study, adviser, self._first_count, self._measure)

    def _routes(self, cell: Cell, count: int = 0) -> Routes:
        """A count replaces the cell's own replicates."""
        if (cell, count) not in self._known:
            fixed = Replicates(count, count, ceiling=cell.replicates.most)
            own = replace(cell, replicates=fixed) if count else cell
            routes = Routes(own, self._study.seed, self._ledger, self._options)
            self._known[cell, count] = self._known[own, 0] = routes
            self._chooser[routes] = self._firsts.setdefault(_contest(own), routes)
        return self._known[cell, count]

    def _first_count(self, cell: Cell) -> int:
        """A pilot and the checks need more replicates than a verdict does."""
        routes, count = self._routes(cell), _FIRST_PILOT if cell.competes else FEWEST_REPLICATES
        if cell.solve:
            count = _FIRST_OF_A_SOLUTION
        elif cell.simulate:
            pair = cell.thetas[0].choices[0], cell.tunings.choices[0]
            if (sample := routes.sample(*pair, "main")).shortcut:
                count = max(_FIRST_OF_A_SHORTCUT, MIN_GROUPS * sample.group)
        self.routes.append(routes)  # The pool must know how much memory a further point takes.
        return min(count, cell.replicates.most)

    def _measure(self, cells: Sequence[tuple[Cell, int]]) -> list[Finding]:
        routes = [self._routes(*each) for each in cells]
        outcomes = together(self._outcome, routes)
        self._correlate_curves(routes)
        return outcomes

    def _settle(self, settler: Settler) -> None:
        """Fix the cells and their counts. Those without a claim keep their own replicates."""
        study = self._study
        assert study.settle
        unclaimed = [self._routes(cell) for cell in study.cells if not cell.theory.rate]
        counts, _ = both(settler.counts, lambda: together(self._outcome, unclaimed))
        cells = [*study.cells, *(cell for cell in study.settle.cells if cell in counts)]
        reached = {cell.grid_point for cell in cells}
        self.routes = [self._routes(cell, counts.get(cell, 0)) for cell in cells]
        self._curves += tuple(each for each in study.settle.curves if each.grid_point in reached)
        self._settler = None

    def findings(self) -> Findings:
        """Raises `Pending` until all is known."""
        self._ledger.foreseen.clear()
        if self._settler:
            self._settle(self._settler)
        curves = [self._number(curve.grid_point, curve.call) for curve in self._curves]
        values, outcomes = both(
            lambda: self._ledger.answers(curves), lambda: together(self._outcome, self.routes)
        )
        shortcuts: dict[tuple[str, ...], list[Routes]] = {}
        for routes in map(self._most_run, self.routes):
            if self._outcomes[routes].path == "shortcut":
                shortcut = self._sample(routes).shortcut
                assert shortcut
                name = routes.cell.estimator, routes.cell.loss, shortcut.call.function.name
                shortcuts.setdefault(name, []).append(routes)
        together(self._check_shortcut, shortcuts.values())
        self._pair_with_baselines()
        self._correlate_curves(self.routes)
        return Findings(outcomes, list(zip(self._curves, values, strict=True)))

    def _most_run(self, routes: Routes) -> Routes:
        """A solution is checked through its trial with the most replicates."""
        if (solution := self._outcomes[routes].solution) is None:
            return routes
        return self._routes(max(solution.trials, key=lambda each: each.risk.replicates).cell)

    def _number(self, point: Point, call: Call) -> Evaluation:
        return Evaluation("number", point, stream_of(self._study.seed, point), (call,))

    def _sample(self, routes: Routes) -> LossSample:
        chosen = self._selections[routes]
        return routes.sample(chosen.theta, chosen.tuning, "main")

    def _outcome(self, routes: Routes) -> Finding:
        if routes not in self._outcomes:
            cell = routes.cell
            bounds = [self._number(cell.grid_point, call) for call in cell.bounds]
            find = self._solution if cell.solve else self._risk
            values, outcome = both(lambda: self._ledger.answers(bounds), lambda: find(routes))
            outcome.lower_bound = max(values, default=None)
            self._outcomes[routes] = outcome
        return self._outcomes[routes]

    def _solution(self, routes: Routes) -> Finding:
        def trial(cell: Cell, count: int, pilot: int) -> Finding:
            own = self._routes(cell, count)
            self._chooser[own] = chooser = self._routes(cell, pilot)
            try:
                return self._outcome(own)
            finally:
                sizes = (each.largest_replicate for each in (routes, own, chooser))
                routes.largest_replicate = max(sizes)

        if routes not in self._solving:
            self._solving[routes] = Solving(routes.cell, trial)
        outcome = self._solving[routes].finding()
        outcome.notes += _precision_notes(routes, outcome.risk) if outcome.sample else []
        return outcome

    def _select(self, routes: Routes) -> Selection:
        if self._chooser[routes] is not routes:
            self._selections[routes] = self._select(self._chooser[routes])
        if routes not in self._selections:
            before = len(self._ledger.wanted)
            try:
                self._selections[routes] = select(routes)
            except Pending:
                if len(self._ledger.wanted) > before:
                    pilot = next(reversed(self._ledger.wanted.values())).sample
                    self._ledger.foreseen.append((pilot, routes.cell.replicates.least))
                raise
        return self._selections[routes]

    def _risk(self, routes: Routes) -> Finding:
        cell, chosen = routes.cell, self._select(routes)
        truth = routes.truth(chosen.theta)
        exact, sample = both(
            lambda: routes.exact(chosen.theta, chosen.tuning),
            lambda: self._sample(routes) if cell.simulate else None,
        )
        risk, notes = self._measured(routes, sample) if sample else (exact, [])
        assert risk
        outcome = Finding(
            cell=cell,
            theta=Tried(chosen.theta.label, chosen.theta.values, risk),
            tuning=Tried(chosen.tuning.label, chosen.tuning.values, risk),
            path="exact",
            risk=risk,
            exact=exact.value if exact else None,
            lower_bound=None,
            thetas=[Tried(e.theta.label, e.theta.values, e.risk) for e in chosen.thetas],
            tunings=[Tried(e.tuning.label, e.tuning.values, e.risk) for e in chosen.tunings],
            failed=list(
                self._failed(
                    cell, Entrant(chosen.theta, chosen.tuning, risk, sample), *chosen.thetas
                )
            ),
            notes=[*chosen.notes, *routes.unmatched],
            truth=truth,
        )
        if sample:
            pace = self._ledger.store.pace(sample.key)
            outcome.path = "shortcut" if sample.shortcut else "full"
            outcome.sample, outcome.estimates = sample.key, sample.kept
            outcome.position = sample.position
            fitting = self._ledger.store.estimates.seconds(sample.kept) if sample.keep else None
            outcome.seconds = max(pace.own, fitting or 0) if pace else None
            outcome.notes += notes
            if cell.summary.law and cell.tried_value is None:
                losses = self._ledger.store.losses(sample.key, risk.replicates)
                outcome.agreement = agreement_of(losses, cell.summary.law)
        return outcome

    def _measured(self, routes: Routes, sample: LossSample) -> tuple[Estimate, list[str]]:
        risk = measure(routes, sample)
        return risk, _precision_notes(routes, risk)

    def _failed(self, cell: Cell, *entrants: Entrant) -> Iterator[Failed]:
        for each in entrants:
            if each.sample and (each.risk.failures or cell.counts_failures):
                found = self._ledger.store.failures(each.sample.key, each.risk.replicates)
                total = sum(count for count, _ in found.values())
                is_allowed = not cell.fails_too_often(total, each.risk.replicates)
                place = each.sample.source.phase, each.theta.label, each.tuning.label
                yield from (Failed(f, *counts, *place, is_allowed) for f, counts in found.items())

    def _pair_with_baselines(self) -> None:
        baselines: dict[tuple[Point, str], Routes] = {}
        for routes in self.routes:
            first = baselines.setdefault((routes.cell.point, routes.cell.loss), routes)
            ours, theirs = self._outcomes[routes], self._outcomes[first]
            if first is routes or routes.cell.summary != first.cell.summary:
                continue
            ours.baseline = theirs
            is_whole = not (ours.risk.failures or theirs.risk.failures or ours.solution)
            if ours.path == theirs.path == "full" and is_whole:
                ours.paired = self._ledger.contrast(
                    (self._sample(routes), ours.risk),
                    (self._sample(first), theirs.risk),
                    routes.cell.summary,
                )

    def _correlate_curves(self, every: Sequence[Routes]) -> None:
        """The points of a series that lie at one grid point come from the same replicates."""
        curves: dict[Hashable, list[Routes]] = {}
        for routes in every:
            cell = routes.cell
            if cell.point != cell.grid_point and self._outcomes[routes].sample and not cell.solve:
                curves.setdefault((cell.grid_point, cell.series), []).append(routes)
        for curve in (curve for curve in curves.values() if len(curve) > 1):
            risks = [(self._sample(r), r.cell.summary, self._outcomes[r].risk) for r in curve]
            correlations = self._ledger.correlations(risks)
            for row, routes in enumerate(curve):
                self._outcomes[routes].shared_noise = SharedNoise(correlations, row)

    def _check_shortcut(self, users: list[Routes]) -> None:
        """Run the full data at the cheapest of the grid points that take one shortcut."""
        sizes = {routes: self._declared_size(routes) for routes in users}
        routes = min(users, key=lambda each: (sizes[each], extremeness(each.cell.point)))
        outcome, sample = self._outcomes[routes], self._sample(routes)
        full = replace(sample, source=replace(sample.source, phase="check"), shortcut=None, keep=0)
        numbers = sizes[routes]
        if not routes.cell.model.function.marked("data_size"):
            question = Evaluation("size", full.source.point, routes.stream, (), full.source)
            [numbers] = self._ledger.answers([question])
        if numbers > _CHECK_MOST_NUMBERS or self._is_too_slow(routes, full):
            outcome.full_run = FullRun(None, "the full data cost too much at its cheapest point")
            return
        least, most = _CHECK_REPLICATES
        count = int(max(least, min(most, _CHECK_NUMBERS / numbers)))
        [risk] = self._ledger.risks([full], count, routes.cell.summary)
        errors = self._ledger.store.failures(full.key, count) if risk.failures else {}
        outcome.full_run = FullRun(risk, next((failure.message for failure in errors), ""))

    def _declared_size(self, routes: Routes) -> float:
        chosen = self._selections[routes]
        return routes.route(chosen.theta, chosen.tuning).get("numbers") or math.inf

    def _is_too_slow(self, routes: Routes, full: LossSample) -> bool:
        """The store keeps the answer, so that a rerun says the same."""
        key = digest("slow check", full.key)
        if self._ledger.recall(key) is None:
            self._ledger.risks([full], 4, routes.cell.summary)
            pace = self._ledger.store.pace(full.key)
            self._ledger.remember(key, not pace or pace.data + pace.own > _CHECK_MOST_SECONDS)
        return bool(self._ledger.recall(key))


def _contest(cell: Cell) -> Hashable:
    """Equal for the cells that make the same choice, as along an axis which `best_over` picks."""
    if cell.tried_value is not None:  # Each trial of a solver has a pilot of its own.
        return cell
    open_axes = cell.tunings.choices[0].call.within.keys() - set(cell.tunings.picked)
    values = [cell.point[name] for name in sorted(open_axes)]
    blocks = cell.thetas, cell.model, cell.tunings, cell.loss_call, cell.estimand
    return cell.loss, *blocks, cell.summary, cell.replicates, cell.simulate, cell.worst, *values


def _precision_notes(routes: Routes, risk: Estimate) -> list[str]:
    replicates = routes.cell.replicates
    if not (replicates.precision or replicates.se) or math.isnan(risk.value):
        return []
    if (factor := shortfall(risk, replicates)) <= 1:
        return []
    need = (
        f"it needs about {risk.replicates * factor:.2g}"
        if factor < math.inf
        else "all losses are equal"
    )
    return [f"It stopped at `max`, {risk.replicates:,} replicates, short of its precision; {need}."]
