import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from simstudy.density import Wave, bickel_ritov, kde, plug_in
from simstudy.density.losses import functional


def pairs(x, y, sd, derivative, periodic):
    """(-1)^d times derivative 2d of the normal density, at each difference."""
    turns = np.arange(-6, 7) if periodic else np.zeros(1)
    u = (np.subtract.outer(x, y)[..., None] + turns) / sd
    values = special.eval_hermitenorm(2 * derivative, u) * stats.norm.pdf(u)
    return (-1) ** derivative * values.sum(axis=-1) / sd ** (2 * derivative + 1)


def by_definition(x, h, derivative, n1, periodic):
    first, second = x[:n1], x[n1:]
    estimate = 2 * pairs(first, second, h, derivative, periodic).mean()
    for part, other in ((first, second), (second, first)):
        within = pairs(part, part, h * np.sqrt(2), derivative, periodic)
        estimate -= len(other) / len(x) * within[~np.eye(len(part), dtype=bool)].mean()
    return estimate


@pytest.mark.slow
@pytest.mark.parametrize("derivative", [0, 1, 2, 4])
@pytest.mark.parametrize("periodic", [True, False])
@pytest.mark.parametrize(("n", "split", "n1"), [(60, 0.5, 30), (61, 0.5, 30), (100, 0.29, 29)])
def test_estimators_match_their_sums_over_pairs(derivative, periodic, n, split, n1):
    x = np.random.default_rng(0).beta(2, 1, n)
    options = {"h": 0.07, "derivative": derivative, "periodic": periodic}
    slack = 1e-5 * pairs([0], [0], 0.07, derivative, periodic).item()
    assert bickel_ritov(x, split=split, **options) == pytest.approx(
        by_definition(x, 0.07, derivative, n1, periodic), abs=slack
    )
    assert plug_in(x, **options) == pytest.approx(
        pairs(x, x, 0.07 * np.sqrt(2), derivative, periodic).mean(), rel=2e-4
    )


def test_far_outliers_need_no_large_grid():
    x = np.append([1e12, -1e9], np.random.default_rng(1).standard_cauchy(200))
    assert bickel_ritov(x, h=0.2) == pytest.approx(by_definition(x, 0.2, 0, 101, False), rel=1e-5)


def test_plug_in_integrates_the_kernel_estimate():
    x, grid = np.random.default_rng(2).normal(size=50), np.linspace(-8, 8, 2001)
    assert plug_in(x, h=0.3) == pytest.approx(np.trapezoid(kde(x, h=0.3)(grid) ** 2, grid), 1e-5)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.floats(0.01, 100), st.floats(-1e3, 1e3), st.integers(0, 2))
def test_estimate_changes_with_units_as_the_functional_does(scale, shift, derivative):
    x = np.random.default_rng(3).normal(size=300)
    moved = bickel_ritov(shift + scale * x, h=0.5 * scale, derivative=derivative)
    assert moved * scale ** (2 * derivative + 1) == pytest.approx(
        bickel_ritov(x, h=0.5, derivative=derivative), rel=1e-4
    )


def test_true_values_for_each_form_of_theta():
    wave = Wave(0.4, 3)
    for derivative, value in enumerate([1.08, 0.08 * (6 * np.pi) ** 2]):
        assert functional(wave, derivative) == pytest.approx(value)
        assert functional(lambda x: wave(x), derivative) == pytest.approx(value)
    assert functional(stats.norm(3, 2)) == pytest.approx(1 / (4 * np.sqrt(np.pi)))
    assert functional(stats.norm(3, 2), 1) == pytest.approx(1 / (32 * np.sqrt(np.pi)))
    assert functional([0.5, 1.5]) == 1.25
    with pytest.raises(ValueError, match="too rough"):
        functional(lambda x: 2 * x, 1)
    with pytest.raises(ValueError, match="too rough"):
        functional(stats.cauchy(), 1)
    with pytest.raises(ValueError, match="no square-integrable derivative"):
        functional([0.5, 1.5], 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"split": 1}, "strictly between"), ({"split": 0.1}, "two points"), ({"derivative": 5}, "4")],
)
def test_bad_tuning_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        bickel_ritov(np.linspace(0, 1, 10), h=0.1, **options)
