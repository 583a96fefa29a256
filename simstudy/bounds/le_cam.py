"""Le Cam's method: a lower bound on the minimax risk from two hypotheses.

Either hypothesis may be a mixture over the class. `separation` is then the least distance between
a target of one and a target of the other. Divergences are those of the whole sample.
"""

import math

import numpy as np

from simstudy._numerics.parameters import numbers
from simstudy.bounds._numbers import Real, times
from simstudy.bounds.divergences import tv_from_chi2
from simstudy.bounds.gaussian import gaussian_sign_risk


def le_cam_tv(separation: Real, tv: Real, *, power: float = 2) -> Real:
    """Bound the risk of distance^power, in any metric, by (separation / 2)^power (1 - tv).

    `power` is at least 1: 2 for squared error and 1 for absolute error. `tv` may be an upper bound.

    >>> float(le_cam_tv(1.0, 0.5))
    0.125
    """
    radius = numbers("separation", separation) / 2
    return times(radius ** numbers("power", power, 1), 1 - numbers("tv", tv, 0, 1))


def le_cam_affinity(separation: Real, log_affinity: Real) -> Real:
    """Bound the squared error by (separation / 2)^2 affinity^2.

    The Bayes risk is at least (separation^2 / 2) int p q / (p + q), and by Cauchy-Schwarz that
    integral is at least affinity^2 / 2.
    """
    affinity = np.exp(numbers("log_affinity", log_affinity, -math.inf, 0))
    return (numbers("separation", separation) / 2 * affinity) ** 2


def le_cam_gaussian(separation: Real, shift: Real) -> Real:
    """Bound the squared error by (separation / 2)^2 r(shift^2 / 4), the exact Bayes risk.

    The two laws are Gaussian and `shift` standard deviations apart, as in `gaussian_shift`. The
    function r is `gaussian_sign_risk`. A random design may use the mean of shift^2.
    """
    half = numbers("shift", shift, 0, math.inf) / 2
    return (numbers("separation", separation) / 2) ** 2 * gaussian_sign_risk(times(half, half))


def le_cam_chi2_squared(separation: Real, log1p_chi2: Real, *, null_sd: Real = 0.0) -> Real:
    """Bound the squared error by (separation - null_sd sqrt(chi2))_+^2 / (1 + sqrt(1 + chi2))^2.

    chi2 is that of the alternative from the null, and the null has a single target. If both are
    priors with random real targets, `separation` is the distance between the targets' means and
    `null_sd` bounds the target's standard deviation under the null (Cai and Low, 2011).

    >>> float(le_cam_chi2_squared(1.0, 0.0))
    0.25
    """
    log1p_chi2 = numbers("log1p_chi2", log1p_chi2, 0, math.inf)
    # Above and below are divided by sqrt(1 + chi2), which may overflow.
    shrink = np.exp(-log1p_chi2 / 2)
    spread = numbers("null_sd", null_sd) * np.sqrt(-np.expm1(-log1p_chi2))
    return (np.maximum(0, numbers("separation", separation) * shrink - spread) / (1 + shrink)) ** 2


def le_cam_chi2_absolute(separation: Real, log1p_chi2: Real) -> Real:
    """Bound the absolute error by (separation / 2) (1 - sqrt(chi2) / 2)_+."""
    return le_cam_tv(separation, tv_from_chi2(log1p_chi2), power=1)
