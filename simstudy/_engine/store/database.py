"""The SQLite file itself: its format, its checksums, and clear errors when it cannot be used."""

from __future__ import annotations

import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import groupby, pairwise
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from simstudy._core.errors import StudyError
from simstudy._engine.store.formats import APPLICATION_ID, FORMAT_VERSION, MIGRATIONS

FILE_NAME = "results.sqlite"


class Busy(StudyError):
    """Another process holds the lock."""


class EmptyStore(StudyError):
    """Its run was stopped, or met, before it had made the tables."""


def checksum(blob: Any) -> str:
    return str(np.frombuffer(blob, "<u8").sum())


@contextmanager
def locked(folder: Path, name: str = ".lock", patience: float = 0) -> Iterator[None]:
    """Keep other runs out of a folder. The system frees the lock however this process ends."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = sqlite3.connect(folder / name, timeout=patience)
    except (OSError, sqlite3.Error) as error:
        raise StudyError(folder, f"cannot write to this folder: {error}.") from None
    with closing(lock):
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE;")
        except sqlite3.Error:
            raise Busy(
                folder,
                "another run is using this folder. Wait for it, or choose another with --out.",
            ) from None
        yield


@contextmanager
def connected(path: Path | None, create: bool, is_guest: bool = False) -> Iterator[Database]:
    """A guest only reads, and neither takes a lock nor waits for one."""
    if path and not create and not path.is_file():
        raise StudyError(path.parent, f"there is no {FILE_NAME} here; run the study first.")
    name = f"{path.absolute().as_uri()}?mode=ro&nolock=1" if path and is_guest else path or ""
    with reporting(path), closing(sqlite3.connect(name, timeout=30, uri=is_guest)) as connection:
        yield Database(connection, path, may_create=create or not path)


@contextmanager
def reporting(path: Path | None) -> Iterator[None]:
    """SQLite's errors become clear ones."""
    try:
        yield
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


class Database:
    def __init__(self, connection: sqlite3.Connection, path: Path | None, may_create: bool) -> None:
        self.connection, self.execute = connection, connection.execute
        self.place = path or FILE_NAME
        self._path = path
        if self.one("SELECT count(*) FROM sqlite_master") == 0:
            if not may_create:  # Its run may be about to.
                raise EmptyStore(self.place, "it holds nothing yet; run the study first.")
            self.execute("PRAGMA page_size = 32768")
            self.upgrade()
        if self.one("PRAGMA application_id") != APPLICATION_ID:
            raise self.damaged("simstudy did not write it")
        if self.version > FORMAT_VERSION:
            raise StudyError(
                self.place,
                f"the store has format {self.version}, and this simstudy reads up to "
                f"{FORMAT_VERSION}. It was left as it is; upgrade simstudy to open it.",
            )

    @property
    def version(self) -> int:
        return self.one("PRAGMA user_version")

    def upgrade(self) -> None:
        """Bring it to the present format, wholly or not at all."""
        if steps := "".join(MIGRATIONS[self.version :]):
            self.connection.executescript(
                f"BEGIN; {steps} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
            )

    def one(self, query: str, *values: Any) -> Any:
        row = self.execute(query, values).fetchone()
        return row[0] if row else None

    def refuse_overlaps(self, ranges: Iterable[tuple[int, int]]) -> None:
        """These ranges of one key are in order."""
        if any(stop > start for (_, stop), (start, _) in pairwise(ranges)):
            raise self.damaged("it holds some replicates twice")

    def refuse_any_overlap(self, table: str, key: str) -> None:
        rows = self.execute(f"SELECT {key}, start, stop FROM {table} ORDER BY 1, 2")
        for _, own in groupby(rows, itemgetter(0)):
            self.refuse_overlaps(row[1:] for row in own)

    def damaged(self, detail: str) -> StudyError:
        return _damaged(self._path, detail)
