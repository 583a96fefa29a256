"""The truths and data sets of a source, one replicate or one block at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from simstudy._core.study import Call
from simstudy._engine.execute.batches import alone, checked, count_numbers, row, stack
from simstudy._engine.execute.callers import Caller, fixed_theta
from simstudy._engine.execute.failures import FAILURES, Raised, refusing
from simstudy._engine.execute.streams import InUse, block_at, block_sizes
from simstudy._engine.work import Source
from simstudy._usercode.arguments import ready
from simstudy._usercode.copying import plain_copy, private
from simstudy._usercode.shared import Shared

# From a replicate's index to its theta and data.
Rows = Callable[[int], tuple[Any, Any]]

_MOST_STACKED = 256


@dataclass(frozen=True)
class Batch:
    """A whole block. Theta is stacked under a batched prior, and a list under a plain one."""

    theta: Any
    data: Any
    rows: list[tuple[Any, Any]] | None = None  # As a plain model gave them, before stacking.


class DataSets:
    def __init__(self, source: Source) -> None:
        self.source, self.in_use = source, InUse()
        self.name = source.name  # The start of the name of each stream.
        self.prior: Caller | None = None
        if "rng" in source.theta.wants:
            self.prior = Caller(source.theta, self.in_use, *self.name, "prior", fixed=source.stream)
        self.fixed = (
            Shared(None) if self.prior else fixed_theta(source.theta, source.point, source.stream)
        )
        self.generators = [] if source.theta.function.is_builtin else self.fixed.generators
        self.model = Caller(
            source.model, self.in_use, *self.name, "model", draws=True, generators=self.generators
        )
        self.batched_prior = bool(self.prior and self.prior.is_batched)
        self.plain_prior = bool(self.prior and not self.prior.is_batched)
        self.draws_blocks = self.batched_prior or (self.model.is_batched and not self.prior)
        self.thaws = False  # Whether functions get their own copy even of a locked array.
        self._forget_block()
        for caller in self.callers:
            caller.limit(source.timeout, source.key)

    @property
    def callers(self) -> list[Caller]:
        return [self.model, self.prior] if self.prior else [self.model]

    def start_afresh(self) -> None:
        self._forget_block()
        for caller in self.callers:
            caller.start_afresh()

    def _forget_block(self) -> None:
        self._thetas: tuple[range, Any] = range(0), None
        self._data: tuple[range, Any] = range(0), None

    def copies_theta(self, caller: Caller) -> bool:
        return caller.is_users and (bool(self.prior) or self.fixed.lend())

    def lent(self, theta: Any, caller: Caller) -> Any:
        """Return theta for a function to have, whatever it does to it."""
        if not self.copies_theta(caller):
            return theta
        return private(theta, self.thaws) if self.prior else self.fixed.copy()

    def for_batch_of_one(self, theta: Any) -> Any:
        return alone(theta) if self.batched_prior else theta

    def declared_numbers(self) -> float | None:
        count = self.source.model.function.marked("data_size")
        if count is None or self.prior:
            return None
        model = self.source.model
        known = model.function.defaults | dict(model.arguments)
        named = {name: known[name] for name in list(count.parameters)[1:] if name in known}
        with refusing(model, self.source.point):
            return float(ready(Call(count, named, model.place))(self.fixed.value))

    @cached_property
    def numbers(self) -> float:
        """The size of one data set: as declared, or else that of the first."""
        if (declared := self.declared_numbers()) is not None:
            return declared
        while True:
            self.in_use.arm()
            size = self._first_size()
            if not self.in_use.has_grown():
                return size
            self.start_afresh()

    def _first_size(self) -> float:
        try:
            thetas = self._thetas_of(range(1)) if self.batched_prior else None
            self.model.seek(0)
            before, data = self.model.draws_so_far, self._drawing(range(1), thetas)(0)[1]
            # A model may draw much and return a summary.
            return max(count_numbers(data), (self.model.draws_so_far - before) % 2**64 // 2)
        except FAILURES:  # The replicates will report it.
            return float("inf")

    @cached_property
    def sizes(self) -> tuple[int, int]:
        # A plain model may be slow, and a block that is stacked from it cannot be stored in part.
        return (
            block_sizes(self.numbers)
            if self.model.is_batched and not self.plain_prior
            else block_sizes(self.numbers, _MOST_STACKED)
        )

    def _thetas_of(self, block: range) -> Any:
        if self.prior is None:
            return self.fixed.value
        if self._thetas[0] != block:
            try:
                self._thetas = (
                    block,
                    checked(self.prior.on_batch(block), len(block), self.prior.name),
                )
            except FAILURES as error:
                raise Raised(error, self.prior.call) from None
        return self._thetas[1]

    def _batch_of(self, block: range) -> Batch:
        """Return what a batched model gives for a block."""
        theta, model = self._thetas_of(block), self.model
        if self._data[0] != block:
            self._data = range(0), None  # Frees it before the next is drawn.
            drawn = model.on_batch(block, self.lent(theta, model), model.rng)
            self._data = block, checked(drawn, len(block), model.name)
        return Batch(theta, self._data[1])

    def batch(self, block: range) -> Batch:
        if self.model.is_batched and self.draws_blocks:
            return self._batch_of(block)
        # The copy guards against a model that fills the same buffer each time.
        rows = [(theta, plain_copy(data)) for theta, data in map(self.rows(block), block)]
        thetas = [theta for theta, _ in rows] if self.plain_prior else self._thetas_of(block)
        return Batch(thetas, stack([data for _, data in rows]), rows)

    def rows_of(self, batch: Batch, block: range) -> Rows:
        if rows := batch.rows:
            return lambda index: rows[index - block.start]
        if batch.data is None:  # A shortcut draws none.
            return lambda index: (batch.theta, None)

        def look_up(index: int) -> tuple[Any, Any]:
            offset = index - block.start
            return row(batch.theta, offset) if self.prior else batch.theta, row(batch.data, offset)

        return look_up

    def rows(self, span: range) -> Rows:
        """If blocks are drawn, `span` must lie within one."""
        if not self.draws_blocks:
            return self._drawing(span, None)
        block = block_at(span.start, self.sizes)
        if self.model.is_batched:
            return self.rows_of(self._batch_of(block), block)
        return self._drawing(block, self._thetas_of(block))

    def thetas(self, span: range) -> Callable[[int], Any]:
        """Return a function from an index to its theta, which draws no data."""
        if not self.batched_prior:
            return self._theta_drawing(span, None)
        block = block_at(span.start, self.sizes)
        return self._theta_drawing(block, self._thetas_of(block))

    def _theta_drawing(self, span: range, thetas: Any) -> Callable[[int], Any]:
        if (prior := self.prior) is None:
            return lambda index: self.fixed.value
        if self.batched_prior:
            return lambda index: row(thetas, index - span.start)
        prior.seeker(span)

        def draw(index: int) -> Any:
            prior.seek(index)
            try:
                return private(prior.function())
            except FAILURES as error:
                raise Raised(error, prior.call) from None

        return draw

    def _drawing(self, span: range, thetas: Any) -> Rows:
        model, rng, fixed = self.model, self.model.given_rng, self.fixed.value
        seek, function = model.seeker(span), model.function
        assert seek

        def from_fixed(index: int) -> tuple[Any, Any]:
            seek(index)
            return fixed, function(fixed, rng)

        if not (self.prior or self.copies_theta(model) or model.is_batched):
            return from_fixed
        theta_at = self._theta_drawing(span, thetas)

        def from_any(index: int) -> tuple[Any, Any]:
            lent = self.lent(theta := theta_at(index), model)
            if model.is_batched:
                one = model.on_batch(range(index, index + 1), self.for_batch_of_one(lent), rng)
                return theta, row(checked(one, 1, model.name), 0)
            seek(index)
            return theta, function(lent, rng)

        return from_any
