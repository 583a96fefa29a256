"""All figures of a run, as files."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from simstudy._core.records import RunRecords
from simstudy._report.candidate_figure import draw_candidates
from simstudy._report.figures import draw_rates
from simstudy._report.layout import as_bytes
from simstudy._report.slope_figures import draw_slopes, draw_tunings

_FIGURES = (
    ("rates", draw_rates, ("png", "pdf", "svg"), "The risks over the grid."),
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


def drawings(results: RunRecords) -> list[Drawing]:
    """Return the main figure, `rates`, then any for single measures, and then the others."""
    return [
        Drawing(name, caption, {kind: as_bytes(figure, kind) for kind in kinds})
        for name, draw, kinds, caption in _FIGURES
        if (figure := draw(results)) is not None
    ]


def figure_files(results: RunRecords, only: Collection[str] | None = None) -> dict[str, bytes]:
    """Return the figures that suit these results by file name, or `only` those of some names."""
    files = {f"{d.name}.{kind}": file for d in drawings(results) for kind, file in d.files.items()}
    return {name: file for name, file in files.items() if only is None or name in only}
