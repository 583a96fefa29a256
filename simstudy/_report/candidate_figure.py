"""Risk against the thetas or tunings that competed, with the choice marked."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simstudy._core.lists import grouped, spread
from simstudy._core.records import Candidate, RiskSeries, RunRecords
from simstudy._core.study import is_number
from simstudy._report import layout
from simstudy._report.factors import short_values
from simstudy._report.layout import ORDERED, Style, formula, handle, label
from simstudy._report.marks import Points, draw_points, explained
from simstudy._report.panel_grid import PanelGrid, Slot
from simstudy._report.panels import MOST_POINTS, Array
from simstudy._report.scales import set_log_axis, set_signed_log_x_scale, set_x_scale
from simstudy._report.wording import cut

_MOST_PANELS = 6
_MOST_NAMES = 12
_RING: Style = {"color": "#D55E00", "marker": "o", "markersize": 9, "markerfacecolor": "none"}


@dataclass
class _Contest:
    """The candidates of one series at a few grid points. Without a parameter they go by name."""

    series: RiskSeries
    kind: str
    parameter: str
    by_row: dict[int, list[Candidate]]
    shares_axis: bool  # Whether other parameters vary too, so that no line joins the points.


def draw_candidates(results: RunRecords) -> Figure | None:
    contests = _contests(results)
    if not contests:
        return None
    # Every estimator gets a panel before any gets a second.
    turns = grouped(((c.series.estimator, c.kind, c.parameter), c) for c in contests).values()
    ranked = sorted((turn, i) for i, own in enumerate(turns) for turn in range(len(own)))
    shown = [list(turns)[index][turn] for turn, index in ranked[:_MOST_PANELS]]
    with layout.styled(results.figure):
        page, notes = PanelGrid(len(shown)), set()
        for cell, contest in zip(page.cells, shown, strict=True):
            notes |= _fill(cell, contest, results)
            title = layout.series_label(results, contest.series)
            cell.axes[0].set_title(title)
        ring = "Ringed: the choice. Simulated risks are the pilot's."
        return page.finish([ring, *explained(notes), *cut(len(shown), len(contests), "panels")])


def _contests(results: RunRecords) -> list[_Contest]:
    entrants = grouped(((each.row, each.kind), each) for each in results.candidates)
    contests = []
    for series in results.series:
        for kind in ("tuning", "theta"):
            rows = [row for row in series.rows if len(entrants.get((row, kind), ())) > 1]
            by_row = {row: entrants[row, kind] for row in spread(rows, len(ORDERED))}
            if by_row:
                names = _parameters(list(by_row.values()))
                contests += [_Contest(series, kind, n, by_row, len(names) > 1) for n in names]
    return contests


def _parameters(fields: list[list[Candidate]]) -> list[str]:
    """Return the numeric parameters that tell the candidates apart, or else only ""."""
    every = [each for field in fields for each in field]
    names = [
        name
        for name in every[0].values
        if all(is_number(each.values.get(name)) for each in every)
        and any(len({each.values[name] for each in field}) > 1 for field in fields)
    ]
    from_one_block = len({each.label.rpartition(": ")[0] for each in every}) == 1
    return names if names and from_one_block else [""]


def _fill(cell: Slot, contest: _Contest, results: RunRecords) -> set[str]:
    [axes], by_row = cell.axes, contest.by_row
    choices = {row: [each for each in field if each.chosen] for row, field in by_row.items()}
    # Risks differ by orders of magnitude along the grid, which would flatten each profile.
    is_relative = len(by_row) > 1 and all(
        own and (own[0].risk or 0) > 0 for own in choices.values()
    )
    names = [] if contest.parameter else _names(contest)
    points, rings, short = [], [], short_values(results)
    for (row, field), look in zip(by_row.items(), ORDERED[-len(by_row) :], strict=True):
        scale = (choices[row][0].risk or 1.0) if is_relative else 1.0
        placed = sorted(_placed(field, contest.parameter, names), key=lambda pair: pair[0])
        rings += [(x, e.risk / scale) for x, e in placed if e.chosen and e.risk is not None]
        placed = spread(placed, MOST_POINTS)
        x, y, se = np.array([(x, e.risk, e.se) for x, e in placed], dtype=float).reshape(-1, 3).T
        computed = np.array([not each.replicates for _, each in placed], dtype=bool)
        joined = not names and not contest.shares_axis
        points.append(Points(look, x, y / scale, se / scale, computed, np.isfinite(x), joined))
        if text := layout.point_label(results.risks[row].point, contest.series, short):
            cell.entries.append((points[-1].handle(), text))
    chosen_x, chosen_y = np.array(rings).reshape(-1, 2).T
    if names:
        _number_names(cell, contest, names)
    else:
        _set_x_axis(axes, np.concatenate([each.x for each in points]), chosen_x)
        axes.set_xlabel(formula(contest.parameter))
    if contest.kind == "tuning" and len(chosen_y) and chosen_y.min() > 0:
        set_log_axis(axes, chosen_y, np.concatenate([each.y for each in points]), reach=1.3)
    elif is_relative:
        axes.update_datalim([(0, 0)], updatex=False)
    axes.set_ylabel("risk ÷ risk at the choice" if is_relative else "risk")
    axes.plot(chosen_x, chosen_y, linestyle="", zorder=4, clip_on=False, **_RING)
    return draw_points(axes, points)


def _placed(
    field: list[Candidate], parameter: str, names: list[str]
) -> list[tuple[float, Candidate]]:
    if parameter:
        return [(each.values[parameter], each) for each in field]
    return [(names.index(each.label) + 1, each) for each in field if each.label in names]


def _names(contest: _Contest) -> list[str]:
    every = [each for field in contest.by_row.values() for each in field]
    order = list(dict.fromkeys(each.label for each in every))
    kept = list(dict.fromkeys([*(each.label for each in every if each.chosen), *order]))
    return sorted(kept[:_MOST_NAMES], key=order.index)


def _number_names(cell: Slot, contest: _Contest, names: list[str]) -> None:
    """Candidates' names are long, so the axis has numbers and the legend has the names."""
    [axes], total = cell.axes, len({c.label for field in contest.by_row.values() for c in field})
    axes.set_xticks(range(1, len(names) + 1))
    axes.set_xlim(0.5, len(names) + 0.5)
    axes.set_xlabel(contest.kind + f" ({len(names)} of {total:,})" * (len(names) < total))
    for number, name in enumerate(names, start=1):
        cell.entries.append((handle(linestyle=""), f"{number}: {label(name)}"))


def _set_x_axis(axes: Axes, x: Array, chosen: Array) -> None:
    """A choice that lies very near to zero would vanish on an even scale."""
    nearest = min(abs(chosen[chosen != 0]), default=np.inf)
    if nearest > abs(x).max() / 30:
        set_x_scale(axes, x, logarithmic=False if x.min() <= 0 or len(x) > 60 else None)
    elif x.min() > 0:
        set_x_scale(axes, x, logarithmic=True)
    else:
        set_signed_log_x_scale(axes, x, nearest)
