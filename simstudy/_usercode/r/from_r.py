"""R values as Python's: numbers, arrays, Series, DataFrames, dicts and tuples."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from simstudy._core.fields import FIELDS
from simstudy._usercode.r.embedding import embedded_r
from simstudy._usercode.r.memory import (
    CLOSURE,
    INTEGER,
    LIST,
    LOGICAL,
    NA_DOUBLE,
    NA_INTEGER,
    NULL,
    NUMBERS,
    TEXT,
    Pointer,
)
from simstudy._usercode.r.objects import Original, RArray, RClosure, RObject, UnreadFrame

Attributes = dict[str, Pointer]

ORIGINAL = "R"  # The key in a pandas object's `attrs`.

_MOST_CACHED = 16  # Sets of labels, each of which may be as long as the data.
_ONLY_IN_PANDAS = {"factor", "Date", "POSIXct"}


def from_r(value: Pointer, attributes: Attributes | None = None) -> Any:
    r, kind = embedded_r(), value.sxpinfo.type
    if kind == NULL:
        return None
    attributes = r.attributes(value) if attributes is None else attributes
    classes = _classes(attributes)
    if kind == LIST:
        return _frame(value, attributes) if "data.frame" in classes else _list(value, attributes)
    if not _is_vector(value, classes):
        return RClosure(r.hold(value)) if kind == CLOSURE else _opaque(value)
    shape = r.numbers(attributes["dim"]).tolist() if "dim" in attributes else []
    names = attributes.get("names")
    if len(shape) == 1 and "dimnames" in attributes:  # As from `table` or `tapply`.
        [names] = r.items(attributes["dimnames"])
    if names is not None and names != r.null and len(shape) < 2:
        return _series(value, attributes, _labels(tuple(r.words(names))).view())
    if not _ONLY_IN_PANDAS.isdisjoint(classes):
        return _series(value, attributes, None)
    array, missing = _entries(value)
    if missing is not None:
        array = np.where(missing, None if kind == TEXT else NA_DOUBLE, array)  # type: ignore[arg-type, call-overload, unused-ignore]
    if not attributes and len(array) == 1 and array[0] is not None:
        return str(array[0]) if kind == TEXT else array[0]
    array = array.reshape(shape, order="F") if shape else array
    if missing is None and len(attributes) == (len(shape) > 1):
        return array
    marked = array.copy("K").view(RArray)
    marked.original = Original(_opaque(value), array)
    return marked


def leaving_a_frame(value: Pointer, attributes: Attributes | None = None) -> Any:
    attributes = embedded_r().attributes(value) if attributes is None else attributes
    is_frame = "data.frame" in _classes(attributes)
    return UnreadFrame(_opaque(value)) if is_frame else from_r(value, attributes)


def _opaque(value: Pointer) -> RObject:
    return RObject(embedded_r().hold(value))


def _classes(attributes: Attributes) -> list[str]:
    return embedded_r().words(attributes["class"]) if "class" in attributes else []


def _is_vector(value: Pointer, classes: list[str]) -> bool:
    """The bits of an `integer64` are stored as if they were a double."""
    kind = value.sxpinfo.type
    return (kind in NUMBERS or kind == TEXT) and "integer64" not in classes


def _entries(value: Pointer) -> tuple[Any, Any]:
    """Return a flat array, and where it is NA if that is anywhere. A double's NA is a NaN."""
    r, kind = embedded_r(), value.sxpinfo.type
    if kind == TEXT:
        words = r.words(value)
        missing = np.array([word is None for word in words]) if None in words else None
        return np.array([word or "" for word in words], str), missing
    numbers = r.numbers(value)
    if kind not in (LOGICAL, INTEGER):
        return numbers.copy(), None
    missing = numbers == NA_INTEGER
    return numbers.astype(bool if kind == LOGICAL else np.int64), missing if missing.any() else None


def _list(value: Pointer, attributes: Attributes) -> Any:
    r = embedded_r()
    if not attributes:
        return tuple(map(from_r, r.items(value)))
    names = r.words(attributes["names"]) if attributes.keys() == {"names"} else [""]
    if not all(names) or len(set(names)) < len(names):
        return _opaque(value)
    return {name: _part(name, each) for name, each in zip(names, r.items(value), strict=True)}


def _part(name: str, value: Pointer) -> Any:
    """A field such as `coef(fit)[2]` is one number, whatever name R has left on it."""
    r = embedded_r()
    attributes = r.attributes(value)
    is_named = attributes.keys() == {"names"} and value.sxpinfo.type in NUMBERS
    is_one_number = is_named and name in FIELDS and r.numbers(value).size == 1
    return from_r(value, {} if is_one_number else attributes)


def _column(value: Pointer, attributes: Attributes) -> Any:
    import pandas as pd

    r, classes = embedded_r(), _classes(attributes)
    if not _is_vector(value, classes):
        return pd.Series(_each(value), dtype=object).to_numpy()
    array, missing = _entries(value)
    if "factor" in classes:
        levels = ("<NA>" if each is None else each for each in r.words(attributes["levels"]))
        codes = array - 1 if missing is None else np.where(missing, -1, array - 1)
        dtype = _categories(tuple(levels), "ordered" in classes)
        return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)
    if "Date" in classes or "POSIXct" in classes:
        seconds = array * (86400.0 if "Date" in classes else 1.0)
        seconds = seconds if missing is None else np.where(missing, np.nan, seconds)
        return pd.to_datetime(seconds, unit="s").to_numpy()
    if missing is None:
        return array
    if array.dtype.kind == "U":
        return np.where(missing, None, array)  # type: ignore[arg-type, call-overload, unused-ignore]
    with_gaps = pd.arrays.BooleanArray if array.dtype == bool else pd.arrays.IntegerArray
    return with_gaps(array, missing)


@lru_cache(maxsize=_MOST_CACHED)
def _categories(levels: tuple[str, ...], is_ordered: bool) -> Any:
    import pandas as pd

    return pd.CategoricalDtype(list(levels), is_ordered)


@lru_cache(maxsize=_MOST_CACHED)
def _labels(names: tuple[str, ...]) -> Any:
    import pandas as pd

    return pd.Index(list(names))


def _series(value: Pointer, attributes: Attributes, index: Any) -> Any:
    import pandas as pd

    series = pd.Series(_column(value, attributes), index, copy=False)
    if attributes.keys() != {"names"} or not isinstance(series.dtype, np.dtype):
        series.attrs[ORIGINAL] = Original(_opaque(value), series.copy(), [series.dtype])
    return series


def _frame(value: Pointer, attributes: Attributes) -> Any:
    import pandas as pd

    r, whole = embedded_r(), _opaque(value)
    columns = [(column, r.attributes(column)) for column in r.items(value)]
    if any("dim" in own or "row.names" in own for _, own in columns):
        flat = r.apply(r.own("flat_frame"), value)
        columns = [(column, r.attributes(column)) for column in r.items(flat.pointer)]
        attributes = attributes | {"names": r.attributes(flat.pointer)["names"]}
    rows = attributes.get("row.names", r.null)
    index = r.words(rows) if rows.sxpinfo.type == TEXT else None
    arrays = [_column(*each) for each in columns]
    frame = pd.DataFrame(dict(enumerate(arrays)), index)
    frame.columns = _labels(tuple(r.words(attributes["names"]) if columns else ())).view()
    frame.attrs[ORIGINAL] = Original(whole, frame.copy(), [array.dtype for array in arrays])
    return frame


def _each(column: Pointer) -> list[Any]:
    r = embedded_r()
    entries = r.apply(r.own("entries_of"), column)
    return [*map(from_r, r.items(entries.pointer))]
