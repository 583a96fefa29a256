"""`manifest.json`: whether a run is finished, what it wrote, and how to reproduce it."""

from __future__ import annotations

import json
import os
import platform
import shlex
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

from simstudy import __version__
from simstudy._api.folders import read_json, replaceable
from simstudy._core.errors import StudyError
from simstudy._core.study import Study
from simstudy._report.files import write_atomically

if TYPE_CHECKING:
    from simstudy._api.running import Request

FILE_NAME = "manifest.json"

_REFRESH_SECONDS = 2.0


class Manifest:
    def __init__(self, folder: Path, study: Study, request: Request, file: Path | None) -> None:
        command = request.arguments()
        self._folder, self._began, self._written = folder, monotonic(), monotonic()
        self._aside = folder / ".last-run"
        self._moved: list[Path] = []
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
        """Move the last run's tables and figures out of sight, lest they be taken for ours."""
        self._aside.mkdir(exist_ok=True)
        for path in [*replaceable(self._folder), self._folder / FILE_NAME]:
            with suppress(OSError):  # One that is open elsewhere is reported when it is replaced.
                self._moved.append(path.replace(self._aside / path.name))
        self.update(losses_stored=stored)

    def withdraw(self) -> None:
        """Put the last run's files back, when the study is refused before it computed anything."""
        (self._folder / FILE_NAME).unlink()
        for path in self._moved:
            path.replace(self._folder / path.name)
        with suppress(OSError):
            self._aside.rmdir()

    def finish(self, outputs: Iterable[Path]) -> None:
        self.update(status="finished", outputs=[path.name for path in outputs])
        shutil.rmtree(self._aside, ignore_errors=True)

    def refresh(self, stored: int) -> None:
        if monotonic() - self._written >= _REFRESH_SECONDS:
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
    """Another program's manifest must not be replaced."""
    path = folder / FILE_NAME
    if path.exists() and "simstudy" not in str(read_json(path).get("versions")):
        cause = "simstudy did not write this file. Move it, or choose another folder with --out."
        raise StudyError(path, cause)


def refuse_namesake(folder: Path, config: Path) -> None:
    """Two configs of one name have the same default folder."""
    other = read_json(folder / FILE_NAME).get("config_file")
    if other and (folder / other).is_file() and not (folder / other).samefile(config):
        raise StudyError(
            folder,
            f"this folder holds the results of {os.path.relpath(folder / other)}. Choose another "
            "with --out.",
        )


def list_outputs(folder: Path, paths: Iterable[Path]) -> None:
    if fields := read_json(folder / FILE_NAME):
        _write(folder, fields | {"outputs": [path.name for path in paths]})
