"""The model's algebra, against SciPy's densities and plain Gaussian conditioning."""

import numpy as np
import pytest
from scipy import special, stats

from simstudy._analysis import limits
from simstudy._core.findings import SharedNoise

pytestmark = pytest.mark.slow

X = np.log([50.0, 200, 900, 4000, 20000])[:, None]
ERRORS = np.array([0.03, 0.05, 0.04, 0.08, 0.06])
CORRELATIONS = 0.6 ** abs(np.arange(5)[:, None] - np.arange(5))
Y = np.array([0.3, 0.1, 0.02, -0.1, -0.08])


@pytest.fixture(scope="module")
def model():
    noise = [SharedNoise(CORRELATIONS, row) for row in range(5)]
    return limits.LimitModel(X, ERRORS, noise, np.ones(1), np.ones(1))


@pytest.fixture(scope="module")
def by_hand():
    """The covariances of y without and with a slope, and the slope's prior variance."""
    departures, spread = limits._scenarios(X, np.ones(1))
    flat = departures + CORRELATIONS * np.outer(ERRORS, ERRORS) + 100
    return flat, flat + spread[:, None, None] ** 2 * np.outer(X - X.mean(), X - X.mean()), spread**2


def log_densities(covariances, y=Y):
    return np.array([stats.multivariate_normal.logpdf(y - y.mean(), cov=c) for c in covariances])


def test_the_chances_of_a_wrong_rate_are_those_of_bayes_theorem(model, by_hand):
    flat, sloped = (special.logsumexp(log_densities(each)) for each in by_hand[:2])
    by_log = [
        special.logsumexp(log_densities(by_hand[0], Y - side * np.log(X[:, 0])), b=limits.LOG_ODDS)
        for side in (1, -1)
    ]
    [slope] = model.slopes(Y)
    chances = special.softmax([flat, sloped, *by_log])
    assert [slope.by_power, *slope.by_log.values()] == pytest.approx(chances[1:], rel=1e-5)
    odds = model.evidence(Y[:, None], np.eye(1))[0] - model.free_evidence(Y)
    assert odds == pytest.approx(flat - sloped, abs=1e-5)


def test_the_slope_and_the_true_risks_have_their_conditional_law(model, by_hand):
    rng, noise, draws = np.random.default_rng(0), CORRELATIONS * np.outer(ERRORS, ERRORS), []
    counts = rng.multinomial(100_000, special.softmax(log_densities(by_hand[1])))
    for total, variance, count in zip(*by_hand[1:], counts, strict=True):
        prior = np.block([[variance, np.zeros(5)], [np.zeros((5, 1)), noise]])
        link = np.r_[variance * (X - X.mean()).T, -noise]
        gain = link @ np.linalg.inv(total)
        draws += [
            rng.multivariate_normal(gain @ (Y - Y.mean()), prior - gain @ link.T, count, tol=1e-6)
        ]
    draws = np.concatenate(draws)
    law, doubt = model.slopes(Y)[0].law, model.doubt(Y, 0)
    assert law.interval(0.95) == pytest.approx(np.quantile(draws[:, 0], [0.025, 0.975]), abs=2e-3)
    covariance = np.cov(draws.T)
    assert doubt.variance == pytest.approx(covariance[0, 0], rel=0.04)
    assert doubt.link == pytest.approx(covariance[0, 1:], abs=4e-5)
    assert doubt.among == pytest.approx(covariance[1:, 1:], abs=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_an_interval_leaves_out_the_stated_tails_of_any_mixture(seed):
    """Narrow parts that lie far apart give flat stretches, on which Newton's method leaps."""
    rng = np.random.default_rng(seed)
    for parts in rng.integers(1, 60, 100):
        weights, sds = rng.dirichlet(np.full(parts, 0.2)), 10 ** rng.uniform(-4, 0, parts)
        means = rng.normal(size=parts) * 10 ** rng.uniform(-3, 1)
        low, high = limits.Posterior(weights, means, sds).interval(0.95)
        tails = stats.norm.cdf(low, means, sds), stats.norm.sf(high, means, sds)
        assert np.dot(tails, weights) == pytest.approx([0.025, 0.025], abs=1e-4)
