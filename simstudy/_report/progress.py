"""A progress bar on a terminal, and plain lines elsewhere."""

from __future__ import annotations

import sys
from datetime import timedelta
from time import monotonic
from typing import Any

_QUIET_AT_FIRST = 0.3
_FIRST_LINE, _LONGEST_SILENCE = 2.0, 60.0


def show_duration(seconds: float) -> str:
    return f"{seconds:.2g} s" if seconds < 60 else str(timedelta(seconds=round(min(seconds, 1e12))))


class ProgressDisplay:
    def __init__(self) -> None:
        self._began, self._next_line = monotonic(), _FIRST_LINE
        self._bar: Any = None

    def update(self, losses: int, workers: int, seconds_left: float | None) -> None:
        elapsed = monotonic() - self._began
        left = (
            "timing the work"
            if seconds_left is None
            else f"about {show_duration(max(1, round(seconds_left)))} left"
        )
        text = f"{losses:,} losses on {workers} worker{'s' * (workers != 1)}, {left}"
        if not sys.stderr.isatty():
            if elapsed >= self._next_line:
                print(f"[{show_duration(elapsed)}] {text}", file=sys.stderr, flush=True)
                self._next_line = elapsed + min(elapsed, _LONGEST_SILENCE)
        elif elapsed >= _QUIET_AT_FIRST:
            self._bar = self._bar or _started_bar()
            total = (
                {}
                if seconds_left is None
                else {"total": elapsed + seconds_left, "completed": elapsed}
            )
            self._bar.update(self._bar.task_ids[0], description=text, **total)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()


def _started_bar() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(24), TimeElapsedColumn(), TextColumn("{task.description}")
    bar = Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
    )
    bar.add_task("", total=None)
    bar.start()
    return bar
