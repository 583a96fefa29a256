"""The vectors, classes, estimators and bounds, against their definitions written naively."""

import math
import pickle

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.polynomial import chebyshev, hermite_e
from scipy import integrate, optimize, special, stats
from sklearn.linear_model import Lasso

from simstudy import sequence
from simstudy._core.declare import mark_of
from simstudy.sequence import Cube, Ellipsoid, Runs, SobolevEllipsoid, Sparse, approximation, bounds
from simstudy.sequence.vectors import power_sum

quick = settings(derandomize=True, deadline=None, max_examples=60)
runs = st.builds(
    lambda pairs, alternating: Runs(*zip(*pairs, (0.5, 1), strict=True), alternating),
    st.lists(st.tuples(st.integers(-8, 8).map(lambda k: k / 4), st.integers(0, 9)), max_size=5),
    st.booleans(),
)
DATA = np.random.default_rng(0).normal(size=60) * np.linspace(3, 0.3, 60)


@quick
@given(runs, st.integers(1, 60))
def test_runs_behave_as_their_array(theta, count):
    array = np.array(theta)
    assert theta.length == len(theta) == len(array)
    assert theta[-1] == array[-1]
    assert theta.sum() == array.sum()
    assert theta.sum_of_squares(after=count) == np.sum(array[count:] ** 2)
    assert np.array_equal(theta.head(count), np.append(array, np.zeros(count))[:count])
    assert np.array_equal(theta.magnitudes(), np.unique(np.abs(array), return_counts=True))
    assert np.array_equal(pickle.loads(pickle.dumps(theta)), array)


def test_runs_cannot_be_changed_through_their_array():
    theta = sequence.spike(length=3, height=2.0)
    np.array(theta)[0] = 5
    with pytest.raises(ValueError, match="read-only"):
        np.asarray(theta)[0] = 5
    assert list(theta) == [2, 0, 0]


def test_a_spike_keeps_its_place_in_a_huge_vector():
    theta = sequence.spike(length=1e300, height=3.0, position=2**52 + 1)
    assert [theta.sum_of_squares(after=2**52 + past) for past in (0, 1)] == [9, 0]
    with pytest.raises(ValueError, match="over the limit"):
        np.asarray(theta)


@pytest.mark.parametrize("power", [0.2, 1, 2, 6.5])
@pytest.mark.parametrize(
    ("first", "last"), [(1, 1), (1, 4097), (7, 10**5), (10**12, 10**12 + 9000)]
)
def test_power_sum(first, last, power):
    naive = math.fsum(np.arange(first, last + 1, dtype=float) ** power)
    assert power_sum(first, last, power) == pytest.approx(naive, rel=1e-12)


@quick
@given(runs, st.floats(0.1, 3))
def test_classes_end_where_their_definitions_say(theta, s):
    array = np.asarray(theta)
    b = np.arange(1, len(array) + 1) ** s
    radius, count, largest = np.sum((b * array) ** 2), np.count_nonzero(array), np.abs(array).max()
    for form in (theta, array):
        for scale, inside in [(1, True), (0.999, False)]:
            assert SobolevEllipsoid(s, scale * radius).contains(form) is inside
            assert Ellipsoid(b, scale * radius).contains(form) is inside
            assert Cube(scale * largest).contains(form) is inside
            assert Sparse(count, scale * largest).contains(form) is inside
        assert not Sparse(count - 1, largest).contains(form)
        assert not Ellipsoid(b, radius).contains(np.append(form, 1e-3))


def searched(draw, family, **known):
    """A theta from anywhere in the intervals that the family declares."""
    candidates = mark_of(family, "worst_over")
    code = candidates.__code__
    intervals = candidates(**{name: known[name] for name in code.co_varnames[: code.co_argcount]})
    for name, interval in intervals.items():
        numbers = st.integers if interval.whole else st.floats
        known[name] = draw(numbers(interval.low, interval.high))
    return family(**known)


@quick
@given(st.data(), st.floats(0.1, 3), st.floats(0.01, 100), st.integers(3, 10**12))
def test_search_families_stay_in_their_classes(data, s, radius, n):
    block = searched(data.draw, sequence.sobolev_block, length=n, s=s, M=radius)
    assert SobolevEllipsoid(s, radius).contains(block)
    assert not SobolevEllipsoid(s, 0.999 * radius).contains(block)
    spikes = searched(data.draw, sequence.sparse_spikes, n=n, sigma=n**-0.5, C=radius, spikes=3)
    assert Sparse(3, radius).contains(spikes)
    assert not Sparse(2, radius).contains(spikes)
    levels = searched(data.draw, sequence.two_levels, n=n, B=radius)
    assert Cube(radius).contains(levels)
    assert block.length == spikes.length == levels.length == n


@quick
@given(st.floats(1e-3, 3), st.floats(0.5, 3), st.floats(0.01, 10))
def test_least_favourable_thetas_lie_on_the_ellipsoid(sigma, s, M):
    cutoff = max(1, round((2 * s * M / sigma**2) ** (1 / (2 * s + 1))))
    positions = sequence.spike_positions(cutoff=cutoff, length=4 * cutoff)
    for theta in [
        sequence.pinsker_profile(sigma=sigma, s=s, M=M),
        sequence.pinsker_spike(position=cutoff + 1, sigma=sigma, s=s, M=M),
        *(sequence.sobolev_spike(position=j, length=4 * cutoff, s=s, M=M) for j in positions),
    ]:
        assert SobolevEllipsoid(s, M).contains(theta)
        assert not SobolevEllipsoid(s, 0.999 * M).contains(theta)


@pytest.mark.parametrize("n", [1e5, 1e12, 1e300])
def test_matching_thetas_share_moments_but_not_the_functional(n):
    even, odd = (sequence.moment_matching(parity=parity, n=n) for parity in (0, 1))
    J = bounds.hardest_priors(n, 1.0, 1.0)[0]

    def gap(power):
        return abs(even.values**power @ even.counts - odd.values**power @ odd.counts) / n

    rounding = J / n + 1e-12
    assert Cube(1).contains(even)
    assert Cube(1).contains(odd)
    assert max(gap(power) for power in range(0, 2 * J + 1, 2)) < rounding
    assert gap(1) == pytest.approx(2 * approximation.best_approximation(J).error, abs=rounding)


def test_model_and_losses_take_a_row_of_theta_per_replicate():
    thetas = np.arange(12.0).reshape(3, 4) - 5
    data = sequence.gaussian(thetas, np.random.default_rng(0), sigma=1e-9, coordinates=6, size=3)
    assert data == pytest.approx(np.pad(thetas, [(0, 0), (0, 2)]), abs=1e-7)
    assert sequence.squared_distance(data[:, :3], thetas) == pytest.approx(thetas[:, 3] ** 2)
    for loss, target in [
        (sequence.loss_for_mean, thetas.mean(1)),
        (sequence.loss_for_mean_abs, np.abs(thetas).mean(1)),
        (sequence.loss_for_mean_square, (thetas**2).mean(1)),
        (sequence.loss_for_sum_of_squares, (thetas**2).sum(1)),
    ]:
        assert loss(target + np.arange(3), thetas) == pytest.approx([0, 1, 4])


def test_soft_threshold_is_the_lasso_on_an_orthogonal_design():
    lasso = Lasso(alpha=0.8 / len(DATA), fit_intercept=False).fit(np.eye(len(DATA)), DATA)
    assert sequence.soft_threshold(DATA, threshold=0.8) == pytest.approx(lasso.coef_)


def test_block_james_stein_follows_its_definition():
    sigma, start, expected = 0.1, 1, []
    data = DATA / 15
    while start <= len(data):
        block = data[start - 1 :][: max(4, math.ceil(start / math.log(1 / sigma)))]
        expected += list(block * max(0, 1 - max(0, len(block) - 2) * sigma**2 / (block @ block)))
        start += len(block)
    assert 0 < np.count_nonzero(expected) < len(data)
    assert sequence.block_james_stein(data, sigma=sigma) == pytest.approx(expected)
    assert not sequence.block_james_stein(np.zeros(5), sigma=sigma).any()


@pytest.mark.slow
@pytest.mark.parametrize("noncentrality", [0, 0.3, 40, 3000, 1e6])
def test_james_stein_risk_against_quadrature(noncentrality):
    law = stats.ncx2(300, noncentrality)
    expected = law.expect(
        lambda S: S - 300 if S <= 298 else 300 - 298**2 / S, lb=law.ppf(1e-14), ub=law.isf(1e-14)
    )
    assert sequence.exact._james_stein_risk(300, noncentrality) == pytest.approx(expected, rel=1e-6)


@quick
@given(st.lists(st.floats(0.1, 20), min_size=1, max_size=6), st.floats(0.1, 2), st.floats(0.1, 9))
def test_pinsker_weights_are_minimax_among_linear_ones_on_any_ellipsoid(b, sigma, M):
    b = np.array(b)

    def worst_risk(weights):
        return sigma**2 * weights @ weights + M * np.max(((1 - weights) / b) ** 2)

    weights = sequence.pinsker_weights(b, sigma=sigma, M=M)
    assert worst_risk(weights) == pytest.approx(sigma**2 * weights.sum())
    for step in np.random.default_rng(0).normal(0, 0.02, (20, len(b))):
        assert worst_risk(weights + step) >= worst_risk(weights) * (1 - 1e-12)


@quick
@given(st.floats(0.05, 5), st.floats(0.05, 6), st.floats(0.01, 5))
def test_pinsker_looks_far_enough_for_its_last_weight(sigma, s, M):
    expected = sequence.pinsker_weights(np.arange(1.0, 40_001) ** s, sigma=sigma, M=M)
    found = sequence.pinsker(np.ones(40_000), sigma=sigma, s=s, M=M)
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.slow
def test_every_approximation_equioscillates_and_so_is_best():
    grid = np.sin(np.linspace(0, np.pi / 2, 4001))
    for K in range(1, approximation.MAX_K + 1):
        series, error, points = approximation.best_approximation(K)
        assert np.all(np.diff(points) > 0)
        at_points = chebyshev.chebval(points, series) - points
        assert at_points == pytest.approx(error * (-1) ** np.arange(K + 2), rel=1e-9)
        assert np.abs(chebyshev.chebval(grid, series) - grid).max() < error * (1 + 1e-9)
    assert 2 * K * error == pytest.approx(0.2801694990, rel=1e-4)


def test_approximation_against_linear_programming():
    x = np.linspace(0, 1, 2001)
    powers, ones = x[:, None] ** [0, 2, 4, 6], np.ones((len(x), 1))
    constraints = np.block([[powers, -ones], [-powers, -ones]])
    fit = optimize.linprog([0, 0, 0, 0, 1], constraints, np.append(x, -x), bounds=(None, None))
    assert approximation.best_approximation(3).error == pytest.approx(fit.fun, rel=1e-5)


def test_hermite_follows_its_definition():
    terms = enumerate([0.06762090, 1.93029937, -1.06554117])
    expected = sum(g * special.eval_hermitenorm(2 * k, DATA).mean() for k, g in terms)
    assert sequence.hermite(DATA, K=2) == pytest.approx(expected, rel=1e-6)
    assert sequence.hermite(3 * DATA, K=2, sigma=3, B=3) == pytest.approx(3 * expected, rel=1e-6)


@pytest.mark.parametrize(("K", "sigma"), [(1, 1.0), (4, 1.0), (6, 0.4)])
def test_hermite_mean_and_variance_against_quadrature(K, sigma):
    nodes, weights = hermite_e.hermegauss(40)
    values = sequence.hermite(0.6 + sigma * nodes[:, None], K=K, sigma=sigma)
    mean = np.average(values, weights=weights)
    variance = approximation.polynomial_variance(K, sigma, np.array([0.6]), 1)
    assert mean == pytest.approx(chebyshev.chebval(0.6, approximation.best_approximation(K).series))
    assert np.average((values - mean) ** 2, weights=weights) == pytest.approx(variance[0])


@pytest.mark.parametrize("sigma", [0.2, 1.0, 3.0])
def test_best_degree_has_the_least_risk_over_the_whole_cube(sigma):
    n, t = 1e20, np.linspace(0, 1, 101)
    risks = [
        (chebyshev.chebval(t, approximation.best_approximation(K).series) - t) ** 2
        + approximation.polynomial_variance(K, sigma, t, n)
        for K in range(1, 25)
    ]
    assert approximation.best_degree(n, sigma) == 1 + np.argmin(np.max(risks, axis=1))


@pytest.mark.parametrize(("J", "radius"), [(1, 1.0), (3, 1.0), (3, 2.0), (8, 5.0)])
def test_chi2_between_the_matching_priors_is_bounded(J, radius):
    points, weights = approximation.matching_priors(J)

    def integrand(y):
        terms = weights * (
            stats.norm.pdf(y - radius * points) + stats.norm.pdf(y + radius * points)
        )
        even, odd = terms[::2].sum() / 2, terms[1::2].sum() / 2
        return (even - odd) ** 2 / min(even, odd)

    chi2 = integrate.quad(integrand, -20, 20, epsabs=0, epsrel=1e-6, limit=200)[0]
    gaps = [
        mpmath.fsum((-1) ** a * weights[a] * mpmath.mpf(points[a]) ** (2 * j) for a in range(J + 2))
        for j in range(200)
    ]
    series = mpmath.fsum(
        mpmath.mpf(radius) ** (4 * j) * gaps[j] ** 2 / mpmath.factorial(2 * j)
        for j in range(J + 1, 200)
    )
    bound = math.exp(bounds._log_chi2(J, radius))
    assert bound == pytest.approx(math.exp(radius**2 / 2) * float(series), rel=1e-8)
    assert chi2 < bound


@quick
@given(st.floats(1e-3, 10), st.floats(0.5, 3), st.floats(0.01, 10))
def test_ellipsoid_bounds_lie_under_a_risk_that_is_attained(sigma, s, M):
    attained = sigma**2 * sequence.weights.sobolev_weights(sigma, s, M).sum()
    assert 0 < sequence.sobolev_bound(sigma=sigma, s=s, M=M) < attained
    assert 0 <= sequence.pinsker_bound(sigma=sigma, s=s, M=M) < attained
    m = np.arange(10**5)
    risks = 2 * m * sigma**4 + np.maximum(4 * M * sigma**2 * (m > 0), M**2 * (m + 1.0) ** (-4 * s))
    assert 0 < sequence.sum_of_squares_bound(sigma=sigma, s=s, M=M) < risks.min()


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (sequence.spike, {"length": 4, "height": 1, "position": 5}, "past the end"),
        (sequence.spike, {"length": 4, "height": 1, "position": 0}, "position must be"),
        (sequence.spike, {"length": 4.5, "height": 1}, "length must be"),
        (sequence.spike, {"length": 1e20, "height": 1, "position": 2**53}, "over the limit"),
        (sequence.sobolev_spike, {"position": 1, "length": 4, "s": 1, "M": -1}, "M must be"),
        (sequence.pinsker_profile, {"sigma": 1e-9, "s": 0.1, "M": 1}, "over the limit"),
        (sequence.sparse_spikes, {"amplitude": 1, "n": 1, "sigma": 1, "C": 1}, "n must be"),
        (
            sequence.two_levels,
            {"first": 2, "second": 0, "share": 1, "n": 3, "B": 1},
            "first must lie in",
        ),
        (sequence.moment_matching, {"parity": 2, "n": 100}, "parity must be"),
        (sequence.mean_abs_bound, {"n": 100, "B": 6}, "need sigma"),
        (sequence.pinsker_weights, {"b": [1, -1], "sigma": 1, "M": 1}, "none negative"),
        (sequence.gaussian, {"theta": np.eye(3), "rng": None, "size": 2}, "must be a vector"),
        (sequence.gaussian, {"theta": 1.0, "rng": None, "coordinates": 2}, "must be a vector"),
        (sequence.gaussian, {"theta": [1], "rng": None, "sigma": 0}, "sigma must be"),
        (sequence.squared_distance, {"estimate": 1.0, "theta": [1]}, "must be a vector"),
    ],
)
def test_bad_input_names_its_cause(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(**arguments)
