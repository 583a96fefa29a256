"""`settle`, and the axis that its `up_to` extends."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from simstudy._core.study import is_number, show
from simstudy.config import keys
from simstudy.config.design import StudyDesign
from simstudy.config.grid import tidy
from simstudy.config.scope import Scope
from simstudy.config.settings import Settings
from simstudy.config.tree import Node

_LEAST_STEP = 1.5
_LEAST_LAST_STEP = 1.2  # To `up_to` itself.
_MOST_STEPS = 16


def read(
    node: Node | None, constants: Scope, variables: tuple[str, ...]
) -> tuple[bool, Node | None]:
    """Return whether to settle, and `up_to`."""
    if node is None:
        return False, None
    for name in sorted(constants.names.behind(node, variables)):
        raise node.error(f"this holds for the whole study, and cannot depend on {name!r}.")
    if isinstance(node.value, dict):
        return True, node.mapping(keys.SETTLE).get("up_to")
    if not isinstance(node.value, str) or is_number(constants.value(node)):
        raise node.error("expected `true`, or how far the grid may grow, as in {up_to: 1e6}.")
    return constants.holds(node), None


def open_axis(claims: Sequence[Settings], design: StudyDesign) -> tuple[str, str]:
    """Return the axis behind the first `along` term, or else why none can be extended."""
    names = sorted(set().union(*(settings.behind_first_term for settings in claims)))
    if len(names) != 1:
        found = " and ".join(names) or "none"
        return "", f"it extends the one axis behind the first `along` term, but there is {found}."
    [name] = names
    if name in design.names.unseen:
        return "", f"{name!r} is a `within` axis, which the data must cover; list more values."
    if name not in design.axes:
        return "", f"{name!r} comes from `cases`; it extends only an axis of `grid`."
    values = {point[name] for point in design.scopes}
    if design.axes[name].has("levels") or not all(is_number(v) and v > 0 for v in values):
        return "", f"it extends only an axis of positive numbers, which {name!r} is not."
    return (
        (name, "") if len(values) > 1 else ("", f"it needs two values of {name!r} to go on from.")
    )


def refuse_short(node: Node, up_to: float, name: str, values: Sequence[float]) -> None:
    end = _in_order(values)[-1]
    if (up_to - end) * (end - _in_order(values)[0]) < 0:
        raise node.error(f"the grid reaches {name} = {show(end)} already; give a value beyond it.")


def further_values(up_to: float, values: Sequence[Any]) -> list[Any]:
    """Go on by the axis's last ratio, or by a power of it, so that powers of 2 stay such."""
    if len(values) < 2 or not all(is_number(value) and value > 0 for value in values):
        return []
    *_, before, end = _in_order(values)
    ratio = math.log(end / before)
    way = (math.log(up_to) - math.log(end)) * math.copysign(1, ratio)
    step = abs(ratio) * math.ceil(max(math.log(_LEAST_STEP), way / _MOST_STEPS) / abs(ratio) - 1e-9)
    count = math.floor(way / step + 1e-9)
    further = [end * math.exp(math.copysign(step * (i + 1), ratio)) for i in range(count)]
    if way - step * max(count, 0) > math.log(_LEAST_LAST_STEP):
        further.append(up_to)
    elif further:
        further[-1] = up_to
    is_whole = all(isinstance(value, int) for value in values)
    return [round(v) if is_whole and v < 2**53 else v for v in map(tidy, further)]


def _in_order(values: Sequence[float]) -> list[float]:
    """An axis is followed away from 1."""
    return sorted(values, reverse=math.log(min(values)) + math.log(max(values)) < -1e-9)
