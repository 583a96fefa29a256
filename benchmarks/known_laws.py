"""The verdict on a law, for sequences whose limit is known, with no engine in between."""

import math
from collections import Counter

import numpy as np
from scipy import special

from simstudy._analysis.convergence import Gap, ruling
from simstudy._core.study import Law
from simstudy._engine.distances import distance_of, noise_floor

NORMAL = Law("norm", special.ndtr, special.ndtri)
EXPONENTIAL = Law("expon", lambda x: -np.expm1(-np.maximum(x, 0)), lambda p: -np.log1p(-p))
GUMBEL = Law("gumbel_r", lambda x: np.exp(-np.exp(-x)), lambda p: -np.log(-np.log(p)))
SIZES = (20, 80, 320, 1280)


def skewed_mean(n, rng, size):
    return (rng.gamma(n, size=size) - n) / math.sqrt(n)


def normal_maximum(n, rng, size):
    centre = -special.ndtri(1 / n)
    return centre * (special.ndtri(rng.random(size) ** (1 / n)) - centre)


def shifted(by):
    return lambda n, rng, size: by(n) + rng.standard_normal(size)


TRUE = {
    "exact": (NORMAL, shifted(lambda n: 0)),
    "skewed mean": (NORMAL, skewed_mean),
    "coin": (NORMAL, lambda n, rng, size: (2 * rng.binomial(n, 0.5, size) - n) / math.sqrt(n)),
    "bias of n^-1/2": (NORMAL, shifted(lambda n: 4 / n**0.5 + 4 / n)),
    "bias of n^-1/4": (NORMAL, shifted(lambda n: n**-0.25)),
    "uniform maximum": (EXPONENTIAL, lambda n, rng, size: n * (1 - rng.random(size) ** (1 / n))),
    "normal maximum": (GUMBEL, normal_maximum),
}
FALSE = {
    "wrong variance": (NORMAL, lambda n, rng, size: 1.4 * skewed_mean(n, rng, size)),
    "lasting bias": (NORMAL, shifted(lambda n: 0.25)),
    "bias that levels off": (NORMAL, shifted(lambda n: 0.25 + 2 / n**0.5)),
    "small lasting bias": (NORMAL, shifted(lambda n: 0.1 + 2 / n**0.5)),
    "growing bias": (NORMAL, shifted(lambda n: 0.05 * n**0.25)),
    "atom": (NORMAL, lambda n, rng, size: rng.standard_normal(size) * (rng.random(size) < 0.8)),
}


def verdicts(case, replicates, runs, seed, sizes=SIZES):
    (law, draw), rng, found = case, np.random.default_rng(seed), Counter()
    floor = noise_floor(law, replicates)
    for _ in range(runs):
        distances = {n: distance_of(draw(n, rng, replicates), law) for n in sizes}
        gaps = [
            Gap(f"n={n}", math.log(n), d.value, d.se, d.excess, floor) for n, d in distances.items()
        ]
        found[ruling(gaps)[0]] += 1
    return found
