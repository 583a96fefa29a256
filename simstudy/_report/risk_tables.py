"""The risks for the terminal and the page: a table for each loss, with estimators side by side."""

from __future__ import annotations

from collections.abc import Callable, Container
from dataclasses import replace
from statistics import median

from simstudy._core.lists import grouped, spread
from simstudy._core.records import Risk, RiskSeries, RunRecords
from simstudy._report.answer_tables import solution_cells, with_errors
from simstudy._report.factors import measure_name
from simstudy._report.off_level import off_level
from simstudy._report.rounding import Number, NumberFormat, decimals, rounded
from simstudy._report.tables import (
    MOST_ESTIMATORS,
    MOST_LOSSES,
    MathText,
    Table,
    TableCell,
    distinct_bounds,
    in_place_of_a_risk,
    marks_explained,
    marks_of,
    number_cell,
    value_cells,
)
from simstudy._report.wording import cut, main_file

_Writer = Callable[[float, float | None], Number]


def risk_tables(results: RunRecords, most_rows: int) -> list[Table]:
    """Return a table per loss, with a row per grid point and a column per estimator."""
    by_loss = grouped((row.loss, row) for row in results.risks)
    series = grouped((each.loss, each) for each in results.series)
    tables = [
        _risk_table(results, series[loss], rows, most_rows)
        for loss, rows in list(by_loss.items())[:MOST_LOSSES]
    ]
    if tables:
        tables[-1].notes += cut(len(tables), len(by_loss), "losses", main_file(results))
    return tables


def _risk_table(
    results: RunRecords, series: list[RiskSeries], risks: list[Risk], most_rows: int
) -> Table:
    variables = _moving(results.variables, risks) if series[0].is_curve else results.variables
    by_point = grouped((tuple(map(row.point.get, variables)), row) for row in risks)
    every_label = list(dict.fromkeys(row.estimator for row in risks))
    labels, loss = every_label[:MOST_ESTIMATORS], risks[0].loss
    groups = spread(list(by_point.values()), most_rows)
    lines = [{row.estimator: row for row in group} for group in groups]
    points = value_cells([group[0].point for group in groups], variables)
    bounds = _bound_columns(labels, lines)
    has_rate = any(each.rate for each in series)
    write = rounded if has_rate else _one_format([row for group in groups for row in group])
    off = set(map(id, off_level(risks, results.table.get("mark", True))))
    solutions = solution_cells(results)

    def cell(row: Risk) -> TableCell:
        return solutions.get(id(row)) or _risk_cell(row, write, off)

    rows = [
        [
            *point,
            *(cell(line[label]) if label in line else "" for label in labels),
            *(column[index] for column in bounds.values()),
        ]
        for index, (point, line) in enumerate(zip(points, lines, strict=True))
    ]
    notes = marks_explained(rows)
    notes += cut(len(rows), len(by_point), "grid points", main_file(results))
    notes += cut(
        len(labels), len(every_label), "estimators" if loss else "curves", main_file(results)
    )
    header = [*map(MathText, variables), *labels, *bounds]
    caption, keys = _caption(results, series[0], risks[0]), len(variables)
    return Table(caption, header, rows, keys, notes, len(labels) * bool(loss), loss)


def _moving(variables: list[str], curves: list[Risk]) -> list[str]:
    """Leave out the variables that no curve depends on."""
    for name in list(variables):
        others = [other for other in variables if other != name]
        alike = grouped(((r.estimator, *map(r.point.get, others)), r.risk) for r in curves)
        if len(alike) < len(curves) and all(len(set(own)) == 1 for own in alike.values()):
            variables = others
    return variables


def _caption(results: RunRecords, series: RiskSeries, row: Risk) -> str:
    if series.is_curve:
        return "Curves"
    if series.summary != "mean" or series.quantity:
        return with_errors(results, measure_name([(series, row)]))
    return f"{series.loss}{': risk' * bool(series.rate)} ± standard error"


def _one_format(risks: list[Risk]) -> _Writer:
    """Give numbers of like size the same decimals, so that the eye can run down a column."""
    numbers = [(row.risk, row.se) for row in risks if row.risk is not None]
    common, errors = NumberFormat.suiting(numbers), [se for _, se in numbers if se]
    if common.has_powers or not errors:
        return rounded
    if (typical := median(errors)) < 1:  # It keeps two digits, as in the tables of a rate.
        common = NumberFormat(max(common.places, decimals(typical)))

    def write(value: float, se: float | None) -> Number:
        number = common.write(value, se)
        # Without an error, a power of 1 would stand in the column of the others' errors.
        return replace(number, error=common.write(0).digits) if se == 0 else number

    return write


def _risk_cell(row: Risk, write: _Writer, off: Container[int]) -> TableCell:
    if row.risk is None:
        return in_place_of_a_risk(row)
    number = rounded(row.risk) if row.path == "exact" else write(row.risk, row.se)
    return replace(number, mark=marks_of(row, is_off_level=id(row) in off))


def _bound_columns(labels: list[str], lines: list[dict[str, Risk]]) -> dict[str, list[TableCell]]:
    """Return a column for each lower bound, named after the first estimator that it is for."""
    columns = {
        label: [number_cell(line[label].lower_bound) if label in line else "" for line in lines]
        for label in labels
    }
    known = {k: {i: cell for i, cell in enumerate(own) if cell} for k, own in columns.items()}
    return {heading: columns[label] for label, heading in distinct_bounds(known).items()}
