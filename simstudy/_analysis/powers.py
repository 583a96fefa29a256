"""A risk in the terms of its claim: n^-1.00 (log n)^0.97, and not a slope of -14 along log(n)."""

from __future__ import annotations

import math

import numpy as np

from simstudy._analysis.series import FittedSeries
from simstudy._analysis.slopes import Array
from simstudy._core.study import argument_of_log

_EXACT = 1e-7


def variable_of(series: FittedSeries, axis: int = 0) -> tuple[str, Array]:
    """Return n and the values of log(n), along n or along log(n)."""
    term, values = series.names[axis], series.along[:, axis]
    name = argument_of_log(term)
    return (name, values) if name else (term, np.log(values))


def factors_of(series: FittedSeries) -> dict[str, Array]:
    """Return the logarithms of n, log(n) and log(log(n)), as far as they are of use."""
    name, logs = variable_of(series)
    factors, inner = {name: logs}, name if logs.min() > 0 else f"1/{bracketed(name)}"
    if logs.min() > 0 or logs.max() < 0:
        factors[f"log({inner})"] = np.log(abs(logs))
    if logs.min() > 1 or logs.max() < -1:
        factors[f"log(log({inner}))"] = np.log(np.log(abs(logs)))
    return factors


def bracketed(term: str) -> str:
    return term if term.isidentifier() else f"({term})"


def of_rate(series: FittedSeries, rates: Array) -> dict[str, float]:
    """Return the exponents of a rate that is a product of the factors, and else nothing."""
    factors, target = factors_of(series), np.log(rates)
    for count in range(1, min(len(factors), len(set(series.x[:, 0])) - 2) + 1):
        names = list(factors)[:count]
        exponents, misfit = _fit(target, *(factors[name] for name in names))
        if misfit < _EXACT:
            return {n: round(e, 5) for n, e in zip(names, exponents, strict=True) if abs(e) > 1e-5}
    return {}


def of_risk(series: FittedSeries, claimed: dict[str, float], *, missed: bool) -> dict[str, float]:
    """Fit the exponent along the axis, and hold the claim's others unless they clearly fail."""
    factors, target = factors_of(series), np.log(series.risks)
    name, own = next(iter(factors)), series.names[0]
    own = own if own == name else f"log({name})"
    choices = [(own, claimed)] + [(name, {}), (own, {})] * missed
    fits: list[tuple[float, dict[str, float]]] = []
    for free, others in choices:
        held = {key: value for key, value in others.items() if key != free}
        known = sum(value * factors[key] for key, value in held.items())
        [exponent], misfit = _fit(target - known, factors[free])
        found = held | {free: exponent}
        fits.append((misfit * (2 if fits else 1), {k: found[k] for k in factors if k in found}))
    return min(fits, key=lambda fit: fit[0])[1]


def _fit(target: Array, *columns: Array) -> tuple[list[float], float]:
    basis = np.column_stack(columns) - np.mean(columns, axis=1)
    centred = target - target.mean()
    exponents = np.linalg.lstsq(basis, centred, rcond=None)[0]
    return exponents.tolist(), math.sqrt(np.mean((centred - basis @ exponents) ** 2))
