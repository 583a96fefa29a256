"""Restricted eigenvalues: how far a design stretches and shrinks sparse vectors."""

import math
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simstudy._numerics.arrays import Floats, real_matrix
from simstudy._numerics.parameters import number, share, whole
from simstudy.highdim.regression_models import correlated_design
from simstudy.highdim.subsets import DEFAULT_BUDGET, TooLarge


class RestrictedEigenvalues(NamedTuple):
    """The least and the greatest ||x v|| / (sqrt(n) ||v||) over sparse v."""

    least: float
    greatest: float


def restricted_eigenvalues(
    x: ArrayLike, *, sparsity: int, budget: float = DEFAULT_BUDGET
) -> RestrictedEigenvalues:
    """The exact range of ||x v|| / (sqrt(n) ||v||) over v with at most `sparsity` nonzero entries.

    The bounds for s-sparse regression use sparsity 2s. It tries every support, and raises
    `TooLarge` at once if that takes more than `budget` steps, by default about a second. Values
    under 1e-7 of the greatest are lost in rounding.

    >>> restricted_eigenvalues(np.diag([2.0, 4.0, 6.0, 8.0]), sparsity=2)
    RestrictedEigenvalues(least=1.0, greatest=4.0)
    """
    columns, scale, size = _prepared(x, sparsity)
    p, n = columns.shape
    number("budget", budget, 1, math.inf)
    if size == 1:
        return _from_eigenvalues(np.einsum("ij,ij->i", columns, columns), scale)
    if math.comb(p, size) * (1000 + 10 * size**3) > budget - n * p**2 / 100:
        raise TooLarge(
            f"restricted_eigenvalues cannot try every {size} of {p} columns within its budget of "
            f"{budget:.3g} steps; use highdim.greedy_restricted_eigenvalues, or raise `budget`"
        )
    gram, supports, extremes = columns @ columns.T, combinations(range(p), size), []
    while len(some := np.array(list(islice(supports, 1 + 2**18 // size**2)))):
        eigenvalues = np.linalg.eigvalsh(gram[some[:, :, None], some[:, None, :]])
        extremes += [eigenvalues.min(), eigenvalues.max()]
    return _from_eigenvalues(np.array(extremes), scale)


def greedy_restricted_eigenvalues(
    x: ArrayLike, *, sparsity: int, starts: int = 32
) -> RestrictedEigenvalues:
    """Values that sparse vectors attain, found greedily; the exact range contains this one.

    Each end grows a support from each of the `starts` shortest or longest columns, adding the
    column that best extends the extreme vector so far. A step costs O(n p).
    """
    starts = whole("starts", starts, 1)
    columns, scale, size = _prepared(x, sparsity)
    squares = np.einsum("ij,ij->i", columns, columns)
    extremes = []
    for sign in (-1, 1):
        supports = np.argsort(-sign * squares)[:starts, None]
        while True:
            chosen = columns[supports]
            values, vectors = np.linalg.eigh(sign * chosen @ chosen.mT)
            if supports.shape[1] == size:
                break
            links = np.einsum("ki,kin->kn", vectors[:, :, -1], chosen) @ columns.T
            # The larger eigenvalue in the plane of that vector and each column, less a constant.
            gaps = (sign * squares - values[:, -1:]) / 2
            scores = gaps + np.hypot(gaps, links)
            np.put_along_axis(scores, supports, -np.inf, axis=1)
            supports = np.column_stack([supports, scores.argmax(axis=1)])
        extremes.append(sign * values[:, -1].max())
    return _from_eigenvalues(np.array(extremes), scale)


def restricted_spread(*, n: int, p: int, sparsity: int, designs: int = 8) -> float:
    """Half the range of `greedy_restricted_eigenvalues` on a standard normal design.

    It is the mean over a few designs, the same ones at every call, so that it can be a curve.
    """
    n, p, designs = whole("n", n, 1), whole("p", p, 1), whole("designs", designs, 1)
    rng = np.random.default_rng([n, p])
    ends = [
        greedy_restricted_eigenvalues(correlated_design(rng, n=n, p=p), sparsity=sparsity)
        for _ in range(designs)
    ]
    return float(np.diff(ends).mean() / 2)


def restricted_deviation(*, n: int, p: int, sparsity: int, confidence: float = 0.99) -> float:
    """The d for which a standard normal design has its restricted eigenvalues within 1 +- d.

    d = sqrt(m / n) + sqrt(2 log(2 C(p, m) / (1 - confidence)) / n), with m the sparsity: Gaussian
    concentration of the extreme singular values, and a union bound over the supports.
    """
    n, p = whole("n", n, 1), whole("p", p, 1)
    sparsity = whole("sparsity", sparsity, 1, p)
    confidence = share("confidence", confidence)
    log_events = math.log(2 * math.comb(p, sparsity)) - math.log1p(-confidence)
    return math.sqrt(sparsity / n) + math.sqrt(2 * log_events / n)


def _prepared(x: ArrayLike, sparsity: int) -> tuple[Floats, float, int]:
    """Return the columns of x as rows of a safe size, the factor to undo that, and the sparsity."""
    sparsity = whole("sparsity", sparsity, 1)
    x = real_matrix(x, "x")
    largest = np.abs(x).max()
    if not np.isfinite(largest):
        raise ValueError("x holds a NaN or an infinity")
    scale = float(largest) or 1.0
    columns = np.divide(x.T, scale, order="C")
    return columns, scale / math.sqrt(len(x)), min(sparsity, len(columns))


def _from_eigenvalues(eigenvalues: Floats, scale: float) -> RestrictedEigenvalues:
    ends = scale * np.sqrt(np.maximum([eigenvalues.min(), eigenvalues.max()], 0))
    return RestrictedEigenvalues(*ends.tolist())
