"""A function of a study, in a form that can be compared, stored and sent to a worker."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from functools import cached_property
from types import FunctionType
from typing import Any

from simstudy._core.declare import AnyFunction, mark_of
from simstudy._core.study import digest
from simstudy._usercode.fingerprint import Fingerprint, home_of
from simstudy._usercode.importing import activate
from simstudy._usercode.locality import is_local_module
from simstudy._usercode.pickling import pickled, unpickled
from simstudy._usercode.r.function import RFunction
from simstudy._usercode.sources import Sources

_PASSES_ARGUMENTS_ON = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS


class Function:
    """A callable, with the snapshot of the user's files that it needs."""

    def __init__(
        self, target: AnyFunction, sources: Sources, name: str = "", words: tuple[str, ...] = ()
    ) -> None:
        """`words` stand in the config's text values, which may be model formulas."""
        self.target, self.sources, self.words = target, sources, words
        self.name = name or getattr(target, "__name__", type(target).__name__)
        self.is_from_a_file = ":" in self.name
        self.is_excused = False  # Whether a block says that it need not repeat its results.
        self.key_of: Callable[[Function], str] = lambda function: function.fingerprint.digest

    @cached_property
    def origin(self) -> str:
        """A function that was found by name is made by the text of the user's files."""
        texts = sorted(source.text for source in self.sources.values())
        return digest(self.name, texts) if self.is_from_a_file else ""

    @cached_property
    def fingerprint(self) -> Fingerprint:
        return Fingerprint(self.target, self.origin, self.words)

    def fingerprint_now(self) -> str:
        return Fingerprint(self.target, self.origin, self.words).digest

    @property
    def key(self) -> str:
        """What its results are stored under: its fingerprint, and the state of what it reads."""
        return self.key_of(self)

    @cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        if isinstance(self.target, RFunction):
            return self.target.parameters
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
        return home_of(self.target).startswith("simstudy.") and not self.is_in_r

    @property
    def is_in_r(self) -> bool:
        return isinstance(self.target, RFunction)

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
            self._companions[id(target)].key_of = lambda function: self.key_of(function)
        return self._companions[id(target)]

    def marked(self, mark: str) -> Function | None:
        """Return the function that a decorator attached to this one."""
        target = mark_of(self.target, mark)
        return self.companion(target) if target else None

    @cached_property
    def _pickled(self) -> bytes:
        return pickled(self.target, self.fingerprint, self.sources.keys())

    def __repr__(self) -> str:
        return f"Function({self.fingerprint.digest})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (
            self._pickled,
            tuple(self.sources.items()),
            self.name,
            self.words,
            self.key,
        )


@functools.lru_cache(maxsize=256)
def _restore(
    content: bytes, sources: tuple[Any, ...], name: str, words: tuple[str, ...], key: str
) -> Function:
    activate(dict(sources))
    function = Function(unpickled(content), dict(sources), name, words)
    function.key_of = lambda each: key if each is function else each.fingerprint.digest
    return function
