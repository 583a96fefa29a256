"""Users' own shortcuts and exact risks, and the checks that hold them to the full data."""

import numpy as np
import pytest

from simstudy import StudyError
from tests.support import losses_of

DECLARED = """
import simstudy
from simstudy.losses import squared_error

@simstudy.shortcut(model=observe, estimator=mean)
def draw_mean(theta, *, n, sigma):
    if n < 10:
        raise simstudy.NotApplicable("n is small")
    return simstudy.Sampler(lambda rng, size: theta + sigma / n**0.5 * rng.standard_normal(size))

@simstudy.exact_risk(model=observe, estimator=mean, loss=squared_error)
def risk_of_mean(theta, *, n, sigma):
    return sigma**2 / n
"""


@pytest.fixture
def study(project):
    project.define(DECLARED)
    project.edit("study.yaml", "replicates: 200", "replicates: 5000")
    return project


def passed(result):
    return {check.kind: check.passed for check in result.records.checks}


@pytest.mark.slow
def test_a_shortcut_is_taken_where_it_applies_and_checked(study):
    result = study.run(set={"n": "[4, 1e2, 1e6, 1e12]"}, jobs=2)
    assert list(result.risks.path) == ["full", "shortcut", "shortcut", "shortcut"]
    assert list(result.risks.exact) == [4 / n for n in result.risks.n]
    assert passed(result) == {"exact risk": True, "shortcut": True}
    assert result.as_expected


@pytest.mark.slow
def test_the_size_of_the_check_does_not_depend_on_the_clock(study):
    study.define(
        """
import os, time
_mean = mean
def mean(data):
    time.sleep(float(os.environ["DELAY"]))
    return _mean(data)
"""
        + DECLARED
    )
    texts = []
    for delay in ("0", "0.002"):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("DELAY", delay)
            texts.append([*study.run(out=delay).records.checks])
    assert texts[0] == texts[1]


def test_no_shortcuts_draws_the_full_data(study):
    assert set(study.run(shortcuts=False).risks.path) == {"full"}


def test_a_shortcut_that_gives_estimates_serves_any_loss(study):
    risks = study.run(set={"loss": "absolute_error"}).risks
    assert set(risks.path) == {"shortcut"}
    assert risks.exact.isna().all()
    assert (abs(risks.risk - 2 * np.sqrt(2 / np.pi / risks.n)) < 4 * risks.se).all()


def test_a_wrong_shortcut_is_caught_and_gets_no_verdict(study):
    study.edit("mine.py", "theta + sigma / n", "theta + 1.2 * sigma / n")
    result = study.run(exact=False)
    assert passed(result) == {"shortcut": False}
    assert list(result.rates.verdict) == ["inconclusive"]
    assert (study.cli(), study.cli("--strict")) == (0, 1)


def test_a_wrong_exact_risk_is_caught(study):
    study.edit("mine.py", "return sigma**2 / n", "return sigma**2 / (n - 3)")
    assert passed(study.run()) == {"exact risk": False, "shortcut": True}


@pytest.mark.slow
def test_right_ones_raise_no_false_alarm_among_many_points(study):
    result = study.run(set={"mu": list(range(300)), "replicates": 256})
    assert all(passed(result).values())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("edit", "changes"),
    [
        (("sigma=1.0):", "sigma=1.0, df=0):"), {"model.df": 3}),
        (("def mean(data):", "def mean(data, sigma):"), {"estimators.mean.sigma": 5}),
        (("def truth(mu):", "def truth(mu, rng):"), {}),
        (("np", "np"), {"summary": "median"}),
    ],
    ids=["an argument it ignores", "arguments that disagree", "a prior", "a quantile"],
)
def test_they_step_aside(study, edit, changes):
    study.edit("mine.py", *edit)
    risks = study.run(set=changes).risks
    assert set(risks.path) == {"full"}
    assert risks.exact.isna().all()


def test_a_declaration_does_not_outlive_its_file(study):
    assert set(study.run().risks.path) == {"shortcut"}
    study.edit("mine.py", "@simstudy.shortcut", "# @simstudy.shortcut")
    assert set(study.run().risks.path) == {"full"}


def test_beyond_simulate_the_exact_risk_is_marked_as_such(study):
    result = study.run(set={"simulate": "n < 100"})
    assert list(result.risks.path) == ["shortcut", "shortcut", "exact"]
    assert (result.risks.risk[2], result.risks.replicates[2]) == (4 / 256, 0)
    assert list(result.rates.evidence) == ["mixed"]
    with pytest.raises(StudyError, match="none is known"):
        study.run(set={"simulate": "n < 100", "loss": "absolute_error"})


def test_replicates_that_share_a_draw_get_their_error_from_the_groups(project):
    project.define("""
        import simstudy

        @simstudy.shortcut(model=observe, estimator=mean)
        def shared(theta, *, n, sigma):
            def draw(rng, size):
                return np.full(size, theta + sigma / n**0.5 * rng.standard_normal())
            return simstudy.Sampler(draw, group=20)
    """)
    result = project.run(set={"n": 16, "replicates": 400})
    means = np.reshape(losses_of(result), (20, 20)).mean(axis=1)
    assert result.risks.se[0] == pytest.approx(means.std(ddof=1) / np.sqrt(20))
    assert set(project.run(set={"replicates": 199}).risks.path) == {"full"}
    project.define(DECLARED)
    assert set(project.run(set={"replicates": 199}).risks.path) == {"shortcut"}


@pytest.mark.parametrize("declared", ["", "@simstudy.data_size(lambda theta, n: n)\n"])
def test_a_replicate_that_cannot_fit_in_memory_is_refused(project, declared):
    project.edit("mine.py", "def observe", f"import simstudy\n{declared}def observe")
    with pytest.raises(StudyError, match=r"study.yaml:9.*memory"):
        project.run(set={"n": "[10, 1e15]"})


def test_a_curve_is_judged_like_an_exact_risk(project):
    project.define("\ndef root(n):\n    return n**-0.5\n")
    result = project.run(set={"curves": "{root: {use: mine.py:root, expect: slower}}"}, only="root")
    assert list(result.risks.risk) == [1 / 4, 1 / 8, 1 / 16]
    assert (*result.rates.verdict, *result.rates.evidence) == ("slower", "exact")


def test_a_shortcut_is_checked_at_the_small_end_whichever_way_the_rate_runs(study):
    result = study.run(set={"n": "[1e12, 1e6, 100]", "rate": "n"}, exact=False)
    assert passed(result) == {"shortcut": True}
