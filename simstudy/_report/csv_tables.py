"""The tables of a run as columns and rows, for CSV files and DataFrames alike."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any

from simstudy._core.records import Comparison, Rate, Risk, RunRecords, Values
from simstudy._report.files import write_atomically

Table = tuple[list[str], list[list[Any]]]

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
# What `pandas.read_csv` takes for a missing value, quoted or not.
_READ_AS_MISSING = (
    *("NA", "N/A", "n/a", "<NA>", "#NA", "#N/A", "#N/A N/A", "None", "null", "NULL"),
    *("nan", "NaN", "1.#IND", "1.#QNAN"),
)
_NOT_COLUMNS = (
    *("point", "setting", "seconds", "sample", "nominal"),
    *("estimates", "position", "reports", "counts_failures", "powers", "of_power"),
)


def _table(
    kind: type, variables: list[str], rows: Iterable[tuple[Values, Any]], *unused: str
) -> Table:
    columns = [each.name for each in fields(kind) if each.name not in (*_NOT_COLUMNS, *unused)]
    return [*variables, *columns], [
        [*map(values.get, variables), *(getattr(row, name) for name in columns)]
        for values, row in rows
    ]


def risks_table(results: RunRecords) -> Table:
    rows, unused = (
        ((row.point, row) for row in results.measured),
        ["truth"] * (not results.estimands),
    )
    header, body = _table(Risk, results.measured_variables, rows, *unused)
    if results.partial:
        mark = "unfinished" + "_" * ("unfinished" in header)
        return [*header, mark], [[*row, True] for row in body]
    return header, body


def rates_table(results: RunRecords) -> Table:
    named = {name for row in results.rates for name in row.setting}
    variables = [name for name in results.variables if name in named]
    return _table(Rate, variables, ((row.setting, row) for row in results.rates))


def comparisons_table(results: RunRecords) -> Table:
    return _table(Comparison, results.variables, ((row.point, row) for row in results.comparisons))


def solutions_table(results: RunRecords) -> Table:
    header = [*results.variables, "estimator", "loss", "value", "se", "low", "high", "replicates"]
    header += ["crossing", "target", "status", "reason"]
    shared = ["failures", "theta", "tuning", "exact", "rate", "lower_bound"]
    rows = []
    for own in results.solutions:
        row = results.risks[own.row]
        cells = [*map(row.point.get, results.variables), row.estimator, row.loss]
        cells += [own.value, row.se, own.low, own.high, row.replicates]
        cells += [row.risk, own.target, own.status, own.reason]
        rows.append([*cells, *(getattr(row, name) for name in shared)])
    return [*header, *shared], rows


def laws_table(results: RunRecords) -> Table:
    header = [*results.variables, "estimator", "loss", "distance", "noise_floor", "verdict"]
    series = {row: each for each in results.series for row in each.rows}
    rows = []
    for own in sorted(results.laws, key=lambda each: each.row):
        row, judged = results.risks[own.row], series[own.row]
        cells = [*map(row.point.get, results.variables), row.estimator, row.loss]
        cells += [own.distance, own.noise_floor, judged.law_verdict]
        rows.append([*cells, judged.law_reason, own.law])
    return [*header, "reason", "law"], rows


def csv_files(results: RunRecords) -> dict[str, str]:
    tables = {"risks": risks_table(results), "rates": rates_table(results)}
    if results.comparisons:
        tables["comparisons"] = comparisons_table(results)
    if results.solutions:
        tables["solutions"] = solutions_table(results)
    if results.laws:
        tables["laws"] = laws_table(results)
    return {f"{name}.csv": as_csv(table) for name, table in tables.items()}


def write_tables(results: RunRecords, folder: Path) -> list[Path]:
    return [write_atomically(folder / name, text) for name, text in csv_files(results).items()]


def as_csv(table: Table) -> str:
    text = io.StringIO()
    header, rows = table
    csv.writer(text, lineterminator="\n").writerows(map(inert, row) for row in [header, *rows])
    return text.getvalue()


def vanishing_labels_warning(labels: Iterable[Any]) -> str:
    """Return a warning if pandas would read some of these labels as missing, and else ""."""
    texts = (label for label in labels if isinstance(label, str) and label in _READ_AS_MISSING)
    if not (lost := ", ".join(map(repr, dict.fromkeys(texts)))):
        return ""
    return (
        f"pandas.read_csv takes {lost} for a missing value. Choose another label, or read the CSV "
        "files with keep_default_na=False, na_values=['']."
    )


def inert(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
