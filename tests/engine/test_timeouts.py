"""A call past `timeout` fails exactly as one that raises there would."""

import ctypes
import itertools
import sys
import time

import numpy as np
import psutil
import pytest

import simstudy
from simstudy import StudyError, batched
from simstudy._cli.main import main
from simstudy._engine.plan.ledger import GIVE_UP_AFTER_CRASHES
from tests.support import IS_POSIX, losses_of, run_dict, wait_until

pytestmark = pytest.mark.slow

LIMIT = 0.5  # Far above what the other calls take on a busy machine.
SMALL = {"grid": {"n": [4]}, "replicates": 30}


def model(theta, rng, n):
    return theta + rng.standard_normal(n)


@pytest.fixture(scope="module")
def rare():
    """The first observation of replicate 7."""
    first = {
        "estimators": {"first": lambda data: data[0]},
        "loss": lambda estimate, theta: estimate,
    }
    return losses_of(run_dict(model=model, **first, **SMALL))[7]


def in_python():
    while True:
        try:  # noqa: SIM105
            time.sleep(0.01)
        except BaseException:
            pass


def in_c():
    sum(itertools.repeat(0))  # It holds the GIL, and looks for no signal.


def raising():
    raise ValueError


def failed_replicates(result, estimator, loss=None):
    return np.flatnonzero(np.isnan(result.losses(estimator, loss)["value"])).tolist()


@pytest.mark.checked
@pytest.mark.parametrize(("loop", "jobs"), [(in_python, 1), (in_c, 1), (in_c, 2)])
def test_a_loop_costs_only_its_replicate(rare, loop, jobs):
    def sticking(data):
        return loop() if data[0] == rare else data.mean()

    estimators = {"sticking": sticking, "mean": lambda data: data.mean()}
    result = run_dict(model=model, estimators=estimators, timeout=LIMIT, jobs=jobs, **SMALL)
    expected = losses_of(run_dict(model=model, **SMALL))
    assert losses_of(result, "mean") == expected
    expected[7] = np.nan
    np.testing.assert_array_equal(losses_of(result, "sticking"), expected)
    [fault] = result.records.faults
    assert fault.message == "Time-out in sticking: it took more than the timeout of 0.5 s"
    assert (f"in {loop.__name__}" in fault.traceback) == IS_POSIX
    assert "_engine" not in fault.traceback
    assert not result.records.alarms


def study_with(role, trouble, rare):
    def check(data):
        if (np.asarray(data)[..., 0] == rare).any():
            trouble()
        return data

    def curve(data, t):
        for stop in t:
            yield check(data)[:stop].mean()

    mean = {"mean": lambda data: data.mean()}
    stepped = {"user": lambda data, same: same.mean()}
    in_blocks = batched(lambda data, rng: check(data).mean(axis=1) + rng.random(len(data)))
    return {"model": model, "estimators": mean, **SMALL} | {
        "model": {"model": lambda theta, rng, n: check(model(theta, rng, n))},
        "step": {"steps": {"same": check}, "estimators": mean | stepped},
        "loss": {"losses": {"a": "squared_error", "b": lambda e, theta, data: check(data)[1]}},
        "batch": {"estimators": mean | {"blocks": in_blocks}},
        "curve": {"within": {"t": [2, 4]}, "estimators": mean | {"curve": curve}},
    }[role]


@pytest.mark.checked
@pytest.mark.parametrize("role", ["model", "step", "loss", "batch", "curve"])
def test_each_role_is_charged_as_for_an_exception(rare, role):
    stopped = run_dict(**study_with(role, in_c, rare), timeout=LIMIT)
    raised = run_dict(**study_with(role, raising, rare))
    assert stopped.risks.equals(raised.risks)
    assert stopped.risks.failures.max() == 1
    assert list(stopped.failures.function) == list(raised.failures.function)
    assert not stopped.records.alarms


def test_a_program_is_stopped_with_its_caller(rare, tmp_path):
    program = f"import os, time; open({str(tmp_path / 'pid')!r}, 'w').write(str(os.getpid())); "

    def calling(data):
        if data[0] == rare:
            __import__("subprocess").run([sys.executable, "-S", "-c", program + "time.sleep(99)"])
        return 0.0

    result = run_dict(model=model, estimators={"calling": calling}, timeout=1.5, **SMALL)
    assert failed_replicates(result, "calling") == [7]
    pid = int((tmp_path / "pid").read_text())
    wait_until(lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie", 10)


@pytest.fixture
def napping(project, monkeypatch):
    """Replicate 12 at n = 16 sleeps for $NAP seconds."""
    project.define("""
        import os, time

        def napping(data):
            if data[0] == float(os.environ["RARE"]):
                time.sleep(float(os.environ["NAP"]))
            return data.mean()

        def first(data): return data[0]
    """)
    project.edit("study.yaml", "n: [16, 64, 256]", "n: [16]")
    project.edit("study.yaml", "200", "30\nunwatched: [NAP, RARE]")
    peek = {"estimators.mean": "mine.py:first", "loss": "measures.reported"}
    monkeypatch.setenv("RARE", repr(losses_of(project.run("peek", set=peek))[12]))
    monkeypatch.setenv("NAP", "1000")
    project.add_estimator(f"nap: {{use: mine.py:napping, override: {{timeout: {LIMIT}}}}}")
    return project


@pytest.mark.checked
def test_a_time_out_stays_until_it_is_retried_and_is_no_alarm(napping, monkeypatch):
    assert failed_replicates(napping.run(), "nap") == [12]
    monkeypatch.setenv("NAP", "0")
    napping.define("\n# An edit makes the check of stored results deeper.\n")
    again = napping.run()
    assert (again.records.manifest["losses_computed"], again.records.alarms) == (0, [])
    retried = napping.run(retry_failed=True)
    assert losses_of(retried, "nap") == losses_of(retried, "mean")


def test_a_longer_limit_retries_what_a_shorter_one_stopped(napping, monkeypatch):
    monkeypatch.setenv("NAP", "1.2")
    assert failed_replicates(napping.run(), "nap") == [12]
    assert failed_replicates(napping.run(set={"estimators.nap.override.timeout": 60}), "nap") == []
    napping.edit("study.yaml", f"timeout: {LIMIT}", "timeout: 0.4")
    assert failed_replicates(napping.run(), "nap") == []  # What is stored has not got worse.


@pytest.mark.checked
def test_a_check_that_meets_a_hang_is_no_alarm(project, monkeypatch):
    project.define("""
        import os, time

        def moody(data):
            time.sleep(float(os.environ["NAP"]))
            return data.mean()
    """)
    project.edit("study.yaml", "mine.py:mean", "mine.py:moody")
    project.edit("study.yaml", "rate: 1/n", f"unwatched: NAP\ntimeout: {LIMIT}")
    monkeypatch.setenv("NAP", "0")
    project.run(set={"n": 16})
    monkeypatch.setenv("NAP", "1000")
    again = project.run(set={"n": 16})
    assert (again.as_expected, again.records.manifest["losses_computed"]) == (True, 0)


def test_replay_and_plan_do_not_hang(napping, capsys):
    replay = ["replay", str(napping.config), "--estimator", "nap", "--replicate"]
    assert main([*replay, "12"]) == 1
    assert "more than the timeout of 0.5 s" in capsys.readouterr().err
    assert main([*replay, "11"]) == 0
    napping.edit("mine.py", 'data[0] == float(os.environ["RARE"])', "True")
    assert main(["plan", str(napping.config)]) == 1
    assert "Time-out in mine.py:napping" in capsys.readouterr().out


def test_an_estimator_that_never_returns_is_given_up():
    risks = run_dict(estimators={"never": lambda data: in_c()}, timeout=0.1, jobs=2, **SMALL).risks
    assert (*risks.replicates, *risks.failures) == (GIVE_UP_AFTER_CRASHES,) * 2


def test_importing_and_compiling_are_not_held_against_a_call(project):
    for number in range(8):
        project.write(f"part{number}.py", "import time\ntime.sleep(0.15)\n")
    project.define("""
        import numba, time
        from numba.extending import overload

        def total(data): ...

        @overload(total)
        def _(data):
            time.sleep(1.2)
            return lambda data: data[0]

        @numba.njit
        def compiled(data): return total(data)

        def late(data):
            for number in range(8):
                __import__(f"part{number}")
            return compiled(data)
    """)
    project.edit("study.yaml", "mine.py:mean", "mine.py:late")
    assert project.run(set={"n": 16, "replicates": 5, "timeout": 0.9}).risks.failures[0] == 0


def test_a_limit_changes_no_result_and_no_key(project):
    project.edit(
        "mine.py", "def mean(data):\n    return", "def mean(data, rng):\n    return rng.random() +"
    )
    plain = losses_of(project.run())
    assert losses_of(project.run("fresh", set={"timeout": 60})) == plain
    assert project.run(set={"timeout": 60}).records.manifest["losses_computed"] == 0


def test_a_function_that_cannot_travel_cannot_be_limited():
    pointer = ctypes.pointer(ctypes.c_double(1))
    with pytest.raises(StudyError, match="no `timeout`"):
        run_dict(estimators={"local": lambda data: pointer[0]}, timeout=1)


@pytest.mark.parametrize("change", [{"timeout": 0}, {"timeout": "soon"}, {"failures": 20}])
def test_a_senseless_value_is_refused(project, change):
    with pytest.raises(simstudy.StudyError, match=next(iter(change))):
        project.run(set=change)


@pytest.mark.checked
def test_a_block_that_was_too_slow_once_is_no_alarm(project, monkeypatch):
    """Its rows were drawn one by one, and the check draws them as a block."""
    project.define("""
        import os, simstudy, time

        @simstudy.batched
        def blocks(data, rng):
            time.sleep(float(os.environ["NAP"]) * (len(data) > 1))
            return data.mean(axis=1) + rng.random(len(data))
    """)
    project.edit("study.yaml", "mine.py:mean", "mine.py:blocks")
    project.edit("study.yaml", "rate: 1/n", f"unwatched: NAP\ntimeout: {LIMIT}")
    monkeypatch.setenv("NAP", "1000")
    first = project.run(set={"n": 16, "replicates": 20})
    monkeypatch.setenv("NAP", "0")
    again = project.run(set={"n": 16, "replicates": 20})
    assert first.as_expected
    assert (again.as_expected, again.records.manifest["losses_computed"]) == (True, 0)


@pytest.mark.checked
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_a_scripts_own_setting_is_still_found_out(monkeypatch):
    """The workers lack it, and the check that has it must be one that can be stopped."""
    monkeypatch.setattr("string.digits", "0")
    estimators = {"moved": lambda data: data.mean() + len(__import__("string").digits)}
    assert len(run_dict(estimators=estimators, timeout=60, **SMALL).records.alarms) == 1
