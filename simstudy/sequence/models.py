"""The Gaussian sequence model."""

from typing import Any

import numpy as np
from numpy.random import Generator

from simstudy._core.declare import batched, data_size
from simstudy._numerics.arrays import Floats
from simstudy._numerics.noise import normal
from simstudy._numerics.parameters import require_positive, whole
from simstudy.sequence.vectors import Runs, resized


def data_length(theta: Any, coordinates: float | None = None) -> float:
    """The number of coordinates in one replicate of the data."""
    shape = (theta.length,) if isinstance(theta, Runs) else np.shape(theta)
    if not shape:
        raise ValueError("theta must be a vector of real numbers")
    if coordinates is None:
        return shape[-1]
    whole("coordinates", coordinates, 1)
    return coordinates


@batched
@data_size(data_length)
def gaussian(
    theta: Any,
    rng: Generator,
    *,
    sigma: float = 1.0,
    coordinates: float | None = None,
    size: int | None = None,
) -> Floats:
    """Y_i = theta_i + sigma Z_i, with independent standard normal Z_i.

    One replicate is a vector as long as theta. With `coordinates` it has that length instead, and
    theta is cut or continued with zeros. Theta is a vector, or has one row per replicate.
    """
    require_positive(sigma=sigma)
    mean = resized(theta, int(data_length(theta, coordinates)))
    replicates = () if size is None else (whole("size", size, 0),)
    if mean.shape[:-1] not in ((), replicates):
        raise ValueError(f"theta must be a vector, but has shape {np.shape(theta)}")
    data = normal(rng, (*replicates, mean.shape[-1]), sigma)
    data += mean
    return data
