"""Each distinct error once: the function that it is charged to, its count and its denominator."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

from simstudy._core.findings import Failed, Finding
from simstudy._core.lists import grouped
from simstudy._core.records import Fault
from simstudy._core.study import Cell, show


def faults_of(outcomes: Sequence[Finding]) -> list[Fault]:
    """Count the replicates behind the reported risks, or the pilots' if only they met an error."""
    struck = grouped(
        ((_charged(failed.failure.role, outcome.cell), failed.failure.signature), (outcome, failed))
        for outcome in outcomes
        for failed in outcome.failed
    )
    faults, tried = [], dict[tuple[str, bool], int]()
    for (function, _), every in struck.items():
        counted = [(o, failed) for o, failed in every if failed.phase != "pilot"] or every
        outcome, first = counted[0]
        role, in_pilot = first.failure.role, first.phase == "pilot"
        if (function, in_pilot) not in tried:
            tried[function, in_pilot] = _total(_tried(outcomes, role, function, in_pilot))
        count = _total((_sequence(role, o, each.theta), each.count) for o, each in counted)
        fault = Fault(
            outcome.cell.estimator, first.failure.message, first.failure.traceback, count,
            _replay(outcome.cell, first), function, tried[function, in_pilot], in_pilot,
            is_allowed=all(failed.is_allowed for _, failed in every),
        )  # fmt: skip
        faults.append(fault)
    return faults


def _charged(role: str, cell: Cell) -> str:
    """Name the function that has this role in a cell, or return "" if the cell has none."""
    if role == "the estimator":
        return cell.estimator
    if role == "the shortcut":
        return f"the shortcut of {cell.estimator}"
    if role == "the loss":
        return f"the loss {cell.loss} of {cell.estimator}"
    if role == "the model":  # An estimator may have a model of its own.
        return f"the model {cell.model.function.name}".removesuffix(" <lambda>")
    if role.startswith("the step "):
        calls = (*cell.tunings.choices[0].call.chain, *cell.loss_call.chain)
        return role * any(role == f"the step {s.label}" for c in calls for s in c.steps.values())
    return role


def _sequence(role: str, outcome: Finding, theta: str) -> Hashable:
    """Equal for the risks whose replicates one call of the function in this role serves."""
    cell = outcome.cell
    data = cell.grid_point, cell.tried_value, theta, None if role == "theta" else cell.model.key
    if role not in ("the estimator", "the shortcut", "the loss"):
        return data
    tuning = [v for name, v in outcome.tuning.values.items() if name not in cell.tunings.picked]
    return data, repr(tuning)


def _tried(
    outcomes: Sequence[Finding], role: str, function: str, in_pilot: bool
) -> Iterator[tuple[Hashable, int]]:
    for outcome in outcomes:
        is_skipped = outcome.path == "shortcut" and role == "the model"
        if not is_skipped and _charged(role, outcome.cell) == function:
            for theta in outcome.thetas if in_pilot else [outcome.theta]:
                yield _sequence(role, outcome, theta.label), theta.risk.replicates


def _total(counts: Iterator[tuple[Hashable, int]]) -> int:
    """The risks of one sequence all use its first replicates, so the largest count has them all."""
    most: dict[Hashable, int] = {}
    for sequence, count in counts:
        most[sequence] = max(count, most.get(sequence, 0))
    return sum(most.values())


def _replay(cell: Cell, failed: Failed) -> list[str]:
    return replay_options(cell.point, cell.estimator, cell.loss, failed)


def replay_options(
    point: Mapping[str, Any], estimator: str, loss: str, failed: Failed
) -> list[str]:
    options = {"--estimator": estimator, "--loss": loss}
    options |= {"--theta": failed.theta, "--tuning": failed.tuning}
    replay = [f"--at={name}={_typed(value)}" for name, value in point.items()]
    replay += [f"{option}={value}" for option, value in options.items() if value]
    return [*replay, f"--replicate={failed.first}", *["--pilot"] * (failed.phase == "pilot")]


def _typed(value: Any) -> str:
    return repr(value) if isinstance(value, float) else show(value)
