"""Drawing panels of lines, with their theory, their legend and risk ÷ rate beneath."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from simstudy._core.records import Rate
from simstudy._report import layout, references
from simstudy._report.layout import formula, minus
from simstudy._report.marks import (
    Points,
    draw_points,
    failure_notes,
    finish_linear_scale,
)
from simstudy._report.panel_grid import Slot
from simstudy._report.panels import Array, Line, Panel, hold_shares
from simstudy._report.rounding import decimals
from simstudy._report.scales import set_log_axis, set_x_scale


def set_x_axis(axes: Axes, panels: Sequence[Panel], inches: float) -> None:
    if panels[0].categories:
        layout.name_ticks(axes.xaxis, panels[0].categories, inches)
        return
    x = np.concatenate([line.x for panel in panels for line in panel.lines])
    is_a_rate = any(p.is_logarithmic and n.series.rate for p in panels for n in p.lines)
    set_x_scale(axes, x, logarithmic=True if is_a_rate else None, inches=inches)


def fill(cells: Sequence[Slot], panels: Sequence[Panel]) -> set[str]:
    """Draw panels that share their y scale. Return the notes that explain their marks."""
    every, notes = [line for panel in panels for line in panel.lines], set()
    are_shares, levels = hold_shares(every), references.constants(every)
    shows_nominal = references.shows_nominal([row for line in every for row in line.rows])
    for cell in cells[1:]:  # matplotlib passes a scale on only to axes that are shared already.
        cell.axes[0].sharey(cells[0].axes[0])
    if panels[0].is_logarithmic:
        _set_log_y_axis(cells[0].axes[0], every, False, np.empty(0))
    for cell, panel in zip(cells, panels, strict=True):
        main, *ratios = cell.axes
        lines = _side_by_side(panel.lines) if panel.categories else panel.lines
        points = [_points(main, line, panel, are_shares) for line in lines]
        notes |= draw_points(main, points)
        named = {_line_label(n, panel): p.handle() for p, n in zip(points, lines, strict=True)}
        entries, cuts = references.draw(main, panel, is_ratio=False)
        cell.entries = [(mark, text) for text, mark in named.items() if text] + panel.key + entries
        notes |= cuts | (references.draw_nominal(main, panel) if shows_nominal else set())
        main.set(title=panel.title, ylabel=panel.y_label)
        cell.axes[-1].set_xlabel(panel.x_label)
        cell.side = panel.side
        for axes in ratios:
            drawn = [line.over_rate() for line in lines if line.series.rate]
            _set_log_y_axis(axes, drawn, True, levels)
            notes |= draw_points(axes, [_points(axes, line, panel, False) for line in drawn])
            references.draw(axes, panel, is_ratio=True)
            axes.set_ylabel(f"{_numerator(panel)} ÷ rate")
    notes.update(failure_notes(row for line in every for row in line.rows))
    if not panels[0].is_logarithmic:
        finish_linear_scale([cell.axes[0] for cell in cells])
    return notes


def _numerator(panel: Panel) -> str:
    series = panel.lines[0].series
    if series.quantity:  # It starts with the variable that was solved for.
        return series.quantity.split()[0]
    return "value" if series.is_curve else series.summary.split()[-1].replace("mean", "risk")


def _side_by_side(lines: list[Line]) -> list[Line]:
    """Lines that have a name's place to themselves stay in its middle."""
    marked = [line for line in lines if not line.series.is_curve]
    if len({x for line in marked for x in line.x}) == sum(len(line.x) for line in marked):
        return lines
    step = min(0.15, 0.6 / len(marked))
    shifts = {id(line): step * (i - (len(marked) - 1) / 2) for i, line in enumerate(marked)}
    return [replace(line, x=line.x + shifts.get(id(line), 0)) for line in lines]


def _set_log_y_axis(axes: Axes, lines: list[Line], is_ratio: bool, levels: Array) -> None:
    """Controls and bounds may widen the limits only so far, so that they squash nothing."""
    main = [line for line in lines if not line.is_control and (line.risk > 0).any()]
    main = [line for line in main if not line.series.is_curve] or main or lines
    needed = [levels, *(n.risk + k * np.fmin(2 * n.se, n.risk / 2) for n in main for k in (-1, 1))]
    optional = np.concatenate([each for line in lines for each in (line.risk, line.bound)])
    reach = 2.0 if not is_ratio else 0.35 if len(levels) else 0.9
    least, ticks = 0.1 if len(levels) else 0.25, 4 if is_ratio else 7
    set_log_axis(axes, np.concatenate(needed), optional, reach=reach, least=least, ticks=ticks)


def _points(axes: Axes, line: Line, panel: Panel, are_shares: bool) -> Points:
    """Points that share an x cannot be joined, so they get their fitted line instead."""
    is_cloud = panel.is_moved or len(np.unique(line.x)) < len(line.x)
    term = line.term if line.term and line.term.along == panel.along else None
    look, joined = line.look, not is_cloud and not panel.categories
    if is_cloud and term and term.slope is not None and panel.is_logarithmic:
        power = (line.x / line.x[0]) ** term.slope
        level = references.typical((line.risk / power)[line.in_fit])
        axes.plot(line.x, level * power, **look)[0].set_marker("")
    elif line.series.is_curve and not (joined and len(line.x) > 1):
        look = look | references.DASH
    computed = line.computed & (not line.series.is_curve)
    return Points(look, line.x, line.risk, line.se, computed, line.in_fit, joined, are_shares)


def _line_label(line: Line, panel: Panel) -> str:
    term, facts = line.term, []
    if term and panel.is_logarithmic and not line.series.is_linear:
        facts.append(_slope(term, panel.along))
    if term:
        facts += [
            term.verdict.replace("_", " "),
            f"constant {term.constant_verdict}" * bool(term.constant_verdict),
        ]
    name = line.name + " (lower bound)" * references.is_a_bound(line, panel.lines)
    return ": ".join(filter(None, [name, ", ".join(filter(None, facts))]))


def _slope(term: Rate, along: str) -> str:
    if references.is_a_product(term):
        return _powers(term.powers)
    if term.slope is None or term.along != along:
        return ""
    return minus(f"slope {term.slope:z.{min(decimals(term.slope_se), 3)}f}")


def _powers(powers: dict[str, float]) -> str:
    def factor(base: str, power: float) -> str:
        exponent = f"{power:z.2f}".replace("-", "{-}")
        inner = formula(base)
        return (inner if base.isidentifier() else f"({inner})") + f"$^{{{exponent}}}$"

    return " ".join(factor(*each) for each in powers.items())
