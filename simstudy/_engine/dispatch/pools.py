"""Where tasks run: in this process, in joblib's workers, or on a dask cluster."""

from __future__ import annotations

import os
import pickle
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from typing import Any, Protocol

from simstudy._core import HASH_SEED
from simstudy._core.errors import StudyError, users_traceback
from simstudy._engine.dispatch.machine import default_workers
from simstudy._engine.execute.worker import forget, run_task
from simstudy._engine.work import Done, RunContext, Task
from simstudy._usercode.importing import keeping_global_generators
from simstudy._usercode.watch import WATCH


class WorkerDied(Exception):
    """`suspects` are the tasks that were out at the time."""

    def __init__(self, suspects: list[Task]) -> None:
        self.suspects = suspects


class Pool(Protocol):
    def workers(self, bytes_per_replicate: float) -> int: ...

    def run(self, tasks: list[Task], receive: Callable[[Done], None]) -> None: ...

    def close(self) -> None: ...


class ThisProcess:
    def __init__(self, context: RunContext | None = None) -> None:
        self.context = context

    def workers(self, bytes_per_replicate: float) -> int:
        return 1

    def run(self, tasks: list[Task], receive: Callable[[Done], None]) -> None:
        with keeping_global_generators():
            for number, task in enumerate(tasks):
                receive(run_task(number, task, self.context))

    def close(self) -> None:
        forget()


class LocalWorkers:
    """Workers last for one run, so a notebook's next run never meets their old modules."""

    def __init__(self, jobs: int | None, context: RunContext) -> None:
        self._jobs, self._count, self.context = jobs, jobs or 1, context
        self._has_started = False

    def workers(self, bytes_per_replicate: float) -> int:
        self._count = self._jobs or default_workers(bytes_per_replicate)
        return self._count

    def run(self, tasks: list[Task], receive: Callable[[Done], None]) -> None:
        from joblib import parallel_config

        # With one job joblib would use this process, which a crash must not take down.
        size, self._has_started = 1 if self._count == 1 else len(tasks), True
        workers = parallel_config(
            "loky",
            n_jobs=max(2, self._count),
            inner_max_num_threads=1,
            initializer=follow_parent,
            initargs=(os.getpid(), self.context.began),
        )
        with workers, _same_order_of_sets():
            for start in range(0, len(tasks), size):
                through_joblib(tasks[start : start + size], self.context, receive, BrokenExecutor)

    def close(self) -> None:
        if self._has_started:
            from joblib.externals.loky import get_reusable_executor

            get_reusable_executor(reuse=True).shutdown(kill_workers=True)


class NewProcess:
    """One process that shares no state with this one. It starts at its first use."""

    def __init__(self, context: RunContext) -> None:
        self._context = context
        self._executor: Any = None

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        from joblib.externals.loky import ProcessPoolExecutor

        self._executor = self._executor or ProcessPoolExecutor(
            1, initializer=follow_parent, initargs=(os.getpid(), 0), env=HASH_SEED
        )
        return self._executor.submit(function, *arguments)

    def workers(self, bytes_per_replicate: float) -> int:
        return 1

    def run(self, tasks: list[Task], receive: Callable[[Done], None]) -> None:
        for number, task in enumerate(tasks):
            try:
                done = self.submit(run_pickled, number, pickled(task), self._context).result()
            except BrokenExecutor:
                self.close()
                raise WorkerDied([task]) from None
            receive(done)

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(kill_workers=True)
        self._executor = None


@contextmanager
def _same_order_of_sets() -> Iterator[None]:
    """Workers inherit the environment, and without this each would order a set of words anew."""
    before = {name: os.environ.get(name) for name in HASH_SEED}
    os.environ.update(HASH_SEED)
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name) if value is None else os.environ.update({name: value})


def through_joblib(
    tasks: list[Task],
    context: RunContext,
    receive: Callable[[Done], None],
    death: type[Exception],
    run: Callable[[int, bytes, RunContext], Done] | None = None,
) -> None:
    from joblib import Parallel, delayed

    out: dict[int, Task] = {}

    def calls() -> Iterator[Any]:
        for number, task in enumerate(tasks):
            out[number] = task
            yield delayed(run or run_pickled)(number, pickled(task), context)

    parallel = Parallel(return_as="generator_unordered", batch_size=1, max_nbytes=None)
    try:
        with _closing_quietly(parallel(calls())) as results:
            for done in results:
                del out[done.task]
                receive(done)
    except death:
        raise WorkerDied(list(out.values())) from None


@contextmanager
def _closing_quietly(results: Any) -> Iterator[Any]:
    """Stop the workers when a run ends early, without joblib's warning about unused tasks."""
    import warnings

    try:
        yield results
    finally:
        with warnings.catch_warnings(action="ignore"):
            results.close()


def pickled(task: Task) -> bytes:
    try:
        return pickle.dumps(task)
    except Exception as error:
        raise StudyError(
            "config",
            f"a function cannot be sent to the workers ({error}). Put it in a file and name it "
            "as file.py:function, or run with one job.",
        ) from None


def run_pickled(number: int, task: bytes, context: RunContext) -> Done:
    """Unpickling imports the user's code, and an error in that must not kill the worker."""
    try:
        with WATCH.watching(context.began, context.folder):
            items = pickle.loads(task)
    except Exception as error:
        cause = f"a worker cannot load the study's functions:\n{users_traceback(error)}"
        return Done(number, refusal=StudyError("config", cause))
    return run_task(number, items, context)


def follow_parent(parent: int, run: int) -> None:
    """Leave Ctrl-C to the parent, and exit when it is gone. Each `run` gets new workers."""
    import psutil

    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        try:
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        finally:
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
