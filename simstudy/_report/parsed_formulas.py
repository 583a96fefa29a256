"""Parsing each formula of a report once, where matplotlib would for each figure and format."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any

from matplotlib import rcParams
from matplotlib.mathtext import MathTextParser


@contextmanager
def parsing_formulas_once() -> Iterator[None]:
    """Share results among the renderers' parsers. All figures inside must have the same style."""
    usual, parsed = MathTextParser.parse, {}

    def parse(
        parser: Any, s: str, dpi: float = 72, prop: Any = None, antialiased: Any = None
    ) -> Any:
        is_smooth = rcParams["text.antialiased"] if antialiased is None else antialiased
        # A parser's attributes say which output it gives. The font is copied, as it may change.
        key = *vars(parser).values(), s, dpi, copy(prop), is_smooth
        if key not in parsed:
            parsed[key] = usual(parser, s, dpi, prop, antialiased=antialiased)
        return parsed[key]

    MathTextParser.parse = parse  # type: ignore[method-assign, assignment]
    try:
        yield
    finally:
        MathTextParser.parse = usual  # type: ignore[method-assign]
