"""All figures of a run, as files."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from matplotlib.figure import Figure

from simstudy._core.records import FIGURE_PLACES, RunRecords
from simstudy._report.candidate_figure import draw_candidates
from simstudy._report.crossing_figure import draw_crossings
from simstudy._report.factors import measures_of, selected
from simstudy._report.law_figure import draw_laws
from simstudy._report.layout import as_bytes, stamped
from simstudy._report.main_figure import draw_main
from simstudy._report.slope_figures import draw_slopes, draw_tunings

_MOST_MEASURES = 12
_ON_A_PHONE, _WIDEST_ON_A_PHONE, _NARROWEST_PANEL = 4.0, 4.3, 1.4  # Inches.
_OTHERS = (
    ("laws", draw_laws, ("png", "pdf"), "The losses against their law."),
    ("crossings", draw_crossings, ("png", "pdf"), "The risks from which the solutions come."),
    ("slopes", draw_slopes, ("png", "pdf"), "The fitted slope at each setting."),
    (
        "candidates",
        draw_candidates,
        ("png",),
        "The risk at each candidate, at up to three grid points.",
    ),
    ("tuning", draw_tunings, ("png", "pdf"), "The best tuning along the grid."),
)


@dataclass
class Drawing:
    """One figure. Its files are called `name.kind`, and there is always a png."""

    name: str
    caption: str
    files: dict[str, bytes]  # By kind: png, pdf or svg.
    measure: str = ""  # The loss, if this is the main figure for one of several.
    on_phones: str = ""  # The SVG of a narrower layout. It is for the page, and no file.


def drawings(results: RunRecords) -> list[Drawing]:
    """Return the main figure, `rates`, then any for single measures, and then the others."""
    return main_drawings(results) + other_drawings(results)


def main_drawings(results: RunRecords) -> list[Drawing]:
    files = _files(figure := draw_main(results), ("png", "pdf", "svg"))
    narrow = _narrow(results) if figure.get_figwidth() > _WIDEST_ON_A_PHONE else ""
    main = Drawing("rates", "The results over the grid.", files, on_phones=narrow)
    return [main, *_by_measure(results)]


def _narrow(results: RunRecords) -> str:
    """Draw the main figure for a phone, unless that would squeeze its panels and not stack them."""
    figure = draw_main(results, results.figure | {"width": _ON_A_PHONE})
    share = max((axes.get_position().width for axes in figure.axes), default=0)
    return as_bytes(figure, "svg").decode() if share * _ON_A_PHONE >= _NARROWEST_PANEL else ""


def other_drawings(results: RunRecords) -> list[Drawing]:
    """Of the `figure` key, only the style matters to these."""
    return [
        Drawing(name, caption, _files(stamped(figure, results), kinds))
        for name, draw, kinds, caption in _OTHERS
        if (figure := draw(results)) is not None
    ]


def _files(figure: Figure, kinds: Collection[str]) -> dict[str, bytes]:
    return {kind: as_bytes(figure, kind) for kind in kinds}


def _by_measure(results: RunRecords) -> Iterator[Drawing]:
    """A `figure` key that places the losses asks for them in one figure."""
    keys, names = results.figure, set()
    measures = measures_of(selected(results, keys.get("at", {})))
    if len(measures) < 2 or any("loss" in keys.get(place, ()) for place in FIGURE_PLACES):
        return
    for number, measure in enumerate(measures[:_MOST_MEASURES], start=1):
        # Some file systems know no case, and LaTeX is wary of other signs in a file's name.
        name = re.sub(r"[^a-z0-9_]+", "-", measure.lower())[:40].strip("-") or str(number)
        while name in names:
            name += f"-{number}"
        names.add(name)
        figure = draw_main(results, keys | {"at": keys.get("at", {}) | {"loss": [measure]}})
        caption = f"{measure} over the grid."
        yield Drawing(f"measure-{name}", caption, _files(figure, ("png", "pdf")), measure)
