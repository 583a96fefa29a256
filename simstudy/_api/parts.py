"""Running one part of a study, into a store of its own."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simstudy._api.manifest import refuse_foreign
from simstudy._api.merging import PARTS, part_folder
from simstudy._api.running import Request, opened
from simstudy._core.errors import StudyError
from simstudy._core.records import Fault
from simstudy._engine.store import STORE_NAME
from simstudy._report.wording import counted, failures, printable

if TYPE_CHECKING:
    from simstudy._engine.store.replicates import Store
    from simstudy._usercode.function import Function


@dataclass
class Part:
    """What `run` returns for one part of a study. The risks are known once the parts are merged.

    Attributes
    ----------
    number, parts
        Which part this is, and of how many.
    folder
        The folder of the part's own store.
    is_done
        Whether the part has done all of its share.
    losses_computed
        How many losses this call simulated.
    faults
        The distinct errors of its failed replicates.
    alarms
        A sentence on each function that did not repeat its results.
    checked
        A sentence on what was computed again as a check.
    """

    number: int
    parts: int
    folder: Path
    is_done: bool
    losses_computed: int
    faults: list[Fault]
    alarms: list[str]  # Each function that did not repeat its results, and why.
    checked: str

    @property
    def as_expected(self) -> bool:
        """Whether it is done, with no alarm and no more failures than the config allows."""
        return self.is_done and not self.alarms and all(each.is_allowed for each in self.faults)

    def __str__(self) -> str:
        state = "is done" if self.is_done else "is out of time, and the same command carries on"
        simulated = counted(self.losses_computed, "loss", "losses")
        lines = [f"Part {self.number} of {self.parts} {state}. It simulated {simulated}."]
        lines += [f"{clause}." for clause in failures(self.faults)]
        lines += [f"  {fault.message}" for fault in self.faults[:3]]
        lines += [f"UNSOUND: {alarm}" for alarm in self.alarms]
        return "\n".join(map(printable, filter(None, [*lines, self.checked])))


def run_part(request: Request, folder: Path, number: int, parts: int, *, progress: bool) -> Part:
    refuse_foreign(folder)
    whole = folder.absolute()
    with opened(request, own := part_folder(folder, number, parts)) as run:
        from simstudy._analysis.faults import faults_of
        from simstudy._engine.plan.shares import Share, ShareLedger
        from simstudy._engine.plan.unfinished import FindingsSoFar

        store, share = run.store, Share(run.study, number, parts)
        run.manifest.fields["part"] = f"{number}/{parts}"

        def describe(functions: Iterable[Function], *, is_done: bool) -> None:
            note = {"study": run.study.name, "number": number, "parts": parts, "is_done": is_done}
            with store.transaction():
                store.put_note(PARTS, note | {"keys": _keys(functions)})

        def new_ledger(store: Store, *, retry_failed: bool) -> ShareLedger:
            describe(run.study.functions, is_done=False)  # A check may have renewed a key.
            return ShareLedger(store, share, inherit, retry_failed=retry_failed)

        with _heir(store, whole) as inherit:
            findings, guard = run.simulate(share.study, progress=progress, new_ledger=new_ledger)
        is_done, samples = not isinstance(findings, FindingsSoFar), guard.ledger.samples.values()
        # A function that it has not run may have read what it knows nothing of.
        describe({call.function for s in samples for call in s.calls.values()}, is_done=is_done)
        run.manifest.update(status="finished" if is_done else "incomplete")
        faults = [replace(fault, replicates=0) for fault in faults_of(findings.outcomes)]
        computed = guard.ledger.losses_computed
        return Part(number, parts, own, is_done, computed, faults, guard.alarms, guard.summary)


def _keys(functions: Iterable[Function]) -> dict[str, list[str]]:
    from simstudy._engine.work import VERSIONS

    keys = {"NumPy or simstudy": [repr(VERSIONS)]}
    for function in functions:
        keys.setdefault(function.name, []).append(function.key)
    return keys


@contextmanager
def _heir(store: Store, whole: Path) -> Iterator[Callable[..., bool]]:
    """Yield a function that copies what the whole study's store has of a sample.

    It reads without a lock. What a merge keeps it from reading is just computed again.
    """
    from simstudy._engine.merging import Disagreement, Merger
    from simstudy._engine.store.database import reporting
    from simstudy._engine.store.replicates import open_store

    with ExitStack() as stack:

        def inherit(action: Callable[..., None], *arguments: Any) -> bool:
            try:
                with reporting(whole / STORE_NAME), store.transaction():
                    action(merger, *arguments)
            except Disagreement:
                raise
            except StudyError:
                return False
            return True

        merger = None
        with suppress(StudyError):
            source = stack.enter_context(open_store(whole / STORE_NAME, is_guest=True))
            merger = Merger(source, store)
        # The parts then give their functions the keys that the whole study does.
        is_heir = merger and inherit(Merger.versions) and inherit(Merger.answers)
        yield partial(inherit, Merger.sample) if is_heir else lambda *_: False
