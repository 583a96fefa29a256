"""Bounds and sums, in a config and in `fit_rates`, and points that share their replicates."""

import json

import jsonschema
import numpy as np
import pandas as pd
import pytest

import simstudy
from simstudy import StudyError, fit_rates
from simstudy._report.page import render
from simstudy.config.schema import schema_text
from tests.support import run_dict

N = np.geomspace(100, 1e6, 9).round()
SUM = ["n^(-2)", "1/n"]


def judged(risk, rate, seed=0, noise=0.02, **options):
    risks = risk(N) * (1 + noise * np.random.default_rng(seed).standard_normal(len(N)))
    table = pd.DataFrame({"n": N, "risk": risks, "se": noise * risks})
    return next(fit_rates(table, along="n", rate=rate, **options).itertuples())


@pytest.mark.parametrize(
    ("power", "bound", "verdict", "words"),
    [
        (-1, "at_most", "holds", "is tight"),
        (-1.3, "at_most", "holds", "not tight"),
        (-0.8, "at_most", "violated", "n^0.2"),
        (-1, "at_least", "holds", "is tight"),
        (-0.8, "at_least", "holds", "not tight"),
        (-1.3, "at_least", "violated", "n^-0.3"),
    ],
)
def test_a_bound_fails_on_one_side_only(power, bound, verdict, words):
    row = judged(lambda n: n**power, {bound: "1/n"})
    assert row.verdict == verdict
    assert words in row.reason


def test_a_lost_logarithm_violates_a_bound():
    assert judged(lambda n: np.log(n) / n, {"at_most": "1/n"}).verdict == "violated"


@pytest.mark.parametrize(("constant", "verdict"), [(3, "holds"), (2, "holds"), (1.5, "violated")])
def test_the_constant_of_a_bound_has_one_side_too(constant, verdict):
    row = judged(lambda n: 2 / n, {"at_most": "1/n"}, noise=0.005, constant=constant)
    assert row.constant_verdict == verdict


@pytest.mark.slow
@pytest.mark.parametrize(
    ("risk", "rate", "verdict"),
    [
        (lambda n: 900 / n**2 + 0.5 / n, SUM, "matches"),
        (lambda n: 0.5 / n, SUM, "matches"),
        (lambda n: 900 / n**2 + 0.1 * n**-0.8, SUM, "slower"),
        (lambda n: 900 / n**2 + 3 * n**-1.2, SUM, "faster"),
        (lambda n: n**-2.5, SUM, "faster"),
        (lambda n: n**-2.0, SUM, "inconclusive"),
        (lambda n: 900 / n**2 + 0.5 / n, {"at_most": SUM}, "holds"),
        (lambda n: n**-2.0, {"at_most": SUM}, "holds"),
        (lambda n: n**-1.5, {"at_most": SUM}, "holds"),
        (lambda n: 900 / n**2 + 0.1 * n**-0.8, {"at_most": SUM}, "violated"),
    ],
)
def test_a_sum_has_free_constants_but_not_free_exponents(risk, rate, verdict):
    assert [judged(risk, rate, seed).verdict for seed in range(10)].count(verdict) >= 9


def test_a_sum_reports_its_constants_and_a_term_that_is_not_there():
    text = judged(lambda n: 900 / n**2 + 0.5 / n, SUM, noise=0).verdict_text
    assert "900 for n^(-2) (0% to 95% of the sum) and 0.5 for 1/n (5% to 100%" in text
    assert "the leading term 1/n has no part" in judged(lambda n: n**-2.0, SUM).reason


def test_a_joint_sum_needs_each_leading_term():
    table = pd.DataFrame([(n, k) for n in N for k in (10, 30, 90)], columns=["n", "k"])

    def verdicts(risk):
        risks = table.assign(risk=table.eval(risk), se=0.02 * table.eval(risk))
        return fit_rates(risks, along=["n", "k"], rate=["(k/n)^2", "1/n"]).verdict.tolist()

    assert verdicts("(k/n)**2 + 2/n") == ["matches", "matches"]
    assert verdicts("k**3/n**2/30 + 2/n")[1] == "slower"


@simstudy.batched
def biased_mean(theta, rng, size, n):
    return theta + 20 / n + rng.standard_normal(size) / n**0.5


def run(rate, **estimators):
    return run_dict(
        grid={"n": {"from": 50, "to": 1e5, "points": 7}},
        model=biased_mean,
        estimators=estimators or {"mean": simstudy.batched(lambda data: data)},
        replicates=4000,
        rate=rate,
    )


def test_a_run_tables_and_draws_the_fitted_sum():
    result = run(SUM)
    assert result.as_expected
    n = result.risks.n
    assert result.risks.rate.tolist() == pytest.approx((400 / n**2 + 1 / n).tolist(), rel=0.05)
    assert any("fitted" in text.get_text() for text in result.figure().legends[0].texts)


@pytest.mark.slow
@pytest.mark.parametrize("expect", ["violated", "miss", "slower"])
def test_a_bound_is_expected_to_hold_and_its_control_to_violate_it(expect):
    stuck = {"use": simstudy.batched(lambda data: data + 1), "expect": expect}
    result = run({"at_most": "n^(-1/2)"}, mean=simstudy.batched(lambda data: data), stuck=stuck)
    assert result.rates.verdict.tolist() == ["holds", "violated"]
    assert result.as_expected
    assert "violates the bound of at most" in render(result.records, {})
    assert not run({"at_most": "n^(-1/2)"}, stuck=stuck["use"]).as_expected


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"rate": {"at_mots": "1/n"}}, "Did you mean 'at_most'"),
        ({"rate": {"at_most": "1/n", "at_least": "1/n"}}, "give one of"),
        ({"rate": ["1/n", "1/n"]}, "repeated"),
        ({"rate": ["1/n", "-1/n^2"]}, "must be positive"),
        ({"rate": {"at_most": ["1/n", "1/m"]}}, "unknown variable 'm'"),
        ({"rate": SUM, "constant": 1}, "free constants"),
        (
            {"rate": {"at_most": "1/n"}, "estimators": {"a": {"use": np.mean, "expect": "faster"}}},
            "expect `holds`",
        ),
    ],
)
def test_a_claim_that_makes_no_sense_is_refused(keys, message):
    with pytest.raises(StudyError, match=message):
        run_dict(**keys)


@pytest.mark.parametrize("rate", ["1/n", SUM, {"at_least": "1/n"}, {"at_most": SUM}])
def test_the_schema_knows_each_form(rate):
    config = {"theta": "f", "estimators": {}, "rate": rate, "settle": {"up_to": 1e6}}
    jsonschema.validate(config, json.loads(schema_text()))


@pytest.mark.slow
def test_the_interval_covers_on_running_means_in_a_run_and_in_a_table():
    """The risk is 1/t exactly. Taken as independent, the points would cover 99 times in 100."""

    @simstudy.batched
    def increments(theta, rng, size):
        return theta + rng.standard_normal((size, 27))

    @simstudy.batched
    def running_means(data, t):
        return [data[:, :each].mean(axis=1) for each in t]

    result = run_dict(
        grid={"repeat": list(range(1000))},
        within={"t": [12, 18, 27]},
        along="t",
        model=increments,
        estimators={"mean": running_means},
        replicates=200,
    )
    from_table = fit_rates(result.losses(), losses="value", along="t", by="repeat")
    unpaired = fit_rates(result.risks, along="t", by="repeat")

    def coverage(rates):
        assert len(rates) == 1000
        return ((rates.slope_low <= -1) & (rates.slope_high >= -1)).mean()

    assert 0.93 <= coverage(result.rates) <= 0.97
    assert 0.93 <= coverage(from_table) <= 0.97
    assert coverage(unpaired) > 0.98


def test_the_verdict_uses_the_covariance_of_a_curve():
    """A factor that all points of a replicate share moves no slope, however wild it is."""
    factors = np.random.default_rng(0).exponential(size=30)
    rows = [(t, r, factor / t) for t in (10, 20, 40, 80) for r, factor in enumerate(factors)]
    table = pd.DataFrame(rows, columns=["t", "replicate", "loss"])
    claim = {"along": "t", "losses": "loss", "rate": "1/t"}
    assert fit_rates(table, **claim).verdict[0] == "matches"
    assert fit_rates(table.drop(columns="replicate"), **claim).verdict_cause[0] == "noise"


@pytest.mark.slow
def test_a_bound_is_drawn_above_the_risks_that_keep_it():
    result = run({"at_most": "n^(-1/2)"})
    [bound] = [line for line in result.figure().axes[0].lines if line.get_color() == "black"]
    assert (bound.get_ydata() / result.risks.risk).min() == pytest.approx(1)


def test_a_logarithmic_axis_is_drawn_against_n_and_read_as_a_power_of_the_logarithm():
    result = run_dict(
        grid={"n": {"from": 1e3, "to": 1e12, "points": 10}},
        model=lambda theta, rng, n: theta + (np.log(float(n)) / n) ** 0.5 * rng.uniform(1, 1.01),
        estimators={"own": lambda data: data},
        rate="log(n)/n",
        along="log(n)",
    )
    assert result.rates.slope[0] == pytest.approx(-14.0, abs=0.05)
    assert "n^-1.00 (log n)^1.00, against log(n)/n" in " ".join(repr(result).split())
    figure = result.figure()
    assert figure.axes[1].get_xlabel() == "$n$"
    assert "14.0" not in repr(result) + "".join(t.get_text() for t in figure.legends[0].texts)
