"""What becomes of an error: a replicate's failure, or the end of the study."""

from __future__ import annotations

import re
import subprocess
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from textwrap import indent

from simstudy._core.declare import NotApplicable
from simstudy._core.errors import StudyError, users_traceback
from simstudy._core.fields import LabelError, MissingEstimate
from simstudy._core.findings import TIMEOUT, Failure
from simstudy._core.study import Call, Point, show_values
from simstudy._engine.execute.printing import PRINTED, last_lines
from simstudy._engine.execute.timeouts import TimedOut

# `sys.exit` in a user's function is a failure like any other.
FAILURES = (Exception, SystemExit)

NOT_FINITE = Failure("not finite", "the estimate or its loss is NaN or infinite")


class Raised(Exception):
    """An error of a function that another one waited for, such as a step."""

    def __init__(self, error: BaseException, call: Call) -> None:
        self.error, self.call = error, call


@contextmanager
def refusing(call: Call, point: Point) -> Iterator[None]:
    """Stop the study at an error outside any replicate, such as in a fixed theta or a bound."""
    try:
        yield
    except (StudyError, NotApplicable):
        raise
    except FAILURES as error:
        raise refusal(error, call, point) from None


def refusal(error: BaseException, call: Call, point: Point) -> StudyError:
    at = f" at {show_values(point)}" if point else ""
    if isinstance(error, MemoryError):
        return StudyError(call.place, f"a replicate does not fit in memory{at}: {error}")
    if isinstance(error, LabelError):
        return StudyError(call.place, f"{call.function.name}{at}: {error}")
    detail = described(error)
    detail = f"\n{detail}" if "\n" in detail else f" {detail.removeprefix('ValueError: ')}"
    return StudyError(call.place, f"{call.function.name} failed{at}:{detail}")


def described(error: BaseException) -> str:
    """Return the user's traceback, with what a program or a library had to say just before."""
    if said := _said_by_a_program(error):
        return f"{users_traceback(error)}\nThe program said:\n{indent(said, '  ')}"
    if printed := PRINTED.latest():
        return f"{users_traceback(error)}\nThe last lines printed:\n{indent(printed, '  ')}"
    return users_traceback(error)


def _said_by_a_program(error: BaseException) -> str:
    """Python keeps a failed program's captured text, and does not show it."""
    for each in (error, error.__cause__, error.__context__):
        if isinstance(each, subprocess.CalledProcessError | subprocess.TimeoutExpired):
            return last_lines(each.stderr or each.output or "")
    return ""


def _summary(error: BaseException) -> str:
    """A command's arguments, such as a temporary file, differ in each replicate."""
    if not isinstance(error, subprocess.CalledProcessError):
        return str(error)[:500]
    words = error.cmd if isinstance(error.cmd, list | tuple) else str(error.cmd).split()
    said = last_lines(_said_by_a_program(error), 1)[:300]
    return f"{words[0]} exited with status {error.returncode}{f': {said}' * bool(said)}"


def _timed_out(error: TimedOut, call: Call, role: str) -> Failure:
    message = f"Time-out in {call.function.name}: {error}"
    lines = traceback.format_list([(*frame, None) for frame in error.stack])
    heading = "It was stopped at (most recent call last):\n" * bool(lines)
    signature = f"{TIMEOUT} {error.limit!r} of {call.function.name} @ 0 in {role}"
    return Failure(signature, message, heading + "".join(lines) + message)


class Blame:
    """Turns the errors at one grid point into failures. With `raising`, it raises them instead."""

    def __init__(self, point: Point, roles: Mapping[Call, str], raising: bool) -> None:
        self._point, self._roles, self._raising = point, roles, raising
        self._known: dict[str, Failure] = {}
        self.met_a_lock = False  # Whether a function wanted to write into a shared array.

    def __call__(self, error: BaseException, call: Call) -> Failure:
        if isinstance(error, Raised):
            return self(error.error, error.call)
        if isinstance(error, LabelError):
            raise refusal(error, call, self._point) from None
        if isinstance(error, StudyError):
            raise error
        if self._raising:
            raise error
        if isinstance(error, MissingEstimate):
            return Failure(NOT_FINITE.signature, f"a value is not finite, as when {error}")
        role = self._roles.get(call, "the estimator")
        if isinstance(error, TimedOut):
            return _timed_out(error, call, role)
        frames = error.__traceback__
        while frames and frames.tb_next:
            frames = frames.tb_next
        message = f"{type(error).__name__} in {call.function.name}: {_summary(error)}"
        pattern = re.sub(r"[-+]?(0x\w+|\d[\d.]*(e[-+]?\d+)?)", "#", message)
        signature = f"{pattern} @ {frames.tb_lineno if frames else 0} in {role}"
        if signature not in self._known:  # A traceback is formatted only the first time.
            self.met_a_lock |= bool(
                re.search(r"read-?only|writ(e)?able", str(error), re.IGNORECASE)
            )
            self._known[signature] = Failure(
                signature, message.removesuffix(": "), described(error)
            )
        return self._known[signature]
