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
        condition = f"key IN (SELECT key FROM fingerprints WHERE {column} = ?)"
        return self._where(condition, value)[::-1]

    def every(self) -> list[Version]:
        return self._where("true")

    def named(self, key: str) -> Version | None:
        return next(iter(self._where("key = ?", key)), None)

    def _where(self, condition: str, *values: str) -> list[Version]:
        rows = self._db.execute(f"SELECT * FROM versions WHERE {condition} ORDER BY rowid", values)
        return [Version(key, json.loads(inputs), signs, bool(s)) for key, inputs, signs, s in rows]

    def links(self) -> list[tuple[str, str, str]]:
        return self._db.execute("SELECT * FROM fingerprints").fetchall()

    def add_links(self, links: list[tuple[str, str, str]]) -> None:
        query = "INSERT OR REPLACE INTO fingerprints VALUES (?, ?, ?)"
        self._db.connection.executemany(query, links)

    def link(self, fingerprint: str, origin: str, version: Version) -> None:
        self.add_links([(fingerprint, origin, version.key)])
        self.save(version)

    def save(self, version: Version) -> None:
        with self._db.connection:
            self.put(version)

    def put(self, version: Version) -> None:
        self._db.execute(
            """INSERT INTO versions VALUES (?, ?, ?, ?) ON CONFLICT (key) DO UPDATE
            SET inputs = excluded.inputs, signs = excluded.signs,
            is_suspect = excluded.is_suspect""",
            (version.key, json.dumps(version.inputs), version.signs, version.is_suspect),
        )
