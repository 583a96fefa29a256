"""Labels, formulas and numbers as HTML, and the templates that use them."""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Sequence
from datetime import datetime
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import TextPath

from simstudy._report.csv_tables import inert
from simstudy._report.layout import minus, styled
from simstudy._report.page_tables import PageTable
from simstudy._report.prose_formulas import with_formulas
from simstudy._report.rounding import Number
from simstudy._report.tables import MathText, Numeric, Table, TableCell
from simstudy._report.typeset import drawn_tex, formula_tex, typeset
from simstudy._report.wording import printable

# Unlike `<sup>`, these are still a power when they are copied, from the page or from its print.
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_POWER = re.compile("[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_UNITS_PER_EM = 100
_COMMANDS = {Path.MOVETO: "M", Path.LINETO: "L", Path.CURVE3: "Q", Path.CURVE4: "C"}


def fill(template: str, **values: Any) -> str:
    page = _environment().get_template(template).render(values)
    # A full stop must not be wrapped away from its formula.
    return re.sub(r"</svg></span>([.,;:)]+)", r"</svg>\1</span>", page)


def compile_templates() -> None:
    for name in _environment().list_templates(["html", "css"]):
        _environment().get_template(name)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("simstudy._report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    own = (label, prose, formula, verbatim, plain, moment, cells, row_label)
    environment.filters |= {function.__name__: function for function in own}
    # The page's policy lets this script run, and no other.
    script = files("simstudy._report").joinpath("templates/page.js").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment.globals |= {"script": Markup(script), "script_hash": f"sha256-{digest}"}
    return environment


def label(text: str) -> Markup:
    return Markup(typeset(text, escape, lambda tex: _drawn(tex, tex)))


def verbatim(text: str) -> str:
    return "\n".join(printable(line.expandtabs(4)) for line in text.splitlines())


def formula(text: str) -> Markup:
    return _drawn(tex, text) if (tex := drawn_tex(text)) else label(text)


def prose(text: str) -> Markup:
    """Write a sentence, with the formulas in it typeset whether or not they have dollars."""
    pieces = with_formulas(text)
    return Markup().join(_drawn(tex, typed) if tex else _spaced(typed) for typed, tex in pieces)


def _spaced(text: str) -> Markup:
    return " " * text.startswith(" ") + label(text) + " " * (text.endswith(" ") and text != " ")


def moment(timestamp: str) -> str:
    return datetime.fromisoformat(timestamp).strftime("%Y-%m-%d %H:%M %Z")


def plain(content: TableCell) -> str:
    """Write a cell with no markup, as a menu needs it."""
    if not isinstance(content, Number):
        return minus(content) if isinstance(content, Numeric) else printable(content)
    text = minus(Number(content.digits, content.error))
    if not content.power:
        return text
    factor = f"({text}) × " if content.error else "" if text == "1" else f"{text} × "
    return f"{factor}10{str(content.power).translate(_RAISED)}"


def cells(row: Sequence[TableCell], shown: PageTable, scope: str) -> Markup:
    """Write a row, or with the scope `col` the header."""
    keys, written = shown.table.keys, []
    for index, (content, (is_numeric, marks)) in enumerate(zip(row, shown.columns, strict=True)):
        is_heading = index < keys or scope == "col"
        classes = ["number"] * is_numeric + ["key" if keys > 1 else "only-key"] * (index < keys)
        classes += ["off"] * ("†" in getattr(content, "mark", ""))
        attributes = {
            "scope": scope * is_heading,
            "class": " ".join(classes),
            "data-at": marks,
            "data-text": _to_copy(content),
        }
        start = "".join(f' {name}="{escape(value)}"' for name, value in attributes.items() if value)
        tag = "th" if is_heading else "td"
        written.append(f"<{tag}{start}>{_cell(content)}</{tag}>")
    return Markup("".join(written))


def row_label(row: Sequence[TableCell], table: Table) -> Markup:
    """Write all that names a row in one cell, for a narrow screen."""
    parts = [
        (label(name) + "=" if isinstance(name, MathText) else Markup()) + _content(value)
        for name, value in zip(table.header[: table.keys], row, strict=False)
        if value != ""
    ]
    return Markup('<span class="text"><span>{}</span></span>').format(
        Markup(",</span> <span>").join(parts)
    )


def _to_copy(content: TableCell) -> str:
    """Return what a program should get in place of the text that is shown, if that differs."""
    if isinstance(content, Number | Numeric):
        return str(content) * (str(content) != plain(content))
    text = inert(printable(content))
    return text * (text != content or "$" in text)


def _cell(content: TableCell) -> Markup:
    if isinstance(content, Number | Numeric) or len(content) <= 12:
        return _content(content)
    return Markup('<span class="text">{}</span>').format(_content(content))


def _content(content: TableCell) -> Markup:
    if isinstance(content, Number):  # It holds no text of the user's.
        text = _POWER.sub(r'<span class="power">\g<0></span>', plain(content))
        return Markup(text + f'<span class="mark">{content.mark}</span>' * bool(content.mark))
    if isinstance(content, Numeric):
        return escape(plain(content))
    return _name(content) if isinstance(content, MathText) else label(content)


def _name(text: str) -> Markup:
    """A heading such as `n` or `noise` stays text that can be searched and copied."""
    is_a_letter = (formula_tex(text) or "").isalpha()
    return Markup("<i>{}</i>").format(text) if is_a_letter else formula(text)


@lru_cache(maxsize=256)
def _drawn(tex: str, spoken: str) -> Markup:
    """Typeset mathematics as outlines, which need no font, beside hidden text to copy or hear."""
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
        '<span class="math"><span>{}</span>'
        '<svg aria-hidden="true" viewBox="{:.1f} {:.1f} {:.1f} {:.1f}" '
        'style="width:{:.3f}em;height:{:.3f}em;vertical-align:{:.3f}em">'
        '<path transform="scale(1,-1)" d="{}"/></svg></span>'
    ).format(spoken, left, -top, right - left, top - bottom, width, height, depth, steps)
