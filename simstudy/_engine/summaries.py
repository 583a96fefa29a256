"""From losses to a risk and its standard error. Failed replicates are counted and left out."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from simstudy._core.findings import Estimate
from simstudy._core.study import Summary
from simstudy._engine.work import Losses

MIN_GROUPS = 10


def summarise(chunks: Iterable[Losses], summary: Summary, group: int = 1) -> Estimate:
    if summary.kind in ("mean", "root") and group == 1:
        mean = mean_of(chunks)
    else:
        losses = np.concatenate(list(chunks))
        mean, kept = mean_of([losses]), losses[~np.isnan(losses)]
        if kept.size > 1 and summary.kind == "sd":
            mean = replace(mean, **_standard_deviation(kept))
        elif kept.size > 1 and summary.kind == "quantile":
            mean = replace(mean, largest_share=0.0, **_quantile(kept, summary.level))
        elif kept.size > 1:
            mean = replace(mean, **_grouped_error(losses - mean.value, group))
    return root_of(mean) if summary.kind == "root" else mean


def root_of(mean: Estimate) -> Estimate:
    root = math.sqrt(mean.value) if mean.value >= 0 else math.nan
    return replace(mean, value=root, se=mean.se / (2 * root) if root else mean.se)


def mean_of(chunks: Iterable[Losses]) -> Estimate:
    """Merge the chunks' moments (Chan, Golub and LeVeque 1983), so memory stays flat.

    The error is sd / sqrt(R), or the binomial sqrt(p (1 - p) / R) if every loss is 0 or 1.
    """
    tried = count = 0
    is_binary = True
    mean = spread = absolute = largest = 0.0  # `spread` is the root of the sum of squares.
    for losses in chunks:
        tried += losses.size
        low, high = float(losses.min()), float(losses.max())
        if math.isnan(low):
            if not (losses := losses[~np.isnan(losses)]).size:
                continue
            low, high = float(losses.min()), float(losses.max())
        size, top = losses.size, max(-low, high)
        is_binary = is_binary and {low, high} <= {0, 1} and bool((losses == losses.round()).all())
        # The square of a very large or small loss would leave the range of floats.
        scale = top if top > 1e100 or 0 < top < 1e-100 else 1.0
        scaled = losses / scale if scale != 1.0 else losses
        own = float(scaled.sum()) / size if low < high else low / scale
        deviations = scaled - own
        own_spread = math.sqrt(np.einsum("i,i", deviations, deviations)) * scale
        absolute += (own * size if low >= 0 else float(np.abs(scaled).sum())) * scale
        shift = own * scale - mean
        spread = math.hypot(spread, own_spread, shift * math.sqrt(count * size / (count + size)))
        count += size
        mean += shift * (size / count)
        largest = max(largest, top)
    se = spread / math.sqrt(count * (count if is_binary else count - 1)) if count > 1 else math.nan
    share = largest / absolute if absolute else 0.0
    return Estimate(mean if count else math.nan, se, tried, tried - count, largest_share=share)


def correlation_of(first: Losses, second: Losses, summary: Summary) -> float:
    """Return the correlation of two summaries of paired losses, by their influence functions."""

    def influence(losses: Losses) -> Losses:
        if summary.kind == "quantile":
            return (losses > np.quantile(losses, summary.level)).astype(float)
        return (losses - losses.mean()) ** 2 if summary.kind == "sd" else losses

    a, b = influence(first), influence(second)
    return float(np.corrcoef(a, b)[0, 1]) if np.ptp(a) > 0 and np.ptp(b) > 0 else 0.0


def _grouped_error(deviations: Losses, group: int) -> dict[str, Any]:
    sums = np.add.reduceat(np.nan_to_num(deviations), np.arange(0, deviations.size, group))
    groups, count = sums.size, np.count_nonzero(~np.isnan(deviations))
    if groups < 2:
        return {"se": math.nan}
    return {"se": math.sqrt(groups / (groups - 1)) * math.hypot(*sums) / count, "df": groups - 1}


def _standard_deviation(values: Losses) -> dict[str, Any]:
    """The error uses the fourth moment. For normal values it is sd / sqrt(2 (R - 1))."""
    count, squares = values.size, (values - values.mean()) ** 2
    variance = squares.sum() / (count - 1)
    if variance == 0:
        return {"value": 0.0, "se": 0.0}
    excess = (squares**2).mean() / squares.mean() ** 2 - (count - 3) / (count - 1)
    return {
        "value": math.sqrt(variance),
        "se": math.sqrt(variance * excess / count) / 2,
        "largest_share": float(squares.max() / squares.sum()),
    }


def _quantile(values: Losses, level: float) -> dict[str, Any]:
    """The error is a quarter of the width of the order statistics' 95% interval."""
    reach = 1.96 * math.sqrt(level * (1 - level) / values.size)
    low, value, high = np.quantile(values, np.clip([level - reach, level, level + reach], 0, 1))
    covered = reach <= level <= 1 - reach
    return {"value": float(value), "se": float(high - low) / 3.92 if covered else math.nan}
