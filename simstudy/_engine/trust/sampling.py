"""Which few replicates are computed a second time."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from simstudy._core.study import digest
from simstudy._engine.plan.ledger import Ledger
from simstudy._engine.work import LossSample, Probe, by_fit

_SET_UP_SECONDS = 1e-3
_MOST_LOSSES_SCANNED = 3


@dataclass(eq=False)
class StoredFit:
    """The samples that one estimator's calls serve, with some replicates that are stored."""

    ledger: Ledger
    samples: list[LossSample]
    is_new: bool  # Whether the replicates in question were computed in this run.
    chosen: list[int] = field(default_factory=list)

    def holds(self, index: int) -> bool:
        """Whether this replicate is one of those in question."""
        if self.is_new:
            return any(
                index < self.ledger.used.get(s.key, 0) and not self._was_stored(s.key, index)
                for s in self.samples
            )
        return any(self._was_stored(key, index) for s in self.samples for key in (s.key, s.kept))

    def _was_stored(self, key: str, index: int) -> bool:
        return any(start <= index < stop for start, stop in self.ledger.earlier.get(key, ()))

    @cached_property
    def probes(self) -> dict[int, Probe]:
        return {each.replicate: each for each in self.ledger.store.probes(self.samples[0].fit)}

    @cached_property
    def seconds(self) -> float:
        """Of one replicate. For a batched function, that takes a block."""
        first, store = self.samples[0], self.ledger.store
        pace, fitting = store.pace(first.key), store.estimates.seconds(first.kept) or 0
        rows = max((probe.rows for probe in self.probes.values()), default=1)
        return _SET_UP_SECONDS + rows * (pace.data + max(pace.own, fitting) if pace else fitting)

    @cached_property
    def functions(self) -> set[str]:
        return {call.function.key for s in self.samples for call in s.users_calls.values()}

    def backwards(self) -> list[int]:
        """The last, the first and a middle one. State that is carried over shows in the last."""
        probed = [index for index in self.probes if self.holds(index)] or [0]
        indexes = dict.fromkeys([probed[-1], probed[0], (probed[0] + probed[-1]) // 2])
        return [index for index in indexes if self.holds(index) and not self._has_failed(index)]

    def in_turn(self, turn: int) -> list[int]:
        probed = [index for index in self.probes if self.holds(index)]
        return [
            *self._failures(),
            *(probed[turn % len(probed) :][:1] if probed else self.backwards()[:1]),
        ]

    def telling(self) -> list[int]:
        """An edit that touches few replicates most often touches the extreme ones."""
        largest, least = [], []
        for sample in self.samples[:_MOST_LOSSES_SCANNED]:
            stored = self.ledger.earlier.get(sample.key) or [(0, 0)]
            count = min(stored[0][1] * (stored[0][0] == 0), 10**6)
            if np.isfinite(losses := self.ledger.store.losses(sample.key, count)).any():
                largest.append(int(np.nanargmax(losses)))
                least.append(int(np.nanargmin(losses)))
        return [
            *dict.fromkeys(
                [*self._failures(), *largest[:1], *self.backwards()[:1], *least, *largest]
            )
        ]

    def _failures(self) -> list[int]:
        """A failure may have had its cause outside the code, such as a missing package."""
        for sample in self.samples:
            stored = self.ledger.earlier.get(sample.key) or [(0, 0)]
            for failure, (_, first) in self.ledger.store.failures(
                sample.key, stored[-1][1]
            ).items():
                if not failure.cost_a_worker and self._was_stored(sample.key, first):
                    return [first]
        return []

    def _has_failed(self, index: int) -> bool:
        known = [s for s in self.samples if self.ledger.store.loss_at(s.key, index) is not None]
        return bool(known) and all(self.ledger.failure_at(sample, index) for sample in known)

    def harmless(self, indexes: list[int]) -> list[int]:
        """Leave out those that crashed or timed out. Neither need happen again, and both cost."""

        def cost_a_worker(index: int) -> bool:
            failures = (self.ledger.failure_at(sample, index) for sample in self.samples)
            return any(failure and failure.cost_a_worker for failure in failures)

        return [index for index in indexes if not cost_a_worker(index)]


def stored_fits(ledger: Ledger, *, new: bool) -> list[StoredFit]:
    """Return the fits of users' functions that have replicates from this run, or from before it."""

    def is_wanted(sample: LossSample) -> bool:
        is_old = ledger.earlier.get(sample.key) or ledger.earlier.get(sample.kept)
        return bool((ledger.computed[sample.key] if new else is_old) and sample.users_calls)

    fits = by_fit(filter(is_wanted, ledger.samples.values()))
    return [StoredFit(ledger, samples, new) for samples in fits]


def choose(
    fits: list[StoredFit],
    indexes_of: Callable[[StoredFit], list[int]],
    *,
    covered: Iterable[str] = (),
    seconds: float = 0,
    count: float = 0,
    turn: int = 0,
) -> list[StoredFit]:
    """Check each function that is not `covered` at a cheap point, and more within the limits."""
    seen, shuffled = set(covered), sorted(fits, key=lambda fit: digest(fit.samples[0].slot, turn))
    taken: dict[StoredFit, list[int]] = {}
    # Among those that cost about the same, each run takes another.
    for fit in sorted(shuffled, key=lambda fit: round(np.log2(fit.seconds) / 2)):
        if not fit.functions <= seen and (indexes := fit.harmless(indexes_of(fit))):
            seen |= fit.functions
            at_least = len(indexes) if fit.seconds * len(indexes) < max(seconds, 0.1) else 1
            fit.chosen, taken[fit] = indexes[: min(at_least, 3)], indexes[min(at_least, 3) :]
            seconds, count = seconds - fit.seconds * len(fit.chosen), count - len(fit.chosen)
    waiting = sorted(shuffled, key=lambda fit: fit.samples[0].source.phase != "main")
    while waiting and count >= 1 and seconds > 0:
        for fit in waiting:
            if count >= 1 and fit.seconds <= seconds:
                left = taken[fit] if fit in taken else fit.harmless(indexes_of(fit))
                fit.chosen, taken[fit] = fit.chosen + left[:1], left[1:]
                seconds, count = seconds - fit.seconds, count - 1
        waiting = [fit for fit in waiting if taken.get(fit) and fit.seconds <= seconds]
    return [fit for fit in fits if fit.chosen]
