"""The model behind every verdict. Along axes x = log(along), turned to grow towards their limits,

    log(risk / rate) = constant + slope * x + fading term + roughness + Monte Carlo noise.

`slope` is the limiting slope, which is 0 if the rate is right. The fading term stands for the
lower-order terms: a smooth Gaussian curve under the envelope log(1 + size * exp(-decay * x)).
Roughness is independent from point to point, as from whole-number tuning. The sizes of both are
unknown, so the posterior is averaged over a fixed set of scenarios. Nothing here is random.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist

import numpy as np

from simstudy._analysis.slopes import Array, covariance_of
from simstudy._core.findings import SharedNoise

SPREAD = 0.25  # A slope is 0 or, at even odds, heavy-tailed on about this scale.
SPREAD_OF_LOG = 1.0  # The same along log(n), whose exponents differ by halves and by ones.
LOG_ODDS = 0.12  # Against a slope of 0: of a logarithm too few in the rate, and of one too many.
DECAY = (0.25, 2.0)  # The upper end is multiplied by the risk's own slope, if that is over 1.
SIZE = (0.02, 100.0)  # Of the fading term, at the start of the axis.
LEFT = 0.015  # At the end of the axis its size is at most LEFT / U, with U uniform on (0, 1).
MOST_LEFT = 0.5  # And never more than this.
SMOOTH = 6.0  # Its correlation length in x.
ROUGH = (0.001, 0.4)  # The size of the roughness, which is most often near the lower end.
SCENARIOS = 512

_MOST_POINTS = 48  # Of more, neighbours are averaged: the cost grows with their cube.
_VAGUE = 100.0  # The variance of the constant, about the mean of the logarithms.
_NEWTON_STEPS, _MOST_STEPS = 8, 50
_NORMAL = NormalDist()
_erfc = np.frompyfunc(math.erfc, 1, 1)


@dataclass(frozen=True)
class Posterior:
    """A posterior that is normal in each scenario."""

    weights: Array
    means: Array
    sds: Array

    @property
    def mean(self) -> float:
        return float(self.weights @ self.means)

    def beyond(self, side: int, value: float) -> float:
        """Return the probability above the value if `side` is 1, and below it if it is -1."""
        kept = self.weights > 1e-7
        scores = side * (value - self.means[kept]) / self.sds[kept]
        return float(self.weights[kept] @ np.asarray(_erfc(scores / math.sqrt(2)), float)) / 2

    def interval(self, level: float) -> tuple[float, float]:
        return self._passed_with((1 + level) / 2), self._passed_with((1 - level) / 2)

    def _passed_with(self, chance: float) -> float:
        """Newton's method on the normal scores, which are nearly linear, within a bracket."""
        sd = math.sqrt(self.weights @ (self.sds**2 + (self.means - self.mean) ** 2))
        wanted, reach = _NORMAL.inv_cdf(chance), sd / math.sqrt(min(chance, 1 - chance))
        low, value, high = self.mean - reach, self.mean - sd * wanted, self.mean + reach
        for turn in range(_MOST_STEPS):
            score = _NORMAL.inv_cdf(min(max(self.beyond(1, value), 1e-15), 1 - 1e-15))
            if abs(score - wanted) < 1e-3:
                break
            low, high = (value, high) if score > wanted else (low, value)
            value += (score - wanted) * _NORMAL.pdf(score) / max(self._density(value), 1e-300)
            if turn >= _NEWTON_STEPS or not low < value < high:
                value = (low + high) / 2
        return value

    def _density(self, value: float) -> float:
        heights = np.exp(-np.minimum(((value - self.means) / self.sds) ** 2, 1400) / 2) / self.sds
        return float(self.weights @ heights) / math.sqrt(2 * math.pi)


@dataclass(frozen=True)
class LimitSlope:
    """The chances that a rate is right along one axis, or is off by a power or by a logarithm."""

    by_power: float
    law: Posterior  # Of the limiting slope, if it is off by a power.
    by_log: dict[int, float]  # For a risk above the rate, and for one below it.
    of_log: float  # The slope of that logarithm on this grid.

    def beyond(self, side: int, band: float) -> float:
        by_log = self.by_log[side] if self.of_log > band else 0.0
        return self.by_power * self.law.beyond(side, side * band) + by_log


class LimitModel:
    """The model on one series' points. Its methods take y = log(risk / rate) at those points."""

    def __init__(
        self,
        x: Array,
        errors: Array,
        noise: Sequence[SharedNoise | None],
        steepness: Array,
        spreads: Array,
    ) -> None:
        """`errors` are relative. `steepness` has the risk's own slope along each axis."""
        self._average = _averaging(x)
        # Where |x| < 1, a logarithm is no slowly varying factor.
        logs = np.log(np.maximum(abs(x), 1)) * (abs(x).min(axis=0) >= 1)
        x, logs = self._average @ x, self._average @ logs
        self._logs = logs - logs.mean(axis=0)
        self._log_slopes = np.linalg.lstsq(x - x.mean(axis=0), self._logs, rcond=None)[0].diagonal()
        self._x, self._noise = x - x.mean(axis=0), covariance_of(self._average * errors, noise)
        departures, factors = _scenarios(x, steepness)
        self._spreads = np.outer(factors, spreads)
        self._prepare(departures + self._noise + _VAGUE)

    def _prepare(self, covariances: Array) -> None:
        self._covariances, root = covariances, np.linalg.cholesky(covariances)
        self._whiten = np.linalg.inv(root)
        self._log_scale = np.log(root.diagonal(axis1=1, axis2=2)).sum(axis=1)

    def of_a_sum(self, shares: Array, leads: Array) -> LimitModel:
        """Give each term a constant of its own, and tilt only the terms that lead along an axis.

        `shares` has a column for each term, and `leads` the leaders' share for each axis.
        """
        model, shares = copy(self), self._average @ shares
        model._prepare(self._covariances + shares @ shares.T)
        model._x, model._logs = (each * (self._average @ leads) for each in (self._x, self._logs))
        return model

    def _white(self, columns: Array) -> Array:
        averaged = self._average @ columns
        return self._whiten @ (averaged - averaged.mean(axis=0))

    def evidence(self, columns: Array, blends: Array) -> Array:
        """Return the log likelihood of a slope of 0, for each y = columns @ a row of `blends`."""
        white = self._white(columns)
        products = (white.transpose(0, 2, 1) @ white).reshape(SCENARIOS, -1)
        squares = products @ (blends[:, :, None] * blends[:, None]).reshape(len(blends), -1).T
        return _log_mean_exp(-squares / 2 - self._log_scale[:, None])

    def _regress(self, target: Array, design: Array, spreads: Array) -> tuple[Array, Array, Array]:
        """Return each scenario's log likelihood, and the coefficients' means and covariances."""
        precision = design.transpose(0, 2, 1) @ design
        precision += np.eye(design.shape[2]) / spreads[:, None] ** 2
        covariances, pull = np.linalg.inv(precision), design.transpose(0, 2, 1) @ target
        means = covariances @ pull
        misfit = ((target - design @ means) ** 2).sum(axis=(1, 2))
        misfit += ((means[:, :, 0] / spreads) ** 2).sum(axis=1)
        volume = np.linalg.slogdet(precision)[1] / 2 + np.log(spreads).sum(axis=1)
        return -misfit / 2 - volume - self._log_scale, means[:, :, 0], covariances.astype(float)

    def _sloped(self, target: Array) -> tuple[Array, Array, Array]:
        return self._regress(target, self._whiten @ self._x, self._spreads)

    def free_evidence(self, y: Array) -> float:
        """Return the log likelihood of slopes other than 0."""
        return float(_log_mean_exp(self._sloped(self._white(y[:, None]))[0]))

    def slopes(self, y: Array) -> list[LimitSlope]:
        target, slopes = self._white(y[:, None]), []
        free = self._sloped(target)
        for axis, law in enumerate(_mixtures(*free)):
            logs = [
                float(_log_mean_exp(free[0])),
                self._flat_evidence(free, axis),
                -np.inf,
                -np.inf,
            ]
            if self._log_slopes[axis]:
                factor = self._whiten @ self._logs[:, [axis]]
                fits = (self._sloped(target - side * factor) for side in (1, -1))
                logs[2:] = (self._flat_evidence(fit, axis) + math.log(LOG_ODDS) for fit in fits)
            by_power, _, above, below = _shares(np.array(logs)).tolist()
            slopes.append(LimitSlope(by_power, law, {1: above, -1: below}, self._log_slopes[axis]))
        return slopes

    def _flat_evidence(self, fit: tuple[Array, Array, Array], axis: int) -> float:
        """The odds of a slope of 0 are its posterior density over its prior one (Savage-Dickey)."""
        logs, means, covariances = fit
        sds = np.sqrt(covariances[:, axis, axis])
        odds = np.log(self._spreads[:, axis] / sds) - (means[:, axis] / sds) ** 2 / 2
        return float(_log_mean_exp(logs + odds))

    def coefficients(self, y: Array, columns: Array, spread: float) -> list[Posterior]:
        """Return the posterior for each of some columns that take the place of x."""
        spreads = np.full((SCENARIOS, columns.shape[1]), spread)
        return _mixtures(*self._regress(self._white(y[:, None]), self._white(columns), spreads))

    def level(self, y: Array) -> Posterior:
        """Return the posterior of the limit of y, given that the slopes are 0."""
        target, ones = self._white(y[:, None])[:, :, 0], self._whiten.sum(axis=2)
        means = (self._average @ y).mean() + _VAGUE * (ones * target).sum(axis=1)
        variances = np.maximum(_VAGUE - _VAGUE**2 * (ones**2).sum(axis=1), 1e-12)
        weights = _shares(-(target**2).sum(axis=1) / 2 - self._log_scale)
        return Posterior(weights, means, np.sqrt(variances))

    def doubt(self, y: Array, axis: int) -> SlopeDoubt:
        """Return how the doubt about one slope hangs on the doubt about the true risks."""
        logs, means, covariances = self._sloped(target := self._white(y[:, None]))
        weights, design = _shares(logs), self._whiten @ self._x
        # A true log risk is the measured one less its noise, whose posterior follows.
        noise = self._whiten @ self._noise
        residuals = target - design @ means[:, :, None]
        carried = design.transpose(0, 2, 1) @ noise
        link = covariances @ carried
        among = self._noise - noise.transpose(0, 2, 1) @ noise + carried.transpose(0, 2, 1) @ link
        centres = np.c_[means[:, axis], -(noise * residuals).sum(axis=1)]
        centres -= weights @ centres
        between = centres.T * weights @ centres
        return SlopeDoubt(
            float(weights @ covariances[:, axis, axis] + between[0, 0]),
            weights @ link[:, axis] + between[0, 1:],
            np.tensordot(weights, among, 1) + between[1:, 1:],
            self._average,
        )


@dataclass(frozen=True)
class SlopeDoubt:
    """The posterior variance of a slope, and the covariances with and among the true log risks."""

    variance: float
    link: Array
    among: Array
    average: Array  # From the points to the averages of neighbours, of which the others speak.

    @property
    def leverage(self) -> Array:
        return self.link @ self.average

    def removable(self, errors: Array, noise: Sequence[SharedNoise | None]) -> float:
        """Return the share of the variance that fresh risks with these errors would remove."""
        fresh = covariance_of(self.average * errors, noise) + 1e-12 * np.eye(len(self.link))
        return float(self.link @ np.linalg.solve(self.among + fresh, self.link)) / self.variance


def _mixtures(logs: Array, means: Array, covariances: Array) -> list[Posterior]:
    weights, sds = _shares(logs), np.sqrt(covariances.diagonal(axis1=1, axis2=2))
    return [Posterior(weights, mean, sd) for mean, sd in zip(means.T, sds.T, strict=True)]


def _log_mean_exp(logs: Array) -> Array:
    top = logs.max(axis=0)
    return top + np.log(np.exp(np.maximum(logs - top, -700)).mean(axis=0))  # Underflow is slow.


def _shares(logs: Array) -> Array:
    return np.exp(logs - _log_mean_exp(logs)) / len(logs)


def _averaging(x: Array) -> Array:
    """Return the matrix that averages neighbours, in cells as small as `_MOST_POINTS` allows."""
    if len(x) <= _MOST_POINTS:
        return np.eye(len(x))
    shares = (x - x.min(axis=0)) / np.ptp(x, axis=0)
    for steps in range(_MOST_POINTS // x.shape[1] - 1, 0, -1):
        _, cells = np.unique((shares * steps).round(), axis=0, return_inverse=True)
        if cells.max() < _MOST_POINTS:
            break
    members = np.arange(cells.max() + 1)[:, None] == cells.ravel()
    return members / members.sum(axis=1, keepdims=True)


@cache
def _even_points(dimensions: int) -> Array:
    """Return points that fill the unit cube evenly: multiples of the roots of primes."""
    primes = [p for p in range(2, 20 * dimensions) if all(p % q for q in range(2, p))]
    steps = np.arange(SCENARIOS)[:, None] + 0.5
    return np.c_[steps / SCENARIOS, steps * np.sqrt(primes[: dimensions - 1]) % 1]


def _scenarios(x: Array, steepness: Array) -> tuple[Array, Array]:
    """Return each scenario's covariance of fading terms plus roughness, and a factor on SPREAD."""

    def between(share: Array, least: float, most: float | Array) -> Array:
        return least * (most / least) ** share

    rough, left, spread, *rest = _even_points(3 + 2 * x.shape[1]).T
    smooth = np.exp(-((x[:, None] - x) ** 2).sum(axis=2) / (2 * SMOOTH**2))
    total = between(rough**4, *ROUGH)[:, None, None] ** 2 * np.eye(len(x))
    for axis, way in enumerate((x - x.min(axis=0)).T):
        decay = between(rest[2 * axis], DECAY[0], DECAY[1] * max(1, abs(steepness[axis])))
        largest = np.minimum(
            SIZE[1], np.minimum(LEFT / left, MOST_LEFT) * np.exp(np.minimum(decay * way.max(), 50))
        )
        size = between(rest[2 * axis + 1], SIZE[0], largest)
        envelope = np.log1p(size[:, None] * np.exp(-np.minimum(np.outer(decay, way), 50)))
        total += envelope[:, :, None] * envelope[:, None] * smooth
    return total, 1 / (2 * spread)
