"""A digest of everything that a function or value depends on.

It follows the globals, defaults and closures that a function refers to, so an edit elsewhere in
the same file, or to a comment, leaves it unchanged. Installed libraries count by name and version.
"""

from __future__ import annotations

import copyreg
import ctypes
import dis
import gc
import hashlib
import io
import os
import sys
import threading
import uuid
from collections.abc import Iterable, Iterator, MappingView
from contextlib import suppress
from functools import partial
from itertools import pairwise
from types import CodeType, FunctionType, MappingProxyType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

from simstudy._core.study import digest
from simstudy._usercode.generators import (
    GENERATORS,
    IN_NUMBA,
    OF_LIBRARIES,
    is_global_generator,
    is_own_generator,
)
from simstudy._usercode.inputs import signature_of
from simstudy._usercode.locality import is_local_module
from simstudy._usercode.r.embedding import R_GENERATOR
from simstudy._usercode.r.function import RFunction
from simstudy._usercode.r.objects import RArray, RObject
from simstudy._usercode.strings import paths_among, strings_among, words_of_formula
from simstudy._usercode.versions import version_of
from simstudy._usercode.watch import name_of

_ATOMS = (type(None), bool, int, float, complex, str, bytes, range, type(...))
_HOLDERS = (property, classmethod, MappingProxyType, MappingView, np.ufunc)
_STATELESS = (io.IOBase, type(threading.Lock()), type(threading.RLock()), MemberDescriptorType)
_REFLECTION = {"globals", "eval", "exec", "__name__"}
_BOOKKEEPING = {
    *("__builtins__", "__cached__", "__dict__", "__doc__", "__file__", "__firstlineno__"),
    *("__loader__", "__path__", "__spec__", "__weakref__", "__slotnames__", "_abc_impl"),
    *("__warningregistry__", "__dataclass_fields__", "__dataclass_params__"),
    *("__annotate__", "__annotate_func__", "__annotations_cache__", "__classdictcell__"),
}


def home_of(function: object) -> str:
    """Return the module whose code a callable is. `functools.wraps` disguises `__module__`."""
    if isinstance(function, FunctionType):
        return str(function.__globals__.get("__name__"))
    return type(function).__module__


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


class Fingerprint:
    """The digest of a value, with the local modules and the generators that it reaches."""

    def __init__(self, value: object, origin: object = None, words: Iterable[str] = ()) -> None:
        """`origin` stands in for a part that cannot be looked into. Without it, no two agree.

        `words` stand in formulas that the function may be given.
        """
        self.code: set[str] = set()  # The user's functions that it may run.
        self.paths: dict[str, None] = {}
        self.caches: list[Any] = []
        self.in_strings: list[tuple[FunctionType, dict[str, Any]]] = []
        self._words, self._is_compiled = set(words), False
        self.is_blind = False
        self.modules: set[str] = set()
        self.libraries: set[str] = set()
        self.generators: list[Any] = []
        self._seen: dict[int, tuple[object, str]] = {}
        self.digest = self._of(value)
        if self.is_blind:
            self.digest = digest(self.digest, origin or uuid.uuid4())

    def _of(self, value: Any) -> str:
        if type(value) in _ATOMS:
            return repr(value)
        if self._is_compiled and _reaches_a_global_generator(value):
            self.generators += [each for each in IN_NUMBA if each not in self.generators]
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
        if type(value) is RArray:
            return [np.asarray(value), value.original]
        if isinstance(value, GENERATORS):  # The engine seeds these, so their state is no input.
            if is_own_generator(value):
                self.generators.append(value)
            return []
        if isinstance(value, CodeType):
            layout = value.co_argcount, value.co_kwonlyargcount, value.co_varnames
            self.code.add(name_of(value))
            return [
                value.co_code,
                _constants(value),
                value.co_names,
                value.co_exceptiontable,
                layout,
            ]
        if isinstance(value, ModuleType):
            return self._definition(value, value.__name__, "")
        if isinstance(value, type):
            return self._definition(value, value.__module__, value.__qualname__)
        if isinstance(value, FunctionType):
            return self._definition(value, home_of(value), value.__code__.co_qualname)
        if isinstance(value, RFunction | RObject):
            return self._of_r(value)
        return self._object(value)

    def _of_r(self, value: RFunction | RObject) -> list[Any]:
        self.generators += [R_GENERATOR] * (R_GENERATOR not in self.generators)
        if isinstance(value, RObject):
            self.is_blind = True
            return []
        self.code |= value.dependencies.readers
        self.paths |= dict.fromkeys(value.dependencies.paths)
        return [value.dependencies.digest]

    def _definition(self, value: Any, module: str, name: str) -> list[Any]:
        if not is_local_module(module):
            self.libraries.add(package := module.partition(".")[0])
            generator = OF_LIBRARIES.get(package)
            self.generators += [generator] if generator and generator not in self.generators else []
            held = [] if _is_known_by(name, module, value) else _what_sets_apart(value)
            return [module, name, version_of(module), held]
        self.modules.add(module)
        members = _members(value)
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
        values = [step.argval for step in steps if step.opname == "LOAD_CONST"]
        values += [*found.values(), *(function.__defaults__ or ()), *_closure(function)]
        found |= self._named_in(list(strings_among(values)), function, found)
        for position, step in enumerate(steps):
            if step.opname == "IMPORT_NAME":
                before = [s.argval for s in steps[:position] if s.opname != "EXTENDED_ARG"]
                level, members = before[-2:]
                with suppress(Exception):  # The replicates will report it, if they get there.
                    found[f"import {step.argval}"] = __import__(
                        step.argval, scope, None, members, level
                    )
        return found

    def _named_in(
        self, texts: list[str], function: FunctionType, known: dict[str, Any]
    ) -> dict[str, Any]:
        scope = function.__globals__
        folder = os.path.dirname(scope.get("__file__") or "")
        for path in paths_among(texts):
            self.paths |= dict.fromkeys([path, os.path.join(folder, path)])
        words = self._words.union(*map(words_of_formula, texts)) & scope.keys()
        if named := {name: scope[name] for name in sorted(words - known.keys() - _BOOKKEEPING)}:
            self.in_strings.append((function, named))
        return named

    def _object(self, value: Any) -> list[Any]:
        # Caches and compilers such as lru_cache and numba keep the function that they wrap.
        is_wrapper = callable(value) and hasattr(value, "__wrapped__")
        if is_wrapper and not (
            isinstance(value, partial) or is_local_module(type(value).__module__)
        ):
            if hasattr(value, "cache_clear") and is_local_module(home_of(value.__wrapped__)):
                self.caches.append(value)
            is_numbas = type(value).__module__.startswith("numba.")
            return self._compiled(value) if is_numbas else [value.__wrapped__]
        if isinstance(value, ctypes.CDLL):  # Its handle differs in every process.
            return [value._name, signature_of(f"file:{value._name}")]
        if hasattr(type(value), "argtypes") and (name := getattr(value, "__name__", "")):
            return [name, repr(value.restype), repr(value.argtypes)]
        if isinstance(value, _HOLDERS):
            return [getattr(value, "__name__", ""), *gc.get_referents(value)]
        try:
            reducer = copyreg.dispatch_table.get(type(value))
            recipe = reducer(value) if reducer else value.__reduce_ex__(4)
        except Exception:
            self.is_blind |= not isinstance(value, _STATELESS)
            return [type(value)]
        if isinstance(recipe, str):
            return [
                recipe,
                version_of(getattr(value, "__module__", None) or type(value).__module__),
            ]
        return [list(part) if isinstance(part, Iterator) else part for part in recipe]

    def _compiled(self, value: Any) -> list[Any]:
        before, self._is_compiled = self._is_compiled, True
        code, self._is_compiled = self._of(value.__wrapped__), before
        # Signatures that were declared decide the result. Those met at run time do not.
        declared = "" if getattr(value, "_can_compile", True) else str(value.nopython_signatures)
        return [code, repr(getattr(value, "targetoptions", None)), declared]


def _reaches_a_global_generator(value: Any) -> bool:
    """`np.random` does, and `rng.random` does not."""
    if not isinstance(value, CodeType):
        return is_global_generator(value)
    return any(
        step.opcode in dis.hasname and step.argval == "random" and before.argval != "rng"
        for before, step in pairwise(dis.get_instructions(value))
    )


def _is_known_by(name: str, module: str, value: Any) -> bool:
    """A lambda shares its name with others, and so does what a factory or a loop defines."""
    found: Any = sys.modules.get(module)
    for part in name.split(".") if name else ():
        found = getattr(found, "__dict__", {}).get(part)
    return not name or found is value or getattr(found, "__wrapped__", None) is value


def _what_sets_apart(value: Any) -> list[Any]:
    """Of a library's function or class. It may hold the user's function or settings."""
    if isinstance(value, FunctionType):
        return [_text_of(value.__code__), value.__defaults__, value.__kwdefaults__, _closure(value)]
    return [_members(value)] if "<locals>" in value.__qualname__ else []


def _text_of(code: CodeType) -> list[Any]:
    constants = [_text_of(c) if isinstance(c, CodeType) else c for c in _constants(code)]
    return [code.co_code, code.co_names, constants]


def _members(value: Any) -> dict[str, Any]:
    return {key: item for key, item in vars(value).items() if key not in _BOOKKEEPING}


def _constants(code: CodeType) -> list[Any]:
    """Return those that its instructions use, so that a docstring does not count."""
    used = {step.arg for step in dis.get_instructions(code) if step.opcode in dis.hasconst}
    return [each if index in used else None for index, each in enumerate(code.co_consts)]


def _closure(function: Any) -> list[Any]:
    contents = []
    for cell in getattr(function, "__closure__", None) or ():
        with suppress(ValueError):  # The cell is not filled yet.
            contents.append(cell.cell_contents)
    return contents
