"""Limits and ticks that stay legible from a ratio of 1.01 to one of 1e300."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import (
    Formatter,
    Locator,
    LogLocator,
    MaxNLocator,
    NullFormatter,
    NullLocator,
)

from simstudy._report.panels import Array

_LARGEST_POWER = 307.0


class LogTicks(Locator):
    """Powers of ten, or round numbers where the axis spans too few of them."""

    def __init__(self, most: int) -> None:
        self._most = most

    def __call__(self) -> Any:
        assert self.axis
        return self.tick_values(*sorted(self.axis.get_view_interval()))

    def tick_values(self, vmin: float, vmax: float) -> Any:
        low, high = math.log10(vmin), math.log10(vmax)
        powers = range(math.ceil(low), math.floor(high) + 1)
        if len(powers) > self._most:
            strides = (2, 3, 4, 5, 10, 20, 25, 50, 100, 200)
            stride = next((s for s in strides if len(powers) <= s * self._most), strides[-1])
            return [10.0**power for power in powers if power % stride == 0]
        if len(powers) >= 3 or (len(powers) == 2 and high - low > 2):
            return [10.0**power for power in powers]
        for multiples in ((1, 2, 5), (1, 3)):
            around = range(math.floor(low), math.ceil(high))
            ticks = [t for p in around for m in multiples if vmin <= (t := m * 10.0**p) <= vmax]
            if (3 if len(multiples) == 3 else 2) <= len(ticks) <= self._most and high - low > 0.7:
                return ticks
        even = MaxNLocator(min(self._most, 4), steps=[1, 2, 5, 10]).tick_values(vmin, vmax)
        return [tick for tick in even if vmin <= tick <= vmax]


class LogLabels(Formatter):
    """Plain numbers if all are short, and else powers of ten."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        plain = [f"{value:.10g}" for value in values]
        are_powers = all(text.strip("0.") == "1" for text in plain)
        if all(len(text) <= (4 if are_powers else 6) and "e" not in text for text in plain):
            return plain
        return [f"${power_tex(value)}$" for value in values]


def power_tex(value: float) -> str:
    digits, _, power = f"{abs(value):.5e}".partition("e")
    factor = f"{float(digits):g}"
    exponent = f"10^{{{int(power)}}}".replace("-", "{-}")
    size = exponent if factor == "1" else rf"{factor}{{\times}}{exponent}"
    return "{-}" * bool(value < 0) + size


def set_x_scale(axes: Axes, x: Array, *, logarithmic: bool | None = None) -> None:
    """Choose the scale that spaces the values evenly, unless one is asked for and possible."""
    if x.min() > 0 and (_suits_log_scale(x) if logarithmic is None else logarithmic):
        axes.set_xlim(_log_limits(x))
        axes.set_xscale("log")
        _tick_logarithmically(axes.xaxis, 7)
    else:
        axes.locator_params(axis="x", nbins=5)
    if len(values := np.unique(x)) <= 5 and all(len(f"{v:.10g}") <= 5 for v in values):
        places = np.log(values) if axes.get_xscale() == "log" else values
        if len(values) == 1 or np.diff(places).min() > np.ptp(places) / 7:
            axes.set_xticks(values, [f"{value:g}".replace("-", "−") for value in values])
            axes.set_xticks([], minor=True)


def set_signed_log_x_scale(axes: Axes, x: Array, nearest: float) -> None:
    """Use a log scale on either side of zero, down to a decade under `nearest`."""
    low, high = math.floor(math.log10(nearest)) - 1, math.floor(math.log10(abs(x).max()))
    signs = [sign for sign in (-1, 1) if (sign * x > 0).any()]
    stride = math.ceil((high - low) * len(signs) / 4)
    ticks = [sign * 10.0**power for sign in signs for power in range(high, low, -stride)]
    axes.set_xscale("symlog", linthresh=10.0**low, linscale=0.5)
    axes.set_xticks([0, *ticks], ["0", *(f"${power_tex(tick)}$" for tick in ticks)])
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
    _tick_logarithmically(axes.yaxis, ticks)


def _tick_logarithmically(axis: Axis, most: int) -> None:
    axis.set_major_locator(LogTicks(most))
    axis.set_major_formatter(LogLabels())
    low, high = np.log10(axis.get_view_interval())
    # Minor ticks show a log scale where few decades do not, and are slow to draw where many do.
    has_few = 0.7 < high - low < most / 2.2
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


def _suits_log_scale(x: Array) -> bool:
    """Whether the values are spaced more evenly on a log scale than on a linear one."""
    x = np.unique(x[np.isfinite(x)])
    if len(x) < 2 or x[0] <= 0:
        return False
    logs = np.log(x)
    if len(x) == 2:
        return bool(np.ptp(logs) > math.log(10))
    return bool(np.diff(logs).max() / np.ptp(logs) < np.diff(x).max() / np.ptp(x))
