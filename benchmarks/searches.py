"""Hold the searches against known answers, at full size and by simulation alone.

    python benchmarks/searches.py [NAME ...]

It prints the figures of docs/search.md, and exits with 1 if one misses its target.
"""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable, Sequence
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy.special import ndtr

import simstudy
from simstudy._core.records import RunRecords

REPLICATES = 20_000
SEEDS = range(10)
FORM_SEEDS = range(100)


def simulate(config: Any, only: Sequence[str] = (), **changes: Any) -> RunRecords:
    options: dict[str, Any] = {"jobs": 1, "exact": False, "report": False, "progress": False}
    with TemporaryDirectory() as out:
        return simstudy.run(config, out=out, only=only, set=changes, **options).records


def kept_or_killed(mean: Any, threshold: float) -> Any:
    """The risk of hard thresholding for one N(mean, 1) observation."""
    low, high = -threshold - mean, threshold - mean
    killed = ndtr(high) - ndtr(low)
    edges = (high * np.exp(-(high**2) / 2) - low * np.exp(-(low**2) / 2)) / math.sqrt(2 * math.pi)
    return mean**2 * killed + ndtr(low) + ndtr(-high) + edges


def thresholding(amplitude: Any, grid: Any, **keys: Any) -> dict[str, Any]:
    return {
        "replicates": REPLICATES,
        "variables": {"sigma": "1/sqrt(n)", "threshold": "sigma*sqrt(2*log(n))"},
        "grid": {"n": grid},
        "theta": {
            "use": "sequence.spike",
            "length": "n",
            "height": "amplitude*threshold",
            "worst_over": {"amplitude": amplitude},
        },
        "model": "sequence.gaussian",
        "estimators": {"hard": "sequence.hard_threshold"},
        "loss": "squared_error",
    } | keys


def chosen(results: RunRecords, kind: str, name: str) -> list[float]:
    return [each.values[name] for each in results.candidates if each.chosen and each.kind == kind]


def hard_threshold() -> bool:
    """The peak is about one threshold wide at its foot, and the interval is ten."""
    lost, errors = [], []
    for seed in SEEDS:
        results = simulate(thresholding({"between": [0, 10]}, [1e3, 1e6, 1e9, 1e12]), seed=seed)
        for row, amplitude in zip(
            results.risks, chosen(results, "theta", "amplitude"), strict=True
        ):
            n = row.point["n"]
            threshold = math.sqrt(2 * math.log(n))
            amplitudes = np.append(np.linspace(0, 10, 100_001), amplitude)
            risks = kept_or_killed(amplitudes * threshold, threshold)
            risks = (risks + (n - 1) * kept_or_killed(0, threshold)) / n
            lost.append(1 - risks[-1] / risks.max())
            errors.append(abs(row.risk / risks.max() - 1))
    print(f"  true risk at the chosen theta: at most {max(lost):.2%} under the supremum")
    print(f"  reported risk, with its Monte Carlo error: at most {max(errors):.2%} off")
    return max(*lost, *errors) <= 0.02


def bounded_mean() -> bool:
    lost, errors = [], []
    for seed in SEEDS[:3]:
        results = simulate("bounded_mean", only="best_linear", seed=seed)
        for row, c in zip(results.risks, chosen(results, "tuning", "c"), strict=True):
            lost.append((c**2 + (1 - c) ** 2 * row.point["B"] ** 2) / row.rate - 1)
            errors.append(abs(row.risk / row.rate - 1))
    print(f"  true worst-case risk of the chosen c: at most {max(lost):.2%} over B^2/(1 + B^2)")
    print(f"  reported risk: at most {max(errors):.2%} off")
    return max(*lost, *errors) <= 0.02


def exponent_of(config: dict[str, Any], theory: float) -> bool:
    exponents = [simulate(config, seed=seed).trends[0].exponent for seed in SEEDS[:3]]
    print(f"  {', '.join(f'{each:.3f}' for each in exponents)} against {theory:.3f}")
    return all(abs(each - theory) <= 0.03 for each in exponents)


def cutoff() -> bool:
    """The set-up of sobolev_projection, with neither the cutoff nor the spike's position given."""
    positions = {"between": [1, "length"], "whole": True, "scale": "log"}
    cutoffs = {"between": [1, "length/2"], "whole": True, "scale": "log"}
    config = {
        "replicates": 2000,
        "variables": {"s": 1, "M": 1, "length": "round(1/sigma)"},
        "grid": {"sigma": {"from": 1e-2, "to": 1e-6, "points": 9}},
        "theta": {"use": "sequence.sobolev_spike", "worst_over": {"position": positions}},
        "model": "sequence.gaussian",
        "estimators": {"best": {"use": "sequence.projection", "best_over": {"cutoff": cutoffs}}},
        "loss": "sequence.squared_distance",
    }
    return exponent_of(config, -2 / 3)


def bandwidth() -> bool:
    """The set-up of holder_pointwise. Bandwidths under 2/n fail, and are left out."""
    bandwidths = {"h": {"between": [0.001, 1], "scale": "log"}}
    config = {
        "replicates": REPLICATES,
        "variables": {"s": 2, "L": 5, "x0": 0},
        "grid": {"n": {"from": 2**8, "to": 2**16, "points": 9}},
        "theta": "regression.cusp",
        "model": "regression.fixed_design",
        "estimators": {"best": {"use": "regression.local_linear", "best_over": bandwidths}},
        "loss": "regression.squared_error_at",
    }
    return exponent_of(config, -1 / 5)


def hodges() -> bool:
    slopes, verdicts = [], []
    for seed in SEEDS:
        [rate] = simulate("hodges", only="hodges", seed=seed).rates
        slopes.append(rate.slope)
        verdicts.append(rate.verdict)
    print(f"  slower than 1/n at {verdicts.count('slower')} of {len(SEEDS)} seeds")
    print(f"  slopes from {min(slopes):.3f} to {max(slopes):.3f}")
    return set(verdicts) == {"slower"}


def cost() -> bool:
    """An even scan gets the spacing that the search reached next to its choice."""
    plain, raced = [], []
    for n in (1e3, 1e6, 1e9, 1e12):
        results = simulate(thresholding({"between": [0, 10]}, [n]))
        [best] = chosen(results, "theta", "amplitude")
        tried = [each.values["amplitude"] for each in results.candidates]
        spacing = max(
            best - max(a for a in tried if a < best), min(a for a in tried if a > best) - best
        )
        points = round(10 / spacing) + 1
        even = simulate(thresholding(np.linspace(0, 10, points).tolist(), [n]))
        spent, by_even = (sum(each.replicates for each in r.candidates) for r in (results, even))
        plain.append(spent / (points * REPLICATES))
        raced.append(spent / by_even)
        print(f"  n = {n:g}: {len(tried)} candidates and {spent:,} replicates; even: {points}")
    print(f"  at most {max(plain):.1%} of the replicates of an even scan")
    print(f"  {min(raced):.0%} to {max(raced):.0%} of one that drops losers by the pilot's rule")
    return max(plain) <= 1 / 3


def _log_factor(results) -> bool | None:
    return results.forms[0].log_factor if results.forms else None


def log_factor() -> bool:
    grid = {"from": 2**16, "to": 2**40, "points": 13}
    sparse = {"only": "hard", "n": grid, "rate": "1/n", "replicates": REPLICATES}
    named = sum(
        _log_factor(simulate("sparse_threshold", seed=seed, **sparse)) is True
        for seed in FORM_SEEDS
    )
    print(f"  sparse_threshold: named at {named} of {len(FORM_SEEDS)} seeds")
    passed = named >= 0.95 * len(FORM_SEEDS)
    for risk in ("1/n", "1/(n - 21)", "n^-0.8 - 0.5/n"):
        config = {
            "replicates": REPLICATES,
            "variables": {"sigma": f"sqrt({risk})"},
            "grid": {"n": grid},
            "theta": {"use": "sequence.spike", "length": 1, "height": 0},
            "model": "sequence.gaussian",
            "estimators": {"mean": {"use": "sequence.projection", "cutoff": 1}},
            "loss": "squared_error",
        }
        found = [_log_factor(simulate(config, seed=seed)) for seed in FORM_SEEDS]
        print(f"  {risk}: named at {found.count(True)}, undecided at {found.count(None)}")
        passed &= found.count(True) <= 0.05 * len(FORM_SEEDS)
    return passed


MEASUREMENTS: list[Callable[[], bool]] = [
    hard_threshold, bounded_mean, cutoff, bandwidth, hodges, cost, log_factor,
]  # fmt: skip


def main(names: list[str]) -> int:
    known = {each.__name__: each for each in MEASUREMENTS}
    if set(names) - known.keys():
        sys.exit(f"Give any of: {', '.join(known)}.")
    missed = False
    for name in names or known:
        print(name, flush=True)
        began, passed = time.process_time(), known[name]()
        print(f"  {'met' if passed else 'MISSED'}, in {time.process_time() - began:.0f} s of CPU")
        missed |= not passed
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
