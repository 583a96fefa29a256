"""Python values as R's: vectors, matrices, factors, data frames and lists."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields as fields_of
from functools import lru_cache
from pathlib import PurePath
from typing import Any

import numpy as np

from simstudy._core.fields import as_array, is_table
from simstudy._usercode.containers import is_record, is_users_object
from simstudy._usercode.r.embedding import embedded_r
from simstudy._usercode.r.from_r import NA_INTEGER, NA_REAL, ORIGINAL
from simstudy._usercode.r.objects import Original, RArray, RObject

_NUMBERS = (int, float, np.integer, np.floating)
_LARGEST_INTEGER = -NA_INTEGER - 1


def to_r(value: Any) -> Any:
    api, kind = embedded_r().api, type(value)
    if kind is np.ndarray:
        return _array(value)
    if isinstance(value, float) or kind is int:  # As `n <- 100` gives, which cannot overflow.
        return api.FloatSexpVector((float(value),))
    if isinstance(value, str | PurePath):
        return _words((str(value),))
    if value is None or isinstance(value, np.random.Generator):  # R draws from its own.
        return api.NULL
    if isinstance(value, RObject):
        return value._value
    if is_table(value) or kind is RArray:
        if (original := _original(value)) is not None:
            return original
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


def _original(value: Any) -> Any:
    """Return the R value that this came from, if it still stands for it."""
    original = value.original if type(value) is RArray else value.attrs.get(ORIGINAL)
    if not isinstance(original, Original):
        return None
    form = original.form
    if type(value) is RArray:
        is_alike = (value.shape, value.dtype) == (form.shape, form.dtype)
        return original.value if is_alike and value.tobytes() == form.tobytes() else None
    if not (form.equals(value) and _levels(form) == _levels(value)):
        return None
    is_changed_in_place = value.ndim == 2 and "data.table" in original.value.do_slot("class")
    return embedded_r().own_copy(original.value) if is_changed_in_place else original.value


def _levels(table: Any) -> list[Any]:
    """pandas takes no account of their order, which sets a model's reference level."""
    kinds = [table.dtype] if table.ndim == 1 else table.dtypes.tolist()
    return [kind.categories.tolist() for kind in kinds if hasattr(kind, "categories")]


@lru_cache(maxsize=256)
def _words(words: tuple[str, ...]) -> Any:
    """R never changes a value in place that has two owners, so one serves all calls."""
    return embedded_r().words(words)


def _list(values: Any) -> Any:
    return embedded_r().api.ListSexpVector([*map(to_r, values)])


def _named_list(entries: Mapping[Any, Any]) -> Any:
    return _with(_list(entries.values()), names=_words(tuple(map(str, entries))))


def _with(value: Any, **attributes: Any) -> Any:
    for name, each in attributes.items():
        value.do_slot_assign(name, each)
    return value


def _sequence(values: Any) -> Any:
    """A list of one kind of scalars, as a config gives it, is a vector."""
    kinds = set(map(type, values))
    if kinds and (kinds <= {bool, np.bool_} or all(issubclass(kind, str) for kind in kinds)):
        return _array(np.array(values))
    if bool not in kinds and all(issubclass(kind, _NUMBERS) for kind in kinds):
        return _array(np.array(values, float))
    return _list(values)


def _array(array: Any, missing: Any = None) -> Any:
    vector = _vector(array.ravel("F"), None if missing is None else missing.ravel("F"))
    return _with(vector, dim=_vector(np.array(array.shape))) if array.ndim > 1 else vector


def _vector(array: Any, missing: Any = None) -> Any:
    api, kind = embedded_r().api, array.dtype.kind
    if kind in "iu":
        present = array if missing is None else array[~missing]
        fits = not present.size or max(-int(present.min()), int(present.max())) <= _LARGEST_INTEGER
        kind = "i" if fits else "f"
    if kind in "fib":
        dtype, absent = (float, NA_REAL) if kind == "f" else (np.intc, NA_INTEGER)
        array = np.ascontiguousarray(array, dtype)
        array = array if missing is None else np.where(missing, dtype(absent), array)
        vector = {"f": api.FloatSexpVector, "i": api.IntSexpVector, "b": api.BoolSexpVector}[kind]
        return vector.from_memoryview(memoryview(array))
    if kind == "c":
        return api.ComplexSexpVector(array.tolist())
    if kind == "M":
        return _times(array)
    if kind in "UTO":
        return _objects(array, missing)
    raise TypeError(f"R cannot be given an array of type {array.dtype}")


def _times(array: Any) -> Any:
    seconds = (array - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    vector = _vector(seconds, np.isnat(array))
    return _with(vector, **{"class": _words(("POSIXct", "POSIXt"))}, tzone=_words(("UTC",)))


def _objects(array: Any, missing: Any) -> Any:
    """Text is sent once for each distinct word. Other objects may be numbers with gaps."""
    import pandas as pd

    missing = pd.isna(array) if missing is None else missing | pd.isna(array)
    kind = pd.api.types.infer_dtype(array[~missing])
    if kind == "string" or array.dtype.kind != "O" or missing.all():
        codes, words = pd.factorize(array.astype(object))
        return embedded_r().from_codes(_vector(codes + 1, missing), embedded_r().words(words))
    if kind in ("boolean", "integer", "floating", "mixed-integer-float"):
        return _vector(
            np.where(missing, 0, array).astype(bool if kind == "boolean" else float), missing
        )
    return _list(array)


def _column(column: Any) -> Any:
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        array = column.to_numpy()
        has_gaps = dtype.kind == "f" and (missing := np.isnan(array)).any()
        return _vector(array, missing if has_gaps else None)
    if hasattr(dtype, "categories"):
        codes = column.array.codes.astype(np.intc)
        classes = _words(("ordered", "factor") if dtype.ordered else ("factor",))
        levels = _words(tuple(map(str, dtype.categories)))
        return _with(_vector(codes + 1, codes < 0), levels=levels, **{"class": classes})
    if dtype.kind == "M":
        return _times(column.dt.tz_convert(None).to_numpy())
    missing = column.isna().to_numpy()
    if dtype.kind in "fiub" and hasattr(dtype, "numpy_dtype"):
        return _vector(column.to_numpy(dtype.numpy_dtype, na_value=0), missing)
    return _objects(column.to_numpy(object), missing)


def _labels(index: Any) -> Any:
    return None if type(index).__name__ == "RangeIndex" else _words(tuple(map(str, index)))


def _series(series: Any) -> Any:
    names = _labels(series.index)
    return _column(series) if names is None else _with(_column(series), names=names)


def _frame(frame: Any) -> Any:
    r, index = embedded_r(), frame.index
    columns = r.api.ListSexpVector([_column(column) for _, column in frame.items()])
    has_names = index.dtype.kind not in "iu" and index.is_unique
    rows = _labels(index) if has_names else float(len(frame))
    return r.as_frame(columns, _words(tuple(map(str, frame.columns))), rows)
