"""The kernel density estimator, on the line and on the circle."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from simstudy._numerics.arrays import Floats, finite_points
from simstudy._numerics.kernels import KernelName
from simstudy._numerics.parameters import flag, positive
from simstudy.density.functions import FourierSeries
from simstudy.density.higher_order import HigherOrderKernel, kernel_of_order
from simstudy.density.kernel_sums import gaussian_log_sums, kernel_sums
from simstudy.density.observations import observations
from simstudy.density.spectrum import gaussian_weights, sample_coefficients

MAX_PERIODIC_BANDWIDTH = 10
_FAINT = 1e-4  # The grid gives a smaller sum of kernels to too few digits for its logarithm.


@dataclass(frozen=True, eq=False)
class KernelEstimate:
    """What `kde` returns. Call it with points of any shape. It keeps the data without a copy."""

    data: Floats
    span: tuple[float, float]
    h: float
    kernel: HigherOrderKernel
    periodic: bool

    def __call__(self, points: ArrayLike) -> Floats:
        x = finite_points(points)
        if self.periodic:
            turns = math.ceil(self.kernel.reach * self.h)
            x = np.add.outer(np.arange(-turns, turns + 1), x - np.floor(x))
        sums = kernel_sums(self.data, self.span, x.ravel(), self.h, self.kernel).reshape(x.shape)
        values = (sums.sum(axis=0) if self.periodic else sums) / (self.data.size * self.h)
        # Rounding must not turn a true density negative.
        return np.maximum(values, 0) if self.kernel.pairs == 1 else values

    def logpdf(self, points: ArrayLike) -> Floats:
        """Return the logarithm, which for the Gaussian kernel is finite far from the data too."""
        x, scale = finite_points(points), self.data.size * self.h
        values = np.maximum(self(x.ravel()), 0)
        with np.errstate(divide="ignore"):
            logs = np.log(values)
        far = values * scale < _FAINT
        if self.kernel.is_gaussian and self.kernel.pairs == 1 and far.any():
            data, at = np.sort(self.data), x.ravel()[far]
            if self.periodic:
                data, at = np.concatenate([data - 1, data, data + 1]), at % 1
            logs[far] = gaussian_log_sums(data, at, self.h) - math.log(scale)
        return logs.reshape(x.shape)

    @property
    def has_series(self) -> bool:
        """Whether `fourier_series` applies: to a Gaussian kernel on the circle."""
        return self.periodic and self.kernel.is_gaussian

    def fourier_series(self) -> FourierSeries:
        """Return the same estimate by its Fourier coefficients W_j z_j."""
        if not self.has_series:
            raise ValueError("only a Gaussian kernel on the circle has a short Fourier series")
        order = 2 * self.kernel.pairs
        return FourierSeries(
            gaussian_weights(self.h, order) * sample_coefficients(self.data, self.h, order)
        )


def kde(
    data: ArrayLike,
    *,
    h: float,
    kernel: KernelName = "gaussian",
    order: int = 2,
    periodic: bool = False,
) -> KernelEstimate:
    """The kernel density estimate, with a kernel of any order (Rosenblatt, 1956; Parzen, 1962).

        f(x) = mean_i K((x - X_i) / h) / h

    h is the standard deviation of the Gaussian and the half-width of the other kernels. The
    moments 1..order-1 of K vanish. Above order 2 the estimate can be negative, and is not clipped.
    With `periodic`, the data lie on the circle [0, 1) and K is wrapped around it.

    Gaussian kernels are evaluated to 1e-5 of K(0) / h, and the others to rounding. For a
    likelihood use `.logpdf(points)`, which keeps its digits far from the data.

    >>> kde([0.0, 1.0], h=2, kernel="epanechnikov")([0.0, 5.0]).round(9).tolist()
    [0.328125, 0.0]
    """
    x, low, high = observations(data, unit=periodic)
    h = checked_bandwidth(h, periodic)
    return KernelEstimate(x, (low, high), h, kernel_of_order(kernel, order), periodic)


def checked_bandwidth(h: float, periodic: bool) -> float:
    """Return h as a float, if it is a bandwidth for the line or for the circle."""
    h = positive("h", h)
    if flag("periodic", periodic) and h > MAX_PERIODIC_BANDWIDTH:
        raise ValueError(f"the circle has length 1, so h is at most 10 there, got {h}")
    return h
