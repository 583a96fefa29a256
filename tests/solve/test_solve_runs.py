import math

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import simstudy
from simstudy import StudyError
from simstudy._cli.main import main
from simstudy._engine import forecast
from simstudy._engine.plan.routes import Options
from simstudy.config import open_study
from tests.support import Calls, run_dict

FOR_N = {"for": "n", "between": [2, 1e4], "scale": "log", "target": 0.01}


def noisy(theta, rng, n, sigma):
    return theta + sigma * rng.standard_normal() / math.sqrt(n)


def solving(solve=(), **config):
    """The mean squared error is sigma^2 / n."""
    defaults = {
        "grid": {"sigma": [1, 2, 4]},
        "replicates": 2000,
        "solve": FOR_N | dict(solve),
        "model": noisy,
        "estimators": {"mean": lambda data: data},
    }
    return run_dict(**defaults | config)


def assert_near(solutions, exact):
    assert (abs(solutions.crossing - exact) < 4 * solutions.se).all()
    assert (solutions.se < 0.1 * np.abs(exact)).all()


@pytest.mark.slow
def test_a_solution_has_an_interval_a_rate_and_a_verdict():
    grid = {"sigma": [0.5, 1, 2, 4, 8]}
    result = solving(grid=grid, rate="sigma^2", tolerance=0.2, curves={"theory": "100*sigma^2"})
    found = result.solutions
    assert_near(found, 100 * found.sigma**2)
    assert ((found.low < found.value) & (found.value < found.high)).all()
    assert (found.replicates <= 2000).all()
    assert result.rates.verdict[0] == "matches"
    assert result.as_expected
    assert solving(grid=grid, rate="sigma", tolerance=0.2).rates.verdict[0] == "slower"


def test_the_risks_are_those_at_the_tried_values_and_each_has_its_own_replicates():
    result = solving(grid={"sigma": [1]})
    risks = result.risks
    assert risks.replicates.sum() == result.solutions.replicates[0]
    assert (abs(risks.risk * risks.n - 1) < 5 * np.sqrt(2 / risks.replicates)).all()
    firsts = result.losses().query("replicate == 0")
    assert (firsts.value * firsts.n).round(9).is_unique
    n = risks.n[risks.replicates.idxmax()]
    assert result.replay(3, n=n) == result.losses(n=n).value[3]
    assert len(result.estimates(n=n)) == risks.replicates.max()


def test_all_tried_values_share_what_fixed_rng_draws():
    result = solving(
        theta=lambda fixed_rng: fixed_rng.uniform(1, 5),
        model=lambda theta, rng, n: theta,
        loss=lambda estimate, theta, n: theta / n,
        grid={"sigma": [1]},
    )
    assert np.ptp(result.risks.risk * result.risks.n) < 1e-12


def test_a_whole_solution_is_the_first_number_past_the_crossing():
    result = solving(
        {"whole": True, "target": "level"},
        grid={"level": [0.03, 0.01, 0.3]},
        model=lambda theta, rng, n: np.zeros(n),
        loss=lambda estimate, theta: 1 / len(estimate),
    )
    assert result.solutions.value.tolist() == [34, 100, 4]
    assert (result.solutions.high - result.solutions.low <= 2).all()


def test_an_annotation_makes_it_whole():
    def observe(theta, rng, n: int, sigma):
        return theta + sigma * rng.standard_normal(n).mean()

    found = solving(model=observe, grid={"sigma": [0.5]}).solutions
    assert found.value[0] == math.ceil(found.crossing[0])


@pytest.mark.slow
def test_each_loss_may_have_its_own_target_and_variables_may_follow_the_value():
    losses = {
        "mse": "squared_error",
        "mae": {"use": "absolute_error", "override": {"solve": {"target": 0.05}}},
    }
    result = solving(
        {"for": "m"}, losses=losses, grid={"sigma": [1]}, variables={"n": "2*m"}, require="n > 1"
    )
    assert_near(result.solutions, np.array([50, 1 / math.pi / 0.05**2]))


@pytest.mark.slow
def test_the_worst_theta_and_the_best_tuning_are_chosen_at_each_value():
    """Over |theta| <= 1, the best linear estimator has the risk 1 / (n + 1)."""
    result = solving(
        {"target": 0.25, "between": [0.1, 100]},
        grid={"sigma": [1]},
        theta={"use": lambda mu: mu, "worst_over": {"mu": [0, 0.5, 1]}},
        estimators={
            "linear": {
                "use": lambda data, factor: factor * data,
                "best_over": {"factor": [0.3, "n/(n + 1)", 1]},
            }
        },
    )
    assert_near(result.solutions, 3)
    assert result.solutions.theta[0] == "mu=1"


EXACT = {
    "grid": {"sigma": [0.01, 0.1]},
    "solve": {"for": "cutoff", "between": [1, 1e6], "scale": "log", "target": 10, "whole": True},
    "variables": {"length": "cutoff"},
    "theta": lambda length: np.zeros(length),
    "model": "sequence.gaussian",
    "estimators": {"projection": "sequence.projection"},
    "loss": "sequence.squared_distance",
}


@pytest.mark.slow
@pytest.mark.parametrize("simulate", [True, False])
def test_an_exact_risk_gives_the_exact_solution(simulate):
    result = run_dict(**EXACT, simulate=simulate, replicates=2000, lower_bound="5/sigma^2")
    found = result.solutions
    assert found.exact.tolist() == pytest.approx([1e5, 1e3])
    assert (found.replicates > 0).all() == simulate
    assert (abs(found.value - found.exact) <= 4 * found.se + 1e-3).all()
    assert "lower bound" in set(result.checks.kind)
    assert result.checks.passed.all()


def test_a_lower_bound_above_the_solution_fails_its_check():
    assert not solving(lower_bound="200*sigma^2").checks.passed.any()


def test_each_point_of_a_curve_is_solved_on_its_own():
    result = solving(
        grid={"sigma": [1]},
        within={"t": [1, 2, 4]},
        estimators={"scaled": lambda data, t: [1 + (data - 1) * each for each in t]},
    )
    assert_near(result.solutions, 100 * result.solutions.t**2)


def test_settle_gives_the_solutions_only_what_the_verdict_needs():
    grid = {"sigma": [0.5, 1, 2, 4, 8]}
    result = solving(grid=grid, rate="sigma", replicates=10**6, settle=True)
    assert result.rates.verdict[0] == "slower"
    assert result.solutions.replicates.max() < 10_000


@pytest.mark.slow
def test_a_rerun_computes_nothing_and_a_larger_budget_carries_on(tmp_path):
    first, again, more = (solving(out=tmp_path, replicates=n) for n in (2000, 2000, 4000))
    pd.testing.assert_frame_equal(first.solutions, again.solutions)
    assert again.records.manifest["losses_computed"] == 0
    assert more.records.manifest["losses_reused"] > 0.5 * 3 * 2000
    pd.testing.assert_frame_equal(more.solutions, solving(replicates=4000).solutions)
    pd.testing.assert_frame_equal(more.solutions, simstudy.load(tmp_path).solutions)


@pytest.mark.slow
def test_workers_and_an_interrupt_change_nothing(tmp_path):
    calls = Calls()

    def stopping(theta, rng, n, sigma):
        calls("model")
        if calls["model"] == 3000:
            raise KeyboardInterrupt
        return noisy(theta, rng, n, sigma)

    with pytest.raises(KeyboardInterrupt):
        solving(model=stopping, out=tmp_path)
    assert simstudy.load(tmp_path).is_partial
    resumed = solving(model=stopping, out=tmp_path)
    assert resumed.records.manifest["losses_reused"] > 0
    pd.testing.assert_frame_equal(resumed.solutions, solving(jobs=2).solutions)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("expect", "target", "as_expected"),
    [
        ("no_crossing", 1e-6, True),
        ("matches", 1e-6, False),
        ("any", 1e-6, True),
        ("no_crossing", 0.01, False),
        ("no_crossing if sigma > 3 else matches", 1e-3, True),
    ],
)
def test_no_crossing_must_be_expected(expect, target, as_expected):
    result = solving({"target": target}, estimators={"m": {"use": lambda y: y, "expect": expect}})
    assert result.as_expected == as_expected
    missing = result.solutions[result.solutions.sigma**2 / 1e4 > target]
    assert missing.value.isna().all()
    assert missing.reason.str.contains(r"does not cross .* for n in \[2, 10000\]").all()


def test_a_second_crossing_is_named():
    def power(estimate, theta):
        return abs(estimate) > 1.96

    result = solving(
        {"for": "mu", "between": [-2, 2], "scale": "linear", "target": 0.8},
        theta=lambda mu: mu,
        grid={"n": [9]},
        variables={"sigma": 1},
        loss=power,
        estimators={"z": lambda data: 3 * data},
    )
    assert result.solutions.status[0] == "several"
    assert "crosses 0.8 more than once" in result.solutions.reason[0]
    assert not result.as_expected


def test_a_target_in_percent_is_named():
    result = solving({"target": 80}, loss=lambda estimate, theta: abs(estimate - theta) < 0.1)
    assert (
        "always 0 or 1, so its mean cannot cross 80. For 80%, write 0.8"
        in result.solutions.reason[0]
    )


def test_a_size_that_is_not_whole_is_named_and_can_be_replayed(project, capsys):
    project.edit(
        "study.yaml", "grid:\n  n: [16, 64, 256]", "solve: {for: n, between: [2, 99], target: 1}"
    )
    project.edit("study.yaml", "rate: 1/n", "")
    result = project.run()
    assert "add `whole: true`" in result.solutions.reason[0]
    [fault] = result.records.faults
    assert fault.count == fault.replicates == result.risks.replicates.sum()
    assert main(["replay", str(project.config), *fault.replay]) == 1
    assert "TypeError" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("solve", "config", "message"),
    [
        ({"target": 80}, {"loss": "measures.coverage"}, "between 0 and 1.*For 80%, write 0.8"),
        ({"target": 0}, {}, "squared_error lies above 0, so it cannot cross 0"),
        ({"for": "sigma"}, {}, "'sigma' has values already"),
        ({"for": "nn"}, {"variables": {"n": 3}}, "nothing uses 'nn'.*Did you mean 'n'"),
        ({"between": [5, 5]}, {}, "only one value"),
        ({"between": [0, 5]}, {}, "a log scale needs positive ends"),
        ({"target": "1/n"}, {}, "solve.target: this cannot depend on 'n'"),
        ({}, {"rate": "1/m", "variables": {"m": "2*n"}}, "rate: this cannot depend on 'n'"),
        ({}, {"curves": {"line": lambda n: n}}, "curves.line: this cannot depend on 'n'"),
        ({}, {"where": "n > 3"}, "where: this cannot depend on 'n'"),
        ({}, {"require": "n > 3"}, "needs n > 3, but has n=2"),
        ({}, {"grid": {"sigma": [1], "value": [2]}}, "'value' is a column"),
        ({}, {"loss": {"use": "squared_error", "law": "norm"}}, "Add `summary: distance`"),
    ],
)
def test_a_bad_solve_is_refused(solve, config, message):
    with pytest.raises(StudyError, match=message):
        solving(solve, **config)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"solve": {"between": [1, 2], "target": 1}}, "needs `for`"),
        ({"solve": {"for": "n", "between": [1, 2]}, "grid": {}}, "needs `target`"),
        ({"variables": {"k": {"between": [1, 2]}}, "theta": lambda k: k}, "`worst_over`.*`solve"),
        ({"theta": {"use": lambda k: k, "k": {"between": [1, 2]}}}, "`worst_over`.*`solve"),
        ({"grid": {"n": {"between": [1, 2]}}}, "`worst_over`.*`solve"),
        ({"estimators": {"m": {"use": np.mean, "expect": "no_crossing"}}, "rate": "1/n"}, "only a"),
    ],
)
def test_half_a_solve_is_refused(config, message):
    with pytest.raises(StudyError, match=message):
        run_dict(**config)


def test_the_n_at_which_a_law_is_near_enough():
    result = solving(
        {"target": 0.1},
        grid={"sigma": [1]},
        model=lambda theta, rng, n: 3 / math.sqrt(n) + rng.standard_normal(),
        loss={"use": lambda estimate, theta: estimate, "law": "norm"},
        summary="distance",
        replicates=20_000,
    )
    exact = optimize.brentq(lambda n: 2 * stats.norm.cdf(1.5 / n**0.5) - 1.1, 2, 1e4)
    assert result.solutions.value[0] == pytest.approx(exact, abs=4 * result.solutions.se[0])


def test_formulas_serve_as_curves_and_bounds():
    curves = {"line": 0.8, "half": {"use": "0.5/n", "expect": "matches"}}
    result = run_dict(curves=curves, lower_bound=["0.01/n", 1e-9], rate="1/n")
    risks = result.risks.set_index(["estimator", "n"])
    assert risks.risk["line"].tolist() == [0.8] * 3
    assert risks.risk["half", 64] == 0.5 / 64
    assert risks.lower_bound["mean", 16] == 0.01 / 16
    verdicts = result.rates.set_index("estimator").verdict
    assert (verdicts["half"], "line" in verdicts) == ("matches", False)
    assert len(result.figure().axes) == 2  # The risks with both curves, and their ratio beneath.
    assert not run_dict(lower_bound="2/n").checks.passed.any()


@pytest.mark.parametrize(
    ("formula", "message"),
    [("1/m", "unknown variable 'm'"), ("1/(n - 16)", "divides by zero"), ("fano", "no built-in")],
)
def test_a_bad_formula_is_refused(formula, message):
    with pytest.raises(StudyError, match=f"curves.line.*{message}"):
        run_dict(curves={"line": formula})


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_the_plan_of_a_solution_to_a_precision_is_near_what_theory_needs(seed, monkeypatch):
    monkeypatch.setattr(forecast, "TRIAL_SECONDS", 60)  # A busy machine then gets as many rows.
    config = {
        "seed": seed,
        "grid": {"sigma": [1, 2, 4]},
        "replicates": {"precision": 0.01},
        "solve": FOR_N,
        "theta": lambda: 0.0,
        "model": noisy,
        "estimators": {"mean": lambda data: data},
        "loss": "squared_error",
    }
    with open_study(config) as study:
        losses = forecast.forecast(study, Options()).losses
    # A solution has the relative error of its risk, which is sqrt(2 / replicates).
    assert 0.5 < losses / (3 * 2 / 0.01**2) < 2.5
