"""Where the risk's tangent meets the target, from the trials near it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from simstudy._engine.plan.trials import Trials

_NORMAL_95 = 1.959964
_FURTHEST = 1.5  # Of the trials that count, in units of the straight stretch.
_STEEP_ENOUGH = 2.5  # Standard errors of the slope.
_MISFIT = 2.33  # The 99% point of a normal score.
_STEPS = 8


@dataclass(frozen=True)
class Tangent:
    root: float
    se: float
    low: float  # Fieller's 95% interval.
    high: float
    slope: float
    reach: float  # How far from the root the risk is about straight.
    weight: float  # The replicates that it rests on, in effect.
    centre: float  # Of those replicates.
    misfit: float  # As a normal score.


def tangent_of(trials: Trials, root: float, slope: float, straight: float) -> Tangent | None:
    """Improve a guess of the root and the slope. None if the trials show no clear slope there.

    The risk is taken to bend within `straight` of the root, or sooner where it runs out of room.
    The bend is unknown, so it counts as noise that grows with the distance: far trials lose their
    weight, and the interval allows for what is left. A line that still misfits is shortened.
    """
    found, shortening = None, 1.0
    for _ in range(_STEPS):
        reach = shortening * min(straight, 2 * trials.room / abs(slope))
        if (
            not reach
            or (found := _fit(trials, root, slope, reach)) is None
            or found.slope * slope <= 0
        ):
            return None
        has_settled = abs(found.root - root) < found.se / 4 and 0.8 < found.slope / slope < 1.25
        if has_settled and found.misfit <= _MISFIT:
            break
        shortening /= 2 if has_settled else 1
        root, slope = found.root, found.slope
    return found if found and math.isfinite(found.high) and found.misfit <= _MISFIT else None


def _fit(trials: Trials, root: float, slope: float, reach: float) -> Tangent | None:
    """Generalised least squares, with the places in units of `reach` from the guess."""
    shifts = (trials.places - root) / reach
    is_astray = abs(trials.gaps) - trials.errors > 2 * _FURTHEST * trials.room
    near = (abs(shifts) < _FURTHEST) & ~is_astray
    variance = trials.variance(near / (1e-2 + shifts**2))
    if near.sum() < 2 or not variance > 0:
        return None
    x, gaps, counts = shifts[near], trials.gaps[near], trials.counts[near]
    rise = slope * reach
    noise = np.diag(variance / counts + (rise * x**3) ** 2) + rise**2 * np.outer(x**2, x**2)
    design = np.c_[np.ones_like(x), x]
    try:
        weighted = np.linalg.solve(noise, np.c_[design, gaps])
        covariance = np.linalg.inv(design.T @ weighted[:, :2])
    except np.linalg.LinAlgError:
        return None
    level, rise = line = covariance @ design.T @ weighted[:, 2]
    if not rise:
        return None
    at = -level / rise
    (v_level, v_both), (_, v_rise) = covariance
    # The trials follow the estimate, so the slope's error multiplies that of the level.
    v_level += (v_level - v_both**2 / v_rise) * min(3 * v_rise / rise**2, 0.4)
    se = math.sqrt(max(v_level + 2 * at * v_both + at**2 * v_rise, 0)) / abs(rise)
    low, high = -math.inf, math.inf
    if rise**2 > _STEEP_ENOUGH**2 * v_rise:
        square = _NORMAL_95**2
        a, b = rise**2 - square * v_rise, level * rise - square * v_both
        half = math.sqrt(max(b**2 - a * (level**2 - square * v_level), 0)) / a
        low, high = -b / a - half, -b / a + half
    residual = float((gaps - design @ line) @ (weighted[:, 2] - weighted[:, :2] @ line))
    return Tangent(
        root=root + at * reach,
        se=se * reach,
        low=root + low * reach,
        high=root + high * reach,
        slope=rise / reach,
        reach=reach,
        weight=variance / (v_level - v_both**2 / v_rise),
        centre=root - v_both / v_rise * reach,
        misfit=_normal_score(residual, len(x) - 2),
    )


def _normal_score(chi_square: float, df: int) -> float:
    """The approximation of Wilson and Hilferty."""
    if df < 1:
        return 0.0
    return (max(chi_square / df, 0) ** (1 / 3) - 1 + 2 / (9 * df)) / math.sqrt(2 / (9 * df))
