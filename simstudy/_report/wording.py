"""The sentences that the terminal, the page and the gallery share."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from simstudy._core.records import Check, Fault, RiskSeries, RunRecords
from simstudy._core.study import show_values

T = TypeVar("T")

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


def spread(items: Sequence[T], most: int) -> list[T]:
    """Return at most so many items, evenly spaced from the first to the last."""
    if len(items) <= most:
        return list(items)
    return [items[round(step * (len(items) - 1) / (most - 1))] for step in range(most)]


def cut(shown: int, total: int, things: str, file: str = "") -> list[str]:
    """Return a sentence if not all are shown."""
    rest = f"; {file} has all" * bool(file)
    return [f"{shown:,} of {total:,} {things} are shown{rest}."] * (shown < total)


def has_several_losses(results: RunRecords) -> bool:
    return len({series.loss for series in results.series if not series.is_curve}) > 1


def series_name(series: RiskSeries, with_loss: bool) -> str:
    details = [series.loss if with_loss else "", show_values(series.setting)]
    return series.estimator + (f" ({', '.join(filter(None, details))})" if any(details) else "")


def leading_series(series: Sequence[RiskSeries], most: int) -> list[RiskSeries]:
    """Return at most so many series in their order. Unexpected ones are the last to be cut."""
    kept = sorted(range(len(series)), key=lambda index: series[index].as_expected)[:most]
    return [series[index] for index in sorted(kept)]


def reasons(results: RunRecords, series: RiskSeries) -> list[str]:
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


def outcome(results: RunRecords) -> str:
    """Sum a run up in a sentence."""
    judged = sum(bool(series.verdict) for series in results.series)
    unexpected = sum(not series.as_expected for series in results.series)
    failed_checks = sum(check.passed is False for check in results.checks)
    troubles = [
        f"{unexpected:,} of {counted(max(judged, unexpected), 'verdict')}" * bool(unexpected),
        counted(failed_checks, "failed check") * bool(failed_checks),
        *failures(results.faults),
        counted(len(results.alarms), "unsound function") * bool(results.alarms),
    ]
    if any(troubles):
        return f"Not as expected: {', '.join(filter(None, troubles))}."
    if not judged:
        return "No rate was judged, and nothing failed."
    subject = {1: "The verdict is", 2: "Both verdicts are"}.get(
        judged, f"All {judged:,} verdicts are"
    )
    return f"{subject} as expected."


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


def replay_command(results: RunRecords, fault: Fault) -> str:
    """Return the command that reruns a fault. A config given as a dict has none."""
    arguments = results.manifest.get("arguments")
    return shlex.join(["simstudy", "replay", *arguments, *fault.replay]) if arguments else ""


def settling(results: RunRecords, folder: Path | None = None) -> tuple[str, str]:
    """Return what would settle the inconclusive verdicts: a sentence, and what to type."""
    if not results.settling:
        return "", ""
    if not (arguments := results.manifest.get("arguments")):
        keys = ", ".join(change.replace("=", ": ", 1) for change in results.settling)
        return "To settle what is inconclusive, give the config these keys:", keys
    names = tuple(f"--set={change.partition('=')[0]}=" for change in results.settling)
    words = [word for word in arguments if not word.startswith(names)]
    words += [word for change in results.settling for word in ("--set", change)]
    if folder and folder != Path("runs", Path(arguments[0]).stem):
        words += ["--out", str(folder)]
    return "To settle what is inconclusive, run:", shlex.join(["simstudy", "run", *words])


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
