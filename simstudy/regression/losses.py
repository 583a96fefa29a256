"""Losses for an estimate of a function on [0, 1].

An estimate is a vectorised callable, an object with scikit-learn's `predict`, or its values at the
loss's points.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from simstudy._core.declare import with_batched
from simstudy._numerics.arrays import Floats
from simstudy._numerics.parameters import number, whole
from simstudy._numerics.quadrature import midpoints
from simstudy.regression.functions import (
    Function,
    Series,
    energy_above,
    fourier_coefficients,
    kept,
    values_of,
)


@kept
def midpoint_values(theta: Function, points: int) -> Floats:
    """Return theta at the `midpoints`."""
    return values_of(theta, midpoints(points))


@kept
def value_at(theta: Function, x0: float) -> Floats:
    """Return theta at x0, as an array of one number."""
    return values_of(theta, np.array([number("x0", x0, 0, 1)]))


def _values(estimate: Any, x: Floats, batch: bool) -> Floats:
    """Return a row of values at x, or one row per replicate of a batch."""
    if hasattr(estimate, "predict"):
        estimate = estimate.predict(x[:, None])
    elif callable(estimate):
        estimate = estimate(x)
    values = np.asarray(estimate, dtype=float)
    replicates = values.shape[:1] if batch else ()
    shape = values.shape[len(replicates) :]
    if shape not in (x.shape, (len(x), 1)) and (shape or len(x) > 1):
        raise ValueError(f"the estimate gave shape {shape}, but the loss has {len(x)} point(s)")
    return values.reshape(*replicates, len(x))


def _error_at(estimate: Any, theta: Function, x0: float, batch: bool) -> Floats:
    truth = value_at(theta, x0)
    return (_values(estimate, np.array([x0], dtype=float), batch) - truth)[..., 0]


def _errors(estimate: Any, theta: Function, points: int, batch: bool) -> Floats:
    return _values(estimate, midpoints(points), batch) - midpoint_values(theta, points)


def _squared_errors_at(estimates: Any, theta: Function, *, x0: float) -> Floats:
    return _error_at(estimates, theta, x0, True) ** 2


def _absolute_errors_at(estimates: Any, theta: Function, *, x0: float) -> Floats:
    return np.abs(_error_at(estimates, theta, x0, True))


def _integrated_squared_errors(estimates: Any, theta: Function, *, points: int = 512) -> Floats:
    return np.mean(_errors(estimates, theta, points, True) ** 2, axis=-1)


def _sup_errors(estimates: Any, theta: Function, *, points: int = 512) -> Floats:
    return np.abs(_errors(estimates, theta, points, True)).max(axis=-1)


def _series_squared_errors(estimates: Any, theta: Function) -> Floats:
    if not isinstance(estimates, Series):
        raise ValueError(
            "series_squared_error needs a regression.Series; for any other estimate use "
            "regression.integrated_squared_error"
        )
    coefficients = np.asarray(estimates.coefficients, dtype=float)
    m = whole("the highest frequency of a series", (coefficients.shape[-1] - 1) / 2, 0)
    errors = coefficients - fourier_coefficients(theta, m)
    return np.vecdot(errors, errors) + energy_above(theta, m)


@with_batched(_squared_errors_at)
def squared_error_at(estimate: Any, theta: Function, *, x0: float) -> float:
    """(estimate(x0) - f(x0))^2."""
    return float(_error_at(estimate, theta, x0, False) ** 2)


@with_batched(_absolute_errors_at)
def absolute_error_at(estimate: Any, theta: Function, *, x0: float) -> float:
    """|estimate(x0) - f(x0)|."""
    return float(abs(_error_at(estimate, theta, x0, False)))


@with_batched(_integrated_squared_errors)
def integrated_squared_error(estimate: Any, theta: Function, *, points: int = 512) -> float:
    """The mean of (estimate - f)^2 over the midpoints of `points` equal cells of [0, 1]."""
    return float(np.mean(_errors(estimate, theta, points, False) ** 2))


@with_batched(_sup_errors)
def sup_error(estimate: Any, theta: Function, *, points: int = 512) -> float:
    """The largest |estimate - f| over the midpoints of `points` equal cells of [0, 1]."""
    return float(np.abs(_errors(estimate, theta, points, False)).max())


@with_batched(_series_squared_errors)
def series_squared_error(estimate: Series, theta: Function) -> float:
    """The integral of (estimate - f)^2 for a trigonometric `Series`, by Parseval's identity."""
    return float(_series_squared_errors(estimate, theta))
