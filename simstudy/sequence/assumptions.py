"""What each estimator's exact risk and shortcut both need to know of theta and the tuning.

These check their input as the model, the estimator and the loss do, and step aside where one of
those would refuse it.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simstudy._core.declare import AnyFunction, NotApplicable
from simstudy._numerics.applicability import stepping_aside
from simstudy._numerics.arrays import Floats, Indices
from simstudy._numerics.parameters import flag, number, require_positive
from simstudy.losses import squared_error
from simstudy.sequence.estimators import checked_weights, require_cutoff
from simstudy.sequence.functionals import hermite_degree
from simstudy.sequence.losses import squared_distance
from simstudy.sequence.models import data_length
from simstudy.sequence.vectors import Runs, as_runs, resized
from simstudy.sequence.weights import stein_blocks

Length = float | None

VECTOR_LOSSES = (squared_error, squared_distance)


class Setting(NamedTuple):
    truth: Runs
    seen: Runs  # The mean of the data: the truth, cut or continued to the data's length.
    sigma: float

    @property
    def unseen(self) -> float:
        """The sum of theta_i^2 past the end of the data."""
        return self.truth.sum_of_squares(after=self.seen.length)

    @stepping_aside()
    def dropped(self, cutoff: int) -> float:
        """Return the sum of theta_i^2 past the cutoff."""
        require_cutoff(cutoff, self.seen.length)
        return self.truth.sum_of_squares(after=cutoff)

    @stepping_aside()
    def weighted(self, weights: ArrayLike) -> tuple[Floats, Floats, float]:
        """Return the weights, the bias at each, and the sum of theta_i^2 past their end."""
        weights = checked_weights(weights, self.seen.length)
        bias = (1 - weights) * resized(self.truth, len(weights))
        return weights, bias, self.dropped(len(weights))

    @stepping_aside()
    def blocks(self) -> tuple[Indices, Floats]:
        """Return the size of each James-Stein block, and its squared norm in units of sigma."""
        squares = (np.asarray(self.seen) / self.sigma) ** 2
        starts, sizes = stein_blocks(len(squares), self.sigma)
        return sizes, np.add.reduceat(squares, starts)

    @stepping_aside()
    def level(self, threshold: float) -> float:
        """Return the threshold in units of sigma."""
        return number("threshold", threshold, 0, math.inf) / self.sigma

    @stepping_aside()
    def averaged(self, cutoff: int | None) -> tuple[float, float]:
        """Return how many coordinates `mean` averages, and the mean of theta over them."""
        count = self.seen.length if cutoff is None else cutoff
        require_cutoff(count, self.seen.length, least=1)
        return count, self.seen.head(count).sum() / count

    @stepping_aside()
    def squared(self, cutoff: int | None, corrected: bool) -> tuple[float, float, float]:
        """Return how many squares are summed, the divisor, and the sum of their theta_i^2."""
        flag("corrected", corrected)
        length = self.seen.length
        count, divisor = (length, length) if cutoff is None else (cutoff, 1)
        require_cutoff(count, length)
        return count, divisor, self.seen.head(count).sum_of_squares()

    @stepping_aside()
    def degree(self, K: int | None, B: float) -> int:
        """Return the K that `hermite` uses."""
        return hermite_degree(K, self.seen.length, self.sigma, B)


@stepping_aside()
def observed(
    theta: Any, sigma: float, coordinates: Length, loss: AnyFunction | None = None
) -> Setting:
    require_positive(sigma=sigma)
    truth = as_runs(theta)
    seen = truth.head(data_length(truth, coordinates))
    if loss is squared_error and seen is not truth:
        raise NotApplicable("squared_error needs data as long as theta")
    return Setting(truth, seen, sigma)
