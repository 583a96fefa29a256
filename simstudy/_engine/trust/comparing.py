"""Whether a second computation agrees with the stored one, and whose fault it is if not."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy._core.study import Call, show_values
from simstudy._engine.store.replicates import Store
from simstudy._engine.summaries import mean_of
from simstudy._engine.trust.sampling import StoredFit
from simstudy._engine.work import Evaluation, Losses, LossSample, Probe, Sketch, Sketches

_OF_THE_SPREAD = 1e-3  # A solver's own tolerance may move a result by this share.
_ROUNDING = 1e-7
_LEAST_LOSS = 1e-26  # The square of a rounding error.
# A step, or theta, may hold a timing. They tell who is at fault once a later stage differs.
TELLING = ("the model", "the estimator")


@dataclass(frozen=True)
class Difference:
    suspects: dict[str, Call]  # By role.
    where: str
    has_recovered: bool = False  # A stored failure did not recur.


def difference_in(
    fit: StoredFit, index: int, losses: dict[str, float], sketches: Sketches
) -> Difference | None:
    where = ", ".join(
        filter(None, (show_values(fit.samples[0].source.point), f"replicate {index}"))
    )
    before = fit.probes[index].sketches if index in fit.probes else {}
    moved = moved_roles(before, sketches, fit.probes.values())
    for sample in fit.samples:
        roles = [*takewhile(lambda role: sample.calls[role].is_repeatable, sample.calls)]  # noqa: B023
        stored, now = fit.ledger.store.loss_at(sample.key, index), losses[sample.key]
        is_compared = stored is not None and len(roles) == len(sample.calls)
        if is_compared and stored != stored and now == now:
            if not fit.is_new:
                return Difference(sample.users_calls, where, has_recovered=True)
        elif moved.intersection(roles, TELLING) or (
            is_compared and _differs(fit, sample, stored, now)
        ):
            return Difference(_suspects(sample, roles, moved, before if sketches else {}), where)
    return None


def moved_roles(before: Sketches, now: Sketches, probes: Collection[Probe]) -> set[str]:
    """Return the roles whose results differ. The probes of their fit show what is a difference."""
    return {
        role
        for role in before.keys() & now.keys()
        if _moved(before[role], now[role], [probe.sketches.get(role, []) for probe in probes])
    }


def _moved(before: Sketch, now: Sketch, others: list[Sketch]) -> bool:
    if len(before) != len(now):
        return True
    for part, ((old, scale), (new, _)) in enumerate(zip(before, now, strict=True)):
        values = [sketch[part][0] for sketch in others if len(sketch) == len(before)]
        if abs(old - new) > _ROUNDING * scale + _OF_THE_SPREAD * (max(values) - min(values)):
            return True
    return False


def _differs(fit: StoredFit, sample: LossSample, stored: Any, now: float) -> bool:
    if math.isnan(stored) or math.isnan(now):
        return math.isnan(stored) != math.isnan(now)
    return bool(losses_differ(np.array([stored]), np.array([now]), fit.ledger.store, sample.key)[0])


def losses_differ(stored: Losses, now: Losses, store: Store, sample: str) -> NDArray[np.bool_]:
    """Compare the replicates that succeeded both times, by the spread of the stored sample."""
    gaps = abs(stored - now)
    differ = gaps > np.maximum(1e-9 * np.maximum(abs(stored), abs(now)), _LEAST_LOSS)
    if differ.any():
        first = mean_of([store.first_losses(sample, 1000)])
        differ &= ~(gaps <= _OF_THE_SPREAD * first.se * math.sqrt(first.replicates))
    return differ


def _suspects(
    sample: LossSample, roles: list[str], moved: set[str], before: Sketches
) -> dict[str, Call]:
    """Return the first stage that differs, and those before it whose sketches show nothing."""
    users, found = sample.users_calls, {}
    for role in roles:
        if role in users and (role in moved or not before.get(role)):
            found[role] = users[role]
        if role in moved:
            break
    # A built-in that differs was given something else by the last of the user's functions.
    return found or dict(
        ([each for each in users.items() if each[0] in roles] or [*users.items()])[-1:]
    )


def difference_in_answer(question: Evaluation, stored: Any, now: Any) -> Difference | None:
    if answers_agree(stored, now):
        return None
    calls = {"its block": question.calls[0]}
    if question.source and not question.source.theta.function.is_builtin:
        calls["theta"] = question.source.theta
    return Difference(calls, show_values(question.point))


def answers_agree(first: Any, second: Any) -> bool:
    if isinstance(first, dict) and isinstance(second, dict):
        return all(answers_agree(first.get(name), second.get(name)) for name in ("risks", "truth"))
    if isinstance(first, list) and isinstance(second, list):
        return all(map(answers_agree, first, second))
    is_number = isinstance(first, float) and isinstance(second, float)
    return (
        math.isclose(first, second, rel_tol=1e-6, abs_tol=_LEAST_LOSS)
        if is_number
        else first == second
    )
