"""Deleting results and giving their space back, in steps that need little room of their own."""

from __future__ import annotations

import os
import shutil
import sqlite3
from collections.abc import Container
from pathlib import Path

from simstudy._engine.store.database import Database, connected

_KEYS = {
    **dict.fromkeys(("segments", "failures", "samples"), "sample"),
    **dict.fromkeys(("estimates", "probes"), "fit"),
}
_AT_ONCE = 64  # Rows or pages. The journal holds a copy of each page that a step changes.


def delete_all_but(database: Database, kept: Container[str]) -> None:
    """Each key goes whole, so a store that is interrupted here is sound."""
    every = " UNION ".join(f"SELECT {column} FROM {table}" for table, column in _KEYS.items())
    database.execute("PRAGMA secure_delete = OFF")  # It would copy all that goes to the journal.
    with database.connection as connection:
        committed = connection.total_changes
        for (key,) in database.execute(every).fetchall():
            for table, column in _KEYS.items() if key not in kept else ():
                database.execute(f"DELETE FROM {table} WHERE {column} = ?", (key,))
            if connection.total_changes >= committed + _AT_ONCE:
                connection.commit()
                committed = connection.total_changes


def shrink(path: Path) -> bool:
    """Return whether it could. An older store cannot shrink in place until it is copied once."""
    copy = path.with_name(f".{path.name}.partial")
    with connected(path, create=False) as database:
        if database.one("PRAGMA auto_vacuum"):
            for _ in range(0, database.one("PRAGMA freelist_count"), _AT_ONCE):
                database.connection.executescript(f"PRAGMA incremental_vacuum({_AT_ONCE})")
            return True
        copy.unlink(missing_ok=True)
        try:
            database.execute("PRAGMA auto_vacuum = INCREMENTAL")
            database.execute("VACUUM INTO ?", (str(copy),))
        except sqlite3.OperationalError:
            copy.unlink(missing_ok=True)
            return False
    try:
        with copy.open("r+b") as file:
            os.fsync(file.fileno())
        shutil.copymode(path, copy)
        copy.replace(path)
    except OSError:
        copy.unlink()
        return False
    return True
