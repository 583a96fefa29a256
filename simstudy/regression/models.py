"""Regression on any design, and the white noise and sequence models of the same function."""

from __future__ import annotations

from functools import lru_cache
from math import sqrt
from os import PathLike
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from simstudy._core.declare import batched, data_size
from simstudy._numerics.arrays import Floats, read_only, real_array
from simstudy._numerics.noise import normal
from simstudy._numerics.parameters import one_of, positive, whole
from simstudy._numerics.refusals import OutOfRange, refusing_as
from simstudy.regression.functions import Function, kept, values_of
from simstudy.regression.integrals import cell_means, fourier_coefficients

Noise = Literal["normal", "laplace", "uniform", "rademacher", "exponential", "t3", "t5"]

_MAX_DESIGN = 2**26

# Each has mean 0 and variance 1, which is all that the exact risks of linear estimators need.
_NOISES = {
    "normal": normal,
    "laplace": lambda rng, shape: rng.laplace(0, sqrt(1 / 2), shape),
    "uniform": lambda rng, shape: rng.uniform(-sqrt(3), sqrt(3), shape),
    "rademacher": lambda rng, shape: 2.0 * rng.integers(2, size=shape) - 1,
    "exponential": lambda rng, shape: rng.standard_exponential(shape) - 1,
    "t3": lambda rng, shape: sqrt(1 / 3) * rng.standard_t(3, shape),
    "t5": lambda rng, shape: sqrt(3 / 5) * rng.standard_t(5, shape),
}


class Sample(NamedTuple):
    """Regression data: x and y have shape (n,), or (replicates, n) in a batch."""

    x: Floats
    y: Floats


@batched
@data_size(lambda theta, n: n)
def fixed_design(
    theta: Function,
    rng: Generator,
    *,
    n: int,
    sigma: float = 1.0,
    noise: Noise = "normal",
    design_a: float = 1.0,
    design_b: float = 1.0,
    size: int | None = None,
) -> Sample:
    """Y_i = f(i / n) + sigma e_i for i = 1..n, with independent noise of variance 1.

    In general x_i is the i / n quantile of Beta(design_a, design_b).
    """
    x = design_points(n, design_a, design_b)
    return _observe(x, design_values(theta, n, design_a, design_b), rng, sigma, noise, size)


@batched
@data_size(lambda theta, n: 2 * n)
def random_design(
    theta: Function,
    rng: Generator,
    *,
    n: int,
    sigma: float = 1.0,
    noise: Noise = "normal",
    design_a: float = 1.0,
    design_b: float = 1.0,
    size: int | None = None,
) -> Sample:
    """Y_i = f(X_i) + sigma e_i, with independent uniform X_i and independent noise of variance 1.

    In general X_i is Beta(design_a, design_b). The pairs come in random order.
    """
    x = draw_design(rng, _shape(size, whole("n", n, 1)), design_a, design_b)
    return Sample(x, _with_noise(values_of(theta, x), rng, x.shape, sigma, noise))


@batched
@data_size(lambda theta, design: len(read_design(design)))
def given_design(
    theta: Function,
    rng: Generator,
    *,
    design: Any,
    sigma: float = 1.0,
    noise: Noise = "normal",
    size: int | None = None,
) -> Sample:
    """Y_i = f(x_i) + sigma e_i at your own points: a list, or a text file with one x per line."""
    x = read_design(design)
    return _observe(x, values_of(theta, x), rng, sigma, noise, size)


@batched
@data_size(lambda theta, n, refine=1: n * refine)
def white_noise(
    theta: Function,
    rng: Generator,
    *,
    n: int,
    sigma: float = 1.0,
    refine: int = 1,
    size: int | None = None,
) -> Floats:
    """The increments of dY = f dt + sigma n^(-1/2) dW over n * refine equal cells of [0, 1]."""
    cells = whole("n", n, 1) * whole("refine", refine, 1)
    scale = positive("sigma", sigma) / sqrt(n * cells)
    with refusing_as("white_noise"):
        mean = _cell_integrals(theta, cells)
    return _with_noise(mean, rng, _shape(size, cells), scale, "normal")


def observed_frequencies(n: int, highest: int | None) -> int:
    """Return the highest frequency that `gaussian_sequence` observes."""
    n = whole("n", n, 1)
    return (n - 1) // 2 if highest is None else whole("highest", highest, 0)


@batched
@data_size(lambda theta, n, highest=None: 2 * observed_frequencies(n, highest) + 1)
def gaussian_sequence(
    theta: Function,
    rng: Generator,
    *,
    n: int,
    sigma: float = 1.0,
    highest: int | None = None,
    size: int | None = None,
) -> Floats:
    """y_j = int f phi_j + sigma n^(-1/2) e_j, in the trigonometric basis of `Series`.

    There are 2 highest + 1 coordinates, by default n or n - 1.
    """
    with refusing_as("gaussian_sequence"):
        mean = fourier_coefficients(theta, observed_frequencies(n, highest))
    scale = positive("sigma", sigma) / sqrt(n)
    return _with_noise(mean, rng, _shape(size, len(mean)), scale, "normal")


@lru_cache(maxsize=8)
def design_points(n: int, a: float = 1.0, b: float = 1.0) -> Floats:
    """Return the points of `fixed_design`."""
    x = np.arange(1, whole("n", n, 1) + 1) / n
    if not is_uniform(a, b):
        from scipy.special import betaincinv

        x = betaincinv(a, b, x)
    return read_only(x)


@kept
def design_values(theta: Function, n: int, a: float, b: float) -> Floats:
    """Return theta at the points of `fixed_design`."""
    return values_of(theta, design_points(n, a, b))


def within_memory(n: float) -> int:
    """Return the size of a design that a formula must go through point by point."""
    if whole("n", n, 1) > _MAX_DESIGN:
        raise ValueError(f"this formula visits every design point, and n = {n:g} is over 2^26")
    return int(n)


def draw_design(rng: Generator, shape: tuple[int, ...], a: float, b: float) -> Floats:
    """Draw the points of `random_design`."""
    return rng.random(shape) if is_uniform(a, b) else rng.beta(a, b, shape)


def read_design(design: ArrayLike | str | PathLike[str]) -> Floats:
    """Return the points of `given_design`."""
    x = np.loadtxt(design, ndmin=1) if isinstance(design, str | PathLike) else design
    x = real_array(x, "the design")
    if x.ndim != 1 or not x.size or not np.isfinite(x).all():
        raise ValueError("the design must be one column of finite numbers")
    return x


def check_noise(sigma: float, noise: str) -> None:
    """Refuse a noise level or law that the models do not have."""
    positive("sigma", sigma)
    one_of("noise", noise, _NOISES)


def as_sample(data: Any) -> Sample:
    """Return any pair (x, y) as finite float arrays of one shape. Replicates may share their x."""
    if not isinstance(data, tuple | list) or len(data) != 2:
        raise ValueError("regression data must be a pair (x, y) of arrays")
    x, y = (np.asarray(each, dtype=float) for each in data)
    if y.ndim == 0 or not y.size or x.shape not in (y.shape, y.shape[-1:]):
        raise ValueError(f"x and y must be equally long vectors, not {x.shape} and {y.shape}")
    designs = distinct_designs(x)
    if not ((is_equispaced(designs) or np.isfinite(designs).all()) and np.isfinite(y).all()):
        raise ValueError("x and y must be finite; drop the pairs with missing values first")
    return Sample(x if x.shape == y.shape else np.broadcast_to(x, y.shape), y)


def require_in_unit_interval(x: Floats, need: str, remedy: str) -> None:
    """Refuse a design that reaches beyond [0, 1] by more than rounding."""
    low, high = x.min(), x.max()
    if low < -1e-9 or high > 1 + 1e-9:
        raise OutOfRange(f"{need}, but the design runs from {low:g} to {high:g}. {remedy}")


def distinct_designs(x: Floats) -> Floats:
    """Drop the leading axes along which x only repeats itself, so that a shared x is a vector."""
    while x.ndim > 1 and (len(x) == 1 or x.strides[0] == 0):
        x = x[0]
    return x


def is_equispaced(x: Floats) -> bool:
    """Say whether x is 1 / n, 2 / n, ..., 1."""
    if x.ndim != 1 or x[-1] != 1:
        return False
    grid = design_points(len(x), 1.0, 1.0)
    return (x.base is grid and x.flags.contiguous) or bool((x == grid).all())


@kept
def _cell_integrals(theta: Function, cells: int) -> Floats:
    return cell_means(theta, cells) / cells


def is_uniform(a: float, b: float) -> bool:
    """Say whether the design Beta(a, b) is the uniform one, and refuse one that does not exist."""
    return (positive("design_a", a), positive("design_b", b)) == (1, 1)


def _shape(size: int | None, count: int) -> tuple[int, ...]:
    return (count,) if size is None else (whole("size", size, 0), count)


def _observe(
    x: Floats, mean: Floats, rng: Generator, sigma: float, noise: str, size: int | None
) -> Sample:
    y = _with_noise(mean, rng, _shape(size, len(x)), sigma, noise)
    return Sample(np.broadcast_to(x, y.shape), y)


def _with_noise(
    mean: Floats, rng: Generator, shape: tuple[int, ...], sigma: float, noise: str
) -> Floats:
    check_noise(sigma, noise)
    y = _NOISES[noise](rng, shape)
    if sigma != 1:
        y *= sigma
    y += mean
    return y
