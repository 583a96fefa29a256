"""From a `Call` to something that can be called, on whichever machine it is."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from simstudy._core.study import Call, DataFile, Opaque
from simstudy._usercode.copying import freeze
from simstudy._usercode.fingerprint import Fingerprint
from simstudy._usercode.function import Function

# Where a worker on another machine has put each `{file: ...}`, by digest.
travelled_files: dict[str, Path] = {}


def ready(call: Call, **offered: Any) -> Callable[..., Any]:
    """Bind the call's arguments, and those of `offered` that it wants."""
    arguments = {name: _received(value) for name, value in call.arguments.items()}
    wanted = {name: value for name, value in offered.items() if name in call.wants}
    target = call.function.target
    bound = partial(target, **arguments, **wanted) if arguments or wanted else target
    own = {name: value for name, value in call.arguments.items() if isinstance(value, list | dict)}
    if own and not call.function.is_builtin:
        # Each call gets its own lists and dicts, lest one replicate change them for the next.
        return lambda *leading, **named: bound(*leading, **named, **_received(own))
    return bound


def generators_of(call: Call) -> list[Any]:
    """Return the generators that a function keeps at module level, or is given in a dict config."""
    objects = [_unpickled(each)[1] for each in _opaques(call.arguments)]
    own = [] if call.function.is_builtin else call.function.fingerprint.generators
    return [*own, *(generator for held in objects for generator in held)]


def _opaques(value: Any) -> Iterator[Opaque]:
    if isinstance(value, Opaque):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _opaques(item)


def _received(value: Any) -> Any:
    if isinstance(value, list):
        return [_received(item) for item in value]
    if isinstance(value, dict):
        return {key: _received(item) for key, item in value.items()}
    if isinstance(value, DataFile):
        return travelled_files.get(value.digest, value.path)
    if isinstance(value, Opaque):
        return _unpickled(value)[0]
    return value.target if isinstance(value, Function) else value


@lru_cache(maxsize=64)
def _unpickled(value: Opaque) -> tuple[Any, list[Any]]:
    restored = freeze(pickle.loads(value.pickled))
    return restored, Fingerprint(restored).generators
