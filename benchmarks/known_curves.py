"""The solver on risks whose curve is known, with no engine in between."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special, stats

from simstudy._core.declare import Between
from simstudy._core.findings import Crossing
from simstudy._core.study import Replicates, Summary
from simstudy._engine.plan.solver import Solver
from simstudy._engine.summaries import summarise


def zero_or_one(risk, rng, size):
    return (rng.random(size) < risk).astype(float)


def squared_normal(risk, rng, size):
    return risk * rng.standard_normal(size) ** 2


def with_noise(sd):
    return lambda risk, rng, size: risk + sd * rng.standard_normal(size)


@dataclass
class Curve:
    risk: object
    between: Between
    target: float
    draw: object = zero_or_one
    summary: Summary = Summary()  # noqa: RUF009

    @property
    def root(self):
        ends = self.between.low, self.between.high
        return optimize.brentq(lambda x: self.risk(x) - self.target, *ends, xtol=1e-15)

    def least_error(self, replicates):
        """Of a solver that sees the losses, and does not know the curve's shape."""
        root, step = self.root, 1e-7 * self.root
        slope = (self.risk(root + step) - self.risk(root - step)) / (2 * step)
        losses = self.draw(self.target, np.random.default_rng(0), 10**6)
        return summarise([losses], self.summary).se * math.sqrt(10**6 / replicates) / abs(slope)

    def solve(self, replicates, rng):
        """Return the outcome, and the risks that it rests on."""
        if isinstance(replicates, int):
            replicates = Replicates(replicates, replicates)
        solver, losses, risks = Solver(self.between, self.target, replicates, self.summary), {}, {}
        while not isinstance(wishes := solver.next(risks), Crossing):
            for value, count in wishes.items():
                assert self.between.low <= value <= self.between.high
                earlier = losses.get(value, np.empty(0))
                more = self.draw(self.risk(value), rng, count - len(earlier))
                losses[value] = np.r_[earlier, more]
                risks[value] = summarise([losses[value]], self.summary)
        assert sum(map(len, losses.values())) <= replicates.most
        return wishes, risks

    def score(self, replicates, runs, seed):
        """Return the share found, the share covered, and the error over the least possible."""
        rng, root = np.random.default_rng(seed), self.root
        outcomes = [self.solve(replicates, rng)[0] for _ in range(runs)]
        found = [each for each in outcomes if each.status == "found"]
        error = math.sqrt(np.mean([(each.value - root) ** 2 for each in found]))
        covered = sum(each.low <= root <= each.high for each in found)
        return len(found) / runs, covered / runs, error / self.least_error(replicates)


def t_test(effect, low=2, high=2000, log=True):
    known = {}

    def power(n):
        if n not in known:
            df, shift = 2 * n - 2, effect * math.sqrt(n / 2)
            critical = special.stdtrit(df, 0.975)
            tails = stats.nct.sf([critical, critical], df, [shift, -shift])
            known[n] = 1.0 if shift > 9 else tails.sum()
        return known[n]

    return Curve(power, Between(low, high, whole=True, log=log), 0.8)


def log_scale(low, high, whole=False):
    return Between(low, high, whole=whole, log=True)


def cliff(x):
    """Flat at 5%, and then up to 1 within 3% of x = 5e-4."""
    return max(0.05, special.ndtr((x / 5e-4 - 1) / 0.012))


CURVES = {
    "t-test, small effect": t_test(0.2),
    "t-test, medium effect": t_test(0.5),
    "t-test, large effect": t_test(0.8),
    "t-test, near the end": t_test(0.2, 10, 500),
    "t-test, linear scale": t_test(0.5, 10, 500, log=False),
    "mean squared error, linear scale": Curve(
        lambda n: 1 / n, Between(2, 2000), 0.004, squared_normal
    ),
    "mean squared error": Curve(lambda n: 1 / n, log_scale(2, 1e5, True), 0.004, squared_normal),
    "error with a floor": Curve(lambda n: 0.01 + 1 / n, log_scale(2, 1e5), 0.014, squared_normal),
    "steady length": Curve(lambda n: 4 / n**0.5, log_scale(2, 1e5), 0.1, with_noise(0.002)),
    "signed bias": Curve(lambda x: x**3 + x - 1, Between(-3, 4), 0.0, with_noise(2.0)),
    "cliff": Curve(cliff, log_scale(1e-6, 1), 0.5),
    "foot of a cliff": Curve(cliff, log_scale(1e-6, 1), 0.15),
    "coverage levelling off": Curve(lambda n: 0.95 - 0.5 / n**0.5, log_scale(4, 1e5), 0.9),
    "rare error": Curve(lambda x: special.ndtr(-x), Between(0, 10), 0.01),
    "power, linear scale": Curve(lambda x: special.ndtr(x - 1.96), Between(0, 100), 0.9),
    "median error": Curve(
        lambda n: 1 / n,
        log_scale(2, 1e5),
        0.004,
        lambda risk, rng, size: risk * rng.exponential(1 / math.log(2), size),
        Summary("quantile"),
    ),
}
