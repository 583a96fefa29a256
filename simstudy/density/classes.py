"""Smoothness classes of densities on [0, 1].

A series is judged from its coefficients, and any other density from its values on a fine grid.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from simstudy._numerics.adaptive import scan_points, scanned
from simstudy._numerics.arrays import Floats
from simstudy._numerics.fourier import grid_size, harmonics_through, on_lattice, wave_numbers
from simstudy._numerics.parameters import positive
from simstudy._numerics.quadrature import midpoints
from simstudy._numerics.refusals import OutOfRange, refusing_as
from simstudy.density.functions import SERIES, FourierSeries, values_at

_GRID = 2**14
# At this many points per period, the largest value on a grid is within 0.13% of the supremum.
_POINTS_PER_PERIOD = 64
_SLACK = 1 + 1e-7


class _Gauged(ABC):
    @abstractmethod
    def gauge(self, theta: Any) -> float:
        """Return the least g for which 1 + (theta - 1) / g meets the class's inequalities."""

    def contains(self, theta: Any) -> bool:
        """Say whether theta lies in the class."""
        with refusing_as(type(self).__name__):
            return bool(abs(_values(theta).mean() - 1) <= 1e-4) and self.gauge(theta) <= _SLACK


@dataclass(frozen=True)
class Nikolski(_Gauged):
    """Densities on the circle with ||f^(l)(. + t) - f^(l)||_2 <= B |t|^(s - l), l = ceil(s) - 1."""

    s: float
    B: float

    def __post_init__(self) -> None:
        positive("s", self.s)
        positive("B", self.B)

    def gauge(self, theta: Any) -> float:
        series = (
            theta if isinstance(theta, SERIES) else FourierSeries(harmonics_through(_values(theta)))
        )
        power = self.s - math.ceil(self.s) + 1
        angular = 2 * np.pi * wave_numbers(series.coefficients)
        energies = 2 * np.abs(series.coefficients * angular ** (math.ceil(self.s) - 1)) ** 2
        if power == 1:  # The supremum over t is the limit at 0.
            squared = energies @ angular**2
        else:
            size = grid_size(_POINTS_PER_PERIOD * len(energies))
            squared_shifts = 2 * energies.sum() - on_lattice(energies, size)
            t = np.arange(1, size // 2 + 1) / size
            squared = np.max(squared_shifts[1 : len(t) + 1] / t ** (2 * power))
        return max(math.sqrt(squared) / self.B, float(1 - _values(theta).min()))


@dataclass(frozen=True)
class Lipschitz(_Gauged):
    """The L-Lipschitz densities on [0, 1] with values from 1/2 to 3/2."""

    L: float

    def __post_init__(self) -> None:
        positive("L", self.L)

    def gauge(self, theta: Any) -> float:
        values = _values(theta)
        slopes = _derivative(theta, 1) if isinstance(theta, SERIES) else np.diff(values) * _GRID
        return float(max(np.abs(slopes).max() / self.L, 2 * np.abs(values - 1).max()))


@dataclass(frozen=True)
class LipschitzDerivative(_Gauged):
    """Densities on the circle with values from 1/2 to 3/2 whose derivative is c2-Lipschitz."""

    c2: float

    def __post_init__(self) -> None:
        positive("c2", self.c2)

    def gauge(self, theta: Any) -> float:
        values = _values(theta)
        if isinstance(theta, SERIES):
            bends = np.abs(_derivative(theta, 2))
        else:
            differences = np.roll(values, 1) - 2 * values + np.roll(values, -1)
            bends = (np.abs(differences) - 1e-14) * _GRID**2  # Less what rounding can add.
        return float(max(bends.max() / self.c2, 2 * np.abs(values - 1).max()))


def _values(theta: Any) -> Floats:
    if isinstance(theta, SERIES):
        return 1 + _derivative(theta, 0)
    x, between = midpoints(_GRID), scan_points()
    values = values_at(theta, x)
    missed = scanned(lambda x: values_at(theta, x)) - np.interp(between, x, values)
    # Beside a jump, straight lines miss no more than the grid shows.
    if (
        np.abs(missed[(x[0] < between) & (between < x[-1])]).max()
        > 2 * np.abs(np.diff(values)).max() + 1e-9
    ):
        raise OutOfRange(f"theta has detail too fine to judge on {_GRID:,} points")
    return values


def _derivative(series: Any, order: int) -> Floats:
    """Return a derivative of series - 1 on a grid."""
    coefficients = series.coefficients * (2j * np.pi * wave_numbers(series.coefficients)) ** order
    return on_lattice(coefficients, grid_size(_POINTS_PER_PERIOD * len(coefficients)))
