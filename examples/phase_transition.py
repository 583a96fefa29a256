"""Recovering a vector with s ones among d entries from m Gaussian measurements."""

import numpy as np
from scipy import optimize, stats


def sparse(d, s):
    return np.r_[np.ones(s), np.zeros(d - s)]


def measure(theta, rng, m):
    A = rng.standard_normal((m, len(theta)))
    return A, A @ theta


def basis_pursuit(data):
    """The solution of least l1 norm, as a linear program in its positive and negative parts."""
    A, y = data
    parts = optimize.linprog(np.ones(2 * A.shape[1]), A_eq=np.c_[A, -A], b_eq=y).x
    return np.subtract(*np.split(parts, 2))


def least_norm(data):
    return np.linalg.lstsq(*data)[0]


def recovered(estimate, theta):
    return np.linalg.norm(estimate - theta) < 1e-5


def dimension(d, s):
    """d psi(s/d), just above the statistical dimension of the l1 norm's descent cone."""

    def bound(c):
        tail = (1 + c**2) * stats.norm.sf(c) - c * stats.norm.pdf(c)
        return s * (1 + c**2) + 2 * (d - s) * tail

    return optimize.minimize_scalar(bound, bounds=(0, 10)).fun
