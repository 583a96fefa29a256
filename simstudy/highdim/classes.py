"""The sparse parameter classes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from simstudy._numerics.arrays import is_symmetric
from simstudy._numerics.parameters import number, whole

# Lets a theta on the boundary pass in spite of rounding.
_SLACK = 1 + 1e-12


@dataclass(frozen=True)
class SparseVectors:
    """The vectors with at most s nonzero entries and a Euclidean norm of at most `radius`.

    >>> SparseVectors(1).contains([0.0, 0.5]), SparseVectors(1).contains([0.1, 0.5])
    (True, False)
    """

    s: int
    radius: float = 1.0

    def __post_init__(self) -> None:
        whole("s", self.s, 0)
        number("radius", self.radius, 0, math.inf)

    def contains(self, theta: Any) -> bool:
        theta = np.asarray(theta)
        return bool(
            theta.ndim == 1
            and np.count_nonzero(theta) <= self.s
            and np.linalg.norm(theta) <= self.radius * _SLACK
        )


@dataclass(frozen=True)
class SparseCovariances:
    """The positive definite matrices with at most k nonzero entries off the diagonal of each row.

    Their diagonal is at most `variance`, and their eigenvalues are at most `eigenvalue`.

    >>> SparseCovariances(1).contains([[1, 0.5], [0.5, 1]])
    True
    """

    k: int
    variance: float = 1.0
    eigenvalue: float = 2.0

    def __post_init__(self) -> None:
        whole("k", self.k, 0)
        number("variance", self.variance, 0, math.inf)
        number("eigenvalue", self.eigenvalue, 0, math.inf)

    def contains(self, theta: Any) -> bool:
        matrix = np.asarray(theta)
        if matrix.ndim != 2 or not is_symmetric(matrix):
            return False
        eigenvalues = np.linalg.eigvalsh(matrix)
        return bool(
            np.count_nonzero(matrix, axis=1).max() <= self.k + 1
            and matrix.diagonal().max() <= self.variance * _SLACK
            and eigenvalues[0] > 0
            and eigenvalues[-1] <= self.eigenvalue * _SLACK
        )
