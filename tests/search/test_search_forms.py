"""Which rate? Known risks with 1% of noise, as 20,000 squared normal errors have."""

import re

import numpy as np
import pytest
from numpy import log

from simstudy._analysis.forms import rate_forms
from simstudy._analysis.verdicts import Observed
from simstudy._core.findings import Estimate
from simstudy._core.study import Theory
from simstudy.config.formula import parse

WIDE = 2 ** np.linspace(16, 40, 13)


def forms(rate, n=WIDE, *, noise=0.01, seed=0, term="n", along=None, failures=0):
    risks = rate(n) * (1 + noise * np.random.default_rng(seed).standard_normal(len(n)))
    points = [
        Observed("", Estimate(risk, noise * risk, 20_000, failures), Theory({term: x}, {}))
        for risk, x in zip(risks, n if along is None else along, strict=True)
    ]
    return rate_forms(0, points)


@pytest.mark.parametrize(
    ("rate", "form", "has_log"),
    [
        (lambda n: log(n) / n, "n^(-1) * log(n)", True),
        (lambda n: (log(n) / n) ** (2 / 3), "n^(-2/3) * log(n)^(2/3)", True),
        (lambda n: log(n) ** -2, "log(n)^(-2)", True),
        (lambda n: 1 / n, "n^(-1)", False),
        (lambda n: 1 / (n - 21), "n^(-1)", False),
        (lambda n: n**-0.8 - 0.5 / n, "n^(-4/5)", False),
        (lambda n: n**-0.8 + 3 / n, "n^(-4/5)", None),
        (lambda n: 0.95 + 0 * n, "1", False),
    ],
)
def test_the_form_is_found(rate, form, has_log):
    found = [forms(rate, seed=seed) for seed in range(40)]
    assert sum(each.log_factor is has_log and each.allowed[:1] == [form] for each in found) >= 36
    assert has_log or not any(each.log_factor for each in found)


def test_the_interval_for_b_covers():
    found = [forms(lambda n: log(n) ** 0.7 / n, seed=seed) for seed in range(300)]
    covered = np.mean([each.log_power_low <= 0.7 <= each.log_power_high for each in found])
    assert covered == pytest.approx(0.95, abs=3 * np.sqrt(0.95 * 0.05 / 300))


@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_lower_order_term_fools_the_plain_interval_only(noise):
    found = forms(lambda n: 1 / (n - 21), 2 ** np.linspace(6, 16, 11), noise=noise)
    assert found.log_power_high < -0.25
    assert not found.log_factor
    assert found.allowed[0] == "n^(-1)"


def test_the_advice_on_a_short_grid_settles_the_question():
    short = 2 ** np.linspace(8, 20, 7)
    found = forms(lambda n: 1 / n, short, noise=0.03)
    assert found.log_factor is None
    advice = re.search(r"take (\d+) times the replicates, .* n = (1e\d+)", found.sentence)
    for n, noise in [
        (short, 0.03 / int(advice[1]) ** 0.5),
        (np.geomspace(short[0], float(advice[2]), 7), 0.03),
    ]:
        again = [forms(lambda n: 1 / n, n, noise=noise, seed=seed) for seed in range(30)]
        assert sum(each.log_factor is False for each in again) >= 24


def test_forms_are_formulas_along_a_small_variable_or_a_logarithm():
    [form, *_] = forms(lambda s: s**2 * log(1 / s), 1 / WIDE, noise=0, term="sigma").allowed
    assert parse(form)({"sigma": 0.01}) == pytest.approx(1e-4 * log(100))
    along_log = forms(lambda n: log(n) / n, term="log(n)", along=log(WIDE))
    assert along_log.allowed[0] == "n^(-1) * log(n)"


def test_no_form_is_named_without_grounds():
    assert forms(lambda n: 1 / n, failures=1) is None
    for n in (WIDE[:4], np.geomspace(0.1, 100, 9)):
        found = forms(lambda n: 1 / n, n)
        assert (found.allowed, found.log_factor) == ([], None)
