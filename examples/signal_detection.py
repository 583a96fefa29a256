"""y_j = theta_j + sigma z_j, where sum(j^2 theta_j^2) <= 1, and a chi-square test of theta = 0."""

import numpy as np
from scipy.special import chdtrc


def hidden(rho, J, length):
    """Norm rho, with as much at index J as the ellipsoid allows, and the rest at index 1."""
    theta = np.zeros(length)
    theta[J - 1] = np.sqrt(min(rho**2, (1 - rho**2) / (J**2 - 1)))
    theta[0] = np.sqrt(max(rho**2 - theta[J - 1] ** 2, 0))
    return theta


def observe(theta, rng, sigma):
    return theta + sigma * rng.standard_normal(len(theta))


def chi_square(data, sigma, D):
    return {"pvalue": chdtrc(D, data[:D] @ data[:D] / sigma**2)}
