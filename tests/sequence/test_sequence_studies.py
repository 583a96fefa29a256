"""The six shipped studies, and users' own parts on the same model, through the runner."""

import math

import numpy as np
import pytest

import simstudy
from simstudy import sequence


@pytest.fixture
def run(tmp_path):
    def run(config, changes=None, **options):
        return simstudy.run(
            config, set=changes, out=tmp_path, jobs=1, report=False, progress=False, **options
        )

    return run


@pytest.mark.slow
@pytest.mark.parametrize(
    ("study", "estimator", "point", "column", "value"),
    [
        ("sobolev_projection", "projection", {"sigma": 1e-2}, "exact", 0.003975510204),
        ("sobolev_projection", "projection", {"sigma": 1e-4}, "exact", 8.762089832e-06),
        ("sobolev_projection", "projection", {"sigma": 1e-4}, "lower_bound", 3.000609827e-06),
        ("pinsker", "pinsker", {"sigma": 1e-4}, "exact", 4.212165302e-06),
        ("pinsker", "block_james_stein", {"sigma": 1e-3}, "exact", 0.0001100340545),
        ("pinsker", "pinsker", {"sigma": 1e-4}, "lower_bound", 3.954871882e-06),
        ("sparse_threshold", "hard", {"n": 1000}, "exact", 0.01083269396),
        ("sparse_threshold", "soft", {"n": 1000}, "exact", 0.01483757645),
        ("sparse_threshold", "hard", {"n": 10**6}, "lower_bound", 1.305184524e-05),
        ("quadratic_functional", "unbiased", {"n": 1000, "s": 0.15}, "exact", 0.01412986703),
        ("quadratic_functional", "unbiased", {"n": 10**4, "s": 0.5}, "exact", 0.00040928),
        ("quadratic_functional", "unbiased", {"n": 1e6, "s": 0.15}, "lower_bound", 8.508162034e-06),
        ("l1_functional", "hermite", {"n": 10**5}, "exact", 0.006335010181),
        ("l1_functional", "hermite", {"n": 1e100}, "exact", 4.446664875e-05),
        ("l1_functional", "hermite", {"n": 10**12}, "lower_bound", 0.0007752215794),
        ("smooth_functionals", "mean_square", {"n": 1000}, "exact", 0.006),
        ("smooth_functionals", "mean", {"n": 100}, "exact", 0.01),
        ("smooth_functionals", "mean_square", {"n": 1000}, "lower_bound", 0.00203212561),
    ],
)
def test_reference_values(run, study, estimator, point, column, value):
    changes = point if column == "exact" else point | {"simulate": False}
    (row,) = run(study, changes, only=estimator).risks.itertuples()
    assert getattr(row, column) == pytest.approx(value, rel=1e-8)
    assert abs(row.risk - row.exact) <= (0 if row.path == "exact" else 4 * row.se)
    assert row.risk > row.lower_bound


@pytest.mark.parametrize(
    ("study", "label", "parameter", "value", "excess_slope"),
    [
        ("sobolev_projection", "oversmoothed", "cutoff", 0, -4 / 3),
        ("sobolev_projection", "oversmoothed", "cutoff", 10, 0.014 - 4 / 3),
        ("sparse_threshold", "soft", "threshold", "sigma*log(n)", 0.99),
    ],
)
def test_further_controls_are_slower(run, study, label, parameter, value, excess_slope):
    (rate,) = run(study, {f"estimators.{label}.{parameter}": value}, only=label).rates.itertuples()
    assert rate.verdict == "slower"
    assert rate.slope - rate.theory == pytest.approx(excess_slope, abs=0.01)


def test_twice_the_degree_explodes(run):
    changes = {"n": 1e12, "K0": 8, "simulate": False}
    (row,) = run("l1_functional", changes, only="hermite").risks.itertuples()
    assert row.risk / (0.2801694990**2 * row.rate) == pytest.approx(1.8e12, rel=0.03)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("label", "changes", "ratio"),
    [
        ("block_james_stein", {}, 1.006),
        ("projection", {}, 2.080),
        ("pinsker_wide", {}, 1.417),
        ("pinsker_wide", {"estimators.pinsker_wide.stretch": 0.5}, 1.667),
    ],
)
def test_ratios_to_pinskers_constant(run, label, changes, ratio):
    (rate,) = run("pinsker", changes, only=label).rates.itertuples()
    assert rate.constant_ratio == pytest.approx(ratio, abs=0.002)
    assert rate.constant_verdict == ("matches" if ratio < 1.01 else "above")


def test_the_best_degree_stays_near_the_lower_bound(run):
    risks = run("l1_functional", {"simulate": False}, only="hermite_best").risks
    ratios = (risks.risk / risks.lower_bound).to_numpy()
    assert 1 < ratios.min() < ratios.max() < 2.5
    assert ratios[-1] == pytest.approx(0.703 / 0.6605, abs=0.002)


def test_another_ellipsoid_gives_its_own_risks(run):
    s, M = 1.5, 4
    result = run("sobolev_projection", {"s": s, "M": M})
    risks = result.risks.query("estimator == 'projection'")
    cutoff = np.round((2 * s * M / risks.sigma**2) ** (1 / (2 * s + 1)))
    expected = cutoff * risks.sigma**2 + M * (cutoff + 1) ** (-2 * s)
    assert risks.exact.tolist() == pytest.approx(expected.tolist(), rel=1e-12)
    assert result.as_expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("study", "changes"),
    [
        ("sobolev_projection", {"sigma": 0.02}),
        ("pinsker", {"sigma": 0.02}),
        ("sparse_threshold", {"n": 200}),
        ("quadratic_functional", {"n": 50, "s": 0.15}),
        ("l1_functional", {"n": 200}),
        ("smooth_functionals", {"n": 50}),
    ],
)
def test_full_data_agree_with_the_exact_risks(run, study, changes):
    risks = run(study, changes | {"replicates": 4000}, shortcuts=False).risks
    full = risks.query("path == 'full'")
    assert len(full) >= 3
    assert not risks.failures.any()
    assert ((full.risk - full.exact).abs() < 4 * full.se).all()


def test_a_cutoff_past_the_data_fails_instead_of_understating(run):
    changes = {"sigma": 0.01, "estimators.projection.cutoff": "length + 1", "replicates": 20}
    result = run("sobolev_projection", changes, only="projection")
    assert result.risks.failures.item() > 0
    assert math.isnan(result.risks.exact.item())
    assert not result.as_expected


def keep_large(data, threshold):
    return np.where(np.abs(data) >= threshold, data, 0)


def own_loss(estimate, theta):
    return np.sum((estimate - theta) ** 2)


def plain_array(n):
    return np.append([0.4, -0.2], np.zeros(n - 2))


@simstudy.batched
def prior(rng, n, size):
    return rng.normal(0, 0.2, (size, n))


@pytest.mark.parametrize(
    ("theta", "loss", "path"),
    [
        (plain_array, "squared_error", "shortcut"),
        ({"use": "sequence.spike", "length": "n", "height": 0.3}, own_loss, "full"),
        (prior, "sequence.squared_distance", "full"),
    ],
)
def test_users_parts_mix_with_built_in_ones(run, theta, loss, path):
    config = {
        "replicates": 2000,
        "variables": {"sigma": 0.1, "threshold": 0.25},
        "grid": {"n": [40]},
        "theta": theta,
        "model": "sequence.gaussian",
        "estimators": {"own": keep_large, "built_in": "sequence.hard_threshold"},
        "loss": loss,
    }
    own, built_in = run(config).risks.itertuples()
    assert (own.path, built_in.path, own.failures, built_in.failures) == ("full", path, 0, 0)
    if path == "full":
        assert own.risk == pytest.approx(built_in.risk, rel=1e-12)
    else:
        assert abs(own.risk - built_in.exact) < 4 * own.se


def test_the_ellipsoid_search_finds_the_supremum_of_a_projection(run):
    config = {
        "variables": {"s": 1, "M": 1, "length": 108},
        "grid": {"sigma": [0.01]},
        "theta": "sequence.sobolev_block",
        "model": "sequence.gaussian",
        "estimators": {"projection": {"use": "sequence.projection", "cutoff": 27}},
        "loss": "squared_error",
    }
    assert run(config).risks.exact.item() == pytest.approx(27 * 0.01**2 + 28.0**-2)


def test_the_sparse_search_finds_the_supremum_of_thresholding(run):
    n, threshold = 10**6, math.sqrt(2 * math.log(10**6) / 10**6)
    changes = {"n": n, "theta": "sequence.sparse_spikes", "simulate": False}
    result = run("sparse_threshold", changes, only="hard")
    setting = {"sigma": n**-0.5, "coordinates": None, "loss": sequence.squared_distance}
    supremum = max(
        sequence.exact.threshold_risk(
            sequence.spike(length=n, height=height),
            threshold=threshold,
            estimator=sequence.hard_threshold,
            **setting,
        )
        for height in threshold * np.linspace(0.5, 1.5, 201)
    )
    assert result.risks.exact.item() == pytest.approx(supremum, rel=0.005)
