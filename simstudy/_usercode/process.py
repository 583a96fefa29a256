"""The process-wide settings that users' functions run under, wherever they run."""

from __future__ import annotations

import decimal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import cloudpickle
import numpy as np

from simstudy._core.study import digest
from simstudy._usercode.locality import is_local_module

_USUAL_ERRORS: dict[str, Any] = {
    "divide": "warn",
    "over": "warn",
    "under": "ignore",
    "invalid": "warn",
}
# For each library that may be loaded, how to read a setting and how to write it.
_OF_LIBRARIES: dict[str, tuple[Callable[[Any], Any], Callable[[Any, Any], Any]]] = {
    "sys": (lambda m: m.getrecursionlimit(), lambda m, value: m.setrecursionlimit(value)),
    "sklearn": (lambda m: m.get_config(), lambda m, value: m.set_config(**value)),
    "mpmath": (lambda m: m.mp.prec, lambda m, value: setattr(m.mp, "prec", value)),
}

_strict_errors: list[dict[str, Any]] = []  # NumPy's handling of errors, for users' functions only.


@dataclass(frozen=True)
class ProcessSettings:
    filters: bytes  # Of warnings. Their classes are loaded only after the user's modules.
    errors: dict[str, Any]
    is_strict: bool  # Whether a warning may become an error.
    context: decimal.Context
    libraries: dict[str, Any]
    key: str  # Of those that can turn a result into a failure.

    @classmethod
    def here(cls) -> ProcessSettings:
        errors: dict[str, Any] = dict(np.geterr())
        raising = [each for each in warnings.filters if each[0] == "error"]
        # Another library's class would make every worker import that library, for a mere count.
        filters = [
            each
            for each in warnings.filters
            if raising or each[2].__module__ == "builtins" or is_local_module(each[2].__module__)
        ]
        libraries = {
            n: get(sys.modules[n]) for n, (get, _) in _OF_LIBRARIES.items() if n in sys.modules
        }
        raised = [name for name, way in errors.items() if way == "raise"]
        key = digest(sorted(map(repr, raising)), raised) if raising or raised else ""
        is_strict = bool(raising) or errors != _USUAL_ERRORS
        return cls(
            cloudpickle.dumps(filters),
            errors,
            is_strict,
            decimal.getcontext().copy(),
            libraries,
            key,
        )

    @contextmanager
    def applied(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(warnings.catch_warnings())
            stack.enter_context(decimal.localcontext(self.context))
            warnings.resetwarnings()
            warnings.filters[:] = cloudpickle.loads(self.filters)  # type: ignore[index]
            for name, value in self.libraries.items():
                if name in sys.modules:
                    _OF_LIBRARIES[name][1](sys.modules[name], value)
            if self.is_strict:
                stack.enter_context(np.errstate(all="ignore"))
                stack.callback(_strict_errors.pop)
                _strict_errors.append(self.errors)
            yield


def as_the_user_set_it(function: Callable[..., Any]) -> Callable[..., Any]:
    """Have NumPy's errors handled in the user's way while this function runs."""
    if not _strict_errors:
        return function
    errors = _strict_errors[-1]

    def strict(*leading: Any, **named: Any) -> Any:
        with np.errstate(**errors):
            return function(*leading, **named)

    return strict


@contextmanager
def usual_settings() -> Iterator[None]:
    """Keep simstudy's own arithmetic clear of a user's strict settings."""
    with warnings.catch_warnings(), np.errstate(**_USUAL_ERRORS):
        warnings.filters[:] = [each for each in warnings.filters if each[0] != "error"]  # type: ignore[index]
        yield
