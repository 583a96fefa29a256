"""`report.html`, one self-contained page, and the gallery's index."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import yaml

from simstudy._core.records import RiskSeries, RunRecords
from simstudy._report import tables, wording
from simstudy._report.drawings import figure_files
from simstudy._report.markup import embedded, fill

_MOST_VERDICTS = 60
_MOST_ROWS = 300
_MOST_MESSAGES = 100

_CAPTIONS = {
    "rates.svg": "The risks over the grid.",
    "slopes.png": "The fitted slope at each setting.",
    "candidates.png": "The risk at each candidate, at up to three grid points.",
    "tuning.png": "The best tuning along the grid.",
}
# What is said of a series, before its rate.
_FINDINGS = {
    "matches": "follows the rate",
    "slower": "is slower than the rate",
    "faster": "is faster than the rate",
    "above": "lies above the constant times the rate",
    "below": "lies below the constant times the rate",
    "holds": "keeps the bound of",
    "violated": "violates the bound of",
    "inconclusive": "is neither shown to follow nor shown to miss the rate",
}
_UNDECIDED_BOUND = "is neither shown to keep nor shown to violate the bound of"
_EXPECTATIONS = {
    "matches": "a match",
    "miss": "a miss",
    "slower": "slower",
    "faster": "faster",
    "holds": "the bound to hold",
    "violated": "a violation",
}


@dataclass
class Verdict:
    series: RiskSeries
    name: str
    finding: str
    expectation: str
    reasons: list[str]


@dataclass
class Exhibit:
    """A study in the gallery. One that could not run has an error in place of results."""

    name: str
    results: RunRecords | None = None
    error: str = ""

    @property
    def as_expected(self) -> bool:
        return self.results is not None and self.results.as_expected

    @property
    def outcome(self) -> str:
        return wording.outcome(self.results) if self.results else f"It could not run: {self.error}"


def render(results: RunRecords, figures: Mapping[str, bytes] | None = None) -> str:
    """Return the page. It draws the figures, unless it is given those of `figure_files`."""
    figures = figure_files(results, only=_CAPTIONS) if figures is None else figures
    with_loss = wording.has_several_losses(results)
    checks = sorted(results.checks, key=lambda c: (c.passed is not False, c.passed is True))
    config = results.manifest.get("config")
    return fill(
        "report.html",
        results=results,
        manifest=results.manifest,
        failed=wording.failed,
        most=_MOST_MESSAGES,
        outcome=wording.outcome(results),
        verdicts=_verdicts(results),
        judged=sum(bool(series.verdict) for series in results.series),
        settling=wording.settling(results),
        findings=wording.findings(results),
        unseen=_unseen_events(results),
        searched=any(each.kind == "theta" for each in results.candidates),
        figures=[(embedded(n, figures[n]), text) for n, text in _CAPTIONS.items() if n in figures],
        slopes=tables.slope_table(results, _MOST_ROWS),
        risks=tables.risk_tables(results, _MOST_ROWS),
        comparisons=tables.comparison_table(results, _MOST_ROWS),
        details=tables.detail_table(results, _MOST_ROWS),
        passed=wording.passed_checks(results),
        checks=[(check, wording.check_name(check, with_loss)) for check in checks],
        faults=[(fault, wording.replay_command(results, fault)) for fault in results.faults],
        config=yaml.dump(config, Dumper=_AsTyped, sort_keys=False, allow_unicode=True)
        * bool(config),
        reuse=wording.reuse(results),
    )


def render_gallery(exhibits: Sequence[Exhibit]) -> str:
    """Return the index. Each study's page and figure are in the folder of its name."""
    studies = [(each, _verdicts(each.results) if each.results else []) for each in exhibits]
    return fill("gallery.html", studies=studies, fine=sum(each.as_expected for each in exhibits))


class _AsTyped(yaml.SafeDumper):
    """A config keeps its numbers as the text that was typed, and they need no quotes."""

    yaml_implicit_resolvers = {}  # noqa: RUF012


def _verdicts(results: RunRecords) -> list[Verdict]:
    with_loss = wording.has_several_losses(results)
    judged = [series for series in results.series if series.verdict]
    return [
        Verdict(
            series,
            wording.series_name(series, with_loss),
            _finding(results, series),
            _expectation(series),
            wording.reasons(results, series),
        )
        for series in wording.leading_series(judged, _MOST_VERDICTS)
    ]


def _finding(results: RunRecords, series: RiskSeries) -> str:
    terms = [results.rates[index] for index in series.terms]
    if series.verdict == "matches" and series.constant:
        return "attains the sharp constant and follows the rate"
    if len(terms) > 1 and series.verdict in ("slower", "faster"):
        # A joint fit may be slower in one term and faster in another.
        missed = [term.along for term in terms if term.verdict in ("slower", "faster")]
        return f"departs along {' and '.join(missed)} from the rate"
    if series.bound:
        finding = (
            _FINDINGS[series.verdict] if series.verdict != "inconclusive" else _UNDECIDED_BOUND
        )
        return f"{finding} {series.bound.replace('_', ' ')}"
    return _FINDINGS[series.verdict]


def _expectation(series: RiskSeries) -> str:
    if series.expected == "any":
        return "Any verdict was allowed."
    if not series.as_expected:
        return f"Not as expected: the config expects {_EXPECTATIONS[series.expected]}."
    return "It is a control, so this was expected." * series.is_control


def _unseen_events(results: RunRecords) -> tuple[int, int] | None:
    """Return the fewest replicates R behind a simulated risk, and R / 3."""
    fewest = min((row.replicates for row in results.risks if row.replicates), default=0)
    return (fewest, max(1, round(fewest / 3))) if fewest else None
