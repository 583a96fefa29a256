"""R values as Python's: numbers, arrays, Series, DataFrames, dicts and tuples."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from simstudy._core.fields import FIELDS
from simstudy._usercode.r.embedding import embedded_r
from simstudy._usercode.r.objects import Original, RArray, RClosure, RObject

NA_INTEGER = np.iinfo(np.intc).min
NA_REAL = np.uint64(0x7FF8_0000_0000_07A2).view(float)  # One of the NaNs.
ORIGINAL = "R"  # The key in a pandas object's `attrs`.

_DTYPES: dict[str, Any] = {
    "FloatSexpVector": float,
    "IntSexpVector": np.intc,
    "BoolSexpVector": np.intc,
    "ComplexSexpVector": complex,
}
_FEW_WORDS = 16  # More are fetched once for each distinct word.


def from_r(value: Any, attributes: list[str] | None = None) -> Any:
    kind = type(value).__name__
    if kind == "NULLType":
        return None
    if kind == "SexpClosure":
        return RClosure(value)
    attributes = attributes_of(value) if attributes is None else attributes
    classes = tuple(value.do_slot("class")) if "class" in attributes else ()
    if kind == "ListSexpVector":
        return _frame(value, classes) if "data.frame" in classes else _list(value, attributes)
    if (kind not in _DTYPES and kind != "StrSexpVector") or "integer64" in classes:
        return RObject(value)
    is_table = "table" in classes or "dimnames" in attributes
    if "names" in attributes or (is_table and len(value.do_slot("dim")) == 1):
        return _series(value, classes, words_of(embedded_r().names_of(value)), attributes)
    if {"factor", "Date", "POSIXct"}.intersection(classes):
        return _series(value, classes, None, attributes)
    array, missing = _entries(value)
    if missing is not None:
        array = np.where(missing, None if kind == "StrSexpVector" else NA_REAL, array)  # type: ignore[arg-type, call-overload, unused-ignore]
    if not attributes and len(array) == 1 and array[0] is not None:
        return str(array[0]) if kind == "StrSexpVector" else array[0]
    if "dim" in attributes:
        array = array.reshape(tuple(value.do_slot("dim")), order="F")
    if missing is None and (not attributes or (attributes == ["dim"] and array.ndim > 1)):
        return array
    marked = array.copy("K").view(RArray)
    marked.original = Original(value, array)
    return marked


def attributes_of(value: Any) -> list[str]:
    return list(value.list_attrs())


def part_of(name: str, value: Any) -> Any:
    """A field such as `coef(fit)[2]` is one number, whatever name R has left on it."""
    attributes = attributes_of(value)
    is_one_number = name in FIELDS and attributes == ["names"] and len(value) == 1
    return from_r(value, [] if is_one_number and type(value).__name__ in _DTYPES else attributes)


def words_of(value: Any) -> list[Any]:
    """Return the entries of a character vector, with None for NA."""
    return [word if isinstance(word, str) else None for word in value]


def _entries(value: Any) -> tuple[Any, Any]:
    """Return a flat array, and where it is NA if that is anywhere. A double's NA is a NaN."""
    kind = type(value).__name__
    if kind == "StrSexpVector":
        if len(value) <= _FEW_WORDS:
            words, codes = words_of(value), slice(None)
        else:
            positions, distinct = embedded_r().as_codes(value)
            words, codes = words_of(distinct), _entries(positions)[0] - 1
        array = np.array([word or "" for word in words], str)[codes]
        return array, np.array([word is None for word in words])[codes] if None in words else None
    if kind == "ComplexSexpVector":
        return np.array(list(value), complex), None
    array = np.empty(len(value), _DTYPES[kind])
    if array.size:
        array[:] = np.asarray(value.memoryview()).ravel("F")
    if kind == "FloatSexpVector":
        return array, None
    missing = array == NA_INTEGER
    return array.astype(bool if kind == "BoolSexpVector" else np.int64), (
        missing if missing.any() else None
    )


def _list(value: Any, attributes: list[str]) -> Any:
    if not attributes:
        return tuple(map(from_r, value))
    names: list[Any] = words_of(value.do_slot("names")) if attributes == ["names"] else [None]
    if not all(names) or len(set(names)) < len(names):
        return RObject(value)
    return {name: part_of(name, each) for name, each in zip(names, value, strict=True)}


def _column(value: Any, classes: tuple[str, ...]) -> Any:
    import pandas as pd

    if type(value).__name__ not in (*_DTYPES, "StrSexpVector") or "integer64" in classes:
        return pd.Series([*map(from_r, embedded_r().as_list(value))], dtype=object).array
    array, missing = _entries(value)
    if "factor" in classes:
        levels = ["NA" if each is None else each for each in words_of(value.do_slot("levels"))]
        codes = array - 1 if missing is None else np.where(missing, -1, array - 1)
        dtype = _categories(tuple(levels), "ordered" in classes)
        return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)
    if "Date" in classes or "POSIXct" in classes:
        seconds = array * (86400.0 if "Date" in classes else 1.0)
        return pd.to_datetime(
            seconds if missing is None else np.where(missing, np.nan, seconds), unit="s"
        )
    if missing is None:
        return array
    if array.dtype.kind == "U":
        return np.where(missing, None, array)  # type: ignore[arg-type, call-overload, unused-ignore]
    return (pd.arrays.BooleanArray if array.dtype == bool else pd.arrays.IntegerArray)(
        array, missing
    )


@lru_cache(maxsize=256)
def _categories(levels: tuple[str, ...], is_ordered: bool) -> Any:
    import pandas as pd

    return pd.CategoricalDtype(list(levels), is_ordered)


@lru_cache(maxsize=256)
def _labels(names: tuple[str, ...]) -> Any:
    import pandas as pd

    return pd.Index(list(names))


def _series(value: Any, classes: tuple[str, ...], names: Any, attributes: list[str]) -> Any:
    import pandas as pd

    series = pd.Series(_column(value, classes), names and _labels(tuple(names)).view(), copy=False)
    if attributes != ["names"]:
        series.attrs[ORIGINAL] = Original(value, series.copy())
    return series


def _frame(value: Any, classes: tuple[str, ...]) -> Any:
    import pandas as pd

    r, flat = embedded_r(), value
    attributes = [attributes_of(column) for column in value]
    if any("dim" in each or "row.names" in each for each in attributes):
        flat = r.flat_frame(value)
        attributes = [attributes_of(column) for column in flat]
    columns = {
        position: _column(column, tuple(column.do_slot("class")) if "class" in own else ())
        for position, (column, own) in enumerate(zip(flat, attributes, strict=True))
    }
    rows = words_of(r.own_row_names(value))
    frame = pd.DataFrame(columns, rows or None)
    frame.columns = _labels(tuple(words_of(flat.do_slot("names")))).view()
    frame.attrs[ORIGINAL] = Original(value, frame.copy())
    return frame
