"""Sparse covariance matrices, and Gaussian samples from them."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from simstudy._core.declare import Between, data_size, worst_over
from simstudy._numerics.arrays import Floats, is_symmetric, real_matrix
from simstudy._numerics.noise import normal
from simstudy._numerics.parameters import number, one_of, whole
from simstudy.highdim.signal_sizes import REGIMES, STRENGTHS, Regime, entry_size


@dataclass(frozen=True)
class BlockCovariance:
    """A p x p matrix with a unit diagonal, and `entry` elsewhere in p // width diagonal blocks.

    The leftover coordinates are independent. It stays compact until used as an array.

    >>> np.asarray(BlockCovariance(3, 2, 0.5)).tolist()
    [[1.0, 0.5, 0.0], [0.5, 1.0, 0.0], [0.0, 0.0, 1.0]]
    """

    p: int
    width: int
    entry: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "p", whole("p", self.p, 1))
        object.__setattr__(self, "width", whole("width", self.width, 1, self.p))
        if number("entry", self.entry) > 1 or self._along_ones < 0:
            raise ValueError(
                "a block covariance needs -1 / (width - 1) <= entry <= 1, "
                f"but width = {self.width} and entry = {self.entry}"
            )

    @property
    def _along_ones(self) -> float:
        return 1 + (self.width - 1) * self.entry

    @property
    def shape(self) -> tuple[int, int]:
        return self.p, self.p

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        matrix = np.zeros(self.shape, dtype)
        blocks = np.arange(self.p - self.p % self.width).reshape(-1, self.width)
        matrix[blocks[:, :, None], blocks[:, None, :]] = self.entry
        np.fill_diagonal(matrix, 1)
        return matrix

    def times_root(self, values: Floats) -> Floats:
        """Multiply a C-ordered array of p rows by the symmetric square root, in place."""
        blocks = values[: self.p - self.p % self.width].reshape(
            self.p // self.width, self.width, -1
        )
        own = math.sqrt(1 - self.entry)
        shared = (math.sqrt(self._along_ones) - own) / self.width
        # A few blocks at a time stay in the cache through the three passes.
        step = 1 + 2**15 // blocks[0].size
        for start in range(0, len(blocks), step):
            some = blocks[start : start + step]
            sums = np.full(self.width, shared) @ some
            some *= own
            some += sums[:, None]
        return values


def covariance_sizes(n: float, p: int, k: int) -> tuple[int, int]:
    """Return p and k as ints, if these parameters make a sparse covariance problem."""
    number("n", n, 2)
    p = whole("p", p, 2)
    return p, whole("k", k, 1, p - 1)


def block_covariance(*, n: int, p: int, k: int, regime: Regime) -> BlockCovariance:
    """Blocks of k + 1 with entries too small to keep (`near`), or pairs with entry 0.5 (`far`).

    `near` has the entry min(1.5 sqrt(log(p) / n), 1 / (k + 1)).
    """
    p, k = covariance_sizes(whole("n", n, 2), p, k)
    one_of("regime", regime, REGIMES)
    if regime == "far":
        return BlockCovariance(p, 2, 0.5)
    entry = 1.5 * math.sqrt(math.log(p) / n)
    if entry > 1 / (k + 1) or k**2 * math.log(p) > p:
        warnings.warn(
            "the rate k^2 log(p) / n is minimax only where 1.5 (k + 1) sqrt(log(p) / n) <= 1 and "
            f"k^2 log(p) <= p, which fails at n = {n}, p = {p}, k = {k}",
            stacklevel=2,
        )
    return BlockCovariance(p, k + 1, min(entry, 1 / (k + 1)))


_LARGEST_ENTRY = 0.999  # At 1, a pair is singular.


def _widths_and_strengths(k: int) -> dict[str, Any]:
    return {"width": Between(2, k + 1, whole=True) if k > 1 else [2], "strength": STRENGTHS}


@worst_over(_widths_and_strengths)
def equal_blocks(*, n: int, p: int, k: int, width: int, strength: float) -> BlockCovariance:
    """Search `SparseCovariances(k)`: blocks of 2 to k + 1, from the noise to the boundary.

    Up to a strength of 3 the entry is strength sqrt(log(p) / n), and at 4 it reaches its cap of
    min(1 / (width - 1), 0.999).
    """
    p, k = covariance_sizes(whole("n", n, 2), p, k)
    width = whole("width", width, 2, k + 1)
    boundary = min(1 / (width - 1), _LARGEST_ENTRY)
    return BlockCovariance(p, width, entry_size(strength, math.sqrt(math.log(p) / n), boundary))


def root_of(theta: Any) -> Callable[[Floats], Floats]:
    """Return the product with the symmetric square root of theta. It may overwrite its argument."""
    if isinstance(theta, BlockCovariance):
        return theta.times_root
    matrix = real_matrix(theta, "theta")
    if not is_symmetric(matrix):
        raise ValueError("theta must be a symmetric matrix of finite numbers")
    values, vectors = np.linalg.eigh(matrix)
    if values[0] < -1e-10 * values[-1]:
        raise ValueError(f"theta is no covariance matrix: it has the eigenvalue {values[0]:.3g}")
    root = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
    return root.__matmul__


@data_size(lambda theta, n: (n + np.shape(theta)[0]) * np.shape(theta)[0])
def gaussian_sample(theta: Any, rng: Generator, *, n: int) -> Floats:
    """n independent rows from N(0, theta), for any covariance matrix; the shape is (n, p)."""
    n = whole("n", n, 1)
    return root_of(theta)(normal(rng, (np.shape(theta)[0], n))).T
