"""The named parts of an estimate: its fields, such as `se`, and its labels, such as `ATE`."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from simstudy._core.errors import nearest

FIELDS = ("estimate", "se", "df", "low", "high", "pvalue")
LOST = object()  # Stands for a part of an estimate that the store did not keep.

_OF_A_FITTED_MODEL = {"estimate": "params", "se": "bse", "pvalue": "pvalues"}


class LabelError(ValueError):
    """An estimate lacks a label, or a point of its curve. That stops the study."""


class MissingEstimate(FloatingPointError):
    """An estimate holds a NaN. That is one failure of the estimator, whichever losses meet it."""


class NotKept(BaseException):
    """Only a new fit has what was asked for. No `except Exception` in a loss may swallow this."""


class OpenFields(dict[str, Any]):
    """The standard fields of a result object. Any other is looked up when it is asked for."""

    def __init__(self, fields: Mapping[str, Any], origin: Any, label: str | None = None) -> None:
        super().__init__(fields)
        self._origin, self._label = origin, label

    def get(self, name: str, default: Any = None) -> Any:
        if name in self or name in FIELDS:
            return super().get(name, default)
        if self._origin is LOST:
            raise NotKept
        value = field_of(self._origin, name)
        return value if self._label is None else by_label(value).get(self._label, value)


def as_array(value: Any) -> Any:
    """Return the numbers of any library as an array. A masked entry is as missing as a NaN."""
    if is_masked_array(value):
        return np.ma.filled(value.astype(np.result_type(value, float)), np.nan)
    array = np.asarray(value.detach() if getattr(value, "requires_grad", False) else value)
    return array.astype(float) if array.dtype.hasobject and hasattr(value, "__float__") else array


def is_masked_array(value: Any) -> bool:
    """NumPy would import `numpy.ma` to tell, which each process can do without."""
    return "numpy.ma" in sys.modules and isinstance(value, np.ma.MaskedArray)


def is_table(value: Any) -> bool:
    """Whether it is a pandas Series or DataFrame, without importing pandas."""
    return hasattr(type(value), "iloc")


def by_label(value: Any) -> dict[str, Any]:
    """Return the entries of a dict or a Series, or a DataFrame's columns. Others have none."""
    if isinstance(value, Mapping):
        return {str(label): entry for label, entry in value.items()}
    if not is_table(value):
        return {}
    if value.ndim == 1:
        return dict(zip(map(str, value.index), value.to_numpy(), strict=True))
    return {str(label): column for label, column in value.items()}


def _around(value: Any, label: str) -> dict[str, Any]:
    """As `by_label`, but a dict that has the label is not copied, as each estimand would do."""
    return value if type(value) is dict and label in value else by_label(value)


def field_of(estimate: Any, name: str) -> Any:
    """Return an entry of a dict or a Series, or an attribute. None means that there is none."""
    if isinstance(estimate, Mapping):
        return _kept(estimate.get(name))
    if is_table(estimate):
        return by_label(estimate).get(name)
    if (found := getattr(_kept(estimate), name, None)) is None and hasattr(estimate, "params"):
        return _of_a_fitted_model(estimate, name)
    return found


def _of_a_fitted_model(fit: Any, name: str) -> Any:
    """statsmodels has names of its own for the fields."""
    if not hasattr(fit, "conf_int"):
        return None
    if name == "df" and getattr(fit, "use_t", False):
        return getattr(fit, "df_resid_inference", fit.df_resid)
    return getattr(fit, _OF_A_FITTED_MODEL.get(name, ""), None)


def _kept(value: Any) -> Any:
    if value is LOST:
        raise NotKept
    return value


def has_fields(estimate: Any) -> bool:
    return any(field_of(estimate, name) is not None for name in FIELDS)


def entry(value: Any, label: str, owner: str) -> Any:
    entries = _around(value, label)
    if label not in entries:
        near = nearest(label, entries)
        listed = ", ".join(list(entries)[:12]) + ", ..." * (len(entries) > 12)
        hint = f" Is {near!r} meant for it?" if near else f" It has {listed}." * bool(entries)
        raise LabelError(f"{owner} has no label {label!r}.{hint}")
    return _kept(entries[label])


def for_estimand(estimate: Any, label: str, is_only: bool) -> Any:
    """Return one estimand's estimate. If it is the only one, the estimate needs no label.

    >>> for_estimand({"estimate": {"a": 1.0, "b": 2.0}, "df": 9}, "b", False)
    {'estimate': 2.0, 'df': 9}
    >>> for_estimand({"a": 1.0, "b": {"estimate": 2.0}}, "b", False)
    {'estimate': 2.0}
    """
    fields = _around(estimate, label)
    if label in fields:
        return _kept(fields[label])
    if is_object := isinstance(estimate, OpenFields) or not fields:
        fields = {name: v for name in FIELDS if (v := field_of(estimate, name)) is not None}
    standard = {name: _kept(fields[name]) for name in FIELDS if name in fields}
    labelled = [name for name, value in standard.items() if _around(value, label)]
    if not labelled:
        if fields and not standard:
            return entry(estimate, label, "the estimate")
        if is_only:
            return estimate
        raise LabelError(
            f"the estimate has no label {label!r}. With several estimands, return a dict or a "
            "Series with an entry for each."
        )
    picked = {name: _around(value, label).get(label, value) for name, value in fields.items()}
    picked |= {name: entry(standard[name], label, f"the estimator's {name!r}") for name in labelled}
    if isinstance(estimate, OpenFields):
        picked = {
            name: _around(value, label).get(label, value) for name, value in estimate.items()
        } | picked
    return OpenFields(picked, estimate, label) if is_object else picked


def truth_of(theta: Any, label: str, is_only: bool) -> Any:
    """Return one estimand's true value, from an entry or an attribute of theta."""
    if _around(theta, label):
        return entry(theta, label, "theta")
    if is_only and (isinstance(theta, int | float) or hasattr(theta, "dtype")):
        return theta
    if not hasattr(theta, label):
        raise LabelError(
            f"theta has no label {label!r}. Return a dict or a Series from it, or compute the "
            f"truth with `estimands: {{{label}: file.py:function}}`."
        )
    return getattr(theta, label)
