"""The table of runs: each one's records or their outline, and the keys of all that it used."""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterable
from typing import Any

from simstudy._core.errors import StudyError
from simstudy._engine.store.database import Database
from simstudy._engine.store.formats import upgraded_run

NOTE = "note: "  # Starts the keys of the answers that are about the store itself.

_MERGED = f"{NOTE}merged since the last run"


def _packed(value: Any) -> bytes:
    return zlib.compress(json.dumps(value).encode(), 1)


def _unpacked(blob: bytes) -> Any:
    return json.loads(zlib.decompress(blob))


class RunTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    def begin(self) -> None:
        """Mark the store as unfinished until `finish`."""
        with self._db.connection:
            self._db.execute("INSERT INTO runs VALUES (0, NULL, NULL)")

    def withdraw(self) -> None:
        with self._db.connection:
            self._db.execute("DELETE FROM runs WHERE rowid = (SELECT max(rowid) FROM runs)")

    def outline(self, outline: dict[str, Any]) -> None:
        """Keep what a reader needs of the run that has begun."""
        with self._db.connection:
            query = "UPDATE runs SET results = ? WHERE rowid = (SELECT max(rowid) FROM runs)"
            self._db.execute(query, (_packed(outline),))

    def latest_outline(self) -> dict[str, Any] | None:
        blob = self._db.one(
            "SELECT results FROM runs WHERE NOT finished AND results NOT NULL ORDER BY rowid DESC"
        )
        return blob and _unpacked(blob)

    def note_merge(self) -> None:
        self._db.execute("INSERT OR REPLACE INTO answers VALUES (?, 'true')", (_MERGED,))

    def finish(self, results: dict[str, Any], samples: Iterable[str]) -> None:
        with self._db.connection:
            self._db.execute("DELETE FROM runs WHERE NOT finished")
            self._db.execute("DELETE FROM answers WHERE key = ?", (_MERGED,))
            row = _packed(results), _packed(sorted(samples))
            self._db.execute("INSERT INTO runs VALUES (1, ?, ?)", row)

    def _finished_run(self, column: str, number: int | None) -> Any:
        query = "SELECT rowid, finished FROM runs ORDER BY rowid"
        runs = self._db.execute(query).fetchall()
        finished = [rowid for rowid, is_finished in runs if is_finished]
        if not runs:
            raise StudyError(
                self._db.place,
                "no run has used this store. If it is a part's, merge the parts. `simstudy run` "
                "then writes the tables, and with `--budget 0` it computes nothing for them.",
            )
        if number is None and not runs[-1][1]:
            earlier = f" The earlier runs 1 to {len(finished)} can be named." if finished else ""
            count = self._db.one("SELECT sum(stop - start) FROM segments") or 0
            raise StudyError(
                self._db.place,
                f"the latest run is unfinished, with {count:,} losses stored. Run the same "
                f"command to carry on.{earlier}",
            )
        if number is not None and not 1 <= number <= len(finished):
            raise StudyError(self._db.place, f"it has {len(finished)} finished runs.")
        rowid = finished[-1 if number is None else number - 1]
        blob = self._db.one(f"SELECT {column} FROM runs WHERE rowid = ?", rowid)
        return _unpacked(blob)

    def results(self, number: int | None = None) -> dict[str, Any]:
        """Return the results of the latest run, or of the one that was the `number`th to finish."""
        return upgraded_run(self._finished_run("results", number))

    def count(self) -> int:
        return self._db.one("SELECT count(*) FROM runs WHERE finished")

    def keep_current(self) -> set[str]:
        """Delete the runs that later ones have replaced, and return the keys that the rest use.

        A run with `--only` or `--set` does not replace a whole one, nor does another config's.
        """
        self.results()  # It refuses if the latest is unfinished.
        if self._db.one("SELECT 1 FROM answers WHERE key = ?", _MERGED):
            cause = "no run has used what was merged into it, which would be lost. Run it first."
            raise StudyError(self._db.place, cause)
        latest: dict[tuple[Any, ...], tuple[int, bytes]] = {}
        query = "SELECT rowid, results, samples FROM runs WHERE finished ORDER BY rowid"
        for rowid, results, samples in self._db.execute(query):
            manifest = upgraded_run(_unpacked(results))["manifest"]
            wholeness = 0 if manifest["only"] else 1 if manifest["is_changed"] else 2
            latest |= {(manifest["config_file"], n): (rowid, samples) for n in range(wholeness + 1)}
        kept = dict(latest.values())
        marks = ", ".join("?" * len(kept))
        self._db.execute(f"DELETE FROM runs WHERE rowid NOT IN ({marks})", list(kept))
        return {key for samples in kept.values() for key in _unpacked(samples)}
