"""What all figures share: their look, their labels and their files."""

from __future__ import annotations

import io
import logging
import math
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axis import Axis, XAxis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.rcsetup import cycler

from simstudy._core.records import OWN_STYLE, RiskSeries, RunRecords, Values
from simstudy._core.study import show
from simstudy._report.factors import Key, short_values
from simstudy._report.typeset import drawn_tex, typeset
from simstudy._report.wording import has_several_losses

Style = dict[str, Any]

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
# Grid points in their order, from light to dark.
ORDERED: tuple[Style, ...] = (
    {"color": "#35B779", "marker": "o", "markersize": 4.0},
    {"color": "#31688E", "marker": "s", "markersize": 3.0},
    {"color": "#440154", "marker": "D", "markersize": 2.5},
)
GREY = "#666666"
CURVE_DASHES = ((0, (7, 1.5, 1.5, 1.5)), (0, (2.5, 1.5)), (0, (7, 1.5, 1.5, 1.5, 1.5, 1.5)))
CURVE: Style = {"marker": "", "linestyle": CURVE_DASHES[0], "linewidth": 1.2}
NOMINAL: Style = {"color": GREY, "linestyle": (0, (4, 2)), "linewidth": 0.9, "zorder": 1.5}
THEORY: list[Style] = [
    {"color": "black", "linestyle": (0, dashes), "linewidth": 0.9, "zorder": 2.5}
    for dashes in ((5, 2.5), (6, 2, 1, 2), (2.5, 1.5), (6, 2, 1, 2, 1, 2))
]

_STYLE: Values = {
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "mathtext.fontset": "stix",
    "font.size": 9.6,  # Small type is then 8 points.
    "axes.titlesize": "medium",
    "axes.titlepad": 4,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "grid.color": "#EBEBEB",
    "grid.linewidth": 0.5,
    "axes.grid": True,
    "axes.axisbelow": True,
    "xtick.labelsize": "small",
    "ytick.labelsize": "small",
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.minor.width": 0.4,
    "ytick.minor.width": 0.4,
    "legend.fontsize": "small",
    "legend.frameon": False,
    "legend.borderpad": 0,
    "legend.borderaxespad": 0,
    "legend.columnspacing": 1.4,
    "legend.labelspacing": 0.3,
    "legend.handlelength": 1.8,
    "legend.handletextpad": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 4.2,
    "pdf.fonttype": 42,  # Journals refuse Type 3 fonts.
    "ps.fonttype": 42,
}
# No style may change these: labels are not written for TeX, and the layout is done here.
_FIXED = {
    "text.usetex": False,
    "text.parse_math": True,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "savefig.bbox": "standard",
    "svg.hashsalt": "simstudy",
}
_METADATA: dict[str, dict[str, Any]] = {
    "png": {"Software": None},
    "pdf": {"CreationDate": None, "Creator": None, "Producer": None},
    "svg": {"Date": None, "Creator": None, "Format": None, "Type": None},
}
_LONGEST_LABEL = 48
_MOST_TICK_NAMES = 40


@contextmanager
def styled(keys: Values | None = None) -> Iterator[None]:
    """Set the user's matplotlib settings aside, but for the `style` among a figure's keys."""
    # fontTools remarks on the dates in matplotlib's own font files.
    logging.getLogger("fontTools").setLevel(logging.ERROR)
    styles = [changed_settings() if s == OWN_STYLE else s for s in (keys or {}).get("style", ())]
    with (
        warnings.catch_warnings(),
        np.errstate(all="ignore"),
        np.printoptions(legacy=False),  # The ids in an SVG file are hashes of printed numbers.
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing|Style includes a parameter")
        warnings.filterwarnings("ignore", category=DeprecationWarning)  # Among the libraries.
        with matplotlib.style.context(["default", _STYLE, *styles, _FIXED]):
            yield


def changed_settings() -> Values:
    """Reading the setting `backend` would import pyplot."""
    now: Any = matplotlib.rcParams
    usual: Any = matplotlib.rcParamsDefault
    names: list[Any] = [name for name in now if name != "backend"]
    return {name: now[name] for name in names if now[name] != usual[name]}


class StyledFigure(Figure):
    """A figure that keeps its style, of which matplotlib reads a part only when it draws."""

    def __init__(self) -> None:
        super().__init__(dpi=200)
        FigureCanvasAgg(self)
        self.settings = changed_settings()

    def savefig(self, *arguments: Any, **options: Any) -> None:
        fonts = ("font.", "mathtext.", "text.", "pdf.fonttype", "ps.fonttype")
        own: Any = {name: value for name, value in self.settings.items() if name.startswith(fonts)}
        with matplotlib.rc_context(own):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        """IPython draws a figure by itself only once pyplot has been used."""
        return as_bytes(self, "png")


def stamped(figure: Figure, results: RunRecords) -> Figure:
    """The figure of an unfinished run says so, wherever it ends up."""
    if results.partial:
        place = {"ha": "center", "va": "center", "rotation": 20, "in_layout": False}
        figure.text(0.5, 0.5, "Partial results", place, size=32, color="0.5", alpha=0.25)
    return figure


def as_bytes(figure: Figure, kind: str) -> bytes:
    """Return a png, pdf or svg file. The same figure gives the same bytes."""
    file = io.BytesIO()
    with styled({"style": [getattr(figure, "settings", {})]}):
        figure.savefig(file, format=kind, metadata=_METADATA[kind])
    return file.getvalue()


def palette(names: Iterable[Any]) -> dict[Any, Style]:
    """Give each a colour of the current style, and a marker."""
    colours = matplotlib.rcParams["axes.prop_cycle"].by_key().get("color", COLOURS)
    scale = matplotlib.rcParams["lines.markersize"] / _STYLE["lines.markersize"]
    return {
        name: {"color": colour, "marker": marker, "markersize": size * scale}
        for name, colour, (marker, size) in zip(names, cycle(colours), cycle(_MARKERS))
    }


def looks(results: RunRecords, drawn: Iterable[str]) -> dict[str, Style]:
    """Give each estimator one colour and marker for all panels and figures of a run."""
    labels = dict.fromkeys(row.estimator for row in results.risks)
    return palette(labels if len(labels) <= len(COLOURS) else dict.fromkeys(drawn))


def label(text: str) -> str:
    """Write a user's text for matplotlib. Its middle is left out if it is very long."""
    if len(text) > _LONGEST_LABEL * (4 if "$" in text else 1):
        text = f"{text[: _LONGEST_LABEL - 13]}…{text[-12:]}"
    return typeset(text, lambda plain: plain.replace("$", r"\$"), "${}$".format)


def formula(text: str) -> str:
    return f"${tex}$" if (tex := drawn_tex(text)) else label(text)


def value_label(value: Any) -> str:
    text = show(value)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return label(text)
    return scientific(value) if "e" in text or value == 10**5 else minus(text)


def scientific(value: float) -> str:
    digits, _, power = f"{value:.9e}".partition("e")
    digits = digits.rstrip("0").rstrip(".")
    factor = "" if digits == "1" else rf"{digits}{{\times}}"
    return f"${factor}10^{{{int(power)}}}$".replace("-", "{-}") if value else "0"


def setting_label(setting: Values, short: Mapping[Key, Any] | None = None) -> str:
    """`short` has the rounded values. An estimator, a loss or an estimand goes by its label."""
    values = {name: (short or {}).get((name, value), value) for name, value in setting.items()}
    return ", ".join(
        f"{formula(name)} = " * (name not in ("estimator", "loss", "estimand")) + value_label(value)
        for name, value in values.items()
        if value != ""
    )


def series_label(results: RunRecords, series: RiskSeries) -> str:
    own = {"estimator": series.estimator, "loss": series.loss * has_several_losses(results)}
    return setting_label(own | series.setting, short_values(results))


def point_label(point: Values, series: RiskSeries, short: dict[Key, Any]) -> str:
    """Name a point within its series. It is "" if the series' setting says all."""
    return setting_label({k: v for k, v in point.items() if k not in series.setting}, short)


def minus(text: object) -> str:
    return str(text).replace("-", "−")


def handle(**style: Any) -> Line2D:
    return Line2D([], [], **style)


def name_ticks(axis: Axis, names: Sequence[str], inches: float) -> None:
    """Put labels at 0, 1, ... on an axis of about this length."""
    step = math.ceil(len(names) / min(_MOST_TICK_NAMES, inches * 8))
    shown = [n if len(n) <= 24 or "$" in n else f"{n[:15]}…{n[-8:]}" for n in names[::step]]
    widest = max(len(re.sub(r"\\[a-z]+|[${}^]", "", name)) for name in shown)
    is_crowded = isinstance(axis, XAxis) and (widest + 1) * len(shown) > 19 * inches
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    axis.set_ticks(range(0, len(names), step), shown, **(slant if is_crowded else {}))
    axis.axes.set(**{"xlim" if isinstance(axis, XAxis) else "ylim": (-0.5, len(names) - 0.5)})
    axis.grid(False)
