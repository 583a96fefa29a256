"""How a built-in shortcut or exact risk steps aside when its input is refused."""

from collections.abc import Iterator
from contextlib import contextmanager

from simstudy._core.declare import NotApplicable


@contextmanager
def stepping_aside() -> Iterator[None]:
    """Leave bad input to the full path, which reports it."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise NotApplicable(str(error)) from error
