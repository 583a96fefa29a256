"""Coarse signs that something has changed. They void nothing, but make the checks go deeper."""

from __future__ import annotations

import os
import sys
from collections import deque
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from simstudy._core.study import digest
from simstudy._engine.store import STORE_NAME
from simstudy._usercode.inputs import stamp_of

_MOST_ENTRIES = 5000
# Configs, logs and papers change all the time, and what a function reads of them is watched.
_RESTLESS = (
    *(".yaml", ".yml", ".log", ".out", ".err", ".ipynb"),
    *(".md", ".tex", ".html", ".pdf", ".png", ".svg"),
)


def signs_of(folder: Path, texts: Iterable[str], written: Container[str]) -> str:
    """Digest the user's code, the installed packages, and the project's unwritten files."""
    packages: list[str] = []
    for entry in sys.path:
        with suppress(OSError):
            packages += [name for name in os.listdir(entry) if name.endswith("-info")]
    files = [
        (entry.path.removeprefix(str(folder)), stamp_of(f"file:{entry.path}"))
        for entry in islice(_entries(folder), _MOST_ENTRIES)
        if entry.is_file() and not entry.name.endswith(_RESTLESS) and entry.path not in written
    ]
    return digest(sorted(texts), sorted(packages), files, sys.version)


def _entries(folder: Path) -> Iterator[os.DirEntry[str]]:
    """Go breadth first, and past hidden folders, environments and other runs."""
    waiting = deque([str(folder)])
    while waiting:
        with suppress(OSError), os.scandir(here := waiting.popleft()) as listing:
            entries = {entry.name: entry for entry in islice(listing, _MOST_ENTRIES)}
            if here == str(folder) or entries.keys().isdisjoint((STORE_NAME, "pyvenv.cfg")):
                shown = [
                    e for name, e in sorted(entries.items()) if not name.startswith((".", "__py"))
                ]
                waiting += [entry.path for entry in shown if entry.is_dir(follow_symlinks=False)]
                yield from (entry for entry in shown if not entry.name.startswith(STORE_NAME))
