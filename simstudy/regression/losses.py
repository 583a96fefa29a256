"""Losses for an estimate of a function on [0, 1], or on another interval.

An estimate is a vectorised callable, an object with scikit-learn's `predict`, or its values at the
loss's points.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from simstudy._core.declare import with_batched
from simstudy._numerics.adaptive import once_per_truth
from simstudy._numerics.arrays import Floats
from simstudy._numerics.parameters import LARGEST, number, numbers, whole
from simstudy._numerics.refusals import OutOfRange, refusing_as
from simstudy.regression.estimators import LocalFit
from simstudy.regression.functions import Function, Series, kept, values_of
from simstudy.regression.integrals import energy_above, fourier_coefficients
from simstudy.regression.models import Sample, distinct_designs, require_in_unit_interval
from simstudy.regression.resolution import Midpoints
from simstudy.regression.smoother import Smoother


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


def _squared_errors_at(estimates: Any, theta: Function, *, x0: float) -> Floats:
    return _error_at(estimates, theta, x0, True) ** 2


def _absolute_errors_at(estimates: Any, theta: Function, *, x0: float) -> Floats:
    return np.abs(_error_at(estimates, theta, x0, True))


def features_of(estimate: Any) -> float | None:
    """Return how many features a smooth built-in estimate has on [0, 1], or None for any other."""
    if isinstance(estimate, Series):
        return np.shape(estimate.coefficients)[-1]
    smoother = estimate.smoother if isinstance(estimate, LocalFit) else estimate
    return (
        1 / smoother.h if isinstance(smoother, Smoother) and smoother.kernel != "uniform" else None
    )


def _design_of(data: Any) -> Any:
    """Return the x of data that show one: a pair (x, y), or fields or columns of those names."""
    if isinstance(data, tuple | list) and len(data) in (2, 3) and np.ndim(data[1]):
        x, y = data[:2]
    elif hasattr(data, "keys"):
        x, y = (next((data[key] for key in keys if key in data), None) for keys in ("xX", "yY"))
    else:
        x, y = getattr(data, "x", None), getattr(data, "y", None)
    x = np.asarray(x)
    if not (x.ndim and x.size and x.dtype.kind in "iuf"):
        return None
    if x.ndim > np.ndim(y) > 0 and x.shape[-1] > 1:
        raise OutOfRange(f"the loss is for one variable, but the design has {x.shape[-1]}")
    return distinct_designs(x)


def require_covered(design: Floats) -> None:
    """Refuse to score [0, 1] alone if the design reaches beyond it."""
    require_in_unit_interval(design, "the loss covers [0, 1]", "Give it the `interval` to cover")


def _over_interval(
    estimate: Any,
    theta: Function,
    data: Any,
    points: int | None,
    interval: Any,
    *,
    batch: bool,
    sup: bool,
) -> Floats:
    low, length = _checked_interval(interval, data)
    features, is_function = (
        features_of(estimate),
        callable(estimate) or hasattr(estimate, "predict"),
    )
    if batch and features is None and not isinstance(estimate, np.ndarray):
        if isinstance(estimate, LocalFit):
            estimate = [
                LocalFit(Sample(*row), estimate.smoother)
                for row in zip(*estimate.data, strict=True)
            ]
        # Each needs its own points. The engine takes apart a batch of any other kind.
        if not isinstance(estimate, list):
            raise TypeError(f"a batch of type {type(estimate).__name__} is scored one by one")
        score = partial(_over_interval, batch=False, sup=sup)
        return np.array([score(each, theta, None, points, interval) for each in estimate])
    truth = theta if (low, length) == (0, 1) else _on_unit_interval(theta, low, length)
    grid = Midpoints(truth, points, features and features * length)

    def squares(t: Floats) -> Floats:
        return (_values(estimate, low + length * t, batch) - values_of(truth, t)) ** 2

    seen = (_values(estimate, low + length * grid.x, batch) - grid.truth) ** 2
    if not is_function:
        grid.require_theta_resolved()
        return np.sqrt(seen.max(axis=-1)) if sup else length * seen.mean(axis=-1)
    return grid.supremum(squares, seen) if sup else length * grid.integral(squares, seen)


def _checked_interval(interval: Any, data: Any) -> tuple[float, float]:
    """Return the start and the length of the interval that a loss covers."""
    design = _design_of(data)
    if interval is None:
        if design is not None:
            require_covered(design)
        return 0.0, 1.0
    ends = numbers("interval", interval, -LARGEST)
    if ends.shape != (2,) or ends[0] >= ends[1]:
        raise ValueError(f"interval must be [low, high] with low < high, not {interval}")
    return float(ends[0]), float(ends[1] - ends[0])


@once_per_truth(lambda theta, points: points)  # The survey of the result sees a change in theta.
def _on_unit_interval(theta: Function, low: float, length: float) -> Function:
    """Return the same object for the same theta, so that its survey is kept."""
    return lambda t: theta(low + length * t)


def integrated_squared_errors(
    estimates: Any,
    theta: Function,
    data: Any = None,
    *,
    points: int | None = None,
    interval: Any = None,
) -> Floats:
    with refusing_as("integrated_squared_error"):
        return _over_interval(estimates, theta, data, points, interval, batch=True, sup=False)


def sup_errors(
    estimates: Any,
    theta: Function,
    data: Any = None,
    *,
    points: int | None = None,
    interval: Any = None,
) -> Floats:
    with refusing_as("sup_error"):
        return _over_interval(estimates, theta, data, points, interval, batch=True, sup=True)


def _series_squared_errors(estimates: Any, theta: Function) -> Floats:
    if not isinstance(estimates, Series):
        raise ValueError(
            "series_squared_error needs a regression.Series; for any other estimate use "
            "regression.integrated_squared_error"
        )
    coefficients = np.asarray(estimates.coefficients, dtype=float)
    m = whole("the highest frequency of a series", (coefficients.shape[-1] - 1) / 2, 0)
    with refusing_as("series_squared_error"):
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


@with_batched(integrated_squared_errors)
def integrated_squared_error(
    estimate: Any,
    theta: Function,
    data: Any = None,
    *,
    points: int | None = None,
    interval: Any = None,
) -> float:
    """The integral of (estimate - f)^2 over [0, 1], or over `interval`.

    It starts from the midpoints of `points` equal cells, by default 512, and adds points where
    those do not suffice. It is right to about 0.2%, or 1% for a rough estimate. It refuses a
    `points` that is far too coarse, and without `interval`, a design that reaches beyond [0, 1].

    >>> round(integrated_squared_error(np.zeros_like, lambda x: x, interval=[0, 3]), 3)
    9.0
    """
    with refusing_as("integrated_squared_error"):
        return float(
            _over_interval(estimate, theta, data, points, interval, batch=False, sup=False)
        )


@with_batched(sup_errors)
def sup_error(
    estimate: Any,
    theta: Function,
    data: Any = None,
    *,
    points: int | None = None,
    interval: Any = None,
) -> float:
    """The largest |estimate - f|, sought at the points of `integrated_squared_error`."""
    with refusing_as("sup_error"):
        return float(_over_interval(estimate, theta, data, points, interval, batch=False, sup=True))


@with_batched(_series_squared_errors)
def series_squared_error(estimate: Series, theta: Function) -> float:
    """The integral of (estimate - f)^2 for a trigonometric `Series`, by Parseval's identity."""
    return float(_series_squared_errors(estimate, theta))
