"""A study's function as the worker calls it: with its arguments and its own random stream."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from numpy.random import Generator

from simstudy._core.study import Call, Opaque, Point, digest
from simstudy._engine.execute.batches import count_numbers
from simstudy._engine.execute.failures import refusing
from simstudy._engine.execute.streams import InUse, Seek, Stream
from simstudy._engine.execute.timeouts import CLOCK
from simstudy._usercode.arguments import arguments_of, named_paths
from simstudy._usercode.generators import is_compiled
from simstudy._usercode.process import as_the_user_set_it
from simstudy._usercode.shared import Shared
from simstudy._usercode.watch import WATCH

_KEPT_THETAS, _KEPT_NUMBERS = 256, 2**24


class Caller:
    def __init__(
        self,
        call: Call,
        in_use: InUse,
        *stream: str,
        fixed: str = "",
        draws: bool = False,
        generators: Sequence[Any] = (),
    ) -> None:
        """`stream` names its randomness, and `fixed` that which all replicates share.

        `generators` are those that it can reach through what it is given.
        """
        self.call, self.name = call, call.function.name
        self.is_batched, self.is_users = call.function.is_batched, not call.function.is_builtin
        self.target: Any = call.function.target
        self._stream_name, self._in_use = stream, in_use
        self._stream = Stream(*stream) if draws or "rng" in call.wants else None
        self.rng = self._stream.generator if self._stream else None
        self._fixed = Stream(fixed, "fixed") if "fixed_rng" in call.wants else None
        self.given_rng: Any = self.rng  # In the form in which `target` takes it.
        if self.rng and not self.is_batched and is_compiled(self.target):
            self._hand_over_by_address(self.rng)
        offered = {"rng": self.given_rng, "fixed_rng": self._fixed and self._fixed.generator}
        self._named = arguments_of(call) | {n: v for n, v in offered.items() if n in call.wants}
        changeable = [n for n, v in call.arguments.items() if isinstance(v, list | dict | Opaque)]
        self.shared: Shared | None = None
        if changeable:
            self.shared = Shared({name: self._named.pop(name) for name in changeable})
        self.generators = [*generators, *(self.shared.generators if self.shared else ())]
        if self.is_users:
            self.generators[:0] = call.function.fingerprint.generators
            WATCH.note_named(named_paths(call), call.function.name)
        self._globals: Stream | None = None
        self.is_limited, self._limit, self._number = False, math.inf, 0
        self._index, self._rows = 0, 1  # Of the next call, if it is limited.
        self.start_afresh()

    def _hand_over_by_address(self, rng: Generator) -> None:
        from simstudy._usercode.compiled import HeldGenerator, taking_an_address

        # A model's second parameter is its generator, whatever it is called.
        name = "rng" if "rng" in self.call.wants else [*self.call.function.parameters][1]
        if caller := taking_an_address(self.target, name):
            self._held = HeldGenerator(rng)
            self.target, self.given_rng = caller, self._held.address

    def limit(self, seconds: float, *identity: str) -> None:
        """Give each call so long. `identity` tells them from others' at the same replicate."""
        if CLOCK.is_on and seconds < math.inf:
            self.is_limited, self._limit = True, seconds
            self._number = int(digest(identity, self._stream_name)[:15], 16)
            self.start_afresh()

    def _limited(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*leading: Any, **named: Any) -> Any:
            call = self._number, self._index, self._rows
            return CLOCK.run(call, self._limit, lambda: self._whole(function(*leading, **named)))

        return timed if self.is_limited else function

    def _whole(self, returned: Any) -> Any:
        """Do any work that the call has left for later."""
        return returned

    def start_afresh(self) -> None:
        """Follow a change in the generators that are in use, or in what is copied."""
        target, shared = self.target, self.shared
        if shared and self.is_users and shared.lend():
            bound = partial(target, **self._named)
            self.function: Callable[..., Any] = lambda *a, **k: bound(*a, **k, **shared.copy())
        else:
            named = self._named | (shared.value if shared else {})
            self.function = partial(target, **named) if named else target
        if self.is_users:
            self.function = as_the_user_set_it(self.function)
        self.function = self._limited(self.function)
        self._span, self._seek = range(0), self._combined([])

    @property
    def is_random(self) -> bool:
        """Whether it may draw, as far as is known by now."""
        return bool(self._stream or self._seeds_others)

    @property
    def _seeds_others(self) -> bool:
        # A built-in may draw from the global generators too, through a theta such as a SciPy law.
        return bool(self._in_use.numpy or self._in_use.python or self.generators)

    @property
    def draws_so_far(self) -> int:
        return self._stream.counter if self._stream else 0

    def seeker(self, span: range) -> Seek | None:
        """Return what must be called before each replicate of `span`, if anything."""
        if not (self._span.start <= span.start and span.stop <= self._span.stop):
            seeks = [self._stream.seeker(span)] if self._stream else []
            if self._fixed:
                rewind = self._fixed.seeker(range(1))
                seeks.append(lambda index: rewind(0))
            if self.is_limited:
                seeks.append(partial(setattr, self, "_index"))
            if self._seeds_others:
                self._globals = self._globals or Stream(*self._stream_name, "globals")
                seeks.append(self._globals.lender(span, self._in_use, self.generators))
            self._span, self._seek = span, self._combined(seeks)
        return self._seek

    @staticmethod
    def _combined(seeks: list[Seek]) -> Seek | None:
        if len(seeks) < 2:
            return seeks[0] if seeks else None

        def seek_each(index: int) -> None:
            for seek in seeks:
                seek(index)

        return seek_each

    def seek(self, index: int) -> None:
        if seek := self._seek if index in self._span else self.seeker(range(index, index + 1)):
            seek(index)

    def on_batch(self, span: range, *leading: Any, **named: Any) -> Any:
        """Call a batched function, whose inputs have an entry for each replicate of `span`."""
        self.seek(span.start)
        self._rows = len(span)
        if "size" in self.call.wants:
            named["size"] = len(span)
        return self.function(*leading, **named)


def evaluate_once(call: Call, point: Point, stream: str, *leading: Any) -> Any:
    with refusing(call, point):
        is_users = not call.function.is_builtin
        caller = Caller(call, InUse(is_users, is_users), stream, "fixed", fixed=stream)
        if caller.shared:
            caller.shared.release()  # Its arguments serve this call alone.
        caller.seek(0)
        return caller.function(*leading)


_thetas: dict[tuple[str, str], tuple[Shared, int]] = {}  # With their sizes, the latest last.


def fixed_theta(call: Call, point: Point, stream: str) -> Shared:
    key = call.key, stream
    if key in _thetas:
        _thetas[key] = _thetas.pop(key)
    else:
        held = sum(size for _, size in _thetas.values())
        while held > _KEPT_NUMBERS or len(_thetas) >= _KEPT_THETAS:
            oldest, size = _thetas.pop(next(iter(_thetas)))
            oldest.release()
            held -= size
        theta = Shared(evaluate_once(call, point, stream))
        _thetas[key] = theta, count_numbers(theta.value)
    return _thetas[key][0]


def forget_thetas() -> None:
    while _thetas:
        _thetas.popitem()[1][0].release()
