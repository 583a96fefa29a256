"""Run shipped studies under `--strict` at many seeds.

Run it as `python -m benchmarks.seeds FIRST COUNT [STUDY ...]`.
"""

import sys
import tempfile

import simstudy
from simstudy._core.library import shipped_studies


def _surprises(name: str, seed: int) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        options = {"jobs": 1, "report": False, "progress": False}
        results = simstudy.run(name, set={"seed": seed}, out=folder, **options).records
    verdicts = [
        f"{series.estimator} is {series.verdict}. {results.rates[term].reason}"
        for series in results.series
        for term in series.terms
        if not series.as_expected
    ]
    checks = [check.message for check in results.checks if check.passed is False]
    return [*verdicts, *checks, *(fault.message for fault in results.faults)]


def main(first: int, count: int, names: list[str]) -> int:
    failed = 0
    for name in names or shipped_studies():
        surprises = {seed: _surprises(name, seed) for seed in range(first, first + count)}
        unexpected = {seed: found for seed, found in surprises.items() if found}
        print(f"{name}: {count - len(unexpected)} of {count} seeds", unexpected or "", flush=True)
        failed += len(unexpected)
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]))
