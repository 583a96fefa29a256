"""How a built-in says that its input lies where it cannot give the right value."""

from collections.abc import Iterator
from contextlib import contextmanager


class OutOfRange(ValueError):
    """The input is off the support, too fine to resolve, or has no finite integral."""


@contextmanager
def refusing_as(name: str) -> Iterator[None]:
    """Put a built-in's name on the refusals of the helpers that it shares with others."""
    try:
        yield
    except OutOfRange as error:
        raise ValueError(f"{name}: {error}") from None
