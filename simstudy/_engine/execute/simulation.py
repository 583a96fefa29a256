"""The losses of samples that share their draws, over any range of replicates.

Batched functions always get a whole block, so no loss depends on which range was asked for. When
one of them fails, its block is done again row by row, and only the rows at fault are charged.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from math import nan
from time import perf_counter
from typing import Any

import numpy as np

from simstudy._core.errors import StudyError
from simstudy._core.findings import Failure
from simstudy._engine.execute.batches import row
from simstudy._engine.execute.callers import FAILURES, describe, refusing
from simstudy._engine.execute.data import Batch, DataSets, Rows
from simstudy._engine.execute.rows import Job, run_rows
from simstudy._engine.execute.scoring import Method, Scorer
from simstudy._engine.execute.shortcuts import ShortcutSampler
from simstudy._engine.execute.streams import block_at
from simstudy._engine.work import Losses, LossSample

_NOT_FINITE = Failure("not finite", "the loss is NaN or infinite")


@dataclass
class Chunk:
    """Losses and failures by sample key."""

    losses: dict[str, Losses] = field(default_factory=dict)
    failures: dict[str, dict[int, Failure]] = field(default_factory=dict)


@dataclass
class _BlockDone:
    """What the batched functions made of a block."""

    block: range
    batch: Batch | None
    left_for_rows: list[Job]
    chunk: Chunk = field(default_factory=Chunk)


class Simulation:
    def __init__(
        self, samples: Sequence[LossSample], *, raising: bool = False, singly: bool = False
    ) -> None:
        """With `raising`, a replicate's exception goes to the caller instead of being counted."""
        self._raising, self._singly = raising, singly
        self._known: dict[str, Failure] = {}
        self.data_sets = DataSets(samples[0].source)
        by_estimator: dict[str, list[LossSample]] = {}
        for sample in samples:
            by_estimator.setdefault(sample.estimator.key, []).append(sample)
        self.methods = [Method(group, self.data_sets) for group in by_estimator.values()]
        shortcut = samples[0].shortcut
        self._shortcut = shortcut and ShortcutSampler(shortcut, samples[0], self.data_sets)
        self._in_blocks = [m for m in self.methods if m.takes_blocks or self._shortcut]
        self._in_rows = [m for m in self.methods if m not in self._in_blocks]
        if raising:  # A debugger should meet the replicate once.
            self.data_sets.in_use.numpy = self.data_sets.in_use.python = True
            for method in self._in_rows:
                method.thaws = True
        self._latest: _BlockDone | None = None

    @property
    def sizes(self) -> tuple[int, int]:
        """The sizes of the blocks that should not be split between tasks."""
        if self._shortcut:
            return self._shortcut.sizes
        return self.data_sets.sizes if self._in_blocks else (1, 1)

    def next_span(self, start: int, stop: int, rows: int) -> range:
        """Return the range to run next: the rest of a block, or `rows` of slow plain functions."""
        if self._in_rows:
            stop = min(stop, start + rows)
        if self._in_blocks or self.data_sets.draws_blocks:
            sizes = self.sizes if self._in_blocks else self.data_sets.sizes
            stop = min(stop, block_at(start, sizes).stop)
        return range(start, stop)

    def run(self, span: range) -> Chunk:
        if not self._shortcut and (self._in_blocks or self.data_sets.draws_blocks):
            _ = self.data_sets.sizes  # Finding them is watched too, and watches do not nest.
        chunk = self.data_sets.in_use.watching(lambda: self._run(span), self.forget_block)
        self.data_sets.refuse_changed_theta()
        for method in self._in_rows:
            failures = chunk.failures[method.scorers[0].sample.key].values()
            if not method.thaws and any("read-only" in failure.message for failure in failures):
                method.thaws = True
                return self.run(span)
        if self._latest and (batch := self._latest.batch) and not self._shortcut:
            for method in self._in_blocks:
                method.refuse_mixing(self._latest.block, batch)
        return chunk

    def _run(self, span: range) -> Chunk:
        chunk, jobs, rows = Chunk(), _whole_jobs(self._in_rows), None
        if self._in_blocks:
            block = block_at(span.start, self.sizes)
            if not self._latest or self._latest.block != block:
                self._latest = None  # Frees the last block before the next is drawn.
                self._latest = self._run_block(block)
            done = self._latest
            part = slice(span.start - block.start, span.stop - block.start)
            chunk.losses = {key: losses[part] for key, losses in done.chunk.losses.items()}
            chunk.failures = dict(done.chunk.failures)
            jobs += done.left_for_rows
            rows = self.data_sets.rows_of(done.batch, block) if done.batch else None
        if jobs:
            self._run_rows(span, jobs, rows, chunk)
        return chunk

    def forget_block(self) -> None:
        self._latest = None
        self.data_sets.forget_block()

    def _run_block(self, block: range) -> _BlockDone:
        batch = Batch(self.data_sets.theta, None) if self._shortcut else self._batch(block)
        if batch is None:
            return _BlockDone(block, None, _whole_jobs(self._in_blocks))
        done, shortcut = _BlockDone(block, batch, []), self._shortcut
        for method in self._in_blocks:
            began = perf_counter()
            try:
                estimates = shortcut.draw(block) if shortcut else method.on_block(block, batch)
            except FAILURES as error:
                if shortcut:
                    failure = self._failure(error, shortcut.name)
                    self._fail_all(done.chunk, block, method.scorers, failure)
                else:
                    done.left_for_rows += _whole_jobs([method])
            else:
                if left := self._score_block(done.chunk, block, method, estimates, batch):
                    done.left_for_rows.append((method, left, partial(_row_at, estimates, block)))
            method.seconds += perf_counter() - began
        return done

    def _batch(self, block: range) -> Batch | None:
        try:
            return None if self._singly else self.data_sets.batch(block)
        except FAILURES:  # Some data sets failed or differ in shape, so they are drawn one by one.
            return None

    def _score_block(
        self, chunk: Chunk, block: range, method: Method, estimates: Any, batch: Batch
    ) -> list[Scorer]:
        left = []
        for scorer in method.scorers:
            key = scorer.sample.key
            if self._shortcut and self._shortcut.gives_losses:
                chunk.losses[key] = estimates
            elif not scorer.takes_blocks:
                left.append(scorer)
            else:
                try:
                    chunk.losses[key] = np.array(scorer.on_block(block, estimates, batch))
                except FAILURES:
                    left.append(scorer)
        return left

    def _run_rows(self, span: range, jobs: list[Job], rows: Rows | None, chunk: Chunk) -> None:
        try:
            rows = rows or self.data_sets.rows(span)
        except FAILURES as error:
            scorers = [scorer for _, wanted, _ in jobs for scorer in wanted]
            self._fail_all(chunk, span, scorers, self._data_failure(error))
            return
        for tally in run_rows(span, rows, jobs, self._failure, self._data_failure):
            chunk.losses[tally.key] = np.array(tally.losses)
            chunk.failures[tally.key] = tally.failures

    def _failure(self, error: BaseException, name: str) -> Failure:
        if self._raising:
            raise error
        return describe(error, name, self._known)

    def _data_failure(self, error: BaseException) -> Failure:
        if isinstance(error, MemoryError | StudyError):
            with refusing(self.data_sets.source.model, self.data_sets.source.point):
                raise error
        return self._failure(error, " or ".join(step.name for step in self.data_sets.steps()))

    def _fail_all(self, chunk: Chunk, span: range, scorers: list[Scorer], failure: Failure) -> None:
        for scorer in scorers:
            chunk.losses[scorer.sample.key] = np.full(len(span), nan)
            chunk.failures[scorer.sample.key] = dict.fromkeys(span, failure)


def _whole_jobs(methods: list[Method]) -> list[Job]:
    return [(method, method.scorers, None) for method in methods]


def _row_at(batch: Any, block: range, index: int) -> Any:
    return row(batch, index - block.start)


def charged(losses: Losses, start: int, known: dict[int, Failure]) -> dict[Failure, list[int]]:
    """Set every loss that is not finite to NaN, and return the replicates of each failure."""
    failures: dict[Failure, list[int]] = {}
    if not (finite := np.isfinite(losses)).all():
        losses[~finite] = nan
        for index in (start + np.flatnonzero(~finite)).tolist():
            failures.setdefault(known.get(index, _NOT_FINITE), []).append(index)
    return failures
