"""The tables of losses and of estimates row by row, as a merge needs them. Nothing commits."""

from __future__ import annotations

import json
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from simstudy._core.findings import Failure
from simstudy._engine.store.replicates import Store
from simstudy._engine.work import Done, EstimateSegment, Pace, Segment

Row = TypeVar("Row", Segment, EstimateSegment)


class Rows(Generic[Row]):
    """Each row has consecutive replicates of one key."""

    table: str
    column: str

    def __init__(self, store: Store) -> None:
        self.store, self._db = store, store.database

    def keys(self) -> list[str]:
        query = f"SELECT DISTINCT {self.column} FROM {self.table}"
        return [key for (key,) in self._db.execute(query).fetchall()]

    def spans(self, key: str, start: int = 0, stop: int = 2**62) -> list[range]:
        """Return those of the rows that meet a range, without a pass over the earlier ones."""
        own = f"FROM {self.table} WHERE {self.column} = :key"
        query = f"""SELECT start, stop {own} AND start < :stop AND stop > :start
            AND start >= coalesce((SELECT max(start) {own} AND start <= :start), 0) ORDER BY 1"""
        rows = self._db.execute(query, {"key": key, "start": start, "stop": stop}).fetchall()
        self._db.refuse_overlaps(rows)
        return [range(*row) for row in rows]

    def delete(self, key: str, span: range) -> None:
        query = f"DELETE FROM {self.table} WHERE {self.column} = ? AND start = ?"
        self._db.execute(query, (key, span.start))

    def read(self, key: str, span: range) -> Row | None:
        """Return nothing if a run that retries failures has deleted the row meanwhile."""
        raise NotImplementedError

    def insert(self, row: Row, span: range) -> None:
        """Insert so much of a row."""
        raise NotImplementedError

    def worth(self, row: Row, span: range) -> NDArray[np.float64]:
        """Return infinity for each success, a time-out's limit, and 0 for any other failure."""
        raise NotImplementedError


class LossRows(Rows[Segment]):
    table, column = "segments", "sample"

    def read(self, key: str, span: range) -> Segment | None:
        query = """SELECT data_seconds, own_seconds, warnings, checksum, losses FROM segments
            WHERE sample = ? AND start = ? AND stop = ?"""
        for data, own, warnings, checksum, blob in self._db.execute(
            query, (key, span.start, span.stop)
        ).fetchall():
            self.store.verify_losses(len(span), checksum, blob)
            rows = self.store.failure_rows(key, span.start, span.stop)
            failures = {failure: replicates.tolist() for failure, replicates in rows}
            losses, pace = np.frombuffer(blob, "<f8"), Pace(data, own)
            return Segment(key, span.start, losses, pace, failures, json.loads(warnings))
        return None

    def insert(self, row: Segment, span: range) -> None:
        self.store.insert(Done(0, [row.part(span.start, span.stop)]))

    def delete(self, key: str, span: range) -> None:
        super().delete(key, span)
        self._db.execute("DELETE FROM failures WHERE sample = ? AND start = ?", (key, span.start))

    def worth(self, row: Segment, span: range) -> NDArray[np.float64]:
        worth = np.full(len(span), np.inf)
        for failure, replicates in row.part(span.start, span.stop).failures.items():
            worth[np.array(replicates) - span.start] = failure.timeout or 0
        return worth


class EstimateRows(Rows[EstimateSegment]):
    table, column = "estimates", "fit"

    def read(self, key: str, span: range) -> EstimateSegment | None:
        kept = self.store.estimates.read(key, span.start, span.stop)
        query = "SELECT seconds FROM estimates WHERE fit = ? AND start = ?"
        return EstimateSegment(key, kept, self._db.one(query, key, span.start)) if kept else None

    def insert(self, row: EstimateSegment, span: range) -> None:
        part = row.estimates.part(span.start, span.stop)
        self.store.estimates.add(EstimateSegment(row.key, part, row.seconds))

    def worth(self, row: EstimateSegment, span: range) -> NDArray[np.float64]:
        kept = row.estimates
        worth = [
            Failure(*layout.detail).timeout or 0 if layout.kind == "failed" else np.inf
            for layout in kept.layouts
        ]
        kinds = kept.kinds[span.start - kept.start : span.stop - kept.start]
        return np.asarray(np.array(worth, float)[kinds].min(axis=1))
