"""How precise and honest `solve` is, how fast beside SimSolve, and how often `law` is right."""

from collections.abc import Iterator
from functools import partial

from benchmarks import known_laws
from benchmarks.known_curves import CURVES
from benchmarks.timing import Row, best_of, faster, from_simdesign, run_fresh
from simstudy._core.library import examples

_RUNS = 1000


def solutions() -> Iterator[Row]:
    for name, curve in CURVES.items():
        _, covered, error = curve.score(10_000, _RUNS, seed=2027)
        most = 1.15 if name.startswith("t-test") else None
        yield Row(f"{name}: error; the least possible", "", "", error, most=most)
        yield Row(f"{name}: share of intervals that cover", "", "", covered, least=0.93)


def simsolve() -> Iterator[Row]:
    """Each effect gets the replicates that SimSolve took for it. Both sides use one process."""
    if not (printed := from_simdesign("simsolve.R")):
        return
    *counts, theirs = printed
    code = examples()["sample_size"].with_suffix(".py")
    config = {
        "cases": [{"effect": e, "budget": n} for e, n in zip((0.2, 0.5, 0.8), counts, strict=True)],
        "replicates": "budget",
        "solve": {"for": "n", "between": [10, 500], "scale": "log", "target": 0.8, "whole": True},
        "theta": f"{code}:shift",
        "model": f"{code}:groups",
        "estimators": {"t_test": f"{code}:t_test"},
        "loss": "measures.rejection_rate",
    }
    [ours] = best_of(3, partial(run_fresh, config))
    yield faster("Three sample sizes of a t-test; SimSolve", ours, theirs, 5)


def laws() -> Iterator[Row]:
    for is_true, cases in ((True, known_laws.TRUE), (False, known_laws.FALSE)):
        for name, case in cases.items():
            found = known_laws.verdicts(case, 10_000, 200, seed=2027)
            right, wrong = (found[word] for word in ("matches", "miss")[:: 1 if is_true else -1])
            work = f"{name} ({'true' if is_true else 'false'}): right; wrong, of 200"
            yield Row(work, str(right), str(wrong), wrong / 200)
