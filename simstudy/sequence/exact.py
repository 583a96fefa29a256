"""Exact risks in the Gaussian sequence model, at any theta."""

import math
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import ArrayLike

from simstudy._core.declare import AnyFunction, exact_risk
from simstudy._numerics.applicability import stepping_aside
from simstudy._numerics.arrays import squared_norm
from simstudy._numerics.kernels import KERNELS
from simstudy.sequence import estimators, functionals
from simstudy.sequence.approximation import best_approximation, polynomial_variance
from simstudy.sequence.assumptions import VECTOR_LOSSES, Length, observed
from simstudy.sequence.losses import FUNCTIONAL_LOSSES
from simstudy.sequence.models import gaussian
from simstudy.sequence.weights import sobolev_weights

_density = KERNELS["gaussian"]


@exact_risk(model=gaussian, estimator=estimators.projection, loss=VECTOR_LOSSES)
def projection_risk(
    theta: Any, *, sigma: float, coordinates: Length, cutoff: int, loss: AnyFunction
) -> float:
    """cutoff sigma^2 + the sum of theta_i^2 past the cutoff."""
    return observed(theta, sigma, coordinates, loss).dropped(cutoff) + cutoff * sigma**2


@exact_risk(model=gaussian, estimator=estimators.linear, loss=VECTOR_LOSSES)
def linear_risk(
    theta: Any, *, sigma: float, coordinates: Length, weights: ArrayLike, loss: AnyFunction
) -> float:
    """The sum of sigma^2 w_i^2 + (1 - w_i)^2 theta_i^2."""
    weights, bias, dropped = observed(theta, sigma, coordinates, loss).weighted(weights)
    return float(sigma**2 * squared_norm(weights) + squared_norm(bias) + dropped)


@exact_risk(model=gaussian, estimator=estimators.pinsker, loss=VECTOR_LOSSES)
def pinsker_risk(
    theta: Any,
    *,
    sigma: float,
    coordinates: Length,
    s: float,
    M: float,
    stretch: float,
    loss: AnyFunction,
) -> float:
    """The risk of a linear estimator, at Pinsker's weights."""
    with stepping_aside():
        weights = sobolev_weights(sigma, s, M, stretch)
    return linear_risk(theta, sigma=sigma, coordinates=coordinates, weights=weights, loss=loss)


@exact_risk(model=gaussian, estimator=estimators.block_james_stein, loss=VECTOR_LOSSES)
def block_james_stein_risk(
    theta: Any, *, sigma: float, coordinates: Length, loss: AnyFunction
) -> float:
    """The mean of Stein's unbiased risk estimate, summed over the blocks."""
    setting = observed(theta, sigma, coordinates, loss)
    sizes, squares = setting.blocks()
    return sigma**2 * sum(map(_james_stein_risk, sizes.tolist(), squares)) + setting.unseen


def _james_stein_risk(d: int, noncentrality: float) -> float:
    """E g(S), with g(S) = S - d up to S = d - 2 and d - (d - 2)^2 / S above.

    The noncentral S is chi2(d + 2k) for a Poisson k, and each central term has a closed form.
    """
    from scipy.special import chdtr, chdtrc, gammaln, softmax, xlogy

    if d <= 2:
        return d
    centre = noncentrality / 2
    spread = math.sqrt(centre)
    # The terms are smooth in k, so four of them for each standard deviation give the whole sum.
    steps = max(1, spread // 4) * np.arange(-100, 101)
    k = math.floor(centre) + steps[steps >= -math.floor(centre)].astype(float)
    df, kink = d + 2 * k, d - 2
    below = df * chdtr(df + 2, kink) - d * chdtr(df, kink)
    above = d * chdtrc(df, kink) - kink**2 / (df - 2) * chdtrc(df - 2, kink)
    return float(softmax(xlogy(k, centre) - gammaln(k + 1)) @ (below + above))


@exact_risk(
    model=gaussian,
    estimator=(estimators.hard_threshold, estimators.soft_threshold),
    loss=VECTOR_LOSSES,
)
def threshold_risk(
    theta: Any,
    *,
    sigma: float,
    coordinates: Length,
    threshold: float,
    estimator: AnyFunction,
    loss: AnyFunction,
) -> float:
    """The sum of the coordinates' risks, in closed form (Donoho and Johnstone, 1994)."""
    from scipy.special import ndtr

    setting = observed(theta, sigma, coordinates, loss)
    magnitudes, counts = setting.seen.magnitudes()
    mu = magnitudes / sigma
    # Nothing passes a higher level either, and an infinite one would give infinity times zero.
    level = min(setting.level(threshold), 2 * mu[-1] + 40)
    near, far = level - mu, level + mu
    kept, dropped = ndtr(-near) + ndtr(-far), ndtr(near) - ndtr(-far)
    if estimator is estimators.hard_threshold:
        when_kept = kept + near * _density(near) + far * _density(far)
    else:
        when_kept = (1 + level**2) * kept - far * _density(near) - near * _density(far)
    risk = sigma**2 * float(counts @ (mu**2 * dropped + when_kept))
    return risk + setting.unseen


# For a functional, the loss at the estimator's mean is its squared bias, whichever the target.


@exact_risk(model=gaussian, estimator=functionals.mean, loss=FUNCTIONAL_LOSSES)
def mean_risk(
    theta: Any, *, sigma: float, coordinates: Length, cutoff: int | None, loss: AnyFunction
) -> float:
    """The squared bias + sigma^2 / the number of observations used."""
    setting = observed(theta, sigma, coordinates)
    count, centre = setting.averaged(cutoff)
    return float(loss(centre, setting.truth)) + sigma**2 / count


@exact_risk(
    model=gaussian,
    estimator=(functionals.sum_of_squares, functionals.mean_square),
    loss=FUNCTIONAL_LOSSES,
)
def squares_risk(
    theta: Any,
    *,
    sigma: float,
    coordinates: Length,
    corrected: bool,
    loss: AnyFunction,
    cutoff: int | None = None,
) -> float:
    """The squared bias + the variance, which is 2 sigma^4 + 4 sigma^2 theta_i^2 for each Y_i^2."""
    setting = observed(theta, sigma, coordinates)
    count, divisor, total = setting.squared(cutoff, corrected)
    signal, noise = total / divisor, count / divisor * sigma**2
    expected = signal if corrected else signal + noise
    return float(loss(expected, setting.truth)) + sigma**2 * (2 * noise + 4 * signal) / divisor


@exact_risk(model=gaussian, estimator=functionals.mean_abs, loss=FUNCTIONAL_LOSSES)
def mean_abs_risk(theta: Any, *, sigma: float, coordinates: Length, loss: AnyFunction) -> float:
    """The squared bias + the variance, from the moments of the folded normal law."""
    from scipy.special import ndtr

    truth, seen, _ = observed(theta, sigma, coordinates)
    magnitudes, counts = seen.magnitudes()
    t, shares = magnitudes / sigma, counts / seen.length
    bias = 2 * (_density(t) - t * ndtr(-t))
    variance = sigma**2 * shares @ (1 - bias * (2 * t + bias)) / seen.length
    return float(loss(sigma * shares @ (t + bias), truth) + variance)


@exact_risk(model=gaussian, estimator=functionals.hermite, loss=FUNCTIONAL_LOSSES)
def hermite_risk(
    theta: Any, *, sigma: float, coordinates: Length, K: int | None, B: float, loss: AnyFunction
) -> float:
    """The squared bias + the variance, from G_K and its derivatives at each |theta_i|."""
    truth, seen, _ = setting = observed(theta, sigma, coordinates)
    K = setting.degree(K, B)
    series = best_approximation(K).series
    magnitudes, counts = seen.magnitudes()
    t, shares = magnitudes / B, counts / seen.length
    variance = B**2 * shares @ polynomial_variance(K, sigma / B, t, seen.length)
    return float(loss(B * shares @ chebyshev.chebval(t, series), truth) + variance)
