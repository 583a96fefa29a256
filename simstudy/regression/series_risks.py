"""Exact risks and shortcuts of the projection estimators, and the gaps between experiments.

The basis is orthonormal on the design i / n. So in all three experiments the 2 m + 1 coefficients
have independent noise of variance sigma^2 / n, and only their means differ.
"""

from __future__ import annotations

from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from simstudy._core.declare import AnyFunction, NotApplicable, Sampler, exact_risk, shortcut
from simstudy._numerics.applicability import given
from simstudy._numerics.arrays import Floats
from simstudy._numerics.parameters import whole
from simstudy.regression.estimators import projection, sequence_projection, white_noise_projection
from simstudy.regression.functions import Function, Series, values_of
from simstudy.regression.holder import aliased_wave, frequencies
from simstudy.regression.integrals import (
    cell_means,
    energy_above,
    fourier_coefficients,
    is_periodic,
)
from simstudy.regression.losses import (
    integrated_squared_error,
    integrated_squared_errors,
    series_squared_error,
    sup_error,
    sup_errors,
)
from simstudy.regression.maps import regression_to_sequence
from simstudy.regression.models import (
    check_noise,
    design_points,
    fixed_design,
    gaussian_sequence,
    observed_frequencies,
    random_design,
    white_noise,
    within_memory,
)
from simstudy.regression.resolution import DEFAULT_POINTS

_ROUTES: dict[AnyFunction, AnyFunction] = {
    projection: fixed_design,
    white_noise_projection: white_noise,
    sequence_projection: gaussian_sequence,
}
_SQUARED = (series_squared_error, integrated_squared_error)
_ON_POINTS: dict[AnyFunction, AnyFunction] = {
    integrated_squared_error: integrated_squared_errors,
    sup_error: sup_errors,
}


class _Coefficients(NamedTuple):
    theta: Function
    mean: Floats
    variance: float
    noise: str
    loss: AnyFunction
    points: int | None

    def squared_bias(self) -> float:
        """Return the loss of the mean."""
        if self.loss is series_squared_error:
            return series_squared_error(Series(self.mean), self.theta)
        if self.points is not None and self.points < len(self.mean):
            raise NotApplicable("the loss has fewer points than the series has terms")
        return integrated_squared_error(Series(self.mean), self.theta, points=self.points)

    def squared_risk(self) -> float:
        return self.squared_bias() + len(self.mean) * self.variance

    def spread(self) -> float:
        if self.noise != "normal":
            raise NotApplicable("the coefficients are normal only if the noise is")
        return sqrt(self.variance)

    def estimates(self) -> Sampler:
        spread, terms = self.spread(), len(self.mean)
        return Sampler(
            lambda rng, size: Series(self.mean + spread * rng.standard_normal((size, terms))), terms
        )


def _coefficients(
    theta: Function,
    *,
    estimator: AnyFunction,
    loss: AnyFunction,
    n: int,
    m: int,
    sigma: float = 1.0,
    noise: str = "normal",
    refine: int = 1,
    highest: int | None = None,
    points: int | None = None,
) -> _Coefficients:
    check_noise(sigma, noise)
    whole("refine", refine, 1)
    m = whole("m", m, 0, observed_frequencies(n, highest))
    return _Coefficients(theta, _mean(theta, estimator, n, m), sigma**2 / n, noise, loss, points)


def _mean(theta: Any, estimator: AnyFunction, n: int, m: int) -> Floats:
    if estimator is sequence_projection:
        return fourier_coefficients(theta, m)
    if is_periodic(theta):
        seen = theta if estimator is projection else theta.averaged(1 / n)
        return fourier_coefficients(seen.aliased(n), m)
    x = design_points(within_memory(n), 1.0, 1.0)
    y = values_of(theta, x) if estimator is projection else cell_means(theta, n)
    return regression_to_sequence((x, y), m=m)


@given(_coefficients)
def bias_and_variance(law: _Coefficients) -> float:
    """The loss of the mean, plus (2 m + 1) sigma^2 / n."""
    return law.squared_risk()


@given(_coefficients)
def chi_square_loss(law: _Coefficients) -> Sampler:
    """Draw the loss as a noncentral chi-square plus the unseen energy. Exact in distribution."""
    terms = len(law.mean)
    shift = (
        np.sum((law.mean - fourier_coefficients(law.theta, terms // 2)) ** 2) / law.spread() ** 2
    )
    unseen = energy_above(law.theta, terms // 2)
    return Sampler(
        lambda rng, size: unseen + law.variance * rng.noncentral_chisquare(terms, shift, size)
    )


@given(_coefficients)
def normal_coefficients(law: _Coefficients) -> Sampler:
    """Draw only the coefficients of the estimate, for any loss. Exact in distribution."""
    return law.estimates()


@given(_coefficients)
def loss_of_normal_coefficients(law: _Coefficients) -> Sampler:
    """Score those estimates here, as the loss wants the data only to check the design."""
    draw, score = law.estimates().draw, _ON_POINTS[law.loss]
    return Sampler(
        lambda rng, size: score(draw(rng, size), law.theta, points=law.points),
        numbers=max(len(law.mean), law.points or DEFAULT_POINTS),
    )


for _estimator, _model in _ROUTES.items():
    exact_risk(model=_model, estimator=_estimator, loss=_SQUARED)(bias_and_variance)
    shortcut(model=_model, estimator=_estimator, loss=series_squared_error)(chi_square_loss)
    shortcut(model=_model, estimator=_estimator, loss=_ON_POINTS)(loss_of_normal_coefficients)
    shortcut(model=_model, estimator=_estimator)(normal_coefficients)


def _on_random_design(
    theta: Function,
    *,
    loss: AnyFunction,
    n: int,
    m: int,
    sigma: float = 1.0,
    noise: str = "normal",
    points: int | None = None,
) -> _Coefficients:
    check_noise(sigma, noise)
    mean = fourier_coefficients(theta, whole("m", m, 0))
    seen = float(mean @ mean)
    average = (sigma**2 + seen + energy_above(theta, m) - seen / len(mean)) / whole("n", n, 1)
    return _Coefficients(theta, mean, average, noise, loss, points)


@exact_risk(model=random_design, estimator=projection, loss=_SQUARED)
@given(_on_random_design)
def random_design_risk(law: _Coefficients) -> float:
    """The coefficients are unbiased, and their variances add up as sum_j phi_j^2 = 2 m + 1 does."""
    return law.squared_risk()


def regression_gap(*, n: int, s: float, L: float, m: int) -> float:
    """The most by which `projection` loses to the sequence model, over the aliased waves."""
    return _largest_gap(projection, n, s, L, m)


def white_noise_gap(*, n: int, s: float, L: float, m: int) -> float:
    """The most by which `white_noise_projection` loses to the sequence model, likewise."""
    return _largest_gap(white_noise_projection, n, s, L, m)


def _largest_gap(estimator: AnyFunction, n: int, s: float, L: float, m: int) -> float:
    m, n = whole("m", m, 1), whole("n", n, 1)
    if 8 * m >= n:
        raise ValueError(f"the gap needs 8 m < n, but m = {m} and n = {n}")
    thetas = (aliased_wave(s=s, L=L, k=k, n=n) for k in frequencies(m=m))
    return max(
        float(np.sum((_mean(theta, estimator, n, m) - fourier_coefficients(theta, m)) ** 2))
        for theta in thetas
    )
