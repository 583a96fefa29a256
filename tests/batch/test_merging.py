"""Merging keeps each replicate once, and refuses what is damaged or disagrees."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import simstudy
from simstudy import StudyError
from simstudy._cli.main import main
from simstudy._core.findings import TIMEOUT, Failure
from simstudy._engine.merging import Merger
from simstudy._engine.store.replicates import open_store
from simstudy._engine.work import Done, Pace, Segment
from tests.batch.test_released_stores import unpack
from tests.support import Project, losses_of

pytestmark = pytest.mark.slow

READS = """
import os

def reading(data):
    if os.environ.get("BROKEN") and data[0] > 2:
        raise MemoryError
    return data.mean() + float(os.environ.get("SHIFT", 0))

def is_far(estimate, theta):
    return abs(estimate - theta) > 100
"""


@pytest.fixture
def study(project):
    project.define(READS)
    project.edit("study.yaml", "mine.py:mean", "mine.py:reading")
    return project


def unwatch(study):
    study.edit("study.yaml", "grid:", "unwatched: [SHIFT, BROKEN]\ngrid:")


def contents(folder):
    with closing(sqlite3.connect(folder / "results.sqlite")) as store:
        return list(store.iterdump())


def test_a_coauthors_folder_adds_what_is_new_and_counts_nothing_twice(project, tmp_path):
    theirs = Project(tmp_path / "elsewhere")
    theirs.add_estimator("median: mine.py:median")
    theirs.run(set={"replicates": 300})
    project.run()
    merged = simstudy.merge(project.out, theirs.out)
    assert (merged.losses_added, merged.losses_known) == (3 * 100 + 3 * 300, 3 * 200)
    before = contents(project.out)
    assert simstudy.merge(project.out, theirs.out, theirs.out / "results.sqlite").losses_added == 0
    assert contents(project.out) == before

    project.add_estimator("median: mine.py:median")
    ours, single = (project.run(out, set={"replicates": 300}) for out in ("out", "single"))
    assert ours.records.manifest["losses_computed"] == 0
    assert ours.risks.equals(single.risks)
    assert ours.estimates().equals(single.estimates())


def test_parts_of_two_splits_and_from_other_folders_merge(project):
    project.run("a", part="1/2"), project.run("b", part="2/2"), project.run("b", part="2/3")
    merged = simstudy.merge(project.out, project.folder / "a/parts", project.folder / "b")
    assert (merged.losses_added, merged.unfinished) == (600, ["1/3", "3/3"])
    assert losses_of(project.run()) == losses_of(project.run("single"))


OOPS = Failure("oops", "it failed")
HOLDINGS = st.lists(st.sampled_from(["absent", "joined", "begun", "failed"]), max_size=12)


def fill(store, holding):
    rows = []
    for index, state in enumerate(holding):
        if state == "joined" and index and holding[index - 1] != "absent":
            rows[-1].append(index)
        elif state != "absent":
            rows.append([index])
    for row in rows:
        failed = [index for index in row if holding[index] == "failed"]
        losses = np.array([np.nan if index in failed else index for index in row], float)
        segment = Segment("key", row[0], losses, Pace(0, 0), {OOPS: failed} if failed else {})
        store.add(Done(0, [segment]))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(HOLDINGS, min_size=1, max_size=4))
def test_any_overlaps_merge_to_the_union_in_which_a_success_wins(holdings):
    with open_store(None) as target:
        for holding in holdings:
            with open_store(None) as source, target.transaction():
                fill(source, holding)
                Merger(source, target).everything()
        target.prepare_to_write()
        states = [{h[i] for h in holdings if i < len(h)} - {"absent"} for i in range(12)]
        failed = [index for index, own in enumerate(states) if own == {"failed"}]
        expected = [np.nan if i in failed else i for i, own in enumerate(states) if own]
        np.testing.assert_array_equal(target.losses("key", 12), expected)
        assert target.failures("key", 12) == ({OOPS: (len(failed), failed[0])} if failed else {})


@pytest.mark.parametrize("loss", ["squared_error", "measures.failure_rate"])
def test_a_part_that_retried_its_failures_replaces_them(study, monkeypatch, loss):
    study.edit("study.yaml", "squared_error", loss)
    unwatch(study)
    monkeypatch.setenv("BROKEN", "yes")
    study.run(part="1/2"), study.run(part="2/2")
    failed = study.run().records.faults[0].count
    monkeypatch.delenv("BROKEN")
    study.run(part="1/2", retry_failed=True), study.run(part="2/2", retry_failed=True)
    assert simstudy.merge(study.out).failures_replaced == failed > 0
    merged, single = study.run(), study.run("single")
    assert merged.records.manifest["losses_computed"] == 0
    assert merged.estimates().equals(single.estimates())


@pytest.mark.parametrize(
    ("is_watched", "loss", "words"),
    [
        (True, "squared_error", "another state of the variable SHIFT"),
        (False, "squared_error", r"replicate 0 of 'mean', 'squared_error' at n=16 has the loss"),
        (False, "mine.py:is_far", "the estimator gave something else in replicate 0"),
    ],
)
def test_parts_that_saw_different_things_are_refused(study, monkeypatch, is_watched, loss, words):
    study.edit("study.yaml", "squared_error", loss)
    if not is_watched:
        unwatch(study)
    study.run(set={"seed": 5})
    before = contents(study.out)
    for number in (1, 2):
        monkeypatch.setenv("SHIFT", str(number))
        study.run(f"node{number}", part=(number, 2))
    with pytest.raises(StudyError, match=words):
        simstudy.merge(study.out, study.folder / "node1", study.folder / "node2")
    assert contents(study.out) == before


def test_a_variable_that_cannot_matter_may_differ_once_it_is_unwatched(study, monkeypatch):
    for number, value in ((1, "0"), (2, "0.0")):
        monkeypatch.setenv("SHIFT", value)
        study.run(part=(number, 2))
    with pytest.raises(StudyError, match="SHIFT"):
        study.run()
    unwatch(study)
    assert [study.run(part=(number, 2)).losses_computed for number in (1, 2)] == [0, 0]
    assert study.run().records.manifest["losses_computed"] == 0


def test_results_that_rest_on_a_file_that_is_not_here_do_not_void_ours(study, tmp_path_factory):
    study.define("""
        def from_home(data):
            return data.mean() + len(open(os.environ["PLACE"] + "/shift").read())
    """)
    study.edit("study.yaml", "mine.py:reading", "mine.py:from_home")
    study.edit("study.yaml", "grid:", "unwatched: PLACE\ngrid:")
    with pytest.MonkeyPatch.context() as patch:
        for out in ("theirs", "out"):
            (file := tmp_path_factory.mktemp(out) / "shift").write_text("")
            patch.setenv("PLACE", str(file.parent))
            study.run(out)
            if out == "theirs":
                file.unlink()
        with pytest.raises(StudyError, match="shift, which is not here"):
            simstudy.merge(study.out, study.folder / "theirs")
        assert study.run().records.manifest["losses_computed"] == 0


def test_a_time_out_gives_way_to_one_under_a_longer_limit():
    with open_store(None) as target:
        for limit in (1, 5, 2):
            failures = {Failure(f"{TIMEOUT} {limit}", "too slow"): [0]}
            with open_store(None) as source, target.transaction():
                source.add(Done(0, [Segment("key", 0, np.full(1, np.nan), Pace(0, 0), failures)]))
                Merger(source, target).everything()
        assert [failure.timeout for failure in target.failures("key", 1)] == [5]


def test_rounding_and_excused_functions_may_differ(study, monkeypatch):
    unwatch(study)
    study.run()
    monkeypatch.setenv("SHIFT", "1e-9")
    assert simstudy.merge(study.out, study.run("rounded").folder).losses_known == 600
    monkeypatch.setenv("SHIFT", "1")
    study.edit("study.yaml", "mine.py:reading", "{use: mine.py:reading, repeatable: false}")
    assert simstudy.merge(study.out, study.run("excused").folder).losses_known == 600


def test_parts_that_ran_different_code_are_refused_until_they_are_run_again(project):
    project.run(part="1/2")
    project.edit("mine.py", "return data.mean()\n\ndef median", "return data[0]\n\ndef median")
    project.run(part="2/2")
    with pytest.raises(StudyError, match=r"parts 1 and 2 of 2 ran different versions of .*mean"):
        simstudy.merge(project.out)
    project.run(part="1/2")
    assert project.run().records.manifest["losses_computed"] == 0


def copy_a_range(path, table):
    with closing(sqlite3.connect(path)) as store, store:
        store.execute(f"CREATE TEMP TABLE copy AS SELECT * FROM {table} WHERE stop > start + 1")
        store.execute("UPDATE copy SET start = start + 1, stop = stop + 1")
        store.execute(f"INSERT OR IGNORE INTO {table} SELECT * FROM copy")


def flip_a_loss(path, result):
    loss = np.float64(losses_of(result)[50]).tobytes()
    path.write_bytes(path.read_bytes().replace(loss, bytes(8)))


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (flip_a_loss, "checksum"),
        (lambda path, _: copy_a_range(path, "segments"), "twice"),
        (lambda path, _: copy_a_range(path, "estimates"), "twice"),
    ],
)
def test_a_damaged_store_is_neither_merged_nor_run(project, spoil, words):
    theirs = project.run("theirs")
    spoil(theirs.folder / "results.sqlite", theirs)
    project.run(set={"seed": 1})
    before = contents(project.out)
    with pytest.raises(StudyError, match=f"theirs.*{words}"):
        simstudy.merge(project.out, theirs.folder)
    assert contents(project.out) == before
    with pytest.raises(StudyError, match=words):
        project.run("theirs")


def test_a_part_that_died_before_it_had_a_store_is_only_missing(project):
    project.run(part="1/2")
    (project.out / "parts/2-of-2").mkdir()
    (project.out / "parts/2-of-2/results.sqlite").touch()
    assert simstudy.merge(project.out).unfinished == ["2/2"]
    assert (project.out / "parts/2-of-2/results.sqlite").stat().st_size == 0


def test_merged_results_are_not_pruned_before_a_run_can_use_them(project, capsys):
    project.run()
    simstudy.merge(project.out, project.run("theirs", set={"seed": 2}).folder)
    assert main(["prune", str(project.out)]) == 2
    assert "merged" in capsys.readouterr().err
    assert not simstudy.load(project.out).is_partial
    assert project.run(set={"seed": 2}).records.manifest["losses_computed"] == 0
    assert main(["prune", str(project.out)]) == 0


def test_a_source_with_nothing_to_merge_is_named(project):
    for source, words in ((project.folder, "no results.sqlite"), ("nowhere", "does not exist")):
        with pytest.raises(StudyError, match=words):
            simstudy.merge(project.out, source)
    assert not project.out.exists()


@pytest.mark.parametrize("version", [1, 2])
def test_a_store_of_a_released_format_merges_whole_and_is_left_as_it_was(tmp_path, version):
    content = unpack(version, old := tmp_path / "old")
    with open_store(old / "results.sqlite") as store:
        count = store.count()
    assert simstudy.merge(tmp_path / "new", old).losses_added == count > 0
    assert (old / "results.sqlite").read_bytes() == content
