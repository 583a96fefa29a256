"""What the engine found: its hand-over to the analysis."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from simstudy._core.study import Cell, Curve

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

TIMEOUT = "time-out"  # The start of such a failure's signature. The limit follows.
FEWEST_REPLICATES = 24  # That a verdict may rest on, and with which `settle` starts.


@dataclass(frozen=True, slots=True)
class Estimate:
    """A risk and its standard error. Either is NaN if too few replicates succeeded."""

    value: float
    se: float = 0.0
    replicates: int = 0  # Tried. None are needed for an exact risk.
    failures: int = 0
    df: float = math.inf  # Finite where the error comes from the means of a few groups.
    largest_share: float = 0.0  # Of one loss in the sum of absolute losses.
    excess: float = 0.0  # About how much noise has added to a distance.
    is_share: bool = False  # Whether it is the mean of losses that are all 0 or 1.


@dataclass(frozen=True, eq=False)
class SharedNoise:
    """A risk's row in the correlation matrix of the risks that come from the same replicates."""

    correlations: NDArray[np.float64]
    row: int


@dataclass(frozen=True)
class Failure:
    """One distinct error. Those that differ only in their numbers count as the same."""

    signature: str
    message: str = field(compare=False)
    traceback: str = field(compare=False, default="")

    @property
    def role(self) -> str:
        """Of the function that failed, such as "the model". A signature may end with it."""
        named = re.search(r" @ \d+ in (.+)$", self.signature)
        return named[1] if named else "the estimator"

    @property
    def timeout(self) -> float | None:
        """The limit that the call passed, if that is how it failed."""
        kind, *rest = self.signature.split(" ", 2)
        return float(rest[0]) if kind == TIMEOUT else None

    @property
    def cost_a_worker(self) -> bool:
        return self.signature == "crash" or self.timeout is not None


@dataclass(frozen=True)
class Failed:
    """The replicates of one sample that met one error."""

    failure: Failure
    count: int
    first: int
    phase: str
    theta: str
    tuning: str
    is_allowed: bool = False  # Whether all failures of its sample stay within `failures`.


@dataclass(frozen=True)
class Tried:
    """A candidate theta or a tuning, with the risk on which it was judged."""

    label: str
    values: Mapping[str, Any]
    risk: Estimate


@dataclass(frozen=True)
class FullRun:
    """The short full-data run that a shortcut is held against, or why there is none."""

    risk: Estimate | None
    note: str = ""


@dataclass(frozen=True)
class Crossing:
    """Where a risk meets its target, with a 95% interval. The numbers are NaN unless `found`."""

    status: str  # found, no_crossing, several, undecided or failed
    value: float = math.nan
    se: float = math.nan
    low: float = math.nan
    high: float = math.nan
    witnesses: tuple[float, ...] = ()  # The values whose risks show why there is none.


@dataclass(frozen=True)
class Solution:
    crossing: Crossing
    trials: list[Finding]  # The risk at each value that was tried, in order.


@dataclass(frozen=True)
class Agreement:
    """The losses of one risk against their law."""

    distance: float
    se: float
    excess: float  # About how much noise has added to the distance.
    noise_floor: float
    expected: list[float]  # Quantiles of the law,
    seen: list[float]  # and of the losses at the same levels.


@dataclass(slots=True)
class Finding:
    cell: Cell
    theta: Tried
    tuning: Tried
    path: str  # full, shortcut or exact
    risk: Estimate
    exact: float | None
    lower_bound: float | None
    thetas: list[Tried]
    tunings: list[Tried]
    failed: list[Failed]
    notes: list[str]
    sample: str = ""  # The key of its losses in the store.
    estimates: str = ""  # The key of its estimator's kept estimates, if there are any.
    position: int = 0  # Of its estimate, in the estimator's curve.
    doubt: str = ""  # Why its replicates cannot be trusted, if so.
    truth: float | None = None  # Of its estimand.
    shared_noise: SharedNoise | None = None  # With the other points of its curve.
    seconds: float | None = None  # Per replicate, in the estimator and the loss.
    full_run: FullRun | None = None
    baseline: Finding | None = None  # The first estimator with this loss at this grid point.
    paired: Estimate | None = None  # The mean difference from it, if their draws were shared.
    solution: Solution | None = None  # Under `solve`, where `risk` holds the value that was found.
    agreement: Agreement | None = None


@dataclass(frozen=True)
class Findings:
    outcomes: list[Finding]
    curves: list[tuple[Curve, float]]


@dataclass(frozen=True)
class Room:
    """What `settle` may still spend on a series. The lists have an entry for each point."""

    costs: list[float]  # Of one replicate, relative to each other.
    most: list[int]
    can_extend: bool


@dataclass(frozen=True)
class Advice:
    counts: list[int]  # The replicates wanted at each point of a series.
    extend: bool = False


Adviser = Callable[[Sequence[Finding], Room], Advice]
