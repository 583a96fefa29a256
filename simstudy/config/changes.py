"""`--set KEY=VALUE`: changes to a config's tree, made before it is checked."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from simstudy._core.errors import Place, suggest
from simstudy.config import keys
from simstudy.config.tree import Node, from_python, from_yaml


def apply_change(root: Node, key: str, value: Any) -> None:
    """Text is read as YAML, as it would be in the config. Other values are taken as they are."""
    place = Place("--set", None, key)
    new = from_yaml(value, place) if isinstance(value, str) else from_python(value, place)
    if new.value is None:
        raise new.error("the value is missing; write KEY=VALUE.")
    if "." in key:
        _set_path(root, key.split("."), new)
    elif not _set_name(root, key, new):
        if key not in keys.STUDY:
            known = [name for table in _tables(root) for name in table]
            raise new.error(f"the config has no {key!r}.{suggest(key, [*known, *keys.STUDY])}")
        root.value[key] = new


def _cases(root: Node) -> list[dict[str, Node]]:
    return [case.mapping() for case in root.listed("cases")]


def _searches(root: Node) -> Iterator[dict[str, Node]]:
    for theta in root.listed("theta"):
        yield theta.section("worst_over")
    for estimator in root.section("estimators").values():
        if estimator.has("best_over") and isinstance(estimator.value["best_over"].value, dict):
            yield estimator.section("best_over")


def _tables(root: Node) -> list[dict[str, Node]]:
    sections = [root.section(key) for key in ("grid", "within", "variables")]
    return [*sections, *_cases(root), *_searches(root)]


def _set_name(root: Node, name: str, new: Node) -> bool:
    holders = [table for table in _tables(root) if name in table]
    singles = [table for table in (root.section("variables"), *_cases(root)) if name in table]
    several = isinstance(new.value, list) or new.has("from")
    if several and singles and not isinstance(singles[0][name].value, list):
        # Several values for what had one make it an axis.
        for table in singles:
            del table[name]
        root.value.setdefault("grid", Node({}, new.place)).mapping()[name] = new
    else:
        for table in holders:
            table[name] = _chosen_levels(table[name], new) if table[name].has("levels") else new
    return bool(holders)


def _chosen_levels(axis: Node, new: Node) -> Node:
    """Labels pick some of an axis's levels. Any other value replaces them."""
    labelled, items = axis.value["levels"].mapping(), new.items()
    if not any(item.word in labelled for item in items):
        return new
    for item in items:
        if item.text() not in labelled:
            raise item.error(f"there is no level {item.value!r}.{suggest(item.value, labelled)}")
    kept = {item.value: labelled[item.value] for item in items}
    return Node({"levels": Node(kept, new.place)}, new.place)


def _set_path(node: Node, path: list[str], new: Node) -> None:
    step, *rest = path
    if isinstance(node.value, list):
        if not (step.isascii() and step.isdigit() and int(step[:9]) < len(node.value)):
            raise new.error(
                f"{node.place.key} is a list: name an item from 0 to {len(node.value) - 1}."
            )
        index: Any = int(step[:9])
    else:
        if not isinstance(node.value, dict):  # It was given in its short form.
            short = {"constant": "value"} | dict.fromkeys(
                ("replicates", "summary", "rate", "settle", "solve")
            )
            key = short.get(node.place.key.rpartition(".")[2], "use")
            node.value = {key: Node(node.value, node.place)} if key else {}
        index = step
        # A new parameter or setting is checked later; a new label or variable would be a slip.
        of_blocks = node.place.key in ("estimators", "losses", "curves", "steps", "estimands")
        if step not in node.value:
            if (of_blocks and rest) or node.place.key in ("variables", "grid", "within"):
                raise new.error(f"{node.place.key} has no {step!r}.{suggest(step, node.value)}")
            node.value[step] = Node({}, new.place)
    if rest:
        _set_path(node.value[index], rest, new)
    else:
        node.value[index] = new
