from math import factorial

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy import regression
from simstudy._numerics.kernels import KERNELS
from simstudy.regression import local_polynomial
from simstudy.regression.smoother import Smoother


def naive_fit(x, y, t, h, degree, kernel="epanechnikov"):
    root = np.sqrt(KERNELS[kernel]((x - t) / h))
    basis = np.vander((x - t) / h, degree + 1, increasing=True)
    return np.linalg.lstsq(root[:, None] * basis, root * y)[0][0]


def least_eigenvalue(x, t, h, degree):
    u = (x - t) / h
    basis = np.vander(u, degree + 1, True) / [factorial(k) for k in range(degree + 1)]
    return np.linalg.eigvalsh(basis.T * KERNELS["epanechnikov"](u) @ basis / (len(x) * h))[0]


def untidy_data(n, seed=0):
    """Unsorted, far from the origin, uneven and with ties."""
    rng = np.random.default_rng(seed)
    x = np.round(1990 + 30 * rng.beta(1.2, 1.5, n), 1)
    return x, np.sin(x / 3) + rng.normal(size=n)


@pytest.mark.slow
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("degree", range(6))
def test_fit_is_the_weighted_least_squares_intercept(kernel, degree):
    x, y = untidy_data(700)
    points = np.random.default_rng(1).uniform(1990, 2020, 60)
    h = 1.5 if kernel == "gaussian" else 4
    fit = local_polynomial((x, y), h=h, degree=degree, kernel=kernel)
    expected = [naive_fit(x, y, t, h, degree, kernel) for t in points]
    assert fit(points) == pytest.approx(expected, abs=1e-8)
    assert fit(points[0]) == pytest.approx(expected[0], abs=1e-10)
    assert fit.weights(points[0]) @ y == pytest.approx(expected[0], abs=1e-10)


@pytest.mark.parametrize("kernel", ["epanechnikov", "tricube", "uniform", "gaussian"])
def test_running_sums_do_the_work_on_ordinary_data(kernel):
    x = np.sort(np.random.default_rng(0).random(2000))
    smoother = Smoother(0.05, 2, kernel, 0.1, 0.0)
    fits = smoother._from_sums(x, np.sin(x), regression.midpoints(100), False)[0]
    assert np.isfinite(fits).all()


@pytest.mark.parametrize("kernel", KERNELS)
def test_variances_are_the_sums_of_squared_weights(kernel):
    x, points = np.sort(untidy_data(300)[0]), np.linspace(1990, 2020, 20)
    squares = Smoother(5, 2, kernel, 0, None).smooth(x, x, points, variances=True)[1]
    fit = local_polynomial((x, x), h=5, degree=2, kernel=kernel)
    assert squares == pytest.approx([np.sum(fit.weights(t) ** 2) for t in points], rel=1e-7)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("kind", "estimator"), [("lc", regression.nadaraya_watson), ("ll", regression.local_linear)]
)
def test_agrees_with_statsmodels(kind, estimator):
    from statsmodels.nonparametric.kernel_regression import KernelReg

    (x, y), points = untidy_data(400), np.linspace(1989, 2021, 50)
    expected = KernelReg(y, x, "c", reg_type=kind, bw=[0.8]).fit(points)[0]
    assert estimator((x, y), h=0.8, kernel="gaussian")(points) == pytest.approx(expected, abs=1e-8)


def test_uniform_kernel_agrees_with_savitzky_golay_and_counts_the_window_s_ends():
    from scipy.signal import savgol_filter

    x, y = np.arange(80), np.random.default_rng(0).normal(size=80)
    fit = local_polynomial((x, y), h=7, degree=3, kernel="uniform")
    assert fit(x[7:-7]) == pytest.approx(savgol_filter(y, 15, 3)[7:-7], abs=1e-10)
    assert fit(40) == pytest.approx(savgol_filter(y, 15, 3)[40], abs=1e-10)


@pytest.mark.parametrize("degree", [7, 12, 20])
def test_high_degree_agrees_with_exact_arithmetic(degree):
    rng = np.random.default_rng(degree)
    x, y, points = rng.random(200), rng.normal(size=200), np.linspace(0, 1, 9)
    values = local_polynomial((x, y), h=0.6, degree=degree)(points)
    with mpmath.workdps(80):
        for t, value in zip(points[:5:4], values[:5:4], strict=True):
            u = np.array([mpmath.mpf(each) for each in (x - t) / 0.6])
            powers = np.array([np.maximum(1 - u * u, 0) * u**j for j in range(2 * degree + 1)])
            terms = np.arange(degree + 1)
            gram = mpmath.matrix(powers.sum(axis=1)[np.add.outer(terms, terms)].tolist())
            exact = mpmath.lu_solve(gram, (powers[terms] @ y).tolist())[0]
            assert value == pytest.approx(float(exact), rel=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("degree", [1, 3, 5])
def test_large_data_far_from_the_origin_keep_their_digits(degree):
    rng = np.random.default_rng(0)
    x, noise = 1e9 + rng.random(300_000), rng.normal(size=300_000)
    points = 1e9 + np.linspace(0, 1, 501)
    values = local_polynomial((x, 1e6 + noise), h=0.01, degree=degree)(points) - 1e6
    expected = [naive_fit(x, noise, t, 0.01, degree) for t in points[::125]]
    assert values[::125] == pytest.approx(expected, abs=1e-8)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    degree=st.integers(0, 9),
    kernel=st.sampled_from(list(KERNELS)),
    h=st.floats(0.3, 1e6),
    scale=st.sampled_from([1e-30, 1.0, 1e30]),
    seed=st.integers(0, 1000),
)
def test_polynomials_are_reproduced(degree, kernel, h, scale, seed):
    rng = np.random.default_rng(seed)
    polynomial = np.polynomial.Polynomial(rng.normal(size=degree + 1))
    x, points = rng.random(150), np.linspace(0, 1, 12)
    fit = local_polynomial((scale * x, polynomial(x)), h=scale * h, degree=degree, kernel=kernel)
    assert fit(scale * points) == pytest.approx(polynomial(points), abs=1e-7)


@pytest.mark.parametrize("degree", range(3))
@pytest.mark.parametrize("x0", [0, 0.05, 0.5, 1])
def test_weights_are_local_and_bounded(degree, x0):
    n, h = 512, 0.1
    x = np.arange(1, n + 1) / n
    weights, u = local_polynomial((x, x), h=h, degree=degree).weights(x0), (x - x0) / h
    assert weights @ np.vander(u, degree + 1)[:, ::-1] == pytest.approx(np.eye(degree + 1)[0])
    assert not weights[np.abs(u) >= 1].any()
    least = least_eigenvalue(x, x0, h, degree)
    assert np.abs(weights).max() <= 1.5 / (n * h * least)
    assert np.abs(weights).sum() <= 6 / least


@pytest.mark.parametrize(("degree", "floor"), [(0, 0.05), (1, 0.00258536), (2, 3.81279e-5)])
def test_guard_fills_where_the_least_eigenvalue_is_small(degree, floor):
    rng = np.random.default_rng(3)
    x, y, h, points = rng.random(25), rng.normal(size=25), 0.04, regression.midpoints(300)
    expected = np.full(300, -7.0)
    for j, t in enumerate(points):
        if least_eigenvalue(x, t, h, degree) >= floor:
            expected[j] = naive_fit(x, y, t, h, degree)
    assert 0 < np.sum(expected == -7) < 250
    fit = local_polynomial((x, y), h=h, degree=degree, guard=0.1, fill=-7)
    assert fit(points) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("count", [1, 20])
@pytest.mark.parametrize("point", [0.3, 5.0, -5.0])
def test_too_few_distinct_points_are_an_error_or_filled(point, count):
    data, points = ([0.1, 0.1, 0.1, 0.7, 0.7], [1, 2, 3, 4, 5]), np.full(count, point)
    with pytest.raises(ValueError, match=f"degree 2 is not defined at {point:g}"):
        local_polynomial(data, h=1, degree=2)(points)
    assert np.isnan(local_polynomial(data, h=1, degree=2, fill=np.nan)(points)).all()


def test_a_dense_cluster_beside_the_window_does_not_leak_in():
    rng = np.random.default_rng(0)
    x = np.r_[rng.normal(0, 1e-4, 100_000), rng.uniform(1.2, 1.201, 5)]
    y, points = rng.normal(size=len(x)), np.linspace(0.9, 1.3, 10)
    expected = [naive_fit(x, y, t, 1, 1) for t in points]
    assert local_polynomial((x, y), h=1)(points) == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("model", [regression.fixed_design, regression.random_design])
@pytest.mark.parametrize("points", [0.3, [0.9, 0.1], np.linspace(1, 0, 12).reshape(3, 4), []])
def test_a_batch_gives_what_its_replicates_give(model, points):
    x, y = model(np.sin, np.random.default_rng(0), n=100, size=5)
    singles = [local_polynomial(pair, h=0.3, degree=2)(points) for pair in zip(x, y, strict=True)]
    values = local_polynomial((x, y), h=0.3, degree=2)(points)
    assert values.shape == (5, *np.shape(points))
    assert values == pytest.approx(np.array(singles))


@pytest.mark.parametrize(
    ("data", "tuning", "message"),
    [
        (([1, 2], [1, 2]), {"h": 0}, "bandwidth h must be positive"),
        (([1, 2], [1, 2]), {"h": 1, "degree": 1.5}, "degree must be a whole number"),
        (([1, 2], [1, 2]), {"h": 1, "kernel": "box"}, "no kernel 'box'"),
        (([1, 2], [1, 2]), {"h": 1, "guard": -1}, "guard must lie"),
        (([1, 2], [1, np.nan]), {"h": 1}, "must be finite"),
        (([1, 2], [1, 2, 3]), {"h": 1}, "equally long"),
        (([], []), {"h": 1}, "equally long"),
        (np.zeros(5), {"h": 1}, "must be a pair"),
    ],
)
def test_bad_input_names_its_cause(data, tuning, message):
    with pytest.raises(ValueError, match=message):
        local_polynomial(data, **tuning)
