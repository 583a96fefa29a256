"""The main figure: risk against the grid, with the theory, and risk ÷ rate beneath."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simstudy._core.records import STANDS, Rate, RunRecords
from simstudy._core.study import is_number
from simstudy._report import layout
from simstudy._report.layout import (
    GREY,
    THEORY,
    Entry,
    PanelGrid,
    Slot,
    formula,
    handle,
    label,
    minus,
)
from simstudy._report.marks import Points, Style, draw_points, explained
from simstudy._report.panels import Array, Line, Panel, panels_of
from simstudy._report.rounding import decimals
from simstudy._report.scales import set_log_axis, set_x_scale
from simstudy._report.tables import grouped
from simstudy._report.wording import cut, has_several_losses

_BOUND_DASHES = ((0, (1, 1.5)), (0, (1, 3.5)), (0, (1, 1, 1, 4)))
_JOINT = "Joint fit: in each panel the other terms are held fixed by their fitted slopes."


def draw_rates(results: RunRecords) -> Figure:
    """Return the figure of `rates.png`. It leaves pyplot and matplotlib's settings alone."""
    with layout.styled():
        panels, cuts = panels_of(results)
        looks = layout.looks(results, [n.series.estimator for p in panels for n in p.lines])
        page = PanelGrid(len(panels), [i for i, panel in enumerate(panels) if panel.has_ratio])
        notes = set()
        for cell, panel in zip(page.cells, panels, strict=True):
            _set_x_axis(cell, panel)
            notes |= _fill(cell, panel, looks)
            _name_grid_points(cell.axes[0], panel)
            _set_titles(cell, panel, has_several_losses(results))
        cuts += sorted(notes - set(explained(notes)))
        joint = [_JOINT] * any(panel.held for panel in panels)
        return page.finish(explained(notes) + joint + cuts)


def _set_x_axis(cell: Slot, panel: Panel) -> None:
    axes, x = cell.axes[-1], np.concatenate([line.x for line in panel.lines])
    axes.set_xlabel(formula(panel.along))
    if panel.categories:
        layout.name_ticks(axes, panel.categories)
    else:
        set_x_scale(axes, x, logarithmic=True if panel.has_ratio else None)


def _name_grid_points(axes: Axes, panel: Panel) -> None:
    """Above an axis such as log(n), show n itself."""
    line = max(panel.lines, key=lambda each: len(each.x))
    points = [row.point for row in line.rows]
    moving = [name for name in points[0] if name not in panel.setting]
    if len(moving) != 1 or moving[0] == panel.along or not panel.has_ratio or panel.held:
        return
    if len(points) < 2 or not all(is_number(point[moving[0]]) for point in points):
        return
    kept, logs = [0], np.log(line.x)
    for index in range(1, len(points)):
        if logs[index] - logs[kept[-1]] > np.ptp(logs) / 6.5:
            kept.append(index)
    top = axes.secondary_xaxis("top")
    top.set_ticks(line.x[kept], [layout.value_label(points[i][moving[0]]) for i in kept])
    top.minorticks_off()
    top.set_xlabel(formula(moving[0]))


def _set_titles(cell: Slot, panel: Panel, with_loss: bool) -> None:
    first = panel.lines[0]
    quantity = "risk" if first.series.summary == "mean" else first.series.summary
    parts = [label(panel.loss) * with_loss, layout.setting_label(panel.setting)]
    if first.series.is_curve:
        quantity = name = "value"
    elif not panel.has_ratio:
        name, parts[0] = label(panel.loss), ""
        name += f" ({quantity})" * (quantity not in ("risk", panel.loss))
    else:
        name = "worst-case " * any(row.theta for row in first.rows) + quantity
    if panel.held:
        middles = {
            term: float(f"{value:.3g}") if value % 1 else value
            for term, value in panel.held.items()
        }
        parts.append(f"at {layout.setting_label(middles)}")
    # Without a `y`, matplotlib measures the axes at each drawing to lift the title over them.
    lift = None if cell.axes[0].child_axes else 1
    cell.axes[0].set_title(", ".join(filter(None, parts)), y=lift)
    cell.axes[0].set_ylabel(name)
    for ratio in cell.axes[1:]:
        ratio.set_ylabel(f"{quantity} ÷ rate")


def _fill(cell: Slot, panel: Panel, looks: dict[str, Style]) -> set[str]:
    """Draw a panel and its legend, and return the notes that explain its marks."""
    lines = _side_by_side(panel.lines) if panel.categories and panel.along else panel.lines
    theories = _theories(lines) if panel.has_ratio else []
    bounds = _bounds(panel.lines)
    notes = set(cut(len(THEORY), len(theories), "theories"))
    notes |= set(cut(len(_BOUND_DASHES), len(bounds), "lower bounds"))
    for axes, is_ratio in zip(cell.axes, (False, True), strict=False):
        drawn = [line.over_rate() for line in lines if line.series.rate] if is_ratio else lines
        if panel.is_logarithmic:
            levels = np.array([scale for line, scale in theories if line.series.constant])
            _set_log_y_axis(axes, drawn, is_ratio, levels if is_ratio else np.empty(0))
        points = [_points(axes, line, looks[line.series.estimator], panel) for line in drawn]
        notes |= draw_points(axes, points)
        if axes.get_yscale() == "linear" and axes.dataLim.y0 < 0 < axes.dataLim.y1:
            axes.axhline(0, color=GREY, linewidth=0.6, zorder=1)
        entries = _draw_theories(axes, theories, is_ratio)
        entries += _draw_bounds(axes, bounds, is_ratio, panel)
        if not is_ratio:
            notes |= _draw_nominal(axes, panel)
            named = [
                (p.handle(), _line_label(n, panel)) for p, n in zip(points, lines, strict=True)
            ]
            cell.entries = (
                named * bool(panel.along) + entries
            )  # Else the ticks name the estimators.
    return notes


def _side_by_side(lines: list[Line]) -> list[Line]:
    step = min(0.15, 0.6 / len(lines))
    return [replace(n, x=n.x + step * (i - (len(lines) - 1) / 2)) for i, n in enumerate(lines)]


def _set_log_y_axis(axes: Axes, lines: list[Line], is_ratio: bool, levels: Array) -> None:
    """Controls and bounds may widen the limits only so far, so that they squash nothing."""
    main = [line for line in lines if not line.is_control and (line.risk > 0).any()]
    main = [line for line in main if not line.series.is_curve] or main or lines
    needed = [levels, *(n.risk + k * np.fmin(2 * n.se, n.risk / 2) for n in main for k in (-1, 1))]
    optional = np.concatenate([each for line in lines for each in (line.risk, line.bound)])
    reach = 2.0 if not is_ratio else 0.35 if len(levels) else 0.9
    least, ticks = 0.1 if len(levels) else 0.25, 4 if is_ratio else 7
    set_log_axis(axes, np.concatenate(needed), optional, reach=reach, least=least, ticks=ticks)


def _points(axes: Axes, line: Line, look: Style, panel: Panel) -> Points:
    """Points that share an x cannot be joined, so they get their fitted line instead."""
    is_cloud = bool(panel.held) or len(np.unique(line.x)) < len(line.x)
    term = line.term if line.term and line.term.along == panel.along else None
    if is_cloud and term and term.slope is not None and panel.is_logarithmic:
        power = (line.x / line.x[0]) ** term.slope
        axes.plot(line.x, power * _typical((line.risk / power)[line.in_fit]), color=look["color"])
    joined = not is_cloud and not panel.categories
    return Points(look, line.x, line.risk, line.se, line.computed, line.in_fit, joined)


def _line_label(line: Line, panel: Panel) -> str:
    term, facts = line.term, []
    if term and _is_a_product(term) and panel.is_logarithmic:
        facts.append(_powers(term.powers))
    elif term and term.slope is not None and panel.is_logarithmic:
        facts.append(minus(f"slope {term.slope:z.{min(decimals(term.slope_se), 3)}f}"))
    if term and term.verdict:
        facts.append(term.verdict)
    if term and term.constant_verdict:
        facts.append(f"constant {term.constant_verdict}")
    is_bound = line.series.is_curve and any(_is_bound_of(n, line.x, line.risk) for n in panel.lines)
    return (
        label(line.series.estimator)
        + " (lower bound)" * is_bound
        + f": {', '.join(facts)}" * bool(facts)
    )


def _is_a_product(term: Rate) -> bool:
    """Whether a slope alone would misstate the risk, as for log(n)/n."""
    return bool(term.powers) and list(term.powers) != [term.along]


def _powers(powers: dict[str, float]) -> str:
    def factor(base: str, power: float) -> str:
        exponent = f"{power:z.2f}".replace("-", "{-}")
        inner = formula(base)
        return (inner if base.isidentifier() else f"({inner})") + f"$^{{{exponent}}}$"

    return " ".join(factor(*each) for each in powers.items())


def _typical(values: Array) -> float:
    values = values[values > 0]
    return float(np.exp(np.log(values).mean())) if len(values) else np.nan


def _scale(ratios: Array, bound: str) -> float:
    """A bound touches the risks from its own side."""
    if bound and (positive := ratios[ratios > 0]).size:
        return float(positive.max() if bound == "at_most" else positive.min())
    return _typical(ratios)


def _theories(lines: list[Line]) -> list[tuple[Line, float]]:
    """Return a line and a scale for each rate: its constant, or one that meets the risks."""
    found = []
    for group in grouped((n.series.rate, n) for n in lines if n.series.rate).values():
        sharp = {line.series.constant: line for line in reversed(group) if line.series.constant}
        found += [(line, constant) for constant, line in reversed(sharp.items())]
        if not sharp and len({x for line in group for x in line.x}) > 1:
            line = min(
                group,
                key=lambda n: (
                    not (n.risk > 0).any(),
                    n.series.verdict not in STANDS,
                    n.is_control,
                ),
            )
            ratios = (line.risk / line.rate)[line.in_fit | ~line.in_fit.any()]
            found.append((line, _scale(ratios, line.series.bound)))
    return found


def _draw_theories(axes: Axes, theories: list[tuple[Line, float]], is_ratio: bool) -> list[Entry]:
    entries: list[Entry] = []
    for (line, scale), style in zip(theories, THEORY, strict=False):
        if is_ratio:
            axes.axhline(scale, **style)
        else:
            axes.plot(line.x, scale * line.rate, **style)
        text = f"theory ∝ {formula(line.series.rate)}"
        if line.series.is_sum:
            text = f"theory: {formula(line.series.rate)}, fitted"
        if line.series.constant:
            sharp = line.series.rate if scale == 1 else f"{scale:.4g}*({line.series.rate})"
            text = f"theory: {formula(sharp)}"
        if line.series.bound:
            text = text.replace("theory", line.series.bound.replace("_", " "), 1)
        if line.term and line.term.theory is not None and not _is_a_product(line.term):
            text += minus(f", slope {line.term.theory:z.3f}")
        entries.append((handle(**style), text))
    return entries


def _draw_nominal(axes: Axes, panel: Panel) -> set[str]:
    """Mark the level of a coverage or a test, unless it lies far beneath all, as under a power."""
    levels = {
        x: row.nominal
        for line in panel.lines
        for x, row in zip(line.x, line.rows, strict=True)
        if row.nominal
    }
    if not levels or not any((line.risk < 3 * max(levels.values())).any() for line in panel.lines):
        return set()
    style: Style = {"color": GREY, "linestyle": (0, (4, 2)), "linewidth": 0.9, "zorder": 1.5}
    if len(distinct := set(levels.values())) > 1:
        axes.plot(*zip(*sorted(levels.items()), strict=True), **style)
    else:
        axes.axhline(distinct.pop(), **style)
    return {"Dashed grey: the nominal level."}


def _is_bound_of(line: Line, x: Array, values: Array) -> bool:
    known, other = np.isfinite(line.bound), dict(zip(x, values, strict=True))
    theirs = [other.get(at, np.nan) for at in line.x[known]]
    return bool(known.any()) and np.allclose(theirs, line.bound[known], rtol=1e-3, atol=0)


def _bounds(lines: list[Line]) -> list[Line]:
    """Return the first line with each lower bound, unless a curve shows that bound already."""
    shown, found = [(n.x, n.risk) for n in lines if n.series.is_curve], []
    for line in lines:
        known = np.isfinite(line.bound)
        if known.any() and not any(_is_bound_of(line, *each) for each in shown):
            shown.append((line.x[known], line.bound[known]))
            found.append(line)
    return found


def _draw_bounds(axes: Axes, lines: list[Line], is_ratio: bool, panel: Panel) -> list[Entry]:
    entries: list[Entry] = []
    for line, dashes in zip(lines, _BOUND_DASHES, strict=False):
        style: Style = {"color": GREY, "linestyle": dashes, "linewidth": 1.4}
        bound = line.bound / line.rate if is_ratio else line.bound
        known = bound > 0 if panel.is_logarithmic else np.isfinite(bound)
        if panel.categories or len(np.unique(line.x)) == 1:
            style = {"color": GREY, "linestyle": "", "marker": "_", "markersize": 9}
        axes.plot(line.x[known], bound[known], **style)
        owner = f" for {label(line.series.estimator)}" * (len(lines) > 1)
        entries.append((handle(**style), f"lower bound{owner}"))
    return entries
