"""The maps between white noise, the Gaussian sequence and regression.

White noise is held as its increments over equal cells of [0, 1]. None of the maps knows f, and
leading axes are replicates.
"""

from __future__ import annotations

from math import sqrt
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from simstudy._numerics.arrays import Complexes, Floats
from simstudy._numerics.fourier import delay, from_spectrum, to_spectrum
from simstudy._numerics.parameters import positive, whole
from simstudy.regression.models import (
    Sample,
    as_sample,
    design_points,
    distinct_designs,
    is_equispaced,
    require_in_unit_interval,
)


def white_noise_to_regression(increments: ArrayLike, *, n: int) -> Sample:
    """Form Y_i = n (Y(i / n) - Y((i - 1) / n)): the mean of f over cell i, plus N(0, sigma^2)."""
    increments, n = np.atleast_1d(np.asarray(increments, dtype=float)), whole("n", n, 1)
    if increments.shape[-1] % n:
        raise ValueError(f"{increments.shape[-1]} increments do not divide into n = {n} cells")
    if increments.shape[-1] > n:
        increments = increments.reshape(*increments.shape[:-1], n, -1).sum(axis=-1)
    return Sample(np.broadcast_to(design_points(n, 1.0, 1.0), increments.shape), n * increments)


def regression_to_white_noise(
    data: Any, rng: Generator, *, refine: int = 1, sigma: float = 1.0
) -> Floats:
    """Return n * refine increments of the white noise whose drift is f(i / n) on cell i.

    The path joins the partial sums of Y / n by independent Brownian bridges (Brown and Low, 1996).
    The data must have the design i / n and normal noise of standard deviation sigma.
    """
    x, y = as_sample(data)
    n, refine = y.shape[-1], whole("refine", refine, 1)
    if not np.allclose(x, design_points(n, 1.0, 1.0), rtol=0, atol=1e-9 / n):
        raise ValueError("the map to white noise needs the design x = 1/n, 2/n, ..., 1")
    steps = rng.normal(0, positive("sigma", sigma) / (n * sqrt(refine)), (*y.shape, refine))
    bridges = steps - steps.mean(axis=-1, keepdims=True)
    return (y[..., None] / (n * refine) + bridges).reshape(*y.shape[:-1], -1)


def regression_to_sequence(data: Any, *, m: int) -> Floats:
    """Return sum_i Y_i phi_j(x_i) / n for the 2 m + 1 functions phi_j of `Series`."""
    x, y = as_sample(data)
    x, n, m = distinct_designs(x), y.shape[-1], whole("m", m, 0)
    if is_equispaced(x) and 2 * m < n:
        return from_spectrum(_transform(y, m, 1.0) / n)
    require_in_unit_interval(x, "a projection needs x in [0, 1]", "Rescale x, or use a local fit")
    spectrum = np.empty((*y.shape[:-1], m + 1), dtype=complex)
    turn, terms = delay(1, x), y.astype(complex)
    for k in range(m + 1):
        spectrum[..., k] = terms.sum(axis=-1) / n
        terms *= turn
    return from_spectrum(spectrum)


def white_noise_to_sequence(increments: ArrayLike, *, m: int) -> Floats:
    """Return int phi_j dY for j = 1..2 m + 1, with phi_j taken at the middle of each cell.

    The noise is exactly that of the sequence model. For smooth f the mean is the coefficient of f,
    up to a relative error of order (m / cells)^2.
    """
    increments = np.atleast_1d(np.asarray(increments, dtype=float))
    m = whole("m", m, 0, (increments.shape[-1] - 1) // 2)
    return from_spectrum(_transform(increments, m, 0.5))


def sequence_to_white_noise(
    coefficients: ArrayLike, rng: Generator, *, n: int, refine: int = 1, sigma: float = 1.0
) -> Floats:
    """Return n * refine increments from which `white_noise_to_sequence` gives these coefficients.

    The higher frequencies, which were not observed, get pure noise.
    """
    given = to_spectrum(coefficients)
    cells, m = whole("n", n, 1) * whole("refine", refine, 1), given.shape[-1] - 1
    if 2 * m >= cells:
        raise ValueError(f"{cells} cells cannot hold {2 * m + 1} coefficients")
    scale = positive("sigma", sigma) / sqrt(n * cells)
    spectrum = np.fft.rfft(rng.normal(0, scale, (*given.shape[:-1], cells)))
    spectrum[..., : m + 1] = given / delay(np.arange(m + 1), 0.5 / cells)
    return np.fft.irfft(spectrum, cells)


def _transform(values: Floats, m: int, start: float) -> Complexes:
    """Return sum_i values_i exp(-2 pi i k x_i) for k = 0..m, at x_i = (start + i) / count."""
    return np.fft.rfft(values)[..., : m + 1] * delay(np.arange(m + 1), start / values.shape[-1])
