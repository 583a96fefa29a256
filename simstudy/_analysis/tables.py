"""From the engine's findings to the records of a run."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from simstudy._analysis.checks import check_all
from simstudy._analysis.comparisons import compare
from simstudy._analysis.faults import faults_of
from simstudy._analysis.forms import rate_forms
from simstudy._analysis.laws import judge_law
from simstudy._analysis.series import Observed, observed
from simstudy._analysis.solutions import judge_crossings, name_quantities, of_solutions, solved
from simstudy._analysis.spending import settling_changes, spent
from simstudy._analysis.tunings import trends
from simstudy._analysis.unasked import without_slopes
from simstudy._analysis.verdicts import is_as_expected, judge, overall, rate_values
from simstudy._core.declare import traits_of
from simstudy._core.findings import Estimate, Finding, Findings
from simstudy._core.lists import grouped
from simstudy._core.records import (
    MISSES,
    Candidate,
    Check,
    Comparison,
    Rate,
    Risk,
    RiskSeries,
    RunRecords,
    Values,
)
from simstudy._core.study import Curve, Study, Summary, show, show_values

T = TypeVar("T")

_MOST_NOTES = 20
_NUMBER = re.compile(r"-?\d[\d.,]*(e[-+]?\d+)?")


def analyse(study: Study, findings: Findings) -> RunRecords:
    outcomes = findings.outcomes
    results = RunRecords(study.name, study.title, study.claim, list(study.variables))
    results.estimands = list(study.estimands)
    results.figure, results.table = dict(study.figure), dict(study.table)
    trials = [trial for each in outcomes if each.solution for trial in each.solution.trials]
    of_shortcuts = [replace(trial, exact=None) for trial in trials if trial.full_run]
    results.checks = check_all([*outcomes, *of_shortcuts])
    results.risks = [*map(_risk, outcomes), *(_curve(*each) for each in findings.curves)]
    if study.solved:
        _add_solutions(results, study.solved, outcomes)
    doubts = _doubts(results.checks)
    every = [observed(o, doubts.get((o.cell.estimator, o.cell.loss), "")) for o in outcomes] + [
        Observed(show_values(curve.point), Estimate(value), curve.theory, simulated=False)
        for curve, value in findings.curves
    ]
    members = grouped(
        ((tuple(point.theory.setting.items()), row.estimator, row.loss), index)
        for index, (row, point) in enumerate(zip(results.risks, every, strict=True))
    )
    levels: dict[str, set[Summary]] = {}
    for each in outcomes:
        levels.setdefault(each.cell.loss, set()).add(each.cell.summary)
    unsloped = without_slopes(results.risks, every, outcomes)
    curves = enumerate((curve for curve, _ in findings.curves), start=len(outcomes))
    unsloped |= {row for row, curve in curves if curve.is_formula and not curve.theory.rate}
    for rows in members.values():
        summary = _summary(outcomes[rows[0]], levels) if rows[0] < len(outcomes) else ""
        points, series = [every[index] for index in rows], len(results.series)
        _add_series(results, rows, points, summary, has_slopes=rows[0] not in unsloped)
        if summary:
            _add_findings(results, series, [outcomes[index] for index in rows])
        if _lacks_a_rate(results, series) and (forms := rate_forms(series, points)):
            forms.sentence = of_solutions(forms.sentence) if study.solved else forms.sentence
            results.forms.append(finite(forms))
    name_quantities(results)
    results.faults = faults_of(trials or outcomes)
    results.candidates = [c for row, each in enumerate(outcomes) for c in _candidates(row, each)]
    results.comparisons = [_comparison(each) for each in outcomes if each.baseline]
    results.notes = [*_truths(outcomes), *study.notes, *spent(study, outcomes), *_notes(outcomes)]
    results.settling = settling_changes(study, results)
    return results


def _add_solutions(results: RunRecords, name: str, outcomes: Sequence[Finding]) -> None:
    results.solved = name
    for index, (outcome, row) in enumerate(zip(outcomes, results.risks, strict=False)):
        results.solutions.append(finite(solved(outcome, index, len(results.trials))))
        trials = outcome.solution.trials if outcome.solution else []
        results.trials += (replace(_risk(trial), rate=None) for trial in trials)
        row.sample, row.estimates, row.reports, row.nominal = "", "", "", None


def _add_findings(results: RunRecords, index: int, outcomes: Sequence[Finding]) -> None:
    series, cell = results.series[index], outcomes[0].cell
    results.trends += map(finite, trends(index, outcomes))
    if cell.solve:
        judge_crossings(results, series, outcomes)
    elif cell.summary.law:
        judge_law(results, series, outcomes)
    else:
        series.is_linear = traits_of(cell.loss_call.function.target).is_linear and not series.rate


def finite(record: T) -> T:
    """Replace NaN, for which JSON and CSV have no word, by None."""
    for name, value in vars(record).items():
        if isinstance(value, float) and not math.isfinite(value):
            setattr(record, name, None)
    return record


def plain_values(values: Mapping[str, Any]) -> Values:
    return {k: v if isinstance(v, int | float | str) else show(v) for k, v in values.items()}


def _risk(outcome: Finding) -> Risk:
    cell, risk, loss = outcome.cell, outcome.risk, outcome.cell.loss_at(outcome.tuning.values)
    traits, parameters = (
        traits_of(loss.function.target),
        {**loss.function.defaults, **loss.arguments},
    )
    nominal = parameters.get(traits.nominal)
    row = Risk(
        plain_values(cell.point), cell.estimator, cell.loss, risk.value, risk.se, risk.replicates,
        risk.failures, outcome.theta.label, outcome.tuning.label, outcome.exact, cell.theory.rate,
        outcome.lower_bound, outcome.path, outcome.seconds, outcome.sample,
        nominal=nominal if isinstance(nominal, float) else None,
        truth=outcome.truth,
        estimates=outcome.estimates,
        position=outcome.position,
        counts_failures=traits.counts_failures,
        reports=parameters.get(traits.reports, ""),
    )  # fmt: skip
    return finite(row)


def _curve(curve: Curve, value: float) -> Risk:
    point, rate = plain_values(curve.point), curve.theory.rate
    return Risk(point, curve.label, "", value, 0.0, 0, 0, "", "", value, rate, None, "exact")


def _summary(outcome: Finding, by_loss: Mapping[str, set[Summary]]) -> str:
    """A quantile's level is a number only if it is the same wherever this loss is used."""
    summary = outcome.cell.summary
    levels = {each.level for each in by_loss[outcome.cell.loss] if each.kind == "quantile"}
    if summary.kind != "quantile":
        return summary.kind
    if len(levels) == 1 or not summary.level_text:
        return f"{summary.level:g} quantile"
    is_plain = re.fullmatch(r"[\w.]+", summary.level_text)
    return f"{summary.level_text if is_plain else f'({summary.level_text})'} quantile"


def _doubts(checks: Sequence[Check]) -> dict[tuple[str, str], str]:
    return {
        (
            check.estimator,
            check.loss,
        ): f"The {check.kind} failed its check; mend it. {check.message}"
        for check in checks
        if check.passed is False and check.kind != "lower bound"
    }


def _add_series(
    results: RunRecords, rows: list[int], points: list[Observed], summary: str, *, has_slopes: bool
) -> None:
    first = results.risks[rows[0]]
    theory = ([point for point in points if point.theory.in_fit] or points)[-1].theory
    setting = plain_values(theory.setting)
    blank = Rate(setting, first.estimator, first.loss, "")
    rates = judge(points, blank) if theory.along and has_slopes else []
    series = RiskSeries(
        setting,
        first.estimator,
        first.loss,
        rows,
        terms=list(range(len(results.rates), len(results.rates) + len(rates))),
        along={term: [point.theory.along[term] for point in points] for term in theory.along},
        in_fit=[point.theory.in_fit for point in points],
        rate=theory.rate_text,
        constant=theory.constant,
        summary=summary or "mean",
        is_curve=not summary,
        verdict=overall(rates),
        expected=theory.expect if theory.rate else "",
        as_expected=not theory.rate or is_as_expected(rates, theory.expect),
        bound=theory.bound,
        is_sum=bool(theory.terms),
    )
    for row, rate in zip(rows, rate_values(points), strict=True):
        results.risks[row].rate = rate
    results.rates += map(finite, rates)
    results.series.append(series)


def _lacks_a_rate(results: RunRecords, index: int) -> bool:
    series = results.series[index]
    missed = any(results.rates[term].verdict in MISSES for term in series.terms)
    return (missed and not series.is_control) or (
        bool(series.terms) and not (series.rate or series.is_linear)
    )


def _candidates(row: int, outcome: Finding) -> Iterator[Candidate]:
    for kind, entrants, chosen in (
        ("theta", outcome.thetas, outcome.theta),
        ("tuning", outcome.tunings, outcome.tuning),
    ):
        for each in entrants:
            risk, is_chosen = each.risk, each.label == chosen.label
            values = plain_values(each.values)
            yield finite(
                Candidate(
                    row, kind, each.label, values, risk.value, risk.se, risk.replicates, is_chosen
                )
            )


def _comparison(outcome: Finding) -> Comparison:
    assert outcome.baseline
    cell, numbers = outcome.cell, compare(outcome.risk, outcome.baseline.risk, outcome.paired)
    labels = cell.loss, cell.estimator, outcome.baseline.cell.estimator
    return finite(
        Comparison(plain_values(cell.point), *labels, *numbers, outcome.paired is not None)
    )


def _truths(outcomes: Sequence[Finding]) -> list[str]:
    values: dict[str, set[float]] = {}
    for each in outcomes:
        if each.cell.estimand and each.truth is not None:
            values.setdefault(each.cell.estimand.label, set()).add(each.truth)
    shown = [
        f"{label} = {min(own):.6g}" + f" to {max(own):.6g}" * (len(own) > 1)
        for label, own in list(values.items())[:_MOST_NOTES]
    ]
    return [f"The true values are {', '.join(shown)}; risks.csv has each."] * bool(shown)


def _notes(outcomes: Sequence[Finding]) -> list[str]:
    """Say each thing once per estimator: notes that differ only in their numbers are merged."""
    alike: dict[tuple[str, str], dict[str, str]] = {}
    for each in outcomes:
        for note in each.notes:
            key = each.cell.estimator, _NUMBER.sub("", note)
            alike.setdefault(key, {}).setdefault(show_values(each.cell.point), note)
    notes = []
    for (estimator, _), by_point in alike.items():
        (point, note), others = next(iter(by_point.items())), len(by_point) - 1
        more = f" (and likewise at {others:,} more point{'s' * (others > 1)})" if others else ""
        notes.append(f"{estimator}{f' at {point}' if point else ''}{more}: {note}")
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"{len(notes) - _MOST_NOTES:,} more notes like these are left out."]
    if any(space.intervals for each in outcomes for space in each.cell.thetas):
        notes.append(
            "A search gives a lower estimate of the supremum: a worse theta may lie between the "
            "points it tried, or outside the searched family."
        )
    return notes
