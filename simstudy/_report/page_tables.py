"""Tables for a screen of any width and for paper, with the marks by which a reader filters them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from simstudy._report.tables import ESTIMATOR_OR_CURVE, MathText, Table, TableCell, holds_numbers

_ROOM = 132  # Characters that a desktop shows, and a sheet of paper in small type.
_LONGEST_WORD = 24  # Longer text is wrapped.
_NAMES = {"estimator": "estimator", ESTIMATOR_OR_CURVE: "estimator", "loss": "loss"}


class Filters:
    """Numbers the values of each variable. A row's marks, such as `0:2 1:0`, say which it has."""

    def __init__(self) -> None:
        self._values: dict[str, dict[str, tuple[int, TableCell]]] = {}

    def marks(self, labels: Iterable[tuple[str, TableCell]]) -> str:
        return " ".join(self._mark(name, value) for name, value in labels if value != "")

    def _mark(self, name: str, value: TableCell) -> str:
        values = self._values.setdefault(name, {})
        index, _ = values.setdefault(str(value), (len(values), value))
        return f"{list(self._values).index(name)}:{index}"

    def choices(self) -> list[tuple[int, str, list[TableCell]]]:
        """Return the number, name and values of each variable that has several values."""
        every = [
            (number, name, [value for _, value in values.values()])
            for number, (name, values) in enumerate(self._values.items())
            if len(values) > 1
        ]
        return sorted(every, key=lambda choice: choice[1] in _NAMES)


@dataclass
class PageRow:
    cells: list[TableCell]
    marks: str
    starts_group: bool


@dataclass
class PageTable:
    table: Table
    rows: list[PageRow]
    marks: str
    columns: list[tuple[bool, str]]  # Whether each holds numbers, and its marks.
    characters: int


def page_tables(tables: Iterable[Table | None], filters: Filters) -> list[PageTable]:
    """A table that is too wide becomes several, so that paper cuts off no column."""
    return [part for table in tables if table and table.rows for part in _parts(table, filters)]


def _is_a_curve(cell: TableCell) -> bool:
    return str(cell).endswith(" (curve)")


def _parts(table: Table, filters: Filters) -> Iterator[PageTable]:
    widths = [
        max(
            min(len(str(cell)), _LONGEST_WORD) + 3 * bool(getattr(cell, "power", 0)) for cell in own
        )
        for own in zip(table.header, *table.rows, strict=True)
    ]
    keys = {
        index: name if isinstance(name, MathText) else _NAMES[name]
        for index, name in enumerate(table.header[: table.keys])
        if isinstance(name, MathText) or name in _NAMES
    }
    marks = [
        filters.marks((name, row[i]) for i, name in keys.items() if not _is_a_curve(row[i]))
        for row in table.rows
    ]
    groups = [row[: max(0, table.keys - 1)] for row in table.rows]
    is_new = [index > 0 and group != groups[index - 1] for index, group in enumerate(groups)]
    are_grouped = 2 * sum(is_new) < len(is_new)
    for number, block in enumerate(table.blocks(widths, _ROOM)):
        part = table.part(block)
        part.caption += " (continued)" * bool(number)
        rows = [
            PageRow(cells, own, new and are_grouped)
            for cells, own, new in zip(part.rows, marks, is_new, strict=True)
        ]
        estimators = [table.header[i] * (0 <= i - table.keys < table.estimators) for i in block]
        columns = [
            (holds_numbers(table.rows, index), filters.marks([("estimator", label)]))
            for index, label in zip(block, estimators, strict=True)
        ]
        characters = sum(widths[index] + 2 for index in block)
        yield PageTable(part, rows, filters.marks([("loss", table.loss)]), columns, characters)
