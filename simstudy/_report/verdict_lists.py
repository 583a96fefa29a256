"""The verdicts in words. Settings at which a series has the same verdict share a sentence."""

from __future__ import annotations

from dataclasses import dataclass

from simstudy._core.lists import grouped
from simstudy._core.records import STANDS, RiskSeries, RunRecords
from simstudy._core.study import show, show_values
from simstudy._report import wording

_MOST_SENTENCES = 60
_MOST_REASONS = 20
_MOST_NAMED = 8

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
_OF_A_LAW = {
    "matches": "follows the law",
    "miss": "does not follow the law",
    "inconclusive": "is neither shown to follow nor shown to miss the law",
}
_OF_A_CROSSING = {
    "no_crossing": "does not cross its target",
    "several": "crosses its target more than once",
    "undecided": "may or may not cross its target",
    "failed": "fails throughout the interval",
    "found": "crosses its target",
    "unfinished": "is not yet solved",
}
_UNDECIDED_BOUND = "is neither shown to keep nor shown to violate the bound of"
_EXPECTATIONS = {
    "matches": "a match",
    "miss": "a miss",
    "slower": "slower",
    "faster": "faster",
    "holds": "the bound to hold",
    "violated": "a violation",
    "no_crossing": "no crossing",
}


@dataclass
class Verdict:
    series: RiskSeries  # The first of those that it speaks of.
    name: str
    finding: str
    where: str
    expectation: str
    reasons: list[str]

    @property
    def tone(self) -> str:
        stands = self.series.verdict in STANDS
        return "bad" if not self.series.as_expected else "good" if stands else "neutral"


def verdicts_of(results: RunRecords) -> tuple[list[Verdict], int]:
    """Return the sentences, of which unexpected ones are the last to be cut, and their number."""
    judged = [series for series in wording.claims(results) if series.verdict]
    with_loss = wording.has_several_losses(results)
    verdicts = []
    for own in grouped(((s.estimator, s.loss), s) for s in judged).values():
        alike = grouped(
            ((_finding(results, s), s.verdict, s.rate, _expectation(s)), s) for s in own
        )
        for (finding, _, _, expectation), group in alike.items():
            name = wording.series_name(group[0], with_loss, with_setting=False)
            where, reasons = _where(group, len(own)), _reasons(results, group)
            verdicts.append(Verdict(group[0], name, finding, where, expectation, reasons))
    kept = {id(s) for s in wording.leading_series([v.series for v in verdicts], _MOST_SENTENCES)}
    return [each for each in verdicts if id(each.series) in kept], len(verdicts)


def _where(group: list[RiskSeries], settings: int) -> str:
    first = group[0].setting
    if len(group) > _MOST_NAMED:
        share = "all" if len(group) == settings else f"{len(group):,} of"
        return f"at {share} {settings:,} settings"
    varying = [name for name in first if any(s.setting.get(name) != first[name] for s in group)]
    if len(varying) != 1:
        return f"at {'; '.join(show_values(series.setting) for series in group)}" * bool(first)
    values = wording.listed([show(series.setting.get(varying[0])) for series in group])
    fixed = {name: value for name, value in first.items() if name not in varying}
    return f"at {show_values(fixed | {varying[0]: values})}"


def _reasons(results: RunRecords, group: list[RiskSeries]) -> list[str]:
    reasons = [
        f"{show_values(series.setting)}: " * (len(group) > 1) + reason
        for series in group[:_MOST_REASONS]
        for reason in wording.reasons(results, series)
    ]
    return reasons + wording.cut(_MOST_REASONS, len(group), "settings", "rates.csv")


def _finding(results: RunRecords, series: RiskSeries) -> str:
    if series.law_verdict:
        laws = {each.law for each in results.laws if each.row in series.rows}
        return _OF_A_LAW[series.verdict] + f" {min(laws)}" * (len(laws) == 1)
    if results.solved and (series.verdict in _OF_A_CROSSING or not series.rate):
        return _OF_A_CROSSING.get(series.verdict, _OF_A_CROSSING["unfinished"])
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
        return "The config allows any verdict."
    if series.quantity and not (series.as_expected or series.rate or series.is_control):
        return "Not as expected: the config expects a solution."
    if not series.as_expected:
        return f"Not as expected: the config expects {_EXPECTATIONS[series.expected]}."
    # An expected miss may be a control, or the very point of the study.
    return "The config expects this." * series.is_control
