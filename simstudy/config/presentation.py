"""The keys `figure` and `table`, checked and turned into plain values. They change no result."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from simstudy._core.errors import suggest
from simstudy._core.records import FIGURE_PLACES, OWN_STYLE
from simstudy._core.study import is_number, show
from simstudy.config import keys
from simstudy.config.tree import Node

# The values of each variable, `estimator` and `loss`, by the way they are shown.
Levels = Mapping[str, Mapping[str, Any]]

_INCHES = {"in": 1.0, "cm": 1 / 2.54, "mm": 1 / 25.4, "pt": 1 / 72.27}
_NARROWEST, _WIDEST = 2.0, 30.0
_MOST_DIGITS = 10
_MOST_CONTOURS = 10


def levels_of(
    variables: Iterable[str], points: Iterable[Mapping[str, Any]], labels: Iterable[tuple[str, str]]
) -> Levels:
    """`labels` pairs each estimator with each of its losses. A curve has no loss."""
    found: dict[str, dict[str, Any]] = {name: {} for name in (*variables, "estimator", "loss")}
    for point in (*points, *({"estimator": own, "loss": loss} for own, loss in labels)):
        for name, value in point.items():
            found[name][show(value)] = value
    found["loss"].pop("", None)
    return found


def read_figure(node: Node, levels: Levels, folder: Path) -> dict[str, Any]:
    given = node.mapping(keys.FIGURE)
    found = _placed(given, FIGURE_PLACES, levels)
    if len(kinds := [key for key in ("map", "loops", "x") if key in given]) > 1:
        raise given[kinds[1]].error(f"give `{kinds[0]}` or `{kinds[1]}`, not both.")
    if len(found.get("x", ())) > 1:
        raise given["x"].error("name one variable. `loops` puts several along the axis.")
    if "map" in given and len(found["map"]) != 2:
        raise given["map"].error("name two variables, as in [x, y].")
    if "map" in given and "lines" in given:
        raise given["lines"].error("a map has no lines. Use `rows` or `columns`.")
    if "contour" in given:
        if "map" not in given:
            raise given["contour"].error("a contour needs a `map`.")
        found["contour"] = sorted({_number(item) for item in given["contour"].items()})
        if len(found["contour"]) > _MOST_CONTOURS:
            raise given["contour"].error(f"the limit is {_MOST_CONTOURS} contours.")
    if "at" in given:
        found["at"] = _chosen(given["at"], levels)
    if "width" in given:
        found["width"] = _width(given["width"])
    if "style" in given:
        found["style"] = [_style(item, folder) for item in given["style"].items()]
    if "scale" in given:
        found["scale"] = _word(given["scale"], ("log", "linear"))
    return found | {key: _flag(given[key]) for key in ("notes", "ratio") if key in given}


def read_table(node: Node, levels: Levels) -> dict[str, Any]:
    given = node.mapping(keys.TABLE)
    found = _placed(given, keys.TABLE_PLACES, levels)
    if "at" in given:
        found["at"] = _chosen(given["at"], levels)
    if "digits" in given:
        if (digits := _number(given["digits"])) not in range(_MOST_DIGITS + 1):
            raise given["digits"].error(f"expected a whole number from 0 to {_MOST_DIGITS}.")
        found["digits"] = int(digits)
    if "errors" in given:
        found["errors"] = _word(given["errors"], keys.TABLE_ERRORS)
    if mark := given.get("mark"):
        found["mark"] = _chosen(mark, levels) if isinstance(mark.value, dict) else _flag(mark)
    return found


def _placed(given: dict[str, Node], places: Iterable[str], levels: Levels) -> dict[str, Any]:
    """Return the variables that each of these keys names. None may stand in two places."""
    found: dict[str, list[str]] = {place: [] for place in places if place in given}
    taken: dict[str, str] = {}
    for place, names in found.items():
        for item in [] if given[place].is_empty_list else given[place].items():
            if (name := _variable(item.text(), item, levels)) in taken:
                raise item.error(f"{name!r} is in `{taken[name]}` already.")
            taken[name] = place
            names.append(name)
        if not names and place in ("x", "loops"):
            raise given[place].error("the list is empty.")
    return found


def _variable(name: str, node: Node, levels: Levels) -> str:
    if name not in levels:
        raise node.error(f"{name!r} is no column of the results.{suggest(name, levels)}")
    return name


def _chosen(node: Node, levels: Levels) -> dict[str, list[str]]:
    """Return some values of some variables, as `show` writes them."""
    return {
        name: [_level(item, levels[_variable(name, values, levels)]) for item in values.items()]
        for name, values in node.mapping().items()
    }


def _level(node: Node, shown: Mapping[str, Any]) -> str:
    if (text := node.text()) in shown:
        return text
    with suppress(ValueError):  # A value may be given as a title rounds it.
        number = float(text)
        gaps = {key: abs(value - number) for key, value in shown.items() if is_number(value)}
        if gaps[nearest := min(gaps, key=gaps.__getitem__)] <= 5e-3 * abs(number) < math.inf:
            return nearest
    raise node.error(f"there is no such value as {text!r}.{suggest(text, shown)}")


def _number(node: Node) -> float:
    with suppress(ValueError):
        if math.isfinite(number := float(node.text())):
            return number
    raise node.error(f"expected a number, but found {node.kind()}.")


def _word(node: Node, words: tuple[str, ...]) -> str:
    if (word := node.text()) not in words:
        raise node.error(f"expected {' or '.join(words)}, but found {word!r}.")
    return word


def _flag(node: Node) -> bool:
    return _word(Node(node.text().lower(), node.place), ("true", "false")) == "true"


def _width(node: Node) -> float:
    text = node.text()
    unit = text[-2:] if text[-2:] in _INCHES else ""
    with suppress(ValueError):
        if (
            _NARROWEST
            <= (inches := float(text.removesuffix(unit)) * _INCHES[unit or "in"])
            <= _WIDEST
        ):
            return inches
    raise node.error(
        f"expected {_NARROWEST:g} to {_WIDEST:g} inches, as in 3.4, 8.5cm, 85mm or 246pt, but "
        f"found {text!r}."
    )


def _style(node: Node, folder: Path) -> str | dict[str, Any]:
    """A file's settings are kept with the run, so that `simstudy report` does not need it."""
    import matplotlib.style

    node = node.value["file"] if node.has("file") else node
    if isinstance(node.value, dict):
        return {key: _setting(key, _as_text(value), value) for key, value in node.value.items()}
    names = [OWN_STYLE, *matplotlib.style.available]
    if (name := node.text()) in names:
        return name
    try:
        lines = (folder / name).read_text("utf-8").splitlines()
    except (OSError, ValueError):
        cause = f"{name!r} is no style of matplotlib's, and no file that can be read."
        raise node.error(cause + suggest(name, names)) from None
    pairs = (_without_comment(line).partition(":") for line in lines)
    return {
        key.strip(): _setting(key.strip(), value.strip().removeprefix('"').removesuffix('"'), node)
        for key, _, value in pairs
        if key.strip()
    }


def _as_text(node: Node) -> Any:
    """matplotlib reads a cycler from its own `repr`."""
    return node.plain() if isinstance(node.value, str | list | dict) else repr(node.value)


def _without_comment(line: str) -> str:
    """As in matplotlib, a # between double quotes starts none."""
    starts = (i for i, sign in enumerate(line) if sign == "#" and line[:i].count('"') % 2 == 0)
    return line[: next(starts, None)]


def _setting(key: str, value: Any, node: Node) -> Any:
    from matplotlib import RcParams

    if key not in RcParams.validate:
        raise node.error(f"matplotlib has no setting {key!r}.{suggest(key, RcParams.validate)}")
    try:
        RcParams({key: value})
    except (ValueError, TypeError) as error:
        raise node.error(f"matplotlib refuses this setting. {error}") from None
    return value
