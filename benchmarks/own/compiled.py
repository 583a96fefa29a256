"""An autoregression and a resampled slope in numba, one replicate at a time and as one loop."""

import numpy as np
from numba import njit


def persistence():
    return 0.6


@njit
def observe(theta, rng, n):
    path = np.zeros(n)
    for t in range(1, n):
        path[t] = theta * path[t - 1] + rng.standard_normal()
    return path


@njit
def resampled_slope(data, rng):
    products = squares = 0.0
    for _ in range(len(data)):
        t = int(rng.random() * (len(data) - 1))
        products, squares = products + data[t] * data[t + 1], squares + data[t] ** 2
    return products / squares


@njit
def all_replicates(theta, rng, n, replicates):
    losses = np.empty(replicates)
    for index in range(replicates):
        losses[index] = (resampled_slope(observe(theta, rng, n), rng) - theta) ** 2
    return losses
