"""The free constants of a rate that is a sum of terms."""

from __future__ import annotations

import numpy as np

from simstudy._analysis.series import FittedSeries
from simstudy._analysis.slopes import Array

SEEN = 0.05  # The share of the sum that a term must reach somewhere, to count as present.
LEANED_ON = 0.25  # The share from which an upper bound rests on its leading term.
_MISFIT = 0.03  # What lower-order terms add to each relative error. It evens out the weights.


def terms_of(series: FittedSeries) -> Array:
    """Return a row for each point, and a column for each term."""
    return np.array([list(point.theory.terms.values()) for point in series.points])


def constants(series: FittedSeries) -> Array:
    """Return the non-negative constants with which the terms come nearest to the risks."""
    from scipy.optimize import nnls

    terms, weights, scale = terms_of(series), 1 / np.hypot(series.errors, _MISFIT), series.risks
    for _ in range(3):  # Errors relative to the measured risks alone would favour the low ones.
        design = terms / scale[:, None] * weights[:, None]
        sizes = design.max(axis=0)
        found = nnls(design / sizes, series.risks / scale * weights)[0] / sizes
        scale = np.sqrt(series.risks * (terms @ found))
    return found


def leaders(series: FittedSeries) -> Array:
    """Return a row for each term, with 1 for each axis along which no other outgrows it."""
    growth = (
        np.array([series.design.slopes(term) for term in terms_of(series).T]) * series.direction
    )
    return (growth > growth.max(axis=0) - 1e-9).astype(float)
