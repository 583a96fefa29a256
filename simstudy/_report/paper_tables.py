"""The risks and the slopes as Markdown and as booktabs LaTeX."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import partial

from simstudy._core.records import RunRecords, Values
from simstudy._report import tables
from simstudy._report.answer_tables import law_table
from simstudy._report.latex_labels import FALLBACK_MACRO, latex_label
from simstudy._report.paging import LARGEST_ERROR, Heading, PaperTable, TypeSize, paged
from simstudy._report.results_table import MOST_ROWS, results_table
from simstudy._report.rounding import Number
from simstudy._report.tables import MathText, Numeric, holds_numbers
from simstudy._report.typeset import formula_tex, typeset


def paper_files(results: RunRecords, keys: Values | None = None) -> dict[str, str]:
    """Return the text of `risks` or `solutions`, `rates` and `laws`, each as `.md` and `.tex`.

    `keys` takes the place of the config's `table`.
    """
    main = "solutions" if results.solved else "risks"
    found = {main: results_table(results, results.table if keys is None else keys)}
    if laws := law_table(results, MOST_ROWS):
        found["laws"] = PaperTable.of(laws)
    if slopes := tables.slope_table(results, MOST_ROWS):
        # What was expected is the config's business, not a reader's.
        columns = len(slopes.header) - (slopes.header[-1] == "expected")
        found["rates"] = PaperTable.of(slopes.part(range(columns)))
    files: dict[str, str] = {}
    for name, table in found.items():
        table.notes = [results.partial] * bool(results.partial) + table.notes
        files |= {f"{name}.md": as_markdown(table), f"{name}.tex": as_latex(table)}
    return files


def as_markdown(table: PaperTable) -> str:
    """Markdown has one row of headings."""
    lines = [[": ".join(map(_markdown, own)) for own in table.headings]]
    lines.append(
        ["--:" if holds_numbers(table.rows, i) else ":--" for i in range(len(table.headings))]
    )
    lines += [list(map(_markdown, row)) for row in table.rows]
    if table.largest_errors:
        keys = [LARGEST_ERROR, *[""] * table.keys][: table.keys]
        lines.append([*keys, *map(_markdown, table.largest_errors)])
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return (
        "\n\n".join([f"**{_markdown(table.caption)}**", body, *map(_markdown, table.notes)]) + "\n"
    )


def _markdown(cell: Heading) -> str:
    if isinstance(cell, tuple):
        return " = ".join(map(_markdown, cell))
    # An underscore inside a word is no markup.
    escape = partial(re.sub, r"[\\`*\[\]<>|$~&]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>")
    if isinstance(cell, Numeric):
        return cell
    return typeset(str(cell), escape, lambda tex: f"${_bracketless(tex)}$")


def _bracketless(tex: str) -> str:
    """Spell out what a reader of Markdown without mathematics would take for a cell or a tag."""
    names = {r"\|": r"\Vert ", "|": r"\vert ", "<": r"\lt ", ">": r"\gt ", "](": "] ("}
    return re.sub(r"\\\||[|<>]|\]\(", lambda found: names[found[0]], tex).strip()


def as_latex(table: PaperTable) -> str:
    parts, size = paged(table)
    body = "\n".join(_float(part, size) for part in parts)
    macro = f"{FALLBACK_MACRO}\n" * (r"\CharOr" in body)
    return f"% Needs \\usepackage{{booktabs, amsmath, amssymb}}.\n{macro}{body}"


def _float(table: PaperTable, size: TypeSize) -> str:
    columns = "".join(
        "r" if holds_numbers(table.rows, i) else "l" for i in range(len(table.headings))
    )
    lines = [
        r"\begin{table}",
        rf"\centering\{size.command}\setlength{{\tabcolsep}}{{{size.gap}pt}}",
        rf"\caption{{{_latex(table.caption)}}}\smallskip",
        rf"\begin{{tabular}}{{{columns}}}",
        *(r"\toprule", *_headings(table), r"\midrule", *_body(table), r"\bottomrule"),
        r"\end{tabular}",
        *(rf"\par\smallskip{{\footnotesize {_latex(note)}}}" for note in table.notes),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _line(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _headings(table: PaperTable) -> Iterator[str]:
    for level in range(table.depth - 1):
        runs = table.spans(level)
        spans = (
            rf"\multicolumn{{{len(run)}}}{{c}}{{{_latex(table.headings[run[0]][level])}}}"
            for run in runs
        )
        yield _line([*[""] * table.keys, *spans])
        yield " ".join(rf"\cmidrule(lr){{{run[0] + 1}-{run[-1] + 1}}}" for run in runs)
    yield _line(_latex(own[-1]) for own in table.headings)


def _body(table: PaperTable) -> Iterator[str]:
    """The value that a block of rows shares stands in its first row."""
    for index, row in enumerate(table.rows):
        if index in table.breaks:
            yield r"\addlinespace"
        repeats = bool(table.breaks) and index > 0 and index not in table.breaks
        yield _line(map(_latex, ["", *row[1:]] if repeats else row))
    if table.largest_errors:
        name = [rf"\multicolumn{{{table.keys}}}{{l}}{{{LARGEST_ERROR}}}"] * bool(table.keys)
        yield from (r"\midrule", _line([*name, *map(_latex, table.largest_errors)]))


def _latex(cell: Heading) -> str:
    if isinstance(cell, tuple):
        return " = ".join(map(_latex, cell))
    if isinstance(cell, Number):
        text = rf"{cell.digits} \pm {cell.error}" if cell.error else cell.digits
        if cell.power or cell.is_scientific:
            factor = rf"({text}) \cdot " if cell.error else "" if text == "1" else rf"{text} \cdot "
            text = f"{factor}10^{{{cell.power}}}"
        mark = re.sub(r"(!?)†", r"$^{\1\\dagger}$", cell.mark)
        return f"${text}$" + f"\\rlap{{{mark}}}" * bool(mark)
    if isinstance(cell, Numeric):
        return "$" + cell.replace(" [", r"\ [") + "$"
    if isinstance(cell, MathText) and (tex := formula_tex(cell)):
        return f"${tex}$"
    return latex_label(cell)
