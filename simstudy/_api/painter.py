"""Who writes the report: this process, or one that has loaded matplotlib while the study ran."""

from __future__ import annotations

import sys
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from simstudy._core.collector import rarely_collecting
from simstudy._engine.dispatch.template import Template, spare_cores

if TYPE_CHECKING:
    from simstudy._core.records import RunRecords
    from simstudy._engine.dispatch.forks import Fork


class Painter:
    def prepare(self) -> None:
        """Called when another core is likely to be free."""

    @rarely_collecting()
    def paint(self, records: RunRecords, folder: Path) -> list[Path]:
        from simstudy._report.publish import write_report

        return write_report(records, folder)


class PainterAhead(Painter):
    """It suits a command. A notebook loads matplotlib only once, and should do so itself."""

    def __init__(self) -> None:
        self._template = Template()
        self._fork: Fork | None = None

    def prepare(self) -> None:
        if not self._fork and spare_cores() and "matplotlib" not in sys.modules:
            self._fork = self._template.fork(self._template.at_first, int)
            self._fork.submit(_rehearse)

    def paint(self, records: RunRecords, folder: Path) -> list[Path]:
        if self._fork and "matplotlib" not in sys.modules:  # A user's file may have set a style.
            with suppress(BrokenExecutor):
                return list(self._fork.submit(Painter().paint, records, folder).result())
        return super().paint(records, folder)

    def close(self) -> None:
        if self._fork:
            self._fork.shutdown()
        self._template.close()


@rarely_collecting()
def _rehearse() -> None:
    from simstudy._report.publish import rehearse

    rehearse()
