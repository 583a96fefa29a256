"""The loss of one sample, for one estimate, a batch of them, or those that the store keeps."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from simstudy._core.declare import traits_of
from simstudy._core.fields import LabelError, MissingEstimate, for_estimand, truth_of
from simstudy._engine.execute.batches import alone, as_losses, checked, has_missing, row
from simstudy._engine.execute.callers import Caller
from simstudy._engine.execute.failures import FAILURES, Raised, refusing
from simstudy._engine.execute.stages import Chain, DataBlock, Replicate, Stage
from simstudy._engine.work import Losses, LossSample
from simstudy._usercode.copying import private


class Scorer(Stage):
    def __init__(self, sample: LossSample, chain: Chain, shares_estimate: bool) -> None:
        super().__init__(sample.loss, chain, "loss", sees_theta=True)
        self.sample, self.position, self._estimand = sample, sample.position, sample.estimand
        data_sets, function = chain.data_sets, sample.loss.function
        self._twin: Caller = self
        if twin := function.marked("twin"):
            call = replace(sample.loss, function=twin)
            self._twin = Caller(call, data_sets.in_use, *data_sets.name, "loss")
        self.callers = [*{self: None, self._twin: None}]
        self._computes: Caller | None = None
        if data_sets.prior and self._estimand and (call_of_truth := self._estimand.call):
            name = *data_sets.name, "estimand", self._estimand.label
            self._computes = Caller(call_of_truth, data_sets.in_use, *name, fixed=name[0])
            self.callers.append(self._computes)
        if self.is_users or not twin:  # The others are a few operations on the estimate.
            self.limit(sample.loss_timeout, sample.key)
            self._twin.limit(sample.loss_timeout, sample.key, "twin")
        if self._computes:
            self._computes.limit(data_sets.source.timeout, sample.source.key)
        self.takes_blocks = self._twin.is_batched and not (data_sets.plain_prior or self._computes)
        self._wants_data = "data" in sample.loss.wants
        self.needs_replicate = sample.needs_data
        traits = traits_of(function.target)
        self.reads_fields = traits.reads_fields
        # It then costs least to wait, and to score many estimates in one call.
        self.takes_columns = traits.elementwise and bool(twin) and not data_sets.prior
        self.copies_estimate = self.is_users and shares_estimate
        # Those with a twin pass a NaN on. Others, such as a 0/1 loss, could turn it into a number.
        self._hides_nan = self.is_users or not twin

    @property
    def is_simple(self) -> bool:
        """Whether it is the usual case: a plain function of the estimate and a fixed theta."""
        is_plain = not (self.is_batched or self.needs_replicate or self._estimand or self.is_random)
        is_shared = not (self.data_sets.prior or self.data_sets.copies_theta(self))
        return is_plain and is_shared and not self.is_limited

    def _part(self, estimate: Any) -> Any:
        if not self._estimand:
            return estimate
        try:
            return for_estimand(estimate, self._estimand.label, self._estimand.is_only)
        except LabelError as error:
            raise Raised(error, self.sample.estimator) from None

    @cached_property
    def _fixed_truth(self) -> Any:
        assert self._estimand
        if self.sample.truth is not None:
            return self.sample.truth
        source, theta = self.sample.source, self.data_sets.fixed.value
        with refusing(source.theta, source.point):
            return truth_of(theta, self._estimand.label, self._estimand.is_only)

    def _truth(self, theta: Any, replicate: Replicate | None = None) -> Any:
        """Return its own copy of theta, or of its estimand's value."""
        if not self._estimand:
            return self.data_sets.lent(theta, self)
        if not self.data_sets.prior:
            return private(self._fixed_truth)
        label, computes = self._estimand.label, self._computes
        try:
            if not (computes and replicate):
                return private(truth_of(theta, label, self._estimand.is_only))
            if label not in replicate.results:
                computes.seek(replicate.index)
                replicate.results[label] = computes.function(private(theta))
            return replicate.results[label]
        except FAILURES as error:
            raise Raised(error, computes.call if computes else self.sample.source.theta) from None

    def _checked(self, estimate: Any) -> Any:
        estimate = self._part(estimate)
        if self._hides_nan and has_missing(estimate):
            raise MissingEstimate("the estimate holds a NaN or a missing value")
        return private(estimate) if self.copies_estimate else estimate

    def on_one(self, replicate: Replicate, estimate: Any) -> float:
        estimate, truth = self._checked(estimate), self._truth(replicate.theta, replicate)
        named = self.inputs(replicate, with_data=self._wants_data) if self.needs_replicate else {}
        if self.is_batched:
            truth = self.data_sets.for_batch_of_one(truth)
            value = self.on_batch(replicate.span, alone(estimate), truth, **named)
            return as_losses(checked(value, 1, self.name), 1)[0]
        self.seek(replicate.index)
        return as_number(self.function(estimate, truth, **named))

    def on_block(self, block: DataBlock, estimates: Any) -> Losses:
        named = self.inputs(block, with_data=self._wants_data)
        return self._on_many(block.span, self._checked(estimates), self._truth(block.theta), named)

    def on_columns(self, columns: Any, first: Any, count: int) -> Losses | None:
        """Score kept estimates in one call, if that is sure to give the bits of a call for each."""
        try:
            estimates = self._part(columns)
            if self.reads_fields or getattr(estimates, "ndim", 0) == 1:
                truth = self._truth(self.data_sets.fixed.value)
                return self._on_many(range(count), estimates, truth, {}, self._part(first))
        except FAILURES:  # Each row then shows its own error.
            pass
        return None

    def _on_many(
        self, span: range, estimates: Any, truth: Any, named: dict[str, Any], *first: Any
    ) -> Losses:
        if not (self._hides_nan or self.data_sets.batched_prior):
            # The twin cannot tell a vector theta from a batch of numbers that is as long.
            self.function(first[0] if first else row(estimates, 0), truth)
        values = self._twin.on_batch(span, estimates, truth, **named)
        return as_losses(checked(values, len(span), self.name), len(span))


def as_number(value: Any) -> float:
    if isinstance(value, float):
        return value
    return float(value) if isinstance(value, int | np.bool_) else as_losses(value, 1)[0]
