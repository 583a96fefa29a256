"""Copies that keep one function's changes in place away from the others.

Pickling and `deepcopy` are avoided where they can be: they drop a patsy matrix's column names,
rebuild a statsmodels formula, and give a copied generator the same draws as its original.
"""

from __future__ import annotations

import copy
import sys
from collections import deque
from itertools import combinations
from types import SimpleNamespace
from typing import Any

import numpy as np

from simstudy._core.fields import is_masked_array, is_table
from simstudy._usercode.containers import is_just_attributes, is_users_object, parts, rebuilt
from simstudy._usercode.r.objects import RArray, UnreadFrame

ATOMS = frozenset(
    {float, int, bool, complex, str, bytes, range, type(None), UnreadFrame, *np.sctypeDict.values()}
    - {np.void, np.object_}
)
DEEPEST = 4  # Objects within objects. Those below are shared.

_MOST_VIEWS = 16  # That are examined for overlaps.


class NotPlain(Exception):
    """No copy is sure to behave like the value, as with an iterator or a function that draws."""


def plain_copy(value: Any, thaw: bool = False) -> Any:
    """Return a copy that cannot be told from the value, or raise `NotPlain`."""
    # An array's `__copy__` keeps its layout, as `copy("K")` does, and has no argument to parse.
    kind = type(value)
    if kind is np.ndarray and not value.dtype.hasobject:
        return value.__copy__() if thaw or value.flags.writeable else value
    if kind in ATOMS:
        return value
    if kind is tuple or kind is dict:  # The usual (x, y), with no views, costs least this way.
        items = []
        for item in value if kind is tuple else value.values():
            if type(item) is np.ndarray and item.base is None and not item.dtype.hasobject:
                items.append(item.__copy__() if thaw or item.flags.writeable else item)
            elif type(item) in ATOMS:
                items.append(item)
            else:
                break
        else:
            return tuple(items) if kind is tuple else dict(zip(value, items, strict=False))
    copier = _Copier(thaw, is_strict=True)
    twin = copier.of(value, 0)
    arrays = copier.arrays[:_MOST_VIEWS]
    if any(a.base is not None for a in arrays) and any(map(_overlap, combinations(arrays, 2))):
        raise NotPlain
    return twin


def private(value: Any, thaw: bool = False) -> Any:
    """Return the best copy there is. Read-only arrays are shared, unless they are thawed."""
    return value if type(value) in ATOMS else _Copier(thaw, is_strict=False).of(value, 0)


def _overlap(pair: tuple[Any, Any]) -> bool:
    try:
        return np.shares_memory(*pair, max_work=1000)  # type: ignore[arg-type, unused-ignore]
    except np.exceptions.TooHardError:
        return True


class _Copier:
    def __init__(self, thaw: bool, is_strict: bool) -> None:
        self._thaw, self._is_strict = thaw, is_strict
        self._twins: dict[int, Any] = {}
        self.arrays: list[Any] = []

    def of(self, value: Any, depth: int) -> Any:
        if type(value) in ATOMS:
            return value
        if id(value) not in self._twins:
            self._twins[id(value)] = value  # A container that holds itself ends here.
            self._twins[id(value)] = self._new(value, depth)
        return self._twins[id(value)]

    def _new(self, value: Any, depth: int) -> Any:
        if isinstance(value, np.ndarray):
            return self._array(value)
        if type(value) in (list, tuple, set) and ATOMS.issuperset(map(type, value)):
            return type(value)(value)
        if isinstance(value, dict) and "__builtins__" in value:  # A module's own names.
            return self._doubtful(value)
        if (inside := parts(value)) is not None:
            return rebuilt(value, [self.of(item, depth) for item in inside])
        if is_table(value):
            return self._table(value)
        if not (is_users_object(value) or hasattr(type(value), "tocsr")):
            self._doubtful(value)
        kind: Any = type(value)
        if is_just_attributes(kind) and vars(value) and depth < DEEPEST:
            twin = self._twins[id(value)] = (
                kind.__new__ if kind is SimpleNamespace else object.__new__
            )(kind)
            vars(twin).update({k: self.of(v, depth + 1) for k, v in vars(value).items()})
            return twin
        self._doubtful(value)
        if isinstance(value, set | deque | bytearray):
            return copy.copy(value)
        if getattr(value, "grad_fn", None):  # `deepcopy` refuses a tensor that was computed.
            return value.clone()
        # Such as a tensor or a polars table.
        return copy.deepcopy(value) if is_opaque_array(value) else value

    def _doubtful(self, value: Any) -> Any:
        if self._is_strict:
            raise NotPlain
        return value

    def _array(self, array: Any) -> Any:
        is_known = type(array) in (np.ndarray, RArray) or type(array) is np.ma.MaskedArray
        if not is_known or array.dtype.hasobject:
            self._doubtful(array)
        if not (self._thaw or array.flags.writeable) or isinstance(array, np.memmap):
            return array
        self.arrays.append(array)
        twin = array.copy(order="K")
        if type(array) is not np.ndarray and not is_masked_array(array):
            getattr(twin, "__dict__", {}).update(getattr(array, "__dict__", {}))
        return twin

    def _table(self, table: Any) -> Any:
        pandas = sys.modules["pandas"]
        kinds = [table.dtype] if table.ndim == 1 else table.dtypes.tolist()
        if self._is_strict and any(isinstance(k, np.dtype) and k.hasobject for k in kinds):
            columns = [table] if table.ndim == 1 else [column for _, column in table.items()]
            if any(pandas.api.types.infer_dtype(c).startswith("mixed") for c in columns):
                raise NotPlain  # Its cells may be lists, which a copy would share.
        # From version 3 on, pandas itself copies at the first write.
        return table.copy(deep=pandas.__version__.startswith("2."))


def is_opaque_array(value: Any) -> bool:
    kind = type(value)
    return hasattr(kind, "shape") and hasattr(kind, "__deepcopy__") and kind not in ATOMS
