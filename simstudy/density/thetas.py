"""Hard densities of each class: the studies' waves, and families to search."""

from __future__ import annotations

import math

import numpy as np

from simstudy._core.declare import Between, worst_over
from simstudy._numerics.parameters import number, positive, whole
from simstudy.density.classes import Lipschitz, LipschitzDerivative, Nikolski
from simstudy.density.functions import FourierSeries, Wave

MAX_BAND_FREQUENCY = 2**17


def wave(*, amplitude: float, k: int) -> Wave:
    """The density 1 + amplitude cos(2 pi k x) on the circle [0, 1)."""
    return Wave(amplitude, k)


def nikolski_wave(*, k: int, s: float, B: float) -> Wave:
    """A wave of the Nikol'ski class, of height min(1, sqrt(2) B 2^(s - ceil(s)) / (2 pi k)^s)."""
    return Wave(min(1.0, math.sqrt(2) * sobolev_radius(s, B) * _angular(k) ** -s), k)


def lipschitz_wave(*, k: int, L: float) -> Wave:
    """The highest L-Lipschitz wave with values from 1/2 to 3/2."""
    return Wave(min(0.5, positive("L", L) / _angular(k)), k)


def lipschitz_derivative_wave(*, k: int, c2: float) -> Wave:
    """The highest wave with a c2-Lipschitz derivative and values from 1/2 to 3/2."""
    return Wave(min(0.5, positive("c2", c2) / _angular(k) ** 2), k)


def sobolev_radius(s: float, B: float) -> float:
    """Return B' such that sum_j (2 pi |j|)^(2s) |c_j|^2 <= B'^2 puts f in the Nikol'ski class."""
    return positive("B", B) * 2.0 ** (positive("s", s) - math.ceil(s))


def _bands_up_to(frequency: float) -> dict[str, Between]:
    top = min(max(4, math.ceil(frequency)), MAX_BAND_FREQUENCY)
    return {"k": Between(1, top, whole=True, log=True), "spread": Between(0.0, 1.0)}


@worst_over(lambda s, B, n: _bands_up_to((B**2 * n) ** (1 / (2 * positive("s", s) + 1))))
def worst_nikolski(*, k: int, spread: float, s: float, B: float, n: float) -> FourierSeries:
    """Search the boundary of the Nikol'ski class, over bands of frequencies k..k (1 + spread).

    n only sets how far the search goes: to k = (B^2 n)^(1 / (2s + 1)).
    """
    positive("n", n)
    return _band(k, spread, Nikolski(s, B))


@worst_over(lambda L, n: _bands_up_to((L**2 * n) ** (1 / 3)))
def worst_lipschitz(*, k: int, spread: float, L: float, n: float) -> FourierSeries:
    """Search the boundary of the Lipschitz class, over bands of frequencies k..k (1 + spread).

    n only sets how far the search goes: to k = (L^2 n)^(1/3).
    """
    positive("n", n)
    return _band(k, spread, Lipschitz(L))


@worst_over(lambda c2, n: _bands_up_to((c2**2 * n) ** (2 / 9)))
def worst_lipschitz_derivative(*, k: int, spread: float, c2: float, n: float) -> FourierSeries:
    """Search the densities with a c2-Lipschitz derivative, over bands k..k (1 + spread).

    n only sets how far the search goes: to k = (c2^2 n)^(2/9).
    """
    positive("n", n)
    return _band(k, spread, LipschitzDerivative(c2))


def _band(
    k: int, spread: float, within: Nikolski | Lipschitz | LipschitzDerivative
) -> FourierSeries:
    """Share the energy equally among a band of frequencies, and scale it to the class's boundary.

    A single wave is easy for an estimator that thresholds its coefficients, and a band is not.
    Quadratic phases keep the peaks low, so that a bound on the height costs little energy.
    """
    k = whole("k", k, 1, MAX_BAND_FREQUENCY)
    number("spread", spread, 0, 1)
    index = np.arange(1 + math.floor(k * spread))
    shape = np.concatenate([np.zeros(k - 1), np.exp(1j * np.pi * index**2 / len(index))])
    # The gauge takes suprema on a grid, so it can be short by 0.13%.
    return FourierSeries(0.998 * shape / within.gauge(FourierSeries(shape)))


def _angular(k: int) -> float:
    return 2 * math.pi * whole("k", k, 1)
