"""A value from the config, checked against what its parameter takes."""

from __future__ import annotations

import re
from inspect import Parameter
from typing import TYPE_CHECKING, Any

from simstudy._core.errors import nearest, suggest
from simstudy._core.study import Opaque, show
from simstudy.config.scope import Scope, as_truth, refuse_thousands
from simstudy.config.tree import Node

if TYPE_CHECKING:
    from simstudy.config.blocks import Block


def converted(block: Block, name: str, value: Any, scope: Scope) -> Any:
    kinds = block.kinds[name]
    if type(value) is int and "float" in kinds and "int" not in kinds:
        return float(value)
    if type(value).__name__ in kinds or value is None or isinstance(value, Opaque):
        return value
    node = block.given.get(name) or block.searched.get(name) or scope.definitions.get(name)
    node, subject = node or block.node, f"{name!r} of {block.function.name}"
    wants_text = bool(kinds) and all(kind == "str" or kind[0] == "=" for kind in kinds)
    if kinds == {"flag"}:
        return value if as_truth(value) is None else as_truth(value)
    if kinds == {"number"} and (node is block.node or node.has("text")):
        return value  # A default only hints at the type, and this word is no slip.
    if kinds == {"bool"}:
        if (truth := as_truth(value)) is None:
            raise scope.error(node, f"{subject} must be true or false, not {show(value)}.")
        return truth
    if isinstance(value, str):
        if kinds and kinds <= {"int", "float", "number"}:
            way_out = f" Text is written {{text: {value}}}." * (kinds == {"number"})
            hint = suggest(
                value, [other for other in scope if other != name or name in block.given]
            )
            raise node.error(f"{subject} wants a number, but {value!r} is text.{hint}{way_out}")
        if choices := sorted(kind[1:] for kind in kinds if kind[0] == "="):
            if value not in choices:
                raise node.error(f"{subject} cannot be {value!r}.{suggest(value, choices)}")
        elif not kinds and not isinstance(node.value, dict):
            _refuse_misspelt_variable(block, node, value, scope)
    elif wants_text and node.word in scope:
        raise node.error(
            f"{subject} wants text, but {node.value!r} names a variable, whose value is "
            f"{show(value)}. For the word itself write {{text: {node.value}}}."
        )
    elif kinds == {"int"}:
        if not isinstance(value, float) or value % 1 != 0:
            raise scope.error(node, f"{subject} must be a whole number, but is {show(value)}")
        refuse_thousands(scope.names.axes.get(name, node) if node is block.node else node)
        return round(value)
    return value


def _refuse_misspelt_variable(block: Block, node: Node, word: str, scope: Scope) -> None:
    """A word that the user's code never mentions, and that nearly names a number, is a slip."""
    near = nearest(word, scope, cutoff=0.75)
    sources = block.function.sources.values()
    unheard_of = sources and not any(re.search(rf"\b{re.escape(word)}\b", s.text) for s in sources)
    if near and unheard_of and isinstance(scope[near], int | float):
        raise node.error(
            f"{word!r} names no variable. Did you mean {near!r}? If it is meant as text, "
            f"write {{text: {word}}}."
        )


def kinds_of(parameter: Parameter) -> set[str]:
    """Return the simple types that a parameter takes; a `Literal` gives "=word" for each word."""
    annotation = parameter.annotation
    if annotation is Parameter.empty:
        kinds = {bool: "flag", int: "number", float: "number", str: "str"}
        return {kinds[type(parameter.default)]} if type(parameter.default) in kinds else set()
    text = annotation.__name__ if type(annotation) is type else str(annotation)
    if literal := re.fullmatch(r"(?:typing\.)?Literal\[(.*)\]", text):
        return {f"={word}" for word in re.findall(r"""['"]([^'"]*)['"]""", literal[1])}
    text = re.sub(r"^(?:typing\.)?Optional\[(.*)\]$", r"\1", text)
    return {part.strip() for part in text.split("|")} - {"None"}
