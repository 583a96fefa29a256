"""The check of the data that every estimator of a density makes."""

import math

import numpy as np
from numpy.typing import ArrayLike

from simstudy._numerics.arrays import Floats


def observations(data: ArrayLike, *, unit: bool) -> tuple[Floats, float, float]:
    """Return the data as a vector, with its least and largest value. `unit` demands [0, 1]."""
    x = np.ascontiguousarray(data, dtype=float)
    if x.ndim != 1 or x.size == 0:
        raise ValueError(f"the data must be a non-empty vector, got shape {x.shape}")
    # argmin and argmax start faster than min and max, and stop at a NaN as well.
    low, high = float(x[x.argmin()]), float(x[x.argmax()])
    if not math.isfinite(high - low):
        raise ValueError("the data must be finite, without NaN")
    if unit and (low < 0 or high > 1):
        raise ValueError(f"the data must lie in [0, 1], but run from {low:g} to {high:g}")
    return x, low, high
