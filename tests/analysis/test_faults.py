"""An error is counted once, out of the replicates that its function was called for."""

import math

import pytest

from simstudy._core.findings import Failure
from simstudy._report.terminal import as_text
from tests.support import run_dict

TWO = {"mean": lambda data: data.mean(), "first": lambda data: data[0]}
LOSSES = {"squared": "squared_error", "absolute": "absolute_error"}


def summary(result):
    return [(each.function, each.count, each.replicates) for each in result.records.faults]


def failures(result, estimator, loss="squared"):
    return result.risks.query("estimator == @estimator and loss == @loss").failures.sum()


@pytest.mark.parametrize(
    ("function", "block"),
    [
        ("the model", {"model": lambda theta, rng, n: rng.random(n) / [1, 2][rng.integers(3)]}),
        ("theta", {"theta": lambda rng: [1.0, 2.0][rng.integers(3)]}),
    ],
)
def test_failed_data_count_once_for_all_estimators_and_losses(function, block):
    result = run_dict(estimators=TWO, losses=LOSSES, **block)
    assert summary(result) == [(function, count := failures(result, "mean"), 600)]
    assert f"{function} failed in {count} of 600 replicates" in as_text(result.records, None)
    with pytest.raises(IndexError):
        result.replay(**result.failures.replay[0])


def test_a_step_counts_once_out_of_the_replicates_of_those_that_name_it():
    result = run_dict(
        steps={"fit": lambda data: data.mean() if data[0] < 2 else 1 / 0},
        estimators={
            "alone": {"use": TWO["mean"], "override": {"replicates": 300}},
            "one": {"use": lambda data, fit: fit, "override": {"replicates": 100}},
            "other": lambda data, fit: 2 * fit,
        },
        losses=LOSSES,
    )
    assert summary(result) == [("the step fit", failures(result, "other"), 600)]


def test_a_loss_and_an_estimator_are_told_apart():
    result = run_dict(
        estimators={"gappy": lambda data: math.nan if data[0] > 2 else data[1]},
        losses=LOSSES | {"log": lambda estimate, theta: math.log(estimate)},
    )
    lost = failures(result, "gappy")
    assert sorted(summary(result)) == [
        ("gappy", lost, 600),
        ("the loss log of gappy", failures(result, "gappy", "log") - lost, 600),
    ]


def test_a_fit_that_gives_nan_is_one_failure_for_all_measures():
    def fit(data):
        return dict.fromkeys(("estimate", "se"), math.nan if data[0] > 2 else 1.0)

    losses = {name: f"measures.{name}" for name in ("bias", "coverage", "interval_length")}
    result = run_dict(estimators={"fit": fit}, losses=losses)
    assert summary(result) == [("fit", failures(result, "fit", "bias"), 600)]


def fussy_under(limit):
    return run_dict(
        theta={"use": lambda mu: mu, "worst_over": {"mu": [0.0, 3.0]}},
        estimators={"shrunk": lambda data: data.mean() / 2 if data[0] > limit else 1 / 0},
    )


def test_under_worst_over_the_count_is_the_sum_of_the_table():
    result = fussy_under(1.5)
    assert summary(result) == [("shrunk", result.risks.failures.sum(), 600)]
    assert "--pilot" not in result.records.faults[0].replay


def test_an_error_that_only_a_pilot_met_is_counted_there():
    result = fussy_under(-1.5)
    [fault] = result.records.faults
    assert result.risks.failures.sum() == 0 < fault.count
    assert fault.replicates == result.candidates.replicates.sum()
    assert f"of {fault.replicates:,} pilot replicates" in as_text(result.records, None)


@pytest.mark.parametrize("signature", ["crash", "TypeError in f: A @ B in C @ 12"])
def test_a_failure_that_names_no_role_is_the_estimators(signature):
    assert Failure(signature, "").role == "the estimator"
