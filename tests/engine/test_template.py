"""Workers are forks of a process that has the study's libraries, and none of the user's code."""

import json
import os
import subprocess
from concurrent.futures import BrokenExecutor
from contextlib import closing
from pathlib import Path

import joblib
import numpy as np
import psutil
import pytest

from simstudy._engine.dispatch import forks
from simstudy._engine.dispatch.template import CAN_FORK, WORKER_VARIABLES, Template, spare_cores
from tests.support import COMMAND, losses_of, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CAN_FORK, reason="only Linux forks")]
needs_two_cores = pytest.mark.skipif(not spare_cores(), reason="no core to spare")

# Each process that imports this says what it found.
REPORTING = """
import json, os, sys
found = {{name: name in sys.modules for name in ("scipy.linalg", "tomllib")}}
{before}
import scipy.linalg, tomllib
import scipy._lib._array_api as api
found |= {{"argv": sys.argv[1:], "array_api": bool(api.SCIPY_ARRAY_API)}}
with open({log!r}, "a") as file:
    print(json.dumps(found), file=file)
"""


def imports_of_a_run(project, before=""):
    log = project.folder / "imports.log"
    project.define(REPORTING.format(log=str(log), before=before))
    process = project.start("--jobs", "2")
    _, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    parent, *workers = map(json.loads, log.read_text().splitlines())
    assert len(workers) == 2
    return parent, workers


@pytest.fixture
def template():
    with closing(Template("numpy.random")) as template:
        yield template


@pytest.fixture
def new_fork(template):
    made = []
    yield lambda: made.append(template.fork(template.at_first, int)) or made[-1]
    for each in made:
        each.shutdown()


def run_in(fork, code):
    return fork.submit(eval, code, {}).result(timeout=60)


@pytest.mark.parametrize("has_store", [False, True])
def test_workers_start_with_the_libraries_that_fork_well_and_with_no_others(project, has_store):
    if has_store:
        project.run(set={"seed": 5})
    parent, workers = imports_of_a_run(project)
    assert not parent["scipy.linalg"]
    assert all(each["scipy.linalg"] and not each["tomllib"] for each in workers)
    assert all(each["argv"] == parent["argv"] for each in workers)


def test_a_variable_that_a_file_sets_reaches_a_library_that_reads_it_on_import(project):
    parent, workers = imports_of_a_run(project, 'os.environ["SCIPY_ARRAY_API"] = "1"')
    assert all(each["array_api"] for each in (parent, *workers))


def test_a_file_may_put_a_namesake_of_a_standard_module_first_on_the_path(project):
    project.write("lib/logging.py", "raise SystemExit('the wrong logging')")
    project.define(f"import sys; sys.path.insert(0, {str(project.folder / 'lib')!r})")
    assert "rates.png" in command_run(project)[0]


def test_a_file_may_fork_on_import_and_load_a_library_there(project):
    project.define("""
        import os, time
        if not os.fork():
            import scipy.special
            os._exit(0)
        os.wait()
        def mean(data): return time.sleep(0.005) or data.mean()
    """)
    process = project.start("--jobs", "2", "--set", "timeout=60")
    _, errors = process.communicate(timeout=120)
    assert (process.returncode, "Traceback" in errors) == (0, False)


def test_no_helper_thread_imports_while_a_function_may_run(project):
    """Loading a library can deadlock with a function that lists the loaded ones."""
    project.define("""
        import os, sys, threading

        def tell(event, details, parent=os.environ.setdefault("PARENT", str(os.getpid()))):
            is_helper = threading.current_thread() is not threading.main_thread()
            if event == "import" and is_helper and str(os.getpid()) == parent:
                with open(__file__ + ".log", "a") as file:
                    print(details[0], file=file)

        sys.addaudithook(tell)
    """)
    process = project.start("--jobs", "1")
    _, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    assert [log.read_text() for log in project.folder.glob("*.log")] == []


def test_forked_and_new_workers_give_the_same_losses(project, monkeypatch):
    project.define("def jittered(data): return data.mean() + np.random.normal()")
    project.add_estimator("jittered: mine.py:jittered")
    forked = project.run("forked", jobs=2)
    monkeypatch.setattr("simstudy._engine.dispatch.process.CAN_FORK", False)
    assert losses_of(project.run("new", jobs=2)) == losses_of(forked)


def test_forks_do_not_share_the_global_generators(new_fork):
    code = "__import__('numpy').random.random(), __import__('random').random()"
    draws = [run_in(new_fork(), code) for _ in range(3)]
    assert len(np.unique(draws)) == 6


def test_the_thread_limits_are_those_of_joblib():
    assert set(WORKER_VARIABLES) >= set(joblib.ParallelBackendBase.MAX_NUM_THREADS_VARS)


def test_an_error_comes_back_and_the_fork_goes_on(new_fork):
    with pytest.raises(ZeroDivisionError):
        run_in(fork := new_fork(), "1 / 0")
    assert run_in(fork, "6 * 7") == 42


def test_a_death_is_seen_although_a_child_lives_on(new_fork):
    fork = new_fork()
    child = run_in(fork, "(os := __import__('os')).fork() or __import__('time').sleep(90)")
    try:
        with pytest.raises(BrokenExecutor):
            fork.submit(os.abort).result(timeout=60)
    finally:
        psutil.Process(child).kill()


def test_an_idle_fork_takes_the_programs_that_it_started_along(template):
    fork = template.fork(template.at_first, int)
    program = psutil.Process(run_in(fork, "__import__('subprocess').Popen(['sleep', '90']).pid"))
    fork.shutdown()
    wait_until(lambda: not program.is_running() or program.status() == "zombie", seconds=20)


def test_a_fork_that_leaks_is_replaced(new_fork, monkeypatch):
    monkeypatch.setattr(forks, "_MOST_GROWTH", 50e6)
    fork, leak = new_fork(), "__import__('sys').path.append(b'x' * 30_000_000)"
    pids = [run_in(fork, f"{leak} or __import__('os').getpid()") for _ in range(4)]
    assert pids[0] == pids[1] == pids[2] != pids[3]


def test_a_dead_template_takes_its_forks_along_and_starts_again(new_fork):
    fork = new_fork()
    worker = psutil.Process(fork.submit(os.getpid).result())
    worker.parent().kill()
    wait_until(lambda: not worker.is_running() or worker.status() == "zombie")
    with pytest.raises(BrokenExecutor):
        run_in(fork, "1")
    assert run_in(new_fork(), "1") == 1


def test_a_killed_run_leaves_no_files(project, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("scratch")
    project.define("def mean(data): __import__('time').sleep(60)")
    process = project.start("--jobs", "2", env=os.environ | {"TMPDIR": str(scratch)})
    wait_until(lambda: len([*scratch.rglob("stack")]) == 2)
    process.kill()
    process.communicate(timeout=60)
    wait_until(lambda: not any(scratch.iterdir()))


def figures_in(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("rates.*")}


def command_run(project):
    """Return the figures, and whether the command's own process loaded matplotlib."""
    arguments = "run", str(project.config), "--out", str(project.out)
    program = "import sys; from simstudy._cli.main import main; main(sys.argv[1:])\n"
    program += "print('matplotlib' in sys.modules)"
    printed = subprocess.check_output([COMMAND[0], "-c", program, *arguments], text=True)
    return figures_in(project.out), printed.split()[-1] == "True"


@needs_two_cores
def test_a_command_draws_the_same_figures_in_a_process_of_their_own(project):
    figures, drew_itself = command_run(project)
    project.run("here", report=True)
    assert not drew_itself
    assert {"rates.png", "rates.pdf", "rates.svg"} <= figures.keys()
    assert figures == figures_in(project.folder / "here")


@needs_two_cores
def test_a_style_that_a_file_sets_still_reaches_the_figure(project):
    project.define("import matplotlib; matplotlib.rcParams['axes.facecolor'] = '#abcdef'")
    project.edit("study.yaml", "rate:", "figure: {style: matplotlibrc}\nrate:")
    assert b"#abcdef" in command_run(project)[0]["rates.svg"]
