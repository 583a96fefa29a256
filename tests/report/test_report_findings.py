"""What the page and the terminal say of a run is true: the banner, the names and the tables."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import simstudy
from simstudy._report.detail_tables import detail_table, failure_table
from simstudy._report.outcome import outcome_of
from simstudy._report.page import render
from simstudy._report.prose_formulas import with_formulas
from simstudy._report.terminal import as_text
from simstudy._report.typeset import is_valid_math
from simstudy._report.verdict_lists import verdicts_of
from tests.support import run_dict

EXAMPLES = Path(__file__).parents[2] / "examples"


def judged(made_up, *verdicts):
    """Results with a series for each pair of a verdict and what was expected."""
    results = made_up({f"e{k}": lambda n: 1 / n for k in range(len(verdicts))})
    for series, (verdict, expected) in zip(results.series, verdicts, strict=True):
        series.verdict, series.expected = verdict, expected
    return results


@pytest.mark.parametrize(
    ("verdicts", "tone", "words"),
    [
        ([("matches", "matches"), ("slower", "miss")], "good", "1 match and 1 miss."),
        ([("holds", "holds"), ("inconclusive", "any")], "good", "holds and 1 inconclusive."),
        ([("slower", "slower")], "neutral", "1 miss. No estimator was shown to meet the rate."),
        ([("slower", "any")], "neutral", "No estimator was shown"),
        ([("", "")], "neutral", "judges no claim"),
    ],
)
def test_the_banner_is_green_only_if_an_estimator_meets_the_rate(made_up, verdicts, tone, words):
    results = judged(made_up, *verdicts)
    assert words in " ".join(as_text(results, None).split())
    assert f'class="outcome {tone}"' in render(results, [])


def test_a_part_of_a_study_does_not_speak_for_its_claim(made_up):
    results = judged(made_up, ("matches", "matches"))
    results.manifest = {"only": ["e0"], "arguments": ["x.yaml", "--set=rate=1/n", "--only=e0"]}
    outcome = outcome_of(results)
    assert (outcome.tone, outcome.text.endswith("Only e0 was run.")) == ("neutral", True)
    assert "This run changes the config: rate=1/n." in render(results, [])


def test_a_curve_is_no_estimator_and_an_expected_miss_is_not_called_a_control(made_up):
    results = judged(made_up, ("slower", "slower"), ("matches", "matches"))
    results.series[1].is_curve = True
    page, text = render(results, []), as_text(results, None)
    assert outcome_of(results).tone == "neutral"
    assert "<b>e1 (curve)</b> follows the rate" in page
    assert re.search(r"estimator or curve .*\n.*\ne0 .*\ne1 \(curve\) ", text)
    assert "control" not in page + text


@pytest.mark.slow
def test_the_banner_names_the_intervals_that_are_off_their_level(tmp_path):
    def records(noise, only):
        options = {"out": tmp_path, "jobs": 1, "progress": False, "report": False, "only": only}
        return simstudy.run(EXAMPLES / "intervals.yaml", set={"noise": noise}, **options).records

    # At n = 15, Wald's interval covers 93% of normal samples, and Student's 95%.
    found = records(["normal", "lognormal"], ["student", "wald"])
    exact = records(["normal"], "student")
    assert outcome_of(found).tone == "neutral"
    words = "off its nominal 0.95 for wald (2 settings) and student (1 setting)."
    assert words in outcome_of(found).text
    assert as_text(found, None).count("†") == 3 + 1  # With the note on the mark.
    assert "No coverage is clearly off" in outcome_of(exact).text


def test_settings_with_one_verdict_share_a_sentence(made_up):
    results = made_up({"a": lambda n, s, p: 1 / n}, settings=[{"s": s, "p": 2} for s in range(30)])
    for series in results.series[3:6]:
        series.verdict, series.as_expected = "slower", False
    verdicts, total = verdicts_of(results)
    assert [(each.tone, each.where) for each in verdicts] == [
        ("good", "at 27 of 30 settings"),
        ("bad", "at p=2, s=3, 4 and 5"),
    ]
    assert total == 2


def test_failures_are_tabled_by_setting_once_for_all_losses_and_within_values():
    def curve(data, t, n):
        return [data[:k].mean() for k in t] if n > 16 or data[0] < 2 else 1 / 0

    result = run_dict(
        within={"t": [2, 4]},
        estimators={"curve": curve, "mean": lambda data: data.mean()},
        losses={"squared": "squared_error", "absolute": "absolute_error"},
    )
    [fault] = result.records.faults
    table = failure_table(result.records, 100)
    assert [table.header, *[list(map(str, row)) for row in table.rows]] == [
        ["n", "curve"],
        ["16", f"{fault.count} of 200"],
    ]
    assert f"16  {fault.count} of 200" in as_text(result.records, None)
    assert "loss" not in detail_table(result.records, 100).header


def test_the_numbers_of_a_measure_have_the_same_decimals(made_up):
    results = made_up({"a": lambda n: {1: 0.0013, 2: -1.24, 3: 1.0}[n]}, ns=(1, 2, 3), rate="")
    for row, se in zip(results.risks, (0.008, 0.5, 0.0), strict=True):
        row.se = se
    assert "1   0.001 ± 0.008\n2  -1.240 ± 0.500\n3   1.000 ± 0.000" in as_text(results, None)


@pytest.mark.parametrize(
    ("claim", "marked"),
    [
        ("at rate n^(-8s/(1+4s)) below s", "at rate <n^{{-}8s/(1+4s)}> below <s>"),
        ("is sigma sqrt(s log(p/s) / n).", r"is <\sigma\,\sqrt{s\,\log(p/s)/n}>."),
        ("has a 1/n risk (of order k^2)", "has a <1/n> risk (of order <k^{2}>)"),
        ("if 1/2 < a <= 1, tr(H^-2)/t", r"if <1/2<a\leq 1>, <\mathrm{tr}(H^{{-}2})/t>"),
        ("up to n = 1e12, or min(n, p)", r"up to <n=10^{12}>, or <\min(n,p)>"),
        ("2^n^2, n^-1/2 and n^2n", "2^n^2, n^-1/2 and n^2n"),
        ("3*10^5 as h -> 0", r"<3\cdot 10^{5}> as <h\to 0>"),
        ("n/2e5", r"<n/2\mathrm{e}5>"),
        ("and/or w/o I/O, 24/7, km/h, *a*, my_name", "and/or w/o I/O, 24/7, km/h, *a*, my_name"),
        ("sqrt(n)-consistent, n^(1/2, e^log(n)", "sqrt(n)-consistent, n^(1/2, e^log(n)"),
        ("$n^2$ and 1/n", "$n^2$ and 1/n"),
    ],
)
def test_a_claims_formulas_are_typeset_and_its_words_are_not(claim, marked):
    assert "".join(f"<{tex}>" if tex else text for text, tex in with_formulas(claim)) == marked


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.sampled_from([*"an2^/*-()|'_,.<é{\\    ", "log", "sqrt", "the"]), max_size=14))
def test_no_claim_loses_a_character_or_stops_the_page(parts):
    pieces = with_formulas(claim := "".join(parts))
    assert "".join(text for text, _ in pieces) == " ".join(claim.split())
    assert all(is_valid_math(tex) for _, tex in pieces if tex)
