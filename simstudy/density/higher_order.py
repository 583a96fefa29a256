"""Kernels of any order, built from the usual ones."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial, chebyshev, laguerre
from numpy.typing import ArrayLike, NDArray

from simstudy._numerics.arrays import Floats
from simstudy._numerics.kernels import Kernel, kernel_named
from simstudy._numerics.parameters import whole
from simstudy._numerics.quadrature import gauss_legendre

MAX_ORDER = 40


@dataclass(frozen=True)
class HigherOrderKernel:
    """P(u) K(u), with the even polynomial P of least degree that cancels moments 1..2 pairs - 1.

    For the Gaussian, P is the Laguerre polynomial L_(pairs-1)^(1/2)(u^2 / 2). With two pairs the
    kernel is (3 - u^2) phi(u) / 2.
    """

    base: Kernel
    pairs: int

    def __call__(self, u: ArrayLike) -> Floats:
        u = np.asarray(u, dtype=float)
        if self.pairs == 1:
            return self.base(u)
        if self.is_gaussian:
            return self.base(u) * laguerre.lagval(u**2 / 2, self._laguerre)
        return self.base(u) * self._factor(u)

    @property
    def is_gaussian(self) -> bool:
        """Whether the base is the Gaussian. All others have support [-1, 1]."""
        return self.base.support == math.inf

    @property
    def reach(self) -> float:
        """The half-width of the support. A Gaussian kernel is under 1e-13 of its peak beyond."""
        return 7 + math.sqrt(self.pairs) if self.is_gaussian else self.base.support

    @cached_property
    def polynomial(self) -> Floats | None:
        """The coefficients of |u|^0, |u|^1, ..., if the kernel is a polynomial on its support."""
        if self.base.coefficients is None:
            return None
        factor = self._factor.convert(kind=Polynomial)
        return np.convolve(np.array(self.base.coefficients), factor.coef.astype(float))

    @cached_property
    def roughness(self) -> float:
        """The integral of the kernel's square."""
        u, weights = _half_line_rule(self.reach, 8)
        return float(weights @ self(u) ** 2)

    def transform(self, w: NDArray[np.floating]) -> Floats:
        """Return the integral of cos(w u) times the kernel, for a vector w.

        For the Gaussian it is exp(-y) sum_(i < pairs) y^i / i!, with y = w^2 / 2.
        """
        if self.is_gaussian:
            y = np.minimum(w**2 / 2, 1e4)
            series = [1 / math.factorial(i) for i in reversed(range(self.pairs))]
            return np.exp(-y) * np.polyval(series, y)
        u, weights = _half_line_rule(self.reach, 2 + int(np.abs(w).max(initial=0) / 32))
        total = np.zeros(len(w))
        for node, weight in zip(u, weights * self(u), strict=True):
            total += weight * np.cos(w * node)
        return total

    @cached_property
    def _laguerre(self) -> list[float]:
        """P for the Gaussian, in the ordinary Laguerre polynomials."""
        return [math.comb(2 * i, i) / 4**i for i in reversed(range(self.pairs))]

    @cached_property
    def _factor(self) -> Chebyshev:
        """P for a bounded support: int P K T = T(0) for each polynomial T of its degree."""
        u, weights = _half_line_rule(1.0, 4)
        degree = 2 * self.pairs - 2
        basis = chebyshev.chebvander(u, degree)[:, ::2]
        gram = (basis.T * weights * self.base(u)) @ basis
        coefficients = np.zeros(degree + 1)
        coefficients[::2] = np.linalg.solve(gram, (-1.0) ** np.arange(self.pairs))
        return Chebyshev(coefficients)


@cache
def kernel_of_order(name: str, order: int) -> HigherOrderKernel:
    """Return the named kernel, corrected so that its moments 1..order-1 vanish.

    Order 2 is the kernel itself. Kernels are symmetric, so an odd order gives the next even one.
    """
    return HigherOrderKernel(kernel_named(name), (whole("order", order, 1, MAX_ORDER) + 1) // 2)


def _half_line_rule(end: float, panels: int) -> tuple[Floats, Floats]:
    """Return nodes in (0, end) and weights that integrate an even function over (-end, end)."""
    u, weights = gauss_legendre(32, panels, end)
    return u, 2 * weights
