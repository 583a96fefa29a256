"""How the best tuning moves along the grid: the exponent in h ~ n^a."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from simstudy._analysis.powers import bracketed
from simstudy._analysis.slopes import LogLogFit
from simstudy._core.declare import Between
from simstudy._core.findings import Finding
from simstudy._core.records import TuningTrend
from simstudy._core.study import is_number


def trends(series: int, outcomes: Sequence[Finding]) -> Iterator[TuningTrend]:
    """Yield a trend for each numeric `best_over` name and each `along` term of one series."""
    fitted = [each for each in outcomes if each.cell.theory.in_fit]
    for name in outcomes[0].cell.tunings.axes:
        values = [each.tuning.values[name] for each in outcomes]
        if not all(map(is_number, values)):
            continue
        found = [TuningTrend(series, name, term, values) for term in outcomes[0].cell.theory.along]
        if found and len(fitted) >= len(found) + 2:
            _fit(found, fitted)
        yield from found


def _fit(found: list[TuningTrend], outcomes: Sequence[Finding]) -> None:
    """The error comes from the scatter about the line, as a chosen value has none of its own."""
    name = found[0].parameter
    values = np.array([each.tuning.values[name] for each in outcomes], dtype=float)
    along = np.array([list(each.cell.theory.along.values()) for each in outcomes])
    design = LogLogFit(along)
    if not (design.is_identified and (values > 0).all()):
        return
    exponents, errors = design.slopes(values), design.scatter_errors(values)
    at_edge = sum(each.tuning.values[name] in _ends(each, name) for each in outcomes)
    for trend, exponent, error, logs in zip(found, exponents, errors, np.log(along).T, strict=True):
        trend.exponent, trend.exponent_se = float(exponent), float(error)
        trend.intercept = float(np.log(values).mean() - exponent * logs.mean())
        base = bracketed(trend.along)
        trend.sentence = (
            f"The best {name} goes like {base}^{exponent:z.3f}, with a standard error of "
            f"{round(error, 6):.2g} in the exponent."
        )
        if np.ptp(values) == 0:
            trend.sentence = f"The best {name} is {values[0]:g} at every point."
        if at_edge:
            trend.sentence += (
                f" At {at_edge} of {len(outcomes)} points it is the least or the greatest value on "
                "offer, which may hide a better one."
            )


def _ends(outcome: Finding, name: str) -> tuple[float, float]:
    axis = outcome.cell.tunings.axes[name]
    numbers = (axis.low, axis.high) if isinstance(axis, Between) else [*filter(is_number, axis)]
    return min(numbers), max(numbers)
