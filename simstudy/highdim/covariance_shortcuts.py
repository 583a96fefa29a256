"""Faster ways to the replicates of covariance estimation. n S is Wishart with n - 1 degrees."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from simstudy._core.declare import NotApplicable, Sampler, shortcut
from simstudy._numerics.applicability import stepping_aside
from simstudy._numerics.arrays import Floats
from simstudy._numerics.parameters import number, whole
from simstudy.highdim.covariance_estimators import (
    keep_large,
    sample_covariance,
    threshold_covariance,
)
from simstudy.highdim.covariance_models import BlockCovariance, gaussian_sample, root_of
from simstudy.highdim.losses import largest_eigenvalue, squared_spectral_error


def _bartlett(rng: Generator, count: int, p: int, n: int) -> Floats:
    """Draw lower triangular L, for which L L' is distributed as S is under the identity."""
    factors = np.zeros((count, p, p))
    rows, columns = np.tril_indices(p, -1)
    factors[:, rows, columns] = rng.normal(0, n**-0.5, (count, len(rows)))
    diagonal = np.arange(p)
    factors[:, diagonal, diagonal] = np.sqrt(rng.chisquare(n - 1.0 - diagonal, (count, p)) / n)
    return factors


@shortcut(model=gaussian_sample, estimator=threshold_covariance, loss=squared_spectral_error)
def blocks_and_strays(theta: Any, *, n: int, threshold: float) -> Sampler:
    """Draw the diagonal blocks of S, and the few stray entries between them that are kept.

    The blocks are exact, and so is each stray entry given the blocks. Taking the strays as
    independent moves the risk by under 0.1%, for it steps aside unless they rarely come together.
    """
    if not isinstance(theta, BlockCovariance):
        raise NotApplicable("theta is not a BlockCovariance")
    with stepping_aside():
        _require_rare_strays(theta, whole("n", n, 1), threshold)
    p, width = theta.p, theta.width
    # The leftover coordinates make one more block, padded with coordinates that are always zero.
    count = -(-p // width)
    block = BlockCovariance(width, width, theta.entry)
    truth, roots = (
        np.tile(each, (count, 1, 1)) for each in (block, block.times_root(np.eye(width)))
    )
    if p % width:
        truth[-1] = roots[-1] = np.diag(np.arange(width) < p % width)

    def draw(rng: Generator, size: int) -> Floats:
        factors = roots @ _bartlett(rng, size * count, width, n).reshape(size, *roots.shape)
        blocks = factors @ np.ascontiguousarray(factors.mT)
        errors = keep_large(blocks, threshold) - truth
        norms = _largest_norms(errors)
        variances = blocks.diagonal(axis1=2, axis2=3).reshape(size, -1)[:, :p]
        for each, strays in _strays(rng, variances, n, width, threshold).items():
            norms[each] = max(norms[each], _linked_norm(errors[each], strays))
        return norms**2

    return Sampler(draw, numbers=truth.size)


def _require_rare_strays(theta: BlockCovariance, n: int, threshold: float) -> None:
    from scipy.special import ndtr, owens_t

    p, others = theta.p, theta.width - 1
    if not (n > theta.width and 0 < threshold <= 0.3 and p > 1):
        raise NotApplicable("it needs n above the width of a block, and 0 < threshold <= 0.3")
    z = threshold * math.sqrt(n)

    def both_pass(correlation: float) -> float:
        slope = math.sqrt((1 - abs(correlation)) / (1 + abs(correlation)))
        return max(0.0, 2 * ndtr(-z) - 4 * owens_t(z, slope))

    # Entries between the same two blocks are correlated, by `entry` if they share a row or column.
    clusters = p**2 * others * (both_pass(theta.entry) / 2 + others * both_pass(theta.entry**2) / 4)
    clusters += (p * ndtr(-z)) ** 2  # A Poisson count may also pick one entry twice.
    # A second stray adds about threshold^2 to the loss; the diagonal alone makes it 4 log(p) / n.
    if p**2 * ndtr(-z) > 0.5 or clusters * max(1, z**2 / (4 * math.log(p))) > 1e-3:
        raise NotApplicable("too many entries outside the blocks pass the threshold")


def _largest_norms(errors: Floats) -> Floats:
    """Return each replicate's largest spectral norm, finding it only for blocks that may win."""
    squares = errors @ errors
    fourth = squares @ squares
    low, high = (np.einsum("...ij,...ij->...", each, each) for each in (squares, fourth))
    # These are the traces of the powers 4 and 8, so high / low <= norm^4 <= sqrt(high).
    floor = (high / np.maximum(low, 1e-300)).max(axis=1, keepdims=True)
    rivals = high >= floor**2 * (1 - 1e-9)
    norms = np.zeros(rivals.shape)
    norms[rivals] = np.abs(np.linalg.eigvalsh(errors[rivals])).max(axis=1)
    return norms.max(axis=1)


Strays = list[tuple[int, int, float]]


def _strays(
    rng: Generator, variances: Floats, n: int, width: int, threshold: float
) -> dict[int, Strays]:
    """Draw the entries between blocks that pass the threshold, for the replicates that have any.

    Such an entry is r sqrt(S_ii S_jj), where the sample correlation r is independent of the blocks
    and r sqrt((n - 2) / (1 - r^2)) is Student's t. Only an r that could pass is drawn.
    """
    from scipy.special import stdtr, stdtrit

    size, p = variances.shape
    least = np.minimum(threshold / variances.max(axis=1), 1 - 1e-15)
    tails = stdtr(n - 2.0, -least * np.sqrt((n - 2) / (1 - least**2)))
    # Over ordered pairs, one tail counts both signs of each entry.
    replicates = np.repeat(np.arange(size), rng.poisson(tails * p**2))
    rows, columns = rng.integers(p, size=(2, len(replicates)))
    t = stdtrit(n - 2.0, tails[replicates] * (1 - rng.random(len(replicates))))
    scales = np.sqrt(variances[replicates, rows] * variances[replicates, columns])
    values = np.sign(rows - columns) * scales * t / np.sqrt(n - 2 + t**2)
    strays: dict[int, Strays] = {}
    for each in np.flatnonzero((np.abs(values) >= threshold) & (rows // width != columns // width)):
        strays.setdefault(replicates[each], []).append((rows[each], columns[each], values[each]))
    return strays


def _linked_norm(errors: Floats, strays: Strays) -> float:
    """Return the spectral norm of the blocks that the strays link, with the strays."""
    width = errors.shape[-1]
    blocks = sorted({index // width for stray in strays for index in stray[:2]})
    starts = {block: place * width for place, block in enumerate(blocks)}
    matrix = np.zeros((len(blocks) * width,) * 2)
    for block, start in starts.items():
        matrix[start : start + width, start : start + width] = errors[block]
    for *indices, value in strays:
        i, j = (starts[int(index) // width] + int(index) % width for index in indices)
        matrix[i, j] = matrix[j, i] = value
    return float(np.abs(np.linalg.eigvalsh(matrix)).max())


class _LazyWishart:
    """S under the identity, drawn only as far as the vectors that it multiplies need.

    The law of S is the same in every basis, so Bartlett's factor can be taken in the basis of those
    vectors, in their order. A vector in the span of the first m meets only its first m columns.
    """

    def __init__(self, rng: Generator, p: int, n: int) -> None:
        self.rng, self.p, self.n, self.size = rng, p, n, 0
        self.basis, self.factor = np.empty((2, min(p, n - 1), p))

    def times(self, vector: Floats) -> Floats:
        if self.size < len(self.basis):
            new = self._outside(self._outside(vector))
            length = math.sqrt(new @ new)
            if length > 1e-12 * math.sqrt(vector @ vector):
                self._extend(new / length)
        factor = self.factor[: self.size]
        return (factor @ vector) @ factor / self.n

    def _outside(self, vector: Floats) -> Floats:
        basis = self.basis[: self.size]
        return vector - (basis @ vector) @ basis

    def _extend(self, direction: Floats) -> None:
        self.basis[self.size] = direction
        self.size += 1
        pivot = math.sqrt(self.rng.chisquare(self.n - self.size))
        noise = self._outside(self.rng.standard_normal(self.p))
        self.factor[self.size - 1] = pivot * direction + noise


@shortcut(model=gaussian_sample, estimator=sample_covariance, loss=squared_spectral_error)
def lazy_wishart(theta: Any, *, n: int) -> Sampler:
    """Draw only the products with S that a Lanczos iteration for the loss asks for.

    They are exact in distribution. Stopping the iteration moves the risk by under 0.1%.
    """
    with stepping_aside():
        times_root, n = root_of(theta), whole("n", n, 1)
    p = np.shape(theta)[0]
    if p <= 64 or n < 2:
        raise NotApplicable("it needs n >= 2, and pays only for p > 64")

    def draw_one(rng: Generator) -> float:
        wishart = _LazyWishart(rng, p, n)

        def times_error(vector: Floats) -> Floats:
            vector = times_root(vector.copy())
            return times_root(wishart.times(vector) - vector)

        start = rng.standard_normal(p)
        return largest_eigenvalue(lambda v: times_error(times_error(v)), start, 5e-4)

    return Sampler(lambda rng, size: np.array([draw_one(rng) for _ in range(size)]), 200 * p)


@shortcut(model=gaussian_sample, estimator=(threshold_covariance, sample_covariance))
def whole_wishart(theta: Any, *, n: int, threshold: float = 0.0) -> Sampler:
    """Draw S from Bartlett's factor, at a cost that is free of n. Exact in distribution."""
    with stepping_aside():
        times_root, n = root_of(theta), whole("n", n, 1)
        number("threshold", threshold, 0, math.inf)
    p = np.shape(theta)[0]
    if n <= p:
        raise NotApplicable("with n <= p, the data are no larger than the factor")

    def draw(rng: Generator, size: int) -> Floats:
        side_by_side = _bartlett(rng, size, p, n).swapaxes(0, 1).reshape(p, -1)
        factors = times_root(np.ascontiguousarray(side_by_side)).reshape(p, size, p).swapaxes(0, 1)
        return keep_large(factors @ factors.mT, threshold)

    return Sampler(draw, numbers=p**2)
