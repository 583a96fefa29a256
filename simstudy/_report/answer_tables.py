"""The rows of `solutions.csv` and `laws.csv`."""

from __future__ import annotations

from typing import Any

from simstudy._core.records import RunRecords

Table = tuple[list[str], list[list[Any]]]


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
