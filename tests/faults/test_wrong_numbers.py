"""A run must give the right number, or stop and name the cause."""

import contextlib

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simstudy
from tests.faults.common import approx, near, run, study, table, unless_refused

pytestmark = pytest.mark.slow


def test_wrapper_of_a_built_in_loss(tmp_path):
    """The user wraps squared_error with functools.wraps, to divide it by the dimension."""
    code = """
        import functools
        from simstudy.losses import squared_error
        @functools.wraps(squared_error)
        def per_entry(estimate, theta): return squared_error(estimate, theta) / len(theta)
    """
    keys = {"theta": {"use": "sequence.constant", "value": 0}, "model": "sequence.gaussian"}
    keep_all = {"use": "sequence.soft_threshold", "threshold": 0}
    study(tmp_path, code, keep_all, "mine.py:per_entry", **keys)
    assert run(tmp_path).risk() == near(1, 0.12)  # The variance of the noise.


def test_shortcut_that_lacks_a_parameter_of_the_model(tmp_path):
    """The user adds a noise level to the model, and forgets the shortcut declared for it."""
    code = """
        import simstudy
        def noisy(theta, rng, n, sigma): return rng.normal(theta, sigma, n)
        @simstudy.shortcut(model=noisy, estimator=average)
        def law_of_mean(theta, n):
            return simstudy.Sampler(lambda rng, size: rng.normal(theta, n**-0.5, size))
    """
    keys = {"variables": {}, "grid": {"n": [10, 100], "sigma": [1, 3]}, "replicates": 2000}
    study(tmp_path, code, model="mine.py:noisy", loss="squared_error", **keys)
    done = run(tmp_path)
    assert done.stopped("law_of_mean") or done.risk(n=100, sigma=3) == approx(0.09, rel=0.16)


def test_shortcut_that_lacks_a_parameter_growing_with_n(tmp_path):
    """The noise level that the user's shortcut ignores grows with n, so the rate is not 1/n."""
    code = """
        import simstudy
        def noisy(theta, rng, n, sigma): return rng.normal(theta, sigma, n)
        @simstudy.shortcut(model=noisy, estimator=average)
        def law_of_mean(theta, n):
            return simstudy.Sampler(lambda rng, size: rng.normal(theta, n**-0.5, size))
    """
    keys = {"variables": {"sigma": "(n/10)^0.25"}, "grid": {"n": [10, 100, 1000]}, "rate": "1/n"}
    study(tmp_path, code, model="mine.py:noisy", loss="squared_error", replicates=2000, **keys)
    if not (done := run(tmp_path)).stopped("law_of_mean"):
        assert done.risk(n=1000) == approx(10 / 1000, rel=0.16)
        assert table(done.out / "rates.csv")[0]["verdict"] == "slower"


def test_variable_mean_fills_a_parameter_of_numpy_std(tmp_path):
    """The estimator is numpy:std, and the model has a variable named mean."""
    code = "def centred(theta, rng, n, mean): return rng.normal(mean, theta, n)"
    keys = {"variables": {"n": 2, "mean": 3}, "replicates": 1000}
    study(tmp_path, code, model="mine.py:centred", estimator="numpy:std", **keys)
    done = run(tmp_path)  # The sd of two draws is |x - y| / 2, with mean 1 / sqrt(pi).
    assert done.stopped("mean", "std") or done.risk() == near(np.pi**-0.5 - 1)


def test_variable_points_fills_a_built_in_quadrature(tmp_path):
    """The user calls the sample size `points`, which is also the built-in loss's count of nodes."""
    code = """
        def parabola(): return lambda x: x**2
        def zero(data): return lambda x: 0 * x
    """
    model = {"use": "regression.fixed_design", "n": "points"}
    keys = {"theta": "mine.py:parabola", "model": model, "variables": {"points": 3}}
    study(tmp_path, code, "mine.py:zero", "regression.integrated_squared_error", **keys)
    done = run(tmp_path)
    assert done.stopped("points") or done.risk() == approx(1 / 5, rel=1e-3)


def test_word_on_an_axis_is_also_a_variable(tmp_path):
    """An axis lists the methods median and trim, and a variable trim holds the share to cut."""
    code = """
        def by_method(data, method, trim):
            return {"median": 2.0, "trim": 3.0 + trim}.get(method, 1.0)
    """
    keys = {"variables": {"n": 20, "trim": 0.25}, "grid": {"method": ["median", "trim"]}}
    study(tmp_path, code, estimator="mine.py:by_method", **keys)
    done = run(tmp_path)
    assert done.stopped("trim") or done.risk(method="trim") == approx(2.25)


def test_noise_level_given_to_the_built_in_model_alone(tmp_path):
    """The user sets sigma in the model's block, while the built-in estimator defaults to 1."""
    theta = {"use": "sequence.constant", "value": 0.5}
    model = {"use": "sequence.gaussian", "sigma": 0.1}
    keys = {"theta": theta, "model": model, "variables": {"n": 100}}
    study(tmp_path, "", "sequence.mean_square", "sequence.loss_for_mean_square", **keys)
    done = run(tmp_path)  # The variance is (4 theta^2 sigma^2 + 2 sigma^4) / n.
    assert done.stopped("sigma") or done.risk() == approx(1.02e-4, rel=0.5)


def test_component_of_series_in_another_order(tmp_path):
    """An exact estimator returns a Series whose labels are in another order than theta's."""
    code = """
        import pandas as pd
        def effects(): return pd.Series({"ATE": 0.3, "X1": 1.0})
        def noise(theta, rng): return rng.normal()
        def exact(data): return {"estimate": pd.Series({"X1": 1.0, "ATE": 0.3})}
    """
    keys = {"theta": "mine.py:effects", "model": "mine.py:noise", "variables": {}}
    study(tmp_path, code, "mine.py:exact", {"use": "measures.bias", "component": 0}, **keys)
    assert run(tmp_path).risk() == approx(0)


def test_component_of_series_with_an_extra_label(tmp_path):
    """An exact estimator reports an intercept first, which theta does not have."""
    code = """
        import pandas as pd
        def effects(): return pd.Series({"ATE": 0.3, "X1": 1.0})
        def noise(theta, rng): return rng.normal()
        def with_const(data): return {"estimate": pd.Series({"const": 5.0, "ATE": 0.3, "X1": 1.0})}
    """
    keys = {"theta": "mine.py:effects", "model": "mine.py:noise", "variables": {}}
    study(tmp_path, code, "mine.py:with_const", {"use": "measures.bias", "component": 0}, **keys)
    done = run(tmp_path)
    assert done.stopped("const", "component", "with_const") or done.risk() == approx(0)


def test_masked_estimate(tmp_path):
    """A complete-case mean is numpy.ma.masked in the one replicate in 8 with no observed value."""
    code = """
        def ten(): return 10.0
        def with_gaps(theta, rng):
            return np.ma.array(rng.normal(theta, 1, 3), mask=rng.random(3) < 0.5)
    """
    keys = {"theta": "mine.py:ten", "model": "mine.py:with_gaps", "variables": {}}
    study(tmp_path, code, replicates=800, **keys)
    done = run(tmp_path)
    if done.rows or not done.stopped("average"):
        assert float(done.row()["risk"]) == near(0, 0.16)
        assert int(done.row()["failures"]) == near(100, 47)


def test_density_loss_for_a_function_off_the_unit_interval(tmp_path):
    """Theta is the N(5, 1) density as a function, scored by the built-in integrated error."""
    code = """
        def bell(): return lambda x: np.exp(-((x - 5) ** 2) / 2) / np.sqrt(2 * np.pi)
        def around_five(theta, rng, n): return rng.normal(5, 1, n)
    """
    keys = {"theta": "mine.py:bell", "model": "mine.py:around_five", "replicates": 50}
    kde = {"use": "density.kde", "h": 1}
    study(tmp_path, code, kde, "density.integrated_squared_error", variables={"n": 400}, **keys)
    mise = (1 / 400 + (1 - 1 / 400) / 2**0.5 - 2 / 1.5**0.5 + 1) / (2 * np.pi**0.5)  # Fryer, 1976.
    done = run(tmp_path)
    assert done.stopped("bell", "integrated_squared_error") or done.risk() == approx(mise, rel=0.15)


def test_regression_loss_for_a_design_off_the_unit_interval(tmp_path):
    """The user's design covers [-1, 1], and the estimate is wrong only left of 0."""
    code = """
        def step(): return lambda x: np.where(x < 0, 2.0, 0.0)
        def wide_design(theta, rng, n):
            x = rng.uniform(-1, 1, n)
            return x, theta(x) + rng.normal(size=n)
        def zero(data): return lambda x: 0 * x
    """
    keys = {"theta": "mine.py:step", "model": "mine.py:wide_design", "variables": {"n": 500}}
    study(tmp_path, code, "mine.py:zero", "regression.integrated_squared_error", **keys)
    if not (done := run(tmp_path)).stopped("wide_design", "integrated_squared_error"):
        assert done.risk() in (approx(4, rel=0.05), approx(2, rel=0.05))  # Integral or mean.


def test_projection_for_a_design_off_the_unit_interval(tmp_path):
    """The user gives the built-in projection a design on [-1, 1], and scores it at 1/2."""
    code = """
        def step(): return lambda x: np.where(x < 0, 2.0, 0.0)
        def wide_design(theta, rng, n):
            x = rng.uniform(-1, 1, n)
            return x, theta(x) + 0.1 * rng.normal(size=n)
    """
    keys = {"theta": "mine.py:step", "model": "mine.py:wide_design", "variables": {"n": 2000}}
    loss = {"use": "regression.squared_error_at", "x0": 0.5}
    study(tmp_path, code, {"use": "regression.projection", "m": 5}, loss, replicates=50, **keys)
    done = run(tmp_path)
    assert done.stopped("wide_design", "projection") or done.risk() == near(0, 0.1)


def test_integrated_error_of_a_fast_wave(tmp_path):
    """Theta is sin(2 pi 512 x) and the estimate is 0, so the integrated squared error is 1/2."""
    code = """
        def fast_wave(): return lambda x: np.sin(2 * np.pi * 512 * x)
        def zero(data): return lambda x: 0 * x
    """
    keys = {"theta": "mine.py:fast_wave", "model": "regression.fixed_design", "replicates": 20}
    loss = "regression.integrated_squared_error"
    study(tmp_path, code, "mine.py:zero", loss, variables={"n": 8192}, **keys)
    done = run(tmp_path)
    assert done.stopped("points", "integrated_squared_error") or done.risk() == near(0.5, 0.01)


def test_worst_case_of_coverage(tmp_path):
    """The user asks for the worst coverage of Wald's interval over four proportions."""
    code = """
        def proportion(p): return p
        def count(theta, rng, n): return rng.binomial(n, theta) / n
        def wald(data, n): return {"estimate": data, "se": np.sqrt(data * (1 - data) / n)}
    """
    theta = {"use": "mine.py:proportion", "worst_over": {"p": [0.01, 0.1, 0.3, 0.5]}}
    keys = {"theta": theta, "model": "mine.py:count", "variables": {"n": 50}, "replicates": 2000}
    study(tmp_path, code, "mine.py:wald", "measures.coverage", **keys)
    share = np.arange(51) / 50
    covers = abs(share - 0.01) <= 1.96 * np.sqrt(share * (1 - share) / 50)
    assert run(tmp_path).risk() == near(stats.binom.pmf(range(51), 50, 0.01) @ covers, 0.055)


def test_worst_case_of_power(tmp_path):
    """The user asks for the worst power of a z test over three alternatives."""
    code = """
        def alternative(effect): return effect
        def z_test(data): return {"estimate": data.mean(), "se": len(data) ** -0.5}
    """
    theta = {"use": "mine.py:alternative", "worst_over": {"effect": [0.2, 0.5, 1.5]}}
    keys = {"theta": theta, "variables": {"n": 25}, "replicates": 2000}
    study(tmp_path, code, "mine.py:z_test", "measures.rejection_rate", **keys)
    power = stats.norm.sf(1.96 - 1) + stats.norm.cdf(-1.96 - 1)
    done = run(tmp_path)  # The worst size would be the highest rate, so the run may ask which.
    assert done.stopped("worst_over", "worst") or done.risk() == near(power, 0.045)


def test_search_finds_the_worst_spike_for_lepski(tmp_path):
    """The user searches an interval for the spike position at which Lepski's rule does worst."""
    code = """
        def lepski(data, sigma):
            cuts = np.unique(np.round(np.geomspace(1, len(data), 25)).astype(int))
            energy = np.concatenate([[0], np.cumsum(data**2)])
            for i, cut in enumerate(cuts):
                if np.all(energy[cuts[i:]] - energy[cut] <= 2 * sigma**2 * cuts[i:]): break
            return data * (np.arange(len(data)) < cut)
    """
    search = {"position": {"between": [1, 256], "whole": True, "scale": "log"}}
    theta = {"use": "sequence.sobolev_spike", "worst_over": search}
    keys = {"theta": theta, "model": "sequence.gaussian", "grid": {"n": [4096], "s": [0.5]}}
    keys["variables"] = {"M": 1, "sigma": "1/sqrt(n)", "length": "n/2"}
    study(tmp_path, code, "mine.py:lepski", "sequence.squared_distance", **keys)
    # A plain NumPy loop over all 256 positions peaks at 47, where 4000 replicates give 0.0258.
    assert run(tmp_path).risk() == approx(0.0258, rel=0.1)


def test_label_of_a_quantile_that_varies_along_the_grid(tmp_path):
    """The user reports the 1 - delta quantile of the error, with delta on the grid."""
    keys = {"grid": {"delta": [0.1, 0.01]}, "summary": {"quantile": "1 - delta"}}
    study(tmp_path, loss="absolute_error", replicates=4000, **keys)
    done = run(tmp_path)
    assert done.risk(delta=0.01) == near(stats.norm.ppf(0.995) / 20**0.5, 0.07)
    for text in (done.output, simstudy.load(done.out).latex()):
        assert ("0.9 quantile" in text) == ("0.99 quantile" in text), "one level labels both rows"


def test_performance_with_a_design_factor_named_df():
    """The user summarises a table in which df is the noise's degrees of freedom, a `by` column."""
    errors = stats.norm.ppf((np.arange(200) + 0.5) / 200)  # Exactly 95% lie within 1.96.
    rows = pd.concat(pd.DataFrame({"df": df, "estimate": errors, "se": 1.0}) for df in (3, 30))
    found = unless_refused(lambda: simstudy.performance(rows, truth=0.0, by="df"), "df")
    if found is not None:
        assert found[found.measure == "coverage"].value.tolist() == approx([0.95, 0.95])


def test_performance_with_the_estimates_under_another_name():
    """The user summarises a table from R, whose columns are b and se."""
    rows = pd.DataFrame({"dataset": range(4), "method": "CC", "b": [0.4, 0.5, 0.7, 0.8], "se": 0.1})
    found = unless_refused(lambda: simstudy.performance(rows, truth=0.5, by="method"), "estimate")
    if found is not None:
        assert len(found), "an empty table, and no error"
        assert found[found.measure == "bias"].value.tolist() == approx([0.1])


def test_no_slopes_when_along_is_null(tmp_path):
    """The user writes `along: null` in a factorial study with two sample sizes, for no slopes."""
    study(tmp_path, loss="measures.mse", variables={}, grid={"n": [20, 50]}, along=None)
    if not (done := run(tmp_path)).stopped("along"):
        assert done.risk(n=20) == near(1 / 20, 0.025)
        assert [row["slope"] for row in table(done.out / "rates.csv") if row["slope"]] == []


def test_paper_table_keeps_three_estimators_side_by_side(tmp_path):
    """The user writes the LaTeX table of three estimators' bias in a design with four factors."""
    code = "def close(data, k): return 1 + (data.mean() - 1) * k / 20"
    grid = {"n": [200, 500], "confounding": ["weak", "strong"], "misspec": ["none", "propensity"]}
    names = {"OR": 1, "IPW": 2, "AIPW": 3}
    estimators = {name: {"use": "mine.py:close", "k": k} for name, k in names.items()}
    keys = {"grid": grid | {"effect": [0, 0.3]}, "variables": {}, "replicates": 100}
    study(tmp_path, code, estimators=estimators, **keys)
    result = simstudy.load(run(tmp_path).out)
    text = result.latex()
    with contextlib.suppress(TypeError):  # Naming the layout will do as well.
        text = result.latex(rows=[*keys["grid"]], columns=["estimator"])
    tables = text.split(r"\begin{tabular}")[1:]
    assert tables
    assert all("& OR" in part and "& AIPW" in part for part in tables), "the estimators are split"
