"""How the library's loops are compiled. Import this lazily, since it loads numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Loop = TypeVar("Loop", bound=Callable[..., Any])


def cached_njit(**options: Any) -> Callable[[Loop], Loop]:
    """Return numba's `njit` with these options, which caches on disk wherever it can write."""

    def decorate(loop: Loop) -> Loop:
        try:
            return cast(Loop, njit(cache=True, **options)(loop))
        except RuntimeError:  # numba refuses to cache if the install and the home are read-only.
            return cast(Loop, njit(**options)(loop))

    return decorate
