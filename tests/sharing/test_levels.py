"""Tables show a level's label, and functions and formulas get its value."""

import pytest
from scipy import stats

import simstudy
from simstudy import StudyError
from simstudy._core.study import Point
from tests.support import losses_of, run_dict

pytestmark = pytest.mark.slow

GROUPS = {
    "theta": lambda: 0.0,
    "model": lambda theta, rng, sizes: [rng.normal(size=size) for size in sizes],
    "estimators": {"gap": lambda data: data[0].mean() - data[1].mean()},
    "replicates": 2000,
}


@pytest.mark.parametrize(
    ("keys", "labels"),
    [
        ({"grid": {"sizes": [[10, 10], [2, 18]]}}, ["[10, 10]", "[2, 18]"]),
        (
            {"grid": {"sizes": {"levels": {"even": [10, 10], "uneven": [2, 18]}}}},
            ["even", "uneven"],
        ),
        (
            {"grid": {"n": 20}, "cases": [{"sizes": ["n/2", 10]}, {"sizes": [2, 18]}]},
            ["[10, 10]", "[2, 18]"],
        ),
    ],
)
def test_lists_as_levels(tmp_path, keys, labels):
    result = run_dict(**GROUPS, **keys, out=tmp_path)
    risks = simstudy.load(tmp_path).risks
    assert risks.sizes.tolist() == labels
    assert (abs(risks.risk - [1 / 5, 5 / 9]) < 4 * risks.se).all()
    assert result.replay(3, sizes=labels[1]) == losses_of(result, sizes=labels[1])[3]


def test_a_list_that_follows_the_grid_makes_one_series():
    grid = {"n": [20, 40, 80], "sizes": [["n/2", "n/2"], ["n/10", "9*n/10"]]}
    rates = run_dict(**GROUPS, grid=grid).rates
    assert len(rates) == 2
    assert (abs(rates.slope + 1) < 4 * rates.slope_se).all()


def test_any_object_may_be_a_level_and_formulas_see_values():
    laws = {"normal": stats.norm(), "wide": stats.uniform(-3, 6)}
    result = run_dict(
        grid={"law": {"levels": laws}, "k": {"levels": {"few": 2, "many": 8}}},
        model={"use": lambda theta, rng, law, n: theta + law.rvs(n, rng), "n": "2*k"},
        replicates=500,
        set={"k": "many"},
    )
    assert result.risks[["law", "k"]].to_numpy().tolist() == [["normal", "many"], ["wide", "many"]]
    assert (abs(result.risks.risk - [1 / 16, 3 / 16]) < 4 * result.risks.se).all()
    with pytest.raises(StudyError, match="levels: "):
        run_dict(grid={"n": [4], "law": list(laws.values())})


def test_a_point_is_a_value():
    assert {Point({"n": 10, "s": 1}): "found"}[Point({"s": 1.0, "n": 10})] == "found"
    assert Point({"n": 10}) != Point({"n": 11})
