"""A vector stored as runs of equal entries, so that its length costs nothing."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from simstudy._numerics.arrays import Floats, padded, read_only, real_array
from simstudy._numerics.parameters import flag

MAX_ARRAY_LENGTH = 2**30
MAX_WHOLE = 2**53


@dataclass(frozen=True, eq=False, init=False)
class Runs:
    """`values[0]` repeated `counts[0]` times, then `values[1]`, and so on.

    With `alternating`, every second coordinate changes sign. Counts are floats, and may be as
    large as 1e300. `np.asarray` gives the vector itself.

    >>> np.asarray(Runs([0.0, 2.0], [2, 3], alternating=True)).tolist()
    [0.0, -0.0, 2.0, -2.0, 2.0]
    """

    values: Floats
    counts: Floats
    alternating: bool

    def __init__(self, values: ArrayLike, counts: ArrayLike, alternating: bool = False) -> None:
        values, counts = np.asarray(values, dtype=float), np.asarray(counts, dtype=float)
        if values.ndim != 1 or values.shape != counts.shape or not np.isfinite(values).all():
            raise ValueError("runs need a list of finite values, with one count for each")
        whole = np.isfinite(counts) & (counts >= 0) & (counts == np.floor(counts))
        if not (whole.all() and counts.any()):
            raise ValueError("a vector needs a whole, positive number of coordinates")
        object.__setattr__(self, "values", values[counts > 0])
        object.__setattr__(self, "counts", counts[counts > 0])
        object.__setattr__(self, "alternating", flag("alternating", alternating))

    @cached_property
    def edges(self) -> Floats:
        """Run r covers the coordinates after `edges[r]`, up to and including `edges[r + 1]`."""
        return np.concatenate([[0.0], np.cumsum(self.counts)])

    @property
    def length(self) -> float:
        return float(self.edges[-1])

    def head(self, count: float) -> Runs:
        """The first `count` coordinates, continued with zeros if there are fewer."""
        if count == self.length:
            return self
        edges = np.minimum(np.append(self.edges, count), count)
        return Runs(np.append(self.values, 0.0), np.diff(edges).clip(0), self.alternating)

    def sum(self) -> float:
        net_counts = np.diff(self.edges % 2) if self.alternating else self.counts
        return float(self.values @ net_counts)

    def sum_of_squares(self, after: float = 0) -> float:
        """The sum of theta_i^2 over i > `after`, with i counted from 1."""
        edges = np.maximum(self.edges, after)
        return float(self.values**2 @ (edges[1:] - edges[:-1]))

    def magnitudes(self) -> tuple[Floats, Floats]:
        """The distinct values of |theta_i| in rising order, and how often each occurs."""
        distinct, which = np.unique(np.abs(self.values), return_inverse=True)
        return distinct, np.bincount(which, weights=self.counts).astype(float)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._array, dtype=dtype, copy=copy)

    def __len__(self) -> int:
        return int(self.length)

    def __getitem__(self, index: Any) -> Any:
        return self._array[index]

    @cached_property
    def _array(self) -> Floats:
        if self.length > MAX_ARRAY_LENGTH:
            raise ValueError(
                f"{self.length:.3g} coordinates are over the limit of 2^30 for an array"
            )
        array = np.repeat(self.values, self.counts.astype(np.intp))
        if self.alternating:
            array[1::2] *= -1
        return read_only(array)


def as_runs(theta: Any) -> Runs:
    """Return a compact vector as it is, and wrap any other vector of real numbers."""
    if isinstance(theta, Runs):
        return theta
    array = np.asarray(theta)
    if array.ndim != 1 or array.dtype.kind not in "biuf":
        raise ValueError("theta must be a vector of real numbers")
    return Runs(array, np.ones(len(array)))


def resized(vectors: Any, length: int) -> Floats:
    """Cut the last axis to `length`, or continue it with zeros."""
    if isinstance(vectors, Runs):
        return _head_array(vectors, length)
    return padded(real_array(vectors, "theta"), length)


@lru_cache(maxsize=2)
def _head_array(runs: Runs, length: int) -> Floats:
    """Cached, since the model and the loss ask for the same array in each replicate."""
    return np.asarray(runs.head(length))


def power_sum(first: float, last: float, power: float) -> float:
    """The sum of i^power for i = first, ..., last, in a time that does not grow with the range.

    Past the first 4096 terms it takes the Euler-Maclaurin form of the midpoint rule.
    """
    split = min(last, first + 4095)
    total = float(np.sum(np.arange(first, split + 1, dtype=float) ** power))
    if split < last:
        low, high = split + 0.5, last + 0.5
        growth = math.expm1((power + 1) * math.log1p((last - split) / low))
        total += low ** (power + 1) * growth / (power + 1)
        total -= power * (high ** (power - 1) - low ** (power - 1)) / 24
    return total
