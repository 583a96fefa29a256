"""How drawing grows with the settings, and what a new layout costs."""

import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import simstudy
from benchmarks.timing import COMMAND, Row, best_of, call, slower
from simstudy._report.layout import as_bytes

_INTERVALS = Path(__file__).parents[1] / "examples" / "intervals.yaml"
_FEW = [10, 20, 30, 40]


def _study(**grid: list[Any]) -> simstudy.Result:
    config = {
        "replicates": 4,
        "grid": grid,
        "along": "null",
        "theta": lambda: 0.0,
        "model": lambda theta, rng, a, b: rng.normal() * a / b,
        "estimators": {"plain": lambda data: data, "half": lambda data: data / 2},
        "loss": "squared_error",
    }
    return simstudy.run(config, jobs=1, progress=False)


def _draw(result: simstudy.Result, keys: dict[str, Any]) -> None:
    as_bytes(result.figure(**keys), "pdf")


def figures() -> Iterator[Row]:
    for kind, keys, other, size in (
        ("panels", {"x": "a", "columns": "b"}, _FEW, 4),
        ("nested loops", {"loops": ["b", "a"]}, list(range(1, 21)), 50),
        ("a map", {"map": ["a", "b"], "contour": 1}, list(range(1, 21)), 50),
    ):
        small, large = (_study(a=other, b=list(range(1, n + 1))) for n in (size, 10 * size))
        times = best_of(3, partial(_draw, large, keys), partial(_draw, small, keys))
        settings = len(other) * size
        yield slower(f"{10 * settings:,} settings as {kind}; {settings:,}", *times, 12)
    with tempfile.TemporaryDirectory() as folder:
        run = [*COMMAND, "run", _INTERVALS, "--out", folder, "--set=replicates=200"]
        call(*run)
        imports = partial(call, sys.executable, "-c", "import matplotlib.pyplot, pandas")
        for change in ("table.digits", "figure.width"):
            rerun = partial(_run_with_next, [*run, "--set"], change, count(5))
            work = f"`intervals` again with a new `{change}`; importing matplotlib and pandas"
            yield slower(work, *best_of(3, rerun, imports), 3)


def _run_with_next(command: list[Any], key: str, values: Iterator[int]) -> None:
    call(*command, f"{key}={next(values)}")
