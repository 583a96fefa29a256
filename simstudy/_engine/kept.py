"""The estimates of consecutive replicates, in the form that the store keeps."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy._core.findings import Failure
from simstudy._engine.layouts import SCALARS, Layout, size_of

# One estimate: a number of a type in `SCALARS`, or a pair of its layout and its numbers.
Flat = Any


def failed(failure: Failure) -> Flat:
    return Layout("failed", (failure.signature, failure.message, failure.traceback)), ()


@dataclass(frozen=True, eq=False)
class KeptEstimates:
    """`kinds` indexes `layouts`, with a row per replicate and a column per point of its curve."""

    start: int
    layouts: list[Layout]
    kinds: NDArray[np.int32]
    numbers: NDArray[np.float64]

    @classmethod
    def of(cls, start: int, estimates: list[Flat], curve_length: int) -> KeptEstimates:
        types = set(map(type, estimates))
        if len(types) == 1 and (layout := SCALARS.get(types.pop())):
            kinds = np.zeros((len(estimates) // curve_length, curve_length), np.int32)
            return cls(start, [layout], kinds, np.array(estimates, dtype=float))
        layouts: dict[Layout, int] = {}
        numbers: list[float] = []
        indexes, latest, index = [], None, 0
        for each in estimates:
            layout, own = (SCALARS[type(each)], (each,)) if type(each) in SCALARS else each
            if layout is not latest:  # Hashing one is slow.
                latest, index = layout, layouts.setdefault(layout, len(layouts))
            indexes.append(index)
            numbers += own
        kinds = np.array(indexes, np.int32).reshape(-1, curve_length)
        return cls(start, list(layouts), kinds, np.array(numbers, dtype=float))

    @classmethod
    def joined(cls, parts: Sequence[KeptEstimates]) -> KeptEstimates:
        """Each part must start where the one before it stops."""
        if len(parts) == 1:
            return parts[0]
        layouts: dict[Layout, int] = {}
        kinds = [
            np.array([layouts.setdefault(n, len(layouts)) for n in p.layouts], np.int32)[p.kinds]
            for p in parts
        ]
        numbers = np.concatenate([part.numbers for part in parts])
        return cls(parts[0].start, list(layouts), np.concatenate(kinds), numbers)

    @property
    def span(self) -> range:
        return range(self.start, self.start + len(self.kinds))

    @cached_property
    def _offsets(self) -> NDArray[np.int64]:
        """Where each estimate's numbers begin, and where the last one's end."""
        sizes = np.array([size_of(layout) for layout in self.layouts], np.int64)
        return np.concatenate([[0], np.cumsum(sizes[self.kinds.ravel()])])

    def part(self, start: int, stop: int) -> KeptEstimates:
        if (start, stop) == (self.start, self.span.stop):
            return self
        first, last, width = start - self.start, stop - self.start, self.kinds.shape[1]
        numbers = self.numbers[self._offsets[first * width] : self._offsets[last * width]]
        used, kinds = np.unique(self.kinds[first:last], return_inverse=True)
        layouts = [self.layouts[index] for index in used]
        return KeptEstimates(start, layouts, kinds.astype(np.int32).reshape(-1, width), numbers)

    def groups(self, position: int) -> Iterator[tuple[Layout, NDArray[np.intp], Any]]:
        """Yield each layout at one point of the curve, with its rows and a row of numbers each."""
        (count, width), column = self.kinds.shape, self.kinds[:, position]
        if len(self.layouts) == 1:
            shape = count, width, size_of(self.layouts[0])
            yield self.layouts[0], np.arange(count), self.numbers.reshape(shape)[:, position]
            return
        order = np.argsort(column, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(column[order])) + 1):
            layout = self.layouts[column[rows[0]]]
            places = self._offsets[rows * width + position, None] + np.arange(size_of(layout))
            yield layout, rows, self.numbers[places]
