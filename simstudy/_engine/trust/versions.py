"""Gives each of the user's functions a key that changes when anything that it reads does.

What a function reads is known only once it has run. So each version keeps a list of its inputs,
which grows, and a run takes the latest version whose list still holds.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from functools import cached_property

from simstudy._core.errors import StudyError
from simstudy._core.study import Study, digest
from simstudy._engine.store.replicates import Store
from simstudy._engine.store.versions import Version
from simstudy._engine.trust.signs import signs_of
from simstudy._engine.work import Done
from simstudy._usercode.function import Function
from simstudy._usercode.inputs import NO_FILE, described, signature_of
from simstudy._usercode.watch import Reading

_SETTINGS = "setting:for warnings and NumPy's errors"
WRITTEN = "files that the study only writes"
_IN_PROJECT = "./" * 2  # No other name starts so. It lets a project be moved or copied.


def described_input(key: str) -> str:
    return described(key.replace(_IN_PROJECT, ""))


class Versions:
    def __init__(
        self,
        study: Study,
        store: Store,
        settings: str,
        at_import: list[Reading],
        is_unstable: Callable[[Function], bool],
        preview: Callable[[], Iterable[Done]],
    ) -> None:
        self._study, self._store, self._is_unstable = study, store, is_unstable
        self._preview = preview
        self._project, self._directory = study.folder.resolve(), os.getcwd()
        self._signatures = {_SETTINGS: settings}  # As they were first seen in this run.
        self._readers: dict[str, set[str]] = {}
        self._written: set[str] = set(store.answer(WRITTEN) or ())
        # A `{file: ...}` counts as an argument, and so only for the calls that get it.
        files = [*(file.path for file in study.files), *(study.folder / n for n in study.unwatched)]
        self._ignored = {f"variable:{name}" for name in study.unwatched} | {
            self._stored_name(f"{kind}:{name}")
            for file in files
            for kind in ("file", "folder", "tree")
            for name in (file.resolve(), os.path.relpath(file))
        }
        self.of: dict[Function, Version] = {}
        self.changes: dict[str, None] = {}  # Why earlier results were not reused.
        self._by_fingerprint: dict[str, Version] = {}
        self._at_import = {self._stored_name(each.key): each.signature for each in at_import}
        self._signatures |= self._at_import
        self.absorb(at_import)
        for function in study.functions:
            function.key_of = self._key_of

    @cached_property
    def signs(self) -> str:
        written = {self._actual(key).partition(":")[2] for key in self._written}
        return signs_of(self._project, self._study.sources.values(), written)

    @property
    def watched(self) -> int:
        """The number of inputs that are there, however each was named."""
        keys = {key for version in self.of.values() for key in version.inputs if key != _SETTINGS}
        there = (key for key in keys if self._signatures.get(key) not in (None, NO_FILE))
        return len({self._actual(key).partition(":")[2] for key in there})

    def _key_of(self, function: Function) -> str:
        if function.is_builtin:
            return function.fingerprint.digest
        if function not in self.of:
            fingerprint = function.fingerprint.digest
            version = self._by_fingerprint.get(fingerprint) or self._stored(function)
            self._adopt(function, version or self._new(function))
        return self.of[function].key

    def _origin(self, function: Function) -> str:
        return function.origin and digest(function.origin, sorted(self._at_import.items()))

    def _stored(self, function: Function) -> Version | None:
        table = self._store.versions
        found = table.matching("fingerprint", function.fingerprint.digest)
        if not found and function.origin:
            # The same text gives another fingerprint. If it does so in every process, as with a
            # timer at the top of the file, the text must serve, under a deeper check.
            found = table.matching("origin", self._origin(function))
            if not (found and self._is_unstable(function)):
                return None
            for version in found:
                version.signs = ""
        changes = [self._changed(version) for version in found]
        for version, changed in zip(found, changes, strict=True):
            if not changed:
                return version if function.is_excused or not version.is_suspect else None
        self.changes |= dict.fromkeys(changes[0] if changes else ())
        return None

    def _changed(self, version: Version) -> list[str]:
        return [
            f"{described_input(key)} has changed"
            for key, signature in version.inputs.items()
            if key not in self._written and key not in self._ignored
            if self._signature(key) != signature
        ]

    def _new(self, function: Function) -> Version:
        fingerprint = function.fingerprint.digest
        count = len(self._store.versions.matching("fingerprint", fingerprint))
        key = digest(fingerprint, count) if count else fingerprint
        return Version(key, {_SETTINGS: self._signatures[_SETTINGS]}, self.signs)

    def _adopt(self, function: Function, version: Version) -> None:
        self.of[function] = self._by_fingerprint[function.fingerprint.digest] = version
        version.inputs = {k: s for k, s in version.inputs.items() if k not in self._ignored} | {
            k: self._signatures[k] for k in self._readers if self._reads(function, k)
        }
        self._store.versions.link(function.fingerprint.digest, self._origin(function), version)

    def distrust(self, function: Function, *, renew: bool) -> None:
        """No later run reuses its results. With `renew`, nor does this one."""
        version = self.of[function]
        version.is_suspect = True
        self._store.versions.save(version)
        if renew:
            new = self._new(function)
            for each in [each for each, own in self.of.items() if own is version]:
                self._adopt(each, new)

    def absorb(self, readings: Iterable[Reading]) -> None:
        """Add what a task read. Raise an error if that is not what the rest of the run read."""
        touched: set[str] = set()
        for reading in readings:
            key = self._stored_name(reading.key)
            if key in self._written or (key in self._ignored and reading.state != "written"):
                continue
            if reading.state == "written" and reading.is_certain:
                self._ignored.add(key)  # Such as a cache, which a later run may only read.
            elif reading.state == "written":
                self._written.add(key)
                self._store.add(Done(0, answers={WRITTEN: sorted(self._written)}))
            elif reading.state == "late" and key not in self._signatures:
                continue  # Such as the output of a program that the function started.
            elif reading.state != "steady" or reading.signature != self._signature(key):
                if self._is_as_it_was(reading, key):
                    continue
                if reading.is_certain and not self._is_written_elsewhere(key):
                    raise StudyError(
                        reading.key.partition(":")[2],
                        "this input changed during the run, or a worker has another. Run it again.",
                    )
                self._ignored.add(key)
            self._readers.setdefault(key, set()).update(reading.readers)
            touched.add(key)
        for key in touched & (self._written | self._ignored):
            del self._readers[key]
        for function, version in self.of.items() if touched else ():
            inputs = {
                k: s for k, s in version.inputs.items() if k not in touched or k in self._readers
            }
            inputs |= {
                k: self._signatures[k]
                for k in touched & self._readers.keys()
                if self._reads(function, k)
            }
            if inputs != version.inputs:
                version.inputs = inputs
                self._store.versions.save(version)

    def _is_written_elsewhere(self, key: str) -> bool:
        """The worker that read a cache may report before the one that wrote it."""
        return any(
            reading.state == "written" and self._stored_name(reading.key) == key
            for done in self._preview()
            for reading in done.readings
        )

    def _is_as_it_was(self, reading: Reading, key: str) -> bool:
        return reading.state == "late" and signature_of(self._actual(key)) == self._signatures[key]

    def _reads(self, function: Function, key: str) -> bool:
        """A cached loader reads once, for all the functions that call it."""

        def is_among(each: Function, readers: set[str]) -> bool:
            return each.name in readers or not readers.isdisjoint(each.fingerprint.code)

        readers = self._readers[key]
        if is_among(function, readers):
            return True
        if key in self._at_import:  # What it gave is in the fingerprint, unless that is a handle.
            return function.fingerprint.is_blind
        return not any(is_among(each, readers) for each in {*self._study.functions, *self.of})

    def _signature(self, key: str) -> str:
        if key not in self._signatures:
            self._signatures[key] = signature_of(self._actual(key))
        return self._signatures[key]

    def _stored_name(self, key: str) -> str:
        return key.replace(f":{self._project}{os.sep}", f":{_IN_PROJECT}", 1)

    def _actual(self, key: str) -> str:
        kind, _, name = key.partition(":")
        folder = self._project if name.startswith(_IN_PROJECT) else self._directory
        return (
            key if kind == "variable" else f"{kind}:{os.path.normpath(os.path.join(folder, name))}"
        )

    def finish(self) -> None:
        """Note that each function has been checked against the project as it is now."""
        vars(self).pop("signs", None)
        for function, version in self.of.items():
            version.signs = self.signs
            self._store.versions.save(version)
            if not function.is_from_a_file:  # It may have filled a cache of the notebook's.
                self._store.versions.link(function.fingerprint_now(), "", version)
