"""The Hölder class, and functions in it that are hard to estimate.

Throughout, l = ceil(s) - 1 is the largest integer below s, and alpha = s - l lies in (0, 1].
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from math import atan, ceil, factorial, pi, prod, sin
from typing import Any

import numpy as np

from simstudy._core.declare import Between, worst_over
from simstudy._numerics.parameters import number, positive, whole
from simstudy.regression.functions import Bump, Cusp, Function, Waves, values_of

MAX_SMOOTHNESS = 12
_ROUNDING = 8 * np.finfo(float).eps


@dataclass(frozen=True)
class Holder:
    """The f on [0, 1] with |f^(l)(x) - f^(l)(y)| <= L |x - y|^alpha. It does not bound |f|.

    >>> Holder(s=0.5, L=1).contains(np.sqrt), Holder(s=0.6, L=1).contains(np.sqrt)
    (True, False)
    """

    s: float
    L: float

    def __post_init__(self) -> None:
        number("the smoothness s", positive("the smoothness s", self.s), 0, MAX_SMOOTHNESS)
        positive("the radius L", self.L)

    @property
    def degree(self) -> int:
        return ceil(self.s) - 1

    @property
    def alpha(self) -> float:
        return self.s - self.degree

    def resolution(self, n: float) -> float:
        """Return nu = (n L^2)^(1 / (2 s + 1)), the number of features that n points resolve."""
        return (positive("n", n) * self.L**2) ** (1 / (2 * self.s + 1))

    def amplitude(self, k: float) -> float:
        """Return L / (2^(1 - alpha) (2 pi k)^s), at which a wave of frequency k is in the class."""
        return self.L / (2 ** (1 - self.alpha) * (2 * pi * positive("k", k)) ** self.s)

    def bump_height(self, half_width: Any) -> Any:
        """Return L half_width^s / C_s, at which any signed sum of disjoint bumps is in the class.

        C_s = (2 M_l)^(1 - alpha) M_(l+1)^alpha, where M_j is the largest |g^(j)| of the mollifier.
        """
        low, high = mollifier_peak(self.degree), mollifier_peak(self.degree + 1)
        return self.L * half_width**self.s / ((2 * low) ** (1 - self.alpha) * high**self.alpha)

    def constant(self, theta: Function, *, cells: int = 65_538) -> float:
        """Return the Hölder constant of theta, as far as its values on `cells` equal cells show it.

        An l-th difference quotient is a local mean of f^(l), so it obeys the same inequality. With
        rounding allowed for, the result is a lower bound that closes in as the cells shrink. The
        default is no power of two, on which grid a wave of such a frequency would look constant.
        """
        values = values_of(theta, np.linspace(0, 1, whole("cells", cells, self.degree + 2) + 1))
        noise = _ROUNDING * (np.abs(values).max() + cells * np.abs(np.diff(values)).max())
        largest = 0.0
        for stride in geometric_integers(cells // (self.degree + 1), 2):
            step = stride / cells
            differences = np.diff(values[::stride], self.degree)
            for lag in geometric_integers(len(differences) - 1, 2**0.125):
                change = np.abs(differences[lag:] - differences[:-lag]).max()
                sure = change - 2 ** (self.degree + 1) * noise
                largest = max(largest, sure / (step**self.s * lag**self.alpha))
        return float(largest)

    def contains(self, theta: Function, *, cells: int = 65_538) -> bool:
        """Say whether theta is in the class. A yes holds down to the scale 1 / cells."""
        return self.constant(theta, cells=cells) <= self.L * (1 + 1e-9)


def cusp(*, s: float, L: float, x0: float) -> Cusp:
    """L (|d|^s / D + sum_{j <= l} d^j / j!), d = x - x0: the hard case for the error at x0.

    D makes the Hölder constant exactly L. The polynomial is free in the class, and defeats any fit
    of too low a degree.
    """
    holder = Holder(s, L)
    scale = prod(s - j for j in range(holder.degree))
    if 0 < number("x0", x0, 0, 1) < 1 and holder.degree % 2:
        scale *= 2 ** (1 - holder.alpha)
    return Cusp(x0, s, L / scale, L, holder.degree)


def wave(*, s: float, L: float, k: float) -> Waves:
    """A_k sin(2 pi k x), with A_k = L / (2^(1 - alpha) (2 pi k)^s)."""
    return Waves(((k, -1j * Holder(s, L).amplitude(k)),))


def aliased_wave(*, s: float, L: float, k: float, n: int) -> Waves:
    """(A_k cos(2 pi k x) + A_n cos(2 pi n x)) / 2: the design i / n sees the second as constant."""
    holder, n = Holder(s, L), whole("n", n, 1)
    return Waves(((k, holder.amplitude(k) / 2), (n, holder.amplitude(n) / 2)))


def bump(*, s: float, L: float, x0: float, half_width: float) -> Bump:
    """A smooth bump at x0, as high as the lower bounds make one of this half-width."""
    height = Holder(s, L).bump_height(positive("half_width", half_width))
    return Bump(number("x0", x0), half_width, height)


def frequencies(*, m: int) -> list[int]:
    """The candidate wave numbers for a cut-off m: m + 1, and the powers of two up to 4 m."""
    m = whole("m", m, 1)
    return sorted({m + 1} | {2**j for j in range((4 * m).bit_length())})


def _wave_search(*, s: float, L: float, n: float) -> dict[str, Between]:
    highest = max(2.0, Holder(s, L).resolution(n))
    return {"frequency": Between(1.0, highest, log=True), "phase": Between(0.0, 0.5)}


@worst_over(_wave_search)
def holder_wave(*, s: float, L: float, n: float, frequency: float, phase: float) -> Waves:
    """The worst wave on the boundary of the Hölder class, for an estimator of your own.

    f(x) = a cos(2 pi (frequency x + phase)), with Hölder constant L. The search covers every phase
    up to sign, and frequencies, whole or not, from 1 to (n L^2)^(1 / (2 s + 1)).
    """
    holder, phase = Holder(s, L), number("phase", phase)
    positive("n", n)
    # The constant of cos is the largest 2 sin(v) / (2 v)^alpha, where tan(v) = v / alpha.
    v = pi / 2
    for _ in range(2000):
        v = atan(v / holder.alpha)
    constant = 1.0 if holder.alpha == 1 else 2 * sin(v) / (2 * v) ** holder.alpha
    amplitude = L / (constant * (2 * pi * positive("frequency", frequency)) ** s)
    return Waves(((frequency, amplitude * np.exp(2j * pi * phase)),))


@cache
def mollifier_peak(order: int) -> float:
    """Return the largest size of a derivative of g(u) = exp(1 - 1 / (1 - u^2))."""
    centre, reach = 0.4995, 0.4995
    for _ in range(4):
        u = np.linspace(centre - reach, centre + reach, 2001)
        # The Taylor coefficients of g follow from those of log g, since g' = g (log g)'.
        logs = [-((1 - u) ** (-k - 1) - (-1 - u) ** (-k - 1)) / 2 for k in range(order + 1)]
        taylor = [Bump()(u)]
        for j in range(1, order + 1):
            taylor.append(np.sum([k * logs[k] * taylor[j - k] for k in range(1, j + 1)], 0) / j)
        sizes = np.abs(taylor[order])
        centre, reach = u[sizes.argmax()], reach / 1000
    return factorial(order) * float(sizes.max())


def geometric_integers(last: int, ratio: float) -> list[int]:
    """Return whole numbers from 1 to `last` that grow by about `ratio`."""
    count = ceil(np.log(last) / np.log(ratio))
    return sorted({min(last, round(ratio**j)) for j in range(count + 1)})
