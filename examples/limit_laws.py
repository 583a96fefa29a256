"""Scaled errors of the uniform maximum, of its bootstrap, and of a mean of exponential data."""

import numpy as np


def one():
    return 1.0


def uniform(theta, rng, n):
    return theta * rng.random(n)


def exponential(theta, rng, n):
    return theta * rng.standard_exponential(n)


def maximum(data):
    return data.max()


def resampled(data, rng):
    return data[rng.integers(len(data), size=len(data))].max()


def mean_and_se(data):
    n, mean = len(data), data.sum() / len(data)
    return {"estimate": mean, "se": np.sqrt((data @ data / n - mean**2) / (n - 1))}


def scaled_gap(estimate, theta, n):
    return n * (theta - estimate) / theta


def resampled_gap(estimate, theta, data, n):
    """The bootstrap's version of `scaled_gap`, in which the sample's maximum plays theta."""
    return scaled_gap(estimate, data.max(), n)


def pivot(estimate, theta):
    return (estimate["estimate"] - theta) / estimate["se"]
