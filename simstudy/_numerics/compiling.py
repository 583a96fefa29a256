"""How the library's loops are compiled. Import this lazily, since it loads numba."""

import ast
import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Loop = TypeVar("Loop", bound=Callable[..., Any])


def cached_njit(**options: Any) -> Callable[[Loop], Loop]:
    """Return numba's `njit` with these options, which caches on disk wherever it can write."""

    def decorate(loop: Loop) -> Loop:
        # numba compiles callees and constants in, but watches only the loop's own file. It names
        # its files after the loop, so a new name for each state of the sources leaves none stale.
        loop.__qualname__ = f"{loop.__name__}_{_digest_of_sources(loop.__module__)}"
        compiled = numba.njit(**options)(loop)
        with suppress(RuntimeError):  # Both the install and the home are read-only.
            compiled._cache = _OptionalCache(loop)
        return cast(Loop, compiled)

    return decorate


class _OptionalCache(FunctionCache):
    """A full, unreadable or damaged cache costs a compilation, and is no failure of the caller."""

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:  # Unpickling a damaged file may raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):  # Saving reads the index too.
            super().save_overload(*arguments)


@cache
def _digest_of_sources(module: str) -> str:
    """Digest a module's file, and those of its project that it imports, directly or not."""
    top = _file_of(module.partition(".")[0]) or _file_of(module)
    sources, waiting = {}, [module]
    while waiting:
        name = waiting.pop()
        file = _file_of(name)
        if top and file and name not in sources and file.is_relative_to(top.parent):
            sources[name] = file.read_bytes()
            waiting += _imports(sources[name], sys.modules[name].__package__)
    state = numba.__version__, sorted(sources.items())
    return hashlib.sha256(repr(state).encode()).hexdigest()[:12]


def _file_of(module: str) -> Path | None:
    file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    return file if file.suffix == ".py" and file.is_file() else None


def _imports(source: bytes, package: str | None) -> Iterator[str]:
    """Yield the names that may be modules. A loop sees only the imports at the top level."""
    for node in ast.parse(source).body:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = resolve_name("." * node.level + (node.module or ""), package)
            yield from (parent, *(f"{parent}.{alias.name}" for alias in node.names))
