"""The family as a user meets it: through configs and the runner."""

import numpy as np
import pytest

import simstudy
from simstudy import regression

pytestmark = pytest.mark.slow

USER_FILE = """
import numpy as np
from sklearn.neighbors import KNeighborsRegressor

def neighbours(data, count):
    return KNeighborsRegressor(count).fit(data.x[:, None], data.y)

def neighbours_at(data, count, x0):
    return data.y[np.argsort(np.abs(data.x - x0))[:count]].mean()

def error_at(estimate, theta, x0):
    return float(estimate(x0) - theta(x0)) ** 2
"""
POINTWISE = """
replicates: 300
variables: {s: 1, L: 5, x0: 0.3, count: 9, h: 0.045}
grid: {n: [100]}
theta: regression.cusp
model: regression.fixed_design
"""


def run(config, tmp_path, **options):
    return simstudy.run(config, out=tmp_path / "out", jobs=1, report=False, **options)


def run_text(text, tmp_path, **options):
    (tmp_path / "mine.py").write_text(USER_FILE)
    (tmp_path / "study.yaml").write_text(text)
    return run(tmp_path / "study.yaml", tmp_path, **options).risks.set_index("estimator")


@pytest.mark.parametrize(
    ("study", "estimator", "values", "risk", "bound"),
    [
        ("holder_pointwise", "local_polynomial", {}, 0.004873520677, 0.0005753554077),
        ("holder_global", "local_polynomial", {"k": 1}, 0.0027061, 0.0003796750566),
        ("holder_global", "projection", {"k": 5}, 0.003483333043, 0.0003796750566),
        ("equivalence", "white_noise", {"k": 5}, 0.002699291117 - 4.28169e-8, None),
    ],
)
@pytest.mark.parametrize("shortcuts", [True, False])
def test_configs_give_the_known_risks(study, estimator, values, risk, bound, shortcuts, tmp_path):
    values = values | {"n": [4096], "replicates": 400}
    risks = run(study, tmp_path, set=values, only=estimator, shortcuts=shortcuts).risks
    row = risks.set_index("estimator").loc[estimator]
    assert row.risk == pytest.approx(risk, abs=4 * row.se)
    assert bound is None or row.lower_bound == pytest.approx(bound)


def test_equivalence_fails_at_one_half(tmp_path):
    result = run("equivalence", tmp_path, set={"s": 0.5})
    slopes = result.rates.set_index("estimator").slope
    assert result.as_expected
    assert slopes[["le_cam_lower", "le_cam_upper"]].tolist() == pytest.approx([0, 0], abs=1e-12)


def test_a_regressor_and_a_plain_value_agree_with_the_built_in(tmp_path):
    blocks = """
estimators:
  regressor: mine.py:neighbours
  value: mine.py:neighbours_at
  built_in: {use: regression.nadaraya_watson, kernel: uniform}
  own_loss: {use: regression.nadaraya_watson, kernel: uniform, override: {loss: mine.py:error_at}}
loss: regression.squared_error_at
"""
    risks = run_text(POINTWISE + blocks, tmp_path, shortcuts=False)
    assert not risks.failures.any()
    assert risks.risk.tolist() == pytest.approx([risks.risk["built_in"]] * 4)


def test_bandwidth_search_finds_the_least_exact_risk(tmp_path):
    blocks = """
estimators:
  tuned:
    use: regression.local_linear
    fill: 0
    best_over: {h: {between: [0.001, 2]}}
loss: regression.squared_error_at
"""
    x, theta = np.arange(1, 101) / 100, regression.cusp(s=1, L=5, x0=0.3)
    weights = [regression.local_linear((x, x), h=h).weights(0.3) for h in np.arange(0.02, 1, 0.002)]
    least = min((w @ theta(x) - 5) ** 2 + w @ w for w in weights)
    assert run_text(POINTWISE + blocks, tmp_path).exact["tuned"] == pytest.approx(least, rel=0.01)


def test_search_family_finds_the_bias_of_a_wide_window(tmp_path):
    config = """
replicates: 200
variables: {s: 1, L: 20, x0: 0.5, h: 0.15, kernel: uniform, sigma: 0.01}
grid: {n: [1000]}
theta: regression.holder_wave
model: regression.fixed_design
estimators: {wide: regression.nadaraya_watson}
loss: regression.absolute_error_at
"""
    # A wave a cos(v u) on the window has bias a (1 - sin(v) / v), with a = L h / v: most at v = pi.
    assert run_text(config, tmp_path).risk["wide"] == pytest.approx(20 * 0.15 / np.pi, rel=0.02)


def test_a_design_from_a_file_has_an_exact_risk(tmp_path):
    np.savetxt(tmp_path / "x.txt", np.random.default_rng(0).beta(2, 2, 50))
    config = """
replicates: 500
variables: {s: 2, L: 50, k: 1, h: 0.4}
grid: {noise: [laplace]}
theta: regression.wave
model: {use: regression.given_design, design: {file: x.txt}}
estimators: {line: regression.local_linear}
loss: regression.integrated_squared_error
"""
    row = run_text(config, tmp_path).loc["line"]
    assert row.path == "full"
    assert row.risk == pytest.approx(row.exact, abs=4 * row.se)
