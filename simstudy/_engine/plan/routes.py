"""The ways to one risk: its exact value, a shortcut, or the full data."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Literal

from simstudy._core.declare import Declaration, declared_for
from simstudy._core.errors import StudyError
from simstudy._core.findings import Estimate
from simstudy._core.study import Call, Cell, Choice, Point, show_values
from simstudy._engine.dispatch.machine import BYTES_PER_NUMBER, show_bytes, total_memory
from simstudy._engine.plan.ledger import Ledger
from simstudy._engine.plan.matching import matched
from simstudy._engine.summaries import MIN_GROUPS, root_of
from simstudy._engine.work import Evaluation, LossSample, Shortcut, Source, stream_of

_ALWAYS_FITS = 10**6


@dataclass(frozen=True)
class Options:
    shortcuts: bool = True
    exact: bool = True


class Routes:
    """Answers for one cell. Its methods raise `Pending` until the ledger has what they need."""

    def __init__(self, cell: Cell, seed: int, ledger: Ledger, options: Options) -> None:
        self.cell, self.ledger, self._options, self._seed = cell, ledger, options, seed
        self.stream = stream_of(seed, cell.grid_point)
        self.largest_replicate = 0.0  # In bytes, of those that are drawn in full.
        self.searches: dict[str, Any] = {}  # Under way or finished, so that no round repeats one.
        self.unmatched: dict[str, None] = {}  # Why a user's declaration was not used.
        self._known: dict[tuple[Any, ...], Any] = {}

    def _source(self, theta: Choice) -> Source:
        cell = self.cell
        is_trial = cell.tried_value is not None
        point = cell.point if is_trial else cell.grid_point
        return Source(point, self.stream, theta.call, cell.model, "main", cell.timeout, is_trial)

    def _position(self, tuning: Choice) -> int:
        if not tuning.call.within:
            return 0
        picked = {name: tuning.values[name] for name in self.cell.tunings.picked}
        return tuning.call.position_of({**self.cell.point, **picked})

    def _declared(self, kind: str, theta: Choice, tuning: Choice) -> list[tuple[Declaration, Call]]:
        """Both kinds promise only the mean of the loss, for a fixed theta, and know of no step."""
        cell, loss = self.cell, self.cell.loss_at(tuning.values)
        if "rng" in theta.call.wants or cell.summary.kind not in ("mean", "root"):
            return []
        if cell.summary.law and kind == "shortcut":
            return []
        calls = {"model": cell.model, "estimator": tuning.call, "loss": loss}
        found = [
            each
            for each in declared_for(*(call.function.target for call in calls.values()))
            if each.kind == kind and not (tuning.call.steps or loss.steps)
            if (not cell.estimand if each.loss else "data" not in loss.wants)
        ]
        # One that draws the losses is faster than one that draws the estimates.
        pairs = [(each, matched(each, calls)) for each in sorted(found, key=lambda e: not e.loss)]
        for each, reason in pairs:
            if isinstance(reason, str) and not loss.function.companion(each.function).is_builtin:
                self.unmatched[f"{reason}."] = None
        return [(each, call) for each, call in pairs if isinstance(call, Call)]

    def _ask(
        self, kind: Literal["exact", "route"], theta: Choice, tuning: Choice
    ) -> tuple[list[tuple[Declaration, Call]], dict[str, Any]]:
        """Return the declarations that may apply, and a worker's answer on which one does."""
        key = kind, theta.call.key, tuning.call.key, self._position(tuning)
        if key not in self._known:
            if kind == "exact":
                wanted, sized = self._options.exact or not self.cell.simulate, False
            else:
                wanted, sized = self._options.shortcuts, self.declares_size(theta)
            declares = "exact" if kind == "exact" else "shortcut"
            declared = self._declared(declares, theta, tuning) if wanted else []
            calls, source = tuple(call for _, call in declared), self._source(theta)
            question = Evaluation(kind, source.point, self.stream, calls, source)
            self._known[key] = declared, question if calls or sized else None
        declared, question = self._known[key]
        return declared, self.ledger.answers([question])[0] if question else {"reasons": []}

    def truth(self, theta: Choice) -> float | None:
        """Return the estimand's value at a fixed theta. Equal thetas share a computed one."""
        estimand, source = self.cell.estimand, self._source(theta)
        if estimand is None or "rng" in theta.call.wants:
            return None
        question = Evaluation("truth", source.point, self.stream, (), source, estimand)
        if estimand.call:
            [identity] = self.ledger.answers([replace(question, kind="identity", estimand=None)])
            stream = stream_of(self._seed, Point({"estimand": estimand.label}))
            question = replace(question, stream=stream, calls=(estimand.call,), identity=identity)
        return self.ledger.answers([question])[0]["truth"]

    def declares_size(self, theta: Choice) -> bool:
        return bool(self.cell.model.function.marked("data_size")) and "rng" not in theta.call.wants

    def exact(self, theta: Choice, tuning: Choice) -> Estimate | None:
        _, answer = self._ask("exact", theta, tuning)
        if "risks" in answer:
            risk = Estimate(answer["risks"][self._position(tuning)])
            return root_of(risk) if self.cell.summary.kind == "root" else risk
        if not self.cell.simulate:
            raise StudyError(
                tuning.call.place,
                f"`simulate` asks for the exact risk at {show_values(self.cell.point)}, but none "
                f"is known.{_sentences([*self.unmatched, *answer['reasons']])} "
                "Leave the estimator out there with `where`.",
            )
        return None

    def route(self, theta: Choice, tuning: Choice) -> dict[str, Any]:
        return self._ask("route", theta, tuning)[1]

    def sample(self, theta: Choice, tuning: Choice, phase: str) -> LossSample:
        cell, position_in_curve = self.cell, self._position(tuning)
        key = phase, theta.call.key, tuning.call.key, position_in_curve
        if key not in self._known:
            truth = self.truth(theta) if cell.estimand and cell.estimand.call else None
            route, shortcut = self.route(theta, tuning), None
            for position, group in route.get("shortcuts", []):
                if group == 1 or self.cell.replicates.least >= MIN_GROUPS * group:
                    declaration, call = self._ask("route", theta, tuning)[0][position]
                    shortcut = Shortcut(call, declaration.loss is not None, group)
                    break
            else:
                self._refuse_oversized(route)
            keep = cell.keep.shortcut * (not shortcut.gives_losses) if shortcut else cell.keep.full
            self._known[key] = LossSample(
                source=replace(self._source(theta), phase=phase),
                estimator=tuning.call,
                loss=cell.loss_at(tuning.values),
                labels=(cell.estimator, cell.loss),
                shortcut=shortcut,
                position=position_in_curve,
                estimand=cell.estimand,
                truth=truth,
                keep=keep,
                loss_timeout=cell.loss_timeout,
                allowed_failures=cell.allowed_failures,
            )
        return self._known[key]

    def _refuse_oversized(self, route: dict[str, Any]) -> None:
        if "refusal" in route:
            raise StudyError(self.cell.model.place, route["refusal"])
        size = (route.get("numbers") or 0) * BYTES_PER_NUMBER
        self.largest_replicate = max(self.largest_replicate, size)
        if size > _ALWAYS_FITS and size > total_memory():
            raise StudyError(
                self.cell.model.place,
                f"one replicate for {self.cell.estimator!r} at {show_values(self.cell.point)} "
                f"needs about {show_bytes(size)}, and there is {show_bytes(total_memory())} of "
                f"memory.{_sentences(route['reasons'])} Use a smaller grid, or `where` in its "
                "block.",
            )


def _sentences(reasons: list[str]) -> str:
    return "".join(f" {reason.rstrip('.')}." for reason in reasons)
