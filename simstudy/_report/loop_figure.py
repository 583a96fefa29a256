"""Nested loop plots (Rücker and Schwarzer, 2014): all settings of a design along one axis."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from simstudy._core.lists import grouped
from simstudy._core.records import Values
from simstudy._report import layout, references
from simstudy._report.facets import Facet, Facets, hide_inner_labels
from simstudy._report.factors import Key, are_shares, combinations, levels, name_of
from simstudy._report.layout import GREY, NOMINAL, Style, handle
from simstudy._report.marks import failure_notes, finish_linear_scale
from simstudy._report.panel_grid import PanelGrid, Slot
from simstudy._report.panels import Array, risks_by_series, scale_is_logarithmic
from simstudy._report.scales import set_log_axis

_MOST_NAMED_LEVELS = 8
_MOST_DIVIDERS = 30
_MOST_BANDS = 500


def draw_loops(facets: Facets, keys: Values) -> Figure:
    loops = facets.chosen.axis
    settings = combinations(facets.every, loops)
    places = {key: place for place, key in enumerate(settings)}
    values = {name: levels(facets.every, name) for name in loops}
    ranks = [{value: rank for rank, value in enumerate(own)} for own in values.values()]
    codes = np.array([[rank[v] for rank, v in zip(ranks, key, strict=True)] for key in settings])
    names = {n: [facets.value_label([n], (v,)) for v in own] for n, own in values.items()}
    facets.columns = facets.columns or 1
    lowest = {panel.place % facets.columns: index for index, panel in enumerate(facets.panels)}
    page = facets.grid(keys, list(lowest.values()), is_wide=True)
    if len(lowest) < len(facets.panels):
        page.aspect = 0.2
    notes: set[str] = set()
    for group in grouped(
        (p.losses, (c, p)) for c, p in zip(page.cells, facets.panels, strict=True)
    ).values():
        notes |= _fill(facets, group, places, keys)
    for cell in page.cells:
        draw_key(page, cell, codes, names)
    hide_inner_labels(page.cells, [panel.losses for panel in facets.panels])
    return page.finish(sorted(notes) + facets.cuts)


def _fill(
    facets: Facets, group: list[tuple[Slot, Facet]], places: dict[Key, int], keys: Values
) -> set[str]:
    """Draw the panels of one measure, on one scale."""
    every = [each for _, panel in group for each in panel.members]
    rows, shared = [each.row for each in every], [cell.axes[0] for cell, _ in group]
    risks = np.array([row.risk for row in rows], dtype=float)
    is_logarithmic = scale_is_logarithmic(risks_by_series(every), keys)
    for axes in shared[1:]:
        axes.sharey(shared[0])
    if is_logarithmic:
        set_log_axis(shared[0], risks)
    limits = (0, 1) if are_shares(rows) else (-np.inf, np.inf)
    notes, name = set(failure_notes(rows)), name_of(every)
    has_level = references.shows_nominal(rows)
    for (cell, panel), axes in zip(group, shared, strict=True):
        traces = facets.traces(panel)
        for trace, weight in zip(traces, weights(len(traces)), strict=True):
            numbers = np.full((len(places), 3), np.nan)
            for each in trace.members:
                numbers[places[each.key(facets.chosen.axis)]] = (
                    each.row.risk,
                    each.row.se,
                    each.row.nominal,
                )
            risk, se, nominal = numbers.T
            cell.entries += [(draw_steps(axes, risk, trace.look, weight), trace.name)] * bool(
                trace.name
            )
            if len(places) <= _MOST_BANDS and (se > 0).any():
                low, high = (np.clip(risk + k * se, *limits) for k in (-2, 2))
                band: Style = {"color": trace.look["color"], "alpha": 0.2, "linewidth": 0}
                edges = np.arange(len(places) + 1).repeat(2)[1:-1]
                axes.fill_between(edges, low.repeat(2), high.repeat(2), **band)
                notes.add("Bands: ±2 standard errors.")
            if has_level and np.isfinite(nominal).any():
                _draw_level(axes, nominal)
                notes.add(references.NOMINAL_NOTE)
        axes.set(title=panel.title, ylabel=layout.label(name))
        cell.side = panel.side
    if not is_logarithmic:
        finish_linear_scale(shared)
    return notes


def _draw_level(axes: Axes, nominal: Array) -> None:
    """Estimators share their level, and dashes that lie on each other would merge."""
    known = np.unique(nominal[np.isfinite(nominal)])
    if len(known) > 1:
        axes.stairs(nominal, baseline=None, **NOMINAL)
    elif not any(np.all(line.get_ydata() == known[0]) for line in axes.lines):
        axes.axhline(known[0], **NOMINAL)


def weights(count: int) -> Array:
    """Later lines are thinner, so that an equal one shows behind them."""
    return np.linspace(1.6, 0.7, count) if count > 1 else np.ones(count)


def draw_steps(axes: Axes, heights: Array, look: Style, weight: float) -> Line2D:
    """Draw a step for each setting, and return the mark for a legend."""
    style: Style = {key: look[key] for key in ("color", "linestyle") if key in look}
    style["linewidth"] = weight * rcParams["lines.linewidth"]
    axes.stairs(heights, baseline=None, zorder=2, **style)
    return handle(**style)


def draw_key(
    page: PanelGrid, cell: Slot, codes: NDArray[Any], names: Mapping[str, Sequence[str]]
) -> None:
    """Divide the outer loop, and spell the loops out in the lower axes, if the cell has them.

    `codes` has a row for each setting, with the number of its value in each loop.
    """
    above, *lower = cell.axes
    above.set(xticks=[], xlim=(0, len(codes)))
    starts = np.flatnonzero(np.diff(codes[:, 0])) + 1
    if len(names) > 1 and len(starts) <= _MOST_DIVIDERS:
        style: Style = {"color": rcParams["grid.color"], "linewidth": 0.8, "zorder": 0.5}
        above.vlines(starts, 0, 1, transform=above.get_xaxis_transform(), **style)
    page.lower_height = 0.032 * rcParams["font.size"] * len(names)
    for below in lower:
        for depth, (name, labels) in enumerate(names.items()):
            steps = 0.33 * codes[:, depth] / max(len(labels) - 1, 1) - depth
            below.stairs(steps, baseline=None, color=GREY, linewidth=0.8)
            text = f"{layout.formula(name)}: {_listed(labels, page.panel_width)}"
            below.text(0, 0.5 - depth, text, size="small")
        below.set_ylim(0.95 - len(names), 0.9)
        below.set_axis_off()


def _listed(labels: Sequence[str], inches: float) -> str:
    text = ", ".join(labels)
    if len(labels) > 3 and (len(labels) > 2 * _MOST_NAMED_LEVELS or len(text) > 17 * inches):
        return f"{labels[0]}, {labels[1]}, …, {labels[-1]} ({len(labels)} values)"
    return text
