"""The shipped configs through the runner, with the controls that their figures leave out."""

from pathlib import Path

import pytest
import yaml

import simstudy

pytestmark = pytest.mark.slow

CONFIGS = Path(__file__).parents[2] / "configs"

CONTROLS = """
import numpy as np

def zero(data):
    return np.zeros(data.x.shape[1])

def identity(data):
    return np.eye(data.shape[1])
"""


def shipped(name):
    return yaml.safe_load((CONFIGS / f"{name}.yaml").read_text())


@pytest.fixture
def run(tmp_path):
    def run_changed(name, **changes):
        config = shipped(name)
        config.pop("curves", None)
        (tmp_path / "controls.py").write_text(CONTROLS)
        (tmp_path / "study.yaml").write_text(yaml.safe_dump(config | changes, sort_keys=False))
        return simstudy.run(tmp_path / "study.yaml", out=tmp_path / "out", jobs=1, report=False)

    return run_changed


def corners(**axes):
    """Return the case of all first values, and those that differ from it in one variable."""
    first = {name: values[0] for name, values in axes.items()}
    return [first, *(first | {name: v} for name, values in axes.items() for v in values[1:])]


def test_regression_controls_miss(run):
    no_log = {"use": "highdim.lasso", "penalty": "sigma*sqrt(2/n)", "expect": "any"}
    result = run(
        "sparse_regression",
        replicates=100,
        cases=corners(n=[128, 256, 512], p=[1024, 256, 2048], s=[2, 1]),
        theta={"use": "highdim.sparse_signal", "regime": "far"},
        estimators={"zero": {"use": "controls.py:zero", "expect": "miss"}, "no_log": no_log},
    )
    assert result.as_expected
    assert result.risks.query("estimator == 'zero'").risk.tolist() == pytest.approx([0.5] * 6)
    # Its risk is no power law, so six points give no verdict, but the slope is off -0.5 +- 0.08.
    assert result.rates.query("estimator == 'no_log' and along == 'n'").slope_low.item() > -0.42


def test_covariance_controls_miss(run):
    no_log = {"use": "highdim.threshold_covariance", "threshold": "2/sqrt(n)", "expect": "miss"}
    result = run(
        "sparse_covariance",
        cases=corners(n=[400, 800], p=[32, 24, 48], k=[2, 1, 3]),
        estimators={
            "identity": {"use": "controls.py:identity", "expect": "miss"},
            "no_log": no_log,
        },
    )
    assert result.as_expected
    risks = result.risks.query("estimator == 'identity'").risk
    assert risks.tolist() == pytest.approx([0.25] * 6)


def test_fixed_design_study(run):
    result = run(
        "sparse_regression",
        replicates=400,
        cases=[{"n": 40, "p": 60, "s": 2}],
        theta={"use": "highdim.sparse_signal_on_design", "regime": "far", "correlation": 0.5},
        model="highdim.fixed_design",
    )
    risks = result.risks.set_index("estimator")
    assert risks.path.best_subset == risks.path.lasso == "shortcut"
    assert risks.risk.oracle == pytest.approx(risks.exact.oracle, abs=4 * risks.se.oracle)
    assert all(check.passed for check in result.records.checks)


@pytest.mark.parametrize(
    ("name", "case", "family", "estimator"),
    [
        ("sparse_regression", {"n": 64, "p": 100, "s": 2}, "equal_spikes", "best_subset"),
        ("sparse_covariance", {"n": 1024, "p": 24, "k": 2}, "equal_blocks", "threshold"),
    ],
)
def test_search_families_find_a_case_as_hard_as_the_shipped_ones(
    run, name, case, family, estimator
):
    chosen = {estimator: shipped(name)["estimators"][estimator]}
    small = {"replicates": 200, "cases": [case], "estimators": chosen}
    near = run(name, **small).risks.iloc[0]
    found = run(name, **small, theta=f"highdim.{family}").risks.iloc[0]
    assert found.risk > near.risk - 4 * (near.se**2 + found.se**2) ** 0.5
