"""Monte Carlo simulation studies that test a claim, such as a rate, against its theory.

`run` takes a config and returns a `Result`, with the risks, verdicts, figure and tables. `load`
opens a stored run, and `merge` joins the parts of one.

For numbers that were simulated elsewhere, `fit_rates` gives verdicts on rates, `performance` gives
bias, coverage and power, and `zip_plot`, `agreement_plot` and `nested_loop_plot` draw them.

A study's functions need nothing from this package. The decorators `batched`, `shortcut`,
`exact_risk`, `data_size` and `worst_over` can tell a run more about them.

The built-in functions are in `losses`, `measures`, `sequence`, `regression`, `density`, `highdim`
and `bounds`. The command `simstudy new NAME` writes a first study.
"""

from importlib import import_module

TYPE_CHECKING = False  # Importing `typing` would take as long as starting Python.
if TYPE_CHECKING:
    from typing import Any

    from simstudy._api.entry import load, merge, run
    from simstudy._api.frames.performance import performance
    from simstudy._api.frames.plots import agreement_plot, nested_loop_plot, zip_plot
    from simstudy._api.frames.rates import fit_rates
    from simstudy._api.result import Result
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

__version__ = "0.2.0"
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
    **dict.fromkeys(("Between", "NotApplicable", "Sampler", "batched"), "_core.declare"),
    **dict.fromkeys(("data_size", "exact_risk", "shortcut", "worst_over"), "_core.declare"),
    "StudyError": "_core.errors",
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


def __getattr__(name: str) -> "Any":
    """Import each name on first use: workers and the command line do without most."""
    if name in _HOMES:
        globals()[name] = getattr(import_module(f"simstudy.{_HOMES[name]}"), name)
        return globals()[name]
    if name in import_module("simstudy._core.library").PUBLIC:
        return import_module(f"simstudy.{name}")
    raise AttributeError(f"module 'simstudy' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, *import_module("simstudy._core.library").PUBLIC})
