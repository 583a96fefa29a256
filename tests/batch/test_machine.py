import os

import pytest

from simstudy._engine.dispatch import machine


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
