"""`failures` and `measures.failure_rate`."""

import math
import os
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from simstudy import batched
from tests.support import losses_of, run_dict

pytestmark = pytest.mark.slow

BOTH = {"failing": "measures.failure_rate", "mse": "measures.mse"}


def beyond(data, limit):
    return math.sqrt(data.shape[-1]) * abs(data.mean(axis=-1) - 1) > limit


def fussy(data, limit=1.5):
    if beyond(data, limit):
        raise ValueError("no convergence")
    return data.mean()


@pytest.mark.checked
def test_the_failure_rate_is_the_chance_of_any_kind_of_failure():
    estimators = {
        "raises": fussy,
        "nan": lambda data: math.nan if beyond(data, 1.5) else data.mean(),
        "inf": lambda data: {"estimate": math.inf if beyond(data, 1.5) else data.mean()},
        "object": lambda data: SimpleNamespace(estimate=math.nan if beyond(data, 1.5) else 1.0),
        "batch": batched(lambda data: np.where(beyond(data, 1.5), np.nan, data.mean(axis=1))),
    }
    result = run_dict(estimators=estimators, losses=BOTH, grid={"n": [9]}, replicates=2000)
    rates, others = (result.risks[result.risks.loss == name] for name in BOTH)
    chance = 2 * stats.norm.cdf(-1.5)
    [rate] = set(rates.risk.round(12))
    assert rate == pytest.approx(chance, abs=4 * math.sqrt(chance * (1 - chance) / 2000))
    assert list(rates.se) == pytest.approx([math.sqrt(rate * (1 - rate) / 2000)] * 5)
    assert set(others.failures) == {round(2000 * rate)}
    assert not result.records.alarms


def test_it_is_scored_on_kept_estimates_and_counts_a_crash(tmp_path):
    estimators = {"dies": lambda data: os._exit(1) if beyond(data, 2) else data.mean()}
    options = {"estimators": estimators, "grid": {"n": [9]}, "replicates": 30, "jobs": 2}
    failed = np.isnan(losses_of(run_dict(out=tmp_path, **options)))
    assert failed.any()
    added = run_dict(out=tmp_path, loss="measures.failure_rate", **options)
    assert "kept estimates" in repr(added)
    assert losses_of(added) == losses_of(run_dict(loss="measures.failure_rate", **options))
    assert losses_of(added) == list(failed)


@pytest.mark.parametrize("loss", BOTH.values())
def test_the_status_is_0_up_to_the_share_in_every_setting(project, capsys, loss):
    project.edit("mine.py", "return data.mean()", "assert data[0] < 3; return data.mean()")
    project.edit("study.yaml", "rate: 1/n\n", "")
    worst = project.run().risks.failures.max() / 200
    options = "--set", f"loss={loss}", "--strict", "--set"
    assert project.cli(*options, f"failures={worst}") == 0
    assert "Not as expected" not in (text := capsys.readouterr().out)
    assert "AssertionError" in text
    assert project.cli(*options, f"failures={worst - 0.001}") == 1
    assert project.cli(*options, "estimators.mean.override.failures=0.5") == 0


def test_one_estimators_share_does_not_excuse_another():
    estimators = {"a": {"use": fussy, "override": {"failures": 0.5}}, "b": fussy}
    faults = run_dict(estimators=estimators).records.faults
    assert [(fault.estimator, fault.is_allowed) for fault in faults] == [("a", True), ("b", False)]


def test_an_estimator_that_may_fail_nearly_always_is_not_given_up_by_chance():
    """Its first 50 replicates all fail with probability 0.82 at each grid point."""
    estimators = {"rare": {"use": fussy, "limit": 0.005}}
    options = {"estimators": estimators, "replicates": 3000, "losses": BOTH}
    assert 50 in set(run_dict(**options).risks.replicates)
    assert set(run_dict(**options, failures=0.999).risks.replicates) == {3000}


def test_a_tuning_may_fail_as_often_as_the_share_allows():
    def shrunk(data, c):
        return c * fussy(data, 2 if c == 1 else math.inf)

    options = {
        "estimators": {"e": {"use": shrunk, "best_over": {"c": [0.5, 1]}}},
        "grid": {"n": [99]},
    }
    assert list(run_dict(**options).risks.tuning) == ["c=0.5"]
    assert list(run_dict(**options, failures=0.2).risks.tuning) == ["c=1"]


def test_allowed_failures_give_no_verdict_on_the_rest():
    result = run_dict(estimators={"e": fussy}, rate="1/n", failures=0.5)
    assert list(result.rates.verdict) == ["inconclusive"]
