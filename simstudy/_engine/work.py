"""The units of work, and what comes back from a worker."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from simstudy._core.findings import Failure
from simstudy._core.study import Call, Point, show_values
from simstudy._usercode.fingerprint import digest

# Raise the first number with any change that alters the losses drawn from a given seed.
VERSIONS = (1, np.__version__)

CRASH = Failure(
    "crash", "the worker process died: a segmentation fault, an exit, or too little memory"
)

Losses = NDArray[np.float64]


def stream_of(seed: int, point: Point) -> str:
    """Name a grid point's randomness by its values, however they were ordered or spelt."""
    values = [
        (k, float(v) + 0.0 if isinstance(v, int | float) else str(v)) for k, v in point.items()
    ]
    return digest(seed, sorted(values))


@dataclass(frozen=True, eq=False)
class Source:
    """An endless supply of data sets. The phases are independent of each other."""

    point: Point
    stream: str
    theta: Call
    model: Call
    phase: str = "main"

    @cached_property
    def key(self) -> str:
        return digest(VERSIONS, self.stream, self.phase, self.theta.key, self.model.key)


@dataclass(frozen=True, eq=False)
class Shortcut:
    call: Call
    gives_losses: bool
    group: int = 1


@dataclass(frozen=True, eq=False)
class LossSample:
    """An endless sequence of losses, of which a run needs the first so many."""

    source: Source
    estimator: Call
    loss: Call
    labels: tuple[str, str]  # Of the estimator and the loss.
    shortcut: Shortcut | None = None

    @cached_property
    def draws(self) -> str:
        """Equal for samples that are computed from the same random draws."""
        if self.shortcut is None:
            return self.source.key
        return digest(self.source.key, self.shortcut.call.key, self.estimator.key, self.labels[0])

    @cached_property
    def key(self) -> str:
        return digest(self.draws, self.estimator.key, self.loss.key)

    @cached_property
    def cost_key(self) -> tuple[Any, ...]:
        """Equal for samples that should take about as long, as other candidates and phases do."""
        return self.source.stream, self.labels, self.estimator.key, self.shortcut is None

    @property
    def group(self) -> int:
        return self.shortcut.group if self.shortcut else 1

    @property
    def slot(self) -> str:
        """Where the sample stands in the study, whatever its code and parameters are."""
        return f"{show_values(dict(sorted(self.source.point.items())))}; {self.labels}"

    def ingredients(self) -> dict[str, str]:
        """Return short digests from which a later run can tell what has changed."""
        calls = {"theta": self.source.theta, "the model": self.source.model}
        calls |= {"the estimator": self.estimator, "the loss": self.loss}
        parts: dict[str, Any] = {"the version of NumPy or simstudy": VERSIONS}
        parts["the seed"] = self.source.stream
        for role, call in calls.items():
            parts[f"the code of {role}"] = call.function.fingerprint.digest
            parts[f"a parameter of {role}"] = sorted(call.arguments.items())
        parts["the shortcut"] = self.shortcut and self.shortcut.call.function.fingerprint.digest
        return {name: digest(part)[:8] for name, part in parts.items()}


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A question that needs no replicates.

    number: the value of `calls[0]`. exact: the first of `calls` that applies. route: which of
    the shortcuts in `calls` apply, and the size of the data. size: that size, by a trial.
    """

    kind: Literal["number", "exact", "route", "size"]
    point: Point
    stream: str
    calls: tuple[Call, ...]
    source: Source | None = None

    @cached_property
    def key(self) -> str:
        basis = self.source.key if self.source else (VERSIONS, self.stream)
        return digest(self.kind, basis, [call.key for call in self.calls])


@dataclass(frozen=True)
class Piece:
    """A range of replicates of samples with the same draws. A worker stops after `seconds`."""

    samples: tuple[LossSample, ...]
    start: int
    stop: int
    seconds: float
    singly: bool = False  # Give batched estimators batches of one, as a block of theirs crashed.


@dataclass(frozen=True)
class Pace:
    """Seconds per replicate, after warming up. A `block` of replicates is best left whole."""

    data: float
    own: float
    block: tuple[int, int] = (1, 1)


@dataclass
class Segment:
    """Consecutive losses of one sample. A failed replicate's loss is NaN."""

    sample: str
    start: int
    losses: Losses
    pace: Pace
    failures: dict[Failure, list[int]] = field(default_factory=dict)
    warnings: dict[str, int] = field(default_factory=dict)


@dataclass
class Done:
    """What a task got through. Whatever it left is asked for again."""

    task: int
    segments: list[Segment] = field(default_factory=list)
    answers: dict[str, Any] = field(default_factory=dict)
    refusal: Exception | None = None


Task = list[Piece] | list[Evaluation]
