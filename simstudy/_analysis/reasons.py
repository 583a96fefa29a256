"""A ruling in words."""

from __future__ import annotations

import math

import numpy as np

from simstudy._analysis.powers import variable_of
from simstudy._analysis.rule import LEVEL, Ruling, Trial, constant_ratio
from simstudy._analysis.series import NOISE, NOT_YET, Observed
from simstudy._core.study import show, show_base

_ADVICE = {
    NOISE: "The doubt is mostly noise; use more replicates.",
    NOT_YET: "It is not yet asymptotic, as lower-order terms could explain this; extend the grid.",
}


def of_slope(trial: Trial, axis: int, ruling: Ruling, cause: str) -> str:
    """Say on which range the verdict rests, and what it claims of risk ÷ rate."""
    base, tolerance = show_base(trial.series.names[axis]), trial.tolerances[axis]
    judged = f"Judged on {_range(trial, axis)},"
    if ruling.unseen:
        return (
            f"{judged} the leading term {ruling.unseen} has no part in the risk; extend the grid "
            "to where it shows, or claim the sum with `at_most`."
        )
    if ruling.side == 0:
        return f"{judged} {_standing(trial, axis, base)}"
    slope = (trial.leader_slopes if ruling.of_leader else trial.slopes)[axis]
    law, subject = slope.law, "risk ÷ leading term" if ruling.of_leader else "risk ÷ rate"
    if ruling.side and slope.by_log[ruling.side] > 0.5 and slope.of_log > tolerance:
        way, measured = "grows" if ruling.side > 0 else "falls", trial.series.slopes[axis].value
        return (
            f"{judged} {subject} {way} like {base}^{measured - trial.theory[axis]:.2g}, as it "
            "would if the rate were off by a logarithm."
        )
    turn, places = trial.series.direction[axis], max(2, 1 - math.floor(math.log10(tolerance) + 0.5))
    low, high = sorted(turn * end for end in law.interval(LEVEL))
    found = (
        f"{judged} {subject} ends like {base}^{turn * law.mean:z.{places}f} (95%: "
        f"{low:z.{places}f} to {high:z.{places}f})"
    )
    if ruling.side:
        chance = f" with probability {ruling.doubt:.0%}" * (ruling.doubt < 0.99)
        return f"{found}, beyond the tolerance of ±{tolerance:.2g}{chance}."
    if ruling.rival:
        return f"{found}, which does not rule out {ruling.rival}. {_ADVICE[cause]}"
    return f"{found}, against a tolerance of ±{tolerance:.2g}. {_ADVICE[cause]}"


def _standing(trial: Trial, axis: int, base: str) -> str:
    turn = trial.series.direction[axis]
    edges = {side: f"{base}^{turn * side * trial.band(axis, side):.2g}" for side in (-1, 1)}
    inside = f"risk ÷ rate ends between {edges[-int(turn)]} and {edges[int(turn)]}."
    if not trial.claim.bound:
        is_tilted = (
            abs(trial.series.slopes[axis].value - trial.theory[axis]) > trial.tolerances[axis]
        )
        return inside + " The rest is put down to lower-order terms or noise." * bool(is_tilted)
    [side] = trial.sides
    room = trial.beyond(axis, -side)
    if room >= LEVEL:
        slope = turn * trial.slopes[axis].law.mean
        return f"the bound holds and is not tight: risk ÷ rate ends like {base}^{slope:z.2f}."
    if room + trial.beyond(axis, side) <= 1 - LEVEL:
        return f"the bound holds and is tight: {inside}"
    return (
        f"the bound holds: risk ÷ rate ends {'below' if side > 0 else 'above'} {edges[side]}. The "
        "grid cannot tell whether it is tight."
    )


def _range(trial: Trial, axis: int) -> str:
    name, logs = variable_of(trial.series, axis)
    if logs.max() > 709:  # Past the largest float.
        name, logs = trial.series.names[axis], np.log(logs)
    values = math.exp(logs.min()), math.exp(logs.max())
    ends = (show(float(f"{value:.{7 if value >= 100 else 3}g}")) for value in values)
    return f"{name} = {' to '.join(ends)}"


def of_sum(trial: Trial) -> str:
    """A match does not show that every term is there, so each one's share is given."""
    shares = trial.shares
    terms = (
        f"{constant:.3g} for {text} ({own.min():.0%} to {own.max():.0%} of the sum)"
        for text, constant, own in zip(trial.claim.terms, trial.constants, shares.T, strict=True)
    )
    return f"The fitted constants are {' and '.join(terms)}."


def of_constant(point: Observed, side: int | None, cause: str) -> str:
    ratio, tolerance = constant_ratio(point), point.theory.constant_tolerance
    found = f"At {point.where}, the risk is {ratio.value:.4g} times the constant times the rate"
    if side == 0 and point.theory.bound:
        return f"{found}, which keeps the bound."
    if side is not None:
        return f"{found}, {'outside' if side else 'within'} its tolerance of {tolerance:.2g}."
    if cause == NOT_YET:
        return f"{found}, but that ratio may still be moving; extend the grid."
    low, high = ratio.interval(LEVEL)
    return (
        f"{found} (95%: {low:.3f} to {high:.3f}), which is neither inside nor clearly outside "
        f"1 ± {tolerance:.2g}; use more replicates."
    )
