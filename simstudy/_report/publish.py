"""The figures, the page and the tables for a paper."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path

from simstudy._core.records import RunRecords
from simstudy._report.drawing_cache import cached_drawings
from simstudy._report.files import write_atomically
from simstudy._report.layout import StyledFigure, as_bytes, styled
from simstudy._report.markup import compile_templates
from simstudy._report.page import render
from simstudy._report.paper_tables import paper_files


def write_report(results: RunRecords, folder: Path) -> list[Path]:
    figures, paper = cached_drawings(results, folder), paper_files(results)
    files: dict[str, str | bytes] = {
        "report.html": render(results, figures, paper, folder),
        **{f"{each.name}.{kind}": file for each in figures for kind, file in each.files.items()},
        **paper,
    }
    return [write_atomically(folder / name, content) for name, content in files.items()]


def rehearse() -> None:
    """Load what a first report would, such as the fonts and the parser of formulas."""
    import_module("scipy.special")
    compile_templates()
    with styled():
        (figure := StyledFigure()).text(0, 0, "Risk $n^2$")
    for kind in ("png", "pdf", "svg"):
        as_bytes(figure, kind)
