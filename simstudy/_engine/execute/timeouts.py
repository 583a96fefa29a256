"""Time limits, as a worker sees them.

Nothing inside a process can stop every loop, so a limited call only shows its deadline on the
beacon, and the process is killed from outside. Its successor is told which call that was, and
raises `TimedOut` in its place. From there on a time-out is a failure like any other.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from time import monotonic_ns
from typing import Any

from simstudy._engine.execute.beacon import BEACON, CALL, CALL_ROWS, CALL_START, DEADLINE
from simstudy._usercode.events import listen

# A number for the function and its data, then the first replicate of the call and their count.
CallId = tuple[int, int, int]
Stack = tuple[tuple[str, int, str], ...]  # Files, lines and functions, the outermost first.

_LONGEST = 1e9  # Seconds that a slot can hold.


class TimedOut(TimeoutError):
    def __init__(self, limit: float, stack: Stack) -> None:
        super().__init__(f"it took more than the timeout of {limit:g} s")
        self.limit, self.stack = limit, stack


class _Clock:
    """A new worker must import and compile again, so that time is not held against a call."""

    def __init__(self) -> None:
        self.is_on = False  # Only a worker that can be killed has limits.
        self.stopped: dict[CallId, Stack] = {}
        self.timeouts = 0  # Raised so far.
        self._allowed, self._pauses = 0, 0
        self._imported: set[str] = set()
        self._hears_numba = False

    def run(self, call: CallId, limit: float, work: Callable[[], Any]) -> Any:
        if call not in self.stopped:
            self._listen_to_numba()
            slots = BEACON.slots
            slots[CALL], slots[CALL_START], slots[CALL_ROWS] = call
            self._allowed, self._pauses = max(1, int(1e9 * min(limit, _LONGEST))), 0
            self._restart()
            try:
                result = work()
                if not 0 < slots[DEADLINE] < monotonic_ns():
                    return result
            finally:
                slots[DEADLINE] = self._allowed = 0
            self.stopped[call] = ()  # It ended too late, but before the kill.
        self.timeouts += 1
        raise TimedOut(limit, self.stopped[call])

    def _restart(self) -> None:
        if self._allowed:
            BEACON.slots[DEADLINE] = 0 if self._pauses else monotonic_ns() + self._allowed

    def _pause(self, change: int) -> None:
        self._pauses += change
        self._restart()

    def turn_on(self) -> None:
        self.is_on = True
        listen(self._on_import, "import")

    def _listen_to_numba(self) -> None:
        events: Any = sys.modules.get("numba.core.event")
        if not self._hears_numba and hasattr(events, "register"):
            self._hears_numba = True
            methods = {"on_start": lambda *_: self._pause(1), "on_end": lambda *_: self._pause(-1)}
            events.register("numba:compiler_lock", type("Pause", (events.Listener,), methods)())

    def _on_import(self, event: str, arguments: tuple[Any, ...]) -> None:
        if arguments[0] not in self._imported:
            self._imported.add(arguments[0])
            self._listen_to_numba()
            self._restart()


CLOCK = _Clock()
