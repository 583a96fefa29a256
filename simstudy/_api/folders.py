"""The files in a run's folder. simstudy replaces only those that it wrote and nobody has edited."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any

from simstudy._core.errors import StudyError
from simstudy._core.records import RunRecords
from simstudy._engine.store import STORE_NAME
from simstudy._report.files import write_atomically
from simstudy._usercode.inputs import signature_of

_LIST = ".written.json"
_OF_A_RUN = re.compile(
    r"(risks|rates)\.(csv|md|tex)|comparisons\.csv|rates\.svg|(rates|slopes|tuning)\.(png|pdf)"
    r"|measure-[\w-]+\.(png|pdf)|candidates\.png|report\.html"
)


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def note_written(folder: Path, paths: Iterable[Path]) -> None:
    signatures = {path.name: signature_of(f"file:{path}") for path in paths}
    write_atomically(folder / _LIST, json.dumps(read_json(folder / _LIST) | signatures))


def _named_like_ours(folder: Path) -> list[Path]:
    written = read_json(folder / _LIST)
    return [p for p in sorted(folder.glob("*")) if _OF_A_RUN.fullmatch(p.name) or p.name in written]


def of_features(records: RunRecords, folder: Path) -> list[Path]:
    """Return the names that are taken only in the studies that use `solve` or `law`."""
    names = ["solutions.csv", "solutions.md", "solutions.tex", "crossings.png", "crossings.pdf"]
    of_laws = [f"laws.{kind}" for kind in ("csv", "md", "tex", "png", "pdf")]
    return [folder / name for name in names * bool(records.solved) + of_laws * bool(records.laws)]


def refuse_others_files(folder: Path) -> None:
    """A folder that has seen no run, such as a paper's, keeps its files under their names."""
    if not (folder / _LIST).exists() and not (folder / STORE_NAME).exists():
        for path in _named_like_ours(folder):
            raise StudyError(
                path,
                "simstudy did not write this file, and would write one of its name. Choose "
                "another folder with --out.",
            )


def replaceable(folder: Path, paths: Iterable[Path] | None = None) -> list[Path]:
    """Return the files that may be deleted. Others that are in the way get new names."""
    written, ours = read_json(folder / _LIST), []
    for path in _named_like_ours(folder) if paths is None else filter(Path.exists, paths):
        if written.get(path.name) == signature_of(f"file:{path}"):
            ours.append(path)
            continue
        names = (path.with_stem(f"{path.stem}.kept-{number}") for number in count(1))
        try:
            kept = path.rename(next(name for name in names if not name.exists()))
        except OSError as error:
            raise StudyError(path, f"cannot set this file aside: {error.strerror}.") from None
        print(f"note: {path} is not as simstudy wrote it, and is now {kept.name}.", file=sys.stderr)
    return ours
