"""The candidates that one search has tried so far, and how they stand against its leader."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from simstudy._core.study import Choice, Space
from simstudy._engine.plan.race import (
    Entrant,
    differ,
    enter,
    is_enough,
    on_shared_replicates,
    race,
    standing,
)
from simstudy._engine.plan.routes import Routes

LEVEL = 1e-3  # Risks this close, relative to the leader's, are not worth telling apart.


@dataclass(frozen=True, eq=False)
class Branch:
    """A block at one combination of its listed values. Its intervals are still open."""

    space: Space
    listed: Mapping[str, Any]

    def choice(self, values: tuple[float, ...]) -> Choice:
        known = dict(self.listed) | dict(zip(self.space.intervals, values, strict=True))
        return self.space.at({name: known[name] for name in self.space.axes})


Spot = tuple[Branch, tuple[float, ...]]

# Completes candidates to (theta, tuning) pairs, or to a failed entrant. It may raise `Pending`.
Pairing = Callable[[Sequence[Choice]], Sequence[tuple[Choice, Choice] | Entrant]]


@dataclass(frozen=True)
class Move:
    """Candidates to try in one go. If not `raced`, they only run up to the pilot's first cut."""

    spots: Sequence[Spot]
    raced: bool = True


Moves = Iterator[Move]


class Standings:
    def __init__(self, routes: Routes, *, greatest: bool) -> None:
        self.entrants: dict[Spot, Entrant] = {}
        self.leader: Spot
        self._routes, self._greatest = routes, greatest
        self._choices: dict[Spot, Choice] = {}
        self._raced: set[Spot] = set()
        self._deficits: dict[Spot, float] = {}

    def is_new(self, spot: Spot) -> bool:
        return spot not in self._raced

    def play(self, move: Move, pairing: Pairing) -> None:
        """Try a move's candidates against the leader. `Pending` leaves the standings unchanged."""
        defender = [self.leader] if self.entrants and not self.is_hopeless else []
        spots = list(dict.fromkeys([*defender, *move.spots]))
        for spot in spots:
            if spot not in self._choices:
                self._choices[spot] = spot[0].choice(spot[1])
        paired = dict(zip(spots, pairing([self._choices[spot] for spot in spots]), strict=True))
        found = {spot: each for spot, each in paired.items() if isinstance(each, Entrant)}
        pairs = {spot: each for spot, each in paired.items() if isinstance(each, tuple)}
        leader = spots[0]
        if pairs and move.raced:
            winner, entrants = race(self._routes, list(pairs.values()), greatest=self._greatest)
            leader = list(pairs)[entrants.index(winner)]
        else:
            entrants = enter(self._routes, list(pairs.values()))
        for spot, entrant in (found | dict(zip(pairs, entrants, strict=True))).items():
            earlier = self.entrants.get(spot, entrant)
            self.entrants[spot] = max(entrant, earlier, key=lambda each: each.risk.replicates)
        if move.raced:
            self._raced.update(spots)
        self.leader = leader
        self._deficits.clear()

    @property
    def is_hopeless(self) -> bool:
        """Whether the leader fails, so that there is nothing to refine."""
        return self._fails(self.leader)

    def stand_ins(self) -> list[Spot]:
        """Return the tunings that have not failed, if the leader has."""
        if self._greatest or not self.entrants or not self.is_hopeless:
            return []
        return [spot for spot in self.entrants if not self._fails(spot)]

    def _fails(self, spot: Spot) -> bool:
        return math.isinf(standing(self._routes, self.entrants[spot], self._greatest))

    @property
    def scale(self) -> float:
        return abs(self.entrants[self.leader].risk.value)

    def deficit(self, spot: Spot) -> float:
        """Return how far a candidate lies behind the leader. The leader alone has 0."""
        if spot not in self._deficits:
            behind = max(self.lead(self.leader, spot), math.ulp(0))
            self._deficits[spot] = 0.0 if spot == self.leader else behind
        return self._deficits[spot]

    def lead(self, spot: Spot, other: Spot) -> float:
        """Return how far one candidate is ahead of another, on the replicates that they share."""
        if self._fails(spot) or self._fails(other):
            return math.inf if self._fails(other) else -math.inf
        pair = self.entrants[spot], self.entrants[other]
        risks = on_shared_replicates(self._routes, *pair)
        first, second = (
            standing(self._routes, replace(each, risk=risk), self._greatest)
            for each, risk in zip(pair, risks, strict=True)
        )
        return first - second

    def are_level(self, spot: Spot, other: Spot) -> bool:
        """Tell whether two risks are too close to matter, or for the whole pilot to tell apart."""
        gap = abs(self.lead(spot, other))
        if not LEVEL * self.scale < gap < math.inf:
            return gap < math.inf
        # One that an earlier leader put out has had too few replicates to count as a tie.
        finished = all(
            not each.sample
            or is_enough(each.risk, self._routes.cell.replicates, each.risk.replicates)
            for each in (self.entrants[spot], self.entrants[other])
        )
        return finished and not self.differ(spot, other)

    def differ(self, spot: Spot, other: Spot) -> bool:
        return differ(self._routes, self.entrants[spot], self.entrants[other])

    def line(self, spot: Spot, axis: int) -> list[Spot]:
        """Return the tried candidates that differ from `spot` along one axis only, in its order."""
        branch, values = spot
        rest = values[:axis], values[axis + 1 :]
        spots = [
            s for s in self.entrants if s[0] is branch and (s[1][:axis], s[1][axis + 1 :]) == rest
        ]
        return sorted(spots, key=lambda each: each[1][axis])
