"""Least squares on a subset of the columns: the best one, a good one, or the true one."""

import math
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from simstudy._numerics.arrays import Floats, Indices, real_array
from simstudy._numerics.parameters import number, whole
from simstudy.highdim.design import Design, checked_responses, unit_rows

DEFAULT_BUDGET = 2e9
# Multiplications in a Gram matrix, below which it costs less than avoiding it.
_SMALL_GRAM = 2e6
_BLOCK = 256


class TooLarge(ValueError):
    """An exact search needs more work than its budget."""


def best_subset(data: Any, *, s: int, budget: float = DEFAULT_BUDGET) -> Floats:
    """Exact least squares over all supports of at most s columns, by branch and bound.

    It minimises ||y - x theta||^2 subject to ||theta||_0 <= s, without an intercept. `data` is
    `(x, y)` with shapes (n, p) and (..., n), and the result has shape (..., p). A column within a
    relative distance of 3e-7 of the span of the others chosen counts as dependent on them.

    `budget` limits the steps of work for the Gram matrix and for each response; the default is
    about a second. Past it, `TooLarge` is raised: the answer is exact or there is none.

    >>> best_subset((np.eye(3), [1.0, -4.0, 2.0]), s=2).tolist()
    [0.0, -4.0, 2.0]
    """
    x, y = data
    design = Design.of(x)
    responses, norms, shape = checked_responses(y, design.n)
    budget = number("budget", budget, 1, math.inf)
    supports = _best_supports(design, design.products(responses), _size(s, design), budget)
    if supports is None:
        raise TooLarge(
            f"best_subset cannot finish s = {s} of p = {design.p} columns with n = {design.n} "
            f"within its budget of {budget:.3g} steps; use the approximate solver "
            "highdim.forward_swaps, or raise `budget`"
        )
    return design.refit(supports, responses, norms).reshape(*shape, design.p)


def _size(s: int, design: Design) -> int:
    return min(whole("s", s, 0), design.n, design.p)


def _best_supports(design: Design, products: Floats, s: int, budget: float) -> Indices | None:
    from simstudy.highdim.branch_and_bound import search

    if s <= 1:
        return np.abs(products).argmax(axis=1)[:, None][:, :s]
    multiplications = design.n * design.p**2
    if multiplications / 100 > budget:
        return None
    kept = None
    if s == 2 and len(products) == 1 and multiplications > _SMALL_GRAM:
        kept = _screen_pairs(design, products[0])
        design, products = Design(design.x[:, kept]), products.take(kept, axis=1)
    if 8 * design.p**2 > budget:  # A step for each byte, so that memory is limited too.
        return None
    supports, finished = search(*design.gram, products, design.n, s, budget)
    if not finished:
        return None
    return supports if kept is None else np.where(supports < 0, -1, kept[supports])


def _screen_pairs(design: Design, products: Floats) -> Indices:
    """Return the columns that may be in the best pair, judged by x'x in single precision.

    That takes half the time of the Gram matrix, and none of its memory.
    """
    from simstudy.highdim.branch_and_bound import bound_pairs

    x, scales = design.scaled
    single = x.astype(np.float32)
    error = (design.n + 2) * 2.0**-23  # Twice the worst case of rounding.
    ceilings = products**2
    floor = float(ceilings.max())
    blocks = [slice(start, start + _BLOCK) for start in range(0, design.p, _BLOCK)]
    for pair in combinations_with_replacement(blocks, 2):
        first, second = ((products[each], scales[each], ceilings[each]) for each in pair)
        block = single[:, pair[0]].T @ single[:, pair[1]]
        floor = bound_pairs(block, first, second, pair[0] == pair[1], error, floor)
    return np.flatnonzero(ceilings >= floor) if floor > 0 else np.arange(1)


def forward_swaps(data: Any, *, s: int) -> Floats:
    """Approximate best subset: forward selection, then the best single swap until none helps.

    It takes and returns what `best_subset` does, at any size: a step costs O(n p + s^2 p). No swap
    of one column lowers its residual sum of squares, but another subset may.

    >>> forward_swaps((np.eye(3), [1.0, -4.0, 2.0]), s=2).tolist()
    [0.0, -4.0, 2.0]
    """
    x, y = data
    design = Design.of(x)
    responses, norms, shape = checked_responses(y, design.n)
    supports = np.full((len(responses), _size(s, design)), -1)
    for support, products in zip(supports, design.products(responses), strict=True):
        chosen, rows = _select_forward(design, products, len(support))
        support[: len(chosen)] = _swap(design, products, chosen, rows) if chosen else []
    return design.refit(supports, responses, norms).reshape(*shape, design.p)


def _gains(products: Floats, room: Floats) -> Floats:
    """Return what each column explains, if `room` is its squared distance from the span."""
    from simstudy.highdim.linear_algebra import DEPENDENT

    return products**2 / np.where(room > DEPENDENT, room, np.inf)


def _select_forward(design: Design, products: Floats, s: int) -> tuple[list[int], Floats]:
    """Return the columns that forward selection takes, and their rows of the Gram matrix."""
    rows, basis = np.empty((2, s, design.p))
    chosen: list[int] = []
    room = np.ones(design.p)
    for size in range(s):
        gains = _gains(products, room)
        column = int(gains.argmax())
        if gains[column] < 1e-28:  # What is left of y is rounding error.
            break
        chosen.append(column)
        rows[size] = design.gram_row(column)
        length = np.sqrt(room[column])
        basis[size] = (rows[size] - basis[:size, column] @ basis[:size]) / length
        products = products - basis[size] * (products[column] / length)
        room -= basis[size] ** 2
        room[column] = 0
    return chosen, rows[: len(chosen)]


def _swap(design: Design, products: Floats, chosen: list[int], rows: Floats) -> list[int]:
    best, most = chosen, -np.inf
    while True:
        values, vectors = np.linalg.eigh(rows[:, chosen])
        if values[0] <= 0:
            return best
        whiten = (vectors / np.sqrt(values)).T
        basis, fit = whiten @ rows, whiten @ products[chosen]
        if fit @ fit <= most:  # Rounding must not lead round in a circle.
            return best
        best, most = chosen, float(fit @ fit)
        # Row i is the direction that leaves the span when chosen column i is dropped.
        leaving = (whiten / np.linalg.norm(whiten, axis=0)).T
        along, lost = leaving @ basis, (leaving @ fit)[:, None]
        room = 1 - np.einsum("ij,ij->j", basis, basis)
        change = _gains(products - fit @ basis + along * lost, room + along**2) - lost**2
        change[:, chosen] = 0
        place, column = divmod(int(change.argmax()), design.p)
        if change[place, column] <= 1e-14:
            return best
        chosen = [*chosen[:place], column, *chosen[place + 1 :]]
        rows[place] = design.gram_row(column)


def oracle(data: Any, *, theta: Any) -> Floats:
    """Least squares on the support of the true theta.

    Where those columns are dependent, it is the solution of least norm for unit columns.

    >>> oracle((np.eye(3), [1.0, -4.0, 2.0]), theta=[1, 0, 1]).tolist()
    [1.0, 0.0, 2.0]
    """
    x, y = data
    design, theta = Design.of(x), real_array(theta, "theta")
    if theta.shape != (design.p,):
        raise ValueError(f"x has {design.p} columns, but theta has shape {theta.shape}")
    responses, norms, shape = checked_responses(y, design.n)
    support = np.flatnonzero(theta)
    columns, scales = unit_rows(design.x.T[support], "x")
    estimates = np.zeros((len(responses), design.p))
    estimates[:, support] = np.linalg.lstsq(columns.T, responses.T)[0].T * (norms[:, None] / scales)
    return estimates.reshape(*shape, design.p)
