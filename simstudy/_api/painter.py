"""Writing the report in a process that loads matplotlib while the study runs."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from simstudy._core.collector import rarely_collecting
from simstudy._engine.dispatch.template import CAN_FORK, Template, spare_cores

if TYPE_CHECKING:
    from simstudy._core.records import RunRecords

Painter = Callable[["RunRecords", Path], list[Path]]


@rarely_collecting()
def paint_here(records: RunRecords, folder: Path) -> list[Path]:
    from simstudy._report.publish import write_report

    return write_report(records, folder)


@contextmanager
def painter_ahead() -> Iterator[Painter]:
    """It suits a command. A notebook loads matplotlib only once, and should do so itself."""
    if not (CAN_FORK and spare_cores()) or "matplotlib" in sys.modules:
        yield paint_here
        return

    def paint(records: RunRecords, folder: Path) -> list[Path]:
        if "matplotlib" not in sys.modules:  # Or else the user's file may have set a style.
            with suppress(BrokenExecutor):
                written: list[Path] = fork.submit(paint_here, records, folder).result()
                return written
        return paint_here(records, folder)

    with closing(Template()) as template:
        fork = template.fork(int)
        try:
            fork.submit(_rehearse)
            yield paint
        finally:
            fork.shutdown()


@rarely_collecting()
def _rehearse() -> None:
    from simstudy._report.publish import rehearse

    rehearse()
