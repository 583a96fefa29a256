"""Parts of a study add up to the single run, whatever kind of study it is."""

import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import simstudy
from benchmarks.parts import kill_parts
from simstudy import StudyError
from simstudy._cli.main import main
from simstudy._engine.dispatch import schedule
from simstudy._engine.plan.shares import stripes_of
from tests.support import IS_POSIX, losses_of

pytestmark = pytest.mark.slow

MORE = """
import simstudy

def fussy(data):
    if data[0] > 3:
        raise ValueError("an outlier")
    return data.mean()

def broken(data):
    raise ValueError("never works")

def centre(data):
    return np.median(data)

def blend(data, middle):
    return (data.mean() + middle) / 2

def of_middle(data, middle):
    return middle

def running(data, t):
    return [data[:each].mean() for each in t]

@simstudy.batched
def means(data):
    return data.mean(axis=1)

def scaled(estimate, theta, n, sigma):
    return (estimate - theta) * n**0.5 / sigma

def bound(n):
    return 0.1 / n
"""

SHRUNK = {"use": "mine.py:shrunk", "best_over": {"factor": [0.5, 0.9, 1]}}
KINDS = {
    "plain": {"estimators": {"mean": "mine.py:mean", "median": "mine.py:median"}},
    "fewer replicates than parts": {"replicates": 2},
    "batched": {"estimators": {"mean": "mine.py:mean", "many": "mine.py:means"}},
    "failing": {"estimators": {"fussy": "mine.py:fussy", "broken": "mine.py:broken"}},
    "sd": {"summary": "sd", "replicates": 3},
    "searched": {"estimators": {"mean": "mine.py:mean", "shrunk": SHRUNK}},
    "precision": {"replicates": {"precision": 0.08}},
    "settle": {"settle": {"up_to": 1024}, "replicates": 400},
    "steps": {
        "steps": {"middle": "mine.py:centre"},
        "estimators": {"blend": "mine.py:blend", "middle": "mine.py:of_middle"},
    },
    "within": {
        "within": {"t": [2, 4, 8, 16]},
        "estimators": {"running": "mine.py:running"},
        "rate": "1/t",
        "along": "t",
    },
    "bounds": {"lower_bound": "mine.py:bound", "curves": {"floor": "mine.py:bound"}},
    "law": {"loss": {"use": "mine.py:scaled", "law": "norm"}, "rate": None, "replicates": 50},
    "solve": {
        "grid": {"sigma": [1, 2, 4]},
        "variables": {"mu": 1},
        "solve": {"for": "n", "between": [2, 400], "scale": "log", "whole": True, "target": 0.2},
        "replicates": 1000,
        "rate": "sigma^2",
    },
}
BASE = {
    "replicates": 203,
    "variables": {"mu": 1, "sigma": 2},
    "grid": {"n": [16, 64, 256]},
    "theta": "mine.py:truth",
    "model": "mine.py:observe",
    "estimators": {"mean": "mine.py:mean"},
    "loss": "squared_error",
    "rate": "1/n",
}


def configure(project, changes):
    project.define(MORE)
    config = {key: value for key, value in (BASE | changes).items() if value is not None}
    project.write("study.yaml", json.dumps(config))


def run_parts(project, count, **options):
    return [project.run(part=(number, count), **options) for number in range(1, count + 1)]


def tables(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.csv")}


@pytest.mark.parametrize("kind", KINDS)
def test_parts_merge_to_a_single_run_and_leave_it_nothing(project, kind):
    configure(project, KINDS[kind])
    assert all(part.is_done for part in run_parts(project, 4))
    assert simstudy.merge(project.out).unfinished == []
    merged, single = project.run(), project.run("single")
    assert merged.records.manifest["losses_computed"] == 0
    assert tables(project.out) == tables(single.folder)
    assert merged.losses().equals(single.losses())


def test_a_shipped_study_with_shortcuts_and_exact_risks_splits(tmp_path):
    options = {"jobs": 1, "report": False, "progress": False, "only": "hard"}
    options["set"] = {"replicates": 100, "n": [100, 1000, 10_000]}
    for number in (1, 2):
        simstudy.run("sparse_threshold", out=tmp_path / "parts", part=f"{number}/2", **options)
    merged = simstudy.run("sparse_threshold", out=tmp_path / "parts", **options)
    simstudy.run("sparse_threshold", out=tmp_path / "single", **options)
    assert merged.records.manifest["losses_computed"] == 0
    assert "shortcut" in set(merged.checks["kind"])
    assert tables(tmp_path / "parts") == tables(tmp_path / "single")


@given(st.integers(1, 3000), st.integers(1, 40), st.sampled_from([1, 8]))
def test_stripes_cover_each_replicate_once_and_evenly(count, parts, most):
    shares = [
        [index for stripe in stripes_of(count, turn, parts, most) for index in range(*stripe)]
        for turn in range(parts)
    ]
    assert sorted(index for share in shares for index in share) == list(range(count))
    assert max(map(len, shares)) - min(map(len, shares)) <= 1


def test_each_part_has_its_share_of_every_point_and_of_an_extension(project):
    counts = [part.losses_computed for part in run_parts(project, 4)]
    assert sorted(counts) == [150, 151, 151, 151]  # They all do one replicate, to compare.
    project.run()
    more = [part.losses_computed for part in run_parts(project, 3, set={"replicates": 300})]
    assert sum(more) == 300
    assert max(more) <= 1.3 * 100
    assert project.run(set={"replicates": 300}).records.manifest["losses_computed"] == 0


def test_searches_are_dealt_out_so_that_no_part_is_idle_or_repeats_another(project):
    searched = {
        "estimators": {"one": SHRUNK, "two": SHRUNK | {"best_over": {"factor": [0.7, 0.8]}}}
    }
    configure(project, searched | {"grid": {"n": [16, 64]}})
    counts = [part.losses_computed for part in run_parts(project, 4)]
    assert min(counts) > 0
    assert sum(counts) == project.run("single").records.manifest["losses_computed"]


def test_a_part_gives_up_an_estimator_that_never_works(project, monkeypatch):
    monkeypatch.setattr(schedule, "TRIAL_SECONDS", 0)  # Else a faster machine computes more.
    configure(project, {"estimators": {"broken": "mine.py:broken"}, "replicates": 10**6})
    part = project.run(part="3/4")
    assert part.is_done
    assert part.losses_computed < 500
    assert "broken failed" in str(part)


def test_a_run_computes_only_the_share_of_a_missing_part(project):
    project.run(part="1/3"), project.run(part="3/3")
    assert simstudy.merge(project.out).unfinished == ["2/3"]
    finished = project.run()
    assert finished.records.manifest["losses_computed"] == pytest.approx(200, abs=1)
    assert losses_of(finished) == losses_of(project.run("single"))


def test_a_part_that_is_run_again_computes_nothing(project):
    project.run(part="2/4")
    assert project.run(part="2/4").losses_computed == 0


def test_parts_follow_an_edited_input_as_the_whole_study_does(project):
    project.define("""
        def shifted(data):
            return data.mean() + float(open(__file__.replace("mine.py", "shift.txt")).read())
    """)
    project.edit("study.yaml", "mine.py:mean", "mine.py:shifted")
    project.write("shift.txt", "0")
    run_parts(project, 2), project.run()
    project.write("shift.txt", "1")
    run_parts(project, 3)  # These have no store that knows of the first state.
    merged = project.run()
    assert merged.records.manifest["losses_computed"] == 0
    assert losses_of(merged) == losses_of(project.run("single"))


def test_a_part_that_never_ran_a_function_need_not_know_that_its_input_changed(project):
    project.define("""
        def shifted(data, by):
            return data.mean() + by * len(open(__file__.replace("mine.py", "shift.txt")).read())
    """)
    project.edit("study.yaml", "mine.py:mean", "{use: mine.py:shifted, best_over: {by: [0, 1]}}")
    for text in ("a", "ab"):
        project.write("shift.txt", text)
        assert run_parts(project, 4)[-1].losses_computed == 0
    assert project.run().records.manifest["losses_computed"] == 0


def test_a_file_that_computes_another_value_in_each_process_can_run_in_parts(project):
    project.define("""
        import time
        BEGAN = time.time()

        def timed(data):
            return data.mean() + 0 * BEGAN
    """)
    project.edit("study.yaml", "mine.py:mean", "mine.py:timed")
    project.run(budget=0)
    run_parts(project, 2)
    assert project.run().records.manifest["losses_computed"] == 0


def test_the_commands_exit_with_0_even_if_replicates_fail(project, capsys):
    configure(project, {"estimators": {"fussy": "mine.py:fussy"}})
    assert [project.cli("--part", f"{k}/2") for k in (1, 2)] == [0, 0]
    assert project.cli("--part", "1/2", "--strict") == 1
    assert main(["report", str(project.out)]) == 2
    assert main(["merge", str(project.out)]) == 0
    printed = capsys.readouterr()
    assert Counter(printed.out.splitlines())["Part 1 of 2 is done. It simulated 0 losses."] == 1
    assert "609 new losses" in printed.out
    assert "only parts" in printed.err


@pytest.mark.parametrize(
    ("part", "words"),
    [("0/4", "from 1 to 4"), ("5/4", "from 1 to 4"), ("2", "such as 2/4"), ((1, 0), "1 to 100")],
)
def test_a_part_that_cannot_be_is_refused(project, part, words):
    with pytest.raises(StudyError, match=words):
        project.run(part=part)
    assert not project.out.exists()


@pytest.mark.skipif(not IS_POSIX, reason="needs POSIX signals")
def test_parts_that_run_at_once_and_are_killed_merge_to_the_same_bits(tmp_path):
    kill_parts(rounds=1, seed=0, folder=tmp_path, length=4)
