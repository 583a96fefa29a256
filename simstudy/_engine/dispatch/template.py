"""A clean process that imports a study's libraries once, and is forked for each worker.

It imports them while the parent does, and never runs a user's code. Nothing heavy may be imported
at the top of this file, which would delay its start.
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
from typing import Any

from simstudy._core import HASH_SEED
from simstudy._core.collector import rarely_collecting
from simstudy._engine.dispatch.forks import Fork, answer_calls

CAN_FORK = sys.platform == "linux"
WORKER_VARIABLES = HASH_SEED | {
    f"{library}_THREADS": "1"
    for library in (
        "OMP_NUM",
        "OPENBLAS_NUM",
        "MKL_NUM",
        "BLIS_NUM",
        "VECLIB_MAXIMUM",
        "NUMBA_NUM",
        "NUMEXPR_NUM",
    )
}

# Others may start threads, open connections or seed a generator, which forks must not share.
_FORK_WELL = {"numpy", "scipy", "pandas", "sklearn", "statsmodels", "numba", "matplotlib"}
_PROGRAM = (
    f"import sys; sys.path[:] = sys.argv[3:]; import {__name__} as t; t.serve(*sys.argv[1:3])"
)


class Template:
    """It starts at its first use, and imports `modules` first. Its forks end with it."""

    def __init__(self, *modules: str) -> None:
        self._modules, self._lock = modules, threading.Lock()
        self._path = [*map(str, sys.path)]  # Before a user's file puts its own `random.py` first.
        self._process: subprocess.Popen[bytes] | None = None
        self._variables: dict[str, str] = {}
        self._has_forks = False
        self._folder: str | None = None

    def folder(self) -> str:
        """Return a place for files, which is removed even if the parent is killed."""
        self._folder = self._folder or tempfile.mkdtemp(prefix="simstudy-workers-")
        return self._folder

    @contextmanager
    def following_imports(self) -> Iterator[None]:
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            with suppress(ValueError):  # The user's code has replaced the list.
                sys.meta_path.remove(self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        """Python asks this before each import. What a library imports follows by itself."""
        frames = traceback.walk_stack(sys._getframe())
        if _forks_well(name) and not any(
            _forks_well(f.f_globals.get("__name__")) for f, _ in frames
        ):
            with self._lock, suppress(OSError):
                self._connection().send((sys.path, name))

    def fork(self, initializer: Callable[[], object]) -> Fork:
        """The fork gets what a worker that is started afresh would take over from this process."""
        key = bytes(current_process().authkey)  # For the proxies of a user's `Manager`.
        home = _variables(), os.getcwd(), sys.argv, key
        return Fork(self._line, partial(_settle_in, *home, initializer))

    def _line(self) -> Connection:
        ours, theirs = Pipe()
        with self._lock, theirs, suppress(OSError):  # The caller then finds the line dead.
            if not self._has_forks and self._variables != _variables():
                self._stop()  # The user's file set a variable, which a library may read on import.
            self._has_forks, connection = True, self._connection()
            connection.send((sys.path, None))
            send_handle(connection, theirs.fileno(), 0)
        return ours

    def _connection(self) -> Connection:
        if not self._process or self._process.poll() is not None:
            self._variables, (self._requests, theirs) = _variables(), Pipe()
            arguments = str(theirs.fileno()), self.folder(), *self._path
            with theirs:
                self._process = subprocess.Popen(
                    [sys.executable, "-c", _PROGRAM, *arguments],
                    stdin=subprocess.DEVNULL,
                    env=os.environ | WORKER_VARIABLES,
                    pass_fds=[theirs.fileno()],
                )
            for module in self._modules:
                self._requests.send((self._path, module))
        return self._requests

    def _stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            self._requests.close()

    def close(self) -> None:
        with self._lock:
            self._stop()
            if self._folder:
                shutil.rmtree(self._folder, ignore_errors=True)


def spare_cores() -> int:
    return len(os.sched_getaffinity(0)) - 1


def _forks_well(module: object) -> bool:
    return str(module).partition(".")[0] in _FORK_WELL


def _variables() -> dict[str, str]:
    """Leave out those that scikit-learn sets on import, as it does so in the template too."""
    return {k: v for k, v in (os.environ | WORKER_VARIABLES).items() if not k.startswith("KMP_")}


def _settle_in(
    variables: dict[str, str], folder: str, argv: list[str], key: bytes, then: Callable[[], object]
) -> None:
    os.environ.update(variables)
    os.chdir(folder)
    sys.argv, current_process().authkey, current_process().name = argv, key, "Worker"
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
            sys.path[:], module = requests.recv()
            if module:
                # The parent tells the user of errors and warnings.
                with (
                    suppress(Exception),
                    warnings.catch_warnings(record=True),
                    rarely_collecting(0),
                ):
                    importlib.import_module(module)
                gc.freeze()  # A collection in a fork would copy all of these objects.
                continue
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # A dead fork then leaves no zombie.
            with Connection(recv_handle(requests)) as line:
                if not os.fork():
                    requests.close()
                    answer_calls(line)
    shutil.rmtree(folder, ignore_errors=True)
