import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from benchmarks.known_laws import FALSE, NORMAL, TRUE, verdicts
from simstudy import StudyError
from simstudy._core.study import Law
from simstudy._engine.distances import distance_of, noise_floor
from tests.support import run_dict

pytestmark = pytest.mark.slow


def law_of(distribution):
    return Law("", distribution.cdf, distribution.ppf)


class ChiBar:
    """Half of its mass is at 0, and the rest is chi-square."""

    def cdf(self, x):
        return (x >= 0) * (1 + stats.chi2.cdf(x, 1)) / 2

    def ppf(self, level):
        return stats.chi2.ppf(np.maximum(2 * level - 1, 0), 1)


def holding(law, draw=lambda rng, n: rng.standard_normal(), expect=None, **config):
    defaults = {
        "replicates": 4000,
        "model": lambda theta, rng, n: draw(rng, n),
        "estimators": {"it": {"use": lambda data: data} | ({"expect": expect} if expect else {})},
        "loss": {"use": lambda estimate, theta: estimate, "law": law},
    }
    return run_dict(**defaults | config)


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(-30, 30).map(lambda k: k / 10), min_size=1, max_size=40))
def test_the_distance_is_scipys_for_a_continuous_law_even_with_ties(losses):
    theirs = stats.ks_1samp(losses, stats.norm.cdf, method="asymp").statistic
    assert distance_of(np.array(losses), NORMAL).value == pytest.approx(theirs)


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(-2, 16).map(lambda k: k / 2), min_size=1, max_size=40))
def test_the_distance_from_a_discrete_law_is_the_largest_gap(losses):
    law, points = stats.poisson(3), np.arange(-3, 40, 0.25)
    naive = max(abs(np.mean(np.array(losses) <= x) - law.cdf(x)) for x in points)
    assert distance_of(np.array(losses), law_of(law)).value == pytest.approx(naive)


@pytest.mark.parametrize(
    "law", [stats.norm(), stats.bernoulli(0.3), stats.poisson(2), stats.poisson(400), ChiBar()]
)
def test_a_law_that_holds_passes_its_floor_one_time_in_twenty(law):
    rng, runs = np.random.default_rng(0), 600
    samples = law.ppf(rng.random((runs, 150)))
    floor = noise_floor(law_of(law), 150)
    above = sum(distance_of(sample, law_of(law)).value > floor for sample in samples)
    assert stats.binom.ppf(1e-3, runs, 0.035) <= above <= stats.binom.isf(1e-3, runs, 0.05)


def test_rounding_errors_do_not_move_a_loss_off_its_atom():
    rng = np.random.default_rng(0)
    counts, mixed = rng.poisson(30, 5000), ChiBar().ppf(rng.random(5000))
    for exact, rounded, law in (
        (counts, counts / 49 * 49, stats.poisson(30)),
        (mixed, mixed + 1e-15 * rng.standard_normal(5000), ChiBar()),
    ):
        assert (exact != rounded).any()
        distances = [distance_of(1.0 * each, law_of(law)).value for each in (exact, rounded)]
        assert distances[1] == pytest.approx(distances[0])


@pytest.mark.parametrize("name", TRUE)
def test_a_true_limit_is_not_missed(name):
    found = verdicts(TRUE[name], 10_000, 20, seed=0)
    assert found["miss"] == 0
    assert found["matches"] >= (0 if name == "normal maximum" else 8)  # It goes like 1 / log(n).


@pytest.mark.parametrize("name", FALSE)
def test_a_false_limit_does_not_match(name):
    found = verdicts(FALSE[name], 10_000, 20, seed=0)
    is_still_falling = name in ("bias that levels off", "small lasting bias")
    assert found["matches"] <= 4 * is_still_falling
    assert found["miss"] >= 16 * (not is_still_falling)


def test_laws_may_follow_the_grid_and_the_table_has_scipys_numbers():
    result = holding({"use": "chi2", "df": "n"}, lambda rng, n: rng.chisquare(n))
    for row in result.laws.itertuples():
        theirs = stats.kstest(result.losses(n=row.n).value, stats.chi2(row.n).cdf)
        assert row.distance == pytest.approx(theirs.statistic)
        assert row.noise_floor == pytest.approx(1.358 / 4000**0.5, rel=0.01)
    assert list(result.laws)[:6] == ["n", "estimator", "loss", "distance", "noise_floor", "verdict"]
    is_under = row.distance <= row.noise_floor
    assert set(result.laws.verdict) == {"matches" if is_under else "inconclusive"}
    assert result.rates.empty


@pytest.mark.parametrize(
    "law", [lambda n: stats.norm(0, n), {"use": lambda sd: stats.norm(0, sd), "sd": "n"}]
)
def test_a_function_may_give_the_law(law):
    assert holding(law, lambda rng, n: rng.normal(0, n)).laws.distance.max() < 0.035


@pytest.mark.parametrize("law", [stats.norm(), stats.norm, "scipy.stats.norm"])
def test_python_may_give_the_distribution_itself(law):
    assert holding(law).laws.distance.tolist() == holding("norm").laws.distance.tolist()


@pytest.mark.parametrize(
    ("sd", "expect", "as_expected"),
    [(1, None, True), (1, "miss", False), (2, None, False), (2, "miss", True), (2, "any", True)],
)
def test_a_miss_must_be_expected(sd, expect, as_expected):
    """A law that holds ends above its floor one time in twenty, so the majority counts."""
    config = {"grid": {"n": [1, 10]}, "replicates": 2000}
    runs = [
        holding("norm", lambda rng, n: rng.normal(0, sd), expect, seed=s, **config)
        for s in range(5)
    ]
    assert (sum(result.as_expected for result in runs) >= 4) == as_expected


def test_few_replicates_and_failures_bear_no_match():
    assert set(holding("norm", replicates=30).laws.verdict) == {"inconclusive"}
    failing = holding("norm", lambda rng, n: rng.normal() if rng.random() < 0.99 else 1 / 0)
    assert failing.laws.reason.str.contains("replicates failed").all()


def test_the_distance_as_a_risk_has_a_rate_and_noise_leaves_the_fit():
    config = {"summary": "distance", "rate": "n^-0.5", "replicates": 20_000, "tolerance": 0.15}
    grid = {"n": [4, 16, 64, 256, 10**10]}
    result = holding("norm", lambda rng, n: rng.normal(2 / n**0.5), grid=grid, **config)
    assert result.risks.risk.tolist() == result.laws.distance.tolist()
    assert result.records.series[0].in_fit == [True] * 4 + [False]
    assert result.rates.verdict[0] == "matches"
    slow = holding("norm", lambda rng, n: rng.normal(n**-0.2), grid={"n": grid["n"][:4]}, **config)
    assert slow.rates.verdict[0] == "slower"
    assert "under the noise floor" in holding("norm", **config).rates.reason[0]


def test_the_worst_theta_is_the_one_furthest_from_the_law():
    theta = {"use": lambda sd: sd, "worst_over": {"sd": [1, 1.2, 0.5]}}
    config = {"theta": theta, "model": lambda theta, rng: rng.normal(0, theta), "grid": {}}
    result = holding("norm", summary="distance", **config)
    assert (result.risks.theta[0], result.laws.verdict[0]) == ("sd=0.5", "miss")
    with pytest.raises(StudyError, match="Add `summary: distance`"):
        holding("norm", **config)


def test_a_new_law_needs_no_new_replicate(tmp_path):
    holding("norm", out=tmp_path)
    result = holding({"use": "t", "df": 1}, out=tmp_path)
    assert result.records.manifest["losses_computed"] == 0
    assert set(result.laws.verdict) == {"miss"}


def test_a_loss_with_a_parameter_of_that_name_gets_it():
    result = run_dict(loss={"use": lambda estimate, theta, law: law, "law": 3})
    assert result.laws.empty
    assert set(result.risks.risk) == {3}


@pytest.mark.parametrize(
    ("law", "message"),
    [
        ("normal", "'normal' is no law of scipy.stats. Did you mean 'norm'"),
        ("poison", "Did you mean 'poisson'"),
        ("chi2(1)", r"Parameters are written as in \{use: chi2, df: 1\}"),
        ("chi2", "chi2 needs 'df'"),
        ({"df": 1}, "needs `use`"),
        ({"use": "norm", "sd": 2}, "norm takes no 'sd', only loc, scale"),
        ({"use": "norm", "scale": "n - 64"}, "is no law of one number.* at n=16"),
        (lambda: 3, "needs the methods `cdf` and `ppf`"),
        (["norm"], "needs the methods `cdf` and `ppf`"),
    ],
)
def test_a_bad_law_is_refused(law, message):
    with pytest.raises(StudyError, match=message):
        holding(law)


def test_a_distance_needs_a_law():
    with pytest.raises(StudyError, match="a distance needs a law"):
        run_dict(summary="distance")
