"""All risks of a study as one table, laid out by the `table` key or so as to fit a page."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from simstudy._core.lists import grouped, spread
from simstudy._core.records import MANY_VALUES, Risk, RunRecords, Values
from simstudy._core.study import show_values
from simstudy._report.answer_tables import solution_cells, with_errors
from simstudy._report.factors import (
    Key,
    Observation,
    combinations,
    count,
    levels,
    name_of,
    observations,
    selected,
    short_values,
)
from simstudy._report.off_level import off_level
from simstudy._report.paging import Heading, PaperTable, paged
from simstudy._report.rounding import NumberFormat
from simstudy._report.tables import (
    MOST_ESTIMATORS,
    MOST_LOSSES,
    MathText,
    Numeric,
    TableCell,
    distinct_bounds,
    in_place_of_a_risk,
    marks_explained,
    marks_of,
    value_cell,
)
from simstudy._report.wording import cut, main_file

MOST_ROWS = 400
_MOST_TO_FIT = 2000  # No page holds more numbers, so no further layouts are tried for them.

_WORDS = {"estimator": "estimator", "estimand": "estimand", "loss": "measure"}

_Plan = tuple[list[str], list[str]]  # The variables of the rows, and of the columns.


@dataclass
class _Entry(Observation):
    """A risk, a lower bound or a count of failures."""

    value: float | None = None
    se: float | None = None
    mark: str = ""
    text: str = ""  # In place of a value.
    is_count: bool = False


@dataclass
class _Layout:
    rows: list[str]
    columns: list[str]
    errors: str


def results_table(results: RunRecords, keys: Values) -> PaperTable:
    """Return the first layout that takes the fewest tables, with the estimators side by side."""
    results = selected(results, keys.get("at", {}))
    every, cuts = _within_limits(observations(results, results.variables), results)
    entries = _entries(every, results, keys)
    short, best = short_values(results), None
    for layout in _layouts(entries, results.variables, keys):
        table = _table(entries, layout, short, keys.get("digits"))
        if layout.errors == "largest" and "errors" not in keys and _has_powers(table):
            continue  # The largest error says nothing of a risk that is decades smaller.
        parts, size = paged(table)
        cost = len(parts) + 0.5 * size.is_tiny
        if best is None or cost < best[0]:
            best = cost, table, layout
        if cost == 1:
            break
    assert best
    _, table, layout = best
    table.caption = _caption(every, results, layout, short)
    table.notes = marks_explained(table.rows) + cuts
    return table


def _within_limits(
    every: list[Observation], results: RunRecords
) -> tuple[list[Observation], list[str]]:
    cuts, variables, file = [], results.variables, main_file(results)
    for names, most, things in (
        (variables, MOST_ROWS, "grid points"),
        (["estimator"], MOST_ESTIMATORS, "estimators"),
        (["loss"], MOST_LOSSES, "losses"),
    ):
        keys = list(dict.fromkeys(each.key(names) for each in every))
        kept = set(spread(keys, most) if names is variables else keys[:most])
        every = [each for each in every if each.key(names) in kept]
        cuts += cut(len(kept), len(keys), things, file)
    return every, cuts


def _entries(every: list[Observation], results: RunRecords, keys: Values) -> list[_Entry]:
    """Curves and failures count as further losses, and lower bounds as further estimators."""
    off = set(map(id, off_level([each.row for each in every], keys.get("mark", True))))
    by_loss = grouped((each.row.loss, each) for each in every)
    entries, variables, solutions = [], results.variables, solution_cells(results)
    for loss, own in by_loss.items():
        name = name_of(own) if loss else _new_label("curve", by_loss)
        for each in own:
            row = each.row
            mark = marks_of(row, is_off_level=id(row) in off) * bool(loss)
            text = solutions.get(id(row), in_place_of_a_risk(row) * (row.risk is None))
            fields = {"text": text} if text else {"value": row.risk, "se": row.se, "mark": mark}
            entries.append(_entry(each, {"loss": name}, **fields))
        entries += _bounds(own, name, variables, levels(every, "estimator"))
    return entries + _failures(
        [e for e in every if e.row.loss and not e.row.counts_failures],
        variables,
        levels(entries, "loss"),
    )


def _entry(source: Observation, labels: Values, **fields: Any) -> _Entry:
    return _Entry(source.labels | labels, source.row, source.series, source.in_fit, **fields)


def _new_label(label: str, taken: Container[str]) -> str:
    return _new_label(f"{label}'", taken) if label in taken else label


def _bounds(
    own: list[Observation], loss: str, variables: list[str], taken: list[str]
) -> list[_Entry]:
    """Give each distinct lower bound once, named after the first estimator that it is for."""
    bounded = grouped((e.row.estimator, e) for e in own if e.row.lower_bound is not None)
    bounds = {k: {e.key(variables): e.row.lower_bound for e in v} for k, v in bounded.items()}
    return [
        _entry(
            each, {"loss": loss, "estimator": _new_label(name, taken)}, value=each.row.lower_bound
        )
        for label, name in distinct_bounds(bounds).items()
        for each in bounded[label]
    ]


def _failures(risks: list[Observation], variables: list[str], taken: list[str]) -> list[_Entry]:
    """Count failures once for all losses, unless they differ."""
    risks = [each for each in risks if each.row.replicates]
    fits = grouped((each.key([*variables, "estimator"]), each) for each in risks).values()
    if all(len({(e.row.failures, e.row.replicates) for e in own}) == 1 for own in fits):
        counted = {"failures": [own[0] for own in fits]}
    else:
        counted = grouped((f"failures of {each.row.loss}", each) for each in risks)
    with_total = len({each.row.replicates for each in risks}) > 1  # Else the caption has it.
    return [
        _entry(
            each,
            {"loss": _new_label(name, taken)},
            text=_count(each.row, with_total),
            is_count=True,
        )
        for name, own in counted.items()
        if any(each.row.failures for each in own)
        for each in own
    ]


def _count(row: Risk, with_total: bool) -> Numeric:
    return Numeric(f"{row.failures}" + f"/{row.replicates}" * with_total)


def _layouts(entries: list[_Entry], variables: list[str], keys: Values) -> list[_Layout]:
    """Return the layouts to try, the most readable first."""
    errors = [keys["errors"]] if "errors" in keys else ["each", "largest"]
    plans = _plans(entries, variables, keys)
    if len(entries) > _MOST_TO_FIT:
        errors, plans = errors[:1], plans[:1]
    # One error for a whole column must not stand for several measures.
    mixes = "errors" not in keys and len({e.row.loss for e in entries} - {""}) > 1
    return [
        _Layout(rows, columns, kind)
        for group in plans
        for kind in errors
        for rows, columns in group
        if not (mixes and kind == "largest" and "loss" in rows)
    ]


def _plans(entries: list[_Entry], variables: list[str], keys: Values) -> list[list[_Plan]]:
    """Return the usual rows and columns, and then those that have a variable across the table."""
    rows, columns = list(keys.get("rows", ())), list(keys.get("columns", ()))

    def unplaced(*names: str) -> list[str]:
        return [n for n in names if n not in (*rows, *columns) and count(entries, [n]) > 1]

    # The points of a slope stand together.
    settings = {name for each in entries if each.series.terms for name in each.series.setting}
    free = unplaced(*sorted(variables, key=lambda name: name not in settings))
    loss, estimator = unplaced("loss"), unplaced("estimator")
    if "rows" in keys and "columns" in keys:
        return [[(free + rows, loss + columns + estimator)]]
    if "columns" in keys:
        return [[(loss + free + estimator, columns)]]
    if "rows" in keys:
        return [[(rows, free + loss + estimator)]]
    usual = [(free, loss + estimator), *[(loss + free, estimator)] * bool(loss and estimator)]
    ranked = sorted(free, key=lambda name: count(entries, [name])) if len(free) > 1 else []
    down = {name: [other for other in free if other != name] for name in ranked}
    across = [(loss + down[name], [name, *estimator]) for name in ranked]
    sides = [name for name in ranked if count(entries, [name]) >= MANY_VALUES]
    maps = [(loss + estimator + down[name], [name]) for name in sides if len(sides) > 1]
    return [usual, across, maps]


def _table(
    entries: list[_Entry], layout: _Layout, short: dict[Key, Any], digits: int | None
) -> PaperTable:
    # An estimator that never failed needs no column to say so.
    telling = {
        each.key(layout.columns) for each in entries if not each.is_count or each.row.failures
    }
    entries = [each for each in entries if each.key(layout.columns) in telling]
    entries = _without_repeated_curves(entries, layout)
    rows, columns = combinations(entries, layout.rows), combinations(entries, layout.columns)
    formats, cells = _formats(entries, layout, digits), {}
    for entry in entries:
        cell: TableCell = entry.text
        if entry.value is not None:
            se = entry.se if layout.errors == "each" and entry.row.path != "exact" else None
            cell = replace(formats[id(entry)].write(entry.value, se), mark=entry.mark)
        cells[entry.key(layout.rows), entry.key(layout.columns)] = cell
    body: list[list[TableCell]] = [
        [
            *(value_cell(short.get(pair, pair[1])) for pair in zip(layout.rows, row, strict=True)),
            *(cells.get((row, column), "") for column in columns),
        ]
        for row in rows
    ]
    headings: list[tuple[Heading, ...]] = [(_name_cell(name),) for name in layout.rows]
    alone = (entries[0].row.estimator if "estimator" not in layout.rows else "",)
    headings += [_headings(layout.columns, column, short) or alone for column in columns]
    table = PaperTable("", headings, body, len(layout.rows))
    if len(layout.rows) > 1 and len(rows) >= 2 * count(entries, layout.rows[:1]):
        table.breaks = {i for i, (a, b) in enumerate(pairwise(rows), start=1) if a[0] != b[0]}
    if layout.errors == "largest":
        noisy = grouped((each.key(layout.columns), each) for each in entries if each.se)
        worst = {key: max(own, key=lambda each: each.se) for key, own in noisy.items()}
        table.largest_errors = [
            formats[id(worst[key])].write_error(worst[key].se) if key in worst else ""
            for key in columns
        ] * bool(worst)
    return table


def _without_repeated_curves(entries: list[_Entry], layout: _Layout) -> list[_Entry]:
    """A curve in rows of its own needs only one, if it does not depend on their last variable."""
    if "loss" not in layout.rows or (last := layout.rows[-1]) in _WORDS:
        return entries
    others = [*layout.rows[:-1], *layout.columns]
    curves = grouped((each.key(others), each) for each in entries if not each.row.loss).values()
    if any(len({each.value for each in own}) > 1 for own in curves) or all(
        len(own) == 1 for own in curves
    ):
        return entries
    once = [replace(own[0], labels=own[0].labels | {last: "any"}) for own in curves]
    return [each for each in entries if each.row.loss] + once


def _formats(entries: list[_Entry], layout: _Layout, digits: int | None) -> dict[int, NumberFormat]:
    """Give a column one format, and a measure one over all of its columns if decimals suit it."""
    numbers, columns = [each for each in entries if each.value is not None], layout.columns
    formats: dict[int, NumberFormat] = {}

    def suiting(own: list[_Entry], *, has_powers: bool = False) -> NumberFormat:
        pairs = [(each.value or 0.0, each.se) for each in own]
        return NumberFormat.suiting(pairs, digits, has_powers=has_powers)

    # Measures beneath each other first try to share a format.
    is_stacked = "loss" in layout.rows
    for own in grouped((e.key([] if is_stacked else ["loss"]), e) for e in numbers).values():
        if not (found := suiting(own)).has_powers:
            formats |= dict.fromkeys(map(id, own), found)
    waiting = ((each.labels["loss"], each) for each in numbers if id(each) not in formats)
    for own in grouped(waiting).values():
        # Estimators are read against each other, so all have powers of ten if one needs them.
        compared = [each for each in own if each.row.loss and each.se is not None]
        has_powers = bool(compared) and suiting(compared).has_powers
        for column in grouped((each.key(columns), each) for each in own).values():
            formats |= dict.fromkeys(map(id, column), suiting(column, has_powers=has_powers))
    return formats


def _has_powers(table: PaperTable) -> bool:
    return any(getattr(cell, "is_scientific", False) for row in table.rows for cell in row)


def _name_cell(name: str) -> TableCell:
    return _WORDS.get(name) or MathText(name)


def _headings(names: list[str], key: Key, short: dict[Key, Any]) -> tuple[Heading, ...]:
    """The innermost variable is named once above its values, which keeps the columns narrow."""
    headings: list[Heading] = []
    for name, value in zip(names, key, strict=True):
        own = MathText(name), value_cell(short.get((name, value), value))
        headings += [value] if name in _WORDS else own if name == names[-1] else [own]
    return tuple(headings)


def _caption(
    every: Sequence[Observation], results: RunRecords, layout: _Layout, short: dict[Key, Any]
) -> str:
    """Name what is the same in the whole table."""
    risks = [each for each in every if each.row.loss] or every
    placed, first = {*layout.rows, *layout.columns}, risks[0].labels
    subject = "results" if "loss" in placed else name_of(risks)
    subject += f" of {first['estimator']}" * ("estimator" not in placed and bool(layout.columns))
    fixed = {n: short[n, first[n]] for n in results.variables if n not in placed}
    counts = {each.row.replicates for each in risks} - {0}
    text = with_errors(results, subject) if layout.errors == "each" and counts else subject
    text += f", at {show_values(fixed)}" * bool(fixed)
    if counts:
        text += (
            f", from {min(counts):,}" + f" to {max(counts):,}" * (len(counts) > 1) + " replicates"
        )
    return f"{results.title}: {text}."
