"""A run's results as plain records: all that the report needs, and what the store keeps of a run.

A number that does not exist is None. Stored runs must open in every later release, so a new field
needs a default and an old one keeps its meaning.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

Values = dict[str, Any]

STANDS = ("matches", "holds")
MISSES = ("slower", "faster", "above", "below", "violated", "miss")

MANY_VALUES = 8  # Of a numeric variable. Two such variables make a map, and no study of rates.
FIGURE_PLACES = ("x", "lines", "rows", "columns", "map", "loops")  # The keys that name variables.
OWN_STYLE = "matplotlibrc"  # The `style` that stands for the user's current settings.


@dataclass
class Risk:
    """A row of `risks.csv`. A curve has no loss."""

    point: Values
    estimator: str
    loss: str
    risk: float | None
    se: float | None
    replicates: int
    failures: int
    theta: str
    tuning: str
    exact: float | None
    rate: float | None
    lower_bound: float | None
    path: str
    seconds: float | None = None  # Per replicate. It is in no CSV file, as it varies between runs.
    sample: str = ""  # The key of its losses in the store.
    nominal: float | None = None  # The level of a coverage or of a test.
    truth: float | None = None  # Of its estimand. It is a column only where there are estimands.
    estimates: str = ""  # The key of its estimator's kept estimates in the store.
    position: int = 0  # Of its estimate among those of one fit.
    reports: str = ""  # The field of the estimate that its losses are, if they are one.
    counts_failures: bool = False  # Its failures are then in its risk, and none is left out.

    @property
    def is_share(self) -> bool:
        """Whether it is a probability. A mean of zeros and ones is known by its binomial error."""
        if self.risk is None or not 0 <= self.risk <= 1 or self.replicates <= self.failures:
            return False
        error = math.sqrt(self.risk * (1 - self.risk) / (self.replicates - self.failures))
        return bool(self.nominal) or math.isclose(self.se or 0, error, rel_tol=1e-9)


@dataclass
class Rate:
    """A row of `rates.csv`: one series against one `along` term."""

    setting: Values
    estimator: str
    loss: str
    along: str
    slope: float | None = None
    slope_se: float | None = None
    slope_low: float | None = None
    slope_high: float | None = None
    theory: float | None = None
    tolerance: float | None = None
    verdict: str = ""  # Empty without a rate.
    reason: str = ""
    expected: str = ""
    evidence: str = ""
    constant_ratio: float | None = None
    constant_verdict: str = ""
    limit_slope: float | None = None  # Once lower-order terms have faded, with its 95% interval.
    limit_slope_low: float | None = None
    limit_slope_high: float | None = None
    verdict_cause: str = ""  # Why the verdict, or else the constant's, is inconclusive.
    verdict_text: str = ""  # All that was found, in words. It includes the reason.
    powers: dict[str, float] = field(default_factory=dict)  # The risk as n^a (log n)^b; no column.
    of_power: float = (
        0.0  # Along log(n), the part of the slope that the rate's n^a makes; nor this.
    )


@dataclass
class RiskSeries:
    """One estimator and loss at one setting. Its lists have an entry per grid point."""

    setting: Values
    estimator: str
    loss: str
    rows: list[int]  # Into `RunRecords.risks`.
    terms: list[int]  # Into `RunRecords.rates`; none if no slope can be asked for.
    along: dict[str, list[float]]
    in_fit: list[bool]
    rate: str = ""  # As typed.
    constant: float | None = None
    summary: str = "mean"
    is_curve: bool = False
    verdict: str = ""  # Of all terms and the constant together.
    expected: str = ""
    as_expected: bool = True
    is_linear: bool = False  # A bias or a share with no rate, whose log-log slope says nothing.
    bound: str = ""  # `at_most` or `at_least`, if the claim has one side.
    is_sum: bool = False  # Its rate then has fitted constants.
    quantity: str = ""  # What its values are, if they are solutions.
    law_verdict: str = ""  # It is part of `verdict` too.
    law_reason: str = ""

    @property
    def is_control(self) -> bool:
        return self.expected not in (*STANDS, "any", "")


@dataclass
class Solved:
    """A row of `solutions.csv`, with its row of `risks`, which has the unrounded value."""

    row: int
    value: float | None
    low: float | None
    high: float | None
    target: float
    status: str  # found, no_crossing, several, undecided or failed
    reason: str  # Why there is no value.
    trials: list[int]  # Into `RunRecords.trials`.
    is_log: bool = False  # The scale of its interval.


@dataclass
class LawRow:
    """With its row of `risks` and its series' verdict, a row of `laws.csv`."""

    row: int
    law: str
    distance: float | None = None
    noise_floor: float | None = None
    expected: list[float] = field(default_factory=list)  # Quantiles of the law,
    seen: list[float] = field(default_factory=list)  # and of the losses at the same levels.


@dataclass
class Check:
    kind: str  # exact risk, shortcut or lower bound
    estimator: str
    loss: str
    passed: bool | None  # None if it could not be made.
    message: str


@dataclass
class Fault:
    """One distinct error of one function, over all grid points."""

    estimator: str  # The first that it struck.
    message: str
    traceback: str
    count: int
    replay: list[str]  # The options of `simstudy replay` that reproduce its first occurrence.
    function: str = ""  # An estimator's label, or words such as "the step fit".
    replicates: int = 0  # That the function was called for. Older runs lack it, and the function.
    in_pilot: bool = False  # Only the pilots of a worst case met it, so the counts are theirs.
    is_allowed: bool = False  # Wherever it struck, the failures stay within `failures`.


@dataclass
class Candidate:
    """A theta or a tuning that competed for a row of `risks`."""

    row: int
    kind: str  # theta or tuning
    label: str
    values: Values
    risk: float | None  # Exact if `replicates` is 0, and else the pilot's.
    se: float | None
    replicates: int
    chosen: bool


@dataclass
class TuningTrend:
    """How one `best_over` parameter of a series moves along the grid."""

    series: int  # Into `RunRecords.series`.
    parameter: str
    along: str  # A key of the series' `along`.
    values: list[float | None]  # The chosen value at each of the series' grid points.
    exponent: float | None = None  # The line is log(value) = intercept + exponent * log(along).
    exponent_se: float | None = None
    intercept: float | None = None
    sentence: str = ""


@dataclass
class RateForms:
    """The rates n^a (log n)^b that the risks of a series allow, where n is `along`."""

    series: int  # Into `RunRecords.series`.
    along: str
    sentence: str  # The finding in plain words. It can stand alone.
    allowed: list[str] = field(default_factory=list)  # Formulas that `rate:` accepts, best first.
    power: float | None = None  # a, fitted together with b.
    log_power: float | None = None  # b
    log_power_low: float | None = None
    log_power_high: float | None = None
    log_factor: bool | None = None  # None if the grid cannot tell.


@dataclass
class Comparison:
    """`estimator` against `baseline` at one grid point."""

    point: Values
    loss: str
    estimator: str
    baseline: str
    difference: float | None
    difference_se: float | None
    ratio: float | None
    ratio_se: float | None
    paired: bool


@dataclass
class RunRecords:
    name: str
    title: str
    claim: str
    variables: list[str]
    risks: list[Risk] = field(default_factory=list)
    rates: list[Rate] = field(default_factory=list)
    series: list[RiskSeries] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    candidates: list[Candidate] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    trends: list[TuningTrend] = field(default_factory=list)
    forms: list[RateForms] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: dict[str, int] = field(default_factory=dict)
    manifest: Values = field(default_factory=dict)
    estimands: list[str] = field(default_factory=list)
    checked: str = ""  # What was computed a second time, to see that it repeats.
    alarms: list[str] = field(default_factory=list)  # Each function that did not, and why.
    settling: list[str] = field(default_factory=list)  # The `--set` that may settle what is open.
    partial: str = ""  # How far the run has come, unless it is finished.
    figure: Values = field(default_factory=dict)  # The config's keys of these names, checked.
    table: Values = field(default_factory=dict)
    solved: str = ""  # The variable that `solve` finds. Its values then stand in `risks`,
    trials: list[Risk] = field(default_factory=list)  # and the risks at the tried values here.
    solutions: list[Solved] = field(default_factory=list)
    laws: list[LawRow] = field(default_factory=list)

    @property
    def measured(self) -> list[Risk]:
        """The rows of `risks.csv`."""
        return self.trials if self.solved else self.risks

    @property
    def measured_variables(self) -> list[str]:
        return [*self.variables, *[self.solved] * bool(self.solved)]

    @property
    def has_failed(self) -> bool:
        """Whether too many replicates failed or a function proved unsound: the status is 1."""
        return bool(self.alarms) or not all(fault.is_allowed for fault in self.faults)

    @property
    def as_expected(self) -> bool:
        """Whether `--strict` is content."""
        verdicts = all(series.as_expected for series in self.series)
        checks = all(check.passed is not False for check in self.checks)
        return verdicts and checks and not (self.has_failed or self.partial)

    def to_plain(self) -> Values:
        return vars(self) | {name: [vars(row) for row in vars(self)[name]] for name in _TABLES}

    @classmethod
    def from_plain(cls, plain: Values) -> RunRecords:
        tables = {name: [row(**v) for v in plain.get(name, [])] for name, row in _TABLES.items()}
        merged: Values = plain | tables
        return cls(**merged)


_TABLES: dict[str, type] = {
    "risks": Risk,
    "rates": Rate,
    "series": RiskSeries,
    "checks": Check,
    "faults": Fault,
    "candidates": Candidate,
    "comparisons": Comparison,
    "trends": TuningTrend,
    "forms": RateForms,
    "trials": Risk,
    "solutions": Solved,
    "laws": LawRow,
}
