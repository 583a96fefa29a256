"""Two Gaussian arms, of which the second is worse by `gap`. A policy returns its pulls of that."""

import numba
import numpy as np


def arms(gap):
    return np.array([0.0, -gap])


def rewards(theta, rng, horizon):
    """Column j holds each arm's reward for its j-th pull."""
    return theta[:, None] + rng.standard_normal((2, horizon))


@numba.njit
def play(table, bonus, every):
    """Return the pulls of the worse arm after each round. Each `every`th evens the pulls out."""
    pulls, sums, worse = np.zeros(2, np.int64), np.zeros(2), np.empty(table.shape[1])
    for t in range(1, table.shape[1] + 1):
        if t <= 2 or (every and t % every == 0):
            arm = int(pulls[1] < pulls[0])
        else:
            width = bonus * np.log(t)
            first = sums[0] / pulls[0] + np.sqrt(width / pulls[0])
            arm = int(sums[1] / pulls[1] + np.sqrt(width / pulls[1]) > first)
        sums[arm] += table[arm, pulls[arm]]
        pulls[arm] += 1
        worse[t - 1] = pulls[1]
    return worse


def ucb(data, t):
    return play(data, 2.0, 0)[np.array(t) - 1]


def forced(data, t, every):
    return play(data, 0.0, every)[np.array(t) - 1]


def regret(estimate, theta):
    return (theta[0] - theta[1]) * estimate
