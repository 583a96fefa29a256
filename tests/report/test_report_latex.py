"""The tables for a paper, held against pdflatex itself."""

import random
import re
import shutil
import subprocess

import pytest
from matplotlib._mathtext_data import tex2uni

from simstudy._report.latex_labels import FALLBACK_MACRO, latex_label
from simstudy._report.paper_tables import paper_files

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


@needs_pdflatex
def test_every_character_and_symbol_of_the_figures_compiles(tmp_path):
    codes = [*range(32, 0x500), *range(0x1E00, 0x2300), *range(0x1D400, 0x1D800, 7), 0x4E2D]
    labels = [f"a{chr(code)} {chr(code)}" for code in codes]
    labels += [f"$x_\\{name} \\{name} y$" for name in tex2uni]
    compiled(tmp_path, "\n\n".join([FALLBACK_MACRO, *map(latex_label, labels)]))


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
    boxed = latex.replace(r"\begin{tabular}", r"\sbox0{\begin{tabular}")
    boxed = boxed.replace(r"\end{tabular}", r"\end{tabular}}\typeout{width \the\wd0}")
    points = float(re.search(r"width ([\d.]+)pt", compiled(tmp_path, boxed))[1])
    assert points / 72.27 * 2.54 < 16.5
