"""A function of a study, in a form that can be compared, stored and sent to a worker."""

from __future__ import annotations

import functools
import inspect
import io
import pickle
import sys
from functools import cached_property
from types import FunctionType
from typing import Any

import cloudpickle

from simstudy._core.declare import AnyFunction, mark_of
from simstudy._usercode.fingerprint import Fingerprint, home_of
from simstudy._usercode.sources import Sources, activate, deactivate, is_local_module

_PASSES_ARGUMENTS_ON = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
_CACHED_FUNCTION = type(functools.cache(len))


class Function:
    """A callable, with the snapshot of the user's files that it needs."""

    def __init__(self, target: AnyFunction, sources: Sources, name: str = "") -> None:
        self.target, self.sources = target, sources
        self.name = name or getattr(target, "__name__", type(target).__name__)

    @cached_property
    def fingerprint(self) -> Fingerprint:
        # A function that was found by name is made by the text of the user's files alone.
        texts = [source.text for source in self.sources.values()]
        return Fingerprint(self.target, (self.name, texts) if ":" in self.name else None)

    @property
    def key(self) -> str:
        return self.fingerprint.digest

    @cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        try:
            # What a partial has bound already would be lost in the function that it wraps.
            unwrap = not (self.bound and hasattr(self.target, "__wrapped__"))
            if isinstance(self.target, FunctionType):  # A wrapper may have parameters of its own.
                unwrap = bool(self.target.__code__.co_flags & _PASSES_ARGUMENTS_ON)
            return dict(inspect.signature(self.target, follow_wrapped=unwrap).parameters)
        except ValueError:  # A compiled function such as `max` may have no signature.
            return {"args": inspect.Parameter("args", inspect.Parameter.VAR_POSITIONAL)}

    @property
    def bound(self) -> dict[str, Any]:
        """The keywords that a partial has fixed, which no variable of that name should undo."""
        return self.target.keywords if isinstance(self.target, functools.partial) else {}

    @cached_property
    def defaults(self) -> dict[str, Any]:
        return {name: p.default for name, p in self.parameters.items() if p.default is not p.empty}

    @cached_property
    def is_builtin(self) -> bool:
        return home_of(self.target).startswith("simstudy.")

    @cached_property
    def is_from_a_library(self) -> bool:
        """Whether someone else chose its parameters' names, so that a variable may share one."""
        inner: Any = self.target
        while isinstance(inner, functools.partial):
            inner = inner.func
        homes = home_of(inner), getattr(inspect.unwrap(inner), "__module__", None) or "builtins"
        return not any(home.startswith("simstudy.") or is_local_module(home) for home in homes)

    @cached_property
    def is_batched(self) -> bool:
        return bool(mark_of(self.target, "batched"))

    @cached_property
    def _companions(self) -> dict[int, Function]:
        return {}

    def companion(self, target: AnyFunction) -> Function:
        """Wrap a function that was declared for this one, such as its shortcut."""
        if id(target) not in self._companions:
            self._companions[id(target)] = Function(target, self.sources)
        return self._companions[id(target)]

    def marked(self, mark: str) -> Function | None:
        """Return the function that a decorator attached to this one."""
        target = mark_of(self.target, mark)
        return self.companion(target) if target else None

    @cached_property
    def _pickled(self) -> bytes:
        return pickle_by_value(self.target, self.fingerprint.modules - self.sources.keys())

    def __repr__(self) -> str:
        return f"Function({self.fingerprint.digest})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._pickled, tuple(self.sources.items()), self.name)


@functools.lru_cache(maxsize=256)
def _restore(pickled: bytes, sources: tuple[Any, ...], name: str) -> Function:
    activate(dict(sources))
    return Function(pickle.loads(pickled), dict(sources), name)


def forget_functions() -> None:
    """Clear a lasting worker of an earlier run's code."""
    _restore.cache_clear()
    deactivate()


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # A cached function pickles by name, which a worker cannot look up in a notebook.
        if isinstance(value, _CACHED_FUNCTION) and isinstance(value.__wrapped__, FunctionType):
            module = value.__wrapped__.__module__
            if module == "__main__" or module in cloudpickle.list_registry_pickle_by_value():
                size = value.cache_parameters()["maxsize"]
                return _with_cache, (value.__wrapped__, size)
        return super().reducer_override(value)


def _with_cache(function: AnyFunction, size: int | None) -> AnyFunction:
    return functools.lru_cache(maxsize=size)(function)


def pickle_by_value(value: object, modules: set[str]) -> bytes:
    """Pickle `value` with the code of `modules` as it is in memory, whatever is on disk."""
    fresh = modules & sys.modules.keys() - cloudpickle.list_registry_pickle_by_value()
    for name in fresh:
        cloudpickle.register_pickle_by_value(sys.modules[name])
    try:
        stream = io.BytesIO()
        _Pickler(stream).dump(value)
        return stream.getvalue()
    finally:
        for name in fresh:
            cloudpickle.unregister_pickle_by_value(sys.modules[name])
