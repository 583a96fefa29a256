"""Differences and ratios of two estimators' risks."""

from __future__ import annotations

import math

from simstudy._core.findings import Estimate


def compare(
    first: Estimate, second: Estimate, paired: Estimate | None
) -> tuple[float, float, float, float]:
    """Return first - second and first / second, each with its standard error.

    `paired` is the mean difference of the losses, if both came from the same data sets. Its error
    gives the covariance that the ratio needs too.
    """
    difference_se = paired.se if paired else math.hypot(first.se, second.se)
    if not second.value:
        return first.value, difference_se, math.nan, math.nan
    ratio = first.value / second.value
    a, b, d = (se / second.value for se in (first.se, second.se, difference_se))
    variance = a * a + ratio * ratio * b * b - ratio * (a * a + b * b - d * d)
    return first.value - second.value, difference_se, ratio, math.sqrt(max(variance, 0))
