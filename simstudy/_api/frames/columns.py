"""Reading and grouping the columns of a user's DataFrame."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from simstudy._core.errors import StudyError, suggest
from simstudy._core.study import show_values

if TYPE_CHECKING:
    from pandas import DataFrame

Columns = str | Sequence[str]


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


def refuse_pooling(rows: DataFrame, point: dict[str, Any], measured: Sequence[str]) -> None:
    """Another column with few values tells of methods or settings that would be averaged."""
    counts = rows.drop(columns=[*measured], errors="ignore").nunique()
    splitting = counts[(counts > 1) & (counts <= len(rows) / 2)]
    if len(splitting):
        at = f" at {show_values(point)}" if point else ""
        raise StudyError(
            "by",
            f"the column {splitting.idxmin()!r} splits the replicates{at} into groups. Add it to "
            "`by`, or drop it to pool them.",
        )
