"""Blocks: a function with its parameters, checked against its signature and bound at a point."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from inspect import Parameter
from typing import Any, Literal

from simstudy._core.errors import StudyError, nearest, suggest, users_traceback
from simstudy._core.library import formula
from simstudy._core.study import Call, Step, show_values
from simstudy._usercode.importing import same_draws_everywhere
from simstudy.config import keys
from simstudy.config.arguments import converted, kinds_of
from simstudy.config.finding import Finder
from simstudy.config.formula import CONSTANTS
from simstudy.config.scope import Names, Scope, Unsolved
from simstudy.config.tree import Node


@dataclass(frozen=True)
class Role:
    leading: tuple[str, ...]  # Passed by position.
    offered: tuple[str, ...]  # Passed by the engine, if the function names them.
    reserved: tuple[str, ...]
    search: str = ""
    sees: Literal["none", "all", "one"] = "none"  # Of the values of a `within` axis.
    takes_steps: bool = False
    takes_formula: bool = False  # In place of a function.


_ANY = ("use", "repeatable")
_JUDGED = (*_ANY, "where", "expect", "override")
THETA = Role((), ("rng", "fixed_rng", "size"), (*_ANY, "where", "worst_over"), "worst_over")
MODEL = Role(("theta", "rng"), ("size",), _ANY)
STEP = Role(("data",), ("rng", "theta"), _ANY, sees="all", takes_steps=True)
ESTIMATOR = Role(
    ("data",), ("rng", "theta"), (*_JUDGED, "best_over", "keep"), "best_over", "all", True
)
ESTIMAND = Role(("theta",), ("fixed_rng",), _ANY)
LOSS = Role(("estimate", "theta"), ("data", "rng"), (*_JUDGED, "worst", "law"), "", "one", True)
CURVE = Role((), ("fixed_rng",), _JUDGED, sees="one", takes_formula=True)
BOUND = Role((), ("fixed_rng",), (*_ANY, "where"), sees="one", takes_formula=True)
CANDIDATES = Role((), (), ("use",))
LAW = Role((), (), ("use",), sees="one")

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
        self.is_formula = role.takes_formula and _is_formula(fields["use"], names)
        if self.is_formula:
            fields = fields | {"use": Node(formula, node.place), "number": fields["use"]}
        self.function = finder.find(fields["use"])
        self._read_signature(role)
        own = {key for key in keys.YIELDING if key in self.parameters or self.takes_any}
        self.reserved = {
            key: node for key, node in fields.items() if key in keys.BLOCK.keys() - own
        }
        self.given = {key: child for key, child in fields.items() if key not in self.reserved}
        for key in self.reserved.keys() - role.reserved:
            raise fields[key].error(f"{key!r} has no meaning in this block.")
        self._read_search(role, names)
        self._read_steps(role, names)
        self._check_names(role, names)
        self._read_within(role, names)
        for name in self.picked:
            if name not in self.axes:
                raise self.reserved[role.search].error(
                    f"{self.function.name} does not name {name!r}, so it has one estimate for all "
                    "of its values."
                )

    def _read_search(self, role: Role, names: Names) -> None:
        """`best_over: c` picks from a `within` axis, and `best_over: {c: ...}` fits each value."""
        node = self.reserved.get(role.search)
        self.searched: dict[str, Node] = {}
        self.picked: list[str] = []
        if node and role is ESTIMATOR and not isinstance(node.value, dict):
            for item in node.items():
                if item.text() not in names.within:
                    raise item.error(
                        f"{item.value!r} is no `within` axis.{suggest(item.value, names.within)} "
                        "Other tunings are written as {name: [values]}."
                    )
                self.picked.append(item.value)
        elif node:
            self.searched = node.mapping()

    def _read_steps(self, role: Role, names: Names) -> None:
        """A step fills the parameter of its name, or one that the block sets to that name."""
        self.steps = {k: node.value for k, node in self.given.items() if node.word in names.steps}
        named = (set(self.parameters) & set(names.steps)) - self.given.keys() - self.searched.keys()
        fixed = self.function.defaults if self.function.is_from_a_library else self.function.bound
        self.steps |= {name: name for name in sorted(named - fixed.keys())}
        if not role.takes_steps:
            for name, label in self.steps.items():
                if name in self.given or self.parameters[name].default is Parameter.empty:
                    raise self.node.error(
                        f"{self.function.name} cannot have the step {label!r}: only estimators, "
                        "losses and other steps can."
                    )
            self.steps = {}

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
        self.kinds = {name: kinds_of(parameter) for name, parameter in self.parameters.items()}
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
        fixed = {*self.given, *self.steps} | (self.function.bound.keys() - self.searched.keys())
        self.given = {key: child for key, child in self.given.items() if key not in self.steps}
        self.inherited = [name for name in self.parameters if name not in fixed]
        # The defaults that a variable would replace. Those of other libraries stay as they are.
        self.replaced = [
            name
            for name in self.inherited
            if name in self.function.defaults and name in names.known - self.searched.keys()
        ]
        if self.function.is_from_a_library:
            self.inherited = [name for name in self.inherited if name not in self.replaced]
        names.used.update(self.inherited)
        self.open = [
            name for name in self.inherited if name not in names.known | set(self.searched)
        ]
        if role is not THETA or not self.function.marked("worst_over"):
            self.refuse_missing(names, ())

    def _read_within(self, role: Role, names: Names) -> None:
        """Find the parameters that follow a `within` axis or the estimand."""
        mentions = {name: {name} & names.known for name in self.inherited}
        mentions |= {name: names.check(node, self.searched) for name, node in self.given.items()}
        behind = {
            name: names.reached_from(mentioned - self.searched.keys(), names.unseen)
            for name, mentioned in mentions.items()
        }
        self.follows: dict[str, str] = {}  # Each such parameter, with the axis of its list.
        self.axes = [a for a in names.unseen if any(a in axes for axes in behind.values())]
        for name, axes in behind.items() if role.sees != "one" else ():
            node = self.given.get(name, self.node)
            subject = f"{name!r} of {self.function.name}"
            if hidden := axes - set(names.within if role.sees == "all" else ()):
                if name in self.given or self.parameters[name].default is Parameter.empty:
                    raise node.error(
                        f"{subject} depends on {min(hidden)!r}, but one data set and one fit serve "
                        "all of its values. To vary the data, make it an axis of the `grid`."
                    )
                self.inherited.remove(name)
            elif len(axes) > 1:
                raise node.error(f"{subject} can follow one `within` axis, not {len(axes)}.")
            elif axes:
                if (kinds := self.kinds.get(name)) and kinds <= {"int", "float"}:
                    raise node.error(
                        f"{subject} takes one number, but `within` would give it the list of all. "
                        f"For a fit at each value, make {min(axes)!r} an axis of the `grid`."
                    )
                self.follows[name] = min(axes)
        if role.sees != "one":
            self.axes = [axis for axis in names.within if axis in self.follows.values()]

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

    def flag(self, key: str, scope: Scope) -> bool | None:
        return scope.holds(self.reserved[key]) if key in self.reserved else None

    def bind(
        self,
        scope: Scope,
        chosen: Mapping[str, Any] | None = None,
        steps: Mapping[str, Step] | None = None,
    ) -> Call:
        """`chosen` has the values of a candidate, and `steps` each step that it names by label."""
        chosen = {name: v for name, v in (chosen or {}).items() if name not in self.picked}
        here = scope.extended(chosen)
        names = [*(name for name in self.inherited if name in here), *self.given]
        arguments = dict(chosen) if self.takes_any else {}
        for name in names:
            if axis := self.follows.get(name):
                along = scope.within[axis].values()
                arguments[name] = [self._value(name, each.extended(chosen)) for each in along]
            else:
                arguments[name] = self._value(name, here)
        is_repeatable = self.flag("repeatable", scope) is not False
        self.function.is_excused |= not is_repeatable
        return Call(
            self.function,
            arguments,
            self.node.place,
            self.wants,
            {name: (steps or {})[label] for name, label in self.steps.items()},
            {axis: tuple(scope.within[axis]) for axis in self.axes if self.follows},
            is_repeatable,
        )

    def _value(self, name: str, scope: Scope) -> Any:
        try:
            value = scope.value(self.given[name]) if name in self.given else scope[name]
        except Unsolved as error:
            raise self.given.get(name, self.node).error(error.cause) from None
        return converted(self, name, value, scope) if name in self.kinds else value


def names_a_function(node: Node) -> bool:
    if isinstance(node.value, str):
        return bool(re.fullmatch(r".*:.*|[a-z]+\.[a-z_]\w*", node.value))
    return node.has("use") or callable(node.value)


def _is_formula(node: Node, names: Names) -> bool:
    """A lone word that is no variable is likelier to be a misspelt function."""
    if not isinstance(node.value, str) or names_a_function(node):
        return False
    return not node.value.isidentifier() or node.value in {*names.known, *CONSTANTS}


def called(call: Call, scope: Scope, convert: Callable[[Any], Any]) -> Any:
    """Run a block whose result belongs to the config, such as a list of candidates."""
    from simstudy._usercode.arguments import ready

    fixed = sorted((name, v) for name, v in scope.point.items() if name != scope.names.solved)
    try:
        with same_draws_everywhere(show_values(dict(fixed))):
            return convert(ready(call)())
    except Exception as error:
        at = f" at {show_values(scope.point)}" * bool(scope.point)
        cause = f"{call.function.name} failed{at}:\n{users_traceback(error)}"
        raise StudyError(call.place, cause) from None
