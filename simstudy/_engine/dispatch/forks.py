"""Calling functions in a fork of the template, with as much of loky's executor as a run needs."""

from __future__ import annotations

import importlib
import os
import pickle
import signal
import socket
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    import psutil

_MOST_GROWTH = 300e6  # Bytes. As in loky, a process whose functions leak so much is replaced.
_PR_SET_PDEATHSIG = 1


class Fork:
    """Once its process has died, calls raise `BrokenExecutor`."""

    def __init__(self, new_line: Callable[[], Connection], initializer: Callable[[], Any]) -> None:
        self._new_line, self._initializer = new_line, initializer
        self._thread, self._line = ThreadPoolExecutor(1), new_line()
        self._process: psutil.Process | None = None
        self._first_size, self._is_shut = 0, False
        # Loading a library in the thread can deadlock with a function that runs meanwhile.
        importlib.import_module("psutil")

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        return self._thread.submit(self._call, partial(function, *arguments))

    def _call(self, call: Callable[[], Any]) -> Any:
        import psutil

        try:
            if self._process and self._has_grown(self._process):
                self._kill()
                self._line, self._process, self._first_size = self._new_line(), None, 0
            if self._is_shut:
                raise BrokenExecutor
            if not self._process:
                self._process = psutil.Process(self._line.recv())
                _outcome(self._ask(self._initializer))
            reply = self._ask(call)
        except (EOFError, OSError, psutil.Error) as error:
            raise BrokenExecutor from error
        return _outcome(reply)

    def _ask(self, call: Callable[[], Any]) -> bytes:
        self._line.send(call)
        return self._line.recv_bytes()

    def _has_grown(self, process: psutil.Process) -> bool:
        size: int = process.memory_info().rss
        self._first_size = self._first_size or size
        return size > self._first_size + _MOST_GROWTH

    def _kill(self) -> None:
        if self._process:
            import psutil

            with suppress(psutil.Error):
                kill([self._process, *self._process.children(recursive=True)])

    def shutdown(self, *, kill_workers: bool = True) -> None:
        self._is_shut = True
        self._kill()
        with socket.fromfd(self._line.fileno(), socket.AF_UNIX, socket.SOCK_STREAM) as line:
            line.shutdown(socket.SHUT_RDWR)  # Closing it would not wake a thread that reads it.
        self._thread.shutdown()
        self._kill()  # It may have come to life meanwhile.
        self._line.close()


def _outcome(reply: bytes) -> Any:
    result, error = pickle.loads(reply)
    if error:
        raise error
    return result


def kill(processes: list[psutil.Process]) -> None:
    import psutil

    for process in processes:
        with suppress(psutil.Error):
            process.kill()


def end_with_parent() -> None:
    """This holds even in a loop in C, which may never let a thread run."""
    import ctypes

    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def answer_calls(line: Connection) -> NoReturn:
    """Be the fork."""
    try:
        import cloudpickle

        end_with_parent()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        # A program that outlived this process and held the line would hide its death.
        os.set_inheritable(line.fileno(), False)
        os.register_at_fork(after_in_child=line.close)
        line.send(os.getpid())
        while call := line.recv_bytes():
            try:
                reply = cloudpickle.dumps((pickle.loads(call)(), None))
            except BaseException as error:
                error.add_note(traceback.format_exc())
                reply = cloudpickle.dumps((None, error))
            line.send_bytes(reply)
    finally:
        os._exit(1)
