"""What the regression estimators need to know of a design matrix, computed once."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simstudy._numerics.arrays import Floats, Indices, real_array, real_matrix


def unit_rows(rows: Floats, name: str) -> tuple[Floats, Floats]:
    """Return the rows scaled to unit norm, and their norms. A zero row counts as of norm 1."""
    from simstudy.highdim.linear_algebra import normalise_rows

    unit = np.array(rows, order="C")
    norms, finite = normalise_rows(unit)
    if not finite:
        raise ValueError(f"{name} holds a NaN or an infinity")
    return unit, norms


def checked_responses(y: ArrayLike, n: int) -> tuple[Floats, Floats, tuple[int, ...]]:
    """Return the responses as rows of unit norm, their norms, and the leading shape of `y`."""
    y = real_array(y, "y")
    if y.shape[-1:] != (n,):
        raise ValueError(f"x has {n} rows, so y must have shape (..., {n}), but it has {y.shape}")
    return *unit_rows(y.reshape(-1, n), "y"), y.shape[:-1]


class Design:
    """A design matrix whose norms and Gram matrix are kept from one fit to the next.

    Pass `(Design(x), y)` in place of `(x, y)` to fit many responses as they arrive. Do not change
    `x` afterwards. The methods speak of its columns scaled to unit norm.
    """

    def __init__(self, x: ArrayLike) -> None:
        self.x = real_matrix(x, "x")
        self.n, self.p = self.x.shape

    @classmethod
    def of(cls, x: Any) -> "Design":
        return x if isinstance(x, cls) else cls(x)

    @cached_property
    def scaled(self) -> tuple[Floats, Floats]:
        """Return x, rescaled only if single precision cannot square it, and its inverse norms."""
        from simstudy.highdim.linear_algebra import invert_roots

        scales = np.einsum("ij,ij->j", self.x, self.x)
        if invert_roots(scales):
            return self.x, scales
        return unit_rows(self.x.T, "x")[0].T, np.ones(self.p)

    def products(self, rows: Floats) -> Floats:
        """Return the product of each row with each column."""
        x, inverse_norms = self.scaled
        products = rows @ x
        products *= inverse_norms
        return products

    def gram_row(self, column: int) -> Floats:
        """Return one row of the Gram matrix, without computing the others."""
        x, inverse_norms = self.scaled
        return self.products(x[:, column] * inverse_norms[column])

    @cached_property
    def gram(self) -> tuple[Floats, Floats]:
        """Return the Gram matrix, and the largest size off the diagonal in each of its rows."""
        from scipy.linalg.blas import dsyrk

        from simstudy.highdim.linear_algebra import complete_gram

        x, inverse_norms = self.scaled
        # NumPy's own x.T @ x spends as long on mirroring the triangle as on the products.
        gram = (dsyrk(1.0, x, trans=1) if x.flags.f_contiguous else dsyrk(1.0, x.T)).T
        return gram, complete_gram(gram, inverse_norms)

    def refit(self, supports: Indices, responses: Floats, norms: Floats) -> Floats:
        """Return least squares for each unit response on its support, where -1 is no column."""
        from simstudy.highdim.linear_algebra import least_squares

        columns = np.ascontiguousarray(self.x.T[supports])
        return least_squares(columns, supports, responses, norms, self.p)
