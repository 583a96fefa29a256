"""Off [0, 1], in narrow peaks and in far tails, a density's loss is right or refuses."""

import itertools
from math import log, pi, sqrt

import numpy as np
import pytest
from scipy import integrate, special, stats

from simstudy import density as d
from simstudy.density.losses import functional

ISE, L1, KL = d.integrated_squared_error, d.integrated_absolute_error, d.kullback_leibler
FLAT = d.Wave(0, 1)


def bell(mean, sd):
    return lambda x: stats.norm.pdf(x, mean, sd)


def overlap(first, second, variance):
    """The mean integral of the product of two normal densities, whose variances have this sum."""
    return stats.norm.pdf(np.subtract.outer(first, second), scale=sqrt(variance)).mean()


@pytest.mark.parametrize("loss", [ISE, L1, KL, d.functional_squared_error])
@pytest.mark.parametrize("theta", [bell(5, 1), bell(0, 1), [0.2, 0.3, 0.5]])
def test_a_theta_without_its_mass_on_the_unit_interval_is_refused(loss, theta):
    with pytest.raises(
        ValueError, match=loss.__name__ + r": theta is no density on \[0, 1\].*SciPy"
    ):
        loss(1.0 if loss is d.functional_squared_error else [1.0, 1.0], theta)


@pytest.mark.parametrize(("mean", "h"), [(5, 1), (1e6, 0.3), (0, 1e-5), (0, 300)])
def test_squared_error_of_a_kde_on_the_line(mean, h):
    x = np.append(np.random.default_rng(0).normal(mean, 1, 30), mean + 4000)
    exact = overlap(x, x, 2 * h**2) - 2 * overlap(x, mean, 1 + h**2) + overlap(0, 0, 2)
    assert ISE(d.kde(x, h=h), stats.norm(mean)) == pytest.approx(exact, rel=1e-3)


@pytest.mark.parametrize("estimate", [stats.norm(1e5, 1), bell(300, 1)])
def test_an_estimate_far_from_theta_counts(estimate):
    assert ISE(estimate, stats.norm()) == pytest.approx(1 / sqrt(pi), rel=1e-3)
    assert L1(estimate, stats.norm()) == pytest.approx(2, rel=1e-3)


@pytest.mark.slow
def test_narrow_peaks_and_fast_waves_count():
    def peaked(x):
        return 0.99 + 0.01 * bell(0.3137, 5e-6)(x)

    def rippled(x):
        return 1 + np.sin(2 * pi * 2**14 * x)

    excess = 1e-4 * (overlap(0, 0, 2 * 5e-6**2) - 1)
    assert ISE(FLAT, peaked) == pytest.approx(excess, rel=1e-3)
    assert functional(peaked) == pytest.approx(1 + excess, rel=1e-4)
    assert [ISE(FLAT, rippled), ISE(rippled, FLAT)] == pytest.approx([0.5, 0.5], rel=4e-3)
    with pytest.raises(ValueError, match="too rough"):
        functional(rippled, derivative=1)


def test_a_narrow_peak_is_sampled():
    x = d.sample(lambda x: 0.9 + 1000 * (abs(x - 0.3) < 5e-5), np.random.default_rng(0), n=2000)
    assert stats.binomtest(int((abs(x - 0.3) < 5e-5).sum()), 2000, 0.10009).pvalue > 1e-3


def test_a_periodic_estimate_is_not_repeated_along_the_line():
    exact = integrate.quad(lambda x: (d.Wave(0.5, 1)(x) - 6 * x * (1 - x)) ** 2, 0, 1)[0]
    assert ISE(d.Wave(0.5, 1), stats.beta(2, 2)) == pytest.approx(exact, rel=1e-4)
    for estimate in (FLAT, [1.0, 1.0], d.kde([0.5], h=0.1, periodic=True)):
        with pytest.raises(ValueError, match=r"theta has 65\.9% of its mass elsewhere"):
            ISE(estimate, stats.norm())
    exact = 1 - 2 * (stats.norm.cdf(1) - 0.5) + overlap(0, 0, 2)
    assert ISE(d.Histogram(np.ones(2)), stats.norm()) == pytest.approx(exact, rel=1e-4)


@pytest.mark.slow
def test_a_pole_is_integrated_if_it_can_be():
    exact = special.gamma(0.6) / special.gamma(0.8) ** 2 / 2**0.6
    assert functional(stats.gamma(0.8)) == pytest.approx(exact, rel=1e-3)
    cross = integrate.quad(lambda x: stats.gamma.pdf(x, 0.8) * stats.norm.pdf(x), 0, 9)[0]
    for pair in itertools.permutations([stats.gamma(0.8), stats.norm()]):
        assert ISE(*pair) == pytest.approx(exact - 2 * cross + overlap(0, 0, 2), rel=2e-3)
    assert L1(np.zeros_like, stats.chi2(1)) == pytest.approx(1, rel=2e-3)


@pytest.mark.parametrize(
    ("loss", "estimate", "theta"),
    [
        (ISE, stats.norm(), stats.chi2(1)),
        (ISE, FLAT, lambda x: 0.5 / np.sqrt(x)),
        (ISE, np.ones_like, stats.norm()),
        (KL, d.kde([0.0], h=1), stats.cauchy()),
    ],
)
def test_an_infinite_integral_is_refused(loss, estimate, theta):
    with pytest.raises(ValueError, match="infinite"):
        loss(estimate, theta)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("theta", "h"), [(stats.norm(), 0.42), (stats.norm(), 0.02), (stats.t(5), 0.3)]
)
def test_divergence_from_a_gaussian_kde(theta, h):
    data = theta.rvs(100, random_state=np.random.default_rng(0))
    x = np.sinh(np.linspace(-9, 9, 20001))
    logs = special.logsumexp(stats.norm.logpdf(x[:, None], data, h), axis=1) - log(len(data))
    exact = np.trapezoid(theta.pdf(x) * (theta.logpdf(x) - logs), x)
    assert KL(d.kde(data, h=h), theta) == pytest.approx(exact, rel=1e-3)
    assert d.kde(data, h=h).logpdf(x) == pytest.approx(logs, rel=1e-9, abs=1e-3)


def test_divergence_from_estimates_that_underflow_or_vanish():
    # The mean of u^2 / (2 h^2) for a uniform distance u up to 1/2, plus the normalising constant.
    exact = 1 / (24 * 0.005**2) + log(0.005 * sqrt(2 * pi))
    assert KL(d.kde([0.9], h=0.005, periodic=True), FLAT) == pytest.approx(exact, rel=1e-4)
    net = [stats.norm(0, 0.1), stats.norm(0, 0.1)]
    for estimate in (d.skeleton([50.0], net=net), d.bayes_predictive([50.0], net=net)):
        assert KL(estimate, stats.norm()) == pytest.approx(log(0.1) + 49.5, rel=1e-4)
    assert KL(d.kde([0.0], h=1, kernel="epanechnikov"), stats.norm()) == np.inf


@pytest.mark.parametrize("within", [d.Lipschitz(1), d.LipschitzDerivative(1), d.Nikolski(1, 1)])
def test_a_class_is_not_fooled_by_a_wave_that_its_grid_cannot_see(within):
    assert within.contains(lambda x: 1 + np.sin(2 * pi * x) / 100)
    with pytest.raises(ValueError, match="too fine"):
        within.contains(lambda x: 1 + np.sin(2 * pi * 2**14 * x) / 100)
