"""Grids, cases, arguments, overrides and --set."""

from pathlib import Path

import numpy as np
import pytest

from simstudy import Between, StudyError
from simstudy.config import open_study
from tests.support import run_dict

BASE = {
    "theta": lambda: 0.0,
    "model": lambda theta, rng: theta,
    "estimators": {"same": lambda data: data},
    "loss": "squared_error",
}


def cells(changes=(), only=(), **config):
    with open_study(BASE | config, dict(changes).items(), only) as study:
        return study.cells


def points(changes=(), **config):
    return [dict(cell.point) for cell in cells(changes, **config)]


@pytest.mark.parametrize(
    ("axis", "expected"),
    [
        ({"from": "2^8", "to": "2^20", "points": 7}, [2**k for k in range(8, 21, 2)]),
        ({"from": 1, "to": 4, "points": 9}, [1, 2, 3, 4]),
        ({"from": 10, "to": 100, "points": 3}, [10, 32, 100]),
        ({"from": 1, "to": 4, "points": 3, "whole": False}, [1.0, 2.0, 4.0]),
        ({"from": "1.0", "to": 100, "points": 3}, [1.0, 10.0, 100.0]),
        ({"from": 0.1, "to": 0.001, "points": 3}, [0.1, 0.01, 0.001]),
        ({"from": 0, "to": 1, "points": 3, "scale": "linear"}, [0.0, 0.5, 1.0]),
        ({"from": 0, "to": 20, "points": 3, "scale": "linear"}, [0, 10, 20]),
        ({"from": 0.1, "to": 0.5, "points": 5, "scale": "linear"}, [0.1, 0.2, 0.3, 0.4, 0.5]),
        ({"from": -1, "to": 2, "points": 4, "scale": "linear"}, [-1, 0, 1, 2]),
        ({"from": -0.3, "to": 0.6, "points": 4, "scale": "linear"}, [-0.3, 0.0, 0.3, 0.6]),
        ({"from": "1e10", "to": "1e30", "points": 3}, [1e10, 1e20, 1e30]),
        (["normal", "t3", {"text": "a b"}], ["normal", "t3", "a b"]),
        (5, [5]),
    ],
)
def test_axes(axis, expected):
    values = [point["x"] for point in points(grid={"x": axis})]
    assert [(value, type(value)) for value in values] == [(v, type(v)) for v in expected]


def test_cases_cross_the_grid_override_variables_and_obey_where():
    found = points(
        variables={"s": 9, "B": "10*s"},
        grid={"n": [1, 2]},
        cases=[{"s": 1}, {"s": 2, "B": 5}],
        where="n*s < 4",
    )
    assert found == [{"n": 1, "s": 1, "B": 10}, {"n": 2, "s": 1, "B": 10}, {"n": 1, "s": 2, "B": 5}]


def test_an_axis_may_follow_the_axes_above_it():
    assert points(grid={"n": [2, 3], "p": ["n^2"]}) == [{"n": 2, "p": 4}, {"n": 3, "p": 9}]
    with pytest.raises(StudyError, match="above"):
        points(grid={"p": ["n^2"], "n": [2, 3]})


def test_an_axis_follows_those_above_it_through_a_case_that_replaces_a_default():
    config = {"variables": {"p": 10}, "cases": [{"p": "2*n"}]}
    found = points(grid={"n": [10, 100], "s": ["p/4"]}, **config)
    assert found == [{"n": 10, "s": 5, "p": 20}, {"n": 100, "s": 50, "p": 200}]
    with pytest.raises(StudyError, match="only the axes above it, not 'n'"):
        points(grid={"s": ["p/4"], "n": [10, 100]}, **config)


def test_a_dict_may_hold_arrays_and_none():
    block = {"use": lambda data, fit, weights, start: data, "weights": np.ones(3), "start": None}
    [plain, unclaimed] = cells(
        grid={"n": [4], "d": [2]},
        steps={"fit": lambda data: data},
        estimators={"plain": block, "unclaimed": block | {"override": {"rate": None}}},
        rate="d/n",
        along=["n", "d"],
        tolerance=np.array([0.1, 0.2]),
    )
    assert plain.tunings.choices[0].call.arguments["start"] is None
    assert (plain.theory.rate, plain.theory.tolerance) == (0.5, (0.1, 0.2))
    assert unclaimed.theory.rate is None


def test_a_dict_config_passes_on_numbers_as_keys_and_a_nan():
    def estimator(data, weights, missing):
        return weights.get(1, 0) + np.isnan(missing)

    block = {"use": estimator, "weights": {0: 1, 1: 5}, "missing": np.nan}
    result = run_dict(grid={"n": [1]}, replicates=2, theta=lambda: 0, estimators={"x": block})
    assert result.risks.risk.tolist() == [36]


def with_condition(condition, noise=("normal", "student")):
    config = {
        "grid": {"noise": noise},
        "variables": {"sd": f"2 if {condition} else 1"},
        "model": lambda theta, rng, sd: sd,
    }
    with open_study(BASE | config) as study:
        return [cell.model.arguments["sd"] for cell in study.cells], study.warnings


@pytest.mark.parametrize(
    "condition", ["nosie == student", "nosie != 'student'", "'student' == nosie"]
)
def test_a_comparison_of_two_texts_is_refused_as_a_slip(condition):
    with pytest.raises(StudyError, match=r"is a variable\. Did you mean 'noise'"):
        with_condition(condition)


def test_a_comparison_with_a_misspelt_value_or_with_a_label_gives_a_warning():
    assert (
        with_condition("noise == student") == with_condition("'student' == noise") == ([1, 2], ())
    )
    assert with_condition("noise == cauchy") == ([1, 1], ())
    _, [warning] = with_condition("noise == studnet")
    assert warning.endswith("variables.sd: noise is never 'studnet'. Did you mean 'student'?")
    _, [warning] = with_condition("noise == heavy", {"levels": {"light": "normal", "heavy": "t3"}})
    assert warning.endswith("noise is never 'heavy'. Did you mean 't3'?")


def over(candidates, use=lambda x: x):
    return {"use": use, "worst_over": {"x": candidates}}


@pytest.mark.parametrize("wrap", [lambda array: array, lambda array: {"signal": (array,)}])
def test_candidates_that_print_alike_are_told_apart(wrap):
    def total(x):
        return float(np.sum(x["signal"] if isinstance(x, dict) else x))

    spike = 3.0 * (np.arange(2000) == 1000)
    assert repr(spike) == repr(np.zeros(2000))
    result = run_dict(
        grid={"n": [1]},
        replicates=4,
        theta=over(lambda: [wrap(spike), wrap(np.zeros(2000))], total),
        estimators={"zero": lambda data: 0.0},
    )
    assert result.risks.risk.tolist() == [9]


def test_a_whole_interval_from_a_function_stays_inside_its_ends():
    [cell] = cells(theta=over(lambda: Between(1.5, 7.5, whole=True)))
    assert [choice.label for choice in cell.thetas[0].choices] == ["x=2", "x=7"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((3, 1), "is empty"),
        ((1.2, 1.8, True), "is empty"),
        ((0, 1, False, True), "positive ends"),
        ((0, np.inf), "finite ends"),
    ],
)
def test_a_bad_interval_from_a_function_is_refused(arguments, cause):
    with pytest.raises(StudyError, match=cause):
        cells(theta=over(lambda: Between(*arguments)))


def test_parameters_come_from_the_block_then_the_study_then_defaults():
    def estimator(data, a, b, c=3, *, d: float, e: int, flag=False, words=()):
        return data

    block = {"use": estimator, "a": "b + 1", "flag": "no", "words": ["x", "2*b"]}
    [cell] = cells(variables={"a": 0, "b": 1, "d": 4, "e": "2.0"}, estimators={"x": block})
    arguments = cell.tunings.choices[0].call.arguments
    assert arguments == {"a": 2, "b": 1, "d": 4, "e": 2, "flag": False, "words": ["x", 2]}
    assert (type(arguments["d"]), type(arguments["e"])) == (float, int)


def test_candidates_are_seen_by_theta_alone():
    [cell] = cells(
        variables={"a": 7, "double": "2*a"},
        theta={"use": lambda a, b, double: a, "b": "a + 1", "worst_over": {"a": [1, 2]}},
        estimators={"x": lambda data, a: data},
    )
    assert [choice.call.arguments for choice in cell.thetas[0].choices] == [
        {"a": 1, "b": 2, "double": 14},
        {"a": 2, "b": 3, "double": 14},
    ]
    assert cell.tunings.choices[0].call.arguments == {"a": 7}


def test_a_block_can_list_the_candidates():
    theta = {"use": lambda k: k, "worst_over": {"k": {"use": lambda top: range(top), "top": "n"}}}
    found = cells(grid={"n": [1, 3]}, theta=theta)
    assert [[c.label for c in cell.thetas[0].choices] for cell in found] == [
        ["k=0"],
        ["k=0", "k=1", "k=2"],
    ]


def test_the_estimators_override_wins_over_the_losss():
    found = cells(
        grid={"n": [4]},
        rate="n",
        loss={"use": "squared_error", "override": {"rate": "2*n", "tolerance": 0.3}},
        estimators={"a": {"use": lambda data: 0, "override": {"rate": "3*n"}}, "b": lambda data: 0},
    )
    assert [(c.theory.rate, c.theory.tolerance) for c in found] == [(12, (0.3,)), (8, (0.3,))]


def test_a_series_is_set_by_the_variables_that_along_does_not_reach():
    found = cells(variables={"n": "10^e"}, grid={"s": [1], "e": [2]}, along="log(n)")
    assert found[0].theory.setting == {"s": 1}


def test_where_guards_a_formula_and_leaves_a_block_out():
    block = {"use": lambda data, h: h, "h": "log(n - 1)", "where": "n > 1"}
    assert [c.point["n"] for c in cells(grid={"n": [1, 2]}, estimators={"x": block})] == [2]


def test_files_are_found_beside_the_config_from_any_folder(project, monkeypatch):
    project.write("data/scale.txt", "3")
    project.define("\ndef read(data, path):\n    return float(path.read_text())\n")
    project.add_estimator("read: {use: mine.py:read, path: {file: data/scale.txt}}")
    monkeypatch.chdir(Path(project.folder.anchor))
    assert set(project.run(only="read").risks.risk) == {4.0}


@pytest.mark.slow
def test_a_users_file_may_bear_the_name_of_a_module(project):
    project.write("random.py", "def zero(data):\n    return 0.0\n")
    project.add_estimator("zero: random.py:zero")
    assert set(project.run(only="zero", jobs=2).risks.risk) == {1.0}


CASES = {"grid": {"n": [1, 2]}, "cases": [{"s": 1, "B": 5}, {"s": 2, "B": 5}]}


def test_set_keeps_an_axis_and_merges_equal_cases():
    assert points({"n": "8", "s": "3"}, **CASES) == [{"n": 8, "s": 3, "B": 5}]


def test_set_makes_an_axis_of_several_values():
    assert [p["B"] for p in points({"n": "8", "s": "3", "B": "[1,2]"}, **CASES)] == [1, 2]
    assert points({"a": [1, 2]}, variables={"a": 0}) == [{"a": 1}, {"a": 2}]


def test_set_reaches_candidates_and_dotted_paths():
    [cell] = cells(
        {"k": "6", "replicates": "500", "estimators.x.h": "2^3"},
        theta={"use": lambda k: k, "worst_over": {"k": [1, 2]}},
        estimators={"x": lambda data, h=1: h},
    )
    assert [choice.label for choice in cell.thetas[0].choices] == ["k=6"]
    assert (cell.replicates.most, cell.tunings.choices[0].call.arguments) == (500, {"h": 8})


@pytest.mark.parametrize(
    ("key", "hint"),
    [("sgima", "'sigma'"), ("variables.sgima", "'sigma'"), ("estimators.sam.h", "'same'")],
)
def test_set_refuses_an_unknown_name(key, hint):
    with pytest.raises(StudyError, match=f"--set.*{hint}"):
        cells({key: "1"}, variables={"sigma": 1})


def test_only_refuses_an_unknown_label():
    with pytest.raises(StudyError, match="'same'"):
        cells(only=["sane"])


def test_an_axis_that_follows_along_makes_a_series_per_formula():
    found = cells(grid={"n": [3, 4], "p": ["2*n", "n^2"]}, cases=[{"k": "n + 1"}])
    assert [cell.theory.setting for cell in found] == [
        {"p": "2*n", "k": "n + 1"},
        {"p": "n^2", "k": "n + 1"},
    ] * 2


@pytest.mark.slow
def test_an_axis_may_mix_numbers_words_null_and_infinity(project):
    project.define("\ndef kind(data, depth):\n    return len(repr(depth))\n")
    project.edit("study.yaml", "mine.py:mean", "mine.py:kind")
    project.edit("study.yaml", "256]", "256]\n  depth: [10, auto, null, .inf]\nwhere: n < inf")
    assert list(project.run(report=True).risks.risk[:4]) == [1, 25, 9, 4]


def test_a_default_only_hints_at_a_type():
    block = {"use": lambda data, h=0.5, shrink=False: h, "h": {"text": "scott"}, "shrink": 0.5}
    [cell] = cells(estimators={"x": block})
    assert cell.tunings.choices[0].call.arguments == {"h": "scott", "shrink": 0.5}


@pytest.mark.slow
def test_an_infinite_best_tuning_gets_no_exponent(project):
    project.define("\ndef clipped(data, limit):\n    return min(data.mean(), limit)\n")
    project.edit(
        "study.yaml", "mine.py:mean", "{use: mine.py:clipped, best_over: {limit: [-5, inf]}}"
    )
    result = project.run(report=True)
    assert set(result.risks.tuning) == {"limit=inf"}
    assert not result.records.trends
