"""Reading and grouping the columns of a user's DataFrame."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from simstudy._core.errors import StudyError, suggest
from simstudy._core.study import show_values

if TYPE_CHECKING:
    from pandas import DataFrame

Columns = str | Sequence[str]


def as_pandas(table: Any) -> DataFrame:
    """Return a pandas or polars table as a pandas one. A named index becomes columns."""
    import pandas as pd

    if any(kind.__module__.startswith("polars.") for kind in type(table).__mro__):
        # polars' own `to_pandas` needs pyarrow.
        table = pd.DataFrame(table.lazy().collect().to_dict(as_series=False))
    if not isinstance(table, pd.DataFrame):
        cause = f"it must be a pandas or polars DataFrame, not a {type(table).__name__}."
        raise StudyError("table", cause)
    if len(repeated := table.columns[table.columns.duplicated()]):
        raise StudyError("table", f"it has two columns named {repeated[0]!r}.")
    named = [name for name in table.index.names if name is not None and name not in table]
    return (table.reset_index(named) if named else table).reset_index(drop=True)


def listed(names: Columns) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def require(frame: DataFrame, names: Sequence[str], option: str) -> None:
    for name in names:
        if name not in frame.columns:
            hint = suggest(name, map(str, frame.columns))
            raise StudyError(option, f"the table has no column {name!r}.{hint}")


def numbers(frame: DataFrame, name: str) -> Any:
    """Return a column as floats, with NaN for what is missing."""
    try:
        return frame[name].to_numpy(dtype=float, na_value=float("nan"))
    except (TypeError, ValueError):
        raise StudyError("table", f"the column {name!r} must hold numbers.") from None


def groups(frame: DataFrame, names: list[str]) -> Iterator[tuple[dict[str, Any], DataFrame]]:
    """Yield each combination of these columns, as plain Python values, with its rows."""
    if frame.empty:
        raise StudyError("table", "it has no rows.")
    if not names:
        yield {}, frame
        return
    for values, rows in frame.groupby(names, sort=False, dropna=False, observed=True):
        plain = [value.item() if hasattr(value, "item") else value for value in values]
        yield dict(zip(names, plain, strict=True)), rows


def refuse_pooling(
    rows: DataFrame, point: dict[str, Any], measured: Sequence[str], replicate: str | None = None
) -> None:
    """Stop if these rows hold several methods or settings, and warn if they may.

    Another column with few values is a factor if it is laid out like one. Otherwise it is taken
    for an outcome, such as `converged`. Distinct numbers in `replicate` speak for one setting.
    """
    at = f" at {show_values(point)}" if point else ""
    splits = _splitting_columns(rows.drop(columns=[*measured, replicate], errors="ignore"))
    if replicate is not None and rows[replicate].dropna().duplicated().any():
        apart = [n for n in splits if not rows[[replicate, n]].astype(str).duplicated().any()]
        hint = f", such as {apart[0]!r}," if apart else ""
        cause = f"a replicate is repeated{at}; name what tells them apart{hint} in `by`."
        raise StudyError("by", cause)
    for name, codes in splits.items():
        counts = np.bincount(codes)
        is_regular = _is_in_design_order(codes) and 2 * counts.min() >= counts.max()
        if replicate is None:
            is_factor = is_regular or counts.min() == counts.max()
        else:
            is_factor = is_regular and _groups_differ(rows, measured, codes)
        cause = (
            f"the column {name!r} splits the replicates{at} into groups. Add it to `by`, or drop "
            "it to pool them."
        )
        if is_factor:
            raise StudyError("by", cause)
        if replicate is None or is_regular:
            text = f"the replicates are pooled over the column {name!r}. If it holds methods or "
            warnings.warn(text + "settings, add it to `by`; if not, drop it.", stacklevel=4)


def _splitting_columns(rows: DataFrame) -> dict[str, Any]:
    """Return the columns with few values, fewest first, with the values numbered as they come."""
    found = {}
    for name, column in rows.items():
        hashable = column.map(repr) if column.dtype == object else column  # A cell may be a list.
        codes, values = hashable.factorize(use_na_sentinel=False)
        if 1 < len(values) <= len(rows) / 2:
            found[name] = codes
    return dict(sorted(found.items(), key=lambda pair: pair[1].max()))


def _is_in_design_order(codes: Any) -> bool:
    """Whether the values come in blocks, or in the turns of a loop."""
    runs = np.diff(np.flatnonzero(np.diff(codes, prepend=-1, append=-1)))
    turns = np.arange(len(codes)) // runs[0] % (codes.max() + 1)
    return len(runs) == codes.max() + 1 or bool((codes == turns).all())


@np.errstate(all="ignore")
def _groups_differ(rows: DataFrame, measured: Sequence[str], codes: Any) -> bool:
    """Whether some measured column differs between the groups in level or spread, beyond doubt."""
    from scipy.stats import kruskal

    for name in (name for name in measured if name in rows):
        values = numbers(rows, name)
        values, own = values[np.isfinite(values)], codes[np.isfinite(values)]
        if len(labels := np.unique(own)) > 1:
            for each in (values, abs(values - np.median(values))):
                if np.ptp(each) and kruskal(*(each[own == k] for k in labels)).pvalue < 1e-6:
                    return True
    return False
