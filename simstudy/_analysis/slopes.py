"""Unweighted least-squares slopes on the log scale, with their Monte Carlo errors."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from simstudy._core.findings import SharedNoise
from simstudy._core.lists import grouped

Array = NDArray[np.float64]


def critical_value(level: float, df: float = math.inf) -> float:
    """Return the half-width, in standard errors, of a two-sided interval."""
    if math.isinf(df):
        return NormalDist().inv_cdf((1 + level) / 2)
    from scipy.special import stdtrit

    return float(stdtrit(df, (1 + level) / 2))


def towards_limit(along: Array) -> Array:
    """Return 1 for each column that is followed upwards, and -1 for the others: away from 1."""
    logs = np.log(along)
    return np.where(logs.max(axis=0) + logs.min(axis=0) > -1e-9, 1.0, -1.0)


@dataclass(frozen=True)
class Measured:
    value: float
    se: float
    df: float = math.inf

    def interval(self, level: float) -> tuple[float, float]:
        reach = critical_value(level, self.df) * self.se
        return self.value - reach, self.value + reach


class LogLogFit:
    """A regression on the logarithms of the `along` terms, given as a column per term."""

    def __init__(self, along: Array) -> None:
        self._centred = np.log(along) - np.log(along).mean(axis=0)
        self.spare = len(along) - along.shape[1] - 1
        singular = np.linalg.svd(self._centred, compute_uv=False)
        self.is_identified = self.spare >= 0 and singular.min() > 1e-8 * max(singular.max(), 1)
        self.weights = np.linalg.pinv(self._centred)

    def slopes(self, values: Array) -> Array:
        logs = np.log(values)
        return self.weights @ (logs - logs[0])  # A constant then has a slope of exactly 0.

    def measure(
        self, risks: Array, errors: Array, df: Array, noise: Sequence[SharedNoise | None] = ()
    ) -> list[Measured]:
        """Propagate the points' errors, with Satterthwaite's degrees of freedom."""
        measured = []
        for slope, weights in zip(self.slopes(risks), self.weights, strict=True):
            variances, freedoms = _independent_parts(weights * errors / risks, df, noise)
            total, unevenness = variances.sum(), (variances**2 / freedoms).sum()
            freedom = total**2 / unevenness if unevenness > 0 else math.inf
            measured.append(Measured(float(slope), math.sqrt(total), float(freedom)))
        return measured

    def scatter_errors(self, values: Array) -> Array:
        """Return the standard errors of the slopes from the scatter of `values` about their fit."""
        logs = np.log(values)
        residuals = logs - logs.mean() - self._centred @ self.slopes(values)
        return np.sqrt((residuals**2).sum() / self.spare * (self.weights**2).sum(axis=1))


def covariance_of(errors: Array, noise: Sequence[SharedNoise | None]) -> Array:
    """Return the covariance of sums over the points. Each row has a sum's weights times errors."""
    alone = errors[:, [not shared for shared in noise]]
    curves = (errors[:, at] @ matrix @ errors[:, at].T for at, matrix in _curves(noise))
    return alone @ alone.T + sum(curves)


def _curves(noise: Sequence[SharedNoise | None]) -> Iterator[tuple[list[int], Array]]:
    """Yield each set of points that come from the same replicates, with their correlations."""
    curves = grouped((id(own.correlations), (point, own)) for point, own in enumerate(noise) if own)
    for curve in curves.values():
        rows = [shared.row for _, shared in curve]
        yield [point for point, _ in curve], curve[0][1].correlations[np.ix_(rows, rows)]


def _independent_parts(
    errors: Array, df: Array, noise: Sequence[SharedNoise | None]
) -> tuple[Array, Array]:
    """Return the variance of each independent part of a sum, and its degrees of freedom."""
    variances, freedoms = errors**2, df.copy()
    for points, correlations in _curves(noise):
        together = errors[points] @ correlations @ errors[points]
        variances[points] = 0
        variances[points[0]], freedoms[points[0]] = max(float(together), 0), df[points].min()
    return variances, freedoms
