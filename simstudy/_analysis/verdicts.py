"""The verdict on a series, as the rows of `rates.csv`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simstudy._analysis import powers, reasons
from simstudy._analysis.rule import LEVEL, Trial, constant_ratio, constant_ruling
from simstudy._analysis.series import (
    NOISE,
    NOT_YET,
    TOO_FEW,
    FittedSeries,
    Observed,
    Obstacle,
    obstacle_at,
    too_few,
)
from simstudy._core.records import MISSES, STANDS, Rate
from simstudy._core.study import Theory, argument_of_log, show_powers

_SLOPE_WORDS = {1: "slower", -1: "faster"}
_CONSTANT_WORDS = {1: "above", -1: "below"}


def judge(points: Sequence[Observed], blank: Rate) -> list[Rate]:
    """Return a copy of `blank` for each `along` term, filled in."""
    fitted = [point for point in points if point.theory.in_fit]
    claim = (fitted or points)[-1].theory
    kinds = {point.simulated for point in fitted or points}
    evidence = "mixed" if len(kinds) > 1 else "simulated" if True in kinds else "exact"
    expected = claim.expect if claim.rate else ""
    rows = [replace(blank, along=t, evidence=evidence, expected=expected) for t in claim.along]
    series = FittedSeries(fitted) if fitted else None
    if series and series.has_slopes:
        for row, slope in zip(rows, series.slopes, strict=True):
            row.slope, row.slope_se = slope.value, slope.se
            row.slope_low, row.slope_high = slope.interval(LEVEL)
    if claim.rate is None:
        return rows
    obstacle = series.obstacle(len(points)) if series else too_few(0, len(points), claim)
    if obstacle and obstacle.cause == TOO_FEW and (lost := sum(p.is_under_floor for p in points)):
        text = f"{lost} of the {len(points)} distances are under the noise floor, and leave the fit"
        obstacle = Obstacle(NOISE, f"{text}; use more replicates, or start the grid sooner.")
    trial = Trial(series) if series and series.design.is_identified else None
    for axis, row in enumerate(rows):
        if trial:
            row.theory, row.tolerance = float(trial.theory[axis]), trial.tolerances[axis]
        if obstacle:
            _withhold(row, obstacle)
        elif trial:
            _rule(row, trial, axis)
    if trial and trial.series.has_slopes:
        _describe(rows, trial, is_judged=not obstacle)
    if series and claim.constant:
        may_be_right = not obstacle and all(row.verdict not in MISSES for row in rows)
        _add_constant(rows, fitted[series.end], trial if may_be_right else None)
    return rows


def _word(claim: Theory, side: int | None, misses: dict[int, str]) -> str:
    if side is None:
        return "inconclusive"
    return ("violated" if side else "holds") if claim.bound else misses.get(side, "matches")


def _withhold(row: Rate, obstacle: Obstacle) -> None:
    row.verdict, row.verdict_cause = "inconclusive", obstacle.cause
    row.reason = row.verdict_text = obstacle.reason


def _rule(row: Rate, trial: Trial, axis: int) -> None:
    ruling, law = trial.ruling(axis), trial.slopes[axis].law
    row.verdict = _word(trial.claim, ruling.side, _SLOPE_WORDS)
    if ruling.side is None:
        row.verdict_cause = NOT_YET if ruling.unseen else trial.cause(axis)
    row.verdict_text = reasons.of_slope(trial, axis, ruling, row.verdict_cause)
    row.reason = row.verdict_text * (row.verdict != "matches")
    slopes = (
        trial.theory[axis] + trial.series.direction[axis] * np.r_[law.interval(LEVEL), law.mean]
    )
    row.limit_slope_low, row.limit_slope_high = sorted(slopes[:2].tolist())
    row.limit_slope = float(slopes[2])


def _describe(rows: list[Rate], trial: Trial, *, is_judged: bool) -> None:
    """Put the risk in the terms of the claim."""
    series, first = trial.series, rows[0]
    found, against = {row.along: row.slope or 0.0 for row in rows}, trial.claim.rate_text
    if len(rows) == 1:
        claimed = {} if trial.claim.terms else powers.of_rate(series, trial.rates)
        found = first.powers = powers.of_risk(series, claimed, missed=first.verdict in MISSES)
        if name := argument_of_log(first.along):
            logs = series.along[:, 0]
            first.of_power = claimed.get(name, 0) * float(series.design.weights[0] @ logs)
        if not claimed and abs(trial.theory[0]) > 1e-9:
            against += f", which goes like {show_powers({first.along: trial.theory[0]})} here"
    if is_judged:
        opening = f"The risk goes like {show_powers(found)}, against {against}."
        first.verdict_text = f"{opening} {first.verdict_text}"
        if trial.claim.terms:
            rows[-1].verdict_text += f" {reasons.of_sum(trial)}"


def _add_constant(rows: list[Rate], last: Observed, trial: Trial | None) -> None:
    if obstacle := obstacle_at(last):
        side, cause, text = None, obstacle.cause, obstacle.reason
    else:
        side, cause = constant_ruling(last, trial)
        text = reasons.of_constant(last, side, cause)
    if text not in rows[-1].verdict_text:
        rows[-1].verdict_text += f" {text}"
    for row in rows:
        row.constant_ratio = constant_ratio(last).value
        row.constant_verdict = _word(last.theory, side, _CONSTANT_WORDS)
        row.verdict_cause = row.verdict_cause or cause
        if side != 0 and text not in row.reason:
            row.reason = f"{row.reason} {text}".strip()


def rate_values(points: Sequence[Observed]) -> list[float | None]:
    """Return the rate at each point. A sum has its fitted constants, where it can be fitted."""
    fitted = [point for point in points if point.theory.in_fit]
    if not (fitted and fitted[-1].theory.terms and (series := FittedSeries(fitted)).has_slopes):
        return [point.theory.rate for point in points]
    constants = Trial(series).constants
    return [float(constants @ list(point.theory.terms.values())) for point in points]


def overall(rows: Sequence[Rate]) -> str:
    """Return one word for all of a series' terms and its constant."""
    ranked = sorted(_verdicts(rows), key=lambda word: (word not in MISSES, word in STANDS))
    return next(iter(ranked), "")


def is_as_expected(rows: Sequence[Rate], expected: str) -> bool:
    if expected in ("slower", "faster"):
        return expected in _verdicts(rows)
    return expected == "any" or overall(rows) in (STANDS if expected in STANDS else MISSES)


def _verdicts(rows: Sequence[Rate]) -> list[str]:
    words = [row.verdict for row in rows] + [row.constant_verdict for row in rows[:1]]
    return [word for word in words if word]
