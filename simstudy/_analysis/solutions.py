"""What a solver found, as records and in words."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from simstudy._core.findings import Crossing, Estimate, Finding, Solution
from simstudy._core.records import RiskSeries, RunRecords, Solved
from simstudy._core.study import show

_ROUNDING = 1e-9


def solved(outcome: Finding, row: int, first_trial: int) -> Solved:
    """With `whole`, the value is rounded up and the interval outwards."""
    solve, solution = outcome.cell.solve, outcome.solution or Solution(Crossing("unfinished"), [])
    assert solve
    crossing = solution.crossing
    value, low, high = crossing.value, crossing.low, crossing.high
    if solve.between.whole and crossing.status == "found":
        slack = _ROUNDING * max(abs(value), 1)
        value, high = math.ceil(value - slack), math.ceil(high - slack)
        low = math.floor(low + slack)
    trials = list(range(first_trial, first_trial + len(solution.trials)))
    status = crossing.status, why_unsolved(outcome)
    return Solved(row, value, low, high, solve.target, *status, trials, solve.between.log)


def why_unsolved(outcome: Finding) -> str:
    if not (outcome.solution and outcome.cell.solve):
        return ""
    [name] = outcome.solution.trials[0].cell.point.keys() - outcome.cell.point.keys()
    crossing, solve, loss = outcome.solution.crossing, outcome.cell.solve, outcome.cell.loss
    risks = {each.cell.tried_value: each.risk for each in outcome.solution.trials}
    seen = [f"{_shown(risks[v])} at {name} = {v:.4g}" for v in crossing.witnesses]
    target, ends = show(solve.target), f"[{show(solve.between.low)}, {show(solve.between.high)}]"
    if crossing.status == "found":
        return ""
    if crossing.status == "failed":
        hint = f" If {name} must be a whole number, add `whole: true`." * (not solve.between.whole)
        return f"Nearly every value of {name} in {ends} failed.{hint}"
    if len(seen) > 1:
        certainty = "crosses" if crossing.status == "several" else "seems to cross"
        return (
            f"{loss} {certainty} {target} more than once: it is {seen[0]}, {seen[1]} and "
            f"{seen[2]}. Narrow `between` to the crossing that you mean."
        )
    if all(risk.is_share for risk in risks.values()) and not 0 < solve.target < 1:
        hint = f" For {target}%, write {show(solve.target / 100)}." * (1 < solve.target < 100)
        return f"{loss} was always 0 or 1, so its mean cannot cross {target}.{hint}"
    if crossing.status == "no_crossing":
        return f"{loss} does not cross {target} for {name} in {ends}. Its nearest is {seen[0]}."
    return (
        f"{loss} is {seen[0]}, too near {target} to tell whether it crosses in {ends}. Widen "
        "`between`, or use more replicates."
    )


def _shown(risk: Estimate) -> str:
    return f"{risk.value:.3g}" + f" ± {risk.se:.1g}" * (risk.se > 0)


def judge_crossings(results: RunRecords, series: RiskSeries, outcomes: Sequence[Finding]) -> None:
    """Each point must have a solution, or clearly none if that is what it expects."""
    pairs = [
        (results.solutions[row].status, each.cell.theory.expect)
        for row, each in zip(series.rows, outcomes, strict=True)
    ]
    rates = [results.rates[term] for term in series.terms]
    for rate in rates:
        rate.reason, rate.verdict_text = of_solutions(rate.reason), of_solutions(rate.verdict_text)
    if all(status == "no_crossing" for status, _ in pairs):
        series.verdict, series.expected = "no_crossing", pairs[-1][1]
        series.as_expected = series.expected in ("no_crossing", "any")
        for rate in rates if series.rate else ():
            rate.verdict, rate.verdict_cause = series.verdict, ""
            rate.reason = rate.verdict_text = results.solutions[series.rows[-1]].reason
    for (status, expected), each in zip(pairs, outcomes, strict=True):
        wanted = "no_crossing" if expected == "no_crossing" else "found"
        if status != wanted and expected != "any" and each.cell.theory.in_fit:
            series.as_expected, series.expected = False, series.expected or expected
            series.verdict = series.verdict or status


def of_solutions(text: str) -> str:
    """The rule for verdicts speaks of risks, and here it has judged solutions."""
    return re.sub(r"(?<=[Tt]he )risk|\brisk(?= [÷/])", "solution", text)


def name_quantities(results: RunRecords) -> None:
    """Say what each series holds. Those of one loss share a table, and so a name."""
    targets: dict[str, set[float]] = {}
    for each in results.solutions:
        targets.setdefault(results.risks[each.row].loss, set()).add(each.target)
    worst = "worst-case " * any(row.theta for row in results.risks)
    for series in (series for series in results.series if series.loss in targets):
        own = targets[series.loss]
        level = f"is {show(min(own))}" if len(own) == 1 else "meets its target"
        summary = f" ({series.summary})" * (series.summary not in ("mean", "root"))
        series.quantity = f"{results.solved} at which {worst}{series.loss}{summary} {level}"
