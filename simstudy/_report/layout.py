"""What all figures share: their look, their labels, their layout and their files."""

from __future__ import annotations

import io
import logging
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import Bbox, BboxTransformTo, ScaledTranslation, Transform

from simstudy._core.records import RiskSeries, RunRecords, Values
from simstudy._core.study import show
from simstudy._report.scales import power_tex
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
    "legend.borderaxespad": 0,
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
_LEFT, _RIGHT, _GAP = 0.8, 0.15, 0.1  # Inches.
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
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")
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
    return (
        f"${power_tex(value)}$"
        if "e" in text or text in ("1000", "10000", "100000")
        else minus(text)
    )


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
    """A grid of cells, laid out in inches. Legends stand outside, so that they hide no data.

    matplotlib's own layout engines would draw everything twice for each file.
    """

    def __init__(self) -> None:
        self.figure = Figure(dpi=_DOTS_PER_INCH)
        self._renderer = FigureCanvasAgg(self.figure).get_renderer()
        self.cells: list[Slot] = []

    def add(self, *, with_ratio: bool = False) -> Slot:
        axes = [self.figure.add_axes((0, 0, 1, 1))]
        if with_ratio:
            axes.append(self.figure.add_axes((0, 0, 1, 1), sharex=axes[0]))
            axes[0].tick_params(labelbottom=False)
        self.cells.append(Slot(axes))
        return self.cells[-1]

    def finish(self, notes: Sequence[str], *, above: float = 0.0, below: float = 0.0) -> Figure:
        """`above` and `below` are extra inches for a second x axis, and for slanted ticks."""
        count = len(self.cells)
        columns = count if count <= 3 else 2 if count == 4 else 3
        # A legend that serves all cells stands once, on the right. Others stand under their cells.
        is_shared = len({tuple(text for _, text in cell.entries) for cell in self.cells}) == 1
        beside = self._legend(self.cells[0]) if is_shared else None
        legends = [None if is_shared else self._legend(cell) for cell in self.cells]
        sizes = [self._inches(legend) for legend in legends]
        titles = [self._inches(cell.axes[0].title)[0] - _RIGHT for cell in self.cells]
        width, heights = (3.3, (2.5, 1.05)) if count == 1 else (2.5, (2.05, 0.9))
        width = max(width, *titles, *(size[0] - _LEFT / 2 for size in sizes))
        above += 0.32 if any(cell.axes[0].get_title() for cell in self.cells) else 0.14
        below += 0.52
        step, top = _LEFT + width + _RIGHT, 0.0

        # The figure's height is not yet known, so all is placed in inches from its top left corner.
        inches = self.figure.dpi_scale_trans + ScaledTranslation(
            0, 1, BboxTransformTo(self.figure.bbox)
        )
        boxes = []
        for start in range(0, count, columns):
            row = range(start, min(start + columns, count))
            has_ratio = any(len(self.cells[index].axes) > 1 for index in row)
            depth = sum(heights) + _GAP if has_ratio else heights[0]
            for index in row:
                x, y, cell = _LEFT + (index - start) * step, top + above, self.cells[index]
                for axes, height in zip(
                    cell.axes, heights if cell.axes[1:] else [depth], strict=True
                ):
                    boxes.append((axes, Bbox.from_bounds(x, -y - height, width, height)))
                    y += height + _GAP
                if legend := legends[index]:
                    legend.set_bbox_to_anchor((x - _LEFT / 2, -top - above - depth - below), inches)
            top += above + depth + below + max(sizes[i][1] + _GAP * bool(legends[i]) for i in row)
        total = columns * step
        if beside:
            beside.set_bbox_to_anchor((total + 0.05, -above), inches)
            across, down = self._inches(beside)
            total, top = total + across + 0.15, max(top, above + down + _GAP)
        if lines := textwrap.wrap(" ".join(notes), int(19 * (total - 0.3))):
            text = "\n".join(lines)
            self.figure.text(0.12, -top, text, size=8, color=GREY, va="top", transform=inches)
        self.figure.set_size_inches(total, top + 0.14 * len(lines) + 0.08)
        self._fix(boxes, inches - self.figure.transFigure)
        return self.figure

    def _fix(self, boxes: list[tuple[Axes, Bbox]], to_shares: Transform) -> None:
        """Turn inches into shares of the figure, so that all moves along if a user resizes it."""
        for axes, box in boxes:
            for axis in (axes.xaxis, axes.yaxis):  # Ticks take their look when they are made.
                axis.get_major_ticks(1), axis.get_minor_ticks(1)
            if len(self.cells) > 3:  # In a large figure they take a fifth of the drawing time.
                axes.minorticks_off()
            axes.set_position(Bbox(to_shares.transform(box.get_points())))
            axes.yaxis.set_label_coords((0.24 - _LEFT) / box.width, 0.5)
        for legend in self.figure.legends:
            corner = self.figure.transFigure.inverted().transform(legend.get_bbox_to_anchor().p0)
            legend.set_bbox_to_anchor(tuple(corner))
        for text in self.figure.texts:
            text.set(
                position=to_shares.transform(text.get_position()), transform=self.figure.transFigure
            )

    def _legend(self, cell: Slot) -> Legend | None:
        if not cell.entries:
            return None
        handles, texts = zip(*cell.entries, strict=True)
        # The texts are set afterwards, because matplotlib drops a label that starts with "_".
        legend = self.figure.legend(handles, ["-"] * len(texts), loc="upper left")
        for drawn, text in zip(legend.get_texts(), texts, strict=True):
            drawn.set_text(text)
        return legend

    def _inches(self, artist: Legend | Text | None) -> tuple[float, float]:
        if artist is None:
            return 0.0, 0.0
        box = artist.get_window_extent(self._renderer)
        return box.width / _DOTS_PER_INCH, box.height / _DOTS_PER_INCH


def name_ticks(axes: Axes, names: Sequence[str]) -> float:
    """Put text at 0, 1, ... on the x axis. Return the inches that it needs if it must slant."""
    longest = min(max(map(len, names)), _LONGEST_LABEL)
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    is_crowded = (longest + 1) * len(names) > 42
    shortened = [
        name if len(name) <= 24 or "$" in name else f"{name[:15]}…{name[-8:]}" for name in names
    ]
    axes.set_xticks(range(len(names)), map(label, shortened), **(slant if is_crowded else {}))
    axes.set_xlim(-0.5, len(names) - 0.5)
    axes.grid(False, axis="x")
    return 0.06 * min(longest, 24) * math.sin(math.radians(40)) if is_crowded else 0.0
