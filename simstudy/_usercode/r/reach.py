"""Which statements of an R file a function rests on, judged from the words in them.

Only the definition of another function can be left out, and only if nothing could name it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property

_WORD = re.compile(r"[\w.]+")
_STRING = re.compile(r'"((?:[^"\\]|\\.)*)"')
# Code with these may call a function by a name that stands nowhere.
_COMPUTES_NAMES = re.compile(
    r"(?<![\w.])(m?get0?|match\.fun|eval|(?<!list = )ls|environment|paste0?|sprintf|glue|str_c"
    r"|g?sub|(?!^)source|tolower|toupper|do\.call(?!\([rc]bind,))\("
)


def words_in(text: str) -> set[str]:
    return set(_WORD.findall(text))


class Statement:
    """`text` is as R prints it, without comments. `name` is that of the function it defines."""

    def __init__(self, name: str, text: str) -> None:
        self.name, self.text = name, text

    @cached_property
    def words(self) -> set[str]:
        return words_in(self.text)

    @property
    def strings(self) -> list[str]:
        return _STRING.findall(self.text)


def reached(statements: list[Statement], names: Iterable[str]) -> list[Statement]:
    """Return what the functions of these names need, in the file's order.

    >>> file = [Statement("f", "f <- function() g()"), Statement("g", "g <- function() 1")]
    >>> [len(reached(file, [name])) for name in "fg"]
    [2, 1]
    """
    words, found = set(names), set()
    while new := [
        each
        for each in statements
        if each not in found and (each.name in words or not _WORD.fullmatch(each.name))
    ]:
        if any(_COMPUTES_NAMES.search(each.text) for each in new):
            return statements
        found.update(new)
        words.update(*(each.words for each in new))
    return [each for each in statements if each in found]
