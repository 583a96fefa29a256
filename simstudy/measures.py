"""The performance measures of Morris, White and Crowther (2019), as losses.

An estimator returns a number, or named fields: as a dict, a Series, or the attributes of any
object. A bare pair is refused, since it could be an interval or an estimate with its error.

The truth is theta, unless the block gives `truth`. `component` picks one entry of each vector.
The parameters are not called `alpha` or `level`, which a study's variables would fill by accident.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from statistics import NormalDist
from typing import Any

import numpy as np

from simstudy._core.declare import F, summarised_by, with_batched, with_traits
from simstudy._core.errors import nearest
from simstudy._core.fields import (
    FIELDS,
    MissingEstimate,
    as_array,
    by_label,
    entry,
    field_of,
    has_fields,
    is_table,
)

__all__ = [
    "bias",
    "coverage",
    "empirical_se",
    "failure_rate",
    "interval_length",
    "model_se",
    "mse",
    "rejection_rate",
    "relative_bias",
    "reported",
    "rmse",
]

Component = int | str | None

_SCALARS = (float, int, np.floating, np.integer)
_ROUNDING = 1e-9  # A sum of probabilities may leave [0, 1] by this much.


class Report:
    """What an estimator returned, for one replicate or for a batch."""

    def __init__(self, value: Any, component: Component, theta: Any = None) -> None:
        if type(value) in (tuple, list) and not (component is not None and type(value) is list):
            raise TypeError(
                f"the estimator returned a bare {type(value).__name__}; name its parts, as in "
                "{'estimate': ..., 'se': ...} or {'low': ..., 'high': ...}"
            )
        self._value, self._component, self._theta = value, component, theta

    def _raw(self, field: str) -> Any:
        found = field_of(self._value, field)
        return self._value if found is None and field == "estimate" and self._is_bare() else found

    def _is_bare(self) -> bool:
        value = self._value
        if isinstance(value, Mapping):
            is_picked = self._component is not None or by_label(self._theta)
            return bool(is_picked) and not has_fields(value)
        is_array = hasattr(value, "__array__") or hasattr(value, "__float__")
        return isinstance(value, (*_SCALARS, list)) or (is_array and not has_fields(value))

    def has(self, field: str) -> bool:
        return self._raw(field) is not None

    def __getitem__(self, field: str) -> Any:
        if (raw := self._raw(field)) is None:
            names = by_label(self._value) or dir(self._value)
            near = nearest(field, [name for name in names if name not in FIELDS])
            hint = f" Is {near!r} meant for it?" if near else ""
            raise ValueError(
                f"the estimator returned no {field!r}. The measures read the fields "
                f"{', '.join(FIELDS)}.{hint}"
            )
        is_shared = self._component is not None and _axes(raw) < self._most_axes()
        number = _floats(raw) if is_shared else self._picked(raw, f"the estimator's {field!r}")
        if _anywhere(number != number):  # A comparison would turn it into "not covered".
            raise MissingEstimate(f"the estimator's {field!r} is NaN")
        if field == "se" and _anywhere(number < 0):
            raise ValueError("the estimator's 'se' is negative")
        if field == "pvalue" and _anywhere(abs(number - 0.5) > 0.5 + _ROUNDING):
            raise ValueError("the estimator's 'pvalue' lies outside [0, 1]")
        return number

    def _most_axes(self) -> int:
        """A field with fewer, such as the degrees of freedom, is shared by all components."""
        return max(_axes(field_of(self._value, field)) for field in FIELDS)

    def truth(self, given: float | None) -> Any:
        if given is not None:
            return given
        if isinstance(self._theta, _SCALARS):
            return float(self._theta)
        if by_label(self._theta):
            is_paired = self._component is not None or any(by_label(self._raw(f)) for f in FIELDS)
            if is_paired or (is_table(self._theta) and len(self._theta) == 1):
                return self._picked(self._theta, "theta")
            raise TypeError(
                "theta has labels. List those to score under `estimands`, or give the measure its "
                "`truth`"
            )
        try:
            return self._picked(self._theta, "theta")
        except (TypeError, ValueError):
            raise TypeError("theta is not a number; give the measure its `truth`") from None

    def _picked(self, value: Any, owner: str) -> Any:
        if isinstance(value, _SCALARS):
            return float(value)
        if isinstance(value, Mapping) or is_table(value):
            return _floats(entry(value, self._label(value), owner))
        array = _floats(value)
        if self._component is None or not array.ndim:
            return array
        if isinstance(self._component, str):
            return array[..., self._labels().index(self._label(value))]
        return array[..., self._component]

    def _labels(self) -> list[str]:
        """Theta's labels count if it has any, so that every field is paired with it."""
        holders = (self._theta, *map(self._raw, FIELDS))
        return list(next(filter(None, map(by_label, holders)), ()))

    def _label(self, value: Any) -> str:
        labels, component = self._labels() or list(by_label(value)), self._component
        if isinstance(component, str):
            if not by_label(value):
                entry(dict.fromkeys(labels), component, "theta")
            return component
        if component is None and len(labels) != 1:
            raise ValueError(
                f"the estimate or theta has the labels {', '.join(labels[:12])}. List those to "
                "score under `estimands`, or pick one with `component`"
            )
        return labels[component or 0]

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


def _axes(value: Any) -> int:
    """Labels count as an axis."""
    entries = by_label(value)
    return 1 + np.ndim(next(iter(entries.values()))) if entries else np.ndim(value)


def _floats(value: Any) -> Any:
    return as_array(value).astype(float, copy=False)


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
    return with_traits(reads_fields=True, elementwise=True)(marked(loss))


def _error(estimate: Any, theta: Any, truth: float | None, component: Component) -> Any:
    report = Report(estimate, component, theta)
    return report["estimate"] - report.truth(truth)


def _positive(loss: F) -> F:
    marked: Callable[[F], F] = with_traits(limits=(0, np.inf))
    return marked(loss)


def _square(value: Any) -> Any:
    return value * value  # Python's power may round otherwise than NumPy's.


@with_traits(worst="furthest", is_linear=True)
@_measure
def bias(
    estimate: Any, theta: Any, *, truth: float | None = None, component: Component = None
) -> Any:
    """The mean of estimate - truth.

    >>> bias({"estimate": 3.0, "se": 1.0}, 2.0)
    1.0
    """
    return _error(estimate, theta, truth, component)


@with_traits(worst="furthest", is_linear=True)
@_measure
def relative_bias(
    estimate: Any, theta: Any, *, truth: float | None = None, component: Component = None
) -> Any:
    """The mean of (estimate - truth) / truth."""
    if _anywhere((true := Report(estimate, component, theta).truth(truth)) == 0):
        raise ValueError("the truth is 0, so there is no relative bias; leave it out with `where`")
    return _error(estimate, theta, truth, component) / true


@_positive
@summarised_by("sd")
@_measure
def empirical_se(
    estimate: Any, theta: Any, *, truth: float | None = None, component: Component = None
) -> Any:
    """The standard deviation of estimate - truth over the replicates."""
    return _error(estimate, theta, truth, component)


@_positive
@_measure
def mse(
    estimate: Any, theta: Any, *, truth: float | None = None, component: Component = None
) -> Any:
    """The mean of (estimate - truth)^2."""
    return _square(_error(estimate, theta, truth, component))


@_positive
@summarised_by("root")
@_measure
def rmse(
    estimate: Any, theta: Any, *, truth: float | None = None, component: Component = None
) -> Any:
    """The root of the mean of (estimate - truth)^2."""
    return _square(_error(estimate, theta, truth, component))


@_positive
@summarised_by("root")
@_measure
def model_se(estimate: Any, theta: Any, *, component: Component = None) -> Any:
    """The root of the mean of se^2, to hold against the empirical SE."""
    return _square(Report(estimate, component, theta)["se"])


@with_traits(worst="least", is_linear=True, nominal="confidence", limits=(0, 1))
@_measure
def coverage(
    estimate: Any,
    theta: Any,
    *,
    confidence: float = 0.95,
    truth: float | None = None,
    component: Component = None,
) -> Any:
    """How often the interval holds the truth, ends included.

    The interval is (low, high) if the estimator gives one. Otherwise it is estimate ± q × se, with
    q the quantile for `confidence` of Student's t if it gives df, and else of the normal law.

    >>> coverage({"estimate": 3.0, "se": 0.5}, 2.0), coverage({"low": 1.0, "high": 2.0}, 2.0)
    (0.0, 1.0)
    """
    report = Report(estimate, component, theta)
    (low, high), true = report.interval(_share(confidence, "confidence")), report.truth(truth)
    if _anywhere(true != true):
        raise FloatingPointError("the truth is NaN")
    return (low <= true) & (true <= high)


@_positive
@_measure
def interval_length(
    estimate: Any, theta: Any, *, confidence: float = 0.95, component: Component = None
) -> Any:
    """The mean length of the interval that `coverage` uses."""
    low, high = Report(estimate, component, theta).interval(_share(confidence, "confidence"))
    return high - low


@with_traits(worst=None, is_linear=True, nominal="significance", limits=(0, 1))
@_measure
def rejection_rate(
    estimate: Any,
    theta: Any,
    *,
    significance: float = 0.05,
    null_value: float = 0.0,
    component: Component = None,
) -> Any:
    """How often the test rejects: its size under the null, and its power elsewhere.

    It rejects if pvalue <= significance. Without a pvalue, it rejects if `null_value` lies outside
    the interval that `coverage` uses at confidence 1 - significance.
    """
    report, significance = Report(estimate, component, theta), _share(significance, "significance")
    if report.has("pvalue") or not any(map(report.has, ("se", "low", "high"))):
        return report["pvalue"] <= significance
    low, high = report.interval(1 - significance)
    return (null_value < low) | (high < null_value)


@with_traits(is_linear=True, counts_failures=True)
def failure_rate(estimate: Any, theta: Any) -> float:
    """How often a replicate gives no estimate: an error, a crash, a time-out, NaN or infinity.

    The engine puts a 1 for each replicate that fails, here or before.
    """
    value = field_of(estimate, "estimate")
    with suppress(TypeError, ValueError):  # Such as a fitted function.
        if not np.isfinite(_floats(estimate if value is None else value)).all():
            return math.nan
    return 0.0


@with_traits(is_linear=True, reports="field")
@_measure
def reported(
    estimate: Any,
    theta: Any,
    *,
    field: str = "estimate",
    component: Component = None,
) -> Any:
    """The mean of any one field, such as a cross-validated bandwidth, as the estimator gave it."""
    return Report(estimate, component, theta)[field]
