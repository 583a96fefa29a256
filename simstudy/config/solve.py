"""`solve`: the variable to find, where to look for it, and the risk to reach."""

from __future__ import annotations

from collections.abc import Mapping

from simstudy._core.declare import Between, traits_of
from simstudy._core.errors import suggest
from simstudy._core.study import show
from simstudy.config import keys
from simstudy.config.blocks import Block
from simstudy.config.grid import interval
from simstudy.config.scope import Names, Scope
from simstudy.config.tree import Node


def fields_of(study: Node | None, overrides: list[Node], names: Names) -> dict[str, Node]:
    """An override changes single fields, such as the target of one loss."""
    fields = dict(study.mapping(keys.SOLVE)) if study else {}
    for node in overrides:
        if study is None:
            raise node.error("the study has no `solve` to change. Give it one, with `for`.")
        if "for" in node.mapping(keys.SOLVE):
            raise node.value["for"].error("a study solves for one variable, named at the top.")
        fields |= node.value
    for key in ("between", "target"):
        if study and key not in fields:
            raise study.error(f"`solve` needs `{key}`: {keys.SOLVE[key]['description']}")
    for key in fields.keys() - {"for"}:
        names.check(fields[key])
    return fields


def interval_of(fields: Mapping[str, Node], scope: Scope, takers: list[Block]) -> Between:
    """`whole` is the default if a function's annotation asks for it."""
    name, place = fields["for"].text(), fields["between"].place
    is_whole = any(block.kinds.get(name) == {"int"} for block in takers if name in block.inherited)
    own = Node({key: node for key, node in fields.items() if key in keys.INTERVAL}, place)
    between = interval(own, scope, whole=is_whole)
    if between.low == between.high:
        raise scope.error(fields["between"], "the interval holds only one value")
    return between


def target_of(fields: Mapping[str, Node], scope: Scope, loss: Block) -> float:
    target = scope.number(fields["target"])
    low, high = traits_of(loss.function.target).limits
    if not low < target < high:
        limits = f"between {show(low)} and {show(high)}" if high < 1e300 else f"above {show(low)}"
        hint = f" For {show(target)}%, write {show(target / 100)}." * (high == 1 < target < 100)
        raise fields["target"].error(
            f"{loss.function.name} lies {limits}, so it cannot cross {show(target)}.{hint}"
        )
    return target


def refuse_idle(node: Node, is_used: bool, parameters: set[str]) -> None:
    if not is_used:
        hint = suggest(node.text(), sorted(parameters))
        raise node.error(f"nothing uses {node.value!r}, so no risk depends on it.{hint}")
