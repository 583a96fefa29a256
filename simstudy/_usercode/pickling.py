"""Carrying users' functions and values to other processes, as they are in this one's memory."""

from __future__ import annotations

import functools
import io
import pickle
import random
import sys
from types import FunctionType
from typing import Any

import cloudpickle
import numpy as np

from simstudy._core.declare import AnyFunction
from simstudy._usercode.fingerprint import Fingerprint

_CACHED_FUNCTION = type(functools.cache(len))


def pickled(value: object, fingerprint: Fingerprint, importable: Any = ()) -> bytes:
    """Pickle `value` with the code of its local modules, but for the `importable` ones."""
    modules = (fingerprint.modules - set(importable)) & sys.modules.keys()
    modules -= cloudpickle.list_registry_pickle_by_value()
    for name in modules:
        cloudpickle.register_pickle_by_value(sys.modules[name])
    try:
        # cloudpickle takes only the globals that a function's code names.
        extra = [each for each in fingerprint.in_strings if each[0].__module__ not in importable]
        stream = io.BytesIO()
        _Pickler(stream).dump((value, extra))
        return stream.getvalue()
    finally:
        for name in modules:
            cloudpickle.unregister_pickle_by_value(sys.modules[name])


def unpickled(content: bytes) -> Any:
    value, extra = pickle.loads(content)
    for function, names in extra:
        function.__globals__.update(names | function.__globals__)
    return value


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # A frozen SciPy law draws from the global generator, which is the one that is seeded.
        if value is np.random.mtrand._rand or value is random._inst:
            return _global_generator, (value is random._inst,)
        # A cached function pickles by name, which a worker cannot look up in a notebook.
        if isinstance(value, _CACHED_FUNCTION) and isinstance(value.__wrapped__, FunctionType):
            module = value.__wrapped__.__module__
            if module == "__main__" or module in cloudpickle.list_registry_pickle_by_value():
                size = value.cache_parameters()["maxsize"]
                return _with_cache, (value.__wrapped__, size)
        return super().reducer_override(value)


def _with_cache(function: AnyFunction, size: int | None) -> AnyFunction:
    return functools.lru_cache(maxsize=size)(function)


def _global_generator(of_python: bool) -> Any:
    return random._inst if of_python else np.random.mtrand._rand
