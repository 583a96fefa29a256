"""Figures for ordinary simulation studies: zip, agreement and nested loop plots."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from simstudy import measures
from simstudy._api.frames.columns import Columns, as_pandas, listed, numbers, require
from simstudy._api.frames.replicates import baselines_of, columns_of, replicates_of, require_fields
from simstudy._core.errors import StudyError
from simstudy._core.lists import spread
from simstudy._report import layout
from simstudy._report.layout import COLOURS, GREY, handle
from simstudy._report.loop_figure import draw_key, draw_steps, weights
from simstudy._report.panel_grid import PanelGrid, Slot
from simstudy._report.rounding import shortened
from simstudy._report.wording import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from numpy.typing import NDArray
    from pandas import DataFrame

_MOST_PANELS = 24
_MOST_INTERVALS = 1000
_MOST_DOTS = 2000


def zip_plot(
    table: Any,
    truth: float | str,
    *,
    by: Columns = (),
    confidence: float = 0.95,
    **columns: str | None,
) -> Figure:
    """Draw each replicate's interval less the truth, with those that miss it the most on top.

    The colour changes at the height of the coverage (Morris, White and Crowther, 2019). Each
    estimator at each setting gets a panel, and there may be up to 24.

    Parameters
    ----------
    table
        A pandas or polars frame with a row for each replicate, as for `performance`. It needs the
        columns `estimate` and `se`, or `low` and `high`.
    truth
        The true value, or the name of the column that holds it.
    by
        The columns that define a setting.
    confidence
        The level of the intervals.
    columns
        Your own names for the columns, as in `estimate="b"`.

    Returns
    -------
    A matplotlib `Figure`.

    Examples
    --------
    >>> import pandas as pd, simstudy
    >>> table = pd.DataFrame({"estimate": [0.1, -0.4, 2.5, 0.9], "se": 1.0})
    >>> figure = simstudy.zip_plot(table, truth=0)
    >>> print(figure.axes[0].get_xlabel())
    interval − truth
    coverage 0.750 ± 0.217
    """
    table = as_pandas(table)
    roles = columns_of(table, by, columns, truth)
    ends = {"estimate": None} if "low" in roles else {}  # They need no estimate.
    require_fields(table, roles, columns | ends, [*listed(by), truth])
    found = [each for each in replicates_of(table, truth, by, roles) if each.has_interval]
    if not 0 < len(found) <= _MOST_PANELS:
        cause = f"a zip plot takes 1 to {_MOST_PANELS} sets of intervals, not {len(found)}."
        cause += " Choose some of the settings." * bool(found)
        raise StudyError("table", cause)
    with layout.styled():
        methods = len({repr(each.estimator) for each in found})
        page, strays = PanelGrid(len(found), columns=methods if 1 < methods <= 4 else 0), 0
        titles, notes = _titles([each.setting for each in found])
        for axes, each, title in zip(page.figure.axes, found, titles, strict=True):
            axes.set_title(title)
            if each.is_dead:
                _mark_as_failed(axes, f"{each.tried - len(each.truth):,} of {each.tried:,} failed")
                continue
            _, coverage, error = each.figure(measures.coverage, confidence=confidence)
            low, high = (end - each.truth for end in each.interval(confidence))
            misses = (low > 0) | (high < 0)
            order = np.lexsort((np.nan_to_num(abs(low + high) / (high - low)), misses))
            ranks = np.unique(np.linspace(0, len(order) - 1, _MOST_INTERVALS).round().astype(int))
            shown, heights = order[ranks], 100 * (ranks + 1) / len(order)
            colours = np.where(misses[shown], COLOURS[1], COLOURS[5]).tolist()
            left, right = _view(np.concatenate([low, high]), 0)
            strays += int(((low < left) | (high > right)).sum())
            starts, stops = (np.clip(end[shown], left, right) for end in (low, high))
            axes.hlines(heights, starts, stops, colors=colours, linewidth=0.6)
            axes.set_xlim(left, right)
            axes.axvline(0, color="black", linewidth=0.8)
            axes.axhline(100 * confidence, color="black", linewidth=0.8, linestyle="--")
            axes.set_xlabel(f"interval − truth\ncoverage {coverage:.3f} ± {error:.3f}")
            axes.set_ylabel("centile")
        notes += ["Orange: misses the truth.", "Dashed: the nominal coverage."]
        notes += [f"Cut at the edge: {counted(strays, 'interval')}."] * bool(strays)
        return page.finish(notes)


def _titles(settings: list[dict[str, Any]]) -> tuple[list[str], list[str]]:
    """Return a title for each panel, and a note with what all of them have in common."""
    short = shortened((name, value) for setting in settings for name, value in setting.items())
    same = {k: v for k, v in settings[0].items() if all(repr(s[k]) == repr(v) for s in settings)}
    titles = [{k: v for k, v in setting.items() if k not in same} for setting in settings]
    note = [f"All at {layout.setting_label(same, short)}."] * bool(same)
    return [layout.setting_label(title, short) for title in titles], note


def _is_near(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Whether each value lies within three times the span of the middle 80% from that middle."""
    finite = np.isfinite(values)
    if finite.sum() < 10:
        return finite
    low = np.quantile(values[finite], 0.1, method="higher")
    high = np.quantile(values[finite], 0.9, method="lower")
    reach = 3 * (high - low) or np.inf
    return finite & (values >= low - reach) & (values <= high + reach)


def _view(values: NDArray[Any], also: float) -> tuple[float, float]:
    """Return limits that leave the outliers out."""
    near = np.append(values[_is_near(values)], also)
    margin = 0.05 * np.ptp(near) or 1.0
    return near.min() - margin, near.max() + margin


def _mark_as_failed(axes: Axes, text: str) -> None:
    axes.set(xticks=[], yticks=[])
    axes.text(0.5, 0.5, text, ha="center", color=GREY, transform=axes.transAxes)


def agreement_plot(
    table: Any,
    *,
    by: Columns = (),
    field: str = "estimate",
    baseline: str | None = None,
    **columns: str | None,
) -> Figure:
    """Hold each estimator's estimates against those of a baseline, replicate by replicate.

    Each of up to 8 pairs gets a row of three panels: both distributions, one against the other, and
    their difference against their mean. The last has lines at the mean difference ± 1.96 standard
    deviations (Bland and Altman, 1986).

    Parameters
    ----------
    table
        A pandas or polars frame as for `performance`, with the columns `estimator` and `replicate`.
    by
        The columns that define a setting.
    field
        The field to compare, such as "estimate" or "se".
    baseline
        The estimator that the others are held against. By default it is the first.
    columns
        Your own names for the columns, as in `estimator="method"`.

    Returns
    -------
    A matplotlib `Figure`.

    Examples
    --------
    >>> import pandas as pd, simstudy
    >>> table = pd.DataFrame({"estimator": [*"AAABBB"], "replicate": [0, 1, 2, 0, 1, 2]})
    >>> table["estimate"] = [1.0, 2.0, 3.0, 1.1, 1.8, 3.3]
    >>> simstudy.agreement_plot(table).axes[2].get_ylabel()
    'B − A'
    """
    if field not in measures.FIELDS:
        raise StudyError("field", f"must be one of {', '.join(measures.FIELDS)}.")
    table = as_pandas(table)
    roles = _needing(table, by, columns, ["estimator", "replicate", field])
    # A row serves if it has this field, whatever else it lacks.
    unused = {
        role: name for role, name in roles.items() if role in measures.FIELDS and role != field
    }
    table = table.drop(columns=[name for name in unused.values() if name != roles[field]])
    found = replicates_of(table, 0.0, by, {r: n for r, n in roles.items() if r not in unused})
    giving = {each.estimator for each in found if len(each.truth)}
    found = [each for each in found if each.estimator in giving]
    pairs = [
        (base, each)
        for base, each in zip(baselines_of(found, baseline, field), found, strict=True)
        if base and base is not each
    ]
    if not 0 < 3 * len(pairs) <= _MOST_PANELS:
        cause = f"an agreement plot takes 1 to {_MOST_PANELS // 3} pairs, not {len(pairs)}."
        cause += " Choose some of the settings." * bool(pairs)
        raise StudyError("table", cause)
    with layout.styled():
        page, strays = PanelGrid(3 * len(pairs), columns=3), 0
        titles, notes = _titles([each.scenario for _, each in pairs])
        for row, (base, each) in enumerate(pairs):
            _, theirs, ours = np.intersect1d(base.ids, each.ids, return_indices=True)
            x, y = base.fields[field][theirs], each.fields[field][ours]
            near = _is_near(x) & _is_near(y)
            strays += int((~near).sum())
            names = [layout.label(str(e.estimator)) for e in (base, each)]
            cells = page.cells[3 * row : 3 * row + 3]
            cells[1].axes[0].set_title(titles[row])
            if near.sum() > 1:
                _draw_pair(cells, x[near], y[near], names, field)
                continue
            for cell, text in zip(
                cells, (" and ".join(names), "too few shared replicates", ""), strict=True
            ):
                _mark_as_failed(cell.axes[0], text)
        notes += ["Dashed: equal values.", "Grey: the mean difference ± 1.96 standard deviations."]
        notes += [f"At most {_MOST_DOTS:,} dots are shown."] * any(
            e.tried > _MOST_DOTS for e in found
        )
        notes += [f"Left out, of the lines too: {counted(strays, 'far outlier')}."] * bool(strays)
        return page.finish(notes)


def _needing(
    table: DataFrame, by: Columns, columns: dict[str, str | None], needed: list[str]
) -> dict[str, str]:
    roles = columns_of(table, by, columns)
    for role in (role for role in needed if role not in roles):
        raise StudyError(role, f'the table has no column {role!r}; name one as in {role}="x".')
    return roles


def _draw_pair(
    cells: list[Slot], x: NDArray[Any], y: NDArray[Any], names: list[str], field: str
) -> None:
    shapes, scatter, differences = (cell.axes[0] for cell in cells)
    edges = np.histogram_bin_edges([x, y], 30).tolist()
    for values, name, colour in zip((x, y), names, COLOURS, strict=False):
        shapes.hist(values, edges, histtype="step", color=colour, linewidth=1.1)
        cells[0].entries.append((handle(color=colour), name))
    shapes.set(xlabel=field, ylabel="replicates")
    dots: dict[str, Any] = {"color": COLOURS[0], "markersize": 2, "alpha": 0.4}
    shown, gap = spread(range(len(x)), _MOST_DOTS), y - x
    scatter.plot(x[shown], y[shown], ".", **dots)
    scatter.axline((x[0], x[0]), slope=1, **layout.THEORY[0])
    scatter.set(xlabel=names[0], ylabel=names[1])
    differences.plot((x + y)[shown] / 2, gap[shown], ".", **dots)
    for multiple in (-1.96, 0, 1.96):
        differences.axhline(gap.mean() + multiple * gap.std(ddof=1), color=GREY, linewidth=0.8)
    differences.axhline(0, **layout.THEORY[0])
    differences.set(xlabel="mean of the two", ylabel=f"{names[1]} − {names[0]}")


def nested_loop_plot(
    table: Any, *, by: Columns, value: str = "risk", estimator: str = "estimator"
) -> Figure:
    """Draw one number for each estimator over all settings of a factorial design, in one panel.

    The settings are ordered as by nested loops, which the steps beneath the panel spell out
    (Rücker and Schwarzer, 2014).

    Parameters
    ----------
    table
        A pandas or polars frame with one row for each setting and estimator.
    by
        The columns that define a setting, with the outermost loop first.
    value
        The column of the number to draw.
    estimator
        The column that names the estimator.

    Returns
    -------
    A matplotlib `Figure`.

    Examples
    --------
    >>> import pandas as pd, simstudy
    >>> table = pd.DataFrame({"noise": ["normal", "normal", "t3", "t3"], "n": [10, 40, 10, 40]})
    >>> table = table.assign(estimator="wald", coverage=[0.92, 0.94, 0.91, 0.95])
    >>> figure = simstudy.nested_loop_plot(table, by=["noise", "n"], value="coverage")
    >>> figure.axes[0].get_ylabel()
    'coverage'
    """
    import pandas as pd

    table, by = as_pandas(table), listed(by)
    for option, names in {"by": by, "estimator": [estimator], "value": [value]}.items():
        require(table, names, option)
    if "estimand" in table and "estimand" not in (*by, estimator) and table.estimand.nunique() > 1:
        by = ["estimand", *by]
    if table.empty or table.duplicated([*by, estimator]).any():
        cause = "there must be one row per setting and estimator; keep one loss, or add a column."
        raise StudyError("by", cause)
    factors = [pd.factorize(table[name], use_na_sentinel=False) for name in by]
    codes = np.column_stack([code for code, _ in factors])
    settings, places = np.unique(codes, axis=0, return_inverse=True)
    with layout.styled():
        page = PanelGrid(1, with_ratio=[0], is_wide=True)
        [cell] = page.cells
        looks = layout.palette(table[estimator].unique())
        for (name, look), weight in zip(looks.items(), weights(len(looks)), strict=True):
            own, heights = (table[estimator] == name).to_numpy(), np.full(len(settings), np.nan)
            heights[places.ravel()[own]] = numbers(table, value)[own]
            mark = draw_steps(cell.axes[0], heights, look, weight)
            cell.entries.append((mark, layout.label(str(name))))
        labels = ([layout.value_label(each) for each in levels.tolist()] for _, levels in factors)
        draw_key(page, cell, settings, dict(zip(by, labels, strict=True)))
        losses = table["loss"].unique() if value == "risk" and "loss" in table else []
        cell.axes[0].set_ylabel(layout.label(str(losses[0]) if len(losses) == 1 else value))
        return page.finish([])
