"""A study's R files. Every process loads them all, in one order and from the parent's text."""

from __future__ import annotations

import linecache
import os
import uuid
import warnings
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from simstudy._core.errors import StudyError
from simstudy._usercode.r.calls import RWarning, ask, reader_named, run
from simstudy._usercode.r.embedding import R_GENERATOR, embedded_r, start_inside
from simstudy._usercode.r.reach import Statement

_last_seen: dict[str, str] = {}  # The version of each package.


@dataclass(frozen=True)
class LoadedFile:
    record: Any  # R's own.
    statements: list[Statement]  # With those of the files that it sources.
    methods: list[str]  # What may be an S3 method, which is called without being named.
    reader: str  # The name under which the watch knows its top level.

    @property
    def functions(self) -> list[str]:
        return list(ask("functions_in", self.record))


class RFiles:
    def __init__(self, folder: str, words: Iterable[str], texts: dict[str, str]) -> None:
        """`words` stand in the config, and may name functions."""
        self.folder, self.words, self.texts = folder, frozenset(words), texts
        self.token = uuid.uuid4().hex
        self.loaded: dict[str, LoadedFile] = {}
        ask("begin_study", folder, texts)

    def load(self, path: str) -> LoadedFile:
        if path not in self.loaded:
            r, name = embedded_r(), os.path.basename(path)
            reader = reader_named(name)
            R_GENERATOR.seed(zlib.crc32(name.encode()))  # What it draws is the same everywhere.
            try:
                record, names, texts, methods = run(r.own("loader"), [path], reader)
            finally:
                self._take_texts()
            statements = [Statement(*each) for each in zip(names, texts, strict=True)]
            self.loaded[path] = LoadedFile(record, statements, list(methods), reader)
        return self.loaded[path]

    def _take_texts(self) -> None:
        self.texts = dict(ask("all_texts"))
        for path, text in self.texts.items():
            linecache.cache[path] = len(text), None, [f"{n}\n" for n in text.split("\n")], path

    def __reduce__(self) -> tuple[Any, ...]:
        scratch = ask("scratch_folder")
        return _restore, (self.token, self.folder, self.texts, list(self.loaded), scratch)


_latest: dict[str, RFiles] = {}


def _restore(
    token: str, folder: str, texts: dict[str, str], paths: list[str], scratch: str
) -> RFiles:
    if token not in _latest:
        start_inside(scratch)
        files = RFiles(folder, (), texts)
        with warnings.catch_warnings(action="ignore", category=RWarning):  # The parent showed them.
            for path in paths:
                files.load(path)
        _latest.clear()
        _latest[token] = files
    return _latest[token]


def versions_of(packages: Iterable[str]) -> dict[str, str]:
    """Return those of R, of these packages and of all that they need."""
    found, loaded = ask("versions_of", list(packages))
    for name in loaded:
        if _last_seen.get(name, found.get(name)) != found.get(name):
            raise StudyError(
                f"the R package {name}",
                "it was installed again after this process had loaded it. Restart Python.",
            )
    _last_seen.update(found)
    return found
