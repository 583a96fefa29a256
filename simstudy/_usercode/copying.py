"""Keeping one function's changes in place away from the others."""

from __future__ import annotations

import copy
import dataclasses
import random
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from simstudy._usercode.sources import is_local_module

_IMMUTABLE = (float, int, bool, complex, str, bytes, type(None), np.generic)
GLOBAL_GENERATORS = (np.random.mtrand._rand, random._inst)


def is_record(value: Any) -> bool:
    return dataclasses.is_dataclass(value) and not isinstance(value, type)


def _attributes(record: Any) -> list[str]:
    """`__post_init__` may have set more than the fields."""
    return list(getattr(record, "__dict__", None) or (f.name for f in dataclasses.fields(record)))


def parts(value: Any) -> list[Any] | None:
    """Return what a tuple, list, dict or dataclass holds, and None for anything else."""
    if isinstance(value, tuple | list):
        return list(value)
    if isinstance(value, dict):
        return list(value.values())
    if is_record(value):
        return [getattr(value, name) for name in _attributes(value)]
    return None


def rebuilt(like: Any, items: list[Any]) -> Any:
    """Return a container of the same kind as `like`, with other `parts`."""
    if type(like) in (tuple, list) or isinstance(like, list):
        return type(like)(items)
    if isinstance(like, tuple):  # SciPy's results are tuples with more attributes than fields.
        named = tuple.__new__(type(like), items)
        getattr(named, "__dict__", {}).update(getattr(like, "__dict__", {}))
        return named
    twin = copy.copy(like)
    if isinstance(like, dict):
        for key, item in zip(like, items, strict=True):
            twin[key] = item
    else:
        for name, item in zip(_attributes(like), items, strict=True):
            object.__setattr__(twin, name, item)
    return twin


def leaves(value: Any) -> Iterator[Any]:
    if (inside := parts(value)) is None:
        yield value
    else:
        for item in inside:
            yield from leaves(item)


def mapped(function: Callable[[Any], Any], value: Any) -> Any:
    if (inside := parts(value)) is None:
        return function(value)
    return rebuilt(value, [mapped(function, item) for item in inside])


def freeze(value: Any) -> Any:
    """Make the arrays in a shared value read-only, so that it needs no copy per replicate."""
    waiting, seen = [value], set()
    while waiting:
        if id(item := waiting.pop()) in seen:
            continue
        seen.add(id(item))
        if isinstance(item, np.ndarray):
            item.flags.writeable = False
        elif is_users_object(item):
            waiting += vars(item).values()
        else:
            waiting += parts(item) or ()
    return value


def is_users_object(value: Any) -> bool:
    return hasattr(value, "__dict__") and is_local_module(type(value).__module__)


def can_change(value: Any) -> bool:
    """Tell whether a frozen value still holds a container, a table or a sparse matrix."""
    if isinstance(value, list | dict | set):
        return True
    if is_record(value) and not value.__dataclass_params__.frozen:
        return True
    if (inside := parts(value)) is not None:
        return any(map(can_change, inside))
    return hasattr(value, "shape") and not (
        isinstance(value, np.ndarray | np.generic) or is_users_object(value)
    )


def private(value: Any, thaw: bool = False) -> Any:
    """Return a copy that its holder may change. Read-only arrays are shared, unless thawed."""
    if type(value) is np.ndarray and not value.dtype.hasobject:
        return value.copy(order="K") if thaw or value.flags.writeable else value
    if isinstance(value, _IMMUTABLE):
        return value
    if (inside := parts(value)) is not None:
        return rebuilt(value, [private(item, thaw) for item in inside])
    if isinstance(value, Iterator):
        raise TypeError("an iterator can be read only once; return a list or an array")
    # A frozen SciPy law draws from the global generator, and a copy of that would repeat itself.
    return copy.deepcopy(value, {id(generator): generator for generator in GLOBAL_GENERATORS})
