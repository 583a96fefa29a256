"""A study that is running, interrupted or out of time shows what it has, and claims no more."""

import json

import numpy as np
import pandas as pd
import pytest

import simstudy
from simstudy import StudyError
from simstudy._api.options import seconds_of
from simstudy._cli.main import main
from simstudy._engine import rounds
from simstudy._engine.dispatch import schedule
from simstudy._engine.plan.ledger import Ledger
from simstudy._engine.work import Pace
from tests.batch.test_parts import KINDS, SHRUNK, configure, tables
from tests.support import IS_POSIX, wait_until

pytestmark = pytest.mark.slow

TWO = KINDS["plain"] | {"replicates": 1000}


@pytest.fixture(autouse=True)
def _slow_replicates(monkeypatch):
    """The scheduler takes each replicate for 10 ms, and so works in laps without any waiting."""
    note = schedule.Scheduler.note

    def as_slow(self, sample, pace, had_estimates):
        note(self, sample, Pace(0.005, 0.005, pace.block), had_estimates)

    monkeypatch.setattr(schedule.Scheduler, "note", as_slow)
    monkeypatch.setattr(schedule, "TRIAL_SECONDS", 0)


def after(losses, monkeypatch, action):
    """Act each time that a task is stored, once the run has computed so many losses."""
    record = Ledger.record

    def recording(self, done):
        record(self, done)
        if self.losses_computed >= losses:
            action()

    monkeypatch.setattr(Ledger, "record", recording)


def interrupted(project, losses, **options):
    def interrupt():
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        after(losses, patch, interrupt)
        with pytest.raises(KeyboardInterrupt):
            project.run(**options)
    return simstudy.load(project.out)


def out_of_time(project, losses, **options):
    with pytest.MonkeyPatch.context() as patch:
        after(losses, patch, lambda: patch.setattr(rounds, "monotonic", lambda: 1e300))
        return project.run(budget="1d", **options)


def manifest(project):
    return json.loads((project.out / "manifest.json").read_text())


@pytest.mark.parametrize("stop", [interrupted, out_of_time])
def test_partial_risks_are_those_of_the_first_replicates_at_every_point(project, stop):
    configure(project, TWO)
    partial, whole = stop(project, 2000), project.run("whole").losses()
    assert partial.is_partial
    assert not partial.as_expected
    assert "Partial results" in repr(partial)
    counts = partial.risks["replicates"]
    assert counts.sum() == manifest(project)["losses_stored"] < 3000
    assert counts.max() <= 2 * counts.min()
    for row in partial.risks.itertuples():
        own = whole.query("n == @row.n and estimator == @row.estimator")["value"][: row.replicates]
        assert (row.risk, row.se) == pytest.approx((own.mean(), own.sem()))
    assert len(partial.losses()) == len(partial.estimates()) == counts.sum()
    means = partial.risks.query("estimator == 'mean'")
    slope = np.polyfit(np.log(means["n"]), np.log(means["risk"]), 1)[0]
    assert partial.rates["slope"][0] == pytest.approx(slope)
    assert manifest(project)["status"] == "incomplete"


@pytest.mark.parametrize("kind", ["plain", "within", "failing", "steps", "sd", "bounds"])
def test_a_reader_without_the_code_finds_the_numbers_that_the_run_itself_would(project, kind):
    configure(project, KINDS[kind] | {"replicates": 1000})
    read = interrupted(project, 1500)
    ended = project.run(budget=0)
    assert ended.records.manifest["losses_computed"] == 0
    pd.testing.assert_frame_equal(read.risks, ended.risks)
    pd.testing.assert_frame_equal(read.comparisons, ended.comparisons)
    slopes = ["slope", "slope_se", "slope_low", "slope_high", "theory"]
    pd.testing.assert_frame_equal(read.rates[slopes], ended.rates[slopes])
    faults = ["estimator", "count", "message", "replay"]
    pd.testing.assert_frame_equal(read.failures[faults], ended.failures[faults])


@pytest.mark.parametrize(("share", "has_failed"), [(0.5, False), (0.01, True)])
def test_a_reader_knows_which_failures_are_allowed(project, share, has_failed):
    configure(project, {"estimators": {"fussy": "mine.py:fussy"}, "failures": share})
    partial = interrupted(project, 300)
    assert (len(partial.failures), partial.records.has_failed) == (1, has_failed)


def test_only_a_run_that_has_made_its_checks_gives_a_verdict(project):
    configure(project, {"replicates": 10**5, "grid": {"n": [4, 16, 64, 256]}})
    rates = interrupted(project, 6000).rates
    assert (rates["verdict"][0], rates["verdict_cause"][0]) == ("inconclusive", "unfinished")
    assert np.isnan(rates["limit_slope"][0])
    assert project.run(budget=0).rates["verdict"][0] == "matches"
    assert simstudy.load(project.out).rates["verdict"][0] == "matches"
    assert interrupted(project, 1).rates["verdict"][0] == "inconclusive"


@pytest.mark.checked
def test_a_budget_does_not_skip_the_checks(project):
    project.edit("mine.py", "rng.standard_normal(n)", "np.random.default_rng(0).standard_normal(n)")
    result = out_of_time(project, 1000, set={"replicates": 10**4})
    assert result.is_partial
    assert "same data again" in result.records.alarms[0]
    assert result.rates["verdict"][0] == "inconclusive"


@pytest.mark.parametrize("stop", [interrupted, out_of_time])
@pytest.mark.parametrize("kind", ["searched", "precision", "settle", "solve", "law"])
def test_any_kind_of_study_reads_as_partial_and_carries_on(project, kind, stop):
    configure(project, KINDS[kind] | ({"replicates": 2000} if kind == "law" else {}))
    partial = stop(project, 150)
    assert partial.is_partial
    assert "Partial results" in repr(partial)
    assert set(partial.rates["verdict"].dropna()) <= {"inconclusive", ""}
    if kind == "law":
        assert stop is out_of_time or set(partial.laws["verdict"]) == {"inconclusive"}
    assert not project.run().is_partial
    assert tables(project.out) == tables(project.run("single").folder)


def test_a_search_keeps_step_with_the_plain_risks_and_has_no_value_before_it_has_chosen(project):
    configure(
        project, {"estimators": {"mean": "mine.py:mean", "shrunk": SHRUNK}, "replicates": 4000}
    )
    early = out_of_time(project, 500).risks.query("estimator == 'shrunk'")
    assert early["risk"].isna().all()
    assert set(early["tuning"]) == {""}
    later = out_of_time(project, 14_000).risks.groupby("estimator")["replicates"].max()
    assert 0 < later["shrunk"] <= later["mean"] < 4000


def test_a_shortcut_bears_no_verdict_before_it_is_checked(tmp_path):
    changes = {"replicates": 10**5, "n": [100, 1000, 10_000]}
    options = {"jobs": 1, "report": False, "progress": False, "only": "hard", "set": changes}
    with pytest.MonkeyPatch.context() as patch:
        after(10**4, patch, lambda: patch.setattr(rounds, "monotonic", lambda: 1e300))
        result = simstudy.run("sparse_threshold", out=tmp_path, budget=10**6, **options)
    assert result.risks.query("estimator == 'hard'")["replicates"].min() > 1000
    assert "shortcut is checked at the end" in result.rates["reason"][0]


def test_the_last_tables_stay_until_there_are_new_ones(project, capsys):
    first = project.run().records.manifest["started"]
    before = tables(project.out)
    interrupted(project, 100, set={"replicates": 1000})
    assert tables(project.out) == before
    assert manifest(project)["outputs_are_of_the_run_started"] == first
    assert main(["prune", str(project.out)]) == 2

    assert main(["report", str(project.out)]) == 0
    assert pd.read_csv(project.out / "risks.csv")["replicates"].max() > 200
    assert "outputs_are_of_the_run_started" not in manifest(project)
    assert "Partial results" in capsys.readouterr().out
    for name in ("report.html", "risks.md", "risks.tex", "rates.tex", "rates.svg"):
        assert "Partial results" in (project.out / name).read_text(encoding="utf-8"), name
    assert pd.read_csv(project.out / "risks.csv")["unfinished"].all()
    assert not simstudy.load(project.out, run=1).is_partial


def test_a_partial_result_is_saved_as_one(project):
    partial = out_of_time(project, 500, set={"replicates": 1000})
    project.run(set={"replicates": 1000})
    partial.save(project.folder / "saved")
    saved = simstudy.load(project.folder / "saved")
    assert saved.is_partial
    assert saved.risks.equals(partial.risks)


def test_a_budget_that_suffices_changes_nothing(project):
    project.edit("study.yaml", "rate: 1/n", "")
    assert project.cli("--budget", "1h", "--strict") == 0
    assert manifest(project)["status"] == "finished"
    more = "--budget", "0", "--set", "replicates=2000"
    assert (project.cli(*more), project.cli(*more, "--strict")) == (0, 1)


def test_a_part_that_is_out_of_time_carries_on(project):
    part = out_of_time(project, 100, part="1/2")
    assert not part.is_done
    assert simstudy.merge(project.out).unfinished == ["1/2", "2/2"]
    assert part.losses_computed + project.run(part="1/2").losses_computed == 300


@pytest.mark.skipif(not IS_POSIX, reason="needs POSIX signals")
def test_a_report_on_a_running_study_leaves_it_running(project):
    project.define("import time\ndef slow(data):\n    time.sleep(0.01)\n    return data.mean()")
    project.edit("study.yaml", "mine.py:mean", "mine.py:slow")
    process = project.start("--jobs", "1", "--set", "replicates=1e5")

    def least():
        try:
            return simstudy.load(project.out).risks["replicates"].min()
        except StudyError:
            return 0

    try:
        wait_until(least)
        assert main(["report", str(project.out)]) == 0
        shown = pd.read_csv(project.out / "risks.csv")["replicates"].min()
        wait_until(lambda: least() > shown)
    finally:
        process.kill()
        process.communicate()
    killed = simstudy.load(project.out)
    assert killed.risks["replicates"].sum() == killed.records.manifest["losses_stored"]


@pytest.mark.parametrize(
    ("text", "seconds"), [("10m", 600), ("1h 30min", 5400), ("1.5d", 129_600), (90, 90), ("0", 0)]
)
def test_times_are_read(text, seconds):
    assert seconds_of(text) == seconds


@pytest.mark.parametrize("text", ["soon", "-1", "nan", "10:00", "5ms", ""])
def test_other_times_are_refused(project, text):
    with pytest.raises(StudyError, match="budget: expected a time"):
        project.run(budget=text)
