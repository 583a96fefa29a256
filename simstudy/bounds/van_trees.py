"""The van Trees inequality: a Bayesian Cramer-Rao bound that holds for every estimator."""

import math

import numpy as np

from simstudy._numerics.parameters import LARGEST, numbers
from simstudy.bounds._numbers import Real


def van_trees_bound(information: Real, prior_information: Real, *, slope: Real = 1.0) -> Real:
    """Bound the squared error of psi(theta) by slope^2 / (information + prior_information).

    theta is real, with a smooth prior density pi that vanishes at the ends of its support.
    `prior_information` is int pi'^2 / pi. `information` is the prior mean of the whole sample's
    Fisher information, and `slope` is the prior mean of psi' (Gill and Levit, 1995).
    """
    information = numbers("information", information, 0, math.inf)
    prior_information = numbers("prior_information", prior_information, 0, math.inf)
    if np.any(prior_information == 0):
        raise ValueError("prior_information must be positive, as it is for every proper prior.")
    return (numbers("slope", slope, -LARGEST) / np.sqrt(information + prior_information)) ** 2


def van_trees_cosine(information: Real, width: Real, *, slope: Real = 1.0) -> Real:
    """Return slope^2 / (information + 4 pi^2 / width^2): van Trees with a cosine-squared prior.

    That prior has the least information on an interval of full length `width`. It is symmetric,
    so for psi(theta) = theta^2 the slope is twice the interval's midpoint.
    """
    information = numbers("information", information, 0, math.inf)
    with np.errstate(divide="ignore", over="ignore"):
        precision = np.hypot(np.sqrt(information), 2 * math.pi / numbers("width", width))
    return (numbers("slope", slope, -LARGEST) / precision) ** 2
