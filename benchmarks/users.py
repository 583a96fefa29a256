"""Users' own functions: against bare loops and SimDesign, on two workers, and in the parent."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks import normal_mean as study
from benchmarks.timing import (
    COMMAND,
    Row,
    best_of,
    call,
    faster,
    from_simdesign,
    run_fresh,
    seconds,
    show_time,
    slower,
    written,
)
from simstudy import StudyError


def _bare_loop(n: int, replicates: int) -> None:
    rng, losses = np.random.default_rng(0), np.empty(replicates)
    observe, mean = study.observe, study.mean
    for index in range(replicates):
        losses[index] = (mean(observe(1.0, rng, n)) - 1.0) ** 2


def _hand_batched(n: int, replicates: int) -> None:
    rng, size = np.random.default_rng(0), 2**15 // n
    batches = (study.observe_many(1.0, rng, size, n) for _ in range(replicates // size))
    np.concatenate([(study.means(batch) - 1.0) ** 2 for batch in batches])


def loops() -> Iterator[Row]:
    for n, replicates, most in ((10, 100_000, None), (350, 100_000, 1.25), (10**5, 1000, 1.25)):
        ours = partial(run_fresh, study.config([n], replicates, "observe", "mean"))
        times = best_of(5, ours, partial(_bare_loop, n, replicates))
        per_replicate = (each / replicates for each in times)
        yield slower(f"Plain functions, n = {n:,}; a bare loop", *per_replicate, most)
    config = study.config([500], 300_000, "observe", "mean")
    times = best_of(3, *(partial(run_fresh, config | more) for more in ({"timeout": 60}, {})))
    yield slower("Plain functions, n = 500, with a `timeout`; without", *times, None)
    for n in (4, 16, 256):
        replicates = 2**25 // n
        ours = partial(run_fresh, study.config([n], replicates, "observe_many", "means"))
        times = best_of(5, ours, partial(_hand_batched, n, replicates))
        per_replicate = (each / replicates for each in times)
        yield slower(f"Batched functions, n = {n}; hand-batched NumPy", *per_replicate, 1.25)


def _bare_mean_and_median(sizes: list[int]) -> list[tuple[float, float]]:
    rng = np.random.default_rng(0)
    samples = (study.observe(1.0, rng, n) for n in sizes for _ in range(5000))
    return [((study.mean(x) - 1) ** 2, (study.median(x) - 1) ** 2) for x in samples]


def simdesign() -> Iterator[Row]:
    if not (printed := from_simdesign("simdesign.R")):
        return
    sizes, theirs = [16, 64, 256, 1024], printed[-1]
    plain, batched, bare = best_of(
        5,
        partial(run_fresh, study.config(sizes, 5000, "observe", "mean", "median")),
        partial(run_fresh, study.config(sizes, 5000, "observe_many", "means", "medians")),
        partial(_bare_mean_and_median, sizes),
    )
    yield faster("Mean and median, plain; SimDesign", plain, theirs, 5)
    yield faster("Mean and median, batched; SimDesign", batched, theirs, 15)
    yield faster("The limit for plain functions, a bare loop; SimDesign", bare, theirs, None)
    with tempfile.TemporaryDirectory() as folder:
        config = written(folder, study.config(sizes, 5000, "observe", "mean", "median"))
        outs = (f"--out={folder}/{number}" for number in count())
        times = best_of(
            3,
            lambda: call(*COMMAND, "run", config, "--jobs=1", "--no-report", next(outs)),
            partial(call, "Rscript", Path(__file__).with_name("simdesign.R"), "1"),
        )
    yield faster("Mean and median, plain, each as a whole process; SimDesign", *times, 5)


def r_functions() -> Iterator[Row]:
    """Both sides run the same file in the same R, the one that rpy2 finds."""
    script, replicates = Path(__file__).with_name("robust_fit.R"), 3000
    config = {
        "replicates": replicates,
        "grid": {"n": [200]},
        "theta": f"{script}:truth",
        "model": f"{script}:observe",
        "estimators": {"rlm": f"{script}:fit"},
        "loss": "measures.bias",
    }

    def theirs(replicates: int) -> float:
        program = Path(os.environ["R_HOME"], "bin", "Rscript")
        return float(subprocess.check_output([program, script, str(replicates)]).split()[-1])

    try:
        run_fresh(config | {"replicates": 10})  # This starts R, which sets R_HOME.
        theirs(10)
    except (StudyError, subprocess.CalledProcessError):
        print("Left out: it needs rpy2, and an R with SimDesign and MASS.", file=sys.stderr)
        return
    turns = [(seconds(partial(run_fresh, config)), theirs(replicates)) for _ in range(3)]
    per_replicate = (min(times) / replicates for times in zip(*turns, strict=True))
    yield slower("An R model and `MASS::rlm`, n = 200; SimDesign", *per_replicate, 1.25)


def workers() -> Iterator[Row]:
    for name, sizes in (("even", [1000, 1001, 1002, 1003]), ("skewed", [10, 100, 1000, 200_000])):

        def run(replicates: int, jobs: int, sizes: list[int] = sizes) -> None:
            run_fresh(study.config(sizes, replicates, "observe", "mean", "median"), jobs=jobs)

        replicates = round(1000 * 20 / best_of(2, partial(run, 1000, 1))[0])
        two, one = best_of(1, partial(run, replicates, 2), partial(run, replicates, 1))
        yield faster(f"Two workers, {name} grid; one worker", two, one, 1.8)


def parent() -> Iterator[Row]:
    """The parent can feed as many workers as their time is a multiple of its own."""
    for name, config, least in (
        ("20 µs", study.config([1500], 10**6, "observe", "mean"), 64),
        ("2 µs", study.config([256], 10**7, "observe_many", "means"), 64),
        ("0.1 µs", study.config([12], 10**8, "observe_many", "means"), None),
    ):
        before = time.process_time()
        wall = seconds(partial(run_fresh, config, jobs=2))
        own = time.process_time() - before
        work = f"Workers that the parent can feed, about {name} a replicate; the workers' time"
        yield Row(work, show_time(own), show_time(2 * wall - own), 2 * wall / own - 1, least)
