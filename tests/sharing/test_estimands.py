"""Each estimand is paired by its label, in whichever form the estimator returns it."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from simstudy import Sampler, StudyError, batched, exact_risk, run, shortcut
from simstudy._engine.execute import fits
from simstudy.losses import squared_error
from tests.support import Calls, losses_of, run_dict

TWO = {
    "theta": lambda: {"a": 1.0, "b": 5.0, "c": 9.0},
    "model": lambda theta, rng: rng.normal(size=2),
    "estimands": ["a", "b"],
    "grid": {"n": [1]},
    "losses": {"bias": "measures.bias", "coverage": "measures.coverage"},
}


def by_field(data, kind=dict):
    estimates = kind({"const": 7 + 0 * data[0], "b": 5 + 2 * data[1], "a": 1.5 + data[0]})
    return {
        "estimate": estimates,
        "se": kind({"a": 1 + 0 * data[0], "b": 2 + 0 * data[0], "const": 1 + 0 * data[0]}),
    }


def by_estimand(data, kind=dict):
    return {
        "b": kind({"se": 2.0, "estimate": 5 + 2 * data[1]}),
        "a": kind({"estimate": 1.5 + data[0], "se": 1.0}),
    }


@pytest.mark.slow
def test_every_form_gives_the_same_and_the_right_measures():
    forms = {
        "by field": by_field,
        "series": lambda data: by_field(data, pd.Series),
        "object": lambda data: SimpleNamespace(**by_field(data, pd.Series)),
        "by estimand": by_estimand,
        "series of fields": lambda data: by_estimand(data, pd.Series),
        "rows": lambda data: pd.DataFrame(by_field(data)),
        "columns": lambda data: pd.DataFrame(by_estimand(data)),
        "batched": batched(lambda data: by_field(data.T)),
    }
    result = run_dict(**TWO, estimators=forms, replicates=400)
    assert len({tuple(losses_of(result, name)) for name in forms}) == 1
    covered = stats.norm.cdf(1.96 - 0.5) - stats.norm.cdf(-1.96 - 0.5)
    rows = result.risks.query("estimator == 'by field'")
    assert rows.estimand.tolist() == ["a", "a", "b", "b"]
    assert rows.truth.tolist() == [1, 1, 5, 5]
    assert (abs(rows.risk - [0.5, covered, 0, 0.95]) < 4 * rows.se).all()
    table = result.estimates()
    assert table.groupby("estimator").estimate.apply(tuple).nunique() == 1
    assert len(table) == 2 * 400 * len(forms)
    assert "estimand" in result.comparisons


def test_a_loss_gets_one_estimate_and_its_truth_under_any_theta():
    priors = {
        "fixed": lambda: pd.Series({"b": 2.0, "a": 1.0}),
        "prior": lambda rng: {"a": rng.normal(), "b": rng.normal()},
        "batched": batched(lambda rng, size: {"a": rng.normal(size=size), "b": np.ones(size)}),
    }
    for theta in priors.values():
        for estimands in (
            ["a", "b"],
            {"a": lambda theta: theta["a"], "b": lambda theta: theta["b"]},
        ):
            result = run_dict(
                theta=theta,
                model=lambda theta, rng: (theta, rng.random()),
                estimands=estimands,
                estimators={"e": lambda data: {"a": data[0]["a"] + 1, "b": data[0]["b"] + 2}},
                losses={"own": lambda estimate, theta: estimate - theta, "bias": "measures.bias"},
                grid={"n": [1]},
            )
            assert result.risks.risk.tolist() == pytest.approx([1, 1, 2, 2])


def test_a_truth_is_computed_once_for_each_distinct_theta_and_stored(tmp_path):
    calls = Calls()

    def scaled(theta, fixed_rng, factor):
        calls("truth")
        return factor * theta + 0 * fixed_rng.random()

    keys = {"theta": lambda mu, n: float(mu), "grid": {"n": [4, 8, 16], "mu": [1, 2]}}
    keys |= {"estimands": {"twice": {"use": scaled, "factor": 2}}, "loss": "measures.bias"}
    result = run_dict(**keys, out=tmp_path)
    run_dict(**keys, out=tmp_path, replicates=300)
    assert calls["truth"] == 2
    assert result.risks.truth.tolist() == [2, 4] * 3
    assert (abs(result.risks.risk + result.risks.mu) < 4 * result.risks.se).all()
    assert "twice = 2 to 4" in repr(result)


@pytest.mark.slow
def test_a_new_estimand_needs_no_refit_and_where_can_leave_one_out(tmp_path):
    calls = Calls()
    estimators = {
        "all": lambda data: calls("fit") or by_field(data),
        "bare": {
            "use": lambda data: {"estimate": 1.0 + data[0], "se": 1},
            "where": "estimand == a",
        },
    }
    run_dict(**TWO | {"estimands": "a"}, estimators=estimators, out=tmp_path)
    risks = run_dict(**TWO, estimators=estimators, out=tmp_path).risks
    assert calls["fit"] == 200
    assert list(zip(risks.estimand, risks.estimator, strict=True))[::2] == [
        ("a", "all"),
        ("a", "bare"),
        ("b", "all"),
    ]


def test_a_declaration_about_all_of_theta_says_nothing_of_an_estimand():
    def model(theta, rng):
        return rng.normal(size=2)

    def fit(data):
        return {"a": 1 + data[0], "b": 5 + 2 * data[1]}

    exact_risk(model=model, estimator=fit, loss=squared_error)(lambda theta: 5.0)
    shortcut(model=model, estimator=fit)(
        lambda theta: Sampler(lambda rng, size: fit(rng.normal(size=(2, size))))
    )
    keys = TWO | {"model": model, "losses": {"loss": squared_error}}
    risks = run_dict(**keys, estimators={"fit": fit}, replicates=2000).risks
    assert set(risks.path) == {"shortcut"}
    assert risks.exact.isna().all()
    assert (abs(risks.risk - [1, 4]) < 4 * risks.se).all()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"estimators": {"e": lambda data: {"A": 1.0, "b": 2.0}}},
            r"estimators.e.*'a'.*Is 'A' meant",
        ),
        (
            {"estimators": {"e": lambda data: by_field(data) | {"se": {"a": 1}}}},
            "'se' has no label 'b'",
        ),
        ({"estimators": {"e": lambda data: data}}, "estimators.e.*several estimands"),
        ({"estimators": {"e": batched(lambda data: {"a": data[:, 0]})}}, "no label 'b'"),
        ({"theta": lambda: {"a": 1.0}}, r"config: theta.*no label 'b'"),
        ({"theta": lambda: 1.0}, r"config: theta.*estimands: \{.: file.py"),
        ({"estimands": ["a", "a"]}, "repeated"),
        ({"estimands": {"a": lambda theta: [1, 2]}}, "estimands.a.*one finite number"),
        ({"variables": {"truth": 1}}, "variables.truth.*column"),
        ({"estimators": {"e": lambda data, estimand: 1}}, "one fit serve"),
    ],
)
def test_bad_estimands_are_refused(keys, message):
    with pytest.raises(StudyError, match=message):
        run_dict(**TWO | {"estimators": {"e": by_field}} | keys)


def test_without_estimands_their_names_are_free():
    result = run_dict(grid={"n": [4], "estimand": ["x"], "truth": [1]}, loss="measures.bias")
    assert list(result.risks)[:4] == ["n", "estimand", "truth", "estimator"]


def test_an_estimate_is_not_built_again_for_each_estimand(monkeypatch):
    """That would make the time grow with the square of their number."""
    built, restore = [], fits.restore
    monkeypatch.setattr(fits, "restore", lambda *given: built.append(1) or restore(*given))
    labels = [f"x{i}" for i in range(100)]
    config = {
        "replicates": 30,
        "theta": lambda: dict(zip(labels, range(100), strict=True)),
        "model": lambda theta, rng: theta,
        "estimators": {"double": lambda data: {k: 2.0 * v for k, v in data.items()}},
        "estimands": labels,
        "loss": "absolute_error",
    }
    risks = run(config, jobs=1, progress=False).risks
    assert risks.risk.tolist() == list(range(100))
    assert 0 < len(built) <= 2 * 30
