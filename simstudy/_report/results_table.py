"""All risks of a study as one table, laid out by the `table` key or so as to fit a page."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from simstudy._core.records import Risk, RunRecords, Values
from simstudy._core.study import is_number, show, show_values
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
from simstudy._report.rounding import Number, NumberFormat
from simstudy._report.tables import MathText, Numeric, TableCell, grouped
from simstudy._report.wording import cut, spread

MOST_ROWS = 400
_MOST_ESTIMATORS, _MOST_LOSSES = 24, 12
_MOST_TO_FIT = 2000  # No page holds more numbers, so no further layouts are tried for them.

_MARKS = {
    "*": "computed, not simulated.",
    "!": "some replicates failed, and are left out.",
    "†": "clearly off the nominal level (binomial test at 0.27%).",
}


@dataclass
class _Entry(Observation):
    """A risk, a lower bound or a count of failures."""

    value: float | None = None
    se: float | None = None
    mark: str = ""
    text: str = ""  # In place of a value.


@dataclass
class _Layout:
    rows: list[str]
    columns: list[str]
    errors: str


def results_table(results: RunRecords, keys: Values) -> PaperTable:
    """Return the first layout that takes the fewest tables, with the estimators side by side."""
    results = selected(results, keys.get("at", {}))
    every, cuts = _within_limits(observations(results, results.variables), results.variables)
    entries = _entries(every, results.variables, keys)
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
    used = {mark for entry in entries for mark in entry.mark}
    table.notes = [f"{mark} {text}" for mark, text in _MARKS.items() if mark in used] + cuts
    return table


def _within_limits(
    every: list[Observation], variables: list[str]
) -> tuple[list[Observation], list[str]]:
    cuts = []
    for names, most, things in (
        (variables, MOST_ROWS, "grid points"),
        (["estimator"], _MOST_ESTIMATORS, "estimators"),
        (["loss"], _MOST_LOSSES, "losses"),
    ):
        keys = list(dict.fromkeys(each.key(names) for each in every))
        kept = set(spread(keys, most) if names is variables else keys[:most])
        every = [each for each in every if each.key(names) in kept]
        cuts += cut(len(kept), len(keys), things, "risks.csv")
    return every, cuts


def _entries(every: list[Observation], variables: list[str], keys: Values) -> list[_Entry]:
    """Curves and failures count as further losses, and lower bounds as further estimators."""
    off = set(map(id, off_level([each.row for each in every], keys.get("mark", True))))
    by_loss = grouped((each.row.loss, each) for each in every)
    entries = []
    for loss, own in by_loss.items():
        name = name_of(own) if loss else _new_label("curve", by_loss)
        for each in own:
            row = each.row
            mark = "!" * bool(row.failures) + "†" * (id(row) in off)
            mark += "*" * (row.path == "exact" and bool(loss))
            text = "" if row.risk is not None else "failed" if row.failures else "none"
            fields = {"value": row.risk, "se": row.se, "mark": mark * (not text), "text": text}
            entries.append(_entry(each, {"loss": name}, **fields))
        entries += _bounds(own, name, variables, levels(every, "estimator"))
    return entries + _failures([e for e in every if e.row.loss], variables, levels(entries, "loss"))


def _entry(source: Observation, labels: Values, **fields: Any) -> _Entry:
    return _Entry(source.labels | labels, source.row, source.series, source.in_fit, **fields)


def _new_label(label: str, taken: Container[str]) -> str:
    return _new_label(f"{label}'", taken) if label in taken else label


def _bounds(
    own: list[Observation], loss: str, variables: list[str], taken: list[str]
) -> list[_Entry]:
    """Give each distinct lower bound once, named after the first estimator that it is for."""
    distinct: dict[str, dict[Key, Observation]] = {}
    bounded = ((each.row.estimator, each) for each in own if each.row.lower_bound is not None)
    for label, members in grouped(bounded).items():
        mine = {each.key(variables): each for each in members}
        if not any(
            all(
                key in other and other[key].row.lower_bound == e.row.lower_bound
                for key, e in mine.items()
            )
            for other in distinct.values()
        ):
            distinct[label] = mine
    return [
        _entry(
            each, {"loss": loss, "estimator": _new_label(name, taken)}, value=each.row.lower_bound
        )
        for label, members in distinct.items()
        for name in ["lower bound" + f" ({label})" * (len(distinct) > 1)]
        for each in members.values()
    ]


def _failures(risks: list[Observation], variables: list[str], taken: list[str]) -> list[_Entry]:
    """Count failures once for all losses, unless they differ."""
    if not any(each.row.failures for each in risks):
        return []
    fits = grouped((each.key([*variables, "estimator"]), each) for each in risks).values()
    if all(len({(e.row.failures, e.row.replicates) for e in own}) == 1 for own in fits):
        counted = {"failures": [own[0] for own in fits]}
    else:
        counted = grouped((f"failures of {each.row.loss}", each) for each in risks)
    return [
        _entry(each, {"loss": _new_label(name, taken)}, text=Numeric(_count(each.row, own_total)))
        for name, own in counted.items()
        if any(each.row.failures for each in own)
        for own_total in [len({each.row.replicates for each in risks} - {0}) > 1]
        for each in own
        if each.row.replicates
    ]


def _count(row: Risk, with_total: bool) -> str:
    return f"{row.failures}" + f"/{row.replicates}" * with_total


def _layouts(entries: list[_Entry], variables: list[str], keys: Values) -> Iterator[_Layout]:
    rows, columns = list(keys.get("rows", ())), list(keys.get("columns", ()))
    named = {*rows, *columns}
    free, loss = (
        [n for n in names if n not in named and count(entries, [n]) > 1]
        for names in (variables, ["loss"])
    )
    is_named = "estimator" in named or (bool(columns) and count(entries, ["estimator"]) == 1)
    estimator = ["estimator"] * (not is_named)
    if "columns" in keys and "rows" not in keys:
        plans = [(loss + free + estimator, columns)]
    elif "rows" in keys and "columns" not in keys:
        plans = [(rows, free + loss + estimator)]
    elif "rows" in keys:
        plans = [(free + rows, loss + columns + estimator)]
    else:
        plans = [(free, loss + estimator), (loss + free, estimator)][: 1 + len(loss)]
    errors = [keys["errors"]] if "errors" in keys else ["each", "largest"]
    if len(entries) > _MOST_TO_FIT:
        errors = errors[:1]
    elif not {"rows", "columns"} & set(keys) and count(entries, ["estimator"]) == 1:
        plans = [(r, [n for n in c if n != "estimator"] or c) for r, c in plans]
    # An error for a whole column would mix the measures in it.
    is_allowed = lambda kind, rows: "errors" in keys or kind == "each" or "loss" not in rows  # noqa: E731
    yield from (_Layout(r, c, kind) for kind in errors for r, c in plans if is_allowed(kind, r))
    if len(entries) <= _MOST_TO_FIT and not {"rows", "columns"} & set(keys) and len(free) > 1:
        across = estimator * (count(entries, ["estimator"]) > 1)
        for kind in errors:
            for name in sorted(free, key=lambda name: count(entries, [name])):
                down = loss + [other for other in free if other != name]
                yield from [_Layout(down, [name, *across], kind)] * is_allowed(kind, down)


def _table(
    entries: list[_Entry], layout: _Layout, short: dict[Key, Any], digits: int | None
) -> PaperTable:
    rows, columns = combinations(entries, layout.rows), combinations(entries, layout.columns)
    formats, cells = _formats(entries, layout, digits), {}
    for entry in entries:
        cell: TableCell = entry.text
        if entry.value is not None:
            se = entry.se if layout.errors == "each" else None
            cell = replace(formats[id(entry)].write(entry.value, se), mark=entry.mark)
        cells[entry.key(layout.rows), entry.key(layout.columns)] = cell
    body: list[list[TableCell]] = [
        [
            *(_value_cell(short.get(pair, pair[1])) for pair in zip(layout.rows, row, strict=True)),
            *(cells.get((row, column), "") for column in columns),
        ]
        for row in rows
    ]
    headings: list[tuple[Heading, ...]] = [(_heading(name),) for name in layout.rows]
    headings += [
        tuple(
            _heading(name, short.get((name, v), v))
            for name, v in zip(layout.columns, column, strict=True)
        )
        or ("",)
        for column in columns
    ]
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


def _formats(entries: list[_Entry], layout: _Layout, digits: int | None) -> dict[int, NumberFormat]:
    """Give a column one format, and a measure one over all of its columns if decimals suit it."""
    numbers = [each for each in entries if each.value is not None]
    column = layout.columns
    formats: dict[int, NumberFormat] = {}
    scopes = [[name for name in column if name != "estimator"], column, [*column, "loss"]]
    if "loss" not in layout.rows:
        scopes = [["loss"], column]
    for scope in scopes:
        waiting = ((each.key(scope), each) for each in numbers if id(each) not in formats)
        for own in grouped(waiting).values():
            found = NumberFormat.suiting([(each.value, each.se) for each in own], digits)
            if not found.has_powers or scope is scopes[-1]:
                formats |= dict.fromkeys(map(id, own), found)
    return formats


def _has_powers(table: PaperTable) -> bool:
    return any(getattr(cell, "power", None) for row in table.rows for cell in row[table.keys :])


def _value_cell(value: Any) -> TableCell:
    if isinstance(value, bool | str) or not is_number(value):
        return show(value)
    digits, _, power = show(value).partition("e")
    return Number(digits, power=int(power or 0))


def _heading(name: str, value: Any = None) -> Heading:
    if name in ("estimator", "loss", "estimand"):
        return name.replace("loss", "measure") if value is None else value
    return MathText(name) if value is None else (MathText(name), _value_cell(value))


def _caption(
    every: Sequence[Observation], results: RunRecords, layout: _Layout, short: dict[Key, Any]
) -> str:
    """Name what is the same in the whole table."""
    risks = [each for each in every if each.row.loss] or every
    placed, first = {*layout.rows, *layout.columns}, risks[0].labels
    subject = "Results" if "loss" in placed else name_of(risks)
    subject += f" of {first['estimator']}" * ("estimator" not in placed)
    fixed = {n: short[n, first[n]] for n in results.variables if n not in placed}
    counts = {each.row.replicates for each in risks} - {0}
    text = subject + " ± standard error" * (layout.errors == "each" and bool(counts))
    text += f", at {show_values(fixed)}" * bool(fixed)
    if counts:
        text += (
            f", from {min(counts):,}" + f" to {max(counts):,}" * (len(counts) > 1) + " replicates"
        )
    return f"{results.title}: {text}." if results.title != results.name else f"{text}."
