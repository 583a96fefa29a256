"""Axes, cases and `where`, expanded into grid points."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from simstudy._core.declare import Between
from simstudy._core.errors import nearest, suggest
from simstudy._core.study import Opaque, show
from simstudy.config import keys
from simstudy.config.formula import MAX_WHOLE
from simstudy.config.scope import Names, Scope
from simstudy.config.tree import Node

MAX_POINTS = 100_000
_MAX_BEFORE_WHERE = 1_000_000

Extensions = Mapping[str, Callable[[list[Any]], list[Any]]]  # From an axis's values to more.


def axis_values(node: Node, scope: Scope) -> list[Any]:
    """Return the values of a list, a range, a single value or a variable that holds a list."""
    if node.is_table and not node.has("between"):
        return _range(node, scope)
    values = [scope.value(item) for item in node.items()]
    if any(isinstance(value, str) for value in values):
        for item, value in zip(node.items(), values, strict=True):
            if item.word in scope and not isinstance(value, str):
                raise item.error(
                    f"{item.value!r} stands among words, but names a variable too. Write "
                    f"{{text: {item.value}}} for the word, or ({item.value}) for its value."
                )
    return values[0] if isinstance(node.value, str) and isinstance(values[0], list) else values


def levels(node: Node, scope: Scope) -> dict[Any, Any]:
    """Return an axis's values, by what tables show of them."""
    if node.has("levels"):
        if not (labelled := node.mapping(keys.LEVELS)["levels"].mapping()):
            raise node.error("there is no level.")
        return {label: scope.value(level) for label, level in labelled.items()}
    found: dict[Any, Any] = {}
    for value in axis_values(node, scope):
        if (shown := _shown(value, node)) in found:
            raise node.error(f"the value {show(value)} is repeated.")
        found[shown] = value
    if any(isinstance(value, int | float) for value in found):
        for word in (value for value in found.values() if isinstance(value, str)):
            if near := nearest(word, scope, cutoff=0.75):
                raise node.error(f"{word!r} is text among numbers. Did you mean {near!r}?")
    return found


def interval(node: Node, scope: Scope, *, whole: bool) -> Between:
    """`whole` is the default, for a parameter that takes only whole numbers."""
    fields = node.mapping(keys.INTERVAL)
    ends = fields["between"].items()
    if len(ends) != 2:
        raise fields["between"].error("expected two ends, as in [0, 1].")
    low, high = (scope.number(end) for end in ends)
    whole = scope.holds(fields["whole"]) if "whole" in fields else whole
    try:
        return Between(low, high, whole, _is_log(fields, scope, ends, default="linear"))
    except ValueError as error:
        raise scope.error(fields["between"], str(error)) from None


def _is_log(fields: dict[str, Node], scope: Scope, ends: list[Node], default: str) -> bool:
    scale = fields["scale"].text() if "scale" in fields else default
    if scale not in ("log", "linear"):
        raise fields["scale"].error(f"unknown scale {scale!r}.{suggest(scale, ['log', 'linear'])}")
    for end in ends:
        if scale == "log" and scope.number(end) <= 0:
            raise end.error("a log scale needs positive ends; or say `scale: linear`.")
    return scale == "log"


def _range(node: Node, scope: Scope) -> list[Any]:
    fields = node.mapping(keys.RANGE)
    for key in ("from", "to", "points"):
        if key not in fields:
            raise node.error(f"a range needs `from`, `to` and `points`, and {key!r} is missing.")
    ends = [fields["from"], fields["to"]]
    first, last = (scope.number(end) for end in ends)
    count = scope.whole(fields["points"], 1, MAX_POINTS)
    if count == 1 and first != last:
        raise fields["points"].error("a range between two values needs at least 2 points.")
    shares = [step / max(count - 1, 1) for step in range(count)]
    whole_ends = all(type(scope.value(end)) is int for end in ends)
    if is_log := _is_log(fields, scope, ends, default="log"):
        low, high = math.log10(first), math.log10(last)
        inner = [10 ** (low + share * (high - low)) for share in shares[1:-1]]
    else:
        inner = [first * (1 - share) + last * share for share in shares[1:-1]]
        inner = [0.0 if abs(value) < 1e-14 * abs(last - first) else value for value in inner]
    # A value keys its random stream, so it must not carry the rounding error of one range.
    values = [first, *(tidy(value) for value in inner), last]
    if "whole" in fields:
        rounded = scope.holds(fields["whole"])
    else:
        rounded = whole_ends and (is_log or all(value == round(value) for value in values))
    if rounded:
        values = [round(value) if abs(value) <= MAX_WHOLE else value for value in values]
    return list(dict.fromkeys(values))


def tidy(value: float) -> float:
    if value > 0 and abs(math.log2(value) - round(math.log2(value))) < 1e-12:
        return 2.0 ** round(math.log2(value))
    return float(f"{value:.13g}")


def expand(
    root: Node, axes: dict[str, Node], cases: list[dict[str, Node]], names: Names, more: Extensions
) -> list[Scope]:
    """Return a scope for each grid point that `where` keeps."""
    where = root.value.get("where")
    in_cases = list(dict.fromkeys(name for case in cases for name in case))
    scopes: dict[tuple[Any, ...], Scope] = {}
    combinations = 0
    for case in cases or [{}]:
        definitions = names.definitions | case
        for name in in_cases:
            if name not in definitions:
                raise next(iter(case.values()), root.value["cases"]).error(
                    f"this case lacks {name!r}, and `variables` has no default for it."
                )
        names.refuse_cycles(definitions)
        for point, values in _combinations(
            list(axes.items()), Scope(names, {}, definitions), where, more
        ):
            if (combinations := combinations + 1) > _MAX_BEFORE_WHERE:
                raise root.value.get("grid", root).error(
                    "the grid is too large, even with `where`."
                )
            scope = Scope(names, point, definitions, values)
            point.update({name: _shown(scope[name], definitions[name]) for name in in_cases})
            if scope.holds(where):
                scopes.setdefault(tuple(point.values()), scope)
            if len(scopes) > MAX_POINTS:
                raise _too_many(root.value.get("grid", root))
    if not scopes:
        raise (where or root).error("no grid point is left.")
    return list(scopes.values())


def _too_many(node: Node) -> Exception:
    return node.error(f"the grid is over the limit of {MAX_POINTS:,} points.")


def _combinations(
    axes: list[tuple[str, Node]], scope: Scope, where: Node | None, more: Extensions
) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """Return each combination as tables show it, and as functions get it."""
    points: list[tuple[dict[str, Any], dict[str, Any]]] = [({}, {})]
    grid = tuple(name for name, _ in axes)
    in_this_case = replace(scope.names, definitions=dict(scope.definitions))
    for position, (name, node) in enumerate(axes):
        needs = in_this_case.behind(node, grid)
        if later := needs.intersection(grid[position:]):
            raise node.error(f"an axis can use only the axes above it, not {min(later)!r}.")
        axis, longer = None, []
        for point, values in points:
            if axis is None or needs:
                axis = levels(node, Scope(scope.names, point, scope.definitions, values))
                if name in more:
                    axis |= {value: value for value in more[name](list(axis))}
            if len(points) * len(axis) > (_MAX_BEFORE_WHERE if where else MAX_POINTS):
                raise _too_many(node)
            longer += [(point | {name: s}, values | {name: value}) for s, value in axis.items()]
        points = longer
    return points


def _shown(value: Any, node: Node) -> Any:
    if isinstance(value, Opaque):
        raise node.error("give this value a label for the tables, as in {levels: {label: value}}.")
    return show(value) if isinstance(value, list | dict) else value
