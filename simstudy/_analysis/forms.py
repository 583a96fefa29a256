"""Which simple rates n^a (log n)^b the risks of a series allow.

Lower-order terms bend a log-log line as a logarithm does, but their bend fades as n grows. So a
log factor is named only if b lies beyond ±0.25 both on all points and, with a fixed, on the finer
half of the grid.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from simstudy._analysis.slopes import Array, LogLogFit, Measured
from simstudy._analysis.verdicts import MATCH_LEVEL, Band, Observed, doubt_about
from simstudy._core.records import RateForms

NO_LOG = Band(0, 0.25)
MIN_POINTS = 5

_LOG_POWERS = [Fraction(b) for b in ("0", "1", "-1", "1/2", "-1/2", "2", "-2", "3/2", "3", "-3")]
_LARGEST_DENOMINATOR = 12
_MOST_FORMS = 4
_CLEARLY = 6  # In chi-square.
_LEAST_ERROR = 1e-4  # Relative. It keeps the weight of an exact risk finite.
_WANTED_REACH = 0.15  # Of the interval for b, in advice on what would settle it.

Interval = tuple[float, float]


@dataclass(frozen=True)
class _Points:
    """Positive risks in the order of |log n|, so that the finest comes last."""

    logs: Array  # log n
    risks: Array
    errors: Array
    df: Array
    noise: Any  # An array with each point's `SharedNoise`, or None.

    def finer_half(self) -> _Points:
        return _Points(*(column[len(self.logs) // 2 :] for column in vars(self).values()))

    def fit(self, terms: list[Interval], known: Interval = (0, 0)) -> list[Measured]:
        """Fit the exponents of terms n^a |log n|^b, after dividing by the `known` one.

        The error is the Monte Carlo error, or that of the scatter if the scatter is clearly more.
        """
        basis = np.column_stack([self.logs, np.log(abs(self.logs))])
        basis -= basis.mean(axis=0)
        design, scale = LogLogFit(np.exp(basis @ np.array(terms).T)), np.exp(basis @ known)
        measured = design.measure(self.risks / scale, self.errors / scale, self.df, self.noise)
        if design.spare < 1:
            return measured
        scatters = design.scatter_errors(self.risks / scale).tolist()
        return [
            Measured(each.value, scatter, design.spare) if scatter > 2 * each.se else each
            for each, scatter in zip(measured, scatters, strict=True)
        ]

    def joint(self) -> list[Measured]:
        return self.fit([(1, 0), (0, 1)])

    @property
    def slack(self) -> float:
        """Return the change in a that tilts the line as much as a change of 0.25 in b."""
        return NO_LOG.tolerance / float(abs(self.logs).mean())


def rate_forms(series: int, observed: Sequence[Observed]) -> RateForms | None:
    """Return None where the question has no meaning: in a joint fit, or without positive risks."""
    fitted = [point for point in observed if point.theory.in_fit]
    if len(fitted) < 3 or len(fitted[0].theory.along) != 1 or any(map(doubt_about, fitted)):
        return None
    [term] = fitted[0].theory.along
    along = np.array([point.theory.along[term] for point in fitted])
    # Along log(n), the question is still about powers of n and of its logarithm.
    inner = re.fullmatch(r"log\((\w+)\)", term)
    name, logs = (inner[1], along) if inner else (term, np.log(along))
    if not (logs.min() >= 1 or logs.max() <= -1):
        need = f"{name} must stay above e, or below 1/e, at all fitted points"
        return RateForms(series, name, f"To tell a log factor from a power, {need}.")
    risks, errors, df = np.array([(p.risk.value, p.risk.se, p.risk.df) for p in fitted]).T
    order = np.argsort(abs(logs), kind="stable")
    points = _Points(
        logs[order],
        risks[order],
        errors[order],
        df[order],
        np.array([p.noise for p in fitted])[order],
    )
    if len(set(logs)) < MIN_POINTS or len(set(points.finer_half().logs)) < 3:
        need = f"the fit needs at least {MIN_POINTS} values of {name}"
        return RateForms(series, name, f"To tell a log factor from a power, {need}.")
    return _forms(series, name, points)


def _forms(series: int, name: str, points: _Points) -> RateForms:
    power, log_power = points.joint()
    interval = low, high = log_power.interval(MATCH_LEVEL)
    has_log, on_half = _log_factor(points)
    allowed = _allowed(points, name, has_log, interval, on_half)
    base, log = _spelt(name, points)
    found = f"In {base}^a * {log}^b, b lies between {low:.2f} and {high:.2f}"
    if has_log:
        finding = f"The risk has a log factor. {found}, and is {on_half:.2f} on that half."
    elif has_log is None:
        finding = f"This grid cannot tell whether the risk has a log factor. {found}. "
        finding += _advice(points, name)
    elif NO_LOG.holds(interval):
        finding = f"The risk shows no log factor. {found}."
    else:
        finding = (
            f"The risk shows no log factor. {found}, but is {on_half:.2f} on that half with a "
            "fixed, as when lower-order terms fade."
        )
    named = " or ".join("a constant risk" if form == "1" else form for form in allowed)
    forms = f"On this grid the data allow {named}." if allowed else "No simple rate fits."
    [slope] = points.finer_half().fit([(1, 0)])
    sentence = f"{forms} The finer half of the grid has slope {slope.value:.3f}. {finding}"
    return RateForms(
        series, name, sentence, allowed, power.value, log_power.value, low, high, has_log
    )


def _log_factor(points: _Points) -> tuple[bool | None, float]:
    """Return whether there is a log factor, if that can be told, and b on the finer half."""
    half = points.finer_half()
    power, log_power = points.joint()
    interval = log_power.interval(MATCH_LEVEL)
    side, own = NO_LOG.side(interval), half.joint()[1].interval(MATCH_LEVEL)
    # The finer half, fitted by itself, bends clearly less or clearly more than all points do.
    change = Band(log_power.value, NO_LOG.tolerance).side(own) * math.copysign(1, log_power.value)
    powers = [*power.interval(MATCH_LEVEL)]
    if not side or NO_LOG.side(own) != side:
        # Unless the finer half confirms the bend, the plain power that fits it is a candidate.
        powers += half.fit([(1, 0)])[0].interval(MATCH_LEVEL)
    fixed = _simplest(min(powers) - half.slack, max(powers) + half.slack)
    [on_half] = half.fit([(0, 1)], known=(float(fixed), 0))
    confirmation = on_half.interval(MATCH_LEVEL)
    if side and NO_LOG.side(confirmation) == side and not change:
        # Bias plus variance is a far likelier source of a negative b than a logarithm is, so
        # there the logarithm must fit clearly better. Elsewhere it must not fit clearly worse.
        bar = _CLEARLY if side < 0 and fixed else -_CLEARLY
        if _lead_over_two_powers(points) > bar:
            return True, on_half.value
    is_narrow = interval[1] - interval[0] <= 2 * NO_LOG.tolerance
    fades = NO_LOG.holds(confirmation) and (change < 0 or (is_narrow and not side))
    return (False if fades or (NO_LOG.holds(interval) and change <= 0) else None), on_half.value


def _lead_over_two_powers(points: _Points) -> float:
    """Return by how much, in chi-square, a log factor fits better than n^a (1 + c n^-d) does."""
    sizes, logs = abs(points.logs), np.log(points.risks)
    weights = 1 / np.hypot(points.errors / points.risks, _LEAST_ERROR)

    def chi_square(targets: Array, *columns: Array) -> float:
        basis = np.column_stack([np.ones_like(sizes), *columns]) * weights[:, None]
        fits = (targets * weights) @ np.linalg.pinv(basis).T @ basis.T
        return float(((targets * weights - fits) ** 2).sum(axis=-1).min())

    shares = np.expm1(np.linspace(-3, 4.5, 376))[:, None]  # Of the second term, at the coarse end.
    two_powers = min(
        chi_square(logs - np.log1p(shares * np.exp(d * (sizes[0] - sizes))), sizes)
        for d in np.linspace(0.05, 1, 58)
    )
    return two_powers - chi_square(logs, sizes, np.log(sizes))


def _allowed(
    points: _Points, name: str, has_log: bool | None, interval: Interval, on_half: float
) -> list[str]:
    """For each simple b near its interval, give the simplest a that fits the finer half."""
    half, (base, log) = points.finer_half(), _spelt(name, points)
    slack = half.slack

    def simplest(term: Interval, known: Interval) -> Fraction:
        [fitted] = half.fit([term], known)
        low, high = fitted.interval(MATCH_LEVEL)
        simple = _simplest(low - slack, high + slack)
        is_simple = simple.denominator <= _LARGEST_DENOMINATOR
        return simple if is_simple else Fraction(f"{fitted.value:.3f}")

    def is_near(b: Fraction) -> bool:
        if b == 0:
            return not has_log
        return has_log is not False and not Band(float(b), NO_LOG.tolerance).side(interval)

    forms = [(simplest((1, 0), (0, float(b))), b) for b in _LOG_POWERS if is_near(b)]
    # The rate (log(n)/n)^r of a supremum norm or of adaptation has a b that need not be simple.
    tied = simplest((1, -1), (0, 0))
    if points.logs[0] > 0 and tied and is_near(-tied) and (tied, -tied) not in forms:
        forms.append((tied, -tied))
    forms = [(a, b) for a, b in forms if not b or a.denominator <= _LARGEST_DENOMINATOR] or forms
    if has_log:
        forms.sort(key=lambda form: (form[0].denominator, abs(form[1] - on_half)))
    return [_formula({base: a, log: b}) for a, b in forms[:_MOST_FORMS]]


def _advice(points: _Points, name: str) -> str:
    low, high = points.joint()[1].interval(MATCH_LEVEL)
    reach, further = (high - low) / 2, f"{'larger' if points.logs[0] > 0 else 'smaller'} {name}"
    if reach <= _WANTED_REACH:
        return f"Lower-order terms could bend the line as much; extend the grid to {further}."
    relative = np.full(
        len(points.logs), float(np.sqrt(np.mean((points.errors / points.risks) ** 2)))
    )

    def planned_reach(last: float) -> float:
        logs = np.linspace(points.logs[0], last, len(relative))
        ideal = _Points(logs, np.ones_like(logs), relative, points.df, points.noise)
        return ideal.joint()[1].interval(MATCH_LEVEL)[1]

    now = planned_reach(points.logs[-1])
    if reach > 1.5 * now:
        return f"The points stray from every such rate; use more of them, and reach {further}."
    decades = math.floor(abs(points.logs[-1]) / math.log(10)) + 1
    sign = 1 if points.logs[0] > 0 else -1
    ends = (sign * each for each in range(decades, decades + 30))
    end = next(
        (e for e in ends if planned_reach(e * math.log(10)) * reach / now <= _WANTED_REACH), 0
    )
    wider = f", or a grid that reaches {name} = 1e{end}" if end else ""
    return f"It would take {math.ceil((reach / _WANTED_REACH) ** 2):,} times the replicates{wider}."


def _simplest(low: float, high: float) -> Fraction:
    """Return the fraction with the least denominator in an interval, nearest to its middle."""
    middle, denominator = (low + high) / 2, 1
    while not low <= round(middle * denominator) / denominator <= high:
        denominator += 1
    return Fraction(round(middle * denominator), denominator)


def _spelt(name: str, points: _Points) -> tuple[str, str]:
    base = name if name.isidentifier() else f"({name})"
    return base, f"log({name})" if points.logs[0] > 0 else f"log(1/{base})"


def _formula(powers: dict[str, Fraction]) -> str:
    def factor(base: str, power: Fraction) -> str:
        text = str(power) if power.denominator <= _LARGEST_DENOMINATOR else f"{float(power):g}"
        return base if power == 1 else f"{base}^{text}" if text.isdigit() else f"{base}^({text})"

    return " * ".join(factor(base, power) for base, power in powers.items() if power) or "1"
