"""Divergences between laws given by their probabilities or their densities."""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from simstudy._numerics.arrays import Floats
from simstudy._numerics.parameters import numbers
from simstudy.bounds._numbers import Real, exp_remainder, times
from simstudy.bounds.divergences import Divergences

_TERMS = ("p", "q", "tv", "hellinger2", "affinity", "kl", "chi2")
_TOLERANCE = 1e-6


def discrete(p: ArrayLike, q: ArrayLike) -> Divergences:
    """Return the divergences of P from Q, given their probabilities along the last axis.

    KL and chi2 are infinite if P has mass where Q has none. Leading axes broadcast.

    >>> round(float(discrete([0.5, 0.3, 0.2], [0.2, 0.2, 0.6]).kl), 6)
    0.360062
    """
    p, q = _probabilities("p", p), _probabilities("q", q)
    if p.shape[-1] != q.shape[-1]:
        raise ValueError(f"p has {p.shape[-1]} outcomes, but q has {q.shape[-1]}.")
    with np.errstate(all="ignore"):
        log_p, log_q = np.log(p), np.log(q)
        log_ratio = np.where(np.abs(p - q) < q / 2, np.log1p((p - q) / q), log_p - log_q)
        return _from_integrals(*_integrands(log_p, log_q, log_ratio)[2:].sum(axis=-1))


def continuous(
    log_p: Callable[[float], float], log_q: Callable[[float], float], points: Sequence[float]
) -> Divergences:
    """Return the divergences of P from Q on the line, by adaptive quadrature of log densities.

    `points` increase from one end of the support to the other, and may begin with -inf and end
    with inf. List between them every jump, and a point on each side of any narrow feature, which
    quadrature could step over. Logarithms keep far tails from underflowing; -inf means no mass.

    KL and chi2 are reported as infinite when their integrals overflow or do not converge.

    >>> uniform_from_ramp = continuous(lambda x: 0.0, lambda x: math.log(2 * x), [0, 1])
    >>> round(float(uniform_from_ramp.tv), 9), float(uniform_from_ramp.chi2)
    (0.25, inf)
    """
    from scipy.integrate import quad_vec

    ends = numbers("points", points, -math.inf, math.inf)
    if ends.ndim != 1 or len(ends) < 2 or np.any(ends[1:] <= ends[:-1]):
        raise ValueError(f"points must be two or more increasing numbers, got {points}.")

    @cache
    def integrands(x: float) -> Floats:
        at_p, at_q = np.float64(log_p(x)), np.float64(log_q(x))
        if np.isnan(at_p) or np.isnan(at_q):
            raise ValueError(f"{'log_p' if np.isnan(at_p) else 'log_q'} is NaN at x = {x}.")
        return _integrands(at_p, at_q, at_p - at_q)

    def integral(name: str) -> float:
        index = _TERMS.index(name)
        value, error = quad_vec(
            lambda x: integrands(x)[index],
            ends[0],
            ends[-1],
            points=ends[1:-1],
            epsrel=1e-10,
            limit=400 + 20 * len(ends),
        )
        # Rounding in the log ratio leaves noise of order 1e-16 in TV, and less in the others.
        noise = 1e-13 * (1 if name == "tv" else math.sqrt(value))
        if math.isfinite(value) and error <= _TOLERANCE * value + noise:
            return float(value)
        if name in ("kl", "chi2"):
            return math.inf
        raise ValueError(f"the integral of {name} did not converge; add points where it is rough.")

    with np.errstate(all="ignore"):
        for name in _TERMS[:2]:
            if abs((mass := integral(name)) - 1) > _TOLERANCE:
                raise ValueError(
                    f"the density {name} integrates to {mass:.7g}, not 1. Give its logarithm, "
                    "and points that span its support and bracket its peaks."
                )
        return _from_integrals(*map(integral, _TERMS[2:]))


def _probabilities(name: str, values: ArrayLike) -> Floats:
    array = np.atleast_1d(numbers(name, values))
    total = array.sum(axis=-1, keepdims=True)
    wrong = np.abs(total - 1) > _TOLERANCE
    if wrong.any():
        raise ValueError(f"{name} must sum to 1 along its last axis, got {total[wrong][0]}.")
    return array


def _integrands(log_p: Real, log_q: Real, log_ratio: Real) -> Floats:
    """Stack the integrands of _TERMS. None is negative, so tiny divergences do not cancel."""
    log_p, log_q = np.broadcast_arrays(log_p, log_q)
    log_larger = np.maximum(log_p, log_q)
    p, q, larger, gap = np.exp(log_p), np.exp(log_q), np.exp(log_larger), np.abs(log_ratio)
    kl = np.where(gap < 1, p * exp_remainder(-log_ratio), times(p, log_ratio - 1) + q)
    terms = [
        p,
        q,
        -larger * np.expm1(-gap) / 2,
        larger * np.expm1(-gap / 2) ** 2,
        np.exp((log_p + log_q) / 2),
        kl,
        np.exp(2 * log_larger - log_q) * np.expm1(-gap) ** 2,
    ]
    return np.where(log_larger == -math.inf, 0.0, terms)


def _from_integrals(
    tv: Real, hellinger2: Real, affinity: Real, kl: Real, chi2: Real
) -> Divergences:
    log_affinity = np.where(hellinger2 < 1, np.log1p(-hellinger2 / 2), np.log(affinity))
    return Divergences(np.minimum(tv, 1), kl, log_affinity[()], np.log1p(chi2))
