"""The losses of samples that share their draws, over any range of replicates.

Batched functions always get a whole block, so no loss depends on which range was asked for. When
one of them fails, its block is done again row by row, and only the rows at fault are charged.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import numpy as np

from simstudy._core.errors import StudyError
from simstudy._core.fields import NotKept
from simstudy._core.findings import Failure
from simstudy._engine.execute.batches import as_losses, row
from simstudy._engine.execute.beacon import BEACON
from simstudy._engine.execute.callers import Caller
from simstudy._engine.execute.data import Batch, DataSets
from simstudy._engine.execute.failures import FAILURES, Blame, Raised, refusing
from simstudy._engine.execute.fits import Fit, Tally
from simstudy._engine.execute.mixing import refuse_mixing
from simstudy._engine.execute.rows import RowJob, RowLoop
from simstudy._engine.execute.scoring import Scorer
from simstudy._engine.execute.shortcuts import ShortcutSampler
from simstudy._engine.execute.sketches import sketch_inputs, sketch_results
from simstudy._engine.execute.stages import Chain, DataBlock, StepStage
from simstudy._engine.execute.streams import block_at
from simstudy._engine.kept import KeptEstimates
from simstudy._engine.work import Losses, LossSample, by_fit


@dataclass
class _Fitted:
    """What a batched estimator or a shortcut, and the batched losses, made of a block."""

    batches: list[Any] | None = None
    failure: Failure | None = None  # Of a shortcut, which cannot be done row by row.
    losses: dict[Scorer, Losses] = field(default_factory=dict)
    kept: KeptEstimates | None = None


class Simulation:
    """One estimator's work on a replicate is done once, however many samples it serves."""

    def __init__(
        self,
        samples: Sequence[LossSample],
        *,
        raising: bool = False,
        singly: bool = False,
        scores: bool = True,
        examines: bool = True,
    ) -> None:
        """With `raising`, a replicate's exception goes to the caller instead of being counted."""
        # What several estimators share has the longest of their time limits.
        source, self._singly = max((s.source for s in samples), key=lambda s: s.timeout), singly
        roles = {call: role for sample in samples for role, call in sample.calls.items()}
        self.data_sets, self._blame = DataSets(source), Blame(source.point, roles, raising)
        self._chain = Chain(self.data_sets, any(sample.users_calls for sample in samples))
        groups = enumerate(by_fit(samples))
        self.fits = [Fit(group, self._chain, number, scores=scores) for number, group in groups]
        for step in self._chain.steps.values():
            longest = max(s.source.timeout for s in samples if step.role in s.calls)
            step.limit(longest, source.key, step.call.key)
        shortcut = samples[0].shortcut
        self._shortcut = shortcut and ShortcutSampler(shortcut, samples[0], self.data_sets)
        self._callers: list[Caller] = [*self.data_sets.callers, *self._chain.steps.values()]
        self._callers += [*self.fits, *(c for f in self.fits for s in f.scorers for c in s.callers)]
        self._callers += [self._shortcut] if self._shortcut else []
        self._shared = [self.data_sets.fixed, *(c.shared for c in self._callers if c.shared)]
        steps = self._chain.steps.values()
        stages: list[Fit | StepStage] = [*steps, *self.fits]
        self._unexamined = [stage for stage in stages if stage.takes_blocks and examines]
        self._has_batched_step = any(step.takes_blocks for step in steps)
        model, losses = self.data_sets.model, [s for fit in self.fits for s in fit.scorers]
        with_data = [model, *steps, *self.fits, *(s for s in losses if "data" in s.call.wants)]
        if all(each.call.function.is_in_r for each in with_data):
            model.target = model.target.for_r_alone()
        self.sizes = 1, 1  # Of the blocks that the latest range should not be split within.
        self.start_afresh()
        if raising:  # A debugger should meet the replicate once.
            self.data_sets.in_use.numpy = self.data_sets.in_use.python = True
            self._copy_everything()

    def start_afresh(self) -> None:
        self._latest: tuple[range, DataBlock | None, dict[Fit, _Fitted]] = range(0), None, {}
        self.data_sets.start_afresh()
        for caller in self._callers:
            caller.start_afresh()

    def _copy_everything(self) -> None:
        self.data_sets.thaws = True
        for shared in self._shared:
            shared.copy_from_now_on()
        self.start_afresh()

    def run(
        self,
        start: int,
        stop: int,
        rows: int,
        kept: Mapping[str, KeptEstimates] | None = None,
        refits: bool = True,
    ) -> list[Tally]:
        """Run from `start` to the end of its block, or for at most `rows` of plain functions.

        `kept` has stored estimates by fit. Those that serve spare their estimator, and the model.
        If some do not, `NotKept` is raised unless it `refits`.
        """
        data_sets = self.data_sets
        while True:
            stored = {f: kept[f.sample.fit] for f in self.fits if kept and f.sample.fit in kept}
            stored = {fit: estimates for fit, estimates in stored.items() if fit.can_rescore}
            if not refits and len(stored) < len(self.fits):
                raise NotKept
            BEACON.show(range(0))
            span = self._span(start, stop, rows, [fit for fit in self.fits if fit not in stored])
            data_sets.in_use.arm()
            with suppress(NotKept):
                tallies = self._run(span, stored)
                changed = [shared for shared in self._shared if shared.has_changed()]
                if self._blame.met_a_lock and not data_sets.thaws:
                    self._copy_everything()
                elif data_sets.in_use.has_grown() or changed:
                    for shared in changed:
                        shared.copy_from_now_on()
                    self.start_afresh()
                else:
                    self._examine_batches()
                    return tallies

    def _in_blocks(self, fit: Fit) -> bool:
        return fit.takes_blocks or bool(self._shortcut)

    def _span(self, start: int, stop: int, rows: int, fits: list[Fit]) -> range:
        data_sets, in_blocks = self.data_sets, [self._in_blocks(fit) for fit in fits]
        if len(fits) < len(self.fits) or not all(in_blocks):
            stop = min(stop, start + rows)
        self.sizes = 1, 1
        if fits and (any(in_blocks) or self._has_batched_step):
            self.sizes = self._shortcut.sizes if self._shortcut else data_sets.sizes
            stop = min(stop, block_at(start, self.sizes).stop)
        elif data_sets.batched_prior or (fits and data_sets.draws_blocks):
            stop = min(stop, block_at(start, data_sets.sizes).stop)
        return range(start, stop)

    def _run(self, span: range, stored: dict[Fit, KeptEstimates]) -> list[Tally]:
        tallies = [Tally(fit, span, self._blame) for fit in self.fits]
        for tally in (tally for tally in tallies if tally.fit in stored):
            fit, began = tally.fit, perf_counter()
            try:
                tally.rescore(stored[fit].part(span.start, span.stop), self._in_blocks(fit))
            except NotKept:
                fit.can_rescore = False
                raise
            fit.seconds += perf_counter() - began
        left = [tally for tally in tallies if tally.fit not in stored]
        block = None
        if left and (self._has_batched_step or any(self._in_blocks(t.fit) for t in left)):
            block = self._block(block_at(span.start, self.sizes))
        jobs = [job for tally in left if (job := self._from_block(tally, block))]
        if jobs:
            RowLoop(self._chain, span, block, self._failure_of_data).run(jobs)
        return tallies

    def _block(self, span: range) -> DataBlock | None:
        if self._latest[0] != span:
            self._latest = span, None, {}  # Frees the last block before the next is drawn.
            BEACON.show(span)
            # If some data sets fail or differ in shape, they are drawn one by one.
            with suppress(*FAILURES):
                if self._shortcut or not self._singly:
                    fixed = Batch(self.data_sets.fixed.value, None)
                    batch = fixed if self._shortcut else self.data_sets.batch(span)
                    self._latest = span, DataBlock(span, batch, self.data_sets), {}
        return self._latest[1]

    def _from_block(self, tally: Tally, block: DataBlock | None) -> RowJob | None:
        """Fill in what the block gave, and return what is left to do row by row."""
        fit, span, done = tally.fit, tally.span, self._latest[2]
        if block is None or not self._in_blocks(fit):
            return RowJob(tally)
        if fit not in done:
            began = perf_counter() - self._chain.step_seconds
            BEACON.show(block.span, fit.number)
            done[fit] = self._fitted(fit, block)
            fit.seconds += perf_counter() - self._chain.step_seconds - began
        fitted = done[fit]
        if fitted.failure:
            for _ in span:
                tally.fail(fitted.failure)
            tally.finish_rows()
            return None
        if fitted.batches is None:
            return RowJob(tally)
        part = slice(span.start - block.span.start, span.stop - block.span.start)
        tally.losses |= {scorer: losses[part] for scorer, losses in fitted.losses.items()}
        tally.kept = fitted.kept and fitted.kept.part(span.start, span.stop)
        left = tuple(scorer for scorer in fit.scorers if scorer not in fitted.losses)
        return RowJob(tally, fitted.batches, left) if left else None

    def sketch_blocks(self, tallies: list[Tally]) -> None:
        """Sketch the last replicate of the latest run, where a block gave its estimates."""
        (span, block, done), last = self._latest, tallies[0].span.stop - 1
        if not (block and self._chain.has_users and last in span):
            return
        inputs, steps = sketch_inputs(*block.rows(last)), block.results_at(last)
        for tally in tallies:
            if tally.fit in done and (batches := done[tally.fit].batches) is not None:
                estimates = [row(batch, last - span.start) for batch in batches]
                tally.sketches = inputs | sketch_results(tally.fit.of_its_steps(steps), estimates)

    def _fitted(self, fit: Fit, block: DataBlock) -> _Fitted:
        shortcut, size = self._shortcut, len(block.span)
        try:
            if not shortcut:
                batches = fit.batches(block.span, fit.inputs(block, with_data=True))
            else:
                batches = fit.cut(shortcut.draw(block.span), size, shortcut.name)
                if shortcut.gives_losses:
                    losses = {s: as_losses(batches[s.position], size) for s in fit.scorers}
                    return _Fitted(batches, losses=losses)
        except FAILURES as error:
            return _Fitted(failure=self._blame(error, shortcut.call) if shortcut else None)
        fitted = _Fitted(
            batches, kept=fit.kept_of(block.span, batches) if fit.sample.keep else None
        )
        for scorer in (scorer for scorer in fit.scorers if scorer.takes_blocks):
            with suppress(*FAILURES):
                fitted.losses[scorer] = np.array(scorer.on_block(block, batches[scorer.position]))
        return fitted

    def _examine_batches(self) -> None:
        span, block, _ = self._latest
        while block and len(span) > 1 and self._unexamined and not self._shortcut:
            refuse_mixing(self._unexamined.pop(0), block)

    def _failure_of_data(self, error: BaseException) -> Failure:
        source, cause = self.data_sets.source, error.error if isinstance(error, Raised) else error
        if isinstance(cause, MemoryError | StudyError):
            with refusing(source.model, source.point):
                raise cause
        return self._blame(error, source.model)
