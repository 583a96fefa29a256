"""Running the same tasks on a dask.distributed cluster.

joblib's back end for dask is not used, as it never reports a task that fails with its worker.
"""

from __future__ import annotations

import itertools
import logging
import sys
import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from simstudy._core.errors import StudyError
from simstudy._core.study import Study
from simstudy._engine.dispatch import remote
from simstudy._engine.dispatch.pools import Job, Workers, pickled
from simstudy._engine.dispatch.process import Death
from simstudy._engine.dispatch.whereabouts import Position
from simstudy._engine.work import Done, RunContext

try:
    import distributed
except ImportError:
    raise StudyError("--dask", 'it needs the extra `dask`: pip install ".[dask]".') from None

_BACKLOG = 32  # Tasks that wait at the scheduler, by which an adaptive cluster grows.
_LOOK_SECONDS = 1.0


class Cluster(Workers):
    def __init__(self, where: Any, study: Study, context: RunContext, **options: Any) -> None:
        """`where` is an address or the user's client, and `options` go with each task."""
        super().__init__(context)
        self._is_ours = not isinstance(where, distributed.Client)
        try:
            connect = partial(distributed.Client, set_as_default=False)
            self._client = connect(where) if self._is_ours else where
        except (OSError, ValueError) as error:
            raise StudyError("--dask", f"cannot reach a scheduler at {where}: {error}") from None
        self._order, self._options = remote.Order.of(study, context), options
        self._numbers: dict[Job, int] = {}
        self._counter, self._threads, self._closed = itertools.count(), 0, threading.Event()
        self._seen: dict[int, Position | None] = {}
        try:
            visit = _Visit(self._order.name, remote.files_of(study))
            self._client.register_plugin(visit, name=self._order.name)
        except Exception as error:
            self.close()
            cause = f"the scheduler and every worker need this version of simstudy: {error}"
            raise StudyError("--dask", cause) from None
        threading.Thread(target=self._keep_looking, daemon=True).start()

    def workers(self, bytes_per_replicate: float) -> int:
        """It does not wait for one, as an adaptive cluster starts them only once it has tasks."""
        with self._in_touch():
            self._threads = sum(self._client.nthreads().values())
        return max(1, self._threads)

    def _capacity(self) -> float:
        return 2 * self._threads + _BACKLOG

    def _submit(self, job: Job) -> Future[Done | Death]:
        self._numbers[job] = number = next(self._counter)
        arguments, own = (self._order, number, pickled(job.task)), Future[Done | Death]()
        with self._in_touch(), warnings.catch_warnings(action="ignore"):  # Of a large task.
            options = {"priority": -number, **self._options, "pure": False}
            theirs = self._client.submit(remote.run_there, *arguments, **options)
        theirs.add_done_callback(partial(self._fetch, own))
        return own

    def _fetch(self, own: Future[Done | Death], theirs: Any) -> None:
        try:
            with self._in_touch():
                if theirs.cancelled() or self._closed.is_set():
                    raise CancelledError
                is_killed = isinstance(theirs.exception(), distributed.KilledWorker)
                own.set_result(Death() if is_killed else theirs.result())
        except StudyError as error:
            own.set_exception(error)

    def _deliver(self, job: Job, done: Done) -> None:
        super()._deliver(job, remote.held_to_our_files(done, self._order.context))

    @contextmanager
    def _in_touch(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            is_lost = (
                isinstance(error, CancelledError | OSError) or self._client.status != "running"
            )
            what = "the scheduler was lost" if is_lost else f"the cluster failed with {error!r}"
            cause = f"{what}. What was computed is stored; the same command carries on."
            raise StudyError("--dask", cause) from None

    def _keep_looking(self) -> None:
        """A thread asks, as a frozen worker may never answer."""
        had_workers = True
        while not self._closed.wait(_LOOK_SECONDS):
            with suppress(Exception):  # The tasks will report it.
                answers = self._client.run(remote.positions, self._order.name, on_error="ignore")
                self._seen = {n: at for each in answers.values() for n, at in each.items()}
                if had_workers and not answers:
                    print("Waiting for a worker to join the cluster.", file=sys.stderr)
                had_workers = bool(answers)

    def _positions(self) -> dict[Job, Position | None]:
        self._numbers = {job: self._numbers[job] for job in self._jobs}
        return {job: self._seen.get(number) for job, number in self._numbers.items()}

    def close(self) -> None:
        self._closed.set()
        with suppress(Exception):  # The scheduler may be gone.
            if self._client.status == "running":
                self._client.unregister_worker_plugin(self._order.name)
        if self._is_ours:
            # Closing a client that is looking for its scheduler logs a traceback.
            (logger := logging.getLogger("distributed.client")).addFilter(_hidden)
            self._client.close()
            logger.removeFilter(_hidden)


def _hidden(record: logging.LogRecord) -> bool:
    return False


class _Visit(distributed.WorkerPlugin):
    """Carries each `{file: ...}` to the workers, those that join later too, and tidies up."""

    def __init__(self, run: str, files: remote.Files) -> None:
        self._run, self._files = run, files

    def setup(self, worker: Any) -> None:
        remote.arrive(self._run, self._files, worker.local_directory)

    def teardown(self, worker: Any) -> None:
        remote.leave(self._run)
