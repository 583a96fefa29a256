"""The files and figures that a page carries inside itself, so that it can be mailed alone."""

from __future__ import annotations

import base64
import struct
from collections.abc import Mapping
from dataclasses import dataclass

from simstudy._core.records import RunRecords
from simstudy._report.drawings import Drawing
from simstudy._report.layout import as_bytes
from simstudy._report.main_figure import draw_main
from simstudy._report.tables import grouped

_LARGEST_FILE = 4_000_000  # Bytes.
_ON_A_PHONE, _WIDEST_ON_A_PHONE, _NARROWEST_PANEL = 4.0, 4.3, 1.4  # Inches.
_KINDS = {
    "pdf": ("PDF", "application/pdf"),
    "svg": ("SVG", "image/svg+xml"),
    "png": ("PNG", "image/png"),
    "csv": ("CSV", "text/csv;charset=utf-8"),
    "tex": ("LaTeX", "application/x-tex;charset=utf-8"),
    "md": ("Markdown", "text/markdown;charset=utf-8"),
}


@dataclass
class Download:
    name: str
    title: str
    address: str  # Empty if the file is too large to carry.


@dataclass
class Picture:
    """A figure on a page. Inside `img`, an SVG file cannot touch the page."""

    drawing: Drawing
    image: Download
    others: list[Download]
    width: float  # In inches, as it was drawn.
    height: float
    on_phones: Picture | None = None


def download(name: str, content: bytes | str) -> Download:
    title, media_type = _KINDS[name.rpartition(".")[2]]
    content = content.encode() if isinstance(content, str) else content
    if len(content) > _LARGEST_FILE and name[-3:] != "png":
        return Download(name, title, "")
    return Download(name, title, f"data:{media_type};base64,{base64.b64encode(content).decode()}")


def by_table(files: Mapping[str, str]) -> dict[str, list[Download]]:
    """Put the formats of each table together, as `risks.csv` with `risks.tex`."""
    return grouped((name.rpartition(".")[0], download(name, text)) for name, text in files.items())


def picture(drawing: Drawing, results: RunRecords) -> Picture:
    kinds = [kind for kind in _KINDS if kind in drawing.files]
    files = {kind: download(f"{drawing.name}.{kind}", drawing.files[kind]) for kind in kinds}
    image = files.pop("svg" if "svg" in files and files["svg"].address else "png")
    whole = Picture(drawing, image, list(files.values()), *_inches(drawing.files["png"]))
    if drawing.name == "rates" and whole.width > _WIDEST_ON_A_PHONE:
        whole.on_phones = _narrow(drawing, results)
    return whole


def _narrow(drawing: Drawing, results: RunRecords) -> Picture | None:
    """Draw the main figure for a phone, unless that would squeeze its panels and not stack them."""
    figure = draw_main(results, results.figure | {"width": _ON_A_PHONE})
    share = max((axes.get_position().width for axes in figure.axes), default=0)
    if share * _ON_A_PHONE < _NARROWEST_PANEL:
        return None
    image = download("rates.svg", as_bytes(figure, "svg"))
    return (
        Picture(drawing, image, [], _ON_A_PHONE, figure.get_figheight()) if image.address else None
    )


def _inches(png: bytes) -> tuple[float, float]:
    """Read a PNG file's size in dots from its header, and its dots per metre."""
    width, height = struct.unpack_from(">II", png, png.index(b"IHDR") + 4)
    [per_metre] = struct.unpack_from(">I", png, png.index(b"pHYs") + 4)
    return round(width / per_metre / 0.0254, 3), round(height / per_metre / 0.0254, 3)
