"""The versions of users' functions: one for each fingerprint and state of what it reads."""

from __future__ import annotations

import json
from dataclasses import dataclass

from simstudy._engine.store.database import Database


@dataclass(eq=False)
class Version:
    key: str
    inputs: dict[str, str]  # The signature of each.
    signs: str  # Of the project and the installed packages, when it was last checked.
    is_suspect: bool = False  # Whether a result under it has failed to repeat.


class VersionTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    def matching(self, column: str, value: str) -> list[Version]:
        """Return the versions of a `fingerprint` or an `origin`, the latest first."""
        query = f"""SELECT key, inputs, signs, is_suspect FROM versions
            WHERE key IN (SELECT key FROM fingerprints WHERE {column} = ?) ORDER BY rowid DESC"""
        rows = self._db.execute(query, (value,))
        return [Version(key, json.loads(inputs), signs, bool(s)) for key, inputs, signs, s in rows]

    def link(self, fingerprint: str, origin: str, version: Version) -> None:
        self._db.execute(
            "INSERT OR REPLACE INTO fingerprints VALUES (?, ?, ?)",
            (fingerprint, origin, version.key),
        )
        self.save(version)

    def save(self, version: Version) -> None:
        row = version.key, json.dumps(version.inputs), version.signs, version.is_suspect
        with self._db.connection:
            self._db.execute(
                """INSERT INTO versions VALUES (?, ?, ?, ?) ON CONFLICT (key) DO UPDATE
                SET inputs = excluded.inputs, signs = excluded.signs,
                is_suspect = excluded.is_suspect""",
                row,
            )
