"""Where each variable goes in a figure. The design decides what the `figure` key leaves open."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from simstudy._core.records import MANY_VALUES, Values
from simstudy._report.factors import Observation, count, is_numeric

_MOST_PANELS = 16  # Past these, nested loops show the settings better.
_MOST_COLUMNS = 4
_MOST_LINES = 8
_FEWEST_IN_A_CURVE = 5


@dataclass
class Arrangement:
    """`axis` is x with what moves in step with it, or the two sides of a map, or the loops."""

    kind: str  # lines, map or loops
    axis: list[str]
    lines: list[str] = field(default_factory=list)
    rows: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    wraps: bool = False  # Whether the panels may flow over several rows.

    @property
    def placed(self) -> list[str]:
        return [*self.axis, *self.lines, *self.rows, *self.columns]


def arrange(every: Sequence[Observation], variables: Sequence[str], keys: Values) -> Arrangement:
    """Place every variable that varies, so that no two risks share a spot."""
    lines, rows, columns = (list(keys.get(place, ())) for place in ("lines", "rows", "columns"))
    named = {*lines, *rows, *columns}
    free = [name for name in variables if name not in named and count(every, [name]) > 1]
    kind = next((kind for kind in ("map", "loops") if kind in keys), "lines")
    if axis := list(keys.get(kind if kind != "lines" else "x", ())):
        pass
    elif "lines" not in keys and (axis := _sides_of_a_map(every, free)):
        kind = "map"
    else:
        axis = _x_axis(every, free, variables) or ["estimator"] * ("estimator" not in named)
    chosen = _completed(Arrangement(kind, axis, lines, rows, columns), every, free, keys)
    is_open = kind == "lines" and not {"x", "rows", "columns"} & set(keys)
    if is_open and _is_crowded(chosen, every):
        # The variable with the most values runs fastest.
        loops = [name for name in free if name not in axis] + axis
        return _completed(
            Arrangement("loops", loops, list(keys.get("lines", ()))), every, free, keys
        )
    return chosen


def _sides_of_a_map(every: Sequence[Observation], free: list[str]) -> list[str]:
    many = [
        name for name in free if is_numeric(every, name) and count(every, [name]) >= MANY_VALUES
    ]
    sides = sorted(sorted(many, key=lambda name: -count(every, [name]))[:2], key=free.index)
    if len(sides) < 2:
        return []
    is_filled = 3 * count(every, sides) > count(every, sides[:1]) * count(every, sides[1:])
    return sides if is_filled else []


def _x_axis(every: Sequence[Observation], free: list[str], variables: Sequence[str]) -> list[str]:
    """Prefer the numeric variable with the most values, among those that make lines."""
    ranked = sorted(free, key=lambda name: (not is_numeric(every, name), -count(every, [name])))
    for name in ranked:
        axis = [name, *(n for n in free if n != name and _follows(every, n, [name], both=True))]
        others = [other for other in variables if other not in axis]
        if count(every, variables) >= 1.5 * count(every, others):
            return axis
    return free  # They are cases, with no variable that moves on its own.


def _follows(
    every: Sequence[Observation], name: str, others: list[str], *, both: bool = False
) -> bool:
    """Whether the others fix its value, and with `both` whether it fixes theirs too."""
    together = count(every, [*others, name])
    return together == count(every, others) and (not both or together == count(every, [name]))


def _completed(
    chosen: Arrangement, every: Sequence[Observation], free: list[str], keys: Values
) -> Arrangement:
    rest = [name for name in free if name not in chosen.placed]
    if chosen.kind == "loops":
        chosen.axis, rest = rest + chosen.axis, []
    elif chosen.kind == "lines" and len(chosen.axis) == 1:
        chosen.axis += [name for name in rest if _follows(every, name, chosen.axis)]
    # One that moves with a side of a map, as m/d does with m, says nothing more.
    rest = [n for n in rest if not any(_follows(every, n, [side]) for side in chosen.axis)]
    if "estimator" not in chosen.placed:
        if chosen.kind != "map" and "lines" not in keys:
            chosen.lines = ["estimator"]
        elif count(every, ["estimator"]) > 1:
            rest.append("estimator")
    if chosen.kind == "lines" and "lines" not in keys:
        joining = [name for name in rest if _suits_lines(every, name, chosen)][:1]
        chosen.lines = joining + chosen.lines
        rest = [name for name in rest if name not in joining]
    has_losses = "loss" not in chosen.placed and count(every, ["loss"]) > 1
    _add_panels(chosen, every, rest, ["loss"] * has_losses, keys)
    return chosen


def _suits_lines(every: Sequence[Observation], name: str, chosen: Arrangement) -> bool:
    """Curves for a few values are compared best in one panel, as power curves for several n."""
    if len(chosen.axis) != 1 or not is_numeric(every, chosen.axis[0]):
        return False
    is_curve = count(every, chosen.axis) >= _FEWEST_IN_A_CURVE and is_numeric(every, name)
    estimators = count(every, chosen.lines)
    is_few = count(every, [*chosen.lines, name]) <= _MOST_LINES
    return is_few and (estimators == 1 or (estimators == 2 and is_curve))


def _add_panels(
    chosen: Arrangement,
    every: Sequence[Observation],
    rest: list[str],
    loss: list[str],
    keys: Values,
) -> None:
    """A measure has its own scale, so it gets a row."""
    if "rows" in keys and "columns" not in keys:
        chosen.columns = rest if rest else loss
        chosen.rows = loss * bool(rest) + chosen.rows
    elif "columns" in keys or chosen.kind == "loops":
        chosen.rows = loss + rest + chosen.rows
    elif loss and rest:
        chosen.rows, chosen.columns = loss, rest
    else:
        # The last variables that fit make the columns, if the design crosses them with the others.
        fitting = (k for k in range(1, len(rest)) if count(every, rest[k:]) <= _MOST_COLUMNS + 1)
        split = next(fitting, 0)
        if count(every, rest) < count(every, rest[:split]) * count(every, rest[split:]):
            split = 0
        chosen.rows, chosen.columns, chosen.wraps = rest[:split], loss + rest[split:], not split


def _is_crowded(chosen: Arrangement, every: Sequence[Observation]) -> bool:
    panels = count(every, chosen.rows + chosen.columns)
    if count(every, chosen.rows + chosen.columns) == count(every, ["loss"]):
        return False
    is_wide = not chosen.wraps and count(every, chosen.columns) > _MOST_COLUMNS + 1
    room = _MOST_PANELS * (1.5 if count(every, chosen.axis) >= _FEWEST_IN_A_CURVE else 1)
    return is_wide or panels > room
