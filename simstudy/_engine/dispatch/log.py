"""`output.log`: what the study's functions printed."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime
from pathlib import Path

FILE_NAME = "output.log"

_MOST_PER_RUN = 10**7  # Characters.


class PrintLog:
    """It only appends, as the results that earlier runs printed about may still be in use."""

    def __init__(self, folder: str | None) -> None:
        self._path, self._written = folder and Path(folder, FILE_NAME), 0

    def write(self, text: str) -> None:
        if not (self._path and text) or self._written > _MOST_PER_RUN:
            return
        if not self._written:
            text = f"=== The run at {datetime.now():%Y-%m-%d %H:%M:%S}\n{text}"
        self._written += len(text)
        text += "=== The rest of this run's output is left out.\n" * (self._written > _MOST_PER_RUN)
        with suppress(OSError), self._path.open("ab") as file:  # The store reports a full disk.
            file.write(text.encode(errors="backslashreplace"))

    @property
    def notes(self) -> list[str]:
        return [f"What the functions printed is in the run's {FILE_NAME}."] * bool(self._written)
