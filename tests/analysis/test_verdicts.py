import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import simstudy
from simstudy._analysis.series import Observed
from simstudy._analysis.verdicts import is_as_expected, judge
from simstudy._core.findings import Estimate
from simstudy._core.records import Rate
from simstudy._core.study import Theory
from tests.support import run_dict

N = [2.0**k for k in range(6, 20, 2)]


def series(risk, rate, grid=N, noise=0.005, along=None, rivals=(), **claims):
    return [
        Observed(
            f"n={n}",
            Estimate(risk(n), noise * abs(risk(n)), 10_000),
            Theory(
                {"log(n)": along(n)} if along else {"n": n},
                {},
                rate=rate(n),
                rivals={name: rival(n) for name, rival in dict(rivals).items()},
                **claims,
            ),
        )
        for n in grid
    ]


def rates(points):
    return judge(points, Rate({}, "", "", ""))


def verdict(*args, **options):
    [row] = rates(series(*args, **options))
    assert bool(row.reason) == (row.verdict != "matches")
    return row.verdict


def inverse(n):
    return 1 / n


def log_over_n(n):
    return math.log(n) / n


@pytest.mark.parametrize(
    ("risk", "rate", "expected"),
    [
        (lambda n: 3 / n, inverse, "matches"),
        (lambda n: n**-0.8, inverse, "slower"),
        (lambda n: n**-1.2, inverse, "faster"),
        (lambda n: n, inverse, "slower"),
        (lambda n: n**0.2, lambda n: 1, "slower"),
        (lambda n: n**-0.2, lambda n: 1, "faster"),
        (lambda n: 2, lambda n: 1, "matches"),
        (lambda n: n**0.5, lambda n: n, "faster"),
        (lambda n: n ** (2 / 3), math.sqrt, "slower"),
    ],
)
def test_directions(risk, rate, expected):
    assert verdict(risk, rate) == expected


@pytest.mark.parametrize("powers", [(2, 5), (3, 12), (9, 15), (30, 60), (100, 300)])
@pytest.mark.parametrize("along", [None, math.log])
def test_a_logarithm_is_never_lost_or_invented(powers, along):
    options = {"grid": np.logspace(*powers, 7).tolist(), "noise": 0.002, "along": along}
    assert verdict(inverse, inverse, **options) == "matches"
    assert verdict(log_over_n, log_over_n, **options) == "matches"
    assert verdict(log_over_n, inverse, **options) == "slower"
    assert verdict(inverse, log_over_n, **options) == "faster"


@pytest.mark.parametrize("along", [None, math.log])
@pytest.mark.parametrize("powers", [(2, 4), (5, 12), (12, 300)])
def test_a_constant_does_not_match_the_slowest_rate(powers, along):
    def rate(n):
        return (math.log(math.log(n)) / math.log(n)) ** 2

    grid = np.logspace(*powers, 8).tolist()
    assert verdict(lambda n: 0.3, rate, grid, along=along) != "matches"
    assert verdict(lambda n: 0.3, rate, grid, along=along, noise=0) == "slower"


def with_one(**fields):
    points = series(inverse, inverse)
    points[2] = replace(points[2], risk=replace(points[2].risk, **fields))
    return points


def staircase(n):
    cutoff = 4 ** math.floor(math.log(n ** (1 / 3), 4))
    return cutoff / n + cutoff**-2


@pytest.mark.parametrize(
    ("points", "cause", "words"),
    [
        (series(inverse, inverse, N[:2]), "too few points", "2 of the 3 points"),
        (series(inverse, inverse, N[:1]), "too few points", "1 of the 3 points"),
        (series(inverse, inverse, in_fit=False), "too few points", "keeps 0 of the 7"),
        (with_one(replicates=23), "noise", "24 replicates, not 23"),
        (with_one(failures=1), "unsound risks", "failed"),
        (with_one(value=-1.0), "unsound risks", "no logarithm"),
        (with_one(se=0.31 / N[2], replicates=50), "noise", "31% of the risk"),
        (with_one(largest_share=0.11), "rare losses", "11% of the total"),
        (with_one(value=0.0, se=0.0), "rare losses", "the risk is 0"),
        (series(inverse, inverse, N[:4], noise=0.25), "noise", "more replicates"),
        (series(log_over_n, inverse, tolerance=(0.2,)), "not yet asymptotic", "times |log(n)|"),
        (
            series(
                inverse, inverse, noise=0.05, rivals={"near": lambda n: n**-0.99}, tolerance=(1,)
            ),
            "noise",
            "does not rule out",
        ),
        (
            series(lambda n: 1 / n + 500 / n**2 + 2e-6, inverse, [2.0**k for k in range(8, 21, 2)]),
            "not yet asymptotic",
            "n = 256 to 1048576",
        ),
        (series(lambda n: 1 / n + 300 / n**2, inverse, N[:4]), "not yet asymptotic", "extend"),
        (
            series(staircase, lambda n: n ** (-2 / 3), [2.0**k for k in (11, 12, 13, 15, 17)], 0),
            "not yet asymptotic",
            "extend",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_reason_to_withhold_a_verdict(points, cause, words):
    [row] = rates(points)
    assert (row.verdict, row.verdict_cause) == ("inconclusive", cause)
    assert words in row.reason


def test_a_lower_order_term_that_has_faded_does_not_count():
    [row] = rates(series(lambda n: 1 / n + 300 / n**2, inverse))
    assert row.slope_high < -1 - 3 * row.tolerance
    assert row.verdict == "matches"
    assert row.limit_slope_low < -1 < row.limit_slope_high


def test_a_staircase_matches_its_rate_and_misses_another():
    grid = np.geomspace(1e3, 1e15, 25).tolist()
    assert verdict(staircase, lambda n: n ** (-2 / 3), grid, 0) == "matches"
    assert verdict(staircase, lambda n: n**-0.8, grid, 0) == "slower"


def test_a_small_variable_is_followed_downwards():
    grid = [1 / n for n in N]
    assert verdict(lambda s: s, lambda s: s**2, grid) == "slower"
    assert verdict(lambda s: s + 300 * s**2, lambda s: s, grid) == "matches"


@pytest.mark.slow
def test_thousands_of_points_are_averaged_and_still_judged():
    grid = np.geomspace(100, 1e5, 3000).tolist()
    assert verdict(inverse, inverse, grid, noise=0.25) == "matches"
    assert verdict(log_over_n, inverse, grid, noise=0.25) == "slower"


def test_a_match_states_its_band_and_a_miss_its_range():
    [row] = rates(series(lambda n: math.log(n) ** 0.97 / n, log_over_n, along=math.log))
    assert row.powers == pytest.approx({"n": -1, "log(n)": 0.97})
    [row] = rates(series(inverse, inverse, rate_text="1/n"))
    assert "n^-1.00, against 1/n" in row.verdict_text
    assert f"between n^-{row.tolerance:.2g} and n^{row.tolerance:.2g}" in row.verdict_text
    [row] = rates(series(lambda n: n**-0.8, inverse))
    assert "n = 64 to 262144, risk ÷ rate ends like n^0.20" in row.reason


def test_the_share_that_one_loss_may_have_falls_with_the_replicates():
    assert rates(with_one(largest_share=0.5, replicates=100))[0].verdict == "matches"
    assert rates(with_one(largest_share=0.61, replicates=100))[0].verdict == "inconclusive"


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_the_mean_of_cauchy_data_gets_no_verdict(seed):
    def cauchy(theta, rng, n):
        return rng.standard_cauchy(n)

    result = run_dict(model=cauchy, rate="1/n", replicates=2000, seed=seed)
    assert list(result.rates.verdict) == ["inconclusive"]


def test_default_tolerance():
    def tolerance(*args, **options):
        return rates(series(*args, **options))[0].tolerance

    small = [1.0, 2.0, 4.0]  # Here |log n| is under 1, so there is no default rival.
    assert tolerance(inverse, inverse, small) == pytest.approx(0.05)
    assert tolerance(inverse, lambda n: n**-0.1, small) == 0.02
    near = {"near": lambda n: n**-0.97, "same slope": lambda n: 5 / n}
    assert tolerance(inverse, inverse, small, rivals=near) == pytest.approx(0.01)
    gap = stats.linregress(np.log(N), np.log(np.log(N))).slope
    assert tolerance(inverse, inverse) == pytest.approx(gap / 3)


@pytest.mark.parametrize(
    ("factor", "expected"),
    [(2.04, "matches"), (2.1, "inconclusive"), (2.3, "above"), (1.7, "below")],
)
def test_the_constant_is_judged_at_the_far_end(factor, expected):
    rows = rates(series(lambda n: factor / n + 3 / n**2, inverse, constant=2.0))
    assert (rows[0].verdict, rows[0].constant_verdict) == ("matches", expected)
    assert rows[0].constant_ratio == pytest.approx(factor / 2, rel=1e-4)
    assert is_as_expected(rows, "matches") == (expected == "matches")
    assert is_as_expected(rows, "miss") == (expected in ("above", "below"))
    assert not is_as_expected(rows, "slower")


def test_the_constant_of_a_growing_rate_is_judged_at_the_largest_size():
    [row] = rates(series(lambda n: 2 * n + 100, lambda n: n, constant=2.0))
    assert row.constant_verdict == "matches"


def test_a_ratio_that_is_still_falling_does_not_refute_its_constant():
    [row] = rates(series(lambda n: (2 + 20 * n**-0.35) / n, inverse, constant=2.0))
    assert row.constant_ratio > 1.1
    assert row.constant_verdict == "inconclusive"


def test_a_matching_constant_keeps_the_reason_of_the_slope():
    [row] = rates(series(lambda n: (n / N[-1]) ** 0.2 / n, inverse, constant=1.0))
    assert (row.verdict, row.constant_verdict) == ("slower", "matches")
    assert "ends like n^0.20" in row.reason


def test_the_error_of_a_few_groups_is_students():
    points = [
        replace(
            point, risk=replace(point.risk, se=0.0, df=math.inf) if i else replace(point.risk, df=4)
        )
        for i, point in enumerate(series(inverse, inverse, noise=0.1))
    ]
    [row] = rates(points)
    assert row.slope_high - row.slope == pytest.approx(stats.t.ppf(0.975, 4) * row.slope_se)

    def reach(noise, df):
        few = [
            replace(p, risk=replace(p.risk, df=df)) for p in series(inverse, inverse, noise=noise)
        ]
        return rates(few)[0].limit_slope_high + 1

    widened = 0.05 * stats.t.ppf(0.975, 4) / stats.norm.ppf(0.975)
    assert reach(0.05, 4) == pytest.approx(reach(widened, math.inf))


def test_points_outside_the_fit_do_not_count():
    points = series(lambda n: 1 / n if n > 100 else 5.0, inverse)
    points[0] = replace(points[0], theory=replace(points[0].theory, in_fit=False))
    assert rates(points)[0].slope == pytest.approx(-1)


def test_a_joint_fit_finds_the_one_term_that_is_wrong():
    def joint(risk, grid):
        return rates(
            [
                Observed(
                    "",
                    Estimate(risk(n, k), 0.0),
                    Theory({"n": n, "k": k}, {}, rate=k**2 / n),
                    False,
                )
                for n, k in grid
            ]
        )

    grid = [(100, 2), (400, 2), (1600, 2), (400, 4), (400, 8)]
    assert [row.verdict for row in joint(lambda n, k: 3 * k**2 / n, grid)] == ["matches"] * 2
    assert [row.verdict for row in joint(lambda n, k: k / n, grid)] == ["matches", "faster"]
    locked = joint(lambda n, k: k**2 / n, [(n, 2 * n) for n in (1, 2, 4, 8, 16)])
    assert "independently" in locked[0].reason


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.floats(1e-6, 1e6), min_size=7, max_size=7))
def test_slope_and_theory_are_scipys_least_squares(risks):
    [row] = rates(series(dict(zip(N, risks, strict=True)).get, log_over_n))
    assert row.slope == pytest.approx(np.polyfit(np.log(N), np.log(risks), 1)[0], abs=1e-9)
    assert row.theory == pytest.approx(stats.linregress(np.log(N), np.log(np.log(N) / N)).slope)


@pytest.mark.slow
def test_the_interval_covers_the_true_slope_95_times_in_100():
    @simstudy.batched
    def sample_mean(theta, rng, size, n):
        return theta + rng.standard_normal(size) / math.sqrt(n)

    found = run_dict(
        grid={"n": [10, 100, 1000], "repeat": list(range(1000))},
        model=sample_mean,
        estimators={"mean": simstudy.batched(lambda data: data)},
        replicates=256,
    ).rates
    assert len(found) == 1000
    assert 0.93 <= ((found.slope_low <= -1) & (found.slope_high >= -1)).mean() <= 0.97
    # An error that is a fifth too small would be caught.
    assert (abs(found.slope + 1) <= 1.96 * 0.8 * found.slope_se).mean() < 0.93
