"""`manifest.json`: whether a run is finished, what it wrote, and how to reproduce it."""

from __future__ import annotations

import json
import os
import platform
import shlex
import sys
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

from simstudy import __version__
from simstudy._api.folders import read_json, refuse_others_files
from simstudy._core.errors import StudyError
from simstudy._core.study import Study
from simstudy._report.files import write_atomically

if TYPE_CHECKING:
    from simstudy._api.running import Request

FILE_NAME = "manifest.json"

_REFRESH_SECONDS = 2.0
_OUTPUTS_FROM = "outputs_are_of_the_run_started"


class Manifest:
    def __init__(self, folder: Path, study: Study, request: Request, file: Path | None) -> None:
        command = request.arguments()
        self._folder, self._began, self._written = folder, monotonic(), monotonic()
        self._earlier = read_json(folder / FILE_NAME)
        libraries = {n: sys.modules[n].__version__ for n in ("numpy", "scipy") if n in sys.modules}
        self.fields: dict[str, Any] = {
            "status": "incomplete",
            "study": study.name,
            "command": command and shlex.join(["simstudy", "run", *command]),
            "arguments": command,
            "config_file": file and _from(folder, file),
            "is_changed": bool(request.changes) or not (request.shortcuts and request.exact),
            "only": request.only,
            "directory": str(Path.cwd()),
            "seed": study.seed,
            "config": study.config,
            "sources": study.sources,
            "versions": {"simstudy": __version__, "python": platform.python_version(), **libraries},
            "platform": sys.platform,
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "outputs": [],
        }

    def begin(self, stored: int) -> None:
        """The last run's tables stay until there are new ones, and this says whose they are."""
        if outputs := self._earlier.get("outputs"):
            started = self._earlier.get(_OUTPUTS_FROM) or self._earlier.get("started")
            self.fields |= {"outputs": outputs, _OUTPUTS_FROM: started}
        self.update(losses_stored=stored)

    def withdraw(self) -> None:
        """Put the last run's back, when the study is refused before it computed anything."""
        if self._earlier:
            _write(self._folder, self._earlier)
        else:
            (self._folder / FILE_NAME).unlink()

    def of_results(self, *, is_finished: bool) -> dict[str, Any]:
        """Return the fields that belong with this run's own records."""
        own = {name: value for name, value in self.fields.items() if name != _OUTPUTS_FROM}
        return own | {"status": "finished" if is_finished else "incomplete", "outputs": []}

    def finish(self, outputs: Iterable[Path], *, is_finished: bool) -> None:
        self.fields = self.of_results(is_finished=is_finished)
        self.update(outputs=[path.name for path in outputs])

    def refresh(self, stored: int) -> None:
        if monotonic() - self._written >= _REFRESH_SECONDS:
            with suppress(StudyError):  # Another program may have it open. The next one will do.
                self.update(losses_stored=stored)

    def update(self, **fields: Any) -> None:
        self._written = monotonic()
        self.fields |= {"seconds": round(self._written - self._began, 3), **fields}
        _write(self._folder, self.fields)


def _from(folder: Path, file: Path) -> str:
    """A relative path survives a move of the project. Windows has none between drives."""
    with suppress(ValueError):
        return os.path.relpath(file.resolve(), folder.resolve())
    return str(file.resolve())


def _write(folder: Path, fields: dict[str, Any]) -> None:
    write_atomically(folder / FILE_NAME, json.dumps(fields, indent=2) + "\n")


def refuse_foreign(folder: Path) -> None:
    """Another program's manifest must not be replaced, nor its tables."""
    path = folder / FILE_NAME
    if path.exists() and "simstudy" not in str(read_json(path).get("versions")):
        cause = "simstudy did not write this file. Move it, or choose another folder with --out."
        raise StudyError(path, cause)
    refuse_others_files(folder)


def refuse_namesake(folder: Path, config: Path) -> None:
    """Two configs of one name have the same default folder."""
    other = read_json(folder / FILE_NAME).get("config_file")
    if other and (folder / other).is_file() and not (folder / other).samefile(config):
        raise StudyError(
            folder,
            f"this folder holds the results of {os.path.relpath(folder / other)}. Choose another "
            "with --out.",
        )


def list_outputs(folder: Path, paths: Iterable[Path], started: str | None) -> None:
    """`started` tells of which run they are."""
    if fields := read_json(folder / FILE_NAME):
        fields |= {"outputs": [path.name for path in paths], _OUTPUTS_FROM: started}
        if started == fields.get("started"):
            del fields[_OUTPUTS_FROM]
        _write(folder, fields)
