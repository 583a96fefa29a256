"""A study, checked and resolved: what the config stage gives to the engine and the analysis."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simstudy._core.declare import Between
from simstudy._core.errors import Place

if TYPE_CHECKING:
    from simstudy._usercode.function import Function

Point = Mapping[str, Any]


def is_number(value: Any) -> bool:
    """Whether the value has a place on a numeric axis. Infinity has none."""
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < math.inf


def show(value: object) -> str:
    """Write a value as a user would type it."""
    if value is None:
        return "null"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) or (isinstance(value, int) and abs(value) >= 10**6):
        short = f"{value:.10g}"
        if abs(value) >= 1e6 and float(f"{value:.3g}") == value:
            short = f"{value:.3g}"
        return short.replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")
    return str(value)


def show_values(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={show(value)}" for name, value in values.items())


@dataclass(frozen=True)
class DataFile:
    """A `{file: ...}` value. Functions receive its path."""

    name: str
    path: Path
    digest: str
    modified: int  # In nanoseconds, to notice an edit in mid-run.

    def __repr__(self) -> str:
        return f"DataFile({self.digest})"

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Opaque:
    """A Python object given as a value, such as an array or a scikit-learn model."""

    pickled: bytes
    digest: str
    kind: str

    def __repr__(self) -> str:
        return f"Opaque({self.digest})"

    def __str__(self) -> str:
        return f"<{self.kind} {self.digest[:6]}>"


@dataclass(frozen=True, eq=False)
class Call:
    """A function with its named arguments. `wants` has those that the engine must add."""

    function: Function
    arguments: Mapping[str, Any]
    place: Place
    wants: frozenset[str] = frozenset()

    @cached_property
    def key(self) -> str:
        """Equal keys mean the same code with the same arguments."""
        return f"{self.function.fingerprint.digest}{sorted(self.arguments.items())!r}"


@dataclass(frozen=True, eq=False)
class Choice:
    """A candidate theta, or a tuning of an estimator."""

    label: str
    values: Mapping[str, Any]
    call: Call


@dataclass(frozen=True, eq=False)
class Space:
    """A block whose `worst_over` or `best_over` names are still open. It may have none."""

    axes: Mapping[str, tuple[Any, ...] | Between]
    bind: Callable[[Mapping[str, Any]], Call]
    name: str = ""  # Tells the block from the others in a list of thetas.

    def at(self, values: Mapping[str, Any]) -> Choice:
        label = ": ".join(part for part in (self.name, show_values(values)) if part)
        return Choice(label, values, self.bind(values))

    @cached_property
    def intervals(self) -> dict[str, Between]:
        return {name: axis for name, axis in self.axes.items() if isinstance(axis, Between)}

    @cached_property
    def choices(self) -> list[Choice]:
        """Every combination of the listed values, at both ends of each interval."""
        axes = [(a.low, a.high) if isinstance(a, Between) else a for a in self.axes.values()]
        return [self.at(dict(zip(self.axes, values, strict=True))) for values in product(*axes)]


@dataclass(frozen=True)
class Replicates:
    """A fixed count (`least == most`), or a relative or an absolute standard error to reach."""

    least: int
    most: int
    precision: float | None = None
    se: float | None = None


@dataclass(frozen=True)
class Summary:
    """What is reported of the losses: their `mean`, its `root`, their `sd` or a `quantile`."""

    kind: str = "mean"
    level: float = 0.5


@dataclass(frozen=True, slots=True)
class Theory:
    """What the config claims of one estimator and loss at one grid point."""

    along: Mapping[str, float]
    setting: Point  # The grid variables that `along` does not depend on.
    in_fit: bool = True
    rate: float | None = None
    rate_text: str = ""
    rivals: Mapping[str, float] = field(default_factory=dict)
    tolerance: tuple[float, ...] | None = None
    constant: float | None = None
    constant_tolerance: float = 0.05
    expect: str = "matches"


@dataclass(frozen=True, eq=False, slots=True)
class Cell:
    """One estimator and loss at one grid point: a row of `risks.csv`."""

    point: Point
    estimator: str
    loss: str
    thetas: tuple[Space, ...]
    model: Call
    tunings: Space
    loss_call: Call
    summary: Summary
    replicates: Replicates
    simulate: bool
    bounds: tuple[Call, ...]
    theory: Theory


@dataclass(frozen=True, eq=False, slots=True)
class Curve:
    """One number of a curve at one grid point."""

    point: Point
    label: str
    call: Call
    theory: Theory


@dataclass(frozen=True)
class Study:
    name: str
    title: str
    claim: str
    seed: int
    variables: tuple[str, ...]  # The grid variables, cases included.
    cells: tuple[Cell, ...]
    curves: tuple[Curve, ...]
    config: Mapping[str, Any]  # As typed, after `--set`.
    place: Place
    warnings: tuple[str, ...]
    files: tuple[DataFile, ...]
    sources: Mapping[str, str]  # The text of the user's Python files, by module.
