"""What an estimator returns for all the values of its `within` axes, cut into one for each."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from simstudy._core.fields import LabelError, is_table
from simstudy._usercode.copying import private


def along_curve(returned: Any, axes: Mapping[str, Sequence[Any]], *, batched: bool) -> list[Any]:
    """Return an estimate for each combination of values, with the last axis running fastest.

    The arrays of a batch have the replicates first, and then the axes.

    >>> along_curve({"estimate": [1.0, 2.0], "df": 9}, {"t": (10, 20)}, batched=False)
    [{'estimate': 1.0, 'df': 9}, {'estimate': 2.0, 'df': 9}]
    """
    if not axes:
        return [returned]
    (name, values), *rest = axes.items()
    total = int(np.prod([len(axis) for axis in axes.values()]))
    found = _cut(returned, values, total, batched)
    if found is not None and len(found) == total and not (rest and total == len(values)):
        return found
    if found is not None and rest and len(found) == len(values):
        return [e for inner in found for e in along_curve(inner, dict(rest), batched=batched)]
    count = "one estimate" if found is None else f"{min(len(found), total + 1):,} estimates"
    count += " or more" * (isinstance(returned, Iterator) and len(found or ()) > total)
    where = ", along the axis after that of the replicates" * batched
    raise LabelError(
        f"it gave {count}, but `within` has {total:,} values of {' and '.join(axes) or name}. "
        f"Return or yield one estimate for each{where}."
    )


def _cut(value: Any, values: Sequence[Any], total: int, batched: bool) -> list[Any] | None:
    """Return the entries along the first axis, or None if there is no such axis."""
    if isinstance(value, Iterator):  # It may yield one array again and again, changed in place.
        return [private(each) for each in islice(value, total + 1)]
    if isinstance(value, list) or type(value) is tuple:
        return list(value)
    if is_table(value):
        is_by_label = type(value.index).__name__ != "RangeIndex" and set(value.index) == set(values)
        rows = value.loc[list(values)] if is_by_label else value
        return list(rows.to_numpy()) if rows.ndim == 1 else [row for _, row in rows.iterrows()]
    if isinstance(value, Mapping):
        return _cut_entries(value, values, total, batched)
    if hasattr(value, "__array__") and np.ndim(value) > batched:
        return list(np.moveaxis(np.asanyarray(value), int(batched), 0))
    return None


def _cut_entries(
    entries: Mapping[Any, Any], values: Sequence[Any], total: int, batched: bool
) -> list[Any] | None:
    """A dict is keyed by the values, or else holds a curve or one number under each name."""
    if any(value in entries for value in values):
        if missing := [value for value in values if value not in entries]:
            raise LabelError(f"it gave no estimate for the `within` value {missing[0]!r}.")
        return [entries[value] for value in values]
    curves = {name: _cut(each, values, total, batched) for name, each in entries.items()}
    cut = [curve for curve in curves.values() if curve is not None]
    if not cut or len({len(curve) for curve in cut}) > 1:
        return next((curve for curve in cut if len(curve) != total), None)
    return [
        {name: entries[name] if curve is None else curve[i] for name, curve in curves.items()}
        for i in range(len(cut[0]))
    ]
