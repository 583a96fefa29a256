import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.covariance import empirical_covariance

from simstudy import highdim
from simstudy._core.declare import Between, mark_of
from simstudy.highdim import BlockCovariance, SparseCovariances, SparseVectors

quick = settings(derandomize=True, deadline=None, max_examples=40)


@pytest.mark.parametrize(("n", "p"), [(1, 3), (5, 9), (200, 4)])
@pytest.mark.parametrize("offset", [0, 3, 1e7])
def test_covariance_estimators_agree_with_numpy_and_scikit_learn(n, p, offset):
    data = np.random.default_rng(0).normal(offset, np.arange(1, p + 1), (n, p))
    expected = np.cov(data, rowvar=False, bias=True) if n > 1 else np.zeros((p, p))
    np.testing.assert_allclose(highdim.sample_covariance(data), expected, atol=1e-10)
    if n > 1:
        expected = empirical_covariance(data)
        expected[np.abs(expected) < 1.5] = 0
        estimate = highdim.threshold_covariance(data, threshold=1.5)
        np.testing.assert_allclose(estimate, expected, atol=1e-10)


def test_covariance_estimators_name_what_is_wrong():
    with pytest.raises(ValueError, match="a row per observation"):
        highdim.sample_covariance([1.0, 2.0])
    with pytest.raises(ValueError, match="NaN"):
        highdim.sample_covariance([[1.0, np.nan], [0.0, 1.0]])
    with pytest.raises(ValueError, match="threshold must lie in"):
        highdim.threshold_covariance(np.eye(2), threshold=np.nan)


@quick
@given(
    st.sampled_from([1, 7, 161, 220]),
    st.sampled_from([0, 0.001, 0.02, 1]),
    st.booleans(),
    st.sampled_from([1e-100, 1, 1e100]),
    st.integers(0, 1000),
)
def test_spectral_error_equals_the_norm(p, density, symmetric, scale, seed):
    rng = np.random.default_rng(seed)
    error = scale * rng.normal(size=(p, p)) * (rng.random((p, p)) < density)
    error += error.T * symmetric
    loss = highdim.squared_spectral_error(error, np.zeros((p, p)))
    assert loss == pytest.approx(np.linalg.norm(error, 2) ** 2, rel=1e-9, abs=0)


def test_spectral_error_of_structured_and_spoiled_estimates():
    theta = BlockCovariance(203, 5, 0.1)
    assert highdim.squared_spectral_error(np.eye(203), theta) == pytest.approx(0.16)
    assert highdim.squared_spectral_error(np.asarray(theta) + 2, theta) == pytest.approx(406**2)
    assert math.isnan(highdim.squared_spectral_error(np.full((203, 203), np.nan), theta))
    with pytest.raises(ValueError, match="shape"):
        highdim.squared_spectral_error(np.ones((1, 203)), theta)


@quick
@given(st.integers(1, 6), st.integers(0, 9), st.floats(-0.2, 1))
def test_block_root_squares_to_the_matrix(width, more, entry):
    theta = BlockCovariance(width + more, width, entry)
    root = theta.times_root(np.eye(theta.p))
    np.testing.assert_allclose(root @ root.T, theta, atol=1e-12)


def test_correlated_design_has_its_correlations():
    x = highdim.correlated_design(np.random.default_rng(1), n=20000, p=4, correlation=-0.6)
    expected = (-0.6) ** np.abs(np.subtract.outer(range(4), range(4)))
    np.testing.assert_allclose(x.T @ x / 20000, expected, atol=4 * math.sqrt(2 / 20000))


def test_classes_reject_what_lies_outside():
    assert not SparseVectors(2).contains([0.8, 0.8, 0])
    assert not SparseVectors(2).contains([0.1, 0.1, 0.1])
    assert not SparseVectors(2).contains([np.nan, 0])
    for outside in [
        BlockCovariance(8, 4, 0.1),
        BlockCovariance(6, 3, 0.6),
        1.1 * np.eye(3),
        [[1, 1], [1, 0.5]],
        [[1, 0.1], [0, 1]],
        np.ones((2, 3)),
    ]:
        assert not SparseCovariances(2).contains(outside)


def spanning(candidates):
    if not isinstance(candidates, Between):
        return candidates
    assert candidates.low < candidates.high
    values = np.linspace(candidates.low, candidates.high, 9)
    return [round(value) for value in values] if candidates.whole else values


@quick
@given(st.integers(3, 10**6), st.integers(1, 9), st.floats(0.01, 50), st.floats(0.1, 10))
def test_sparse_vectors_lie_in_their_class(n, s, sigma, radius):
    given = {"n": n, "s": s, "sigma": sigma, "radius": radius}
    strengths = spanning(mark_of(highdim.equal_spikes, "worst_over")()["strength"])
    thetas = [highdim.sparse_signal(**given, p=40, regime=regime) for regime in ("near", "far")]
    thetas += [highdim.equal_spikes(**given, p=40, strength=each) for each in strengths]
    assert all(SparseVectors(s, radius).contains(theta) for theta in thetas)
    assert np.linalg.norm(thetas[-1]) == pytest.approx(radius)


@pytest.mark.filterwarnings("ignore:the rate")
@quick
@given(st.integers(2, 10**6), st.integers(1, 9))
def test_sparse_covariances_lie_in_their_class(n, k):
    given = {"n": n, "p": 23, "k": k}
    candidates = mark_of(highdim.equal_blocks, "worst_over")(k=k)
    thetas = [highdim.block_covariance(**given, regime=regime) for regime in ("near", "far")]
    thetas += [
        highdim.equal_blocks(**given, width=width, strength=strength)
        for width in spanning(candidates["width"])
        for strength in spanning(candidates["strength"])
    ]
    assert all(SparseCovariances(k).contains(theta) for theta in thetas)
    assert np.linalg.eigvalsh(thetas[-1])[-1] == pytest.approx(2, abs=0.002)


def test_a_covariance_outside_the_range_of_the_claim_warns():
    with pytest.warns(UserWarning, match="minimax only where"):
        highdim.block_covariance(n=65536, p=512, k=16, regime="near")


def test_bounds_reproduce_the_reference_values():
    bound = highdim.sparse_regression_bound(n=256, p=1024, s=2, sigma=0.25)
    assert bound == pytest.approx(0.0191188, rel=1e-5)
    assert highdim.hidden_block_bound(n=4096, p=512, k=4) == pytest.approx(0.00258702423, rel=1e-8)
    assert highdim.hidden_rows_bound(n=4096, p=512, k=4) == pytest.approx(0.000793958, rel=1e-5)


def test_regression_bound_follows_the_scale_of_the_design_and_the_radius():
    size = {"n": 256, "p": 1024, "s": 2}
    bound = highdim.sparse_regression_bound(**size, sigma=0.25)
    assert highdim.sparse_regression_bound(**size, sigma=0.25, column_norm=2) == pytest.approx(
        bound / 2
    )
    assert 0 < highdim.sparse_regression_bound(**size, sigma=0.25, radius=0.01) < 0.01


@pytest.mark.parametrize("k", [4, 32, 256])
def test_hidden_rows_bound_has_the_full_order(k):
    p, n = 16 * k**4, 1e13
    assert 0.051 < highdim.hidden_rows_bound(n=n, p=p, k=k) / (k**2 * math.log(p) / n) < 0.065


def test_hidden_block_bound_equals_a_direct_sum():
    n, p, m = 50, 30, 4
    overlaps, best = np.arange(m + 1), 0
    for h in np.arange(1, 201) / 100 * math.sqrt(m * math.log(p) / n):
        if h < 1:
            moment = stats.hypergeom(p, m, m).pmf(overlaps) @ (1 - (h * overlaps / m) ** 2) ** (
                -n / 2
            )
            best = max(best, h**2 / (1 + math.sqrt(moment)) ** 2)
    assert highdim.hidden_block_bound(n=n, p=p, k=m - 1) == pytest.approx(best)
