"""Running and opening studies from Python."""

from __future__ import annotations

import shutil
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar, overload

from simstudy._api import merging, running
from simstudy._api.options import part_of, seconds_of
from simstudy._api.parts import Part, run_part
from simstudy._api.result import Result
from simstudy._api.running import folder_of, stored_folder
from simstudy._core.errors import StudyError
from simstudy.config import Config

T = TypeVar("T")


@overload
def run(config: Config, *, part: str | tuple[int, int], **options: Any) -> Part: ...
@overload
def run(config: Config, *, part: None = None, **options: Any) -> Result: ...
def run(  # type: ignore[misc]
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
    budget: str | float | timedelta | None = None,
    part: str | tuple[int, int] | None = None,
) -> Result | Part:
    """Run a config: a path, a shipped study's name, or a dict, which may hold functions.

    The options are those of `simstudy run`. A file's results go to `runs/NAME` by default. Those
    of a dict go to a temporary folder, which lasts as long as the result; `save` keeps them.

    With `budget="10m"` it stops after that long, and the `Result` may be partial. With
    `part="2/4"` it does one share of the work, and returns a `Part`; see `merge`.
    """
    if jobs is not None and (jobs < 1 and jobs != -1):
        raise StudyError("jobs", f"must be at least 1, not {jobs}.")
    labels = [only] if isinstance(only, str) else list(only or ())
    changes = list((set or {}).items())
    jobs, seconds = None if jobs == -1 else jobs, _option("budget", seconds_of, budget)
    request = running.Request(
        config, changes, labels, shortcuts, exact, jobs, dask, retry_failed, seconds
    )
    if out is None and not isinstance(config, Mapping):
        out = running.default_folder(config)
    if share := _option("part", part_of, part):
        if out is None:
            raise StudyError("part", "name the folder in which the parts are to meet, with `out`.")
        with _plain_errors():
            return run_part(request, Path(out), *share, progress=progress)
    with ExitStack() as stack:
        folder = Path(tempfile.mkdtemp(prefix="simstudy-") if out is None else out)
        if out is None:
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            report = False
        with _plain_errors():
            records = running.run(request, folder, report=report, progress=progress)
        result = Result(records, folder, request)
        weakref.finalize(result, stack.pop_all().close)
    return result


def _option(name: str, read: Callable[[Any], T], value: Any) -> T | None:
    try:
        return None if value is None else read(value)
    except ValueError as error:
        raise StudyError(name, f"{error}.") from None


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except StudyError as error:  # Its message names the place, and our frames would bury that.
        raise error.with_traceback(None) from None


def merge(destination: str | PathLike[str], *sources: str | PathLike[str]) -> merging.Merged:
    """Add the parts in `destination`, and the stores and parts in the other folders, to its store.

    Results that several of them hold must agree, and are kept once. If they do not, nothing is
    merged. `run` then computes whatever is left.
    """
    folder = folder_of(str(destination))
    with _plain_errors():
        if folder.is_file():
            folder = running.default_folder(folder)
        return merging.merge(folder, map(Path, sources))


def load(folder: str | PathLike[str], run: int | None = None) -> Result:
    """Open the latest run in a folder, or an earlier one by its number, without the user's code.

    One that is still going, or was interrupted, gives what it has so far; see `Result.is_partial`.
    """
    from simstudy._api.partial import records_in
    from simstudy._engine.store.database import FILE_NAME
    from simstudy._engine.store.replicates import open_store

    path = stored_folder(str(folder))
    with open_store(path / FILE_NAME) as store:
        records = records_in(store, run)
    if records.partial:
        print(f"note: {records.partial}", file=sys.stderr)
    return Result(records, path)
