"""Exact risks, for a theta that is a Fourier series; for the skeleton, a histogram as well."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from simstudy._core.declare import NotApplicable, exact_risk
from simstudy._numerics.applicability import stepping_aside
from simstudy._numerics.arrays import Complexes, Floats, padded
from simstudy._numerics.fourier import grid_size, on_lattice
from simstudy._numerics.parameters import whole
from simstudy.density.assumptions import circle_coefficients, closed_form, net_and_masses
from simstudy.density.functionals import bickel_ritov, part_sizes, plug_in, quadratic_form
from simstudy.density.functions import FourierSeries, energy
from simstudy.density.higher_order import kernel_of_order
from simstudy.density.kernel_density import kde
from simstudy.density.losses import functional_squared_error, integrated_squared_error
from simstudy.density.models import sample
from simstudy.density.spectrum import gaussian_weights
from simstudy.density.tree import tree_skeleton

_MAX_RECURSION_N = 2**16
_MAX_RECURSION_DEPTH = 10


@exact_risk(model=sample, estimator=kde, loss=integrated_squared_error)
def kde_risk(theta: Any, *, n: float, h: float, kernel: str, order: int, periodic: bool) -> float:
    """Sum W_j^2 (1 - |c_j|^2) / n + (1 - W_j)^2 |c_j|^2 over all j but 0."""
    with stepping_aside():
        truth, n = circle_coefficients(theta, h, periodic), whole("n", n, 1)
        total = squared_weights(h, kernel, order)
    present = np.flatnonzero(truth)
    weights = kernel_of_order(kernel, order).transform(2 * np.pi * h * (present + 1))
    powers = 2 * np.abs(truth[present]) ** 2
    variance = (total - powers @ weights**2) / n
    return float(variance + powers @ (1 - weights) ** 2)


def squared_weights(h: float, kernel: str, order: int) -> float:
    """Return the sum of W_j^2 over all j but 0, by Parseval's identity where K cannot wrap."""
    shape = kernel_of_order(kernel, order)
    if 2 * shape.reach * h <= 1:
        return shape.roughness / h - 1
    if not shape.is_gaussian:
        raise NotApplicable("the kernel overlaps itself on the circle")
    return float(2 * np.sum(gaussian_weights(h, order) ** 2))


@exact_risk(model=sample, estimator=bickel_ritov, loss=functional_squared_error)
def bickel_ritov_risk(
    theta: Any, *, n: float, h: float, derivative: int, split: float, periodic: bool
) -> float:
    """The squared bias, plus the variance by Hoeffding's decomposition."""
    with stepping_aside():
        truth = circle_coefficients(theta, h, periodic)
        form, (n1, n2) = quadratic_form(h, derivative), part_sizes(whole("n", n, 1), split)
    variance = _pair_variance(form.alpha, truth) / (n1 * n2)
    within = _pair_variance(form.beta, truth)
    for size, weight in ((n1, n2 / n), (n2, n1 / n)):
        variance += _point_variance(form.alpha - 2 * weight * form.beta, truth) / size
        variance += 2 * weight**2 * within / (size * (size - 1))
    lost = truth * (1 - padded(gaussian_weights(h, 2), len(truth)))
    return (energy(FourierSeries(lost), derivative) - form.constant) ** 2 + variance


@exact_risk(model=sample, estimator=plug_in, loss=functional_squared_error)
def plug_in_risk(theta: Any, *, n: float, h: float, derivative: int, periodic: bool) -> float:
    """The squared bias, plus the variance by Hoeffding's decomposition."""
    with stepping_aside():
        truth = circle_coefficients(theta, h, periodic)
        form, n = quadratic_form(h, derivative), whole("n", n, 1)
    distinct = 1 - 1 / n
    mean = form.constant + 2 * form.beta.sum() / n + distinct * _pair_mean(form.beta, truth)
    variance = 4 * distinct**2 * _point_variance(form.beta, truth) / n
    variance += 2 * distinct * _pair_variance(form.beta, truth) / n**2
    return float((mean - energy(theta, derivative)) ** 2 + variance)


# The next three describe H(X, Y) = sum_j g_j exp(2 pi i j (X - Y)), for independent draws X and Y.
def _pair_mean(g: Floats, truth: Complexes) -> float:
    return float(2 * padded(g, len(truth)) @ np.abs(truth) ** 2)


def _point_variance(g: Floats, truth: Complexes) -> float:
    """Return the variance of E[H(X, Y) | X]."""
    size = grid_size(3 * len(truth) + 1)
    given = on_lattice(padded(g, len(truth)) * truth, size) - _pair_mean(g, truth)
    return float(np.mean(given**2 * (1 + on_lattice(truth, size))))


def _pair_variance(g: Floats, truth: Complexes) -> float:
    """Return the variance of what is left of H once both of its conditional means are removed."""
    size = grid_size(2 * (len(g) + len(truth)))
    square = np.mean(on_lattice(g, size) ** 2 * (1 + on_lattice(np.abs(truth) ** 2, size)))
    return float(square - _pair_mean(g, truth) ** 2 - 2 * _point_variance(g, truth))


@exact_risk(model=sample, estimator=tree_skeleton, loss=integrated_squared_error)
def tree_skeleton_risk(theta: Any, *, n: float, depth: int, L: float) -> float:
    """Recurse up the tree over the binomial counts, to about seven digits.

    For each count that a node may hold, it keeps the fit's mean square on the node and its overlap
    with theta. The work is about 60 n depth steps, so larger problems are left to simulation.
    """
    with stepping_aside():
        n = whole("n", n, 1)
    net, masses = net_and_masses(theta, depth, L)
    if n > _MAX_RECURSION_N or depth > _MAX_RECURSION_DEPTH:
        raise NotApplicable("the recursion is slower than simulation for n > 2^16 or depth > 10")
    from simstudy.density._tree_loops import merge_moments

    def table(masses: Floats, level: int) -> Floats:
        counts, probabilities = _likely_counts(n * masses.sum()) if level else ([float(n)], [1.0])
        if len(masses) == 1:
            moments = np.tile([1, masses[0]], (len(counts), 1))
        else:
            left, right = (table(half, level + 1) for half in np.split(masses, 2))
            moments = merge_moments(left, right, np.asarray(counts), *net.level(level))
        return np.column_stack([counts, probabilities, moments])

    _, _, square, overlap = table(masses, 0)[0]
    return float(square - 2 * overlap + energy(closed_form(theta)))


def _likely_counts(mean: float) -> tuple[Floats, Floats]:
    """Return the counts near a Poisson mean, with weights in proportion to their probabilities."""
    margin = 6 * math.sqrt(mean) + 10
    counts = np.arange(max(0, math.floor(mean - margin)), math.ceil(mean + margin) + 1.0)
    logs = np.append(0, np.cumsum(np.log(max(mean, 1e-9) / counts[1:])))
    return counts, np.exp(logs - logs.max())
