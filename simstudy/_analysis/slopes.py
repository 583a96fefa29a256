"""Unweighted least-squares slopes on the log scale, with their Monte Carlo errors."""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def critical_value(level: float, df: float = math.inf) -> float:
    """Return the half-width, in standard errors, of a two-sided interval."""
    if math.isinf(df):
        return NormalDist().inv_cdf((1 + level) / 2)
    from scipy.special import stdtrit

    return float(stdtrit(df, (1 + level) / 2))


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

    def measure(self, risks: Array, errors: Array, df: Array) -> list[Measured]:
        """Propagate the points' errors, with Satterthwaite's degrees of freedom."""
        measured = []
        for slope, weights in zip(self.slopes(risks), self.weights, strict=True):
            variances = (weights * errors / risks) ** 2
            total, unevenness = variances.sum(), (variances**2 / df).sum()
            freedom = total**2 / unevenness if unevenness > 0 else math.inf
            measured.append(Measured(float(slope), math.sqrt(total), float(freedom)))
        return measured

    def scatter_errors(self, values: Array) -> Array:
        """Return the standard errors of the slopes from the scatter of `values` about their fit."""
        logs = np.log(values)
        residuals = logs - logs.mean() - self._centred @ self.slopes(values)
        return np.sqrt((residuals**2).sum() / self.spare * (self.weights**2).sum(axis=1))
