"""A digest of everything that a function or value depends on.

It follows the globals, defaults and closures that a function refers to, so an edit elsewhere in
the same file, or to a comment, leaves it unchanged. Installed libraries count by name and version.
"""

from __future__ import annotations

import copyreg
import dis
import gc
import hashlib
import importlib
import io
import sys
import threading
import uuid
from collections.abc import Iterator, MappingView
from contextlib import suppress
from functools import cache, partial
from types import CodeType, FunctionType, MappingProxyType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

from simstudy._core import library
from simstudy._core.study import digest
from simstudy._usercode.generators import GENERATORS, is_own_generator
from simstudy._usercode.sources import is_local_module

_ATOMS = (type(None), bool, int, float, complex, str, bytes, range, type(...))
_HOLDERS = (property, classmethod, MappingProxyType, MappingView, np.ufunc)
_STATELESS = (io.IOBase, type(threading.Lock()), type(threading.RLock()), MemberDescriptorType)
_REFLECTION = {"globals", "eval", "exec", "__name__"}
_BOOKKEEPING = {
    *("__builtins__", "__cached__", "__dict__", "__doc__", "__file__", "__firstlineno__"),
    *("__loader__", "__path__", "__spec__", "__weakref__", "__slotnames__", "_abc_impl"),
    *("__warningregistry__", "__dataclass_fields__", "__dataclass_params__"),
}


@cache
def built_ins(with_families: bool = True) -> str:
    """A study of the user's own functions outlives a change to the families or to SciPy."""
    contents = b"".join(path.read_bytes() for path in library.source_files(with_families))
    scipy = with_families and importlib.import_module("scipy").__version__
    return digest(hashlib.sha256(contents.replace(b"\r", b"")).hexdigest(), scipy)


def home_of(function: object) -> str:
    """Return the module whose code a callable is. `functools.wraps` disguises `__module__`."""
    if isinstance(function, FunctionType):
        return str(function.__globals__.get("__name__"))
    return type(function).__module__


def _library(name: str) -> str:
    package = name.partition(".")[0]
    if package == "simstudy":
        return built_ins(library.is_in_family(name))
    return str(getattr(sys.modules.get(package), "__version__", ""))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


class Fingerprint:
    """The digest of a value, with the local modules and the generators that it reaches."""

    def __init__(self, value: object, origin: object = None) -> None:
        """`origin` stands in for a part that cannot be looked into. Without it, no two agree."""
        self.is_blind = False
        self.modules: set[str] = set()
        self.generators: list[Any] = []
        self._seen: dict[int, tuple[object, str]] = {}
        self.digest = self._of(value)
        if self.is_blind:
            self.digest = digest(self.digest, origin or uuid.uuid4())

    def _of(self, value: Any) -> str:
        if type(value) in _ATOMS:
            return repr(value)
        if id(value) not in self._seen:
            # The value is kept so that its id stays its own.
            self._seen[id(value)] = value, "cycle"
            parts = [self._of(part) for part in self._parts(value)]
            if isinstance(value, set | frozenset):
                parts.sort()
            self._seen[id(value)] = value, digest(type(value).__name__, *parts)
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> list[Any]:
        if type(value) in (tuple, list, set, frozenset):
            return list(value)
        if type(value) is dict:
            return [part for item in value.items() for part in item]
        if type(value) is np.ndarray and not value.dtype.hasobject:
            return [str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).digest()]
        if isinstance(value, GENERATORS):  # The engine seeds these, so their state is no input.
            if is_own_generator(value):
                self.generators.append(value)
            return []
        if isinstance(value, CodeType):
            layout = value.co_argcount, value.co_kwonlyargcount, value.co_varnames
            return [value.co_code, value.co_consts, value.co_names, value.co_exceptiontable, layout]
        if isinstance(value, ModuleType):
            return self._definition(value, value.__name__, "")
        if isinstance(value, type):
            return self._definition(value, value.__module__, value.__qualname__)
        if isinstance(value, FunctionType):
            return self._definition(value, home_of(value), value.__code__.co_qualname)
        return self._object(value)

    def _definition(self, value: Any, module: str, name: str) -> list[Any]:
        if not is_local_module(module):
            # A library's decorator or factory may hold the user's function or settings.
            held = _closure(value) if "<locals>" in name else []
            return [module, name, _library(module), held]
        self.modules.add(module)
        members = {key: item for key, item in vars(value).items() if key not in _BOOKKEEPING}
        if not isinstance(value, FunctionType):
            return [type(value), getattr(value, "__bases__", ()), members]
        defaults = value.__defaults__, value.__kwdefaults__
        return [value.__code__, defaults, _closure(value), members, self._referred_to(value)]

    def _referred_to(self, function: FunctionType) -> dict[str, Any]:
        steps = list(_instructions(function.__code__))
        scope = function.__globals__
        names = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        if names & _REFLECTION:
            names = scope.keys() - _BOOKKEEPING
        found = {name: scope[name] for name in sorted(names & scope.keys())}
        for position, step in enumerate(steps):
            if step.opname == "IMPORT_NAME":
                before = [s.argval for s in steps[:position] if s.opname != "EXTENDED_ARG"]
                level, members = before[-2:]
                with suppress(Exception):  # The replicates will report it, if they get there.
                    found[f"import {step.argval}"] = __import__(
                        step.argval, scope, None, members, level
                    )
        return found

    def _object(self, value: Any) -> list[Any]:
        # Caches and compilers such as lru_cache and numba keep the function that they wrap.
        is_wrapper = callable(value) and hasattr(value, "__wrapped__")
        if is_wrapper and not (
            isinstance(value, partial) or is_local_module(type(value).__module__)
        ):
            return [value.__wrapped__]
        if isinstance(value, _HOLDERS):
            return [getattr(value, "__name__", ""), *gc.get_referents(value)]
        try:
            reducer = copyreg.dispatch_table.get(type(value))
            recipe = reducer(value) if reducer else value.__reduce_ex__(4)
        except Exception:
            self.is_blind |= not isinstance(value, _STATELESS)
            return [type(value)]
        if isinstance(recipe, str):
            return [recipe, _library(getattr(value, "__module__", None) or type(value).__module__)]
        return [list(part) if isinstance(part, Iterator) else part for part in recipe]


def _closure(function: Any) -> list[Any]:
    contents = []
    for cell in getattr(function, "__closure__", None) or ():
        with suppress(ValueError):  # The cell is not filled yet.
            contents.append(cell.cell_contents)
    return contents
