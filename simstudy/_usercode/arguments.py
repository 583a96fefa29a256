"""From a `Call` to something that can be called, on whichever machine it is."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from simstudy._core.study import Call, DataFile, Opaque
from simstudy._usercode.function import Function
from simstudy._usercode.pickling import unpickled
from simstudy._usercode.strings import paths_among, strings_among

# Where a worker on another machine has put each `{file: ...}`, by digest.
travelled_files: dict[str, Path] = {}


def arguments_of(call: Call) -> dict[str, Any]:
    """Return new objects for the call's arguments, as its function gets them."""
    return {name: _received(value) for name, value in call.arguments.items()}


def ready(call: Call) -> Callable[..., Any]:
    return partial(call.function.target, **arguments_of(call))


def named_paths(call: Call) -> list[str]:
    """Return the paths that stand in the function's text or among its arguments."""
    texts = strings_among(call.arguments.values())
    return [*call.function.fingerprint.paths, *paths_among(texts)]


def _received(value: Any) -> Any:
    if isinstance(value, list):
        return [_received(item) for item in value]
    if isinstance(value, dict):
        return {key: _received(item) for key, item in value.items()}
    if isinstance(value, DataFile):
        return travelled_files.get(value.digest, value.path)
    if isinstance(value, Opaque):
        return unpickled(value.pickled)
    return value.target if isinstance(value, Function) else value
