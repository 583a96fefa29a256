"""Each bound lies below a Bayes risk found by brute force, and close to it in some problem.

A Bayes risk never exceeds the minimax risk. The close cases would fail for a bound that is too
small, and leave no room for a larger constant.
"""

import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from simstudy import bounds

quick = settings(derandomize=True, deadline=None, max_examples=60)
seeds = st.integers(0, 2**32)
SLACK = 1 + 1e-9


def random_laws(rng, count):
    """Laws on 6 outcomes, from nearly equal to nearly disjoint."""
    weight = rng.choice([0.02, 0.3, 0.999])
    return (1 - weight) / 6 + weight * rng.dirichlet(np.full(6, 0.3), size=count)


def bayes_squared_error(laws, targets, prior=None):
    targets = np.reshape(targets, (len(laws), -1))
    prior = np.full(len(laws), 1 / len(laws)) if prior is None else np.asarray(prior)
    joint = prior[:, None] * laws
    posterior_mean = joint.T @ targets / joint.sum(axis=0)[:, None]
    return np.sum(joint * ((targets[:, None] - posterior_mean) ** 2).sum(axis=-1))


def bayes_risk_on_grid(laws, targets, power):
    actions = np.linspace(min(targets), max(targets), 201)
    losses = np.abs(actions[:, None] - targets) ** power
    return (losses @ laws / len(laws)).min(axis=0).sum()


def gaussian_laws(means, step=0.05):
    x = np.arange(min(means) - 9, max(means) + 9, step)
    return stats.norm.pdf(x - np.asarray(means)[:, None]) * step


@quick
@given(seeds)
def test_two_points_lie_below_the_bayes_risk(seed):
    laws, targets = random_laws(np.random.default_rng(seed), 2), [0, 3]
    d = bounds.discrete(laws[1], laws[0])
    for power in (1.5, 2, 4):
        risk = bayes_risk_on_grid(laws, targets, power)
        assert bounds.le_cam_tv(3, d.tv, power=power) <= risk * SLACK
    absolute = bayes_risk_on_grid(laws, targets, 1)
    assert_allclose(bounds.le_cam_tv(3, d.tv, power=1), absolute)
    assert bounds.le_cam_chi2_absolute(3, d.log1p_chi2) <= absolute * SLACK
    assert bounds.le_cam_affinity(3, d.log_affinity) <= bayes_squared_error(laws, targets) * SLACK
    weight = 1 / (1 + math.sqrt(1 + d.chi2))
    tilted = bayes_squared_error(laws, targets, [1 - weight, weight])
    assert bounds.le_cam_chi2_squared(3, d.log1p_chi2) <= tilted * SLACK


def test_two_points_are_sharp():
    erased = np.array([[0.6, 0.4, 0], [0, 0.4, 0.6]])
    risk = bayes_squared_error(erased, [0, 3])
    assert_allclose(bounds.le_cam_tv(3, bounds.discrete(*erased).tv), risk)

    mirrored = np.array([[0.8, 0.2], [0.2, 0.8]])
    risk = bayes_squared_error(mirrored, [0, 3])
    assert_allclose(bounds.le_cam_affinity(3, bounds.discrete(*mirrored).log_affinity), risk)

    nested = np.array([[0.25, 0.75], [1, 0]])
    risk = bayes_squared_error(nested, [0, 3], [2 / 3, 1 / 3])
    log1p_chi2 = bounds.discrete(nested[1], nested[0]).log1p_chi2
    assert_allclose(bounds.le_cam_chi2_squared(3, log1p_chi2), risk)

    biased = np.array([[0.5, 0.5], [0.7, 0.3]])
    log1p_chi2 = bounds.discrete(biased[1], biased[0]).log1p_chi2
    risk = bayes_risk_on_grid(biased, [0, 3], 1)
    assert_allclose(bounds.le_cam_chi2_absolute(3, log1p_chi2), risk)


@pytest.mark.parametrize("shift", [0, 0.3, 2, 6])
def test_gaussian_two_points_give_the_bayes_risk(shift):
    risk = bayes_squared_error(gaussian_laws([0, shift]), [1, 4])
    assert_allclose(bounds.le_cam_gaussian(3, shift), risk, rtol=1e-9)


@quick
@given(seeds)
def test_two_priors_lie_below_the_minimax_risk(seed):
    rng = np.random.default_rng(seed)
    laws, targets = random_laws(rng, 4), rng.normal([0, 0, 3, 3], rng.uniform(0, 2))
    d = bounds.discrete(laws[2:].mean(axis=0), laws[:2].mean(axis=0))
    separation = abs(targets[2:].mean() - targets[:2].mean())
    bound = bounds.le_cam_chi2_squared(separation, d.log1p_chi2, null_sd=targets[:2].std())
    priors = [np.repeat([1 - w, w], 2) / 2 for w in np.linspace(0.01, 0.99, 50)]
    assert bound <= max(bayes_squared_error(laws, targets, prior) for prior in priors) * 1.001


def test_the_spread_under_the_null_is_needed():
    # The outcome reveals the target, so the minimax risk is 0, although the priors' means differ.
    d = bounds.discrete([0.2, 0.8], [0.5, 0.5])
    assert bounds.le_cam_chi2_squared(0.3, d.log1p_chi2, null_sd=0.5) < 1e-30
    assert bounds.le_cam_chi2_squared(0.3, d.log1p_chi2, null_sd=0.49) > 1e-6


@quick
@given(seeds, st.integers(1, 3))
def test_assouad_lies_below_the_bayes_risk(seed, signs):
    cube = np.array(list(product([-1, 1], repeat=signs)))
    laws = random_laws(np.random.default_rng(seed), len(cube))
    first, second = np.nonzero(cube @ cube.T == signs - 2)
    d = bounds.discrete(laws[first], laws[second])
    risk = bayes_squared_error(laws, 0.7 * cube)
    assert bounds.assouad_tv(signs, 0.49, d.tv.max()) <= risk * SLACK
    assert bounds.assouad_affinity(signs, 0.49, d.log_affinity.min()) <= risk * SLACK


def test_assouad_is_sharp_for_independent_signs():
    def risk_of_two_signs(laws):
        return bayes_squared_error(np.kron(laws, laws), list(product([-0.7, 0.7], repeat=2)))

    erased = np.array([[0.6, 0.4, 0], [0, 0.4, 0.6]])
    joint = np.kron(erased, erased)
    assert_allclose(bounds.assouad_tv(2, 0.49, bounds.discrete(*joint[:2]).tv), 2 * 0.49 * 0.4)
    assert_allclose(risk_of_two_signs(erased), 2 * 0.49 * 0.4)
    mirrored = np.array([[0.8, 0.2], [0.2, 0.8]])
    bound = bounds.assouad_affinity(2, 0.49, bounds.discrete(*mirrored).log_affinity)
    assert_allclose(bound, risk_of_two_signs(mirrored))
    risk = risk_of_two_signs(gaussian_laws([-1.2, 1.2], step=0.2))
    assert_allclose(bounds.assouad_gaussian(2, 0.49, 1.2**2), risk, rtol=1e-9)


@quick
@given(seeds, st.integers(2, 40))
def test_fano_lies_below_the_bayes_risk(seed, count):
    laws = random_laws(np.random.default_rng(seed), count)
    information = bounds.discrete(laws, laws.mean(axis=0)).kl.mean()
    assert bounds.fano_error(information, math.log(count)) <= 1 - laws.max(axis=0).sum() / count
    bound = bounds.fano_bound(math.sqrt(2), information, math.log(count))
    assert bound <= bayes_squared_error(laws, np.eye(count))


def test_fano_is_nearly_sharp_when_the_answer_is_seen_or_erased():
    count, seen = 2.0**100, 0.3
    error = (1 - seen) * (1 - 1 / count)
    information = seen * math.log(count)
    assert_allclose(bounds.fano_error(information, math.log(count)), error - 1 / 100)
    assert_allclose(bounds.fano_bound(6, information, math.log(count)), 9 * 0.69)
    assert_allclose(bounds.fano_bound(6, information, math.log(count), power=1), 3 * 0.69)
    assert bounds.fano_error(0, [0, math.log(2)]).tolist() == [0, 0]


@pytest.mark.parametrize(("width", "least_ratio"), [(0.1, 0.75), (4, 0.75), (60, 0.97)])
@pytest.mark.parametrize("power", [1, 2])
def test_van_trees_lies_just_below_the_bayes_risk(width, least_ratio, power):
    offsets = (np.arange(400) + 0.5) / 400 - 0.5
    theta, prior = 200 + width * offsets, np.cos(math.pi * offsets) ** 2 / 200
    risk = bayes_squared_error(gaussian_laws(2 * theta, step=0.25), theta**power, prior)
    slope = power * 200 ** (power - 1)
    bound = bounds.van_trees_cosine(4, width, slope=slope)
    assert least_ratio * risk < bound < risk
    assert_allclose(bounds.van_trees_bound(4, (2 * math.pi / width) ** 2, slope=slope), bound)


def test_van_trees_is_exact_for_a_gaussian_prior():
    theta = np.arange(-14, 14, 0.1)
    risk = bayes_squared_error(gaussian_laws(theta), 3 * theta, stats.norm.pdf(theta, 0, 2) / 10)
    assert_allclose(bounds.van_trees_bound(1, 1 / 4, slope=3), risk, rtol=1e-8)


@pytest.mark.filterwarnings("error")
def test_extreme_arguments():
    huge = np.array([1e300, math.inf])
    for bound in (
        bounds.le_cam_affinity(1, -huge),
        bounds.le_cam_gaussian(1, huge),
        bounds.le_cam_chi2_squared(1, huge),
        bounds.le_cam_chi2_squared(1, huge, null_sd=1),
        bounds.le_cam_chi2_absolute(1, huge),
        bounds.assouad_gaussian(3, 1, huge),
        bounds.fano_bound(1, huge, 10),
        bounds.van_trees_cosine([1, math.inf], [0, 1]),
    ):
        assert bound.tolist() == [0, 0]
    assert_allclose(bounds.le_cam_chi2_squared(1e150, 1000), math.exp(300 * math.log(10) - 1000))
    assert_allclose(bounds.van_trees_cosine(1e300, 2e-150 * math.pi), 5e-301)
    assert_allclose(bounds.assouad_affinity(1e100, 1e-300, -1), 1e-200 * math.exp(-2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bounds.le_cam_tv(1, 1.5), r"tv must lie in \[0, 1\], not 1.5"),
        (lambda: bounds.le_cam_tv(1, 0.5, power=0.5), "power must lie in"),
        (lambda: bounds.le_cam_tv(-1, 0.5), "separation must lie in"),
        (lambda: bounds.le_cam_chi2_squared(1, math.nan), "log1p_chi2 must lie in"),
        (lambda: bounds.assouad_affinity(2, 1, 0.9), "log_affinity must lie in"),
        (lambda: bounds.assouad_gaussian(2, -1, 1), "energy must lie in"),
        (lambda: bounds.fano_error(-1, 3), "information must lie in"),
        (lambda: bounds.van_trees_bound(1, 0), "prior_information must be positive"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
