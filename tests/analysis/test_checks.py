"""The checks are sharp: an error of 2% fails one, where the risk is known to within 0.2%."""

import numpy as np
import pytest

import simstudy
from simstudy.losses import squared_error
from tests.support import run_dict


@simstudy.batched
def observe(theta, rng, size, n):
    """Its squared error is uniform within 10% of 1/n."""
    return theta + np.sqrt(rng.uniform(0.9, 1.1, size) / n)


def run(estimator, **keys):
    return run_dict(model=observe, estimators={"own": estimator}, replicates=2000, **keys)


def identity():
    return simstudy.batched(lambda data: data)


@pytest.mark.parametrize(("factor", "passed"), [(1, True), (1.02, False), (0.98, False)])
def test_an_exact_risk(factor, passed):
    estimator = identity()

    @simstudy.exact_risk(model=observe, estimator=estimator, loss=squared_error)
    def exact(theta, n):
        return factor / n

    result = run(estimator, rate="1/n")
    assert result.checks[["kind", "passed"]].values.tolist() == [["exact risk", passed]]
    assert result.rates.verdict[0] == ("matches" if passed else "inconclusive")


@pytest.mark.parametrize(("factor", "passed"), [(1, True), (1.02, False)])
def test_a_shortcut(factor, passed):
    estimator = identity()

    @simstudy.shortcut(model=observe, estimator=estimator, loss=squared_error)
    def shortcut(theta, n):
        return simstudy.Sampler(lambda rng, size: factor * rng.uniform(0.9, 1.1, size) / n)

    assert run(estimator).checks[["kind", "passed"]].values.tolist() == [["shortcut", passed]]


@pytest.mark.parametrize(("factor", "passed"), [(1, True), (1.02, False)])
def test_a_lower_bound(factor, passed):
    result = run(identity(), lower_bound=lambda n: factor / n)
    assert result.checks[["kind", "passed"]].values.tolist() == [["lower bound", passed]]
    assert result.risks.lower_bound.tolist() == [factor / n for n in (16, 64, 256)]
