import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simstudy
from simstudy import StudyError, fit_rates, performance
from tests.support import run_dict

SIZES = [10**k for k in range(2, 7)]


def summarised(risk, **columns):
    table = pd.DataFrame({"n": SIZES, "risk": [risk(n) for n in SIZES], **columns})
    return table.assign(se=table.risk / 100)


@pytest.mark.parametrize(
    ("risk", "verdict"),
    [
        (lambda n: 3 / n, "matches"),
        (lambda n: math.log(n) / n, "slower"),
        (lambda n: n**-1.2, "faster"),
    ],
)
def test_summarised_risks_get_the_slope_of_least_squares_and_a_verdict(risk, verdict):
    table = summarised(risk)
    [row] = fit_rates(table, along="n", rate="1/n").itertuples()
    assert row.slope == pytest.approx(stats.linregress(np.log(table.n), np.log(table.risk)).slope)
    assert row.slope_se == pytest.approx(0.01 / (math.log(10) * math.sqrt(10)))
    assert row.verdict == verdict


def test_a_column_in_the_rate_splits_the_series():
    table = pd.concat([summarised(lambda n, s=s: 2 * n ** (-s), s=s) for s in (0.5, 1)])
    rates = fit_rates(table, along="n", rate="n^(-s)", constant="4*s", fit="n >= 1e3")
    assert rates.theory.tolist() == pytest.approx([-0.5, -1])
    assert rates.constant_verdict.tolist() == ["matches", "below"]


@pytest.mark.parametrize("columns", [{"replicates": 20}, {"replicates": 500, "failures": 1}])
def test_few_or_failed_replicates_get_no_verdict(columns):
    rates = fit_rates(summarised(lambda n: 1 / n, **columns), along="n", rate="1/n")
    assert rates.verdict.tolist() == ["inconclusive"]


@pytest.mark.parametrize("summary", ["mean", {"quantile": 0.9}])
def test_a_runs_own_tables_give_its_own_rates(summary):
    estimators = {"mean": lambda data: data.mean(), "first": lambda data: data[0]}
    result = run_dict(estimators=estimators, rate="1/n", summary=summary, tolerance=0.3)
    claim = {"along": "n", "rate": "1/n", "by": "estimator", "tolerance": 0.3}
    columns = ["estimator", "slope", "slope_se", "theory", "verdict", "reason"]
    for rates in (
        fit_rates(result.risks, **claim),
        fit_rates(result.losses(), losses="value", summary=summary, **claim),
    ):
        pd.testing.assert_frame_equal(rates[columns], result.rates[columns])


def test_an_infinite_mean_gets_no_verdict_but_its_median_does():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"n": np.repeat(SIZES, 4000)})
    table["loss"] = rng.standard_cauchy(len(table)) ** 2 / table.n
    claim = {"along": "n", "rate": "1/n", "losses": "loss"}
    assert "one replicate holds" in fit_rates(table, **claim).reason[0]
    assert fit_rates(table, summary="median", **claim).verdict[0] == "matches"


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t, {"along": "m"}, "'m' is text"),
        (lambda t: t, {"rate": "1/N"}, "unknown variable 'N'"),
        (lambda t: t.drop(columns="se"), {}, "no column 'se'"),
        (lambda t: t.assign(se=np.nan), {}, "'se' is nan at n=100"),
        (lambda t: t.assign(risk="high"), {}, "must hold numbers"),
        (lambda t: t.iloc[:0], {}, "no rows"),
        (lambda t: pd.concat([t, t]), {}, "2 rows lie at n=100"),
        (lambda t: pd.concat([t.assign(m=m) for m in "aabb"]), {"losses": "risk"}, "'m' splits"),
    ],
)
def test_a_table_that_cannot_be_judged_is_refused(change, options, message):
    with pytest.raises(StudyError, match=message):
        fit_rates(change(summarised(lambda n: 1 / n)), **{"along": "n"} | options)


def two_methods(rng, count):
    """Both are normal about 2.3. The second has half the variance, and overstates its error."""
    first, other = rng.standard_normal((2, count))
    se = np.sqrt(rng.chisquare(10, count) / 10)
    methods = {"one": first, "two": (first + other) / 2}
    return pd.concat(
        pd.DataFrame({"estimator": name, "replicate": range(count), "estimate": 2.3 + z, "se": se})
        for name, z in methods.items()
    )


@pytest.mark.slow
def test_the_measures_across_replicates_have_their_closed_forms_and_honest_errors():
    rng, runs = np.random.default_rng(1), 150
    tables = [two_methods(rng, 400).assign(run=run) for run in range(runs)]
    found = performance(
        pd.concat(tables).sample(frac=1, random_state=0), 2, by="run", baseline="one"
    )
    exact = {
        "precision_gain_percent": 100,
        "model_se_error_percent": 100 * (math.sqrt(2) - 1),
        "empirical_se": math.sqrt(0.5),
        "bias_eliminated_coverage": 1 - 2 * stats.t.sf(1.96 * math.sqrt(2), 10),
    }
    for measure, value in exact.items():
        rows = found[(found.estimator == "two") & (found.measure == measure)]
        assert rows.value.mean() == pytest.approx(value, abs=4 * stats.sem(rows.value))
        assert rows.se.mean() / rows.value.std() == pytest.approx(1, abs=4 / math.sqrt(2 * runs))


def test_a_replicate_without_its_error_is_counted_and_left_out_of_every_measure():
    table = pd.DataFrame({"estimate": [1, 2, 3, 6, 50], "se": [1, 1, 1, 1, None], "true": 2})
    found = performance(table, "true").set_index("measure")
    assert set(found.failures) == {1}
    assert found.loc["bias", ["value", "se"]].tolist() == pytest.approx([1, 1.0801], abs=5e-5)
    assert found.loc["empirical_se", "se"] == pytest.approx(math.sqrt(14 / 3 / 6))
    assert found.loc["coverage", "se"] == pytest.approx(0.2165, abs=5e-5)


def test_a_runs_estimates_give_the_measures_of_the_run():
    recorded = {field: {"use": "measures.reported", "field": field} for field in ("estimate", "se")}
    result = simstudy.run(
        {
            "grid": {"n": [8, 16]},
            "replicates": 100,
            "theta": lambda: 1.0,
            "model": lambda theta, rng, n: theta + rng.standard_normal(n),
            "estimators": {"mean": lambda x: {"estimate": x.mean(), "se": stats.sem(x) / 2}},
            "losses": recorded | {"covers": "measures.coverage"},
        },
        jobs=1,
    )
    found = performance(result.estimates(), 1, by="n").query("measure == 'coverage'")
    assert found.value.tolist() == pytest.approx(
        result.risks.query("loss == 'covers'").risk.tolist()
    )


def test_a_zip_plot_turns_colour_at_the_coverage():
    table = two_methods(np.random.default_rng(2), 200)
    figure = simstudy.zip_plot(table, 2)
    for axes, (_, rows) in zip(figure.axes, table.groupby("estimator"), strict=True):
        ends = np.array(axes.collections[0].get_segments())[:, :, 0]
        misses = (ends[:, 0] > 0) | (ends[:, 1] < 0)
        assert misses.tolist() == sorted(abs(rows.estimate - 2) > 1.959964 * rows.se)
        assert (axes.collections[0].get_colors()[:, 0] > 0.5).tolist() == misses.tolist()


def test_a_nested_loop_plot_orders_the_settings_as_the_loops_do():
    rows = [(a, b, "e", 10 * i + b) for b in (1, 2) for i, a in enumerate(["x", "$y^$"])]
    table = pd.DataFrame(rows, columns=["a", "b", "estimator", "risk"])
    figure = simstudy.nested_loop_plot(table, by=["a", "b"])
    figure.canvas.draw()
    assert figure.axes[0].patches[0].get_data().values.tolist() == [1, 2, 11, 12]
    with pytest.raises(StudyError, match="one row per setting"):
        simstudy.nested_loop_plot(table, by="a")


def test_an_agreement_plot_pairs_the_replicates_that_both_completed():
    rows = [("$a^$", r, v) for r, v in enumerate([1, 2, np.nan, 4])]
    rows += [("b", r, v) for r, v in [(3, 7), (2, 5), (1, 4), (0, 2)]]
    table = pd.DataFrame(rows, columns=["estimator", "replicate", "estimate"])
    figure = simstudy.agreement_plot(table)
    figure.canvas.draw()
    _, scatter, differences = figure.axes
    assert scatter.lines[0].get_xydata().tolist() == [[1, 2], [2, 4], [4, 7]]
    assert differences.lines[0].get_xydata().tolist() == [[1.5, 1], [3, 2], [5.5, 3]]
    limits = [line.get_ydata()[0] for line in differences.lines[1:4]]
    assert limits == pytest.approx([0.04, 2, 3.96])
    assert simstudy.agreement_plot(table, baseline="b").axes[1].get_xlabel() == "b"
    with pytest.raises(StudyError, match="1 to 8 pairs, not 0"):
        simstudy.agreement_plot(table[table.estimator == "b"])
    with pytest.raises(StudyError, match="no column 'se'"):
        simstudy.agreement_plot(table, field="se")
