"""From losses to a risk and its standard error. Failed replicates are counted and left out."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np

from simstudy._core.findings import Estimate
from simstudy._core.study import Summary
from simstudy._engine.distances import distance_of
from simstudy._engine.work import Losses

MIN_GROUPS = 10

Reader = Callable[[int], Iterable[Losses]]  # Yields the losses in chunks of the given size.

_CORRELATED_AT_ONCE = 2**20  # Losses, so that memory stays flat.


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
        elif kept.size and summary.law and summary.kind == "distance":
            found = distance_of(kept, summary.law)
            mean = Estimate(
                found.value, found.se, mean.replicates, mean.failures, excess=found.excess
            )
        elif kept.size > 1:
            mean = replace(mean, **_grouped_error(losses - mean.value, group))
    if summary.kind != "mean":
        mean = replace(mean, is_share=False)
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
    value = mean if count else math.nan
    return Estimate(value, se, tried, tried - count, largest_share=share, is_share=is_binary)


def correlations_of(risks: Sequence[tuple[Reader, Summary, float]], group: int = 1) -> Losses:
    """Return the correlation matrix of risks whose replicates are paired by their index.

    Each risk is given by its losses, its summary and its value. It is about the mean of its
    influence function, and two such means covary through the replicates that both have.
    """
    size = max(1, _CORRELATED_AT_ONCE // len(risks) // group) * group
    columns = [_influences(*risk, size) for risk in risks]
    products = np.zeros((len(risks), len(risks)))
    for chunks in zip_longest(*columns, fillvalue=np.empty(0)):
        rows = np.zeros((len(risks), -(-max(map(len, chunks)) // group) * group))
        for own, chunk in zip(rows, chunks, strict=True):
            own[: len(chunk)] = chunk
        sums = rows.reshape(len(risks), -1, group).sum(axis=2)
        products += sums @ sums.T
    spreads = np.sqrt(products.diagonal())
    spreads = np.where(spreads > 0, spreads, np.inf)
    matrix = products / spreads / spreads[:, None]
    np.fill_diagonal(matrix, 1)
    return matrix


def _influences(read: Reader, summary: Summary, value: float, size: int) -> Iterator[Losses]:
    """Yield them centred and scaled, with 0 for a failed replicate."""
    mean = mean_of(read(size)).value if summary.kind == "sd" else 0.0
    sign = 1
    if summary.law and summary.kind == "distance" and not math.isnan(value):
        every = np.concatenate(list(read(size)))
        distance = distance_of(every[~np.isnan(every)], summary.law)
        value, sign = distance.at, -1 if distance.is_above else 1

    def uncentred() -> Iterator[Losses]:
        for losses in read(size):
            if summary.kind in ("quantile", "distance"):
                yield np.where(np.isnan(losses), np.nan, sign * (losses > value))
            else:
                yield ((losses - mean) / (value or 1)) ** 2 if summary.kind == "sd" else losses

    centre = mean_of(uncentred())
    for influences in uncentred() if centre.se > 0 else ():
        yield np.nan_to_num((influences - centre.value) / centre.se)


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
