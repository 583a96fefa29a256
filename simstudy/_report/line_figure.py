"""A factorial design as panels of lines, which share their axes."""

from __future__ import annotations

from dataclasses import replace

from matplotlib.figure import Figure

from simstudy._core.lists import grouped, spread
from simstudy._core.records import RunRecords, Values
from simstudy._report import layout
from simstudy._report.facets import Facets, Trace, hide_inner_labels
from simstudy._report.factors import Key, combinations, is_numeric, name_of
from simstudy._report.line_panels import fill, set_x_axis
from simstudy._report.marks import explained
from simstudy._report.panels import (
    MOST_POINTS,
    Line,
    Panel,
    fit_along,
    scale_is_logarithmic,
    verdict_only,
)
from simstudy._report.wording import cut

_MOST_CASES = 8  # Up to these, the ticks name all the variables that move together.


def draw_lines(results: RunRecords, facets: Facets, keys: Values) -> Figure:
    traces = [facets.traces(facet) for facet in facets.panels]
    panels, notes = _panels(results, facets, traces)
    scales = [facet.losses for facet in facets.panels]
    groups = grouped((scale, index) for index, scale in enumerate(scales)).values()
    for group in groups:
        lines = [line for index in group for line in panels[index].lines]
        is_logarithmic = scale_is_logarithmic([(line.series, line.risk) for line in lines], keys)
        name = name_of(each for index in group for each in facets.panels[index].members)
        for panel in (panels[index] for index in group):
            panel.is_logarithmic, panel.y_label = is_logarithmic, layout.label(name)
            is_judged = is_logarithmic and any(line.series.rate for line in panel.lines)
            panel.has_ratio = is_judged and keys.get("ratio", False)
    with_ratio = [index for index, panel in enumerate(panels) if panel.has_ratio]
    # A legend with slopes, or a y axis, takes room in each panel.
    has_fits = any(line.term for panel in panels for line in panel.lines)
    is_shared = not has_fits and (len(groups) == 1 or bool(facets.chosen.rows))
    page = facets.grid(keys, with_ratio, is_shared=is_shared)
    first = page.cells[0].axes[0]
    for cell in page.cells[1:]:
        cell.axes[0].sharex(first)
        for lower in cell.axes[1:]:
            lower.sharex(cell.axes[0])
    # The slant of a name is not shared.
    for cell in page.cells if panels[0].categories else page.cells[:1]:
        set_x_axis(cell.axes[-1], panels, page.panel_width)
    for group in groups:
        cells = [page.cells[index] for index in group]
        notes |= fill(cells, [panels[index] for index in group])
    every = [trace for own in traces for trace in own]
    if not has_fits and (legend := facets.split_legend(every)):
        names = {trace.name for trace in every}
        for cell in page.cells:
            cell.entries = legend + [entry for entry in cell.entries if entry[1] not in names]
    hide_inner_labels(page.cells, scales)
    return page.finish(explained(notes) + facets.cuts)


def _panels(
    results: RunRecords, facets: Facets, every_trace: list[list[Trace]]
) -> tuple[list[Panel], set[str]]:
    axis, notes = facets.chosen.axis, set()
    ticks = combinations(facets.every, axis)
    is_a_number = bool(axis) and is_numeric(facets.every, axis[0])
    if is_a_number and len(axis) > 1:
        is_a_number = len(ticks) > _MOST_CASES and len({t[0] for t in ticks}) == len(ticks)
        moving = ", ".join(map(layout.formula, axis[1:]))
        notes |= {f"With {layout.formula(axis[0])} varies: {moving}."} if is_a_number else set()
    places = {key: key[0] if is_a_number else place for place, key in enumerate(ticks)}
    along = axis[0] if is_a_number else ""
    named = [along] if is_a_number else [n for n in axis if n not in ("estimator", "loss")]
    categories = [] if is_a_number else [facets.value_label(axis, key) for key in ticks]
    panels = []
    for facet, traces in zip(facets.panels, every_trace, strict=True):
        notes.update(
            cut(MOST_POINTS, max((len(t.members) for t in traces), default=0), "points of a line")
        )
        lines = [_line(results, trace, axis, places, along) for trace in traces]
        x_label = ", ".join(map(layout.formula, named))
        panels.append(Panel(lines, along, x_label, "", facet.title, facet.side, categories))
    return panels, notes


def _line(
    results: RunRecords, trace: Trace, axis: list[str], places: dict[Key, float], along: str
) -> Line:
    """A slope and a theory belong to a line only if it is a series along its own variable."""
    members = spread(sorted(trace.members, key=lambda each: places[each.key(axis)]), MOST_POINTS)
    series = members[0].series
    is_a_series = len(members) > 1 and bool(along) and all(e.series is series for e in members)
    has_fit = is_a_series and (len(series.along) == 1 or along in series.along)
    term = fit_along(results, series, along) if has_fit else None
    return Line.through(
        [each.row for each in members],
        [places[each.key(axis)] for each in members],
        [each.in_fit or not is_a_series for each in members],
        series if is_a_series else replace(series, rate="", constant=None, expected=""),
        term if len(series.along) == 1 else verdict_only(term),
        trace.name,
        trace.look,
    )
