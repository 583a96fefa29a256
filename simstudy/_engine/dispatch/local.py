"""Workers on this machine."""

from __future__ import annotations

import multiprocessing
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from simstudy._core.study import Study
from simstudy._engine.dispatch.machine import allow_files_for, default_workers
from simstudy._engine.dispatch.pools import Hold, Job, Pool, ThisProcess, Workers, pickled, was_in
from simstudy._engine.dispatch.process import Death, WorkerProcess
from simstudy._engine.dispatch.template import Template
from simstudy._engine.dispatch.whereabouts import Position
from simstudy._engine.execute.timeouts import CallId, Stack
from simstudy._engine.work import Done, RunContext


class LocalWorkers(Workers):
    """Workers last for one run, so a notebook's next run never meets their old modules."""

    def __init__(
        self,
        jobs: int | None,
        context: RunContext | None,
        template: Template | None = None,
        *,
        logs: bool = True,
    ) -> None:
        super().__init__(context, logs=logs)
        self._asked, self._count, self._template = jobs, jobs or 1, template
        self._threads = ThreadPoolExecutor(4096)  # Each watches one process.
        self._processes: dict[WorkerProcess, Job | None] = {}
        self._stopped: dict[CallId, Stack] = {}
        self._were_put_off: set[Hold] = set()

    def workers(self, bytes_per_replicate: float) -> int:
        self._count = self._asked or default_workers(bytes_per_replicate)
        allow_files_for(self._count)
        return self._count

    def _capacity(self) -> float:
        return self._count

    def _idle_process(self) -> WorkerProcess:
        for process, job in self._processes.items():
            if job not in self._jobs:
                return process
        self._processes[process := self._new_process()] = None
        return process

    def _new_process(self) -> WorkerProcess:
        return WorkerProcess(self._stopped, template=self._template)

    def _submit(self, job: Job) -> Future[Done | Death]:
        content, process = pickled(job.task), self._idle_process()
        self._processes[process] = job
        return self._threads.submit(process.run, 0, content, self.context)

    def _busy(self) -> dict[Job, WorkerProcess]:
        return {job: each for each, job in self._processes.items() if job and job in self._jobs}

    def _positions(self) -> dict[Job, Position | None]:
        return {job: process.position() for job, process in self._busy().items()}

    def _make_room(self) -> None:
        """Put off the latest to the end of the run. The first goes on, and shows if they end."""
        stays = sorted(
            ((job.stay, job) for job in self._jobs if job.stay), key=lambda e: e[0].position.seconds
        )
        for stay, job in stays[:-1] if len(self._jobs) >= self._count else ():
            is_endless = self._patience.usual(stay) is not None and not stay.position.is_limited
            if job.may_lag and is_endless and job.holds.isdisjoint(self._were_put_off):
                self._drop(job)
                self._put_off.append(job)
                self._were_put_off |= job.holds
                return

    def _drop(self, job: Job) -> None:
        del self._processes[process := self._busy()[job]]
        self.log.write(process.close())
        super()._drop(job)

    def _last_places(self) -> list[str]:
        for job, position in self._positions().items():
            self._see(job, position)
        return [was_in(job.stay, each.stop()) for job, each in self._busy().items() if job.stay]

    def close(self) -> None:
        for process in self._processes:
            self.log.write(process.close())
        self._threads.shutdown()
        self._processes, self._jobs = {}, []


class NewProcess(LocalWorkers):
    """One process for the checks, which shares no state with this one."""

    def __init__(self, context: RunContext | None, template: Template | None = None) -> None:
        super().__init__(1, context, template, logs=False)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        return self._idle_process().submit(function, *arguments)


class ForkedProcess(NewProcess):
    """Stands in for this process, with a script's settings, where calls must be stopped."""

    def _new_process(self) -> WorkerProcess:
        can_fork = sys.platform == "linux" and multiprocessing.parent_process() is None
        context = multiprocessing.get_context("fork") if can_fork else None
        return WorkerProcess(self._stopped, context=context)


def one_worker(
    study: Study, context: RunContext | None = None, template: Template | None = None
) -> Pool:
    """Only another process can be stopped at a time limit."""
    return LocalWorkers(1, context, template) if study.has_timeouts else ThisProcess(context)
