"""A study's function as the worker calls it: with its own stream, for one replicate or a block."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from simstudy._core.declare import NotApplicable
from simstudy._core.errors import StudyError, users_traceback
from simstudy._core.findings import Failure
from simstudy._core.study import Call, Point, show_values
from simstudy._engine.execute.batches import checked, count_numbers, row, stack
from simstudy._engine.execute.streams import InUse, Seek, Stream
from simstudy._usercode.arguments import generators_of, ready
from simstudy._usercode.copying import freeze

# `sys.exit` in a user's function is a failure like any other.
FAILURES = (Exception, SystemExit)

_KEPT_THETAS, _KEPT_NUMBERS = 256, 2**24


class Caller:
    def __init__(
        self, call: Call, in_use: InUse, *stream: str, fixed: str = "", draws: bool = False
    ) -> None:
        """`stream` names its randomness, and `fixed` that which all replicates share."""
        self.call, self.name = call, call.function.name
        self.is_batched, self.is_users = call.function.is_batched, not call.function.is_builtin
        self._name, self._in_use = stream, in_use
        self._stream = Stream(*stream) if draws or "rng" in call.wants else None
        self.rng = self._stream and self._stream.generator
        self._fixed = Stream(fixed, "fixed") if "fixed_rng" in call.wants else None
        self.function = ready(call, rng=self.rng, fixed_rng=self._fixed and self._fixed.generator)
        self._generators = generators_of(call)
        self._globals: Stream | None = None

    @property
    def is_random(self) -> bool:
        """Whether it may draw, as far as is known by now."""
        return bool(self._stream or self._generators or self._in_use.numpy or self._in_use.python)

    @property
    def draws_so_far(self) -> int:
        return self._stream.counter if self._stream else 0

    def seeker(self, span: range) -> Seek | None:
        """Return what must be called before each replicate, if anything."""
        seeks = [self._stream.seeker(span)] if self._stream else []
        if self._fixed:
            rewind = self._fixed.seeker(range(1))
            seeks.append(lambda index: rewind(0))
        if self._in_use.numpy or self._in_use.python or self._generators:
            self._globals = self._globals or Stream(*self._name, "globals")
            seeks.append(self._globals.lender(span, self._in_use, self._generators))
        if len(seeks) < 2:
            return seeks[0] if seeks else None

        def seek_each(index: int) -> None:
            for seek in seeks:
                seek(index)

        return seek_each

    def seek(self, index: int) -> None:
        if seek := self.seeker(range(index, index + 1)):
            seek(index)

    def on_block(self, block: range, *leading: Any, **named: Any) -> Any:
        self.seek(block.start)
        if "size" in self.call.wants:
            named["size"] = len(block)
        return checked(self.function(*leading, **named), len(block), self.name)

    def on_one(self, *leading: Any, **named: Any) -> Any:
        """Call a batched function on a batch of one. Its inputs have the leading axis already."""
        if "size" in self.call.wants:
            named["size"] = 1
        return row(checked(self.function(*leading, **named), 1, self.name), 0)


def alone(value: Any) -> Any:
    return stack([value])


@contextmanager
def refusing(call: Call, point: Point) -> Iterator[None]:
    """Stop the study at an error outside any replicate, such as in a fixed theta or a bound."""
    try:
        yield
    except (StudyError, NotApplicable):
        raise
    except FAILURES as error:
        at = f" at {show_values(point)}" if point else ""
        if isinstance(error, MemoryError):
            raise StudyError(
                call.place, f"a replicate does not fit in memory{at}: {error}"
            ) from None
        detail = users_traceback(error)
        detail = f"\n{detail}" if "\n" in detail else f" {detail.removeprefix('ValueError: ')}"
        raise StudyError(call.place, f"{call.function.name} failed{at}:{detail}") from None


def evaluate_once(call: Call, point: Point, stream: str, *leading: Any) -> Any:
    with refusing(call, point):
        is_users = not call.function.is_builtin
        step = Caller(call, InUse(is_users, is_users), stream, "fixed", fixed=stream)
        step.seek(0)
        return step.function(*leading)


_thetas: dict[tuple[str, str], tuple[Any, int]] = {}  # With their sizes, the latest last.


def fixed_theta(call: Call, point: Point, stream: str) -> Any:
    key = call.key, stream
    if key in _thetas:
        _thetas[key] = _thetas.pop(key)
    else:
        held = sum(size for _, size in _thetas.values())
        while held > _KEPT_NUMBERS or len(_thetas) >= _KEPT_THETAS:
            held -= _thetas.pop(next(iter(_thetas)))[1]
        theta = freeze(evaluate_once(call, point, stream))
        _thetas[key] = theta, count_numbers(theta)
    return _thetas[key][0]


forget_thetas = _thetas.clear


def describe(error: BaseException, name: str, known: dict[str, Failure]) -> Failure:
    """Return the failure for an exception. Its traceback is formatted only the first time."""
    frames = error.__traceback__
    while frames and frames.tb_next:
        frames = frames.tb_next
    message = f"{type(error).__name__} in {name}: {str(error)[:500]}".removesuffix(": ")
    pattern = re.sub(r"[-+]?(0x\w+|\d[\d.]*(e[-+]?\d+)?)", "#", message)
    signature = f"{pattern} @ {frames.tb_lineno if frames else 0}"
    if signature not in known:
        if "read-only" in message:
            message += " (theta's arrays are shared by all replicates: change a copy)"
        known[signature] = Failure(signature, message, users_traceback(error))
    return known[signature]
