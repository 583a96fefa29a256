"""Elementary functions that keep their precision near zero."""

import math
from typing import Any, TypeAlias

import numpy as np

from simstudy._numerics.parameters import numbers

# A number or an array. Arguments broadcast, and numbers give a number.
Real: TypeAlias = Any

LOG_2 = math.log(2)
_EXP_SERIES = [1 / math.factorial(k) for k in range(17, 1, -1)]


def times(factor: Real, value: Real) -> Real:
    """Multiply with 0 * inf = 0, and overflow quietly to infinity."""
    with np.errstate(over="ignore"):
        return np.where(value == 0, 0.0, factor) * np.where(factor == 0, 0.0, value)


def exp_remainder(x: Real) -> Real:
    """Return exp(x) - 1 - x."""
    small = np.clip(x, -0.5, 0.5)
    return np.where(x == small, small**2 * np.polyval(_EXP_SERIES, small), np.expm1(x) - x)


def log_cosh(x: Real) -> Real:
    """Return log(cosh(x)), at full relative precision for tiny and for huge x.

    >>> float(log_cosh(1e-100)), float(log_cosh(1e300))
    (5e-201, 1e+300)
    """
    size = np.abs(numbers("x", x, -math.inf, math.inf))
    moderate = np.minimum(size, 20)  # Beyond 20, cosh(x) is exp(x) / 2 to rounding.
    return np.log1p(2 * np.sinh(moderate / 2) ** 2) + (size - moderate)
