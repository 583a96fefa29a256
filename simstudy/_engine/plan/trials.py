"""The risks that a solver has seen, and what they say of the side that it is on."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from simstudy._core.findings import Estimate

Floats = NDArray[np.float64]

CLEAR = 3.0  # Standard errors from the target, at which a side counts as known.
CERTAIN = 5.0  # Those that an outcome needs if no interval comes with it.


class Trials:
    """Risks by their place on the interval's scale, in order. Those that failed are left out."""

    def __init__(self, risks: Mapping[float, Estimate], target: float) -> None:
        known = {place: risks[place] for place in sorted(risks) if not np.isnan(risks[place].value)}
        self.target, self.risks = target, list(known.values())
        self.places: Floats = np.array(list(known))
        self.gaps: Floats = np.array([risk.value - risk.excess - target for risk in self.risks])
        self.errors: Floats = np.array([risk.se for risk in self.risks])
        self.counts: Floats = np.array([max(r.replicates - r.failures, 1.0) for r in self.risks])
        self.is_share = 0 < target < 1 and all(risk.is_share for risk in self.risks)
        self.scores: Floats = np.array([self._score(risk) for risk in self.risks])

    def _score(self, risk: Estimate) -> float:
        """Return how many standard errors a risk lies above the target."""
        count, gap = risk.replicates - risk.failures, risk.value - risk.excess - self.target
        if not risk.replicates:
            return math.copysign(1e6, gap)
        if risk.is_share and 0 < self.target < 1:
            sides = (risk.value, self.target), (1 - risk.value, 1 - self.target)
            divergence = sum(seen * math.log(seen / true) for seen, true in sides if seen)
            return math.copysign(math.sqrt(2 * count * max(divergence, 0)), gap)
        if math.isnan(risk.se) or not gap:
            return 0.0
        if (value := self.target + gap) > 0 < self.target:  # Its logarithm is less skewed.
            gap = value * math.log(value / self.target)
        # A few losses may miss a rare large one, so they prove no more than their signs would.
        most = math.sqrt(2 * math.log(2) * count)
        return math.copysign(min(abs(gap) / risk.se if risk.se else most, most), gap)

    def witnesses(self) -> list[int]:
        """Return the clearest trial of each stretch that is clearly on one side."""
        found: list[int] = []
        for index in np.flatnonzero(abs(self.scores) >= CLEAR).tolist():
            if not found or self.scores[index] * self.scores[found[-1]] < 0:
                found.append(index)
            elif abs(self.scores[index]) > abs(self.scores[found[-1]]):
                found[-1] = index
        return found

    def bracket(self, direction: int) -> tuple[int, int] | None:
        """Return the last trial that is clearly before the crossing, and the first clearly past.

        Neighbours count together: if the risk is before the target somewhere among them, it is at
        the first of them.
        """
        counts = np.r_[0, self.counts.cumsum()]
        sums = np.r_[0, (direction * self.scores * np.sqrt(self.counts)).cumsum()]
        first, last = np.triu_indices(len(self.places))
        pooled = (sums[last + 1] - sums[first]) / np.sqrt(counts[last + 1] - counts[first])
        before, past = first[pooled <= -CLEAR], last[pooled >= CLEAR]
        return (int(before.max()), int(past.min())) if before.size and past.size else None

    def monotone_root(self, before: int, past: int, direction: int) -> float:
        """Return where the best monotone fit crosses the target, between these two trials."""
        sums = (direction * self.gaps * self.counts)[before:past].cumsum()
        index = before + int(sums.argmin())
        (start, stop), gaps = self.places[index : index + 2], abs(self.gaps[index : index + 2])
        return float(start + (stop - start) * (gaps[0] / gaps.sum() if gaps.any() else 0.5))

    def variance(self, weights: Floats) -> float:
        """Return the variance of one loss near the target, pooled over the trials with weight."""
        if self.is_share:
            return self.target * (1 - self.target)
        own = self.errors**2 * self.counts
        weights = np.where(np.isnan(own), 0, weights * self.counts)
        return float(np.nan_to_num(own) @ weights / weights.sum()) if weights.any() else math.nan

    @cached_property
    def room(self) -> float:
        """How far the risk can move from the target before it must bend."""
        seen = 1.5 * min(abs(self.gaps.min()), abs(self.gaps.max()))
        if self.is_share:
            return min(seen, self.target, 1 - self.target)
        is_positive = self.target > 0 and (self.gaps >= -self.target).all()
        return min(seen, self.target) if is_positive else seen
