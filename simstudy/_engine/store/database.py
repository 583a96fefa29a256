"""The SQLite file itself: its format, its checksums, and clear errors when it cannot be used."""

from __future__ import annotations

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from simstudy._core.errors import StudyError
from simstudy._engine.store.formats import APPLICATION_ID, FORMAT_VERSION, MIGRATIONS

FILE_NAME = "results.sqlite"


def checksum(blob: Any) -> str:
    return str(np.frombuffer(blob, "<u8").sum())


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
def connected(path: Path | None, create: bool) -> Iterator[Database]:
    """SQLite's errors become clear ones."""
    if path and not create and not path.is_file():
        raise StudyError(path.parent, f"there is no {FILE_NAME} here; run the study first.")
    try:
        with closing(sqlite3.connect(path or "", timeout=30)) as connection:
            yield Database(connection, path)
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
    def __init__(self, connection: sqlite3.Connection, path: Path | None) -> None:
        self.connection, self.execute = connection, connection.execute
        self.place = path or FILE_NAME
        self._path = path
        if self.one("SELECT count(*) FROM sqlite_master") == 0:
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

    def damaged(self, detail: str) -> StudyError:
        return _damaged(self._path, detail)
