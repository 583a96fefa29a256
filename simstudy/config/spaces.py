"""`worst_over` and `best_over`: the values that a block's open names may take at a point."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from simstudy._core.declare import Between
from simstudy._core.study import Call, DataFile, Opaque, Space, Step
from simstudy.config.blocks import CANDIDATES, Block, called, names_a_function
from simstudy.config.finding import Finder
from simstudy.config.grid import axis_values, interval
from simstudy.config.scope import Names, Scope, opaque
from simstudy.config.tree import Node

MAX_CHOICES = 10_000
MAX_INTERVALS = 3


class Spaces:
    """Builds the space of one theta or estimator block at any grid point."""

    def __init__(self, block: Block, finder: Finder, names: Names, name: str = "") -> None:
        self.block, self._name = block, name
        self._listers = {
            key: Block(node, CANDIDATES, finder, names)
            for key, node in block.searched.items()
            if names_a_function(node)
        }
        for key, node in block.searched.items():
            if key not in self._listers:
                names.refuse_unseen(node)

    def at(self, scope: Scope, steps: Mapping[str, Step] | None = None) -> Space:
        axes = {key: self._axis(key, scope) for key in self.block.searched}
        axes = self._own_axes(scope) | axes
        bind: Callable[[Mapping[str, Any]], Call] = partial(self.block.bind, scope, steps=steps)
        if self.block.picked:
            axes |= {name: tuple(scope.within[name]) for name in self.block.picked}
            bind = _once_for_all(self.block.picked, bind)
        space = Space(axes, bind, self._name, tuple(self.block.picked))
        count = math.prod(len(axis) for axis in axes.values() if isinstance(axis, tuple))
        if not 0 < count <= MAX_CHOICES:
            cause = f"there must be 1 to {MAX_CHOICES:,} candidates, but there are {count:,}"
            raise scope.error(self.block.node, cause)
        if len(space.intervals) > MAX_INTERVALS:
            raise self.block.node.error(f"at most {MAX_INTERVALS} intervals can be searched.")
        _ = space.choices  # Binding them checks every formula before any work starts.
        return space

    def _axis(self, key: str, scope: Scope) -> tuple[Any, ...] | Between:
        node = self.block.searched[key]
        if key in self._listers:
            return called(self._listers[key].bind(scope), scope, self._as_axis)
        if node.has("between"):
            return interval(node, scope, whole=self.block.kinds.get(key) == {"int"})
        return self._as_axis(axis_values(node, scope))

    def _own_axes(self, scope: Scope) -> dict[str, Any]:
        """Return what the theta's own `@worst_over` says of the parameters that are left open."""
        if (own := self.block.function.marked("worst_over")) is None:
            return {}
        whole = self.block.bind(scope)
        known = whole.function.defaults | dict(whole.arguments)
        call = Call(own, {n: known[n] for n in own.parameters if n in known}, whole.place)
        self.block.refuse_missing(scope.names, self.block.parameters.keys() - own.parameters)
        axes = called(call, scope, lambda found: {n: self._as_axis(a) for n, a in found.items()})
        self.block.refuse_missing(scope.names, axes)
        return {name: axis for name, axis in axes.items() if name in self.block.open}

    def _as_axis(self, values: Any) -> tuple[Any, ...] | Between:
        if isinstance(values, Between):
            return values
        distinct = {}
        for value in map(_as_python, values):
            value = value if _is_plain(value) else opaque(Node(value, self.block.node.place))
            distinct[repr(value)] = value
            if len(distinct) > MAX_CHOICES:
                break
        return tuple(distinct.values())


def _once_for_all(
    picked: list[str], bind: Callable[[Mapping[str, Any]], Call]
) -> Callable[[Mapping[str, Any]], Call]:
    """The values of a `within` axis share one call."""
    calls: dict[str, Call] = {}

    def shared(values: Mapping[str, Any]) -> Call:
        key = repr([value for name, value in values.items() if name not in picked])
        return calls.get(key) or calls.setdefault(key, bind(values))

    return shared


def _is_plain(value: Any) -> bool:
    """Whether its `repr`, which goes into the keys of results, tells all about it."""
    if isinstance(value, dict):
        return _is_plain(list(value.items()))
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return isinstance(_as_python(value), int | float | str | DataFile | Opaque | None)


def _as_python(value: Any) -> Any:
    """Return Python's own form of one of NumPy's scalars."""
    return value.item() if getattr(value, "ndim", None) == 0 else value
