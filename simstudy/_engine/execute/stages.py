"""The functions that follow the model, and the replicate or block from which they get inputs."""

from __future__ import annotations

from time import perf_counter
from typing import Any

from simstudy._core.study import Call, Step
from simstudy._engine.execute.batches import alone, checked, row, stack
from simstudy._engine.execute.callers import Caller
from simstudy._engine.execute.data import Batch, DataSets, Rows
from simstudy._engine.execute.failures import FAILURES, Raised
from simstudy._engine.work import role_of
from simstudy._usercode.copying import NotPlain, plain_copy, private


class Chain:
    """What the stages on one source's data share: its data sets, and each step once."""

    def __init__(self, data_sets: DataSets, has_users: bool) -> None:
        self.data_sets, self.has_users = data_sets, has_users
        self.steps: dict[str, StepStage] = {}
        self.step_seconds = 0.0  # They count as part of the data's cost.

    def step(self, step: Step) -> StepStage:
        if step.key not in self.steps:
            self.steps[step.key] = StepStage(step, self)
        return self.steps[step.key]


class Stage(Caller):
    """A step, an estimator or a loss, which may name theta and steps."""

    def __init__(self, call: Call, chain: Chain, *stream: str, sees_theta: bool = False) -> None:
        self.data_sets = data_sets = chain.data_sets
        self.sees_theta = sees_theta or "theta" in call.wants
        generators = data_sets.generators if self.sees_theta else ()
        super().__init__(call, data_sets.in_use, *data_sets.name, *stream, generators=generators)
        self.steps = {name: chain.step(step) for name, step in call.steps.items()}
        self.takes_blocks = self.is_batched and not (self.sees_theta and data_sets.plain_prior)

    def inputs(self, unit: Replicate | DataBlock, *, with_data: bool) -> dict[str, Any]:
        """Return its own copy of all that it names. The data come last, as they may be redrawn."""
        found = {name: unit.result_of(step) for name, step in self.steps.items()}
        if found and self.is_users:
            found = {name: private(value, self.data_sets.thaws) for name, value in found.items()}
        if with_data:
            found["data"] = unit.data_for(self)
        is_of_one = self.is_batched and isinstance(unit, Replicate)
        if is_of_one:
            found = {name: alone(value) for name, value in found.items()}
        if "theta" in self.call.wants:
            theta = self.data_sets.lent(unit.theta, self)
            found["theta"] = self.data_sets.for_batch_of_one(theta) if is_of_one else theta
        return found

    def on_data(self, span: range, inputs: dict[str, Any]) -> Any:
        data = inputs.pop("data")
        if self.is_batched:
            return self.on_batch(span, data, **inputs)
        self.seek(span.start)
        return self.function(data, **inputs)


class StepStage(Stage):
    def __init__(self, step: Step, chain: Chain) -> None:
        super().__init__(step.call, chain, "step", step.label)
        self._chain, self.role = chain, role_of(step)

    def batches(self, span: range, inputs: dict[str, Any]) -> list[Any]:
        return [checked(self.on_data(span, inputs), len(span), self.name)]

    def result(self, unit: Replicate | DataBlock) -> Any:
        """Return what it gives, or a `Raised`."""
        try:
            inputs, began = self.inputs(unit, with_data=True), perf_counter()
            try:
                if not self.is_batched:
                    return self.on_data(unit.span, inputs)
                [batch] = self.batches(unit.span, inputs)
                return row(batch, 0) if isinstance(unit, Replicate) else batch
            finally:
                self._chain.step_seconds += perf_counter() - began
        except Raised as earlier:
            return earlier
        except FAILURES as error:
            return Raised(error, self.call)


class Replicate:
    """One replicate's theta and data, and the results of its steps so far."""

    __slots__ = ("_block", "_is_spent", "_redraw", "data", "index", "results", "theta")

    def __init__(
        self, index: int, theta: Any, data: Any, redraw: Rows | None, block: DataBlock | None = None
    ) -> None:
        self.index, self.theta, self.data = index, theta, data
        self._redraw, self._block, self._is_spent = redraw, block, False
        self.results: dict[Any, Any] = {}

    @property
    def span(self) -> range:
        return range(self.index, self.index + 1)

    def data_for(self, stage: Stage) -> Any:
        """Data that no copy is sure to match are drawn again for each function."""
        if self._is_spent and self._redraw:
            return self._redraw(self.index)[1]
        if not stage.is_users:
            return self.data
        try:
            return plain_copy(self.data, stage.data_sets.thaws)
        except NotPlain:
            self._is_spent = True
            return self.data if self._redraw else private(self.data, stage.data_sets.thaws)

    def result_of(self, step: StepStage) -> Any:
        if step not in self.results:
            whole = self._block.whole(step) if self._block else None
            if self._block and whole is not None:
                self.results[step] = row(whole, self.index - self._block.span.start)
            else:
                self.results[step] = step.result(self)
        if isinstance(result := self.results[step], Raised):
            raise result.with_traceback(None)
        return result


class DataBlock:
    """A block's theta and data, and the results of its steps so far."""

    def __init__(self, span: range, batch: Batch, data_sets: DataSets) -> None:
        self.span, self.theta, self.data = span, batch.theta, batch.data
        self.rows = data_sets.rows_of(batch, span)
        self.replicates: dict[int, Replicate] = {}  # Those whose steps a batched stage needed.
        self._results: dict[StepStage, Any] = {}

    def data_for(self, stage: Stage) -> Any:
        return private(self.data, stage.data_sets.thaws) if stage.is_users else self.data

    def results_at(self, index: int) -> dict[Any, Any]:
        """Return what the steps have given for one replicate so far."""
        batches = {s: b for s, b in self._results.items() if not isinstance(b, Raised)}
        own = self.replicates[index].results if index in self.replicates else {}
        return own | {step: row(batch, index - self.span.start) for step, batch in batches.items()}

    def whole(self, step: StepStage) -> Any:
        """Return what a batched step gives for the whole block, or None if it does not."""
        if step.takes_blocks and step not in self._results:
            self._results[step] = step.result(self)
        return None if isinstance(result := self._results.get(step), Raised) else result

    def result_of(self, step: StepStage) -> Any:
        if (whole := self.whole(step)) is not None:
            return whole
        step.seeker(self.span)
        for index in self.span if not self.replicates else ():
            self.replicates[index] = Replicate(index, *self.rows(index), None, self)
        return stack([replicate.result_of(step) for replicate in self.replicates.values()])
