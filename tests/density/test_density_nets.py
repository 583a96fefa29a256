from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from simstudy import density
from simstudy._numerics.quadrature import midpoints
from simstudy.density import nets
from simstudy.density.tree import tree_net


def log_size(net):
    """Return the logarithm of the number of members of a tree net."""
    return 2.0 ** np.arange(len(net.steps)) @ np.log(2 * net.sizes + 1)


def members_of_depth_two(L):
    """All 17 * 5 * 5 members, written out from the definition."""
    top, below = min(0.5, L / 2) * np.arange(-8, 9) / 8, min(0.5, L / 4) * np.arange(-2, 3) / 2
    return [
        [(1 + u) * (1 + v), (1 + u) * (1 - v), (1 - u) * (1 + w), (1 - u) * (1 - w)]
        for u, v, w in product(top, below, below)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("L", [0.6, 8])
@pytest.mark.parametrize(("n", "ordered"), [(1, False), (40, False), (700, False), (5000, True)])
def test_tree_estimators_match_the_listed_net(L, n, ordered):
    x = np.random.default_rng(n).beta(1.3, 1, n)
    x = np.sort(x) if ordered else x  # Sorted data bring back members that had become negligible.
    net, centres = members_of_depth_two(L), midpoints(4)
    assert log_size(tree_net(2, L)) == pytest.approx(np.log(len(net)))
    assert density.tree_bayes_predictive(x, depth=2, L=L).heights == pytest.approx(
        density.bayes_predictive(x, net=net)(centres), abs=1e-11
    )
    fitted, best = density.tree_skeleton(x, depth=2, L=L), density.skeleton(x, net=net)
    assert np.log(fitted(x)).sum() == pytest.approx(np.log(best(x)).sum(), abs=1e-9)
    assert np.abs(np.array(net) - fitted.heights).max(axis=1).min() < 1e-12


def test_posterior_mean_from_counts_matches_the_listed_net():
    net, counts = np.array(members_of_depth_two(3)), np.array([[0, 0, 0, 0], [90, 60, 5, 40]])
    assert tree_net(2, 3).fit(counts, posterior_mean=True) == pytest.approx(
        special.softmax(counts @ np.log(net).T, axis=1) @ net, abs=1e-12
    )


def test_empty_and_balanced_nodes_stay_flat():
    assert density.tree_skeleton([0.1, 0.3], depth=2, L=8).heights.tolist() == [1.5, 1.5, 0.5, 0.5]


def test_any_net_on_the_line_matches_the_definition(monkeypatch):
    monkeypatch.setattr(nets, "_VALUES_AT_ONCE", 1)  # Several blocks of 64 observations.
    laws = [stats.norm(0, 1), stats.uniform(-1, 2), stats.laplace(0.2, 1), stats.t(4)]
    x, points, prior = (
        np.random.default_rng(0).normal(size=150),
        np.linspace(-3, 3, 7),
        [1, 4, 2, 1],
    )
    likelihoods, values = (np.array([law.pdf(at) for law in laws]) for at in (x, points))
    posteriors = [prior * likelihoods[:, :t].prod(axis=1) for t in range(len(x))]
    expected = np.mean([weights @ values / weights.sum() for weights in posteriors], axis=0)
    assert density.bayes_predictive(x, net=laws, prior=prior)(points) == pytest.approx(expected)
    best = likelihoods.prod(axis=1).argmax()
    assert density.skeleton(x, net=laws)(points) == pytest.approx(values[best])


@pytest.mark.parametrize("depth", [1, 4, 7])
@pytest.mark.parametrize("k", [1, 3, 17])
def test_net_is_small_and_near_the_class(depth, k):
    net, theta = tree_net(depth, 8), density.lipschitz_wave(k=k, L=8)
    counts = np.rint(1e12 * density.functions.cell_means(theta, net.cells)).astype(np.int64)
    nearest = net.fit(counts, posterior_mean=False)
    assert log_size(net) <= 2.72 * net.cells
    assert density.kullback_leibler(nearest, theta) <= 0.31 * (8 / net.cells) ** 2


def test_mean_kl_loss_obeys_the_yang_barron_bound_and_the_prior_alone_does_not():
    rng, n, theta = np.random.default_rng(1), 1000, density.lipschitz_wave(k=1, L=8)
    net = tree_net(3, 8)
    counts = np.rint(1e12 * density.functions.cell_means(theta, 8)).astype(np.int64)
    nearest = density.kullback_leibler(net.fit(counts, posterior_mean=False), theta)
    losses = [
        density.kullback_leibler(
            density.tree_bayes_predictive(density.sample(theta, rng, n=n), depth=3, L=8), theta
        )
        for _ in range(50)
    ]
    bound = nearest + log_size(net) / n
    assert nearest < np.mean(losses) < bound - 4 * stats.sem(losses)
    assert density.kullback_leibler([1.0], theta) > bound


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=90), st.integers(1, 6), st.floats(0.1, 100))
def test_tree_estimates_are_positive_densities(data, depth, L):
    for estimator in (density.tree_skeleton, density.tree_bayes_predictive):
        heights = estimator(data, depth=depth, L=L).heights
        assert heights.min() > 0
        assert heights.mean() == pytest.approx(1)


@pytest.mark.parametrize("estimator", [density.skeleton, density.bayes_predictive])
@pytest.mark.parametrize(
    ("net", "message"),
    [
        ([], "no members"),
        ([[2.0, 0.0]], "likelihood 0"),
        ([lambda x: x - 1], "negative"),
        (["uniform"], "must be a function"),
    ],
)
def test_bad_nets_are_refused(estimator, net, message):
    with pytest.raises(ValueError, match=message):
        estimator([0.2, 0.7], net=net)


def test_bad_prior_depth_and_data_are_refused():
    with pytest.raises(ValueError, match="prior must be 1 non-negative"):
        density.bayes_predictive([0.5], net=[[1.0]], prior=[0.0])
    with pytest.raises(ValueError, match="depth must be"):
        density.tree_skeleton([0.5], depth=40, L=1)
    with pytest.raises(ValueError, match="must lie in"):
        density.tree_bayes_predictive([-0.5], depth=2, L=1)
