"""Boosting, read off after several numbers of trees or fitted anew for each."""

import numpy as np
from sklearn.ensemble import GradientBoostingRegressor

POINTS = np.linspace(0, 1, 25)[:, None]


def wave():
    return np.sin(6 * POINTS[:, 0])


def observe(theta, rng, n):
    x = rng.random((n, 1))
    return x, np.sin(6 * x[:, 0]) + rng.standard_normal(n)


def _fitted(data, trees):
    return GradientBoostingRegressor(n_estimators=trees, max_depth=2, random_state=0).fit(*data)


def at_one(data, trees):
    return _fitted(data, trees).predict(POINTS)


def at_each(data, trees):
    stages = list(_fitted(data, max(trees)).staged_predict(POINTS))
    return [stages[count - 1] for count in trees]
