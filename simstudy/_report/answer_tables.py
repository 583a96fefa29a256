"""What `solve` and `law` add to the tables that people read."""

from __future__ import annotations

from simstudy._core.lists import spread
from simstudy._core.records import RunRecords
from simstudy._report.rounding import Number, decimals
from simstudy._report.tables import MathText, Numeric, Table, TableCell, value_cells
from simstudy._report.wording import cut, has_several_losses

_WORDS = {"no_crossing": "no crossing", "several": "several crossings", "unfinished": "none"}


def solution_cells(results: RunRecords) -> dict[int, str]:
    """Return, by the id of its row, each solution that is not written like a risk."""
    cells: dict[int, str] = {}
    for each in results.solutions:
        row = results.risks[each.row]
        if each.status != "found":
            cells[id(row)] = _WORDS.get(each.status, each.status)
        elif isinstance(each.value, int):
            interval = f" [{each.low}, {each.high}]" * bool(row.replicates)
            cells[id(row)] = Numeric(f"{each.value}{interval}")
    return cells


def with_errors(results: RunRecords, subject: str) -> str:
    """Say what stands beside each number."""
    values = [each.value for each in results.solutions if each.value is not None]
    kinds = {"[95% interval]" if isinstance(v, int) else "± standard error" for v in values}
    return f"{subject} {' or '.join(sorted(kinds)) or '± standard error'}"


def law_table(results: RunRecords, most_rows: int) -> Table | None:
    if not results.laws:
        return None
    series = {row: each for each in results.series for row in each.rows}
    shown, with_loss = spread(results.laws, most_rows), has_several_losses(results)
    points = value_cells([results.risks[each.row].point for each in shown], results.variables)
    rows: list[list[TableCell]] = []
    for index, (point, each) in enumerate(zip(points, shown, strict=True)):
        own, floor = series[each.row], each.noise_floor
        is_last = index + 1 == len(shown) or series[shown[index + 1].row] is not own
        places = decimals(floor)
        numbers = ("" if v is None else Number(f"{v:.{places}f}") for v in (each.distance, floor))
        key = [own.estimator, *[own.loss] * with_loss, *point]
        rows.append([*key, each.law, *numbers, own.law_verdict * is_last])
    keys = ["estimator", *["loss"] * with_loss, *map(MathText, results.variables)]
    header = [*keys, "law", "distance", "noise floor", "verdict"]
    notes = cut(len(rows), len(results.laws), "rows", "laws.csv")
    return Table("Kolmogorov distance from the law", header, rows, len(keys), notes)
