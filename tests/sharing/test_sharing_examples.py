"""The examples of shared fits reproduce values that were derived without simstudy."""

import math

import numpy as np
import pytest
from scipy import stats

from tests.usage.test_example_configs import run

pytestmark = pytest.mark.slow


def sgd_risks(decay, horizon):
    """The exact risks of the last and the averaged iterate, by the recursion of second moments."""
    curvatures = np.array([1, 1.25, 1.5, 1.75, 2])
    last, cross, total = np.ones(5), np.zeros(5), np.zeros(5)
    for t in range(1, horizon + 1):
        kept = 1 - t**-decay * curvatures
        last = kept**2 * last + t ** (-2 * decay)
        total, cross = total + 2 * kept * cross + last, kept * cross + last
    return last.sum(), total.sum() / horizon**2


def test_averaged_sgd(tmp_path):
    assert sgd_risks(0.6, 300)[1] == pytest.approx(9.3034e-3, rel=1e-4)
    for row in run("averaged_sgd", tmp_path, t=[300, 1000], horizon=1000).risks.itertuples():
        last, averaged = sgd_risks(1 if row.estimator == "short_steps" else 0.6, row.t)
        assert row.risk == pytest.approx(
            last if row.estimator == "last" else averaged, abs=4 * row.se
        )


def test_bandit_trajectory(tmp_path):
    result = run("bandit_trajectory", tmp_path, t=[1000, 10_000], horizon=10_000, replicates=1000)
    for row in result.risks.itertuples():
        indices_meet = 4 * math.log(row.t) / (2 + math.sqrt(2 * math.log(row.t) / row.t)) ** 2
        expected = indices_meet + 1.35 if row.estimator == "ucb" else row.t / 50 + 5
        assert row.risk == pytest.approx(expected, abs=4 * row.se + 0.05)


def test_lasso_path(tmp_path):
    def soft_thresholding(c):
        return 5 * (1 + c * c) + 190 * ((1 + c * c) * stats.norm.cdf(-c) - c * stats.norm.pdf(c))

    assert soft_thresholding(1.4) == pytest.approx(20.390, abs=1e-3)
    changes = {"n": [250], "design": "orthogonal", "replicates": 200}
    best, fixed = run("lasso_path", tmp_path, **changes).risks.itertuples()
    assert best.tuning == "c=1.4"
    for row, c in ((best, 1.4), (fixed, 0.2 * 250**0.5)):
        assert row.risk == pytest.approx(soft_thresholding(c) / 250, abs=4 * row.se)


def test_doubly_robust(tmp_path):
    risks = run("doubly_robust", tmp_path, n=[4000], replicates=100).risks.query("loss == 'bias'")
    limits = {
        "ATE": {"outcome": 0.3489, "ipw": 0.3546, "aipw": 0.3597},
        "ATT": {"outcome": 0.2782, "ipw": 0.2868, "aipw": 0.2628},
    }
    assert len(risks) == 24
    for row in risks.itertuples():
        models = {"outcome": [row.q], "ipw": [row.r], "aipw": [row.q, row.r]}[row.estimator]
        expected = limits[row.estimand][row.estimator] * ("right" not in models)
        assert row.risk == pytest.approx(expected, abs=4 * row.se)
        assert row.truth == pytest.approx({"ATE": 1.5, "ATT": 1.594525}[row.estimand])
