"""The figures of a folder's last report, which the next one need not draw again."""

from __future__ import annotations

import io
import json
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import matplotlib

from simstudy._core.records import RunRecords, Values
from simstudy._core.study import digest
from simstudy._report import layout
from simstudy._report.drawings import Drawing, main_drawings, other_drawings
from simstudy._report.files import write_atomically
from simstudy._report.text_cache import remembering_texts

_FILE_NAME = ".figures.zip"
_INDEX = "index.json"


def cached_drawings(results: RunRecords, folder: Path) -> list[Drawing]:
    """Return `drawings(results)`, reusing those whose numbers, keys, style and code are equal."""
    path, basis = folder / _FILE_NAME, _basis(results)
    makers: dict[str, Callable[[RunRecords], list[Drawing]]] = {
        digest(basis, "main", results.figure): main_drawings,
        digest(basis, "other"): other_drawings,
    }
    groups = _read(path)
    if makers.keys() != groups.keys():
        with remembering_texts():
            groups = {k: groups[k] if k in groups else make(results) for k, make in makers.items()}
        write_atomically(path, _archive(groups))
    return [drawing for key in makers for drawing in groups[key]]


def _basis(results: RunRecords) -> str:
    """Digest all that a figure may rest on. The fields that are emptied vary from run to run."""
    risks = [replace(row, seconds=None) for row in results.risks]
    numbers = replace(results, risks=risks, manifest={}, checked="", figure={}, table={})
    code = [file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))]
    with layout.styled(results.figure):
        style = layout.changed_settings()
    return digest(json.dumps(numbers.to_plain()), style, code, matplotlib.__version__)


def _read(path: Path) -> dict[str, list[Drawing]]:
    """A cache that is absent or damaged holds nothing."""

    def drawing(key: str, fields: Values) -> Drawing:
        files = {kind: archive.read(f"{key}/{fields['name']}.{kind}") for kind in fields["files"]}
        return replace(Drawing(**fields), files=files)

    damage = OSError, ValueError, KeyError, TypeError, NotImplementedError, RuntimeError, EOFError
    with suppress(zipfile.BadZipFile, *damage), zipfile.ZipFile(path) as archive:
        index = json.loads(archive.read(_INDEX))
        return {key: [drawing(key, fields) for fields in group] for key, group in index.items()}
    return {}


def _archive(groups: dict[str, list[Drawing]]) -> bytes:
    index = {key: [vars(d) | {"files": [*d.files]} for d in group] for key, group in groups.items()}
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(_INDEX, json.dumps(index))
        for key, group in groups.items():
            for each in group:
                for kind, content in each.files.items():
                    archive.writestr(f"{key}/{each.name}.{kind}", content)
    return file.getvalue()
