"""What the checks of users' functions add to a run."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import simstudy
from benchmarks.timing import Row, seconds, slower
from simstudy._engine.trust.guard import Guard

_STUDY = Path(__file__).parents[1] / "examples" / "doubly_robust.yaml"
_CHECKING = ("__init__", "notice", "_warm_up", "_check_old", "_check_new")


def _with_and_without(action: Callable[[], object]) -> tuple[float, float]:
    """Two runs of a minute differ by more than the checks take, so they are timed inside one."""
    spent = []

    def timed(method: Callable[..., None]) -> Callable[..., None]:
        def wrapper(*arguments: Any) -> None:
            began = time.perf_counter()
            method(*arguments)
            spent.append(time.perf_counter() - began)

        return wrapper

    with ExitStack() as stack:
        for name in _CHECKING:
            stack.enter_context(patch.object(Guard, name, timed(getattr(Guard, name))))
        whole = seconds(action)
    return whole, whole - sum(spent)


def checks() -> Iterator[Row]:
    for jobs in (1, 2):
        with tempfile.TemporaryDirectory() as folder:
            options = {"set": {"replicates": 1000 * jobs}, "report": False, "progress": False}
            run = partial(simstudy.run, _STUDY, out=folder, jobs=jobs, **options)
            work = f"`doubly_robust` with `--jobs {jobs}`; less its checks"
            yield slower(work, *_with_and_without(run), 1.05)
