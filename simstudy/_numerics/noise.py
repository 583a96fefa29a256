"""Normal noise in bulk, which is most of the time that a Gaussian model takes.

It is the transform of Box and Muller (1958) in single precision. NumPy's logarithm, sine and cosine
differ between processors in the last bit, so polynomials stand in for them. Each step is then one
operation that IEEE 754 rounds exactly, and the draws have the same bits everywhere.
"""

import math

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from simstudy._numerics.arrays import Floats

_Singles = NDArray[np.float32]

_LEAST = 2**14  # Below this, the calls cost more than they save.
_CHUNK = 2**17
_COARSE = 2**16  # A word under this has too few digits for the tail that it stands for.

# Chebyshev interpolants, highest power first. In s^2 up to 0.03, that of -4 atanh(s) / s is right
# to 1.2e-7, and in x^2 up to 1, that of sqrt(2) sin(pi x / 4) / x to 4e-9.
_LOG = (-0.8258981836149599, -1.3330453345176378, -4.000000471595029)
_SINE = (-5.084704556779229e-05, 0.003521401389069645, -0.11419128886390706, 1.1107207311160208)
_LOG_4 = 1.3862943611198906
_FRACTION_BITS = 23
_ROOT_OF_HALF = 0x3F3504F3  # Its bits in single precision.


def normal(rng: Generator, shape: tuple[int, ...], scale: float = 1.0) -> Floats:
    """Independent N(0, scale^2) draws. From 2^14 draws on, it is up to twice as fast as NumPy's.

    A draw is then off by about 1e-7. The tails reach beyond ten standard deviations.
    """
    count = math.prod(shape)
    if count < _LEAST:
        return scale * rng.standard_normal(shape)
    draws = np.empty(count + count % 2)
    for start in range(0, count, _CHUNK):
        _fill(rng, draws[start : start + _CHUNK].reshape(2, -1), scale)
    return draws[:count].reshape(shape)


def _fill(rng: Generator, pairs: Floats, scale: float) -> None:
    words = rng.integers(2**64, size=pairs.shape[1], dtype=np.uint64).view(np.uint32).reshape(2, -1)
    uniforms = words[0].astype(np.float32)
    if words[0].min() < _COARSE:
        rare = np.flatnonzero(words[0] < _COARSE)
        uniforms[rare] = words[0, rare] + (1 - rng.random(rare.size))
    radii = _radii(uniforms)
    # The angles cover half of the circle, and their last bit picks the half.
    angles = words[1].view(np.int32).astype(np.float32)
    signs = np.left_shift(words[1], 31, out=words[1])
    np.bitwise_or(radii.view(np.uint32), signs, out=radii.view(np.uint32))
    scaled = radii.astype(np.float64)
    scaled *= scale
    for row, side in zip(pairs, _cosines_and_sines(angles), strict=True):
        row[:] = side
        row *= scaled


def _radii(words: _Singles) -> _Singles:
    """Return sqrt(-2 log(word / 2^32)), and overwrite the words.

    With word = m 2^e and m within sqrt(2) of 1, log(m) is 2 atanh(s) for s = (m - 1) / (m + 1).
    """
    bits = words.view(np.int32)
    bits -= _ROOT_OF_HALF + (32 << _FRACTION_BITS)
    squares = (bits >> _FRACTION_BITS).astype(np.float32)
    squares *= -_LOG_4
    bits &= (1 << _FRACTION_BITS) - 1
    bits += _ROOT_OF_HALF
    s = words - 1
    words += 1
    s /= words
    squares += _odd_polynomial(_LOG, s, words)
    return np.sqrt(squares, out=squares)


def _cosines_and_sines(words: _Singles) -> tuple[_Singles, _Singles]:
    """Return those of pi word / 2^32, from t = sqrt(2) sin(angle / 2), and overwrite the words."""
    words *= 2**-31
    squares = np.empty_like(words)
    t = _odd_polynomial(_SINE, words, squares)
    np.square(t, out=squares)
    t *= np.sqrt(np.subtract(2, squares, out=words), out=words)
    return np.subtract(1, squares, out=squares), t


def _odd_polynomial(coefficients: tuple[float, ...], x: _Singles, scratch: _Singles) -> _Singles:
    """Return x times a polynomial in x^2, by Horner's rule in place."""
    squares = np.square(x, out=scratch)
    total = squares * np.float32(coefficients[0])
    for coefficient in coefficients[1:-1]:
        total += coefficient
        total *= squares
    total += coefficients[-1]
    total *= x
    return total
