"""The sentences that the terminal, the page and the gallery share."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from simstudy._core.records import STANDS, Check, Fault, RiskSeries, RunRecords
from simstudy._core.study import show_values

# Control codes, the marks that reverse text, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    r"""Spell out control characters, so that a label cannot act as one.

    >>> print(printable("a\x1b[2J\tb"))
    a\x1b[2J\tb
    """
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def cut(shown: int, total: int, things: str, file: str = "") -> list[str]:
    """Return a sentence if not all are shown."""
    rest = f"; {file} has all" * bool(file)
    return [f"{shown:,} of {total:,} {things} are shown{rest}."] * (shown < total)


def has_several_losses(results: RunRecords) -> bool:
    return len({series.loss for series in results.series if not series.is_curve}) > 1


def series_name(series: RiskSeries, with_loss: bool, *, with_setting: bool = True) -> str:
    kind = "curve" if series.is_curve else series.loss * with_loss
    details = [kind, show_values(series.setting) * with_setting]
    return series.estimator + (f" ({', '.join(filter(None, details))})" if any(details) else "")


def leading_series(series: Sequence[RiskSeries], most: int) -> list[RiskSeries]:
    """Return at most so many series in their order. Unexpected ones are the last to be cut."""
    kept = sorted(range(len(series)), key=lambda index: series[index].as_expected)[:most]
    return [series[index] for index in sorted(kept)]


def main_file(results: RunRecords) -> str:
    return "solutions.csv" if results.solved else "risks.csv"


def claims(results: RunRecords) -> list[RiskSeries]:
    """Return the series, each followed by a copy that stands for its law, if it has one."""
    found = []
    for series in results.series:
        own, word = series, series.law_verdict
        if word and series.rate and series.expected in STANDS:
            own = replace(series, as_expected=series.verdict in STANDS)
        found += [replace(own, law_verdict="", law_reason="")] * bool(series.rate or not word)
        if word:
            is_met = series.as_expected or (word == "matches" and series.expected in STANDS)
            bare = replace(series, rate="", terms=[], bound="", constant=None)
            found.append(replace(bare, verdict=word, as_expected=is_met))
    return found


def reasons(results: RunRecords, series: RiskSeries) -> list[str]:
    """`series` is one of `claims`."""
    if series.law_verdict:
        return [series.law_reason]
    return [*_of_rate(results, series), *_of_solutions(results, series)]


def _of_solutions(results: RunRecords, series: RiskSeries) -> list[str]:
    """Say why a solution is missing, once for each kind of cause that the rate leaves unsaid."""
    said, found = " ".join(_of_rate(results, series)), {}
    own = [results.solutions[row] for row in series.rows if results.solved and not series.is_curve]
    for each in (each for each in own if each.reason):
        where = show_values(results.risks[each.row].point)
        if not any(other.status == each.status and other.reason in said for other in own):
            found[each.status] = f"At {where}: " * bool(where) + each.reason
    return list(found.values())


def _of_rate(results: RunRecords, series: RiskSeries) -> list[str]:
    terms = [results.rates[index] for index in series.terms]
    if texts := [term.verdict_text for term in terms if term.verdict_text]:
        return list(dict.fromkeys(texts))
    # A run that release 0.1.0 stored has only reasons.
    if len({term.reason for term in terms}) == 1:
        return [terms[0].reason] if terms[0].reason else []
    return [f"Along {term.along}: {term.reason}" for term in terms if term.reason]


def findings(results: RunRecords) -> list[tuple[str, str]]:
    """Return what was found about tunings' exponents and the forms of rates, by series."""
    with_loss = has_several_losses(results)
    found = [(each.series, each.sentence) for each in results.trends]
    found += [
        (f.series, f.sentence) for f in results.forms if not results.series[f.series].is_control
    ]
    return [(series_name(results.series[i], with_loss), text) for i, text in found if text]


def changes(results: RunRecords) -> str:
    """Say how a run departs from its config file, for which the claim was written."""
    arguments = results.manifest.get("arguments") or []
    made = [word.removeprefix("--set=") for word in arguments if word.startswith("--set=")]
    return f"This run changes the config: {'; '.join(made)}." * bool(made)


def failed(fault: Fault) -> str:
    """Say which function failed, and in how many of its replicates."""
    noun = "pilot " * fault.in_pilot + "replicate"
    share = f"{fault.count:,} of " * bool(fault.replicates)
    share += counted(fault.replicates or fault.count, noun)
    return f"{fault.function or fault.estimator} failed in {share}"


def failures(faults: Sequence[Fault], most: int = 3) -> list[str]:
    """Return a clause for each function that failed, with all its errors together."""
    totals: dict[tuple[str, bool], Fault] = {}
    for fault in faults:
        key = fault.function or fault.estimator, fault.in_pilot
        totals.setdefault(key, replace(fault, count=0)).count += fault.count
    clauses = [failed(total) for total in totals.values()]
    more = len(clauses) - most
    return clauses[:most] + [f"{counted(more, 'more function')} failed"] * (more > 0)


def passed_checks(results: RunRecords) -> str:
    kinds = [check.kind for check in results.checks if check.passed]
    counts = ", ".join(f"{kind} ({kinds.count(kind)})" for kind in dict.fromkeys(kinds))
    return f"{counted(len(kinds), 'check')} passed: {counts}." if kinds else ""


def check_name(check: Check, with_loss: bool) -> str:
    return f"{check.kind} of {check.estimator}" + f" ({check.loss})" * with_loss


def reuse(results: RunRecords) -> str:
    """Say what was simulated, why, and what came from the store."""
    manifest = results.manifest
    computed, reused = manifest.get("losses_computed", 0), manifest.get("losses_reused", 0)
    if not computed:
        return f"Reused all {counted(reused, 'loss', 'losses')}." if reused else ""
    text = f"Simulated {counted(computed, 'loss', 'losses')}"
    text += f" and reused {reused:,}" * bool(reused)
    causes = manifest.get("simulated_because", {})
    if reused or set(causes) - {"nothing was stored"}:
        why = (f"{cause} for {counted(count, 'risk')}" for cause, count in causes.items())
        text += f": {'; '.join(why)}" * bool(causes)
    return f"{text}."
