"""Off [0, 1], or on detail that the midpoints miss, a built-in is right or refuses."""

from math import pi, sqrt

import numpy as np
import pandas as pd
import pytest
from scipy import integrate
from sklearn.neighbors import KNeighborsRegressor

import simstudy
from simstudy import regression as r
from simstudy._core.declare import NotApplicable, mark_of
from simstudy.regression import local_risks
from simstudy.regression.functions import Bump
from simstudy.regression.integrals import cell_means, fourier_coefficients

ISE, zero = r.integrated_squared_error, np.zeros_like
ZEROS = [zero, r.Series(np.zeros(3)), r.local_linear(([0, 0.5, 1], [0, 0, 0]), h=2)]


def wave(k):
    return lambda x: np.sin(2 * pi * k * x)


def spike(x):
    return np.exp(-(((x - 0.3137) / 2e-5) ** 2) / 2)


@pytest.mark.parametrize("estimate", ZEROS, ids=["function", "series", "local fit"])
@pytest.mark.parametrize(
    ("theta", "square", "sup"),
    [
        (wave(512), 0.5, 1),
        (lambda x: np.cos(2 * pi * 2**16 * x), 0.5, 1),
        (r.Waves(((1024, 1),)), 0.5, 1),
        (spike, 2e-5 * sqrt(pi), 1),
        (Bump(0.4, 1e-7, 2), 4e-7 * integrate.quad(lambda u: Bump()(u) ** 2, -1, 1)[0], 2),
        (lambda x: 3.0 * (abs(x - 0.7) < 4e-4), 9 * 8e-4, 3),
        (lambda x: x**200, 1 / 401, 1),
    ],
)
def test_fine_detail_of_theta_counts(estimate, theta, square, sup):
    assert ISE(estimate, theta) == pytest.approx(square, rel=0.01)
    assert r.sup_error(estimate, theta) == pytest.approx(sup, rel=0.01)


def test_fine_detail_of_the_estimate_counts():
    series = r.Series(np.append(np.zeros(1024), sqrt(0.5)))
    for estimate in (wave(512), series):
        assert ISE(estimate, zero) == pytest.approx(0.5, rel=0.01)
        assert r.sup_error(estimate, zero) == pytest.approx(1, rel=0.01)


def test_a_ripple_counts_when_the_estimate_follows_the_trend():
    line = r.local_linear(([0, 1], [0, 1000]), h=5)
    assert ISE(line, lambda x: 1000 * x + wave(512)(x) / 10) == pytest.approx(0.005, rel=0.01)


def test_a_rough_estimate_is_integrated_and_not_refused():
    x, y = r.random_design(zero, np.random.default_rng(0), n=3000)
    fit, order = KNeighborsRegressor(1).fit(x[:, None], y), np.argsort(x)
    widths = np.diff([0, *(x[order][1:] + x[order][:-1]) / 2, 1])
    for points in (None, 512):
        assert ISE(fit, zero, points=points) == pytest.approx(widths @ y[order] ** 2, rel=0.01)
    assert r.sup_error(fit, zero) == pytest.approx(abs(y).max())


def test_an_exact_estimate_has_no_loss():
    for points in (None, 20):
        assert ISE(lambda x: np.exp(x / 2) ** 2, np.exp, points=points) < 1e-28


def test_a_theta_that_is_changed_in_place_is_inspected_again():
    state = {"k": 1}

    def theta(x):
        return wave(state["k"])(x)

    for state["k"] in (1, 512):
        assert ISE(ZEROS[1], theta) == pytest.approx(0.5, rel=0.01)


def test_an_infinite_integral_is_refused():
    with pytest.raises(ValueError, match="infinite"):
        ISE(lambda x: x**-0.5, zero)


@pytest.mark.parametrize("loss", [ISE, r.sup_error])
@pytest.mark.parametrize(
    ("estimate", "theta", "points"),
    [
        (zero, np.square, 3),
        (np.square, zero, 3),
        (zero, wave(512), 512),
        (np.zeros(512), wave(512), None),
    ],
)
def test_points_that_are_too_coarse_are_refused(loss, estimate, theta, points):
    with pytest.raises(ValueError, match=loss.__name__ + r": points = \d+ is too coarse"):
        loss(estimate, theta, points=points)


@pytest.mark.parametrize("loss", [ISE, r.sup_error])
@pytest.mark.parametrize("kernel", ["uniform", "epanechnikov"])
def test_a_batch_scores_as_its_rows(loss, kernel):
    x, y = r.random_design(spike, np.random.default_rng(1), n=200, size=3)
    tuning = {"h": 0.2, "kernel": kernel}
    rows = [loss(r.local_linear(row, **tuning), spike) for row in zip(x, y, strict=True)]
    assert mark_of(loss, "twin")(r.local_linear((x, y), **tuning), spike) == pytest.approx(rows)


X = np.linspace(-1, 1, 21)


@pytest.mark.parametrize("loss", [ISE, r.sup_error])
@pytest.mark.parametrize(
    "data", [(X, X), [X[:, None], X], {"x": X, "y": X}, pd.DataFrame({"x": X, "y": X})]
)
def test_a_design_off_the_unit_interval_needs_an_interval(loss, data):
    def step(x):
        return np.where(x < 0, 2.0, 0.0)

    with pytest.raises(ValueError, match=loss.__name__ + r": .* from -1 to 1.*`interval`"):
        loss(zero, step, data)
    assert loss(zero, step, data, interval=[-1, 1]) == pytest.approx(4 if loss is ISE else 2, 1e-3)
    assert loss(zero, step, data, interval=[0, 1]) == 0


def test_a_function_of_several_variables_is_refused():
    with pytest.raises(ValueError, match="for one variable, but the design has 2"):
        ISE(zero, np.sin, (np.full((5, 2), 0.5), np.zeros(5)))
    with pytest.raises(ValueError, match="one value per point"):
        ISE(zero, lambda x: np.sum(x**2, axis=-1))
    assert ISE(zero, lambda x: 3) == 9


def test_a_projection_and_an_exact_risk_refuse_such_a_design():
    with pytest.raises(ValueError, match=r"projection needs x in \[0, 1\]"):
        r.projection((X, X), m=2)
    with pytest.raises(NotApplicable, match="design runs from -1 to 1"):
        local_risks.bias_and_variance(np.sin, estimator=r.local_linear, loss=ISE, h=1, design=X)


def test_a_run_on_such_a_design_stops_or_covers_the_interval():
    def run(**loss):
        config = {
            "replicates": 400,
            "theta": lambda: np.negative,
            "model": {"use": "regression.given_design", "design": X.tolist()},
            "estimators": {"line": {"use": "regression.local_linear", "h": 1e6}},
            "loss": {"use": "regression.integrated_squared_error", **loss},
        }
        return simstudy.run(config, jobs=1, report=False, progress=False).records

    [row] = run(interval=[-1, 1]).risks
    assert row.risk == pytest.approx(2 / len(X) + 2 / 3 / (X @ X), abs=4 * row.se)
    assert "design runs from -1 to 1" in run().faults[0].message


@pytest.mark.slow
def test_the_models_integrate_fine_detail():
    mass = 2e-5 * sqrt(2 * pi)
    assert cell_means(spike, 4) == pytest.approx([0, 4 * mass, 0, 0], rel=1e-3)
    fast = fourier_coefficients(lambda x: np.cos(2 * pi * (2**15 + 1) * x), 2)
    assert fast == pytest.approx(np.zeros(5), abs=1e-3)
    assert r.series_squared_error(ZEROS[1], spike) == pytest.approx(2e-5 * sqrt(pi), rel=1e-3)
    with pytest.raises(ValueError, match="too fine"):
        cell_means(Bump(0.4, 1e-9), 4)
