"""Faster ways to the replicates of sparse regression, and the exact risks of the oracle."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from simstudy._core.declare import NotApplicable, Sampler, exact_risk, shortcut
from simstudy._numerics.applicability import stepping_aside
from simstudy._numerics.arrays import Floats
from simstudy._numerics.parameters import whole
from simstudy.highdim.design import Design, unit_rows
from simstudy.highdim.losses import l2_error
from simstudy.highdim.penalised import lasso
from simstudy.highdim.regression_models import (
    checked_coefficients,
    correlated_design,
    design_of,
    fixed_design,
    random_design,
)
from simstudy.highdim.subsets import DEFAULT_BUDGET, best_subset, forward_swaps, oracle
from simstudy.losses import squared_error

_SOLVERS = (best_subset, forward_swaps, lasso)


def _tuned(estimator: Callable[..., Floats], **tuning: Any) -> Callable[..., Floats]:
    fit = partial(estimator, **{name: value for name, value in tuning.items() if value is not None})
    with stepping_aside():
        fit((np.ones((1, 1)), np.ones(1)))
    return fit


def _sharing_designs(group: int) -> Callable[..., Sampler]:
    def share_design(
        theta: Any,
        *,
        estimator: Callable[..., Floats],
        n: int,
        sigma: float,
        s: int | None = None,
        budget: float | None = None,
        penalty: float | None = None,
    ) -> Sampler:
        """Fit a group of replicates on one design. Each is exact in distribution.

        Each has new noise and turns the columns round by a random step, so that the signal meets
        other columns and the replicates of a group are close to independent.
        """
        with stepping_aside():
            coefficients = checked_coefficients(theta, sigma)
            n = whole("n", n, 1)
        fit = _tuned(estimator, s=s, budget=budget, penalty=penalty)
        p, support = len(coefficients), np.flatnonzero(coefficients)

        def draw(rng: Generator, size: int) -> Floats:
            x = correlated_design(rng, n=n, p=p)
            steps = rng.integers(p, size=size)
            y = sigma * rng.standard_normal((size, n))
            for j in support:
                y += coefficients[j] * x.T[(j + steps) % p]
            estimates = fit((x, y))
            for estimate, step in zip(estimates, steps.tolist(), strict=True):
                estimate[:] = np.concatenate([estimate[step:], estimate[:step]])
            return estimates

        if estimator is best_subset and s and math.comb(p, int(s)) > DEFAULT_BUDGET / 10:
            # One refusal ends the run, where each replicate would take a second to fail.
            draw(np.random.default_rng(0), 1)
        return Sampler(draw, numbers=p, group=group)

    share_design.__name__ = share_design.__qualname__ = f"share_design_among_{group}"
    return shortcut(model=random_design, estimator=_SOLVERS)(share_design)


# A run needs ten groups, so one with few replicates passes on to the smaller size.
share_design_among_200 = _sharing_designs(200)
share_design_among_20 = _sharing_designs(20)


@shortcut(model=fixed_design, estimator=_SOLVERS)
def keep_design(
    theta: Any,
    *,
    estimator: Callable[..., Floats],
    sigma: float,
    s: int | None = None,
    budget: float | None = None,
    penalty: float | None = None,
) -> Sampler:
    """Compute the fixed design's norms and Gram matrix once. Exact in distribution."""
    with stepping_aside():
        design = Design(np.asfortranarray(design_of(theta)))
        coefficients = checked_coefficients(theta, sigma)
        design.gram_row(0)
    fit, mean = _tuned(estimator, s=s, budget=budget, penalty=penalty), design.x @ coefficients

    def draw(rng: Generator, size: int) -> Floats:
        return fit((design, rng.normal(mean, sigma, (size, design.n))))

    if estimator is best_subset:
        draw(np.random.default_rng(0), 1)
    return Sampler(draw, numbers=design.n + design.p)


def _oracle_problem(theta: Any, n: int, sigma: float, spare_rows: int) -> tuple[Floats, int]:
    with stepping_aside():
        coefficients = checked_coefficients(theta, sigma)
        whole("n", n, 1)
    s = int(np.count_nonzero(coefficients))
    if n < max(s + spare_rows, 1):
        raise NotApplicable(f"it needs n >= {spare_rows} + the number of nonzero coefficients")
    return coefficients, s


@shortcut(model=random_design, estimator=oracle)
def oracle_errors(theta: Any, *, n: int, sigma: float) -> Sampler:
    """Draw the oracle's error as sigma N(0, I_s) / chi_(n - s + 1). Exact in distribution."""
    coefficients, s = _oracle_problem(theta, n, sigma, 0)
    support = np.flatnonzero(coefficients)

    def draw(rng: Generator, size: int) -> Floats:
        estimates = np.zeros((size, len(coefficients)))
        scales = sigma / np.sqrt(rng.chisquare(n - s + 1, (size, 1)))
        estimates[:, support] = coefficients[support] + scales * rng.standard_normal((size, s))
        return estimates

    return Sampler(draw, numbers=len(coefficients))


@exact_risk(model=random_design, estimator=oracle, loss=(l2_error, squared_error))
def oracle_risk(theta: Any, *, loss: Callable[..., float], n: int, sigma: float) -> float:
    """The moments of sigma chi_s / chi_(n - s + 1), the oracle's error on a random design."""
    from scipy.special import poch

    _, s = _oracle_problem(theta, n, sigma, 2)
    if loss is squared_error:
        return sigma**2 * s / (n - s - 1)
    return float(sigma * poch(s / 2, 0.5) / poch((n - s) / 2, 0.5))


@exact_risk(model=fixed_design, estimator=oracle, loss=(l2_error, squared_error))
def oracle_risk_on_design(theta: Any, *, loss: Callable[..., float], sigma: float) -> float:
    """The moments of the norm of N(0, sigma^2 (x_S' x_S)^-1), where S is the support."""
    with stepping_aside():
        support = np.flatnonzero(checked_coefficients(theta, sigma))
        columns, scales = unit_rows(design_of(theta).T[support], "x")
    if not len(support):
        return 0.0
    if np.linalg.matrix_rank(columns, rtol=1e-9) < len(support):
        raise NotApplicable("the columns of the support are dependent")
    variances = np.linalg.svdvals(np.linalg.pinv(columns) / scales) ** 2
    total = float(variances.sum())
    if loss is squared_error:
        return sigma**2 * total
    # E sqrt(Q) = int (1 - E exp(-t Q)) t^(-3/2) dt / (2 sqrt(pi)), by the trapezium rule in log t.
    step = 0.25
    t = np.exp(np.arange(-70, 70, step))
    complement = -np.expm1(-np.log1p(2 * np.outer(t, variances / total)).sum(axis=1) / 2)
    return float(sigma * math.sqrt(total / (4 * math.pi)) * step * (complement @ t**-0.5))
