"""Fourier series on the circle [0, 1): f(x) = c_0 + 2 Re sum_k c_k exp(2 pi i k x), k = 1..m.

The *spectrum* of f is c_0..c_m, and its *harmonics* are c_1..c_m. Its *real coefficients* are the
2 m + 1 in the basis 1, sqrt(2) cos(2 pi k x), sqrt(2) sin(2 pi k x). All run along the last axis.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simstudy._numerics.arrays import Complexes, Floats

MAX_CELLS = 2**25


def from_spectrum(spectrum: Complexes) -> Floats:
    """Return the real coefficients of a spectrum."""
    coefficients = np.ascontiguousarray(math.sqrt(2) * spectrum.conj()).view(float)[..., 1:]
    coefficients[..., 0] = spectrum[..., 0].real
    return coefficients


def to_spectrum(coefficients: ArrayLike) -> Complexes:
    """Return the spectrum of real coefficients."""
    c = np.asarray(coefficients, dtype=float)
    if c.ndim == 0 or c.shape[-1] % 2 == 0:
        raise ValueError(f"a series needs 2 m + 1 coefficients, but they have shape {c.shape}")
    return np.concatenate([c[..., :1], (c[..., 1::2] - 1j * c[..., 2::2]) / math.sqrt(2)], axis=-1)


def wave_numbers(harmonics: NDArray[Any]) -> Floats:
    """Return 1, 2, ..., one for each harmonic."""
    return np.arange(1.0, np.shape(harmonics)[-1] + 1)


def delay(k: Any, shift: Any) -> Any:
    """Return the factor on c_k that turns f(x) into f(x - shift)."""
    return np.exp(-2j * np.pi * shift * k)


def averaging(k: Any, width: float) -> Any:
    """Return the factor on c_k that turns f(x) into the mean of f over [x - width, x]."""
    return np.sinc(k * width) * delay(k, width / 2)


def on_lattice(harmonics: NDArray[Any], size: int) -> Floats:
    """Return f - c_0 at x = 0, 1 / size, ..., for size > 2 m."""
    return np.fft.irfft(np.concatenate([[0], harmonics]), size, norm="forward")


def harmonics_through(values: Floats) -> Complexes:
    """Return the harmonics, up to a shift, of values on a lattice, less rounding noise."""
    harmonics = np.fft.rfft(values, norm="forward")[1:]
    harmonics[np.abs(harmonics) < 1e-13] = 0
    return harmonics[: np.flatnonzero(harmonics).max(initial=0) + 1]


def grid_size(least: float) -> int:
    """Return a number of cells that is at most a quarter over `least` and has a fast FFT.

    Importing SciPy for its `next_fast_len` would take longer than most of these transforms.
    """
    if least > MAX_CELLS:
        raise ValueError(
            f"this needs a grid of {least:.3g} cells, over the limit of 2^25; "
            "the bandwidth is too small or the frequency too high"
        )
    unit = 1 << max(0, math.ceil(least).bit_length() - 5)
    return next(unit * size for size in (16, 18, 20, 24, 25, 27, 30, 32) if unit * size >= least)
