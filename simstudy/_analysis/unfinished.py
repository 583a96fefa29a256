"""The records of a run that has not come to its end: true counts, and no premature verdict."""

from __future__ import annotations

from collections.abc import Container, Mapping
from dataclasses import replace

from simstudy._analysis.series import Observed
from simstudy._analysis.tables import finite
from simstudy._analysis.verdicts import judge, rate_values
from simstudy._core.records import Rate, RunRecords

UNFINISHED = "unfinished"  # As the cause of an inconclusive verdict.


def mark_partial(results: RunRecords, undecided: Mapping[int, str]) -> None:
    """`undecided` says, by row of the risks, why its series can have no verdict yet."""
    withheld = set()
    for index, series in enumerate(results.series):
        if reason := next((undecided[row] for row in series.rows if row in undecided), ""):
            withheld.add(index)
            for term in series.terms:
                results.rates[term] = _without_verdict(results.rates[term], reason)
            if series.law_verdict:
                series.law_verdict, series.law_reason = "inconclusive", reason
                series.as_expected = series.expected == "any"
            if series.verdict:
                series.verdict, series.as_expected = "inconclusive", series.expected == "any"
    results.trends = [each for each in results.trends if each.series not in withheld]
    results.forms = [each for each in results.forms if each.series not in withheld]
    results.settling, results.partial = [], _extent(results)


def _without_verdict(rate: Rate, reason: str) -> Rate:
    if not rate.verdict:
        return rate
    return replace(
        rate,
        verdict="inconclusive",
        constant_verdict=rate.constant_verdict and "inconclusive",
        verdict_cause=UNFINISHED,
        reason=reason,
        verdict_text=reason,
        limit_slope=None,
        limit_slope_low=None,
        limit_slope_high=None,
    )


def _extent(results: RunRecords) -> str:
    counts = [row.replicates for row in results.risks if row.replicates]
    noun = "solutions" if results.solved else "risks"
    empty = sum(row.risk is None and not row.replicates for row in results.risks)
    clauses = []
    if counts:
        least, most = min(counts), max(counts)
        span = f"{least:,} to " * (least < most) + f"{most:,} replicate{'s' * (most > 1)}"
        clauses.append(f"the {noun} rest on {span} so far")
    if empty:
        clauses.append(f"{empty:,} of {len(results.risks):,} {noun} have no value yet")
    extent = f": {', and '.join(clauses)}" * bool(clauses)
    return f"Partial results of an unfinished run{extent}."


def update_risks(results: RunRecords, points: list[Observed], newer: Container[int]) -> None:
    """Put in the risks, of which some rows are `newer`, and fit the slopes through them."""
    for row, point in zip(results.risks, points, strict=True):
        row.risk, row.se = point.risk.value, point.risk.se
        row.replicates, row.failures = point.risk.replicates, point.risk.failures
        finite(row)
    for series in (s for s in results.series if any(row in newer for row in s.rows)):
        own = [points[row] for row in series.rows]
        blank = Rate(series.setting, series.estimator, series.loss, "")
        for term, rate in zip(series.terms, judge(own, blank) if series.terms else (), strict=True):
            results.rates[term] = finite(rate)
        for index, value in zip(series.rows, rate_values(own), strict=True):
            results.risks[index].rate = value
