"""What `settle` does next with a series: more replicates, a further grid point, or nothing."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from simstudy._analysis.rule import Ruling, Trial, constant_ruling
from simstudy._analysis.series import (
    NOISE,
    TOO_FEW,
    UNSOUND,
    WILD,
    FittedSeries,
    Observed,
    observed,
    obstacle_at,
)
from simstudy._analysis.slopes import Array
from simstudy._core.findings import Advice, Finding, Room

EARLY = 0.985  # The probability that stops a series. It is higher, to pay for the repeated looks.
EXTEND = 0.4  # The grid grows if replicates can remove under this share of the slope's variance.
FUTILE = 0.1  # Under this share, no more are drawn.
GUARD = 0.25  # What the cheapest point gets to show rare blunders, as a share of the others' cost.
_NEAR_BEST = 0.25  # Points whose gain is at least this share of the best are doubled together.


def advise(outcomes: Sequence[Finding], room: Room) -> Advice:
    return next_step([observed(outcome) for outcome in outcomes], room)


def next_step(points: Sequence[Observed], room: Room) -> Advice:
    """All the points are in the fit. Counts that stay as they are end the series."""
    series = FittedSeries(points)
    counts, costs = series.counts, np.array(room.costs)
    most = np.where([point.simulated for point in points], room.most, 0)
    is_open = counts < most

    def drawing(wanted: Array, *, extend: bool = False) -> Advice:
        return Advice(np.maximum(counts, np.minimum(wanted, most)).astype(int).tolist(), extend)

    obstacles = [obstacle_at(point) for point in points]
    stuck = [each for each, free in zip(obstacles, is_open, strict=True) if each and not free]
    if stuck or any(each and each.cause == UNSOUND for each in obstacles):
        return drawing(counts)
    if any(obstacles):
        return drawing(counts * [2 if each else 1 for each in obstacles])
    if obstacle := series.obstacle(len(points)):
        if obstacle.cause == TOO_FEW and room.can_extend:
            return drawing(counts, extend=True)
        return drawing(most)  # With no verdict to reach, the risks are all that the run can give.
    # What is rare at one point may be as yet unseen at the others.
    wildest = (counts * (series.se / series.risks) ** 2).max()
    if (short := is_open & (wildest > WILD**2 * counts)).any():
        return drawing(counts * (1 + short))
    cheapest = costs == costs.min()
    guard = GUARD * (costs @ (counts * ~cheapest)) // costs[cheapest].sum()
    if (cheapest & is_open & (guard > counts)).any():
        return drawing(guard * cheapest)

    trial = Trial(series)
    rulings = [trial.ruling(axis, EARLY) for axis in range(len(series.names))]
    if any(ruling.side for ruling in rulings):
        return drawing(counts)
    if any(ruling.side is None for ruling in rulings):
        growth, extend = _for_slopes(trial, rulings, np.maximum(most - counts, 0), room)
        return drawing(counts * growth, extend=extend)
    if series.claim.constant:
        _, cause = constant_ruling(points[series.end], trial, EARLY)
        if cause == NOISE:
            return drawing(counts * (1 + (np.arange(len(points)) == series.end)))
        if cause:
            return drawing(counts * (1 if room.can_extend else 2), extend=room.can_extend)
    return drawing(counts)


def _for_slopes(
    trial: Trial, rulings: list[Ruling], spare: Array, room: Room
) -> tuple[Array | int, bool]:
    """Return the factor on each count, and whether to extend the grid."""
    series = trial.series
    axis = max(range(len(rulings)), key=lambda i: (rulings[i].side is None, rulings[i].doubt))
    doubt, spreads = trial.slope_doubt(axis), series.errors**2 * series.counts
    fresh = np.where(spare > 0, np.sqrt(spreads / np.maximum(spare, 1)), 1e3)
    removable = doubt.removable(fresh, series.noise)
    if room.can_extend and (rulings[axis].unseen or (removable < EXTEND and axis == 0)):
        return 1, True
    if removable < FUTILE:
        return 1, False
    # Double the points that cut the slope's variance most for their cost.
    gains = (spare > 0) * doubt.leverage**2 / ((spreads + 1e-12) * room.costs)
    return 1 + (gains >= _NEAR_BEST * gains.max()), False
