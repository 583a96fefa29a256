"""A step runs once per replicate, and touches only those that name it."""

from itertools import product

import numpy as np
import pytest

from simstudy import StudyError, batched
from tests.support import Calls, losses_of, run_dict


def test_a_step_runs_once_for_all_its_users_and_never_unnamed(capsys):
    calls = Calls()

    def centre(data):
        calls("centre")
        return data.mean()

    def spread(data, centre):
        calls("spread")
        return abs(data - centre).mean()

    result = run_dict(
        steps={"spread": spread, "centre": centre, "idle": lambda data: calls("idle")},
        estimators={
            "one": lambda data, centre: centre,
            "both": lambda data, centre, spread: centre + 0 * spread,
            "routed": {"use": lambda data, value: value, "value": "centre"},
            "none": np.mean,
        },
        losses={"plain": "squared_error", "own": lambda estimate, theta, centre: estimate - centre},
    )
    assert calls == {"centre": 600, "spread": 600}
    assert (
        len({tuple(losses_of(result, name, loss="plain")) for name in result.risks.estimator}) == 1
    )
    assert set(losses_of(result, loss="own")) == {0}
    assert "steps.idle: nothing names this step" in capsys.readouterr().err


def test_a_steps_failure_is_charged_only_to_those_that_name_it():
    def fragile(data):
        assert data[0] < 2, "no convergence"
        return data.mean()

    result = run_dict(
        grid={"n": [4]},
        steps={"fit": fragile, "later": lambda data, fit: fit},
        estimators={"alone": np.mean, "user": lambda data, later: later, "own": fragile},
        losses={"plain": "squared_error", "named": lambda estimate, theta, fit: fit},
    )
    failures = result.risks.set_index(["estimator", "loss"]).failures
    assert failures["alone", "plain"] == 0 < failures["own", "plain"]
    assert set(failures.drop(("alone", "plain"))) == {failures["own", "plain"]}
    assert {fault.message.split(":")[0] for fault in result.records.faults} == {
        "AssertionError in fragile"
    }


def test_adding_a_step_or_a_user_changes_nothing_else():
    def split(data, rng):
        return {"half": rng.permutation(data)[:2], "noise": np.random.rand()}

    def vandal(data, split):
        split["half"][:] = 0
        return split.pop("noise")

    users = {"user": lambda data, split, rng: split["half"].mean() + split["noise"] + rng.random()}
    small = run_dict(steps={"split": split}, estimators=users)
    more = {"vandal": vandal, "other": lambda data, twin: twin["noise"]}
    large = run_dict(steps={"twin": split, "split": split}, estimators=more | users)
    assert losses_of(large, "user") == losses_of(small)
    assert abs(np.corrcoef(losses_of(large, "vandal"), losses_of(large, "other"))[0, 1]) < 0.2


@pytest.mark.slow
@pytest.mark.parametrize(("model", "step"), list(product([False, True], repeat=2)))
def test_plain_and_batched_functions_share_a_step(model, step):
    calls = Calls()

    def centre(data):
        calls("rows", len(data) if step else 1)
        return {"mean": data.mean(axis=-1)}

    keys = (
        {"model": batched(lambda theta, rng, size, n: 1 + rng.normal(size=(size, n)))}
        if model
        else {}
    )
    estimators = {
        "plain": lambda data, centre: centre["mean"],
        "batched": batched(lambda data, centre: centre["mean"]),
        "none": np.mean,
    }
    result = run_dict(
        steps={"centre": batched(centre) if step else centre},
        estimators=estimators,
        grid={"n": [8]},
        replicates=4096,
        **keys,
    )
    assert losses_of(result, "plain") == losses_of(result, "batched")
    assert losses_of(result, "plain") == pytest.approx(losses_of(result, "none"))
    assert 4096 <= calls["rows"] <= 4096 + 3 * 256 * step  # The test for mixing takes three blocks.


def test_a_batched_step_that_mixes_its_replicates_is_refused():
    steps = {"centred": batched(lambda data: data[:, 0] - data.mean())}
    with pytest.raises(StudyError, match=r"steps.centred.*axis="):
        run_dict(steps=steps, estimators={"e": lambda data, centred: centred})


def test_estimators_that_stop_at_their_own_precision_still_share_a_step():
    calls = Calls()

    def draw(data):
        calls("draw")
        return data[0]

    estimators = {
        "light": lambda data, draw: draw,
        "heavy": lambda data, draw: 1 + (draw - 1) ** 2 / 2,
    }
    keys = {"steps": {"draw": draw}, "grid": {"n": [1]}, "replicates": {"precision": 0.04}}
    risks = run_dict(estimators=estimators, **keys).risks
    assert risks.replicates[0] < risks.replicates[1] == calls["draw"]
    alone = run_dict(estimators={"light": estimators["light"]}, **keys).risks
    assert alone.risk[0] == risks.risk[0]


@pytest.mark.slow
def test_an_edit_to_a_step_redoes_only_its_users(project):
    project.define(
        "\ndef centre(data): return data.mean()\ndef user(data, centre): return centre\n"
    )
    project.add_estimator("user: mine.py:user")
    changes = {"steps": "{centre: mine.py:centre}"}
    project.run(set=changes)
    project.edit(
        "mine.py", "def centre(data): return data.mean()", "def centre(data): return data[0]"
    )
    result = project.run(set=changes, jobs=2)
    assert result.records.manifest["simulated_because"] == {
        "the code of the step centre changed": 3
    }
    assert result.replay(5, "user", n=16) == losses_of(result, "user", n=16)[5]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            "steps={a: {use: mine.py:shrunk, factor: b}, b: {use: mine.py:shrunk, factor: a}}",
            "steps.a: the steps go in a circle",
        ),
        ("steps={factor: mine.py:shrunk}", "factor -> factor"),
        ("steps={sigma: mine.py:mean}", "steps.sigma: 'sigma' is the name of a variable"),
        ("steps={n: mine.py:mean}", "steps.n: 'n' is the name of a variable"),
        ("steps={rng: mine.py:mean}", "a parameter that simstudy fills"),
        ("steps={two words: mine.py:mean}", "one word"),
    ],
)
def test_bad_steps_are_refused(project, capsys, changes, message):
    assert project.cli("--set", changes) == 2
    assert message in capsys.readouterr().err
