"""The errors that a user can mend, and how they point at their cause."""

from __future__ import annotations

import ast
import difflib
import importlib
import os
import traceback
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

# Where simstudy's frames come from, with those of Python's import machinery.
_NOT_THE_USERS = (
    str(Path(__file__).parents[1]) + os.sep,
    os.path.dirname(importlib.__file__) + os.sep,
    ast.__file__,
    "<frozen",
)


@dataclass(frozen=True, slots=True)
class Place:
    """A key of a config, or an option of the command."""

    source: str
    line: int | None = None
    key: str = ""

    def child(self, key: str | int, line: int | None = None) -> Place:
        step = f"[{key}]" if isinstance(key, int) else f".{key}" if self.key else key
        return Place(self.source, line or self.line, self.key + step)

    def __str__(self) -> str:
        source = self.source if self.line is None else f"{self.source}:{self.line}"
        return f"{source}: {self.key}" if self.key else source


class StudyError(Exception):
    """A bad config, command or store. The command line prints it and exits with status 2.

    Attributes
    ----------
    place
        Where the mistake is, such as a file with its line and key, or the name of an option.
    cause
        What is wrong there.

    Examples
    --------
    >>> import simstudy
    >>> try:
    ...     simstudy.run("hodges", jobs=0)
    ... except simstudy.StudyError as error:
    ...     print(error)
    jobs: must be at least 1, not 0.
    """

    def __init__(self, place: Place | Path | str, cause: str) -> None:
        super().__init__(place, cause)
        self.place, self.cause = place, cause

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}"


def nearest(word: str, names: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_lower_case = {name.lower(): name for name in names}
    found = difflib.get_close_matches(word.lower()[:100], by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[found[0]] if found else None


def suggest(word: str, names: Iterable[str]) -> str:
    """Return a sentence, with a leading space, that leads from a wrong name to a right one."""
    names = list(names)
    if close := nearest(word, names):
        return f" Did you mean {close!r}?"
    more = ", ..." if len(names) > 25 else ""
    return f" The choices are: {', '.join(names[:25])}{more}." if names else ""


def users_traceback(error: BaseException) -> str:
    """Format an exception from the first frame of the user's code on, or as its message alone."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith(_NOT_THE_USERS):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip()
