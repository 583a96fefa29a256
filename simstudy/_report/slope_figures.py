"""Figures of exponents: the slope against a setting, and the best tuning along the grid."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simstudy._core.lists import grouped, spread
from simstudy._core.records import Rate, RiskSeries, RunRecords, TuningTrend
from simstudy._core.study import is_number
from simstudy._report import layout
from simstudy._report.factors import short_values
from simstudy._report.layout import THEORY, Style, formula, handle, label, minus
from simstudy._report.marks import Points, draw_points, explained
from simstudy._report.panel_grid import PanelGrid, Slot
from simstudy._report.panels import MOST_LINES, MOST_POINTS, suit_logarithms
from simstudy._report.rounding import decimals
from simstudy._report.scales import set_log_axis, set_x_scale
from simstudy._report.wording import cut, has_several_losses

_FEWEST_SETTINGS = 4
_MOST_PANELS = 6

Sloped = tuple[RiskSeries, Rate]


def draw_slopes(results: RunRecords) -> Figure | None:
    """Return slope against the first numeric setting that has at least four values, if any."""
    sloped = [
        (series, results.rates[index])
        for series in results.series
        for index in series.terms
        if results.rates[index].slope is not None
        and not series.is_linear
        and suit_logarithms([[results.risks[row].risk for row in series.rows]], bool(series.rate))
    ]
    name = next((name for name in results.variables if _is_an_axis(name, sloped)), None)
    if name is None:
        return None
    sloped = [pair for pair in sloped if name in pair[0].setting]
    # A variable that moves with it, as in `cases`, needs no panels of its own.
    values = {series.setting[name] for series, _ in sloped}
    others = [
        other
        for other in results.variables
        if len({(s.setting[name], s.setting.get(other)) for s, _ in sloped}) > len(values)
    ]
    groups = grouped(
        ((tuple(p for p in s.setting.items() if p[0] in others), s.loss, term.along), (s, term))
        for s, term in sloped
    )
    shown = spread(list(groups), _MOST_PANELS)
    lines = {key: grouped((pair[0].estimator, pair) for pair in groups[key]) for key in shown}
    drawn = {key: list(each.items())[:MOST_LINES] for key, each in lines.items()}
    with layout.styled(results.figure):
        looks = layout.looks(results, [label for each in drawn.values() for label, _ in each])
        page, notes = PanelGrid(len(shown)), set()
        for cell, ((setting, loss, along), members) in zip(page.cells, drawn.items(), strict=True):
            notes |= _fill_slopes(cell, name, dict(members), looks)
            own = {"loss": loss * has_several_losses(results), **dict(setting)}
            cell.axes[0].set(xlabel=formula(name), ylabel=f"slope along {formula(along)}")
            cell.axes[0].set_title(layout.setting_label(own, short_values(results)))
        most = max(map(len, lines.values()))
        cuts = cut(len(shown), len(groups), "panels") + cut(MOST_LINES, most, "series")
        return page.finish(explained(notes) + cuts + cut(MOST_POINTS, len(values), "settings"))


def _is_an_axis(name: str, sloped: list[Sloped]) -> bool:
    values = {series.setting[name] for series, _ in sloped if name in series.setting}
    return len(values) >= _FEWEST_SETTINGS and all(map(is_number, values))


def _fill_slopes(
    cell: Slot, name: str, members: dict[str, list[Sloped]], looks: dict[str, Style]
) -> set[str]:
    [axes], points, main = cell.axes, [], []
    theories: dict[str, dict[float, float]] = {}
    for estimator, pairs in members.items():
        pairs = spread(sorted(pairs, key=lambda pair: pair[0].setting[name]), MOST_POINTS)
        numbers = [(series.setting[name], term.slope, term.slope_se) for series, term in pairs]
        x, slopes, errors = np.array(numbers, dtype=float).T
        computed = np.array([term.evidence == "exact" for _, term in pairs])
        look = looks[estimator] | (layout.CURVE if pairs[0][0].is_curve else {})
        points.append(Points(look, x, slopes, errors, computed, np.isfinite(x)))
        cell.entries.append((points[-1].handle(), label(estimator)))
        for series, term in pairs:
            if term.theory is not None:
                theories.setdefault(series.rate, {})[series.setting[name]] = term.theory
        if all(series.expected in ("matches", "holds", "") for series, _ in pairs):
            main += [*(slopes - 2 * np.nan_to_num(errors)), *(slopes + 2 * np.nan_to_num(errors))]
    set_x_scale(axes, np.concatenate([each.x for each in points]))
    for (rate, theory), style in zip(theories.items(), THEORY, strict=False):
        axes.plot(*zip(*sorted(theory.items()), strict=True), **style)
        cell.entries.append((handle(**style), f"theory: {formula(rate)}"))
    if main:
        main += [slope for theory in theories.values() for slope in theory.values()]
        _keep_in_view(axes, main, np.concatenate([each.y for each in points]).tolist())
    return draw_points(axes, points)


def _keep_in_view(axes: Axes, main: list[float], others: list[float]) -> None:
    """A control may widen the limits only so far."""
    reach = max(max(main) - min(main), 0.3)
    low, high = min(main) - reach, max(main) + reach
    near = main + [slope for slope in others if low < slope < high]
    margin = 0.07 * max(max(near) - min(near), 0.3)
    axes.set_ylim(min(near) - margin, max(near) + margin)


def draw_tunings(results: RunRecords) -> Figure | None:
    """Return each `best_over` parameter along the grid, with its fitted power."""
    trends = [each for each in results.trends if any(v is not None for v in each.values)]
    if not trends:
        return None
    shown = spread(trends, _MOST_PANELS)
    with layout.styled(results.figure):
        looks = layout.looks(results, [results.series[each.series].estimator for each in shown])
        page, notes = PanelGrid(len(shown)), set()
        for cell, trend in zip(page.cells, shown, strict=True):
            series = results.series[trend.series]
            notes |= _fill_tuning(cell, trend, series, looks[series.estimator])
            cell.axes[0].set_title(layout.series_label(results, series))
        return page.finish(explained(notes) + cut(len(shown), len(trends), "panels"))


def _fill_tuning(cell: Slot, trend: TuningTrend, series: RiskSeries, look: Style) -> set[str]:
    [axes], along = cell.axes, np.array(series.along[trend.along], dtype=float)
    order = spread(np.argsort(along).tolist(), MOST_POINTS)
    x, values = along[order], np.array(trend.values, dtype=float)[order]
    axes.set(xlabel=formula(trend.along), ylabel=f"best {formula(trend.parameter)}")
    set_x_scale(axes, x, logarithmic=True)
    if np.nanmin(values) > 0:
        set_log_axis(axes, values)
    if trend.exponent is not None and trend.intercept is not None:
        fitted = x[np.array(series.in_fit)[order]]
        axes.plot(fitted, np.exp(trend.intercept + trend.exponent * np.log(fitted)), **THEORY[0])
        places = min(decimals(trend.exponent_se), 3)
        error = f" ± {trend.exponent_se:.{places}f}" if trend.exponent_se else ""
        text = minus(f"exponent {trend.exponent:z.{places}f}{error}")
        cell.entries.append((handle(**THEORY[0]), text))
    in_fit, none = np.array(series.in_fit)[order], np.zeros(len(x))
    return draw_points(axes, [Points(look, x, values, none, none > 0, in_fit, joined=False)])
