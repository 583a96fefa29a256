from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Lasso, LinearRegression

from simstudy import highdim
from simstudy.highdim import Design, TooLarge, best_subset, forward_swaps, lasso, oracle

quick = settings(derandomize=True, deadline=None, max_examples=80)

SOLVERS = {
    "best_subset": lambda data: best_subset(data, s=2),
    "forward_swaps": lambda data: forward_swaps(data, s=2),
    "lasso": lambda data: lasso(data, penalty=0.1),
    "oracle": lambda data: oracle(data, theta=np.ones(np.shape(data[0])[-1])),
}


def problem(seed, n, p, correlation=0.0, signal=1.0):
    rng = np.random.default_rng(seed)
    x = highdim.correlated_design(rng, n=n, p=p, correlation=correlation)
    y = signal * x[:, rng.integers(p, size=3)] @ rng.normal(size=3) + rng.normal(size=n)
    return np.ascontiguousarray(x), y


@st.composite
def awkward_problems(draw, most_columns=10):
    n, p = draw(st.integers(1, 30)), draw(st.integers(4, most_columns))
    correlation = draw(st.sampled_from([0, 0.5, -0.9, 0.999]))
    x, y = problem(
        draw(st.integers(0, 10**6)), n, p, correlation, draw(st.sampled_from([0, 1, 30]))
    )
    if draw(st.booleans()):
        x, y = np.round(x), np.round(y)  # Whole numbers make exact ties.
    if draw(st.booleans()):
        x[:, 1] = -x[:, 0]
    if draw(st.booleans()):
        x[:, 2] = 0
    if draw(st.booleans()):
        x[:, -1] = x[:, 0] + x[:, 3]
    return x, y


def rss(x, y, estimate):
    return np.sum((y - x @ estimate) ** 2)


def rss_on(x, y, support):
    columns = x[:, list(support)]
    return rss(columns, y, np.linalg.lstsq(columns, y, rcond=1e-10)[0])


def least_rss(x, y, s):
    return min(rss_on(x, y, each) for each in combinations(range(x.shape[1]), min(s, x.shape[1])))


@quick
@given(awkward_problems(), st.integers(0, 7))
def test_best_subset_equals_enumeration(data, s):
    x, y = data
    estimate = best_subset(data, s=s)
    assert np.count_nonzero(estimate) <= s
    assert rss(x, y, estimate) == pytest.approx(least_rss(x, y, s), abs=1e-9 * (y @ y))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n", "p", "s"), [(3000, 14, 1), (3000, 14, 3), (3000, 12, 5), (200, 40, 3), (30, 300, 2)]
)
@pytest.mark.parametrize(("correlation", "signal"), [(0, 0), (0, 1), (0.95, 0), (0.95, 0.3)])
def test_best_subset_equals_enumeration_on_larger_data(n, p, s, correlation, signal):
    x, y = problem(n + p + s, n, p, correlation, signal)
    supports = np.array(list(combinations(range(p), s)))
    grams, products = (x.T @ x)[supports[:, :, None], supports[:, None]], (y @ x)[supports]
    fits = np.linalg.solve(grams, products[..., None])[..., 0]
    best = np.sum(fits * products, axis=1).argmax()
    expected = np.zeros(p)
    expected[supports[best]] = fits[best]
    np.testing.assert_allclose(best_subset((x, y), s=s), expected, rtol=1e-8)


@pytest.mark.parametrize("gap", [1e-1, 1e-3, 1e-5])
def test_best_subset_finds_a_pair_whose_columns_are_useless_alone(gap):
    x, y = problem(0, 60, 600, signal=0)
    x[:, 7] -= y * (x[:, 7] @ y) / (y @ y)
    x[:, 500] = x[:, 7] + gap * y
    x[:, 8], x[:, 9] = x[:, 10], 0
    assert np.flatnonzero(best_subset((x, y), s=2)).tolist() == [7, 500]
    assert rss(x, y, forward_swaps((x, y), s=2)) > 0.1 * (y @ y)


def test_best_subset_tells_apart_pairs_that_single_precision_cannot():
    for seed in range(10):
        x, y = problem(seed, 40, 300, signal=0)
        y += 5 * (x[:, 0] + x[:, 1])
        x[:, 280:] = x[:, [1]] + 1e-8 * x[:, 280:]
        best = min([1, *range(280, 300)], key=lambda j: rss_on(x, y, [0, j]))
        assert np.flatnonzero(best_subset((x, y), s=2)).tolist() == [0, best]


def test_best_subset_handles_many_correlated_columns_when_rows_outnumber_them():
    x, y = problem(1, 200, 36, 0.9)
    exact = rss(x, y, best_subset((x, y), s=12, budget=5e8))  # There are 1e9 supports.
    assert rss_on(x, y, range(36)) < exact <= rss(x, y, forward_swaps((x, y), s=12)) + 1e-9


@pytest.mark.parametrize(("n", "p", "s", "budget"), [(50, 200, 20, 1e7), (4, 10**6, 3, 2e9)])
def test_best_subset_refuses_and_names_the_approximate_solver(n, p, s, budget):
    data = problem(0, n, p)
    with pytest.raises(TooLarge, match="forward_swaps"):
        best_subset(data, s=s, budget=budget)
    assert np.count_nonzero(forward_swaps(data, s=s)) == s


@quick
@given(awkward_problems(), st.integers(1, 5))
def test_no_single_swap_improves_forward_swaps(data, s):
    x, y = data
    estimate = forward_swaps(data, s=s)
    support = set(np.flatnonzero(estimate))
    assert len(support) <= s
    for dropped in [*support, None] if len(support) < s else support:
        for added in range(x.shape[1]):
            other = rss_on(x, y, support - {dropped} | {added})
            assert rss(x, y, estimate) <= other + 1e-9 * (y @ y)


@quick
@given(awkward_problems(most_columns=90), st.sampled_from([0, 1e-6, 1e-3, 0.05, 0.5, 100]))
def test_lasso_meets_the_optimality_conditions(data, penalty):
    slack = 1e-9 * (1 + np.linalg.norm(data[1]))
    assert_optimal(*data, lasso(data, penalty=penalty), penalty, slack)


def assert_optimal(x, y, estimate, penalty, slack):
    gradient, active = x.T @ (y - x @ estimate) / len(y), estimate != 0
    assert np.abs(gradient).max() <= penalty + slack
    np.testing.assert_allclose(gradient[active], penalty * np.sign(estimate[active]), atol=slack)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    ("n", "p", "correlation", "penalty"),
    [(3000, 401, 0, 0.02), (600, 301, 0.95, 1e-3), (200, 600, 0.5, 1e-5), (300, 250, 0, 0)],
)
def test_lasso_is_optimal_with_hundreds_of_nonzeros(n, p, correlation, penalty, order):
    x, y = problem(8, n, p, correlation)
    x[:, 1] = x[:, 0]
    y += 0.2 * x[:, :200].sum(axis=1)
    estimate = lasso((np.asarray(x, order=order), y), penalty=penalty)
    assert np.count_nonzero(estimate) > 190
    assert_optimal(x, y, estimate, penalty, 1e-11)


@pytest.mark.parametrize(("n", "p"), [(200, 20), (60, 400), (400, 300)])
@pytest.mark.parametrize("correlation", [0, 0.8])
def test_lasso_agrees_with_scikit_learn(n, p, correlation):
    x, y = problem(2, n, p, correlation)
    x *= np.geomspace(0.3, 3, p)
    expected = Lasso(0.05, fit_intercept=False, tol=1e-12, max_iter=10**5).fit(x, y).coef_
    assert 3 < np.count_nonzero(expected) < p
    np.testing.assert_allclose(lasso((x, y), penalty=0.05), expected, atol=1e-7)


def test_oracle_agrees_with_scikit_learn_and_splits_duplicates():
    x, y = problem(3, 30, 50, 0.5)
    first, second = LinearRegression(fit_intercept=False).fit(x[:, [4, 9]], y).coef_
    x[:, 5], x[:, 6] = x[:, 4], 0
    estimate = oracle((x, y), theta=np.isin(np.arange(50), [4, 5, 6, 9]))
    np.testing.assert_allclose(
        estimate[[4, 5, 6, 9]], [first / 2, first / 2, 0, second], atol=1e-12
    )
    assert not np.delete(estimate, [4, 5, 6, 9]).any()


@pytest.mark.parametrize("name", ["best_subset", "forward_swaps", "oracle"])
@pytest.mark.parametrize(("n", "p"), [(40, 8), (400, 300)])
@pytest.mark.parametrize("reach", [10.0, 1e11, 1e200])
def test_subset_fits_do_not_depend_on_scale(name, n, p, reach):
    x, y = problem(4, n, p, 0.5)
    scales = np.geomspace(1 / reach, reach, p)
    estimate = SOLVERS[name]((x * scales, y * 1e-90))
    np.testing.assert_allclose(estimate * scales * 1e90, SOLVERS[name]((x, y)), rtol=1e-8)


@pytest.mark.parametrize(("n", "p"), [(40, 8), (40, 80)])
@pytest.mark.parametrize(("a", "b"), [(1e200, 1e-50), (1e-200, 1e50), (1e8, 1e200)])
def test_lasso_scales_with_its_data(n, p, a, b):
    x, y = problem(5, n, p)
    estimate = lasso((a * x, b * y), penalty=0.1 * a * b)
    np.testing.assert_allclose(estimate * a / b, lasso((x, y), penalty=0.1), rtol=1e-9)


@pytest.mark.parametrize("name", ["best_subset", "forward_swaps", "lasso"])
@pytest.mark.parametrize(("n", "p"), [(20, 6), (30, 300)])
def test_solvers_take_many_responses_and_any_layout(name, n, p):
    x, y = problem(6, n, p)
    fit, responses = SOLVERS[name], np.array([y, 0 * y, y[::-1]])
    expected = [fit((x.tolist(), each.tolist())) for each in responses]
    assert not expected[1].any()
    x.flags.writeable = responses.flags.writeable = False
    for design in (x, np.asfortranarray(x), np.repeat(x, 2, axis=1)[:, ::2], Design(x)):
        np.testing.assert_allclose(fit((design, responses)), expected, atol=1e-10)
    assert not fit((0 * x, y)).any()


@pytest.mark.parametrize("name", SOLVERS)
@pytest.mark.parametrize(("n", "p"), [(20, 6), (30, 300)])
def test_solvers_name_what_is_wrong_with_the_data(name, n, p):
    x, y = problem(7, n, p)
    y[0] = 0
    spoiled = x.copy()
    spoiled[0, 3] = np.inf
    for data, message in [
        ((spoiled, y), "x holds a NaN"),
        ((x, y * np.nan), "y holds a NaN"),
        ((x, y[:, None]), "y must have shape"),
        ((x[0], y), "x must be a non-empty matrix"),
        ((x * 1j, y), "x must be real"),
    ]:
        with pytest.raises(ValueError, match=message):
            SOLVERS[name](data)


def test_solvers_name_what_is_wrong_with_the_tuning():
    data = problem(8, 10, 5)
    with pytest.raises(ValueError, match="s must be a whole number"):
        best_subset(data, s=1.5)
    with pytest.raises(ValueError, match="budget must lie in"):
        best_subset(data, s=1, budget=np.nan)
    with pytest.raises(ValueError, match="penalty must lie in"):
        lasso(data, penalty=-1)


@quick
@given(awkward_problems(most_columns=8), st.integers(1, 4))
def test_restricted_eigenvalues_equal_their_definition(data, sparsity):
    x, _ = data
    padded = np.vstack([x, np.zeros((sparsity, x.shape[1]))]) / np.sqrt(len(x))
    values = [np.linalg.svdvals(padded[:, j]) for j in combinations(range(x.shape[1]), sparsity)]
    exact = highdim.restricted_eigenvalues(x, sparsity=sparsity)
    assert exact == pytest.approx((np.min(values), np.max(values)), abs=1e-6)
    greedy = highdim.greedy_restricted_eigenvalues(x, sparsity=sparsity)
    assert exact.least - 1e-6 <= greedy.least <= greedy.greatest <= exact.greatest + 1e-6
    if sparsity <= 2:
        assert greedy == pytest.approx(exact, abs=1e-6)


def test_restricted_eigenvalues_of_a_gaussian_design():
    size = {"n": 256, "p": 1024, "sparsity": 4}
    assert highdim.restricted_deviation(**size) == pytest.approx(0.61, abs=0.005)
    assert highdim.restricted_spread(**size) == pytest.approx(0.3, abs=0.02)
    with pytest.raises(TooLarge, match="greedy_restricted_eigenvalues"):
        highdim.restricted_eigenvalues(np.ones((256, 1024)), sparsity=4)


def test_lasso_needs_a_penalty_on_nearly_dependent_columns():
    x, y = problem(9, 30, 20)
    x[:, 10:] = x[:, :10] + 1e-7 * x[:, 10:]
    assert rss(x, y, lasso((x, y), penalty=1e-5)) == pytest.approx(rss_on(x, y, range(10)))
    with pytest.raises(ValueError, match="too close to singular"):
        lasso((x, y), penalty=0)
