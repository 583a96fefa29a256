"""Blocks: a function with its parameters, checked against its signature and bound at a point."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from inspect import Parameter
from typing import Any

from simstudy._core.errors import nearest, suggest
from simstudy._core.study import Call, Opaque, show
from simstudy.config import keys
from simstudy.config.finding import Finder
from simstudy.config.scope import Names, Scope, as_truth
from simstudy.config.tree import Node


@dataclass(frozen=True)
class Role:
    leading: tuple[str, ...]  # Passed by position.
    offered: tuple[str, ...]  # Passed by the engine, if the function names them.
    reserved: tuple[str, ...]
    search: str = ""


_JUDGED = ("use", "where", "expect", "override")
THETA = Role((), ("rng", "fixed_rng", "size"), ("use", "where", "worst_over"), "worst_over")
MODEL = Role(("theta", "rng"), ("size",), ("use",))
ESTIMATOR = Role(("data",), ("rng", "theta"), (*_JUDGED, "best_over"), "best_over")
LOSS = Role(("estimate", "theta"), ("data", "rng"), _JUDGED)
CURVE = Role((), ("fixed_rng",), _JUDGED)
BOUND = Role((), ("fixed_rng",), ("use", "where"))
CANDIDATES = Role((), (), ("use",))

_BY_NAME = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)


class Block:
    def __init__(self, node: Node, role: Role, finder: Finder, names: Names) -> None:
        self.node = node
        fields = node.value if isinstance(node.value, dict) else {"use": node}
        if "use" not in fields:
            near = nearest("use", fields)
            raise node.error(
                "a block needs `use`." + (f" Is {near!r} meant for it?" if near else "")
            )
        self.reserved = {key: child for key, child in fields.items() if key in keys.BLOCK}
        self.given = {key: child for key, child in fields.items() if key not in keys.BLOCK}
        for key in self.reserved.keys() - role.reserved:
            raise fields[key].error(f"{key!r} has no meaning in this block.")
        self.searched = self.reserved[role.search].mapping() if role.search in fields else {}
        self.function = finder.find(fields["use"])
        self._read_signature(role)
        self._check_names(role, names)

    def _read_signature(self, role: Role) -> None:
        parameters = list(self.function.parameters.values())
        kinds = {parameter.kind for parameter in parameters}
        leading = [p for p in parameters if p.kind in _POSITIONAL][: len(role.leading)]
        swapped = [p.name for p in leading] != list(role.leading) and any(
            p.name in role.leading and p.name != expected
            for p, expected in zip(leading, role.leading, strict=False)
        )
        lacks_rng = role is MODEL and any(p.name == "rng" for p in parameters[2:])
        if (len(leading) < len(role.leading) and Parameter.VAR_POSITIONAL not in kinds) or (
            swapped or lacks_rng
        ):
            start = ", ".join(role.leading)
            raise self.node.error(f"{self.function.name} must begin with the parameters ({start}).")
        named = {p.name: p for p in parameters[len(leading) :] if p.kind in _BY_NAME}
        offered = set(role.offered) - (set() if self.function.is_batched else {"size"})
        self.wants = frozenset(offered & named.keys())
        if self.function.is_batched and "size" in offered - self.wants:
            raise self.node.error(f"{self.function.name} is batched, so it must take `size`.")
        if self.function.is_batched and role is THETA and "rng" not in self.wants:
            raise self.node.error(f"{self.function.name} is batched, so it must take `rng`.")
        self.parameters = {name: p for name, p in named.items() if name not in self.wants}
        self.kinds = {name: _wanted(parameter) for name, parameter in self.parameters.items()}
        self.takes_any = Parameter.VAR_KEYWORD in kinds

    def _check_names(self, role: Role, names: Names) -> None:
        mentioned = set(self.parameters) - self.given.keys()
        for key, child in self.given.items():
            if key not in self.parameters and not self.takes_any:
                hint = suggest(key, [*self.parameters, *role.reserved])
                raise child.error(f"{self.function.name} takes no parameter {key!r}.{hint}")
            names.check(child, self.searched)
            mentioned |= set(re.findall(r"\w+", str(child.plain())))
        for key, child in self.searched.items():
            if key not in mentioned and not self.takes_any:
                cause = "the block sets it too" if key in self.given else "nothing uses it"
                raise child.error(f"{key!r} cannot vary: {cause}.{suggest(key, mentioned)}")
        for key in ("where", "expect"):
            if key in self.reserved:
                names.check(self.reserved[key])
        fixed = self.given.keys() | (self.function.bound.keys() - self.searched.keys())
        self.inherited = [name for name in self.parameters if name not in fixed]
        names.used.update(self.inherited)
        self.open = [
            name for name in self.inherited if name not in names.known | set(self.searched)
        ]
        if role is not THETA or not self.function.marked("worst_over"):
            self.refuse_missing(names, ())

    def refuse_missing(self, names: Names, supplied: Any) -> None:
        for name in self.open:
            if name not in supplied and self.parameters[name].default is Parameter.empty:
                near = nearest(name, names.known)
                raise self.node.error(
                    f"{self.function.name} needs {name!r}: set it in this block, the grid or "
                    "`variables`." + (f" Is {near!r} meant for it?" if near else "")
                )

    def applies(self, scope: Scope) -> bool:
        return scope.holds(self.reserved.get("where"))

    def bind(self, scope: Scope, chosen: Mapping[str, Any] | None = None) -> Call:
        scope = scope.extended(chosen or {})
        arguments = {name: scope[name] for name in self.inherited if name in scope}
        if chosen and self.takes_any:
            arguments |= chosen
        arguments |= {name: scope.value(node) for name, node in self.given.items()}
        for name, value in arguments.items():
            if name in self.kinds:
                arguments[name] = self._converted(name, value, scope)
        return Call(self.function, arguments, self.node.place, self.wants)

    def _converted(self, name: str, value: Any, scope: Scope) -> Any:
        kinds = self.kinds[name]
        if type(value) is int and "float" in kinds and "int" not in kinds:
            return float(value)
        if type(value).__name__ in kinds or value is None or isinstance(value, Opaque):
            return value
        node = self.given.get(name) or self.searched.get(name) or scope.definitions.get(name)
        node, subject = node or self.node, f"{name!r} of {self.function.name}"
        if kinds == {"flag"}:
            return value if as_truth(value) is None else as_truth(value)
        if kinds == {"number"} and (node is self.node or node.has("text")):
            return value  # A default only hints at the type, and this word is no slip.
        if kinds == {"bool"}:
            if (truth := as_truth(value)) is None:
                raise scope.error(node, f"{subject} must be true or false, not {show(value)}.")
            return truth
        if isinstance(value, str):
            if kinds and kinds <= {"int", "float", "number"}:
                way_out = f" Text is written {{text: {value}}}." * (kinds == {"number"})
                hint = suggest(
                    value, [other for other in scope if other != name or name in self.given]
                )
                raise node.error(f"{subject} wants a number, but {value!r} is text.{hint}{way_out}")
            if choices := sorted(kind[1:] for kind in kinds if kind[0] == "="):
                if value not in choices:
                    raise node.error(f"{subject} cannot be {value!r}.{suggest(value, choices)}")
            elif not kinds and not isinstance(node.value, dict):
                self._refuse_misspelt_variable(node, value, scope)
        elif kinds == {"int"}:
            if not isinstance(value, float) or value % 1 != 0:
                raise scope.error(node, f"{subject} must be a whole number, but is {show(value)}")
            return round(value)
        return value

    def _refuse_misspelt_variable(self, node: Node, word: str, scope: Scope) -> None:
        """A word that the user's code never mentions, and that nearly names a number, is a slip."""
        near = nearest(word, scope, cutoff=0.75)
        sources = self.function.sources.values()
        unheard_of = sources and not any(
            re.search(rf"\b{re.escape(word)}\b", s.text) for s in sources
        )
        if near and unheard_of and isinstance(scope[near], int | float):
            raise node.error(
                f"{word!r} names no variable. Did you mean {near!r}? If it is meant as text, "
                f"write {{text: {word}}}."
            )


def _wanted(parameter: Parameter) -> set[str]:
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
