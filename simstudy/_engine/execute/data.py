"""The truths and data sets of a source, one replicate or one block at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from simstudy._core.errors import StudyError
from simstudy._core.study import Call
from simstudy._engine.execute.batches import count_numbers, row, stack
from simstudy._engine.execute.callers import FAILURES, Caller, alone, fixed_theta, refusing
from simstudy._engine.execute.streams import InUse, block_at, block_sizes
from simstudy._engine.work import Source
from simstudy._usercode.arguments import ready
from simstudy._usercode.copying import can_change, is_users_object, private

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
        self.source = source
        self.in_use = InUse()
        name = source.stream, source.phase
        self.model = Caller(source.model, self.in_use, *name, "model", draws=True)
        self.prior: Caller | None = None
        self.theta: Any = None
        if "rng" in source.theta.wants:
            self.prior = Caller(source.theta, self.in_use, *name, "prior", fixed=source.stream)
        else:
            self.theta = fixed_theta(source.theta, source.point, source.stream)
        self.batched_prior = bool(self.prior and self.prior.is_batched)
        self.plain_prior = bool(self.prior and not self.prior.is_batched)
        self.draws_blocks = self.batched_prior or (self.model.is_batched and not self.prior)
        self.theta_can_change = bool(self.prior) or can_change(self.theta)
        self._attributes = dict(vars(self.theta)) if is_users_object(self.theta) else {}
        self.forget_block()

    def refuse_changed_theta(self) -> None:
        """An object of the user's own class is not copied. Filling an empty cache is no change."""
        for name, before in self._attributes.items():
            if before is not None and getattr(self.theta, name, None) is not before:
                raise StudyError(
                    self.source.theta.place,
                    f"a function changed theta.{name}, which all replicates share. Change a copy.",
                )

    def forget_block(self) -> None:
        self._latest: tuple[range, Any, Any] = range(0), None, None

    def steps(self) -> list[Caller]:
        return [self.model, self.prior] if self.prior else [self.model]

    def lent(self, theta: Any, step: Caller) -> Any:
        """Return theta for a function to have, whatever it does to it."""
        return private(theta) if self.theta_can_change and step.is_users else theta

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
            return float(ready(Call(count, named, model.place))(self.theta))

    @cached_property
    def numbers(self) -> float:
        """The size of one data set: as declared, or else that of the first."""
        if (declared := self.declared_numbers()) is not None:
            return declared
        return self.in_use.watching(self._first_size, self.forget_block)

    def _first_size(self) -> float:
        try:
            theta = self._theta_of(range(1)) if self.batched_prior else None
            self.model.seek(0)
            before, data = self.model.draws_so_far, self._drawing(range(1), theta)(0)[1]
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

    def _theta_of(self, block: range) -> Any:
        return self.prior.on_block(block) if self.prior else self.theta

    def _drawn(self, block: range) -> tuple[Any, Any]:
        """Return what the batched prior and model give for a block, or raise what they raised."""
        if self._latest[0] != block:
            self.forget_block()  # Frees it before the next is drawn.
            theta, data = self._theta_of(block), None
            if self.model.is_batched:
                data = self.model.on_block(block, self.lent(theta, self.model), self.model.rng)
            self._latest = block, theta, data
        return self._latest[1:]

    def batch(self, block: range) -> Batch:
        if self.model.is_batched and self.draws_blocks:
            return Batch(*self._drawn(block))
        # The copy guards against a model that fills the same buffer each time.
        rows = [(theta, private(data)) for theta, data in map(self.rows(block), block)]
        thetas = [theta for theta, _ in rows] if self.plain_prior else self.theta
        thetas = self._drawn(block)[0] if self.batched_prior else thetas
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
        theta, data = self._drawn(block)
        if self.model.is_batched:
            return self.rows_of(Batch(theta, data), block)
        return self._drawing(block, theta)

    def _drawing(self, span: range, thetas: Any) -> Rows:
        model, prior, rng, fixed = self.model, self.prior, self.model.rng, self.theta
        seek_model, function = model.seeker(span), model.function
        assert seek_model

        def from_fixed(index: int) -> tuple[Any, Any]:
            seek_model(index)
            return fixed, function(fixed, rng)

        if not (self.theta_can_change or model.is_batched):
            return from_fixed
        seek_prior = prior.seeker(span) if prior and self.plain_prior else None

        def from_any(index: int) -> tuple[Any, Any]:
            theta = row(thetas, index - span.start) if self.batched_prior else fixed
            if prior and seek_prior:
                seek_prior(index)
                theta = private(prior.function())
            seek_model(index)
            if model.is_batched:
                return theta, model.on_one(self.for_batch_of_one(self.lent(theta, model)), rng)
            return theta, function(self.lent(theta, model), rng)

        return from_any
