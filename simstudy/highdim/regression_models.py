"""Sparse coefficient vectors, and the linear models that observe them."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from simstudy._core.declare import data_size, worst_over
from simstudy._numerics.arrays import Floats, real_array, real_matrix
from simstudy._numerics.noise import normal
from simstudy._numerics.parameters import number, one_of, require_positive, whole
from simstudy.highdim.signal_sizes import REGIMES, STRENGTHS, Regime, entry_size


class RegressionData(NamedTuple):
    """A design `x` of shape (n, p), and responses `y` of shape (n,)."""

    x: Floats
    y: Floats


@dataclass(frozen=True)
class OnDesign:
    """Coefficients with the design that every replicate shares. As an array, the coefficients."""

    coefficients: Floats
    design: Floats

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.coefficients, dtype=dtype, copy=copy)


def sparse_sizes(n: float, p: int, s: int, sigma: float, radius: float) -> tuple[int, int]:
    """Return p and s as ints, if these parameters make a sparse regression problem."""
    number("n", n, 1)
    require_positive(sigma=sigma, radius=radius)
    p, s = whole("p", p, 2), whole("s", s, 1)
    if p < 2 * s:
        raise ValueError(f"sparse regression needs 1 <= s <= p / 2, but s = {s} and p = {p}")
    return p, s


def sparse_signal(
    *, n: int, p: int, s: int, sigma: float, regime: Regime, radius: float = 1.0
) -> Floats:
    """The first s of p coefficients equal a: hard to detect (`near`), or large (`far`).

    `far` has a = radius / (2 sqrt(s)). `near` has the lesser of that and sigma sqrt(L / n), with
    L = log((p - s/2) / s), which is 0.71 of the detection limit.
    """
    p, s = sparse_sizes(whole("n", n, 1), p, s, sigma, radius)
    one_of("regime", regime, REGIMES)
    strength = 1.0 if regime == "near" else STRENGTHS.high
    return equal_spikes(n=n, p=p, s=s, sigma=sigma, strength=strength, radius=radius / 2)


@worst_over(lambda: {"strength": STRENGTHS})
def equal_spikes(
    *, n: int, p: int, s: int, sigma: float, strength: float, radius: float = 1.0
) -> Floats:
    """Search `SparseVectors(s, radius)`: s equal coefficients, from the noise to the boundary.

    They are the first s. Up to a strength of 3 they equal strength sigma sqrt(L / n), with L as in
    `sparse_signal`, and at 4 they reach their cap of radius / sqrt(s).
    """
    p, s = sparse_sizes(whole("n", n, 1), p, s, sigma, radius)
    unit = sigma * math.sqrt(math.log((p - s / 2) / s) / n)
    theta = np.zeros(p)
    theta[:s] = entry_size(strength, unit, radius / math.sqrt(s))
    return theta


def sparse_signal_on_design(
    *,
    n: int,
    p: int,
    s: int,
    sigma: float,
    regime: Regime,
    fixed_rng: Generator,
    radius: float = 1.0,
    correlation: float = 0.0,
) -> OnDesign:
    """`sparse_signal` with one draw of `correlated_design`, for the model `fixed_design`."""
    coefficients = sparse_signal(n=n, p=p, s=s, sigma=sigma, regime=regime, radius=radius)
    return OnDesign(coefficients, correlated_design(fixed_rng, n=n, p=p, correlation=correlation))


def correlated_design(rng: Generator, *, n: int, p: int, correlation: float = 0.0) -> Floats:
    """Draw an n x p matrix of N(0, 1) entries; columns i and j have correlation^|i - j|."""
    n, p = whole("n", n, 1), whole("p", p, 1)
    number("correlation", correlation, -1, 1)
    columns = normal(rng, (p, n))
    if correlation:
        columns[1:] *= math.sqrt(1 - correlation**2)
        for j in range(1, p):
            columns[j] += correlation * columns[j - 1]
    return columns.T


def checked_coefficients(theta: Any, sigma: float) -> Floats:
    coefficients = real_array(theta, "theta")
    if coefficients.ndim != 1 or not coefficients.size or not np.isfinite(coefficients).all():
        raise ValueError("theta must be a vector of finite coefficients")
    number("sigma", sigma, 0)
    return coefficients


def design_of(theta: Any) -> Floats:
    if not isinstance(theta, OnDesign):
        raise ValueError("fixed_design needs a theta that is a highdim.OnDesign")
    x = real_matrix(theta.design, "the design")
    if x.shape[1:] != np.shape(theta.coefficients):
        raise ValueError(
            f"the design has {x.shape[1]} columns, "
            f"but the coefficients have shape {np.shape(theta.coefficients)}"
        )
    return x


def _observe(x: Floats, theta: Any, rng: Generator, sigma: float) -> RegressionData:
    return RegressionData(x, rng.normal(x @ checked_coefficients(theta, sigma), sigma))


@data_size(lambda theta, n: n * (np.size(theta) + 1))
def random_design(
    theta: Any, rng: Generator, *, n: int, sigma: float, correlation: float = 0.0
) -> RegressionData:
    """y = x theta + sigma w, with standard normal w and a new `correlated_design` x each time."""
    x = correlated_design(rng, n=n, p=np.size(theta), correlation=correlation)
    return _observe(x, theta, rng, sigma)


@data_size(lambda theta: design_of(theta).size)
def fixed_design(theta: OnDesign, rng: Generator, *, sigma: float) -> RegressionData:
    """y = x theta + sigma w, with standard normal w and the design x that theta carries."""
    return _observe(design_of(theta), theta, rng, sigma)
