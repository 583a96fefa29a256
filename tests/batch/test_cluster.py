"""A scheduler and workers as processes on loopback, in a folder without the user's files."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import simstudy
from tests.support import losses_of, wait_until

pytest.importorskip("distributed")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def cluster(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("elsewhere")
    processes = []

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        processes.append(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        file = folder / "scheduler.json"
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        address = json.loads(file.read_text())["address"]
        monkeypatch.setenv("PAUSE", "0.02")
        for _ in range(2):
            start("worker", address, "--nthreads", "1", "--no-nanny", "--local-directory", ".")
        monkeypatch.setenv("PAUSE", "0")
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_same_bits_though_a_worker_is_killed(
    project, cluster, tmp_path_factory
):
    address, workers = cluster
    seen = tmp_path_factory.mktemp("seen")
    project.write("helper.py", "import numpy as np\ndef jitter():\n    return np.random.rand()\n")
    project.write("scale.txt", "2")
    project.define(f"""
        import os, time
        from pathlib import Path
        import helper

        def remote(data, path):
            Path({str(seen)!r}, str(os.getpid())).touch()
            time.sleep(float(os.environ["PAUSE"]))
            return float(path.read_text()) * data.mean() + helper.jitter()
    """)
    project.edit("study.yaml", "mine.py:mean", "{use: mine.py:remote, path: {file: scale.txt}}")
    project.edit("study.yaml", "200", "100\nunwatched: PAUSE")
    here = losses_of(project.run("here"))
    (seen / str(os.getpid())).unlink()
    out = tmp_path_factory.mktemp("out")

    with ThreadPoolExecutor(1) as background:
        run = background.submit(simstudy.run, project.config, out=out, dask=address, report=False)
        wait_until(lambda: run.done() or any((seen / str(w.pid)).exists() for w in workers))
        assert not run.done(), run.exception()
        shutil.move(project.folder, tmp_path_factory.mktemp("gone"))
        busy = next(worker for worker in workers if (seen / str(worker.pid)).exists())
        busy.kill()
        result = run.result(timeout=120)
    assert not (seen / str(os.getpid())).exists()
    assert not result.records.faults
    assert losses_of(result) == here


@pytest.mark.checked
def test_steps_curves_and_kept_estimates_work_on_a_cluster(project, cluster):
    project.define("""
        def sums(data): return np.cumsum(data)
        def curve(data, sums, t): return {"mu": sums[np.array(t) - 1] / t}
        def target(theta): return theta
    """)
    project.edit("study.yaml", "mine.py:mean", "mine.py:curve")
    more = "within: {t: [2, 8]}\nsteps: {sums: mine.py:sums}\nestimands: {mu: mine.py:target}"
    project.edit("study.yaml", "rate: 1/n", more)
    project.run(dask=cluster[0])
    added = project.run(dask=cluster[0], set={"loss": "measures.bias"})
    assert "kept estimates" in repr(added)
    assert added.as_expected
    assert losses_of(added) == losses_of(project.run("here", set={"loss": "measures.bias"}))


def test_a_worker_with_another_environment_stops_the_run(project, cluster):
    project.edit("mine.py", "data.mean()", "data.mean() + float(__import__('os').environ['PAUSE'])")
    with pytest.raises(simstudy.StudyError, match="PAUSE"):
        project.run(dask=cluster[0])
