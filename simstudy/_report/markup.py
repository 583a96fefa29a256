"""Labels, formulas and numbers as HTML, and the templates that use them."""

from __future__ import annotations

import base64
from functools import cache, lru_cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import TextPath

from simstudy._report.layout import minus, styled
from simstudy._report.rounding import Number
from simstudy._report.tables import MathText, Numeric, TableCell
from simstudy._report.typeset import formula_tex, is_valid_math, typeset
from simstudy._report.wording import printable

_UNITS_PER_EM = 100
_COMMANDS = {Path.MOVETO: "M", Path.LINETO: "L", Path.CURVE3: "Q", Path.CURVE4: "C"}


def fill(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("simstudy._report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"label": label, "cell": cell, "formula": formula, "verbatim": verbatim}
    return environment


def embedded(name: str, content: bytes) -> str:
    """Return an image as an address. Inside `img`, an SVG file cannot touch the page."""
    kind = "svg+xml" if name.endswith(".svg") else "png"
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def label(text: str) -> Markup:
    return Markup(typeset(text, escape, lambda tex: _drawn(tex, tex)))


def verbatim(text: str) -> str:
    return "\n".join(printable(line.expandtabs(4)) for line in text.splitlines())


def formula(text: str) -> Markup:
    tex = formula_tex(text)
    return _drawn(tex, text) if tex and is_valid_math(tex) else label(text)


def cell(content: TableCell) -> Markup:
    if isinstance(content, Number):
        text = escape(minus(Number(content.digits, content.error)))
        if content.power:
            factor = f"({text}) × " if content.error else "" if text == "1" else f"{text} × "
            text = Markup("{}10<sup>{}</sup>").format(factor, minus(content.power))
        return text + Markup('<span class="mark">{}</span>').format(content.mark) * bool(
            content.mark
        )
    if isinstance(content, Numeric):
        return escape(minus(content))
    return label(content) if not isinstance(content, MathText) else _name(content)


def _name(text: str) -> Markup:
    """A heading such as `n` or `noise` stays text that can be searched and copied."""
    return (
        label(text) if (formula_tex(text) or r"\mathrm").startswith(r"\mathrm") else formula(text)
    )


@lru_cache(maxsize=256)
def _drawn(tex: str, spoken: str) -> Markup:
    """Typeset mathematics as outlines, so that the page needs no script and no font."""
    with styled():
        outline = TextPath((0, 0), f"${tex}$", size=_UNITS_PER_EM * 1.1, prop=FontProperties())
    if not len(outline.vertices):
        return escape(spoken)
    steps = "".join(
        _COMMANDS[code] + " ".join(f"{number:.1f}" for number in numbers)
        if code in _COMMANDS
        else "Z"
        for numbers, code in outline.iter_segments(simplify=False)
    )
    drawn = outline.vertices[outline.codes != Path.CLOSEPOLY]
    (left, bottom), (right, top) = drawn.min(axis=0) - 3, drawn.max(axis=0) + 3
    width, height, depth = (size / _UNITS_PER_EM for size in (right - left, top - bottom, bottom))
    return Markup(
        '<svg class="math" role="img" aria-label="{}" viewBox="{:.1f} {:.1f} {:.1f} {:.1f}" '
        'style="width:{:.3f}em;height:{:.3f}em;vertical-align:{:.3f}em">'
        '<path transform="scale(1,-1)" d="{}"/></svg>'
    ).format(spoken, left, -top, right - left, top - bottom, width, height, depth, steps)
