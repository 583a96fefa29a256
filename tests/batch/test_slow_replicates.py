"""Without a time limit, a replicate that hangs is named, and holds up nothing else."""

import re
import signal
import sqlite3
from contextlib import closing

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simstudy._engine.dispatch import whereabouts
from simstudy._engine.dispatch.schedule import Scheduler
from tests.support import IS_POSIX, losses_of, wait_until

pytestmark = pytest.mark.slow

STICKING = """
import itertools, os, time

def first(data): return data[0]

def sticking(data):
    if data[0] in {rare!r}:
        {wait}
    return data.mean()
"""


def with_hangs(project, wait, *indexes):
    project.edit("study.yaml", "n: [16, 64, 256]", "n: [16, 64]")
    project.edit("study.yaml", "200", "40")
    project.define("def first(data): return data[0]")
    peek = project.run(
        "peek", set={"estimators.mean": "mine.py:first", "loss": "measures.reported"}
    )
    rare = [losses_of(peek, n=16)[index] for index in indexes]
    project.define(STICKING.format(rare=rare, wait=wait))
    project.add_estimator("stuck: mine.py:sticking")


def stored(project):
    try:
        uri = f"file:{project.out / 'results.sqlite'}?mode=rw"
        with closing(sqlite3.connect(uri, uri=True)) as store:
            return store.execute("SELECT total(stop - start) FROM segments").fetchone()[0]
    except sqlite3.OperationalError:
        return 0


@pytest.mark.skipif(not IS_POSIX, reason="needs POSIX signals")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_the_rest_is_stored_and_an_interrupt_says_where_the_worker_was(project, stop):
    with_hangs(project, "sum(itertools.repeat(0))", 7)
    process = project.start("--jobs", "2")
    try:
        slow = next(line for line in process.stderr if "Slow" in line)
        wait_until(lambda: stored(project) == 2 * 2 * 40 - 1)
        workers = psutil.Process(process.pid).children(recursive=True)
    finally:
        process.send_signal(getattr(signal, stop))
    _, errors = process.communicate(timeout=60)
    wait_until(lambda: all(not w.is_running() or w.status() == "zombie" for w in workers))
    assert "stuck (mine.py:sticking) at n=16, replicate 7 has run for" in slow
    if stop == "SIGINT":
        assert "A worker was in stuck (mine.py:sticking) at n=16, replicate 7, for" in errors
        assert 'mine.py", line' in errors


def test_more_hangs_than_workers_wait_for_the_end(project, monkeypatch, capfd):
    """They end only once all other losses are stored."""
    monkeypatch.setattr(whereabouts, "LEAST_PATIENCE", 0.3)
    monkeypatch.setattr(whereabouts, "_TIMES_THE_USUAL", 0)
    count = "store.execute('SELECT total(stop - start) FROM segments').fetchone()[0]"
    path = str(project.out / "results.sqlite")
    wait = f"store = __import__('sqlite3').connect({path!r}, timeout=30)\n"
    wait += f"        while {count} < 2 * 2 * 40 - 3: time.sleep(0.1)"
    with_hangs(project, wait, 7, 13, 28)
    monkeypatch.setattr("simstudy._report.progress._LOOK_SECONDS", 0.02)
    result = project.run(jobs=2, progress=True)
    assert losses_of(result, "stuck") == losses_of(result, "mean")
    named = re.findall(r"Slow: stuck .* at n=16, replicate (\d+)", capfd.readouterr().err)
    assert len({"7", "13", "28"}.intersection(named)) >= 2  # The last may have little to wait for.


def test_with_one_job_it_is_named_too(project, monkeypatch, capfd):
    monkeypatch.setattr(whereabouts, "LEAST_PATIENCE", 0.1)
    monkeypatch.setattr(whereabouts, "_TIMES_THE_USUAL", 0)
    with_hangs(project, "time.sleep(2); raise KeyboardInterrupt", 7)
    with pytest.raises(
        KeyboardInterrupt, match=r"in stuck \(mine.py:sticking\) at n=16, replicate 7"
    ):
        project.run(progress=True)
    assert "Slow: stuck (mine.py:sticking) at n=16, replicate 7 has" in capfd.readouterr().err


@given(st.sets(st.integers(0, 30)), st.lists(st.tuples(st.integers(0, 30), st.integers(1, 6))))
def test_held_replicates_and_no_others_are_left_out(missing, held):
    class Sample:
        fit = "fit"

    scheduler = Scheduler(None)
    scheduler.held = {("fit", range(a, a + n)) for a, n in held} | {("other", range(40))}
    runs = np.split(sorted(missing), np.flatnonzero(np.diff(sorted(missing)) > 1) + 1)
    free = scheduler._free(Sample, [(run[0], run[-1] + 1) for run in runs if len(run)])
    expected = missing.difference(*(range(a, a + n) for a, n in held))
    assert sorted(i for gap in free for i in range(*gap)) == sorted(expected)


def test_a_budget_ends_a_run_that_hangs(project, monkeypatch):
    monkeypatch.setattr(whereabouts, "LEAST_PATIENCE", 0.3)
    monkeypatch.setattr(whereabouts, "_TIMES_THE_USUAL", 0)
    with_hangs(project, "time.sleep(1000)", 7)
    before = set(psutil.Process().children())
    assert project.run(jobs=2, budget=3).records.partial
    assert not [
        p for p in set(psutil.Process().children()) - before if "tracker" not in str(p.cmdline())
    ]
