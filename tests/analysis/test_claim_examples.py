"""The examples of a sum, a bound and a growing rate, against values found without simulation."""

import math

import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln

from tests.usage.test_example_configs import run

pytestmark = pytest.mark.slow


def test_plug_in_entropy(tmp_path):
    result = run("plug_in_entropy", tmp_path, replicates=600)
    risks = result.risks.query("estimator == 'plug_in'").set_index("n")
    # Sums over the binomial and trinomial laws of the counts.
    for n, exact in ((10**4, 3.9335e-3), (10**5, 1.4443e-4)):
        assert risks.risk[n] == pytest.approx(exact, abs=4 * risks.se[n])
    both_terms = ((1000 / risks.index) ** 2 + math.log(1000) ** 2 / risks.index) / 4
    assert risks.rate.tolist() == pytest.approx(both_terms.tolist(), rel=0.2)
    assert result.rates.verdict.tolist() == ["matches", "matches", "slower"]


def neighbours_risk(n, k, a):
    """From the moments E (U_i U_j)^a of uniform order statistics, with i <= j."""
    i, j = np.sort(np.mgrid[1 : k + 1, 1 : k + 1], axis=0)
    above = gammaln(n + 1) + gammaln(i + a) + gammaln(j + 2 * a)
    return 0.25 / k + np.exp(above - gammaln(n + 1 + 2 * a) - gammaln(i) - gammaln(j + a)).mean()


def test_nearest_neighbours(tmp_path):
    assert neighbours_risk(128, 25, 1) == pytest.approx(0.0206, abs=1e-4)
    result = run("nearest_neighbours", tmp_path, d=[2], n=[32, 128, 512, 2048], replicates=1500)
    for row in result.risks.query("estimator == 'tuned'").itertuples():
        k = round(row.n ** (row.b / (row.b + 1)) / row.b)
        assert row.risk == pytest.approx(neighbours_risk(row.n, k, row.b / 2), abs=4 * row.se)
    assert result.rates.verdict.tolist() == ["holds", "violated"] * 2
    assert ["not tight" in reason for reason in result.rates.reason[::2]] == [False, True]


def test_bandit_regret(tmp_path):
    result = run("bandit_regret", tmp_path, T=[400], settle=False, replicates=2000)
    moss, commit = result.risks.itertuples()
    gap, m = 2.5 * 400 ** (-1 / 3), 11
    exact = gap * (m + (400 - 2 * m) * stats.norm.cdf(-gap * math.sqrt(m / 2)))
    assert exact == pytest.approx(31.063, abs=1e-3)
    assert commit.risk == pytest.approx(exact, abs=4 * commit.se)
    # MOSS has no closed form. A separate simulation gave 0.987 ± 0.009 times sqrt(T).
    assert moss.theta == "gap=0.25"
    assert moss.risk / 20 == pytest.approx(0.987, abs=4 * math.hypot(0.009, moss.se / 20))
