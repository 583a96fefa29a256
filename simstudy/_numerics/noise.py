"""Normal noise in bulk, which is most of the time that a Gaussian model takes."""

import math

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

_LEAST = 2**13  # Below this, the calls cost more than they save.
_CHUNK = 2**16
_TAIL_BITS = 16


def normal(rng: Generator, shape: tuple[int, ...], scale: float = 1.0) -> NDArray[np.float64]:
    """Independent N(0, scale^2) draws. From 2^13 draws on, it is twice as fast as `rng.normal`.

    It uses the transform of Box and Muller (1958) in single precision, for which NumPy has vector
    instructions, so a draw is off by about 1e-7. The tails are not cut off.
    """
    count = math.prod(shape)
    if count < _LEAST:
        return scale * rng.standard_normal(shape)
    draws = np.empty(count + count % 2)
    for start in range(0, count, _CHUNK):
        _fill(rng, draws[start : start + _CHUNK].reshape(2, -1), scale)
    return draws[:count].reshape(shape)


def _fill(rng: Generator, pairs: NDArray[np.float64], scale: float) -> None:
    words = rng.integers(2**64, size=pairs.shape[1], dtype=np.uint64).view(np.uint32).reshape(2, -1)
    squares = words[0].astype(np.float32)
    squares += 0.5
    squares *= 2**-32
    np.log(squares, out=squares)
    squares *= -2
    # The least words are too coarse. An exponential has no memory, so its tail is drawn afresh.
    if words[0].min() < 2 ** (32 - _TAIL_BITS):
        rare = np.flatnonzero(words[0] < 2 ** (32 - _TAIL_BITS))
        squares[rare] = 2 * (_TAIL_BITS * math.log(2) + rng.standard_exponential(rare.size))
    radii = np.sqrt(squares, out=squares).astype(np.float64)
    radii *= scale
    angles = words[1].view(np.int32).astype(np.float32)
    angles *= math.pi / 2**31
    np.multiply(radii, np.cos(angles), out=pairs[0])
    np.multiply(radii, np.sin(angles, out=angles), out=pairs[1])
