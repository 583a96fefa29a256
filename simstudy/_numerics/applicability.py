"""How a built-in shortcut or exact risk steps aside.

It checks its input as the full path does, inside `with stepping_aside():`, and raises
`NotApplicable` for an assumption of its own. An error outside that block ends the run.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from inspect import signature
from typing import Any, TypeVar

from simstudy._core.declare import AnyFunction, NotApplicable

Law = TypeVar("Law")


@contextmanager
def stepping_aside() -> Iterator[None]:
    """Leave bad input to the full path, which reports it."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise NotApplicable(str(error)) from error


def given(law: Callable[..., Law]) -> Callable[[Callable[[Law], Any]], AnyFunction]:
    """Turn `use(law(theta, **parameters))` into a function with the parameters of `law`.

    One description of an estimator's errors then serves its exact risk and its shortcuts. Both
    run in the block that steps aside.
    """

    def decorate(use: Callable[[Law], Any]) -> AnyFunction:
        @wraps(use)
        def declared(theta: Any, **parameters: Any) -> Any:
            with stepping_aside():
                return use(law(theta, **parameters))

        declared.__signature__ = signature(law)  # type: ignore[attr-defined]
        return declared

    return decorate
