"""Where a worker is, as its beacon tells, and whether it has been there for too long."""

from __future__ import annotations

from dataclasses import dataclass
from time import monotonic_ns

from simstudy._engine.execute import beacon
from simstudy._engine.work import Done, Evaluation, LossSample, Pace, Piece, Task

LEAST_PATIENCE = 5.0  # Seconds. It is twice that while there is nothing to compare with.
_TIMES_THE_USUAL = 20
_TIMES_THE_LONGEST = 3


@dataclass(frozen=True)
class Position:
    item: int  # Of the task.
    fit: int | None  # None while the data are drawn.
    replicates: range  # Empty outside them, as while theta is built.
    seconds: float  # For which it has been here.
    seconds_before: float  # In the same item.
    is_limited: bool  # Whether a time-out will end this.


class Lookout:
    """Times a worker's stay in one place, as exactly as it is asked often."""

    def __init__(self, slots: memoryview) -> None:
        self._slots, self._seen = slots, ([0], 0)

    def position(self) -> Position | None:
        slots, now = self._slots.tolist(), monotonic_ns()
        if self._seen[0] != (here := slots[: beacon.TURN + 1]):
            self._seen = here, now
        if slots[beacon.ITEM] == beacon.NO_ITEM:
            return None
        fit, index = slots[beacon.FIT], slots[beacon.INDEX]
        since = self._seen[1]
        return Position(
            slots[beacon.ITEM],
            None if fit == beacon.NO_FIT else fit,
            range(index, index + slots[beacon.ROWS]),
            (now - since) / 1e9,
            (since - slots[beacon.ITEM_BEGAN]) / 1e9,
            bool(slots[beacon.DEADLINE]),
        )


@dataclass(frozen=True)
class Stay:
    """A position, in the terms of its task."""

    item: Piece | Evaluation
    position: Position

    @property
    def samples(self) -> tuple[LossSample, ...]:
        """Those that wait for the running function."""
        if isinstance(self.item, Evaluation):
            return ()
        if self.position.fit is None:
            return self.item.samples
        fit = [*dict.fromkeys(sample.fit for sample in self.item.samples)][self.position.fit]
        return tuple(sample for sample in self.item.samples if sample.fit == fit)

    def __str__(self) -> str:
        if isinstance(self.item, Evaluation):
            return str(self.item)
        first, span = self.samples[0], self.position.replicates
        source, name = first.source, f"{first.labels[0]} ({first.estimator.function.name})"
        if self.position.fit is None:
            name = source.model.function.name
            name = name if span else f"{source.theta.function.name} or the set-up of {name}"
        return source.place_of(name, span)


class Patience:
    """How long a replicate may take before it counts as far slower than the others."""

    def __init__(self) -> None:
        self._paces: dict[object, Pace] = {}
        self._longest: dict[tuple[str, str], float] = {}

    def note(self, task: Task, done: Done) -> None:
        samples = {s.key: s for item in task if isinstance(item, Piece) for s in item.samples}
        for segment in (each for each in done.segments if not each.had_estimates):
            self._paces[samples[segment.sample].cost_key] = segment.pace

    def note_end(self, stay: Stay) -> None:
        """A slow replicate that did end makes others of its estimator less remarkable."""
        for labels in (sample.labels for sample in stay.samples):
            self._longest[labels] = max(stay.position.seconds, self._longest.get(labels, 0))

    def usual(self, stay: Stay) -> float | None:
        """Return at most how long the same work takes for other replicates, if that is known."""
        position = stay.position
        if isinstance(stay.item, Evaluation) or not position.replicates:
            return None
        if pace := self._paces.get(stay.samples[0].cost_key):
            return (pace.data + pace.own) * len(position.replicates)
        earlier = position.replicates.start - stay.item.start
        return position.seconds_before * len(position.replicates) / earlier if earlier > 0 else None

    def is_slow(self, stay: Stay) -> bool:
        if (seconds := stay.position.seconds) < LEAST_PATIENCE:
            return False
        usual = self.usual(stay)
        longest = max((self._longest.get(sample.labels, 0) for sample in stay.samples), default=0)
        least = 2 * LEAST_PATIENCE if usual is None else _TIMES_THE_USUAL * usual
        return seconds > max(least, _TIMES_THE_LONGEST * longest)
