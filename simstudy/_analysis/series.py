"""The points of a series as arrays, and what keeps them from bearing a verdict."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simstudy._analysis.limits import SPREAD, SPREAD_OF_LOG, LimitModel
from simstudy._analysis.slopes import Array, LogLogFit, Measured, critical_value, towards_limit
from simstudy._analysis.solutions import why_unsolved
from simstudy._core.findings import FEWEST_REPLICATES, Estimate, Finding, SharedNoise
from simstudy._core.study import Theory, show_values

# Why a verdict is inconclusive.
NOISE, NOT_YET, RARE = "noise", "not yet asymptotic", "rare losses"
UNSOUND, TOO_FEW = "unsound risks", "too few points"

_LOG = re.compile(r"(log|ln|log2|log10)\(")
WILD = 0.3  # The greatest se / risk at which the logarithm of a risk is taken to be normal.
_HEAVY = 9  # The squared coefficient of variation beyond which a risk rests on few of its losses.


@dataclass(frozen=True)
class Observed:
    """One point of a series. `doubt` is any reason from outside not to trust it."""

    where: str
    risk: Estimate
    theory: Theory
    simulated: bool = True
    doubt: str = ""
    noise: SharedNoise | None = None
    is_under_floor: bool = False  # A distance that noise alone could give. It leaves the fit.


@dataclass(frozen=True)
class Obstacle:
    cause: str
    reason: str


def observed(outcome: Finding, doubt: str = "") -> Observed:
    where, doubt = show_values(outcome.cell.point), outcome.doubt or doubt
    if outcome.failed and not outcome.cell.counts_failures:
        doubt = f"At {where}, replicates failed while the worst case was chosen; mend the error."
    if unsolved := why_unsolved(outcome):
        doubt = f"At {where}: {unsolved}"
    is_noise, theory, simulated = False, outcome.cell.theory, outcome.path != "exact"
    if outcome.cell.summary.kind == "distance" and (own := outcome.agreement) and theory.in_fit:
        is_noise = own.distance <= own.noise_floor
        theory = replace(theory, in_fit=not is_noise)
    elif theory.expect == "no_crossing":
        theory = replace(theory, in_fit=False)
    return Observed(where, outcome.risk, theory, simulated, doubt, outcome.shared_noise, is_noise)


def obstacle_at(point: Observed) -> Obstacle | None:
    """Return why the model does not describe a point's error, if so."""
    risk, at = point.risk, f"At {point.where}," if point.where else "Here"
    if risk.failures:
        count = f"{risk.failures:,} of {risk.replicates:,}"
        return Obstacle(UNSOUND, f"{at} {count} replicates failed; mend the error.")
    if point.doubt:
        return Obstacle(UNSOUND, point.doubt)
    if point.simulated and risk.replicates < FEWEST_REPLICATES:
        need = f"a verdict needs {FEWEST_REPLICATES} replicates, not {risk.replicates}"
        return Obstacle(NOISE, f"{at} {need}.")
    if point.simulated and risk.value == risk.se == 0:
        return Obstacle(RARE, f"{at} the risk is 0, which has no logarithm; use more replicates.")
    if not 0 < risk.value < math.inf:
        text = f"{at} the risk is {risk.value:.3g}, which has no logarithm; use a positive loss."
        return Obstacle(UNSOUND, text)
    error = risk.se / risk.value
    is_heavy = error > WILD and error**2 * risk.replicates > _HEAVY
    if risk.largest_share > (0 if is_heavy else max(0.1, 6 / math.sqrt(risk.replicates or 1))):
        return Obstacle(
            RARE,
            f"{at} one replicate holds {risk.largest_share:.0%} of the total loss, so the risk may "
            "be infinite or rest on rare events; use more replicates, or a quantile of the loss.",
        )
    if not error <= WILD:
        size = f"{error:.0%} of the risk" if math.isfinite(error) else "unknown"
        return Obstacle(NOISE, f"{at} the standard error is {size}; use more replicates.")
    return None


class FittedSeries:
    """The fitted points of one estimator and loss at one setting. There must be at least one."""

    def __init__(self, points: Sequence[Observed]) -> None:
        self.points, self.claim = points, points[-1].theory
        self.names = list(self.claim.along)
        self.along = np.array([list(point.theory.along.values()) for point in points])
        self.risks, self.se, self.df, self.counts = np.array(
            [(p.risk.value, p.risk.se, p.risk.df, p.risk.replicates) for p in points]
        ).T
        self.noise = [point.noise for point in points]
        self.design, self.direction = LogLogFit(self.along), towards_limit(self.along)
        self.x = np.log(self.along) * self.direction
        self.end = int(self.x.sum(axis=1).argmax())  # The point that is nearest to the limit.

    @property
    def has_slopes(self) -> bool:
        return bool(self.design.is_identified and ((self.risks > 0) & (self.risks < np.inf)).all())

    @cached_property
    def slopes(self) -> list[Measured]:
        return self.design.measure(self.risks, self.se, self.df, self.noise)

    @cached_property
    def errors(self) -> Array:
        """The relative errors. A few skewed losses understate their spread, so points pool it."""
        errors = self.se / self.risks
        if (pooled := np.isinf(self.df) & [point.simulated for point in self.points]).any():
            counts = self.counts[pooled]
            own = errors[pooled] ** 2 * counts
            spreads = counts * own + FEWEST_REPLICATES * np.median(own)
            errors[pooled] = np.sqrt(spreads / (counts + FEWEST_REPLICATES) / counts)
        # An error from a few groups is widened, so that its 95% interval is Student's.
        return errors * [critical_value(0.95, df) / critical_value(0.95) for df in self.df]

    @cached_property
    def logs(self) -> Array:
        """The logarithm of a mean is biased low by half of its variance."""
        return np.log(self.risks) + self.errors**2 / 2

    @cached_property
    def model(self) -> LimitModel:
        spreads = np.array([SPREAD_OF_LOG if _LOG.match(name) else SPREAD for name in self.names])
        return LimitModel(self.x, self.errors, self.noise, self.design.slopes(self.risks), spreads)

    def obstacle(self, on_grid: int) -> Obstacle | None:
        """`on_grid` counts the series' points with those that `fit` leaves out."""
        if shortage := too_few(len(self.points), on_grid, self.claim):
            return shortage
        found = [*filter(None, map(obstacle_at, self.points))]
        if found:
            return min(found, key=lambda each: (each.cause != UNSOUND, each.cause != RARE))
        if not self.design.is_identified:
            text = (
                "The `along` terms do not vary independently of each other; vary each on its own."
            )
            return Obstacle(UNSOUND, text)
        return None


def too_few(fitted: int, on_grid: int, claim: Theory) -> Obstacle | None:
    needed = len(claim.along) + max(len(claim.terms), 1) + 1
    if fitted >= needed:
        return None
    if on_grid >= needed:
        return Obstacle(
            TOO_FEW,
            f"The config's `fit` condition keeps {fitted} of the {on_grid} grid points, and a "
            f"verdict needs {needed}; extend the grid to where it holds.",
        )
    return Obstacle(
        TOO_FEW,
        f"The fit has {fitted} of the {needed} points that a verdict needs; add grid points that "
        "differ only in what `along` depends on.",
    )
