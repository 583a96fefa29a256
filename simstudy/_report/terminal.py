"""The results of a run as plain text."""

from __future__ import annotations

import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from rich.cells import cell_len

from simstudy._core.lists import grouped
from simstudy._core.records import RunRecords
from simstudy._report import command_lines, tables, wording
from simstudy._report.answer_tables import law_table
from simstudy._report.detail_tables import failure_table
from simstudy._report.outcome import outcome_of
from simstudy._report.risk_tables import risk_tables
from simstudy._report.tables import Table, TableCell, holds_numbers
from simstudy._report.wording import counted, printable

_MOST_POINTS = 48
_MOST_SERIES = 40
_MOST_MESSAGES = 20
_IN_ASCII = {"±": "+/-", "×": "x", "÷": "/", "†": "#"}


def print_results(results: RunRecords, folder: Path | None) -> None:
    width = min(max(shutil.get_terminal_size((100, 24)).columns, 60), 140)
    say(as_text(results, folder, width))


def say(text: str) -> None:
    """Print text, whatever the encoding of the standard output."""
    print(_encodable(text), flush=True)


def as_text(results: RunRecords, folder: Path | None, width: int = 100) -> str:
    """The verdicts come late, so that they are what stays on the screen."""
    slopes = tables.slope_table(results, _MOST_SERIES)
    failures, laws = failure_table(results, _MOST_POINTS), law_table(results, _MOST_POINTS)
    findings = [f"{name}: {sentence}" for name, sentence in wording.findings(results)]
    advice, command = command_lines.settling(results, folder, Path.cwd())
    blocks = [
        _wrapped([results.title or results.name, results.claim], width),
        *(_table(table, width) for table in risk_tables(results, _MOST_POINTS)),
        _table(laws, width) if laws else [],
        _table(slopes, width, fold=True) if slopes else [],
        _wrapped(_reasons(results), width),
        _wrapped(_at_most(findings, "findings"), width),
        _wrapped(_remarks(results), width),
        _table(failures, width) if failures else [],
        *_faults(results, width),
        _wrapped(_at_most([f"UNSOUND: {alarm}" for alarm in results.alarms], "of them"), width),
        _wrapped([outcome_of(results).text, wording.reuse(results), results.checked], width)
        + _files(results, folder, width),
        [advice, f"  {printable(command)}"] if command else [],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _encodable(text: str) -> str:
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    for sign, plain in _IN_ASCII.items():
        if not sign.encode(encoding, "ignore"):
            text = text.replace(sign, plain)
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _wrapped(paragraphs: Sequence[str], width: int) -> list[str]:
    wrapper = textwrap.TextWrapper(
        width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    return [line for text in paragraphs for line in wrapper.wrap(printable(" ".join(text.split())))]


def _table(table: Table, width: int, *, fold: bool = False) -> list[str]:
    """With `fold`, as many leading keys become headings as it takes to keep each row whole."""
    cells = zip(table.header, *table.rows, strict=True)
    columns = [_column(own, holds_numbers(table.rows, index)) for index, own in enumerate(cells)]
    widths = [len(rule) for _, rule, *_ in columns]
    needed = [sum(w + 2 for w in widths[k:]) - 2 * (k == 0) for k in range(table.keys + 1)]
    if fold and needed[0] > width and tables.LIMIT in table.header:  # The sentences say it too.
        kept = [index for index, name in enumerate(table.header) if name != tables.LIMIT]
        return _table(table.part(kept), width, fold=True)
    folded = next((k for k, room in enumerate(needed) if fold and room <= width), 0)
    headings = [", ".join(map("{}={}".format, table.header[:folded], row)) for row in table.rows]
    lines = _wrapped([table.caption], width)
    for block in [range(folded, len(widths))] if folded else table.blocks(widths, width):
        aligned = map("  ".join, zip(*(columns[index] for index in block), strict=True))
        header, rule, *rows = ("  " * bool(folded) + line.rstrip() for line in aligned)
        lines += [header, rule]
        for heading, group in groupby(zip(headings, rows, strict=True), key=itemgetter(0)):
            lines += _wrapped([heading], width) + [row for _, row in group]
        lines.append("")
    return lines[:-1] + _wrapped(table.notes, width)


def _column(cells: Sequence[TableCell], is_numeric: bool) -> list[str]:
    """Return the header, a rule and the cells, all of one width. A mark hangs beside the digits."""
    marks = [len(getattr(cell, "mark", "")) for cell in cells]
    longest = max(marks)
    texts = [
        _encodable(printable(str(cell))) + " " * (longest - mark)
        for cell, mark in zip(cells, marks, strict=True)
    ]
    width = max(map(cell_len, texts))
    texts.insert(1, "-" * width)
    spaced = ((" " * (width - cell_len(text)), text) for text in texts)
    return [space + text if is_numeric else text + space for space, text in spaced]


def _at_most(messages: Sequence[str], things: str) -> list[str]:
    more = len(messages) - _MOST_MESSAGES
    return [*messages[:_MOST_MESSAGES], *[f"... and {more:,} more {things}."] * (more > 0)]


def _reasons(results: RunRecords) -> list[str]:
    with_loss = wording.has_several_losses(results)
    by_reason = grouped(
        (" ".join(reasons), wording.series_name(series, with_loss))
        for series in sorted(wording.claims(results), key=lambda series: series.as_expected)
        if (reasons := wording.reasons(results, series))
    )
    sentences = [
        ", ".join(names[:3]) + f" and {len(names) - 3:,} more" * (len(names) > 3) + f": {reason}"
        for reason, names in by_reason.items()
    ]
    return _at_most(sentences, "verdicts, which are in rates.csv")


def _remarks(results: RunRecords) -> list[str]:
    with_loss = wording.has_several_losses(results)
    lines = [wording.passed_checks(results)]
    for passed, heading in ((False, "FAILED check"), (None, "Check not made")):
        messages = [
            f"{heading}, {wording.check_name(check, with_loss)}: {check.message}"
            for check in results.checks
            if check.passed is passed
        ]
        lines += _at_most(messages, "such checks")
    warnings = [f"Warning ({counted(n, 'time')}): {text}" for text, n in results.warnings.items()]
    return [*lines, *(f"Note: {note}" for note in results.notes), *_at_most(warnings, "warnings")]


def _faults(results: RunRecords, width: int) -> Iterator[list[str]]:
    for fault in results.faults[:_MOST_MESSAGES]:
        heading = f"{'Allowed' if fault.is_allowed else 'ERROR'}: {wording.failed(fault)}:"
        details = (fault.traceback or fault.message).expandtabs(4).split("\n")
        lines = _wrapped([heading], width) + [f"  {printable(line)}" for line in details]
        if command := command_lines.replaying(results, fault, Path.cwd()):
            lines += ["To run the first of them again:", f"  {printable(command)}"]
        yield lines
    if (more := len(results.faults) - _MOST_MESSAGES) > 0:
        yield [f"... and {counted(more, 'more distinct error')}."]


def _files(results: RunRecords, folder: Path | None, width: int) -> list[str]:
    if folder is None:
        return []
    names = " ".join(results.manifest.get("outputs", []))
    return [printable(f"Files in {folder}:"), *(f"  {line}" for line in _wrapped([names], width))]
