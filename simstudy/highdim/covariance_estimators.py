"""Estimators of a covariance matrix."""

import math

import numpy as np
from numpy.typing import ArrayLike

from simstudy._numerics.arrays import Floats, real_array
from simstudy._numerics.parameters import number


def sample_covariance(data: ArrayLike) -> Floats:
    """S = sum_i (x_i - mean)(x_i - mean)' / n, centred and with divisor n.

    `data` has shape (..., n, p), with a row per observation, and the result (..., p, p).

    >>> sample_covariance([[1, 0], [3, 4]]).tolist()
    [[1.0, 2.0], [2.0, 4.0]]
    """
    data = real_array(data, "data")
    if data.ndim < 2 or not data.size:
        raise ValueError(f"data must have shape (n, p), with a row per observation: {data.shape}")
    n = data.shape[-2]
    with np.errstate(invalid="ignore"):
        mean = np.full((1, n), 1 / n) @ data
    if not np.isfinite(mean).all():
        raise ValueError("data holds a NaN or an infinity")
    # Subtracting mean mean' afterwards saves a copy. A standard deviation is at least
    # spread / sqrt(n), so the test below lets that cancel no more than four digits.
    spread = np.abs(data[..., :8, :] - mean).max(axis=-2, keepdims=True)
    if n < data.shape[-1] or (np.abs(mean) * n**0.5 > 100 * spread).any():
        centred = data - mean
        return centred.mT @ centred / n
    covariance = data.mT @ data
    covariance /= n
    covariance -= mean.mT * mean
    return covariance


def threshold_covariance(data: ArrayLike, *, threshold: float) -> Floats:
    """The entries of `sample_covariance` with |S_ij| >= threshold, and 0 for the others.

    The diagonal is thresholded too, and the result need not be positive definite (Bickel and
    Levina, 2008). For unit variances, 2 sqrt(log(p) / n) is a usual threshold.

    >>> threshold_covariance([[1, 0], [3, 4]], threshold=3).tolist()
    [[0.0, 0.0], [0.0, 4.0]]
    """
    number("threshold", threshold, 0, math.inf)
    return keep_large(sample_covariance(data), threshold)


def keep_large(covariance: Floats, threshold: float) -> Floats:
    return np.where(np.abs(covariance) >= threshold, covariance, 0.0)
