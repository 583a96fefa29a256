"""What `settle` spent, and what it should be given to decide the verdicts that are open."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from simstudy._analysis.series import NOISE, NOT_YET, RARE
from simstudy._analysis.slopes import towards_limit
from simstudy._core.findings import Finding
from simstudy._core.records import RunRecords
from simstudy._core.study import Study, show

_MORE_REPLICATES, _LEAST_REPLICATES, _MOST_REPLICATES = 16, 4000, 10**9
_FURTHER = 100.0


def spent(study: Study, outcomes: Sequence[Finding]) -> list[str]:
    counts = [each.risk.replicates for each in outcomes if each.cell.theory.rate and each.sample]
    if not (study.settle and counts):
        return []
    text = f"`settle` used {min(counts):,} to {max(counts):,} replicates a point"
    on_grid = {cell.grid_point for cell in study.cells}
    added = [
        o.cell.grid_point[study.open_axis] for o in outcomes if o.cell.grid_point not in on_grid
    ]
    return [text + (f", and went on to {study.open_axis} = {show(_end(added))}." if added else ".")]


def settling_changes(study: Study, results: RunRecords) -> list[str]:
    """Return changes for `--set`, unless more work could decide nothing."""
    causes = {
        results.rates[term].verdict_cause
        for series in results.series
        if series.verdict == "inconclusive" and not series.is_curve
        for term in series.terms
    }
    if not causes & ({NOISE, RARE, NOT_YET} if study.open_axis else {NOISE, RARE}):
        return []
    most = max(cell.replicates.most for cell in study.cells if cell.theory.rate)
    count = min(max(_MORE_REPLICATES * most, _LEAST_REPLICATES), max(most, _MOST_REPLICATES))
    settle = "true"
    if study.open_axis:
        values = [cell.grid_point[study.open_axis] for cell in study.possible_cells]
        end = _end(values)
        up_to = min(end * _FURTHER, 1e308) if end == max(values) else end / _FURTHER
        settle = f"{{up_to: {show(float(f'{up_to:.3g}'))}}}"
    return [f"settle={settle}", f"replicates={count}"]


def _end(values: list[float]) -> float:
    return max(values) if towards_limit(np.array(values, dtype=float)) > 0 else min(values)
