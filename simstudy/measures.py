"""The performance measures of Morris, White and Crowther (2019), as losses.

An estimator returns a number, or named fields among `FIELDS`: as a dict, or as the attributes of
any object. A bare pair is refused, since it could be an interval or an estimate with its error.

The truth is theta, unless the block gives `truth`. `component` picks one entry of each vector.
The parameters are not called `alpha` or `level`, which a study's variables would fill by accident.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from statistics import NormalDist
from typing import Any, Literal

import numpy as np

from simstudy._core.declare import F, summarised_by, with_batched
from simstudy._core.errors import nearest

__all__ = [
    "bias",
    "coverage",
    "empirical_se",
    "interval_length",
    "model_se",
    "mse",
    "rejection_rate",
    "relative_bias",
    "reported",
    "rmse",
]

FIELDS = ("estimate", "se", "df", "low", "high", "pvalue")

_SCALARS = (float, int, np.floating, np.integer)


class Report:
    """What an estimator returned, for one replicate or for a batch."""

    def __init__(self, value: Any, component: int | None) -> None:
        if type(value) in (tuple, list) and not (component is not None and type(value) is list):
            raise TypeError(
                f"the estimator returned a bare {type(value).__name__}; name its parts, as in "
                "{'estimate': ..., 'se': ...} or {'low': ..., 'high': ...}"
            )
        is_bare = isinstance(value, (*_SCALARS, np.ndarray, list))
        self._value = {"estimate": value} if is_bare else value
        self._component = component

    def _raw(self, field: str) -> Any:
        if isinstance(self._value, Mapping):
            return self._value.get(field)
        return getattr(self._value, field, None)

    def has(self, field: str) -> bool:
        return self._raw(field) is not None

    def __getitem__(self, field: str) -> Any:
        if (raw := self._raw(field)) is None:
            names = self._value if isinstance(self._value, Mapping) else dir(self._value)
            near = nearest(field, [name for name in map(str, names) if name not in FIELDS])
            hint = f" Is {near!r} meant for it?" if near else ""
            raise ValueError(
                f"the estimator returned no {field!r}. The measures read the fields "
                f"{', '.join(FIELDS)}.{hint}"
            )
        # The components of a fit share one count of degrees of freedom.
        number = _numbers(raw, None if field == "df" else self._component)
        if _anywhere(number != number):  # A comparison would turn it into "not covered".
            raise FloatingPointError(f"the estimator's {field!r} is NaN")
        if field == "se" and _anywhere(number < 0):
            raise ValueError("the estimator's 'se' is negative")
        if field == "pvalue" and _anywhere((number < 0) | (number > 1)):
            raise ValueError("the estimator's 'pvalue' lies outside [0, 1]")
        return number

    def interval(self, confidence: float) -> tuple[Any, Any]:
        """Return the estimator's own interval, or else estimate ± quantile × se."""
        if self.has("low") or self.has("high"):
            low, high = self["low"], self["high"]
            if _anywhere(low > high):
                raise ValueError("the estimator's 'low' lies above its 'high'")
            return low, high
        if self.has("df"):
            from scipy.special import stdtrit

            if _anywhere(self["df"] <= 0):
                raise ValueError("the estimator's 'df' is not positive")
            quantile = stdtrit(self["df"], (1 + confidence) / 2)
        else:
            quantile = _normal_quantile((1 + confidence) / 2)
        reach, centre = quantile * self["se"], self["estimate"]
        return centre - reach, centre + reach


_normal_quantile = functools.cache(NormalDist().inv_cdf)


def _anywhere(condition: Any) -> bool:
    return condition if type(condition) is bool else bool(condition.any())


def _numbers(value: Any, component: int | None) -> Any:
    if isinstance(value, _SCALARS):
        return float(value)
    array = np.asarray(value, dtype=float)
    return array if component is None or not array.ndim else array[..., component]


def _truth(theta: Any, truth: float | None, component: int | None) -> Any:
    try:
        return _numbers(theta, component) if truth is None else truth
    except (TypeError, ValueError):
        raise TypeError("theta is not a number; give the measure its `truth`") from None


def _share(value: float, name: str) -> float:
    if not 0 < value < 1:
        raise ValueError(f"`{name}` must lie between 0 and 1, not {value:g}")
    return value


def _measure(formula: F) -> F:
    """Make a loss, and its batched twin, of a formula that works entry by entry."""

    def twin(*arguments: Any, **parameters: Any) -> Any:
        return formula(*arguments, **parameters)

    @functools.wraps(formula)
    def loss(*arguments: Any, **parameters: Any) -> float:
        value = formula(*arguments, **parameters)
        if isinstance(value, np.ndarray) and value.size != 1:
            raise ValueError(
                f"the estimate or theta holds {value.size} numbers. Pick one with `component`, "
                "or name the parts of the estimate, as in {'estimate': ..., 'se': ...}"
            )
        return float(value.item() if isinstance(value, np.ndarray) else value)

    marked: Callable[[Any], F] = with_batched(twin)
    return marked(loss)


def _error(estimate: Any, theta: Any, truth: float | None, component: int | None) -> Any:
    return Report(estimate, component)["estimate"] - _truth(theta, truth, component)


@_measure
def bias(
    estimate: Any, theta: Any, *, truth: float | None = None, component: int | None = None
) -> Any:
    """The mean of estimate - truth.

    >>> bias({"estimate": 3.0, "se": 1.0}, 2.0)
    1.0
    """
    return _error(estimate, theta, truth, component)


@_measure
def relative_bias(
    estimate: Any, theta: Any, *, truth: float | None = None, component: int | None = None
) -> Any:
    """The mean of (estimate - truth) / truth."""
    if _anywhere((true := _truth(theta, truth, component)) == 0):
        raise ValueError("the truth is 0, so there is no relative bias; leave it out with `where`")
    return _error(estimate, theta, truth, component) / true


@summarised_by("sd")
@_measure
def empirical_se(
    estimate: Any, theta: Any, *, truth: float | None = None, component: int | None = None
) -> Any:
    """The standard deviation of estimate - truth over the replicates."""
    return _error(estimate, theta, truth, component)


@_measure
def mse(
    estimate: Any, theta: Any, *, truth: float | None = None, component: int | None = None
) -> Any:
    """The mean of (estimate - truth)^2."""
    return _error(estimate, theta, truth, component) ** 2


@summarised_by("root")
@_measure
def rmse(
    estimate: Any, theta: Any, *, truth: float | None = None, component: int | None = None
) -> Any:
    """The root of the mean of (estimate - truth)^2."""
    return _error(estimate, theta, truth, component) ** 2


@summarised_by("root")
@_measure
def model_se(estimate: Any, theta: Any, *, component: int | None = None) -> Any:
    """The root of the mean of se^2, to hold against the empirical SE."""
    return Report(estimate, component)["se"] ** 2


@_measure
def coverage(
    estimate: Any,
    theta: Any,
    *,
    confidence: float = 0.95,
    truth: float | None = None,
    component: int | None = None,
) -> Any:
    """How often the interval holds the truth, ends included.

    The interval is (low, high) if the estimator gives one. Otherwise it is estimate ± q × se, with
    q the quantile for `confidence` of Student's t if it gives df, and else of the normal law.

    >>> coverage({"estimate": 3.0, "se": 0.5}, 2.0), coverage({"low": 1.0, "high": 2.0}, 2.0)
    (0.0, 1.0)
    """
    low, high = Report(estimate, component).interval(_share(confidence, "confidence"))
    true = _truth(theta, truth, component)
    if _anywhere(true != true):
        raise FloatingPointError("the truth is NaN")
    return (low <= true) & (true <= high)


@_measure
def interval_length(
    estimate: Any, theta: Any, *, confidence: float = 0.95, component: int | None = None
) -> Any:
    """The mean length of the interval that `coverage` uses."""
    low, high = Report(estimate, component).interval(_share(confidence, "confidence"))
    return high - low


@_measure
def rejection_rate(
    estimate: Any,
    theta: Any,
    *,
    significance: float = 0.05,
    null_value: float = 0.0,
    component: int | None = None,
) -> Any:
    """How often the test rejects: its size under the null, and its power elsewhere.

    It rejects if pvalue <= significance. Without a pvalue, it rejects if `null_value` lies outside
    the interval that `coverage` uses at confidence 1 - significance.
    """
    report, significance = Report(estimate, component), _share(significance, "significance")
    if report.has("pvalue") or not any(map(report.has, ("se", "low", "high"))):
        return report["pvalue"] <= significance
    low, high = report.interval(1 - significance)
    return (null_value < low) | (high < null_value)


@_measure
def reported(
    estimate: Any,
    theta: Any,
    *,
    field: Literal["estimate", "se", "df", "low", "high", "pvalue"] = "estimate",
    component: int | None = None,
) -> Any:
    """The mean of one field, as the estimator gave it. The store then has its every value."""
    return Report(estimate, component)[field]
