"""Monte Carlo simulation studies that test a rate of convergence against its theory."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from simstudy._core.declare import (
    Between,
    NotApplicable,
    Sampler,
    batched,
    data_size,
    exact_risk,
    shortcut,
    worst_over,
)
from simstudy._core.errors import StudyError
from simstudy._core.library import PUBLIC

if TYPE_CHECKING:
    from simstudy._api.entry import load, merge, run
    from simstudy._api.frames.performance import performance
    from simstudy._api.frames.plots import agreement_plot, nested_loop_plot, zip_plot
    from simstudy._api.frames.rates import fit_rates
    from simstudy._api.result import Result

__version__ = "0.1.0"
__all__ = [
    "Between",
    "NotApplicable",
    "Result",
    "Sampler",
    "StudyError",
    "agreement_plot",
    "batched",
    "data_size",
    "exact_risk",
    "fit_rates",
    "load",
    "merge",
    "nested_loop_plot",
    "performance",
    "run",
    "shortcut",
    "worst_over",
    "zip_plot",
]

_HOMES = {
    "Result": "_api.result",
    "agreement_plot": "_api.frames.plots",
    "fit_rates": "_api.frames.rates",
    "load": "_api.entry",
    "merge": "_api.entry",
    "nested_loop_plot": "_api.frames.plots",
    "performance": "_api.frames.performance",
    "run": "_api.entry",
    "zip_plot": "_api.frames.plots",
}


def __getattr__(name: str) -> Any:
    """Import the API on first use: workers and `simstudy --help` do without it."""
    if name in PUBLIC:
        return import_module(f"simstudy.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'simstudy' has no attribute {name!r}")
    return getattr(import_module(f"simstudy.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, *PUBLIC})
