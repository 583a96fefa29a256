"""Writing a run's tables and figures, and copying a run to another folder."""

from __future__ import annotations

import json
from contextlib import AbstractContextManager, closing, suppress
from pathlib import Path

from simstudy._api import manifest
from simstudy._api.folders import note_written, of_features, replaceable
from simstudy._api.painter import Painter
from simstudy._api.partial import keep_partial, records_in
from simstudy._core.collector import rarely_collecting
from simstudy._core.errors import StudyError
from simstudy._core.records import RunRecords
from simstudy._engine.store import STORE_NAME
from simstudy._engine.store.locks import Busy, connect, locked
from simstudy._engine.store.replicates import Store, open_store
from simstudy._report.csv_tables import write_tables
from simstudy._report.files import write_atomically


def turn_to_publish(folder: Path) -> AbstractContextManager[None]:
    """A report may be drawn while the run goes on, but not while the run draws its own."""
    return locked(folder, ".publishing", patience=600)


def report(folder: Path, number: int | None) -> RunRecords:
    """Write the files of the latest run, however far it has come, or of an earlier one."""
    with open_store(folder / STORE_NAME) as store, turn_to_publish(folder):
        records = records_in(store, number)
        written = publish(records, folder, Painter())
        with suppress(Busy), locked(folder):  # A run that is going on keeps its own manifest.
            manifest.list_outputs(folder, written, records.manifest.get("started"))
    records.manifest["outputs"] = [path.name for path in written]
    return records


@rarely_collecting()
def publish(records: RunRecords, folder: Path, painter: Painter | None) -> list[Path]:
    """Write the files, and delete those that another run had and this one lacks."""
    earlier = replaceable(folder) + replaceable(folder, of_features(records, folder))
    note_written(folder, written := write_tables(records, folder))
    if painter:
        written += painter.paint(records, folder)
        note_written(folder, written)
    for stale in set(earlier) - set(written):
        with suppress(OSError):
            stale.unlink()
    return written


def save(records: RunRecords, source: Path, target: Path, *, overwrite: bool) -> None:
    manifest.refuse_foreign(target)
    with locked(target):
        if not target.samefile(source):
            _copy_store(source, target, overwrite)
        with open_store(target / STORE_NAME) as store:
            # The store may hold later runs, and `load` must find the one that the files show.
            if not _is_latest(records, store):
                store.prepare_to_write()
                _make_latest(records, store)
        outputs = [path.name for path in publish(records, target, Painter())]
        described = json.dumps(records.manifest | {"outputs": outputs}, indent=2)
        write_atomically(target / manifest.FILE_NAME, described)


def _is_latest(records: RunRecords, store: Store) -> bool:
    latest = records_in(store)
    return (latest.risks, latest.rates, latest.partial) == (
        records.risks,
        records.rates,
        records.partial,
    )


def _make_latest(records: RunRecords, store: Store) -> None:
    if records.partial:
        store.runs.begin()
        keep_partial(records, store)
    else:
        keys = {key for row in records.measured for key in (row.sample, row.estimates)}
        store.runs.finish(records.to_plain(), keys)


def _copy_store(source: Path, target: Path, overwrite: bool) -> None:
    if (target / STORE_NAME).exists():
        if not overwrite:
            raise StudyError(
                target,
                "this folder holds a run. Replace it with overwrite=True, or add to it with "
                "simstudy.run(..., out=...).",
            )
        with open_store(target / STORE_NAME):  # It refuses a file that simstudy did not write.
            pass
    partial = target / f".{STORE_NAME}.partial"
    partial.unlink(missing_ok=True)
    with open_store(source / STORE_NAME) as store, closing(connect(partial)) as copy:
        store.copy_to(copy)
    # A journal that a killed writer left would be played back into the copy.
    (target / f"{STORE_NAME}-journal").unlink(missing_ok=True)
    partial.replace(target / STORE_NAME)
