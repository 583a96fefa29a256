"""Limits and ticks that stay legible from a ratio of 1.01 to one of 1e300."""

from __future__ import annotations

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import (
    FixedLocator,
    LogFormatterSciNotation,
    LogLocator,
    MaxNLocator,
    NullFormatter,
    NullLocator,
    StrMethodFormatter,
)

from simstudy._report.panels import Array

_LARGEST_POWER = 307.0


def set_x_scale(
    axes: Axes, x: Array, *, logarithmic: bool | None = None, inches: float = 2.5
) -> None:
    """Choose the scale that spaces the values evenly, unless one is asked for and possible."""
    if x.min() > 0 and (suits_log_scale(x) if logarithmic is None else logarithmic):
        axes.set_xlim(_log_limits(x))
        axes.set_xscale("log")
    elif np.ptp(x):
        axes.set_xlim(x.min() - 0.07 * np.ptp(x), x.max() + 0.07 * np.ptp(x))
    tick_values(axes.xaxis, x, inches)


def tick_values(axis: Axis, x: Array, inches: float) -> None:
    """Mark the values themselves if they are few and short, and else round numbers."""
    is_logarithmic, values = axis.get_scale() == "log", np.unique(x)
    most = min(7, max(3, int(inches * 3)))
    if is_logarithmic:
        tick_logarithmically(axis, most)
    else:
        axis.set_major_locator(MaxNLocator(min(most, 5), steps=[1, 2, 2.5, 5, 10]))
    if len(values) <= 6 and (longest := max(len(f"{v:.10g}") for v in values)) <= 5:
        places = np.log(values) if is_logarithmic else values
        room = 0.06 * (longest + 1.5) / inches
        if len(values) == 1 or np.diff(places).min() > room * np.ptp(places):
            axis.set_ticks(values, [f"{value:g}".replace("-", "−") for value in values])
            axis.set_ticks([], minor=True)


def set_signed_log_x_scale(axes: Axes, x: Array, nearest: float) -> None:
    """Use a log scale on either side of zero, down to a decade under `nearest`."""
    low, high = math.floor(math.log10(nearest)) - 1, math.floor(math.log10(abs(x).max()))
    signs = [sign for sign in (-1, 1) if (sign * x > 0).any()]
    axes.set_xscale("symlog", linthresh=10.0**low, linscale=0.5)
    # matplotlib's own ticks would print the least powers over the zero.
    powers = range(high, low, -math.ceil((high - low) * len(signs) / 4))
    axes.set_xticks([0, *(sign * 10.0**power for sign in signs for power in powers)])
    axes.set_xticks([], minor=True)


def set_log_axis(
    axes: Axes,
    values: Array,
    optional: Array | None = None,
    *,
    reach: float = 0.0,
    least: float = 0.1,
    ticks: int = 7,
) -> None:
    """Give y a log scale, with the limits of `_log_limits`."""
    axes.set_ylim(_log_limits(values, optional, reach, least))
    axes.set_yscale("log")
    tick_logarithmically(axes.yaxis, ticks)


def tick_logarithmically(axis: Axis, most: int) -> None:
    """Mark powers of ten, or rounder numbers where the axis spans too few of them."""
    low, high = axis.get_view_interval()
    decades = math.log10(high) - math.log10(low)
    for locator in (
        LogLocator(numticks=most + 1),
        *(LogLocator(subs=subs, numticks=99) for subs in ((1, 2, 5), (1, 3))),
        MaxNLocator(4, steps=[1, 2, 5, 10]),
    ):
        ticks = [tick for tick in locator.tick_values(low, high) if low <= tick <= high]
        if decades > 2 or (3 <= len(ticks) <= most and decades > 0.7):
            break
    # The locator also marks a step beyond each end, which may be no float.
    axis.set_major_locator(locator if low > 1e-150 and high < 1e150 else FixedLocator(ticks))
    is_plain = (low > 1e-3 and high < 1e4) or (decades < 2 and low > 1e-4 and high < 1e5)
    powers = LogFormatterSciNotation(minor_thresholds=(np.inf, np.inf))
    axis.set_major_formatter(StrMethodFormatter("{x:g}") if is_plain else powers)
    # Minor ticks show a log scale where few decades do not, and are slow to draw where many do.
    has_few = 0.7 < decades < most / 2.2
    axis.set_minor_locator(LogLocator(subs=range(2, 10)) if has_few else NullLocator())
    axis.set_minor_formatter(NullFormatter())


def _log_limits(
    values: Array, optional: Array | None = None, reach: float = 0.0, least: float = 0.1
) -> tuple[float, float]:
    """Return limits that hold all `values`, and those of `optional` that come near enough.

    That is within `reach` decades, or 0.7 of the values' own span. The limits span at least `least`
    decades, so that noise about a constant looks flat.
    """
    logs, others = _logs(values), _logs(np.empty(0) if optional is None else optional)
    logs = logs if len(logs) else others if len(others) else np.zeros(1)
    reach = max(reach, 0.7 * np.ptp(logs))
    room = max(0.0, least - np.ptp(logs)) / 2
    logs = np.append(logs, [logs.min() - room, logs.max() + room])
    logs = np.append(logs, others[(others > logs.min() - reach) & (others < logs.max() + reach)])
    margin = 0.07 * np.ptp(logs)
    low, high = max(logs.min() - margin, -_LARGEST_POWER), min(logs.max() + margin, _LARGEST_POWER)
    return 10.0 ** min(low, _LARGEST_POWER - 1), 10.0 ** max(high, 1 - _LARGEST_POWER)


def _logs(values: Array) -> Array:
    return np.log10(values[np.isfinite(values) & (values > 0)])


def suits_log_scale(x: Array) -> bool:
    """Whether the values are spaced more evenly on a log scale than on a linear one."""
    x = np.unique(x[np.isfinite(x)])
    if len(x) < 2 or x[0] <= 0:
        return False
    logs = np.log(x)
    if len(x) == 2:
        return bool(np.ptp(logs) > math.log(10))
    return bool(np.diff(logs).max() / np.ptp(logs) < np.diff(x).max() / np.ptp(x))
