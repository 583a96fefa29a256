"""Values are paired by label, extremes lie the right way, and nothing is read as something else."""

from functools import partial, wraps

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simstudy
from simstudy import StudyError, batched, measures
from simstudy.losses import absolute_error, squared_error
from tests.support import run_dict


@pytest.mark.parametrize("candidates", [[-3, -1, 2], {"between": [-3, 2]}])
def test_the_worst_bias_is_the_furthest_from_zero(candidates):
    keys = {"theta": {"use": lambda mu: mu, "worst_over": {"mu": candidates}}, "grid": {"n": [100]}}
    keys["estimators"] = {"half": lambda data: -data.mean() / -2}
    losses = {word: {"use": "measures.bias", "worst": word} for word in ("least", "largest")}
    positive = {"use": lambda estimate, theta: theta - estimate, "worst": "furthest"}
    risks = run_dict(**keys, losses={"own": "measures.bias", "turned": positive} | losses).risks
    assert risks.risk.tolist() == pytest.approx([1.5, -1.5, -1, 1.5], abs=0.02)


def test_the_best_tuning_has_the_least_absolute_bias_or_the_most_power():
    def shifted(data, by):
        return {"estimate": data.mean() + by, "se": 1.0}

    keys = {
        "estimators": {"e": {"use": shifted, "best_over": {"by": [-2, 0.1, 1]}}},
        "grid": {"n": [1]},
    }
    power = {"use": "measures.rejection_rate", "worst": "least"}
    result = run_dict(**keys, losses={"bias": "measures.bias", "power": power}, replicates=2000)
    assert result.risks.tuning.tolist() == ["by=0.1", "by=1"]
    with pytest.raises(StudyError, match="worst: least"):
        run_dict(**keys, loss="measures.rejection_rate")


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_every_field_is_paired_by_label(kind):
    theta, se = kind({"a": 1.0, "b": 5.0}), kind({"b": 0.1, "const": 1.0, "a": 9.0})
    fit = {"estimate": kind({"const": 0.0, "b": 6.0, "a": 3.0}), "se": se, "df": 7}
    for component in (1, "b"):
        assert measures.bias(fit, theta, component=component) == 1
        assert measures.coverage(fit, theta, component=component) == 0
        length = measures.interval_length(fit, theta, component=component)
        assert length == pytest.approx(0.2 * stats.t.ppf(0.975, 7))
    assert measures.model_se(fit, np.zeros(3), component=1) == pytest.approx(0.01)
    assert squared_error(kind({"b": 5.0, "a": 3.0}), {"a": 1.0, "b": 5.0}) == 4
    with pytest.raises(StudyError, match="no label 'a'"):
        run_dict(
            theta=lambda: theta,
            model=lambda theta, rng: rng.random(),
            estimators={"e": lambda data: kind({"b": data})},
            loss={"use": "measures.bias", "component": 0},
        )


def test_one_standard_error_for_all_components_stays_with_its_replicate():
    estimators = {"e": lambda data: {"estimate": data[:2], "se": abs(data[2])}}
    loss = {"use": "measures.interval_length", "component": 1}
    result = run_dict(theta=lambda: np.ones(4), grid={"n": [4]}, estimators=estimators, loss=loss)
    assert result.losses().value.tolist() == pytest.approx(2 * 1.959964 * result.estimates().se)


@pytest.mark.slow
@pytest.mark.parametrize(
    "missing", [np.ma.masked, np.ma.masked_all(1), pd.NA, pd.Series([None], dtype="Float64")]
)
@pytest.mark.parametrize(
    "loss", [squared_error, absolute_error, measures.bias, lambda estimate, theta: 0]
)
def test_any_missing_value_is_a_failure(missing, loss):
    risks = run_dict(estimators={"e": lambda data: missing}, loss=loss, replicates=9).risks
    assert set(risks.failures) == {9}


def test_a_wrapper_has_none_of_the_declarations_of_what_it_wraps():
    @wraps(measures.mse)
    def scaled(estimate, theta, n):
        return n * measures.mse(estimate, theta)

    means = batched(lambda data: data.mean(axis=-1))
    trimmed = wraps(means)(lambda data: means(np.sort(data)[1:-1]))
    risks = run_dict(
        estimators={"batched": means, "trimmed": trimmed}, loss=scaled, replicates=1000
    ).risks
    assert (abs(risks.risk - 1) < 4 * risks.se).all()


def test_the_run_says_which_defaults_its_variables_replace(project, capsys):
    project.add_estimator("spread: numpy:std")
    project.edit("study.yaml", "  mu: 1", "  mu: 1\n  ddof: 5")
    assert project.run().records.notes == [
        "Variables replace the defaults of sigma in mine.py:observe."
    ]
    assert "'ddof' does not reach numpy:std" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rate: 1/n", "rate: n^-4/5", "n^(-4/5)"),
        ("replicates: 200", "replicates: 1.000", "may mean 1 or 1000"),
        ("grid:", "grid:\n  site: ['007', '012']", "{text: 007}"),
        ("grid:", "grid:\n  version: ['1.10', '1.9']", "{text: 1.10}"),
        ("grid:", "grid:\n  age: [20-30, 30-40]", "{text: 20-30}"),
        ("grid:", "grid:\n  day: [2020-01-05]", "looks like a label"),
        ("grid:", "grid:\n  method: [median, sigma]", "{text: sigma}"),
    ],
)
def test_what_reads_two_ways_is_refused(project, capsys, old, new, message):
    project.edit("study.yaml", old, new)
    assert project.cli() == 2
    assert message in capsys.readouterr().err


def test_labels_that_look_missing_survive_loading_and_give_a_warning(project, capsys):
    project.edit("study.yaml", "grid:", "grid:\n  penalty: [None, NA, {text: None}, ridge]")
    project.edit("study.yaml", "  mean: mine", "  NA: mine")
    project.run(set={"n": 4})
    risks = simstudy.load(project.out).risks
    assert risks.penalty.tolist() == ["null", "NA", "None", "ridge"]
    assert set(risks.estimator) == {"NA"}
    assert "read_csv" in capsys.readouterr().err


def test_a_partial_of_a_measure_is_still_that_measure():
    theta = {"use": lambda mu: mu, "worst_over": {"mu": [0, 3]}}
    losses = {"cover": partial(measures.coverage, confidence=0.5), "root": partial(measures.rmse)}
    estimators = {"zero": lambda data: {"estimate": 0 * data[0], "se": 1.0}}
    risks = run_dict(theta=theta, losses=losses, estimators=estimators, grid={"n": [1]}).risks
    assert risks.risk.tolist() == [0, 3]
