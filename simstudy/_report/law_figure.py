"""Losses against their law: QQ plots, and the distance along the grid."""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure

from simstudy._core.lists import spread
from simstudy._core.records import LawRow, RiskSeries, RunRecords
from simstudy._report import layout
from simstudy._report.factors import short_values
from simstudy._report.layout import NOMINAL, ORDERED, THEORY, Style, formula, handle, label
from simstudy._report.panel_grid import PanelGrid, Slot
from simstudy._report.scales import set_log_axis, set_x_scale
from simstudy._report.wording import cut, leading_series

_MOST_SERIES = 6


def draw_laws(results: RunRecords) -> Figure | None:
    """Give each series a row: its QQ plot, and its distances if it has several."""
    by_row = {each.row: each for each in results.laws if each.seen}
    judged = [series for series in results.series if by_row.keys() & series.rows]
    if not judged:
        return None
    shown = leading_series(judged, _MOST_SERIES)
    has_grid = any(len(series.rows) > 1 and series.along for series in shown)
    with layout.styled(results.figure):
        page = PanelGrid(len(shown) * (1 + has_grid), columns=2 * has_grid)
        cells = iter(page.cells)
        for series in shown:
            own = [by_row[row] for row in series.rows if row in by_row]
            _draw_quantiles(next(cells), results, series, own)
            if has_grid:
                _draw_distances(next(cells), series, own)
        return page.finish(cut(len(shown), len(judged), "series", "laws.csv"))


def _draw_quantiles(cell: Slot, results: RunRecords, series: RiskSeries, own: list[LawRow]) -> None:
    [axes], chosen, short = cell.axes, spread(own, len(ORDERED)), short_values(results)
    for law, look in zip(chosen, ORDERED[-len(chosen) :], strict=True):
        look = look | {"markersize": 0.6 * look["markersize"], "linewidth": 0.7}
        axes.plot(law.expected, law.seen, **look)
        if text := layout.point_label(results.risks[law.row].point, series, short):
            cell.entries.append((handle(**look), text))
    ends = [end for law in chosen for end in (law.expected[0], law.expected[-1])]
    axes.plot([min(ends), max(ends)], [min(ends), max(ends)], **THEORY[0])
    cell.entries.append((handle(**THEORY[0]), "the law"))
    names = {law.law for law in chosen}
    name = names.pop() if len(names) == 1 else chosen[0].law.partition("(")[0]
    axes.set_xlabel(f"quantile of {label(name)}")
    axes.set_ylabel(f"quantile of {label(series.loss)}")
    axes.set_title(f"{layout.series_label(results, series)}: {series.law_verdict}")


def _draw_distances(cell: Slot, series: RiskSeries, own: list[LawRow]) -> None:
    [axes] = cell.axes
    if not series.along:
        axes.set_axis_off()
        return
    term, values = next(iter(series.along.items()))
    places = dict(zip(series.rows, values, strict=True))
    rows = sorted((places[law.row], law.distance, law.noise_floor) for law in own)
    x, distances, floors = np.array(rows, dtype=float).T
    look: Style = {"color": layout.COLOURS[0], "marker": "o"}
    set_x_scale(axes, x)
    set_log_axis(axes, np.r_[distances, floors], least=1)
    axes.plot(x, distances, **look)
    axes.plot(x, floors, marker="_" * (len(x) == 1), **NOMINAL)
    axes.set(xlabel=formula(term), ylabel="Kolmogorov distance")
    cell.entries += [(handle(**look), "distance"), (handle(**NOMINAL), "noise floor")]
