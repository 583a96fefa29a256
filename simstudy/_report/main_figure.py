"""The main figure, of the kind that the `figure` key asks for or that the design suits."""

from __future__ import annotations

from matplotlib.figure import Figure

from simstudy._core.records import FIGURE_PLACES, RunRecords, Values
from simstudy._report import layout
from simstudy._report.arrangement import Arrangement, arrange
from simstudy._report.facets import Facets, with_curves_placed
from simstudy._report.factors import Observation, observations, selected
from simstudy._report.heat_map import draw_map, split_curves
from simstudy._report.line_figure import draw_lines
from simstudy._report.loop_figure import draw_loops
from simstudy._report.panels import has_slopes
from simstudy._report.rate_figure import draw_rates


def draw_main(results: RunRecords, keys: Values | None = None) -> Figure:
    """Draw by these keys, or else the config's. pyplot and its settings are left alone."""
    return layout.stamped(_drawn(results, results.figure if keys is None else keys), results)


def _drawn(results: RunRecords, keys: Values) -> Figure:
    results = selected(results, keys.get("at", {}))
    with layout.styled(keys):
        if not any(place in keys for place in FIGURE_PLACES) and _is_about_rates(results):
            return draw_rates(results, keys)
        every = observations(results, raw=[*keys.get("x", ()), *keys.get("map", ())])
        chosen = arrange([e for e in every if e.row.loss] or every, results.variables, keys)
        if chosen.kind == "map":
            return _draw_map(results, every, chosen, keys)
        every = with_curves_placed(every, chosen)
        if len({each.labels["loss"] for each in every}) > 1 and "loss" not in chosen.placed:
            chosen.rows, chosen.wraps = ["loss", *chosen.rows], False
        facets = Facets(results, every, chosen)
        return (
            draw_loops(facets, keys)
            if chosen.kind == "loops"
            else draw_lines(results, facets, keys)
        )


def _draw_map(
    results: RunRecords, every: list[Observation], chosen: Arrangement, keys: Values
) -> Figure:
    mapped, curves = split_curves(every, chosen.axis, results.variables)
    if not curves and "map" not in keys:  # A curve decides which way round the map goes.
        turned = split_curves(every, chosen.axis[::-1], results.variables)
        if turned[1]:
            (mapped, curves), chosen.axis = turned, chosen.axis[::-1]
    if any(not each.row.loss for each in mapped):  # A curve of both sides has a map of its own.
        chosen = arrange(mapped, results.variables, keys | {"map": chosen.axis})
    return draw_map(Facets(results, mapped, chosen), curves, keys)


def _is_about_rates(results: RunRecords) -> bool:
    has_axes = all(series.along for series in results.series)
    return has_axes and any(has_slopes(results, series) for series in results.series)
