"""Running and opening studies from Python."""

from __future__ import annotations

import shutil
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any

from simstudy._api import running
from simstudy._api.result import Result
from simstudy._api.running import folder_of
from simstudy._core.errors import StudyError
from simstudy._core.records import RunRecords
from simstudy.config import Config


def run(
    config: Config,
    *,
    out: str | PathLike[str] | None = None,
    jobs: int | None = None,
    set: Mapping[str, Any] | None = None,
    only: str | Sequence[str] | None = None,
    shortcuts: bool = True,
    exact: bool = True,
    report: bool = True,
    progress: bool = True,
    dask: str | None = None,
    retry_failed: bool = False,
) -> Result:
    """Run a config: a path, a shipped study's name, or a dict, which may hold functions.

    The options are those of `simstudy run`. A file's results go to `runs/NAME` by default. Those
    of a dict go to a temporary folder, which lasts as long as the result; `save` keeps them.
    """
    if jobs is not None and (jobs < 1 and jobs != -1):
        raise StudyError("jobs", f"must be at least 1, not {jobs}.")
    labels = [only] if isinstance(only, str) else list(only or ())
    changes = list((set or {}).items())
    request = running.Request(
        config, changes, labels, shortcuts, exact, None if jobs == -1 else jobs, dask, retry_failed
    )
    if out is None and not isinstance(config, Mapping):
        out = running.default_folder(config)
    with ExitStack() as stack:
        folder = Path(tempfile.mkdtemp(prefix="simstudy-") if out is None else out)
        if out is None:
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            report = False
        try:
            records = running.run(request, folder, report=report, progress=progress)
        except StudyError as error:  # Its message names the place, and our frames would bury that.
            raise error.with_traceback(None) from None
        result = Result(records, folder, request)
        weakref.finalize(result, stack.pop_all().close)
    return result


def load(folder: str | PathLike[str], run: int | None = None) -> Result:
    """Open the latest run in a folder, or an earlier one by its number, without the user's code."""
    from simstudy._engine.store.database import FILE_NAME
    from simstudy._engine.store.replicates import open_store

    path = folder_of(str(folder))
    with open_store(path / FILE_NAME) as store:
        return Result(RunRecords.from_plain(store.runs.results(run)), path)
