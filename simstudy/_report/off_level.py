"""Which coverages and sizes lie clearly off their nominal level."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from simstudy._core.lists import grouped
from simstudy._core.records import Risk
from simstudy._report.factors import is_at

_CHANCE = 0.0027  # Of three standard errors, so that a table of good values has hardly a mark.
_NAMES_A_SIZE = re.compile(r"size|level|null|type.?(i|1)(?![i1])|false.?pos", re.IGNORECASE)


def off_level(rows: Sequence[Risk], mark: bool | Mapping[str, Any]) -> list[Risk]:
    """`mark` may give the values of the variables at which a test's null hypothesis holds."""
    found: list[Risk] = []
    known = (
        row for row in rows if mark and row.nominal and row.replicates and row.risk is not None
    )
    for own in grouped(((row.loss, row.point.get("estimand")), row) for row in known).values():
        if max(row.nominal for row in own) < 0.5:  # A test, whose power has no level.
            own = [r for r in own if is_at(r, mark)] if isinstance(mark, Mapping) else _sizes(own)
        found += filter(_is_off, own)
    return found


def _sizes(rows: list[Any]) -> list[Risk]:
    """Tell a test's sizes from its powers, by its label or else by how its rates lie."""
    if _NAMES_A_SIZE.search(rows[0].loss) and "power" not in rows[0].loss.lower():
        return rows
    effects = {name: gain for name in rows[0].point if (gain := _gain_off_zero(rows, name))}
    if effects:
        effect = max(effects, key=effects.__getitem__)
        return [row for row in rows if row.point[effect] == 0]
    if "power" in rows[0].loss.lower():
        return []
    by_point = grouped((tuple(row.point.values()), row) for row in rows).values()
    return [row for own in by_point if any(r.risk < 3 * r.nominal for r in own) for row in own]


def _gain_off_zero(rows: list[Any], name: str) -> float:
    """If it is an effect, how much more often the tests reject where it is not 0."""
    rates = grouped((row.point[name] == 0, row.risk) for row in rows)
    if len(rates) < 2 or max(rates[False]) < 0.5:
        return 0.0
    gain = fmean(rates[False]) - fmean(rates[True])
    return gain if gain > 0.1 else 0.0


def _is_off(row: Any) -> bool:
    """An exact binomial test, as the normal one errs for a level near 0 or 1."""
    from scipy.special import bdtr, bdtrc

    tried = row.replicates - row.failures
    hits = round(row.risk * tried)
    tails = bdtr(hits, tried, row.nominal), bdtrc(hits - 1, tried, row.nominal)
    return bool(2 * min(tails) < _CHANCE)
