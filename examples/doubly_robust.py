"""Three estimators of treatment effects, which share an outcome model and a propensity model."""

import numpy as np
import statsmodels.api as sm
from numpy.polynomial.polynomial import polyval, polyvander
from scipy.integrate import quad
from scipy.special import expit


def population():
    """Each is a polynomial in x, which is uniform on (-1, 1)."""
    return {"log_odds": [-0.5, 0.5, 1.5], "control": [0, 1, 2], "effect": [1, 0, 1.5]}


def observe(theta, rng, n):
    x = rng.uniform(-1, 1, n)
    treated = rng.random(n) < expit(polyval(x, theta["log_odds"]))
    y = polyval(x, theta["control"]) + treated * polyval(x, theta["effect"])
    return x, treated, y + rng.standard_normal(n)


def mean_effect(theta, weight):
    total = quad(lambda x: weight(x) * polyval(x, theta["effect"]), -1, 1)[0]
    return total / quad(weight, -1, 1)[0]


def true_ate(theta):
    return mean_effect(theta, lambda x: 1.0)


def true_att(theta):
    return mean_effect(theta, lambda x: expit(polyval(x, theta["log_odds"])))


def fit_outcomes(data, degree):
    """Return each unit's predicted outcome without and with the treatment."""
    x, treated, y = data
    basis = polyvander(x, degree)
    return [basis @ np.linalg.lstsq(basis[arm], y[arm])[0] for arm in (~treated, treated)]


def fit_propensity(data, degree):
    x, treated, _ = data
    return sm.Logit(treated, polyvander(x, degree)).fit(disp=False).predict()


def outcome(data, regression):
    effects = regression[1] - regression[0]
    return {"ATE": effects.mean(), "ATT": effects[data[1]].mean()}


def ipw(data, propensity):
    _, treated, y = data
    weights = 1 / np.where(treated, propensity, 1 - propensity)

    def difference(weights):
        return np.average(y, weights=weights * treated) - np.average(y, weights=weights * ~treated)

    return {"ATE": difference(weights), "ATT": difference(weights * propensity)}


def aipw(data, regression, propensity):
    _, treated, y = data
    effects = regression[1] - regression[0]
    corrections = np.where(
        treated, (y - regression[1]) / propensity, (regression[0] - y) / (1 - propensity)
    )
    on_treated = treated * effects + propensity * corrections
    return {"ATE": (effects + corrections).mean(), "ATT": on_treated.sum() / treated.sum()}
