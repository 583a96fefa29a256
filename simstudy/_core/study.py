"""A study, checked and resolved: what the config stage gives to the engine and the analysis."""

from __future__ import annotations

import hashlib
import math
import re
from collections.abc import Callable, ItemsView, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simstudy._core.declare import Between, traits_of
from simstudy._core.errors import Place
from simstudy._core.formula_syntax import NAME

if TYPE_CHECKING:
    from simstudy._usercode.function import Function

CONSTANT_TOLERANCE = 0.05  # Unless the config gives one.


class Point(Mapping[str, Any]):
    """The values of some variables. Equal values make the same point, whatever their order."""

    __slots__ = ("_values",)

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = dict(values)

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def items(self) -> ItemsView[str, Any]:
        return self._values.items()

    def __eq__(self, other: object) -> bool:
        return self._values == (other._values if isinstance(other, Point) else other)

    def __hash__(self) -> int:
        return hash(frozenset(self._values.items()))

    def __repr__(self) -> str:
        return f"Point({self._values})"


def digest(*parts: object) -> str:
    """Hash values whose `repr` is complete and stable."""
    return hashlib.blake2b(repr(parts).encode(), digest_size=16).hexdigest()


def is_number(value: Any) -> bool:
    """Whether the value has a place on a numeric axis. Infinity has none."""
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < math.inf


def extremeness(point: Mapping[str, Any]) -> float:
    """Guess the logarithm of a grid point's cost: a large n is dear, and so is a small sigma."""
    return sum(abs(math.log(value)) for value in point.values() if is_number(value) and value > 0)


def show(value: object) -> str:
    """Write a value as a user would type it."""
    if value is None:
        return "null"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        return f"[{', '.join(map(show, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {show(item)}" for key, item in value.items()) + "}"
    if isinstance(value, float) or (isinstance(value, int) and abs(value) >= 10**6):
        short = f"{value:.10g}"
        if abs(value) >= 1e6 and float(f"{value:.3g}") == value:
            short = f"{value:.3g}"
        return short.replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")
    return str(value)


def show_values(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={show(value)}" for name, value in values.items())


def argument_of_log(term: str) -> str:
    """Return n for `log(n)`, and "" for any other formula."""
    found = re.fullmatch(rf"log\(\s*({NAME})\s*\)", term)
    return found[1] if found else ""


def show_base(term: str) -> str:
    """Write a formula so that an exponent can follow it."""
    spaced = re.sub(r"^log\(log\((\w+)\)\)$", r"log log \1", term)
    spaced = re.sub(r"^log\((\w+)\)$", r"log \1", spaced)
    return term if term.isidentifier() else f"({spaced})"


def show_powers(powers: Mapping[str, float]) -> str:
    """Write a product of powers.

    >>> show_powers({"n": -1, "log(n)": 0.968})
    'n^-1.00 (log n)^0.97'
    """
    return " ".join(f"{show_base(base)}^{power:z.2f}" for base, power in powers.items())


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
    steps: Mapping[str, Step] = field(default_factory=dict)  # By the parameter that each fills.
    within: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)  # The axes of its curve.
    is_repeatable: bool = True

    @property
    def key(self) -> str:
        """Equal keys mean the same code, inputs and arguments. A check may renew a function's."""
        key = self.function.key + self._of_arguments
        return (
            key + digest([(n, s.key) for n, s in sorted(self.steps.items())]) if self.steps else key
        )

    @cached_property
    def _of_arguments(self) -> str:
        text = repr(sorted(self.arguments.items())) + (repr(self.within) if self.within else "")
        return text if len(text) < 200 else digest(text)

    @cached_property
    def chain(self) -> list[Call]:
        """The steps that it rests on, each after those that it names, and then itself."""
        earlier = [call for step in self.steps.values() for call in step.call.chain]
        return [*{id(call): call for call in earlier}.values(), self]

    @property
    def is_oracle(self) -> bool:
        return any("theta" in call.wants for call in self.chain)

    @property
    def is_batched(self) -> bool:
        """Whether it or one of its steps computes whole blocks of replicates."""
        return any(call.function.is_batched for call in self.chain)

    @property
    def curve_length(self) -> int:
        return math.prod(map(len, self.within.values()))

    def position_of(self, values: Mapping[str, Any]) -> int:
        """Return the place of these values in its curve. The last axis runs fastest."""
        position = 0
        for name, positions in self._positions.items():
            position = position * len(positions) + positions[values[name]]
        return position

    @cached_property
    def _positions(self) -> dict[str, dict[Any, int]]:
        return {name: {v: i for i, v in enumerate(axis)} for name, axis in self.within.items()}


@dataclass(frozen=True, eq=False)
class Step:
    """Work that several functions share. Its label names its random stream."""

    label: str
    call: Call

    @property
    def key(self) -> str:
        return digest(self.label, self.call.key)


@dataclass(frozen=True, eq=False)
class Estimand:
    """One target of an estimator. Without a `call`, its truth is theta's entry of this label."""

    label: str
    call: Call | None
    is_only: bool  # Whether the estimator has no other here, so that its estimate needs no label.


@dataclass(frozen=True)
class Keep:
    """How many numbers of an estimate the store keeps, on the full data and from a shortcut."""

    full: int = 0
    shortcut: int = 0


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
    picked: tuple[
        str, ...
    ] = ()  # The axes that are `within` axes, and so need no fit of their own.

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


def has_candidates(thetas: tuple[Space, ...], tunings: Space) -> bool:
    return len(thetas) > 1 or any(len(space.choices) > 1 for space in (*thetas, tunings))


@dataclass(frozen=True)
class Replicates:
    """A fixed count (`least == most`), or a relative or an absolute standard error to reach."""

    least: int
    most: int
    precision: float | None = None
    se: float | None = None
    ceiling: int = 0  # How far `settle` may raise a fixed count later.

    def goal(self, value: float) -> float:
        """Return the standard error to reach for this value, or 0 if the count is fixed."""
        return self.se or (self.precision or 0) * abs(value)


@dataclass(frozen=True, eq=False)
class Law:
    """A distribution that losses should follow. Both functions take and return arrays."""

    label: str
    cdf: Callable[[Any], Any]
    quantile: Callable[[Any], Any]


@dataclass(frozen=True)
class Summary:
    """What is reported of the losses: `mean`, its `root`, `sd`, a `quantile` or the `distance`."""

    kind: str = "mean"
    level: float = 0.5
    law: Law | None = None  # They are held against it, whatever is reported.
    level_text: str = field(default="", compare=False, repr=False)  # As typed.


@dataclass(frozen=True, eq=False)
class Solve:
    """Where to look for the value at which a cell's risk crosses `target`."""

    between: Between
    target: float
    at: Callable[[float], Cell]  # The same cell at one value, which its `point` then has too.


@dataclass(frozen=True, slots=True)
class Theory:
    """What the config claims of one estimator and loss at one grid point."""

    along: Mapping[str, float]
    setting: Mapping[str, Any]  # The grid variables that `along` does not depend on.
    in_fit: bool = True
    rate: float | None = None
    rate_text: str = ""
    rivals: Mapping[str, float] = field(default_factory=dict)
    tolerance: tuple[float, ...] | None = None
    constant: float | None = None
    constant_tolerance: float = CONSTANT_TOLERANCE
    expect: str = "matches"
    bound: str = ""  # `at_most` or `at_least`, if the claim has one side.
    terms: Mapping[str, float] = field(default_factory=dict)  # Of a sum with free constants.
    wants_slope: bool = True  # Whether the config has a `rate` or an `along` for it.


@dataclass(frozen=True, eq=False, slots=True)
class Cell:
    """One estimator and loss at one grid point: a row of `risks.csv`."""

    point: Point  # With its `within` values and its estimand.
    grid_point: Point  # Without them: what the data depend on.
    estimator: str
    loss: str
    thetas: tuple[Space, ...]
    model: Call
    tunings: Space
    loss_at: Callable[[Mapping[str, Any]], Call]  # From a tuning, which may be a `within` value.
    estimand: Estimand | None
    keep: Keep
    worst: str  # Which risk is the worse: the largest, the least, or the furthest from 0.
    summary: Summary
    replicates: Replicates
    simulate: bool
    bounds: tuple[Call, ...]
    theory: Theory
    timeout: float = math.inf  # Seconds for one call of the estimator, or of what it rests on.
    loss_timeout: float = math.inf
    allowed_failures: float = 0.0  # The share of its replicates.
    solve: Solve | None = None  # Its blocks are then bound at the low end, and are never run.
    tried_value: float | None = None  # In a cell that `solve.at` made.

    @property
    def counts_failures(self) -> bool:
        return traits_of(self.loss_call.function.target).counts_failures

    def fails_too_often(self, failures: int, replicates: int) -> bool:
        return failures > 0 and failures / replicates > self.allowed_failures

    def badness(self, risk: float) -> float:
        return abs(risk) if self.worst == "furthest" else -risk if self.worst == "least" else risk

    @property
    def competes(self) -> bool:
        return has_candidates(self.thetas, self.tunings)

    @property
    def series(self) -> tuple[str, str, Point]:
        """Equal for the cells that one slope is taken through."""
        return self.estimator, self.loss, Point(self.theory.setting)

    @property
    def loss_call(self) -> Call:
        """The loss at the first tuning. Its function is the same at all."""
        return self.loss_at(self.tunings.choices[0].values)


@dataclass(frozen=True, eq=False, slots=True)
class Curve:
    """One number of a curve at one grid point."""

    point: Point
    grid_point: Point
    label: str
    call: Call
    theory: Theory
    is_formula: bool = False


@dataclass(frozen=True)
class Settle:
    """What a study with `settle` may add to its grid. Each comes in the order of the axis."""

    cells: tuple[Cell, ...] = ()
    curves: tuple[Curve, ...] = ()


@dataclass(frozen=True)
class Study:
    name: str
    title: str
    claim: str
    seed: int
    variables: tuple[str, ...]  # The grid's and the cases', then `within` and `estimand`.
    estimands: tuple[str, ...]
    cells: tuple[Cell, ...]
    curves: tuple[Curve, ...]
    config: Mapping[str, Any]  # As typed, after `--set`.
    place: Place
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    files: tuple[DataFile, ...]
    functions: tuple[Function, ...]  # All that the config names.
    folder: Path  # Where the config is.
    unwatched: tuple[str, ...]  # Files beside it, and environment variables.
    sources: Mapping[str, str]  # The text of the user's Python files, by module.
    settle: Settle | None = None
    open_axis: str = ""  # The axis that `up_to` extends or could extend, if there is one.
    solved: str = ""  # The variable that `solve` finds.
    figure: Mapping[str, Any] = field(default_factory=dict)
    table: Mapping[str, Any] = field(default_factory=dict)

    @property
    def possible_cells(self) -> tuple[Cell, ...]:
        return self.cells + (self.settle.cells if self.settle else ())

    @cached_property
    def has_timeouts(self) -> bool:
        return any(min(cell.timeout, cell.loss_timeout) < math.inf for cell in self.possible_cells)
