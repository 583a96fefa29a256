"""Python's audit events. A hook sees all of them and cannot be removed, so there is only one."""

import sys
from collections.abc import Callable
from typing import Any

Listener = Callable[[str, tuple[Any, ...]], None]

_listeners: dict[str, Listener] = {}


def listen(listener: Listener, *events: str) -> None:
    """Each event has one listener, which is called two frames below the code that raised it."""
    if not _listeners:
        sys.addaudithook(_hook)
    _listeners.update(dict.fromkeys(events, listener))


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _listeners:
        _listeners[event](event, arguments)
