"""The keys of `Result.figure` and `Result.latex`: checked like a config's, and laid over them."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from simstudy._core.errors import Place, StudyError
from simstudy._core.records import FIGURE_PLACES, RunRecords, Values
from simstudy._report.factors import is_at
from simstudy.config import keys, presentation
from simstudy.config.tree import Node, from_python


def figure_keys(records: RunRecords, given: Mapping[str, Any]) -> Values:
    if "contour" in given and "map" in records.figure and not set(FIGURE_PLACES) & set(given):
        given = {k: v for k, v in records.figure.items() if k in FIGURE_PLACES} | dict(given)
    found = presentation.read_figure(_tree(given, "figure"), _levels(records), Path.cwd())
    return _laid_over(records, records.figure, given, found, (*FIGURE_PLACES, "contour"))


def table_keys(records: RunRecords, given: Mapping[str, Any]) -> Values:
    found = presentation.read_table(_tree(given, "latex"), _levels(records))
    return _laid_over(records, records.table, given, found, keys.TABLE_PLACES)


def _tree(given: Mapping[str, Any], method: str) -> Node:
    return from_python({k: v for k, v in given.items() if v is not None}, Place(method))


def _levels(records: RunRecords) -> presentation.Levels:
    labels = dict.fromkeys((row.estimator, row.loss) for row in records.risks)
    return presentation.levels_of(records.variables, (row.point for row in records.risks), labels)


def _laid_over(
    records: RunRecords,
    stored: Values,
    given: Mapping[str, Any],
    found: Values,
    places: tuple[str, ...],
) -> Values:
    """A new layout replaces the whole of the config's, and None takes a key away."""
    if "at" in found and not any(is_at(row, found["at"]) for row in records.risks):
        raise StudyError("at", "no result has all of these values.")
    replaced = {*given, *(places if set(places) & set(found) else ())}
    return {key: value for key, value in stored.items() if key not in replaced} | found
