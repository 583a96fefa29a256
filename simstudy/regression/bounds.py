"""Lower bounds on the minimax risk over a Hölder class, and Le Cam's distance to white noise.

They assume normal noise, and the design i / n or the uniform one. Only L / sigma matters, apart
from a factor sigma^2 in a risk.
"""

from __future__ import annotations

from math import ceil, log, sqrt
from typing import Any

import numpy as np

from simstudy import bounds
from simstudy._numerics.arrays import Floats
from simstudy._numerics.parameters import number, positive, whole
from simstudy._numerics.quadrature import midpoints
from simstudy.regression.functions import Bump
from simstudy.regression.holder import Holder, geometric_integers
from simstudy.regression.models import within_memory

_MOLLIFIER = Bump()
# The integral of g^2. The midpoint rule is exact to rounding for a function this smooth.
_ENERGY = 2 * float(np.mean(_MOLLIFIER(midpoints(512)) ** 2))
# Near the t that maximises t r(t): a bump with more energy than this / n is too easy to detect.
_HARDEST_SIGNAL = 1.5
# A sum over this many design points of a bump equals its integral, to rounding.
_DENSE = 2048
_MAX_FANO_BUMPS = 2048


def pointwise_le_cam(*, n: int, s: float, L: float, x0: float, sigma: float = 1.0) -> float:
    """Le Cam's two points for the squared error at x0 on the design i / n: plus or minus a bump."""
    holder, n = _in_noise_units(s, L, sigma), whole("n", n, 1)
    energy = _ENERGY if 0 < number("x0", x0, 0, 1) < 1 else _ENERGY / 2
    width = (n * energy * holder.bump_height(1.0) ** 2) ** (-1 / (2 * s + 1))
    height = holder.bump_height(width)
    first, last = max(1, ceil(n * (x0 - width))), min(n, int(n * (x0 + width)))
    # Past 2^20 terms a coarser sum gives the same value, to six digits.
    count = min(max(last - first + 1, 0), 2**20)
    x = np.linspace(first, last, count) / n
    seen = np.sum(Bump(x0, width, height)(x) ** 2) * (last - first + 1) / max(count, 1)
    return sigma**2 * float(bounds.le_cam_gaussian(2 * height, 2 * sqrt(seen)))


def global_assouad(
    *, n: float, s: float, L: float, sigma: float = 1.0, points: int | None = None
) -> float:
    """Assouad's bound for the integrated squared error on a uniform design, or in white noise.

    Each of q equal bins holds a bump of free sign, and the best q counts. With `points`, the bound
    is for the mean over that many midpoints.
    """
    q, energy = _hypercubes(_in_noise_units(s, L, sigma), n)
    risks = bounds.assouad_gaussian(q, energy, n * energy)
    best = int(q[risks.argmax()])
    share = 1.0 if points is None else np.mean(_relative_square(best * midpoints(points)))
    return sigma**2 * float(risks.max() * share)


def fixed_design_assouad(*, n: int, s: float, L: float, sigma: float = 1.0) -> float:
    """Assouad's bound for the integrated squared error on the design i / n."""
    q, energies = _hypercubes(_in_noise_units(s, L, sigma), whole("n", n, 1))
    best = bounds.assouad_gaussian(q, energies, n * energies).argmax()
    count, energy = int(q[best]), energies[best]
    if n >= _DENSE * count:
        return global_assouad(n=n, s=s, L=L, sigma=sigma)
    place = count * np.arange(within_memory(n)) / n  # The bumps vanish at 0 and 1 alike.
    signals = count * energy * np.bincount(place.astype(int), _relative_square(place), count)
    return sigma**2 * float(np.sum(bounds.assouad_gaussian(1, energy, signals)))


def global_fano(*, n: float, s: float, L: float, sigma: float = 1.0) -> float:
    """Fano's bound for the integrated squared error on a uniform design, or in white noise.

    The hypotheses are a Varshamov-Gilbert packing of the signs of q bumps. The best q up to 2048
    and the best Hamming distance count.
    """
    holder, best = _in_noise_units(s, L, sigma), 0.0
    for q in geometric_integers(min(ceil(holder.resolution(n)), _MAX_FANO_BUMPS), 1.05):
        distances = np.array(geometric_integers(q // 2 + 1, 1.05))
        log_counts = np.array([log(bounds.varshamov_gilbert_count(q, int(d))) for d in distances])
        energies = np.clip((log_counts - log(2)) / (n * q), 0, _bump_energy(holder, q))
        risks = bounds.fano_bound(
            2 * np.sqrt(distances * energies), n * q * energies / 2, log_counts
        )
        best = max(best, float(risks.max()))
    return sigma**2 * best


def global_le_cam(*, n: float, sigma: float = 1.0) -> float:
    """The most that any two hypotheses prove about the integrated squared error: 0.4795 / n."""
    shift = np.linspace(2, 3, 1001)
    separation = shift * positive("sigma", sigma) / sqrt(positive("n", n))
    return float(bounds.le_cam_gaussian(separation, shift).max())


def le_cam_distance_upper(*, n: float, s: float, L: float, sigma: float = 1.0) -> float:
    """Brown and Low's upper bound on Le Cam's distance between regression and white noise.

    It is the total variation between the white noises of f and of its step function f(i / n).
    """
    return float(bounds.gaussian_shift(_step_shift(n, s, L, sigma)).tv)


def le_cam_distance_lower(*, n: float, s: float, L: float, sigma: float = 1.0) -> float:
    """A lower bound on Le Cam's distance between regression and white noise.

    Regression cannot tell f = +-L dist(x, {0, 1/n, ..., 1})^s apart, so the distance is at least
    half of their total variation in white noise.
    """
    return float(bounds.gaussian_shift(_step_shift(n, s, L, sigma) * 2 ** (1 - s)).tv) / 2


def _step_shift(n: float, s: float, L: float, sigma: float) -> float:
    """Return the supremum over the class of sqrt(n) ||f - step function of f|| / sigma."""
    holder = _in_noise_units(s, L, sigma)
    if s > 1:
        raise ValueError(
            f"Le Cam's distance is bounded here only for s <= 1, not s = {s}: a smoother class "
            "holds lines of any slope"
        )
    return holder.L * positive("n", n) ** (0.5 - s) / sqrt(2 * s + 1)


def _in_noise_units(s: float, L: float, sigma: float) -> Holder:
    return Holder(s, positive("the radius L", L) / positive("sigma", sigma))


def _bump_energy(holder: Holder, q: Any) -> Any:
    return holder.bump_height(1 / (2 * q)) ** 2 * _ENERGY / (2 * q)


def _hypercubes(holder: Holder, n: float) -> tuple[Floats, Floats]:
    """Return the numbers of bumps to try, and the squared norm of one bump for each."""
    q = np.array(geometric_integers(ceil(holder.resolution(n)), 1.002), dtype=float)
    return q, np.minimum(_bump_energy(holder, q), _HARDEST_SIGNAL / n)


def _relative_square(place: Floats) -> Floats:
    """Return the square of a bump that fills each unit interval, divided by its mean."""
    return _MOLLIFIER(2 * (place % 1) - 1) ** 2 / (_ENERGY / 2)
