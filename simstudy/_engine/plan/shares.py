"""One part's share of a study. Parts never meet, so each works it out from the config alone.

A fixed number of replicates is cut into stripes, of which every part takes its own at every grid
point. A risk whose further wishes depend on its stored losses goes whole to one part.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from simstudy._core.findings import Estimate
from simstudy._core.lists import grouped
from simstudy._core.study import Cell, Point, Settle, Study, Summary, extremeness
from simstudy._engine.plan.ledger import Ledger, StoredSample, give_up_after
from simstudy._engine.store.replicates import Store
from simstudy._engine.work import Losses, LossSample

Ranges = list[tuple[int, int]]

# With several stripes each, the parts also share evenly what is added to an earlier run.
_MOST_STRIPES = 8


def stripes_of(count: int, turn: int, parts: int, most: int = _MOST_STRIPES) -> Ranges:
    """Return the replicates of the part whose turn this is. No part has 2 more than another.

    >>> stripes_of(20, 1, 4, most=2)
    [(3, 6), (14, 16)]
    """
    width = math.ceil(count / (most * parts))
    rest = count % (width * parts)
    dealt = count - rest
    whole = [(start, start + width) for start in range(turn * width, dealt, width * parts)]
    last = dealt + rest * turn // parts, dealt + rest * (turn + 1) // parts
    return [(start, stop) for start, stop in (*whole, last) if start < stop]


def overlap(these: Iterable[tuple[int, int]], those: Ranges) -> Ranges:
    pairs = ((max(a, c), min(b, d)) for a, b in these for c, d in those)
    return [(start, stop) for start, stop in pairs if start < stop]


class Share:
    """`study` has the cells at which part `number` of `parts` has work. Parts count from 1."""

    def __init__(self, study: Study, number: int, parts: int) -> None:
        self._index, self._parts, self._settles = number - 1, parts, bool(study.settle)
        fits = grouped((_fit(cell), cell) for cell in study.cells)
        fixed = {key: cells for key, cells in fits.items() if all(map(self._is_fixed, cells))}
        self._stripes = dict(self._striped(fixed))
        # The one owner of a striped risk computes its bounds, and checks its shortcut.
        whole = [cell for cell in study.possible_cells if _fit(cell) not in fixed]
        owned = self._dealt(whole) | self._dealt(c for cells in fixed.values() for c in cells)
        self._owned = {_fit(cell) for cell in owned}
        cells = tuple(
            cell if cell in owned else replace(cell, bounds=())
            for cell in study.cells
            if cell in owned or _fit(cell) in fixed
        )
        settle = study.settle and Settle(
            tuple(cell for cell in study.settle.cells if cell in owned), study.settle.curves
        )
        curves = study.curves[self._index :: parts]
        self.study = replace(study, cells=cells, curves=curves, settle=settle)

    def stripes(self, sample: LossSample) -> Ranges | None:
        """Return this part's replicates of a sample, or None if it has them all."""
        key = sample.labels[0], sample.source.point
        if key in self._stripes and sample.source.phase != "main":
            return None if key in self._owned else []
        return self._stripes.get(key)

    def _is_fixed(self, cell: Cell) -> bool:
        """Whether all that the cell will ask for is known before any loss is."""
        is_counted = cell.simulate and cell.replicates.least == cell.replicates.most
        return is_counted and not (cell.competes or cell.solve or self._is_settled(cell))

    def _is_settled(self, cell: Cell) -> bool:
        return self._settles and bool(cell.theory.rate)

    def _striped(
        self, fits: dict[tuple[str, Point], list[Cell]]
    ) -> Iterator[tuple[tuple[str, Point], Ranges]]:
        turns = {point: turn for turn, point in enumerate({point: None for _, point in fits})}
        # A batched function computes whole blocks, so each cut wastes some.
        in_blocks = {
            c.grid_point for c, *_ in fits.values() if c.tunings.choices[0].call.is_batched
        }
        witnessed = set()
        for estimator, point in sorted(fits, key=lambda key: extremeness(key[1])):
            count = max(cell.replicates.most for cell in fits[estimator, point])
            turn = (self._index + turns[point]) % self._parts
            own = stripes_of(count, turn, self._parts, 1 if point in in_blocks else _MOST_STRIPES)
            # All parts compute one cheap replicate, by which a merge sees that they agree.
            if estimator not in witnessed and not (own and own[0][0] == 0):
                own.insert(0, (0, 1))
            witnessed.add(estimator)
            yield (estimator, point), own

    def _dealt(self, cells: Iterable[Cell]) -> set[Cell]:
        """Deal each estimator's points to and fro, from the largest, which may be the dearest."""
        hands: dict[str, dict[Hashable, list[Cell]]] = {}
        for cell in cells:
            has_steps = cell.tunings.choices[0].call.steps or cell.loss_call.steps
            hand = hands.setdefault("" if has_steps else cell.estimator, {})  # They share work.
            names = cell.theory.setting if self._is_settled(cell) else cell.grid_point
            place = Point({name: v for name, v in cell.grid_point.items() if name in names})
            hand.setdefault(place, []).append(cell)
        own, parts = set(), self._parts
        for position, hand in enumerate(hands.values()):
            first = position * max(parts, len(hands)) // len(hands)
            ranked = sorted(hand.values(), key=lambda unit: -extremeness(unit[-1].grid_point))
            for rank, unit in enumerate(ranked):
                lap, step = divmod(rank, parts)
                if (first + (parts - 1 - step if lap % 2 else step)) % parts == self._index:
                    own.update(unit)
        return own


def _fit(cell: Cell) -> tuple[str, Point]:
    return cell.estimator, cell.grid_point


class ShareLedger(Ledger):
    """Lacks nothing but a part's share. The risks of striped samples are good for nothing else."""

    def __init__(
        self,
        store: Store,
        share: Share,
        inherit: Callable[[LossSample, Ranges | None], object],
        *,
        retry_failed: bool,
    ) -> None:
        """`inherit` brings in what another store has of these ranges of a sample."""
        super().__init__(store, retry_failed=retry_failed)
        self._share, self._inherit = share, inherit
        self._striped: set[str] = set()
        self._has_succeeded: set[str] = set()

    def missing(self, sample: LossSample, count: int) -> Ranges:
        stripes = self._share.stripes(sample)
        if sample.key not in self._ranges:
            self._inherit(sample, stripes)
            self._ranges.pop(sample.kept, None)
        gaps = super().missing(sample, count)
        if stripes is None:
            return gaps
        self._striped.add(sample.key)
        is_in_doubt = stripes and self._may_be_given_up(sample)
        return overlap(gaps, [(0, give_up_after(sample)[1])] if is_in_doubt else stripes)

    def _may_be_given_up(self, sample: LossSample) -> bool:
        """Its very first replicates decide that, so a part that sees only failures runs those."""
        few, many = give_up_after(sample)
        if self._limit(sample, many + 1) <= many:
            return True
        if sample.key in self._has_succeeded or sample.key in self._alive:
            return False
        first = self.store.first_losses(sample.key, many)
        if not (np.isnan(first) | (first == sample.loss_of_a_failure)).all():
            self._has_succeeded.add(sample.key)
            return False
        return len(first) >= few

    def _risk(self, sample: StoredSample, count: int, summary: Summary) -> Estimate:
        risk = super()._risk(sample, count, summary)
        return replace(risk, replicates=count) if sample.key in self._striped else risk

    def remember(self, key: str, answer: object) -> None:
        """What a planner concludes from one share holds for this part alone."""
        self._answers[key] = answer

    def contrast(
        self,
        first: tuple[StoredSample, Estimate],
        second: tuple[StoredSample, Estimate],
        summary: Summary,
    ) -> Estimate:
        if self._striped.isdisjoint((first[0].key, second[0].key)):
            return super().contrast(first, second, summary)
        return Estimate(math.nan)

    def correlations(self, risks: Sequence[tuple[StoredSample, Summary, Estimate]]) -> Losses:
        if self._striped.isdisjoint(sample.key for sample, *_ in risks):
            return super().correlations(risks)
        return np.eye(len(risks))
