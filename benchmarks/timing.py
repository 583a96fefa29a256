"""Clocks, and the rows of the benchmark's table."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

import simstudy

COMMAND = [sys.executable, "-m", "simstudy"]


@dataclass(frozen=True)
class Row:
    """A ratio of two measurements from this run, and the range in which it should lie."""

    work: str
    ours: str
    beside: str
    ratio: float
    least: float | None = None
    most: float | None = None

    @property
    def holds(self) -> bool:
        return (self.least or 0) <= self.ratio <= (self.most or float("inf"))

    def __str__(self) -> str:
        target = f"≥ {self.least:g}" if self.least else f"≤ {self.most:g}" if self.most else ""
        ratio = f"{self.ratio:,.0f}" if self.ratio >= 100 else f"{self.ratio:.3g}"
        cells = self.work, self.ours, self.beside, ratio, target + " MISSED" * (not self.holds)
        return f"| {' | '.join(cells)} |"


def show_time(seconds: float) -> str:
    unit, scale = next(
        (pair for pair in (("s", 1), ("ms", 1e3), ("µs", 1e6)) if seconds * pair[1] >= 1),
        ("ns", 1e9),
    )
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def faster(work: str, ours: float, beside: float, least: float | None) -> Row:
    return Row(work, show_time(ours), show_time(beside), beside / ours, least=least)


def slower(work: str, ours: float, beside: float, most: float | None) -> Row:
    return Row(work, show_time(ours), show_time(beside), ours / beside, most=most)


def seconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def best_of(repeats: int, *actions: Callable[[], object]) -> list[float]:
    """Take turns, so that a slow spell of the machine strikes all the actions alike."""
    turns = [[seconds(action) for action in actions] for _ in range(repeats)]
    return [min(times) for times in zip(*turns, strict=True)]


def run_fresh(config: Any, **options: Any) -> None:
    """Run a study into a new store on disk: by default in this process, without a report."""
    with tempfile.TemporaryDirectory() as folder:
        options = {"jobs": 1, "report": False, "progress": False} | options
        assert not simstudy.run(config, out=folder, **options).records.faults


def written(folder: str, config: dict[str, Any]) -> Path:
    path = Path(folder, "study.yaml")
    path.write_text(json.dumps(config))
    return path


def call(*command: str | Path, status: int = 0) -> None:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr


def from_simdesign(script: str) -> list[float]:
    """Return the numbers on the last line that an R script prints, or none if it cannot run."""
    path = Path(__file__).with_name(script)
    done = shutil.which("Rscript") and subprocess.run(["Rscript", path], capture_output=True)
    if not done or done.returncode:
        print("Left out: it needs Rscript with SimDesign on the PATH.", file=sys.stderr)
        return []
    return [float(word) for word in done.stdout.splitlines()[-1].split()]


def time_and_memory(*command: str | Path) -> tuple[float, int]:
    """Return a command's wall time, and the peak of the memory of all its processes."""
    began, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        try:
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.05)
    assert process.returncode == 0
    return time.perf_counter() - began, peak
