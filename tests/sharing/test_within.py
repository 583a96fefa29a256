"""One fit gives every point of a curve, and the errors know that its points go together."""

import numpy as np
import pandas as pd
import pytest

from simstudy import Sampler, StudyError, batched, exact_risk, shortcut
from simstudy._cli.main import main
from simstudy.losses import squared_error
from tests.support import Calls, losses_of, run_dict

pytestmark = pytest.mark.slow

TIMES = [4, 16, 64]
CURVE = {"grid": {"n": [64]}, "within": {"t": TIMES}, "along": "t"}


def running(data, t):
    return np.cumsum(data, axis=-1)[..., np.array(t) - 1] / t


def in_place(data, t):
    state = np.zeros(1)
    for time in t:
        state[0] = running(data, [time])[0]
        yield state


def test_every_form_of_a_curve_gives_the_losses_of_separate_fits():
    forms = {
        "array": running,
        "list": lambda data, t: list(running(data, t)),
        "generator": in_place,
        "by value": lambda data, t: dict(zip(t[::-1], running(data, t)[::-1], strict=True)),
        "series": lambda data, t: pd.Series(running(data, t), index=t)[::-1],
        "fields": lambda data, t: {"estimate": running(data, t), "df": 3},
        "table": lambda data, t: pd.DataFrame({"estimate": running(data, t)}),
        "formula": {
            "use": lambda data, twice: running(data, [k // 2 for k in twice]),
            "twice": "2*t",
        },
        "batched": batched(lambda data, t: running(data, t)),
        "batches": batched(lambda data, t: (running(data, [k])[:, 0] for k in t)),
        "from a step": lambda data, sums, t: sums / t,
    }
    steps = {"sums": lambda data, t: np.cumsum(data)[np.array(t) - 1]}
    result = run_dict(**CURVE, estimators=forms, steps=steps)
    for time in TIMES:
        alone = run_dict(
            grid={"n": [64]},
            estimators={"e": {"use": lambda data, k: running(data, [k])[0], "k": time}},
        )
        for name in forms:
            assert losses_of(result, name, t=time) == losses_of(alone), name


def test_one_fit_serves_all_values_and_a_loss_gets_one():
    calls = Calls()
    result = run_dict(
        **CURVE,
        estimators={"curve": lambda data, t: calls("fit") or running(data, t), "flat": np.mean},
        losses={"scaled": lambda estimate, theta, t: t * (estimate - theta) ** 2},
        replicates=1000,
    )
    assert calls["fit"] == 1000
    curve, flat = (rows for _, rows in result.risks.groupby("estimator"))
    assert (abs(curve.risk - 1) < 4 * curve.se).all()
    assert (flat.risk / flat.t).tolist() == pytest.approx([curve.risk.iloc[-1] / 64] * 3)
    assert result.rates.slope_se[1] < 1e-6, "all points of the flat one have the same noise"
    assert result.estimates("curve", t=16).shape == (1000, 5)
    assert result.replay(7, "curve", t=16) == losses_of(result, "curve", t=16)[7]


def test_the_slopes_error_is_the_closed_form():
    """Squared running means at s < t have the correlation s/t, and a relative variance of 2."""
    times, count = np.array([20, 25, 32, 40, 50, 64]), 20_000
    keys = CURVE | {"within": {"t": times.tolist()}}
    result = run_dict(
        **keys, estimators={"mean": batched(lambda data, t: running(data, t))}, replicates=count
    )
    weights = np.linalg.pinv(np.column_stack([np.log(times), np.ones(6)]))[0]
    covariance = 2 / count * np.minimum.outer(times, times) / np.maximum.outer(times, times)
    assert result.rates.slope_se[0] == pytest.approx(
        (weights @ covariance @ weights) ** 0.5, rel=0.03
    )


@pytest.mark.parametrize("summary", ["mean", "sd", "median"])
def test_a_paired_contrast_counts_only_the_replicates_that_both_have(summary):
    """The same losses, a quarter as many: the correlation is 1/2, and not 1."""
    estimators = {"all": np.mean, "few": {"use": np.mean, "override": {"replicates": 2000}}}
    result = run_dict(
        estimators=estimators,
        replicates=8000,
        grid={"n": [4]},
        summary=summary,
        loss="measures.bias",
    )
    a, b = result.risks.se
    assert result.comparisons.difference_se[0] == pytest.approx(
        (a * a + b * b - a * b) ** 0.5, rel=0.04
    )


def test_best_over_picks_from_a_path_with_one_fit_per_replicate():
    calls = Calls()

    def path(data, c):
        calls("fit")
        return [factor * data.mean() for factor in c]

    keys = {"grid": {"n": [1, 3]}, "within": {"c": [0.25, 0.5, 0.75, 1]}, "replicates": 600}
    best = {"best": {"use": path, "best_over": "c"}}
    result = run_dict(**keys, estimators=best | {"plain": np.mean})
    assert "c" not in result.risks
    assert result.risks.tuning.tolist() == ["c=0.5", "", "c=0.75", ""]  # n/(n + 1) is the best.
    assert calls["fit"] <= 2 * 2 * 600
    both = run_dict(**keys, estimators=best | {"path": path})
    assert losses_of(both, "best", n=3, c=1) == losses_of(both, "path", n=3, c=0.75)
    assert both.replay(3, "best", n=3, c=1) == losses_of(result, "best", n=3)[3]
    named = run_dict(
        **keys, estimators=best, loss=lambda estimate, theta, c: (c - 0.75) ** 2 + estimate / 1e3
    )
    assert set(named.risks.tuning) == {"c=0.75"}


def test_each_value_has_its_own_worst_case():
    result = run_dict(
        theta={"use": lambda mu: mu, "worst_over": {"mu": {"between": [0, 2]}}},
        within={"guess": [0.2, 1.9]},
        estimators={"e": lambda data, guess: [g + data.mean() / 100 for g in guess]},
        grid={"n": [4]},
    )
    assert result.risks.theta.tolist() == ["mu=2", "mu=0"]


def test_values_that_stop_at_their_own_precision_share_their_fits():
    calls = Calls()

    def powers(data, t):
        calls("fit")
        return [1 + abs(data[0] - 1) ** k for k in t]

    keys = {"within": {"t": [0.5, 0.75, 1]}, "grid": {"n": [1]}, "replicates": {"precision": 0.03}}
    risks = run_dict(**keys, estimators={"e": {"use": powers, "keep": False}}).risks
    assert risks.replicates.is_monotonic_increasing
    assert risks.replicates.min() < risks.replicates.max() == calls["fit"]


def test_two_axes_with_labels_and_where():
    result = run_dict(
        grid={"n": [4, 16]},
        within={"t": [2, 4, 16], "shift": {"levels": {"none": 0, "one": 1}}},
        where="t <= n",
        estimators={
            "flat": lambda data, t, shift: [1 + k + s + 0 * data[0] for k in t for s in shift],
            "nested": lambda data, shift, t: np.add.outer(t, shift) + 1,
            "one axis": lambda data, shift: np.add(shift, 1),
        },
        loss="measures.bias",
    )
    risks = result.risks
    assert len(risks) == 3 * 2 * (2 + 3)
    assert (
        risks.risk == risks.t * (risks.estimator != "one axis") + (risks["shift"] == "one")
    ).all()


@pytest.mark.parametrize("of_losses", [False, True])
def test_a_shortcut_and_an_exact_risk_give_the_whole_curve(of_losses):
    def model(theta, rng, n):
        return theta + rng.standard_normal(n)

    def fit(data, t):
        return running(data, t)

    @shortcut(model=model, estimator=fit, loss=squared_error if of_losses else None)
    def walk(theta, n, t):
        def draw(rng, size):
            sums = np.cumsum(rng.normal(0, np.diff(t, prepend=0) ** 0.5, (size, len(t))), axis=1)
            return (sums / t) ** 2 if of_losses else theta + sums / t

        return Sampler(draw, len(t))

    exact_risk(model=model, estimator=fit, loss=squared_error)(lambda theta, n, t: 1 / np.array(t))
    result = run_dict(**CURVE, model=model, estimators={"e": fit}, replicates=8000, rate="1/t")
    assert set(result.risks.path) == {"shortcut"}
    assert result.risks.exact.tolist() == [1 / t for t in TIMES]
    assert result.checks.passed.tolist() == [True, True]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"estimators": {"e": lambda data, t: data[:2]}},
            "estimators.e.*gave 2 estimates.*3 values of t",
        ),
        ({"estimators": {"e": lambda data, t: data.mean()}}, "gave one estimate"),
        ({"estimators": {"e": lambda data, t: iter(int, 1)}}, "4 estimates or more"),
        ({"estimators": {"e": lambda data, t: {4: 1.0, 16: 1.0}}}, "no estimate for .* 64"),
        ({"estimators": {"e": batched(lambda data, t: running(data, t).T)}}, "axis after"),
        ({"model": lambda theta, rng, t: rng.normal(size=t)}, "config: model.*axis of the `grid`"),
        ({"variables": {"m": "2*t"}, "theta": lambda m: m}, "config: theta.*depends on 't'"),
        ({"grid": {"n": ["2*t"]}}, "grid.n.*cannot depend on 't'"),
        ({"within": {"n": [1]}}, "within.n.*axis of the grid too"),
        ({"estimators": {"e": {"use": running, "best_over": "c"}}}, "no `within` axis"),
        ({"estimators": {"e": {"use": np.mean, "best_over": "t"}}}, "does not name 't'"),
        (
            {"estimators": {"e": {"use": "sequence.hard_threshold", "threshold": "t"}}},
            "takes one number",
        ),
        (
            {"within": {"t": {"from": 1, "to": 3000, "points": 3000, "scale": "linear"}}},
            "limit of 2,000",
        ),
    ],
)
def test_bad_curves_are_refused(keys, message):
    with pytest.raises(StudyError, match=message):
        run_dict(**CURVE | {"estimators": {"e": running}} | keys)


def test_the_commands_take_curves_steps_and_estimands(project, capsys):
    project.define("""
        import os
        def sums(data): return np.cumsum(data)
        def curve(data, sums, t):
            if sums[0] > 5.6: os._exit(1)
            assert sums[0] < 5
            return {"mu": sums[np.array(t) - 1] / t}
    """)
    project.edit("study.yaml", "mine.py:mean", "mine.py:curve")
    project.edit(
        "study.yaml", "rate: 1/n", "within: {t: [2, 8]}\nsteps: {sums: mine.py:sums}\nestimands: mu"
    )
    result = project.run(jobs=2, set={"n": 16, "t": [2, 4, 8], "replicates": 300})
    raised, died = sorted(result.records.faults, key=lambda fault: "died" in fault.message)
    assert set(result.risks.failures) == {raised.count + died.count}
    assert result.estimates().estimate.isna().sum() == result.risks.failures.sum()
    assert main(["replay", *result.records.manifest["arguments"], *raised.replay]) == 1
    assert "assert sums[0] < 5" in capsys.readouterr().err
    project.edit("mine.py", "os._exit(1)", "pass")
    main(["plan", str(project.config)])
    assert "3 grid points and 6 risks" in (shown := capsys.readouterr().out)
    assert "step sums = mine.py:sums()" in shown
