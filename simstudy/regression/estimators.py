"""Estimators of a regression function. Each returns a function, to evaluate at any points."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simstudy._core.declare import batched
from simstudy._numerics.arrays import Floats, finite_points
from simstudy._numerics.kernels import KernelName
from simstudy._numerics.parameters import whole
from simstudy.regression.functions import Series
from simstudy.regression.maps import regression_to_sequence, white_noise_to_regression
from simstudy.regression.models import (
    Sample,
    as_sample,
    design_points,
    distinct_designs,
    is_equispaced,
)
from simstudy.regression.smoother import Block, Smoother


@dataclass(frozen=True)
class LocalFit:
    """A local polynomial estimate. Calling it on points gives an array of their shape.

    Leading axes of the data are replicates, and lead the values too. As in any batch, every part
    then has them, so `tuning` is an array that repeats one `Smoother`.
    """

    data: Sample
    tuning: Any

    @property
    def smoother(self) -> Smoother:
        return self.tuning if isinstance(self.tuning, Smoother) else self.tuning.flat[0]

    def __call__(self, points: ArrayLike) -> Floats:
        x, y, at = distinct_designs(self.data.x), self.data.y, finite_points(points)
        order = at.argsort(axis=None)
        ordered, rows = at.ravel()[order], y.reshape(-1, y.shape[-1])
        values = np.empty((len(rows), at.size))
        if x.ndim == 1 and (at.size == 1 or len(rows) > at.size):
            values[:, order] = self._by_shared_weights(x, rows, ordered)
        else:
            designs = self.data.x.reshape(rows.shape)
            for row, design, response in zip(values, designs, rows, strict=True):
                row[order] = self.smoother.smooth(*_sorted(design, response), ordered)[0]
        return values.reshape(y.shape[:-1] + at.shape)

    def weights(self, point: float) -> Floats:
        """Return the W, in the order of the data, for which the value at `point` is W @ y."""
        x = distinct_designs(self.data.x)
        if x.ndim != 1:
            raise ValueError(
                "these replicates have different designs, so they have different weights"
            )
        _, window, weights, _ = self.smoother.weights_at(x, finite_points(point).item())
        result = np.zeros(len(x))
        result[window] = weights[0]
        return result

    def _by_shared_weights(self, x: Floats, rows: Floats, points: Floats) -> Floats:
        blocks: Iterable[Block]
        if len(points) != 1:
            x, rows = _sorted(x, rows)
            blocks = self.smoother.weights(x, points)
        elif is_equispaced(x):
            blocks = [_equispaced_weights(self.smoother, len(x), points[0])]
        else:
            blocks = [self.smoother.weights_at(x, points[0])]
        values = np.empty((len(rows), len(points)))
        for columns, window, weights, defined in blocks:
            values[:, columns] = self.smoother.apply(weights, defined, rows[:, window])
        return values


@batched
def local_polynomial(
    data: Any,
    *,
    h: float,
    degree: int = 1,
    kernel: KernelName = "epanechnikov",
    guard: float = 0.0,
    fill: float | None = None,
) -> LocalFit:
    """The value at t of the polynomial fitted to (x, y) with weights K((x_i - t) / h).

    h is the half-width of the kernel, or the Gaussian's standard deviation (Stone, 1980). The fit
    is undefined where fewer than degree + 1 distinct x have weight. That is an error, unless `fill`
    gives the value to use there, such as 0 or NaN.

    With a `guard`, it is also undefined where the least eigenvalue of
    B = sum_i U(u_i) U(u_i)' K(u_i) / (n h), with U(u) = (1, u, ..., u^degree / degree!), is below
    `guard` times its limit at an end point of the uniform design on [0, 1].

    >>> fit = local_polynomial(([3, 0, 1, 2, 2], [9, 0, 1, 4, 4]), h=4, degree=2)
    >>> fit([0.5, 1.5]).round(12).tolist()
    [0.25, 2.25]
    """
    sample, smoother = as_sample(data), Smoother(h, degree, kernel, guard, fill)
    replicates = sample.y.shape[:-1]
    return LocalFit(sample, np.full(replicates, smoother) if replicates else smoother)


@batched
def nadaraya_watson(
    data: Any,
    *,
    h: float,
    kernel: KernelName = "epanechnikov",
    guard: float = 0.0,
    fill: float | None = None,
) -> LocalFit:
    """The kernel-weighted mean of y: `local_polynomial` of degree 0."""
    return local_polynomial(data, h=h, degree=0, kernel=kernel, guard=guard, fill=fill)


@batched
def local_linear(
    data: Any,
    *,
    h: float,
    kernel: KernelName = "epanechnikov",
    guard: float = 0.0,
    fill: float | None = None,
) -> LocalFit:
    """The kernel-weighted least-squares line: `local_polynomial` of degree 1."""
    return local_polynomial(data, h=h, degree=1, kernel=kernel, guard=guard, fill=fill)


@batched
def projection(data: Any, *, m: int) -> Series:
    """The trigonometric series up to frequency m, with c_j = sum_i Y_i phi_j(x_i) / n.

    It estimates f times the density of the design, so x should be spread evenly over [0, 1].
    """
    return Series(regression_to_sequence(data, m=m))


@batched
def white_noise_projection(data: ArrayLike, *, m: int, n: int) -> Series:
    """`projection` on white noise, after `white_noise_to_regression` has made n responses of it."""
    return projection(white_noise_to_regression(data, n=n), m=m)


@batched
def sequence_projection(data: ArrayLike, *, m: int) -> Series:
    """The trigonometric series up to frequency m, with c_j = y_j from the sequence model."""
    y = np.atleast_1d(np.asarray(data, dtype=float))
    return Series(y[..., : 2 * whole("m", m, 0, (y.shape[-1] - 1) // 2) + 1])


@lru_cache(maxsize=16)
def _equispaced_weights(smoother: Smoother, n: int, point: float) -> Block:
    return smoother.weights_at(design_points(n, 1.0, 1.0), point)


def _sorted(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    if (x[:-1] <= x[1:]).all():
        return x, y
    order = x.argsort()
    return x.take(order), y.take(order, axis=-1)
