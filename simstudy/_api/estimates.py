"""A run's kept estimates as a table, with a row per replicate and a column per field."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from simstudy._core.errors import StudyError
from simstudy._core.fields import LOST, LabelError, NotKept, for_estimand
from simstudy._core.lists import grouped
from simstudy._core.records import Risk, RunRecords
from simstudy._engine.kept import KeptEstimates
from simstudy._engine.layouts import restore
from simstudy._engine.store.replicates import Store

if TYPE_CHECKING:
    from pandas import DataFrame


def estimates_table(records: RunRecords, rows: Sequence[Risk], store: Store) -> DataFrame:
    import pandas as pd

    # Losses may differ in their worst case, their tuning or their shortcut, and so in estimates.
    choices = [n for n in ("theta", "tuning") if any(getattr(row, n) for row in records.measured)]
    choices += ["path"] * _paths_differ(rows)
    shared = grouped(
        ((*row.point.values(), row.estimator, *(getattr(row, name) for name in choices)), row)
        for row in rows
        if row.estimates or row.reports
    )
    frames, reader, has_fields = [], _Reader(store), False
    for group in shared.values():
        first, count = group[0], max(row.replicates for row in group)
        fields = reader.fields(group, count, first.point["estimand"] if records.estimands else None)
        has_fields |= bool(fields)
        columns = first.point | {name: getattr(first, name) for name in ("estimator", *choices)}
        own = [("replicate", np.arange(count)), *fields.items()]
        if records.estimands:
            own.insert(1, ("truth", np.nan if first.truth is None else first.truth))
        for name, values in own:
            columns[name + "_" * (name in columns)] = values
        frames.append(pd.DataFrame(columns))
    if not has_fields:
        raise StudyError(
            "estimates",
            "none were kept. An estimator's are if it gives a few numbers and is a plain "
            "function, or if its block says `keep: true`.",
        )
    return pd.concat(frames, ignore_index=True)


def _paths_differ(rows: Sequence[Risk]) -> bool:
    fits = {(*row.point.values(), row.estimator, row.path) for row in rows}
    return len(fits) > len({fit[:-1] for fit in fits})


class _Reader:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._read: dict[str, KeptEstimates] = {}

    def fields(self, risks: list[Risk], count: int, estimand: str | None) -> dict[str, Any]:
        """Return the columns of one estimator at one point. A failed replicate has NaN."""
        found: dict[str, Any] = {}
        keeper = max(risks, key=lambda row: (bool(row.estimates), row.replicates))
        for layout, rows, numbers in (
            self._kept(keeper).groups(keeper.position) if keeper.estimates else ()
        ):
            if layout.kind in ("failed", "lost"):
                continue
            with suppress(NotKept, LabelError):
                batch = restore(layout, numbers)
                batch = batch if estimand is None else for_estimand(batch, estimand, True)
                for name, values in _columns(batch, ""):
                    if name not in found:
                        found[name] = np.full(count, np.nan)
                    if isinstance(values, str):
                        found[name] = found[name].astype(object, copy=False)
                    found[name][rows] = values
        for row in risks:  # A field that was not kept may be the loss of a `reported` measure.
            if row.reports and not any(name.split("[")[0] == row.reports for name in found):
                found[row.reports] = np.full(count, np.nan)
                found[row.reports][: row.replicates] = stored_losses(self._store, row)
        return found

    def _kept(self, row: Risk) -> KeptEstimates:
        """The points of a curve and the estimands share one reading."""
        kept = self._read.get(row.estimates)
        if kept is None or len(kept.span) < row.replicates:
            if (kept := self._store.estimates.read(row.estimates, 0, row.replicates)) is None:
                raise StudyError("estimates", "those of this run have been pruned.")
            self._read[row.estimates] = kept
        return kept.part(0, row.replicates)


def stored_losses(store: Store, row: Risk) -> Any:
    store.verify(row.sample)
    if len(losses := store.losses(row.sample, row.replicates)) < row.replicates:
        raise StudyError("losses", "those of this run have been pruned.")
    return losses


def _columns(batch: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Name the parts of a batch of estimates, as in `se`, `estimate[0]` or `se[ATE]`."""
    if isinstance(batch, Mapping):
        for label, part in batch.items():
            yield from _columns(part, f"{name}[{label}]" if name else str(label))
    elif isinstance(batch, tuple | list) or getattr(batch, "ndim", 0) > 1:
        entries = np.moveaxis(batch, 1, 0) if isinstance(batch, np.ndarray) else batch
        for position, part in enumerate(entries):
            yield from _columns(part, f"{name or 'estimate'}[{position}]")
    elif batch is not LOST and batch is not None:
        yield name or "estimate", batch
