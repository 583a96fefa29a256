"""Exact risks and shortcuts of the local polynomial estimators.

Given the design they are linear in y, so the error at t has mean sum_i W_i f(x_i) - f(t) and
variance sigma^2 sum_i W_i^2, whatever the law of the noise.
"""

from __future__ import annotations

from collections.abc import Callable
from math import erf, exp, pi, sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from simstudy._core.declare import AnyFunction, NotApplicable, Sampler, exact_risk, shortcut
from simstudy._numerics.applicability import given
from simstudy._numerics.arrays import Floats
from simstudy.regression.estimators import local_linear, local_polynomial, nadaraya_watson
from simstudy.regression.functions import Function, values_of
from simstudy.regression.losses import (
    absolute_error_at,
    features_of,
    integrated_squared_error,
    require_covered,
    squared_error_at,
    value_at,
)
from simstudy.regression.models import (
    check_noise,
    design_points,
    draw_design,
    fixed_design,
    given_design,
    is_uniform,
    random_design,
    read_design,
    within_memory,
)
from simstudy.regression.resolution import Midpoints
from simstudy.regression.smoother import Smoother

_LOCAL = (local_polynomial, local_linear, nadaraya_watson)
_FIXED = (fixed_design, given_design)
_SQUARED = (squared_error_at, integrated_squared_error)


class _Errors(NamedTuple):
    """`moments(x, at)` gives the mean and the variance of the error at some points."""

    moments: Callable[[Floats, Floats], tuple[Floats, Floats]]
    fixed_points: Callable[[], Floats]
    random_points: Callable[[Generator], Floats]
    n: int
    noise: str
    loss: AnyFunction
    at: Floats
    grid: Midpoints | None

    def squared_risk(self, x: Floats) -> float:
        x = np.sort(x)

        def squares(at: Floats) -> Floats:
            bias, variance = self.moments(x, at)
            return bias**2 + variance

        seen = squares(self.at)
        return float(self.grid.integral(squares, seen) if self.grid else seen[0])

    def normal_law(self) -> tuple[float, float]:
        if self.noise != "normal":
            raise NotApplicable("the error is normal only if the noise is")
        bias, variance = self.moments(np.sort(self.fixed_points()), self.at)
        return float(bias[0]), sqrt(variance[0])


def _errors(
    theta: Function,
    *,
    estimator: AnyFunction,
    loss: AnyFunction,
    h: float,
    degree: int = 1,
    kernel: str = "epanechnikov",
    guard: float = 0.0,
    fill: float | None = None,
    n: int = 1,
    sigma: float = 1.0,
    noise: str = "normal",
    design: Any = None,
    design_a: float = 1.0,
    design_b: float = 1.0,
    x0: float = 0.0,
    points: int | None = None,
) -> _Errors:
    check_noise(sigma, noise)
    n, _ = within_memory(n), is_uniform(design_a, design_b)
    smoother = Smoother(h, 0 if estimator is nadaraya_watson else degree, kernel, guard, fill)
    if fill is not None and not np.isfinite(fill):
        raise NotApplicable("a fill that is not finite may leave the loss undefined")
    grid = None
    if loss is integrated_squared_error:
        grid = Midpoints(theta, points, features_of(smoother))
        at, truth = grid.x, grid.truth
        if design is not None:
            require_covered(read_design(design))
    else:
        at, truth = np.array([x0], dtype=float), value_at(theta, x0)

    def moments(x: Floats, where: Floats) -> tuple[Floats, Floats]:
        fits, squares = smoother.smooth(x, values_of(theta, x), where, variances=True)
        return fits - (truth if where is at else values_of(theta, where)), sigma**2 * squares

    return _Errors(
        moments,
        lambda: design_points(n, design_a, design_b) if design is None else read_design(design),
        lambda rng: draw_design(rng, (n,), design_a, design_b),
        n,
        noise,
        loss,
        at,
        grid,
    )


@exact_risk(model=_FIXED, estimator=_LOCAL, loss=_SQUARED)
@given(_errors)
def bias_and_variance(errors: _Errors) -> float:
    """bias^2 + sigma^2 sum_i W_i^2, at x0 or integrated."""
    return errors.squared_risk(errors.fixed_points())


@exact_risk(model=_FIXED, estimator=_LOCAL, loss=absolute_error_at)
@given(_errors)
def folded_normal_mean(errors: _Errors) -> float:
    """The mean size of a normal error."""
    bias, spread = errors.normal_law()
    if spread == 0:
        return abs(bias)
    ratio = bias / spread
    return spread * sqrt(2 / pi) * exp(-(ratio**2) / 2) + bias * erf(ratio / sqrt(2))


@shortcut(model=_FIXED, estimator=_LOCAL, loss=(squared_error_at, absolute_error_at))
@given(_errors)
def normal_error(errors: _Errors) -> Sampler:
    """Draw the error at x0 from its normal law. Exact in distribution."""
    bias, spread = errors.normal_law()
    size_of = np.square if errors.loss is squared_error_at else np.abs
    return Sampler(lambda rng, size: size_of(rng.normal(bias, spread, size)))


@shortcut(model=random_design, estimator=_LOCAL, loss=_SQUARED)
@given(_errors)
def risk_given_design(errors: _Errors) -> Sampler:
    """Draw only the design, and average over the noise by formula. Exact in the mean of the loss.

    The replicates vary far less than the losses that they stand for.
    """

    def draw(rng: Generator, size: int) -> Floats:
        return np.array([errors.squared_risk(errors.random_points(rng)) for _ in range(size)])

    return Sampler(draw, numbers=errors.n)
