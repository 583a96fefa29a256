"""The error rates of verdicts, measured through `simstudy.run` as a user would meet them."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np

import simstudy
from benchmarks.timing import Row
from benchmarks.verdicts import corpus, held_out
from benchmarks.verdicts.cases import GRIDS, Case
from simstudy._core.records import MISSES

BASE = 1000  # The replicates of the fixed design, against which cost is measured.
SEEDS = range(1000, 1002)  # None of them was used to choose the rule's constants.

SETS = {
    "corpus": [case for case in corpus.CASES if not case.naive],
    "held_out": held_out.CASES,
    "sums": held_out.SUMS,
    "traps": [case for case in corpus.CASES if case.naive],
}


@dataclass(frozen=True)
class Design:
    """Its targets are percentages: of true claims, of false ones, and of the fixed cost."""

    replicates: int
    reach: int | None  # How many times the largest n `settle` may go. None is a fixed run.
    targets: tuple[float, float, float, float, float]


DESIGNS = {
    "fixed": Design(BASE, None, (75, 2, 1, 70, 100)),
    "settle": Design(BASE, 1, (72, 3, 1.2, 68, 20)),
    "up_to": Design(16 * BASE, 100, (93, 2.5, 1.5, 93, 60)),
}


@dataclass
class Score:
    true: Counter = field(default_factory=Counter)
    false: Counter = field(default_factory=Counter)
    costs: list[float] = field(default_factory=list)  # Of the true claims.
    wrong: Counter = field(default_factory=Counter)  # By case and claim.

    def percentages(self) -> list[float]:
        shares = [
            100 * words[word] / max(words.total(), 1)
            for words in (self.true, self.false)
            for word in ("matches", "miss")
        ]
        return [*shares, 100 * math.exp(np.mean(np.log(self.costs)))]


def _run(case: Case, grid: str, design: Design, seeds: Sequence[int]) -> simstudy.Result:
    """The model draws the losses themselves, and an estimator for each claim passes them on."""
    axes, draw = case.axes(grid), case.draw

    @simstudy.batched
    def model(theta, rng, size, point):
        return np.asarray(draw(rng, size, *point), dtype=float)

    passing = simstudy.batched(lambda data: data)
    config = {
        "replicates": design.replicates,
        "grid": axes,
        "along": list(axes),
        # A grid point fixes its random numbers, so each case and seed gets points of its own.
        "cases": [{"case": {"text": f"{case.name} {grid} {seed}"}} for seed in seeds],
        "theta": lambda: 0.0,
        "model": {"use": model, "point": list(axes)},
        "estimators": {
            label: {"use": passing, "override": {"rate": rate}}
            for label, rate in case.claims().items()
        },
        "loss": simstudy.batched(lambda estimate, theta: estimate),
    }
    if design.reach:
        config["settle"] = design.reach == 1 or {"up_to": design.reach * axes["n"][-1]}
    return simstudy.run(config, jobs=1, report=False, progress=False)


def score(cases: Sequence[Case], design: Design, seeds: Sequence[int]) -> Score:
    found = Score()
    for case, grid in product(cases, GRIDS):
        records, axes = _run(case, grid, design, seeds).records, case.axes(grid)
        assert not records.has_failed, (case.name, records.faults, records.alarms)
        for series in records.series:
            word = "miss" if series.verdict in MISSES else series.verdict
            is_true = series.estimator == "true"
            (found.true if is_true else found.false)[word] += 1
            if word == ("miss" if is_true else "matches"):
                found.wrong[f"{case.name} ({series.estimator})"] += 1
            if is_true:
                rows = [records.risks[index] for index in series.rows]
                fixed = BASE * sum(axes["n"]) * (len(case.second[1]) if case.second else 1)
                found.costs.append(sum(row.point["n"] * row.replicates for row in rows) / fixed)
    return found


def error_rates() -> Iterator[Row]:
    """The rows of `make bench`. Each ratio is a percentage."""
    names = "True claims match", "True claims miss", "False claims match", "False claims refuted"
    for label, design in DESIGNS.items():
        found = score(SETS["corpus"], design, SEEDS)
        totals = [f"{words.total()} runs" for words in (found.true, found.false) for _ in range(2)]
        rows = zip(
            [*names, "Cost"], found.percentages(), design.targets, [*totals, "fixed"], strict=True
        )
        for name, value, target, beside in rows:
            side = "least" if name in (names[0], names[3]) else "most"
            if design.reach or name != "Cost":
                yield Row(f"{name}, {label}", f"{value:.1f}%", beside, value, **{side: target})
    sums = score(SETS["sums"], DESIGNS["fixed"], range(SEEDS.start, SEEDS.start + 10))
    value = sums.percentages()[0]
    yield Row("True sums match", f"{value:.1f}%", f"{sums.true.total()} runs", value, least=80)
