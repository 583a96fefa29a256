"""The risks and the slopes as Markdown and as booktabs LaTeX."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial

from simstudy._core.records import RunRecords
from simstudy._report import tables
from simstudy._report.latex_labels import FALLBACK_MACRO, latex_label
from simstudy._report.rounding import Number
from simstudy._report.tables import MathText, Numeric, Table, TableCell
from simstudy._report.typeset import formula_tex, typeset

_MOST_ROWS = 400
_PAGE_ROWS, _PAGE_COLUMNS = 44, 92  # What 16 by 20 cm hold in \small type, in characters.
_TIGHT_COLUMNS = 122  # The same in \footnotesize, with half the space between columns.


def paper_files(results: RunRecords) -> dict[str, str]:
    """Return the text of `risks` and `rates`, each as `.md` and `.tex`."""
    slopes = tables.slope_table(results, _MOST_ROWS)
    if slopes and slopes.header[-1] == "expected":  # That is the config's business, not a reader's.
        slopes = slopes.part(range(len(slopes.header) - 1))
    groups = {"risks": tables.risk_tables(results, _MOST_ROWS), "rates": [slopes] if slopes else []}
    files = {}
    for name, group in groups.items():
        if group:
            files[f"{name}.md"] = "\n".join(map(as_markdown, group))
            body = "\n".join(map(as_latex, group))
            macro = f"{FALLBACK_MACRO}\n" * (r"\CharOr" in body)
            files[f"{name}.tex"] = (
                f"% Needs \\usepackage{{booktabs, amsmath, amssymb}}.\n{macro}{body}"
            )
    return files


def _lines(table: Table, write: Callable[[TableCell], str], gap: str) -> list[str]:
    rows: list[list[TableCell]] = [[*table.header], *table.rows]
    return [gap.join(map(write, row)) for row in rows]


def as_markdown(table: Table) -> str:
    header, *rows = _lines(table, _markdown, " | ")
    rule = " | ".join("--:" if table.is_numeric(i) else ":--" for i in range(len(table.header)))
    body = "\n".join(f"| {line} |" for line in [header, rule, *rows])
    return (
        "\n\n".join([f"**{_markdown(table.caption)}**", body, *map(_markdown, table.notes)]) + "\n"
    )


def _markdown(cell: TableCell) -> str:
    # An underscore inside a word is no markup.
    escape = partial(re.sub, r"[\\`*\[\]<>|$~&]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>")
    if isinstance(cell, Numeric):
        return cell
    return typeset(str(cell), escape, lambda tex: f"${_bracketless(tex)}$")


def _bracketless(tex: str) -> str:
    """Spell out what a reader of Markdown without mathematics would take for a cell or a tag."""
    names = {r"\|": r"\Vert ", "|": r"\vert ", "<": r"\lt ", ">": r"\gt ", "](": "] ("}
    return re.sub(r"\\\||[|<>]|\]\(", lambda found: names[found[0]], tex).strip()


def as_latex(table: Table) -> str:
    """A table too wide or too long for a page becomes several, unless smaller type saves it."""
    columns = zip(table.header, *table.rows, strict=True)
    widths = [
        max(len(str(cell)) + 3 * bool(getattr(cell, "power", 0)) for cell in c) for c in columns
    ]
    blocks = table.blocks(widths, _PAGE_COLUMNS)
    if is_tight := len(table.blocks(widths, _TIGHT_COLUMNS)) == 1 < len(blocks):
        blocks = [list(range(len(widths)))]
    parts = [
        table.part(block, slice(start, start + _PAGE_ROWS))
        for block in blocks
        for start in range(0, len(table.rows), _PAGE_ROWS)
    ]
    for part in parts[1:]:
        part.caption += " (continued)"
    return "\n".join(_float(part, is_tight) for part in parts)


def _float(table: Table, is_tight: bool) -> str:
    header, *rows = (rf"{line} \\" for line in _lines(table, _latex, " & "))
    columns = "".join("r" if table.is_numeric(i) else "l" for i in range(len(table.header)))
    notes = [rf"\par\smallskip{{\footnotesize {_latex(note)}}}" for note in table.notes]
    lines = [
        r"\begin{table}",
        r"\centering" + (r"\footnotesize\setlength{\tabcolsep}{3pt}" if is_tight else r"\small"),
        rf"\caption{{{_latex(table.caption)}}}",
        rf"\begin{{tabular}}{{{columns}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}",
        *notes,
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _latex(cell: TableCell) -> str:
    if isinstance(cell, Number):
        text = rf"{cell.digits} \pm {cell.error}" if cell.error else cell.digits
        if cell.power:
            factor = rf"({text}) \cdot " if cell.error else "" if text == "1" else rf"{text} \cdot "
            text = f"{factor}10^{{{cell.power}}}"
        return f"${text}$" + f"\\rlap{{{cell.mark}}}" * bool(cell.mark)
    if isinstance(cell, Numeric):
        return f"${cell}$"
    if isinstance(cell, MathText) and (tex := formula_tex(cell)):
        return f"${tex}$"
    return latex_label(cell)
