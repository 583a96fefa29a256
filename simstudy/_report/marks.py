"""Points with error bars, and the notes that explain how they are marked."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation
from numpy.typing import NDArray

from simstudy._core.lists import spread
from simstudy._core.records import Risk
from simstudy._report.layout import GREY, Style
from simstudy._report.panels import Array

_BARS = "Bars: ±2 standard errors."
_HOLLOW = "Hollow: computed, not simulated."
_PALE = "Pale: outside the fit."
_OFF_SCALE = "Triangles on the edge: off the scale."
_MISSING = "Crosses on the axis: no value."

_FADED = 0.4
_MOST_MARKERS = 60


@dataclass
class Points:
    look: Style
    x: Array
    y: Array
    se: Array
    computed: NDArray[np.bool_]
    in_fit: NDArray[np.bool_]
    joined: bool = True
    are_shares: bool = False  # Their bars then stay between 0 and 1.

    @property
    def has_markers(self) -> bool:
        return bool(self.look["marker"])

    def handle(self) -> Line2D:
        face: Style = {"markerfacecolor": "white"} if self.computed.all() else {}
        stroke: Style = {} if self.joined or not self.has_markers else {"linestyle": ""}
        return Line2D([], [], **self.look | face | stroke)


def explained(notes: Iterable[str]) -> list[str]:
    """Return the notes on marks in their usual order, and then any others."""
    used = set(notes)
    marks = [note for note in (_BARS, _HOLLOW, _PALE, _OFF_SCALE, _MISSING) if note in used]
    return marks + sorted(used - set(marks))


def failure_notes(rows: Iterable[Risk]) -> list[str]:
    return ["Failed replicates are left out."] * any(row.failures for row in rows)


def draw_points(axes: Axes, all_points: Sequence[Points]) -> set[str]:
    """Draw within the y limits, if these are set, and return the notes that the marks need."""
    low, high = (-np.inf, np.inf) if axes.get_autoscaley_on() else axes.get_ylim()
    notes, taken = set(), [0, 0]
    for points in all_points:
        _draw_inside(axes, points, low, high)
        hollow = points.computed & points.has_markers
        used = {_BARS: points.se > 0, _HOLLOW: hollow, _PALE: ~(points.in_fit | np.isnan(points.y))}
        notes |= {note for note, where in used.items() if where.any()}
        strays = (points.y > high, 1, "^"), (points.y < low, 0, "v"), (np.isnan(points.y), 0, "x")
        for beyond, edge, marker in strays:
            most = 2 if beyond.all() and marker != "x" else _MOST_MARKERS  # Its ends say enough.
            if x := spread(points.x[beyond].tolist(), most):
                # Side by side, so that one series does not hide another.
                shift = ScaledTranslation(0.045 * taken[edge], 0, axes.figure.dpi_scale_trans)
                style: Style = {"color": points.look["color"], "markersize": 3, "clip_on": False}
                style["transform"] = axes.get_xaxis_transform() + shift
                axes.plot(x, [edge] * len(x), marker, **style)
                axes.update_datalim([(at, 0) for at in x], updatey=False)
                taken[edge] += 1
                notes.add(_MISSING if marker == "x" else _OFF_SCALE)
    return notes


def finish_linear_scale(shared: Sequence[Axes]) -> None:
    """Mend the limits of axes that share a linear y scale, and mark zero if they span it."""
    top, bottom = max(a.dataLim.y1 for a in shared), min(a.dataLim.y0 for a in shared)
    if not np.isfinite(top):  # There is no value, so any scale would be made up.
        shared[0].set_yticks([])
        return
    # Values that are equal but for rounding would get ticks of fifteen digits.
    shared[0].update_datalim([(0, top * 0.995), (0, top * 1.005)], updatex=False)
    shared[0].locator_params(axis="y", nbins=6, steps=[1, 2, 5, 10])
    for axes in shared if bottom < 0 < top else ():
        axes.axhline(0, color=GREY, linewidth=0.6, zorder=1)


def _draw_inside(axes: Axes, points: Points, low: float, high: float) -> None:
    x, y, colour = points.x, points.y, points.look["color"]
    inside = (y >= low) & (y <= high)
    if axes.get_yscale() == "log":
        y = np.where(y > 0, y, np.nan)
    if points.joined:
        stroke: Style = {**points.look, "marker": ""}
        faded: Style = {**stroke, "alpha": _FADED, "linewidth": 0.8}
        if not points.in_fit.all():
            axes.plot(x, y, **faded)
        axes.plot(x, np.where(points.in_fit, y, np.nan), **stroke)
    if not points.has_markers:
        return
    if points.are_shares:
        low, high = max(low, 0), min(high, 1)
    size = points.look["markersize"] * float(np.interp(len(x), (10, _MOST_MARKERS), (0.9, 0.35)))
    for fitted, alpha in ((points.in_fit, 1.0), (~points.in_fit, _FADED)):
        if (barred := inside & fitted & (points.se > 0)).any():
            lower, upper = (np.clip((y + k * points.se)[barred], low, high) for k in (-2, 2))
            axes.vlines(x[barred], lower, upper, color=colour, alpha=alpha, linewidth=0.9)
        for kind, face in ((~points.computed, colour), (points.computed, "white")):
            if (chosen := inside & fitted & kind).any():
                style: Style = {**points.look, "markerfacecolor": face, "markersize": size}
                style |= {"linestyle": "", "alpha": alpha, "zorder": 3, "clip_on": False}
                axes.plot(x[chosen], y[chosen], **style)
