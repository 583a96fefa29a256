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
from simstudy._api.painter import Painter
from simstudy._api.parts import Part, run_part
from simstudy._api.result import Result
from simstudy._api.running import folder_of, stored_folder
from simstudy._core.errors import StudyError
from simstudy._engine.store import STORE_NAME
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
    """Run a study, and return its results. What its folder already holds is not computed again.

    Parameters
    ----------
    config
        The path of a YAML file, the name of a shipped study, or a dict with a config's keys. In a
        dict, a function may stand in place of its name, and any object in place of a value.
    out
        The folder in which results are stored and reused. For a file it is `runs/NAME` by default.
        For a dict it is a temporary folder, which lasts as long as the result; `save` keeps it.
    jobs
        The number of worker processes. By default there is one for each core, or as many as
        `joblib.parallel_config` says. 1 runs all in this process, unless the study has a `timeout`.
    set
        Changes to the config, as in `{"n": [64, 256], "replicates": 500}`. A key is a variable, an
        axis, a top-level key or a dotted path.
    only
        The labels of the estimators and curves to run. By default all of them run.
    shortcuts
        With False, the full data are simulated even where a shortcut is declared.
    exact
        With False, worst cases and tunings are chosen by simulation, and not by exact risks.
    report
        Whether to write the figures, the page and the LaTeX tables. A temporary folder gets none.
    progress
        Whether to show progress.
    dask
        The address of a dask scheduler, on whose cluster the study is to run.
    retry_failed
        Whether to run stored failures again, on the same data.
    budget
        The time after which to stop, as in `"10m"`, in seconds, or as a `timedelta`. The result may
        then be partial, and the same call carries on.
    part
        One share of the work to do, as in `"2/4"` or `(2, 4)`. `merge` joins the shares.

    Returns
    -------
    A `Result`, or with `part` a `Part`. Failed replicates and unexpected verdicts raise nothing, so
    read `as_expected`.

    Raises
    ------
    `StudyError`, if the config, an option or the folder is bad.

    Examples
    --------
    >>> import simstudy
    >>> config = {
    ...     "grid": {"n": [10, 100, 1000, 10_000]},
    ...     "theta": lambda: 0.0,
    ...     "model": lambda theta, rng, n: rng.normal(theta, 1, n),
    ...     "estimators": {"mean": lambda data: data.mean()},
    ...     "loss": "squared_error",
    ...     "rate": "1/n",
    ... }
    >>> result = simstudy.run(config, jobs=1, progress=False)
    >>> result.rates.verdict.tolist()
    ['matches']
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
            records = running.run(request, folder, Painter() if report else None, progress=progress)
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
    """Add the results of a study's parts, and of other folders, to one folder's store.

    Results that several of them hold must agree, and are kept once. A merge runs none of your code
    and writes no tables. `run` then computes whatever is left, and reports.

    Parameters
    ----------
    destination
        A run's folder, which may be new, or the config whose folder is meant. Its parts are added.
    sources
        Other folders with runs or parts, such as a co-author's. Nothing is added to them.

    Returns
    -------
    A `Merged`, with the counts of what was added.

    Raises
    ------
    `StudyError`, if the stores disagree or one is damaged. Nothing is merged then.

    Examples
    --------
    >>> import simstudy, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     part = simstudy.run("hodges", out=folder, part="1/2", jobs=1, progress=False)
    ...     simstudy.merge(folder).unfinished
    ['2/2']
    """
    folder = folder_of(str(destination))
    with _plain_errors():
        if folder.is_file():
            folder = running.default_folder(folder)
        return merging.merge(folder, map(Path, sources))


def load(folder: str | PathLike[str], run: int | None = None) -> Result:
    """Open a stored run. This simulates nothing, and needs neither the config nor your code.

    Parameters
    ----------
    folder
        The run's folder, or the path of its config or the name of its study.
    run
        The number of a finished run in that folder, counted from 1. By default it is the latest
        run. If that is still going or was interrupted, the result is partial.

    Returns
    -------
    A `Result`. It can do all that the result of `run` can, except `replay`.

    Raises
    ------
    `StudyError`, if the folder holds no such run.

    Examples
    --------
    >>> import simstudy, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     first = simstudy.run("hodges", out=folder, jobs=1, report=False, progress=False)
    ...     simstudy.load(folder).risks.equals(first.risks)
    True
    """
    from simstudy._api.partial import records_in
    from simstudy._engine.store.replicates import open_store

    path = stored_folder(str(folder))
    with open_store(path / STORE_NAME) as store:
        records = records_in(store, run)
    if records.partial:
        print(f"note: {records.partial}", file=sys.stderr)
    return Result(records, path)
