"""What the run says of its checks."""

from __future__ import annotations

from simstudy._core.study import Call, Point, show_values
from simstudy._engine.trust.comparing import Difference
from simstudy._engine.trust.rechecking import Rechecked

_WAY_OUT = "If that is meant, add `repeatable: false` to its block."


def does_not_repeat(difference: Difference) -> str:
    names = " or ".join(f"{c.function.name} ({role})" for role, c in difference.suspects.items())
    at = f" at {difference.where}" * bool(difference.where)
    return (
        f"{names} gave another result{at} when it was computed again. The likely causes are a "
        "generator that simstudy cannot seed (draw from `rng` instead), state that is kept between "
        "calls, such as a warm start or a global, the order of a set, or a setting that only one "
        f"process has. {_WAY_OUT}"
    )


def repeats(model: Call, point: Point) -> str:
    at = f" at {show_values(point)}" * bool(point)
    return (
        f"{model.function.name} (the model) gives the same data again and again{at}, so the "
        "standard errors mean nothing. It may set a seed of its own: draw from `rng` instead. "
        f"{_WAY_OUT}"
    )


def summary(
    of_old: list[Rechecked], of_new: Rechecked, inputs: int, excused: list[str], redone: list[str]
) -> str:
    every = [*of_old, of_new]
    old, new = sum(each.results for each in of_old), of_new.results
    counts = " and ".join(f"{n:,} {kind}" for n, kind in ((old, "stored"), (new, "new")) if n)
    where = ", in this process" * any(each.was_in_this_process for each in every)
    parts = {
        f"computed {counts} result{'s' * (old + new != 1)} again{where}": old + new,
        f"watched {inputs:,} input{'s' * (inputs != 1)}": inputs,
        f"{', '.join(excused)} need not repeat": len(excused),
        "results from another kind of processor were not checked": sum(
            each.from_other_machines for each in every
        ),
        "some results could not be computed again": any(each.could_not_run for each in every),
        **{f"{cause}, so what rests on it was redone": 1 for cause in redone[:5]},
    }
    said = [text for text, count in parts.items() if count]
    return f"Checks: {'; '.join(said)}." if said else ""
