"""Keeping two runs out of one folder, also on a file system that has no locks."""

from __future__ import annotations

import os
import platform
import random
import shutil
import sqlite3
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from simstudy._core.errors import StudyError

_OF_A_RUN = ".lock"
_IN_USE = "another run is using this folder. Wait for it, or choose another with --out."
_HEARTBEAT_SECONDS = 10
_STALE_SECONDS = 120  # Network file systems cache a file's time for up to a minute.


class Busy(StudyError):
    """Another process holds the lock."""


def has_locks(folder: Path) -> bool:
    """SQLite reports a lock that cannot be had as one that is taken, so a new file is tried."""
    if sys.platform == "win32":
        return True
    import fcntl

    with suppress(OSError), tempfile.TemporaryFile(prefix=".", dir=folder) as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True


def connect(path: Path, timeout: float = 30) -> sqlite3.Connection:
    """Without locks, SQLite takes turns by making a folder. A killed run may have left that."""
    if has_locks(path.parent):
        return sqlite3.connect(path, timeout=timeout)
    turn = path.with_name(f"{path.name}.lock")
    if turn.exists() and not _living_claims(path.parent, _OF_A_RUN):
        shutil.rmtree(turn, ignore_errors=True)
    return sqlite3.connect(
        f"{path.absolute().as_uri()}?vfs=unix-dotfile", timeout=timeout, uri=True
    )


@contextmanager
def locked(folder: Path, name: str = _OF_A_RUN, patience: float = 0) -> Iterator[None]:
    """Keep other runs out of a folder. The lock ends with this process, however that ends."""
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if has_locks(folder):
                lock = stack.enter_context(
                    closing(sqlite3.connect(folder / name, timeout=patience))
                )
                lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE;")
            else:
                stack.enter_context(_claimed(folder, name, patience))
        except (OSError, sqlite3.Error) as error:
            if getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
                raise Busy(folder, _IN_USE) from None
            raise StudyError(folder, f"cannot write to this folder: {error}.") from None
        yield


@contextmanager
def _claimed(folder: Path, name: str, patience: float) -> Iterator[None]:
    """Each run first makes its claim and then looks for others, so two never both go on."""
    claim = folder / f"{name} {platform.node()} {os.getpid()} {uuid.uuid4().hex[:8]}"
    give_up, ended = time.monotonic() + patience, threading.Event()

    def keep_fresh() -> None:
        while not ended.wait(_HEARTBEAT_SECONDS):
            with suppress(OSError):
                os.utime(claim)

    try:
        claim.touch()
        while others := _living_claims(folder, name) - {claim}:
            claim.unlink()
            if time.monotonic() >= give_up:
                raise Busy(folder, f"{_IN_USE} If none is, delete {min(others).name!r} there.")
            time.sleep(random.SystemRandom().random())
            claim.touch()
        for stale in set(folder.glob(f"{name} * * *")) - _living_claims(folder, name):
            stale.unlink(missing_ok=True)
        for turn in folder.glob("*.sqlite.lock") if name == _OF_A_RUN else ():
            shutil.rmtree(turn, ignore_errors=True)
        threading.Thread(target=keep_fresh, daemon=True).start()
        yield
    finally:
        ended.set()
        claim.unlink(missing_ok=True)


def _living_claims(folder: Path, name: str) -> set[Path]:
    """On this machine the process is looked for. Elsewhere it must have touched its claim."""
    import psutil

    with tempfile.TemporaryFile(prefix=".", dir=folder) as file:
        now = os.fstat(file.fileno()).st_mtime  # By the file server's clock.
    living = set()
    for claim in folder.glob(f"{name} * * *"):
        machine, pid, _ = claim.name.removeprefix(f"{name} ").rsplit(" ", 2)
        with suppress(OSError, ValueError):
            is_fresh = now - claim.stat().st_mtime < _STALE_SECONDS
            if psutil.pid_exists(int(pid)) if machine == platform.node() else is_fresh:
                living.add(claim)
    return living
