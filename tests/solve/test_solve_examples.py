import math

import numpy as np
import pytest
from scipy import optimize, stats
from statsmodels.stats.power import TTestIndPower

import simstudy
from simstudy._core.library import examples

pytestmark = pytest.mark.slow


def run(name, folder, only=(), **changes):
    options = {"jobs": 1, "report": False, "progress": False}
    result = simstudy.run(examples()[name], out=folder, set=changes, only=only, **options)
    assert result.failures.empty
    return result


def test_the_sample_sizes_are_those_of_statsmodels(tmp_path):
    result = run("sample_size", tmp_path)
    for row in result.solutions.query("estimator == 't_test'").itertuples():
        exact = TTestIndPower().solve_power(row.effect, alpha=0.05, power=0.8)
        assert row.crossing == pytest.approx(exact, abs=4 * row.se)
        assert row.se < 1.5 * exact / 100
    assert set(result.solutions.query("estimator == 'first_ten'").status) == {"no_crossing"}
    assert result.as_expected
    assert r"no crossing" in result.latex()


def radius(sigma, cutoff):
    critical = stats.chi2.isf(0.05, cutoff)
    seen = sigma**2 * optimize.brentq(lambda x: stats.ncx2.sf(critical, cutoff, x) - 0.5, 0.1, 1e4)
    return math.sqrt(seen + (1 - seen) / (cutoff + 1) ** 2)


def test_the_radius_has_its_rate_and_the_cutoff_for_estimation_misses_it(tmp_path):
    assert [radius(1e-2, 40), radius(1e-5, 10**4)] == pytest.approx([0.0474501, 1.82869e-4], 1e-5)
    result = run("signal_detection", tmp_path, replicates=1500, sigma=[1e-1, 1e-2, 1e-3, 1e-4])
    for row in result.solutions.query("sigma < 0.1").itertuples():
        power = 4 / 5 if row.estimator == "tuned" else 2 / 3
        exact = radius(row.sigma, math.ceil(row.sigma**-power - 1e-9))
        assert row.value == pytest.approx(exact, abs=4 * row.se)
    rates = result.rates.set_index("estimator")
    assert rates.slope["tuned"] == pytest.approx(0.8, abs=0.02)
    assert rates.verdict["estimation"] == "slower"


def test_the_limit_laws_have_their_known_distances(tmp_path):
    result = run("limit_laws", tmp_path, replicates=40_000, n=[20, 80])
    laws = result.laws.set_index(["estimator", "n"])
    x = np.linspace(0, 20, 2001)
    known = {
        ("maximum", 20): (np.exp(-x) - (1 - x / 20) ** 20).max(),
        ("bootstrap", 80): 1 - (1 - 1 / 80) ** 80,
        ("student", 20): 0.0720,
        ("student", 80): 0.0326,
    }
    for key, distance in known.items():
        assert laws.distance[key] == pytest.approx(distance, abs=1.2 * laws.noise_floor[key])
    assert laws.verdict["bootstrap", 80] == "miss"
    pivots = result.losses("student", n=20).value
    assert (pivots < 0).mean() == pytest.approx(stats.gamma.cdf(20, 20), abs=4 * 0.5 / 200)


def test_recovery_sets_in_just_under_the_curve(tmp_path):
    risks = run("phase_transition", tmp_path, s=[6], m=[10, 16, 17, 24, 40], replicates=40).risks
    recovered = risks.set_index(["estimator", "m"]).risk
    assert recovered["theory", 10] == pytest.approx(17.12, abs=0.005)
    assert recovered["l1", 10] < 0.2 < recovered["l1"][[16, 17]].mean() < 0.8 < recovered["l1", 24]
    assert recovered["l2"].tolist() == [0, 0, 0, 0, 1]
