"""All measures of Morris, White and Crowther (2019), by their formulas, from stored estimates."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from simstudy import measures
from simstudy._api.frames.columns import Columns, groups, listed, numbers, refuse_pooling, require
from simstudy._core.declare import AnyFunction, mark_of
from simstudy._core.errors import StudyError
from simstudy._core.study import Summary, show_values
from simstudy._engine.summaries import summarise

if TYPE_CHECKING:
    from pandas import DataFrame

Measure = tuple[str, float, float]  # A measure, its value and its Monte Carlo error.


@dataclass(frozen=True)
class MethodRows:
    """The complete replicates of one estimator at one setting."""

    setting: dict[str, Any]
    fields: dict[str, Any]
    truth: Any
    ids: Any
    tried: int

    @property
    def scenario(self) -> str:
        """What is the same for all estimators at one setting."""
        return repr(self.setting | {"estimator": ""})

    @property
    def has_interval(self) -> bool:
        return {"low", "high"} <= self.fields.keys() or {"estimate", "se"} <= self.fields.keys()

    def interval(self, confidence: float) -> tuple[Any, Any]:
        return measures.Report(self.fields, None).interval(confidence)

    def losses(self, measure: AnyFunction, **parameters: Any) -> Any:
        try:
            return mark_of(measure, "twin")(self.fields, self.truth, **parameters).astype(float)
        except ValueError as error:
            raise StudyError(show_values(self.setting) or "table", f"{error}.") from None

    def figure(self, measure: AnyFunction, **parameters: Any) -> Measure:
        summary = Summary(mark_of(measure, "summary") or "mean")
        found = summarise([self.losses(measure, **parameters)], summary)
        return measure.__name__, found.value, found.se


def replicates_of(table: DataFrame, truth: float | str, by: Columns) -> Iterator[MethodRows]:
    """Split a table by setting and estimator. A row that lacks one of its fields has failed."""
    by = list(dict.fromkeys([*listed(by), *["estimator"] * ("estimator" in table)]))
    require(table, by, "by")
    require(table, [truth] if isinstance(truth, str) else [], "truth")
    if not (present := [field for field in measures.FIELDS if field in table]):
        raise StudyError("table", f"it needs some of the columns {', '.join(measures.FIELDS)}.")
    for setting, rows in groups(table, by):
        refuse_pooling(rows, setting, [*present, str(truth)])
        columns = {field: numbers(rows, field) for field in present}
        columns = {field: c for field, c in columns.items() if not np.isnan(c).all()} or columns
        kept = ~np.isnan(list(columns.values())).any(axis=0)
        true = numbers(rows, truth) if isinstance(truth, str) else np.full(len(rows), float(truth))
        at = show_values(setting) or "table"
        if kept.sum() < 2 or not np.isfinite(true[kept]).all():
            raise StudyError(at, "there must be two or more complete replicates, with a truth.")
        if "replicate" in rows and not rows["replicate"].is_unique:
            raise StudyError(at, "a replicate is repeated; name what tells them apart in `by`.")
        ids = rows["replicate"].to_numpy()[kept] if "replicate" in rows else None
        fields = {field: column[kept] for field, column in columns.items()}
        yield MethodRows(setting, fields, true[kept], ids, len(rows))


def performance(
    table: DataFrame,
    truth: float | str,
    *,
    by: Columns = (),
    baseline: str | None = None,
    confidence: float = 0.95,
    significance: float = 0.05,
    null_value: float = 0.0,
) -> DataFrame:
    """Return every measure that the table's columns allow, with its Monte Carlo error.

    The table has a row per replicate, and some of the columns estimate, se, df, low, high and
    pvalue. `truth` is a number or a column. With the columns `estimator` and `replicate`, each
    estimator's precision is held against that of `baseline`, by default the first.
    """
    import pandas as pd

    found = list(replicates_of(table, truth, by))
    baselines = baselines_of(found, baseline, "estimate")
    rows = []
    for each in found:
        figures = [*_of_estimates(each), *_of_intervals(each, confidence)]
        if "estimate" in each.fields and len(found) > 1 and each.ids is not None:
            figures += _precision_gain(each, baselines.get(each.scenario))
        if each.has_interval or "pvalue" in each.fields:
            test = {"significance": significance, "null_value": null_value}
            figures.append(each.figure(measures.rejection_rate, **test))
        counts = {"replicates": each.tried, "failures": each.tried - len(each.truth)}
        rows += [each.setting | {"measure": m, "value": v, "se": e} | counts for m, v, e in figures]
    return pd.DataFrame(rows)


def baselines_of(
    found: list[MethodRows], baseline: str | None, field: str
) -> dict[str, MethodRows]:
    """Return each scenario's baseline: the estimator named, or else the first with this field."""
    if baseline is not None and all(baseline != e.setting.get("estimator") for e in found):
        raise StudyError("baseline", f"the column 'estimator' does not hold {baseline!r}.")
    return {
        each.scenario: each
        for each in reversed(found)
        if field in each.fields and baseline in (None, each.setting.get("estimator"))
    }


def _of_estimates(each: MethodRows) -> Iterator[Measure]:
    if "estimate" not in each.fields:
        return
    yield "mean", float(each.fields["estimate"].mean()), math.nan
    yield "median", float(np.median(each.fields["estimate"])), math.nan
    yield each.figure(measures.bias)
    if each.truth.all():
        yield each.figure(measures.relative_bias)
    _, spread, _ = each.figure(measures.empirical_se)
    # The published error assumes normal estimates; that of a run uses their fourth moment.
    relative_error = 1 / math.sqrt(2 * (len(each.truth) - 1))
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
    if np.isfinite(each.losses(measures.interval_length, confidence=confidence)).all():
        yield each.figure(measures.interval_length, confidence=confidence)


def _precision_gain(each: MethodRows, baseline: MethodRows | None) -> Iterator[Measure]:
    """100 (baseline's variance / own variance - 1), on the replicates that both completed."""
    if baseline is None or "estimator" not in each.setting:
        return
    _, ours, theirs = np.intersect1d(each.ids, baseline.ids, return_indices=True)
    own, other = each.losses(measures.bias)[ours], baseline.losses(measures.bias)[theirs]
    if len(own) > 1 and np.ptp(own) > 0 and np.ptp(other) > 0:
        ratio = float(other.var() / own.var())
        unshared = 0 if each is baseline else max(1 - np.corrcoef(own, other)[0, 1] ** 2, 0)
        error = 2 * ratio * math.sqrt(unshared / (len(own) - 1))
        yield "precision_gain_percent", 100 * (ratio - 1), 100 * error
