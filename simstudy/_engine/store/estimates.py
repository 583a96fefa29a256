"""The table of kept estimates."""

from __future__ import annotations

import json
import zlib

import numpy as np

from simstudy._engine.kept import KeptEstimates
from simstudy._engine.layouts import layout_from_json
from simstudy._engine.store.database import Database, checksum
from simstudy._engine.work import EstimateSegment

_CONTENT = "layouts, kinds, checksum, numbers"


def _checksum(layouts: str, kinds: bytes, numbers: bytes | memoryview) -> str:
    return f"{zlib.crc32(kinds, zlib.crc32(layouts.encode()))} {checksum(numbers)}"


class EstimateTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, segment: EstimateSegment) -> None:
        kept = segment.estimates
        layouts, numbers = json.dumps(kept.layouts), kept.numbers.astype("<f8", order="C").data
        kinds = (
            zlib.compress(kept.kinds.astype("<i4").tobytes(), 1) if len(kept.layouts) > 1 else b""
        )
        self._db.execute(
            "INSERT INTO estimates VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                *(segment.key, kept.start, kept.span.stop, segment.seconds),
                *(kept.kinds.shape[1], layouts, kinds, _checksum(layouts, kinds, numbers), numbers),
            ),
        )

    def ranges(self, key: str) -> list[tuple[int, int]]:
        return self._db.execute(
            "SELECT start, stop FROM estimates WHERE fit = ?", (key,)
        ).fetchall()

    def read(self, key: str, start: int, stop: int) -> KeptEstimates | None:
        """Return those of a range, or None unless all of it is stored."""
        query = f"""SELECT start, stop, curve_length, {_CONTENT} FROM estimates
            WHERE fit = ? AND stop > ? AND start < ? ORDER BY start"""
        parts = []
        for first, last, length, layouts, kinds, *rest in self._db.execute(
            query, (key, start, stop)
        ):
            self._check(layouts, kinds, *rest)
            shape = last - first, length
            kept = KeptEstimates(
                first,
                [*map(layout_from_json, json.loads(layouts))],
                np.frombuffer(zlib.decompress(kinds), "<i4").reshape(shape)
                if kinds
                else np.zeros(shape, np.int32),
                np.frombuffer(rest[1], "<f8"),
            )
            parts.append(kept.part(max(first, start), min(last, stop)))
        is_complete = sum(len(part.span) for part in parts) == stop - start
        return KeptEstimates.joined(parts) if is_complete else None

    def width(self, key: str) -> float:
        """Return about how many numbers one replicate has."""
        query = "SELECT max(length(numbers) / 8.0 / (stop - start)) FROM estimates WHERE fit = ?"
        return self._db.one(query, key) or 0

    def seconds(self, key: str) -> float | None:
        query = """SELECT sum(seconds * (stop - start)) / sum(stop - start)
            FROM estimates WHERE fit = ?"""
        return self._db.one(query, key)

    def verify(self) -> None:
        for row in self._db.execute(f"SELECT {_CONTENT} FROM estimates"):
            self._check(*row)
        self._db.refuse_any_overlap("estimates", "fit")

    def _check(self, layouts: str, kinds: bytes, expected: str, numbers: bytes) -> None:
        is_sound = [*map(type, (layouts, kinds, numbers))] == [str, bytes, bytes]
        if not is_sound or len(numbers) % 8 or _checksum(layouts, kinds, numbers) != expected:
            raise self._db.damaged("some estimates fail their checksum")
