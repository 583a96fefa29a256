"""The risks that `solve` tried, with the target and the solution's interval."""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure

from simstudy._core.lists import spread
from simstudy._core.records import RiskSeries, RunRecords, Solved
from simstudy._report import layout
from simstudy._report.factors import short_values
from simstudy._report.layout import NOMINAL, ORDERED, formula, handle, label
from simstudy._report.panel_grid import PanelGrid, Slot
from simstudy._report.scales import set_log_axis, set_x_scale
from simstudy._report.wording import cut, leading_series

_MOST_PANELS = 6
_NOTE = "A dot's area shows its replicates. Bands: the solutions' 95% intervals."


def draw_crossings(results: RunRecords) -> Figure | None:
    tried = {each.row: each for each in results.solutions if each.trials}
    solved = [series for series in results.series if tried.keys() & series.rows]
    if not solved:
        return None
    shown = leading_series(solved, _MOST_PANELS)
    with layout.styled(results.figure):
        page = PanelGrid(len(shown))
        for cell, series in zip(page.cells, shown, strict=True):
            own = [tried[row] for row in series.rows if row in tried]
            _fill(cell, results, series, spread(own, len(ORDERED)))
        return page.finish([_NOTE, *cut(len(shown), len(solved), "series", "risks.csv")])


def _fill(cell: Slot, results: RunRecords, series: RiskSeries, chosen: list[Solved]) -> None:
    [axes], short, every = cell.axes, short_values(results), []
    for solution, look in zip(chosen, ORDERED[-len(chosen) :], strict=True):
        rows, colour = [results.trials[index] for index in solution.trials], look["color"]
        every.append(
            np.array([(r.point[results.solved], r.risk, r.replicates) for r in rows], float)
        )
        x, risks, counts = every[-1].T
        axes.plot(x, risks, color=colour, linewidth=0.6, alpha=0.5)
        sizes = 3 + 27 * counts / max(counts.max(), 1)
        axes.scatter(x, risks, sizes, color=colour, linewidths=0, zorder=3, clip_on=False)
        axes.axhline(solution.target, **NOMINAL)
        if solution.low is not None and solution.high is not None:
            axes.axvspan(solution.low, solution.high, color=colour, alpha=0.25, linewidth=0.6)
        if text := layout.point_label(results.risks[solution.row].point, series, short):
            cell.entries.append((handle(color=colour, marker="o"), text))
    x, risks, _ = np.concatenate(every).T
    set_x_scale(axes, x, logarithmic=chosen[0].is_log)
    known = np.r_[risks[np.isfinite(risks)], [each.target for each in chosen]]
    if known.min() > 0 and known.max() > 100 * known.min():
        set_log_axis(axes, known)
    cell.entries.append((handle(**NOMINAL), "target"))
    axes.set(xlabel=formula(results.solved), ylabel=label(series.loss))
    axes.set_title(layout.series_label(results, series))
