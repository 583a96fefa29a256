"""Slopes and verdicts for risks or losses that were simulated elsewhere."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from simstudy._analysis.series import Observed
from simstudy._analysis.slopes import critical_value
from simstudy._analysis.tables import finite
from simstudy._analysis.verdicts import judge
from simstudy._api.frames.columns import (
    Columns,
    as_pandas,
    groups,
    listed,
    numbers,
    refuse_pooling,
    require,
)
from simstudy._core.errors import Place, StudyError
from simstudy._core.findings import Estimate, SharedNoise
from simstudy._core.records import Rate
from simstudy._core.study import Summary, show_values
from simstudy._engine.summaries import correlations_of, summarise
from simstudy.config.scope import Names, Scope
from simstudy.config.settings import Settings
from simstudy.config.tree import from_python

if TYPE_CHECKING:
    from pandas import DataFrame

_BY_CHANCE = 0.002
_ON_TRUST = 10**9
_NOT_COLUMNS = ("setting", "estimator", "loss", "expected", "powers", "of_power")


def fit_rates(
    table: DataFrame,
    *,
    along: Columns,
    rate: Columns | Mapping[str, Columns] | None = None,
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
    """Give the slopes and verdicts of a run for risks or losses that were simulated elsewhere.

    Formulas are written as in a config, and may use the table's columns.

    Parameters
    ----------
    table
        A pandas or polars frame with a row for each grid point, and perhaps the columns
        `replicates` and `failures`. With `losses`, it has a row for each replicate instead. Rows
        that share a value in a column `replicate` are then paired, as the points of one curve.
    along
        What the slope is taken against: a column, a formula, or a list of them for a joint fit.
    rate
        The claim: a formula, a list of terms to sum, or either of them inside `{"at_most": ...}` or
        `{"at_least": ...}`. Without it, you get slopes and no verdict.
    by
        The columns that tell the series apart. A column that a formula names, and `along` does not,
        also does so.
    risk, se
        The columns of the risk and of its standard error. An error of 0 marks an exact risk.
    losses
        The column of each replicate's loss.
    summary
        What to take of the `losses` in place of their mean: "root", "sd", "median" or, for
        example, `{"quantile": 0.9}`.
    fit
        A condition, such as "n >= 100", that picks the points for the slope.
    tolerance
        How far the limiting slope may lie from the theory's, or a list with a value for each term.
    rivals
        Other rates that the data must rule out.
    constant
        The sharp constant in front of the rate, or `{"value": 2, "tolerance": 0.01}`.

    Returns
    -------
    A DataFrame with a row for each series and `along` term. As in `rates.csv`, it has the `slope`,
    the `limit_slope`, the `theory`, the `verdict` and the finding in words, `verdict_text`.

    Examples
    --------
    >>> import pandas as pd, simstudy
    >>> table = pd.DataFrame({"n": [10, 100, 1000, 10_000], "risk": [0.21, 0.02, 0.002, 0.0002]})
    >>> table["se"] = 0.01 * table.risk
    >>> simstudy.fit_rates(table, along="n", rate="1/n").verdict.tolist()
    ['matches']
    """
    import pandas as pd

    table, by = as_pandas(table), listed(by)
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
    paired: dict[str, list[tuple[Any, Any, Summary]]] = {}
    replicate = "replicate" if "replicate" in table and "replicate" not in variables else None
    for point, rows in groups(table, variables):
        scope = Scope(names, point, {})
        theory = settings.theory(scope)
        if losses:
            refuse_pooling(rows, point, [losses], replicate)
            values = numbers(rows, losses)
            kept = np.where(np.isfinite(values), values, np.nan)
            estimate = summarise([kept], own := settings.summary(scope, Summary()))
            if replicate:
                paired.setdefault(repr(theory.setting), []).append((rows[replicate], kept, own))
        else:
            estimate = _given(rows, point, risk, se)
        observed = Observed(show_values(point), estimate, theory, bool(losses or estimate.se))
        series.setdefault(repr(theory.setting), []).append(observed)
    series |= {key: _correlated(series[key], own) for key, own in paired.items()}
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


def _correlated(points: list[Observed], rows: list[tuple[Any, Any, Summary]]) -> list[Observed]:
    """Rows with the same `replicate` may come from one run, as the points of a trajectory do."""
    import pandas as pd

    numbering, distinct = pd.factorize(pd.concat([ids for ids, _, _ in rows]))
    if len(distinct) == len(numbering):
        return points
    if (numbering < 0).any():
        raise StudyError("table", "the column 'replicate' has a missing value.")
    ends, risks = np.cumsum([len(losses) for _, losses, _ in rows]), []
    for point, places, (_, losses, summary) in zip(
        points, np.split(numbering, ends[:-1]), rows, strict=True
    ):
        aligned = np.full(places.max() + 1, np.nan)
        aligned[places] = losses
        risks.append((partial(_in_chunks, aligned), summary, point.risk.value))
    correlations = correlations_of(risks)
    if _may_be_independent(correlations, max(len(losses) for _, losses, _ in rows)):
        return points
    return [replace(point, noise=SharedNoise(correlations, i)) for i, point in enumerate(points)]


def _may_be_independent(correlations: Any, replicates: int) -> bool:
    """Separate simulations are numbered from 0 too. Their chance correlations would add noise."""
    scores = math.sqrt(replicates) * correlations
    pairs, neighbours = scores[np.triu_indices(len(scores), 1)], scores.diagonal(1)
    together = max(abs(each.sum()) / math.sqrt(each.size) for each in (pairs, neighbours))
    is_chance = abs(pairs).max() < critical_value(1 - _BY_CHANCE / pairs.size)
    return is_chance and together < critical_value(1 - _BY_CHANCE)


def _in_chunks(values: Any, size: int) -> list[Any]:
    return [values[start : start + size] for start in range(0, len(values), size)]


def _given(rows: DataFrame, point: dict[str, Any], risk: str, se: str) -> Estimate:
    at = f"at {show_values(point)}"
    if len(rows) > 1:
        raise StudyError(
            "by",
            f"{len(rows)} rows lie {at}. Name the columns that tell them apart in `by`, or, if "
            "they are replicates, the column of their losses in `losses`.",
        )
    # Without a count, the standard error is taken on trust.
    counts = {"replicates": _ON_TRUST, "failures": 0}
    found = {name: numbers(rows, name)[0] for name in (risk, se, *counts) if name in rows}
    for name, value in found.items():
        if not np.isfinite(value) or (value < 0 and name != risk):
            raise StudyError("table", f"the column {name!r} is {value:g} {at}.")
    replicates, failures = (int(found.get(name, default)) for name, default in counts.items())
    return Estimate(float(found[risk]), float(found[se]), replicates, failures)
