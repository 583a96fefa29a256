"""The files and figures that a page carries inside itself, so that it can be mailed alone."""

from __future__ import annotations

import base64
import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass

from simstudy._core.lists import grouped
from simstudy._report.drawings import Drawing

_LARGEST_FILE = 4_000_000  # Bytes.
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


def picture(drawing: Drawing) -> Picture:
    kinds = [kind for kind in _KINDS if kind in drawing.files]
    files = {kind: download(f"{drawing.name}.{kind}", drawing.files[kind]) for kind in kinds}
    image = files.pop("svg" if "svg" in files and files["svg"].address else "png")
    usual = Picture(drawing, image, list(files.values()), *_inches(drawing.files["png"]))
    points = re.search(r'width="([\d.]+)pt" height="([\d.]+)pt"', drawing.on_phones)
    if points and (narrow := download("narrow.svg", drawing.on_phones)).address:
        usual.on_phones = Picture(drawing, narrow, [], float(points[1]) / 72, float(points[2]) / 72)
    return usual


def _inches(png: bytes) -> tuple[float, float]:
    """Read a PNG file's size in dots from its header, and its dots per metre."""
    width, height = struct.unpack_from(">II", png, png.index(b"IHDR") + 4)
    [per_metre] = struct.unpack_from(">I", png, png.index(b"pHYs") + 4)
    return round(width / per_metre / 0.0254, 3), round(height / per_metre / 0.0254, 3)
