import ast
import csv
import io
import math
import re
import shlex
import subprocess
import sys
from decimal import Decimal, localcontext
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy._core.records import Check, Fault, RateForms, TuningTrend
from simstudy._report import csv_tables
from simstudy._report.page import render
from simstudy._report.paper_tables import paper_files
from simstudy._report.rounding import rounded
from simstudy._report.terminal import as_text, print_results
from simstudy._report.typeset import formula_tex, is_valid_math, typeset

quick = settings(derandomize=True, deadline=None, max_examples=60)


@pytest.mark.parametrize(
    ("value", "se", "text"),
    [
        (900.4, 28.7, "900 ± 29"),
        (12345.6, 789.0, "(1.235 ± 0.079)e4"),
        (0.99996, 0.000996, "1.0000 ± 0.0010"),
        (-0.00001, 0.05, "0.000 ± 0.050"),
        (9.99999e-8, None, "1.000e-7"),
        (0.25, 1e-18, "0.2500"),
        (0.0, 0.0, "0"),
        (1e-300, 1.234e-302, "(1.000 ± 0.012)e-300"),
    ],
)
def test_a_number_is_rounded_by_its_error(value, se, text):
    assert str(rounded(value, se)) == text
    with localcontext(prec=2, rounding="ROUND_UP"):
        assert str(rounded(value, se)) == text


@quick
@given(st.floats(-9, 9), st.floats(1e-6, 9), st.integers(-290, 290))
def test_rounding_moves_a_value_by_at_most_a_twentieth_of_its_error(value, se, power):
    value, se = value * 10.0**power, se * 10.0**power
    number = rounded(value, se)
    read, error = (float(Decimal(x).scaleb(number.power)) for x in (number.digits, number.error))
    assert abs(read - value) <= 0.051 * se
    assert abs(error - se) <= 0.051 * se
    assert len(number.error.replace(".", "").lstrip("0")) == 2


@pytest.mark.parametrize(
    ("formula", "tex"),
    [
        ("log(n)/n", r"\log(n)/n"),
        ("(log(log(n))/log(n))^2", r"(\log\,\log\,n/\log\,n)^{2}"),
        ("log(n)^2", r"(\log\,n)^{2}"),
        ("1/(n*h)", r"1/(n\,h)"),
        ("a/b*c", r"(a/b)\,c"),
        ("a-(b+c)", "a-(b+c)"),
        ("(a+b)*2", r"(a+b)\cdot 2"),
        ("(-a)^2", "({-}a)^{2}"),
        ("sqrt(lambda*x0)", r"\sqrt{\lambda\,x_{0}}"),
        ("sample_size", r"\mathrm{sample\_size}"),
        ("1/n if s > 1 else 1", None),
        ("no formula!", None),
    ],
)
def test_formulas_keep_their_meaning_in_tex(formula, tex):
    assert formula_tex(formula) == tex


@quick
@given(
    st.recursive(
        st.sampled_from(["n", "sigma", "2", "1e-9", "too_few", "x0"]),
        lambda inner: (
            st.builds("({}){}({})".format, inner, st.sampled_from("+-*/^"), inner)
            | st.builds("{}({})".format, st.sampled_from(["log", "sqrt", "floor", "-"]), inner)
        ),
        max_leaves=4,
    )
)
def test_every_arithmetic_formula_can_be_drawn(formula):
    tex = formula_tex(formula)
    assert is_valid_math(tex) if tex else len(formula) > 80


@pytest.mark.parametrize(
    ("label", "marked"),
    [
        (r"mean $\bar X_n$", r"mean <\bar X_n>"),
        ("$5 or $10", "$5 or $10"),
        ("$n^$ and $n^2$", "$n^$ and <n^2>"),
        (r"$\input{file}$", r"$\input{file}$"),
        ("$5%$", "$5%$"),
    ],
)
def test_only_valid_mathematics_is_typeset(label, marked):
    assert typeset(label, str, "<{}>".format) == marked


def test_a_wide_table_is_split_and_loses_no_number(made_up):
    results = made_up({f"estimator_{k}": lambda n, k=k: (k + 1.5) / n for k in range(9)})
    text = as_text(results, None, width=80)
    assert max(map(len, text.splitlines())) <= 80
    assert all(str(rounded(row.risk, row.se)) in text for row in results.risks)


def test_a_wide_slope_table_keeps_each_slope_beside_its_verdict(made_up):
    settings = [{"smoothness": s, "noise": "exponential"} for s in (1, 2)]
    results = made_up({"a": lambda n, smoothness, noise: n**-smoothness}, settings=settings)
    slopes = as_text(results, None, width=80).partition("Log-log slopes")[2]
    assert max(map(len, slopes.splitlines())) <= 80
    assert slopes.count("95% interval") == 1
    assert re.search(r"\nsmoothness=2, noise=exponential\n  a +-2.000 .* matches\n", slopes)
    assert "smoothness=2" not in as_text(results, None, width=120)


@pytest.mark.parametrize(("expected", "is_told"), [("", True), ("matches", True), ("miss", False)])
def test_no_rates_are_suggested_for_a_control(made_up, expected, is_told):
    results = made_up({"a": lambda n: 1 / n})
    results.series[0].expected = expected
    results.forms = [RateForms(0, "n", "The data allow this.")]
    assert ("a: The data allow this." in as_text(results, None)) == is_told
    assert ("The data allow this." in render(results, {})) == is_told


def test_close_grid_values_stay_apart(made_up):
    text = as_text(made_up({"a": lambda n: 1.0}, ns=(1.00001, 1.00002, 1.00003)), None)
    assert "1.00002" in text
    assert "3.142 " in as_text(made_up({"a": lambda n: 1.0}, ns=(1, 2, math.pi)), None)


@pytest.mark.slow
def test_a_large_study_stays_short_and_shows_what_is_unexpected(made_up):
    results = made_up({"a": lambda n, s: 1 / n}, settings=[{"s": s} for s in range(5000)])
    results.series[4321].as_expected = False
    results.rates[4321].reason = "It bends."
    text = as_text(results, None)
    assert len(text.splitlines()) < 120
    assert "48 of 20,000 grid points" in text
    assert re.search(r"4321 .*NOT MET", text)
    assert "a (s=4321): It bends." in text
    assert "Not as expected: 1 of 5,000 verdicts. The verdict is matches for a (s=4321)." in text


def test_checks_faults_findings_and_reuse_are_told(made_up):
    results = made_up({"a": lambda n: 1 / n})
    results.checks = [
        Check("shortcut", "a", "loss", passed, f"Message {passed}.")
        for passed in (True, False, None)
    ]
    results.faults = [Fault("a", "Oops", "line 3\nValueError: oops", 1200, ["--theta=k=1, j=2"])]
    results.trends = [TuningTrend(0, "h", "n", [], sentence="The best h shrinks.")]
    results.warnings = {"overflow in exp": 7}
    results.manifest = {
        "arguments": ["my study.yaml", "--set=n=[1, 2]"],
        "losses_computed": 10,
        "losses_reused": 30,
        "simulated_because": {"the seed changed": 2},
        "outputs": ["risks.csv"],
    }
    text = as_text(results, Path("out"))
    assert "Message True" not in text
    for part in (
        *("1 check passed", "Message False.", "Message None.", "1,200 replicates", "line 3"),
        *("a: The best h shrinks.", "(7 times): overflow in exp"),
        *("reused 30: the seed changed for 2 risks", "Files in out:", "risks.csv"),
    ):
        assert part in text
    [command] = [line for line in text.splitlines() if "simstudy replay" in line]
    assert shlex.split(command)[2:] == ["my study.yaml", "--set=n=[1, 2]", "--theta=k=1, j=2"]


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "utf-8"])
def test_labels_stay_text_in_any_encoding(made_up, monkeypatch, encoding):
    stream = io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    monkeypatch.setattr(sys, "stdout", stream)
    print_results(made_up({"[red]θ\x1b[2J": lambda n: 1 / n}), None)
    text = stream.buffer.getvalue().decode(encoding)
    assert "\x1b" not in text
    assert "[red]" in text
    assert ("0.1000 +/- 0.0020" if encoding == "ascii" else "0.1000 ± 0.0020") in text


def test_the_terminal_needs_no_heavy_library():
    code = "import sys, simstudy._report.terminal; print({'pandas', 'matplotlib'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_report_imports_no_other_stage():
    for path in Path(csv_tables.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom):
                assert not re.match(r"simstudy\.(config|engine|analysis)", node.module), path


def test_csv_keeps_full_precision_and_runs_no_formula(made_up):
    results = made_up({"=1+1": lambda n: -1 / (3 * n)}, rate="")
    [row, *_] = csv.DictReader(io.StringIO(csv_tables.as_csv(csv_tables.risks_table(results))))
    assert (row["estimator"], float(row["risk"]), row["exact"]) == ("'=1+1", -1 / 30, "")


def test_exactly_the_labels_that_pandas_loses_are_warned_of():
    labels = ["None", "NA", "null", "nan", "N/A", "<NA>", "none", "na", "-nan", "OLS"]
    read = pd.read_csv(io.StringIO(csv_tables.as_csv((["a", "b"], [[x, 1] for x in labels]))))
    warned = [repr(x) in csv_tables.vanishing_labels_warning([x, 1]) for x in labels]
    assert warned == read.a.isna().tolist() == [True] * 6 + [False] * 4


def test_digits_line_up_beside_marks_and_wide_characters(made_up):
    results = made_up({"均值:smile:": lambda n: 1.0}, ns=(1, 10), rate="")
    results.risks[0].path, results.risks[0].se = "exact", 0.0
    table = [" n    均值:smile:", "--  --------------", " 1          1.000*", "10  1.000 ± 0.020"]
    assert "\n".join(table) in as_text(results, None)


def test_paper_tables_escape_labels_and_mark_computed_values(made_up):
    results = made_up({r"a_b & 5% \x |β| $\hat\theta$": lambda n: 1 / n})
    results.risks[-1].path, results.risks[-1].se = "exact", 0.0
    files = paper_files(results)
    latex, markdown = files["risks.tex"], files["risks.md"]
    assert r"a\_b \& 5\% \textbackslash{}x \textbar{}$\beta$\textbar{} $\hat\theta$" in latex
    assert r"$1000$ & $(1.00 \pm 0.02) \cdot 10^{-3}$ \\" in latex
    assert r"$1.00 \cdot 10^{-4}$\rlap{*}" in latex
    assert "computed, not simulated" in latex
    rows = [line for line in markdown.splitlines() if line.startswith("|")]
    assert [len(re.findall(r"(?<!\\)\|", row)) for row in rows] == [3] * 6
    assert "$-1.000$ & $[-1.020, -0.980]$" in files["rates.tex"]
    assert "verdict" in files["rates.tex"]
    assert "expected" not in files["rates.tex"] + files["rates.md"]


def test_a_grid_value_keeps_its_digits_before_the_point_and_those_that_tell_it_apart(made_up):
    def shown(*values):
        text = as_text(made_up({"a": lambda n: 1 / n}, ns=values, rate=""), None)
        return [line.split()[0] for line in text.splitlines() if "±" in line][1:]

    assert shown(2 / 3, 12345.678) == ["0.6667", "12346"]
    assert shown(1.000012345, 1.000023456) == ["1.00001", "1.00002"]
