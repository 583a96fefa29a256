"""The worst theta for a tuning, and the tuning whose worst case is least."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

from simstudy._core.study import Choice, Space, show
from simstudy._engine.plan.ledger import together
from simstudy._engine.plan.race import Entrant, fails_too_often, race
from simstudy._engine.plan.refinement import COARSE, FINE, Refinement
from simstudy._engine.plan.routes import Routes
from simstudy._engine.plan.standings import Branch, Move, Pairing, Standings


@dataclass(frozen=True)
class Selection:
    """The chosen pair, and the evidence. A list is empty if there was nothing to choose."""

    theta: Choice
    tuning: Choice
    thetas: list[Entrant] = field(default_factory=list)
    tunings: list[Entrant] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class _Search:
    """A search that waits at its current move while risks are pending.

    Its moves follow from the stored losses alone, so a resumed run retraces them.
    """

    def __init__(
        self, routes: Routes, spaces: Sequence[Space], *, greatest: bool, polish: bool
    ) -> None:
        self.standings = Standings(routes, greatest=greatest)
        # Each tuning costs a search of its own, and its risk rarely has narrow dips.
        refinement = Refinement(self.standings, FINE if greatest else COARSE, polish=polish)
        self._moves = refinement.moves([branch for space in spaces for branch in _branches(space)])
        self._move: Move | None = next(self._moves)

    def finish(self, pairing: Pairing) -> Entrant:
        standings = self.standings
        while self._move:
            if new := [spot for spot in self._move.spots if standings.is_new(spot)]:
                standings.play(replace(self._move, spots=new), pairing)
            while stand_ins := standings.stand_ins():  # The leader failed late in its race.
                standings.play(Move(stand_ins), pairing)
            self._move = None if standings.is_hopeless else next(self._moves, None)
        return standings.entrants[standings.leader]

    def entrants(self) -> list[Entrant]:
        """Return the candidates block by block, and within a block in the order of their values."""
        tried = self.standings.entrants
        order = {branch: rank for rank, branch in enumerate(dict.fromkeys(b for b, _ in tried))}
        return [tried[spot] for spot in sorted(tried, key=lambda spot: (order[spot[0]], spot[1]))]

    def edges(self) -> Iterator[str]:
        """Yield each end of an interval that is as good as the leader, where the risk varies."""
        standings, leader = self.standings, self.standings.leader
        for axis, (name, between) in enumerate(leader[0].space.intervals.items()):
            line = standings.line(leader, axis)
            if not standings.is_hopeless and not all(
                standings.are_level(leader, spot) for spot in line
            ):
                for spot, end in ((line[0], between.low), (line[-1], between.high)):
                    if spot[1][axis] == end and standings.are_level(leader, spot):
                        yield f"{name}={show(end)}"


def _branches(space: Space) -> Iterator[Branch]:
    listed = {name: axis for name, axis in space.axes.items() if isinstance(axis, tuple)}
    for values in product(*listed.values()):
        yield Branch(space, dict(zip(listed, values, strict=True)))


def worst_theta(routes: Routes, tuning: Choice, *, polish: bool) -> Selection:
    """The polish takes a round per candidate, so only the final tuning gets it."""
    spaces, memo = routes.cell.thetas, routes.searches
    if len(spaces) == 1 and len(spaces[0].choices) == 1:
        return Selection(spaces[0].choices[0], tuning)
    polish = polish and any(len(space.intervals) > 1 for space in spaces)
    key = f"worst {polish} {tuning.label} {tuning.call.key}"
    if isinstance(memo.get(key), Selection):
        return memo[key]
    if any(space.intervals for space in spaces):
        if key not in memo:
            memo[key] = _Search(routes, spaces, greatest=True, polish=polish)
        search = memo[key]
        worst = search.finish(lambda thetas: [(theta, tuning) for theta in thetas])
        notes = [
            f"The worst case is on an interval's edge, at {edge}. Nothing beyond it was tried."
            for edge in search.edges()
        ]
        memo[key] = Selection(worst.theta, tuning, search.entrants(), notes=notes)
    else:
        pairs = [(theta, tuning) for space in spaces for theta in space.choices]
        worst, entrants = race(routes, pairs, greatest=True)
        memo[key] = Selection(worst.theta, tuning, entrants)
    return memo[key]


def select(routes: Routes) -> Selection:
    space, memo = routes.cell.tunings, routes.searches
    if len(space.choices) == 1:
        return worst_theta(routes, space.choices[0], polish=True)
    if "best" not in memo:
        memo["best"] = _Search(routes, [space], greatest=False, polish=True)
    search = memo["best"]
    best = search.finish(lambda tunings: together(lambda each: _pair(routes, each), tunings))
    chosen, tunings = worst_theta(routes, best.tuning, polish=True), search.entrants()
    notes = [
        f"The best tuning is on an interval's edge, at {edge}. A wider one may hold a better."
        for edge in search.edges()
    ]
    notes += _failure_notes(routes, tunings, best)
    memo.clear()
    return replace(chosen, tunings=tunings, notes=[*chosen.notes, *notes])


def _pair(routes: Routes, tuning: Choice) -> tuple[Choice, Choice] | Entrant:
    """Give a tuning its worst theta. One that fails at any theta has no worst-case risk."""
    worst = worst_theta(routes, tuning, polish=False)
    for entrant in worst.thetas:
        if fails_too_often(routes, entrant):
            return replace(entrant, risk=replace(entrant.risk, value=math.nan, se=math.nan))
    return worst.theta, tuning


def _failure_notes(routes: Routes, tunings: Sequence[Entrant], best: Entrant) -> list[str]:
    failed = [each for each in tunings if fails_too_often(routes, each)]
    if not failed:
        return []
    first = failed[0]
    assert first.sample
    failure, *_ = routes.ledger.store.failures(first.sample.key, first.risk.replicates)
    theta = f" at {first.theta.label}" if first.theta.label else ""
    finding = f"{len(failed)} of {len(tunings)} tunings failed and were left out"
    if fails_too_often(routes, best):
        finding = "No tuning is the best, as every one failed"
    return [f"{finding}, such as {first.tuning.label}{theta}: {failure.message}"]
