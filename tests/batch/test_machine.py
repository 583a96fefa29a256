"""Machines unlike the one that the tests run on."""

import errno
import io
import itertools
import json
import os
import platform
import sqlite3
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

import simstudy
from simstudy import StudyError
from simstudy._cli.main import main
from simstudy._engine.dispatch import machine
from simstudy._engine.store.locks import locked
from tests.support import losses_of, run_dict


@pytest.fixture
def container(tmp_path, monkeypatch):
    limit = tmp_path / "memory.max"
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    monkeypatch.setattr(machine, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    machine.total_memory.cache_clear()
    yield limit
    machine.total_memory.cache_clear()


def test_workers_fit_in_a_containers_memory(container):
    container.write_text(f"{4 * machine.WORKER_BYTES}\n")
    sizes = 0, machine.WORKER_BYTES, 10**12
    assert [machine.default_workers(size) for size in sizes] == [4, 2, 1]


def test_a_container_without_a_limit_has_the_machines_memory(container):
    container.write_text("max\n")
    assert machine.total_memory() > 4 * machine.WORKER_BYTES


@pytest.mark.parametrize(
    ("own", "limits"),
    [
        ("0::/slurm/job_7/step_0/task_0", "slurm/job_7/memory.max"),
        ("5:cpu:/\n4:memory:/slurm/job_7/step_0\n0::/", "memory/slurm/job_7/memory.limit_in_bytes"),
    ],
)
def test_a_slurm_jobs_nested_limit_counts_and_its_neighbours_does_not(container, own, limits):
    (container.parent / "own").write_text(own)
    for job, workers in (("job_7", 3), ("job_8", 1)):
        file = container.parent / limits.replace("job_7", job)
        file.parent.mkdir(parents=True)
        file.write_text(f"{workers * machine.WORKER_BYTES}\n")
    assert machine.default_workers(0) == 3


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_workers_respect_cpu_affinity():
    cores = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, {min(cores)})
        assert machine.default_workers(0) == 1
    finally:
        os.sched_setaffinity(0, cores)


@pytest.fixture
def no_locks(monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "lockf", refuse)


def test_a_file_system_without_locks_serves_one_run_at_a_time(project, no_locks):
    result = project.run()
    assert simstudy.load(project.out).risks.equals(result.risks)
    with locked(project.out), pytest.raises(StudyError, match="another run"):
        project.run()
    assert not list(project.out.glob(".lock *"))


@pytest.mark.parametrize(
    ("owner", "age", "is_free"),
    [
        ("elsewhere 1", 0, False),
        ("elsewhere 1", 600, True),
        (f"{platform.node()} {2**30}", 0, True),
    ],
)
def test_without_locks_a_killed_run_frees_its_folder(project, no_locks, owner, age, is_free):
    project.run()
    (project.out / "results.sqlite.lock").mkdir()
    (claim := project.out / f".lock {owner} abc").touch()
    os.utime(claim, (time.time() - age,) * 2)
    assert project.cli("--set", "seed=1") == (0 if is_free else 2)
    assert claim.exists() != is_free


@pytest.mark.slow
@pytest.mark.parametrize("is_older", [False, True])
def test_pruning_needs_little_room(project, monkeypatch, is_older):
    """The folder is measured during each of SQLite's steps."""
    model = simstudy.batched(lambda theta, rng, size: rng.random(size))
    config = {"model": model, "estimators": {"same": simstudy.batched(lambda data: data)}}
    for seed in (1, 2):
        result = run_dict(**config, seed=seed, grid={"n": [1]}, replicates=10**6, out=project.out)
    kept = losses_of(result)
    path, sizes = project.out / "results.sqlite", []
    if is_older:
        with closing(sqlite3.connect(path)) as store:
            store.executescript("PRAGMA auto_vacuum = NONE; VACUUM")
    before, connect = path.stat().st_size, sqlite3.connect

    class Measured(sqlite3.Connection):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            self.set_progress_handler(self.measure, 1)

        def measure(self):
            sizes.append(sum(each.stat().st_size for each in project.out.glob("*.sqlite*")))

    monkeypatch.setattr(sqlite3, "connect", partial(connect, factory=Measured))
    assert main(["prune", str(project.out)]) == 0
    monkeypatch.undo()
    assert max(sizes) < (1.6 if is_older else 1.3) * before
    assert path.stat().st_size < 0.6 * before
    assert losses_of(simstudy.load(project.out)) == kept


@pytest.mark.parametrize("refusals", [range(2), range(1, 12)], ids=["at the start", "for long"])
def test_a_refused_rename_of_the_manifest_does_not_end_the_run(project, monkeypatch, refusals):
    tries, replace = itertools.count(), Path.replace

    def reluctant(source, target):
        if Path(target).name == "manifest.json" and next(tries) in refusals:
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", reluctant)
    monkeypatch.setattr("simstudy._api.manifest._REFRESH_SECONDS", 0)
    monkeypatch.setattr("simstudy._report.files._PAUSES", [0] * 4)
    assert project.cli() == 0
    assert json.loads((project.out / "manifest.json").read_text())["status"] == "finished"


@pytest.mark.parametrize("command", [["plan"], ["replay", "--at", "n=16", "--replicate", "0"]])
def test_a_terminal_that_lacks_a_labels_letters_gets_escapes(project, monkeypatch, command):
    project.edit("study.yaml", "  mean:", "  θ:")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "cp1252"))
    assert main([*command, str(project.config)]) == 0
    assert rb"\u03b8" in written.getvalue()
