"""Searches on risks whose optimum is known in closed form."""

import math

import numpy as np
import pytest

import simstudy
from simstudy._cli.main import main
from simstudy._engine import rounds

pytestmark = pytest.mark.slow

SOURCE = """
import numpy as np
import simstudy

def truth(shape, x=0.0, y=0.0, z=0.0, kind="plain"):
    bump = lambda at, width: np.exp(-(((x - at) / width) ** 2))
    shapes = {
        "tiny": lambda: 1 + 4 * bump(3e-9, 2e-9) if x else 0.5,
        "near_end": lambda: 1 + bump(0.996, 0.003),
        "two_peaks": lambda: 1 + bump(0.25, 0.2) + 1.3 * bump(0.72, 0.03),
        "cliff": lambda: 1 + (x > 1234) * (1234 / x) ** 4,
        "negative": lambda: -2 - (x + 0.3) ** 2,
        "rising": lambda: 1 + x,
        "flat": lambda: 1,
        "ridge": lambda: 1 + np.exp(-300 * (x - 0.7 * y - 0.1) ** 2 - 2 * (y - 0.62) ** 2),
        "bowl": lambda: 3 - (x - 0.3) ** 2 - np.log(y / 50) ** 2 / 9 - (z - 7) ** 2 / 99,
    }
    return float(shapes[shape]()) * (1.1 if kind == "harder" else 1)

def position(x):
    return float(x)

@simstudy.batched
def observe(theta, rng, size):
    return theta * rng.uniform(0.9, 1.1, size)

@simstudy.batched
def normal(theta, rng, size):
    return theta + rng.standard_normal(size)

@simstudy.batched
def rare(theta, rng, size):
    return 0.5 + rng.random(size) if theta == 0 else 150.0 * (rng.random(size) < 0.02)

@simstudy.batched
def same(data):
    return data

@simstudy.batched
def affine(data, a, b=0.0):
    return a * data + b

@simstudy.batched
def fussy(data, theta, a=1.0, least=0.0, most=np.inf):
    if a < least or theta > most:
        raise ValueError("out of my range")
    return a * data

def brittle(data, a):
    if a < 2 and data > 3.5:
        raise ValueError("a rare slip")
    return (a > 2) * 10 + data

@simstudy.batched
def value(estimate, theta):
    return estimate

@simstudy.batched
def known(data):
    return data

@simstudy.exact_risk(model=observe, estimator=known, loss=value)
def known_risk(theta):
    if theta > 1.5:
        raise simstudy.NotApplicable("too high")
    return theta
"""
UNIT = {"between": [0, 1]}


@pytest.fixture(scope="module")
def code(tmp_path_factory):
    path = tmp_path_factory.mktemp("search") / "landscapes.py"
    path.write_text(SOURCE)
    return path


def run(config, **options):
    return simstudy.run(config, **{"jobs": 1, "progress": False, "report": False} | options).records


def landscape(code, shape, estimator="same", **axes):
    return {
        "replicates": 500,
        "grid": {"n": [1]},
        "theta": {"use": f"{code}:truth", "shape": shape, "worst_over": axes},
        "model": f"{code}:observe",
        "estimators": {"it": f"{code}:{estimator}"},
        "loss": f"{code}:value",
    }


def normal_mean(code, estimator, thetas, replicates=2000):
    return {
        "replicates": replicates,
        "grid": {"n": [1]},
        "theta": {"use": f"{code}:position", "worst_over": {"x": thetas}},
        "model": f"{code}:normal",
        "estimators": {"it": estimator | {"use": f"{code}:{estimator['use']}"}},
        "loss": "squared_error",
    }


def chosen(results, kind="theta"):
    [values] = [each.values for each in results.candidates if each.chosen and each.kind == kind]
    return values


def true_risk(shape, values):
    scope = {}
    exec(SOURCE[: SOURCE.index("def position")], scope)
    return scope["truth"](shape, **values)


WHOLE = {"between": [1, 1e6], "whole": True, "scale": "log"}


@pytest.mark.parametrize(
    ("shape", "axes", "supremum"),
    [
        ("tiny", {"x": UNIT}, 5),
        ("tiny", {"x": {"between": [-3, 2]}}, 5),
        ("near_end", {"x": UNIT}, 2),
        ("two_peaks", {"x": UNIT}, 2.304),
        ("cliff", {"x": WHOLE}, 1 + (1234 / 1235) ** 4),
        ("cliff", {"x": {"between": [1, 1e5]}}, 2),
        ("negative", {"x": {"between": [-1, 1]}}, -2),
        ("ridge", {"x": UNIT, "y": UNIT}, 2),
        ("two_peaks", {"kind": ["plain", "harder"], "x": UNIT}, 1.1 * 2.304),
        (
            "bowl",
            {"x": UNIT, "y": {"between": [1, 1e4], "scale": "log"}}
            | {"z": {"between": [0, 40], "whole": True}},
            3,
        ),
    ],
)
def test_the_search_reaches_the_supremum(code, shape, axes, supremum):
    results = run(landscape(code, shape, **axes))
    assert true_risk(shape, chosen(results)) == pytest.approx(supremum, rel=0.003)
    assert not any("edge" in note for note in results.notes)
    assert sum("lower estimate" in note for note in results.notes) == 1


def test_blocks_compete_and_exact_risks_mix_with_simulated_ones(code):
    config = landscape(code, "two_peaks", "known", x=UNIT)
    config["theta"] = [{"use": f"{code}:truth", "shape": "rising", "x": 1.2}, config["theta"]]
    results = run(config)
    assert chosen(results)["x"] == pytest.approx(0.72, abs=0.003)
    assert {each.replicates for each in results.candidates} == {0, 500}


def test_an_edge_is_pointed_out_once_unless_the_risk_is_flat(code):
    config = landscape(code, "rising", x=UNIT) | {"grid": {"n": [1, 2, 3]}}
    [note] = [note for note in run(config).notes if "edge" in note]
    assert "x=1" in note
    assert "2 more points" in note
    assert not any("edge" in note for note in run(landscape(code, "flat", x=UNIT)).notes)


def test_the_reported_risk_is_not_the_pilots(code):
    results = run(landscape(code, "rising", x=UNIT))
    [pilot], [row] = [each for each in results.candidates if each.chosen], results.risks
    assert pilot.replicates == row.replicates
    assert pilot.risk != row.risk
    assert row.risk == pytest.approx(2, abs=4 * row.se)


def test_a_worst_case_of_rare_losses_survives_the_pilot(code):
    # Its risk is 3 against 1, but a third of all seeds show no loss in the first 50 replicates.
    config = normal_mean(code, {"use": "same"}, [0, 1])
    config |= {"model": f"{code}:rare", "loss": f"{code}:value", "grid": {"n": list(range(1, 31))}}
    assert {row.theta for row in run(config).risks} == {"x=1"}


@pytest.mark.parametrize("summary", ["mean", "root", "sd"])
def test_the_pilot_drops_by_paired_errors(code, summary):
    # A gap of 1% is far under the unpaired error, and only common random numbers resolve it.
    config = normal_mean(code, {"use": "same"}, [1, 1.01], replicates=8000)
    loss = {"use": f"{code}:value", "override": {"summary": summary}}
    config |= {"model": f"{code}:observe", "loss": loss}
    results = run(config)
    assert chosen(results) == {"x": 1.01}
    assert {each.replicates for each in results.candidates} == {500}


def test_two_tunings_follow_the_kink_of_a_worst_case(code):
    # On [0, 3], the best affine rule has risk r^2 / (1 + r^2) with the half-width r = 1.5.
    tuned = {"use": "affine", "best_over": {"a": UNIT, "b": {"between": [0, 2]}}}
    best = chosen(run(normal_mean(code, tuned, [0, 3], replicates=8000)), "tuning")
    a, b = best["a"], best["b"]
    assert a**2 + max(b**2, (b - 3 * (1 - a)) ** 2) == pytest.approx(2.25 / 3.25, rel=0.03)


def test_a_failing_tuning_is_noted_and_never_chosen(code):
    tuned = {"use": "fussy", "least": 0.7, "best_over": {"a": UNIT}}
    results = run(normal_mean(code, tuned, [0, 1], replicates=500))
    assert 0.7 <= chosen(results, "tuning")["a"] < 0.72  # Unconstrained, it would be 0.5.
    assert not results.faults
    assert sum("out of my range" in note for note in results.notes) == 1


def test_a_tuning_that_was_dropped_returns_if_the_leaders_fail_late(code):
    # The two good tunings stay tied until both fail, about once in 4,000 replicates.
    tuned = {"use": "brittle", "best_over": {"a": [0, 1, 3]}}
    results = run(normal_mean(code, tuned, [0], replicates=40_000))
    assert results.risks[0].tuning == "a=3"
    assert not results.faults


def test_an_endless_scan_is_refused(code):
    with pytest.raises(simstudy.StudyError, match="over the limit of 100,000"):
        run(landscape(code, "flat", x=UNIT, y=UNIT, z=list(range(2000))))


@pytest.mark.parametrize("tuning", [{}, {"best_over": {"a": [0.5, 1]}}])
def test_a_theta_at_which_the_estimator_fails_surfaces(code, tuning):
    results = run(normal_mean(code, {"use": "fussy", "most": 0.9} | tuning, UNIT, replicates=500))
    assert "out of my range" in results.faults[0].message
    assert not results.as_expected


def test_a_nested_search_keeps_its_bits_on_workers_after_a_stop_and_on_a_rerun(
    code, tmp_path, monkeypatch
):
    config = normal_mean(code, {"use": "affine", "best_over": {"a": UNIT}}, UNIT, replicates=1000)
    count, one_round = [0, math.inf], rounds.Engine.round

    def counted(engine):
        count[0] += 1
        if count[0] > count[1]:
            raise KeyboardInterrupt
        return one_round(engine)

    monkeypatch.setattr(rounds.Engine, "round", counted)
    whole = run(config)
    assert count[0] < 100
    assert chosen(whole, "tuning")["a"] == pytest.approx(0.5, abs=0.08)
    count[:] = 0, count[0] // 2
    with pytest.raises(KeyboardInterrupt):
        run(config, out=tmp_path)
    count[1] = math.inf
    resumed, again = run(config, out=tmp_path, jobs=2), run(config, out=tmp_path)
    assert resumed.manifest["losses_reused"] > 0 == again.manifest["losses_computed"]
    for other in (resumed, again):
        assert other.candidates == whole.candidates
        assert other.risks[0].risk == whole.risks[0].risk


def test_a_searched_label_replays_its_replicate(tmp_path, capsys):
    changes = {"n": [1e12], "replicates": 500}
    result = simstudy.run("hodges", out=tmp_path, set=changes, only="hodges", jobs=1, report=False)
    options = ["--set=n=[1e12]", "--estimator=hodges", "--replicate=7"]
    assert main(["replay", "hodges", *options, f"--theta={result.risks.theta[0]}"]) == 0
    assert float(capsys.readouterr().out.split()[-1]) == result.losses().value[7]


def test_hodges_misses_by_simulation_alone(tmp_path):
    changes = {"seed": 3, "estimators.hodges.expect": "any"}  # A control gets no suggestions.
    results = run("hodges", out=tmp_path, exact=False, only="hodges", set=changes)
    assert results.rates[0].verdict == "slower"
    assert results.forms[0].allowed[0] == "n^(-1/2)"
    assert not results.forms[0].log_factor
    # At the finest point the risk climbs to nearly the squared threshold before it falls.
    assert results.risks[-1].risk == pytest.approx(1e-6, rel=0.02)


def test_the_best_cutoff_and_its_exponent():
    positions, cutoffs = ({**WHOLE, "between": [1, last]} for last in (4000, 2000))
    sigmas = np.array([1e-2, 1e-3, 1e-4])
    config = {
        "replicates": 200,
        "variables": {"s": 1, "M": 1, "length": 4001},
        "grid": {"sigma": sigmas.tolist()},
        "theta": {"use": "sequence.sobolev_spike", "worst_over": {"position": positions}},
        "model": "sequence.gaussian",
        "estimators": {"it": {"use": "sequence.projection", "best_over": {"cutoff": cutoffs}}},
        "loss": "sequence.squared_distance",
    }
    results = run(config)
    kept = np.arange(1, 2001)[:, None]
    minimax = (sigmas**2 * kept + (kept + 1.0) ** -2).min(axis=0)
    assert [row.exact for row in results.risks] == pytest.approx(minimax, rel=0.003)
    [trend] = results.trends
    assert trend.exponent == pytest.approx(-2 / 3, abs=0.03)
    line = np.exp(trend.intercept) * sigmas**trend.exponent
    assert trend.values == pytest.approx(line, rel=0.05)
