"""Shortcuts and exact risks against the full-data path, and against reference values."""

import math
from functools import partial

import numpy as np
import pytest
from scipy import stats

from simstudy import highdim
from simstudy._core.declare import NotApplicable
from simstudy.highdim import BlockCovariance, OnDesign, l2_error, squared_spectral_error
from simstudy.highdim import covariance_shortcuts as covariance
from simstudy.highdim import regression_shortcuts as regression
from simstudy.losses import squared_error

pytestmark = pytest.mark.slow


def drawn(sampler, count, loss=None, seed=0):
    """Return independent values whose mean is the risk: losses, or the means of groups."""
    rng, size = np.random.default_rng(seed), sampler.group if sampler.group > 1 else 50
    draws = [sampler.draw(rng, size) for _ in range(count // size)]
    losses = np.array([[loss(each) for each in some] for some in draws] if loss else draws)
    return losses.mean(axis=1) if sampler.group > 1 else losses.ravel()


def simulated(model, fit, loss, theta, count, **parameters):
    rng = np.random.default_rng(1)
    return np.array([loss(fit(model(theta, rng, **parameters)), theta) for _ in range(count)])


def distance(first, second):
    """Return the difference of two means in standard errors."""
    return abs(first.mean() - second.mean()) / math.hypot(stats.sem(first), stats.sem(second))


THETA = np.array([0, 0.5, 0, 0, -0.25, *[0] * 25])
SOLVERS = [
    (highdim.best_subset, {"s": 2}),
    (highdim.forward_swaps, {"s": 3}),
    (highdim.lasso, {"penalty": 0.2}),
]


@pytest.mark.parametrize(("estimator", "tuning"), SOLVERS)
def test_shared_designs_agree_with_the_full_path(estimator, tuning):
    fit, loss = partial(estimator, **tuning), partial(l2_error, theta=THETA)
    full = simulated(highdim.random_design, fit, l2_error, THETA, 1000, n=20, sigma=0.5)
    share = partial(regression.share_design_among_20, THETA, estimator=estimator, n=20, **tuning)
    assert distance(drawn(share(sigma=0.5), 1000, loss), full) < 4
    assert distance(drawn(share(sigma=0.7), 1000, loss), full) > 4


@pytest.mark.parametrize(("estimator", "tuning"), SOLVERS)
def test_keeping_a_fixed_design_gives_the_estimates_of_the_full_path(estimator, tuning):
    x = highdim.correlated_design(np.random.default_rng(2), n=20, p=30, correlation=0.7)
    theta, rng = OnDesign(THETA, x), np.random.default_rng(3)
    full = [estimator(highdim.fixed_design(theta, rng, sigma=0.5), **tuning) for _ in range(20)]
    sampler = regression.keep_design(theta, estimator=estimator, sigma=0.5, **tuning)
    np.testing.assert_allclose(sampler.draw(np.random.default_rng(3), 20), full, atol=1e-10)


@pytest.mark.parametrize("loss", [l2_error, squared_error])
def test_oracle_risk_on_a_random_design(loss):
    fit = partial(highdim.oracle, theta=THETA)
    full = simulated(highdim.random_design, fit, loss, THETA, 2000, n=10, sigma=0.5)
    fast = drawn(
        regression.oracle_errors(THETA, n=10, sigma=0.5), 20000, partial(loss, theta=THETA)
    )
    exact = partial(regression.oracle_risk, THETA, loss=loss, sigma=0.5)
    for losses in (full, fast):
        assert losses.mean() == pytest.approx(exact(n=10), abs=4 * stats.sem(losses))
    assert fast.mean() != pytest.approx(exact(n=11), abs=4 * stats.sem(fast))


@pytest.mark.parametrize("loss", [l2_error, squared_error])
def test_oracle_risk_on_a_fixed_design(loss):
    rng = np.random.default_rng(4)
    x = highdim.correlated_design(rng, n=10, p=30, correlation=0.9) * np.arange(1, 31)
    estimates = highdim.oracle((x, rng.normal(x @ THETA, 0.5, (20000, 10))), theta=THETA)
    losses = np.linalg.norm(estimates - THETA, axis=1) ** (2 if loss is squared_error else 1)
    exact = regression.oracle_risk_on_design(OnDesign(THETA, x), loss=loss, sigma=0.5)
    assert losses.mean() == pytest.approx(exact, abs=4 * stats.sem(losses))


def test_oracle_risk_on_an_orthogonal_design_is_the_mean_of_a_chi():
    theta = OnDesign(THETA, 4 * np.eye(30))
    exact = regression.oracle_risk_on_design(theta, loss=l2_error, sigma=2)
    assert exact == pytest.approx(stats.chi(2).mean() / 2, rel=1e-12)


@pytest.mark.parametrize(
    ("estimator", "regime", "value", "se"),
    [("best_subset", "near", 0.083051, 7.9e-5), ("lasso", "far", 0.081011, 8.4e-5)],
)
def test_regression_reference_risks(estimator, regime, value, se):
    theta = highdim.sparse_signal(n=256, p=1024, s=2, sigma=0.25, regime=regime)
    penalty = 0.25 * math.sqrt(2 * math.log(1023 / 2) / 256)
    tuning = {"penalty": penalty} if estimator == "lasso" else {"s": 2}
    sampler = regression.share_design_among_200(
        theta, estimator=getattr(highdim, estimator), n=256, sigma=0.25, **tuning
    )
    means = drawn(sampler, 6000, partial(l2_error, theta=theta))
    assert means.mean() == pytest.approx(value, abs=4 * math.hypot(se, stats.sem(means)))


def test_oracle_reference_risk():
    theta = highdim.sparse_signal(n=256, p=1024, s=2, sigma=0.25, regime="far")
    risk = regression.oracle_risk(theta, loss=l2_error, n=256, sigma=0.25)
    assert risk == pytest.approx(0.0196793406, rel=1e-8)


def test_covariance_reference_risks():
    near, far = (highdim.block_covariance(n=4096, p=512, k=4, regime=r) for r in ("near", "far"))
    threshold = 2 * math.sqrt(math.log(512) / 4096)
    for losses, value, se in [
        (
            drawn(covariance.blocks_and_strays(near, n=4096, threshold=threshold), 4000),
            0.066638,
            4.5e-5,
        ),
        (drawn(covariance.lazy_wishart(far, n=4096), 300), 0.85515, 6.5e-4),
    ]:
        assert losses.mean() == pytest.approx(value, abs=4 * math.hypot(se, stats.sem(losses)))


@pytest.mark.parametrize("theta", [BlockCovariance(5, 2, 0.5), np.array([[2, -1], [-1, 0.7]])])
def test_whole_wishart_agrees_with_the_full_path(theta):
    rng = np.random.default_rng(5)
    data = np.array([highdim.gaussian_sample(theta, rng, n=7) for _ in range(4000)])
    fast = covariance.whole_wishart(theta, n=7, threshold=0.4).draw(rng, 20000)
    full = highdim.threshold_covariance(data, threshold=0.4)
    for index in np.ndindex(np.shape(theta)):
        assert distance(fast[:, *index], full[:, *index]) < 4
        assert distance(fast[:, *index] ** 2, full[:, *index] ** 2) < 4
    samples = covariance.whole_wishart(theta, n=7).draw(rng, 20000)
    deviations = (samples.mean(axis=0) - np.asarray(theta) * 6 / 7) / stats.sem(samples)
    assert np.abs(deviations).max() < 4


@pytest.mark.parametrize("n", [2, 10, 150])
def test_lazy_wishart_agrees_with_the_full_path(n):
    theta = BlockCovariance(70, 4, 0.3)
    fit, model = highdim.sample_covariance, highdim.gaussian_sample
    full = simulated(model, fit, squared_spectral_error, theta, 300, n=n)
    assert distance(drawn(covariance.lazy_wishart(theta, n=n), 300), full) < 4
    assert distance(drawn(covariance.lazy_wishart(BlockCovariance(90, 4, 0.3), n=n), 300), full) > 4


def test_stopping_the_lazy_iteration_moves_the_risk_by_under_a_thousandth(monkeypatch):
    def losses():
        sampler = covariance.lazy_wishart(BlockCovariance(512, 2, 0.5), n=65536)
        return np.array([sampler.draw(np.random.default_rng(seed), 1) for seed in range(40)])

    stopped, iterate = losses(), covariance.largest_eigenvalue
    monkeypatch.setattr(covariance, "largest_eigenvalue", lambda *given: iterate(*given[:2], 1e-9))
    assert 0 < 1 - stopped.mean() / losses().mean() < 1e-3


@pytest.mark.parametrize("theta", [BlockCovariance(23, 3, 0.06), BlockCovariance(20, 1, 0.0)])
def test_blocks_and_strays_agree_with_the_whole_matrix(theta, monkeypatch):
    tuning = {"n": 1000, "threshold": 0.105}
    estimates = covariance.whole_wishart(theta, **tuning).draw(np.random.default_rng(6), 15000)
    whole = np.abs(np.linalg.eigvalsh(estimates - theta)).max(axis=1) ** 2
    sampler = covariance.blocks_and_strays(theta, **tuning)
    assert distance(drawn(sampler, 15000), whole) < 4
    monkeypatch.setattr(covariance, "_strays", lambda *_: {})
    assert distance(drawn(sampler, 15000), whole) > 4


SINGULAR = OnDesign(THETA, np.ones((5, 30)))
BLOCKS = BlockCovariance(100, 2, 0.5)
share = partial(regression.share_design_among_20, n=20, sigma=1)


@pytest.mark.parametrize(
    "set_up",
    [
        partial(share, np.eye(3), estimator=highdim.best_subset, s=1),
        partial(share, THETA, estimator=highdim.best_subset, s=-1),
        partial(share, THETA, estimator=highdim.lasso, penalty=0.1, sigma=-1),
        partial(regression.keep_design, THETA, estimator=highdim.lasso, sigma=1, penalty=0.1),
        partial(regression.oracle_errors, THETA, n=1, sigma=1),
        partial(regression.oracle_risk, THETA, loss=l2_error, n=3, sigma=1),
        partial(regression.oracle_risk_on_design, SINGULAR, loss=l2_error, sigma=1),
        partial(covariance.blocks_and_strays, np.eye(100), n=4096, threshold=0.07),
        partial(covariance.blocks_and_strays, BLOCKS, n=4096, threshold=0.03),
        partial(covariance.blocks_and_strays, BLOCKS, n=4096, threshold=-0.07),
        partial(
            covariance.blocks_and_strays, BlockCovariance(100, 2, 0.95), n=4096, threshold=0.07
        ),
        partial(covariance.lazy_wishart, -np.eye(100), n=4096),
        partial(covariance.whole_wishart, BLOCKS, n=100),
        partial(covariance.whole_wishart, BLOCKS, n=4096, threshold=-1),
    ],
)
def test_steps_aside(set_up):
    with pytest.raises(NotApplicable):
        set_up()
