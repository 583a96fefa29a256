"""Reading `--part` and `--budget`, from the command line or from Python."""

from __future__ import annotations

import math
import re
from datetime import timedelta

MOST_PARTS = 100_000

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_AMOUNT = r"(\d+(?:\.\d*)?|\.\d+) *(?:(d)|(h)|(m)(?:in)?|(s))"


def part_of(value: str | tuple[int, int]) -> tuple[int, int]:
    """Return which part of how many, or raise `ValueError`.

    >>> part_of("2/4")
    (2, 4)
    """
    text = "/".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
    if not (found := re.fullmatch(r" *([0-9]{1,9}) */ *([0-9]{1,9}) *", text)):
        raise ValueError(f"expected a part such as 2/4, not {text!r}")
    number, parts = int(found[1]), int(found[2])
    if not 1 <= parts <= MOST_PARTS:
        raise ValueError(f"there can be 1 to {MOST_PARTS:,} parts, not {parts:,}")
    if not 1 <= number <= parts:
        raise ValueError(f"parts are counted from 1 to {parts}, so there is no part {number}")
    return number, parts


def seconds_of(value: str | float | timedelta) -> float:
    """Return a length of time in seconds, or raise `ValueError`.

    >>> seconds_of("1h30m"), seconds_of("45")
    (5400.0, 45.0)
    """
    text = str(value.total_seconds() if isinstance(value, timedelta) else value).strip()
    if len(text) < 100 and re.fullmatch(f"(?:{_AMOUNT} *)+", text):
        return sum(float(n) * _SECONDS["".join(unit)] for n, *unit in re.findall(_AMOUNT, text))
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not seconds >= 0:
        raise ValueError(f"expected a time such as 90s, 10m or 1h30m, not {text!r}")
    return seconds
