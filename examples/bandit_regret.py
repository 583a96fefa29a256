"""Two Gaussian arms, of which the second is worse by `gap`. A policy returns its pulls of that."""

import numba
import numpy as np


def arms(gap):
    return np.array([0.0, -gap])


def rewards(theta, rng, T):
    """Column j holds each arm's reward for its j-th pull."""
    return theta[:, None] + rng.standard_normal((2, T))


@numba.njit
def play_moss(table):
    horizon = table.shape[1]
    pulls, sums, index = np.zeros(2, np.int64), np.zeros(2), np.full(2, np.inf)
    for _ in range(horizon):
        arm = int(index[1] > index[0])
        sums[arm] += table[arm, pulls[arm]]
        pulls[arm] += 1
        n = pulls[arm]
        index[arm] = sums[arm] / n + np.sqrt(4 * max(0, np.log(horizon / (2 * n))) / n)
    return pulls[1]


def moss(data):
    return play_moss(data)


def commit(data, m, T):
    """Pull each arm m times, and then keep to the better mean."""
    first, second = data[:, :m].mean(axis=1)
    return T - m if second > first else m


def regret(estimate, theta):
    return (theta[0] - theta[1]) * estimate
