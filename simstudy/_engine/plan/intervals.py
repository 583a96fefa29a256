"""Where in an interval a search looks: even points, and ladders that close in on special ones."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

from simstudy._core.declare import Between

_DIGITS = 6  # Of the distance to the nearest end, or to 0.
_LABEL_DIGITS = 10  # A label shows no more, and must give its value back.
_DEEPEST = 1e-15  # Of the width.


@dataclass(frozen=True)
class Fineness:
    """A scan has `steps` even steps, and ladders whose rungs each lie `ratio` times closer."""

    steps: int
    ratio: float
    rungs_to_zero: int
    rungs_to_end: int


class Interval:
    """A `Between`, with positions that run from 0 to 1 on its own scale."""

    def __init__(self, between: Between) -> None:
        self.low, self.high = between.low, between.high
        self.whole, self.log = between.whole, between.log
        self._ends = [math.log(end) if self.log else end for end in (self.low, self.high)]
        self.anchors = sorted({self.low, self.high} | ({0} if self.low < 0 < self.high else set()))

    def position(self, value: float) -> float:
        low, high = self._ends
        return ((math.log(value) if self.log else value) - low) / (high - low or 1)

    def value(self, position: float) -> float:
        if not 0 < position < 1:
            return self.low if position <= 0 else self.high
        low, high = self._ends
        scaled = low + position * (high - low)
        return self._rounded(math.exp(scaled) if self.log else scaled)

    def scan(self, fineness: Fineness) -> list[float]:
        steps, width = fineness.steps, self.high - self.low
        if self.whole and width <= 2 * steps:
            return list(range(int(self.low), int(self.high) + 1))
        values = {*self.anchors}
        if self.log:  # Aim at a point per factor of 2 in a fine scan, and add a few even ones.
            doublings = math.log2(self.high / self.low)
            values.update(self._even(self.low, self.high, steps // 4))
            steps = round(steps * min(3, max(1, doublings / 12)))
        values.update(self.value(step / steps) for step in range(1, steps))
        for anchor in self.anchors:
            rungs = fineness.rungs_to_end if anchor else fineness.rungs_to_zero
            here = self.position(anchor)
            for side in (-1, 1):
                start = self.value(here + side / steps) if anchor else side * width / steps
                values.update(self.ladder(anchor, start, fineness.ratio, rungs))
        return sorted(value for value in values if self.low <= value <= self.high)

    def ladder(self, anchor: float, start: float, ratio: float, rungs: int) -> list[float]:
        """Return log-spaced values from `start` towards `anchor`, without either."""
        offsets = ((start - anchor) / ratio**rung for rung in range(1, rungs + 1))
        least = _DEEPEST * (self.high - self.low) * (not self.log)
        values = (anchor + offset for offset in offsets if abs(offset) > least)
        return self._inside(values, *sorted((anchor, start)))

    def split(self, low: float, high: float, parts: int) -> list[float]:
        """Return the values that cut a gap into equal parts: none, once it cannot be cut."""
        if not self.log:
            return self._even(low, high, parts)
        values = (low * (high / low) ** (part / parts) for part in range(1, parts))
        return self._inside(values, low, high)

    def _even(self, low: float, high: float, parts: int) -> list[float]:
        values = (low + (high - low) * part / parts for part in range(1, parts))
        return self._inside(values, low, high)

    def _inside(self, values: Iterable[float], low: float, high: float) -> list[float]:
        return sorted({value for value in map(self._rounded, values) if low < value < high})

    def _rounded(self, value: float) -> float:
        distance = min(abs(value - anchor) for anchor in [0, *self.anchors])
        if distance <= _DEEPEST * (self.high - self.low) * (not self.log):
            return min(self.anchors, key=lambda anchor: abs(value - anchor))
        places = min(_DIGITS - _magnitude(distance), _LABEL_DIGITS - _magnitude(value))
        value = round(round(value, min(places, 0))) if self.whole else round(value, places)
        return min(max(value, self.low), self.high)


def _magnitude(value: float) -> int:
    """Return the number of digits before the decimal point."""
    return math.floor(math.log10(abs(value))) + 1
