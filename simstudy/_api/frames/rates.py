"""Slopes and verdicts for risks or losses that were simulated elsewhere."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from simstudy._analysis.tables import finite
from simstudy._analysis.verdicts import MIN_REPLICATES, Observed, judge
from simstudy._api.frames.columns import Columns, groups, listed, numbers, refuse_pooling, require
from simstudy._core.errors import Place, StudyError
from simstudy._core.findings import Estimate
from simstudy._core.records import Rate
from simstudy._core.study import Summary, show_values
from simstudy._engine.summaries import summarise
from simstudy.config.scope import Names, Scope
from simstudy.config.settings import Settings
from simstudy.config.tree import from_python

if TYPE_CHECKING:
    from pandas import DataFrame

_NOT_COLUMNS = ("setting", "estimator", "loss", "expected")


def fit_rates(
    table: DataFrame,
    *,
    along: Columns,
    rate: str | None = None,
    by: Columns = (),
    risk: str = "risk",
    se: str = "se",
    losses: str | None = None,
    summary: str | Mapping[str, float] | None = None,
    fit: str | None = None,
    tolerance: float | Sequence[float] | None = None,
    rivals: Columns | None = None,
    constant: float | str | Mapping[str, Any] | None = None,
) -> DataFrame:
    """Return a row per series and `along` term, with the slope and the verdict of a run.

    The table has a row per point, with the columns named by `risk` and `se`, and perhaps
    `replicates` and `failures`. Or it has a row per replicate, in the column named by `losses`.
    A series is one value of each column in `by`, and of each that a formula names and `along`
    does not. The other options mean what they do in a config, and their formulas see the columns.
    """
    import pandas as pd

    by = listed(by)
    require(table, by, "by")
    require(table, [losses] if losses else [risk, se], "losses" if losses else "risk and se")
    if summary and not losses:
        raise StudyError("summary", "it needs a row per replicate; name the column in `losses`.")
    options = {"along": along, "rate": rate, "fit": fit, "tolerance": tolerance, "rivals": rivals}
    given: dict[str, Any] = options | {"constant": constant, "summary": summary}
    nodes = from_python({k: v for k, v in given.items() if v is not None}, Place("fit_rates")).value
    names = Names(Path.cwd(), {name for name in table.columns if isinstance(name, str)}, {})
    named = set().union(*(names.check(node) for key, node in nodes.items() if key != "summary"))
    variables = [*by, *(name for name in table.columns if name in named and name not in by)]
    axes = dict.fromkeys(variables, from_python(None, Place("table")))  # They have no formulas.
    settings = Settings(nodes, None, names, tuple(variables), axes, None)

    series: dict[str, list[Observed]] = {}
    for point, rows in groups(table, variables):
        scope = Scope(names, point, {})
        theory = settings.theory(scope)
        if losses:
            refuse_pooling(rows, point, [losses])
            values = numbers(rows, losses)
            kept = np.where(np.isfinite(values), values, np.nan)
            estimate = summarise([kept], settings.summary(scope, Summary()))
        else:
            estimate = _given(rows, point, risk, se)
        observed = Observed(show_values(point), estimate, theory, bool(losses or estimate.se))
        series.setdefault(repr(theory.setting), []).append(observed)
    judged = [
        finite(row)
        for points in series.values()
        for row in judge(points, Rate(dict(points[0].theory.setting), "", "", ""))
    ]
    return pd.DataFrame(
        row.setting
        | {k: np.nan if v is None else v for k, v in vars(row).items() if k not in _NOT_COLUMNS}
        for row in judged
    )


def _given(rows: DataFrame, point: dict[str, Any], risk: str, se: str) -> Estimate:
    at = f"at {show_values(point)}"
    if len(rows) > 1:
        raise StudyError(
            "by",
            f"{len(rows)} rows lie {at}. Name the columns that tell them apart in `by`, or, if "
            "they are replicates, the column of their losses in `losses`.",
        )
    # Without a count, the standard error is taken on trust.
    counts = {"replicates": MIN_REPLICATES, "failures": 0}
    found = {name: numbers(rows, name)[0] for name in (risk, se, *counts) if name in rows}
    for name, value in found.items():
        if not np.isfinite(value) or (value < 0 and name != risk):
            raise StudyError("table", f"the column {name!r} is {value:g} {at}.")
    replicates, failures = (int(found.get(name, default)) for name, default in counts.items())
    return Estimate(float(found[risk]), float(found[se]), replicates, failures)
