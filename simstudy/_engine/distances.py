"""The Kolmogorov distance of losses from a law, and how large chance alone makes it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from simstudy._core.findings import Agreement
from simstudy._core.study import Law

Floats = NDArray[np.float64]

_ROUNDING = 2.0**-44  # Losses this close to an atom, relative to it, are on it.
_NEAR_ZERO = 1e-9  # The same for an atom at 0, relative to the losses' mean size.
_LEVELS = (np.arange(1000) + 0.5) / 1000
_SAMPLES = 4000
_EXCESS = 0.35  # What noise adds to a distance that is as large as the floor, as a share of it.


@dataclass(frozen=True)
class Distance:
    value: float
    se: float
    excess: float  # About how much noise has added to it.
    at: float  # The losses' distribution function is furthest from the law's here.
    is_above: bool


def distance_of(losses: Floats, law: Law) -> Distance:
    """Ties and atoms need no care of their own, as each side of a jump meets the law's own side."""
    ordered = np.sort(losses)
    if np.subtract(*_both_sides(law, np.zeros(1))).any():
        ordered[abs(ordered) < _NEAR_ZERO * abs(ordered).mean()] = 0
    count, (before, after) = len(ordered), _both_sides(law, ordered)
    above, below = np.arange(1, count + 1) / count - after, before - np.arange(count) / count
    is_above = bool(above.max() >= below.max())
    index = int((above if is_above else below).argmax())
    value, share = float(max(above[index], below[index])), (index + is_above) / count
    # The largest of many noisy gaps errs upwards, by less the more one of them stands out.
    floor = 1.36 / math.sqrt(count)
    excess = _EXCESS * floor * (floor / max(value, floor)) ** (1 / 3)
    se = math.hypot(math.sqrt(share * (1 - share) / count), excess)
    at = ordered[index] if is_above else np.nextafter(ordered[index], -np.inf)
    return Distance(value, se, excess, float(at), is_above)


def _both_sides(law: Law, points: Floats) -> tuple[Floats, Floats]:
    """Return P(X < x) and P(X <= x)."""
    margin = np.maximum(_ROUNDING * abs(points), 1e-300)
    return law.cdf(points - margin), law.cdf(points + margin)


def noise_floor(law: Law, count: int) -> float:
    """Return the 95% point of the distance of `count` draws from the law itself."""
    before, after = _both_sides(law, law.quantile(_LEVELS))
    has_atoms = (after - before).max() > 2 / len(_LEVELS)
    return _floor(tuple(np.unique([0, *before, *after, 1])) if has_atoms else (), count)


@lru_cache(maxsize=256)
def _floor(levels: tuple[float, ...], count: int) -> float:
    """A law with atoms reaches only some levels, and there the distance is simulated."""
    if not levels:
        from scipy.stats import kstwo

        return float(kstwo.ppf(0.95, count))
    counts = np.random.default_rng(0).multinomial(count, np.diff(levels), _SAMPLES)
    distances = abs(counts.cumsum(axis=1) / count - levels[1:]).max(axis=1)
    return float(np.quantile(distances, 0.95, method="higher")) + _ROUNDING


def agreement_of(losses: Floats, law: Law) -> Agreement | None:
    """Failed replicates are left out. The quantiles reach as far into the tails as is reliable."""
    if not (losses := losses[~np.isnan(losses)]).size:
        return None
    tail = np.geomspace(min(max(5 / len(losses), 1e-3), 0.02), 0.02, 6, endpoint=False)
    levels = np.unique([*tail, *np.linspace(0.02, 0.98, 49), *(1 - tail)])
    seen, distance = np.quantile(losses, levels, method="inverted_cdf"), distance_of(losses, law)
    quantiles = np.asarray(law.quantile(levels), dtype=float).tolist(), seen.tolist()
    floor = noise_floor(law, len(losses))
    return Agreement(distance.value, distance.se, distance.excess, floor, *quantiles)
