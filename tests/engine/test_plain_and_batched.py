"""Any mix of plain and batched functions gives the risk that theory gives."""

from collections import Counter
from dataclasses import dataclass
from functools import partial, wraps
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

from simstudy import StudyError, batched
from simstudy._usercode.copying import private
from simstudy.losses import absolute_error, squared_error
from tests.support import losses_of, run_dict

THETAS = {
    "fixed": lambda: 1.0,
    "prior": lambda rng: rng.normal(),
    "batched prior": batched(lambda rng, size: rng.normal(size=size)),
}
MODELS = {
    "plain": lambda theta, rng, n: theta + rng.standard_normal(n),
    "batched": batched(
        lambda theta, rng, size, n: np.reshape(theta, (-1, 1)) + rng.standard_normal((size, n))
    ),
}
ESTIMATORS = {
    "plain": lambda data: data.mean() / 2,
    "batched": batched(lambda data: data.mean(axis=1) / 2),
    "plain oracle": lambda data, theta: (data - theta).mean() / 2 + theta / 2,
    "batched oracle": batched(
        lambda data, theta: (data - np.reshape(theta, (-1, 1))).mean(axis=1) / 2 + theta / 2
    ),
}
LOSSES = {
    "built in": "squared_error",
    "plain": lambda estimate, theta: (estimate - theta) ** 2,
    "batched": batched(lambda estimate, theta: (estimate - theta) ** 2),
    "plain, with data": lambda estimate, theta, data: (data.mean() / 2 - theta) ** 2,
    "batched, with data": batched(
        lambda estimate, theta, data: (data.mean(axis=1) / 2 - theta) ** 2
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize(("theta", "model"), list(product(THETAS, MODELS)))
def test_every_mix(theta, model):
    result = run_dict(
        theta=THETAS[theta],
        model=MODELS[model],
        estimators={
            f"{name}, {loss}": {"use": estimator, "override": {"loss": LOSSES[loss]}}
            for (name, estimator), loss in product(ESTIMATORS.items(), LOSSES)
        },
        grid={"n": [4]},
        replicates=1000,
    )
    assert not result.records.faults
    risks = result.risks
    assert np.ptp(risks.risk) < 1e-12
    assert abs(risks.risk[0] - (1 / 4 + 1 / 16)) < 4 * risks.se[0] < 0.06


class Pair(NamedTuple):
    x: np.ndarray
    y: np.ndarray


@dataclass
class Record:
    x: np.ndarray
    y: np.ndarray


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pack", "pick"),
    [
        (lambda x, y: (x, y), lambda data: data[1]),
        (Pair, lambda data: data.y),
        (Record, lambda data: data.y),
        (lambda x, y: {"x": x, "y": y}, lambda data: data["y"]),
    ],
)
def test_structured_data_cross_between_plain_and_batched_and_are_private(pack, pick):
    def vandal(data):
        pick(data).fill(0)
        return 0.0

    def draw(shape, rng):
        return pack(np.zeros(shape), 1 + rng.standard_normal(shape))

    estimators = {
        "vandal": vandal,
        "plain": lambda data: pick(data).mean(),
        "batched": batched(lambda data: pick(data).mean(axis=1)),
    }
    plain = lambda theta, rng, n: draw(n, rng)  # noqa: E731
    for model in (plain, batched(lambda theta, rng, size, n: draw((size, n), rng))):
        result = run_dict(model=model, estimators=estimators, grid={"n": [16]})
        assert losses_of(result, "plain") == pytest.approx(losses_of(result, "batched"))
        assert abs(result.risks.risk[1] - 1 / 16) < 4 * result.risks.se[1]


def test_data_of_varying_length_reach_a_batched_estimator():
    result = run_dict(
        model=lambda theta, rng: np.ones(rng.integers(1, 5)),
        estimators={"count": batched(lambda data: data.sum(axis=1)), "plain": len},
    )
    assert losses_of(result, "count") == losses_of(result, "plain")


def test_a_model_may_reuse_its_buffer():
    buffer = np.empty(3)
    result = run_dict(
        model=lambda theta, rng: rng.standard_normal(out=buffer),
        estimators={"batched": batched(lambda data: data[:, 0]), "plain": lambda data: data[0]},
    )
    assert losses_of(result, "batched") == pytest.approx(losses_of(result, "plain"))
    assert len(set(losses_of(result, "plain"))) == 600


def test_a_model_cannot_change_theta_for_later_replicates():
    def drifting(theta, rng):
        theta[0] += 1
        return theta[0] + 0 * rng.random()

    estimators = {"same": lambda data: [data]}
    for theta in (lambda: [0.0], lambda: np.zeros(1)):
        assert set(losses_of(run_dict(theta=theta, model=drifting, estimators=estimators))) == {1}


def test_a_batched_estimator_that_mixes_its_replicates_is_refused():
    centred = batched(lambda data: data[:, 0] - data.mean())
    with pytest.raises(StudyError, match="axis="):
        run_dict(estimators={"centred": centred})


def test_a_batched_function_without_a_leading_axis_fails():
    [fault] = run_dict(estimators={"mean": batched(lambda data: data.mean())}).records.faults
    assert "leading axis" in fault.message


@pytest.mark.slow
@pytest.mark.parametrize("loss", [squared_error, absolute_error])
@pytest.mark.parametrize(
    ("estimate", "theta"), [((3, 1), (3,)), ((3,), ()), ((), (3,)), ((2,), (3,))]
)
def test_built_in_losses_refuse_accidental_broadcasting(loss, estimate, theta):
    with pytest.raises(ValueError, match="shape"):
        loss(np.ones(estimate), np.ones(theta))
    result = run_dict(
        theta=lambda: np.ones(theta),
        model=batched(lambda theta, rng, size: np.zeros((size, 1))),
        estimators={"wrong": batched(lambda data: np.ones((len(data), *estimate)))},
        loss=loss,
    )
    assert (result.risks.failures == result.risks.replicates).all()


def test_built_in_losses_do_not_wrap_integers_around():
    assert squared_error(np.array([2**32]), np.array([0])) == 2.0**64
    assert absolute_error(np.uint8([1]), np.uint8([2])) == 1


def test_a_scipy_result_keeps_all_its_attributes_when_it_is_copied():
    result = run_dict(
        estimators={"t": lambda data: stats.ttest_1samp(data, 0)},
        loss={"use": lambda estimate, theta: estimate.df, "override": {"replicates": 3}},
        theta=lambda rng: 0.0,
    )
    assert list(result.risks.risk) == [15, 63, 255]
    assert private(stats.ttest_1samp([1, 2, 4], 0)).df == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("draw", "estimator"),
    [
        (
            lambda rng: Counter(rng.integers(3, size=9).tolist()),
            lambda data: sum(data.values()) / 9,
        ),
        (lambda rng: np.ma.masked_greater([1.0, 1000.0], 5), lambda data: data.mean()),
        (lambda rng: [0.5, 0.5], lambda data: len(data + [1.0]) / 3),  # noqa: RUF005
        (lambda rng: 2**62, lambda data: data * 4 / 2**64),
    ],
    ids=["Counter", "masked array", "list", "int"],
)
def test_plain_data_reach_a_plain_estimator_as_they_are_beside_a_batched_one(draw, estimator):
    estimators = {"batched": batched(lambda data: np.ones(len(data))), "plain": estimator}
    result = run_dict(model=lambda theta, rng: draw(rng), estimators=estimators)
    assert set(losses_of(result, "plain")) == {0}


def test_what_a_dataclass_works_out_for_itself_is_private_too():
    @dataclass
    class Derived:
        x: float

        def __post_init__(self):
            self.y = np.ones(2)

    estimators = {"vandal": lambda data: data.y.fill(0) or 0.0, "first": lambda data: data.y[0]}
    result = run_dict(model=lambda theta, rng: Derived(1.0), estimators=estimators)
    assert set(losses_of(result, "first")) == {0}


def test_theta_of_any_class_is_safe_from_the_model():
    class Truth:
        def __init__(self):
            self.mean, self.calls = np.zeros(2), 0

    def adding(theta, rng):
        values = getattr(theta, "mean" if isinstance(theta, Truth) else "iloc")
        values[0] += 1
        return values[0] + 0 * rng.random()

    def counting(theta, rng):
        theta.calls += 1
        return theta.calls + 0 * rng.random()

    rest = {"estimators": {"same": lambda data: data}, "loss": lambda estimate, theta: estimate}
    for theta, model in ((Truth, adding), (lambda: pd.Series([0.0]), adding), (Truth, counting)):
        assert set(losses_of(run_dict(theta=theta, model=model, **rest))) == {1}


def test_a_sparse_estimate_reaches_the_loss():
    estimators = {"identity": lambda data: sparse.eye_array(3, format="csr")}
    assert set(
        run_dict(estimators=estimators, loss=lambda estimate, theta: estimate.sum()).risks.risk
    ) == {3}


@pytest.mark.parametrize("seed", range(4))
def test_a_randomised_batched_estimator_is_not_taken_to_mix(seed):
    coin = batched(lambda data: 1.0 * (np.random.rand(len(data)) < 0.5))
    assert not run_dict(estimators={"coin": coin}, seed=seed).records.faults


def test_a_variable_does_not_undo_what_a_partial_has_bound():
    def scaled(data, c, n=0):
        return c * n / len(data)

    disguised = wraps(scaled)(lambda *args, **named: scaled(*args, **named))
    estimators = {"bound": partial(scaled, c=3), "wrapped": partial(disguised, c=3), "free": scaled}
    result = run_dict(variables={"c": 1}, estimators=estimators, grid={"n": [5]})
    assert list(result.risks.risk) == [4, 4, 0]


def test_each_replicate_gets_its_own_list_parameter():
    block = {"use": lambda data, weights: weights.pop(), "weights": [0, 1]}
    assert set(losses_of(run_dict(estimators={"last": block}))) == {0}


def test_a_noisy_oracle_in_the_data_starts_afresh_for_each_estimator():
    result = run_dict(
        model=lambda theta, rng: rng.normal,
        estimators={"first": lambda oracle: oracle(), "second": lambda oracle: oracle() + 0.0},
    )
    assert losses_of(result, "first") == losses_of(result, "second")


def test_an_estimator_may_write_into_a_design_that_comes_from_theta():
    def doubling(data):
        data *= 2
        return data

    result = run_dict(
        theta=lambda: np.ones(1), model=lambda theta, rng: theta, estimators={"twice": doubling}
    )
    assert set(losses_of(result)) == {1}


def test_a_batched_model_that_returns_a_summary_still_gets_small_batches():
    @batched
    def largest(theta, rng, size, n):
        assert size * n <= 2**19
        return rng.random((size, n)).max(axis=1)

    result = run_dict(model=largest, grid={"n": [2**15]}, estimators={"same": lambda data: data})
    assert not result.records.faults


def test_built_in_losses_compare_pandas_objects_by_label():
    theta = pd.Series({"a": 0.1, "b": 0.9})
    assert squared_error(pd.Series({"b": 0.9, "a": 0.1}), theta) == 0
    with pytest.raises(ValueError, match="labels"):
        squared_error(pd.Series({"b": 0.9, "c": 0.1}), theta)


def test_a_vector_theta_is_not_taken_for_a_batch_as_long_as_it():
    result = run_dict(
        theta=lambda: np.ones(16),
        model=batched(lambda theta, rng, size: rng.standard_normal((size, 16))),
        estimators={"one number": batched(lambda data: data.mean(axis=1))},
    )
    assert result.risks.risk.isna().all()


@pytest.mark.parametrize("holder", ["the model", "a view", "a loss", "an estimator"])
def test_data_that_anything_else_can_see_are_not_handed_over(holder):
    """The last estimator gets a fresh array itself, and any other as a copy."""
    stock = np.ones(3)
    models = {
        "the model": lambda theta, rng: stock,
        "a view": lambda theta, rng: stock[:],
    }

    def spoiling(data):
        seen, data[0] = data[0], 7.0
        return seen

    def sees_data(estimate, theta, data):
        return data[0]

    result = run_dict(
        grid={"n": [1]},
        model=models.get(holder, lambda theta, rng: np.ones(3)),
        estimators={"first": spoiling} | ({"second": lambda d: d[0]} if "estim" in holder else {}),
        loss=sees_data if holder == "a loss" else lambda estimate, theta: estimate,
    )
    assert set(result.risks.risk) == {1.0}
