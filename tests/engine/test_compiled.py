"""Users' numba functions give what the same functions give without numba."""

import random

import numba
import numpy as np
import pytest
from numpy import random as npr
from numpy.random import normal

import simstudy
from simstudy._usercode.compiled import HeldGenerator, taking_an_address
from simstudy._usercode.fingerprint import Fingerprint
from simstudy._usercode.generators import IN_NUMBA

pytestmark = pytest.mark.slow


def observe(theta, source, n, scale=2.0, cut=None):
    data = theta + scale * source.standard_normal(n)
    return data if cut is None else data[:cut]


def one_at_random(data, rng):
    return data[int(rng.random() * len(data))]


def running(data, t, rng):
    for count in t:
        yield data[:count].sum() + rng.random()


def refusing(data, rng):
    if rng.random() < 0.3:
        raise ValueError("no luck")
    return data[0]


def run(model, estimator, **more):
    config = {
        "replicates": 40,
        "grid": {"n": [5, 9]},
        "theta": lambda: 1.0,
        "model": model,
        "estimators": {"one": estimator},
        "loss": "squared_error",
    }
    return simstudy.run(config | more, jobs=1, progress=False)


@pytest.mark.parametrize(
    ("estimator", "more"),
    [(one_at_random, {}), (refusing, {"failures": 0.9}), (running, {"within": {"t": [2, 4]}})],
)
def test_compiling_changes_no_number(estimator, more):
    plain = run(observe, estimator, **more).risks
    compiled = run(numba.njit(observe), numba.njit(estimator), **more).risks
    assert compiled.risk.tolist() == pytest.approx(plain.risk.tolist(), rel=1e-13)
    assert compiled.failures.tolist() == plain.failures.tolist()
    assert plain.failures.all() == (estimator is refusing)


def test_a_held_generator_moves_with_the_original():
    declared = numba.njit(numba.float64(numba.float64[:], numba.typeof(npr.default_rng())))
    ours, theirs, data = npr.default_rng(3), npr.default_rng(3), np.arange(1000.0)
    held, caller = HeldGenerator(ours), taking_an_address(declared(one_at_random), "rng")
    for _ in range(3):
        assert caller(data, rng=held.address) == one_at_random(data, theirs)
        assert ours.random() == theirs.random()


def test_code_that_numba_cannot_compile_is_named():
    def sloppy(data, rng):
        return data.no_such_method() + rng.random()

    result = run(observe, numba.njit(sloppy), replicates=2)
    assert result.risks.failures.tolist() == [2, 2]
    assert "no_such_method" in str(result.failures.iloc[0].tolist())


@pytest.mark.parametrize(
    ("function", "is_seeded"),
    [
        (lambda: np.random.normal(), True),
        (lambda: npr.normal(), True),
        (lambda: normal(), True),
        (lambda: random.gauss(0, 1), True),
        (lambda rng: rng.random() + np.random.random(), True),
        (lambda rng: rng.random() + np.pi, False),
    ],
)
def test_numbas_own_generators_are_seeded_where_they_are_used(function, is_seeded):
    assert Fingerprint(numba.njit(function)).generators == [*IN_NUMBA] * is_seeded
