"""Assouad's lemma: a lower bound on the minimax squared error from a cube of hypotheses.

The targets are f_0 + sum_j w_j g_j, over all choices of the signs w_j. There are `signs` orthogonal
g_j, each of squared norm `energy`, and the loss is the squared norm of the error. Each sign is a
two-point problem. Neighbours are two laws of the whole sample that differ in one sign. For unequal
g_j, pass signs=1 and arrays, and add up the result.
"""

import numpy as np

from simstudy._numerics.parameters import numbers
from simstudy.bounds._numbers import Real
from simstudy.bounds.gaussian import gaussian_sign_risk
from simstudy.bounds.le_cam import le_cam_affinity, le_cam_tv


def assouad_tv(signs: Real, energy: Real, tv: Real) -> Real:
    """Return signs * energy * (1 - tv), where `tv` bounds the TV between any two neighbours."""
    return le_cam_tv(_diameter(signs, energy), tv)


def assouad_affinity(signs: Real, energy: Real, log_affinity: Real) -> Real:
    """Return signs * energy * affinity^2, given the least affinity between two neighbours.

    For n independent draws, `log_affinity` is n times that of one draw.
    """
    return le_cam_affinity(_diameter(signs, energy), log_affinity)


def assouad_gaussian(signs: Real, energy: Real, t: Real) -> Real:
    """Return signs * energy * r(t), the exact Bayes risk when sign j is seen as sqrt(t) w_j + Z_j.

    The Z_j are independent N(0, 1), and r is `gaussian_sign_risk`. In white noise of variance
    1 / n, t = n * energy. The same t gives a bound for disjoint bumps on a uniform random design.
    """
    return _total_energy(signs, energy) * gaussian_sign_risk(t)


def _total_energy(signs: Real, energy: Real) -> Real:
    return numbers("signs", signs) * numbers("energy", energy)


def _diameter(signs: Real, energy: Real) -> Real:
    return 2 * np.sqrt(_total_energy(signs, energy))
