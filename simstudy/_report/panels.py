"""Panels of lines, and those of a study of rates: one for each setting. It draws nothing."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy._core.lists import grouped, spread
from simstudy._core.records import Rate, Risk, RiskSeries, RunRecords, Values
from simstudy._core.study import argument_of_log, is_number
from simstudy._report import layout
from simstudy._report.factors import (
    Key,
    Observation,
    are_shares,
    hosts_of,
    measure_name,
    short_values,
)
from simstudy._report.layout import Style
from simstudy._report.panel_grid import Entry
from simstudy._report.rounding import to_digits
from simstudy._report.wording import cut, has_several_losses, leading_series

Array = NDArray[np.float64]

MOST_PANELS = 24
MOST_LINES = 10
MOST_POINTS = 400

_MOST_MIXED_PANELS = 12  # Past these, a loss without slopes is left to its own figure.
_FLAT = 0.05  # How far the logarithm of a rate may lie from a plane, for points to be moved in it.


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
    name: str
    look: Style

    @classmethod
    def through(
        cls,
        rows: list[Risk],
        x: Sequence[float],
        in_fit: Sequence[bool],
        series: RiskSeries,
        term: Rate | None,
        name: str,
        look: Style,
    ) -> Line:
        numbers = [(row.risk, row.se, row.rate, row.lower_bound) for row in rows]
        risk, se, rate, bound = np.array(numbers, dtype=float).reshape(-1, 4).T
        places, fitted = np.array(x, dtype=float), np.array(in_fit, dtype=bool)
        return cls(series, rows, term, places, risk, se, rate, bound, fitted, name, look)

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
    """Its texts are written for matplotlib."""

    lines: list[Line]
    along: str  # The formula on the x axis, if it is numeric.
    x_label: str
    y_label: str
    title: str = ""
    side: str = ""  # Names its row.
    categories: list[str] = field(default_factory=list)  # The ticks, where x is no number.
    key: list[Entry] = field(default_factory=list)  # Further entries of its legend.
    is_moved: bool = False  # Whether the other terms of a joint fit are held fixed.
    is_logarithmic: bool = False
    has_ratio: bool = False
    moving: str = ""  # The variable behind `along`, if that is a formula of one.


def scale_is_logarithmic(drawn: Sequence[tuple[RiskSeries, Array]], keys: Values) -> bool:
    """`drawn` has each series with those of its risks that are to share the scale."""
    if "scale" in keys:
        return keys["scale"] == "log" and any((risks > 0).any() for _, risks in drawn)
    has_rate = any(series.rate for series, _ in drawn)
    if not has_rate and any(series.is_linear for series, _ in drawn):
        return False
    return suit_logarithms([risks for _, risks in drawn], has_rate)


def risks_by_series(every: Iterable[Observation]) -> list[tuple[RiskSeries, Array]]:
    groups = grouped((id(each.series), each) for each in every).values()
    return [(own[0].series, np.array([e.row.risk for e in own], dtype=float)) for own in groups]


def hold_shares(lines: Sequence[Line]) -> bool:
    return are_shares(row for line in lines if not line.series.is_curve for row in line.rows)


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


def has_slopes(results: RunRecords, series: RiskSeries) -> bool:
    terms = [results.rates[index] for index in series.terms]
    is_sloped = not series.is_linear and any(term.slope is not None for term in terms)
    return bool(series.rate) or is_sloped


def panels_of(results: RunRecords, keys: Values) -> tuple[list[Panel], list[str]]:
    """Return the panels, and a sentence for each way in which they show less than all."""
    groups = _groups([_against_a_variable(results, s) for s in results.series])
    losses, left_out = list(dict.fromkeys(group[0].loss for group in groups)), []
    groups.sort(key=lambda group: losses.index(group[0].loss))
    if len(groups) > _MOST_MIXED_PANELS:
        sloped = {series.loss for series in results.series if has_slopes(results, series)}
        groups = [group for group in groups if group[0].loss in {*sloped, ""}]
        left_out = [layout.label(loss) for loss in losses if loss and loss not in sloped]
    wanted = [(group, term) for group in groups for term in group[0].along]
    if len(wanted) > MOST_PANELS:  # Those with an unexpected verdict are the last to be cut.
        surprising = [
            i for i, (group, _) in enumerate(wanted) if not all(s.as_expected for s in group)
        ]
        ranked = dict.fromkeys([*surprising, *spread(range(len(wanted)), MOST_PANELS)])
        shown = [wanted[index] for index in sorted(list(ranked)[:MOST_PANELS])]
    else:
        shown = wanted
    kept = [(leading_series(group, MOST_LINES), term) for group, term in shown]
    looks = layout.looks(results, (series.estimator for group, _ in kept for series in group))
    panels = [_panel(results, group, term, looks, keys) for group, term in kept]
    short, with_loss = short_values(results), has_several_losses(results)
    for panel, (group, term) in zip(panels, kept, strict=True):
        own = {"loss": group[0].loss * (with_loss and panel.has_ratio)} | group[0].setting
        middles = {name: to_digits(value, 3) for name, value in _middles(group[0], term).items()}
        held = f"at {layout.setting_label(middles)}" * panel.is_moved
        panel.title = ", ".join(filter(None, [layout.setting_label(own, short), held]))
    lines = max(len(group) for group, _ in shown)
    cuts = cut(len(shown), len(wanted), "panels") + cut(MOST_LINES, lines, "series of a panel")
    cuts += [f"Not shown here: {', '.join(left_out)}."] * bool(left_out)
    points = max(len(series.rows) for group, _ in kept for series in group)
    return panels, cuts + cut(MOST_POINTS, points, "points of a series")


def _against_a_variable(results: RunRecords, series: RiskSeries) -> RiskSeries:
    """A power of n is a curve along log(n) and a line along n, so it is drawn against n."""
    (term, logs), *others = series.along.items()
    if others or not any(results.rates[index].of_power for index in series.terms):
        return series
    name = argument_of_log(term)
    points = [results.risks[row].point for row in series.rows]
    values = [point.get(name, math.exp(min(x, 709))) for point, x in zip(points, logs, strict=True)]
    return replace(series, along={name: values}) if all(map(is_number, values)) else series


def _groups(series: Sequence[RiskSeries]) -> list[list[RiskSeries]]:
    """A curve joins the estimators that have its rate. Another rate means another scale."""

    def place(each: RiskSeries) -> tuple[Any, ...]:
        return tuple(each.setting.items()), tuple(each.along)

    groups = grouped(((place(s), s.loss, ""), s) for s in series if not s.is_curve)
    host_of = hosts_of(series)
    for curve in (each for each in series if each.is_curve):
        key = place(curve), host_of(curve), ""
        is_guest = key in groups and bool(key[1])
        groups.setdefault(key if is_guest else (place(curve), "", curve.rate), []).append(curve)
    return list(groups.values())


def _panel(
    results: RunRecords, group: list[RiskSeries], term: str, looks: dict[str, Style], keys: Values
) -> Panel:
    held = _middles(group[0], term)
    is_moved = bool(held) and all(_is_a_plane(results, series) for series in group)
    lines, parts = [], {} if is_moved or not held else _part_markers(group, list(held))
    for series in group:
        look = looks[series.estimator] | (layout.CURVE if series.is_curve else {})
        order = spread(np.argsort(series.along[term], kind="stable").tolist(), MOST_POINTS)
        if is_moved:
            lines.append(_moved(results, _line(results, series, term, order, look), order, held))
            continue
        # Each line keeps the other terms at one value, so the joint fit's slope is none of theirs.
        for key, part in grouped(
            (tuple(series.along[n][i] for n in held), i) for i in order
        ).items():
            own = look if series.is_curve else look | parts.get(key, {})
            lines.append(line := _line(results, series, term, part, own))
            line.term = verdict_only(line.term) if held else line.term
    is_logarithmic = scale_is_logarithmic([(line.series, line.risk) for line in lines], keys)
    is_judged = is_logarithmic and any(series.rate for series in group)
    pairs = [(line.series, row) for line in lines for row in line.rows]
    moving = [name for name in results.variables if name not in group[0].setting]
    return Panel(
        lines,
        term,
        layout.formula(term),
        layout.label(measure_name(pairs, "risk" if is_judged and keys.get("ratio", True) else "")),
        key=[
            (layout.handle(color=layout.GREY, linestyle="", **look), _part_label(held, values))
            for values, look in parts.items()
        ],
        is_moved=is_moved,
        is_logarithmic=is_logarithmic,
        has_ratio=is_judged and keys.get("ratio", True),
        moving=moving[0]
        if is_judged and not held and len(moving) == 1 and moving != [term]
        else "",
    )


def verdict_only(term: Rate | None) -> Rate | None:
    return term and replace(term, slope=None, theory=None, powers={})


def _part_markers(group: list[RiskSeries], held: list[str]) -> dict[Key, Style]:
    """Give each value of the other terms a marker, if they are few."""
    values = sorted({key for s in group for key in zip(*(s.along[n] for n in held), strict=True)})
    looks = layout.palette(values if len(values) <= MOST_LINES else [])
    return {key: {n: look[n] for n in ("marker", "markersize")} for key, look in looks.items()}


def _part_label(names: Iterable[str], values: Key) -> str:
    return layout.setting_label({n: to_digits(v, 3) for n, v in zip(names, values, strict=True)})


def _middles(series: RiskSeries, term: str) -> dict[str, float]:
    return {name: sorted(x)[len(x) // 2] for name, x in series.along.items() if name != term}


def _is_a_plane(results: RunRecords, series: RiskSeries) -> bool:
    """Whether the rate is a product of powers of the terms. A sum has no one slope to move by."""
    if series.is_sum or not series.terms:
        return False
    rates = np.log([results.risks[row].rate or 1.0 for row in series.rows])
    terms = np.column_stack([np.ones(len(rates)), *map(np.log, series.along.values())])
    return bool(abs(terms @ np.linalg.lstsq(terms, rates)[0] - rates).max() < _FLAT)


def fit_along(results: RunRecords, series: RiskSeries, term: str) -> Rate | None:
    fits = {results.rates[index].along: results.rates[index] for index in series.terms}
    return fits.get(term) or next(iter(fits.values()), None)


def _line(
    results: RunRecords, series: RiskSeries, term: str, order: list[int], look: Style
) -> Line:
    return Line.through(
        [results.risks[series.rows[index]] for index in order],
        [series.along[term][index] for index in order],
        [series.in_fit[index] for index in order],
        series,
        fit_along(results, series, term),
        layout.label(series.estimator),
        look,
    )


def _moved(results: RunRecords, line: Line, order: list[int], held: dict[str, float]) -> Line:
    """Move each point along the fitted plane until the other terms have their middle values.

    The slope in the panel is then the term's own.
    """
    distances = np.zeros(len(order))
    for name, middle in held.items():
        fit = fit_along(results, line.series, name)
        assert fit
        step = middle / np.array(line.series.along[name], dtype=float)[order]
        distances += abs(np.log(step))
        theory = step ** (fit.theory or 0.0)
        fitted = theory if fit.slope is None else step**fit.slope
        line.risk, line.se = line.risk * fitted, line.se * fitted
        line.rate, line.bound = line.rate * theory, line.bound * theory
    # A bound need not lie in a plane, so each x keeps the one that was moved least.
    line.bound[distances > [distances[line.x == at].min() for at in line.x]] = np.nan
    return line
