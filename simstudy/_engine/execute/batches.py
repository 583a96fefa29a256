"""Between one replicate's value and many of them along a leading axis."""

from __future__ import annotations

from typing import Any

import numpy as np

from simstudy._core.fields import as_array, is_masked_array, is_table
from simstudy._usercode.containers import leaves, parts, rebuilt

_NUMERIC = (np.ndarray, np.generic, float, int, complex)


def stack(rows: list[Any]) -> Any:
    """Stack arrays and numbers, also inside tuples, dicts and dataclasses. The rest is listed."""
    first = rows[0]
    if isinstance(first, list) and all(isinstance(item, _NUMERIC) for item in first):
        return np.array(rows)
    if isinstance(first, _NUMERIC):
        return np.ma.stack(rows) if hasattr(first, "mask") else np.array(rows)
    if isinstance(first, list) or parts(first) is None:
        return rows
    columns = zip(*(parts(row) or () for row in rows), strict=True)
    return rebuilt(first, [stack(list(column)) for column in columns])


def row(batch: Any, offset: int) -> Any:
    if isinstance(batch, np.ndarray | list):
        return batch[offset]
    return rebuilt(batch, [row(part, offset) for part in parts(batch) or ()])


def checked(batch: Any, size: int, name: str) -> Any:
    """Refuse what a batched function returned, unless it has one entry per replicate."""
    if isinstance(batch, np.ndarray | list):
        shape = batch.shape if isinstance(batch, np.ndarray) else (len(batch),)
        if shape[:1] == (size,):
            return batch
        found = f"shape {shape}"
    elif inside := parts(batch):
        return rebuilt(batch, [checked(part, size, name) for part in inside])
    elif hasattr(batch, "__array__") and not isinstance(batch, np.generic):
        return checked(np.asarray(batch), size, name)
    else:
        found = f"a single {type(batch).__name__}"
    raise ValueError(
        f"{name} is batched, so it must return one entry per replicate along the leading axis; "
        f"for {size} it returned {found}"
    )


def count_numbers(value: Any) -> int:
    """Return about how many numbers a data set holds."""
    total = 0
    for leaf in leaves(value):
        size = getattr(leaf, "size", None)
        if not isinstance(size, int):
            held = getattr(leaf, "__dict__", {}).values()
            size = sum(part.size for part in held if isinstance(part, np.ndarray))
        total += max(size, 1)
    return total


def alone(value: Any) -> Any:
    return stack([value])


def has_missing(value: Any) -> bool:
    """Whether an estimate holds a NaN, a masked entry or pandas' NA."""
    if isinstance(value, float):
        return value != value
    return any(map(_is_missing, leaves(value)))


def _is_missing(leaf: Any) -> bool:
    if is_table(leaf):
        return bool(leaf.isna().to_numpy().any())
    if not isinstance(leaf, _NUMERIC):
        return type(leaf).__name__ == "NAType"
    if is_masked_array(array := np.asanyarray(leaf)) and np.ma.is_masked(array):
        return True
    return bool(array.dtype.kind in "fc" and np.isnan(array).any())


def as_losses(values: Any, count: int) -> Any:
    array = as_array(values)
    if array.size != count or array.dtype.kind not in "fiub":
        found = f"an array of shape {array.shape}" if array.size != count else repr(values)[:60]
        raise TypeError(f"a loss must be one real number per replicate, but got {found}")
    return array.reshape(count).astype(float, copy=False)
