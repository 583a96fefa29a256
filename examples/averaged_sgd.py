"""Stochastic gradient descent on a quadratic, read off along one run."""

import numba
import numpy as np

CURVATURES = np.array([1, 1.25, 1.5, 1.75, 2])


def minimiser():
    return np.ones(len(CURVATURES))


def noisy_gradients(theta, rng, horizon):
    """The gradient at x in step k is CURVATURES * x - row k."""
    return CURVATURES * theta + rng.standard_normal((horizon, len(theta)))


@numba.njit
def descend(rows, decay, times):
    """Return the last and the averaged iterate at each of the times, which must rise."""
    x, total = np.zeros(rows.shape[1]), np.zeros(rows.shape[1])
    last, averaged, done = np.empty((len(times), len(x))), np.empty((len(times), len(x))), 0
    for i, time in enumerate(times):
        for k in range(done, time):
            step = (k + 1.0) ** -decay
            for j in range(len(x)):
                x[j] -= step * (CURVATURES[j] * x[j] - rows[k, j])
                total[j] += x[j]
        last[i], averaged[i], done = x, total / time, time
    return last, averaged


def last(data, t, decay):
    return descend(data, decay, checked(t, data))[0]


def averaged(data, t, decay):
    return descend(data, decay, checked(t, data))[1]


def checked(t, data):
    if t != sorted(t) or t[-1] > len(data):
        raise ValueError("t must rise, and end within the horizon")
    return np.array(t)
