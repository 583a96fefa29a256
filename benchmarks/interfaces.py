"""Start-up, the parts that nobody tunes, and how time and memory grow."""

import itertools
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import simstudy
from benchmarks import normal_mean as study
from benchmarks.timing import (
    COMMAND,
    Row,
    best_of,
    call,
    run_fresh,
    slower,
    time_and_memory,
    written,
)
from simstudy.config import open_study


def start_up() -> Iterator[Row]:
    numpy = partial(call, sys.executable, "-c", "import numpy")
    pandas = partial(call, sys.executable, "-c", "import numpy, pandas")
    with tempfile.TemporaryDirectory() as folder:
        good = study.config([10], 10, "observe", "mean")
        again = [*COMMAND, "run", "sparse_threshold", "--out", folder, "--no-report"]
        call(*again)
        commands = {
            "`simstudy --help`": partial(call, *COMMAND, "--help"),
            "A misspelt key": partial(
                call, *COMMAND, "run", written(mkdtemp(dir=folder), good | {"rat": 1}), status=2
            ),
            "A misspelt function": partial(
                call,
                *COMMAND,
                "run",
                written(mkdtemp(dir=folder), study.config([10], 10, "observe", "maen")),
                status=2,
            ),
        }
        for name, command in commands.items():
            yield slower(f"{name}; importing NumPy", *best_of(7, command, numpy), 3)
        times = best_of(7, partial(call, *again), pandas)
        yield slower("A finished study again, tables only; importing NumPy and pandas", *times, 2)


def interfaces() -> Iterator[Row]:
    """The same study through each interface, and the stages that simulate nothing."""
    with tempfile.TemporaryDirectory() as folder:
        folders = (f"{folder}/{number}" for number in itertools.count())

        def command(*more: str) -> None:
            call(*COMMAND, "run", "sparse_threshold", "--out", next(folders), *more)

        def make() -> None:
            config, out = "CONFIG=configs/sparse_threshold.yaml", f"ARGS=--out {next(folders)}"
            call("make", "-C", Path(__file__).parents[1], "sim", config, out)

        def python() -> None:
            code = f"import simstudy; simstudy.run('sparse_threshold', out={next(folders)!r})"
            call(sys.executable, "-c", code)

        actions = {
            "`make sim`": make,
            "`simstudy.run` in a script": python,
            "With `--no-report`": partial(command, "--no-report"),
            "With `--no-report --jobs 1`": partial(command, "--no-report", "--jobs", "1"),
            "`simstudy report`": partial(call, *COMMAND, "report", f"{folder}/0"),
            "`simstudy plan`": partial(call, *COMMAND, "plan", "sparse_threshold"),
        }
        whole, *others = best_of(3, command, *actions.values())
        for name, other in zip(actions, others, strict=True):
            yield slower(f"{name}; `simstudy run sparse_threshold`", other, whole, None)


def parts() -> Iterator[Row]:
    """Searches, bounds and the store, each beside the same work without it."""
    for name, changes in (("hodges", {"height": 0.1}), ("bounded_mean", {"height": 0.1, "c": 0.5})):
        times = best_of(3, partial(run_fresh, name), partial(run_fresh, name, set=changes))
        yield slower(f"`{name}` with its searches; at fixed values", *times, None)
    for name in ("sparse_threshold", "density_kernel", "holder_pointwise"):
        unbounded = partial(run_fresh, name, set={"lower_bound": "null"})
        times = best_of(3, partial(run_fresh, name), unbounded)
        yield slower(f"`{name}` with its lower bound; without", *times, None)
    with tempfile.TemporaryDirectory() as folder:
        config = study.config([4], 10**7, "observe_many", "means")
        again = partial(simstudy.run, config, out=folder, jobs=1, report=False, progress=False)
        again()
        times = best_of(3, again, Path(folder, "results.sqlite").read_bytes)
        yield slower("Verifying and summarising 10^7 stored losses; reading the file", *times, None)


def _sized(points: int = 200, replicates: int = 1000, estimators: int = 1) -> dict[str, Any]:
    config = study.config([4, 8, 16, 32], replicates, "observe_many", *["means"] * estimators)
    config["grid"]["repeat"] = {
        "from": 1,
        "to": points // 4,
        "points": points // 4,
        "scale": "linear",
    }
    # Estimators that are the same function would be computed once.
    for number, label in enumerate(config["estimators"]):
        config["estimators"][label] = {"use": f"{study.__file__}:shifted", "by": number}
    return config


def _expand(config: dict[str, Any]) -> None:
    with open_study(config):
        pass


def growth() -> Iterator[Row]:
    for name, size in (("points", 400), ("replicates", 10_000), ("estimators", 3)):
        small, large = (partial(run_fresh, _sized(**{name: size * times})) for times in (1, 10))
        yield slower(f"{10 * size:,} {name}; a tenth of them", *best_of(2, large, small), 12)
    small, large = (partial(_expand, _sized(points)) for points in (10_000, 100_000))
    yield slower("Checking 100,000 points; a tenth of them", *best_of(2, large, small), 12)

    with tempfile.TemporaryDirectory() as folder:
        for name, configs in {
            "10^7 plain replicates": [
                study.config([4], r, "observe", "mean") for r in (10**7, 10**6)
            ],
            "10^8 batched replicates": [
                study.config([4], r, "observe_many", "means") for r in (10**8, 10**7)
            ],
            "20,000 points": [_sized(points, 100) for points in (20_000, 2000)],
        }.items():
            paths = [written(mkdtemp(dir=folder), config) for config in configs]
            (time, memory), (less_time, less_memory) = (
                time_and_memory(*COMMAND, "run", path, "--out", path.parent) for path in paths
            )
            yield slower(f"{name}, with the report; a tenth of them", time, less_time, 12)
            sizes = f"{memory / 1e6:.0f} MB", f"{less_memory / 1e6:.0f} MB"
            yield Row("The same, memory of all processes in GB", *sizes, memory / 1e9, most=1)
