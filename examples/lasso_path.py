"""The lasso from scikit-learn, with all penalties from one path."""

import numpy as np
from sklearn.linear_model import Lasso, lasso_path


def sparse(p, s):
    return np.repeat([1.0, 0.0], [s, p - s])


def observe(theta, rng, n, design):
    if design == "gaussian":
        x = rng.standard_normal((n, len(theta)))
    else:
        angles = np.outer(np.arange(n) + 0.5, np.arange(1, len(theta) + 1)) * np.pi / n
        x = np.sqrt(2) * np.cos(angles)
    return x, x @ theta + rng.standard_normal(n)


def path(data, c, n):
    """Return the coefficients at each penalty c/sqrt(n), in the order of c."""
    penalties = np.array(c) / np.sqrt(n)
    # scikit-learn sorts the penalties downward, whatever their order.
    falling, coefficients, _ = lasso_path(*data, alphas=penalties)
    return coefficients.T[np.searchsorted(-falling, -penalties)]


def lasso(data, penalty):
    return Lasso(penalty, fit_intercept=False).fit(*data).coef_
