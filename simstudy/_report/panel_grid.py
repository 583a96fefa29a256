"""Panels in rows and columns, with their legends and notes, in a figure of an exact width."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator, ScalarFormatter
from matplotlib.transforms import Bbox, ScaledTranslation, Transform

from simstudy._core.records import Values
from simstudy._report.layout import GREY, StyledFigure, scientific

Entry = tuple[Line2D, str]

# All lengths are in inches.
COLUMN, PAGE = 3.4, 7.0  # The widths of a journal's column and of its page.
_NARROWEST, _NARROWEST_SHARING = 2.3, 1.4  # For a panel with its own labels, and for one without.
_LOWEST, _HIGHEST = 1.15, 3.6  # For a panel.
_GAP = 0.06
_RATIO_HEIGHT = 0.42  # As a share of the panel above it.
_BAR_WIDTH = 0.1
_LINE_SPACING = 1.05

_WORD = re.compile(r"(?:\\\$|\$(?:\\.|[^$\\])*\$| = |slope |\S)+")


@dataclass
class Slot:
    """Axes above each other, with their legend, and at their right a label or a colour bar."""

    axes: list[Axes]
    row: int
    column: int
    entries: list[Entry] = field(default_factory=list)
    side: str = ""
    bar: Axes | None = None


class PanelGrid:
    """Legends hide no data, and long text is wrapped.

    matplotlib's constrained layout takes the size as given, and needs as long as a drawing. Here
    the labels are measured once, and the height follows from them.
    """

    def __init__(
        self,
        count: int,
        with_ratio: Collection[int] = (),
        keys: Values | None = None,
        *,
        columns: int = 0,
        places: Sequence[int] = (),
        is_shared: bool = False,
        is_wide: bool = False,
    ) -> None:
        """The cells whose indices are in `with_ratio` get a second, lower pair of axes.

        `places` numbers the cells row by row, if some stay empty. Panels that share their axes
        may be smaller.
        """
        self.figure, self._keys = StyledFigure(), keys or {}
        narrowest = _NARROWEST_SHARING if is_shared else _NARROWEST
        if not columns:
            most = max(1, int(self._keys.get("width", PAGE) / narrowest))
            columns = math.ceil(count / math.ceil(count / min(most, 2 if count == 4 else 4)))
        usual = COLUMN if columns == 1 and not is_wide else max(PAGE, columns * narrowest)
        self.columns, self.width = columns, self._keys.get("width", usual)
        # A panel's height over its width. A stack of them is flatter, to stay on a page.
        self.aspect = 0.3 if is_wide else 0.55 if count > 2 * columns else 0.78
        self.lower_height = 0.0  # Of the second pair of axes, if it is not to be the usual one.
        self.cells: list[Slot] = []
        for index, place in enumerate(places or range(count)):
            axes = [self.new_axes()]
            if index in with_ratio:
                axes.append(self.new_axes(sharex=axes[0]))
                axes[0].tick_params(labelbottom=False)
            self.cells.append(Slot(axes, *divmod(place, columns)))

    @property
    def panel_width(self) -> float:
        """About how wide a panel will be."""
        return (self.width - 0.5) / self.columns - 0.15

    def new_axes(self, sharex: Axes | None = None) -> Axes:
        return self.figure.add_axes((0, 0, 1, 1), sharex=sharex)

    def finish(self, notes: Sequence[str]) -> Figure:
        """Add the legends and the notes, and place everything."""
        figure, cells = self.figure, self.cells
        for axes in figure.axes:
            _write_powers_in_ticks(axes.xaxis)
            _write_powers_in_ticks(axes.yaxis)
            if len(cells) > 3:  # In a large figure they take a fifth of the drawing time.
                axes.minorticks_off()
        figure.set_size_inches(self.width, self.width)
        lefts, width = self._place_columns()
        height = self._height(width)
        common = self._common_entries()
        tops, bottom = self._place_rows(width, height, with_legends=common is None)
        footer = self._add_footer(common or [], notes if self._keys.get("notes", True) else [])
        total = round(bottom + footer, 2)
        figure.set_size_inches(self.width, total)
        lower = self._lower(height)
        for cell in cells:
            left, top = lefts[cell.column], total - tops[cell.row]
            boxes = [(left, top - height, width, height)]
            if len(cell.axes) > 1:
                boxes.append((left, top - height - lower, width, lower - 2 * _GAP))
            elif any(len(each.axes) > 1 for each in cells if each.row == cell.row):
                boxes = [(left, top - height - lower, width, height + lower)]
            if cell.bar:
                boxes.append((left + width + _GAP, top - height, _BAR_WIDTH, height))
            for axes, box in zip([*cell.axes, *filter(None, [cell.bar])], boxes, strict=True):
                axes.set_position(Bbox(Bbox.from_bounds(*box).get_points() / (self.width, total)))
        return figure

    def _height(self, width: float) -> float:
        return min(max(self.aspect * width, _LOWEST), _HIGHEST)

    def _lower(self, height: float) -> float:
        return (self.lower_height or _RATIO_HEIGHT * height) + 2 * _GAP

    def _place_columns(self) -> tuple[list[float], float]:
        """Return the left edge of each column's axes, and their width."""
        height = self._height(self.panel_width - 0.3)
        before, after = [0.0] * self.columns, [_GAP] * self.columns
        for column in range(self.columns):
            own = [cell for cell in self.cells if cell.column == column]
            stack = [axes for cell in own for axes in cell.axes]
            ticks = max((_tick_room(axes, 0) for axes in stack), default=0)
            for axes in stack:  # Left free, the labels would measure the ticks at each drawing.
                axes.yaxis.set_label_coords(0, 0.5, _shifted(axes, -ticks - _GAP, 0))
                _wrap(axes.yaxis.label, height + 0.2)
            before[column] = ticks + _GAP + _largest((a.yaxis.label for a in stack), 0)
            after[column] += max((_right_room(cell, height) for cell in own), default=0)
        firsts = [cell.axes[-1] for cell in self.cells if cell.column == 0]
        before[0] = max([before[0], *(_overhang(axes, self.panel_width) for axes in firsts)])
        after[-1] = max(after[-1], 0.14)  # The last tick's label may overhang.
        margins = [left + right + _GAP for left, right in zip(before, after, strict=True)]
        width = max((self.width - sum(margins)) / self.columns, 0.1)
        starts = accumulate((width + margin for margin in margins), initial=_GAP)
        return [start + left for start, left in zip(starts, before, strict=False)], width

    def _place_rows(
        self, width: float, height: float, *, with_legends: bool
    ) -> tuple[list[float], float]:
        """Return how far beneath the figure's top each row's axes start, and the last row ends."""
        tops, depth = [], _GAP / 2
        for row in range(self.cells[-1].row + 1):
            own = [cell for cell in self.cells if cell.row == row]
            tops.append(depth + _GAP + max((_top_room(cell, width) for cell in own), default=0))
            rooms = [self._bottom_room(cell, width, with_legends) for cell in own]
            lower = self._lower(height) * any(len(cell.axes) > 1 for cell in own)
            depth = tops[-1] + height + lower + max(rooms, default=0) + _GAP
        return tops, depth

    def _bottom_room(self, cell: Slot, width: float, with_legend: bool) -> float:
        axes = cell.axes[-1]
        room = _tick_room(axes, 1)
        axes.xaxis.set_label_coords(0.5, 0, _shifted(axes, 0, -room - _GAP / 2))
        _wrap(axes.xaxis.label, width + 0.2)
        room += _largest([axes.xaxis.label], 1)
        if with_legend and cell.entries:
            indent = _tick_room(axes, 0) + _largest([axes.yaxis.label], 0)
            corner = _shifted(axes, -indent, -room - _GAP)
            legend = _legend(axes, cell.entries, width + indent + _GAP, "upper left", corner)
            room += _inches(legend)[1] + 2 * _GAP
        return room

    def _common_entries(self) -> list[Entry] | None:
        """Return one legend for all cells, unless a mark has different labels in them."""
        entries = {text: mark for cell in self.cells for mark, text in cell.entries}
        marks = {
            (
                str(m.get_color()),
                m.get_marker(),
                m.get_linestyle(),
                m.get_markerfacecolor() == "white",
            )
            for m in entries.values()
        }
        is_same = len({tuple(text for _, text in cell.entries) for cell in self.cells}) == 1
        if is_same or len(marks) == len(entries):
            return [(mark, text) for text, mark in entries.items()]
        return None

    def _add_footer(self, entries: list[Entry], notes: Sequence[str]) -> float:
        """Put the legend and then the notes at the foot of the figure, and return their height."""
        figure, room, height = self.figure, self.width - 2 * _GAP, _GAP
        if notes:
            size = 0.73 * rcParams["font.size"]
            note = figure.text(_GAP, _GAP, " ".join(notes), size=size, color=GREY, va="bottom")
            note.set_transform(figure.dpi_scale_trans)
            _wrap(note, room)
            height += _inches(note)[1] + _GAP
        if entries:
            foot = figure.dpi_scale_trans + ScaledTranslation(
                self.width / 2, height, figure.dpi_scale_trans
            )
            height += _inches(_legend(figure, entries, room, "lower center", foot))[1] + _GAP / 2
        return height


def _legend(
    owner: Figure | Axes, entries: Sequence[Entry], room: float, corner: Any, at: Transform
) -> Legend:
    """Use as many columns as fit."""
    font = FontProperties(size=rcParams["legend.fontsize"])
    em = font.get_size_in_points() / 72
    mark = em * (rcParams["legend.handlelength"] + rcParams["legend.handletextpad"])
    texts = [Text(text=text, fontproperties=font, figure=owner.figure) for _, text in entries]
    for text in texts:
        _wrap(text, room - mark)
    space = em * rcParams["legend.columnspacing"]
    most = max(1, int((room + space) / (_largest(texts, 0) + mark + space - 0.01)))
    legend = owner.legend(
        [handle for handle, _ in entries],
        [text.get_text() for text in texts],
        ncols=math.ceil(len(entries) / math.ceil(len(entries) / most)),
        loc=corner,
        bbox_to_anchor=(0, 0),
        bbox_transform=at,
    )
    for text in legend.get_texts():
        text.set_linespacing(_LINE_SPACING)
    return legend


def _write_powers_in_ticks(axis: Axis) -> None:
    """matplotlib would put a common power of ten in a corner, where it meets the title."""
    size = max(map(abs, axis.get_view_interval()))
    if isinstance(axis.get_major_formatter(), ScalarFormatter) and not 1e-3 <= size < 1e5:
        axis.set_major_formatter(lambda at, _: scientific(at if abs(at) > size / 1e9 else 0))


def _overhang(axes: Axes, width: float) -> float:
    """How far the slanted names on the x axis reach to the left of the axes, at most."""
    if not isinstance(axes.xaxis.get_major_locator(), FixedLocator):
        return 0.0
    names = [name for name in axes.get_xticklabels() if name.get_rotation()]
    step = width / 2 / max(len(names), 1)
    return max((_inches(n)[0] - (i + 0.5) * step for i, n in enumerate(names[:3])), default=0.0)


def _right_room(cell: Slot, height: float) -> float:
    room = 0.0
    if cell.bar:
        room = _GAP + _BAR_WIDTH + _tick_room(cell.bar, 0)
        cell.bar.yaxis.set_label_coords(1, 0.5, _shifted(cell.bar, room - _BAR_WIDTH, 0))
        _wrap(cell.bar.yaxis.label, height)
        room += _largest([cell.bar.yaxis.label], 0) + _GAP
    if cell.side:
        axes = cell.axes[0]
        at = _shifted(axes, room + _GAP, 0)
        side = axes.text(1, 0.5, cell.side, transform=at, rotation=-90, va="center", ma="center")
        _wrap(side, height)
        room += _inches(side)[0] + _GAP
    return room


def _top_room(cell: Slot, width: float) -> float:
    axes, room = cell.axes[0], 0.0
    for scale in axes.child_axes:
        room = _tick_room(scale, 1) + _largest([scale.xaxis.label], 1) + _GAP
    # Without a `y`, matplotlib measures the axes at each drawing to lift the title over them.
    title = axes.set_title(axes.get_title(), loc="center", y=1, pad=4 + 72 * room)
    _wrap(title, width + 0.1)
    return room + _largest([title], 1) + _GAP * bool(title.get_text())


def _tick_room(axes: Any, dimension: int) -> float:
    """Return the width (0) of the y axis' ticks, or the height (1) of the x axis'."""
    axis = axes.xaxis if dimension else axes.yaxis
    if not axes.axison or not len(axis.get_majorticklocs()):
        return 0.0
    tick, (low, high) = axis.get_major_ticks(1)[0], sorted(axis.get_view_interval())
    if not (tick.label1.get_visible() or tick.label2.get_visible()):
        return tick.get_tick_padding() / 72
    labels = [t for t in axis.get_ticklabels() if low <= t.get_position()[1 - dimension] <= high]
    return (tick.get_tick_padding() + tick.get_pad()) / 72 + _largest(labels, dimension)


def _wrap(text: Text, room: float) -> None:
    """Break a text between its words, and never inside a formula, so that it is no longer."""
    along = int(text.get_rotation() % 180 == 90)
    if not text.get_text() or _inches(text)[along] <= room:
        return
    lines: list[str] = []
    for word in _WORD.findall(text.get_text()):
        text.set_text(" ".join([*lines[-1:], word]))
        if lines and _inches(text)[along] <= room:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    text.set(text="\n".join(lines), linespacing=_LINE_SPACING)


def _shifted(axes: Axes, right: float, up: float) -> Transform:
    """The axes' own coordinates, moved by so many inches."""
    return axes.transAxes + ScaledTranslation(right, up, axes.figure.dpi_scale_trans)


def _largest(texts: Iterable[Text], dimension: int) -> float:
    return max((_inches(text)[dimension] for text in texts if text.get_text()), default=0.0)


def _inches(artist: Legend | Text) -> tuple[float, float]:
    assert artist.figure
    box, dots = artist.get_window_extent(), artist.figure.dpi
    return box.width / dots, box.height / dots
