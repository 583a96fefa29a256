"""Integrals of functions about which nothing is known, to a stated accuracy or not at all."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, NamedTuple, TypeVar

import numpy as np

from simstudy._numerics.arrays import Floats, read_only
from simstudy._numerics.quadrature import simpson
from simstudy._numerics.refusals import OutOfRange

Integrand = Callable[[Floats], Floats]
Kept = TypeVar("Kept")

SCAN_POINTS = 2**16

_NODES_AT_ONCE = 2**15  # A user's function may build a matrix with a row for each.
_SPLIT_ALL_BELOW = 2**15
_MOST_CELLS = 2**23
_MOST_ROUNDS = 48
_POLE = 1e-9  # A cell this much narrower than most is closing in on one.
_VISIBLE = 1e-3  # Of the largest bend.
# A function may be infinite at an end, so the cells stop just short of it, and shrink towards it.
_NEAR_END = np.geomspace(1e-12, 1e-4, 10)


class Integral(NamedTuple):
    """The integral of each row of an integrand, and the first row at the nodes that it took."""

    totals: Floats
    nodes: Floats
    values: Floats

    @property
    def total(self) -> float:
        return float(self.totals[0])


def integrate(
    integrand: Integrand, edges: Floats, subject: str, tolerance: float, floor: float = 0.0
) -> Integral:
    """Apply Simpson's rule between sorted edges, and halve cells until the first row is accurate.

    Uneven cells have independent errors, so these add in squares. They must come under `tolerance`
    of the integral, plus `floor`. SciPy's rules ask for a few points at a time, which is slow for
    a fitted model, and do not finish on an estimate with thousands of jumps.
    """
    x, _ = simpson(edges)
    y, at_ends = _evaluated(integrand, x), None
    for _ in range(_MOST_ROUNDS):
        if not np.isfinite(y[0]).all():
            return Integral(np.abs(y).max(axis=1), x, y[0])
        sixths, sides, middles = np.diff(x[::2]) / 6, y[:, :-1:2] + y[:, 2::2], y[:, 1::2]
        parts = sixths * (sides + 4 * middles)
        at_ends = np.abs(parts[0, [0, -1]]).max() if at_ends is None else at_ends
        allowed = max(tolerance * abs(parts[0].sum()) + floor, 1e-300)
        doubts = np.minimum(np.abs(sixths * (sides[0] - 2 * middles[0])), 2 * allowed) / allowed
        if doubts @ doubts <= 1:
            at_poles = np.abs(parts[0, sixths < _POLE * np.median(sixths)]).sum()
            if max(at_ends, at_poles) > allowed:
                raise OutOfRange(
                    f"{subject} is infinite, or too much of it lies at a pole or in a tail"
                )
            return Integral(parts.sum(axis=1), x, y[0])
        cells = np.flatnonzero(doubts**2 > 1 / len(doubts))
        # Where one spike was hit, others were missed. Halving only these cells would bias the sum.
        if len(doubts) < max(_SPLIT_ALL_BELOW, 10 * len(cells)):
            cells = np.arange(len(doubts))
        if len(doubts) + len(cells) > _MOST_CELLS:
            break
        gaps = np.add.outer(2 * cells, [1, 2]).ravel()
        new = (x[gaps - 1] + x[gaps]) / 2
        x, y = np.insert(x, gaps, new), np.insert(y, gaps, _evaluated(integrand, new), axis=1)
    raise OutOfRange(
        f"{subject} does not settle on {len(x):,} points: it is infinite, or too rough"
    )


def largest(function: Integrand, integral: Integral) -> float:
    """Return the supremum of a function, by closing in on the best node of its integral."""
    x, y, best = integral.nodes, integral.values, float(integral.values.max())
    for _ in range(4):
        at = int(y.argmax())
        x = np.linspace(x[max(at - 1, 0)], x[min(at + 1, len(x) - 1)], 65)
        y = function(x)
        best = max(best, float(y.max()))
    return best


@lru_cache(maxsize=8)
def uneven_edges(cells: int) -> Floats:
    """Return edges for (0, 1) with a fixed random jitter, so that no wave can hide between them."""
    return read_only(np.unique(np.concatenate([_jittered(cells), _NEAR_END, 1 - _NEAR_END])))


@lru_cache(maxsize=1)
def scan_points() -> Floats:
    """Return the points of (0, 1) at which a truth is inspected once, for its narrow features."""
    return read_only(_jittered(SCAN_POINTS + 1))


def scanned(function: Integrand) -> Floats:
    """Return a function's values at the `scan_points`."""
    return _evaluated(function, scan_points())[0]


def details(values: Floats) -> Floats:
    """Return the scan points that straight lines must join to follow these scanned values."""
    x, bends = scan_points(), {}
    for stride in 2 ** np.arange(SCAN_POINTS.bit_length() - 1):
        t, y = x[::stride], values[::stride]
        share = (t[1::2] - t[:-1:2]) / (t[2::2] - t[:-1:2])
        bends[stride] = np.abs(y[1::2] - y[:-1:2] - share * (y[2::2] - y[:-1:2]))
    least = max(_VISIBLE * max(map(np.max, bends.values())), 1e-12 * np.abs(values).max())
    kept = np.zeros(len(x), dtype=bool)
    for stride, bend in bends.items():
        kept[stride * np.add.outer(2 * np.flatnonzero(bend > least), [0, 1, 2])] = True
    return x[kept]


def once_per_truth(
    probe: Callable[[Any, Floats], Floats],
) -> Callable[[Callable[..., Kept]], Callable[..., Kept]]:
    """Keep the latest results of compute(theta, *arguments), which every replicate needs.

    Theta may have no hash, or be changed in place. So it is known by its identity together with
    `probe(theta, points)`, its values at a few points.
    """
    points = read_only(_jittered(16))

    def decorate(compute: Callable[..., Kept]) -> Callable[..., Kept]:
        kept = lru_cache(maxsize=8)(lambda same, _, *arguments: compute(same.value, *arguments))

        @wraps(compute)
        def lookup(theta: Any, *arguments: Any) -> Kept:
            return kept(_Same(theta), probe(theta, points).tobytes(), *arguments)

        return lookup

    return decorate


class _Same:
    """A key for an object itself. It holds the object, so that its id is not used again."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.value is self.value


def _jittered(cells: int) -> Floats:
    return (np.arange(cells) + np.random.default_rng(0).uniform(0.05, 0.95, cells)) / cells


def _evaluated(function: Integrand, x: Floats) -> Floats:
    starts = range(0, len(x), _NODES_AT_ONCE)
    return np.hstack([np.atleast_2d(function(x[i : i + _NODES_AT_ONCE].copy())) for i in starts])
