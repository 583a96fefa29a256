"""Squared errors for a sequence, and for four functionals of it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simstudy._core.declare import batched
from simstudy._numerics.arrays import Floats, squared_norm
from simstudy.sequence.models import data_length
from simstudy.sequence.vectors import Runs, resized


@batched
def squared_distance(estimate: ArrayLike, theta: Any) -> Floats:
    """The sum of (estimate_i - theta_i)^2, with the shorter of the two continued by zeros.

    >>> float(squared_distance([1.0], [0.0, 2.0]))
    5.0
    """
    estimate = np.asarray(estimate, dtype=float)
    if estimate.ndim == 0:
        raise ValueError("the estimate must be a vector")
    length = estimate.shape[-1]
    return squared_norm(estimate - resized(theta, length)) + _sum_of_squares(theta, after=length)


@batched
def loss_for_sum_of_squares(estimate: ArrayLike, theta: Any) -> Floats:
    """(estimate - sum theta_i^2)^2."""
    return np.subtract(estimate, _sum_of_squares(theta)) ** 2


@batched
def loss_for_mean(estimate: ArrayLike, theta: Any) -> Floats:
    """(estimate - mean theta_i)^2."""
    return np.subtract(estimate, _mean(theta)) ** 2


@batched
def loss_for_mean_square(estimate: ArrayLike, theta: Any) -> Floats:
    """(estimate - mean theta_i^2)^2."""
    return np.subtract(estimate, _mean_square(theta)) ** 2


@batched
def loss_for_mean_abs(estimate: ArrayLike, theta: Any) -> Floats:
    """(estimate - mean |theta_i|)^2."""
    return np.subtract(estimate, _mean_abs(theta)) ** 2


FUNCTIONAL_LOSSES: tuple[Callable[..., Floats], ...] = (
    loss_for_sum_of_squares,
    loss_for_mean,
    loss_for_mean_square,
    loss_for_mean_abs,
)


def _sum_of_squares(theta: Any, after: int = 0) -> float | Floats:
    if isinstance(theta, Runs):
        return theta.sum_of_squares(after)
    return squared_norm(np.asarray(theta, dtype=float)[..., after:])


def _mean(theta: Any) -> float | Floats:
    return theta.sum() / theta.length if isinstance(theta, Runs) else np.mean(theta, axis=-1)


def _mean_square(theta: Any) -> float | Floats:
    return _sum_of_squares(theta) / data_length(theta)


def _mean_abs(theta: Any) -> float | Floats:
    if isinstance(theta, Runs):
        return float(np.abs(theta.values) @ theta.counts) / theta.length
    return np.abs(theta).mean(axis=-1)
