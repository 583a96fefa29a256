"""Looking inside users' values: tuples, lists, dicts, dataclasses and plain objects."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Iterator
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

from simstudy._usercode.locality import is_local_module


class _Plain:
    pass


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


@lru_cache(maxsize=1024)
def is_just_attributes(kind: type) -> bool:
    """Whether `__dict__` is all that there is to an instance: no slots, C state or resources."""
    if kind is SimpleNamespace:
        return True
    is_ordinary = all(
        getattr(kind, n) is getattr(object, n) for n in ("__reduce__", "__reduce_ex__")
    )
    has_dict = kind.__basicsize__ == _Plain.__basicsize__ and kind.__dictoffset__ != 0
    return is_ordinary and has_dict and not kind.__itemsize__ and not hasattr(kind, "__del__")


def is_users_object(value: Any) -> bool:
    kind: Any = type(value)
    return is_just_attributes(kind) and (
        kind is SimpleNamespace or is_local_module(kind.__module__)
    )
