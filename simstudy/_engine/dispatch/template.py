"""A clean process that imports a study's libraries once, and is forked for each worker.

It may import them while the parent does, and never runs a user's code. Nothing heavy may be
imported at the top of this file, which would delay its start.
"""

from __future__ import annotations

import gc
import importlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing import current_process
from multiprocessing.connection import Connection, Pipe
from multiprocessing.reduction import recv_handle, send_handle
from typing import Any, NamedTuple

from simstudy._core import HASH_SEED
from simstudy._core.collector import rarely_collecting
from simstudy._engine.dispatch.forks import Fork, answer_calls

CAN_FORK = sys.platform == "linux"
_THREADED = "OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR"
WORKER_VARIABLES = HASH_SEED | dict.fromkeys(
    ["VECLIB_MAXIMUM_THREADS", *(f"{library}_NUM_THREADS" for library in _THREADED)], "1"
)

# Others may start threads, open connections or seed a generator, which forks must not share.
_FORK_WELL = {"numpy", "scipy", "pandas", "sklearn", "statsmodels", "numba", "matplotlib"}
_PROGRAM = (
    f"import sys; sys.path[:] = sys.argv[3:]; import {__name__} as t; t.serve(*sys.argv[1:3])"
)


class Surroundings(NamedTuple):
    """What an import or a call may depend on, and a user's file may change."""

    path: list[str]
    variables: dict[str, str]
    folder: str
    argv: list[str]

    @classmethod
    def here(cls) -> Surroundings:
        return cls([*map(str, sys.path)], os.environ | WORKER_VARIABLES, os.getcwd(), sys.argv[:])

    def adopt(self) -> None:
        sys.path[:], sys.argv = self.path, self.argv
        for name in os.environ.keys() - self.variables.keys():
            del os.environ[name]
        os.environ.update(self.variables)
        os.chdir(self.folder)


class Template:
    """It starts at its first use, and imports `modules` first. Its forks end with it."""

    def __init__(self, *modules: str) -> None:
        self.at_first, self._lock = Surroundings.here(), threading.Lock()
        self._imports = [(self.at_first, module) for module in modules]
        self._imports_sent, self._is_eager, self._owner = 0, False, os.getpid()
        self._process: subprocess.Popen[bytes] | None = None
        self._folder: str | None = None

    def folder(self) -> str:
        """Return a place for files, which is removed even if the parent is killed."""
        self._folder = self._folder or tempfile.mkdtemp(prefix="simstudy-workers-")
        return self._folder

    @contextmanager
    def following_imports(self, *, eagerly: bool) -> Iterator[None]:
        """Import the libraries that this process imports meanwhile: at once, or before a fork."""
        self._is_eager = eagerly
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            with suppress(ValueError):  # The user's code has replaced the list.
                sys.meta_path.remove(self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        """Python asks this before each import. What a library imports follows by itself."""
        callers = (
            frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(sys._getframe())
        )
        is_ours = os.getpid() == self._owner  # A user's file may fork.
        if is_ours and _forks_well(name) and not any(map(_forks_well, callers)):
            with self._lock, suppress(OSError):
                self._imports.append((Surroundings.here(), name))
                if self._is_eager:
                    self._bring_up_to_date()

    def fork(self, surroundings: Surroundings, initializer: Callable[[], object]) -> Fork:
        key = bytes(current_process().authkey)  # For the proxies of a user's `Manager`.
        return Fork(self._new_line, partial(_settle_in, surroundings, key, initializer))

    def _new_line(self) -> Connection:
        ours, theirs = Pipe()
        with self._lock, theirs:
            self._start()
            with suppress(OSError):  # It has just died, and so the caller finds the line dead.
                self._bring_up_to_date()
                self._requests.send((self.at_first, None))
                send_handle(self._requests, theirs.fileno(), 0)
        return ours

    def _bring_up_to_date(self) -> None:
        self._start()
        for request in self._imports[self._imports_sent :]:
            self._requests.send(request)
        self._imports_sent = len(self._imports)

    def _start(self) -> None:
        if self._process and self._process.poll() is None:
            return
        self._imports_sent, (self._requests, theirs) = 0, Pipe()
        arguments = str(theirs.fileno()), self.folder(), *self.at_first.path
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, *arguments],
                stdin=subprocess.DEVNULL,
                cwd=self.at_first.folder,
                env=self.at_first.variables,
                pass_fds=[theirs.fileno()],
            )

    def close(self) -> None:
        with self._lock:
            if self._process:
                self._process.kill()
                self._process.wait()
                self._requests.close()
            if self._folder:
                shutil.rmtree(self._folder, ignore_errors=True)


def spare_cores() -> int:
    """Return how many templates can get ready beside this process."""
    return len(os.sched_getaffinity(0)) - 1 if CAN_FORK else 0


def _forks_well(module: object) -> bool:
    return str(module).partition(".")[0] in _FORK_WELL


def _settle_in(surroundings: Surroundings, key: bytes, then: Callable[[], object]) -> None:
    surroundings.adopt()
    current_process().authkey, current_process().name = key, "Worker"
    if generator := sys.modules.get("numpy.random"):
        generator.seed()
    then()


def serve(descriptor: str, folder: str) -> None:
    """Import or fork as the parent asks, until it is gone."""
    for each in (signal.SIGINT, signal.SIGTERM):  # They are the parent's to handle.
        signal.signal(each, signal.SIG_IGN)
    requests = Connection(int(descriptor))
    with suppress(EOFError, OSError):
        while True:
            surroundings, module = requests.recv()
            # The parent tells the user of errors and warnings.
            with suppress(Exception), warnings.catch_warnings(record=True), rarely_collecting(0):
                surroundings.adopt()
                if module:
                    importlib.import_module(module)
                gc.freeze()  # A collection in a fork would copy all of these objects.
            if not module:
                _fork(requests)
    shutil.rmtree(folder, ignore_errors=True)


def _fork(requests: Connection) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # A dead fork then leaves no zombie.
    with Connection(recv_handle(requests)) as line:
        if not os.fork():
            requests.close()
            answer_calls(line)
