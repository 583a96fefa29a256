"""The assumptions that the shortcuts and exact risks share."""

from typing import Any

import numpy as np

from simstudy._core.declare import NotApplicable
from simstudy._numerics.applicability import stepping_aside
from simstudy._numerics.arrays import Complexes, Floats
from simstudy.density.functions import (
    SERIES,
    FourierSeries,
    Histogram,
    Wave,
    as_density,
    cell_means,
)
from simstudy.density.kernel_density import checked_bandwidth
from simstudy.density.models import checked_values
from simstudy.density.tree import TreeNet, tree_net


def circle_coefficients(theta: Any, h: float, periodic: bool) -> Complexes:
    """Return the coefficients of theta, if it is a series and the estimator is periodic."""
    if not periodic:
        raise NotApplicable("the estimator is not periodic")
    if not isinstance(theta, SERIES):
        raise NotApplicable("theta is neither a Wave nor a FourierSeries")
    checked_bandwidth(h, periodic)
    closed_form(theta)
    return np.asarray(theta.coefficients, dtype=complex)


def closed_form(theta: Any) -> Wave | FourierSeries | Histogram:
    """Return theta as a density whose integrals are known exactly."""
    density = as_density(theta)
    if not isinstance(density, (*SERIES, Histogram)):
        raise NotApplicable("theta is neither a Wave, a FourierSeries nor a histogram")
    if not isinstance(density, Wave):
        checked_values(density)
    return density


@stepping_aside()
def net_and_masses(theta: Any, depth: int, L: float) -> tuple[TreeNet, Floats]:
    """Return the tree net, and the mass that theta gives each of its cells."""
    net = tree_net(depth, L)
    means = np.maximum(cell_means(closed_form(theta), net.cells), 0)
    return net, means / means.sum()
