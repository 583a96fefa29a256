"""Six estimators from scikit-learn, each with a model and its rate."""

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KNeighborsRegressor

POINTS = np.linspace(0.1, 0.9, 101)


def curve():
    return np.exp(POINTS)


def coefficients():
    return np.repeat([1.0, 0.0], [5, 45])


def slopes():
    return np.array([1.0, -0.5, 0.25, 0.0, 0.0])


def centres():
    return np.array([-2.0, 2.0])


def regression(theta, rng, n):
    x = rng.random(n)
    return x[:, None], np.exp(x) + 0.5 * rng.standard_normal(n)


def linear(theta, rng, n):
    x = rng.standard_normal((n, len(theta)))
    return x, x @ theta + rng.standard_normal(n)


def binary(theta, rng, n):
    x = rng.standard_normal((n, len(theta)))
    return x, x @ theta > rng.logistic(size=n)


def mixed(theta, rng, n):
    return (rng.choice(theta, n) + rng.standard_normal(n))[:, None]


def forest(data, rng, n):
    leaf, seed = round(n ** (2 / 3) / 2), rng.integers(2**31)
    trees = RandomForestRegressor(10, min_samples_leaf=leaf, random_state=seed)
    return trees.fit(*data).predict(POINTS[:, None])


def neighbours(data, rng, n):
    return KNeighborsRegressor(round(n**0.8 / 2)).fit(*data).predict(POINTS[:, None])


def isotonic(data, rng, n):
    return IsotonicRegression(out_of_bounds="clip").fit(*data).predict(POINTS)


def lasso(data, rng, n):
    return Lasso(np.sqrt(2 * np.log(50) / n), fit_intercept=False).fit(*data).coef_


def logistic(data, rng, n):
    return LogisticRegression(fit_intercept=False).fit(*data).coef_[0]


def mixture(data, rng, n):
    fit = GaussianMixture(2, tol=0.1 / n, random_state=rng.integers(2**31)).fit(data)
    return np.sort(fit.means_[:, 0])


# The estimator, its theta and model, and the power of n at which its squared error falls.
STUDIES = {
    "forest": (curve, regression, -2 / 3),
    "neighbours": (curve, regression, -4 / 5),
    "isotonic": (curve, regression, -2 / 3),
    "lasso": (coefficients, linear, -1),
    "logistic": (slopes, binary, -1),
    "mixture": (centres, mixed, -1),
}
