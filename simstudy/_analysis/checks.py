"""The simulation against exact risks, shortcuts against full data, and risks against bounds."""

from __future__ import annotations

import math
from collections.abc import Sequence

from simstudy._analysis.slopes import critical_value
from simstudy._core.findings import Estimate, Finding
from simstudy._core.lists import grouped
from simstudy._core.records import Check
from simstudy._core.study import show_values

FALSE_ALARMS = 1e-4  # In a whole run.
SLACK = 1e-3
MIN_REPLICATES = 100  # A check looks far into the tails of an error, which few losses do not show.

_TOO_ROUGH = None, "No risk is known to within 10%, so none was compared."


def check_all(outcomes: Sequence[Finding]) -> list[Check]:
    tests = sum((o.exact is not None) + bool(o.full_run) + bool(o.cell.bounds) for o in outcomes)
    # Half of the budget is kept for the skew of the losses, which fattens the tails.
    level = 1 - FALSE_ALARMS / 2 / max(tests, 1)
    groups = grouped(((each.cell.estimator, each.cell.loss), each) for each in outcomes)
    checks = []
    for (estimator, loss), group in groups.items():
        found = [("exact risk", _against_exact(group, level))]
        found += [("shortcut", _against_full(each, level)) for each in group if each.full_run]
        found += [("lower bound", _against_bound(group, level))]
        checks += [Check(kind, estimator, loss, *finding) for kind, finding in found if finding]
    return checks


def _is_precise(risk: Estimate) -> bool:
    return 0 < risk.se <= 0.1 * abs(risk.value) and risk.replicates >= MIN_REPLICATES


def _excess(risk: Estimate, other: Estimate, level: float) -> float:
    """Return the distance on the log scale, in units of what chance allows."""
    if not other.value or risk.value / other.value <= 0:
        return math.inf
    gap = abs(math.log(risk.value / other.value)) - SLACK
    error = math.hypot(risk.se / risk.value, other.se / other.value)
    return gap / (error * critical_value(level, min(risk.df, other.df)))


def _at(outcome: Finding) -> str:
    return f"At {show_values(outcome.cell.point)}" if outcome.cell.point else "Here"


def _shown(risk: Estimate) -> str:
    return f"{risk.value:.5g} ± {risk.se:.2g}"


def _against_exact(group: list[Finding], level: float) -> tuple[bool | None, str] | None:
    known = [each for each in group if each.exact is not None and each.path != "exact"]
    excesses = [
        (_excess(each.risk, Estimate(each.exact or 0.0), level), each)
        for each in known
        if _is_precise(each.risk) and not each.risk.failures
    ]
    if not excesses:
        return _TOO_ROUGH if known else None
    excess, worst = max(excesses, key=lambda pair: pair[0])
    if excess <= 1:
        return True, f"The simulation agrees with the exact risk at {_points(len(excesses))}."
    return False, (
        f"{_at(worst)}, the simulation gives {_shown(worst.risk)}, but the exact risk is "
        f"{worst.exact:.5g}."
    )


def _against_full(outcome: Finding, level: float) -> tuple[bool | None, str]:
    assert outcome.full_run
    full, note = outcome.full_run.risk, outcome.full_run.note
    if full is None:
        return None, f"It was not compared with a full-data run: {note}."
    if full.failures > 0 == outcome.risk.failures:
        return False, f"{_at(outcome)}, the shortcut runs, but the full data fail: {note}"
    both = f"the shortcut gives {_shown(outcome.risk)} and the full data {_shown(full)}"
    if not (_is_precise(full) and _is_precise(outcome.risk)):
        return None, f"{_at(outcome)}, {both}, which is too rough to compare."
    return _excess(outcome.risk, full, level) <= 1, f"{_at(outcome)}, {both}."


def _against_bound(group: list[Finding], level: float) -> tuple[bool | None, str] | None:
    """An oracle may beat any bound."""
    bounded = [
        (each, each.lower_bound)
        for each in group
        if each.lower_bound is not None and not each.cell.tunings.choices[0].call.is_oracle
    ]
    if not bounded:
        return None
    compared = 0
    for each, bound in bounded:
        risk = each.risk if each.exact is None else Estimate(each.exact)
        is_sure = risk.se == 0 and (each.exact is not None or risk.replicates >= MIN_REPLICATES)
        if not (is_sure or _is_precise(risk)):
            continue
        compared += 1
        is_under = risk.value < bound - SLACK * abs(bound)
        if is_under and (is_sure or _excess(risk, Estimate(bound), level) > 1):
            return False, (
                f"{_at(each)}, the worst-case risk {risk.value:.5g} lies under the lower bound "
                f"{bound:.5g}: theta is too easy for this estimator, or the bound is wrong."
            )
    if not compared:
        return _TOO_ROUGH
    return True, f"The risk is nowhere clearly under the lower bound, at {_points(compared)}."


def _points(count: int) -> str:
    return f"{count} grid point{'s' * (count != 1)}"
