import math
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import simstudy
from simstudy import measures
from simstudy._core.declare import mark_of
from simstudy._core.study import Summary
from simstudy._engine.summaries import summarise
from tests.support import run_dict

NAMES = [name for name in measures.__all__ if name not in ("reported", "failure_rate")]
LOSSES = {name: f"measures.{name}" for name in NAMES}


def summary_of(measure, estimates, theta):
    losses = np.array([measure(each, theta) for each in estimates])
    found = summarise([losses], Summary(mark_of(measure, "summary") or "mean"))
    return found.value, found.se


@pytest.mark.parametrize(
    ("measure", "expected"),
    [
        (measures.bias, (1, 1.0801)),
        (measures.mse, (4.5, 3.8406)),
        (measures.coverage, (0.75, 0.2165)),
    ],
)
def test_four_replicates_tell_r_from_r_minus_one(measure, expected):
    estimates = [{"estimate": value, "se": 1} for value in (1, 2, 3, 6)]
    assert summary_of(measure, estimates, 2) == pytest.approx(expected, abs=5e-5)


def test_only_zeros_and_ones_get_the_binomial_error():
    for chunks in ([[0, 1], [0.5, 1]], [[0, 0.5, 1, 1]], [[0, 1], [2, 2]]):
        found = summarise([np.array(chunk, float) for chunk in chunks], Summary())
        assert found.se == pytest.approx(stats.sem(np.concatenate(chunks)))
    assert summarise([np.zeros(3), np.ones(1)], Summary()).se == pytest.approx(math.sqrt(3 / 64))


def t_fit(data):
    n = data.shape[-1]
    se = data.std(axis=-1, ddof=1) / math.sqrt(n)
    return {"estimate": data.mean(axis=-1) + 0.1, "se": se, "df": np.full_like(se, n - 1)}


def test_a_run_gives_the_closed_forms_whether_plain_or_batched():
    n, mu, shift = 6, 0.8, 0.1
    result = simstudy.run(
        {
            "replicates": 4000,
            "theta": lambda: mu,
            "model": lambda theta, rng: rng.normal(theta, size=n),
            "estimators": {"plain": t_fit, "batched": simstudy.batched(lambda data: t_fit(data))},
            "losses": LOSSES,
        },
        jobs=1,
    )
    q, df = stats.t.ppf(0.975, n - 1), n - 1

    def inside(offset):
        return np.diff(stats.nct.cdf([-q, q], df, offset * math.sqrt(n)))[0]

    exact = {
        "bias": shift,
        "relative_bias": shift / mu,
        "empirical_se": n**-0.5,
        "model_se": n**-0.5,
        "mse": 1 / n + shift**2,
        "rmse": math.sqrt(1 / n + shift**2),
        "coverage": inside(shift),
        "interval_length": 2 * q * stats.chi.mean(df) / math.sqrt(df * n),
        "rejection_rate": 1 - inside(mu + shift),
    }
    risks = result.risks.set_index(["estimator", "loss"])
    assert result.as_expected
    for name in NAMES:
        plain, batched = risks.loc["plain", name], risks.loc["batched", name]
        assert plain.risk == pytest.approx(exact[name], abs=4 * plain.se)
        assert (batched.risk, batched.se) == pytest.approx((plain.risk, plain.se))


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_the_errors_match_the_scatter_between_runs_on_skewed_estimates(name):
    measure, runs, count = getattr(measures, name), 300, 1000
    data = np.random.default_rng(0).exponential(size=(runs, count, 4))
    losses = mark_of(measure, "twin")(t_fit(data), 1.0).astype(float)
    found = [summarise([row], Summary(mark_of(measure, "summary") or "mean")) for row in losses]
    ratio = np.mean([each.se for each in found]) / np.std([each.value for each in found], ddof=1)
    # The normal-theory error of the empirical SE would give 0.76.
    assert ratio == pytest.approx(1, abs=4 / math.sqrt(2 * runs))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.floats(-5, 5), st.floats(0.01, 5), st.floats(-5, 5), st.floats(0.5, 0.999))
def test_every_way_to_state_a_wald_interval_agrees(estimate, se, theta, confidence):
    low, high = stats.norm.interval(confidence, estimate, se)
    pvalue = 2 * stats.norm.sf(abs(estimate - theta) / se)
    wald, ends = SimpleNamespace(estimate=estimate, se=se), {"low": low, "high": high}
    test = {"significance": 1 - confidence, "null_value": theta}
    covered = float(low <= theta <= high)
    for each in (wald, ends):
        assert measures.coverage(each, theta, confidence=confidence) == covered
        assert measures.rejection_rate(each, None, **test) == 1 - covered
        length = measures.interval_length(each, theta, confidence=confidence)
        assert length == pytest.approx(high - low)
    assert measures.rejection_rate({"pvalue": pvalue}, None, **test) == 1 - covered


def test_scipy_results_serve_as_they_are():
    data = np.random.default_rng(0).normal(2, size=30)
    result = run_dict(
        grid={"n": [30]},
        replicates=20,
        theta=lambda: 2.0,
        estimators={"t": lambda data: stats.ttest_1samp(data, 0)},
        loss="measures.rejection_rate",
    )
    assert result.risks.risk.tolist() == [1]
    interval = stats.ttest_1samp(data, 0).confidence_interval()
    assert [measures.coverage(interval, theta) for theta in (data.mean(), 0)] == [1, 0]


def test_a_component_or_a_truth_picks_the_estimand():
    fit = {"estimate": np.array([1.0, 5.0]), "se": np.array([9.0, 0.1]), "df": 10}
    assert measures.bias(fit, [0, 4], component=1) == 1
    assert [measures.coverage(fit, [0, 4], component=j) for j in (0, 1)] == [1, 0]
    assert measures.bias(3.0, {"mean": 1}, truth=1.0) == 2


@pytest.mark.parametrize(
    ("measure", "estimate", "theta", "message"),
    [
        (measures.coverage, (1.0, 2.0), 0, "bare tuple"),
        (measures.coverage, [1.0, 2.0], 0, "bare list"),
        (measures.coverage, np.array([1.0, 2.0]), 0, "no 'se'"),
        (measures.bias, np.array([1.0, 2.0]), 0, "holds 2 numbers"),
        (measures.bias, 1.0, {"mean": 1}, "give the measure its `truth`"),
        (measures.coverage, {"low": 2, "high": 1}, 0, "lies above"),
        (measures.coverage, {"lower": 0, "high": 1}, 0, "Is 'lower' meant"),
        (measures.coverage, {"estimate": 0, "se": -1}, 0, "negative"),
        (measures.coverage, {"estimate": 0, "se": 1, "df": 0}, 0, "not positive"),
        (measures.rejection_rate, {"p_value": 0.5}, 0, "Is 'p_value' meant"),
        (measures.rejection_rate, {"pvalue": 2}, 0, "outside"),
        (measures.rejection_rate, 0.01, 0, "no 'pvalue'"),
        (measures.relative_bias, 1.0, 0, "truth is 0"),
    ],
)
def test_nothing_is_guessed(measure, estimate, theta, message):
    with pytest.raises((TypeError, ValueError), match=message):
        measure(estimate, theta)


@pytest.mark.parametrize("mark", [lambda function: function, simstudy.batched])
def test_a_missing_error_fails_its_replicate_and_is_not_counted_as_a_miss(mark):
    result = simstudy.run(
        {
            "replicates": 200,
            "theta": lambda: 0.0,
            "model": lambda theta, rng: rng.random(),
            "estimators": {
                "e": mark(lambda u: {"estimate": u, "se": np.where(u < 0.1, np.nan, 1)})
            },
            "losses": {"bias": "measures.bias", "coverage": "measures.coverage"},
        },
        jobs=1,
    )
    bias, coverage = result.risks.itertuples()
    assert bias.failures == 0
    assert coverage.failures == (result.losses(loss="bias").value < 0.1).sum() > 0
    assert coverage.risk == 1
    assert "'se' is NaN" in result.failures.message[0]
