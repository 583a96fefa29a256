"""A value that all replicates use, such as a fixed theta or a parameter, kept as it began.

Most functions change nothing, so they get the value itself, with its arrays locked. Once a change
is seen, or a lock gets in the way, the work is done again and every call gets a copy.
"""

from __future__ import annotations

import operator
from collections import deque
from collections.abc import Iterator
from functools import cached_property, partial
from inspect import isroutine
from typing import Any

import numpy as np

from simstudy._core.fields import is_masked_array, is_table
from simstudy._usercode.containers import is_just_attributes, is_users_object, parts
from simstudy._usercode.copying import ATOMS, DEEPEST, is_opaque_array, private
from simstudy._usercode.fingerprint import Fingerprint
from simstudy._usercode.generators import is_own_generator
from simstudy._usercode.r.objects import RClosure, RObject

_SMALL = 2**13  # Such arrays are compared too, as `np.add.at` and C code ignore a lock.


class Shared:
    def __init__(self, value: Any) -> None:
        self.value, self.is_copied = value, False
        self._locked = _lock(value)
        self._is_lent = False

    @cached_property
    def generators(self) -> list[Any]:
        held = list(reachable(self.value, hidden=True))
        behind = Fingerprint(
            [each for each in held if isroutine(each) or type(each) in (partial, RObject, RClosure)]
        )
        found = [*filter(is_own_generator, held), *behind.generators]
        return list({id(each): each for each in found}.values())

    def lend(self) -> bool:
        """Prepare to give it to a user's function, and tell whether each call needs `copy`."""
        if not self._is_lent:
            self._is_lent, held = True, list(reachable(self.value))
            self._has_tables = any(map(_changes_unseen, held))
            size = sum(each.size for each in held if isinstance(each, np.ndarray))
            self._spare = private(self.value, thaw=size <= 8 * _SMALL and not self._has_tables)
            self._contents = [] if self._has_tables else _contents(held)
        return self.is_copied or self._has_tables

    def copy(self) -> Any:
        return private(self._spare, thaw=self.is_copied)

    def has_changed(self) -> bool:
        if not self._is_lent or self.is_copied:
            return False
        changes = {_change(holder, before) for holder, before in self._contents}
        if "filled" in changes:
            self._contents = _contents(list(reachable(self.value)))
        return "changed" in changes

    def copy_from_now_on(self) -> None:
        if not self.is_copied:
            self.lend()
            self.value = self._spare = private(self._spare, thaw=True)
            self.release()
            self.is_copied, self._locked = True, _lock(self.value)

    def release(self) -> None:
        """The arrays may be the user's own, in a notebook."""
        for array in sorted(self._locked, key=lambda array: array.base is not None):
            if getattr(getattr(array.base, "flags", None), "writeable", True):
                array.flags.writeable = True


def _lock(value: Any) -> list[Any]:
    reached = reachable(value, libraries=False)
    arrays = [each for each in reached if isinstance(each, np.ndarray) and each.flags.writeable]
    for array in arrays:
        array.flags.writeable = False
    return arrays


def reachable(value: Any, *, hidden: bool = False, libraries: bool = True) -> Iterator[Any]:
    """Yield a value and all that it holds. An attribute whose name starts with _ is `hidden`."""
    waiting, seen = [(value, 0)], set()
    while waiting:
        item, depth = waiting.pop()
        if type(item) in ATOMS or id(item) in seen:
            continue
        seen.add(id(item))
        yield item
        kind: Any = type(item)
        if is_just_attributes(kind) and not is_table(item):
            if depth < DEEPEST and (libraries or is_users_object(item) or parts(item)):
                named = vars(item) if hidden else _attributes(item)
                waiting += [(each, depth + 1) for each in named.values()]
        elif not (isinstance(item, dict) and "__builtins__" in item):
            waiting += [(each, depth) for each in parts(item) or () if type(each) not in ATOMS]


def _attributes(value: Any) -> dict[str, Any]:
    """The others are taken for caches."""
    return {
        name: each
        for name, each in vars(value).items()
        if name[0] != "_" and not isinstance(getattr(type(value), name, None), cached_property)
    }


def _changes_unseen(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return is_masked_array(value)
    return is_table(value) or is_opaque_array(value)


def _content(holder: Any) -> Any:
    kind: Any = type(holder)
    if isinstance(holder, np.ndarray):
        return holder.tobytes() if holder.size <= _SMALL else None
    if is_just_attributes(kind):
        return _attributes(holder)
    if isinstance(holder, dict):
        return [*holder, *holder.values()]
    if isinstance(holder, set | deque | bytearray):
        return list(holder)
    return None if isinstance(holder, tuple) else parts(holder)


def _contents(held: list[Any]) -> list[tuple[Any, Any]]:
    return [(holder, content) for holder in held if (content := _content(holder)) is not None]


def _change(holder: Any, before: Any) -> str:
    """An attribute that was None may be filled once, as a cache is."""
    now = _content(holder)
    if isinstance(before, dict):
        if now.keys() != before.keys():
            return "changed"
        replaced = [old for name, old in before.items() if now[name] is not old]
        return "changed" if any(old is not None for old in replaced) else "filled" * bool(replaced)
    if isinstance(before, bytes):
        return "changed" * (now != before)
    return "changed" * (len(now) != len(before) or not all(map(operator.is_, now, before)))
