import numpy as np
import pytest

from simstudy import batched
from tests.support import run_dict

SAME = {"same": batched(lambda data: data)}
AS_IS = batched(lambda estimate, theta: estimate)


@pytest.mark.slow
def test_30_equal_candidates_give_their_risk_and_not_more():
    result = run_dict(
        grid={"repeat": list(range(40))},
        theta={"use": lambda k: k, "worst_over": {"k": list(range(30))}},
        model=batched(lambda theta, rng, size: rng.standard_normal((size, 30))[:, theta] ** 2),
        estimators=SAME,
        loss=AS_IS,
    )
    se = np.sqrt(2 / 200 / 40)
    assert abs(result.risks.risk.mean() - 1) < 3 * se
    # The largest of the pilot's means is what a naive report would give.
    naive = [each.risk for each in result.records.candidates if each.chosen]
    assert np.mean(naive) - 1 > 8 * se


def test_each_estimator_is_judged_at_its_own_worst_candidate():
    result = run_dict(
        grid={"n": [100]},
        theta=[{"use": lambda mu: mu, "worst_over": {"mu": [0.0, 0.5]}}, lambda: 1.0],
        estimators={"zero": lambda data: 0.0, "one": lambda data: 1.0},
    )
    assert list(result.risks.risk) == [1, 1]
    assert ["mu=0" in label for label in result.risks.theta] == [False, True]


@pytest.mark.slow
def test_a_worst_case_that_rests_on_rare_events_is_kept():
    @batched
    def model(theta, rng, size):
        return 200.0 * (rng.random(size) < 0.01) if theta else np.ones(size)

    result = run_dict(
        grid={"repeat": list(range(50))},
        theta={"use": lambda rare: rare, "worst_over": {"rare": [False, True]}},
        model=model,
        estimators=SAME,
        loss=AS_IS,
        replicates=4000,
    )
    assert (result.risks.theta == "rare=true").mean() >= 0.94


def test_the_pilot_drops_a_clear_loser_after_500():
    result = run_dict(
        grid={"n": [10]},
        theta={"use": lambda mu: mu, "worst_over": {"mu": [0.0, 3.0, -3.0]}},
        estimators={"half": lambda data: data.mean() / 2},
        replicates=4000,
    )
    counts = [each.replicates for each in result.records.candidates]
    assert counts[0] == 500
    assert 500 < max(counts) <= 4000


def test_a_candidate_at_which_the_estimator_fails_is_not_hidden():
    result = run_dict(
        theta={"use": lambda mu: mu, "worst_over": {"mu": [1.0, -100.0]}},
        estimators={"mean": lambda data: data.mean() if data[0] > -102.5 else 1 / 0},
        rate="1/n",
    )
    assert result.records.faults
    assert list(result.rates.verdict) == ["inconclusive"]


@pytest.mark.parametrize(("bound", "passes"), [(1, True), (1.5, False)])
def test_a_risk_under_the_lower_bound_is_flagged_unless_it_is_an_oracles(bound, passes):
    result = run_dict(
        estimators={"mean": lambda data: data.mean(), "oracle": lambda data, theta: theta},
        lower_bound=[lambda n: 0.1 / n, lambda n: bound / n],
        replicates=2000,
    )
    [check] = result.records.checks
    assert (check.estimator, check.passed, result.as_expected) == ("mean", passes, passes)
    assert result.risks.lower_bound[0] == bound / 16
