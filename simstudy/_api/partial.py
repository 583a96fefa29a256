"""Reading a study that is running or was interrupted, without the user's code.

A run keeps an outline of its results in the store: the records as they last stood, and where the
losses of each risk go. A reader brings it up to date with the losses that are there just then.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any, NamedTuple, Self

from simstudy._analysis.comparisons import compare
from simstudy._analysis.faults import replay_options
from simstudy._analysis.series import Observed
from simstudy._analysis.tables import analyse, finite, plain_values
from simstudy._analysis.unfinished import mark_partial, update_risks
from simstudy._core.findings import Estimate, Failed, SharedNoise
from simstudy._core.records import Fault, Risk, RunRecords
from simstudy._core.study import Point, Study, Summary, Theory, show_values
from simstudy._engine.plan.ledger import Ledger
from simstudy._engine.plan.planners import Planner
from simstudy._engine.plan.unfinished import Interim
from simstudy._engine.store.replicates import Store

_SHARE = 0.01  # Of a run's time, which keeping its outline up to date may take.
_UNCHECKED = (
    "A verdict needs the checks at the end of a run; let it finish, or give it a `--budget`."
)


class _Sample(NamedTuple):
    key: str
    group: int


@dataclass(frozen=True)
class _Source:
    """Where the losses of one risk are, and what is made of them."""

    sample: _Sample
    stream: str  # Equal at one grid point.
    summary: Summary
    most: int
    allowed_failures: float

    def to_plain(self) -> dict[str, Any]:
        return vars(self) | {"summary": vars(self.summary) | {"law": None}}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> _Source:
        nested: dict[str, Any] = {
            "sample": _Sample(*plain["sample"]),
            "summary": Summary(**plain["summary"]),
        }
        return cls(**plain | nested)


class Outliner:
    """Keeps the outline in step with the planners, as they choose worst cases and grid points."""

    def __init__(self, study: Study, store: Store, manifest: dict[str, Any]) -> None:
        self._study, self._store, self._manifest = study, store, manifest
        self._latest: tuple[Planner, Ledger] | None = None
        self._is_behind, self._due = False, 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind and not issubclass(kind, Exception):  # An interrupt.
            with suppress(Exception):  # It may have struck between the ledger and the store.
                self.refresh(now=True)

    def note(self, planner: Planner, ledger: Ledger) -> None:
        self._latest, self._is_behind = (planner, ledger), True
        self.refresh()

    def refresh(self, *, now: bool = False) -> None:
        began = monotonic()
        if self._latest and (now or (self._is_behind and began >= self._due)):
            self._store.runs.outline(self._outline(*self._latest))
            self._is_behind, self._due = False, began + (monotonic() - began) / _SHARE

    def _outline(self, planner: Planner, ledger: Ledger) -> dict[str, Any]:
        findings = Interim(planner).findings()
        sources = {}
        for row, (outcome, most) in enumerate(zip(findings.outcomes, findings.most, strict=True)):
            cell, sample = outcome.cell, ledger.samples.get(outcome.sample)
            if sample and not cell.solve and cell.summary.kind != "distance":  # Those need code.
                own, stream = _Sample(sample.key, sample.group), sample.source.stream
                source = _Source(own, stream, cell.summary, most, cell.allowed_failures)
                sources[row] = source.to_plain()
        theories = [each.cell.theory for each in findings.outcomes]
        theories += [curve.theory for curve, _ in findings.curves]
        records = analyse(replace(self._study, settle=None), findings)  # What it spent would age.
        records.manifest = self._manifest
        return {
            "records": records.to_plain(),
            "sources": sources,
            "theories": [*map(_plain_theory, theories)],
        }


def _plain_theory(theory: Theory) -> dict[str, Any]:
    fields = {name: getattr(theory, name) for name in Theory.__slots__}
    return fields | {"setting": plain_values(theory.setting)}


def keep_partial(records: RunRecords, store: Store) -> None:
    """Have a reader get these records, with their verdicts, until the store gains more losses."""
    as_it_ended = {"ended": records.to_plain(), "losses": store.count()}
    store.runs.outline((store.runs.latest_outline() or {}) | as_it_ended)


def records_in(store: Store, number: int | None = None) -> RunRecords:
    """Return the latest run, however far it has come, or the `number`th that finished."""
    outline = store.runs.latest_outline() if number is None else None
    if outline is None:
        return RunRecords.from_plain(store.runs.results(number))
    if "ended" in outline and (outline["losses"] == store.count() or "records" not in outline):
        return RunRecords.from_plain(outline["ended"])
    return _filled_in(outline, Ledger(store))


def _filled_in(outline: dict[str, Any], ledger: Ledger) -> RunRecords:
    records, store = RunRecords.from_plain(outline["records"]), ledger.store
    sources = {int(row): _Source.from_plain(each) for row, each in outline["sources"].items()}
    risks = [_as_recorded(row) for row in records.risks]
    for row, source in sources.items():
        store.verify(source.sample.key)
        risks[row] = ledger.stored_risk(source.sample, source.most, source.summary)
    noise = dict(_shared_noise(records, sources, risks, ledger))
    points = [
        Observed(
            show_values(row.point), risk, Theory(**theory), row.path != "exact", "", noise.get(i)
        )
        for i, (row, risk, theory) in enumerate(
            zip(records.risks, risks, outline["theories"], strict=True)
        )
    ]
    update_risks(records, points, sources)
    _update_comparisons(records, sources, risks, ledger)
    records.faults = _faults([(records.risks[row], each) for row, each in sources.items()], store)
    records.checks = []
    records.warnings = dict(store.warnings(s.sample.key for s in sources.values()).most_common())
    records.manifest["losses_stored"] = store.count()
    mark_partial(records, dict.fromkeys(range(len(risks)), _UNCHECKED))
    return records


def _as_recorded(row: Risk) -> Estimate:
    value, se = (math.nan if number is None else number for number in (row.risk, row.se))
    return Estimate(value, se, row.replicates, row.failures)


def _shared_noise(
    records: RunRecords, sources: dict[int, _Source], risks: list[Estimate], ledger: Ledger
) -> Iterator[tuple[int, SharedNoise]]:
    for series in records.series:
        curves: dict[str, list[int]] = {}
        for row in filter(sources.__contains__, series.rows):
            curves.setdefault(sources[row].stream, []).append(row)
        for rows in (rows for rows in curves.values() if len(rows) > 1):
            own = [(sources[row].sample, sources[row].summary, risks[row]) for row in rows]
            correlations = ledger.correlations(own)
            yield from ((row, SharedNoise(correlations, i)) for i, row in enumerate(rows))


def _update_comparisons(
    records: RunRecords, sources: dict[int, _Source], risks: list[Estimate], ledger: Ledger
) -> None:
    rows = {(Point(r.point), r.loss, r.estimator): i for i, r in enumerate(records.risks)}
    for each in records.comparisons:
        ours, theirs = (
            rows[Point(each.point), each.loss, name] for name in (each.estimator, each.baseline)
        )
        paired = None
        is_whole = not (risks[ours].failures or risks[theirs].failures)
        if ours not in sources and theirs not in sources:
            continue
        if each.paired and is_whole:
            one, other = ((sources[row].sample, risks[row]) for row in (ours, theirs))
            paired = ledger.contrast(one, other, sources[ours].summary)
        numbers = compare(risks[ours], risks[theirs], paired)
        each.difference, each.difference_se, each.ratio, each.ratio_se = numbers
        each.paired = paired is not None
        finite(each)


def _faults(rows: list[tuple[Risk, _Source]], store: Store) -> list[Fault]:
    """Without the study, an error is charged to each estimator that it struck."""
    faults: dict[tuple[str, str], Fault] = {}
    counts: dict[tuple[str, str], dict[str, int]] = {}
    for row, source in rows:
        found = store.failures(row.sample, row.replicates)
        total = sum(count for count, _ in found.values())
        for failure, (count, first) in found.items():
            key = row.estimator, failure.signature
            failed = Failed(failure, count, first, "main", row.theta, row.tuning)
            replay = replay_options(row.point, row.estimator, row.loss, failed)
            fault = Fault(
                row.estimator, failure.message, failure.traceback, 0, replay, is_allowed=True
            )
            own = counts.setdefault(key, {})  # An error that strikes all losses counts once.
            own[source.stream] = max(count, own.get(source.stream, 0))
            faults.setdefault(key, fault).count = sum(own.values())
            faults[key].is_allowed &= total / row.replicates <= source.allowed_failures
    return list(faults.values())
