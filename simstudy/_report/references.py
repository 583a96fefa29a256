"""The lines that risks are held against: the theory, lower bounds and nominal levels."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from simstudy._core.lists import grouped
from simstudy._core.records import STANDS, Rate, Risk
from simstudy._report.layout import GREY, NOMINAL, THEORY, Style, formula, handle, minus
from simstudy._report.panel_grid import Entry
from simstudy._report.panels import Array, Line, Panel
from simstudy._report.wording import cut

DASH: Style = {"linestyle": "", "marker": "_", "markersize": 9}  # For a line that has one point.
NOMINAL_NOTE = "Dashed grey: the nominal level."

_BOUND_DASHES = ((0, (1, 1.5)), (0, (1, 3.5)), (0, (1, 1, 1, 4)))


def draw(axes: Axes, panel: Panel, *, is_ratio: bool) -> tuple[list[Entry], set[str]]:
    """Draw the theories and the lower bounds. Return their legend, and what was left out."""
    judged = panel.lines if panel.is_logarithmic else []
    theories = grouped((_theory_label(*pair, panel.along), pair) for pair in _theories(judged))
    bounds = grouped((line.name, line) for line in _bounds(panel.lines))
    entries: list[Entry] = []
    for (text, pairs), style in zip(theories.items(), THEORY, strict=False):
        for scale in dict.fromkeys(scale for _, scale in pairs) if is_ratio else ():
            axes.axhline(scale, **style)
        for line, scale in [] if is_ratio else pairs:
            axes.plot(line.x, scale * line.rate, **style | (DASH if len(line.x) == 1 else {}))
        entries.append((handle(**style), text))
    for (name, lines), dashes in zip(bounds.items(), _BOUND_DASHES, strict=False):
        style = {"color": GREY, "linestyle": dashes, "linewidth": 1.4}
        if panel.categories or all(len(np.unique(line.x)) == 1 for line in lines):
            style |= DASH
        for line in lines:
            bound = line.bound / line.rate if is_ratio else line.bound
            known = bound > 0 if panel.is_logarithmic else np.isfinite(bound)
            axes.plot(line.x[known], bound[known], **style)
        entries.append((handle(**style), "lower bound" + f" for {name}" * (len(bounds) > 1)))
    cuts = cut(len(THEORY), len(theories), "theories")
    return entries, {*cuts, *cut(len(_BOUND_DASHES), len(bounds), "lower bounds")}


def constants(lines: Sequence[Line]) -> Array:
    return np.array([line.series.constant for line in lines if line.series.constant])


def is_a_product(term: Rate) -> bool:
    """Whether a slope alone would misstate the risk, as for log(n)/n."""
    return bool(term.powers) and list(term.powers) != [term.along]


def typical(values: Array) -> float:
    values = values[values > 0]
    return float(np.exp(np.log(values).mean())) if len(values) else np.nan


def _theories(lines: list[Line]) -> list[tuple[Line, float]]:
    """Return lines and a scale for each rate: its constant, or one that meets the risks."""
    found = []
    claims = grouped(
        ((n.series.rate, *n.series.setting.items()), n) for n in lines if n.series.rate
    )
    for group in claims.values():
        owners = list(grouped((id(line.series), line) for line in group).values())
        sharp = {own[0].series.constant: own for own in reversed(owners) if own[0].series.constant}
        found += [(line, constant) for constant, own in reversed(sharp.items()) for line in own]
        if not sharp and len({x for line in group for x in line.x}) > 1:
            own = min(owners, key=_unfitness)
            ratios = np.concatenate([line.risk / line.rate for line in own])
            in_fit = np.concatenate([line.in_fit for line in own])
            scale = _scale(ratios[in_fit | ~in_fit.any()], own[0].series.bound)
            found += [(line, scale) for line in own]
    return found


def _unfitness(own: list[Line]) -> tuple[bool, ...]:
    """The theory is laid through an estimator that follows it, if there is one."""
    line = own[0]
    return not (line.risk > 0).any(), line.series.verdict not in STANDS, line.is_control


def _scale(ratios: Array, bound: str) -> float:
    """A bound touches the risks from its own side."""
    if bound and (positive := ratios[ratios > 0]).size:
        return float(positive.max() if bound == "at_most" else positive.min())
    return typical(ratios)


def _theory_label(line: Line, scale: float, along: str) -> str:
    series, term = line.series, line.term
    text = f"theory ∝ {formula(series.rate)}"
    if series.is_sum:
        text = f"theory: {formula(series.rate)}, fitted"
    if series.constant:
        text = f"theory: {formula(series.rate if scale == 1 else f'{scale:.4g}*({series.rate})')}"
    if series.bound:
        text = text.replace("theory", series.bound.replace("_", " "), 1)
    if term and term.theory is not None and term.along == along and not is_a_product(term):
        text += minus(f", slope {term.theory:z.3f}")
    return text


def shows_nominal(rows: Sequence[Risk]) -> bool:
    """A nominal level is marked unless it lies far beneath all, as under a power."""
    return any(row.nominal and row.risk is not None and row.risk < 3 * row.nominal for row in rows)


def draw_nominal(axes: Axes, panel: Panel) -> set[str]:
    """A level that differs between the lines, or along them, is drawn for each."""
    own = [
        tuple((x, row.nominal) for x, row in zip(line.x, line.rows, strict=True) if row.nominal)
        for line in panel.lines
    ]
    for points in dict.fromkeys(own):
        if len({level for _, level in points}) > 1:
            axes.plot(*zip(*points, strict=True), **NOMINAL)
    for level in sorted({p[0][1] for p in own if len({level for _, level in p}) == 1}):
        axes.axhline(level, **NOMINAL)
    return {NOMINAL_NOTE} if any(own) else set()


def is_a_bound(curve: Line, lines: list[Line]) -> bool:
    return curve.series.is_curve and any(_is_bound_of(n, curve.x, curve.risk) for n in lines)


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
