"""Answering the questions that need no replicates: bounds, exact risks, routes and truths."""

from __future__ import annotations

import math
import numbers
from typing import Any

from simstudy._core.declare import NotApplicable, Sampler
from simstudy._core.errors import StudyError
from simstudy._core.fields import truth_of
from simstudy._core.study import Call
from simstudy._engine.execute.callers import evaluate_once, fixed_theta
from simstudy._engine.execute.curves import along_curve
from simstudy._engine.execute.data import DataSets
from simstudy._engine.execute.failures import refusing
from simstudy._engine.execute.repeats import examine_model
from simstudy._engine.work import Evaluation, Source
from simstudy._usercode.copying import private
from simstudy._usercode.fingerprint import Fingerprint


def answer(evaluation: Evaluation) -> Any:
    point, stream, source = evaluation.point, evaluation.stream, evaluation.source
    if source is None:
        call = evaluation.calls[0]
        return _number(evaluate_once(call, point, stream), call, evaluation)
    if evaluation.kind == "size":
        return min(DataSets(source).numbers, 1e300)
    if evaluation.kind == "repeats":
        return examine_model(source)
    theta = fixed_theta(source.theta, point, source.stream).value
    if evaluation.kind == "identity":
        return Fingerprint(theta).digest
    if evaluation.kind == "truth":
        return {"truth": _truth(evaluation, source, theta)}
    return _declared(evaluation, source, theta)


def _of_theta(call: Call, evaluation: Evaluation, theta: Any) -> Any:
    own = theta if call.function.is_builtin else private(theta, thaw=True)
    return evaluate_once(call, evaluation.point, evaluation.stream, own)


def _truth(evaluation: Evaluation, source: Source, theta: Any) -> float | None:
    """An entry of theta may be anything, and is shown only if it is a number."""
    assert evaluation.estimand
    if call := evaluation.estimand.call:
        return _number(_of_theta(call, evaluation, theta), call, evaluation)
    with refusing(source.theta, evaluation.point):
        truth = truth_of(theta, evaluation.estimand.label, evaluation.estimand.is_only)
    return float(truth) if isinstance(truth, numbers.Real) and math.isfinite(truth) else None


def _declared(evaluation: Evaluation, source: Source, theta: Any) -> dict[str, Any]:
    """Find which of the exact risks or shortcuts apply."""
    found: dict[str, Any] = {"reasons": []}
    for position, call in enumerate(evaluation.calls):
        try:
            returned = _of_theta(call, evaluation, theta)
        except NotApplicable as reason:
            found["reasons"].append(f"{call.function.name} does not apply: {reason}")
            continue
        if evaluation.kind == "exact":
            with refusing(call, evaluation.point):
                curve = along_curve(returned, call.within, batched=False)
            return {"risks": [_number(risk, call, evaluation) for risk in curve]}
        if not isinstance(returned, Sampler):
            raise StudyError(
                call.place, f"the shortcut {call.function.name} must return a Sampler."
            )
        found.setdefault("shortcuts", []).append((position, returned.group))
        if returned.group == 1:  # One with groups needs enough replicates, so a later may serve.
            break
    if evaluation.kind == "route":
        try:
            found["numbers"] = DataSets(source).declared_numbers()
        except StudyError as refusal:  # It matters only if the full data are drawn.
            found["refusal"] = refusal.cause
    return found


def _number(value: Any, call: Call, evaluation: Evaluation) -> float:
    with refusing(call, evaluation.point):
        if getattr(value, "size", None) == 1:
            value = value.item()
        if not isinstance(value, numbers.Real) or not math.isfinite(value):
            raise ValueError(f"it must return one finite number, not {value!r:.60}")
    return float(value)
