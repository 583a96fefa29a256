"""Catching what functions print. C code and child programs know only descriptors 1 and 2."""

from __future__ import annotations

import ctypes
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from functools import cache
from typing import IO, TextIO

from simstudy._usercode.events import listen

_MOST_TAKEN = 2**17  # Bytes at a time.
_MOST_WAITING = 2**25
_LAST_LINES, _LAST_BYTES = 8, 2000


class _Printed:
    def __init__(self) -> None:
        self.file: IO[bytes] | None = None
        self._redirection = ExitStack()
        self._quoted = 0  # How far a failure has shown the file.

    @contextmanager
    def caught(self) -> Iterator[None]:
        if self.file:
            yield
            return
        listen(lambda *_: self._redirection.close(), "pdb.Pdb")  # Its prompt must be seen.
        with tempfile.TemporaryFile("a+b", buffering=0) as file, self._redirection:
            self.catch_in(file)
            yield

    def catch_in(self, file: IO[bytes]) -> None:
        _flush()
        undo, self.file = self._redirection, file
        undo.callback(setattr, self, "file", None)
        for descriptor in (1, 2):
            undo.callback(os.close, usual := os.dup(descriptor))
            undo.callback(os.dup2, usual, descriptor)
            os.dup2(file.fileno(), descriptor)
        undo.enter_context(redirect_stdout(_stream(1)))
        undo.enter_context(redirect_stderr(_stream(2)))
        undo.callback(_flush)

    def take(self) -> str:
        _flush()
        self._quoted = 0
        return take_from(self.file) if self.file else ""

    def latest(self) -> str:
        """Return the last lines, unless an earlier failure has had them."""
        if not self.file:
            return ""
        _flush()
        size = self.file.seek(0, os.SEEK_END)
        self.file.seek(max(self._quoted, size - _LAST_BYTES))
        self._quoted = size
        return last_lines(self.file.read())


PRINTED = _Printed()


def take_from(file: IO[bytes]) -> str:
    """Empty a file, and return its text, or the start and the end of a long one."""
    if not (size := file.seek(0, os.SEEK_END)):
        return ""
    file.seek(0)
    content = file.read(_MOST_TAKEN // 2)
    if size > _MOST_TAKEN:
        content += f"\n[{size - _MOST_TAKEN:,} bytes are left out]\n".encode()
        file.seek(size - _MOST_TAKEN // 2)
    content += file.read(_MOST_TAKEN // 2)
    file.truncate(0)
    return content.decode(errors="backslashreplace")


def keep_short(file: IO[bytes] | None) -> None:
    """A loop that prints for ever must not fill the disk."""
    with suppress(ValueError, OSError):  # Its owner has just closed it.
        if file and os.fstat(file.fileno()).st_size > _MOST_WAITING:
            os.ftruncate(file.fileno(), _MOST_TAKEN // 2)


def last_lines(text: bytes | str, most: int = _LAST_LINES) -> str:
    text = text.decode(errors="backslashreplace") if isinstance(text, bytes) else text
    return "\n".join(text[-_LAST_BYTES:].strip().splitlines()[-most:])


@cache
def _stream(descriptor: int) -> TextIO:
    """It outlives the redirection, as a logger may keep it."""
    return open(descriptor, "w", 1, "utf-8", "backslashreplace", closefd=False)


@cache
def _c_library() -> ctypes.CDLL:
    return ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)


def _flush() -> None:
    for stream in filter(None, (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__)):
        with suppress(ValueError, OSError):  # It is closed.
            stream.flush()
    _c_library().fflush(None)
