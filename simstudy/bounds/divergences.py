"""The four divergences between two laws, and how they pass to independent samples."""

import math
from dataclasses import dataclass

import numpy as np

from simstudy._numerics.parameters import numbers
from simstudy.bounds._numbers import Real, times


@dataclass(frozen=True)
class Divergences:
    """How far a law P, with density p, is from a law Q, with density q. Logarithms are natural.

    tv            int |p - q| / 2, in [0, 1]; only an upper bound on it unless `tv_is_exact`
    kl            KL(P || Q) = int p log(p / q)
    log_affinity  log int sqrt(p q), at most 0
    log1p_chi2    log(1 + chi2(P || Q)) = log int p^2 / q

    The last three add up over independent observations, and stay accurate where the affinity
    would round to 0 or 1 and chi2 would overflow. The fields are numbers, or arrays of pairs.
    """

    tv: Real
    kl: Real
    log_affinity: Real
    log1p_chi2: Real
    tv_is_exact: bool = True

    @property
    def hellinger2(self) -> Real:
        """The squared Hellinger distance int (sqrt(p) - sqrt(q))^2, in [0, 2]."""
        return 2 * np.abs(np.expm1(self.log_affinity))

    @property
    def chi2(self) -> Real:
        """The chi-square divergence int p^2 / q - 1."""
        with np.errstate(over="ignore"):
            return np.expm1(self.log1p_chi2)

    def iid(self, n: Real) -> "Divergences":
        """Return the divergences between n independent draws from P and n from Q.

        `tv` becomes an upper bound, which is what a lower bound on a risk needs.
        """
        n = numbers("n", n)
        if np.any(n % 1 != 0):
            raise ValueError(f"n must be a whole number of draws, got {n[n % 1 != 0][0]}.")
        return with_tv_bound(
            times(n, self.kl),
            times(n, self.log_affinity),
            times(n, self.log1p_chi2),
            tv=n * self.tv,
        )


def product(*parts: Divergences) -> Divergences:
    """Return the divergences between P_1 x P_2 x ... and Q_1 x Q_2 x ..., given each pair's.

    `tv` becomes an upper bound. For many equal parts use `Divergences.iid`.
    """
    return with_tv_bound(
        sum(part.kl for part in parts),
        sum(part.log_affinity for part in parts),
        sum(part.log1p_chi2 for part in parts),
        tv=sum(part.tv for part in parts),
    )


def with_tv_bound(kl: Real, log_affinity: Real, log1p_chi2: Real, tv: Real = 1.0) -> Divergences:
    """Complete the three additive divergences by the least of the known bounds on TV."""
    bounds = np.broadcast_arrays(
        tv, tv_from_kl(kl), tv_from_affinity(log_affinity), tv_from_chi2(log1p_chi2)
    )
    return Divergences(np.min(bounds, axis=0), kl, log_affinity, log1p_chi2, tv_is_exact=False)


def tv_from_kl(kl: Real) -> Real:
    """Bound TV above by min(sqrt(KL / 2), sqrt(1 - exp(-KL))) (Pinsker; Bretagnolle and Huber)."""
    kl = numbers("kl", kl, 0, math.inf)
    return np.sqrt(np.minimum(kl / 2, -np.expm1(-kl)))


def tv_from_affinity(log_affinity: Real) -> Real:
    """Bound TV above by sqrt(1 - affinity^2), which is H sqrt(1 - H^2 / 4) (Le Cam)."""
    log_affinity = numbers("log_affinity", log_affinity, -math.inf, 0)
    return np.sqrt(np.abs(np.expm1(times(2, log_affinity))))


def tv_from_chi2(log1p_chi2: Real) -> Real:
    """Bound TV above by min(1, sqrt(chi2) / 2), given log(1 + chi2)."""
    log1p_chi2 = numbers("log1p_chi2", log1p_chi2, 0, math.inf)
    return np.minimum(1, np.sqrt(np.expm1(np.minimum(log1p_chi2, 2))) / 2)
