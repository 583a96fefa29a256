"""Python values as R's: vectors, matrices, factors, data frames and lists."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields as fields_of
from pathlib import PurePath
from typing import Any

import numpy as np

from simstudy._core.fields import as_array, is_table
from simstudy._usercode.containers import is_record, is_users_object
from simstudy._usercode.r.embedding import embedded_r
from simstudy._usercode.r.from_r import ORIGINAL
from simstudy._usercode.r.memory import (
    COMPLEX,
    DOUBLE,
    INTEGER,
    LOGICAL,
    NA_DOUBLE,
    NA_INTEGER,
    Pointer,
)
from simstudy._usercode.r.objects import Original, RArray, RObject, UnreadFrame

_NUMBERS = (int, float, np.integer, np.floating)
_LARGEST_INTEGER = -NA_INTEGER - 1
_OF_NUMPY: dict[str, tuple[int, Any]] = {
    "b": (LOGICAL, np.int64(NA_INTEGER)),
    "i": (INTEGER, np.int64(NA_INTEGER)),
    "f": (DOUBLE, NA_DOUBLE),
    "c": (COMPLEX, NA_DOUBLE),
}


def to_r(value: Any) -> Pointer:
    r, kind = embedded_r(), type(value)
    if kind is np.ndarray:
        return _array(value)
    if isinstance(value, float) or kind is int:  # As `n <- 100` gives, which cannot overflow.
        return r.new_number(float(value))
    if isinstance(value, str | PurePath):
        return r.new_words([str(value)])
    if value is None or isinstance(value, np.random.Generator):  # R draws from its own.
        return r.null
    if isinstance(value, RObject):
        return value._value.pointer
    if kind is UnreadFrame:
        return r.copy(to_r(value.value))
    if is_table(value) or kind is RArray:
        original = value.original if kind is RArray else value.attrs.get(ORIGINAL)
        if isinstance(original, Original) and original.is_still(value):
            return r.copy(to_r(original.value))  # Some packages change a value in place.
        if kind is not RArray:
            return _series(value) if value.ndim == 1 else _frame(value)
    if isinstance(value, Mapping):
        return _named_list(value)
    if isinstance(value, tuple):
        fields = getattr(value, "_fields", None)
        return _named_list(dict(zip(fields, value, strict=True))) if fields else _list(value)
    if isinstance(value, list | range):
        return _sequence(value)
    if kind.__module__.startswith("pandas") and (hasattr(value, "dtype") or not np.ndim(value)):
        import pandas as pd

        return _column(pd.Series(value if np.ndim(value) else [value]))
    if kind.__module__.startswith("polars") and hasattr(value, "columns"):
        import pandas as pd

        return _frame(pd.DataFrame(value.to_dict(as_series=False)))
    if isinstance(value, np.ma.MaskedArray):
        return _array(value.data, np.ma.getmaskarray(value))
    if isinstance(value, bool | complex) or hasattr(kind, "__array__"):
        return _array(as_array(value))
    if is_record(value) and not callable(value):
        return _named_list({f.name: getattr(value, f.name) for f in fields_of(value)})
    if is_users_object(value) and not callable(value):
        return _named_list({name: each for name, each in vars(value).items() if name[0] != "_"})
    raise TypeError(
        f"R cannot be given a Python {kind.__name__}. It takes numbers, text, arrays, pandas "
        "objects, and dicts, lists, tuples and dataclasses of those"
    )


def _list(values: Any) -> Pointer:
    return embedded_r().new_list(values, to_r)


def _named_list(entries: Mapping[Any, Any]) -> Pointer:
    return _with(_list(entries.values()), {"names": [*map(str, entries)]})


def _with(value: Pointer, attributes: dict[str, Any]) -> Pointer:
    return embedded_r().with_attributes(value, attributes)


def _sequence(values: Any) -> Pointer:
    """A list of one kind of scalars, as a config gives it, is a vector."""
    kinds = set(map(type, values))
    if kinds and (kinds <= {bool, np.bool_} or all(issubclass(kind, str) for kind in kinds)):
        return _array(np.array(values))
    if bool not in kinds and all(issubclass(kind, _NUMBERS) for kind in kinds):
        return _array(np.array(values, float))
    return _list(values)


def _array(array: Any, missing: Any = None) -> Pointer:
    vector = _vector(array, missing)
    return _with(vector, {"dim": np.array(array.shape)}) if array.ndim > 1 else vector


def _vector(array: Any, missing: Any = None) -> Pointer:
    kind = array.dtype.kind
    if kind in "iu":
        present = array if missing is None else array[~missing]
        fits = not present.size or max(-int(present.min()), int(present.max())) <= _LARGEST_INTEGER
        kind = "i" if fits else "f"
    if kind in _OF_NUMPY:
        of_r, absent = _OF_NUMPY[kind]
        array = array if missing is None else np.where(missing, absent, array)
        return embedded_r().new_numbers(of_r, array)
    if kind == "M":
        seconds = (array - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        attributes = {"class": ["POSIXct", "POSIXt"], "tzone": ["UTC"]}
        return _with(_vector(seconds, np.isnat(array)), attributes)
    if kind == "U" and missing is None:
        return embedded_r().new_words(array.ravel("F").tolist())
    if kind in "UTO":
        return _objects(array.astype(object), missing)
    raise TypeError(f"R cannot be given an array of type {array.dtype}")


def _objects(array: Any, missing: Any) -> Pointer:
    """They may be text, or numbers with gaps."""
    import pandas as pd

    missing = pd.isna(array) if missing is None else missing | pd.isna(array)
    kind = pd.api.types.infer_dtype(array[~missing])
    if kind == "string" or not array.size:
        array[missing] = None
        return embedded_r().new_words(array.ravel("F").tolist())
    if kind in ("boolean", "empty", "integer", "floating", "mixed-integer-float"):
        dtype = bool if kind in ("boolean", "empty") else float
        return _vector(np.where(missing, 0, array).astype(dtype), missing)
    return _list(array.ravel("F"))


def _column(column: Any) -> Pointer:
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        array = column.to_numpy()
        return _vector(array, np.isnan(array) if dtype.kind == "f" else None)
    if hasattr(dtype, "categories"):
        codes, levels = column.array.codes, [*map(str, dtype.categories.tolist())]
        vector = embedded_r().new_numbers(
            INTEGER, np.where(codes < 0, NA_INTEGER, codes + np.intc(1))
        )
        return _with(vector, {"levels": levels, "class": ["ordered"] * dtype.ordered + ["factor"]})
    if dtype.kind == "M":
        return _vector(column.dt.tz_convert(None).to_numpy())
    missing = column.isna().to_numpy()
    if dtype.kind in "fiub" and hasattr(dtype, "numpy_dtype"):
        return _vector(column.to_numpy(dtype.numpy_dtype, na_value=0), missing)
    return _objects(column.to_numpy(object, copy=True), missing)


def _series(series: Any) -> Pointer:
    is_named = type(series.index).__name__ != "RangeIndex"
    return _with(_column(series), {"names": [*map(str, series.index.tolist())]} if is_named else {})


def _frame(frame: Any) -> Pointer:
    index = frame.index
    is_named = index.dtype.kind not in "iu" and index.is_unique
    attributes = {
        "names": [*map(str, frame.columns.tolist())],
        "class": ["data.frame"],
        # R's short form of 1, ..., n.
        "row.names": [*map(str, index)] if is_named else np.array([NA_INTEGER, -len(frame)]),
    }
    columns = [column for _, column in frame.items()]
    return _with(embedded_r().new_list(columns, _column), attributes)
