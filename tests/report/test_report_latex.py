"""The tables for a paper, held against pdflatex itself."""

import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib._mathtext_data import tex2uni
from scipy import stats

from simstudy import Result
from simstudy._report.latex_labels import FALLBACK_MACRO, latex_label
from simstudy._report.paper_tables import paper_files
from simstudy._report.rounding import NumberFormat
from tests.report.designs import designs, factorial, layouts

pytestmark = pytest.mark.filterwarnings("error")
needs_pdflatex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")

LABELS = {
    "√n rule": r"$\surd$n rule",
    "s ≤ 2": r"s $\leq$ 2",
    "λΓ": r"$\lambda$$\Gamma$",
    "L∞": r"L$\infty$",
    "n−1": "n$-$1",
    "ϵ-net": r"$\epsilon$-net",
    "Cramér θ̂ ℝ²": r"Cram\'{e}r $\hat{\theta }$ $\mathbb{R}$${}^{2}$",
    "Ж": r"\CharOr{Ж}{[U+0416]}",
    r"$\mathscr{F}$": r"$\mathcal{F}$",
    r"$45\degree$": r"$45{}^\circ$",
    r"$x \coloneq y$": "$x:=y$",
    r"$\mathbfit{x}$": r"$\boldsymbol{x}$",
    r"$x_\hat a$": r"$x_{\hat a}$",
    r"$\text{a_b if }c$": r"$\text{a\_b if }c$",
    r"$\mathbb{1}\not\in\mathbb{R}$": r"$\mathbf{1}\not\in\mathbb{R}$",
    r"$a\hspace{1}b$": r"\$a\textbackslash{}hspace\{1\}b\$",
}


def compiled(folder, body):
    start = r"\documentclass{article}\usepackage{booktabs,amsmath,amssymb}\begin{document}"
    (folder / "paper.tex").write_text(f"{start}\n{body}\n\\end{{document}}", encoding="utf-8")
    line = ["pdflatex", "-no-shell-escape", "-draftmode", "-interaction=nonstopmode", "paper"]
    done = subprocess.run(line, cwd=folder, capture_output=True, text=True, errors="replace")
    assert re.findall(r"^!.*\n.*\n.*", done.stdout, re.MULTILINE) == []
    assert done.returncode == 0
    return done.stdout


@pytest.mark.parametrize(("label", "latex"), LABELS.items())
def test_a_label_keeps_its_meaning(label, latex):
    assert latex_label(label) == latex


@needs_pdflatex
def test_labels_compile_in_cells_and_captions(made_up, tmp_path):
    results = made_up(dict.fromkeys(LABELS, lambda n: 1 / n))
    for each in (*results.risks, *results.series):
        each.loss = " ".join(LABELS)
    files = paper_files(results)
    compiled(tmp_path, r"\listoftables" + files["risks.tex"] + files["rates.tex"])


@pytest.mark.slow
@needs_pdflatex
def test_every_character_and_symbol_of_the_figures_compiles(tmp_path):
    codes = [*range(32, 0x500), *range(0x1E00, 0x2300), *range(0x1D400, 0x1D800, 7), 0x4E2D]
    labels = [f"a{chr(code)} {chr(code)}" for code in codes]
    labels += [f"$x_\\{name} \\{name} y$" for name in tex2uni]
    compiled(tmp_path, "\n\n".join([FALLBACK_MACRO, *map(latex_label, labels)]))


@pytest.mark.slow
@needs_pdflatex
def test_formulas_that_matplotlib_draws_compile(tmp_path):
    pieces = r"""x 2 ' ^ _ ^ _ {y} {} ² é ≤ ~ \, \" \% \| \alpha \degree \hat \widebar \sqrt{x} \log
        \sqrt[3]{x} \frac{a}{b} \left(x\right) \left\{x\middle|y\right. \mathbb{R} \rm \scr \sum
        \text{$_} \text{é^} \operatorname{E} \overset{a}{b} \boldsymbol{\mu} \dddot \AA""".split()  # noqa: SIM905
    draw = random.Random(0)
    labels = [f"${' '.join(draw.choices(pieces, k=draw.randint(1, 4)))}$" for _ in range(400)]
    written = [latex_label(label) for label in labels]
    assert sum(text.startswith("$") for text in written) > 150
    compiled(tmp_path, "\n\n".join([FALLBACK_MACRO, *written]))


@needs_pdflatex
def test_three_estimators_stay_side_by_side_beside_four_factors(made_up, tmp_path):
    setting = {"confounding": "strong", "misspec": "propensity", "effect": 0.3}
    risks = {name: lambda n, **_: -1.234e-4 for name in ("OR", "IPW", "AIPW")}
    latex = paper_files(made_up(risks, settings=[setting], rate=""))["risks.tex"]
    assert latex.count(r"\begin{tabular}") == 1
    assert sizes_in_cm(tmp_path, latex)[0][0] < 16.2


def table_of(results, **keys):
    return Result(results, Path()).latex(**keys)


def body_of(latex):
    """Return the rows of each tabular, as lists of cells."""
    parts = re.findall(r"\\midrule\n(.*?)\\(?:mid|bottom)rule", latex, re.DOTALL)
    lines = [line for part in parts for line in part.splitlines() if line.endswith(r"\\")]
    return [[cell.strip() for cell in line[:-2].split("&")] for line in lines]


def sizes_in_cm(folder, latex):
    """Return the width and the height of each tabular, as TeX sets it."""
    boxed = latex.replace(r"\begin{tabular}", r"\sbox0{\begin{tabular}[b]")
    boxed = boxed.replace(r"\end{tabular}", r"\end{tabular}}\typeout{size \the\wd0 \space\the\ht0}")
    boxed = boxed.replace(r"\end{table}", r"\end{table}\clearpage")
    found = re.findall(r"size ([\d.]+)pt ?([\d.]+)pt", compiled(folder, boxed))
    return [[float(points) / 72.27 * 2.54 for points in size] for size in found]


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.data())
def test_any_layout_of_any_design_holds_every_risk_once(data):
    results = data.draw(designs())
    latex = table_of(results, **data.draw(layouts(results, ["rows", "columns"])))
    found = re.findall(r"\$(1\d\d\d)(?:\.0)?[ $]", latex)
    assert sorted(map(float, found)) == [row.risk for row in results.risks]


def test_a_named_layout_has_each_risk_in_its_row_and_column():
    results = factorial({"n": [20, 50], "noise": ["t3", "normal"]}, "ab", ["bias", "mse"])
    latex = table_of(results, rows=["noise", "n"], columns=["estimator", "loss"], digits=2)
    risks = {(*r.point.values(), r.estimator, r.loss): r.risk for r in results.risks}
    assert body_of(latex) == [
        [
            noise * (n == 20),
            f"${n}$",
            *(
                rf"${risks[n, noise, e, loss]:.2f} \pm 0.50$"
                for e in "ab"
                for loss in ("bias", "mse")
            ),
        ]
        for noise in ("t3", "normal")
        for n in (20, 50)
    ]
    assert r"& \multicolumn{2}{c}{a} & \multicolumn{2}{c}{b} \\" in latex
    assert r"& bias & mse & bias & mse \\" in latex


@pytest.mark.slow
@needs_pdflatex
def test_tables_fit_a_page_and_keep_the_methods_together(tmp_path):
    scenarios = {"n": [20, 50], "noise": ["normal", "t3", "skewed"], "rho": [0, 0.3], "p": [1, 5]}
    methods, measures = ["OR", "IPW", "AIPW"], ["bias", "mse", "coverage", "length", "power"]
    studies = {
        1: factorial(scenarios, methods, measures, risk=lambda **_: 0.5),
        2: factorial(scenarios | {"p": [1, 2, 3, 4]}, methods, measures[:4]),
    }
    for most, results in studies.items():
        parts = (latex := table_of(results)).split(r"\begin{tabular}")[1:]
        assert len(parts) <= most
        assert all("& OR & IPW & AIPW" in part for part in parts)
        assert all(wide < 16.2 and high < 21 for wide, high in sizes_in_cm(tmp_path, latex))


@needs_pdflatex
def test_a_table_too_large_for_a_page_becomes_several(made_up, tmp_path):
    results = made_up(
        {f"e{k}": lambda n, k=k: (k + 1) / n**3 for k in range(9)}, ns=range(200, 280)
    )
    latex = table_of(results)
    assert latex.count(r"\pm 0") == len(results.risks)
    assert len(sizes := sizes_in_cm(tmp_path, latex)) == 4
    assert all(wide < 16.2 and high < 21 for wide, high in sizes)


@given(
    st.lists(st.tuples(st.floats(-12, 12), st.floats(-3, 0), st.sampled_from([-1, 1])), min_size=1)
)
@settings(deadline=None, derandomize=True, database=None)
def test_a_column_has_one_format_that_keeps_each_number_within_its_error(exponents):
    numbers = [(sign * 10**size, 10 ** (size + noise)) for size, noise, sign in exponents]
    written = [NumberFormat.suiting(numbers).write(*pair) for pair in numbers]
    assert len({(len(n.digits.partition(".")[2]), n.is_scientific) for n in written}) == 1
    for (value, se), number in zip(numbers, written, strict=True):
        assert float(f"{number.digits}e{number.power}") == pytest.approx(value, abs=0.6 * se, rel=0)
        assert float(number.error) > 0


def test_a_phase_diagram_is_one_table_with_its_curve_in_one_row():
    def risk(s, m, estimator, loss):
        return 0.5 if loss else 2.0 * s

    results = factorial({"s": range(10), "m": range(20)}, "ab", curves=["theory"], risk=risk)
    rows = body_of(table_of(results))
    assert len(rows) == 41
    assert rows[-1][:3] == ["curve", "theory", "any"]
    assert [float(cell.strip("$")) for cell in rows[-1][3:]] == list(range(0, 20, 2))


def test_failures_are_counted_for_each_setting():
    results = factorial({"n": [20, 50]}, "ab", ["bias", "mse"])
    for row in results.risks:
        row.failures = 7 * (row.estimator == "b" and row.point["n"] == 50)
    assert [row[-1] for row in body_of(table_of(results))] == ["$0$", "$7$"]
    assert "from 100 replicates" in table_of(results)
    results.risks[-1].failures, results.risks[-1].replicates = 9, 200
    latex = table_of(results, rows="n")
    assert body_of(latex)[1][-2:] == ["$7/100$", "$9/200$"]
    assert "failures of mse" in latex


def marked(loss, nominal, shares, name="effect", **keys):
    """Return the shares that get a dagger, of 1000 replicates each."""
    results = factorial({name: range(len(shares))}, "a", [loss])
    for row, share in zip(results.risks, shares, strict=True):
        row.risk, row.se, row.replicates, row.nominal = share, 0.007, 1000, nominal
    return [float(row[1][1:6]) for row in body_of(table_of(results, **keys)) if "dagger" in row[1]]


def test_a_coverage_is_marked_where_the_binomial_law_rules_its_level_out():
    shares = [k / 1000 for k in range(915, 980, 2)]
    low, high = stats.binom.interval(1 - 0.0027, 1000, 0.95)
    assert marked("coverage", 0.95, shares) == [
        s for s in shares if not low <= round(1000 * s) <= high
    ]
    assert marked("coverage", 0.95, shares, mark=False) == []


@pytest.mark.parametrize(
    ("loss", "shares", "keys", "sizes"),
    [
        ("rejection_rate", [0.1, 0.12, 0.9], {}, [0.1]),
        ("power", [0.05, 0.12, 0.9], {}, []),
        ("power", [0.1, 0.12, 0.3], {}, []),
        ("rejection_rate", [0.05, 0.12, 0.01], {}, [0.12, 0.01]),
        ("size", [0.05, 0.12, 0.9], {}, [0.12, 0.9]),
        ("rejection_rate", [0.9, 0.3, 0.8], {"mark": {"effect": 1}}, [0.3]),
    ],
)
def test_a_size_is_marked_and_a_power_is_not(loss, shares, keys, sizes):
    assert marked(loss, 0.05, shares, **keys) == sizes


def test_each_estimand_has_its_own_null_hypothesis():
    def rate(effect, estimand, **_):
        return 0.2 if (effect, estimand) == (0, "treatment") else 0.9

    results = factorial({"effect": [0, 1], "estimand": ["treatment", "age"]}, "a", risk=rate)
    for row in results.risks:
        row.nominal = 0.05
    assert ["dagger" in row[-1] for row in body_of(table_of(results))] == [True, *[False] * 3]


@pytest.mark.slow
@needs_pdflatex
def test_labels_compile_in_every_place_of_a_table(tmp_path):
    labels = [*LABELS, "[1]", "*a", "a & b_c % #", r"\input{x}", ""]
    results = factorial({"λ_max": labels, "n": [1, 2]}, labels[:-1:4], labels[1:-1:7], labels[2:3])
    results.title, results.risks[0].failures = " ".join(labels), 1
    plans = [{}, {"columns": "λ_max", "at": {"n": 1}}, {"columns": ["λ_max", "n"]}, {"rows": []}]
    tables = [table_of(results, **keys, errors="largest") for keys in plans]
    compiled(tmp_path, "".join(tables).replace(r"\end{table}", r"\end{table}\clearpage"))
