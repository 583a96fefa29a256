"""The figure of a study of rates: a panel for each setting, with risk ÷ rate beneath."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simstudy._core.records import RunRecords, Values
from simstudy._core.study import is_number
from simstudy._report import layout
from simstudy._report.layout import formula
from simstudy._report.line_panels import fill, set_x_axis
from simstudy._report.marks import (
    explained,
)
from simstudy._report.panel_grid import PanelGrid
from simstudy._report.panels import Panel, panels_of

_MOVED = "Joint fit: in each panel the other terms are held fixed by their fitted slopes."


def draw_rates(results: RunRecords, keys: Values) -> Figure:
    """Draw a panel for each setting, loss and `along` term, each on scales of its own."""
    panels, cuts = panels_of(results, keys)
    page = PanelGrid(len(panels), [i for i, p in enumerate(panels) if p.has_ratio], keys)
    notes = set()
    for cell, panel in zip(page.cells, panels, strict=True):
        set_x_axis(cell.axes[-1], [panel], page.panel_width)
        notes |= fill([cell], [panel])
        if panel.moving:
            _name_grid_points(cell.axes[0], panel)
    return page.finish(explained(notes) + [_MOVED] * any(p.is_moved for p in panels) + cuts)


def _name_grid_points(axes: Axes, panel: Panel) -> None:
    """Above an axis such as log(n), show n itself."""
    line = max(panel.lines, key=lambda each: len(each.x))
    values = [row.point[panel.moving] for row in line.rows]
    if len(values) < 2 or not all(map(is_number, values)):
        return
    kept, logs = [0], np.log(line.x)
    for index in range(1, len(values)):
        if logs[index] - logs[kept[-1]] > np.ptp(logs) / 6.5:
            kept.append(index)
    top = axes.secondary_xaxis("top")
    top.set_ticks(line.x[kept], [layout.value_label(values[i]) for i in kept])
    top.minorticks_off()
    top.set_xlabel(formula(panel.moving))
