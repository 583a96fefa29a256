"""The one loop of the engine: ask the planners, do what they want, store it, and ask again."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from time import monotonic

from simstudy._core.errors import StudyError
from simstudy._core.findings import Adviser, Findings
from simstudy._core.study import Study
from simstudy._engine.dispatch.crashes import Isolation
from simstudy._engine.dispatch.local import LocalWorkers
from simstudy._engine.dispatch.pools import Pool, WorkerDied
from simstudy._engine.dispatch.schedule import Scheduler
from simstudy._engine.plan.ledger import Ledger, Pending
from simstudy._engine.plan.planners import Planner
from simstudy._engine.plan.routes import Options
from simstudy._engine.plan.unfinished import Interim
from simstudy._engine.trust.guard import Guard
from simstudy._engine.work import Done, Piece, Task

_MOST_SECONDS_HERE = 1.0


@dataclass(frozen=True)
class Progress:
    losses: int  # Computed in this run.
    workers: int
    seconds_left: float | None  # For the work that is known so far.


class _OutOfTime(Exception):
    pass


class Engine:
    """Runs a study until its planners want nothing more, or until `monotonic` passes a deadline."""

    def __init__(
        self,
        study: Study,
        ledger: Ledger,
        options: Options,
        pool: Pool,
        notify: Callable[[Progress], None] = lambda progress: None,
        guard: Guard | None = None,
        adviser: Adviser | None = None,
    ) -> None:
        self._guard, self._deadline, self._seconds_here = guard, inf, 0.0
        self.planner, self.scheduler = Planner(study, ledger, options, adviser), Scheduler(ledger)
        self._ledger, self._pool, self._notify = ledger, pool, notify
        self._files, self.workers = study.files, 0

    def run(
        self, deadline: float = inf, on_plan: Callable[[Planner, Ledger], None] | None = None
    ) -> Findings:
        """`on_plan` is called whenever the planners may have come to know more."""
        self._deadline = deadline
        planned = partial(on_plan, self.planner, self._ledger) if on_plan else lambda: None
        with suppress(_OutOfTime), self._pool.at_work(self._report):
            return self._run_to_the_end(planned)
        with suppress(Pending):
            return self.planner.findings()
        planned()
        return Interim(self.planner).findings()

    def _run_to_the_end(self, planned: Callable[[], None]) -> Findings:
        while True:
            try:
                return self.planner.findings()
            except Pending:
                pass
            if self._ledger.questions:
                while self._ledger.questions:
                    self.round()
                self._ledger.wanted.clear()  # More may join them, on the same data.
            else:
                if self._guard:
                    self._guard.before_simulating()
                planned()
                self._ledger.align_wishes()
                if not self.round():
                    with self._finding_crashes():
                        self._pool.await_held()
                while self.round():
                    pass

    def largest_replicate(self) -> float:
        return max((routes.largest_replicate for routes in self.planner.routes), default=0)

    def round(self) -> bool:
        """Do some of what is wanted, and tell whether there was anything to do."""
        self.workers = self._pool.workers(self.largest_replicate())
        self.scheduler.held = self._pool.held()
        if not (tasks := self.scheduler.tasks(self.workers)):
            return False
        self._report()
        with self._finding_crashes():
            if not self._scored_here(tasks):
                self._pool.run(tasks, self._receive, may_lag=True)
        return True

    def _scored_here(self, tasks: list[Task]) -> bool:
        """A new measure on kept estimates takes less time than workers need to start."""
        items = [item for task in tasks for item in task]
        pieces = [item for item in items if isinstance(item, Piece) and item.is_just_scoring]
        if not (self._guard and isinstance(self._pool, LocalWorkers)) or len(pieces) < len(items):
            return False
        before = self._ledger.losses_computed
        for piece in pieces:
            if self._seconds_here < _MOST_SECONDS_HERE:
                began = monotonic()
                self._guard.here.run([[replace(piece, refits=False)]], self._receive)
                self._seconds_here += monotonic() - began
        return self._ledger.losses_computed > before

    @contextmanager
    def _finding_crashes(self) -> Iterator[None]:
        try:
            yield
        except WorkerDied as death:
            is_local = isinstance(self._pool, LocalWorkers)
            alone = self._guard.new_process if self._guard and not is_local else self._pool
            Isolation(alone, self._ledger, self._receive).run(death.suspects)

    def _receive(self, done: Done) -> None:
        for file in self._files:
            if file.path.exists() and file.path.stat().st_mtime_ns != file.modified:
                raise StudyError(file.path, "this file changed during the run; run it again.")
        if self._guard:
            self._guard.notice(done)
        self._ledger.record(done)
        if done.refusal:
            raise done.refusal
        seconds: dict[tuple[str, int], float] = {}
        for segment in done.segments:
            sample, count = self._ledger.samples[segment.sample], len(segment.losses)
            self.scheduler.note(sample, segment.pace, segment.had_estimates)
            seconds[sample.fit, segment.start] = segment.pace.own * count
            seconds[sample.draws, segment.start] = segment.pace.data * count
        if self.scheduler.seconds_left is not None:
            self.scheduler.seconds_left -= sum(seconds.values())
        self._report()

    def _report(self) -> None:
        left = self.scheduler.seconds_left
        left = None if left is None else max(left, 0) / self.workers
        self._notify(Progress(self._ledger.losses_computed, self.workers, left))
        if monotonic() >= self._deadline:
            raise _OutOfTime
