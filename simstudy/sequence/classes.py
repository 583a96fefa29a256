"""Sets of mean vectors. Each says whether a theta lies in it, up to rounding."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simstudy._numerics.arrays import squared_norm
from simstudy._numerics.parameters import LARGEST, number, numbers, whole
from simstudy.sequence.vectors import as_runs, power_sum, resized

_ROUNDING = 1 + 1e-9


@dataclass(frozen=True)
class SobolevEllipsoid:
    """The sequences with sum i^(2s) theta_i^2 <= M."""

    s: float
    M: float

    def __post_init__(self) -> None:
        number("s", self.s, 0)
        number("M", self.M, 0)

    def contains(self, theta: Any) -> bool:
        runs = as_runs(theta)
        terms = runs.values**2
        single = (runs.counts == 1) & (terms > 0)
        total = terms[single] @ runs.edges[1:][single] ** (2 * self.s)
        for run in np.flatnonzero(~single & (terms > 0)):
            total += terms[run] * power_sum(runs.edges[run] + 1, runs.edges[run + 1], 2 * self.s)
        return bool(total <= self.M * _ROUNDING)


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    """The vectors with sum b_i^2 theta_i^2 <= M that are zero past the end of `b`."""

    b: ArrayLike
    M: float

    def __post_init__(self) -> None:
        numbers("b", self.b, -LARGEST)
        number("M", self.M, 0)

    def contains(self, theta: Any) -> bool:
        runs, b = as_runs(theta), np.asarray(self.b, dtype=float)
        inside = squared_norm(b * resized(runs, len(b))) <= self.M * _ROUNDING
        return bool(inside and runs.sum_of_squares(after=len(b)) == 0)


@dataclass(frozen=True)
class Cube:
    """The vectors with every |theta_i| <= B."""

    B: float

    def __post_init__(self) -> None:
        number("B", self.B, 0, math.inf)

    def contains(self, theta: Any) -> bool:
        return bool(np.abs(as_runs(theta).values).max() <= self.B * _ROUNDING)


@dataclass(frozen=True)
class Sparse:
    """The vectors with at most k entries other than zero, each at most C in size."""

    k: int
    C: float

    def __post_init__(self) -> None:
        whole("k", self.k, 0)
        number("C", self.C, 0, math.inf)

    def contains(self, theta: Any) -> bool:
        runs = as_runs(theta)
        return bool(runs.counts[runs.values != 0].sum() <= self.k) and Cube(self.C).contains(runs)
