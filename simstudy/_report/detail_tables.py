"""The tables behind the risks: failures by setting, comparisons, and choices with their cost."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from simstudy._core.lists import grouped, spread
from simstudy._core.records import Risk, RunRecords
from simstudy._report.tables import (
    MathText,
    Numeric,
    Table,
    TableCell,
    number_cell,
    value_cells,
    without_empty_columns,
)
from simstudy._report.wording import cut, has_several_losses, main_file


def failure_table(results: RunRecords, most_rows: int) -> Table | None:
    """Return a row for each setting with a failure, and a column for each estimator with one."""
    risks = [row for row in results.risks if row.replicates and not row.counts_failures]
    if not (labels := list(dict.fromkeys(row.estimator for row in risks if row.failures))):
        return None
    # One fit serves all `within` values and estimands, so its failure stands once.
    shared = [*(results.manifest.get("config", {}).get("within") or ()), "estimand", "loss"]
    names = _needed(results, risks, shared, lambda row: (row.failures, row.replicates, row.theta))
    settings = grouped((_values(row, names), row) for row in risks)
    struck = [group for group in settings.values() if any(row.failures for row in group)]
    shown = spread(struck, most_rows)
    rows: list[list[TableCell]] = []
    for key, group in zip(_key_cells([group[0] for group in shown], names), shown, strict=True):
        counts = {row.estimator: f"{row.failures:,} of {row.replicates:,}" for row in group}
        rows.append([*key, *(Numeric(counts.get(label, "")) for label in labels)])
    notes = ["Settings without a failure are left out."] * (len(struck) < len(settings))
    if len(labels) > 1 and not all(
        each.function.endswith(each.estimator) for each in results.faults
    ):
        notes.append("A data set or a step that failed stands under each estimator that needs it.")
    notes += cut(len(rows), len(struck), "settings", "risks.csv")
    header = [*_key_header(names), *labels]
    return Table("Failed replicates", header, rows, len(names), notes, estimators=len(labels))


def comparison_table(results: RunRecords, most_rows: int) -> Table | None:
    if not results.comparisons:
        return None
    with_loss = has_several_losses(results)
    keys = [*map(MathText, results.variables), *["loss"] * with_loss, "estimator"]
    shown = spread(results.comparisons, most_rows)
    points = value_cells([row.point for row in shown], results.variables)
    rows = [
        [
            *point,
            *[row.loss] * with_loss,
            row.estimator,
            row.baseline,
            number_cell(row.difference, row.difference_se),
            number_cell(row.ratio, row.ratio_se),
            "paired" if row.paired else "unpaired" if row.difference_se else "",
        ]
        for point, row in zip(points, shown, strict=True)
    ]
    notes = ["Errors are paired where both estimators saw the same data sets."]
    notes += cut(len(rows), len(results.comparisons), "comparisons", "comparisons.csv")
    header = [*keys, "baseline", "difference", "ratio", "errors"]
    caption = (
        f"Each {'solution' if results.solved else 'risk'} against a baseline, ± standard error"
    )
    return Table(caption, header, rows, len(keys), notes)


def detail_table(results: RunRecords, most_rows: int) -> Table:
    """Return how each risk was reached, and at what cost. Losses that agree share a row."""
    risks = [row for row in results.risks if row.loss]
    noun = "solution" if results.solved else "risk"
    names = _needed(results, risks, ["loss"], _how_reached)
    names.insert(len(results.variables), "estimator")
    groups = list(grouped((_values(row, names), row) for row in risks).values())
    shown = [max(own, key=lambda row: row.seconds or 0) for own in spread(groups, most_rows)]
    rows = [
        [*key, *_how_reached(row), _duration(row.seconds)]
        for key, row in zip(_key_cells(shown, names), shown, strict=True)
    ]
    header = [*_key_header(names), "worst theta", "best tuning", f"exact {noun}", "path"]
    header += ["replicates", "time per replicate"]
    notes = cut(len(rows), len(groups), "rows", main_file(results))
    table = Table(f"How each {noun} was reached", header, rows, len(names), notes)
    return without_empty_columns(table)


def _how_reached(row: Risk) -> tuple[TableCell, ...]:
    replicates = Numeric(f"{row.replicates:,}") if row.replicates else ""
    return row.theta, row.tuning, number_cell(row.exact), row.path, replicates


def _needed(
    results: RunRecords, risks: list[Risk], optional: list[str], shown: Callable[[Risk], Hashable]
) -> list[str]:
    """Return the variables and `loss`, without the optional ones that change nothing shown."""
    names = [*results.variables, "loss"]
    for name in optional:
        others = [other for other in names if other != name]
        groups = grouped(((row.estimator, _values(row, others)), shown(row)) for row in risks)
        if all(len(set(group)) == 1 for group in groups.values()):
            names = others
    return names


def _labels(row: Risk) -> dict[str, object]:
    return row.point | {"estimator": row.estimator, "loss": row.loss}


def _values(row: Risk, names: list[str]) -> tuple[object, ...]:
    return tuple(map(_labels(row).get, names))


def _key_header(names: list[str]) -> list[str]:
    return [name if name in ("estimator", "loss") else MathText(name) for name in names]


def _key_cells(rows: list[Risk], names: list[str]) -> list[list[TableCell]]:
    return value_cells([_labels(row) for row in rows], names)


def _duration(seconds: float | None) -> TableCell:
    if seconds is None:
        return ""
    units = (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6))
    unit, size = next((each for each in units if seconds >= each[1]), ("ns", 1e-9))
    return Numeric(f"{float(f'{seconds / size:.2g}'):g} {unit}")
