"""Interruptions, kills, a full disk, and stores that cannot be used."""

import json
import random
import signal
import sqlite3
import time
from contextlib import closing

import psutil
import pytest

import simstudy
from simstudy import StudyError
from tests.support import IS_POSIX, losses_of, wait_until

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not IS_POSIX, reason="needs POSIX signals and limits"),
]

SLOW = """
import os, time

def slow(data):
    time.sleep(float(os.environ.get("PAUSE", 0)))
    return data.mean()
"""


@pytest.fixture
def study(project):
    project.edit("study.yaml", "grid:", "unwatched: PAUSE\ngrid:")
    project.define(SLOW)
    project.edit("study.yaml", "mine.py:mean", "mine.py:slow")
    project.edit("study.yaml", "mine.py:truth", "{use: mine.py:truth, worst_over: {mu: [0, 1]}}")
    return project


def stored(study):
    path = study.out / "results.sqlite"
    try:
        with closing(sqlite3.connect(f"file:{path}?mode=rw", uri=True)) as store:
            return store.execute("SELECT total(stop - start) FROM segments").fetchone()[0]
    except sqlite3.OperationalError:
        return 0


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def manifest(study):
    return json.loads((study.out / "manifest.json").read_text())


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_stopped_run_leaves_no_worker_looks_unfinished_and_resumes(study, monkeypatch, name):
    study.run(set={"seed": 9})
    earlier, table = stored(study), (study.out / "risks.csv").read_bytes()
    monkeypatch.setenv("PAUSE", "0.05")
    process = study.start("--jobs", "2")
    wait_until(lambda: stored(study) > earlier + 30)
    workers = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(getattr(signal, name))
    _, errors = process.communicate(timeout=60)
    wait_until(lambda: all(map(is_gone, workers)))
    if name != "SIGKILL":
        assert (process.returncode, "Traceback" in errors) == (130, False)
        assert manifest(study)["losses_stored"] == stored(study)
    assert manifest(study)["status"] == "incomplete"
    assert (study.out / "risks.csv").read_bytes() == table
    assert simstudy.load(study.out).is_partial

    monkeypatch.setenv("PAUSE", "0")
    kept, resumed = stored(study) - earlier, study.run()
    assert resumed.records.manifest["losses_computed"] == 3 * 3 * 200 - kept
    assert losses_of(resumed) == losses_of(study.run("unbroken"))


def test_kills_at_random_moments_lose_nothing(study, monkeypatch):
    monkeypatch.setenv("PAUSE", "0.01")
    moments = random.Random(1)
    for _ in range(4):
        process = study.start("--jobs", "2")
        time.sleep(moments.uniform(0.2, 1.8))
        before = stored(study)
        process.kill()
        process.communicate()
        assert stored(study) >= before
    monkeypatch.setenv("PAUSE", "0")
    study.run(), study.run("unbroken")
    assert (study.out / "risks.csv").read_bytes() == (
        study.folder / "unbroken/risks.csv"
    ).read_bytes()


def test_a_second_run_in_the_same_folder_is_refused(study, monkeypatch):
    monkeypatch.setenv("PAUSE", "0.1")
    process = study.start("--jobs", "1")
    try:
        wait_until(lambda: stored(study))
        with pytest.raises(StudyError, match="another run"):
            study.run()
    finally:
        process.kill()
        process.communicate()


def test_a_full_disk_is_reported_and_the_run_carries_on_later(project):
    import resource

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (900_000, 900_000))

    process = project.start("--jobs", "1", "--set", "replicates=4e4", preexec_fn=small_disk)
    _, errors = process.communicate()
    assert (process.returncode, "Traceback" in errors, "disk" in errors) == (2, False, True)
    resumed = project.run(set={"replicates": 40_000})
    assert 0 < resumed.records.manifest["losses_reused"] < 120_000
    assert resumed.risks.equals(project.run("unbroken", set={"replicates": 40_000}).risks)


def newer(path, result):
    with closing(sqlite3.connect(path)) as store:
        store.execute("PRAGMA user_version = 99")


def flipped(path, result):
    loss = result.losses()["value"].to_numpy()[50].tobytes()
    path.write_bytes(path.read_bytes().replace(loss, bytes(8)))


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (newer, "format 99"),
        (flipped, "checksum"),
        (lambda path, _: path.write_bytes(path.read_bytes()[:100_000]), "damaged"),
        (lambda path, _: path.write_text("not a database, but somebody's notes" * 9), "damaged"),
    ],
)
def test_a_store_that_cannot_be_used_is_reported_and_left_untouched(project, spoil, words):
    spoil(project.out / "results.sqlite", project.run())
    before = {path: path.read_bytes() for path in project.out.iterdir()}
    with pytest.raises(StudyError, match=words):
        project.run(set={"seed": 1})
    assert {path: path.read_bytes() for path in project.out.iterdir()} == before
