"""Which pool a run gets: by its own options, or else by `joblib.parallel_config`."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Generator
from contextlib import ExitStack
from typing import Any

from simstudy._core.study import Study
from simstudy._engine.dispatch import remote
from simstudy._engine.dispatch.local import LocalWorkers, one_worker
from simstudy._engine.dispatch.pools import Job, Pool, Receive, WorkerDied, pickled
from simstudy._engine.dispatch.process import Death
from simstudy._engine.dispatch.template import Template
from simstudy._engine.work import Done, RunContext, Task


def choose_pool(
    study: Study, context: RunContext, template: Template, jobs: int | None, dask: str | None
) -> Pool:
    if dask:
        return _on_dask(dask, study, context)
    if jobs == 1:
        return one_worker(study, context, template)
    if "joblib" not in sys.modules:  # Nobody has chosen a back end, and a rerun needs no worker.
        return LocalWorkers(jobs, context, template)
    from joblib import effective_n_jobs, parallel

    backend, theirs = parallel.get_active_backend()
    if type(backend).__name__ == "DaskDistributedBackend":
        return _on_dask(backend.client, study, context, **backend.submit_kwargs)
    # Threads would share the global generators, and so stand for processes of this machine too.
    local = parallel.LokyBackend, parallel.MultiprocessingBackend, parallel.ThreadingBackend
    if type(backend) not in (*local, parallel.SequentialBackend):
        return JoblibBackend(study, context, jobs or theirs or -1)
    if type(backend) not in local or (jobs is None and theirs not in (None, -1)):
        jobs = effective_n_jobs(theirs)
    return (
        one_worker(study, context, template) if jobs == 1 else LocalWorkers(jobs, context, template)
    )


def _on_dask(where: Any, study: Study, context: RunContext, **options: Any) -> Pool:
    from simstudy._engine.dispatch.cluster import Cluster

    return Cluster(where, study, context, **options)


class JoblibBackend(Pool):
    """Any other back end, such as Ray's. It tells nothing of a task until that ends."""

    def __init__(self, study: Study, context: RunContext, jobs: int) -> None:
        from joblib import Parallel, effective_n_jobs
        from joblib.parallel import get_active_backend

        super().__init__(context)
        self._order, self._files = remote.Order.of(study, context), remote.files_of(study)
        self._count, self._open = effective_n_jobs(jobs), ExitStack()
        streams = get_active_backend()[0].supports_return_generator
        self._parallel = self._open.enter_context(
            Parallel(jobs, return_as="generator_unordered" if streams else "list", batch_size=1)
        )
        self._at_once = None if streams else 2 * self._count  # A list comes only when it is whole.

    def workers(self, bytes_per_replicate: float) -> int:
        return self._count

    def run(self, tasks: list[Task], receive: Receive, *, may_lag: bool = False) -> None:
        from joblib import delayed

        call = delayed(_visit)
        calls = (
            call(self._order, self._files, number, pickled(task))
            for number, task in enumerate(tasks[: self._at_once])
        )
        dead: list[Task] = []
        results = self._parallel(calls)
        try:
            for number, result in results:
                if isinstance(result, Death):
                    self.log.write(result.printed)
                    dead.append(tasks[number])
                else:
                    done = remote.held_to_our_files(result, self._order.context)
                    self._deliver(Job(tasks[number], receive), done)
        finally:
            if isinstance(results, Generator):
                with warnings.catch_warnings(action="ignore"):  # Of tasks that an early end leaves.
                    results.close()
        if dead:
            raise WorkerDied(dead)

    def close(self) -> None:
        remote.leave(self._order.name)  # Its workers may be threads of this process.
        self._open.close()


def _visit(
    order: remote.Order, files: remote.Files, number: int, task: bytes
) -> tuple[int, Done | Death]:
    remote.arrive(order.name, files)
    return number, remote.run_there(order, number, task)
