"""Finding the stores and parts in some folders, and adding them to one store."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simstudy._api.manifest import refuse_foreign
from simstudy._core.errors import StudyError
from simstudy._engine.store import STORE_NAME
from simstudy._report.wording import counted

if TYPE_CHECKING:
    from simstudy._engine.store.replicates import Store

PARTS = "parts"  # The folder that holds them, and a part's note on itself in its store.

_STAMPS = "parts as they were merged"
_MOST_NAMED = 10


@dataclass
class Merged:
    """What `merge` returns.

    Attributes
    ----------
    folder, stores
        The destination, and the stores that were added to it.
    losses_added, losses_known
        How many losses were new to the destination, and how many it had already.
    failures_replaced
        How many of its failed replicates were replaced.
    unfinished
        The parts, such as "2/4", that are absent or not done.
    """

    folder: Path
    stores: list[Path] = field(default_factory=list)
    losses_added: int = 0
    losses_known: int = 0
    failures_replaced: int = 0
    unfinished: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        text = f"Merged {counted(len(self.stores), 'store')} into {self.folder}: "
        text += f"{counted(self.losses_added, 'new loss', 'new losses')}"
        text += f", {self.losses_known:,} that it had already" * bool(self.losses_known)
        text += f", {self.failures_replaced:,} in place of failures" * bool(self.failures_replaced)
        if self.unfinished:
            text += f". Missing or unfinished: {_named(self.unfinished)}"
        return f"{text}."


def _named(parts: Sequence[str]) -> str:
    more = len(parts) - _MOST_NAMED
    names = ", ".join(parts[:_MOST_NAMED]) + f" and {more:,} more" * (more > 0)
    return f"part{'s' * (len(parts) > 1)} {names}"


def part_folder(folder: Path, number: int, parts: int) -> Path:
    return folder / PARTS / f"{number}-of-{parts}"


def stores_in(folder: Path) -> list[Path]:
    """Return a folder's own store and its parts'."""
    parts = [*folder.glob(f"{PARTS}/*-of-*/{STORE_NAME}"), *folder.glob(f"*-of-*/{STORE_NAME}")]
    found = [folder / STORE_NAME, *sorted(parts, key=lambda path: (len(str(path)), path))]
    return [path for path in found if path.is_file()]


def merge(folder: Path, sources: Iterable[Path]) -> Merged:
    from simstudy._engine.store.locks import locked
    from simstudy._engine.store.replicates import open_store

    paths = stores_in(folder)
    for source in sources:
        if not (found := [source] if source.is_file() else stores_in(source)):
            cause = (
                f"it has no {STORE_NAME} and no parts" if source.exists() else "it does not exist"
            )
            raise StudyError(source, f"{cause}, so nothing was merged.")
        paths += found
    if not paths:
        raise StudyError(folder, "there are no parts here. Name the folders to merge after it.")
    refuse_foreign(folder)
    with locked(folder), open_store(folder / STORE_NAME, create=True) as store:
        store.prepare_to_write()
        return _merge(store, folder, paths)


def merge_own_parts(store: Store, folder: Path) -> Merged | None:
    """A run takes in what its folder's parts have done since the last merge."""
    merged = store.note(_STAMPS) or {}
    is_known = merged.items() >= _stamps(folder).items()
    return None if is_known else _merge(store, folder, stores_in(folder))


def _stamps(folder: Path) -> dict[str, list[int]]:
    statuses = {
        path.parent.name: path.stat() for path in stores_in(folder) if path.parent != folder
    }
    return {name: [status.st_size, status.st_mtime_ns] for name, status in statuses.items()}


def _merge(store: Store, folder: Path, paths: Sequence[Path]) -> Merged:
    from simstudy._engine.merging import Merger
    from simstudy._engine.store.database import EmptyStore
    from simstudy._engine.store.replicates import open_store

    distinct = {os.path.realpath(path): path for path in paths}
    distinct.pop(os.path.realpath(folder / STORE_NAME), None)
    result, stamps, parts = Merged(folder, list(distinct.values())), _stamps(folder), {}
    with store.transaction():
        for path in result.stores:
            with suppress(EmptyStore), open_store(path) as source:
                if part := source.note(PARTS):
                    parts[path] = part
                added = Merger(source, store).everything()
                result.losses_added += added.new
                result.losses_known += added.known
                result.failures_replaced += added.recovered
        for siblings in _by_split(parts):
            _refuse_strangers(siblings)
            result.unfinished += _unfinished(list(siblings.values()))
        store.put_note(_STAMPS, stamps)
        if result.losses_added:
            store.runs.note_merge()
    return result


def _by_split(parts: dict[Path, dict[str, Any]]) -> list[dict[Path, dict[str, Any]]]:
    """Parts from several folders are of one split, unless a number comes twice."""
    seen = Counter((part["study"], part["parts"], part["number"]) for part in parts.values())
    repeated = {key[:2] for key, count in seen.items() if count > 1}
    splits: dict[tuple[Any, ...], dict[Path, dict[str, Any]]] = {}
    for path, part in parts.items():
        split = part["study"], part["parts"]
        splits.setdefault((*split, split in repeated and path.parent.parent), {})[path] = part
    return list(splits.values())


def _refuse_strangers(siblings: dict[Path, dict[str, Any]]) -> None:
    """Their results would have different keys, so that no run could use more than some of them."""
    firsts: dict[str, dict[str, Any]] = {}
    for path, part in siblings.items():
        for name, keys in part["keys"].items():
            first = firsts.setdefault(name, part)
            if set(keys).isdisjoint(first["keys"][name]):
                raise StudyError(
                    path.parent,
                    f"parts {first['number']} and {part['number']} of {part['parts']} ran "
                    f"different versions of {name}: its code, a library, an input or a value that "
                    "its file computes was not the same. Make them the same and run the parts "
                    "again. If they still differ, delete them all, and run the study with "
                    "`--budget 0` before its parts. Nothing was merged.",
                )


def _unfinished(siblings: list[dict[str, Any]]) -> list[str]:
    count, done = siblings[0]["parts"], {part["number"] for part in siblings if part["is_done"]}
    return [f"{number}/{count}" for number in range(1, count + 1) if number not in done]
