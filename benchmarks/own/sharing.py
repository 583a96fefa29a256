"""What one fit saves when it serves a whole curve or a later measure, and how sharing grows."""

import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from typing import Any

from joblib import cpu_count

from benchmarks import normal_mean
from benchmarks.own import boosting, trial
from benchmarks.timing import (
    COMMAND,
    Row,
    best_of,
    call,
    faster,
    run_fresh,
    seconds,
    slower,
    written,
)

_SECONDS = 60  # About what the first run of the trial takes.


def trial_config(replicates: int) -> dict[str, Any]:
    return {
        "replicates": replicates,
        "grid": {"n": [100, 400]},
        "theta": f"{trial.__file__}:effect",
        "model": f"{trial.__file__}:observe",
        "estimators": {f.__name__: f"{trial.__file__}:{f.__name__}" for f in trial.ANALYSES},
        "losses": {"bias": "measures.bias", "coverage": "measures.coverage"},
    }


def _curve() -> Row:
    trees, code = list(range(82, 101, 2)), boosting.__file__
    config = {
        "replicates": 100,
        "theta": f"{code}:wave",
        "model": f"{code}:observe",
        "loss": "squared_error",
    }
    at_once = {"grid": {"n": [300]}, "within": {"trees": trees}}
    at_once["estimators"] = {"boosting": f"{code}:at_each"}
    each = {"grid": {"n": [300], "trees": trees}, "estimators": {"boosting": f"{code}:at_one"}}
    times = best_of(1, *(partial(run_fresh, config | more) for more in (at_once, each)))
    return faster("Boosting with 82 to 100 trees, ten values `within`; on the grid", *times, 6)


def _new_measure() -> Iterator[Row]:
    pace = best_of(2, partial(run_fresh, trial_config(30)))[0] / 30
    config = trial_config(round(_SECONDS * cpu_count() / pace))
    with tempfile.TemporaryDirectory() as folder:

        def run(*more: str) -> float:
            command = *COMMAND, "run", written(folder, config), "--out", f"{folder}/run", *more
            return seconds(partial(call, *command))

        first, losses = run(), config["losses"]
        for work, names, flags in (
            ("with its figures", ("mse", "rejection_rate"), ()),
            ("tables only", ("empirical_se", "model_se"), ("--no-report",)),
        ):
            times = []
            for name in names:
                config["losses"] = losses | {name: f"measures.{name}"}
                times.append(run(*flags))
            work = f"A new measure on a statsmodels study, {work}; its first run"
            yield faster(work, min(times), first, 20)
    imports = "import statsmodels.formula.api, matplotlib.figure"
    [least] = best_of(2, partial(call, sys.executable, "-c", imports))
    yield faster("Just importing statsmodels and matplotlib; that first run", least, first, None)


def sharing() -> Iterator[Row]:
    yield _curve()
    yield from _new_measure()


def _with_steps(count: int) -> dict[str, Any]:
    """Each step has an estimator that names it."""
    steps = {f"step{i}": {"use": lambda data, by: data.mean() + by, "by": i} for i in range(count)}
    estimators = {name: eval(f"lambda data, {name}: {name}") for name in steps}
    return {"steps": steps, "estimators": estimators}


def _with_estimands(count: int) -> dict[str, Any]:
    labels = [f"x{i}" for i in range(count)]
    return {
        "theta": lambda: dict.fromkeys(labels, 0.0),
        "model": lambda theta, rng, n: rng.standard_normal((n, count)),
        "estimands": labels,
        "estimators": {"means": lambda data: dict(zip(labels, data.mean(axis=0), strict=True))},
    }


def _with_values(count: int) -> dict[str, Any]:
    return {
        "within": {"c": [1 - i / 1000 for i in range(count)]},
        "estimators": {"shrunk": lambda data, c: [data.mean() * each for each in c]},
    }


def sharing_growth() -> Iterator[Row]:
    usual = normal_mean.config([10, 40, 160], 1000, "observe", "mean")
    for name, changes, count in (
        ("steps", _with_steps, 5),
        ("estimands", _with_estimands, 3),
        ("estimands", _with_estimands, 20),
        ("`within` values", _with_values, 20),
    ):
        large, small = (partial(run_fresh, usual | changes(n)) for n in (10 * count, count))
        yield slower(f"{10 * count} {name}; a tenth of them", *best_of(2, large, small), 12)
