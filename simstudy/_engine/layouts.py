"""An estimate as a few numbers and a layout, from which it is built again.

A layout that `is_whole` gives back the same types and bits, so any loss may take it for the
estimate. Others give back the fields, which is all that a measure reads.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from simstudy._core.fields import (
    FIELDS,
    LOST,
    NotKept,
    OpenFields,
    as_array,
    by_label,
    field_of,
    is_table,
)
from simstudy._usercode.containers import is_users_object

FindClass = Callable[[str, str], Any]

_DEEPEST = 5
_LONGEST_TEXT = 100
LARGEST_WHOLE = 2**53
_PYTHON_NUMBERS = {"float": float, "int": int, "bool": bool}


class Layout(NamedTuple):
    """`kind` is number, array, constant, tuple, list, dict, series, object, lost or failed.

    A `near` one holds the numbers of a type that cannot be built again, such as a tensor.
    """

    kind: str
    detail: tuple[Any, ...] = ()
    children: tuple[Layout, ...] = ()


NOTHING = Layout("lost")
# The types whose every value is a double.
SCALARS: dict[type, Layout] = {
    **{kind: Layout("number", (kind.__name__,)) for kind in (float, bool)},
    **{
        kind: Layout("number", (np.dtype(kind).str,)) for kind in (np.float64, np.float32, np.bool_)
    },
}


def layout_from_json(plain: list[Any]) -> Layout:
    def tuples(value: Any) -> Any:
        return tuple(map(tuples, value)) if isinstance(value, list) else value

    return Layout(plain[0], tuples(plain[1]), tuple(map(layout_from_json, plain[2])))


@lru_cache(maxsize=4096)
def size_of(layout: Layout) -> int:
    if layout.kind in ("array", "series"):
        return math.prod(layout.detail[1])
    return 1 if layout.kind == "number" else sum(map(size_of, layout.children))


@lru_cache(maxsize=4096)
def is_whole(layout: Layout, with_objects: bool = True) -> bool:
    if layout.kind == "object" and not (with_objects and layout.detail[1]):
        return False
    return layout.kind not in ("near", "lost", "failed") and all(
        is_whole(child, with_objects) for child in layout.children
    )


def flatten(estimate: Any, most: int) -> tuple[Layout, list[Any]]:
    """Return the layout and at most so many numbers. What does not fit is marked as lost."""
    flattener = _Flattener(most)
    try:
        return flattener.of(estimate, 0), flattener.numbers
    except Exception:  # A property of a user's object may raise anything.
        return NOTHING, []


class _Flattener:
    def __init__(self, most: int) -> None:
        self._most = most
        self.numbers: list[Any] = []

    def of(self, value: Any, depth: int) -> Layout:
        kind = type(value)
        if kind in SCALARS or kind is int:
            if len(self.numbers) == self._most or (kind is int and abs(value) > LARGEST_WHOLE):
                return NOTHING
            self.numbers.append(value)
            return SCALARS.get(kind) or Layout("number", ("int",))
        if value is None or (kind is str and len(value) <= _LONGEST_TEXT):
            return Layout("constant", (value,))
        if kind is np.ndarray or isinstance(value, np.number):
            return self._array(value)
        if depth == _DEEPEST or kind is str or (callable(value) and not is_users_object(value)):
            return NOTHING
        if kind in (tuple, list):
            fits = len(value) <= self._most
            return Layout(kind.__name__, (), self._each(value, depth)) if fits else NOTHING
        if isinstance(value, Mapping):
            return self._mapping(value, depth)
        if is_table(value):
            return self._table(value, depth)
        if not isinstance(value, tuple) and hasattr(kind, "__array__"):
            if math.prod(getattr(value, "shape", ())) > self._most:
                return NOTHING
            return _near(self._array(as_array(value)))
        if hasattr(kind, "__float__"):
            return _near(self.of(float(value), depth))
        return self._object(value, depth)

    def _each(self, values: Iterable[Any], depth: int) -> tuple[Layout, ...]:
        return tuple([self.of(value, depth + 1) for value in values])

    def _array(self, value: Any) -> Layout:
        array = np.asarray(value)
        kind, room = array.dtype.kind, self._most - len(self.numbers)
        if kind not in "fiub" or array.itemsize > 8 or array.size > room:
            return NOTHING
        is_by_column = not array.flags.c_contiguous and array.copy("K").flags.fnc
        numbers = array.ravel().tolist()
        if kind in "iu" and max(map(abs, numbers), default=0) > LARGEST_WHOLE:
            return NOTHING
        self.numbers += numbers
        if isinstance(value, np.generic):
            return Layout("number", (array.dtype.str,))
        return Layout("array", (array.dtype.str, array.shape, "F" if is_by_column else "C"))

    def _named(self, entries: Mapping[Any, Any], depth: int) -> tuple[Any, tuple[Layout, ...]]:
        """If not all fit, the standard fields go first."""
        before, names = len(self.numbers), tuple(entries)
        children = self._each(entries.values(), depth)
        if NOTHING in children and names != (ranked := tuple(sorted(names, key=_is_unusual))):
            del self.numbers[before:]
            return ranked, self._each(map(entries.get, ranked), depth)
        return names, children

    def _mapping(self, value: Mapping[Any, Any], depth: int) -> Layout:
        if len(value) > 4 * self._most:
            return NOTHING
        is_plain = type(value) is dict and {*map(type, value)} <= {str, int}
        layout = Layout("dict", *self._named(value if is_plain else by_label(value), depth))
        return layout if is_plain else _near(layout)

    def _table(self, table: Any, depth: int) -> Layout:
        if len(table) > self._most:
            return NOTHING
        if table.ndim == 1 and (description := _description(table)):
            array = self._array(table.to_numpy())
            return (
                array if array is NOTHING else Layout("series", (*array.detail[:2], *description))
            )
        return _near(self._mapping(by_label(table), depth))

    def _object(self, value: Any, depth: int) -> Layout:
        """`detail` has the names, and the class with its count of items and attributes, if any."""
        kind, attributes = type(value), getattr(value, "__dict__", {})
        items = (
            dict(zip(getattr(kind, "_fields", ()), value, strict=False)) if _is_named(value) else {}
        )
        own = items | attributes
        is_complete = is_users_object(value) or (bool(items) and not attributes)
        if not is_complete:
            names = [*own, *getattr(kind, "__dataclass_fields__", ())]
            found = {name: getattr(value, name) for name in names if name[0] != "_"}
            own = {name: each for name, each in found.items() if isinstance(each, _NUMBERS)}
        fields = {name: field_of(value, name) for name in FIELDS if name not in own}
        names, children = self._named(
            own | {k: v for k, v in fields.items() if v is not None}, depth
        )
        origin = (kind.__module__, kind.__qualname__, bool(items), len(own)) if is_complete else ()
        return Layout("object", (names, origin), children) if names else NOTHING


_NUMBERS = (float, int, np.number, np.bool_)


def _is_named(value: Any) -> bool:
    return isinstance(value, tuple) and hasattr(type(value), "_fields")


def _is_unusual(name: Any) -> bool:
    return name not in FIELDS


def _near(layout: Layout) -> Layout:
    return layout if layout is NOTHING else Layout("near", (), (layout,))


def _description(series: Any) -> tuple[Any, ...]:
    """Return what it takes to build the same Series again, if it is an ordinary one."""
    index, labels = series.index, tuple(series.index.tolist())
    is_range = type(index).__name__ == "RangeIndex" and labels == tuple(range(len(labels)))
    is_ordinary = (
        type(series).__name__ == "Series"
        and isinstance(series.dtype, np.dtype)
        and not series.dtype.hasobject
        and (is_range or type(index).__name__ == "Index")
        and {*map(type, (*labels, series.name, index.name))} <= {str, int, type(None)}
        and not series.attrs
    )
    return (labels, series.name, index.name, "" if is_range else str(index.dtype)) * is_ordinary


def restore(layout: Layout, numbers: Any, find_class: FindClass | None = None) -> Any:
    """Build one estimate from a row of numbers, or a batch of them from a row for each.

    With `find_class` the result is exact, or `NotKept` is raised. Without it, and in a batch, an
    object is given by its fields.
    """
    if find_class and not is_whole(layout):
        raise NotKept
    return _Builder(numbers, find_class).of(layout)


class _Builder:
    def __init__(self, numbers: Any, find_class: FindClass | None) -> None:
        self._numbers, self._position, self._find_class = numbers, 0, find_class

    def of(self, layout: Layout) -> Any:
        kind, detail, is_one = layout.kind, layout.detail, self._numbers.ndim == 1
        if kind == "number":
            number = self._taken(detail[0], ())
            return (
                _PYTHON_NUMBERS[detail[0]](number) if is_one and detail[0].isalpha() else number[()]
            )
        if kind == "array":
            return np.asarray(self._taken(*detail[:2]), order=detail[2] if is_one else "C")
        if kind == "series":
            values = self._taken(*detail[:2])
            return (
                _series(values, *detail[2:])
                if is_one
                else dict(zip(detail[2], values.T, strict=True))
            )
        if kind in ("constant", "lost"):
            return detail[0] if detail else LOST
        children = [self.of(child) for child in layout.children]
        if kind == "dict":
            return dict(zip(detail, children, strict=True))
        if kind == "object":
            return self._object(dict(zip(detail[0], children, strict=True)), *detail[1])
        return children[0] if kind == "near" else tuple(children) if kind == "tuple" else children

    def _taken(self, dtype: str, shape: tuple[int, ...]) -> Any:
        start, self._position = self._position, self._position + math.prod(shape)
        part = self._numbers[..., start : self._position]
        return part.reshape(part.shape[:-1] + shape).astype(dtype)

    def _object(self, named: dict[str, Any], *origin: Any) -> Any:
        if not self._find_class:
            return OpenFields(named, LOST)
        module, name, is_tuple, count = origin
        own = dict(list(named.items())[:count])
        with suppress(AttributeError, KeyError):
            kind = self._find_class(module, name)
            if is_tuple:
                return tuple.__new__(kind, own.values())
            twin = kind() if module == "types" else object.__new__(kind)
            vars(twin).update(own)
            return twin
        raise NotKept


def _series(values: Any, labels: tuple[Any, ...], name: Any, index_name: Any, dtype: str) -> Any:
    import pandas as pd

    index = pd.Index(list(labels), dtype=dtype) if dtype else pd.RangeIndex(len(labels))
    return pd.Series(values, index=index.rename(index_name), name=name)
