"""The ways to one risk: its exact value, a shortcut, or the full data."""

from __future__ import annotations

from dataclasses import dataclass, replace
from inspect import Parameter
from typing import Any, Literal

from simstudy._core.declare import Declaration, declared_for
from simstudy._core.errors import StudyError
from simstudy._core.findings import Estimate
from simstudy._core.study import Call, Cell, Choice, show_values
from simstudy._engine.dispatch.machine import BYTES_PER_NUMBER, show_bytes, total_memory
from simstudy._engine.plan.ledger import Ledger
from simstudy._engine.summaries import MIN_GROUPS, root_of
from simstudy._engine.work import Evaluation, LossSample, Shortcut, Source

_ALWAYS_FITS = 10**6


@dataclass(frozen=True)
class Options:
    shortcuts: bool = True
    exact: bool = True


class Routes:
    """Answers for one cell. Its methods raise `Pending` until the ledger has what they need."""

    def __init__(self, cell: Cell, stream: str, ledger: Ledger, options: Options) -> None:
        self.cell, self.stream, self.ledger, self._options = cell, stream, ledger, options
        self.largest_replicate = 0.0  # In bytes, of those that are drawn in full.
        self.searches: dict[str, Any] = {}  # Under way or finished, so that no round repeats one.
        self._known: dict[tuple[str, str, str], Any] = {}

    def _source(self, theta: Choice) -> Source:
        return Source(self.cell.point, self.stream, theta.call, self.cell.model)

    def _declared(self, kind: str, theta: Choice, tuning: Choice) -> list[tuple[Declaration, Call]]:
        """Both kinds promise only the mean of the loss, and only for a fixed theta."""
        if "rng" in theta.call.wants or self.cell.summary.kind not in ("mean", "root"):
            return []
        calls = {"model": self.cell.model, "estimator": tuning.call, "loss": self.cell.loss_call}
        found = declared_for(*(call.function.target for call in calls.values()))
        if "data" in self.cell.loss_call.wants:
            found = [each for each in found if each.loss]
        # One that draws the losses is faster than one that draws the estimates.
        found = sorted(
            (each for each in found if each.kind == kind), key=lambda each: not each.loss
        )
        return [(each, call) for each in found if (call := _matched(each, calls))]

    def _ask(
        self, kind: Literal["exact", "route"], theta: Choice, tuning: Choice
    ) -> tuple[list[tuple[Declaration, Call]], dict[str, Any]]:
        """Return the declarations that may apply, and a worker's answer on which one does."""
        key = kind, theta.call.key, tuning.call.key
        if key not in self._known:
            if kind == "exact":
                wanted, sized = self._options.exact or not self.cell.simulate, False
            else:
                wanted, sized = self._options.shortcuts, self.declares_size(theta)
            declares = "exact" if kind == "exact" else "shortcut"
            declared = self._declared(declares, theta, tuning) if wanted else []
            calls = tuple(call for _, call in declared)
            question = Evaluation(kind, self.cell.point, self.stream, calls, self._source(theta))
            self._known[key] = declared, question if calls or sized else None
        declared, question = self._known[key]
        return declared, self.ledger.answers([question])[0] if question else {"reasons": []}

    def declares_size(self, theta: Choice) -> bool:
        return bool(self.cell.model.function.marked("data_size")) and "rng" not in theta.call.wants

    def exact(self, theta: Choice, tuning: Choice) -> Estimate | None:
        _, answer = self._ask("exact", theta, tuning)
        if "risk" in answer:
            risk = Estimate(answer["risk"])
            return root_of(risk) if self.cell.summary.kind == "root" else risk
        if not self.cell.simulate:
            raise StudyError(
                tuning.call.place,
                f"`simulate` asks for the exact risk at {show_values(self.cell.point)}, but none "
                f"is known.{_sentences(answer['reasons'])} "
                "Leave the estimator out there with `where`.",
            )
        return None

    def route(self, theta: Choice, tuning: Choice) -> dict[str, Any]:
        return self._ask("route", theta, tuning)[1]

    def sample(self, theta: Choice, tuning: Choice, phase: str) -> LossSample:
        key = phase, theta.call.key, tuning.call.key
        if key not in self._known:
            route, shortcut = self.route(theta, tuning), None
            for position, group in route.get("shortcuts", []):
                if group == 1 or self.cell.replicates.least >= MIN_GROUPS * group:
                    declaration, call = self._ask("route", theta, tuning)[0][position]
                    shortcut = Shortcut(call, declaration.loss is not None, group)
                    break
            else:
                self._refuse_oversized(route)
            source, labels = (
                replace(self._source(theta), phase=phase),
                (self.cell.estimator, self.cell.loss),
            )
            self._known[key] = LossSample(
                source, tuning.call, self.cell.loss_call, labels, shortcut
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


def _matched(declaration: Declaration, calls: dict[str, Call]) -> Call | None:
    """Fill a declared function's parameters, unless it would ignore or confuse an argument."""
    function = calls["estimator"].function.companion(declaration.function)
    parameters = list(function.parameters.values())[1:]
    names = {parameter.name for parameter in parameters}
    arguments: dict[str, Any] = {
        role: calls[role].function for role in names & {"estimator", "loss"}
    }
    for role, call in calls.items():
        if role == "loss" and declaration.loss is None:
            continue
        defaults = {n: v for n, v in call.function.defaults.items() if n not in call.wants}
        for name, value in (defaults | dict(call.arguments)).items():
            asked = f"{role}_{name}" if f"{role}_{name}" in names else name
            if asked in names:
                if not _same(arguments.setdefault(asked, value), value):
                    return None
            elif (
                name in defaults and not _same(defaults[name], value)
            ) or name not in call.function.parameters:
                return None
    for parameter in parameters:
        if (
            parameter.name not in arguments
            and parameter.default is Parameter.empty
            and parameter.kind != Parameter.VAR_KEYWORD
        ):
            raise StudyError(
                calls["estimator"].place,
                f"{function.name} asks for {parameter.name!r}, which is no parameter of the "
                "model, the estimator or the loss that it is declared for.",
            )
    return Call(function, arguments, calls["estimator"].place)


def _same(first: Any, second: Any) -> bool:
    return first is second or (first == second) is True
