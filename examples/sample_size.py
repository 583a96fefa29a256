"""Two normal groups of n, whose means differ by `effect`, and Student's test of that."""

import numpy as np
from scipy.special import stdtr


def shift(effect):
    return effect


def groups(theta, rng, n):
    data = rng.standard_normal((2, n))
    data[1] += theta
    return data


def t_test(data, most=None):
    """Written out, as `scipy.stats.ttest_ind` takes over ten times as long."""
    first, second = data[:, :most]
    n = len(first)
    means = first.sum() / n, second.sum() / n
    squares = first @ first + second @ second - n * (means[0] ** 2 + means[1] ** 2)
    t = (means[1] - means[0]) / np.sqrt(squares / (n * (n - 1)))
    return {"pvalue": 2 * stdtr(2 * n - 2, -abs(t))}
