"""Estimators of the integral of a density's square, or of its derivative's square."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from simstudy._numerics.arrays import Complexes, Floats
from simstudy._numerics.fourier import grid_size, wave_numbers
from simstudy._numerics.parameters import share, whole
from simstudy.density.kernel_density import checked_bandwidth
from simstudy.density.observations import observations
from simstudy.density.spectrum import gaussian_weights, sample_coefficients

MAX_DERIVATIVE = 4
# Two points that are this many bandwidths apart add nothing to either estimator.
_REACH = 14


@dataclass(frozen=True)
class QuadraticForm:
    """The weights of both estimators at the frequencies j = 1, 2, ...

    With w_j = (2 pi j)^(2 derivative), alpha_j = 2 w_j W_j and beta_j = w_j W_j^2. `constant` is
    the term of frequency 0. The methods take sample coefficients along the last axis.
    """

    alpha: Floats
    beta: Floats
    constant: float

    def bickel_ritov(self, z1: Complexes, z2: Complexes, n1: int, n2: int) -> Floats:
        """Return the estimate, given the coefficients and sizes of the two parts."""
        estimate = self.constant + _paired(self.alpha, z1, z2)
        for z, size, other in ((z1, n1, n2), (z2, n2, n1)):
            within = (size * _paired(self.beta, z, z) - 2 * self.beta.sum()) / (size - 1)
            estimate = estimate - other / (n1 + n2) * within
        return estimate

    def plug_in(self, z: Complexes) -> Floats:
        """Return the functional of the kernel estimate."""
        return self.constant + _paired(self.beta, z, z)


@lru_cache(maxsize=8)
def quadratic_form(h: float, derivative: int) -> QuadraticForm:
    """Return the weights for a Gaussian kernel of standard deviation h on the circle."""
    kernel = gaussian_weights(h, 2)
    weighted = kernel * (2 * np.pi * wave_numbers(kernel)) ** (2 * checked_derivative(derivative))
    return QuadraticForm(2 * weighted, weighted * kernel, float(derivative == 0))


def bickel_ritov(
    data: ArrayLike, *, h: float, derivative: int = 0, split: float = 0.5, periodic: bool = False
) -> float:
    """The split-sample estimate of the integral of (f^(derivative))^2 (Bickel and Ritov, 1988).

    The first n1 = floor(split n) points are one part and the other n2 the second, so the data
    must come in random order. With K the normal density of standard deviation h, d the derivative
    and L = K * K, the estimate is (-1)^d times

        2 mean K^(2d)(X - X') over pairs from different parts
        - (n2 / n) mean L^(2d)(X - X') over distinct pairs in the first part
        - (n1 / n) mean L^(2d)(X - X') over distinct pairs in the second.

    These weights give each point the same first-order influence, whatever the split. With
    `periodic`, the data lie on the circle [0, 1) and K is wrapped around it.
    """
    x, h, length = _on_circle(data, h, periodic)
    n1, n2 = part_sizes(x.size, split)
    z1, z2 = (sample_coefficients(part, h, 2) for part in (x[:n1], x[n1:]))
    estimate = quadratic_form(h, derivative).bickel_ritov(z1, z2, n1, n2)
    return float(estimate) / length ** (2 * derivative + 1)


def plug_in(data: ArrayLike, *, h: float, derivative: int = 0, periodic: bool = False) -> float:
    """The integral of (g^(derivative))^2, where g is the Gaussian `kde` of bandwidth h."""
    x, h, length = _on_circle(data, h, periodic)
    estimate = quadratic_form(h, derivative).plug_in(sample_coefficients(x, h, 2))
    return float(estimate) / length ** (2 * derivative + 1)


def part_sizes(n: float, split: float) -> tuple[int, int]:
    """Return the sizes of the two parts of a sample."""
    first = math.floor(share("split", split) * n + 1e-9)  # 0.29 * 100 is just under 29.
    if min(first, n - first) < 2:
        raise ValueError(f"each part needs two points, but split = {split} and n = {n}")
    return first, int(n) - first


def checked_derivative(derivative: int) -> int:
    """Return the order of a derivative, if it is one that the estimators resolve."""
    return whole("derivative", derivative, 0, MAX_DERIVATIVE)


def _paired(weights: Floats, z1: Complexes, z2: Complexes) -> Floats:
    """Return sum_j weights_j Re(z1_j conj(z2_j)) over positive and negative j."""
    return (z1.view(float) * z2.view(float)) @ np.repeat(2 * weights, 2)


def _on_circle(data: ArrayLike, h: float, periodic: bool) -> tuple[Floats, float, float]:
    """Return the data and h on the unit circle, and the length that it stands for.

    Data from the line go on a circle so long that its two ends do not interact.
    """
    x, low, high = observations(data, unit=periodic)
    h = checked_bandwidth(h, periodic)
    if periodic:
        return x, h, 1.0
    if high - low > h * x.size:  # Close the wide gaps, lest an outlier demand a huge grid.
        ranks = np.argsort(x)
        closed = np.cumsum(np.minimum(np.diff(x[ranks], prepend=low), _REACH * h))
        x, low, high = np.empty_like(x), 0.0, closed[-1]
        x[ranks] = closed
    bandwidths = grid_size((high - low) / h + _REACH)
    return (x - low) / (bandwidths * h), 1 / bandwidths, bandwidths * h
