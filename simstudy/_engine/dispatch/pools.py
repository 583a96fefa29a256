"""Where tasks run: in this process, or in workers of which some may be stuck."""

from __future__ import annotations

import math
import pickle
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, as_completed, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from simstudy._core.errors import StudyError
from simstudy._engine.dispatch.log import PrintLog
from simstudy._engine.dispatch.process import Death
from simstudy._engine.dispatch.whereabouts import Lookout, Patience, Position, Stay
from simstudy._engine.execute.beacon import BEACON, NO_ITEM
from simstudy._engine.execute.printing import PRINTED, keep_short
from simstudy._engine.execute.timeouts import Stack
from simstudy._engine.execute.worker import forget, run_task
from simstudy._engine.work import Done, Piece, RunContext, Task
from simstudy._usercode.importing import keeping_global_generators

Receive = Callable[[Done], None]
Hold = tuple[str, range]  # Replicates of one fit.

_LOOK_SECONDS = 0.2
_PREVIEW_SECONDS = 20.0


class WorkerDied(Exception):
    """`suspects` are the tasks that it may have died of."""

    def __init__(self, suspects: list[Task], printed: str = "") -> None:
        self.suspects, self.printed = suspects, printed


@dataclass(eq=False)
class Job:
    """A task that is out."""

    task: Task
    receive: Receive
    may_lag: bool = False
    future: Future[Done | Death] = field(default_factory=Future)
    stay: Stay | None = None
    is_slow: bool = False
    holds: set[Hold] = field(default_factory=set)  # Its slow replicates, until it returns.


def _nothing() -> None:
    pass


class Pool:
    """Runs tasks, logs what they print, and knows which replicates are far slower than the rest."""

    def __init__(self, context: RunContext | None, *, logs: bool = True) -> None:
        self.context, self.log = context, PrintLog(context.folder if context and logs else None)
        self._jobs: list[Job] = []
        self._put_off: list[Job] = []  # Stopped in a slow replicate, which is asked for again last.
        self._patience, self._while_slow = Patience(), _nothing

    def workers(self, bytes_per_replicate: float) -> int:
        return 1

    def run(self, tasks: list[Task], receive: Receive, *, may_lag: bool = False) -> None:
        """With `may_lag` it may leave slow replicates `held`, and receive them in a later call."""
        raise NotImplementedError

    def held(self) -> set[Hold]:
        return set()

    def await_held(self) -> None:
        """Return once some of them are received, or may be asked for again."""

    def preview(self) -> Iterator[Done]:
        """Yield the results that are still to be received, as far as they come soon."""
        yield from ()

    def close(self) -> None:
        pass

    def slow(self) -> list[tuple[str, float, float | None]]:
        """Return each slow place, with its seconds so far and the usual ones. For any thread."""
        stays = [job.stay for job in self._jobs + self._put_off if job.is_slow]
        return [(str(s), s.position.seconds, self._patience.usual(s)) for s in stays if s]

    def _see(self, job: Job, position: Position | None) -> None:
        before, stay = job.stay, Stay(job.task[position.item], position) if position else None
        if (
            before
            and job.is_slow
            and not (stay and stay.position.seconds >= before.position.seconds)
        ):
            self._patience.note_end(before)
        job.stay, job.is_slow = stay, bool(stay and self._patience.is_slow(stay))

    def _deliver(self, job: Job, done: Done) -> None:
        self._see(job, None)
        self._patience.note(job.task, done)
        self.log.write(done.printed)
        job.receive(done)

    @contextmanager
    def at_work(self, while_slow: Callable[[], None]) -> Iterator[None]:
        """An interrupt gets a note for each worker, and what is still out at the end is dropped.

        `while_slow` is called often while a replicate is slow, as no result may come for long.
        """
        self._while_slow = while_slow
        try:
            yield
        except BaseException as stop:
            for place in () if isinstance(stop, Exception) else self._last_places():
                stop.add_note(place)
            raise
        finally:
            self._while_slow, self._put_off = _nothing, []
            for job in self._jobs[:]:
                self._drop(job)

    def _drop(self, job: Job) -> None:
        self._jobs.remove(job)

    def _last_places(self) -> list[str]:
        return [was_in(job.stay) for job in self._jobs if job.stay]


def was_in(stay: Stay, stack: Stack = ()) -> str:
    seconds = f", for {stay.position.seconds:,.0f} s" * (stay.position.seconds >= 1)
    ends = dict.fromkeys([*stack[:1], *stack[-1:]])
    lines = "".join(f'\n  File "{file}", line {line}, in {name}' for file, line, name in ends)
    return f"A worker was in {stay}{seconds}.{lines}"


class ThisProcess(Pool):
    """Nothing here can be stopped or left behind, so it has no time limits."""

    def __init__(self, context: RunContext | None = None, *, logs: bool = True) -> None:
        super().__init__(context, logs=logs)
        self._lookout, self._lock = Lookout(BEACON.slots), threading.Lock()

    def run(self, tasks: list[Task], receive: Receive, *, may_lag: bool = False) -> None:
        with keeping_global_generators():
            for number, task in enumerate(tasks):
                with self._lock:
                    BEACON.begin(NO_ITEM)
                    self._jobs = [job := Job(task, receive)]
                done = run_task(number, task, self.context)
                with self._lock:
                    self._jobs = []
                self._deliver(job, done)

    def _look(self) -> None:
        with self._lock:
            for job in self._jobs:
                self._see(job, self._lookout.position())

    def slow(self) -> list[tuple[str, float, float | None]]:
        keep_short(PRINTED.file)
        self._look()
        return super().slow()

    def _last_places(self) -> list[str]:
        self._look()
        return super()._last_places()

    def close(self) -> None:
        forget()


class Workers(Pool):
    """Processes elsewhere. The run goes on around a slow replicate, and waits for it last."""

    def __init__(self, context: RunContext | None, *, logs: bool = True) -> None:
        super().__init__(context, logs=logs)
        self._dead: list[tuple[Job, Death]] = []
        self._arrived: list[Job] = []  # No longer out, and about to be received.

    def _capacity(self) -> float:
        """Return how many tasks may be out."""
        return math.inf

    def _submit(self, job: Job) -> Future[Done | Death]:
        raise NotImplementedError

    def _positions(self) -> dict[Job, Position | None]:
        raise NotImplementedError

    def _make_room(self) -> None:
        """Called while tasks wait and each worker is in a slow replicate."""

    def run(self, tasks: list[Task], receive: Receive, *, may_lag: bool = False) -> None:
        waiting = deque(Job(task, receive, may_lag) for task in tasks)
        self._send(waiting)
        while waiting or any(self._is_awaited(job, may_lag) for job in self._jobs):
            self._step(waiting)
            if waiting and self._jobs and all(job.is_slow for job in self._jobs):
                self._make_room()
        self._raise_deaths(may_lag)

    @staticmethod
    def _is_awaited(job: Job, may_lag: bool) -> bool:
        return job.may_lag == may_lag and not (may_lag and job.is_slow and job.holds)

    def held(self) -> set[Hold]:
        return {hold for job in self._jobs + self._put_off for hold in job.holds}

    def await_held(self) -> None:
        count = 0 if self._put_off else len(self._jobs)
        self._put_off = []
        while 0 < count == len(self._jobs):
            self._step(deque())
        self._raise_deaths(True)

    def preview(self) -> Iterator[Done]:
        futures = [job.future for job in self._arrived + self._jobs]
        with suppress(TimeoutError):
            for future in as_completed(futures, _PREVIEW_SECONDS):
                if isinstance(result := future.result(), Done):
                    yield result

    def _send(self, waiting: deque[Job]) -> None:
        while waiting and len(self._jobs) < self._capacity():
            job = waiting.popleft()
            job.future = self._submit(job)
            self._jobs.append(job)

    def _step(self, waiting: deque[Job]) -> None:
        wait([job.future for job in self._jobs], _LOOK_SECONDS, FIRST_COMPLETED)
        self._arrived = [job for job in self._jobs if job.future.done()]
        finished = [(job, job.future.result()) for job in self._arrived]
        for job, result in finished:
            self._jobs.remove(job)
            if isinstance(result, Death):
                self.log.write(result.printed)
                self._dead.append((job, result))
                if waiting and waiting[0].may_lag == job.may_lag:
                    waiting.clear()  # Each of them might cost another worker.
        self._send(waiting)
        for job, result in finished:
            if isinstance(result, Done):
                self._deliver(job, result)
        self._arrived = []
        for job, position in self._positions().items():
            self._see(job, position)
            if job.stay and job.is_slow:
                job.holds |= self._holds_of(job.stay)
        if any(job.is_slow for job in self._jobs):
            self._while_slow()

    def _holds_of(self, stay: Stay) -> set[Hold]:
        """The other estimators go on, unless they share its step or may be as slow."""
        if not (isinstance(stay.item, Piece) and stay.position.replicates):
            return set()
        is_known, has_steps = self._patience.usual(stay) is not None, stay.samples[0].has_steps
        others = (s for s in stay.item.samples if not is_known or (has_steps and s.has_steps))
        return {(sample.fit, stay.position.replicates) for sample in (*stay.samples, *others)}

    def _raise_deaths(self, may_lag: bool) -> None:
        own = [each for each in self._dead if each[0].may_lag == may_lag]
        self._dead = [each for each in self._dead if each[0].may_lag != may_lag]
        if own:
            raise WorkerDied([job.task for job, _ in own], own[-1][1].printed)


def pickled(task: Task) -> bytes:
    try:
        return pickle.dumps(task)
    except Exception as error:
        raise StudyError(
            "config",
            f"a function cannot be sent to the workers ({error}). Put it in a file and name it "
            "as file.py:function, or run with one job and no `timeout`.",
        ) from None
