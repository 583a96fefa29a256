"""All measures of Morris, White and Crowther (2019), by their formulas, from stored estimates."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from simstudy import measures
from simstudy._api.frames.columns import Columns, as_pandas, listed
from simstudy._api.frames.replicates import (
    Measure,
    MethodRows,
    baselines_of,
    columns_of,
    replicates_of,
    require_fields,
)
from simstudy._core.errors import StudyError

if TYPE_CHECKING:
    from pandas import DataFrame

_RESULT_COLUMNS = ("measure", "value", "se", "replicates", "failures")


def performance(
    table: Any,
    truth: float | str,
    *,
    by: Columns = (),
    baseline: str | None = None,
    confidence: float = 0.95,
    significance: float = 0.05,
    null_value: float = 0.0,
    **columns: str | None,
) -> DataFrame:
    """Compute bias, coverage, power and the like from a table of estimates, with their errors.

    These are the measures of Morris, White and Crowther (2019). You get each one that the table's
    columns allow. A row that lacks one of its estimator's fields counts as a failure.

    Parameters
    ----------
    table
        A pandas or polars frame with a row for each replicate of each estimator. Its fields are the
        columns `estimate`, `se`, `df`, `low`, `high` and `pvalue`, as far as they exist. The
        columns `estimator` and `estimand` split it as `by` does, and `replicate` pairs estimators.
    truth
        The true value, or the name of the column that holds it.
    by
        The columns that define a setting.
    baseline
        The estimator over which the gain in precision is taken. By default it is the first.
    confidence
        The level of the intervals that are made from `estimate` and `se`.
    significance
        The level of the test.
    null_value
        Without a `pvalue`, the test rejects if its interval excludes this value.
    columns
        Your own names for the columns above, as in `estimate="b"`. None says that there is none.

    Returns
    -------
    A DataFrame with a row for each setting, estimator and `measure`. It has the measure's `value`,
    its Monte Carlo `se`, and the counts of `replicates` and `failures`. Where an estimator has
    fewer than two complete replicates, its measures are NaN.

    Examples
    --------
    >>> import pandas as pd, simstudy
    >>> table = pd.DataFrame({"method": "OLS", "b": [1.0, 2.0, 6.0, None]})
    >>> found = simstudy.performance(table, 2, estimate="b", estimator="method")
    >>> found.set_index("measure").loc[["bias"], ["method", "value", "failures"]].values.tolist()
    [['OLS', 1.0, 1]]
    """
    import pandas as pd

    table = as_pandas(table)
    roles = columns_of(table, by, columns, truth)
    for name in (*listed(by), roles.get("estimator"), roles.get("estimand")):
        if name in _RESULT_COLUMNS:
            raise StudyError("by", f"the result has a column {name!r} of its own; rename yours.")
    rows = []
    with np.errstate(all="ignore"):
        require_fields(table, roles, columns, [*listed(by), truth])
        found = replicates_of(table, truth, by, roles)
        is_paired = len(found) > 1 and {"estimator", "replicate"} <= roles.keys()
        for each, base in zip(found, baselines_of(found, baseline, "estimate"), strict=True):
            figures = [*_of_estimates(each), *_of_intervals(each, confidence)]
            if "estimate" in each.fields and is_paired and base:
                figures += _precision_gain(each, base)
            if each.has_interval or "pvalue" in each.fields:
                test = {"significance": significance, "null_value": null_value}
                figures.append(each.figure(measures.rejection_rate, **test))
            counts = each.tried, each.tried - len(each.truth)
            rows += [
                each.setting | dict(zip(_RESULT_COLUMNS, (*figure, *counts), strict=True))
                for figure in figures
            ]
    return pd.DataFrame(rows)


def _of_estimates(each: MethodRows) -> Iterator[Measure]:
    if "estimate" not in each.fields:
        return
    estimates = [math.nan] if each.is_dead else each.fields["estimate"]
    yield "mean", float(np.mean(estimates)), math.nan
    yield "median", float(np.median(estimates)), math.nan
    yield each.figure(measures.bias)
    if each.truth.all():
        yield each.figure(measures.relative_bias)
    _, spread, _ = each.figure(measures.empirical_se)
    # The published error assumes normal estimates; that of a run uses their fourth moment.
    relative_error = math.nan if each.is_dead else 1 / math.sqrt(2 * (len(each.truth) - 1))
    yield "empirical_se", spread, spread * relative_error
    yield each.figure(measures.mse)
    yield each.figure(measures.rmse)
    if "se" not in each.fields:
        return
    variances = each.losses(measures.model_se)
    yield "mean_variance", float(variances.mean()), math.nan
    yield "median_variance", float(np.median(variances)), math.nan
    _, model, model_error = figure = each.figure(measures.model_se)
    yield figure
    if spread:
        error = math.hypot(model_error, model * relative_error) / spread
        yield "model_se_error_percent", 100 * (model / spread - 1), 100 * error


def _of_intervals(each: MethodRows, confidence: float) -> Iterator[Measure]:
    if not each.has_interval:
        return
    yield each.figure(measures.coverage, confidence=confidence)
    if "estimate" in each.fields:
        centre = each.truth + each.losses(measures.bias).mean()
        _, share, error = each.figure(measures.coverage, confidence=confidence, truth=centre)
        yield "bias_eliminated_coverage", share, error
    if not np.isinf(each.losses(measures.interval_length, confidence=confidence)).any():
        yield each.figure(measures.interval_length, confidence=confidence)


def _precision_gain(each: MethodRows, baseline: MethodRows) -> Iterator[Measure]:
    """100 (baseline's variance / own variance - 1), on the replicates that both completed."""
    if each.is_dead or baseline.is_dead:
        yield "precision_gain_percent", math.nan, math.nan
        return
    _, ours, theirs = np.intersect1d(each.ids, baseline.ids, return_indices=True)
    own, other = each.losses(measures.bias)[ours], baseline.losses(measures.bias)[theirs]
    if len(own) > 1 and np.ptp(own) > 0 and np.ptp(other) > 0:
        ratio = float(other.var() / own.var())
        unshared = 0 if each is baseline else max(1 - np.corrcoef(own, other)[0, 1] ** 2, 0)
        error = 2 * ratio * math.sqrt(unshared / (len(own) - 1))
        yield "precision_gain_percent", 100 * (ratio - 1), 100 * error
