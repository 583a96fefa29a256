"""`performance` and the plots, on tables as users have them."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simstudy
from simstudy import StudyError, performance

pytestmark = pytest.mark.filterwarnings("error")

ERRORS = stats.norm.ppf((np.arange(200) + 0.5) / 200)  # Exactly 95% lie within 1.96.
SHUFFLED = np.random.default_rng(0).permutation(ERRORS)
NAMES = {"estimate": "b", "se": "std", "estimator": "method", "replicate": "dataset"}


def methods():
    """The first is unbiased for 0.5, and the second has bias 1 and a quarter of the variance."""
    return pd.concat(
        pd.DataFrame({"dataset": range(200), "method": name, "b": b, "std": 1.0})
        for name, b in {"wide": 0.5 + SHUFFLED, "tight": 1.5 + SHUFFLED / 2}.items()
    )


def values(found, measure):
    return found[found.measure == measure].value.tolist()


def as_polars(table):
    return pytest.importorskip("polars").DataFrame(table.to_dict("list"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "form", [lambda t: t, as_polars, lambda t: t.set_index(["method", "dataset"])]
)
def test_columns_may_have_any_name_in_any_kind_of_table(form):
    table = form(methods())
    found = performance(table, 0.5, **NAMES)
    assert found.method.unique().tolist() == ["wide", "tight"]
    assert values(found, "bias") == pytest.approx([0, 1])
    assert values(found, "precision_gain_percent") == pytest.approx([0, 300])
    assert "coverage 0.950" in simstudy.zip_plot(table, 0.5, **NAMES).axes[0].get_xlabel()
    assert simstudy.agreement_plot(table, **NAMES).axes[1].get_ylabel() == "tight"
    bias = form(found[found.measure == "bias"].assign(dataset=1))
    loops = simstudy.nested_loop_plot(bias, by="measure", value="value", estimator="method")
    assert loops.axes[0].patches[1].get_data().values == pytest.approx([1])


def test_a_null_in_a_polars_table_is_a_failure():
    table = pytest.importorskip("polars").DataFrame({"estimate": [1, None, 3]})
    found = performance(table.lazy(), 1)
    assert (values(found, "bias"), set(found.failures)) == ([1], {1})


def test_extra_columns_are_ignored():
    rng = np.random.default_rng(1)
    table = methods().assign(
        converged=rng.random(400) < 0.5,
        bandwidth=rng.choice([0.1, 0.2, np.nan], 400),
        path=[[k] for k in range(400)],
    )
    expected = performance(methods(), 0.5, **NAMES)
    pd.testing.assert_frame_equal(performance(table, 0.5, **NAMES), expected)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t, {"replicate": "dataset"}, "repeated.*'method'"),
        (lambda t: t, {}, "'method' splits"),
        (lambda t: t.sample(frac=1, random_state=0), {}, "'method' splits"),
        (lambda t: t.iloc[7:].drop(columns="dataset"), {}, "'method' splits"),
        (lambda t: t.assign(replicate=range(400)).drop(columns="dataset"), {}, "'method' splits"),
        (lambda t: t[["b"]].assign(df=[3, 30] * 200), {}, "'df' splits"),
    ],
)
def test_methods_and_settings_are_never_pooled(change, options, message):
    with pytest.raises(StudyError, match=message):
        performance(change(methods()), 0.5, estimate="b", **options)


def test_a_column_that_may_be_a_setting_is_pooled_with_a_warning():
    table = pd.DataFrame({"estimate": SHUFFLED, "large": SHUFFLED > 1})
    with pytest.warns(UserWarning, match="pooled over the column 'large'"):
        assert values(performance(table, 0), "bias") == pytest.approx([0])


def test_a_setting_named_df_is_not_a_field():
    table = pd.concat(pd.DataFrame({"df": df, "estimate": ERRORS, "se": 1.0}) for df in (3, 30))
    assert values(performance(table, 0, by="df"), "coverage") == [0.95, 0.95]
    with pytest.raises(StudyError, match="'df' is in `by`"):
        performance(table, 0, by="df", df="df")
    with pytest.raises(StudyError, match="'se' of its own"):
        performance(table, 0, by=["df", "se"])


def test_a_table_of_a_run_is_split_by_estimand_and_has_its_own_df():
    table = pd.concat(
        pd.DataFrame(
            {"df": df, "estimand": name, "estimator": "e", "replicate": range(200)}
            | {"estimate": truth + SHUFFLED, "se": 1.0, "df_": 10, "truth": truth}
        )
        for df in (3, 30)
        for name, truth in {"A": 1.0, "B": 5.0}.items()
    )
    found = performance(table, "truth", by="df")
    assert list(found.columns[:3]) == ["df", "estimand", "estimator"]
    assert values(found, "bias") == pytest.approx([0] * 4)
    assert values(found, "coverage") == [np.mean(abs(ERRORS) <= stats.t.ppf(0.975, 10))] * 4


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({}, 'as in estimate="b"'),
        ({"se": 1.0}, 'as in estimate="b"'),
        ({"se": 1.0, "pvalue": 0.5}, "no estimates"),
        ({"low": ERRORS - 1, "high": ERRORS + 1}, "'b' seems to hold the estimates"),
        ({"estimate": ERRORS, "low": ERRORS - 1, "upper": ERRORS + 1}, "both ends"),
    ],
)
def test_a_field_under_another_name_is_asked_for(columns, message):
    with pytest.raises(StudyError, match=message):
        performance(pd.DataFrame({"b": ERRORS, **columns}), 0)


def test_a_table_of_tests_needs_no_estimates():
    table = pd.DataFrame({"pvalue": 2 * stats.norm.sf(abs(ERRORS)), "z": ERRORS})
    assert values(performance(table, 0, estimate=None), "rejection_rate") == [0.05]
    with pytest.warns(UserWarning, match="no estimates"):
        performance(table, 0)
    with pytest.raises(StudyError, match="Did you mean 'pvalue'"):
        performance(table, 0, p_value="z")


@pytest.mark.slow
@pytest.mark.parametrize(("column", "value"), [("b", np.nan), ("b", np.inf), ("std", np.nan)])
def test_a_cell_that_failed_throughout_is_reported_as_missing(column, value):
    table = pd.concat([methods().assign(n=n) for n in (4, 30)], ignore_index=True)
    table.loc[(table.n == 4) & (table.method == "tight"), column] = value
    found = performance(table, 0.5, by="n", **NAMES)
    dead, alive = (found[(found.n == n) & (found.method == "tight")] for n in (4, 30))
    assert dead.measure.tolist() == alive.measure.tolist()
    assert dead[["value", "se"]].isna().all(axis=None)
    assert (set(dead.failures), set(alive.failures)) == ({200}, {0})
    assert values(found, "bias") == pytest.approx([0, np.nan, 0, 1], nan_ok=True)
    zipped = simstudy.zip_plot(table, 0.5, by="n", **NAMES)
    assert zipped.axes[1].texts[0].get_text() == "200 of 200 failed"
    agreement = simstudy.agreement_plot(table, by="n", **NAMES)
    assert bool(agreement.axes[1].texts) == (column == "b")


def test_the_users_error_settings_change_nothing():
    table = methods().assign(b=lambda t: t.b * 1e-170, std=1e-170)
    expected = performance(table, 0, **NAMES)
    with np.errstate(all="raise"), pd.option_context("display.max_rows", 1):
        pd.testing.assert_frame_equal(performance(table, 0, **NAMES), expected)
        assert len(simstudy.zip_plot(table, 0, **NAMES).axes) == 2
