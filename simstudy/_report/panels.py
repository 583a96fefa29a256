"""What goes into each panel of the main figure. It draws nothing."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy._core.records import Rate, Risk, RiskSeries, RunRecords, Values
from simstudy._core.study import argument_of_log, is_number, show
from simstudy._report.tables import grouped
from simstudy._report.wording import cut, leading_series, spread

Array = NDArray[np.float64]

MOST_PANELS = 12
MOST_LINES = 10
MOST_POINTS = 400
MOST_CATEGORIES = 24


@dataclass
class Line:
    """A series as it is drawn. A number that does not exist is NaN."""

    series: RiskSeries
    rows: list[Risk]
    term: Rate | None
    x: Array
    risk: Array
    se: Array
    rate: Array
    bound: Array
    in_fit: NDArray[np.bool_]

    @property
    def computed(self) -> NDArray[np.bool_]:
        return np.array([row.path == "exact" for row in self.rows])

    @property
    def is_control(self) -> bool:
        """Whether it is meant to stray from the theory, and so may leave the panel."""
        if self.series.expected == "any":
            return self.series.verdict in ("slower", "faster", "violated")
        return self.series.is_control

    def over_rate(self) -> Line:
        names = ("risk", "se", "bound", "rate")
        scaled: dict[str, Any] = {name: getattr(self, name) / self.rate for name in names}
        term = self.term
        if term and term.slope is not None and term.theory is not None:
            term = replace(term, slope=term.slope - term.theory)
        return replace(self, term=term, **scaled)


@dataclass
class Panel:
    setting: Values
    loss: str
    along: str
    lines: list[Line]
    categories: list[str] = field(default_factory=list)  # The ticks, where x is no number.
    held: dict[str, float] = field(default_factory=dict)  # The other terms of a joint fit.

    @cached_property
    def is_logarithmic(self) -> bool:
        has_rate = any(line.series.rate for line in self.lines)
        if not has_rate and any(line.series.is_linear for line in self.lines):
            return False
        return suit_logarithms([line.risk for line in self.lines], has_rate)

    @property
    def has_ratio(self) -> bool:
        return self.is_logarithmic and any(line.series.rate for line in self.lines)


def suit_logarithms(series: Sequence[Array | list[float | None]], has_rate: bool) -> bool:
    """Whether these risks belong on a log scale. Coverage, power and bias do not."""
    arrays = [np.array(each, dtype=float) for each in series]
    known = [risks[np.isfinite(risks)] for risks in arrays]
    risks = np.concatenate(known)
    if not len(risks) or risks.min() < 0:
        return False
    if has_rate:  # A few zeros do not spoil it: they are marked on the edge.
        return any((own > 0).sum() > len(own) / 2 for own in known)
    could_be_shares = 0.5 < risks.max() <= 1
    return bool(risks.max() / 5 > risks.min() > 0 and not could_be_shares)


def panels_of(results: RunRecords) -> tuple[list[Panel], list[str]]:
    """Return the panels, and a sentence for each way in which they show less than all."""
    if all(len(series.rows) == 1 and not series.rate for series in results.series):
        # `along` stands still, so another variable makes a better axis.
        points = [
            replace(series, setting=results.risks[series.rows[0]].point, along={}, terms=[])
            for series in results.series
        ]
        results = replace(results, series=points)
    sloped = [_against_a_variable(results, each) for each in results.series if each.along]
    groups = _groups(sloped) + _groups(_along_a_variable(results))
    wanted = [(group, term) for group in groups for term in group[0].along]
    if len(wanted) > MOST_PANELS:  # Those with an unexpected verdict are the last to be cut.
        surprising = [
            i for i, (group, _) in enumerate(wanted) if not all(s.as_expected for s in group)
        ]
        ranked = dict.fromkeys([*surprising, *spread(range(len(wanted)), MOST_PANELS)])
        shown = [wanted[index] for index in sorted(list(ranked)[:MOST_PANELS])]
    else:
        shown = wanted
    panels = [_panel(results, group, term) for group, term in shown]
    lines = max((len(group) for group, _ in shown), default=0)
    cuts = cut(len(shown), len(wanted), "panels") + cut(MOST_LINES, lines, "series of a panel")
    for panel, (group, _) in zip(panels, shown, strict=True):
        most = MOST_CATEGORIES if panel.categories else MOST_POINTS
        if any(len(series.rows) > most for series in group):
            cuts.append(f"At most {most} points of a series are shown.")
    return panels, list(dict.fromkeys(cuts))


def _against_a_variable(results: RunRecords, series: RiskSeries) -> RiskSeries:
    """A power of n is a curve along log(n) and a line along n, so it is drawn against n."""
    (term, logs), *others = series.along.items()
    if others or not any(results.rates[index].of_power for index in series.terms):
        return series
    name = argument_of_log(term)
    points = [results.risks[row].point for row in series.rows]
    values = [point.get(name, math.exp(min(x, 709))) for point, x in zip(points, logs, strict=True)]
    return replace(series, along={name: values}) if all(map(is_number, values)) else series


def _along_a_variable(results: RunRecords) -> list[RiskSeries]:
    """Join the risks that have no `along` term into series, along the first variable that moves."""
    single = [series for series in results.series if not series.along]
    moving = [name for name in results.variables if len({s.setting[name] for s in single}) > 1]
    numeric = [n for n in moving if all(is_number(s.setting[n]) for s in single)]
    name = next(iter(numeric + moving), "")
    members = grouped(
        ((tuple(p for p in s.setting.items() if p[0] != name), s.estimator, s.loss), s)
        for s in single
    )
    return [
        replace(
            group[0],
            setting=dict(setting),
            rows=[row for series in group for row in series.rows],
            along={name: [s.setting[name] if name else s.estimator for s in group for _ in s.rows]},
            in_fit=[True for series in group for _ in series.rows],
        )
        for (setting, _, _), group in members.items()
    ]


def _groups(series: Sequence[RiskSeries]) -> list[list[RiskSeries]]:
    """A curve joins the estimators that have its rate. Another rate means another scale."""

    def place(each: RiskSeries) -> tuple[Any, ...]:
        return tuple(each.setting.items()), tuple(each.along)

    groups = grouped(((place(s), s.loss, ""), s) for s in series if not s.is_curve)
    hosts = {(key[0], s.rate): key for key, group in reversed(groups.items()) for s in group}
    for curve in (each for each in series if each.is_curve):
        key = hosts.get((place(curve), curve.rate), (place(curve), "", curve.rate))
        groups.setdefault(key, []).append(curve)
    return list(groups.values())


def _panel(results: RunRecords, group: list[RiskSeries], term: str) -> Panel:
    group = leading_series(group, MOST_LINES)
    first, values = group[0], [value for series in group for value in series.along[term]]
    is_text = not all(map(is_number, values))
    categories = list(dict.fromkeys(map(show, values)))[:MOST_CATEGORIES] if is_text else []
    held = {name: sorted(x)[len(x) // 2] for name, x in first.along.items() if name != term}
    lines = [_line(results, series, term, categories, held) for series in group]
    return Panel(first.setting, first.loss, term, [n for n in lines if n.rows], categories, held)


def _line(
    results: RunRecords,
    series: RiskSeries,
    term: str,
    categories: list[str],
    held: dict[str, float],
) -> Line:
    places = dict(enumerate(series.along[term]))
    if categories:
        places = {i: categories.index(show(x)) for i, x in places.items() if show(x) in categories}
    order = spread(sorted(places, key=places.__getitem__), MOST_POINTS)
    rows = [results.risks[series.rows[index]] for index in order]
    fits = {results.rates[index].along: results.rates[index] for index in series.terms}
    numbers = [(row.risk, row.se, row.rate, row.lower_bound) for row in rows]
    risk, se, rate, bound = np.array(numbers, dtype=float).reshape(-1, 4).T
    # A joint fit is shown a term at a time: each point is moved along the fitted plane until the
    # other terms have their middle values. The slope in the panel is then the term's own.
    moved = np.zeros(len(order))
    for name, middle in held.items():
        step = middle / np.array(series.along[name], dtype=float)[order]
        moved += abs(np.log(step))
        theory = step ** (fits[name].theory or 0.0)
        slope = fits[name].slope
        fitted = theory if slope is None else step**slope
        risk, se, rate, bound = risk * fitted, se * fitted, rate * theory, bound * theory
    x = np.array([places[index] for index in order], dtype=float)
    if held:  # A bound need not lie in a plane, so each x keeps the one that was moved least.
        bound[[distance > moved[x == at].min() for at, distance in zip(x, moved, strict=True)]] = (
            np.nan
        )
    fit = fits.get(term) or next(iter(fits.values()), None)
    return Line(series, rows, fit, x, risk, se, rate, bound, np.array(series.in_fit)[order])
