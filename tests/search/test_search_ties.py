"""Candidates that tie do not show that nothing higher lies between them."""

import numpy as np
import pytest

import simstudy

pytestmark = pytest.mark.slow

POSITIONS = {"between": [1, 256], "whole": True, "scale": "log"}  # Its scan has 32, 45, 64 and 65.


def search(**config):
    result = simstudy.run(config, jobs=1, report=False, progress=False).records
    [values] = [each.values for each in result.candidates if each.chosen]
    return values, result


@pytest.mark.parametrize(
    "corners",
    [
        {1: 0.1, 45: 1, 52: 1.5, 64: 1, 65: 1, 256: 0.1},
        {1: 0.1, 45: 0.9, 52: 1.5, 64: 0.9999, 65: 1, 256: 0.1},
        {1: 0.1, 64: 1, 65: 0.9999, 75: 1.5, 91: 0.9, 256: 0.1},
        {1: 0.1, 32: 0.9, 38: 1.5, 45: 0.9999, 64: 1, 65: 1, 91: 0.9, 256: 0.1},
    ],
    ids=["between ties", "left of twins", "right of twins", "beyond the ties"],
)
def test_a_peak_beside_a_tie_is_found(corners):
    def height(x):
        return float(np.interp(x, list(corners), list(corners.values())))

    values, result = search(
        replicates=20,
        theta={"use": height, "worst_over": {"x": POSITIONS}},
        model=lambda theta, rng: theta,
        estimators={"same": lambda data: data},
        loss=lambda estimate, theta: estimate,
    )
    assert values["x"] == max(corners, key=corners.get)
    assert len(result.candidates) < 45


def lepski(data, sigma):
    cuts = np.unique(np.round(np.geomspace(1, len(data), 25)).astype(int))
    energy = np.concatenate([[0], np.cumsum(data**2)])
    stable = (
        c
        for i, c in enumerate(cuts)
        if np.all(energy[cuts[i:]] - energy[c] <= 2 * sigma**2 * cuts[i:])
    )
    return data * (np.arange(len(data)) < next(stable))


@pytest.mark.parametrize("seed", [0, 1])
def test_the_worst_spike_for_lepskis_rule(seed):
    _, result = search(
        seed=seed,
        replicates=200,
        variables={"s": 0.5, "M": 1, "sigma": 1 / 64, "length": 2048},
        theta={"use": "sequence.sobolev_spike", "worst_over": {"position": POSITIONS}},
        model="sequence.gaussian",
        estimators={"lepski": lepski},
        loss="sequence.squared_distance",
    )
    # A plain loop over all 256 positions peaks at 47, where 4000 replicates give 0.0258.
    assert result.risks[0].risk == pytest.approx(0.0258, rel=0.1)
