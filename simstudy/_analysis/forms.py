"""Which simple rates n^a (log n)^b the risks of a series allow.

The verdicts' model weighs each simple form, with a prior that favours the simplest. A form is named
only if it is likely and would also be told that it matches.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import compress

import numpy as np

from simstudy._analysis.powers import bracketed, factors_of
from simstudy._analysis.rule import LEVEL, Trial
from simstudy._analysis.series import FittedSeries, Observed
from simstudy._analysis.slopes import Array
from simstudy._core.records import RateForms
from simstudy._core.study import argument_of_log

MIN_POINTS = 4

_LARGEST_DENOMINATOR = 12
_LOG_ODDS = {"0": 1, "1": 0.15, "1/2": 0.05, "2": 0.05, "3/2": 0.005, "3": 0.005}
_TIED_ODDS = 0.05  # Of (log(n)/n)^r, the rate of a supremum norm or of adaptation.
_NEGATIVE_ODDS = 0.02  # A factor on those of b, as bias plus variance imitates a negative b.
_ODD_POWER_ODDS = 0.1  # Of an exponent that is no simple fraction.
_ODD_POWER_CHANCE = 0.7  # The probability from which one is named.
_ENOUGH = 1 - _ODD_POWER_CHANCE
_MOST_FORMS = 3

Form = tuple[Fraction, Fraction]


def rate_forms(index: int, observed: Sequence[Observed]) -> RateForms | None:
    """Return None unless the likeliest forms match, and are together fairly likely."""
    fitted = [point for point in observed if point.theory.in_fit]
    if not fitted or len(fitted[0].theory.along) != 1:
        return None
    series = FittedSeries(fitted)
    if len(set(series.x[:, 0])) < MIN_POINTS or series.obstacle(len(observed)):
        return None
    factors = dict(list(factors_of(series).items())[:2])
    names, columns = list(factors), np.column_stack(list(factors.values()))
    if not (has_logs := len(names) > 1 and float(abs(columns[:, 0]).min()) >= 1):
        columns = np.c_[columns[:, 0], np.zeros(len(columns))]
    chances = _chances(series, columns, has_logs)
    # Beside n^(-4/5), n^(-0.801) would say nothing.
    worthy = (form for form in chances if _is_simple(form) or chances[form] > _ODD_POWER_CHANCE)
    likely = sorted(worthy, key=chances.__getitem__, reverse=True)[:_MOST_FORMS]
    trials = {form: _trial(series, columns, form) for form in likely if chances[form] > 1 - LEVEL}
    allowed = [form for form, trial in trials.items() if trial.ruling(0).side == 0]
    if allowed[:1] != likely[:1] or sum(map(chances.__getitem__, allowed)) < _ENOUGH:
        return None
    formulas = [_formula(names, form) for form in allowed]
    named = " or ".join("a constant risk" if each == "1" else each for each in formulas)
    found = RateForms(index, names[0], f"On this grid the data allow {named}", formulas)
    best = trials[allowed[0]]
    if abs(series.slopes[0].value - best.theory[0]) > 2 * best.tolerances[0]:
        found.sentence += ", once lower-order terms have faded"
    found.sentence += "."
    if has_logs:
        _add_log_factor(
            found, best, columns, allowed[0], sum(p for f, p in chances.items() if f[1])
        )
    return found


def _is_simple(form: Form) -> bool:
    return all(power.denominator <= _LARGEST_DENOMINATOR for power in form)


def _trial(series: FittedSeries, columns: Array, form: Form) -> Trial:
    logs = columns @ np.array(form, dtype=float)
    return Trial(series, np.exp(logs - logs.mean()))


def _chances(series: FittedSeries, columns: Array, has_logs: bool) -> dict[Form, float]:
    """Return the posterior probability of each form."""
    slope = float(np.polyfit(columns[:, 0], series.logs, 1)[0])
    tops = [
        range(math.ceil((slope - 0.6) * bottom), math.floor((slope + 0.6) * bottom) + 1)
        for bottom in range(1, _LARGEST_DENOMINATOR + 1)
    ]
    forms, powers, odds = _prior(tuple(tops), has_logs, is_large=bool(columns[0, 0] > 0))
    centred = series.logs - slope * columns[:, 0]
    blends = np.c_[np.ones(len(forms)), (slope, 0) - powers]
    evidence = series.model.evidence(np.c_[centred, columns], blends) + np.log(odds)
    # Fractions are slow to hash, so the hopeless forms are left out.
    is_kept = evidence > evidence.max() - 40
    logs = dict(zip(compress(forms, is_kept), evidence[is_kept].tolist(), strict=True))
    # The model's own free slope stands for every exponent along the axis that is not simple.
    own = 1 if argument_of_log(series.names[0]) else 0
    if has_logs or not own:
        nearest = np.where(own | (powers[:, 1] == 0), evidence, -np.inf).argmax()
        near = forms[nearest]
        trial = _trial(series, columns, near)
        exponent = near[own] + series.direction[0] * trial.slopes[0].law.mean
        rounded = Fraction(f"{exponent:.3f}")
        odd = (near[0], rounded) if own else (rounded, near[1])
        free = series.model.free_evidence(trial.y) + math.log(
            _ODD_POWER_ODDS * odds[nearest] ** own
        )
        logs[odd] = float(np.logaddexp(free, logs.get(odd, -math.inf)))
    total = np.logaddexp.reduce(list(logs.values()))
    return {form: math.exp(value - total) for form, value in logs.items()}


@lru_cache(maxsize=64)
def _prior(
    tops: tuple[range, ...], has_logs: bool, *, is_large: bool
) -> tuple[list[Form], Array, list[float]]:
    """Return the forms, the same as numbers, and their odds. `tops` go with 1, 2, 3 and so on."""
    powers = {Fraction(top, bottom) for bottom, own in enumerate(tops, 1) for top in own}
    of_logs = {Fraction(b): odds for b, odds in _LOG_ODDS.items() if has_logs or b == "0"}
    prior: dict[Form, float] = {}
    for a in sorted(powers):
        own = {-b: odds * (_NEGATIVE_ODDS if a else 1) for b, odds in of_logs.items()} | of_logs
        if has_logs and is_large and a < 0:
            own[-a] = max(_TIED_ODDS, own.get(-a, 0))
        prior |= {(a, b): odds / a.denominator**2 for b, odds in own.items()}
    return list(prior), np.array(list(prior), dtype=float), list(prior.values())


def _add_log_factor(
    found: RateForms, trial: Trial, columns: Array, best: Form, chance: float
) -> None:
    a, b = trial.series.model.coefficients(trial.y, columns, spread=1.0)
    found.power, found.log_power = float(best[0]) + a.mean, float(best[1]) + b.mean
    low, high = (float(best[1]) + end for end in b.interval(LEVEL))
    found.log_power_low, found.log_power_high = low, high
    if chance >= LEVEL and not low <= 0 <= high:
        found.log_factor = True
        found.sentence += (
            f" The risk has a log factor, with an exponent of {low:.2f} to {high:.2f}."
        )
    elif chance <= 1 - LEVEL and low <= 0 <= high:
        found.log_factor = False
        found.sentence += " The risk shows no log factor."


def _formula(names: list[str], form: Form) -> str:
    def factor(base: str, power: Fraction) -> str:
        text = str(power) if power.denominator <= _LARGEST_DENOMINATOR else f"{float(power):g}"
        return base if power == 1 else f"{base}^{text}" if text.isdigit() else f"{base}^({text})"

    bases = [bracketed(names[0]), *names[1:]]
    return " * ".join(factor(*each) for each in zip(bases, form, strict=False) if each[1]) or "1"
