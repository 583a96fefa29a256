"""Which candidates to try next: a scan, then finer points around each peak that could still win.

Each strategy is a generator. It yields a move, and finds the result in the standings.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, product, zip_longest

from simstudy._core.errors import StudyError
from simstudy._core.study import Space
from simstudy._engine.plan.intervals import Fineness, Interval
from simstudy._engine.plan.standings import LEVEL, Branch, Move, Moves, Spot, Standings

FINE = Fineness(steps=16, ratio=3, rungs_to_zero=6, rungs_to_end=2)
COARSE = Fineness(steps=8, ratio=5, rungs_to_zero=3, rungs_to_end=1)
_GRIDS = {2: Fineness(6, 8, 2, 0), 3: Fineness(4, 16, 1, 0)}  # By the number of intervals.

MAX_SCAN = 100_000

_MOST_BRANCHES = 8  # That are refined after the scan.
_MOST_PEAKS = 3  # On a line, and as starts on a grid.
_MOST_ZOOMS = 16
_MOST_SWEEPS = 4
_OPEN_MINDED = 2  # So many zooms also look at lower peaks and at the steepest gap.
_PARTS = 3
_COVER = 1.5  # Ties settle a gap if they span this multiple of it, or later this fraction.
_JUMP = 0.1  # Of the leader's risk.
_SIMPLEX_TRIES = 50  # Per interval.


class Refinement:
    def __init__(self, standings: Standings, fineness: Fineness, *, polish: bool) -> None:
        self._standings, self._fineness, self._polish = standings, fineness, polish

    def moves(self, branches: Sequence[Branch]) -> Moves:
        standings = self._standings
        by_space = {space: self._grid(space) for space in {branch.space for branch in branches}}
        grids = {branch: by_space[branch.space] for branch in branches}
        if (count := sum(math.prod(map(len, grid)) for grid in grids.values())) > MAX_SCAN:
            raise StudyError(
                branches[0].space.choices[0].call.place,
                f"scanning the intervals at each listed value takes {count:,} candidates, over the "
                f"limit of {MAX_SCAN:,}. List fewer values, or make a list an interval.",
            )
        spots = {b: [(b, values) for values in product(*grid)] for b, grid in grids.items()}
        yield Move([spot for group in spots.values() for spot in group])
        if standings.is_hopeless:
            return
        ranked = sorted(
            (branch for branch in branches if branch.space.intervals),
            key=lambda branch: min(map(standings.deficit, spots[branch])),
        )
        lines = []
        for branch in ranked[:_MOST_BRANCHES]:
            if len(grids[branch]) == 1:
                lines.append(self._zoom(spots[branch][0], 0))
            else:
                lines += map(self._sweep, self._peaks_of_grid(branch, grids[branch]))
        yield from _merged(lines)
        if self._polish and len(standings.leader[1]) > 1:
            yield from self._simplex()

    def _grid(self, space: Space) -> list[list[float]]:
        intervals = _intervals(space)
        return [each.scan(_GRIDS.get(len(intervals), self._fineness)) for each in intervals]

    def _peaks_of_grid(self, branch: Branch, grid: list[list[float]]) -> list[Spot]:
        """Return the best candidates that are behind none of their neighbours."""
        spots = {
            index: (branch, tuple(axis[i] for axis, i in zip(grid, index, strict=True)))
            for index in product(*(range(len(axis)) for axis in grid))
        }
        order = sorted(spots, key=lambda index: self._standings.deficit(spots[index]))
        peaks: list[Spot] = []
        better: set[tuple[int, ...]] = set()
        for index in order:
            if better.isdisjoint(product(*((i - 1, i, i + 1) for i in index))):
                peaks.append(spots[index])
            better.add(index)
        return peaks[:_MOST_PEAKS]

    def _sweep(self, spot: Spot) -> Moves:
        """Search the whole line along each axis in turn, for as long as that gains."""
        standings, intervals = self._standings, _intervals(spot[0].space)
        settled = 0
        for turn in range(_MOST_SWEEPS * len(intervals)):
            axis = turn % len(intervals)
            yield Move(
                [_moved(spot, axis, value) for value in intervals[axis].scan(self._fineness)]
            )
            yield from self._zoom(spot, axis)
            before, spot = spot, min(standings.line(spot, axis), key=standings.deficit)
            settled = settled + 1 if standings.are_level(spot, before) else 1
            outrun = spot != standings.leader and turn + 1 >= len(intervals)
            if settled == len(intervals) or (
                outrun and standings.deficit(spot) > _JUMP * standings.scale
            ):
                return

    def _zoom(self, spot: Spot, axis: int) -> Moves:
        interval = _intervals(spot[0].space)[axis]
        for zoom in range(_MOST_ZOOMS):
            line = _Line(self._standings, self._standings.line(spot, axis), axis, interval)
            spots = [_moved(spot, axis, value) for value in line.wanted(zoom < _OPEN_MINDED)]
            if not spots:
                return
            yield Move(spots)

    def _simplex(self) -> Moves:
        """Follow a ridge that runs across the axes, by Nelder and Mead's method.

        SciPy's loop cannot wait for a risk, so it starts over whenever one more is known.
        """
        import numpy as np
        from scipy.optimize import minimize

        standings, start = self._standings, self._standings.leader
        intervals = _intervals(start[0].space)
        deficits: dict[Spot, float] = {}

        def deficit(positions: Sequence[float]) -> float:
            # Mirroring at the ends keeps the simplex from collapsing onto them.
            mirrored = [abs((float(position) + 1) % 2 - 1) for position in positions]
            spot = start[0], tuple(map(Interval.value, intervals, mirrored))
            if spot not in standings.entrants:
                raise _Untried(spot)
            if spot not in deficits:
                deficits[spot] = min(standings.lead(start, spot), 1e300)
            return deficits[spot]

        origin = np.array(list(map(Interval.position, intervals, start[1])))
        inwards = np.diag(np.where(origin < 0.5, 0.05, -0.05))
        options = {
            "initial_simplex": np.vstack([origin, origin + inwards]),
            "maxfev": _SIMPLEX_TRIES * len(intervals),
            "fatol": LEVEL * standings.scale,
            "xatol": math.inf,  # Along a flat direction the simplex need never shrink.
        }
        while True:
            try:
                minimize(deficit, origin, method="Nelder-Mead", options=options)
                break
            except _Untried as untried:
                yield Move(untried.args, raced=False)
        yield Move([min(deficits, key=deficits.__getitem__)])
        if not standings.are_level(standings.leader, start):
            yield from self._sweep(standings.leader)


class _Untried(Exception):
    pass


class _Line:
    """The tried candidates along one axis, and the gaps between them that deserve more."""

    def __init__(
        self, standings: Standings, spots: list[Spot], axis: int, interval: Interval
    ) -> None:
        self._standings, self._spots, self._interval = standings, spots, interval
        self._values = [spot[1][axis] for spot in spots]
        self._deficits = [standings.deficit(spot) for spot in spots]

    def wanted(self, open_minded: bool) -> list[float]:
        gaps = set(self._gaps_at_peaks(open_minded))
        values = []
        rises = [abs(after - before) for before, after in pairwise(self._deficits)]
        steep = [gap for gap, rise in enumerate(rises) if self._is_jump(gap, rise)]
        if open_minded and steep:  # A narrow peak often stands at the top of a cliff.
            gaps.add(min(steep, key=lambda gap: min(self._deficits[gap : gap + 2])))
        for gap in steep:  # The ladder has not yet reached the scale on which the risk changes.
            ends = self._values[gap : gap + 2]
            if 0 in ends and not self._interval.whole:
                values += self._interval.ladder(0, sum(ends), FINE.ratio, FINE.rungs_to_zero)
        for gap in sorted(gaps):
            values += self._interval.split(self._values[gap], self._values[gap + 1], _PARTS)
        return values

    def _is_jump(self, gap: int, rise: float) -> bool:
        is_large = _JUMP * self._standings.scale < rise < math.inf
        return is_large and self._standings.differ(*self._spots[gap : gap + 2])

    def _gaps_at_peaks(self, open_minded: bool) -> Iterator[int]:
        deficits = self._deficits
        padded = [math.inf, *deficits, math.inf]
        peaks = [i for i, own in enumerate(deficits) if padded[i] > own <= padded[i + 2]]
        for rank, peak in enumerate(sorted(peaks, key=deficits.__getitem__)[:_MOST_PEAKS]):
            first, last = self._end_of_ties(peak, -1), self._end_of_ties(peak, 1)
            drop = max(deficits[max(first - 1, 0) : last + 2]) - deficits[peak]
            # Between its neighbours, a concave risk rises by no more than it drops to them.
            could_win = deficits[peak] <= drop * (4 if open_minded else 1)
            # Off the leader's line, a gain along this axis may pay along the next.
            leads_on = rank == 0 and len(self._spots[0][1]) > 1 and open_minded
            if could_win or leads_on:
                yield from self._unsettled(first, last, open_minded)

    def _end_of_ties(self, peak: int, side: int) -> int:
        """Return the last of the candidates on one side that are all level with the peak."""
        spots, end = self._spots, peak
        while 0 <= end + side < len(spots) and self._standings.are_level(
            spots[peak], spots[end + side]
        ):
            end += side
        return end

    def _unsettled(self, first: int, last: int, open_minded: bool) -> Iterator[int]:
        """Yield the gaps in and beside a run of ties that may still hide a higher risk.

        Two candidates also tie when a peak lies between them, or when they nearly coincide. So a
        gap is settled only by ties that cover about as much ground outside it.
        """
        places = list(map(self._interval.position, self._values))
        for gap in range(max(first - 1, 0), min(last + 1, len(places) - 1)):
            width, is_inside = places[gap + 1] - places[gap], first <= gap < last
            covered = places[last] - places[first] - width * is_inside
            if covered < width * (_COVER if open_minded else 1 / _COVER):
                yield gap


def _intervals(space: Space) -> list[Interval]:
    return [Interval(between) for between in space.intervals.values()]


def _moved(spot: Spot, axis: int, value: float) -> Spot:
    branch, values = spot
    return branch, (*values[:axis], value, *values[axis + 1 :])


def _merged(lines: Iterable[Moves]) -> Moves:
    """Advance several lines side by side, so that they share their rounds."""
    for moves in zip_longest(*lines):
        yield Move([spot for move in moves if move for spot in move.spots])
