"""Choosing the worst or the best of several risks, and when a risk is precise enough."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from simstudy._core.findings import Estimate
from simstudy._core.study import Choice, Replicates
from simstudy._engine.plan.ledger import together
from simstudy._engine.plan.routes import Routes
from simstudy._engine.summaries import MIN_GROUPS
from simstudy._engine.work import LossSample

FIRST_CUT = 500  # Dropping candidates sooner loses a worst case that rests on rare events.
BEHIND = 3  # Paired standard errors.


@dataclass(frozen=True, eq=False)
class Entrant:
    """A theta and a tuning, with their exact risk or their risk in the pilot."""

    theta: Choice
    tuning: Choice
    risk: Estimate
    sample: LossSample | None = None


def race(
    routes: Routes, pairs: Sequence[tuple[Choice, Choice]], *, greatest: bool
) -> tuple[Entrant, list[Entrant]]:
    """Return the winner among (theta, tuning) pairs, and all of them in their order.

    Those without an exact risk run on the pilot's common random numbers, for up to as many
    replicates as the run.
    """
    replicates = routes.cell.replicates
    entrants = enter(routes, pairs)
    alive = list(range(len(pairs)))
    count = max(entrant.risk.replicates for entrant in entrants)
    while True:
        leader = entrants[max(alive, key=lambda index: standing(routes, entrants[index], greatest))]
        if not count or is_enough(leader.risk, replicates, count):
            return leader, entrants
        alive = [i for i in alive if not _is_out(routes, leader, entrants[i], greatest)]
        running = {index: sample for index in alive if (sample := entrants[index].sample)}
        if not running or len({running[i].key if i in running else i for i in alive}) == 1:
            return leader, entrants
        count = min(2 * count, replicates.most)
        risks = routes.ledger.risks(list(running.values()), count, routes.cell.summary)
        for index, risk in zip(running, risks, strict=True):
            entrants[index] = replace(entrants[index], risk=risk)


def enter(routes: Routes, pairs: Sequence[tuple[Choice, Choice]]) -> list[Entrant]:
    """Return the pairs with their exact risks, or with the pilot's risks at the first cut."""

    def one(pair: tuple[Choice, Choice]) -> Entrant:
        if exact := routes.exact(*pair):
            return Entrant(*pair, exact)
        return Entrant(*pair, Estimate(math.nan), routes.sample(*pair, "pilot"))

    entrants = together(one, pairs)
    samples = [entrant.sample for entrant in entrants if entrant.sample]
    # Where replicates share a draw, a standard error needs enough of those draws as well.
    count = max([FIRST_CUT, *(MIN_GROUPS * sample.group for sample in samples)])
    count = min(count, routes.cell.replicates.most)
    risks = iter(routes.ledger.risks(samples, count, routes.cell.summary))
    return [replace(each, risk=next(risks)) if each.sample else each for each in entrants]


def standing(routes: Routes, entrant: Entrant, greatest: bool) -> float:
    """A theta that always fails comes first, and a tuning that fails too often comes last."""
    badness = routes.cell.badness(entrant.risk.value)
    if greatest:
        return math.inf if math.isnan(badness) else badness
    return -math.inf if math.isnan(badness) or fails_too_often(routes, entrant) else -badness


def fails_too_often(routes: Routes, entrant: Entrant) -> bool:
    return routes.cell.fails_too_often(entrant.risk.failures, entrant.risk.replicates)


def _is_out(routes: Routes, leader: Entrant, other: Entrant, greatest: bool) -> bool:
    if other is leader:
        return False
    return math.isinf(standing(routes, other, greatest)) or differ(routes, leader, other)


def on_shared_replicates(routes: Routes, one: Entrant, other: Entrant) -> list[Estimate]:
    """Return both risks from the replicates that both have, as only those share their noise."""
    if not (one.sample and other.sample) or one.risk.replicates == other.risk.replicates:
        return [one.risk, other.risk]
    count = min(one.risk.replicates, other.risk.replicates)
    return routes.ledger.risks([one.sample, other.sample], count, routes.cell.summary)


def differ(routes: Routes, one: Entrant, other: Entrant) -> bool:
    """Tell whether two risks lie three paired standard errors apart."""
    first, second = on_shared_replicates(routes, one, other)
    badness, summary = routes.cell.badness, routes.cell.summary
    gap = abs(badness(first.value) - badness(second.value))
    if gap > BEHIND * (first.se + second.se):  # No paired error exceeds this sum.
        return True
    on_both_sides = routes.cell.worst == "furthest" and first.value * second.value < 0
    if on_both_sides or not (one.sample and other.sample):
        return False
    if summary.kind in ("mean", "root"):
        paired = routes.ledger.difference(one.sample, other.sample, first.replicates)
    else:
        paired = routes.ledger.contrast((one.sample, first), (other.sample, second), summary)
    return abs(paired.value) > BEHIND * paired.se


def shortfall(risk: Estimate, replicates: Replicates) -> float:
    """Return the factor by which the replicates must grow. Equal losses prove no precision."""
    target = replicates.goal(risk.value)
    return (risk.se / target) ** 2 if risk.se > 0 and target > 0 else math.inf


def is_enough(risk: Estimate, replicates: Replicates, count: int) -> bool:
    given_up = math.isnan(risk.value)
    reached = count >= replicates.least and shortfall(risk, replicates) <= 1
    return count >= replicates.most or given_up or reached


def measure(routes: Routes, sample: LossSample) -> Estimate:
    """Return a sample's risk at the study's count of replicates, or at its precision."""
    replicates = routes.cell.replicates
    count, furthest = replicates.least, max(replicates.most, replicates.ceiling)
    while True:
        [risk] = routes.ledger.risks([sample], count, routes.cell.summary, furthest)
        if is_enough(risk, replicates, count):
            return risk
        # Going half of the way keeps a noisy guess of the need from overshooting it.
        growth = min(2.0, max(1.04, (1 + shortfall(risk, replicates)) / 2))
        count = min(replicates.most, math.ceil(count * growth / sample.group) * sample.group)
