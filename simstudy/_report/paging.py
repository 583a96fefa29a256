"""A table for a paper, and how it is set in smaller type or cut in parts to fit a page."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from simstudy._report.rounding import Number
from simstudy._report.tables import MathText, Table, TableCell

Heading = TableCell | tuple[MathText, TableCell]  # A pair is a variable with its value.

LARGEST_ERROR = "largest s.e."

_PAGE_WIDTH, _PAGE_HEIGHT = 455, 580  # In points: 16 by 20 cm, without the caption and notes.
# Of Computer Modern, in ems. Any other character takes 0.52.
_WIDTHS = {
    **dict.fromkeys("0123456789", 0.5),
    **dict.fromkeys("iljf.,:;'![]", 0.29),
    **dict.fromkeys(" rstI()_", 0.38),
    **dict.fromkeys("ABCDEFGHKLNOPQRTUVXYZw-+=%&", 0.75),
    **dict.fromkeys("mMW", 0.9),
}


@dataclass(frozen=True)
class TypeSize:
    """Lengths are in points, in a document of 10 points."""

    command: str
    em: float
    line: float
    gap: int  # At each side of a column.
    is_tiny: bool = False


_SIZES = (
    TypeSize("small", 9.25, 11, 6),
    TypeSize("small", 9.25, 11, 4),
    TypeSize("footnotesize", 8.5, 9.5, 3),
    TypeSize("scriptsize", 7.97, 8, 2, is_tiny=True),
)


@dataclass
class PaperTable:
    """The first `keys` columns name a row. Each column has its headings, the outermost first."""

    caption: str
    headings: list[tuple[Heading, ...]]
    rows: list[list[TableCell]]
    keys: int
    notes: list[str] = field(default_factory=list)
    breaks: set[int] = field(default_factory=set)  # The rows that start a block.
    largest_errors: list[TableCell] = field(default_factory=list)  # Of the columns after the keys.

    @classmethod
    def of(cls, table: Table) -> PaperTable:
        return cls(table.caption, [(h,) for h in table.header], table.rows, table.keys, table.notes)

    def spans(self, level: int) -> list[list[int]]:
        """Return the runs of columns that have the same headings down to this level."""
        columns = range(self.keys, len(self.headings))
        return [list(run) for _, run in groupby(columns, lambda i: self.headings[i][: level + 1])]

    @property
    def depth(self) -> int:
        return len(self.headings[-1])

    def part(self, columns: Sequence[int], rows: range) -> PaperTable:
        kept = [*range(self.keys), *columns]
        return replace(
            self,
            headings=[self.headings[column] for column in kept],
            rows=[[self.rows[row][column] for column in kept] for row in rows],
            breaks={row - rows[0] for row in self.breaks if row in rows[1:]},
            largest_errors=[
                self.largest_errors[c - self.keys] for c in columns if self.largest_errors
            ],
        )


def paged(table: PaperTable) -> tuple[list[PaperTable], TypeSize]:
    """Return the fewest parts, in the largest type. The smallest type serves only to give one."""
    widths = _column_widths(table)
    options = [(_blocks(table, widths, size), _pages(table, size), size) for size in _SIZES]
    blocks, pages, size = min(
        (each for each in options if not each[2].is_tiny or len(each[0]) == len(each[1]) == 1),
        key=lambda each: (len(each[0]), len(each[1])),
    )
    parts = [table.part(block, page) for block in blocks for page in pages]
    for part in parts[1:]:
        part.caption += " (continued)"
    return parts, size


def _blocks(table: PaperTable, widths: list[float], size: TypeSize) -> list[list[int]]:
    """Cut between the outermost headings where that is enough."""

    def fits(columns: list[int]) -> bool:
        kept = [*range(table.keys), *columns]
        return sum(widths[i] * size.em + 2 * size.gap for i in kept) <= _PAGE_WIDTH

    runs = next(
        (runs for level in range(table.depth) if all(map(fits, runs := table.spans(level)))),
        table.spans(table.depth),
    )
    blocks = [runs[0]]
    for run in runs[1:]:
        if fits(blocks[-1] + run):
            blocks[-1] += run
        else:
            blocks.append(run)
    return blocks


def _pages(table: PaperTable, size: TypeSize) -> list[range]:
    """Cut between blocks of rows, where one ends in the lower half of a page."""
    pages, start, room = [], 0, _PAGE_HEIGHT / size.line - table.depth
    while start < len(table.rows):
        end, used = start, 0.0
        while end < len(table.rows) and used < room:
            end, used = end + 1, used + 1 + 0.5 * (end in table.breaks)
        if end < len(table.rows):
            end = max((i for i in table.breaks if (start + end) / 2 <= i <= end), default=end)
        pages.append(range(start, end))
        start = end
    return pages


def _column_widths(table: PaperTable) -> list[float]:
    """In ems. As in TeX, a heading that is wider than its columns widens the last of them."""
    columns = zip(table.headings, zip(*table.rows, strict=True), strict=True)
    widths = [max(map(_width, [headings[-1], *cells])) for headings, cells in columns]
    for level in reversed(range(table.depth - 1)):
        for run in table.spans(level):
            lacking = _width(table.headings[run[0]][level]) - sum(widths[i] for i in run)
            widths[run[-1]] += max(0, lacking - 0.5 * (len(run) - 1))
    if table.largest_errors and table.keys:
        widths[0] += max(0, _width(LARGEST_ERROR) - sum(widths[: table.keys]))
    return widths


def _width(cell: Heading) -> float:
    if isinstance(cell, tuple):
        return _width(cell[0]) + 1.33 + _width(cell[1])
    if isinstance(cell, Number):
        error = 1.22 + _width(cell.error) if cell.error else 0
        power = (
            1.75 + 0.82 * _width(str(cell.power)) + 0.78 * bool(error)
            if cell.power or cell.is_scientific
            else 0
        )
        return _width(cell.digits) + error + power
    return sum(_WIDTHS.get(sign, 0.52) for sign in re.sub(r"\\[a-zA-Z]+(?=.)|[${}^]", "", cell))
