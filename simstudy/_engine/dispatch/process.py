"""One worker process, watched from outside, and killed when a call passes its time limit."""

from __future__ import annotations

import faulthandler
import os
import pickle
import re
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, wait
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from simstudy import _usercode
from simstudy._core.collector import rarely_collecting
from simstudy._core.errors import StudyError, users_traceback
from simstudy._engine.dispatch.forks import end_with_parent, kill
from simstudy._engine.dispatch.template import CAN_FORK, WORKER_VARIABLES, Surroundings, Template
from simstudy._engine.dispatch.whereabouts import Lookout, Position
from simstudy._engine.execute import beacon
from simstudy._engine.execute.printing import PRINTED, keep_short, take_from
from simstudy._engine.execute.timeouts import CLOCK, CallId, Stack
from simstudy._engine.execute.worker import run_task
from simstudy._engine.work import Done, Piece, RunContext
from simstudy._usercode.watch import WATCH

_POLL_SECONDS = 0.1
_LAST_WORDS_SECONDS = 1.0


@dataclass(frozen=True)
class Death:
    printed: str = ""


@dataclass(frozen=True)
class _Retry:
    """After a kill, only the item at fault is run, up to the call, so that this gets stored."""

    item: int
    stop: int


class WorkerProcess:
    """It starts at its first use, and again after each death. Any thread may close it."""

    def __init__(
        self,
        stopped: dict[CallId, Stack],
        runner: Callable[..., Done] | None = None,
        template: Template | None = None,
        **options: Any,
    ) -> None:
        """`stopped` is shared by the workers of a run. Without a template, loky gets `options`."""
        self._stopped, self._runner, self._options = stopped, runner or run_pickled, options
        self._template = template = template if CAN_FORK else None
        self._removal = ExitStack()
        folder = tempfile.mkdtemp(
            prefix="simstudy-worker-", dir=template.folder() if template else None
        )
        if not template:  # In case this process is killed.
            from joblib.externals.loky.backend import resource_tracker

            resource_tracker.register(folder, "folder")
            self._removal.callback(resource_tracker.unregister, folder, "folder")
        self._removal.callback(shutil.rmtree, folder, ignore_errors=True)
        self._folder = Path(folder)
        (self._folder / "beacon").write_bytes(bytes(beacon.SIZE))
        with open(self._folder / "beacon", "r+b") as file:
            self._slots = beacon.slots_in(file)
        self._slots[beacon.ITEM] = beacon.NO_ITEM
        self._printed = open(self._folder / "printed", "a+b", buffering=0)  # noqa: SIM115
        self._lookout, self._lock = Lookout(self._slots), threading.RLock()
        self._executor: Any = None
        self._endings: tuple[type[Exception], ...] = (BrokenExecutor,)
        self._retry: _Retry | None = None

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        with self._lock:
            if self._printed.closed:
                raise BrokenExecutor
            self._executor = self._executor or self._new_executor()
            return self._executor.submit(function, *arguments)

    def _new_executor(self) -> Any:
        start = partial(_start, os.getpid(), self._folder)
        if self._template:
            return self._template.fork(Surroundings.here(), start)
        from joblib.externals.loky import ProcessPoolExecutor
        from joblib.externals.loky.process_executor import ShutdownExecutorError

        self._endings = BrokenExecutor, ShutdownExecutorError
        return ProcessPoolExecutor(1, initializer=start, env=WORKER_VARIABLES, **self._options)

    def run(self, number: int, task: bytes, context: RunContext | None) -> Done | Death:
        self._retry, printed = None, ""
        while True:
            try:
                stopped = self._stopped.copy()
                future = self.submit(self._runner, number, task, context, stopped, self._retry)
                if (call := self._overdue_call(future)) is None:
                    done = future.result()
                    return replace(done, printed=printed + done.printed)
            except self._endings:
                return Death(printed + self._bury("died"))
            item = self._retry.item if self._retry else self._slots[beacon.ITEM]
            stop = call[1] + call[2]
            self._retry = _Retry(item, min(stop, self._retry.stop) if self._retry else stop)
            self._stopped[call] = self.stop()
            printed += self._bury("was stopped")

    def _overdue_call(self, future: Future[Any]) -> CallId | None:
        """Wait for the result, or for a call to pass its deadline."""
        slots = self._slots
        while not wait([future], _POLL_SECONDS).done:
            keep_short(self._printed)
            deadline = slots[beacon.DEADLINE]
            call = slots[beacon.CALL], slots[beacon.CALL_START], slots[beacon.CALL_ROWS]
            if 0 < deadline < time.monotonic_ns() and deadline == slots[beacon.DEADLINE]:
                return call
        return None

    def position(self) -> Position | None:
        position, retry = self._lookout.position(), self._retry
        return replace(position, item=retry.item) if position and retry else position

    def stop(self) -> Stack:
        """End the process and the programs that it started, and return where Python was."""
        import psutil

        with self._lock:
            if self._printed.closed or not self._slots[beacon.PID]:
                return ()
            with suppress(psutil.Error):
                process = psutil.Process(self._slots[beacon.PID])
                programs = process.children(recursive=True)
                process.terminate()
                kill(programs)
                give_up = time.monotonic() + _LAST_WORDS_SECONDS
                while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < give_up:
                    time.sleep(0.005)
            return _stack_in((self._folder / "stack").read_text("ascii"))

    def _bury(self, how: str) -> str:
        """Return what the process printed last."""
        with self._lock:
            if self._executor:
                self._executor.shutdown(kill_workers=True)
            self._executor, slots = None, self._slots
            slots[beacon.ITEM], slots[beacon.DEADLINE], slots[beacon.PID] = beacon.NO_ITEM, 0, 0
            text = "" if self._printed.closed else take_from(self._printed)
            return text and f"--- A worker that {how}\n{text.rstrip()}\n"

    def close(self) -> str:
        """Return what it has printed since its last task."""
        with self._lock:
            printed = self._bury("was stopped")
            self._printed.close()
            self._removal.close()
            return printed


def _stack_in(dump: str) -> Stack:
    """Return the frames below simstudy's own. faulthandler lists the innermost first."""
    ours, frames = str(Path(__file__).parents[1]), []
    for file, line, name in re.findall(r'File "(.*)", line (\d+) in (.*)', dump):
        file = re.sub(r"\\(?:x([\da-f]{2})|u([\da-f]{4}))", _character, file)
        if file.startswith(ours):
            break
        if not file.startswith(os.path.dirname(_usercode.__file__)):  # As on the way into R.
            frames.append((sys.intern(file), int(line), sys.intern(name)))
    return tuple(reversed(frames))


def _character(escape: re.Match[str]) -> str:
    return chr(int(escape[1] or escape[2], 16))


def run_pickled(
    number: int,
    task: bytes,
    context: RunContext | None,
    stopped: dict[CallId, Stack],
    retry: _Retry | None,
) -> Done:
    """Unpickling imports the user's code, and an error in that must not kill the worker."""
    try:
        run = (context.began, context.folder) if context else (0, "")
        with WATCH.watching(*run), rarely_collecting():
            items = pickle.loads(task)
    except Exception as error:
        cause = f"a worker cannot load the study's functions:\n{users_traceback(error)}"
        return Done(number, refusal=StudyError("config", cause))
    PRINTED.take()  # The user has seen what the files print on import.
    if retry:
        items = [item := items[retry.item]]
        if isinstance(item, Piece):
            items = [replace(item, stop=min(item.stop, max(retry.stop, item.start + 1)))]
    CLOCK.stopped |= stopped
    return run_task(number, items, context)


def _start(parent: int, folder: Path) -> None:
    from joblib import parallel_config

    parallel_config("threading")  # As in joblib's own workers, a function starts no more of them.
    _follow(parent)
    stack = os.open(folder / "stack", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if sys.platform != "win32":
        faulthandler.register(signal.SIGTERM, stack, all_threads=False, chain=True)
    with open(folder / "beacon", "r+b") as file:
        beacon.BEACON.slots = beacon.slots_in(file)
    beacon.BEACON.slots[beacon.PID] = os.getpid()
    CLOCK.turn_on()
    PRINTED.catch_in(open(folder / "printed", "a+b", buffering=0))  # noqa: SIM115
    faulthandler.enable(2, all_threads=False)


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and exit when it is gone."""
    import psutil

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    end_with_parent()

    def watch() -> None:
        try:
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        finally:
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
