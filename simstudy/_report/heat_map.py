"""A risk over two variables as colours, with contours and curves drawn over it."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import QuadMesh
from matplotlib.colors import CenteredNorm, LogNorm, Normalize, TwoSlopeNorm
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from simstudy._core.lists import grouped
from simstudy._core.records import Values
from simstudy._report import layout
from simstudy._report.facets import Facet, Facets, hide_inner_labels
from simstudy._report.factors import Observation, are_shares, count, is_numeric, levels, name_of
from simstudy._report.layout import Style, handle
from simstudy._report.marks import failure_notes
from simstudy._report.panel_grid import Entry, PanelGrid, Slot
from simstudy._report.panels import Array, risks_by_series, scale_is_logarithmic
from simstudy._report.scales import suits_log_scale, tick_logarithmically, tick_values

_OUTLINED: Style = {"linewidth": 1.2, "path_effects": [withStroke(linewidth=2.4, foreground="w")]}
_CURVE_COLOURS = ("#D55E00", "#CC79A7", "#E69F00")
_EMPTY = "#D9D9D9"
_MOST_DRAWN_CELLS = 2500  # More become an image inside a PDF or SVG file.


@dataclass
class _Side:
    """One axis of a map."""

    name: str
    places: dict[Any, int]
    centres: Array
    names: list[str]  # The ticks, if the values are no numbers.

    @property
    def is_logarithmic(self) -> bool:
        return not self.names and suits_log_scale(self.centres)

    @property
    def edges(self) -> Array:
        x = np.log(self.centres) if self.is_logarithmic else self.centres
        steps = np.diff(x) if len(x) > 1 else np.ones(1)
        edges = np.concatenate([x[:1] - steps[:1] / 2, x[:-1] + steps / 2, x[-1:] + steps[-1:] / 2])
        return np.exp(edges) if self.is_logarithmic else edges

    def mark(self, axis: Axis, inches: float) -> None:
        axis.set_label_text(layout.formula(self.name))
        if self.names:
            layout.name_ticks(axis, self.names, inches)
        else:
            tick_values(axis, self.centres, inches)


def split_curves(
    every: list[Observation], sides: list[str], variables: list[str]
) -> tuple[list[Observation], list[Observation]]:
    """Return what makes maps, and the curves that give a y for each x, which go over them."""
    others = [name for name in variables if name != sides[1]]
    lines = {
        label
        for label, own in grouped((e.row.estimator, e) for e in every if not e.row.loss).items()
        if len({(e.key(others), e.row.risk) for e in own}) == count(own, others)
    }
    if not any(each.row.loss for each in every) or not is_numeric(every, sides[1]):
        return every, []
    mapped = [each for each in every if each.row.estimator not in lines]
    return mapped, [each for each in every if each.row.estimator in lines]


def draw_map(facets: Facets, curves: list[Observation], keys: Values) -> Figure:
    x, y = (_side(facets, name) for name in facets.chosen.axis)
    groups = grouped((facet.losses, facet) for facet in facets.panels)
    norms = {losses: _colouring(own, keys) for losses, own in groups.items()}
    page = facets.grid(keys, is_shared=len(groups) == 1 or bool(facets.chosen.rows))
    page.aspect = 0.95
    at = {(c.row, c.column): f.losses for c, f in zip(page.cells, facets.panels, strict=True)}
    names = [
        n for n in facets.chosen.rows + facets.chosen.columns if n not in ("estimator", "loss")
    ]
    over, has_gaps = grouped((each.key(names), each) for each in curves), False
    for cell, facet in zip(page.cells, facets.panels, strict=True):
        [axes], values = cell.axes, np.full((len(y.centres), len(x.centres)), np.nan)
        for each in facet.members:
            place = y.places[each.labels[y.name]], x.places[each.labels[x.name]]
            values[place] = each.row.risk
        mesh = axes.pcolormesh(x.edges, y.edges, values, **norms[facet.losses])
        mesh.set_rasterized(values.size > _MOST_DRAWN_CELLS)
        has_gaps |= bool(np.ma.is_masked(mesh.norm(np.ma.masked_invalid(values))))
        _set_axes(axes, x, y, page.panel_width)
        cell.entries = _draw_contours(axes, x, y, values, keys.get("contour", []))
        cell.entries += _draw_curves(axes, x, over.get(facet.members[0].key(names), []))
        axes.set_title(facet.title)
        cell.side = facet.side
        if at.get((cell.row, cell.column + 1)) != facet.losses:
            _add_bar(page, cell, mesh, name_of(e for f in groups[facet.losses] for e in f.members))
    hide_inner_labels(page.cells, [0] * len(page.cells))
    notes = ["Grey: no value on this scale."] * has_gaps
    return page.finish(notes + failure_notes(each.row for each in facets.every) + facets.cuts)


def _side(facets: Facets, name: str) -> _Side:
    values = levels(facets.every, name)
    if is_numeric(facets.every, name):
        values.sort()
        return _Side(name, {v: i for i, v in enumerate(values)}, np.array(values, dtype=float), [])
    names = [facets.value_label([name], (value,)) for value in values]
    return _Side(
        name, {v: i for i, v in enumerate(values)}, np.arange(len(values), dtype=float), names
    )


def _colouring(panels: list[Facet], keys: Values) -> Style:
    """A bias or a coverage diverges from its target. The panels of a measure share one scale."""
    every = [each for panel in panels for each in panel.members]
    risks = np.array([each.row.risk for each in every], dtype=float)
    known = risks[np.isfinite(risks)] if np.isfinite(risks).any() else np.zeros(1)
    nominal = every[0].row.nominal if len({each.row.nominal for each in every}) == 1 else None
    norm, colours = Normalize(known.min(), known.max()), matplotlib.rcParams["image.cmap"]
    if scale_is_logarithmic(risks_by_series(every), keys):
        norm = LogNorm(known[known > 0].min(), known.max())
    elif known.min() < 0 < known.max():
        norm, colours = CenteredNorm(0, float(abs(known).max())), "RdBu_r"
    elif nominal and nominal > 0.5 and known.min() < nominal < 1:
        norm, colours = TwoSlopeNorm(nominal, known.min(), 1), "RdBu"
    elif known.max() > 0.5 and are_shares(each.row for each in every):
        norm = Normalize(0, 1)
    return {"norm": norm, "cmap": matplotlib.colormaps[colours].with_extremes(bad=_EMPTY)}


def _set_axes(axes: Axes, x: _Side, y: _Side, inches: float) -> None:
    axes.set_xscale("log" if x.is_logarithmic else "linear")
    axes.set_yscale("log" if y.is_logarithmic else "linear")
    axes.set(xlim=x.edges[[0, -1]], ylim=y.edges[[0, -1]])
    x.mark(axes.xaxis, inches)
    y.mark(axes.yaxis, 1.5 * inches)
    axes.grid(False)
    axes.spines[:].set_visible(True)


def _draw_contours(axes: Axes, x: _Side, y: _Side, values: Array, at: list[float]) -> list[Entry]:
    entries = []
    for level, dashes in zip(at, cycle(("-", "--", ":", "-."))):
        if min(values.shape) > 1 and (values < level).any() and (values > level).any():
            style: Style = {"colors": "black", "linestyles": dashes, "linewidths": 1.2}
            contour = axes.contour(x.centres, y.centres, values, [level], **style)
            contour.set_path_effects(_OUTLINED["path_effects"])
            text = f"contour at {layout.value_label(level)}"
            entries.append((handle(color="black", linestyle=dashes), text))
    return entries


def _draw_curves(axes: Axes, x: _Side, curves: list[Observation]) -> list[Entry]:
    entries = []
    by_label = grouped((each.row.estimator, each) for each in curves).items()
    for (label, own), colour, dashes in zip(
        by_label, cycle(_CURVE_COLOURS), cycle(layout.CURVE_DASHES)
    ):
        heights = np.full(len(x.centres), np.nan)
        for each in (each for each in own if each.labels[x.name] in x.places):
            heights[x.places[each.labels[x.name]]] = each.row.risk
        axes.plot(x.centres, heights, color=colour, linestyle=dashes, zorder=3, **_OUTLINED)
        entries.append((handle(color=colour, linestyle=dashes), layout.label(label)))
    return entries


def _add_bar(page: PanelGrid, cell: Slot, mesh: QuadMesh, name: str) -> None:
    cell.bar = page.new_axes()
    page.figure.colorbar(mesh, cax=cell.bar, label=layout.label(name))
    if isinstance(mesh.norm, LogNorm):
        tick_logarithmically(cell.bar.yaxis, 6)
    else:
        cell.bar.set_yscale("linear")
        cell.bar.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
