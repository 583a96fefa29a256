"""The local polynomial fit as a linear map from responses to values at points."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from math import factorial, inf

import numpy as np
from numpy.typing import NDArray

from simstudy._numerics.arrays import Floats, Indices, real_array
from simstudy._numerics.kernels import kernel_named
from simstudy._numerics.parameters import number, positive, whole
from simstudy._numerics.quadrature import gauss_legendre

MAX_DEGREE = 100
_BLOCK = 2**14  # Weights computed at once, so that they stay in the cache.
_GAUSSIAN_REACH = 37.0  # The kernel underflows just beyond this.
_DEPENDENT = 1e-12  # A power of x with less than this share outside the lower ones adds nothing.
# Running sums pay only for this many points, and lose too many digits above this degree.
_SUMS_POINTS = 2
_SUMS_DEGREE = 8

Block = tuple[slice, slice | Indices, Floats, NDArray[np.bool_]]


@dataclass(frozen=True)
class Smoother:
    """The tuning of `local_polynomial`, which documents it. Methods take sorted x and points."""

    h: float
    degree: int
    kernel: str
    guard: float
    fill: float | None

    def __post_init__(self) -> None:
        positive("the bandwidth h", self.h)
        object.__setattr__(self, "degree", whole("degree", self.degree, 0, MAX_DEGREE))
        kernel_named(self.kernel)
        number("guard", self.guard, 0)
        if self.fill is not None:
            real_array(self.fill, "fill")

    def smooth(
        self, x: Floats, y: Floats, points: Floats, *, variances: bool = False
    ) -> tuple[Floats, Floats]:
        """Return the fits to y, and their sums of squared weights if `variances` asks for them."""
        fits, squares = self._from_sums(x, y, points, variances)
        (left,) = np.nonzero(~np.isfinite(fits))
        if not len(left):
            return fits, squares
        for rows, window, weights, defined in self.weights(x, points[left]):
            fits[left[rows]] = self.apply(weights, defined, y[window])
            if variances:
                squares[left[rows]] = np.einsum("ij,ij->i", weights, weights)
        return fits, squares

    def apply(self, weights: Floats, defined: NDArray[np.bool_], y: Floats) -> Floats:
        """Return the fits of a block of `weights` to the responses in its window."""
        fits = y @ weights.T
        return fits if self.fill is None else np.where(defined, fits, self.fill)

    def weights(self, x: Floats, points: Floats) -> Iterator[Block]:
        """Yield blocks: some points, the x near them, the weights, and where the fit is defined."""
        lows = np.searchsorted(x, points - self._reach)
        highs = np.searchsorted(x, points + self._reach, side="right")
        first = 0
        while first < len(points):
            widths = highs[first : first + 256] - lows[first]
            count = max(1, int(np.sum(widths * np.arange(1, len(widths) + 1) <= _BLOCK)))
            rows, window = slice(first, first + count), slice(lows[first], highs[first + count - 1])
            yield rows, window, *self._block(x[window], points[rows], len(x))
            first += count

    def weights_at(self, x: Floats, point: float) -> Block:
        """Return the one block of a single point. Here x need not be sorted."""
        (near,) = np.nonzero(np.abs(x - point) <= self._reach)
        unbroken = len(near) and near[-1] - near[0] == len(near) - 1
        window = slice(near[0], near[-1] + 1) if unbroken else near
        return slice(1), window, *self._block(x[window], np.array([point]), len(x))

    @property
    def _reach(self) -> float:
        return self.h * min(kernel_named(self.kernel).support, _GAUSSIAN_REACH) * (1 + 1e-15)

    def _from_sums(self, x: Floats, y: Floats, points: Floats, variances: bool) -> Floats:
        """Return what `smooth` does, with NaN wherever the running sums do not give it."""
        kernel, squared = _coefficients(self.kernel)
        by_series = self.kernel == "gaussian" and not variances
        worthwhile = len(points) >= _SUMS_POINTS and self.degree <= _SUMS_DEGREE
        if not (worthwhile and (len(kernel) or by_series)):
            return np.full((2, len(points)), np.nan)
        from simstudy.regression._running_sums import gaussian_fits, polynomial_fits

        # numba would compile again for arrays that are read-only or not contiguous.
        x, y, points = (each if each.flags.carray else each.copy() for each in (x, y, points))
        h = float(self.h)
        floors = self.guard * len(x) * h * _unit_floors(self.kernel, self.degree)
        if by_series:
            return np.array([gaussian_fits(x, y, points, h, floors), np.zeros(len(points))])
        return polynomial_fits(x, y, points, h, floors, kernel, squared[: None if variances else 0])

    def _block(self, x: Floats, points: Floats, n: int) -> tuple[Floats, NDArray[np.bool_]]:
        offsets = x - points[:, None]
        mass = kernel_named(self.kernel)(offsets / self.h)
        weights, defined = _least_squares_weights(offsets, np.sqrt(mass), self.degree)
        if self.guard:
            u = np.where(mass > 0, offsets / self.h, 0)
            sums = np.stack([(mass * u**j).sum(axis=1) for j in range(2 * self.degree + 1)], axis=1)
            least = _least_eigenvalue(sums / (n * self.h))
            defined &= least >= self.guard * _boundary_eigenvalue(self.kernel, self.degree)
        if not defined.all():
            if self.fill is None:
                raise ValueError(
                    f"the fit of degree {self.degree} is not defined at {points[~defined][0]:g}: "
                    f"too few distinct x lie within the bandwidth h = {self.h:g}. Widen h, or give "
                    "`fill` the value to use there"
                )
            weights[~defined] = 0
        return weights, defined


@cache
def _coefficients(name: str) -> tuple[Floats, Floats]:
    """Return those of K and of K^2 in |u|, which are empty if K is no polynomial."""
    kernel = np.array(kernel_named(name).coefficients or ())
    return kernel, np.convolve(kernel, kernel) if len(kernel) else kernel


@cache
def _unit_floors(name: str, degree: int) -> Floats:
    return _boundary_eigenvalue(name, degree) * _factorials(degree + 1) ** 2


def _least_squares_weights(
    offsets: Floats, root: Floats, degree: int
) -> tuple[Floats, NDArray[np.bool_]]:
    """Return W = root sum_j q_j(0) q_j, for the polynomials q_j that are orthonormal under root^2.

    Each row is a point. Building each q_j from x q_(j-1) avoids the powers of x, whose normal
    equations lose all their digits by degree 10.
    """
    basis = np.empty((degree + 1, *offsets.shape))
    at_zero = np.zeros((degree + 1, len(offsets)))
    defined = np.ones(len(offsets), dtype=bool)
    vector, at_zero[0] = root, 1
    for j in range(degree + 1):
        removed = np.zeros(len(offsets))
        if j:
            vector = offsets * basis[j - 1]
            for _ in range(2):  # The second pass removes what rounding left of the first.
                shares = np.vecdot(basis[:j], vector)
                vector -= np.einsum("ji,jik->ik", shares, basis[:j])
                at_zero[j] -= np.vecdot(shares.T, at_zero[:j].T)
                removed += np.vecdot(shares.T, shares.T)
        square = np.vecdot(vector, vector)
        defined &= square > _DEPENDENT**2 * removed
        scale = 1 / np.sqrt(np.where(defined, square, inf))
        np.multiply(vector, scale[:, None], out=basis[j])
        at_zero[j] *= scale
    return root * np.einsum("ji,jik->ik", at_zero, basis), defined


def _factorials(count: int) -> Floats:
    return np.array([factorial(j) for j in range(count)], dtype=float)


def _least_eigenvalue(moments: Floats) -> NDArray[np.floating]:
    """Return the least eigenvalue of the matrix moments[..., i + j] / (i! j!)."""
    terms = np.arange(moments.shape[-1] // 2 + 1)
    scale = _factorials(len(terms))
    matrix = moments[..., np.add.outer(terms, terms)] / np.outer(scale, scale)
    return np.linalg.eigvalsh(matrix)[..., 0]


@cache
def _boundary_eigenvalue(name: str, degree: int) -> float:
    """Return the least eigenvalue of the limit of B at an end point of a uniform design."""
    kernel = kernel_named(name)
    u, weights = gauss_legendre(64, end=min(kernel.support, 12))
    return float(_least_eigenvalue(weights * kernel(u) @ np.vander(u, 2 * degree + 1, True)))
