"""One description of an estimator's errors serves both its exact risk and its shortcuts."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Any, TypeVar

from simstudy._core.declare import AnyFunction
from simstudy._numerics.applicability import stepping_aside

Law = TypeVar("Law")


def given(law: Callable[..., Law]) -> Callable[[Callable[[Law], Any]], AnyFunction]:
    """Turn `use(law(theta, **parameters))` into a function with the parameters of `law`.

    It steps aside where `law` raises ValueError, and the full path then reports the mistake.
    """

    def decorate(use: Callable[[Law], Any]) -> AnyFunction:
        @wraps(use)
        def declared(theta: Any, **parameters: Any) -> Any:
            with stepping_aside():
                return use(law(theta, **parameters))

        declared.__signature__ = signature(law)  # type: ignore[attr-defined]
        return declared

    return decorate
