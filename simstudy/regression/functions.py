"""Regression functions on [0, 1].

Any vectorised callable is a regression function. Those defined here never change, so their values
on a grid are kept.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from math import factorial, pi
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simstudy._numerics.arrays import Floats, pointwise, read_only
from simstudy._numerics.fourier import averaging, to_spectrum

Function = Callable[[Floats], ArrayLike]


@dataclass(frozen=True)
class Cusp:
    """f(x) = height |d|^power + level sum_{j <= degree} d^j / j!, with d = x - centre."""

    centre: float
    power: float
    height: float
    level: float
    degree: int

    def __call__(self, x: ArrayLike) -> Floats:
        d = np.asarray(x, dtype=float) - self.centre
        polynomial = [self.level / factorial(j) for j in range(self.degree, -1, -1)]
        return self.height * np.abs(d) ** self.power + np.polyval(polynomial, d)


@dataclass(frozen=True)
class Bump:
    """f(x) = height g((x - centre) / half_width), with g(u) = exp(1 - 1 / (1 - u^2)) on (-1, 1)."""

    centre: float = 0.0
    half_width: float = 1.0
    height: float = 1.0

    def __call__(self, x: ArrayLike) -> Floats:
        u = (np.asarray(x, dtype=float) - self.centre) / self.half_width
        return self.height * np.exp(1 - 1 / np.maximum(1 - u * u, 1e-300))


@dataclass(frozen=True)
class Waves:
    """f(x) = sum_k Re(a_k exp(2 pi i k x)), over the pairs (k, a_k) of `terms`."""

    terms: tuple[tuple[float, complex], ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "terms", tuple((float(k), complex(a)) for k, a in self.terms))

    def __call__(self, x: ArrayLike) -> Floats:
        x = np.asarray(x, dtype=float)
        return sum(
            (abs(a) * np.cos(2 * pi * k * x + np.angle(a)) for k, a in self.terms),
            start=np.zeros(x.shape),
        )

    def averaged(self, width: float) -> Waves:
        """Return the function whose value at x is the mean of this one over [x - width, x]."""
        return Waves(tuple((k, a * averaging(k, width)) for k, a in self.terms))

    def aliased(self, n: int) -> Waves:
        """Return the waves of frequency at most n / 2 that equal these at every point i / n."""
        folded = ((k % n, a) for k, a in self.terms)
        return Waves(tuple((k, a) if 2 * k <= n else (n - k, np.conj(a)) for k, a in folded))


class Series(NamedTuple):
    """sum_j c_j phi_j, in the basis 1, sqrt(2) cos(2 pi k x), sqrt(2) sin(2 pi k x), k = 1..m.

    `coefficients` has shape (..., 2 m + 1), and the values at x have shape (..., *x.shape).

    >>> Series(np.array([1.0, 0.5**0.5, 0.0]))([0.0, 0.5]).round(12).tolist()
    [2.0, 0.0]
    """

    coefficients: Floats

    def __call__(self, x: ArrayLike) -> Floats:
        x = np.asarray(x, dtype=float)
        spectrum = to_spectrum(self.coefficients)
        spectrum[..., 1:] *= 2
        return np.polynomial.polynomial.polyval(
            np.exp(2j * pi * x), np.moveaxis(spectrum, -1, 0)
        ).real


def values_of(theta: Function, x: Floats) -> Floats:
    """Return theta(x), having checked that it is one finite number per point."""
    if not callable(theta):
        raise ValueError(f"a regression function must be callable, not a {type(theta).__name__}")
    values = pointwise(theta, x.ravel(), "theta")
    if not np.isfinite(values).all():
        raise ValueError("theta is not finite at every point")
    return values.reshape(x.shape)


def kept(compute: Callable[..., Floats]) -> Callable[..., Floats]:
    """Keep the latest results of compute(theta, *arguments) for the functions of this module.

    Other callables may change between calls, or have no hash.
    """
    remembered = lru_cache(maxsize=8)(lambda *arguments: read_only(compute(*arguments)))

    def lookup(theta: Function, *arguments: Any) -> Floats:
        return (remembered if type(theta) in (Cusp, Bump, Waves) else compute)(theta, *arguments)

    return lookup
