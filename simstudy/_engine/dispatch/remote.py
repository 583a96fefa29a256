"""Tasks on machines that simstudy did not start, whose own processes it must never kill.

Each thread there runs its tasks in a `WorkerProcess`, as this machine does. A crash or a time-out
then costs the cluster no worker, and no run meets the modules or caches of an earlier one.
"""

from __future__ import annotations

import importlib
import multiprocessing
import os
import platform
import sys
import threading
import uuid
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from simstudy._core.errors import StudyError
from simstudy._core.library import FAMILIES
from simstudy._core.study import Study
from simstudy._engine.dispatch.process import Death, WorkerProcess, run_pickled
from simstudy._engine.dispatch.whereabouts import Position
from simstudy._engine.execute.timeouts import CallId, Stack
from simstudy._engine.work import VERSIONS, Done, RunContext
from simstudy._usercode.arguments import travelled_files
from simstudy._usercode.inputs import signature_of
from simstudy._usercode.versions import built_ins, version_of
from simstudy._usercode.watch import Reading

_IDLE_SECONDS = 60  # After which a process ends, should nobody tell it that its run has.
_OWN = "Python, NumPy, SciPy or simstudy"

Files = dict[str, tuple[str, bytes]]  # The name and content of each `{file: ...}`, by digest.


@dataclass(frozen=True)
class Order:
    """What goes with each task of a run."""

    context: RunContext
    versions: dict[str, Any]
    name: str = field(default_factory=lambda: f"simstudy-{uuid.uuid4().hex}")

    @classmethod
    def of(cls, study: Study, context: RunContext) -> Order:
        libraries = {name for each in study.functions for name in each.fingerprint.libraries}
        return cls(context, _versions(libraries - {"simstudy", *sys.stdlib_module_names}))


def files_of(study: Study) -> Files:
    return {file.digest: (file.path.name, file.path.read_bytes()) for file in study.files}


def _versions(libraries: set[str]) -> dict[str, Any]:
    own = VERSIONS, [*map(built_ins, (*FAMILIES, "losses", "measures"))], sys.version_info[:2]
    for name in libraries:
        with suppress(Exception):  # It then has no version.
            importlib.import_module(name)
    return {_OWN: own} | {name: version_of(name) for name in sorted(libraries)}


@dataclass
class _Guest:
    """What one run has in a process of the cluster."""

    folder: TemporaryDirectory[str]
    paths: dict[str, Path] = field(default_factory=dict)
    stopped: dict[CallId, Stack] = field(default_factory=dict)
    processes: dict[int, WorkerProcess] = field(default_factory=dict)  # By thread.
    busy: dict[int, WorkerProcess] = field(default_factory=dict)  # By the task's number.


_guests: dict[str, _Guest] = {}
_arriving = threading.Lock()


def arrive(run: str, files: Files, scratch: str | None = None) -> None:
    with _arriving:
        if run not in _guests:
            guest = _Guest(TemporaryDirectory(prefix="simstudy-files-", dir=scratch))
            for digest, (name, content) in files.items():
                guest.paths[digest] = path = Path(guest.folder.name, digest, name)
                path.parent.mkdir()
                path.write_bytes(content)
            _guests[run] = guest


def leave(run: str) -> None:
    if guest := _guests.pop(run, None):
        for process in [*guest.processes.values()]:
            process.close()
        guest.folder.cleanup()


def positions(run: str) -> dict[int, Position | None]:
    busy = _guests[run].busy.copy() if run in _guests else {}
    return {number: process.position() for number, process in busy.items()}


def run_there(order: Order, number: int, task: bytes) -> Done | Death:
    guest, thread = _guests[order.name], threading.get_ident()
    # dask's workers are daemons, which may have no children. Ours end with their parent.
    multiprocessing.current_process().daemon = False
    if thread not in guest.processes:
        runner = partial(_run_as_guest, order.versions, guest.paths)
        guest.processes[thread] = WorkerProcess(guest.stopped, runner, timeout=_IDLE_SECONDS)
    guest.busy[number] = process = guest.processes[thread]
    try:
        return process.run(number, task, order.context)
    finally:
        del guest.busy[number]


def _run_as_guest(versions: dict[str, Any], paths: dict[str, Path], *arguments: Any) -> Done:
    travelled_files.update(paths)
    done = run_pickled(*arguments)
    for name, here in _versions(versions.keys() - {_OWN}).items():
        if here != versions[name] and (name == _OWN or not done.refusal):
            both = f" ({here or 'none'}, not {versions[name] or 'none'})" * (name != _OWN)
            cause = f"it has another version of {name}{both} than this machine."
            return Done(done.task, refusal=StudyError(f"the worker on {platform.node()}", cause))
    done.readings = [
        replace(each, signature=signature_of(each.key)) if each.state == "late" else each
        for each in done.readings
    ]
    return done


def held_to_our_files(done: Done, context: RunContext) -> Done:
    """Have every file that a worker may have read compared with this machine's copy.

    On one machine, a file that differs or is newer than the run is some program's output. On
    another it is a different file, if ours has not been touched since the run began.
    """

    def strictly(reading: Reading) -> Reading:
        kind, _, path = reading.key.partition(":")
        if kind not in ("file", "folder") or reading.state not in ("steady", "late"):
            return reading
        try:
            is_untouched = os.stat(path).st_mtime_ns < context.began
        except (OSError, ValueError):
            is_untouched = reading.state == "steady"
        return replace(reading, state="steady", is_certain=True) if is_untouched else reading

    return replace(done, readings=[*map(strictly, done.readings)])
