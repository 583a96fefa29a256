"""The entropy of a law on k symbols, from the counts of n draws."""

import numpy as np
from scipy.special import entr


def one_heavy(k):
    """Half of the mass on one symbol gives both the bias and the variance their worst order."""
    return np.r_[0.5, np.full(k - 1, 0.5 / (k - 1))]


def counts(theta, rng, n):
    return rng.multinomial(n, theta)


def plug_in(data):
    return entr(data / data.sum()).sum()


def corrected(data):
    return plug_in(data) + (np.count_nonzero(data) - 1) / (2 * data.sum())


def subsampled(data, rng, draws):
    return plug_in(rng.multivariate_hypergeometric(data, draws))


def entropy_error(estimate, theta):
    return (estimate - entr(theta).sum()) ** 2
