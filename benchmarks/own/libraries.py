"""Functions that use numba, or pandas and statsmodels, beside the same in a bare loop."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.own import compiled, trial
from benchmarks.own.sharing import trial_config
from benchmarks.timing import Row, best_of, run_fresh, seconds, slower


def _with_numba() -> Row:
    """Both sides have compiled already, but for the new process that checks our results."""
    rng = np.random.Generator(np.random.SFC64(0))  # Ours, which is faster than the default.
    loop = partial(compiled.all_replicates, compiled.persistence(), rng)
    loop(10, 1)
    n, replicates = round(5000 * 50e-6 * 2000 / seconds(partial(loop, 5000, 2000))), 400_000
    config = {
        "replicates": replicates,
        "grid": {"n": [n]},
        "theta": compiled.persistence,
        "model": compiled.observe,
        "estimators": {"slope": compiled.resampled_slope},
        "loss": "squared_error",
    }
    times = best_of(2, partial(run_fresh, config), partial(loop, n, replicates))
    work = "A numba model and estimator that take `rng`; one compiled loop"
    return slower(work, *(each / replicates for each in times), 1.25)


def _bare_trials(sizes: list[int], replicates: int) -> None:
    rng = np.random.default_rng(0)
    frames = (trial.observe(trial.effect(), rng, n) for n in sizes for _ in range(replicates))
    [analysis(frame) for frame in frames for analysis in trial.ANALYSES]


def _with_statsmodels() -> Row:
    config = trial_config(replicates := 250)
    sizes = config["grid"]["n"]
    times = best_of(2, partial(run_fresh, config), partial(_bare_trials, sizes, replicates))
    work = "pandas data and three statsmodels estimators; a bare loop"
    return slower(work, *(each / replicates / len(sizes) for each in times), 1.15)


def libraries() -> Iterator[Row]:
    yield _with_numba()
    yield _with_statsmodels()
