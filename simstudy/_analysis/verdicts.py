"""The verdict on a series: does its slope, and its constant, agree with the theory?"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simstudy._analysis.slopes import Array, LogLogFit, Measured, critical_value, towards_limit
from simstudy._core.findings import Estimate, SharedNoise
from simstudy._core.records import Rate
from simstudy._core.study import Theory

MATCH_LEVEL = 0.95
MISS_LEVEL = 0.999
MIN_REPLICATES = 100
MISSES = ("slower", "faster", "above", "below")

_FLAT = 1e-9


@dataclass(frozen=True)
class Observed:
    """One point of a series. `doubt` is any reason from outside not to trust it."""

    where: str
    risk: Estimate
    theory: Theory
    simulated: bool = True
    doubt: str = ""
    noise: SharedNoise | None = None


@dataclass(frozen=True)
class Band:
    centre: float
    tolerance: float

    def holds(self, interval: tuple[float, float]) -> bool:
        return all(abs(end - self.centre) <= self.tolerance for end in interval)

    def side(self, interval: tuple[float, float]) -> int:
        """Return 1 or -1 if the interval lies wholly above or below the band, and else 0."""
        low, high = interval
        return (low > self.centre + self.tolerance) - (high < self.centre - self.tolerance)


def judge(points: Sequence[Observed], blank: Rate) -> list[Rate]:
    """Return a copy of `blank` for each `along` term, filled in."""
    fitted = [point for point in points if point.theory.in_fit]
    claim = (fitted or points)[-1].theory
    kinds = {point.simulated for point in fitted or points}
    evidence = "mixed" if len(kinds) > 1 else "simulated" if True in kinds else "exact"
    rows = [replace(blank, along=term, evidence=evidence) for term in claim.along]
    doubt = next(filter(None, map(doubt_about, fitted)), "")
    fit = _Fit(fitted) if len(fitted) > 1 else None
    if obstacle := _obstacle(fitted, len(points), fit, len(rows)):
        doubt = obstacle if len(fitted) < len(rows) + 2 else doubt or obstacle
    if fit and fit.is_possible:
        for row, slope in zip(rows, fit.slopes, strict=True):
            row.slope, row.slope_se = slope.value, slope.se
            row.slope_low, row.slope_high = slope.interval(MATCH_LEVEL)
    if claim.rate is None:
        return rows
    bands = fit.bands(claim) if fit and fit.design.is_identified else []
    for row, band in zip(rows, bands, strict=False):
        row.theory, row.tolerance = band.centre, band.tolerance
    for term, row in enumerate(rows):
        row.expected = claim.expect
        row.verdict, row.reason = (
            ("inconclusive", doubt) if doubt or not fit else fit.verdict(term, bands)
        )
    if claim.constant and fitted:
        ratio, verdict, reason = _constant(min(fitted, key=lambda point: point.theory.rate or 0))
        for row in rows:
            row.constant_ratio, row.constant_verdict = ratio, verdict
            row.reason = f"{row.reason} {reason}".strip() if reason != doubt else doubt
    return rows


def overall(rows: Sequence[Rate]) -> str:
    """Return one word for all of a series' terms and its constant."""
    verdicts = _verdicts(rows)
    if misses := {verdict for verdict in verdicts if verdict in MISSES}:
        return next(verdict for verdict in verdicts if verdict in misses)
    return "inconclusive" if "inconclusive" in verdicts else "matches" if verdicts else ""


def is_as_expected(rows: Sequence[Rate], expected: str) -> bool:
    if expected in ("slower", "faster"):
        return expected in _verdicts(rows)
    return expected == "any" or overall(rows) in (MISSES if expected == "miss" else ["matches"])


def _verdicts(rows: Sequence[Rate]) -> list[str]:
    words = [row.verdict for row in rows] + [row.constant_verdict for row in rows[:1]]
    return [word for word in words if word]


def doubt_about(point: Observed) -> str:
    """Return why a point's interval cannot be trusted, if so."""
    risk, at = point.risk, f"At {point.where}," if point.where else "Here"
    if risk.failures:
        return f"{at} {risk.failures:,} of {risk.replicates:,} replicates failed; mend the error."
    if point.doubt:
        return point.doubt
    if point.simulated and risk.replicates < MIN_REPLICATES:
        return f"{at} a verdict needs {MIN_REPLICATES} replicates, not {risk.replicates}."
    if point.simulated and risk.largest_share > max(0.1, 6 / math.sqrt(risk.replicates)):
        return (
            f"{at} one replicate holds {risk.largest_share:.0%} of the total loss, so the risk may "
            "be infinite or rest on rare events; use more replicates, or a quantile of the loss."
        )
    if not risk.value > 0:
        return f"{at} the risk is {risk.value:.3g}, which has no logarithm; use a positive loss."
    if not risk.value >= 2 * risk.se:
        return f"{at} the risk is under twice its standard error; use more replicates."
    return ""


def _obstacle(fitted: Sequence[Observed], points: int, fit: _Fit | None, terms: int) -> str:
    if len(fitted) < terms + 2 <= points:
        return (
            f"The config's `fit` condition keeps {len(fitted)} of the {points} grid points, and a "
            f"verdict needs {terms + 2}; extend the grid to where it holds."
        )
    if len(fitted) < terms + 2:
        return (
            f"The fit has {len(fitted)} of the {terms + 2} points that a verdict needs; add grid "
            "points that differ only in what `along` depends on."
        )
    if fit and not fit.design.is_identified:
        return "The `along` terms do not vary independently of each other; vary each on its own."
    return ""


class _Fit:
    def __init__(self, points: Sequence[Observed]) -> None:
        self.points = points
        self.terms = list(points[0].theory.along)
        self.along = np.array([list(point.theory.along.values()) for point in points])
        self.risks, errors, df = np.array([(p.risk.value, p.risk.se, p.risk.df) for p in points]).T
        self.rates = np.array([point.theory.rate or math.nan for point in points])
        self.design = LogLogFit(self.along)
        self.is_possible = self.design.is_identified and bool((self.risks > 0).all())
        noise = [point.noise for point in points]
        self.slopes = self.design.measure(self.risks, errors, df, noise) if self.is_possible else []

    @cached_property
    def rivals(self) -> dict[str, Array]:
        """How far each rival's slopes lie from the theory's: 0 where it does not count."""
        gaps = {}
        for text in self.points[0].theory.rivals:
            values = np.array([point.theory.rivals[text] for point in self.points])
            gap = self.design.slopes(values) - self.design.slopes(self.rates)
            # In a joint fit, a factor that is no pure power leaks a little into the other terms.
            gaps[text] = np.where(abs(gap) > max(_FLAT, 0.1 * abs(gap).max()), gap, 0)
        for term, (name, logs) in enumerate(
            zip(self.terms, np.abs(np.log(self.along)).T, strict=True)
        ):
            if logs.min() >= 1:
                gap = np.where(np.arange(len(self.terms)) == term, self.design.slopes(logs), 0)
                gaps[f"the rate times |log({name})|"] = gap
                gaps[f"the rate over |log({name})|"] = -gap
        return {name: gap for name, gap in gaps.items() if abs(gap).max() > _FLAT}

    def bands(self, claim: Theory) -> list[Band]:
        rivals, bands = self.rivals.values(), []
        for term, theory in enumerate(self.design.slopes(self.rates).tolist()):
            thirds = [abs(gap[term]) / 3 for gap in rivals if gap[term]]
            default = min([max(0.05 * abs(theory), 0.02), *thirds])
            bands.append(Band(theory, claim.tolerance[term] if claim.tolerance else float(default)))
        return bands

    def verdict(self, term: int, bands: list[Band]) -> tuple[str, str]:
        slope, band = self.slopes[term], bands[term]
        side = band.side(slope.interval(MISS_LEVEL))
        if band.holds(slope.interval(MATCH_LEVEL)):
            doubt = self._unexcluded_rival(term, bands) or self._bend(band, 0)
            return ("inconclusive", doubt) if doubt else ("matches", "")
        if not side:
            return "inconclusive", _too_wide("slope", slope, band)
        if doubt := self._bend(band, side) or self._scatter(term, band, side):
            return "inconclusive", doubt
        is_slower = side * towards_limit(self.along)[term] > 0
        return (
            "slower" if is_slower else "faster",
            f"The slope is {slope.value:z.3f}, outside the theory's {band.centre:z.3f} ± "
            f"{band.tolerance:.2g}.",
        )

    def _unexcluded_rival(self, term: int, bands: list[Band]) -> str:
        for name, gaps in self.rivals.items():
            fits = all(
                Band(band.centre + gap, band.tolerance).holds(slope.interval(MATCH_LEVEL))
                for gap, band, slope in zip(gaps, bands, self.slopes, strict=True)
                if gap
            )
            if gaps[term] and fits:
                return (
                    f"The slope fits {name} just as well; a tolerance under "
                    f"{abs(gaps[term]) / 2:.2g} would tell the two apart."
                )
        return ""

    def _bend(self, band: Band, side: int) -> str:
        """Hold the verdict against the half of the grid that lies nearer to the limit."""
        if len(self.terms) > 1:
            return ""
        order = np.argsort(-self.along[:, 0] * towards_limit(self.along), kind="stable")
        half = _Fit([self.points[index] for index in order[: (len(order) + 1) // 2]])
        if not half.is_possible:
            return ""
        [slope], own = half.slopes, Band(float(half.design.slopes(half.rates)[0]), band.tolerance)
        found = f"the finer half of the grid has slope {slope.value:z.3f} against {own.centre:z.3f}"
        if not side and own.side(slope.interval(MISS_LEVEL)):
            return f"All points together match, but {found}; extend the grid until it settles."
        if side and own.side((slope.value, slope.value)) != side:
            return (
                f"All points together miss, but {found}; lower-order terms may be at work, so "
                "extend the grid or leave out its coarse end with `fit`."
            )
        return ""

    def _scatter(self, term: int, band: Band, side: int) -> str:
        error = float(self.design.scatter_errors(self.risks / self.rates)[term])
        slope = Measured(self.slopes[term].value, error, self.design.spare)
        if band.side(slope.interval(MATCH_LEVEL)) == side:
            return ""
        return (
            f"The slope {slope.value:z.3f} lies outside {band.centre:z.3f} ± {band.tolerance:.2g}, "
            "but the points scatter about their line too much to call it a miss, as they do with "
            "whole-number tuning; use more grid points over a wider range."
        )


def _too_wide(what: str, measured: Measured, band: Band) -> str:
    low, high = measured.interval(MATCH_LEVEL)
    margin = band.tolerance - abs(measured.value - band.centre)
    reach = critical_value(MATCH_LEVEL if margin > 0 else MISS_LEVEL, measured.df) * measured.se
    factor = 2 * (reach / max(abs(margin), band.tolerance / 10)) ** 2
    return (
        f"The {what}'s interval, {low:z.3f} to {high:z.3f}, is neither inside nor clearly outside "
        f"{band.centre:z.3f} ± {band.tolerance:.2g}; try {max(factor, 2):,.0f} times the "
        "replicates, or a wider grid."
    )


def _constant(point: Observed) -> tuple[float | None, str, str]:
    theory, risk = point.theory, point.risk
    assert theory.constant
    assert theory.rate
    scale = theory.constant * theory.rate
    ratio, band = (
        Measured(risk.value / scale, risk.se / scale, risk.df),
        Band(1, theory.constant_tolerance),
    )
    if doubt := doubt_about(point):
        return ratio.value, "inconclusive", doubt
    if band.holds(ratio.interval(MATCH_LEVEL)):
        return ratio.value, "matches", ""
    if side := band.side(ratio.interval(MISS_LEVEL)):
        reason = (
            f"At {point.where}, the risk is {ratio.value:.4g} times the constant times the rate."
        )
        return ratio.value, "above" if side > 0 else "below", reason
    return ratio.value, "inconclusive", _too_wide("constant ratio", ratio, band)
