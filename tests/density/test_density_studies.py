"""The four configs, their other controls, and users' own functions, through the runner."""

import numpy as np
import pytest

import simstudy
from simstudy import density

pytestmark = pytest.mark.slow

MINE = """
import numpy as np
from scipy import stats
from simstudy import density

def ramp():
    return lambda x: 2 * x

def normal():
    return stats.norm(3, 2)

def heights(data):
    return np.histogram(data, bins=4, range=(0, 1), density=True)[0]

def function(data):
    steps = heights(data)
    return lambda x: steps[(4 * x).astype(int)]

def flat(data):
    return lambda x: 1.0

def one(data):
    return 1

def from_net(data):
    return density.skeleton(data, net=[[1.0], [0.5, 1.5]])
"""


def run(config, tmp_path, **options):
    return simstudy.run(config, out=tmp_path / "out", jobs=1, report=False, **options)


def run_mine(tmp_path, text):
    (tmp_path / "mine.py").write_text(MINE)
    config = tmp_path / "study.yaml"
    config.write_text(f"replicates: 100\ngrid: {{n: [200]}}\nmodel: density.sample\n{text}")
    risks = run(config, tmp_path).risks.set_index("estimator")
    assert (risks.failures == 0).all()
    return risks


@pytest.mark.parametrize(
    ("name", "estimator", "values", "exact", "bound"),
    [
        ("kernel", "kernel", {"n": [65536], "s": 2, "B": 1000, "k": [6]}, 1.1419335e-3, 3.57982e-4),
        ("kernel", "second_order", {"n": [65536], "s": 4, "B": 1e6, "k": [6]}, 9.155031e-4, None),
        ("entropy", "skeleton", {"n": [32768], "k": [3]}, 3.0424737e-3, 4.20947e-4),
        ("derivative", "bickel_ritov", {"n": [32768], "k": [28]}, 137.39982, 2.94125**2),
        ("derivative", "plug_in", {"n": [32768], "k": [8]}, 444.01376, None),
        ("square", "bickel_ritov", {"n": [32768], "k": [1]}, 1.3927909e-5, 7.3781e-4**2),
        ("square", "plug_in", {"n": [32768], "k": [8]}, 1.132378e-4, None),
    ],
)
def test_configs_give_the_reference_values(tmp_path, name, estimator, values, exact, bound):
    risks = run(
        f"density_{name}", tmp_path, set={**values, "replicates": 100}, only=[estimator]
    ).risks
    (row,) = risks[risks.loss != "absolute_error"].itertuples()
    assert row.exact == pytest.approx(exact, rel=1e-6)
    assert abs(row.risk - exact) < 4 * row.se
    assert bound is None or row.lower_bound == pytest.approx(bound, rel=1e-5)


@pytest.mark.parametrize(
    ("name", "estimator", "parameter", "formula", "slope"),
    [
        ("kernel", "kernel", "h", "(B^2*4^6)^(-1/5)*(n/4^6)^(-2/5)", -0.652),
        ("kernel", "kernel", "h", "(B^2*4^6)^(-1/5)", -0.075),
        ("entropy", "skeleton", "depth", "5 + floor(log2(n/8^4)/6)", -0.43),
    ],
)
def test_wrong_tuning_has_the_wrong_slope(tmp_path, name, estimator, parameter, formula, slope):
    values = {f"estimators.{estimator}.{parameter}": formula, "replicates": 100}
    if name == "kernel":
        values |= {"s": 2, "B": 1000}
    rates = run(f"density_{name}", tmp_path, set=values, only=[estimator]).rates
    (row,) = rates.itertuples()
    assert abs(row.slope - slope) < 0.005 + 4 * row.slope_se
    assert row.verdict == "slower"


def test_own_estimators_on_an_own_theta(tmp_path):
    risks = run_mine(
        tmp_path,
        "theta: mine.py:ramp\nloss: density.integrated_squared_error\n"
        "estimators: {a: mine.py:heights, b: mine.py:function, net: mine.py:from_net}",
    )
    masses = np.array([1, 3, 5, 7]) / 16
    assert abs(risks.risk["a"] - 1 / 48 - 4 * masses @ (1 - masses) / 200) < 4 * risks.se["a"]
    assert risks.risk["b"] == pytest.approx(risks.risk["a"], rel=1e-6)
    assert risks.risk["net"] == pytest.approx(1 / 12)


def test_kernel_estimate_of_a_normal_law_has_its_known_risk(tmp_path):
    risks = run_mine(
        tmp_path,
        "theta: mine.py:normal\nloss: density.integrated_squared_error\n"
        "estimators: {kde: {use: density.kde, h: 0.7}}",
    )
    n, h = 200, 0.7
    terms = 1 / (n * h) + (1 - 1 / n) / np.hypot(2, h) - 2**1.5 / np.sqrt(8 + h**2) + 1 / 2
    assert abs(risks.risk["kde"] - terms / (2 * np.sqrt(np.pi))) < 4 * risks.se["kde"]


def test_own_number_on_a_functional_loss(tmp_path):
    risks = run_mine(
        tmp_path,
        "theta: {use: density.wave, amplitude: 0.4, k: 2}\n"
        "loss: density.functional_absolute_error\nestimators: {one: mine.py:one}",
    )
    assert risks.risk["one"] == pytest.approx(0.08)


def test_search_finds_the_density_farthest_from_a_flat_estimate(tmp_path):
    risks = run_mine(
        tmp_path,
        "theta: {use: density.worst_lipschitz, L: 2, spread: 0}\n"
        "loss: density.integrated_squared_error\nestimators: {flat: mine.py:flat}",
    )
    assert risks.risk["flat"] == pytest.approx(1 / (2 * np.pi**2), rel=0.01)


def test_a_series_may_hold_a_plain_list():
    estimate, theta = density.FourierSeries([0.1]), density.FourierSeries([0.1, 0.2j])
    assert density.integrated_squared_error(estimate, theta) == pytest.approx(2 * 0.2**2)
