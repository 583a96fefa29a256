"""`results.sqlite`: every replicate's loss, under a key that says what made it."""

from __future__ import annotations

import json
import sqlite3
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from simstudy._core.errors import StudyError
from simstudy._core.findings import Failure
from simstudy._engine.work import Losses, Pace, Segment

FILE_NAME = "results.sqlite"
FORMAT_VERSION = 1

_APPLICATION_ID = int.from_bytes(b"sims")
_SCHEMA = f"""
PRAGMA page_size = 32768;
BEGIN;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE segments (
    sample TEXT, start INTEGER, stop INTEGER, data_seconds REAL, own_seconds REAL,
    warnings TEXT, checksum TEXT, losses BLOB);
CREATE UNIQUE INDEX segments_by_sample ON segments (sample, start);
CREATE TABLE failures (
    sample TEXT, start INTEGER, signature TEXT, message TEXT, traceback TEXT, replicates BLOB);
CREATE INDEX failures_by_sample ON failures (sample, start);
CREATE TABLE samples (sample TEXT UNIQUE, slot TEXT, ingredients TEXT);
CREATE INDEX samples_by_slot ON samples (slot);
CREATE TABLE answers (key TEXT PRIMARY KEY, answer TEXT) WITHOUT ROWID;
CREATE TABLE runs (finished INTEGER, results BLOB, samples BLOB);
COMMIT;
"""


def _checksum(blob: Any) -> str:
    return str(np.frombuffer(blob, "<u8").sum())


def _packed(value: Any) -> bytes:
    return zlib.compress(json.dumps(value).encode(), 1)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs out of a folder. The system frees the lock however this process ends."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = sqlite3.connect(folder / ".lock", timeout=0)
    except (OSError, sqlite3.Error) as error:
        raise StudyError(folder, f"cannot write to this folder: {error}.") from None
    with closing(lock):
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE;")
        except sqlite3.Error:
            raise StudyError(
                folder,
                "another run is using this folder. Wait for it, or choose another with --out.",
            ) from None
        yield


@contextmanager
def open_store(path: Path | None, *, create: bool = False) -> Iterator[Store]:
    """Open a store, or without a path a temporary one. SQLite's errors become clear ones."""
    if path and not create and not path.is_file():
        raise StudyError(path.parent, f"there is no {FILE_NAME} here; run the study first.")
    try:
        with closing(sqlite3.connect(path or "", timeout=30)) as connection:
            yield Store(connection, path)
    except (sqlite3.Error, zlib.error) as error:
        name = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
            raise _damaged(path, str(error)) from None
        raise StudyError(
            path or FILE_NAME,
            f"cannot use the store: {error}. What it holds is safe; if the disk is full, free "
            "some space and run the same command to carry on.",
        ) from None


def _damaged(path: Path | None, detail: str) -> StudyError:
    return StudyError(
        path or FILE_NAME,
        f"the store is damaged ({detail}), and was left as it is. Move it away, or choose another "
        "folder with --out.",
    )


class Store:
    def __init__(self, connection: sqlite3.Connection, path: Path | None) -> None:
        self._db, self._path = connection, path
        if self._one("SELECT count(*) FROM sqlite_master") == 0:
            connection.executescript(_SCHEMA)
        if self._one("PRAGMA application_id") != _APPLICATION_ID:
            raise _damaged(path, "simstudy did not write it")
        if (version := self._one("PRAGMA user_version")) > FORMAT_VERSION:
            raise StudyError(
                path or FILE_NAME,
                f"the store has format {version}, and this simstudy reads up to {FORMAT_VERSION}. "
                "It was left as it is; upgrade simstudy to open it.",
            )

    def _one(self, query: str, *values: Any) -> Any:
        row = self._db.execute(query, values).fetchone()
        return row[0] if row else None

    def verify(self) -> None:
        """Find any damage before anything is written."""
        if (verdict := self._one("PRAGMA quick_check(1)")) != "ok":
            raise _damaged(self._path, verdict.splitlines()[-1])
        for checksum, blob in self._db.execute("SELECT checksum, losses FROM segments"):
            if not isinstance(blob, bytes) or len(blob) % 8 or _checksum(blob) != checksum:
                raise _damaged(self._path, "some losses fail their checksum")

    def add(self, segments: Iterable[Segment], answers: dict[str, Any]) -> None:
        with self._db:
            for segment in segments:
                losses, pace = segment.losses.astype("<f8", copy=False), segment.pace
                self._db.execute(
                    "INSERT INTO segments VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                    (
                        *(segment.sample, segment.start, segment.start + len(losses)),
                        *(pace.data, pace.own, json.dumps(segment.warnings)),
                        *(_checksum(losses), losses.data),
                    ),
                )
                for failure, replicates in segment.failures.items():
                    self._db.execute(
                        "INSERT INTO failures VALUES (?, ?, ?, ?, ?, ?)",
                        (
                            *(segment.sample, segment.start, json.dumps(failure.signature)),
                            *(json.dumps(failure.message), json.dumps(failure.traceback)),
                            np.array(replicates, "<i8").data,
                        ),
                    )
            rows = [(key, json.dumps(answer)) for key, answer in answers.items()]
            self._db.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?)", rows)

    def answer(self, key: str) -> Any:
        return json.loads(self._one("SELECT answer FROM answers WHERE key = ?", key) or "null")

    def ranges(self, sample: str) -> list[tuple[int, int]]:
        query = "SELECT start, stop FROM segments WHERE sample = ? ORDER BY start"
        return self._db.execute(query, (sample,)).fetchall()

    def drop_failed(self, sample: str) -> None:
        """Delete a sample's segments that hold a failure, so that they are computed again."""
        with self._db:
            failed = "SELECT start FROM failures WHERE sample = ?1"
            self._db.execute(
                f"DELETE FROM segments WHERE sample = ?1 AND start IN ({failed})", (sample,)
            )
            self._db.execute("DELETE FROM failures WHERE sample = ?", (sample,))

    def pace(self, sample: str) -> Pace | None:
        query = """SELECT sum(data_seconds * (stop - start)) / sum(stop - start),
            sum(own_seconds * (stop - start)) / sum(stop - start) FROM segments WHERE sample = ?"""
        data, own = self._db.execute(query, (sample,)).fetchone()
        return None if data is None else Pace(data, own)

    def chunks(self, sample: str, count: int, size: int = 2**15) -> Iterator[Losses]:
        """Yield the first `count` losses in runs of `size`, however they were stored."""
        query = "SELECT rowid, start, stop FROM segments WHERE sample = ? AND start < ? ORDER BY 2"
        parts: list[bytes] = []
        for rowid, start, stop in self._db.execute(query, (sample, count)).fetchall():
            with self._db.blobopen("segments", "losses", rowid, readonly=True) as blob:
                while start < min(stop, count):
                    end = min(stop, count, start - start % size + size)
                    parts.append(blob.read(8 * (end - start)))
                    start = end
                    if end % size == 0 or end == count:
                        yield np.frombuffer(b"".join(parts), "<f8")
                        parts = []

    def losses(self, sample: str, count: int) -> Losses:
        return np.concatenate([np.empty(0), *self.chunks(sample, count)])

    def failures(self, sample: str, count: int) -> dict[Failure, tuple[int, int]]:
        """Return how often each error struck the first `count` replicates, and where first."""
        query = """SELECT signature, message, traceback, replicates FROM failures
            WHERE sample = ? AND start < ? ORDER BY start"""
        found: dict[Failure, tuple[int, int]] = {}
        for *texts, blob in self._db.execute(query, (sample, count)):
            replicates = np.frombuffer(blob, "<i8")
            if struck := int((replicates < count).sum()):
                failure = Failure(*map(json.loads, texts))
                before, first = found.get(failure, (0, int(replicates[0])))
                found[failure] = before + struck, first
        return found

    def warnings(self, samples: Iterable[str]) -> Counter[str]:
        counts: Counter[str] = Counter()
        wanted = set(samples)
        query = "SELECT sample, warnings FROM segments WHERE warnings != '{}'"
        for sample, text in self._db.execute(query):
            if sample in wanted:
                counts.update(json.loads(text))
        return counts

    def ingredients_in(self, slot: str) -> dict[str, str] | None:
        """Return what made the latest sample that stood in this place of a study."""
        query = "SELECT ingredients FROM samples WHERE slot = ? ORDER BY rowid DESC LIMIT 1"
        return json.loads(self._one(query, slot) or "null")

    def name_sample(self, sample: str, slot: str, ingredients: dict[str, str]) -> None:
        """The next `add` commits it."""
        row = sample, slot, json.dumps(ingredients)
        self._db.execute("INSERT OR IGNORE INTO samples VALUES (?, ?, ?)", row)

    def begin_run(self) -> None:
        """Mark the store as unfinished until `finish_run`."""
        with self._db:
            self._db.execute("INSERT INTO runs VALUES (0, NULL, NULL)")

    def withdraw_run(self) -> None:
        with self._db:
            self._db.execute("DELETE FROM runs WHERE rowid = (SELECT max(rowid) FROM runs)")

    def finish_run(self, results: dict[str, Any], samples: Iterable[str]) -> None:
        with self._db:
            self._db.execute("DELETE FROM runs WHERE NOT finished")
            row = _packed(results), _packed(sorted(samples))
            self._db.execute("INSERT INTO runs VALUES (1, ?, ?)", row)

    def _finished_run(self, column: str, number: int | None) -> Any:
        query = "SELECT rowid, finished FROM runs ORDER BY rowid"
        runs = self._db.execute(query).fetchall()
        finished = [rowid for rowid, is_finished in runs if is_finished]
        if number is None and not (runs and runs[-1][1]):
            earlier = f" The earlier runs 1 to {len(finished)} can be named." if finished else ""
            raise StudyError(
                self._path or FILE_NAME,
                f"the latest run is unfinished, with {self.count():,} losses stored. Run the same "
                f"command to carry on.{earlier}",
            )
        if number is not None and not 1 <= number <= len(finished):
            raise StudyError(self._path or FILE_NAME, f"it has {len(finished)} finished runs.")
        rowid = finished[-1 if number is None else number - 1]
        blob = self._one(f"SELECT {column} FROM runs WHERE rowid = ?", rowid)
        return json.loads(zlib.decompress(blob))

    def results(self, number: int | None = None) -> dict[str, Any]:
        """Return the results of the latest run, or of the one that was the `number`th to finish."""
        return self._finished_run("results", number)

    def count(self) -> int:
        return self._one("SELECT sum(stop - start) FROM segments") or 0

    def prune(self) -> int:
        """Delete all that the latest run did not use, and return how many losses that was."""
        kept, before = self._finished_run("samples", None), self.count()
        with self._db:
            self._db.execute("CREATE TEMP TABLE kept (sample TEXT PRIMARY KEY)")
            self._db.executemany("INSERT INTO kept VALUES (?)", [(key,) for key in kept])
            for table in ("segments", "failures", "samples"):
                self._db.execute(f"DELETE FROM {table} WHERE sample NOT IN kept")
            self._db.execute("DELETE FROM runs WHERE rowid < (SELECT max(rowid) FROM runs)")
        self._db.execute("VACUUM")
        return before - self.count()
