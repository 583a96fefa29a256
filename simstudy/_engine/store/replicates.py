"""The open store: its losses, failures and answers, beside its other tables."""

from __future__ import annotations

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from simstudy._core.findings import Failure
from simstudy._engine.store.database import Database, checksum, connected
from simstudy._engine.store.estimates import EstimateTable
from simstudy._engine.store.pruning import delete_all_but
from simstudy._engine.store.runs import NOTE, RunTable
from simstudy._engine.store.versions import VersionTable
from simstudy._engine.work import Done, Losses, LossSample, Pace, Probe


@contextmanager
def open_store(
    path: Path | None, *, create: bool = False, is_guest: bool = False
) -> Iterator[Store]:
    """Open a store, or without a path a temporary one."""
    with connected(path, create, is_guest) as database:
        yield Store(database)


class Store:
    """Replicates by key. A `sample` is the key of a sequence of losses, stored in segments."""

    def __init__(self, database: Database) -> None:
        self.database = self._db = database
        self.estimates, self.runs = EstimateTable(database), RunTable(database)
        self.versions = VersionTable(database)

    def prepare_to_write(self) -> None:
        """Find any damage before anything is written, and then bring an older format up to date."""
        if (verdict := self._db.one("PRAGMA quick_check(1)")) != "ok":
            raise self._db.damaged(verdict.splitlines()[-1])
        for row in self._db.execute("SELECT stop - start, checksum, losses FROM segments"):
            self.verify_losses(*row)
        self._db.refuse_any_overlap("segments", "sample")
        self._db.upgrade()
        self.estimates.verify()

    def copy_to(self, other: sqlite3.Connection) -> None:
        self._db.connection.backup(other)

    def verify(self, sample: str) -> None:
        query = "SELECT stop - start, checksum, losses FROM segments WHERE sample = ?"
        for row in self._db.execute(query, (sample,)):
            self.verify_losses(*row)
        self._db.refuse_overlaps(self.ranges(sample))

    def verify_losses(self, count: int, expected: str, blob: Any) -> None:
        if not isinstance(blob, bytes) or len(blob) != 8 * count or checksum(blob) != expected:
            raise self._db.damaged("some losses fail their checksum")

    def transaction(self) -> AbstractContextManager[Any]:
        """What is inserted meanwhile is kept wholly or not at all."""
        return self._db.connection

    def add(self, done: Done) -> None:
        with self.transaction():
            self.insert(done)

    def insert(self, done: Done) -> None:
        for estimates in done.estimates:
            self.estimates.add(estimates)
        for segment in done.segments:
            losses, pace = segment.losses.astype("<f8", copy=False), segment.pace
            self._db.execute(
                "INSERT INTO segments VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                (
                    *(segment.sample, segment.start, segment.start + len(losses)),
                    *(pace.data, pace.own, json.dumps(segment.warnings)),
                    *(checksum(losses), losses.data),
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
        self._db.connection.executemany(
            "INSERT OR IGNORE INTO probes VALUES (?, ?, ?, ?, ?)",
            [(p.fit, p.replicate, p.machine, p.rows, json.dumps(p.sketches)) for p in done.probes],
        )
        rows = [(key, json.dumps(answer)) for key, answer in done.answers.items()]
        self._db.connection.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?)", rows)

    def answer(self, key: str) -> Any:
        return json.loads(self._db.one("SELECT answer FROM answers WHERE key = ?", key) or "null")

    def answers(self) -> list[tuple[str, Any]]:
        rows = self._db.execute("SELECT key, answer FROM answers").fetchall()
        return [(key, json.loads(text)) for key, text in rows if not key.startswith(NOTE)]

    def note(self, name: str) -> Any:
        """Return what this store has noted of itself. A merge leaves that behind."""
        return self.answer(NOTE + name)

    def put_note(self, name: str, value: Any) -> None:
        self.insert(Done(0, answers={NOTE + name: value}))

    def excuse(self, *keys: str) -> None:
        """Say that another store may hold other results under these keys. `add` commits it."""
        self.insert(Done(0, answers={f"need not repeat: {key}": True for key in keys}))

    def is_excused(self, key: str) -> bool:
        return bool(self.answer(f"need not repeat: {key}"))

    def probes(self, fit: str, replicate: int | None = None) -> list[Probe]:
        query = "SELECT * FROM probes WHERE fit = ? AND replicate BETWEEN ? AND ? ORDER BY 2"
        ends = (0, 2**62) if replicate is None else (replicate, replicate)
        rows = self._db.execute(query, (fit, *ends))
        return [Probe(*row[:4], json.loads(row[4])) for row in rows]  # type: ignore[call-arg]

    def probed_fits(self) -> list[str]:
        return [fit for (fit,) in self._db.execute("SELECT DISTINCT fit FROM probes").fetchall()]

    def loss_at(self, sample: str, index: int) -> float | None:
        query = "SELECT rowid, start FROM segments WHERE sample = ? AND start <= ? AND ? < stop"
        for rowid, start in self._db.execute(query, (sample, index, index)).fetchall():
            with self._db.connection.blobopen("segments", "losses", rowid, readonly=True) as blob:
                blob.seek(8 * (index - start))  # SQL's `substr` would load all of it.
                return float(np.frombuffer(blob.read(8), "<f8")[0])
        return None

    def ranges(self, sample: str) -> list[tuple[int, int]]:
        query = "SELECT start, stop FROM segments WHERE sample = ? ORDER BY start"
        return self._db.execute(query, (sample,)).fetchall()

    def drop_failed(self, sample: LossSample) -> None:
        """Delete the segments that hold a failure, and their estimates, to compute them again."""
        with self._db.connection:
            failed = "SELECT start FROM failures WHERE sample = :sample"
            keys = {"sample": sample.key, "fit": sample.kept, "probed": sample.fit}
            self._db.execute(f"DELETE FROM probes WHERE fit = :probed AND EXISTS ({failed})", keys)
            self._db.execute(
                f"""DELETE FROM estimates WHERE fit = :fit AND EXISTS (SELECT 1 FROM segments AS s
                WHERE sample = :sample AND s.start IN ({failed})
                AND s.start < estimates.stop AND estimates.start < s.stop)""",
                keys,
            )
            self._db.execute(
                f"DELETE FROM segments WHERE sample = :sample AND start IN ({failed})", keys
            )
            self._db.execute("DELETE FROM failures WHERE sample = :sample", keys)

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
            with self._db.connection.blobopen("segments", "losses", rowid, readonly=True) as blob:
                while start < min(stop, count):
                    end = min(stop, count, start - start % size + size)
                    parts.append(blob.read(8 * (end - start)))
                    start = end
                    if end % size == 0 or end == count:
                        yield np.frombuffer(b"".join(parts), "<f8")
                        parts = []
        if parts:  # A part's losses have gaps.
            yield np.frombuffer(b"".join(parts), "<f8")

    def first_losses(self, sample: str, count: int) -> Losses:
        """Return up to so many, whatever gaps lie between them."""
        left, end = count, 0
        for start, stop in self.ranges(sample):
            if left > 0:
                left, end = left - (stop - start), min(stop, start + left)
        return self.losses(sample, end)

    def losses(self, sample: str, count: int) -> Losses:
        return np.concatenate([np.empty(0), *self.chunks(sample, count)])

    def failures(self, sample: str, count: int) -> dict[Failure, tuple[int, int]]:
        """Return how often each error struck the first `count` replicates, and where first."""
        found: dict[Failure, tuple[int, int]] = {}
        for failure, replicates in self.failure_rows(sample, 0, count):
            if struck := int((replicates < count).sum()):
                before, first = found.get(failure, (0, int(replicates[0])))
                found[failure] = before + struck, first
        return found

    def failure_rows(self, sample: str, start: int, stop: int) -> Iterator[tuple[Failure, Any]]:
        """Yield each error with its array of replicates, for the segments that start in a range."""
        query = """SELECT signature, message, traceback, replicates FROM failures
            WHERE sample = ? AND ? <= start AND start < ? ORDER BY start"""
        for *texts, blob in self._db.execute(query, (sample, start, stop)):
            yield Failure(*map(json.loads, texts)), np.frombuffer(blob, "<i8")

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
        return json.loads(self._db.one(query, slot) or "null")

    def name_sample(self, sample: str, slot: str, ingredients: dict[str, str]) -> None:
        """The next `add` commits it."""
        self.add_names([(sample, slot, json.dumps(ingredients))])

    def names(self) -> list[tuple[str, str, str]]:
        return self._db.execute("SELECT * FROM samples ORDER BY rowid").fetchall()

    def add_names(self, rows: Iterable[tuple[str, str, str]]) -> None:
        self._db.connection.executemany("INSERT OR IGNORE INTO samples VALUES (?, ?, ?)", rows)

    def place_of(self, sample: str) -> str:
        """Return its labels and its grid point, or "" for a pilot's."""
        slot = self._db.one("SELECT slot FROM samples WHERE sample = ?", sample) or ""
        point, _, labels = slot.rpartition("; (")[0].rpartition("; (")
        return labels.removesuffix(")") + f" at {point}" * bool(point)

    def count(self) -> int:
        return self._db.one("SELECT sum(stop - start) FROM segments") or 0

    def prune(self) -> int:
        """Delete all that no current run uses, and return how many losses that was."""
        before = self.count()
        with self._db.connection:
            kept = self.runs.keep_current()
        delete_all_but(self._db, set(kept))
        return before - self.count()
