"""Measuring and parsing each text once, where matplotlib would for each figure and format."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from typing import Any

from matplotlib import rcParams
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.mathtext import MathTextParser


@contextmanager
def remembering_texts() -> Iterator[None]:
    """All figures inside must have the same style."""
    from matplotlib.backends.backend_pdf import RendererPdf  # It is slow to import.

    with ExitStack() as undo:
        _remember(MathTextParser, "parse", _formula_key, undo)
        for renderer in (RendererAgg, RendererPdf, RendererSVG):
            _remember(renderer, "get_text_width_height_descent", _size_key, undo)
        yield


def _remember(owner: type, method: str, key_of: Callable[..., Hashable], undo: ExitStack) -> None:
    """Let all instances of a class share the results of a method."""
    usual, results = getattr(owner, method), {}

    def remembered(*arguments: Any, **options: Any) -> Any:
        if (key := key_of(*arguments, **options)) not in results:
            results[key] = usual(*arguments, **options)
        return results[key]

    setattr(owner, method, remembered)
    undo.callback(setattr, owner, method, usual)


def _size_key(renderer: Any, s: str, prop: Any, ismath: Any) -> Hashable:
    """The font is copied, as it may change."""
    return renderer.points_to_pixels(1), s, copy(prop), ismath


def _formula_key(
    parser: Any, s: str, dpi: float = 72, prop: Any = None, antialiased: bool | None = None
) -> Hashable:
    """A parser's attributes say which output it gives."""
    is_smooth = rcParams["text.antialiased"] if antialiased is None else antialiased
    return *vars(parser).values(), s, dpi, copy(prop), is_smooth
