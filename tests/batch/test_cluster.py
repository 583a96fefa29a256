"""A scheduler and workers as processes on loopback, in a folder without the user's files."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import joblib
import numpy as np
import psutil
import pytest

import simstudy
from simstudy._engine.dispatch import whereabouts
from simstudy._report.progress import ProgressDisplay
from tests.support import FUNCTIONS, losses_of, wait_until

pytestmark = pytest.mark.slow

distributed = pytest.importorskip("distributed")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Processes:
    def __init__(self, folder):
        self.folder, self.started = folder, []
        self.scheduler = self.start("scheduler", "--port", "0", "--scheduler-file", "at.json")
        file = folder / "at.json"
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def start(self, *arguments, **variables):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        variables = {"PAUSE": "0.02"} | variables
        options = {"cwd": self.folder, "env": os.environ | variables, "stderr": subprocess.DEVNULL}
        self.started.append(subprocess.Popen(command, **options))
        return self.started[-1]

    def worker(self, nanny="--no-nanny", **variables):
        options = "--nthreads", "1", nanny, "--local-directory", "."
        return self.start("worker", self.address, *options, **variables)

    def close(self):
        for process in self.started:
            with suppress(psutil.NoSuchProcess):
                for each in [*psutil.Process(process.pid).children(recursive=True), process]:
                    each.kill()
            process.wait()


@pytest.fixture
def empty(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("PAUSE", "0")
    with closing(Processes(tmp_path_factory.mktemp("elsewhere"))) as processes:
        yield processes


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """For the tests that must leave both workers alive."""
    with closing(Processes(tmp_path_factory.mktemp("elsewhere"))) as processes:
        workers = [processes.worker(), processes.worker()]
        yield processes
        assert [worker.poll() for worker in workers] == [None, None]


def test_a_cluster_gives_the_same_bits_though_a_worker_is_killed(project, empty, tmp_path_factory):
    address, workers = empty.address, [empty.worker(), empty.worker()]
    seen = tmp_path_factory.mktemp("seen")
    project.write("helper.py", "import numpy as np\ndef jitter():\n    return np.random.rand()\n")
    project.write("scale.txt", "2")
    project.define(f"""
        import os, time
        from pathlib import Path
        import helper

        def remote(data, path):
            Path({str(seen)!r}, str(os.getppid())).touch()
            time.sleep(float(os.environ["PAUSE"]))
            return float(path.read_text()) * data.mean() + helper.jitter()
    """)
    project.edit("study.yaml", "mine.py:mean", "{use: mine.py:remote, path: {file: scale.txt}}")
    project.edit("study.yaml", "200", "100\nunwatched: PAUSE")
    here = losses_of(project.run("here"))
    (seen / str(os.getppid())).unlink()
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
    project.run(dask=cluster.address)
    added = project.run(dask=cluster.address, set={"loss": "measures.bias"})
    assert "kept estimates" in repr(added)
    assert added.as_expected
    assert losses_of(added) == losses_of(project.run("here", set={"loss": "measures.bias"}))


def test_a_worker_with_another_environment_stops_the_run(project, cluster, monkeypatch):
    monkeypatch.setenv("PAUSE", "0")
    project.edit("mine.py", "data.mean()", "data.mean() + float(__import__('os').environ['PAUSE'])")
    with pytest.raises(simstudy.StudyError, match="PAUSE"):
        project.run(dask=cluster.address)


@pytest.mark.parametrize(
    ("read", "is_staged_late"),
    [
        ("float(open(NAME).read())", False),
        ("float(open(NAME).read())", True),
        ("float(subprocess.check_output(['cat', NAME]))", False),
    ],
)
def test_a_worker_with_another_data_file_stops_the_run(
    project, cluster, monkeypatch, read, is_staged_late
):
    """A job script may copy its files to the node after the run has begun."""
    monkeypatch.chdir(project.folder)
    project.write("scale.txt", "2")
    touch = "os.system('touch scale.*'); " * is_staged_late
    project.write("mine.py", f"import os, subprocess\nNAME = 'scale.txt'\n{FUNCTIONS}")
    project.edit("mine.py", "return data.mean()", f"return data.mean() * {read}")
    project.edit("mine.py", "return mu", f"{touch}return mu")
    options = {"dask": cluster.address, "set": {"n": 16, "replicates": 5}}
    (cluster.folder / "scale.txt").write_text("3")
    with pytest.raises(simstudy.StudyError, match=r"scale\.txt.*a worker has another"):
        project.run(**options)
    (cluster.folder / "scale.txt").write_text("2")
    there = losses_of(project.run(**options))
    project.edit("mine.py", f"{touch}return mu", "return mu")
    assert there == losses_of(project.run("here", set=options["set"]))


def test_a_worker_with_another_version_of_a_library_stops_the_run(project, cluster, monkeypatch):
    project.edit("mine.py", "return data.mean()", "import yaml; return yaml.safe_load('1.0')")
    monkeypatch.setattr("yaml.__version__", "99")
    with pytest.raises(simstudy.StudyError, match=r"another version of yaml \(.*, not 99\)"):
        project.run(dask=cluster.address)


TROUBLE = """
import itertools, os, signal, time

def troubled(data):
    if data[0] > 5:
        print("trouble")
        {}
    return data.mean()

def gappy(data):
    return np.nan if data[0] > 5 else data.mean()
"""
FEW = {"n": 16, "replicates": 60}


def with_trouble(project, trouble):
    project.define(TROUBLE.format(trouble))
    project.add_estimator("troubled: mine.py:troubled")
    project.add_estimator("gappy: mine.py:gappy")


def assert_charged_alone(result):
    assert result.risks.failures[0] == 0 < result.risks.failures[1]
    np.testing.assert_array_equal(losses_of(result, "troubled"), losses_of(result, "gappy"))


@pytest.mark.parametrize("trouble", ["os._exit(1)", "sum(itertools.repeat(0))"])
def test_a_crash_or_a_time_out_costs_the_cluster_no_worker(project, cluster, trouble):
    with_trouble(project, trouble)
    assert_charged_alone(project.run(dask=cluster.address, set=FEW | {"timeout": 0.5}))
    assert "trouble" in (project.out / "output.log").read_text()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "0")


def test_a_task_that_keeps_killing_dasks_workers_is_run_here(project, impatient, empty):
    with_trouble(project, "if os.environ['PAUSE'] != '0': os.kill(os.getppid(), 9)\n        1 / 0")
    project.edit("study.yaml", "grid:", "unwatched: PAUSE\ngrid:")
    empty.worker("--nanny")
    assert_charged_alone(project.run(dask=empty.address, set=FEW))


def test_the_cluster_works_on_around_a_slow_replicate(project, cluster, monkeypatch):
    """It ends only once it has been named, and the last replicate has been run."""
    monkeypatch.setattr(whereabouts, "LEAST_PATIENCE", 0.5)
    monkeypatch.setattr(whereabouts, "_TIMES_THE_USUAL", 0)

    def say(display, text):
        if text.startswith("Slow: mean (mine.py:waiting) at n=16, replicate 7 has run"):
            (cluster.folder / "named").mkdir(exist_ok=True)

    monkeypatch.setattr(ProgressDisplay, "_say", say)
    project.edit("mine.py", "data.mean()", "data[0]")
    changes = FEW | {"loss": "measures.reported"}
    first = losses_of(project.run("peek", set=changes))
    project.define(f"""
        import os, time

        def waiting(data):
            if data[0] == {first[-1]!r}:
                os.makedirs("last", exist_ok=True)
            for _ in range(600 * (data[0] == {first[7]!r})):
                if os.path.exists("last") and os.path.exists("named"):
                    return data[0]
                time.sleep(0.1)
            return np.nan if data[0] == {first[7]!r} else data[0]
    """)
    project.edit("study.yaml", "mine.py:mean", "mine.py:waiting")
    assert losses_of(project.run(dask=cluster.address, set=changes, progress=True)) == first


def test_joblibs_config_chooses_the_cluster(project, cluster):
    project.edit("mine.py", "data.mean()", "float(__import__('os').getcwd().count('elsewhere'))")
    with distributed.Client(cluster.address, set_as_default=False) as client:
        with joblib.parallel_config("dask", client=client):
            result = project.run(jobs=None, set={"loss": "measures.reported"})
        assert client.submit(abs, -1).result() == 1
    assert set(result.risks.risk) == {1}


def test_an_adaptive_cluster_starts_with_no_workers(project, empty):
    """Such a cluster asks its scheduler how many workers the tasks call for."""
    process = project.start("--dask", empty.address)
    try:
        with distributed.Client(empty.address, set_as_default=False) as client:
            wait_until(lambda: client.sync(client.scheduler.adaptive_target))
        empty.worker()
        assert process.wait(100) == 0
    finally:
        process.kill()
        process.communicate()
    assert losses_of(simstudy.load(project.out)) == losses_of(project.run("here"))


def test_a_lost_scheduler_is_reported_and_the_run_carries_on_later(project, empty):
    project.edit(
        "mine.py", "return data.mean()", "time.sleep(float(os.environ['PAUSE'])); return data[0]"
    )
    project.define("import os, time")
    project.edit("study.yaml", "grid:", "unwatched: PAUSE\ngrid:")
    empty.worker()
    process = project.start("--dask", empty.address)
    manifest = project.out / "manifest.json"
    wait_until(lambda: manifest.exists() and json.loads(manifest.read_text())["losses_stored"])
    empty.scheduler.kill()
    _, errors = process.communicate(timeout=100)
    assert (process.returncode, "Traceback" in errors) == (2, False), errors
    assert "the scheduler was lost" in errors
    assert project.run().records.manifest["losses_reused"] > 0
