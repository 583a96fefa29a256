"""The sampler, the losses and the classes, for each form that a density can take."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

from simstudy import density
from simstudy._core.declare import mark_of
from simstudy._numerics.quadrature import midpoints
from simstudy.density import FourierSeries, Histogram, Wave
from simstudy.density.functions import as_density

SERIES = FourierSeries(np.array([0.1 + 0.2j, 0, -0.15j, 0.05]))
FORMS = [Wave(1.0, 3), Wave(-0.4, 1), SERIES, np.array([0.0, 2.5, 0.5]), lambda x: 3 * x**2]


@pytest.mark.parametrize("theta", FORMS)
def test_draws_follow_theta_and_not_a_nearby_density(theta):
    x = density.sample(theta, np.random.default_rng(0), n=200_000)
    masses = as_density(theta)(midpoints(60_000)).reshape(60, -1).mean(axis=1) / 60
    counts, used = np.bincount((60 * x).astype(int), minlength=60), masses > 0

    def p_value(masses):
        return stats.chisquare(counts[used], len(x) * masses[used] / masses[used].sum()).pvalue

    assert counts[used].sum() == len(x) == 200_000
    assert p_value(masses) > 1e-3
    assert p_value(0.9 * masses + 0.1 / 60) < 1e-6


def test_a_scipy_distribution_is_drawn_from_the_given_generator():
    first, again = (density.sample(stats.t(3), np.random.default_rng(1), n=999) for _ in range(2))
    assert np.array_equal(first, again)
    assert stats.kstest(first, stats.t(3).cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    ("theta", "message"),
    [
        (lambda x: x, "integral is 0.5"),
        ([1.0, 2.0], "integral is 1.5"),
        (FourierSeries(np.array([0.7])), "takes the value -0.4"),
        (lambda x: 0.5 / np.sqrt(x), "peak"),
        (lambda x: np.ones(3), "one value per point"),
        (0.5, "must be a function"),
    ],
)
def test_what_is_no_density_is_refused(theta, message):
    with pytest.raises(ValueError, match=message):
        density.sample(theta, np.random.default_rng(0), n=100_000)


def test_series_is_evaluated_as_defined():
    x = np.append(np.linspace(-2, 2, 101), -1e-20)
    terms = np.exp(2j * np.pi * np.outer(x, [1, 2, 3, 4])) @ SERIES.coefficients
    assert SERIES(x) == pytest.approx(1 + 2 * terms.real, abs=1e-6 * abs(SERIES.coefficients).sum())


@pytest.mark.parametrize("theta", [*FORMS, Wave(0.5, 37)])
@pytest.mark.parametrize(
    "estimate",
    [
        np.array([0.4, 1.1, 1.3, 1.2]),
        Histogram(np.array([2.0, 1.0])),
        FourierSeries(np.array([0.2j, 0.1])),
        density.kde([0.1, 0.5, 0.55], h=0.1, periodic=True),
        density.kde([0.1, 0.5, 0.55], h=0.1, kernel="triangular"),
        lambda x: 1.0,
    ],
)
def test_losses_match_a_fine_sum(estimate, theta):
    x = midpoints(12_000)
    error = as_density(estimate)(x) - as_density(theta)(x)
    assert density.integrated_squared_error(estimate, theta) == pytest.approx(
        np.mean(error**2), rel=5e-4
    )
    assert density.integrated_absolute_error(estimate, theta) == pytest.approx(
        np.mean(np.abs(error)), rel=5e-4
    )


def test_losses_on_the_line():
    theta, estimate = stats.expon(2, 3), density.kde([1.0, 3.0, 9.0], h=0.8, order=4)
    expected = sum(
        integrate.quad(lambda x: (estimate(x) - theta.pdf(x)) ** 2, *ends, epsabs=1e-6)[0]
        for ends in [(-10, 2), (2, 70)]
    )
    assert density.integrated_squared_error(estimate, theta) == pytest.approx(expected, rel=1e-3)
    assert density.kullback_leibler(stats.norm(1, 1), stats.norm()) == pytest.approx(0.5)
    assert density.kullback_leibler([2.0, 0.0], [1.0]) == np.inf


def test_kl_ignores_tails_in_which_both_densities_underflow():
    assert density.kullback_leibler(stats.norm(0, 0.9), stats.norm()) == pytest.approx(
        np.log(0.9) + (1 / 0.81 - 1) / 2
    )


@pytest.mark.parametrize("theta", FORMS)
def test_batched_loss_equals_the_plain_one(theta):
    loss, rows = density.integrated_squared_error, np.random.default_rng(0).random((3, 5))
    for form in (np.asarray, Histogram, FourierSeries):
        assert mark_of(loss, "twin")(form(rows), theta) == pytest.approx(
            [loss(form(row), theta) for row in rows]
        )


@pytest.mark.slow
@pytest.mark.parametrize("s", [0.3, 1, 1.5, 2, 3.9])
def test_nikolski_boundary_matches_the_definition(s):
    x, lower, j = midpoints(64), int(np.ceil(s)) - 1, np.arange(1, 5)

    def derivative(at):
        waves = np.exp(2j * np.pi * at[..., None] * j)
        return 2 * (waves @ (SERIES.coefficients * (2j * np.pi * j) ** lower)).real

    t = np.geomspace(1e-5, 1, 1500)
    norms = np.sqrt(np.mean((derivative(x + t[:, None]) - derivative(x)) ** 2, axis=1))
    radius = np.max(norms / t ** (s - lower))
    for theta in (
        SERIES,
        lambda at: 1 + 2 * (np.exp(2j * np.pi * np.outer(at, j)) @ SERIES[0]).real,
    ):
        assert density.Nikolski(s, 1.002 * radius).contains(theta)
        assert not density.Nikolski(s, 0.998 * radius).contains(theta)


def test_classes_refuse_what_is_outside():
    assert density.Lipschitz(1).contains(lambda x: 0.5 + x)
    assert not density.Lipschitz(0.99).contains(lambda x: 0.5 + x)
    assert not density.Lipschitz(100).contains(Wave(0.51, 1))
    assert not density.Lipschitz(100).contains(lambda x: 1.1)
    assert not density.Lipschitz(100).contains([0.9, 1.1])
    assert not density.LipschitzDerivative(1e4).contains(lambda x: 0.5 + x)  # It jumps at 1.
    assert not density.Nikolski(1, 1e6).contains(FourierSeries(np.array([0.6])))
    wave = Wave(0.1, 2)
    for theta in (wave, lambda x: wave(x)):
        assert density.LipschitzDerivative(0.1 * (4 * np.pi) ** 2).contains(theta)
        assert not density.LipschitzDerivative(0.099 * (4 * np.pi) ** 2).contains(theta)


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(1, 3000), st.floats(0.1, 6), st.floats(0.1, 1e6))
def test_every_wave_lies_in_its_class(k, s, radius):
    assert density.Nikolski(s, radius).contains(density.nikolski_wave(k=k, s=s, B=radius))
    assert density.Lipschitz(radius).contains(density.lipschitz_wave(k=k, L=radius))
    assert density.LipschitzDerivative(radius).contains(
        density.lipschitz_derivative_wave(k=k, c2=radius)
    )


@pytest.mark.parametrize(
    ("family", "kind", "values"),
    [
        (density.worst_nikolski, density.Nikolski, {"s": 1.5, "B": 100}),
        (density.worst_nikolski, density.Nikolski, {"s": 2, "B": 1000}),
        (density.worst_lipschitz, density.Lipschitz, {"L": 8}),
        (density.worst_lipschitz_derivative, density.LipschitzDerivative, {"c2": 1000}),
    ],
)
def test_search_families_lie_on_the_boundary(family, kind, values):
    intervals, within = mark_of(family, "worst_over")(n=4096, **values), kind(**values)
    for k in np.geomspace(intervals["k"].low, intervals["k"].high, 6).round():
        for spread in np.linspace(intervals["spread"].low, intervals["spread"].high, 4):
            theta = family(k=k, spread=spread, n=4096, **values)
            assert within.contains(theta)
            assert not within.contains(FourierSeries(1.01 * theta.coefficients))
            if kind is not density.Nikolski:  # Judged afresh, from its values alone.
                j = np.arange(1, len(theta.coefficients) + 1)
                spectrum = np.append(1, theta.coefficients * np.exp(1j * np.pi * j / 2**14))
                assert within.contains(np.fft.irfft(spectrum, 2**14, norm="forward"))
