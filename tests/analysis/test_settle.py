"""`settle`, from the config to the verdict."""

import shlex

import numpy as np
import pytest

import simstudy
from simstudy import StudyError, fit_rates
from simstudy._cli.main import main
from simstudy.config.settle import further_values
from tests.support import run_dict

SIZES = [50, 200, 800, 3200, 12800]
IDENTITY = simstudy.batched(lambda data: data)


def run(risk, df=20, **keys):
    """The losses are the risk times a chi-square over its degrees of freedom."""

    @simstudy.batched
    def model(theta, rng, size, n):
        return theta + np.sqrt(risk(n) * rng.chisquare(df, size) / df)

    config = {"grid": {"n": SIZES}, "model": model, "estimators": {"own": IDENTITY}}
    return run_dict(**config | {"rate": "1/n", "replicates": 1000, "settle": True} | keys)


@pytest.mark.parametrize(("power", "verdict"), [(-1, "matches"), (-0.7, "slower")])
def test_steady_losses_are_decided_from_24_replicates(power, verdict):
    result = run(lambda n: n**power, df=200)
    assert result.rates.verdict.tolist() == [verdict]
    assert result.risks.replicates.tolist()[1:] == [24] * 4
    assert result.records.manifest["losses_computed"] == result.risks.replicates.sum()


def test_noisy_losses_get_more_replicates_and_the_verdict_of_their_table():
    result = run(lambda n: 1 / n, df=1)
    assert 24 < result.risks.replicates.iloc[-1] <= result.risks.replicates.max() <= 1000
    again = fit_rates(result.losses(), losses="value", along="n", rate="1/n")
    assert again.verdict_text.tolist() == result.rates.verdict_text.tolist()


@pytest.mark.slow
def test_the_grid_grows_while_lower_order_terms_are_at_work_and_no_further():
    def risk(n):
        return 1 / n + 5000 / n**2

    assert run(risk).rates.verdict_cause.tolist() == ["not yet asymptotic"]
    result = run(risk, settle={"up_to": 1e12})
    assert result.rates.verdict.tolist() == ["matches"]
    sizes = result.risks.n.tolist()
    assert sizes == [50 * 4**k for k in range(len(sizes))]
    assert SIZES[-1] < sizes[-1] < 1e10
    assert result.replay(3, n=sizes[-1]) == result.losses(n=sizes[-1]).value[3]


@pytest.mark.slow
def test_each_series_stops_by_itself_and_one_without_a_claim_gets_all_its_replicates():
    estimators = {
        "bent": simstudy.batched(lambda data, n: 1 + (data - 1) * (1 + 5000 / n) ** 0.5),
        "stuck": {"use": simstudy.batched(lambda data: data + 1), "expect": "slower"},
        "unclaimed": {"use": IDENTITY, "override": {"rate": "null"}},
    }
    result = run(lambda n: 1 / n, estimators=estimators, settle={"up_to": 1e9})
    assert result.as_expected
    by_label = result.risks.groupby("estimator")
    assert by_label.n.max()["bent"] > by_label.n.max()["stuck"] == SIZES[-1]
    assert by_label.replicates.min()["unclaimed"] == 1000
    assert result.figure().axes


def test_the_smallest_size_shows_a_rare_blunder():
    @simstudy.batched
    def model(theta, rng, size, n):
        return theta + np.where(rng.random(size) < 0.3 / n, 1, rng.uniform(1, 2, size) / n)

    for seed in range(5):
        result = run(None, model=model, rate="1/n^2", seed=seed)
        assert result.rates.verdict[0] != "matches"
        assert result.losses(n=50).value.max() == 1


def test_a_constant_gets_replicates_at_the_far_end():
    result = run(lambda n: 2 / n, df=100, constant={"value": 2, "tolerance": 0.03}, replicates=5000)
    assert result.as_expected
    assert result.risks.replicates.iloc[-1] > 2 * result.risks.replicates.iloc[-2]


def test_a_worst_case_is_chosen_by_a_pilot_of_at_least_100():
    theta = {"use": lambda mu: mu, "worst_over": {"mu": [0.0, 1.0]}}
    half = simstudy.batched(lambda data: data / 2)
    result = run(lambda n: 1 / n, theta=theta, estimators={"half": half})
    assert (set(result.risks.theta), result.rates.verdict[0]) == ({"mu=1"}, "slower")
    assert result.candidates.replicates.min() == 100


def test_the_points_of_a_curve_share_their_count():
    result = run_dict(
        grid={},
        within={"t": [4, 16, 64, 256, 1024]},
        model=lambda theta, rng: theta + rng.standard_normal(1024),
        estimators={"mean": lambda data, t: [data[:each].mean() for each in t]},
        rate="1/t",
        settle=True,
        replicates=4000,
    )
    [count] = set(result.risks.replicates)
    assert (result.rates.verdict[0], 24 < count < 4000) == ("matches", True)


@pytest.mark.slow
def test_an_inconclusive_run_ends_with_a_command_that_settles_it(project, capsys):
    project.edit("study.yaml", "replicates: 200", "replicates: 40")
    assert project.cli("--strict") == 1
    program, *command = shlex.split(capsys.readouterr().out.splitlines()[-1])
    assert program == "simstudy"
    assert main([*command, "--strict", "--jobs", "1", "--no-report"]) == 0
    assert "To settle" not in capsys.readouterr().out
    settled = simstudy.load(project.out)
    assert settled.records.manifest["losses_reused"] > 0

    changes = dict(word.split("=") for word in command if "=" in word)
    assert project.run(set=changes).records.manifest["losses_computed"] == 0
    assert project.run("fresh", set=changes, jobs=2).risks.equals(settled.risks)
    assert main(["plan", *command[1:-2]]) == 0
    assert "may add n = 1024, 4096" in capsys.readouterr().out


def test_further_points_obey_where_and_require_and_move_their_followers():
    keys = {"grid": {"n": SIZES, "p": "2*n"}, "settle": {"up_to": 1e9}}
    for limit in ("where", "require"):
        risks = run(lambda n: 1 / n + 5000 / n**2, **keys, **{limit: "n < 1e5"}).risks
        assert (risks.n.max(), risks.p.max()) == (51200, 102400)


@pytest.mark.parametrize(
    ("values", "up_to", "further"),
    [
        ([10, 100], 1e4, [1000, 10000]),
        ([64, 16], 600, [256, 600]),
        ([0.1, 0.01], 1e-4, [1e-3, 1e-4]),
        ([10, 100], 110, []),
        ([10, 100], 50, []),
        ([2, 4], 2.0**34, [4**k for k in range(2, 18)]),
    ],
)
def test_an_axis_goes_on_by_its_last_ratio(values, up_to, further):
    assert further_values(up_to, values) == further


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"rate": "null"}, "no estimator has a `rate`"),
        ({"settle": 1e6}, "as in {up_to: 1e6}"),
        ({"settle": {"upto": 1e6}}, "Did you mean 'up_to'"),
        ({"settle": {"up_to": 100}}, "reaches n = 12800 already"),
        ({"settle": {"up_to": "10*n"}}, "cannot depend on 'n'"),
        ({"grid": {"n": SIZES, "d": [1, 2]}, "along": "n/d"}, "there is d and n"),
        ({"grid": {}, "cases": [{"n": 10}, {"n": 20}]}, "comes from `cases`"),
        ({"within": {"t": [1, 2, 3]}, "along": "t"}, "`within` axis"),
    ],
)
def test_what_cannot_be_settled_is_refused(keys, message):
    with pytest.raises(StudyError) as error:
        run(lambda n: 1 / n, **{"settle": {"up_to": 1e6}} | keys)
    assert message in str(error.value)
