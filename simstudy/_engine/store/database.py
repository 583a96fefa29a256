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
from simstudy._engine.store import STORE_NAME
from simstudy._engine.store.formats import APPLICATION_ID, FORMAT_VERSION, MIGRATIONS
from simstudy._engine.store.locks import connect


class EmptyStore(StudyError):
    """Its run was stopped, or met, before it had made the tables."""


def checksum(blob: Any) -> str:
    return str(np.frombuffer(blob, "<u8").sum())


@contextmanager
def connected(path: Path | None, create: bool, is_guest: bool = False) -> Iterator[Database]:
    """A guest only reads, and neither takes a lock nor waits for one."""
    if path and not create and not path.is_file():
        raise StudyError(path.parent, f"there is no {STORE_NAME} here; run the study first.")
    with reporting(path):
        if path and is_guest:
            connection = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro&nolock=1", uri=True)
        else:
            connection = connect(path) if path else sqlite3.connect("")
        with closing(connection):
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
            path or STORE_NAME,
            f"cannot use the store: {error}. What it holds is safe; if the disk is full, free "
            "some space and run the same command to carry on.",
        ) from None


def _damaged(path: Path | None, detail: str) -> StudyError:
    return StudyError(
        path or STORE_NAME,
        f"the store is damaged ({detail}), and was left as it is. Move it away, or choose another "
        "folder with --out.",
    )


class Database:
    def __init__(self, connection: sqlite3.Connection, path: Path | None, may_create: bool) -> None:
        self.connection, self.execute = connection, connection.execute
        self.place = path or STORE_NAME
        self._path = path
        if self.one("SELECT count(*) FROM sqlite_master") == 0:
            if not may_create:  # Its run may be about to.
                raise EmptyStore(self.place, "it holds nothing yet; run the study first.")
            self.execute("PRAGMA page_size = 32768")
            self.execute("PRAGMA auto_vacuum = INCREMENTAL")  # It can then shrink in place.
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
