"""The skeleton and Bayes predictive estimators over any finite net of densities."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simstudy._numerics.arrays import Floats, finite_points
from simstudy._numerics.parameters import numbers
from simstudy.density.functions import Density, as_density, logs_at, values_at
from simstudy.density.observations import observations

_VALUES_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False)
class Mixture:
    """The density sum_i weights_i members_i."""

    weights: Floats
    members: Sequence[Density]

    def __call__(self, points: ArrayLike) -> Floats:
        x = finite_points(points)
        total = np.zeros(x.size)
        for index in np.flatnonzero(self.weights).tolist():
            total += self.weights[index] * values_at(self.members[index], x.ravel())
        return total.reshape(x.shape)

    def logpdf(self, points: ArrayLike) -> Floats:
        """Return the logarithm, also where the density itself underflows."""
        x = finite_points(points)
        total = np.full(x.size, -np.inf)
        for index in np.flatnonzero(self.weights).tolist():
            logs = np.log(self.weights[index]) + logs_at(self.members[index], x.ravel())
            np.logaddexp(total, logs, out=total)
        return total.reshape(x.shape)


def skeleton(data: ArrayLike, *, net: Sequence[Any]) -> Density:
    """The member of a finite net of densities with the largest likelihood; the first, in a tie.

    A member is a function, an object with a `pdf` method, or the heights of a histogram on [0, 1].

    >>> skeleton([0.1, 0.2, 0.9], net=[[1.0, 1.0], [1.4, 0.6], [0.6, 1.4]]).heights.tolist()
    [1.4, 0.6]
    """
    members = _members(net)
    total = sum(logs.sum(axis=0) for logs in _log_densities(data, members))
    _require_support(total)
    return members[np.argmax(total)]


def bayes_predictive(
    data: ArrayLike, *, net: Sequence[Any], prior: ArrayLike | None = None
) -> Mixture:
    """The mean of the Bayes predictive densities over a finite net (Yang and Barron, 1999).

    This is (g_0 + ... + g_(n-1)) / n, where g_t is the posterior mean density after the first t
    observations, so the data must come in random order. `prior` is proportional to the members'
    weights, and uniform by default. The expected Kullback-Leibler loss is at most
    min_i (KL(f, member_i) + log(1 / prior_i) / n).
    """
    members = _members(net)
    weights = np.ones(len(members)) if prior is None else numbers("prior", prior)
    if weights.shape != (len(members),) or not 0 < weights.sum() < np.inf:
        raise ValueError(f"prior must be {len(members)} non-negative weights with a positive sum")
    with np.errstate(divide="ignore"):
        log_posterior = np.log(weights)
    total = np.zeros(len(members))
    for logs in _log_densities(data, members):
        path = np.cumsum(np.vstack([log_posterior, logs]), axis=0)
        _require_support(path[-1])
        path -= path.max(axis=1, keepdims=True)
        log_posterior, posteriors = path[-1], np.exp(path[:-1])
        total += (1 / posteriors.sum(axis=1)) @ posteriors
    return Mixture(total / total.sum(), members)


def _members(net: Sequence[Any]) -> list[Density]:
    if len(net) == 0:
        raise ValueError("the net has no members")
    return [as_density(member) for member in net]


def _log_densities(data: ArrayLike, members: list[Density]) -> Iterator[Floats]:
    """Yield blocks with a row per observation and a column per member."""
    x, _, _ = observations(data, unit=False)
    rows = max(64, _VALUES_AT_ONCE // len(members))
    for start in range(0, x.size, rows):
        block = x[start : start + rows]
        values = np.array([values_at(member, block) for member in members]).T
        if not 0 <= values.min() <= values.max() < np.inf:
            raise ValueError("a member of the net is negative or not finite at an observation")
        with np.errstate(divide="ignore"):
            logs = np.log(values)
        for column in np.flatnonzero((values < 1e-300).any(axis=0)):  # An outlier underflows.
            logs[:, column] = logs_at(members[column], block)
        yield logs


def _require_support(log_likelihoods: Any) -> None:
    if log_likelihoods.max() == -np.inf:
        raise ValueError("every member of the net gives these data likelihood 0")
