"""The usual smoothing kernels: symmetric probability densities on the line.

A bandwidth h scales a kernel as K(u / h) / h. So h is the half-width of a kernel with bounded
support, and the standard deviation of the Gaussian.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, pi, sqrt
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from simstudy._numerics.arrays import Floats
from simstudy._numerics.parameters import one_of

KernelName = Literal[
    "epanechnikov",
    "uniform",
    "triangular",
    "biweight",
    "triweight",
    "tricube",
    "cosine",
    "gaussian",
]


@dataclass(frozen=True)
class Kernel:
    """K(u) = profile(|u|) for |u| <= support, and 0 beyond.

    Where the profile is a polynomial, `coefficients` holds those of |u|^0, |u|^1, and so on.

    >>> KERNELS["epanechnikov"]([-0.5, 0.0, 2.0]).tolist()
    [0.5625, 0.75, 0.0]
    """

    profile: Callable[[Floats], Floats]
    support: float = 1.0
    coefficients: tuple[float, ...] | None = None

    def __call__(self, u: ArrayLike) -> Floats:
        distance = np.abs(np.asarray(u, dtype=float))
        return self.profile(np.minimum(distance, self.support)) * (distance <= self.support)


def _beta_kernel(height: float, inner: int, outer: int) -> Kernel:
    """Return height (1 - |u|^inner)^outer, whose factored form is never negative by rounding."""
    coefficients = np.zeros(inner * outer + 1)
    coefficients[::inner] = height * np.poly(np.ones(outer))
    return Kernel(lambda u: height * (1 - u**inner) ** outer, 1.0, tuple(coefficients.tolist()))


KERNELS: dict[str, Kernel] = {
    "epanechnikov": _beta_kernel(3 / 4, 2, 1),
    "uniform": _beta_kernel(1 / 2, 1, 0),
    "triangular": _beta_kernel(1, 1, 1),
    "biweight": _beta_kernel(15 / 16, 2, 2),
    "triweight": _beta_kernel(35 / 32, 2, 3),
    "tricube": _beta_kernel(70 / 81, 3, 3),
    "cosine": Kernel(lambda u: pi / 4 * np.sin(pi / 2 * (1 - u))),
    "gaussian": Kernel(lambda u: np.exp(-(u**2) / 2) / sqrt(2 * pi), support=inf),
}


def kernel_named(name: str) -> Kernel:
    """Return the kernel of this name, or say which names there are."""
    return KERNELS[one_of("kernel", name, KERNELS)]
