"""Checks of the built-ins' parameters. Each raises a ValueError that names the parameter."""

import math
import sys
from collections.abc import Collection
from typing import Any

import numpy as np

from simstudy._numerics.arrays import Floats, real_array

LARGEST = sys.float_info.max


def positive(name: str, value: float) -> float:
    """Return a positive number as a float. Its range leaves room for sums and reciprocals."""
    if not _lies_in(value, 1e-300, 1e300):
        raise ValueError(f"{name} must be positive and finite, not {_shown(value)}")
    return float(value)


def require_positive(**parameters: float) -> None:
    for name, value in parameters.items():
        positive(name, value)


def whole(name: str, value: float, low: int, high: float = math.inf) -> int:
    """Return a whole number from `low` to `high` as an int."""
    if not (_lies_in(value, low, min(high, LARGEST)) and value % 1 == 0):
        limits = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"{name} must be a whole number {limits}, not {_shown(value)}")
    return int(value)


def number(name: str, value: float, low: float = -LARGEST, high: float = LARGEST) -> float:
    """Return a number from `low` to `high` as a float: by default any finite one."""
    if not _lies_in(value, low, high):
        left = "(-inf" if low == -LARGEST else f"[{low:g}"
        right = "inf)" if high == LARGEST else f"{high:g}]"
        raise ValueError(f"{name} must lie in {left}, {right}, not {_shown(value)}")
    return float(value)


def share(name: str, value: float) -> float:
    """Return a number that is more than 0 and less than 1, as a float."""
    if not _lies_in(value, 0, 1) or value in (0, 1):
        raise ValueError(f"{name} must lie strictly between 0 and 1, not {_shown(value)}")
    return float(value)


def numbers(name: str, values: Any, low: float = 0, high: float = LARGEST) -> Floats:
    """Return an array of numbers from `low` to `high`: by default finite and not negative."""
    array = real_array(values, name)
    outside = ~((low <= array) & (array <= high))
    if outside.any():
        number(name, array[outside][0], low, high)
    return array


def flag(name: str, value: bool) -> bool:
    """Return true or false. A word such as "no" would count as true."""
    if not (_lies_in(value, 0, 1) and value in (0, 1)):
        raise ValueError(f"{name} must be true or false, not {_shown(value)}")
    return bool(value)


def one_of(name: str, value: str, choices: Collection[str]) -> str:
    """Return a word, if it is among the choices."""
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"there is no {name} {value!r}; choose from {', '.join(choices)}")
    return value


def _lies_in(value: Any, low: float, high: float) -> bool:
    if isinstance(value, np.generic | np.ndarray):  # Single precision cannot hold the limits.
        value = value.tolist()
    try:
        return bool(low <= value <= high)
    except (TypeError, ValueError):  # It is text, None or several numbers.
        return False


def _shown(value: Any) -> str:
    return repr(value) if isinstance(value, str) else str(value)
