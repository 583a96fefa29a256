import numpy as np
import pytest

import simstudy
from simstudy._core.records import Rate, Risk, RiskSeries, RunRecords


@pytest.fixture(scope="session")
def made_up():
    """Build results by hand: `risks` maps each label to a function of the grid point."""

    def build(risks, ns=(10, 100, 1000, 10000), settings=({},), rate="1/n", **series_fields):
        results = RunRecords("made_up", "A title", "A claim.", ["n", *settings[0]])
        for setting in settings:
            for label, risk in risks.items():
                values = [risk(n=n, **setting) for n in ns]
                first, verdict = len(results.risks), "matches" if rate else ""
                results.risks += [
                    Risk(
                        {"n": n, **setting}, label, "loss", value, value and abs(value) / 50,
                        500, 0, "", "", None, 1 / n if rate else None, None, "full",
                    )
                    for n, value in zip(ns, values, strict=True)
                ]  # fmt: skip
                term = Rate(setting, label, "loss", "n", verdict=verdict, evidence="simulated")
                if len(ns) > 1 and all(value and value > 0 for value in values):
                    x, y = np.log(np.array([ns, values], dtype=float))
                    term.slope, term.slope_se = float(np.polyfit(x, y, 1)[0]), 0.01
                    term.slope_low, term.slope_high = term.slope - 0.02, term.slope + 0.02
                if rate:
                    term.theory, term.tolerance = -1.0, 0.05
                rows, terms = list(range(first, len(results.risks))), [len(results.rates)]
                results.rates.append(term)
                results.series.append(
                    RiskSeries(
                        setting, label, "loss", rows, terms, {"n": list(ns)}, [True] * len(ns),
                        rate, verdict=verdict, expected=verdict, **series_fields,
                    )
                )  # fmt: skip
        return results

    return build


@pytest.fixture(scope="session")
def simulated():
    """Run a normal mean, observed once with variance 1/n, with some keys replaced."""

    def run(**keys):
        config = {
            "replicates": 100,
            "theta": lambda: 0.0,
            "model": lambda theta, rng, n: theta + rng.normal() / n**0.5,
            "estimators": {"plain": lambda data: data, "double": lambda data: 2 * data},
            "loss": "squared_error",
        }
        return simstudy.run(config | keys, jobs=1, progress=False).records

    return run
