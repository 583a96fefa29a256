"""Each shipped study's main estimator, per replicate, against an expert's one-off script."""

import importlib
import math
import statistics
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import simstudy
from benchmarks.timing import Row, faster, seconds

_SECONDS = 1.0
_MOST_REPLICATES = 10**7


@dataclass(frozen=True)
class Case:
    """`values` has a smaller, the script's default and a larger value of `variable`."""

    family: str
    study: str
    estimator: str
    variable: str
    values: tuple[float, float, float]
    changes: dict[str, Any] = field(default_factory=dict)
    # The scripts draw only the coordinates that their one estimator reads.
    full_data: Callable[[float], dict[str, Any]] = lambda value: {}


def _coordinates(count: Any) -> dict[str, Any]:
    return {"model": {"use": "sequence.gaussian", "coordinates": count}}


_SIGMAS = 1e-3, 1e-4, 1e-5
CASES = [
    Case(
        "sequence",
        "sobolev_projection",
        "projection",
        "sigma",
        _SIGMAS,
        {},
        lambda _: _coordinates("N"),
    ),
    Case(
        "sequence",
        "pinsker",
        "pinsker",
        "sigma",
        _SIGMAS,
        {"theta": "sequence.pinsker_profile"},
        lambda sigma: _coordinates("floor((3/sigma^2)^(1/3) * 2^(1/3))"),
    ),
    Case("sequence", "sparse_threshold", "hard", "n", (10**3, 10**5, 10**6), {"amplitude": 0.875}),
    Case(
        "sequence",
        "quadratic_functional",
        "unbiased",
        "n",
        (10**3, 10**4, 10**5),
        {"s": 0.15},
        lambda _: _coordinates("m"),
    ),
    Case("sequence", "l1_functional", "hermite", "n", (10**3, 10**5, 10**6)),
    Case("sequence", "smooth_functionals", "mean_square", "n", (10**2, 10**4, 10**6)),
    Case("regression", "holder_pointwise", "local_polynomial", "n", (2**8, 2**12, 2**16)),
    Case("regression", "holder_global", "local_polynomial", "n", (2**9, 2**12, 2**15), {"k": 1}),
    Case("regression", "equivalence", "regression", "n", (2**10, 2**12, 2**16), {"k": "m + 1"}),
    Case(
        "highdim",
        "sparse_regression",
        "best_subset",
        "p",
        (512, 1024, 2048),
        {"n": 256, "s": 2, "regime": "near"},
    ),
    Case(
        "highdim",
        "sparse_covariance",
        "threshold",
        "p",
        (128, 512, 1024),
        {"n": 4096, "k": 4, "regime": "near"},
    ),
    Case(
        "density",
        "density_kernel",
        "kernel",
        "n",
        (2**12, 2**16, 2**20),
        {"s": 2, "B": 1000, "k": 6},
    ),
    Case("density", "density_entropy", "skeleton", "n", (2**12, 2**15, 2**21), {"k": 3}),
    Case("density", "density_square", "bickel_ritov", "n", (2**12, 2**15, 2**21), {"k": 1}),
    Case("density", "density_derivative", "bickel_ritov", "n", (2**12, 2**15, 2**21), {"k": 28}),
]


def _per_replicate(run: Callable[[int], object], first: int) -> float:
    """Ask for more until a call is long enough to time."""
    run(count := first)
    while True:
        took = seconds(partial(run, count))
        if took >= _SECONDS or count >= _MOST_REPLICATES:
            return took / count
        count = min(_MOST_REPLICATES, math.ceil(count * min(30, 1.3 * _SECONDS / took)))


def _script(case: Case, value: float) -> float:
    script = getattr(importlib.import_module(f"benchmarks.baselines.{case.family}"), case.study)
    rng = np.random.default_rng(0)
    with threadpool_limits(1):
        return _per_replicate(lambda count: script(count, rng, **{case.variable: value}), 1)


def _ours(case: Case, value: float, shortcuts: bool) -> float:
    """Extend a stored run, which pays for all but the exact risks, the bounds and the checks."""
    changes = case.changes | {case.variable: value} | ({} if shortcuts else case.full_data(value))
    stored = 0
    with tempfile.TemporaryDirectory() as folder:
        run = partial(simstudy.run, case.study, out=folder, jobs=1, report=False, progress=False)

        def extend(count: int) -> None:
            nonlocal stored
            stored += count
            result = run(
                set=changes | {"replicates": stored}, only=case.estimator, shortcuts=shortcuts
            )
            assert {row.replicates for row in result.records.risks} == {stored}

        return _per_replicate(extend, 2000 if shortcuts else 4)


def _rows(shortcuts: bool, least: float, least_mean: float) -> Iterator[Row]:
    at_defaults = []
    for case in CASES:
        for value in case.values:
            times = _ours(case, value, shortcuts), _script(case, value)
            is_default = value == case.values[1]
            row = faster(
                f"`{case.study}`, {case.variable} = {value:,}{' (default)' * is_default}",
                *times,
                least,
            )
            at_defaults += [row.ratio] * is_default
            yield row
    yield Row(
        "Geometric mean at the defaults", "", "", statistics.geometric_mean(at_defaults), least_mean
    )


def shortcuts() -> Iterator[Row]:
    return _rows(True, 2, 400)


def full_data() -> Iterator[Row]:
    return _rows(False, 1, 2)
