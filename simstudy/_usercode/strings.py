"""What a function may refer to in its strings alone: files, and names in model formulas."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any

_PATH = re.compile(r"[\w~./\\: -]{0,200}(\w\.[A-Za-z]\w{0,7}|\w[/\\][\w.-]*)")
_FORMULA = re.compile(r"[(~@]")


def paths_among(texts: Iterable[str]) -> list[str]:
    """A pattern such as data/*.csv or data/{n}.csv stands for its folder."""
    short = (text for text in texts if len(text) < 250)
    paths = (re.sub(r"(?<=[/\\])[^/\\]*[*{%].*", "", text) for text in short)
    return [path for path in paths if _PATH.fullmatch(path)]


def words_of_formula(text: str) -> set[str]:
    """patsy, `DataFrame.query` and the like look up names that stand only in a string."""
    return (
        set(re.findall(r"[^\W\d]\w*", text))
        if len(text) < 2000 and _FORMULA.search(text)
        else set()
    )


def strings_among(values: Iterable[Any]) -> Iterator[str]:
    """Yield the strings and paths, also those in short lists and dicts."""
    for value in values:
        is_short = isinstance(value, tuple | list | dict) and len(value) < 100
        inside = (value.values() if isinstance(value, dict) else value) if is_short else [value]
        yield from (str(each) for each in inside if isinstance(each, str | PurePath))
