"""Regression at the centre of the unit ball, in which the design is uniform."""

import numpy as np


def cone(b):
    return lambda x: np.linalg.norm(x, axis=-1) ** b


def observe(theta, rng, n, d):
    x = rng.standard_normal((n, d))
    x *= (rng.random(n) ** (1 / d) / np.linalg.norm(x, axis=1))[:, None]
    return x, theta(x) + rng.normal(0, 0.5, n)


def knn(data, k):
    x, y = data
    return y[np.argpartition(np.einsum("ij,ij->i", x, x), k - 1)[:k]].mean()


def error_at_zero(estimate, theta, d):
    return (estimate - theta(np.zeros(d))) ** 2
