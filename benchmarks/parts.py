"""Parts that are killed at random must merge to the bits of a single run, and share work evenly.

Run the kills as `python -m benchmarks.parts [ROUNDS [SEED]]`.
"""

import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import mean
from typing import Any

import simstudy
from benchmarks import normal_mean as study
from benchmarks.kills import stored_blocks
from benchmarks.timing import COMMAND, Row, seconds, slower
from simstudy._api.merging import part_folder

PARTS = 4
_QUIET = {"jobs": 1, "report": False, "progress": False}

_FUNCTIONS = """
import time
from pathlib import Path

import numpy as np


def slow_mean(data):
    time.sleep(0.002)
    return data.mean() + float(Path(__file__).with_name("shift.txt").read_text())


def fussy_median(data):
    if data[0] > 3:
        raise ValueError("an outlier")
    return np.median(data)


def shrunk(data, factor):
    time.sleep(0.0005)
    return factor * data.mean()
"""


def _study_to_kill(folder: Path) -> Path:
    """It has striped risks and searched ones, a watched file, kept estimates and failures."""
    (folder / "methods.py").write_text(_FUNCTIONS)
    (folder / "shift.txt").write_text("0.001")
    config = study.config([16, 64, 256], 400, "observe")
    config["estimators"] = {
        "mean": "methods.py:slow_mean",
        "median": "methods.py:fussy_median",
        "shrunk": {"use": "methods.py:shrunk", "best_over": {"factor": [0.5, 1]}},
    }
    (path := folder / "study.yaml").write_text(json.dumps(config))
    return path


def _finish_part(path: Path, out: Path, number: int, lives: list[float]) -> list[bool]:
    """Kill it after each of these times, and then let it end."""
    command = [*COMMAND, "run", path, "--out", out, "--jobs", "1", "--part", f"{number}/{PARTS}"]
    kills = []
    for life in [*lives, None]:
        try:
            done = subprocess.run(
                command, capture_output=True, text=True, timeout=life, check=False
            )
        except subprocess.TimeoutExpired:  # It was sent SIGKILL.
            kills.append(bool(stored_blocks(part_folder(out, number, PARTS))))
            continue
        assert done.returncode == 0, done.stderr
        break
    return kills


def _all_parts(path: Path, out: Path, lives: Callable[[], list[float]]) -> list[bool]:
    with ThreadPoolExecutor(PARTS) as threads:
        numbers = range(1, PARTS + 1)
        finish = partial(_finish_part, path, out)
        return [*chain(*threads.map(finish, numbers, [lives() for _ in numbers]))]


def _bits(result: simstudy.Result) -> list[bytes]:
    tables = [(result.folder / f"{n}.csv").read_bytes() for n in ("risks", "rates", "comparisons")]
    stored = result.losses()["value"], result.estimates()["estimate"]
    return [*tables, *(column.to_numpy().tobytes() for column in stored)]


def kill_parts(rounds: int, seed: int, folder: Path, length: float = 0) -> list[bool]:
    """Return whether each kill found losses stored. `length` is that of unbroken parts."""
    path, moments, kills = _study_to_kill(folder), random.Random(seed), []
    single = _bits(simstudy.run(path, out=folder / "single", **_QUIET))
    length = length or seconds(lambda: _all_parts(path, folder / "unbroken", list))

    def lives() -> list[float]:
        return [moments.uniform(0.1, 0.8) * length for _ in range(moments.choice((1, 1, 2)))]

    while rounds:
        kills += (struck := _all_parts(path, out := folder / "killed", lives))
        rounds -= any(struck)  # It counts only if a part was killed in mid-work.
        length *= 0.8 if len(struck) < PARTS else 1 if any(struck) else 1.5  # As the load changes.
        assert not simstudy.merge(out).unfinished
        merged = simstudy.run(path, out=out, **_QUIET)
        assert merged.records.manifest["losses_computed"] == 0, "the parts left work"
        assert _bits(merged) == single, "the parts differ from a single run"
        shutil.rmtree(out)
    return kills


def _cpu_seconds(action: Callable[[], object]) -> float:
    began = time.process_time()
    action()
    return time.process_time() - began


def _of_each_part(config: dict[str, Any], out: str, parts: int = PARTS) -> list[float]:
    run = partial(simstudy.run, config, out=out, **_QUIET)
    return [_cpu_seconds(partial(run, part=(k, parts))) for k in range(1, parts + 1)]


def _merging(parts: int) -> float:
    """Each part is of the same size, and comes from the same study as the others."""
    config = study.config([4, 8, 16, 32, 64], 2000 * parts, "observe", "mean")
    with tempfile.TemporaryDirectory() as out:
        _of_each_part(config, out, parts)
        merges = (partial(simstudy.merge, Path(out, f"merged{turn}"), out) for turn in range(3))
        return min(map(_cpu_seconds, merges))


def splitting() -> Iterator[Row]:
    """The largest n is nearly all of the work. With one job, all of it is in this process."""
    grid = [10, 100, 1000, 300_000]
    for kind, names in (("plain", ("observe", "median")), ("batched", ("observe_many", "medians"))):
        with tempfile.TemporaryDirectory() as out:
            simstudy.run(study.config([10], 2, *names), **_QUIET)  # It imports all.
            times = _of_each_part(study.config(grid, 1000, *names), out)
        work = f"The slowest of 4 parts on a skewed grid, {kind}, in CPU time; their mean"
        yield slower(work, max(times), mean(times), 1.3)
    yield slower("Merging 50 parts, in CPU time; 5 parts", _merging(50), _merging(5), 12)


def main(rounds: int = 50, seed: int = 0) -> None:
    with tempfile.TemporaryDirectory() as folder:
        kills = kill_parts(rounds, seed, Path(folder))
    print(
        f"{len(kills)} kills, {sum(kills)} of them with losses stored, in {rounds} rounds of "
        f"{PARTS} parts. Each round merged to the bits of a single run, and left it nothing to do."
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
