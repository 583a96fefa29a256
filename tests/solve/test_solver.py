import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from benchmarks.known_curves import CURVES, Curve, log_scale, t_test, with_noise
from simstudy._core.declare import Between
from simstudy._core.study import Replicates
from simstudy._engine.plan import tangent


def outcomes(curve, replicates, runs, seed=0):
    rng = np.random.default_rng(seed)
    return [curve.solve(replicates, rng)[0] for _ in range(runs)]


def test_the_power_curve_has_the_published_sample_sizes():
    roots = [t_test(effect).root for effect in (0.2, 0.5, 0.8)]
    assert roots == pytest.approx([393.4057, 63.7656, 25.5246], abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("name", CURVES)
def test_the_interval_covers_and_the_error_is_near_the_least_possible(name):
    runs = 40
    found, covered, error = CURVES[name].score(10_000, runs, seed=1)
    assert found == 1
    assert covered * runs >= stats.binom.ppf(1e-3, runs, 0.95)
    # Half of the interval says little about a target that lies next to a plateau.
    is_near_a_plateau = name in ("rare error", "coverage levelling off")
    assert error < (1.6 if is_near_a_plateau else 1.15) * (1 + 3 / math.sqrt(2 * runs))


@pytest.mark.slow
def test_an_interval_of_half_the_width_is_caught(monkeypatch):
    monkeypatch.setattr(tangent, "_NORMAL_95", 0.98)
    covered = CURVES["mean squared error"].score(10_000, 40, seed=1)[1]
    assert covered * 40 < stats.binom.ppf(1e-3, 40, 0.95)


def test_an_end_that_is_near_the_target_is_never_taken_for_no_crossing():
    assert {each.status for each in outcomes(t_test(0.2, 10, 500), 2000, 40)} == {"found"}
    statuses = {each.status for each in outcomes(t_test(0.2, 10, 400), 2000, 40)}
    assert "undecided" in statuses <= {"found", "undecided"}


@pytest.mark.parametrize("plateau", [0.07, 0.4, 0.7])
def test_a_risk_that_stops_short_has_no_crossing(plateau):
    curve = Curve(lambda n: min(plateau, n / 12), log_scale(2, 2000, True), 0.8)
    assert {each.status for each in outcomes(curve, 10_000, 20)} == {"no_crossing"}


@pytest.mark.parametrize(
    "risk",
    [
        lambda x: special.ndtr(3 * abs(x) - 2),
        lambda x: 0.5 + 0.45 * math.sin(3 * x),
        lambda x: min(0.95, 0.05 + 2 * abs(x - 0.25)),
    ],
    ids=["two-sided power", "wave", "dip between the first values"],
)
def test_a_second_crossing_is_noticed(risk):
    found = outcomes(Curve(risk, Between(-2, 2), 0.4), 10_000, 20)
    assert {each.status for each in found} == {"several"}
    for each in found:
        first, second, third = (risk(value) - 0.4 for value in each.witnesses)
        assert first * second < 0 > second * third


@pytest.mark.parametrize("whole", [True, False])
def test_a_jump_is_bracketed_with_few_replicates(whole):
    curve = Curve(lambda m: float(m >= 40), Between(2, 100, whole=whole), 0.5)
    found, risks = curve.solve(10_000, np.random.default_rng(0))
    assert found.low < 40 <= found.high <= found.low + (1 if whole else 1e-3)
    assert sum(risk.replicates for risk in risks.values()) < 2000


@pytest.mark.parametrize("goal", [{"precision": 0.02}, {"se": 4.0}])
def test_it_stops_at_the_precision_of_the_value(goal):
    curve, rng = CURVES["t-test, small effect"], np.random.default_rng(0)
    wanted = goal.get("se") or goal["precision"] * curve.root
    needed = (curve.least_error(1) / wanted) ** 2
    for _ in range(10):
        found, risks = curve.solve(Replicates(200, 10**6, **goal), rng)
        assert found.se <= (goal.get("se") or goal["precision"] * found.value)
        assert needed / 3 < sum(risk.replicates for risk in risks.values()) < 3 * needed


@pytest.mark.slow
@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(
    place=st.floats(0.05, 0.95),
    width=st.floats(-5, -1).map(lambda power: 10**power),
    unit=st.floats(-8, 8).map(lambda power: 10**power),
    level=st.sampled_from([-3.0, 0.0, 1e-6, 40.0]),
    sign=st.sampled_from([-1, 1]),
)
def test_any_scale_level_and_direction_is_solved(place, width, unit, level, sign):
    def risk(x):
        return level + sign * 3 * math.tanh((x / unit - place) / width)

    curve = Curve(risk, Between(0, unit), level, with_noise(1.0))
    found, _ = curve.solve(3000, np.random.default_rng(0))
    assert found.value == pytest.approx(place * unit, abs=5 * found.se)
    assert found.se < 5 * unit * width / 3 / math.sqrt(3000)


@pytest.mark.parametrize("replicates", [18, 40, 100])
def test_a_tiny_budget_ends_undecided_or_with_a_wide_interval(replicates):
    curve = CURVES["t-test, medium effect"]
    found, root = outcomes(curve, replicates, 40), curve.root
    assert {each.status for each in found} <= {"undecided", "found"}
    assert sum(each.high < root or root < each.low for each in found) <= 6
