"""Fano's method: a lower bound from many separated hypotheses, and packings that supply them."""

import math

import numpy as np
from numpy.typing import NDArray

from simstudy._numerics.parameters import numbers, whole
from simstudy.bounds._numbers import LOG_2, Real

_MAX_COUNT_LENGTH = 100_000
_MAX_PACKING_LENGTH = 1024
_MAX_PACKING_SIZE = 4096
_MAX_PACKING_ENTRIES = 2**18


def fano_error(information: Real, log_count: Real) -> Real:
    """Bound the mean error probability of any test by (1 - (information + log 2) / log_count)_+.

    `log_count` is the log of the number of equally likely hypotheses P_j. `information` bounds the
    mutual information between j and the sample: mean_j KL(P_j || Q) does so for any law Q.
    """
    cost = numbers("information", information, 0, math.inf) + LOG_2
    log_count = numbers("log_count", log_count)
    return np.maximum(0, log_count - cost) / np.maximum(log_count, LOG_2)


def fano_bound(separation: Real, information: Real, log_count: Real, *, power: float = 2) -> Real:
    """Bound the risk of distance^power, in any metric, by (separation / 2)^power * `fano_error`.

    Any two of the targets are at least `separation` apart.
    """
    radius = numbers("separation", separation) / 2
    return radius ** numbers("power", power) * fano_error(information, log_count)


def varshamov_gilbert_count(length: int, distance: int) -> int:
    """Return how many sign vectors surely exist of which any two differ in >= `distance` places.

    The count is ceil(2^length / sum_{j < distance} binom(length, j)), as an exact integer. Take its
    logarithm with math.log, which accepts integers of any size. `length` is at most 100,000.

    >>> varshamov_gilbert_count(16, 4)
    95
    """
    length = whole("length", length, 1, _MAX_COUNT_LENGTH)
    ball, shell = 0, 1
    for j in range(whole("distance", distance, 1, length)):
        ball += shell
        shell = shell * (length - j) // (j + 1)
    return -(-(1 << length) // ball)


def varshamov_gilbert_packing(
    length: int, distance: int, *, size: int | None = None
) -> NDArray[np.int64]:
    """Return rows of +-1 of which any two differ in at least `distance` places.

    There are `varshamov_gilbert_count` rows, or the first `size` of them. The limits are a length
    of 1024, 4096 rows and 2^18 entries.

    >>> varshamov_gilbert_packing(3, 3).tolist()
    [[1, 1, 1], [-1, -1, -1]]
    """
    length = whole("length", length, 1, _MAX_PACKING_LENGTH)
    count, distance = varshamov_gilbert_count(length, distance), int(distance)
    size = count if size is None else whole("size", size, 1, count)
    most = min(_MAX_PACKING_SIZE, _MAX_PACKING_ENTRIES // length)
    if size > most:
        raise ValueError(
            f"a packing of length {length} is limited to {most} rows. Pass a smaller size, or use "
            "varshamov_gilbert_count, which is all that Fano's bound needs."
        )
    # A random row is too near to fewer than one earlier row on average. Choosing each sign so that
    # this conditional mean does not rise ends at a row that is too near to none.
    # stakes[m, h] counts the ways in which m later signs leave a row that now differs in h places
    # exactly one place short. The integers are exact, since the margin can be 2^-length.
    stakes = np.zeros((length, distance), dtype=object)
    stakes[:, -1] = 1
    for m in range(1, length):
        stakes[m, :-1] = stakes[m - 1, :-1] + stakes[m - 1, 1:]
    columns = np.ones((length, size), dtype=np.int64)
    for row in range(1, size):
        differences = np.zeros(row, dtype=np.int64)
        for column, stake in zip(columns, stakes[::-1], strict=True):
            votes = np.bincount(differences, column[:row], distance)[:distance].astype(np.int64)
            column[row] = -1 if stake @ votes > 0 else 1
            differences += column[:row] != column[row]
    return columns.T
