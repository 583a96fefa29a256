"""The losses that apply to any number or array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy._core.declare import with_batched, with_traits
from simstudy._core.fields import as_array, by_label, field_of, is_table

_NUMBERS = (float, int)


def _error(estimate: Any, theta: Any) -> NDArray[Any]:
    estimate, theta = _paired(estimate, theta)
    if estimate.shape != theta.shape and not estimate.size == theta.size == 1:
        raise ValueError(
            f"the estimate has shape {estimate.shape}, but theta has shape {theta.shape}"
        )
    return _difference(estimate, theta)


def _paired(estimate: Any, theta: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """Labelled values are compared by label: `value_counts`, for one, sorts by count."""
    if is_table(estimate) and is_table(theta) and "estimate" not in estimate:
        _refuse_other_labels(*([*map(set, each.axes)] for each in (estimate, theta)))
        estimate = estimate.reindex_like(theta)
    elif type(estimate) is not np.ndarray:
        truths = by_label(theta)
        if "estimate" not in truths and (point := field_of(estimate, "estimate")) is not None:
            return _paired(point, theta)
        if truths and (entries := by_label(estimate)):
            _refuse_other_labels([set(entries)], [set(truths)])
            pairs = [_paired(entries[label], truth) for label, truth in truths.items()]
            ours, theirs = (np.stack(side, axis=-1) for side in zip(*pairs, strict=True))
            return ours, theirs
    return as_array(estimate), as_array(theta)


def _refuse_other_labels(ours: list[set[Any]], theirs: list[set[Any]]) -> None:
    if ours != theirs:
        odd = sorted(map(str, set().union(*ours) ^ set().union(*theirs)))
        raise ValueError(f"the estimate and theta have different labels: {', '.join(odd[:12])}")


def _errors(estimates: Any, theta: Any) -> NDArray[Any]:
    """Return a row of errors per replicate. Theta has a leading axis under a batched prior."""
    if isinstance(estimates, list) and by_label(estimates[0]):
        return np.array([_error(estimate, theta).ravel() for estimate in estimates])
    estimates, theta = _paired(estimates, theta)
    if theta.shape != estimates.shape:
        _error(estimates[0], theta)
    return _difference(estimates, theta.reshape(()) if theta.size == 1 else theta).reshape(
        len(estimates), -1
    )


def _difference(estimate: NDArray[Any], theta: NDArray[Any]) -> NDArray[Any]:
    if estimate.dtype.kind in "biu":  # Integers would wrap around silently.
        estimate = estimate.astype(float)
    difference = estimate - theta
    return np.abs(difference) if difference.dtype.kind == "c" else difference


def _squared_errors(estimates: Any, theta: Any) -> NDArray[np.float64]:
    errors = _errors(estimates, theta)
    return np.einsum("ij,ij->i", errors, errors)


def _absolute_errors(estimates: Any, theta: Any) -> NDArray[np.float64]:
    return np.abs(_errors(estimates, theta)).sum(axis=1)


@with_traits(elementwise=True, limits=(0, np.inf))
@with_batched(_squared_errors)
def squared_error(estimate: Any, theta: Any) -> float:
    """The sum of squares of estimate - theta. The two must have the same shape.

    >>> squared_error([1.0, 2.0], [0.0, 0.0])
    5.0
    """
    if isinstance(estimate, float) and isinstance(theta, _NUMBERS):
        difference = float(estimate) - theta
        return difference * difference
    error = _error(estimate, theta)
    return float(np.vdot(error, error))


@with_traits(elementwise=True, limits=(0, np.inf))
@with_batched(_absolute_errors)
def absolute_error(estimate: Any, theta: Any) -> float:
    """The sum of absolute values of estimate - theta. The two must have the same shape.

    >>> absolute_error([1.0, -2.0], [0.0, 0.0])
    3.0
    """
    if isinstance(estimate, float) and isinstance(theta, _NUMBERS):
        return abs(estimate - theta)
    return float(np.abs(_error(estimate, theta)).sum())
