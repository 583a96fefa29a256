"""The units of work, and what comes back from a worker."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from simstudy._core.declare import traits_of
from simstudy._core.findings import Failure
from simstudy._core.lists import grouped
from simstudy._core.study import Call, Estimand, Point, Step, digest, show_values
from simstudy._engine.kept import KeptEstimates
from simstudy._usercode.process import ProcessSettings
from simstudy._usercode.watch import Reading

# Raise the first number with any change that alters the losses drawn from a given seed.
VERSIONS = (2, np.__version__)

CRASH = Failure(
    "crash", "the worker process died: a segmentation fault, an exit, or too little memory"
)

Losses = NDArray[np.float64]
Sketch = list[tuple[float, float]]  # A few numbers of a value, each with its scale.
Sketches = dict[str, Sketch]  # By the role of the function that gave the value.


def role_of(step: Step) -> str:
    return f"the step {step.label}"


@lru_cache(maxsize=1024)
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
    timeout: float = math.inf  # For each call up to the estimator. It is no part of any key.
    is_trial: bool = False  # Whether `point` has a value that `solve` tries.

    @cached_property
    def name(self) -> tuple[str, ...]:
        """Of its replicates' randomness. Trials draw their own, but share `fixed_rng`."""
        return self.stream, self.phase, *[stream_of(0, self.point)] * self.is_trial

    @cached_property
    def key(self) -> str:
        return digest(VERSIONS, *self.name, self.theta.key, self.model.key)

    def place_of(self, name: str, replicates: range) -> str:
        place = " at ".join(filter(None, (name, show_values(self.point))))
        kind = "pilot " * (self.phase == "pilot") + "replicate"
        if len(replicates) > 1:
            return f"{place}, {kind}s {replicates[0]} to {replicates[-1]}"
        return f"{place}, {kind} {replicates[0]}" if replicates else place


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
    position: int = 0  # Of the estimate that it scores, in the estimator's curve.
    estimand: Estimand | None = None
    truth: float | None = None  # Of an estimand that is computed from a fixed theta.
    keep: int = 0  # The most numbers of an estimate that the store keeps.
    loss_timeout: float = math.inf
    allowed_failures: float = 0.0

    @cached_property
    def draws(self) -> str:
        """Equal for samples that are computed from the same random draws."""
        if self.shortcut is None:
            return self.source.key
        return digest(self.source.key, self.shortcut.call.key, self.estimator.key, self.labels[0])

    @cached_property
    def fit(self) -> str:
        """Equal for samples that one call of an estimator serves."""
        return digest(self.draws, self.estimator.key)

    @cached_property
    def kept(self) -> str:
        """The key of the estimates in the store, if they are kept."""
        return f"{self.fit}-{self.keep}" if self.keep else ""

    @cached_property
    def key(self) -> str:
        target = self.estimand and (
            self.estimand.label,
            self.estimand.call and self.estimand.call.key,
        )
        return digest(self.fit, self.loss.key, self.position, target)

    @property
    def loss_of_a_failure(self) -> float:
        return 1.0 if traits_of(self.loss.function.target).counts_failures else math.nan

    def outlasts(self, failure: Failure) -> bool:
        """Whether this is a time-out under a shorter limit than holds now."""
        limit = self.loss_timeout if failure.role == "the loss" else self.source.timeout
        return failure.timeout is not None and failure.timeout < limit

    @property
    def has_steps(self) -> bool:
        return bool(self.estimator.steps or self.loss.steps)

    @property
    def needs_data(self) -> bool:
        """Whether its loss needs more of a replicate than theta and the estimate."""
        return "data" in self.loss.wants or bool(self.loss.steps)

    @cached_property
    def calls(self) -> dict[str, Call]:
        """Everything that it rests on, by its role, in the order of the chain."""
        steps = [s for c in (*self.estimator.chain, *self.loss.chain) for s in c.steps.values()]
        calls = {"theta": self.source.theta, "the model": self.source.model}
        calls |= {role_of(step): step.call for step in steps}
        calls["the estimator"] = self.estimator
        if self.estimand and self.estimand.call:
            calls["the estimand"] = self.estimand.call
        if self.shortcut:
            calls["the shortcut"] = self.shortcut.call
        return calls | {"the loss": self.loss}

    @property
    def users_calls(self) -> dict[str, Call]:
        """Those of the user's own functions that run for it."""
        skipped = ("the model", "the estimator") if self.shortcut else ()
        return {
            r: c for r, c in self.calls.items() if not c.function.is_builtin and r not in skipped
        }

    @cached_property
    def cost_key(self) -> tuple[Any, ...]:
        """Equal for samples that should take about as long, as other candidates and phases do."""
        return self.source.name[::2], self.labels, self.estimator.key, self.shortcut is None

    @property
    def group(self) -> int:
        return self.shortcut.group if self.shortcut else 1

    @property
    def slot(self) -> str:
        """Where the sample stands in the study, whatever its code and parameters are."""
        part = self.position, self.estimand and self.estimand.label
        return f"{show_values(dict(sorted(self.source.point.items())))}; {self.labels}; {part}"

    def ingredients(self) -> dict[str, str]:
        """Return short digests from which a later run can tell what has changed."""
        parts: dict[str, Any] = {"the version of NumPy or simstudy": VERSIONS}
        parts["the seed"] = self.source.stream
        for role, call in self.calls.items():
            parts[f"the code of {role}"] = code = call.function.fingerprint.digest
            parts[f"an input of {role}"] = call.function.key != code and call.function.key
            parts[f"a parameter of {role}"] = sorted(call.arguments.items())
        parts["the route"] = self.shortcut is None
        return {name: digest(part)[:8] for name, part in parts.items()}


def by_fit(samples: Iterable[LossSample]) -> list[list[LossSample]]:
    """Group the samples that one call of an estimator serves."""
    return list(grouped((sample.fit, sample) for sample in samples).values())


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A question that needs no replicates.

    number: the value of `calls[0]`. exact: the first of `calls` that applies. route: which of
    the shortcuts in `calls` apply, and the size of the data. size: that size, by a trial.
    identity: a digest of theta's value. truth: that of `estimand`, at the theta of this `identity`.
    repeats: whether the model gives the same data again and again.
    """

    kind: Literal["number", "exact", "route", "size", "identity", "truth", "repeats"]
    point: Point
    stream: str
    calls: tuple[Call, ...]
    source: Source | None = None
    estimand: Estimand | None = None
    identity: str = ""

    @cached_property
    def key(self) -> str:
        basis = self.identity or (self.source and self.source.key)
        calls, label = [call.key for call in self.calls], self.estimand and self.estimand.label
        return digest(VERSIONS, self.kind, self.stream, basis, calls, label)

    def __str__(self) -> str:
        calls = self.calls or ((self.source.theta, self.source.model) if self.source else ())
        names = " or ".join(call.function.name for call in calls)
        return " at ".join(filter(None, (names, show_values(self.point))))


@dataclass(frozen=True, eq=False)
class Piece:
    """A range of replicates of samples with the same draws. A worker stops after `seconds`."""

    samples: tuple[LossSample, ...]
    start: int
    stop: int
    seconds: float
    rows: int = 1  # To run at first, before the worker has timed them itself.
    singly: bool = False  # Give batched estimators batches of one, as a block of theirs crashed.
    scores: bool = True  # False runs the estimators alone, to tell their crash from a loss's.
    kept: Mapping[str, KeptEstimates] = field(default_factory=dict)  # What the store has, by fit.
    refits: bool = True  # False leaves the piece undone if those estimates do not serve.
    examines: bool = True  # Whether to see if batched functions mix their replicates.

    @property
    def is_just_scoring(self) -> bool:
        """Whether built-in losses of kept estimates are all that it asks for."""
        return all(s.fit in self.kept and s.loss.function.is_builtin for s in self.samples)


def chunk_seconds(samples: int) -> float:
    """How long to run between scorings. Each has a cost per sample, of which a curve has many."""
    return min(0.03 + 2e-3 * samples, 1.0)


@dataclass(frozen=True)
class Pace:
    """Seconds per replicate, after warming up. A `block` of replicates is best left whole."""

    data: float
    own: float  # In the estimator and all its losses.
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
    had_estimates: bool = False  # Whether the store had them already.

    def part(self, start: int, stop: int) -> Segment:
        if (start, stop) == (self.start, self.start + len(self.losses)):
            return self
        failures = {f: [i for i in at if start <= i < stop] for f, at in self.failures.items()}
        return replace(
            self,
            start=start,
            losses=self.losses[start - self.start : stop - self.start],
            failures={failure: at for failure, at in failures.items() if at},
            warnings=self.warnings if start == self.start else {},
        )


@dataclass(frozen=True)
class EstimateSegment:
    key: str
    estimates: KeptEstimates
    seconds: float  # Per replicate.


@dataclass(frozen=True)
class Probe:
    """The sketches of one replicate of a fit."""

    fit: str
    replicate: int
    machine: str
    rows: int  # That must be computed to reach it, as its block is.
    sketches: Sketches


@dataclass
class Done:
    """What a task got through. Whatever it left is asked for again."""

    task: int
    segments: list[Segment] = field(default_factory=list)
    answers: dict[str, Any] = field(default_factory=dict)
    estimates: list[EstimateSegment] = field(default_factory=list)
    probes: list[Probe] = field(default_factory=list)
    readings: list[Reading] = field(default_factory=list)
    refusal: Exception | None = None
    printed: str = ""  # By the functions, under headings.
    met_timeout: bool = False  # Even if only in a block, whose rows then ran one by one.


Task = list[Piece] | list[Evaluation]


@dataclass(frozen=True)
class RunContext:
    """What every task of a run is done under."""

    began: int  # In nanoseconds.
    folder: str  # Of the results, whose files are no inputs.
    settings: ProcessSettings
