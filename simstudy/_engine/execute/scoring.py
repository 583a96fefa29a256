"""An estimator and its losses, applied to one replicate's data or to a block's."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from simstudy._core.errors import StudyError
from simstudy._engine.execute.batches import has_nan, row, stack
from simstudy._engine.execute.callers import FAILURES, Caller, alone
from simstudy._engine.execute.data import Batch, DataSets
from simstudy._engine.work import Losses, LossSample
from simstudy._usercode.copying import leaves, mapped, private


class Scorer:
    """The loss of one sample."""

    def __init__(self, sample: LossSample, data_sets: DataSets, shares_estimate: bool) -> None:
        self.sample, self._data_sets = sample, data_sets
        name = sample.source.stream, sample.source.phase, "loss"
        self.step = self.batched = Caller(sample.loss, data_sets.in_use, *name)
        twin = sample.loss.function.marked("twin")
        if twin:
            self.batched = Caller(replace(sample.loss, function=twin), data_sets.in_use, *name)
        self.takes_blocks = self.batched.is_batched and not data_sets.plain_prior
        self.wants_data = "data" in sample.loss.wants
        self._copies = shares_estimate and self.step.is_users
        # Those with a twin pass a NaN on. Others, such as coverage, could turn it into a number.
        self._hides_nan = not (twin and sample.loss.function.is_builtin)

    def on_one(self) -> Callable[..., Any]:
        """Return the loss as a function of an estimate, theta and, if it wants them, the data."""
        step, data_sets, function = self.step, self._data_sets, self.step.function
        if not self._hides_nan:
            return function

        def loss(estimate: Any, theta: Any, data: Any = None) -> Any:
            if has_nan(estimate):
                raise FloatingPointError("the estimate holds a NaN")
            estimate, theta = (
                private(estimate) if self._copies else estimate,
                data_sets.lent(theta, step),
            )
            if step.is_batched:
                named = {"data": alone(data)} if self.wants_data else {}
                return step.on_one(alone(estimate), data_sets.for_batch_of_one(theta), **named)
            if self.wants_data:
                return function(estimate, theta, data=private(data))
            return function(estimate, theta)

        return loss

    def on_block(self, block: range, estimates: Any, batch: Batch) -> Losses:
        if self._hides_nan and has_nan(estimates):
            raise FloatingPointError("an estimate holds a NaN")
        named = {"data": private(batch.data)} if self.wants_data else {}
        theta = self._data_sets.lent(batch.theta, self.step)
        if not (self._hides_nan or self._data_sets.batched_prior):
            # The twin cannot tell a vector theta from a batch of numbers that is as long.
            self.step.function(row(estimates, 0), theta)
        estimates = private(estimates) if self._copies else estimates
        return as_losses(self.batched.on_block(block, estimates, theta, **named), len(block))


def as_losses(values: Any, count: int) -> Losses:
    array = np.asarray(values)
    if array.size != count or array.dtype.kind not in "fiub":
        found = f"an array of shape {array.shape}" if array.size != count else repr(values)[:60]
        raise TypeError(f"a loss must be one real number per replicate, but got {found}")
    return array.reshape(count).astype(float, copy=False)


class Method:
    """An estimator, with the scorers of its losses."""

    def __init__(self, samples: list[LossSample], data_sets: DataSets) -> None:
        source, self._data_sets = data_sets.source, data_sets
        self.step = Caller(
            samples[0].estimator, data_sets.in_use, source.stream, source.phase, "estimator"
        )
        self.scorers = [Scorer(sample, data_sets, len(samples) > 1) for sample in samples]
        self._is_oracle = "theta" in self.step.call.wants
        self.takes_blocks = self.step.is_batched and not (self._is_oracle and data_sets.plain_prior)
        self._may_mix = self.step.is_users and not data_sets.batched_prior
        self.seconds = 0.0
        self.thaws = False  # Whether it has been seen to write into data that come from theta.

    @property
    def is_simple(self) -> bool:
        """Whether it is the usual case: a user's plain function of the data alone."""
        return self.step.is_users and not (self.step.is_batched or self._is_oracle or self.thaws)

    def on_one(self, data: Any, theta: Any) -> Any:
        if self.step.is_batched:
            named = self._named(self._data_sets.for_batch_of_one(theta))
            return self.step.on_one(alone(data), **named)
        return self.step.function(self._lent(data), **self._named(theta))

    def on_block(self, block: range, batch: Batch) -> Any:
        return self.step.on_block(block, self._lent(batch.data), **self._named(batch.theta))

    def _lent(self, data: Any) -> Any:
        return private(data, self.thaws) if self.step.is_users else data

    def _named(self, theta: Any) -> dict[str, Any]:
        return {"theta": self._data_sets.lent(theta, self.step)} if self._is_oracle else {}

    def refuse_mixing(self, block: range, batch: Batch) -> None:
        """A forgotten `axis=` lets replicates leak into each other, and gives a wrong risk."""
        if not self._may_mix or len(block) < 2:
            return
        self._may_mix = False
        if self.step.is_random:
            return
        try:
            clones = Batch(batch.theta, stack([row(batch.data, 0)] * len(block)))
            first, again, alike = (private(self.on_block(block, b)) for b in (batch, batch, clones))
            ours, next_one, among_clones = (
                _flat(r) for r in (row(first, 0), row(first, 1), row(alike, 0))
            )
            allowed = 0.05 * np.abs(ours - next_one).max() + 1e-6 * np.abs(ours).max()
            mixes = (
                np.array_equal(_flat(first), _flat(again))
                and np.abs(ours - among_clones).max() > allowed
            )
        except FAILURES:  # Only the replicates' own failures count.
            return
        if mixes:
            raise StudyError(
                self.step.call.place,
                f"{self.step.name} is batched, but a replicate's estimate depends on the others "
                "in its batch. Does a mean or a sum lack `axis=`?",
            )


def _flat(estimate: Any) -> Any:
    numbers = [np.ravel(leaf) for leaf in leaves(mapped(np.asarray, estimate))]
    return np.concatenate([[], *(part for part in numbers if part.dtype.kind in "fiub")])
