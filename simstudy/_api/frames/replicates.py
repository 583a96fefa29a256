"""A table with a row per replicate, split by setting and estimator into checked fields."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from simstudy import measures
from simstudy._api.frames.columns import (
    Columns,
    groups,
    listed,
    numbers,
    refuse_pooling,
    require,
)
from simstudy._core.declare import AnyFunction, mark_of
from simstudy._core.errors import StudyError, suggest
from simstudy._core.study import Summary, show_values
from simstudy._engine.summaries import summarise

if TYPE_CHECKING:
    from pandas import DataFrame, Series

Measure = tuple[str, float, float]  # A measure, its value and its Monte Carlo error.

_ROLES = (*measures.FIELDS, "estimand", "estimator", "replicate")


@dataclass(frozen=True)
class MethodRows:
    """The complete replicates of one estimator at one setting."""

    setting: dict[str, Any]
    scenario: dict[str, Any]  # The setting without the estimator.
    estimator: Any
    fields: dict[str, Any]
    truth: Any
    ids: Any
    tried: int

    @property
    def is_dead(self) -> bool:
        """Whether too few replicates are complete for any measure."""
        return len(self.truth) < 2

    @property
    def has_interval(self) -> bool:
        return _give_an_interval(self.fields)

    def interval(self, confidence: float) -> tuple[Any, Any]:
        return measures.Report(self.fields, None).interval(confidence)

    def losses(self, measure: AnyFunction, **parameters: Any) -> Any:
        if self.is_dead:
            return np.full(2, np.nan)
        try:
            return mark_of(measure, "twin")(self.fields, self.truth, **parameters).astype(float)
        except ValueError as error:
            raise StudyError(show_values(self.setting) or "table", f"{error}.") from None

    def figure(self, measure: AnyFunction, **parameters: Any) -> Measure:
        summary = Summary(mark_of(measure, "summary") or "mean")
        found = summarise([self.losses(measure, **parameters)], summary)
        return measure.__name__, found.value, found.se


def columns_of(
    table: DataFrame, by: Columns, named: Mapping[str, str | None], truth: float | str = 0.0
) -> dict[str, str]:
    """Return the column for each role that the table fills. A setting is never a field."""
    by = listed(by)
    require(table, by, "by")
    require(table, [truth] if isinstance(truth, str) else [], "truth")
    for role, name in named.items():
        if role not in _ROLES:
            raise StudyError(role, f"there is no such option.{suggest(role, _ROLES)}")
        require(table, [] if name is None else [name], role)
        if name in by and role not in ("estimand", "estimator"):
            raise StudyError(role, f"the column {name!r} is in `by`, so it cannot also be this.")
    taken = {*by, truth, *named.values()}
    found = {}
    for role in _ROLES:
        # Beside a setting `df`, the field is called `df_`.
        usual = f"{role}_" if role in table and f"{role}_" in table else role
        is_free = usual not in taken or (usual in by and role in ("estimand", "estimator"))
        if (name := named.get(role, usual if usual in table and is_free else None)) is not None:
            found[role] = name
    return found


def require_fields(
    table: DataFrame, columns: dict[str, str], named: Collection[str], others: Collection[Any]
) -> None:
    """Stop, or at least warn, if a field seems to go by a name that was not given."""
    if ("low" in columns) != ("high" in columns):
        lacking = "high" if "low" in columns else "low"
        raise StudyError(lacking, f'an interval needs both ends; name one as in {lacking}="end".')
    if "estimate" in columns:
        return
    advice = 'Name their column, as in estimate="b", or pass estimate=None if there is none.'
    if not _give_a_measure(columns):
        cause = "the table needs estimates, intervals (low and high) or p-values (pvalue). "
        raise StudyError("estimate", cause + 'Name their columns, as in estimate="b".')
    if "estimate" in named:
        return
    used = {*columns.values(), *others}
    spare = [name for name in table if name not in used and table[name].dtype.kind == "f"]
    for name in spare if "low" in columns else []:
        low, value, high = (numbers(table, n) for n in (columns["low"], name, columns["high"]))
        if ((low <= value) & (value <= high)).any() and not ((value < low) | (high < value)).any():
            raise StudyError("estimate", f"{name!r} seems to hold the estimates. {advice}")
    if "se" in columns:
        raise StudyError("estimate", f"the table has standard errors but no estimates. {advice}")
    if spare:
        warnings.warn(f"the table has no estimates, so no bias is given. {advice}", stacklevel=3)


def replicates_of(
    table: DataFrame, truth: float | str, by: Columns, columns: dict[str, str]
) -> list[MethodRows]:
    """Split a table by setting and estimator. A row that lacks one of its fields has failed."""
    estimator, replicate = columns.get("estimator"), columns.get("replicate")
    owners = [columns[role] for role in ("estimand", "estimator") if role in columns]
    keys = list(dict.fromkeys([*listed(by), *owners]))
    present = {role: name for role, name in columns.items() if role in measures.FIELDS}
    values = {field: numbers(table, name) for field, name in present.items()}
    if "estimate" in values:  # As in a run, an infinite estimate has failed.
        values["estimate"] = np.where(np.isinf(values["estimate"]), np.nan, values["estimate"])
    truths = numbers(table, truth) if isinstance(truth, str) else np.full(len(table), float(truth))
    ids = table[replicate].factorize()[0] if replicate else None
    # An estimator's fields are those that it gives anywhere, so a cell without one has failed.
    given = {
        repr([own[name] for name in owners]): _given(values, rows.index)
        for own, rows in groups(table, owners)
    }
    found = []
    for setting, rows in groups(table, keys):
        measured = [n for field, n in present.items() if field != "df" or not _is_a_factor(rows[n])]
        refuse_pooling(rows, setting, [*measured, str(truth)], replicate)
        own = _given(values, rows.index)
        if estimator:
            own |= given[repr([setting[name] for name in owners])] - {"df"}
        names = [field for field in values if field in own or not _give_a_measure(own)]
        places = rows.index.to_numpy()
        kept = places[~np.isnan([values[field][places] for field in names]).any(axis=0)]
        at = show_values(setting) or "table"
        if not np.isfinite(truths[kept]).all():
            raise StudyError(at, "every complete replicate needs a finite truth.")
        if ids is not None and (ids[kept] < 0).any():
            raise StudyError(at, f"a complete replicate has no value in {replicate!r}.")
        found.append(
            MethodRows(
                setting,
                {name: value for name, value in setting.items() if name != estimator},
                setting[estimator] if estimator else None,
                {field: values[field][kept] for field in names},
                truths[kept],
                None if ids is None else ids[kept],
                len(rows),
            )
        )
    if all(each.tried < 2 for each in found):
        raise StudyError("table", "there must be two or more replicates of a setting.")
    return found


def baselines_of(
    found: list[MethodRows], baseline: str | None, field: str
) -> list[MethodRows | None]:
    """Return each one's baseline: the estimator named, or else the first with this field."""
    order = list(dict.fromkeys(repr(each.estimator) for each in found))
    if baseline is not None and all(baseline != each.estimator for each in found):
        cause = f"no estimator is called {baseline!r}. Their column is the option `estimator`."
        raise StudyError("baseline", cause)
    chosen = {
        repr(each.scenario): each
        for each in sorted(found, key=lambda each: -order.index(repr(each.estimator)))
        if field in each.fields and baseline in (None, each.estimator)
    }
    return [chosen.get(repr(each.scenario)) for each in found]


def _given(values: dict[str, Any], places: Any) -> set[str]:
    return {field for field, column in values.items() if not np.isnan(column[places]).all()}


def _is_a_factor(degrees_of_freedom: Series) -> bool:
    """A few values that are all equally frequent were chosen by the user, not by a fit."""
    counts = degrees_of_freedom.value_counts()
    return len(counts) > 1 and counts.min() == counts.max() >= 10


def _give_an_interval(fields: Collection[str]) -> bool:
    return {"low", "high"} <= {*fields} or {"estimate", "se"} <= {*fields}


def _give_a_measure(fields: Collection[str]) -> bool:
    return "estimate" in fields or "pvalue" in fields or _give_an_interval(fields)
