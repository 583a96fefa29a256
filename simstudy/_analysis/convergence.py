"""The verdict on a law, from its distances along the grid."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simstudy._analysis.slopes import Array

COARSEST_FLOOR = 0.1  # Above it, so many wrong laws would pass that none does.
BEYOND_CHANCE = 1.45  # Times the floor: a law that holds gets this far once in 1,000 runs.

_LAST = 5  # Points that show where the distance is heading.
_POWERS = np.geomspace(0.08, 1.5, 41)
_CLEAR_PACE = 0.2  # The least power at which a distance clearly falls.
_SLACK = 0.01  # For lower-order terms, as a share of the distance. It grows away from the end.
_RATHER, _CLEARLY = 2.5, 9.0  # How much better one shape fits than another, in chi-square.


@dataclass(frozen=True)
class Gap:
    """The distance at one point."""

    where: str
    size: float  # How far the point is towards the limit, as a logarithm.
    distance: float
    se: float
    excess: float
    floor: float


def ruling(gaps: Sequence[Gap]) -> tuple[str, str]:
    """Return the verdict and its reason. The points come in order towards the limit."""
    last = gaps[-1]
    ends = f"{f'At {last.where}, the' if last.where else 'The'} distance is {last.distance:.2g}"
    floor = f"the noise floor of {last.floor:.2g}"
    if last.distance <= last.floor:
        if last.floor > COARSEST_FLOOR:
            return "inconclusive", f"{ends}, but {floor} hides much; use 200 replicates or more."
        return "matches", f"{ends}, under {floor}."
    trend = _trend(gaps)
    if trend == "falls":
        first = max(gaps, key=lambda gap: gap.distance)
        return (
            "matches",
            f"{ends}, and falls towards 0, from {first.distance:.2g} at {first.where}.",
        )
    if last.distance <= BEYOND_CHANCE * last.floor:
        return "inconclusive", f"{ends}, just above {floor}; use more replicates."
    if trend == "stays":
        return "miss", f"{ends}, and stays above {floor}."
    if trend == "alone":
        return "miss", f"{ends}, well above {floor}. For a law that holds in the limit, add a grid."
    advice = "extend the grid, or use more replicates"
    return "inconclusive", f"{ends}, above {floor}, and may fall to 0 or level off; {advice}."


def _trend(gaps: Sequence[Gap]) -> str:
    """Fit distance = rest + part * size^-power, and ask whether the rest can be 0 or must not be.

    A distance that falls to a positive limit is what a wrong variance gives, so falling is not
    enough.
    """
    if len({gap.size for gap in gaps}) < 2:
        return "alone"
    peak = max(range(len(gaps)), key=lambda index: gaps[index].distance)
    gaps = gaps[max(0, min(peak, len(gaps) - 3)) :][-_LAST:]
    distances, errors = np.array([(gap.distance - gap.excess, gap.se) for gap in gaps]).T
    back = gaps[-1].size - np.array([gap.size for gap in gaps])
    errors = np.hypot(errors, _SLACK * (1 + back) * abs(distances))

    def misfit(rests: Array, powers: Array) -> float:
        shapes = np.exp(np.minimum(np.outer(powers, back), 200)) / errors
        left = (distances - rests[:, None]) / errors
        along = np.maximum(left @ shapes.T, 0)
        return float(((left**2).sum(axis=1)[:, None] - along**2 / (shapes**2).sum(axis=1)).min())

    end, nothing = distances[-1], np.zeros(1)
    flat, creeping = misfit(nothing, nothing), misfit(nothing, _POWERS)
    vanishing = misfit(nothing, _POWERS[_POWERS >= _CLEAR_PACE])
    levelling = misfit(np.linspace(0.3, 1, 15) * end, _POWERS)
    if creeping + _RATHER > flat:
        return "stays" if flat + _RATHER < vanishing else "unclear"
    if levelling + _CLEARLY < creeping:
        return "stays"
    level = misfit(np.linspace(0.85, 1, 7) * end, _POWERS)
    is_falling = distances[0] > (2 if vanishing + _RATHER < level else 5) * end
    return "falls" if is_falling and vanishing < levelling + _RATHER / 2 else "unclear"
