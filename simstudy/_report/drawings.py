"""All figures of a run, as files."""

from __future__ import annotations

from collections.abc import Collection

from simstudy._core.records import RunRecords
from simstudy._report.candidate_figure import draw_candidates
from simstudy._report.figures import draw_rates
from simstudy._report.layout import as_bytes
from simstudy._report.slope_figures import draw_slopes, draw_tunings

_FIGURES = (
    ("rates", draw_rates, ("png", "pdf", "svg")),
    ("slopes", draw_slopes, ("png", "pdf")),
    ("candidates", draw_candidates, ("png",)),
    ("tuning", draw_tunings, ("png", "pdf")),
)


def figure_files(results: RunRecords, only: Collection[str] | None = None) -> dict[str, bytes]:
    """Return the figures that suit these results by file name, or `only` those of some names."""
    files: dict[str, bytes] = {}
    for name, draw, kinds in _FIGURES:
        if (figure := draw(results)) is not None:
            wanted = [kind for kind in kinds if only is None or f"{name}.{kind}" in only]
            files |= {f"{name}.{kind}": as_bytes(figure, kind) for kind in wanted}
    return files
