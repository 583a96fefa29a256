"""Adding one store to another. What both hold must agree, and is kept once.

Equal keys mean equal code and arguments, but a function's key says nothing of what it read. So
the stores' versions of each function are compared too.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy._core.errors import StudyError
from simstudy._engine.store.replicates import Store
from simstudy._engine.store.rows import EstimateRows, LossRows, Row, Rows
from simstudy._engine.trust.comparing import TELLING, answers_agree, losses_differ, moved_roles
from simstudy._engine.trust.versions import WRITTEN, described_input
from simstudy._engine.work import Done, LossSample, Segment
from simstudy._usercode.inputs import NO_FILE

_EVERYTHING = ((0, 2**62),)
_CAUSES = (
    "A function does not repeat its results, or has read something else there, or that machine "
    "rounds otherwise. If that is meant, add `repeatable: false` to its block and run again"
)


class Disagreement(StudyError):
    """Two stores cannot both be right."""


@dataclass
class Added:
    """Counts of losses."""

    new: int = 0
    known: int = 0
    recovered: int = 0  # They had failed in the store that they were added to.


class Merger:
    """Copies from `source` to `target`, inside a transaction that the caller holds."""

    def __init__(self, source: Store, target: Store) -> None:
        self._source, self._target = source, target
        self._has_chain = source.database.version > 1  # Format 1 has losses and answers alone.
        self.added = Added()

    def everything(self) -> Added:
        """The source may be growing. Its versions go last too, as they are written first."""
        self._refuse_absent_inputs()
        self.versions()
        for key in LossRows(self._source).keys():  # noqa: SIM118
            self._losses(key, _EVERYTHING)
        if self._has_chain:
            for key in EstimateRows(self._source).keys():  # noqa: SIM118
                self._estimates(key, _EVERYTHING)
            for fit in self._source.probed_fits():
                self._probes(fit, _EVERYTHING)
        self.answers()
        self.versions()
        self._target.add_names(self._source.names())
        return self.added

    def sample(self, sample: LossSample, ranges: Sequence[tuple[int, int]] | None) -> None:
        ranges = _EVERYTHING if ranges is None else ranges
        self._losses(sample.key, ranges)
        if self._has_chain:
            self._estimates(sample.kept, ranges)
            self._probes(sample.fit, ranges)

    def versions(self) -> None:
        if not self._has_chain:
            return
        written = {*(self._source.answer(WRITTEN) or ()), *(self._target.answer(WRITTEN) or ())}
        table = self._target.versions
        for theirs in self._source.versions.every():
            ours = table.named(theirs.key) or theirs
            for name in sorted(ours.inputs.keys() & theirs.inputs.keys() - written):
                if ours.inputs[name] != theirs.inputs[name]:
                    raise self._refusal(
                        f"its results rest on another state of {described_input(name)}. If that "
                        "cannot matter, list it under `unwatched` and run again. Otherwise leave "
                        "out the store that is out of date, or merge into a new folder"
                    )
            ours.inputs = theirs.inputs | ours.inputs
            ours.is_suspect |= theirs.is_suspect
            if ours.signs != theirs.signs and self.added.new:
                ours.signs = ""  # The next run then checks deeply.
            table.put(ours)
        table.add_links(self._source.versions.links())

    def _refuse_absent_inputs(self) -> None:
        """The target's own results would come to rest on a file that is not here."""
        for theirs in self._source.versions.every() if self._has_chain else ():
            ours = self._target.versions.named(theirs.key)
            for name in sorted(theirs.inputs.keys() - ours.inputs.keys()) if ours else ():
                kind, _, path = name.partition(":")
                was_there = kind == "file" and theirs.inputs[name] != NO_FILE
                if was_there and os.path.isabs(path) and not os.path.exists(path):
                    raise self._refusal(
                        f"its results rest on the file {path}, which is not here. Keep what a "
                        "function reads beside the config, or at one path on every machine"
                    )

    def answers(self) -> None:
        new: dict[str, Any] = {}
        for key, theirs in self._source.answers():
            if (ours := self._target.answer(key)) is None:
                new[key] = theirs
            elif key == WRITTEN:
                new[key] = sorted({*ours, *theirs})
            elif not (_may_differ(ours, theirs) or self._is_excused(key)):
                raise self._refusal(
                    f"it has another exact risk, bound or true value: {theirs}, not {ours}. "
                    f"{_CAUSES}"
                )
        self._target.insert(Done(0, answers=new))

    def _losses(self, key: str, ranges: Sequence[tuple[int, int]]) -> None:
        for row in _rows(LossRows(self._source), key, ranges):
            self._add_losses(*row)

    def _add_losses(self, theirs: Segment, span: range) -> None:
        table, key = LossRows(self._target), theirs.sample
        held = list(_held(table, key, span))
        for ours, own in held:
            shared = _shared(own, span)
            old, new = (row.part(shared.start, shared.stop).losses for row in (ours, theirs))
            differs = losses_differ(old, new, self._target, key)
            differs &= np.isinf(np.minimum(table.worth(ours, shared), table.worth(theirs, shared)))
            if differs.any() and not self._is_excused(key):
                at = int(differs.argmax())
                where = self._source.place_of(key) or self._target.place_of(key)
                raise self._refusal(
                    f"its results disagree with those merged so far: replicate {shared[at]} "
                    f"{f'of {where} ' * bool(where)}has the loss {new[at]:.10g}, not "
                    f"{old[at]:.10g}. {_CAUSES}"
                )
        new_count, recovered = _fill(table, key, theirs, span, held)
        self.added.new += new_count
        self.added.recovered += recovered
        self.added.known += len(span) - new_count - recovered

    def _estimates(self, key: str, ranges: Sequence[tuple[int, int]]) -> None:
        """They may hold a timing, so it is their losses and their probes that must agree."""
        table = EstimateRows(self._target)
        for theirs, span in _rows(EstimateRows(self._source), key, ranges):
            _fill(table, key, theirs, span, list(_held(table, key, span)))

    def _probes(self, fit: str, ranges: Sequence[tuple[int, int]]) -> None:
        """Losses of 0 and 1 often agree by chance, where the data and the estimates do not."""
        every = self._source.probes(fit)
        probes = [p for p in every if any(start <= p.replicate < stop for start, stop in ranges)]
        for theirs in probes:
            for ours in self._target.probes(fit, theirs.replicate):
                moved = moved_roles(ours.sketches, theirs.sketches, [ours, *every]) & {*TELLING}
                if moved and ours.machine == theirs.machine and not self._is_excused(fit):
                    raise self._refusal(
                        f"its results disagree with those merged so far: {max(moved)} gave "
                        f"something else in replicate {ours.replicate}. {_CAUSES}"
                    )
        self._target.insert(Done(0, probes=probes))

    def _is_excused(self, key: str) -> bool:
        return self._source.is_excused(key) or self._target.is_excused(key)

    def _refusal(self, cause: str) -> Disagreement:
        return Disagreement(self._source.database.place, f"{cause}. Nothing was merged.")


def _may_differ(ours: Any, theirs: Any) -> bool:
    """Only numbers are results. A flag rests on a clock, and a digest on a number's last bit."""
    return isinstance(ours, bool | str) or str(ours) == str(theirs) or answers_agree(ours, theirs)


def _shared(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))


def _held(table: Rows[Row], key: str, span: range) -> Iterator[tuple[Row, range]]:
    """Yield the rows that meet a range, each with its whole span."""
    for own in table.spans(key, span.start, span.stop):
        if row := table.read(key, own):
            yield row, own


def _rows(
    table: Rows[Row], key: str, ranges: Sequence[tuple[int, int]]
) -> Iterator[tuple[Row, range]]:
    for wanted in (range(*each) for each in ranges):
        yield from ((row, _shared(own, wanted)) for row, own in _held(table, key, wanted))


def _fill(
    table: Rows[Row], key: str, theirs: Row, span: range, held: list[tuple[Row, range]]
) -> tuple[int, int]:
    """Insert what the table lacks of a row, and return how much was new and how much recovered.

    A success replaces a failure, which may have been one machine's lack of time or memory, and a
    time-out replaces one under a shorter limit.
    """
    is_wanted, recovered = np.ones(len(span), bool), 0
    for ours, own in held:
        shared = _shared(own, span)
        has_recovered = table.worth(ours, shared) < table.worth(theirs, shared)
        is_wanted[shared.start - span.start : shared.stop - span.start] = has_recovered
        if has_recovered.any():
            recovered += int(has_recovered.sum())
            stays = np.ones(len(own), bool)
            stays[shared.start - own.start : shared.stop - own.start] = ~has_recovered
            table.delete(key, own)
            for part in _stretches(stays, own.start):
                table.insert(ours, part)
    for part in _stretches(is_wanted, span.start):
        table.insert(theirs, part)
    return int(is_wanted.sum()) - recovered, recovered


def _stretches(flags: NDArray[np.bool_], start: int) -> list[range]:
    edges = start + np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return [range(*pair) for pair in edges.reshape(-1, 2).tolist()]
