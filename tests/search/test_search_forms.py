"""Which rate? Known risks with 1% of noise, as 20,000 squared normal errors have."""

from dataclasses import replace

import numpy as np
import pytest
from numpy import log

from simstudy._analysis.forms import rate_forms
from simstudy._analysis.series import Observed
from simstudy._analysis.verdicts import judge
from simstudy._core.findings import Estimate
from simstudy._core.records import Rate
from simstudy._core.study import Theory
from simstudy.config.formula import parse
from tests.support import run_dict

WIDE = 2 ** np.linspace(16, 40, 13)


def observe(rate, n=WIDE, *, noise=0.01, seed=0, term="n", along=None, failures=0):
    risks = rate(n) * (1 + noise * np.random.default_rng(seed).standard_normal(len(n)))
    return [
        Observed("", Estimate(risk, noise * risk, 20_000, failures), Theory({term: x}, {}))
        for risk, x in zip(risks, n if along is None else along, strict=True)
    ]


def forms(*args, **options):
    return rate_forms(0, observe(*args, **options))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rate", "form", "has_log"),
    [
        (lambda n: log(n) / n, "n^(-1) * log(n)", True),
        (lambda n: (log(n) / n) ** (2 / 3), "n^(-2/3) * log(n)^(2/3)", True),
        (lambda n: log(n) ** -2, "log(n)^(-2)", True),
        (lambda n: 1 / n, "n^(-1)", False),
        (lambda n: 1 / (n - 21), "n^(-1)", False),
        (lambda n: n**-0.8 - 0.5 / n, "n^(-4/5)", False),
        (lambda n: n**-0.8 + 3 / n, "n^(-4/5)", False),
        (lambda n: 0.95 + 0 * n, "1", False),
    ],
)
def test_the_form_is_found(rate, form, has_log):
    found = [each for seed in range(20) if (each := forms(rate, seed=seed))]
    assert sum(each.allowed[0] == form for each in found) >= 16
    assert any(each.log_factor is has_log for each in found)
    assert not has_log or sum(bool(each.log_factor) for each in found) >= 14
    assert not any(each.log_factor is (not has_log) for each in found)


def test_an_exponent_that_is_no_simple_fraction_is_given_as_it_is():
    assert forms(lambda n: n**-0.646, noise=0.002).allowed == ["n^(-0.646)"]


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize("rate", [lambda n: 1 / (n - 21), lambda n: 1 / n + 1000 / n**2])
def test_a_lower_order_term_is_not_taken_for_a_logarithm(rate, noise):
    found = forms(rate, 2 ** np.linspace(6, 20, 11), noise=noise)
    assert found.allowed == ["n^(-1)"]
    assert not found.log_factor


@pytest.mark.slow
@pytest.mark.parametrize(
    "rate",
    [
        lambda n: n**-0.746,
        lambda n: 1 / n + 300 / n**2,
        lambda n: n**-0.8 - 0.5 / n,
        lambda n: (log(n) / n) ** 0.5,
        lambda n: np.exp(-n / 300) + 1 / n,
    ],
)
def test_each_suggestion_would_be_told_that_it_matches(rate):
    named = 0
    for seed in range(12):
        points = observe(rate, np.geomspace(50, 1e5, 7), noise=0.03, seed=seed)
        if found := rate_forms(0, points):
            assert found.log_factor is None or all(
                ("log" in form) == found.log_factor for form in found.allowed
            )
        for form in found.allowed if found else ():
            claimed = [
                replace(p, theory=replace(p.theory, rate=parse(form)(p.theory.along)))
                for p in points
            ]
            assert judge(claimed, Rate({}, "", "", ""))[0].verdict == "matches"
            named += 1
    assert named or rate(50.0) > 0.8  # Nothing need be said of the exponential transient.


def test_a_miss_gets_suggestions_unless_it_is_a_control():
    first = {"use": lambda data: data[0]}
    estimators = {"surprise": first, "control": first | {"expect": "slower"}}
    grid = {"n": [4, 16, 64, 256, 1024]}
    results = run_dict(estimators=estimators, grid=grid, rate="1/n", replicates=2000).records
    assert [(each.series, each.allowed) for each in results.forms] == [(0, ["1"])]


def test_forms_are_formulas_along_a_small_variable_or_a_logarithm():
    [form, *_] = forms(lambda s: s**2 * log(1 / s), 1 / WIDE, noise=0, term="sigma").allowed
    assert parse(form)({"sigma": 0.01}) == pytest.approx(1e-4 * log(100))
    along_log = forms(lambda n: log(n) / n, term="log(n)", along=log(WIDE))
    assert along_log.allowed[0] == "n^(-1) * log(n)"


def test_no_form_is_named_without_grounds():
    assert forms(lambda n: 1 / n, failures=1) is None
    assert forms(lambda n: 1 / n, WIDE[:3]) is None
    assert forms(lambda n: 1 / n, WIDE[:5], noise=0.25) is None
    across_one = forms(lambda n: 1 / n, np.geomspace(0.1, 1000, 9))
    assert (across_one.allowed, across_one.log_factor) == (["n^(-1)"], None)
