"""A failure is charged to its estimator and replicate, and costs the others nothing."""

import math
import os

import numpy as np
import pytest
from scipy import stats

from simstudy import batched
from simstudy._cli.main import main
from simstudy._engine.plan.ledger import GIVE_UP_AFTER, GIVE_UP_AFTER_CRASHES
from tests.support import losses_of, run_dict

pytestmark = pytest.mark.slow


def fussy(data):
    if math.sqrt(data.size) * abs(data.mean() - 1) > 1.5:
        raise ValueError(f"too far out: {data.mean()}")
    return data.mean()


@batched
def fussy_in_batches(data):
    return np.array([fussy(row) for row in data])


@pytest.mark.parametrize("order", [1, -1])
def test_one_estimators_errors_do_not_bias_another(order):
    estimators = [("mean", lambda data: data.mean()), ("fussy", fussy), ("batch", fussy_in_batches)]
    result = run_dict(estimators=dict(estimators[::order]), grid={"n": [25]}, replicates=4000)
    rows = result.risks.set_index("estimator")
    assert rows.failures["mean"] == 0
    assert abs(rows.risk["mean"] - 1 / 25) < 4 * rows.se["mean"]
    assert rows.failures["fussy"] == rows.failures["batch"]
    assert stats.binomtest(rows.failures["fussy"], 4000, 2 * stats.norm.cdf(-1.5)).pvalue > 1e-3
    assert [fault.count for fault in result.records.faults] == [rows.failures["fussy"]] * 2


@pytest.mark.parametrize(
    "loss", ["squared_error", lambda estimate, theta: abs(estimate - theta) < 1]
)
def test_nan_is_counted_and_left_out_even_if_the_loss_would_hide_it(loss):
    estimators = {"gappy": lambda data: math.nan if data[0] > 2.9 else data.mean()}
    result = run_dict(estimators=estimators, loss=loss, replicates=100, rate="1/n")
    for row in result.risks.itertuples():
        losses = np.array(losses_of(result, n=row.n))
        kept = losses[~np.isnan(losses)]
        assert (row.replicates, row.failures) == (100, 100 - kept.size)
        assert (row.risk, row.se) == pytest.approx((kept.mean(), stats.sem(kept)))
    assert result.risks.failures.sum() > 0
    assert list(result.rates.verdict) == ["inconclusive"]


@pytest.mark.parametrize(
    ("loss", "words"),
    [
        (lambda estimate, theta: None, "one real number"),
        (lambda estimate, theta: np.ones(2), "shape (2,)"),
        (lambda estimate, theta: 1j, "one real number"),
        (lambda estimate, theta: math.inf, "infinite"),
        (lambda estimate, theta: exit(), "SystemExit"),
    ],
)
def test_a_loss_that_is_no_number_fails(loss, words):
    [fault] = run_dict(loss=loss).records.faults
    assert words in fault.message


def test_a_failing_model_is_charged_to_every_estimator():
    def model(theta, rng):
        return rng.random(2) if rng.random() < 0.9 else 1 / 0

    estimators = {"plain": lambda data: data[0], "batched": batched(lambda data: data[:, 0])}
    risks = run_dict(model=model, estimators=estimators, grid={"n": [1]}).risks
    assert 5 < risks.failures[0] == risks.failures[1] < 40


def test_an_estimator_that_always_fails_is_given_up(project):
    project.define("\ndef broken(data):\n    return data.missing\n")
    project.add_estimator("broken: {use: mine.py:broken, override: {replicates: 1e9}}")
    risks = project.run().risks.query("estimator == 'broken'")
    assert set(risks.replicates) == set(risks.failures) == {GIVE_UP_AFTER}


def test_an_error_is_shown_once_and_its_command_replays_it(project, capsys):
    project.define("\ndef picky(data):\n    assert data[0] < 4, data[0]\n    return 1.0\n")
    project.add_estimator("picky: mine.py:picky")
    assert project.cli("--set", "seed=3") == 1
    [fault] = (result := project.run(set={"seed": 3})).records.faults
    assert capsys.readouterr().out.count("assert data[0] < 4") == 1
    assert fault.traceback.count("File ") == 1
    assert main(["replay", *result.records.manifest["arguments"], *fault.replay]) == 1
    assert fault.traceback.splitlines()[-1] in capsys.readouterr().err


@pytest.mark.parametrize(
    "death",
    ["os._exit(1)", "os.kill(os.getpid(), getattr(signal, 'SIGKILL', 15))", "ctypes.string_at(0)"],
)
def test_a_worker_that_dies_is_charged_to_its_replicate(project, death):
    project.define(f"""
        import ctypes, os, signal

        def deadly(data):
            if data[0] > 5:
                {death}
            return data.mean()

        def gappy(data):
            return np.nan if data[0] > 5 else data.mean()
    """)
    project.add_estimator("deadly: mine.py:deadly")
    project.add_estimator("gappy: mine.py:gappy")
    result = project.run(jobs=2, set={"n": 16, "replicates": 60})
    assert result.risks.failures[0] == 0 < result.risks.failures[1]
    np.testing.assert_array_equal(losses_of(result, "deadly"), losses_of(result, "gappy"))
    assert "died" in result.records.faults[0].message


def test_warnings_are_counted_and_not_printed_each_time(project, capsys):
    project.define(
        "\nimport warnings\ndef noisy(data):\n    warnings.warn('careful')\n    return 1.0\n"
    )
    project.add_estimator("noisy: mine.py:noisy")
    assert project.cli() == 0
    assert "".join(capsys.readouterr()).count("careful") == 1
    assert list(project.run().records.warnings.values()) == [600]


def test_an_error_in_a_fixed_theta_stops_the_study(project, capsys):
    project.edit("mine.py", "return mu", "return mu / 0")
    assert project.cli() == 2
    assert (
        "study.yaml:8: theta: truth failed".replace("truth", "mine.py:truth")
        in capsys.readouterr().err
    )


def test_a_failure_from_outside_the_code_can_be_retried(project, tmp_path_factory):
    flag = tmp_path_factory.mktemp("elsewhere") / "mended"
    project.define(f"""
        import os

        def needy(data):
            if data[0] > 6 and not os.path.exists(os.sep.join({str(flag).split(os.sep)})):
                os._exit(1)
            return data.mean()
    """)
    project.add_estimator("needy: mine.py:needy")
    options = {"jobs": 2, "set": {"n": 16, "replicates": 300}}
    assert project.run(**options).risks.failures[1] > 0
    flag.touch()
    assert project.run(**options).risks.failures[1] > 0
    result = project.run(**options, retry_failed=True)
    assert losses_of(result, "needy") == losses_of(result, "mean")


def test_an_estimator_that_always_kills_its_worker_is_given_up_sooner(project):
    project.edit("mine.py", "return data.mean()", "__import__('os')._exit(1)")
    risks = project.run(jobs=2, set={"n": 16}).risks
    assert (*risks.replicates, *risks.failures) == (GIVE_UP_AFTER_CRASHES,) * 2


def test_a_crash_in_a_batch_is_charged_as_an_exception_there_is(project):
    for name, fault in (("deadly", "os._exit(1)"), ("raising", "1 / 0")):
        project.define(f"""
            import os, simstudy

            @simstudy.batched
            def {name}(data, rng):
                if (data[:, 0] > 6).any():
                    {fault}
                return data.mean(axis=1) + rng.random(len(data))
        """)
        project.add_estimator(f"{name}: mine.py:{name}")
    result = project.run(jobs=2, set={"n": 16, "replicates": 300})
    assert 0 < result.risks.failures[1] < 8
    np.testing.assert_array_equal(losses_of(result, "deadly"), losses_of(result, "raising"))
