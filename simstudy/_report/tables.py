"""The tables that people read, in a form that the terminal, HTML, Markdown and LaTeX share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from simstudy._core.records import Rate, Risk, RiskSeries, RunRecords, Values
from simstudy._core.study import is_number, show
from simstudy._report.rounding import Number, decimals, rounded, shortened
from simstudy._report.wording import cut, has_several_losses, leading_series, series_name

LIMIT = "in the limit"
ESTIMATOR_OR_CURVE = "estimator or curve"
MOST_ESTIMATORS, MOST_LOSSES = 24, 12  # In a table of risks.

_MARKS = {
    "*": "computed, not simulated.",
    "!": "some replicates failed, and are left out.",
    "†": "clearly off the nominal level (binomial test at 0.27%).",
}


class MathText(str):
    """Text that may be typeset as mathematics."""


class Numeric(str):
    """Numbers that are already written out, such as an interval."""


TableCell = str | Number


@dataclass
class Table:
    """The first `keys` columns name a row. They are repeated when a wide table is split."""

    caption: str
    header: list[str]
    rows: list[list[TableCell]]
    keys: int
    notes: list[str] = field(default_factory=list)
    estimators: int = 0  # How many columns after the keys are each of one estimator.
    loss: str = ""  # If it is all of one.

    def blocks(self, widths: Sequence[int], room: int) -> list[list[int]]:
        """Split the columns into blocks that fit, so that no number is cut or wrapped."""
        blocks = [list(range(min(self.keys + 1, len(widths))))]
        for column in range(self.keys + 1, len(widths)):
            if sum(widths[each] + 2 for each in blocks[-1]) + widths[column] > room:
                blocks.append(list(range(self.keys)))
            blocks[-1].append(column)
        # A last column, such as `expected`, reads badly without the one before it.
        is_alone = len(blocks) > 1 and len(blocks[-1]) == self.keys + 1 < len(blocks[-2]) - 2
        if is_alone and sum(widths[each] + 2 for each in blocks[-1]) + widths[-2] <= room:
            blocks[-1].insert(self.keys, blocks[-2].pop())
        return blocks

    def part(self, columns: Sequence[int], rows: slice = slice(None)) -> Table:
        body = [[row[column] for column in columns] for row in self.rows[rows]]
        return replace(self, header=[self.header[column] for column in columns], rows=body)


def holds_numbers(rows: Iterable[Sequence[TableCell]], column: int) -> bool:
    return any(isinstance(row[column], Number | Numeric) for row in rows)


def marks_of(row: Risk, *, is_off_level: bool) -> str:
    return "!" * bool(row.failures) + "†" * is_off_level + "*" * (row.path == "exact")


def in_place_of_a_risk(row: Risk) -> str:
    return "failed" if row.failures else "none"


def distinct_bounds(bounds: Mapping[str, Mapping[Any, object]]) -> dict[str, str]:
    """Given each estimator's lower bounds by grid point, head those that add to the earlier."""
    kept: list[str] = []
    for label, own in bounds.items():
        if own and not any(own.items() <= bounds[other].items() for other in kept):
            kept.append(label)
    return {label: "lower bound" + f" ({label})" * (len(kept) > 1) for label in kept}


def marks_explained(rows: Iterable[Iterable[TableCell]]) -> list[str]:
    used = {mark for row in rows for cell in row for mark in getattr(cell, "mark", "")}
    return [f"{mark} {meaning}" for mark, meaning in _MARKS.items() if mark in used]


def slope_table(results: RunRecords, most_series: int) -> Table | None:
    """Return a row per series and `along` term, and one for each sharp constant."""
    sloped = [
        series
        for series in results.series
        if not series.is_linear
        and any(
            results.rates[i].slope is not None or results.rates[i].verdict for i in series.terms
        )
    ]
    if not sloped:
        return None
    shown = leading_series(sloped, most_series)
    names = [name for name in results.variables if any(name in s.setting for s in shown)]
    with_loss = has_several_losses(results)
    kind = ESTIMATOR_OR_CURVE if any(series.is_curve for series in shown) else "estimator"
    keys = [*map(MathText, names), kind, *["loss"] * with_loss, "along"]
    rows = []
    for series, setting in zip(shown, value_cells([s.setting for s in shown], names), strict=True):
        name = series_name(series, with_loss=False, with_setting=False)
        key = [*setting, name, *[series.loss] * with_loss]
        rows += [[*key, *cells] for cells in _slope_rows(results, series)]
    header = [*keys, "slope", "95% interval", LIMIT, "theory", "verdict", "expected"]
    notes = marks_explained(rows)
    if any(series.constant for series in shown):
        notes.append("A row for a constant gives risk / (constant × rate) at the grid's far end.")
    if any(results.rates[index].of_power for series in shown for index in series.terms):
        notes.append("Along a logarithm, the rate's plain power is divided out first.")
    notes += cut(len(shown), len(sloped), "series", "rates.csv")
    table = Table("Log-log slopes", header, rows, len(keys), notes)
    if len(terms := {row[len(keys) - 1] for row in rows}) == 1:  # It need not stand in each row.
        table.caption += f" along {terms.pop()}"
        table.keys -= 1
        for row in rows:
            row[table.keys] = ""
    return without_empty_columns(table)


def _slope_rows(results: RunRecords, series: RiskSeries) -> list[list[TableCell]]:
    terms = [results.rates[index] for index in series.terms]
    rows: list[list[TableCell]] = [
        [MathText(term.along), *_slope_cells(term), _limit(term), _theory(term), term.verdict, ""]
        for term in terms
    ]
    if terms[0].constant_verdict:
        ratio = number_cell(terms[0].constant_ratio)
        rows.append(["constant", ratio, "", "", Numeric("1"), terms[0].constant_verdict, ""])
    # The expectation is about the series as a whole, so it stands once.
    is_open = results.partial and series.verdict == "inconclusive"
    unmet = "not yet" if is_open else "NOT MET"
    rows[-1][-1] = series.expected if series.as_expected else f"{series.expected} ({unmet})"
    return rows


def _slope_cells(term: Rate) -> list[TableCell]:
    """Return a slope and its interval. A computed slope has none."""
    if term.slope is None:
        return ["", ""]
    places = decimals(term.slope_se)
    mark = "*" * (term.evidence == "exact")
    slope = Number(f"{term.slope - term.of_power:z.{places}f}", mark=mark)
    return [
        slope,
        _interval(term, term.slope_low, term.slope_high, places) if term.slope_se else "",
    ]


def _limit(term: Rate) -> TableCell:
    places = 3 if (term.tolerance or 1) < 0.1 else 2
    return _interval(term, term.limit_slope_low, term.limit_slope_high, places)


def _interval(term: Rate, low: float | None, high: float | None, places: int) -> TableCell:
    if low is None or high is None:
        return ""
    return Numeric(f"[{low - term.of_power:z.{places}f}, {high - term.of_power:z.{places}f}]")


def _theory(term: Rate) -> TableCell:
    if term.theory is None:
        return ""
    tolerance = f"{term.tolerance:.2g}" if term.tolerance else ""
    return Number(f"{term.theory - term.of_power:z.3f}", tolerance)


def value_cells(points: Sequence[Values], names: Sequence[str]) -> list[list[TableCell]]:
    """Write grid values with four digits, unless it takes more to tell them apart."""
    rows = [[(name, point.get(name, "")) for name in names] for point in points]
    short = shortened((pair for row in rows for pair in row), 4)
    return [[value_cell(short[pair]) for pair in row] for row in rows]


def value_cell(value: Any) -> TableCell:
    if not is_number(value):
        return show(value)
    digits, _, power = show(value).partition("e")
    return Number(digits, power=int(power or 0))


def number_cell(value: float | None, se: float | None = None) -> TableCell:
    return "" if value is None else rounded(value, se)


def without_empty_columns(table: Table) -> Table:
    kept = [
        column
        for column in range(len(table.header))
        if column < table.keys or any(row[column] for row in table.rows)
    ]
    return table.part(kept)
