import numpy as np
import pytest

from simstudy import batched
from tests.support import losses_of, run_dict

pytestmark = pytest.mark.slow


def drawing(draw, replicates, repeats=1, **more):
    return run_dict(
        grid={"repeat": list(range(repeats))},
        model=batched(lambda theta, rng, size: draw(rng, size)),
        estimators={"same": batched(lambda data: data)},
        loss=batched(lambda estimate, theta: estimate),
        replicates=replicates,
        **more,
    )


def squares(rng, size):
    return rng.standard_normal(size) ** 2


def rare(rng, size):
    return 100.0 * (rng.random(size) < 0.01)


@pytest.mark.parametrize(("draw", "variance", "precision"), [(squares, 2, 0.02), (rare, 99, 0.05)])
def test_precision_is_reached_without_waste_or_bias(draw, variance, precision):
    risks = drawing(draw, {"precision": precision}, repeats=100).risks
    assert (risks.se <= precision * risks.risk).all()
    assert risks.replicates.max() <= 1.3 * variance / precision**2
    assert abs(risks.risk.mean() - 1) < 3 * precision / np.sqrt(100)


def test_an_absolute_error_is_reached():
    [row] = drawing(lambda rng, size: rng.standard_normal(size), {"se": 0.01}).risks.itertuples()
    assert 0.01 / np.sqrt(1.3) < row.se <= 0.01


def test_equal_losses_prove_no_precision_and_reaching_max_is_said():
    result = drawing(lambda rng, size: np.ones(size), {"precision": 0.1, "max": 5000})
    assert result.risks.replicates[0] == 5000
    assert "`max`" in result.records.notes[0]


def test_min_defaults_to_30_over_the_precision():
    steady = drawing(lambda rng, size: 1000 + rng.random(size), {"precision": 0.01})
    assert steady.risks.replicates[0] == 3000


def test_the_stopping_point_is_the_same_on_any_worker_count():
    one, three = (drawing(squares, {"precision": 0.02}, 3, jobs=jobs) for jobs in (1, 3))
    assert losses_of(one) == losses_of(three)
