"""A run in a sentence or two: the page's banner, and the last word in the terminal."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from simstudy._core.lists import grouped
from simstudy._core.records import MISSES, STANDS, Risk, RiskSeries, RunRecords
from simstudy._report.off_level import off_level
from simstudy._report.wording import (
    claims,
    counted,
    failures,
    has_several_losses,
    listed,
    series_name,
)

_MOST_NAMED = 3


@dataclass(frozen=True)
class Outcome:
    """It is `good` only if the run supports a claim. One that merely went well is `neutral`."""

    tone: Literal["good", "neutral", "bad"]
    text: str


def outcome_of(results: RunRecords) -> Outcome:
    judged = [series for series in claims(results) if series.verdict]
    levels, are_levels_kept = _levels(results)
    if results.partial:
        return _so_far(results, judged, levels)
    if troubles := _troubles(results, judged):
        headline = f"Not as expected: {'; '.join(troubles)}."
        return Outcome("bad", " ".join([headline, *_unexpected(results, judged), *levels]))
    found = _as_expected(judged) if judged else "The run judges no claim, as it was given no rate."
    if solved := sum(each.status == "found" for each in results.solutions):
        found = f"Found {solved:,} of {counted(len(results.solutions), 'solution')}. {found}"
    caveats = _caveats(results, judged)
    is_good = bool(judged) and are_levels_kept and not caveats
    return Outcome("good" if is_good else "neutral", " ".join([found, *caveats, *levels]))


def _so_far(results: RunRecords, judged: list[RiskSeries], levels: list[str]) -> Outcome:
    decided = [series for series in judged if series.verdict != "inconclusive"]
    troubles = _troubles(results, decided)
    found = f"So far not as expected: {'; '.join(troubles)}." * bool(troubles)
    count = f"{len(decided):,} of {counted(len(judged), 'verdict')} decided." * bool(judged)
    text = " ".join(filter(None, [results.partial, count, found, *levels]))
    return Outcome("bad" if troubles else "neutral", text)


def _troubles(results: RunRecords, judged: list[RiskSeries]) -> list[str]:
    unexpected = sum(not s.as_expected for s in (judged if results.partial else claims(results)))
    failed_checks = sum(check.passed is False for check in results.checks)
    troubles = [
        f"{unexpected:,} of {counted(max(len(judged), unexpected), 'verdict')}" * bool(unexpected),
        counted(failed_checks, "failed check") * bool(failed_checks),
        *failures([fault for fault in results.faults if not fault.is_allowed]),
        counted(len(results.alarms), "unsound function") * bool(results.alarms),
    ]
    return list(filter(None, troubles))


def _unexpected(results: RunRecords, judged: list[RiskSeries]) -> list[str]:
    """Name the first few verdicts that were not expected."""
    missed, with_loss = [s for s in judged if not s.as_expected], has_several_losses(results)
    named = [f"{s.verdict} for {series_name(s, with_loss)}" for s in missed[:_MOST_NAMED]]
    more = [f"unexpected for {len(missed) - _MOST_NAMED:,} more"] * (len(missed) > _MOST_NAMED)
    return [f"The verdict is {listed(named + more)}."] if named else []


def _as_expected(judged: list[RiskSeries]) -> str:
    """Say what the verdicts are, as one that is expected may well be a miss."""
    kinds = Counter("misses" if s.verdict in MISSES else s.verdict for s in judged)
    words = {"matches": ("match", "matches"), "misses": ("miss", "misses")}
    words |= {
        "holds": ("bound that holds", "bounds that hold"),
        "inconclusive": ("inconclusive",) * 2,
        "no_crossing": ("without a crossing",) * 2,
    }
    parts = [counted(kinds[kind], *nouns) for kind, nouns in words.items() if kinds[kind]]
    subjects = {1: "The verdict is", 2: "Both verdicts are"}
    subject = subjects.get(len(judged), f"All {len(judged):,} verdicts are")
    return f"{subject} as expected: {listed(parts)}."


def _caveats(results: RunRecords, judged: list[RiskSeries]) -> list[str]:
    """Return what keeps a run that went as expected from supporting the study's claim."""
    caveats = []
    if allowed := failures([fault for fault in results.faults if fault.is_allowed]):
        caveats.append(f"As `failures` allows, {'; '.join(allowed)}.")
    if only := results.manifest.get("only"):
        caveats.append(f"Only {listed(only)} {'was' if len(only) == 1 else 'were'} run.")
    # Curves speak for a study only if it has no estimator.
    subjects = [series for series in claims(results) if not series.is_curve] or results.series
    if any(each.rate or each.law_verdict for each in judged) and not any(
        series.verdict in STANDS for series in subjects
    ):
        noun = "curve" if subjects[0].is_curve else "estimator"
        caveats.append(f"No {noun} was shown to meet the {'law' if results.laws else 'rate'}.")
    return caveats


def _levels(results: RunRecords) -> tuple[list[str], bool]:
    """Return a sentence on each coverage or size that is off its level, and whether none is."""
    mark = results.table.get("mark", True)
    by_loss = grouped((row.loss, row) for row in off_level(results.risks, mark))
    sentences = [_off_level(loss, rows) for loss, rows in list(by_loss.items())[:_MOST_NAMED]]
    has_coverage = any(
        (row.nominal or 0) > 0.5 and row.replicates and row.risk for row in results.risks
    )
    if mark and has_coverage and not sentences:
        return ["No coverage is clearly off its nominal level."], True
    return sentences, not sentences


def _off_level(loss: str, rows: list[Risk]) -> str:
    counts, levels = Counter(row.estimator for row in rows), {row.nominal for row in rows}
    named = [f"{name} ({counted(n, 'setting')})" for name, n in counts.most_common(_MOST_NAMED)]
    named += [f"{len(counts) - _MOST_NAMED:,} more"] * (len(counts) > _MOST_NAMED)
    level = f"{rows[0].nominal:g}" if len(levels) == 1 else "level"
    return f"The {loss} is clearly off its nominal {level} for {listed(named)}."
