"""A progress bar on a terminal, and plain lines elsewhere."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import timedelta
from time import monotonic
from typing import Any, TextIO

from simstudy._report.wording import counted, printable

_QUIET_AT_FIRST = 0.3
_FIRST_LINE, _LONGEST_SILENCE = 2.0, 60.0
_LOOK_SECONDS = 0.5
_SAY_AGAIN = 4  # When a slow replicate has run this many times as long.

# Each slow place, with its seconds so far, and at most what the others take if that is known.
Slow = Callable[[], list[tuple[str, float, float | None]]]


def show_duration(seconds: float) -> str:
    return f"{seconds:.2g} s" if seconds < 60 else str(timedelta(seconds=round(min(seconds, 1e12))))


class ProgressDisplay:
    def __init__(self, slow: Slow | None = None) -> None:
        """A thread asks `slow`, as this one may be in the slow replicate itself."""
        self._began, self._next_line = monotonic(), _FIRST_LINE
        self._bar: Any = None
        self._open = ExitStack()
        self._stream = _own_stderr(self._open)
        if slow:
            closed = threading.Event()
            watcher = threading.Thread(target=self._watch, args=(slow, closed), daemon=True)
            watcher.start()
            self._open.callback(watcher.join)
            self._open.callback(closed.set)

    def _watch(self, slow: Slow, closed: threading.Event) -> None:
        said: dict[str, float] = {}
        while not closed.wait(_LOOK_SECONDS):
            for place, seconds, usual in slow():
                if seconds > _SAY_AGAIN * said.get(place, 0):
                    others = "" if usual is None else f"; others take {_at_most(usual)}"
                    self._say(f"Slow: {place} has run for {show_duration(seconds)}{others}.")
                    said[place] = seconds

    def _say(self, text: str) -> None:
        line = f"[{show_duration(monotonic() - self._began)}] {printable(text)}"
        if self._bar:
            self._bar.console.print(
                line, markup=False, highlight=False, emoji=False, soft_wrap=True
            )
        else:
            print(line, file=self._stream, flush=True)

    def update(self, losses: int, workers: int, seconds_left: float | None) -> None:
        elapsed = monotonic() - self._began
        left = (
            "timing the work"
            if seconds_left is None
            else f"about {show_duration(max(1, round(seconds_left)))} left"
        )
        text = f"{losses:,} losses on {counted(workers, 'worker')}, {left}"
        if not self._stream.isatty():
            if elapsed >= self._next_line:
                self._say(text)
                self._next_line = elapsed + min(elapsed, _LONGEST_SILENCE)
        elif elapsed >= _QUIET_AT_FIRST:
            self._bar = self._bar or _started_bar(self._stream)
            total = (
                {}
                if seconds_left is None
                else {"total": elapsed + seconds_left, "completed": elapsed}
            )
            self._bar.update(self._bar.task_ids[0], description=text, **total)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
        self._open.close()


def _at_most(seconds: float) -> str:
    return "under 0.1 s" if seconds < 0.1 else f"about {show_duration(seconds)}"


def _own_stderr(until: ExitStack) -> TextIO:
    """With one job, descriptor 2 leads to the log while a function runs."""
    with suppress(OSError, ValueError):  # A notebook's stream may have no descriptor.
        if sys.stderr.fileno() == 2:
            encoding = sys.stderr.encoding
            return until.enter_context(open(os.dup(2), "w", -1, encoding, "backslashreplace"))
    return sys.stderr


def _started_bar(stream: TextIO) -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(24), TimeElapsedColumn(), TextColumn("{task.description}")
    bar = Progress(
        *columns,
        console=Console(file=stream),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task("", total=None)
    bar.start()
    return bar
