"""The time to a verdict with `settle`, beside a joblib script. Both are whole processes."""

import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd
from joblib import cpu_count

import simstudy
from benchmarks.own import real_estimators
from benchmarks.timing import COMMAND, Row, best_of, call, faster, seconds, written
from simstudy._api.partial import records_in
from simstudy._engine.store import STORE_NAME
from simstudy._engine.store.replicates import open_store

_SCRIPT = Path(__file__).with_name("joblib_script.py")
_CLAIMS = {0: "matches", 0.1: "faster", -0.1: "slower"}  # By how far the claimed power is off.


def _config(name: str, power: float, sizes: list[int]) -> dict[str, object]:
    truth, model, _ = real_estimators.STUDIES[name]
    return {
        "replicates": 1000,
        "settle": True,
        "grid": {"n": sizes},
        "theta": f"{real_estimators.__file__}:{truth.__name__}",
        "model": f"{real_estimators.__file__}:{model.__name__}",
        "estimators": {name: f"{real_estimators.__file__}:{name}"},
        "loss": "squared_error",
        "rate": f"n^({power})",
    }


def _verdicts(name: str, power: float, sizes: list[int], folder: str) -> tuple[str, str]:
    """Return that of `settle`, and that of the same rule on the script's losses."""
    options = {"out": f"{folder}/run", "report": False, "progress": False}
    ours = simstudy.run(_config(name, power, sizes), **options).rates
    losses = np.load(f"{folder}/losses.npy")
    table = pd.DataFrame({"n": np.repeat(sizes, losses.shape[1]), "loss": losses.ravel()})
    theirs = simstudy.fit_rates(table, along="n", rate=f"n^({power})", losses="loss")
    return ours.verdict[0], theirs.verdict[0]


def _least_seconds(folder: str) -> float:
    """Return the time of one import of the estimators, and of a run's replicates on all cores."""
    with open_store(Path(folder, "run", STORE_NAME)) as store:
        risks = records_in(store).risks
        paces = [(row.replicates, store.pace(row.sample)) for row in risks]
    [importing] = best_of(2, partial(call, sys.executable, real_estimators.__file__))
    return importing + sum(count * (p.data + p.own) for count, p in paces) / cpu_count()


def settling(largest: int) -> Iterator[Row]:
    sizes = [largest // 4**step for step in range(4, -1, -1)]
    times, least, right, wrong = [], [], np.zeros(2, int), np.zeros(2, int)
    for name, (*_, power) in real_estimators.STUDIES.items():
        with tempfile.TemporaryDirectory() as folder:
            run = (
                *COMMAND,
                "run",
                written(folder, _config(name, power, sizes)),
                "--out",
                f"{folder}/run",
            )
            script = sys.executable, _SCRIPT, name, folder, *map(str, sizes)
            times.append([seconds(partial(call, *command)) for command in (run, script)])
            least.append(_least_seconds(folder))
            verdicts = {off: _verdicts(name, power + off, sizes, folder) for off in _CLAIMS}
        for off, pair in verdicts.items():
            right += [verdict == _CLAIMS[off] for verdict in pair]
            wrong += [verdict not in (_CLAIMS[off], "inconclusive") for verdict in pair]
        ours, theirs = verdicts[0]
        yield faster(f"`{name}`, {ours}; the script, {theirs}", *times[-1], None)
    yield faster(
        f"Geometric mean, n up to {largest:,}", *map(geometric_mean, zip(*times, strict=True)), 5
    )
    work = "The limit: one import and the same replicates, with no check, verdict or figure"
    yield faster(work, geometric_mean(least), geometric_mean(t for _, t in times), None)
    claims = len(times) * len(_CLAIMS)
    yield Row(f"Right verdicts on {claims} claims", *map(str, right), right[0] / right[1])
    yield Row(f"Wrong verdicts on {claims} claims", *map(str, wrong), wrong[0] / claims)
