"""From the ledger's wishes to tasks of a good length, in laps over the whole grid."""

from __future__ import annotations

import math
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from simstudy._engine.execute.streams import block_at
from simstudy._engine.execute.worker import TASK_SECONDS
from simstudy._engine.plan.ledger import Ledger
from simstudy._engine.work import LossSample, Pace, Piece, Task, chunk_seconds

TRIAL_SECONDS = 0.03
_LONGEST_TASK = TASK_SECONDS / 2
_MOST_ITEMS = 128  # In one task.
_MOST_LOSSES = 2**20  # In one task.
_TASKS_PER_WORKER = 64  # In one round, after which the costs are measured anew.
_ROUND_LOSSES = 2**23  # Bounds what can pile up if the store is slower than the workers.
_LAP_SECONDS = 1.0  # The least that a lap gives each worker to do, as they all meet at its end.
_LAP_REPLICATES = 8  # The same, in replicates of the dearest kind.
_LAP_SECONDS_A_JOB = 0.1  # Each job is set up and stored anew in each lap.


@dataclass(frozen=True)
class _Job:
    samples: tuple[LossSample, ...]
    start: int
    stop: int
    kept: dict[str, str]  # By fit, the key of the estimates that the store has for the range.
    width: float  # The numbers that one replicate sends and brings back.


class Scheduler:
    """Cuts the wishes into tasks, by the pace that it has seen of each kind of sample."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.paces: dict[Any, Pace] = {}
        self.seconds_left: float | None = None  # Of one worker.
        self.held: set[tuple[str, range]] = set()  # Slow replicates that are still out, by fit.
        self._level = 1  # The replicate up to which the present lap takes every sample.
        self._is_in_lap = False

    def note(self, sample: LossSample, pace: Pace, had_estimates: bool) -> None:
        self.paces[sample.cost_key, had_estimates] = pace

    def cost(self, samples: Sequence[LossSample], kept: Container[str] = ()) -> float | None:
        """Return the seconds per replicate of samples with the same draws, if known."""
        data, own = 0.0, {}
        for sample in samples:
            if (pace := self.paces.get((sample.cost_key, sample.fit in kept))) is None:
                return None
            data, own[sample.fit] = max(data, pace.data), pace.own
        return data + sum(own.values()) + 1e-9

    def tasks(self, workers: int) -> list[Task]:
        """Questions go first, as their answers may refuse the study or change what is wanted.

        There are no tasks when it is the planners' turn: all is done, or a lap is.
        """
        if questions := list(self._ledger.questions.values()):
            return _dealt(questions, workers, neighbours=True)
        jobs = list(self._jobs())
        costs = [self.cost(job.samples, job.kept) for job in jobs]
        if untried := [job for job, cost in zip(jobs, costs, strict=True) if cost is None]:
            self.seconds_left = None
            return _dealt(list(self._trials(untried, workers)), workers, neighbours=False)
        timed = [(job, cost) for job, cost in zip(jobs, costs, strict=True) if cost]
        later = sum((self.cost((sample,)) or 0) * count for sample, count in self._ledger.foreseen)
        self.seconds_left = _seconds(timed) + later
        lap = self._lap(timed, workers)
        return list(self._packed(lap, _seconds(lap), workers))

    def _lap(self, jobs: list[tuple[_Job, float]], workers: int) -> list[tuple[_Job, float]]:
        """Return the jobs up to a level that doubles, so that an early look shows every point."""
        dearest_first = sorted(jobs, key=lambda pair: -pair[1])
        least = workers * max([_LAP_SECONDS, *(_LAP_REPLICATES * cost for _, cost in jobs)])
        least = max(least, _LAP_SECONDS_A_JOB * len(jobs))
        was_in_lap, self._is_in_lap = self._is_in_lap, False
        if _seconds(jobs) <= 2 * least:
            return dearest_first
        if not _seconds(jobs, self._level):
            if was_in_lap:  # A search may have its next step to add.
                return []
            while _seconds(jobs, self._level) < least:
                self._level *= 2
        if all(job.stop <= self._level for job, _ in jobs):
            return dearest_first  # The workers then finish together.
        self._is_in_lap = True
        return [
            (replace(job, stop=min(job.stop, self._level)), cost)
            for job, cost in reversed(dearest_first)
            if job.start < self._level
        ]

    def _jobs(self) -> Iterator[_Job]:
        """Yield the missing ranges, each with all the samples that lack it."""
        gaps: dict[str, list[tuple[LossSample, int, int]]] = {}
        for key, wish in list(self._ledger.wanted.items()):
            sample = wish.sample
            if missing := self._ledger.missing(sample, wish.count):
                self._ledger.explain(sample)
                gaps.setdefault(sample.draws, []).extend(
                    (sample, *g) for g in self._free(sample, missing)
                )
            else:
                del self._ledger.wanted[key]
        for group in gaps.values():
            for start, stop in pairwise(sorted({end for _, *ends in group for end in ends})):
                if lacking := {s.key: s for s, low, high in group if low <= start and stop <= high}:
                    yield self._job(tuple(lacking.values()), start, stop)

    def _free(self, sample: LossSample, gaps: list[tuple[int, int]]) -> list[tuple[int, int]]:
        for held in (replicates for fit, replicates in self.held if fit == sample.fit):
            cut = [((a, min(b, held.start)), (max(a, held.stop), b)) for a, b in gaps]
            gaps = [(a, b) for pair in cut for a, b in pair if a < b]
        return gaps

    def _job(self, samples: tuple[LossSample, ...], start: int, stop: int) -> _Job:
        keepers = {s.fit: s for s in sorted(samples, key=lambda s: s.keep) if s.keep}
        kept = {
            fit: sample.kept
            for fit, sample in keepers.items()
            if all(end <= start for _, end in self._ledger.unkept(sample, stop))
        }
        width = len(samples) + sum(map(self._ledger.store.estimates.width, kept.values()))
        return _Job(samples, start, stop, kept, width)

    def _piece(self, job: _Job, start: int, stop: int, seconds: float, rows: int = 1) -> Piece:
        stored = {
            fit: self._ledger.store.estimates.read(k, start, stop) for fit, k in job.kept.items()
        }
        return Piece(
            job.samples, start, stop, seconds, rows, kept={f: e for f, e in stored.items() if e}
        )

    def _trials(self, jobs: list[_Job], workers: int) -> Iterator[Piece]:
        """Yield short pieces that measure the cost, enough of them to keep every worker busy."""
        parts = max(1, workers // len(jobs))
        for job in jobs:
            step = math.ceil((job.stop - job.start) / parts)
            most = min(_MOST_LOSSES, _ROUND_LOSSES / parts / len(jobs) if job.kept else math.inf)
            for start in range(job.start, job.stop, step):
                stop = min(job.stop, start + step, start + int(most / job.width) + 1)
                yield self._piece(job, start, stop, TRIAL_SECONDS)

    def _packed(self, jobs: list[tuple[_Job, float]], total: float, workers: int) -> Iterator[Task]:
        task: list[Piece] = []
        seconds, losses, tasks, all_losses = 0.0, 0, 0, 0
        for job, cost in jobs:
            start, first = job.start, job.samples[0]
            sizes = self.paces[first.cost_key, first.fit in job.kept].block
            shortest = chunk_seconds(len(job.samples))
            while start < job.stop:
                # Tasks shorten towards the end, so that the workers finish together.
                share = total / (2 * workers) if workers > 1 else math.inf
                length = min(_LONGEST_TASK, max(shortest, share))
                room = min((length - seconds) / cost, (_MOST_LOSSES - losses) / job.width)
                stop = min(job.stop, block_at(start + max(1, int(room)) - 1, sizes).stop)
                task.append(
                    self._piece(job, start, stop, TASK_SECONDS, max(1, int(shortest / cost)))
                )
                seconds, total = seconds + cost * (stop - start), total - cost * (stop - start)
                losses, start = losses + int((stop - start) * job.width), stop
                if stop < job.stop or seconds >= length or len(task) >= _MOST_ITEMS:
                    yield task
                    tasks, all_losses = tasks + 1, all_losses + losses
                    task, seconds, losses = [], 0.0, 0
                    if tasks >= _TASKS_PER_WORKER * workers or all_losses >= _ROUND_LOSSES:
                        return
        if task:
            yield task


def _seconds(jobs: list[tuple[_Job, float]], level: float = math.inf) -> float:
    return sum(cost * max(0, min(job.stop, level) - job.start) for job, cost in jobs)


def _dealt(items: list[Any], workers: int, *, neighbours: bool) -> list[Task]:
    """Split items of unknown cost. Later grid points tend to be dearer, so they go first."""
    count = min(len(items), max(4 * workers, math.ceil(len(items) / _MOST_ITEMS)))
    items = items[::-1]
    if neighbours:  # They share thetas, which a worker then builds once.
        ends = [len(items) * part // count for part in range(count + 1)]
        return [items[start:stop] for start, stop in pairwise(ends)]
    return [items[part::count] for part in range(count)]
