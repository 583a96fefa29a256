"""Handing a generator to a user's numba function without taking it apart at each call.

numba spends 10 µs on that. So it is done once, and a compiled caller picks up the parts.
Import this lazily, since it loads numba.
"""

from __future__ import annotations

import inspect
from functools import lru_cache
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

_GENERATOR = numba.typeof(np.random.default_rng(0))
_WORDS = 32  # numba's form of a generator has nine.


class HeldGenerator:
    """A generator in numba's form, at `address` for as long as this lives."""

    def __init__(self, generator: np.random.Generator) -> None:
        self._generator, self._parts = generator, np.zeros(_WORDS, np.uint64)
        self.address = self._parts.ctypes.data
        _hold(generator, self.address)


@lru_cache(maxsize=256)
def taking_an_address(function: Any, generator: str) -> Any:
    """Return `function` with an address for its parameter `generator`, or None if it cannot be."""
    parameters = inspect.signature(function.py_func).parameters
    options = function.targetoptions
    if (
        any(each.kind is not each.POSITIONAL_OR_KEYWORD for each in parameters.values())
        or inspect.isgeneratorfunction(function.py_func)
        or options.get("forceobj")
        or options.get("inline", "never") != "never"  # It would lose its own options.
    ):
        return None
    passed = [f"__pick_up({name})" if name == generator else name for name in parameters]
    scope = {"__function": function, "__pick_up": _pick_up, "__name__": __name__}
    caller = eval(f"lambda {', '.join(parameters)}: __function({', '.join(passed)})", scope)
    caller.__defaults__ = function.py_func.__defaults__
    return numba.njit(caller)


@intrinsic
def _put_down(typing_context: Any, generator: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        parts = context.make_helper(builder, generator, arguments[0])
        parts.meminfo = parts.meminfo.type(None)  # Python owns it, so numba counts no references.
        value = parts._getvalue()
        assert context.get_abi_sizeof(value.type) <= 8 * _WORDS
        builder.store(value, builder.inttoptr(arguments[1], value.type.as_pointer()))

    return numba.void(generator, address), emit


@intrinsic
def _pick_up(typing_context: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = context.get_value_type(_GENERATOR).as_pointer()
        return builder.load(builder.inttoptr(arguments[0], pointer))

    return _GENERATOR(address), emit


@numba.njit
def _hold(generator: Any, address: int) -> None:
    _put_down(generator, address)  # type: ignore[call-arg, unused-ignore]
