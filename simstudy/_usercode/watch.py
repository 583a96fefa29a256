"""Noticing what users' functions read while they run, through Python's audit events."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any, Literal
from urllib.parse import unquote, urlsplit

from simstudy._usercode.events import listen
from simstudy._usercode.inputs import signature_of, stamp_of
from simstudy._usercode.locality import is_installed, is_local_module

_WRITES = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_NOT_INPUTS = re.compile(r"^/(proc|sys|dev|etc)/|[/\\](__pycache__|\.cache)[/\\]|\.(pyc|nbi|nbc)$")
# They differ between jobs or workers, and say where a function runs, not what it computes.
_NOT_SETTINGS = re.compile(
    r"(SLURM|PBS|LSB|SGE|DASK|LOKY|PYTEST)_\w+|\w+_THREADS|HOSTNAME|JOB_ID|PYTHONHASHSEED|TMPDIR"
)
_READ_FOR_THEMSELVES = ("importlib", "linecache", "zipimport", "numba", "tempfile")
_OURS = ("simstudy._engine.", "simstudy._usercode.", "simstudy._api.", "simstudy.config")


def name_of(code: CodeType) -> str:
    return f"{os.path.basename(code.co_filename)}:{code.co_firstlineno}:{code.co_qualname}"


@dataclass(frozen=True)
class Reading:
    """One input, with the code that was running when it was read.

    It is `steady` if it has not changed since. A `late` one was already newer than the run. A
    `written` one is the study's own output.
    """

    key: str
    state: Literal["steady", "changed", "late", "written"]
    signature: str
    is_certain: bool  # Whether it was surely read, and not just handed to a program or a library.
    readers: frozenset[str]


@dataclass
class _Input:
    stamp: Any
    signature: str
    is_late: bool
    is_certain: bool = False
    is_written: bool = False
    readers: set[str] = field(default_factory=set)
    reported: Reading | None = None


class _Watch:
    def __init__(self) -> None:
        self._is_on = self._is_paused = False
        self._lock = threading.RLock()
        self._run: tuple[int, str] = 0, ""
        self._inputs: dict[tuple[str, bool], _Input] = {}  # With whether its path was relative.
        self._folder = ""
        self.bulk: tuple[FrameType, int] | None = None  # Where all variables are being copied.

    @contextmanager
    def watching(self, began: int, output: str = "") -> Iterator[None]:
        """`began` is the run's start in nanoseconds, and `output` its folder."""
        listen(self.on_event, *_EVENTS)
        if began != self._run[0]:
            self._inputs, self._folder = {}, ""
        was_on, usual = self._is_on, os.environ.__class__
        self._run, self._is_on = (began, output), True
        os.environ.__class__ = _WatchedEnvironment
        try:
            yield
        finally:
            self._is_on, os.environ.__class__, self.bulk = was_on, usual, None

    @contextmanager
    def _paused(self) -> Iterator[None]:
        """Our own reading must not be watched, and a user's threads take turns here."""
        with self._lock:
            was_paused, self._is_paused = self._is_paused, True
            try:
                yield
            finally:
                self._is_paused = was_paused

    def anchor(self) -> None:
        """Relative paths count from where a run's work starts, which an import may have moved."""
        self._folder = self._folder or os.getcwd()

    def news(self) -> list[Reading]:
        """Return what is new, or has changed, since the last call."""
        news = []
        self.anchor()
        with self._paused():
            for (key, is_relative), each in list(self._inputs.items()):
                stamp, state = stamp_of(key), "steady"
                if each.is_written or each.is_late:
                    state = "written" if each.is_written else "late"
                elif stamp != each.stamp and signature_of(key) != each.signature:
                    state = "changed"
                else:
                    each.stamp = stamp
                is_temporary = stamp == () and (
                    each.is_late or (each.is_written and not each.signature)
                )
                kind, _, path = key.partition(":")
                name = f"{kind}:{os.path.relpath(path, self._folder)}" if is_relative else key
                now = Reading(name, state, each.signature, each.is_certain, frozenset(each.readers))  # type: ignore[arg-type]
                if is_temporary:
                    del self._inputs[key, is_relative]
                elif now != each.reported:
                    news.append(now)
                    each.reported = now
        return news

    def note_module(self, path: str) -> None:
        if self._is_on:
            self._note("file", path, _readers(sys._getframe(2), through=True) or {"?"}, True)

    def note_named(self, paths: Iterable[str], reader: str) -> None:
        """Some libraries open files unseen, so a path in a function's text counts as read."""
        for path in paths if self._is_on else ():
            self._note("tree" if os.path.isdir(path) else "file", path, {reader}, False)

    def note_reported(self, kind: str, name: str, readers: set[str]) -> None:
        """Take R's word for a `file` or a `variable` that it read, or for a `written` file."""
        if self._is_on and not (kind == "variable" and _NOT_SETTINGS.fullmatch(name)):
            is_written = kind == "written"
            self._note("file" if is_written else kind, name, readers, None if is_written else True)

    def note_variable(self, name: str, frame: FrameType | None) -> None:
        """Libraries read many variables, so only those that the user's code names count."""
        while frame and frame.f_code.co_name in ("get", "getenv", "__contains__"):
            if is_local_module(frame.f_globals.get("__name__")):
                break
            frame = frame.f_back
        if not (self._is_on and frame) or self.bulk == (frame, frame.f_lasti):
            return
        if is_local_module(frame.f_globals.get("__name__")) and not _NOT_SETTINGS.fullmatch(name):
            self._note("variable", name, _readers(frame), True)

    def on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._is_on:
            return
        with self._lock:
            if self._is_paused:
                return
            # A path may be a descriptor.
            with self._paused(), suppress(TypeError, ValueError, OSError):
                readers = _readers(sys._getframe(2))
                for kind, name, is_certain in _EVENTS[event](*arguments) if readers else ():
                    self._note(kind, os.fsdecode(name), readers, is_certain)

    def _note(self, kind: str, name: str, readers: set[str], is_certain: bool | None) -> None:
        """`is_certain` is None for a write."""
        with self._paused():
            if is_relative := kind != "variable":
                is_relative, name, output = (
                    not os.path.isabs(name),
                    os.path.abspath(name),
                    self._run[1],
                )
                is_output = bool(output) and (name + os.sep).startswith(output + os.sep)
                if is_output or _NOT_INPUTS.search(name) or is_installed(name):
                    return
            if (key := f"{kind}:{name}", is_relative) not in self._inputs:
                stamp = stamp_of(key)
                modified = stamp[0] if stamp and isinstance(stamp, tuple) else 0
                is_late = self._run[0] < modified <= time.time_ns()
                signature = "" if is_late or is_certain is None else signature_of(key)
                self._inputs[key, is_relative] = _Input(stamp, signature, is_late)
            each = self._inputs[key, is_relative]
            each.readers |= readers
            each.is_written |= is_certain is None
            each.is_certain |= bool(is_certain)


WATCH = _Watch()
if hasattr(os, "register_at_fork"):  # Another thread may hold the lock at that moment.
    os.register_at_fork(after_in_child=lambda: vars(WATCH).update(_is_on=False))


def _readers(frame: FrameType | None, *, through: bool = False) -> set[str]:
    """Return the user's code on the stack. A library that imports or caches reads for itself."""
    readers: set[str] = set()
    while frame:
        module = frame.f_globals.get("__name__") or ""
        if module.startswith(_OURS) and not (through and not readers and "importing" in module):
            break
        if module.startswith(_READ_FOR_THEMSELVES) and not (readers or through):
            break
        if is_local_module(module):
            readers.add(name_of(frame.f_code))
        frame = frame.f_back
    return readers


Noted = Iterator[tuple[str, Any, bool | None]]


def _opened(path: Any, mode: Any, flags: int) -> Noted:
    yield "file", path, None if flags & _WRITES else not flags & os.O_RDWR


def _listed(path: Any) -> Noted:
    yield "folder", path or ".", False


def _connected(database: Any) -> Noted:
    name = os.fsdecode(database)
    name = unquote(urlsplit(name).path) if name.startswith("file:") else name
    if name not in ("", ":memory:"):
        yield from (("file", name + ending, False) for ending in ("", "-wal"))


def _started(command: Any, folder: Any = None) -> Noted:
    """The program, and any file among its arguments, such as a script."""
    parts = [command] if isinstance(command, str | bytes | os.PathLike) else command
    words = [*map(os.fsdecode, parts)]
    for text in words[:100]:
        with suppress(ValueError):
            words += shlex.split(text) if " " in text else ()
    for word in words:
        path = os.path.join(os.fsdecode(folder or ""), word.rpartition("=")[2])
        if found := path if os.path.isfile(path) else word == words[0] and shutil.which(word):
            yield "file", found, False


_EVENTS: dict[str, Any] = {
    "open": _opened,
    "os.listdir": _listed,
    "os.scandir": _listed,
    "os.rename": lambda source, target, *_: [("file", source, None), ("file", target, None)],
    "os.remove": lambda path, *_: [("file", path, None)],
    "os.putenv": lambda name, *_: [("variable", name, None)],
    "os.system": _started,
    "subprocess.Popen": lambda program, arguments, folder, *_: _started(arguments, folder),
    "sqlite3.connect": _connected,
    "ctypes.dlopen": lambda name: [("file", name, False)],
}


class _WatchedEnvironment(type(os.environ)):  # type: ignore[misc]
    def __getitem__(self, name: str) -> str:
        WATCH.note_variable(name, sys._getframe(1))
        return super().__getitem__(name)

    def keys(self) -> Any:
        """`{**os.environ}` calls this, and then asks for each variable without caring for any."""
        caller = sys._getframe(1)
        WATCH.bulk = caller, caller.f_lasti
        return super().keys()
