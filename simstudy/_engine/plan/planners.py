"""What a study needs, cell by cell: a choice of theta, fresh replicates, bounds and checks."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from simstudy._core.findings import Estimate, Failed, Finding, Findings, FullRun, Tried
from simstudy._core.study import Call, Point, Study
from simstudy._engine.plan.ledger import Ledger, Pending, both, together
from simstudy._engine.plan.race import Entrant, measure, shortfall
from simstudy._engine.plan.routes import Options, Routes
from simstudy._engine.plan.search import Selection, select
from simstudy._engine.work import Evaluation, LossSample, stream_of
from simstudy._usercode.fingerprint import digest

_CHECK_NUMBERS = 3e7
_CHECK_REPLICATES = (100, 2000)
_CHECK_MOST_NUMBERS = 3e6  # Per replicate.
_CHECK_SECONDS = (3, 30)  # What a check aims for, and what it may take at most.


class Planner:
    def __init__(self, study: Study, ledger: Ledger, options: Options) -> None:
        self._study, self._ledger = study, ledger
        points = {id(cell.point): cell.point for cell in study.cells}
        points |= {id(curve.point): curve.point for curve in study.curves}
        self._streams = {key: stream_of(study.seed, point) for key, point in points.items()}
        self.routes = [Routes(c, self._streams[id(c.point)], ledger, options) for c in study.cells]
        self._selections: dict[Routes, Selection] = {}
        self._outcomes: dict[Routes, Finding] = {}

    def findings(self) -> Findings:
        """Raises `Pending` until all is known."""
        self._ledger.foreseen.clear()
        curves = [self._number(curve.point, curve.call) for curve in self._study.curves]
        values, outcomes = both(
            lambda: self._ledger.answers(curves), lambda: together(self._outcome, self.routes)
        )
        shortcuts: dict[tuple[str, ...], list[Routes]] = {}
        for routes in self.routes:
            if self._outcomes[routes].path == "shortcut":
                shortcut = self._sample(routes).shortcut
                assert shortcut
                name = routes.cell.estimator, routes.cell.loss, shortcut.call.function.name
                shortcuts.setdefault(name, []).append(routes)
        together(self._check_shortcut, shortcuts.values())
        self._pair_with_baselines()
        return Findings(outcomes, list(zip(self._study.curves, values, strict=True)))

    def _number(self, point: Point, call: Call) -> Evaluation:
        return Evaluation("number", point, self._streams[id(point)], (call,))

    def _sample(self, routes: Routes) -> LossSample:
        chosen = self._selections[routes]
        return routes.sample(chosen.theta, chosen.tuning, "main")

    def _outcome(self, routes: Routes) -> Finding:
        if routes not in self._outcomes:
            cell = routes.cell
            bounds = [self._number(cell.point, call) for call in cell.bounds]
            values, outcome = both(lambda: self._ledger.answers(bounds), lambda: self._risk(routes))
            outcome.lower_bound = max(values, default=None)
            self._outcomes[routes] = outcome
        return self._outcomes[routes]

    def _select(self, routes: Routes) -> Selection:
        if routes not in self._selections:
            before = len(self._ledger.wanted)
            try:
                self._selections[routes] = select(routes)
            except Pending:
                if len(self._ledger.wanted) > before:
                    pilot, _ = next(reversed(self._ledger.wanted.values()))
                    self._ledger.foreseen.append((pilot, routes.cell.replicates.least))
                raise
        return self._selections[routes]

    def _risk(self, routes: Routes) -> Finding:
        cell, chosen = routes.cell, self._select(routes)
        exact, sample = both(
            lambda: routes.exact(chosen.theta, chosen.tuning),
            lambda: self._sample(routes) if cell.simulate else None,
        )
        risk = measure(routes, sample) if sample else exact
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
            failed=self._failed(
                [Entrant(chosen.theta, chosen.tuning, risk, sample), *chosen.thetas]
            ),
            notes=list(chosen.notes),
        )
        if sample:
            pace = self._ledger.store.pace(sample.key)
            outcome.path = "shortcut" if sample.shortcut else "full"
            outcome.sample = sample.key
            outcome.seconds = pace.own if pace else None
            outcome.notes += _precision_notes(routes, risk)
        return outcome

    def _failed(self, entrants: Sequence[Entrant]) -> list[Failed]:
        return [
            Failed(
                failure, count, first, each.sample.source.phase, each.theta.label, each.tuning.label
            )
            for each in entrants
            if each.sample and each.risk.failures
            for failure, (count, first) in self._ledger.store.failures(
                each.sample.key, each.risk.replicates
            ).items()
        ]

    def _pair_with_baselines(self) -> None:
        baselines: dict[tuple[int, str], Routes] = {}
        for routes in self.routes:
            first = baselines.setdefault((id(routes.cell.point), routes.cell.loss), routes)
            ours, theirs = self._outcomes[routes], self._outcomes[first]
            if first is routes or routes.cell.summary != first.cell.summary:
                continue
            ours.baseline = theirs
            if ours.path == theirs.path == "full" and not ours.risk.failures + theirs.risk.failures:
                ours.paired = self._ledger.contrast(
                    (self._sample(routes), ours.risk),
                    (self._sample(first), theirs.risk),
                    routes.cell.summary,
                )

    def _check_shortcut(self, users: list[Routes]) -> None:
        """Run the full data at the cheapest of the grid points that take one shortcut."""
        sizes = {routes: self._declared_size(routes) for routes in users}
        routes = min(users, key=lambda each: (sizes[each], _extremeness(each.cell.point)))
        outcome, sample = self._outcomes[routes], self._sample(routes)
        full = replace(sample, source=replace(sample.source, phase="check"), shortcut=None)
        numbers = sizes[routes]
        if not routes.cell.model.function.marked("data_size"):
            question = Evaluation("size", routes.cell.point, routes.stream, (), full.source)
            [numbers] = self._ledger.answers([question])
        count = self._affordable(routes, full, numbers) if numbers <= _CHECK_MOST_NUMBERS else 0
        if not count:
            outcome.full_run = FullRun(None, "the full data cost too much at its cheapest point")
            return
        [risk] = self._ledger.risks([full], count, routes.cell.summary)
        errors = self._ledger.store.failures(full.key, count) if risk.failures else {}
        outcome.full_run = FullRun(risk, next((failure.message for failure in errors), ""))

    def _declared_size(self, routes: Routes) -> float:
        chosen = self._selections[routes]
        return routes.route(chosen.theta, chosen.tuning).get("numbers") or math.inf

    def _affordable(self, routes: Routes, full: LossSample, numbers: float) -> int:
        """The clock decides only for slow estimators, and once: the store keeps its decision."""
        key, (least, most) = digest("check", full.key), _CHECK_REPLICATES
        if self._ledger.recall(key) is None:
            self._ledger.risks([full], 4, routes.cell.summary)
            pace = self._ledger.store.pace(full.key)
            seconds = pace.data + pace.own + 1e-9 if pace else math.inf
            count = max(least, min(most, _CHECK_NUMBERS / numbers, _CHECK_SECONDS[0] / seconds))
            self._ledger.remember(key, int(count) if count * seconds <= _CHECK_SECONDS[1] else 0)
        return self._ledger.recall(key)


def _extremeness(point: Point) -> float:
    """With no declared size, the cheapest point is likeliest to have a small n or a large sigma."""
    return sum(abs(math.log(v)) for v in point.values() if isinstance(v, int | float) and v > 0)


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
