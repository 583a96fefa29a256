"""Whether a shortcut or an exact risk names all that matters, and its arguments if it does."""

from __future__ import annotations

from inspect import Parameter
from typing import Any

from simstudy._core.declare import Declaration
from simstudy._core.errors import StudyError
from simstudy._core.study import Call


def matched(declaration: Declaration, calls: dict[str, Call]) -> Call | str:
    """Return the declared function's call, or why it would ignore or confuse an argument."""
    estimator = calls["estimator"]
    function = estimator.function.companion(declaration.function)
    parameters = list(function.parameters.values())[1:]
    names = {parameter.name for parameter in parameters}
    takes_any = any(parameter.kind == Parameter.VAR_KEYWORD for parameter in parameters)
    arguments: dict[str, Any] = {
        role: calls[role].function for role in names & {"estimator", "loss"}
    }
    for role, call in calls.items():
        if role == "loss" and declaration.loss is None:
            continue
        defaults = {n: v for n, v in call.function.defaults.items() if n not in call.wants}
        for name, value in (defaults | dict(call.arguments)).items():
            if role == "loss" and name in estimator.within and name in arguments:
                continue  # It gets the estimator's list of all values.
            asked = f"{role}_{name}" if f"{role}_{name}" in names else name
            if asked in names or takes_any:
                if not _same(arguments.setdefault(asked, value), value):
                    return f"{function.name} does not apply: two functions differ in {name!r}"
            elif name not in defaults or not _same(defaults[name], value):
                return f"{function.name} does not apply: it does not name the {role}'s {name!r}"
    for parameter in parameters:
        if (
            parameter.name not in arguments
            and parameter.default is Parameter.empty
            and parameter.kind != Parameter.VAR_KEYWORD
        ):
            raise StudyError(
                estimator.place,
                f"{function.name} asks for {parameter.name!r}, which is no parameter of the "
                "model, the estimator or the loss that it is declared for.",
            )
    return Call(function, arguments, estimator.place, within=estimator.within)


def _same(first: Any, second: Any) -> bool:
    return first is second or (first == second) is True
