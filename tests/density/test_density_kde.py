import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats
from sklearn.neighbors import KernelDensity
from statsmodels.nonparametric.kde import KDEUnivariate

from simstudy._numerics.kernels import KERNELS
from simstudy.density import kde
from simstudy.density.higher_order import kernel_of_order


def by_definition(x, points, h, kernel="gaussian", order=2):
    return kernel_of_order(kernel, order)((points[:, None] - x) / h).mean(axis=1) / h


def tolerance(h, kernel, order=2):
    return (1e-5 if kernel == "gaussian" else 1e-9) * kernel_of_order(kernel, order)(0.0) / h


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("order", [2, 4, 8])
def test_moments_vanish_below_the_order_and_not_at_it(name, order):
    kernel = kernel_of_order(name, order)
    moments = [
        2 * integrate.quad(lambda u, p=p: u**p * kernel(u), 0, 2 * kernel.reach, points=[1])[0]
        for p in range(0, order + 1, 2)
    ]
    assert moments[:-1] == pytest.approx([1] + [0] * (order // 2 - 1), abs=1e-8)
    assert abs(moments[-1]) > 1e-4


def test_fourth_order_kernels_have_their_closed_forms():
    u = np.linspace(-1, 1, 9)
    assert kernel_of_order("gaussian", 4)(u) == pytest.approx((3 - u**2) * stats.norm.pdf(u) / 2)
    assert kernel_of_order("uniform", 3)(u) == pytest.approx((9 - 15 * u**2) / 8)
    assert kernel_of_order("epanechnikov", 4)(u) == pytest.approx(
        15 / 32 * (3 - 10 * u**2 + 7 * u**4)
    )


@pytest.mark.parametrize("name", ["gaussian", "tricube"])
@pytest.mark.parametrize("order", [2, 6, 40])
def test_transform_matches_quadrature(name, order):
    kernel, w = kernel_of_order(name, order), np.array([0.0, 1.0, 7.0, 90.0])
    expected = [
        2 * integrate.quad(kernel, 0, kernel.reach, weight="cos", wvar=v, limit=200)[0] for v in w
    ]
    assert kernel.transform(w) == pytest.approx(expected, abs=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("order", [2, 4, 20, 40])
@pytest.mark.parametrize("n", [1, 500])
def test_line_estimate_matches_the_definition(name, order, n):
    rng = np.random.default_rng(1)
    x, points = rng.normal(50, 2, n), rng.uniform(42, 58, 400)
    assert kde(x, h=0.7, kernel=name, order=order)(points) == pytest.approx(
        by_definition(x, points, 0.7, name, order), abs=tolerance(0.7, name, order)
    )


@pytest.mark.parametrize("name", ["gaussian", "biweight", "cosine"])
def test_outliers_and_a_large_offset_cost_no_accuracy(name):
    x = 1e9 + np.append(np.random.default_rng(2).standard_cauchy(700), [1e12, -1e12])
    for points in (x, 1e9 + np.linspace(-3, 3, 50)):
        assert kde(x, h=0.25, kernel=name)(points) == pytest.approx(
            by_definition(x, points, 0.25, name), abs=tolerance(0.25, name)
        )


@pytest.mark.parametrize("name", ["gaussian", "epanechnikov", "cosine"])
@pytest.mark.parametrize("h", [0.01, 0.3, 3.0])
def test_circle_estimate_is_the_wrapped_sum(name, h):
    x, points = np.append(np.random.default_rng(3).random(40), [0, 1]), np.linspace(-1, 2, 61)
    expected = sum(by_definition(x + turn, points, h, name, 4) for turn in range(-30, 31))
    estimate = kde(x, h=h, kernel=name, order=4, periodic=True)
    assert estimate(points) == pytest.approx(expected, abs=1e-5 * expected.max())
    if name == "gaussian":
        assert estimate.fourier_series()(points) == pytest.approx(
            expected, abs=1e-5 * expected.max()
        )


def test_uniform_kernel_counts_both_ends_of_its_window():
    assert kde([0, 1, 2, 3], h=1, kernel="uniform")([1, 4, 5]).tolist() == [3 / 8, 1 / 8, 0]


def test_agrees_with_scipy_statsmodels_and_scikit_learn():
    x, points = np.random.default_rng(4).gamma(3, size=300), np.linspace(-1, 9, 40)
    scipy_values = stats.gaussian_kde(x, 0.4 / x.std(ddof=1))(points)
    assert kde(x, h=0.4)(points) == pytest.approx(scipy_values, abs=1e-6)
    for ours, theirs in [("biweight", "biw"), ("triweight", "triw"), ("cosine", "cos")]:
        fitted = KDEUnivariate(x).fit(kernel=theirs, bw=0.8, fft=False, gridsize=64)
        assert kde(x, h=0.8, kernel=ours)(fitted.support) == pytest.approx(
            fitted.density, abs=1e-10
        )
    for ours, theirs in [("epanechnikov",) * 2, ("uniform", "tophat"), ("triangular", "linear")]:
        logs = KernelDensity(kernel=theirs, bandwidth=0.8).fit(x[:, None]).score_samples
        assert kde(x, h=0.8, kernel=ours)(points) == pytest.approx(
            np.exp(logs(points[:, None])), abs=1e-10
        )


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(st.floats(-100, 100), min_size=1, max_size=30),
    st.lists(st.floats(-100, 100), max_size=10),
    st.floats(1e-3, 1e3),
    st.sampled_from([name for name in KERNELS if name != "uniform"]),
)
def test_any_data_give_the_definition_and_nothing_negative(data, extra, h, name):
    x, points = np.array(data), np.array(extra + [value + h / 3 for value in data])
    values = kde(data, h=h, kernel=name)(points)
    assert values == pytest.approx(by_definition(x, points, h, name), abs=tolerance(h, name))
    assert values.min() >= 0


def test_points_keep_their_shape():
    estimate = kde([0.2, 0.5], h=0.1, periodic=True)
    assert [np.shape(estimate(x)) for x in (0.3, [], np.ones((2, 3)))] == [(), (0,), (2, 3)]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([], {}, "non-empty vector"),
        ([[1.0, 2.0]], {}, "non-empty vector"),
        ([1.0, np.nan, 2.0], {}, "finite"),
        ([1.0, np.inf], {}, "finite"),
        ([1.0], {"h": 0}, "h must be positive"),
        ([1.0], {"h": np.nan}, "h must be positive"),
        ([1.0], {"order": 0}, "order must be"),
        ([1.0], {"kernel": "box"}, "no kernel 'box'"),
        ([3.1], {"periodic": True}, r"lie in \[0, 1\]"),
        ([0.5], {"periodic": True, "h": 1e9}, "at most 10"),
    ],
)
def test_bad_input_is_refused(data, options, message):
    with pytest.raises(ValueError, match=message):
        kde(data, **{"h": 1.0, **options})


def test_bad_points_and_a_vast_grid_are_refused():
    with pytest.raises(ValueError, match="finite points"):
        kde([0.5], h=1)([np.nan])
    with pytest.raises(ValueError, match="over the limit"):
        kde([0.5], h=1e-12, periodic=True).fourier_series()
