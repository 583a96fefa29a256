"""Running the same tasks on a dask.distributed cluster, through joblib."""

from __future__ import annotations

import sys
import threading
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from joblib import parallel_config

from simstudy._core.errors import StudyError
from simstudy._core.library import FAMILIES
from simstudy._core.study import Study
from simstudy._engine.dispatch.pools import run_pickled, through_joblib
from simstudy._engine.execute.worker import forget
from simstudy._engine.work import VERSIONS, Done, RunContext, Task
from simstudy._usercode.arguments import travelled_files
from simstudy._usercode.function import forget_functions
from simstudy._usercode.versions import built_ins

try:
    import distributed
except ImportError:
    raise StudyError("--dask", 'it needs the extra `dask`: pip install ".[dask]".') from None

# A task seeds the global generators, so the threads of one worker must take turns.
_one_at_a_time = threading.Lock()
_latest_run = [""]


class Cluster:
    def __init__(self, address: str, study: Study, context: RunContext) -> None:
        self.context = context
        try:
            self._client = distributed.Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise StudyError("--dask", f"cannot reach a scheduler at {address}: {error}") from None
        self._run = f"simstudy-{uuid.uuid4().hex}"
        try:
            self._client.register_plugin(_DataFiles(study), name=self._run)
        except Exception as error:
            self._client.close()
            cause = f"the scheduler and every worker need simstudy installed: {error}"
            raise StudyError("--dask", cause) from None

    def workers(self, bytes_per_replicate: float) -> int:
        if not self._client.nthreads():
            print("Waiting for a worker to join the cluster.", file=sys.stderr)
            self._client.wait_for_workers(1)
        return max(1, len(self._client.nthreads()))

    def run(self, tasks: list[Task], receive: Callable[[Done], None]) -> None:
        run = partial(_run_remotely, self._run, _versions())
        with parallel_config("dask", n_jobs=-1, client=self._client) as config:
            # With one thread in the cluster, joblib would run the tasks on this machine.
            config["backend"].effective_n_jobs = lambda n_jobs: max(2, self.workers(0))
            through_joblib(tasks, self.context, receive, distributed.KilledWorker, run)

    def close(self) -> None:
        if self._client.status == "running":
            self._client.unregister_worker_plugin(self._run)
        self._client.close()


class _DataFiles(distributed.WorkerPlugin):
    """Carries each `{file: ...}` to the workers, those that join later too."""

    def __init__(self, study: Study) -> None:
        self.files = {file.digest: (file.path.name, file.path.read_bytes()) for file in study.files}

    def setup(self, worker: Any) -> None:
        for digest, (name, content) in self.files.items():
            path = Path(worker.local_directory, digest, name)
            if not path.exists():
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(content)
            travelled_files[digest] = path


def _versions() -> tuple[Any, ...]:
    return VERSIONS, [*map(built_ins, (*FAMILIES, "losses"))], sys.version_info[:2]


def _run_remotely(
    run: str, versions: tuple[Any, ...], number: int, task: bytes, context: RunContext
) -> Done:
    if versions != _versions():
        cause = (
            "a worker has another version of Python, NumPy, SciPy or simstudy than this machine."
        )
        return Done(number, refusal=StudyError("--dask", cause))
    with _one_at_a_time:
        if _latest_run[0] != run:
            _latest_run[0] = run
            forget()
            forget_functions()
        return run_pickled(number, task, context)
