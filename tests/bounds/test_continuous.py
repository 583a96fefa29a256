"""Quadrature and the Gaussian closed forms, against each other and against mpmath."""

import math

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from simstudy import bounds

pytestmark = pytest.mark.slow

LINE = [-math.inf, -5, 0, 5, math.inf]


def values(d):
    return [d.tv, d.kl, d.log_affinity, d.log1p_chi2]


def log_normal(mean, variance):
    return lambda x: -((x - mean) ** 2 / variance + math.log(2 * math.pi * variance)) / 2


@pytest.mark.parametrize(
    ("p", "q"),
    [
        ((1, 2), (-0.5, 2)),
        ((0, 1), (0, 3)),
        ((0.7, 1.5), (0, 1)),
        ((-2, 0.1), (1, 1.3)),
        ((0.3, 2), (0, 1)),
        ((0, 5), (1, 1)),
        ((6, 1), (-6, 1)),
    ],
)
def test_quadrature_matches_the_gaussian_closed_forms(p, q):
    closed = bounds.gaussians(*p, *q)
    assert closed.tv_is_exact
    numeric = bounds.continuous(log_normal(*p), log_normal(*q), LINE)
    assert_allclose(values(numeric), values(closed), rtol=1e-8)


@pytest.mark.parametrize("height", [0.5, 1e-6, 1e-100])
def test_a_small_wave_on_the_uniform_density(height):
    d = bounds.continuous(
        lambda x: math.log1p(height * math.cos(2 * math.pi * x)), lambda x: 0.0, [0, 1]
    )
    with mp.workdps(250):
        root = mp.sqrt(1 - mp.mpf(height) ** 2)
        kl = float(1 - root + mp.log((1 + root) / 2))
    assert_allclose([d.tv, d.kl, d.chi2], [height / math.pi, kl, height**2 / 2], rtol=1e-9)


def test_densities_that_differ_by_little_more_than_rounding():
    d = bounds.continuous(log_normal(1e-11, 1), log_normal(0, 1), LINE)
    assert_allclose(values(d), values(bounds.gaussian_shift(1e-11)), rtol=1e-3)
    assert values(bounds.continuous(log_normal(0, 1), log_normal(0, 1), LINE)) == [0, 0, 0, 0]


def test_unequal_supports():
    def narrow(x):
        return 0.0 if x < 1 else -math.inf

    def wide(x):
        return -math.log(2) if x < 2 else -math.inf

    log_2 = math.log(2)
    inside = bounds.continuous(narrow, wide, [0, 1, 2, 3])
    assert_allclose(values(inside), [0.5, log_2, -log_2 / 2, log_2])
    outside = bounds.continuous(wide, narrow, [0, 1, 2, 3])
    assert_allclose(values(outside), [0.5, math.inf, -log_2 / 2, math.inf])


def test_heavy_tails():
    def cauchy(centre):
        return lambda x: -math.log(math.pi) - 2 * math.log(math.hypot(1, x - centre))

    d = bounds.continuous(cauchy(1), cauchy(0), LINE)
    assert_allclose([d.tv, d.kl, d.chi2], [2 * math.atan(0.5) / math.pi, math.log(1.25), 0.5])
    d = bounds.continuous(cauchy(0), log_normal(0, 1), LINE)
    assert d.kl == d.chi2 == math.inf


def test_an_unbounded_density():
    d = bounds.continuous(lambda x: -math.log(4 * x) / 2, lambda x: 0.0, [0, 1])
    assert_allclose(values(d), [0.25, 1 - math.log(2), math.log(8 / 9) / 2, math.inf], rtol=1e-8)


def test_multivariate_gaussians_match_the_matrix_formulas_and_simulation():
    rng = np.random.default_rng(1)
    mean_p, mean_q = rng.normal(size=(2, 3)) / 3
    a, b = rng.normal(size=(2, 3, 3))
    cov_p, cov_q = np.eye(3) + a @ a.T / 8, 1.5 * np.eye(3) + b @ b.T / 4
    d = bounds.gaussians(mean_p, cov_p, mean_q, cov_q)

    gap, det, solve = mean_p - mean_q, np.linalg.det, np.linalg.solve

    def log_integral(power):
        mixed = power * cov_q + (1 - power) * cov_p
        volume = det(mixed) / (det(cov_p) ** (1 - power) * det(cov_q) ** power)
        return (power * (power - 1) * gap @ solve(mixed, gap) - math.log(volume)) / 2

    ratio = solve(cov_q, cov_p)
    kl = (np.trace(ratio) - 3 - math.log(det(ratio)) + gap @ solve(cov_q, gap)) / 2
    assert_allclose(values(d)[1:], [kl, log_integral(0.5), log_integral(2)], rtol=1e-11)

    p, q = stats.multivariate_normal(mean_p, cov_p), stats.multivariate_normal(mean_q, cov_q)
    x = q.rvs(20_000, random_state=rng)
    shortfall = np.maximum(0, 1 - p.pdf(x) / q.pdf(x))
    assert not d.tv_is_exact
    assert shortfall.mean() + 4 * stats.sem(shortfall) < d.tv < 1

    shifted = bounds.gaussians(mean_p, cov_q, mean_q, cov_q)
    assert shifted.tv_is_exact
    assert_allclose(shifted.tv, 2 * stats.norm.cdf(math.sqrt(gap @ solve(cov_q, gap)) / 2) - 1)


def test_extreme_variances():
    e = 2.0**-40
    close = bounds.gaussians(0, 1 + e, 0, 1)
    assert_allclose(values(close)[1:], [e * e / 4, -e * e / 16, e * e / 2], rtol=1e-10)
    assert_allclose(close.tv, e * stats.norm.pdf(1), atol=1e-15)
    spike, log_ratio = bounds.gaussians(0, 1e-200, 0, 1), 200 * math.log(10)
    expected = [1, (log_ratio - 1) / 2, math.log(2) / 2 - log_ratio / 4, math.log(5e199) / 2]
    assert_allclose(values(spike), expected, rtol=1e-13)


@pytest.mark.parametrize("t", [1e-12, 0.01, 0.5, 1, 1.5, 4, 30, 200, 1200])
def test_sign_risk_matches_its_definition(t):
    with mp.workdps(25):
        # 1 - tanh(u) = 2 / (1 + exp(2u)), with u = t + sqrt(t) Z. Scaled, since quad's error is
        # absolute.
        sd, scale = mp.sqrt(t), mp.exp(mp.mpf(t) / 2)
        knots = [k * min(sd, 1) for k in (-60, -20, -6, -2, 0, 2, 6, 20, 60)]
        exact = mp.quad(lambda u: scale * 2 / (1 + mp.exp(2 * u)) * mp.npdf(u, t, sd), knots)
        assert_allclose(bounds.gaussian_sign_risk(t), float(exact / scale), rtol=1e-13)


def test_sign_risk_is_vectorised_decreasing_and_convex():
    t = np.linspace(0, 20, 3000)
    risk = bounds.gaussian_sign_risk(t.reshape(2, -1)).ravel()
    assert_allclose(risk[::97], [bounds.gaussian_sign_risk(x) for x in t[::97]], rtol=1e-14)
    assert np.all(np.diff(risk) < 0)
    assert np.all(np.diff(risk, 2) > 0)
    assert_allclose(bounds.gaussian_sign_risk([0, 1e-300, 1e300, math.inf]), [1, 1, 0, 0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bounds.continuous(log_normal(0, 1), log_normal(0, 1), [0, 9]), "p integrates to"),
        (lambda: bounds.continuous(log_normal(0, 1), log_normal(999, 1e-6), LINE), "q integrates"),
        (lambda: bounds.continuous(lambda x: 1.0, lambda x: 0.0, [0, 1]), "Give its logarithm"),
        (lambda: bounds.continuous(lambda x: 0.0, lambda x: math.nan, [0, 1]), "log_q is NaN"),
        (lambda: bounds.continuous(lambda x: 0.0, lambda x: 0.0, [1, 0]), "increasing"),
        (lambda: bounds.gaussians(0, 0, 0, 1), "cov_p must be positive definite"),
        (lambda: bounds.gaussians([0, 0], 1, [0, 0], np.eye(2)), "mean_p has shape"),
        (lambda: bounds.gaussians(0, 1, [0, 0], np.eye(2)), "P has dimension 1"),
        (lambda: bounds.gaussians([0, 0], np.eye(2), [0, 0], [[2, 1], [0, 2]]), "symmetric"),
        (lambda: bounds.gaussian_sign_risk([1, -1]), "t must lie in"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
