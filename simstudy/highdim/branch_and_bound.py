"""The compiled search of `best_subset`. Columns and responses have unit norm.

At a node with r columns left to choose, let z_j be the product of column j with the residual, c_j
its squared projection on the chosen columns, and mu_j its largest |product| with another column.
The Gram matrix of any r further columns, with the chosen ones projected out, exceeds the diagonal
matrix of the 1 - (r - 1) mu_j - r c_j. So they explain at most the sum of their weights

    w_j = z_j^2 / (1 - (r - 1) mu_j - r c_j),

which is exact for r = 1. On a correlated design that bound says nothing, and the search uses the
fit of all remaining columns together, as Furnival and Wilson (1974) do.
"""

import math

import numpy as np
from numpy.typing import NDArray

from simstudy._numerics.arrays import Floats, Indices
from simstudy.highdim.linear_algebra import (
    DEPENDENT,
    compiled,
    dot,
    forward_solve,
)

# Stands for an infinite weight. Multiples of it keep such columns in the order of their gains.
_UNBOUNDED = 1e30
_ROUNDING = 1e-15
# The planes of the array that holds each node's candidates.
_PRODUCT, _PROJECTED, _WEIGHT = range(3)


@compiled
def _weight(product: float, projected: float, coherence: float, left: int) -> float:
    room = 1 - (left - 1) * coherence - left * projected
    if room > DEPENDENT:
        return product**2 / room
    return _UNBOUNDED * (1e-20 + product**2 / (1 - projected))


@compiled
def _heaviest(weights: Floats, count: int, top: Floats, left: int) -> int:
    """Fill `top` with the `left` largest weights, in falling order. Return where the largest is."""
    for i in range(left):
        top[i] = 0.0
    place, least = 0, 0.0
    for i in range(count):
        weight = weights[i]
        if weight > least:
            rank = left - 1
            while rank > 0 and top[rank - 1] < weight:
                top[rank] = top[rank - 1]
                rank -= 1
            top[rank] = weight
            least = top[left - 1]
            if rank == 0:
                place = i
    return place


@compiled
def _explained_by_all(
    gram: Floats, basis: Floats, depth: int, columns: Indices, products: Floats, count: int
) -> float:
    """Return what all of a node's candidates explain together, by a Cholesky factorisation."""
    factor, fit, kept = np.empty((count, count)), np.empty(count), np.empty(count, np.intp)
    size = 0
    for i in range(count):
        row, kept[size] = factor[size], columns[i]
        for k in range(size + 1):
            row[k] = gram[kept[size], kept[k]] - dot(basis[kept[size]], basis[kept[k]], depth)
        forward_solve(factor, row, size)
        pivot = row[size] - dot(row, row, size)
        if pivot > DEPENDENT:
            row[size] = math.sqrt(pivot)
            fit[size] = (products[i] - dot(row, fit, size)) / row[size]
            size += 1
    return dot(fit, fit, size)


@compiled
def search(
    gram: Floats, coherence: Floats, products: Floats, n: int, s: int, budget: float
) -> tuple[Indices, bool]:
    """Return the best support for each row of `products`, padded with -1.

    The flag is false if one of them needs more than `budget` steps of work.
    """
    p = products.shape[1]
    supports = np.full((len(products), s), -1, np.intp)
    columns, state = np.empty((s, p), np.intp), np.empty((s, 3, p))
    counts, chosen = np.empty(s, np.intp), np.empty(s, np.intp)
    explained, top = np.zeros(s), np.empty(s)
    basis = np.empty((p, s))  # Each column's products with the orthonormalised chosen ones.
    for each in range(len(products)):
        for j in range(p):
            columns[0, j] = j
            state[0, _PRODUCT, j], state[0, _PROJECTED, j] = products[each, j], 0.0
            state[0, _WEIGHT, j] = _weight(products[each, j], 0.0, coherence[j], s)
        counts[0], depth, best, work = p, 0, 0.0, 0.0
        while depth >= 0 and best < 1 - _ROUNDING:
            left, count = s - depth, counts[depth]
            node, candidates = state[depth], columns[depth]
            work += 100 + count * (6 + depth)
            place = _heaviest(node[_WEIGHT], count, top, left)
            all_but_one = 0.0
            for i in range(left - 1):
                all_but_one += top[i]
            needed, bound = best + _ROUNDING - explained[depth], all_but_one + top[left - 1]
            if left >= 4 and left < count < n - depth and bound > 1:
                work += count**2 * (count / 24 + 10 + depth)
                if work <= budget:
                    bound = _explained_by_all(gram, basis, depth, candidates, node[_PRODUCT], count)
            if work > budget:
                return supports, False
            if bound <= needed:
                depth -= 1
                continue

            column = chosen[depth] = candidates[place]
            scale = 1 / math.sqrt(1 - node[_PROJECTED, place])
            fit = node[_PRODUCT, place] * scale
            reached = explained[depth] + fit**2
            if reached > best:
                best = reached
                for i in range(s):
                    supports[each, i] = chosen[i] if i <= depth else -1
            if left == 1:
                depth -= 1
                continue

            # The child and the later siblings get only the columns that can still be of use.
            child, kept, passed = state[depth + 1], 0, 0
            for i in range(count):
                weight = node[_WEIGHT, i]
                if i == place or weight <= needed - all_but_one:
                    continue
                j, product, projected = candidates[i], node[_PRODUCT, i], node[_PROJECTED, i]
                candidates[kept], node[_WEIGHT, kept] = j, weight
                node[_PRODUCT, kept], node[_PROJECTED, kept] = product, projected
                kept += 1
                along = gram[column, j]
                for level in range(depth):
                    along -= basis[column, level] * basis[j, level]
                along = basis[j, depth] = along * scale
                product, projected = product - along * fit, projected + along**2
                if projected < 1 - DEPENDENT:
                    columns[depth + 1, passed] = j
                    child[_PRODUCT, passed], child[_PROJECTED, passed] = product, projected
                    child[_WEIGHT, passed] = _weight(product, projected, coherence[j], left - 1)
                    passed += 1
            counts[depth] = kept
            depth += 1
            counts[depth], explained[depth] = passed, reached
    return supports, True


@compiled
def _pair_ceiling(a: float, b: float, r: float, error: float) -> tuple[float, float]:
    """Bound (a^2 + b^2 - 2 a b r) / (1 - r^2), which a pair explains, as a fraction."""
    return a * a + b * b - 2 * a * b * r + 2 * abs(a * b) * error, 1 - (abs(r) + error) ** 2


@compiled
def bound_pairs(
    block: NDArray[np.float32],
    first: tuple[Floats, Floats, Floats],
    second: tuple[Floats, Floats, Floats],
    on_diagonal: bool,
    error: float,
    floor: float,
) -> float:
    """Bound what each pair explains, from a block of x'x that is right to within `error`.

    Its rows and its columns each come with their products, inverse norms and ceilings. A column's
    ceiling is raised to the most that it could explain in a pair that may beat `floor`. Returns
    the new floor: what some pair is sure to explain.
    """
    products, scales, ceilings = second
    for i in range(len(block)):
        a, scale, row = first[0][i], first[1][i], block[i]
        rivals = 0
        for j in range(len(row)):  # Without a branch, this loop runs on vectors.
            most, room = _pair_ceiling(a, products[j], row[j] * scale * scales[j], error)
            rivals += most >= floor * room
        if rivals <= on_diagonal:  # A column paired with itself always counts.
            continue
        for j in range(i + 1 if on_diagonal else 0, len(row)):
            b, r = products[j], row[j] * scale * scales[j]
            most, room = _pair_ceiling(a, b, r, error)
            if most >= floor * room:
                ceiling = most / room if room > 0 else _UNBOUNDED
                first[2][i], ceilings[j] = max(first[2][i], ceiling), max(ceilings[j], ceiling)
                floor = max(floor, (most - 4 * abs(a * b) * error) / (1 - r * r + 3 * error))
    return floor
