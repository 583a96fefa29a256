"""What all figures share: their look, their labels, their layout and their files."""

from __future__ import annotations

import io
import logging
import math
import textwrap
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import Bbox, ScaledTranslation, Transform

from simstudy._core.records import RiskSeries, RunRecords, Values
from simstudy._core.study import is_number, show
from simstudy._report.typeset import formula_tex, is_valid_math, typeset

# The first six are from Okabe and Ito's palette, and the others from Tol's muted one.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00"),
    *("#56B4E9", "#332288", "#882255", "#999933", "#117733"),
)
# The sizes let a marker show behind the next one. ^ and v are kept for points off the scale.
_MARKERS = (
    *(("o", 5.2), ("s", 3.4), ("D", 3.0), ("P", 4.8), ("X", 4.8), ("p", 4.6)),
    *(("h", 4.6), ("d", 4.2), ("*", 6.0), ("<", 4.4), (">", 4.4)),
)
GREY = "#666666"
THEORY: list[dict[str, Any]] = [
    {"color": "black", "linestyle": (0, dashes), "linewidth": 0.9, "zorder": 2.5}
    for dashes in ((5, 2.5), (6, 2, 1, 2), (2.5, 1.5), (6, 2, 1, 2, 1, 2))
]

_STYLE = {
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "mathtext.fontset": "stix",
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.use_mathtext": True,
    "axes.formatter.limits": (-3, 5),
    "axes.formatter.useoffset": False,
    "grid.color": "#EBEBEB",
    "grid.linewidth": 0.5,
    "axes.grid": True,
    "axes.axisbelow": True,
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.minor.width": 0.4,
    "ytick.minor.width": 0.4,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "legend.borderpad": 0,
    "legend.labelspacing": 0.35,
    "legend.handletextpad": 0.6,
    "lines.linewidth": 1.1,
    "lines.markersize": 4.2,
    "pdf.fonttype": 42,  # Journals refuse Type 3 fonts.
    "svg.hashsalt": "simstudy",
}
_METADATA: dict[str, dict[str, Any]] = {
    "png": {"Software": None},
    "pdf": {"CreationDate": None, "Creator": None, "Producer": None},
    "svg": {"Date": None, "Creator": None, "Format": None, "Type": None},
}
_DOTS_PER_INCH = 200
_AXIS_ROOM = 0.8  # Inches for the labels and the title about a panel.
_LONGEST_LABEL = 48

Entry = tuple[Line2D, str]


@contextmanager
def styled() -> Iterator[None]:
    """Set the user's matplotlib settings aside, and put them back afterwards."""
    # fontTools remarks on the dates in matplotlib's own font files.
    logging.getLogger("fontTools").setLevel(logging.ERROR)
    with (
        matplotlib.style.context(["default", _STYLE]),
        warnings.catch_warnings(),
        np.errstate(all="ignore"),
        np.printoptions(legacy=False),  # The ids in an SVG file are hashes of printed numbers.
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        warnings.filterwarnings("ignore", category=DeprecationWarning)  # Among the libraries.
        yield


def as_bytes(figure: Figure, kind: str) -> bytes:
    """Return a png, pdf or svg file. The same figure gives the same bytes."""
    file = io.BytesIO()
    with styled():
        figure.savefig(file, format=kind, metadata=_METADATA[kind])
    return file.getvalue()


def looks(results: RunRecords, drawn: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Give each estimator one colour and marker for all panels and figures of a run."""
    labels = list(dict.fromkeys(series.estimator for series in results.series))
    if len(labels) > len(COLOURS):
        labels = list(dict.fromkeys(drawn))
    return {
        name: {"color": colour, "marker": marker, "markersize": size}
        for name, colour, (marker, size) in zip(labels, cycle(COLOURS), cycle(_MARKERS))
    }


def label(text: str) -> str:
    """Write a user's text for matplotlib. Its middle is left out if it is very long."""
    if len(text) > _LONGEST_LABEL * (4 if "$" in text else 1):
        text = f"{text[: _LONGEST_LABEL - 13]}…{text[-12:]}"
    return typeset(text, lambda plain: plain.replace("$", r"\$"), "${}$".format)


def formula(text: str) -> str:
    tex = formula_tex(text)
    return f"${tex}$" if tex and is_valid_math(tex) else label(text)


def value_label(value: Any) -> str:
    text = show(value)
    if isinstance(value, bool | str):
        return label(text)
    digits, _, power = (f"{value:.0e}" if text in ("1000", "10000", "100000") else text).partition(
        "e"
    )
    if not power or not is_number(value):
        return minus(text)
    factor = "" if digits == "1" else rf"{digits}{{\times}}"
    return f"${factor}10^{{{int(power)}}}$".replace("-", "{-}")


def setting_label(setting: Values) -> str:
    return ", ".join(f"{formula(name)} = {value_label(v)}" for name, v in setting.items())


def series_label(series: RiskSeries, with_loss: bool) -> str:
    parts = label(series.estimator), label(series.loss) * with_loss, setting_label(series.setting)
    return ", ".join(filter(None, parts))


def minus(text: object) -> str:
    return str(text).replace("-", "−")


def handle(**style: Any) -> Line2D:
    return Line2D([], [], **style)


@dataclass
class Slot:
    """Axes above each other, with their legend."""

    axes: list[Axes]
    entries: list[Entry] = field(default_factory=list)


class PanelGrid:
    """Cells in rows, placed by matplotlib's constrained layout. Legends hide no data."""

    def __init__(self, count: int, with_ratio: Collection[int] = ()) -> None:
        """The cells whose indices are in `with_ratio` get a second, lower pair of axes."""
        self.figure = Figure(dpi=_DOTS_PER_INCH)
        FigureCanvasAgg(self.figure)
        self._columns = count if count <= 3 else 2 if count == 4 else 3
        self._rows = math.ceil(count / self._columns)
        self._width, heights = (3.3, [2.5, 1.05]) if count == 1 else (2.5, [2.05, 0.9])
        heights = heights if with_ratio else heights[:1]
        self._height = sum(heights)
        grid = self.figure.add_gridspec(
            self._rows * len(heights), self._columns, height_ratios=heights * self._rows
        )
        self.cells: list[Slot] = []
        for index in range(count):
            top, column = index // self._columns * len(heights), index % self._columns
            depth = 1 if index in with_ratio else len(heights)
            axes = [self.figure.add_subplot(grid[top : top + depth, column])]
            if index in with_ratio:
                axes.append(self.figure.add_subplot(grid[top + 1, column], sharex=axes[0]))
                axes[0].tick_params(labelbottom=False)
            self.cells.append(Slot(axes))

    def finish(self, notes: Sequence[str]) -> Figure:
        """Add the legends and the notes, and give the figure the size that its panels need."""
        figure = self.figure
        if len(self.cells) > 3:  # In a large figure they take a fifth of the drawing time.
            for axes in figure.axes:
                axes.minorticks_off()
        # A legend that serves all cells stands once, on the right. Others stand under their cells.
        is_shared = len({tuple(text for _, text in cell.entries) for cell in self.cells}) == 1
        beside = _legend(figure, self.cells[0].entries * is_shared, loc="outside right upper")
        under = [None if is_shared else _legend_under(cell) for cell in self.cells]
        titles = [cell.axes[0].title for cell in self.cells]
        panel = max(self._width, *(_inches(each)[0] for each in [*under, *titles]))
        width = self._columns * (panel + _AXIS_ROOM) + _inches(beside)[0]
        text = textwrap.fill(" ".join(notes), int(19 * (width - 0.3)))
        note = figure.supxlabel(text, x=0.1 / width, ha="left", size=8, color=GREY)
        depth = max(_inches(each)[1] for each in under) + max(map(_tick_depth, figure.axes))
        height = max(self._rows * (self._height + _AXIS_ROOM + depth), _inches(beside)[1])
        figure.set_size_inches(width, height + _inches(note)[1])
        for column in range(self._columns):
            _pin_labels(
                [axes for cell in self.cells[column :: self._columns] for axes in cell.axes]
            )
        # Solved once and not for each file, and rounded, as the solver's last digits vary.
        ConstrainedLayoutEngine(h_pad=0.05, w_pad=0.07, hspace=0, wspace=0).execute(figure)
        for axes in figure.axes:
            axes.set_position(Bbox(axes.get_position().get_points().round(4)))
        return figure


def _pin_labels(column: list[Axes]) -> None:
    """Line up the axis labels of a column. Left free, they measure the ticks at each drawing."""
    left = max((_inches(tick)[0] for axes in column for tick in axes.get_yticklabels()), default=0)
    for axes in column:
        axes.yaxis.set_label_coords(0, 0.5, _shifted(axes, -0.16 - left, 0))
        axes.xaxis.set_label_coords(0.5, 0, _shifted(axes, 0, -0.16 - _tick_depth(axes)))


def _shifted(axes: Axes, right: float, up: float) -> Transform:
    """The axes' own coordinates, moved by so many inches."""
    return axes.transAxes + ScaledTranslation(right, up, axes.figure.dpi_scale_trans)


def _legend(owner: Figure | Axes, entries: Sequence[Entry], **place: Any) -> Legend | None:
    return owner.legend(*zip(*entries, strict=True), **place) if entries else None


def _legend_under(cell: Slot) -> Legend | None:
    axes = cell.axes[-1]
    corner = _shifted(axes, 0, -0.32 - _tick_depth(axes))
    return _legend(
        axes, cell.entries, loc="upper left", bbox_to_anchor=(0, 0), bbox_transform=corner
    )


def _tick_depth(axes: Axes) -> float:
    return max((_inches(tick)[1] for tick in axes.get_xticklabels()), default=0.0)


def _inches(artist: Legend | Text | None) -> tuple[float, float]:
    box = artist.get_window_extent() if artist else Bbox.from_bounds(0, 0, 0, 0)
    return box.width / _DOTS_PER_INCH, box.height / _DOTS_PER_INCH


def name_ticks(axes: Axes, names: Sequence[str]) -> None:
    """Put text at 0, 1, ... on the x axis."""
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    is_crowded = (max(map(len, names)) + 1) * len(names) > 42
    shortened = [
        name if len(name) <= 24 or "$" in name else f"{name[:15]}…{name[-8:]}" for name in names
    ]
    axes.set_xticks(range(len(names)), map(label, shortened), **(slant if is_crowded else {}))
    axes.set_xlim(-0.5, len(names) - 0.5)
    axes.grid(False, axis="x")
