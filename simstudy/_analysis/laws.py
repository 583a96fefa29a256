"""A series of losses against their law, as the rows of `laws.csv`."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from simstudy._analysis.convergence import Gap, ruling
from simstudy._analysis.slopes import towards_limit
from simstudy._core.findings import Finding
from simstudy._core.records import STANDS, LawRow, RiskSeries, RunRecords
from simstudy._core.study import show_values


def judge_law(results: RunRecords, series: RiskSeries, outcomes: Sequence[Finding]) -> None:
    """With a rate too, a control need miss only one of the two."""
    results.laws += _rows(outcomes, series.rows)
    series.law_verdict, series.law_reason = word, _ = _verdict(outcomes)
    fitted = [each for each in outcomes if each.cell.theory.in_fit] or outcomes
    series.expected = expected = fitted[-1].cell.theory.expect
    if expected in STANDS:
        series.as_expected &= word == "matches"
    elif expected != "any" and not (series.rate and expected != "miss"):
        series.as_expected = word == "miss" or (series.as_expected and bool(series.rate))
    series.is_linear = not series.rate and series.summary != "distance"


def _rows(outcomes: Sequence[Finding], rows: Sequence[int]) -> list[LawRow]:
    found = []
    for outcome, row in zip(outcomes, rows, strict=True):
        assert outcome.cell.summary.law
        found.append(LawRow(row, outcome.cell.summary.law.label))
        if own := outcome.agreement:
            found[-1].distance, found[-1].noise_floor = own.distance, own.noise_floor
            found[-1].expected, found[-1].seen = own.expected, own.seen
    return found


def _verdict(outcomes: Sequence[Finding]) -> tuple[str, str]:
    """Return the verdict and its reason, from the points that `fit` keeps."""
    fitted = [each for each in outcomes if each.cell.theory.in_fit]
    if not fitted:
        return "inconclusive", "The config's `fit` condition keeps no grid point."
    for each in fitted:
        if each.doubt:
            return "inconclusive", each.doubt
        if each.risk.failures or not each.agreement:  # Those that succeed are a biased sample.
            at = f"At {show_values(each.cell.point)}," if each.cell.point else "Here"
            return "inconclusive", f"{at} replicates failed; mend the error."
    along = np.array([list(each.cell.theory.along.values()) for each in fitted])
    sizes = (np.log(along) * towards_limit(along)).sum(axis=1)
    gaps = [
        Gap(
            show_values(each.cell.point),
            float(size),
            own.distance,
            own.se,
            own.excess,
            own.noise_floor,
        )
        for each, size in zip(fitted, sizes, strict=True)
        if (own := each.agreement)
    ]
    return ruling(sorted(gaps, key=lambda gap: (gap.size, gap.distance - gap.floor)))
