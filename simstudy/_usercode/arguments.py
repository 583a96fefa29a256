"""From a `Call` to something that can be called, on whichever machine it is."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from simstudy._core.study import Call, DataFile, Opaque
from simstudy._usercode.function import Function

# Where a worker on another machine has put each `{file: ...}`, by digest.
travelled_files: dict[str, Path] = {}


def arguments_of(call: Call) -> dict[str, Any]:
    """Return new objects for the call's arguments, as its function gets them."""
    return {name: _received(value) for name, value in call.arguments.items()}


def ready(call: Call) -> Callable[..., Any]:
    return partial(call.function.target, **arguments_of(call))


def _received(value: Any) -> Any:
    if isinstance(value, list):
        return [_received(item) for item in value]
    if isinstance(value, dict):
        return {key: _received(item) for key, item in value.items()}
    if isinstance(value, DataFile):
        return travelled_files.get(value.digest, value.path)
    if isinstance(value, Opaque):
        return pickle.loads(value.pickled)
    return value.target if isinstance(value, Function) else value
