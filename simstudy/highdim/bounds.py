"""Minimax lower bounds over the sparse classes. They hold at finite n."""

import math

import numpy as np

from simstudy._numerics.parameters import positive
from simstudy.bounds import fano_bound, le_cam_chi2_squared, subset_mixture_log1p_chi2
from simstudy.highdim.covariance_models import covariance_sizes
from simstudy.highdim.regression_models import sparse_sizes

# The multiples of sqrt(log(p) / n) over which the covariance bounds are maximised.
_MULTIPLES = np.arange(1, 201) / 100


def sparse_regression_bound(
    *, n: float, p: int, s: int, sigma: float, radius: float = 1.0, column_norm: float = 1.0
) -> float:
    """Fano's bound on the mean `l2_error` over `SparseVectors(s, radius)`.

    The prior puts one entry +-b in each of s blocks of m = p // s coefficients. Given the others, a
    block has 2m hypotheses at least b sqrt(2) apart, and the error is at least the sum of the
    blocks' errors over sqrt(s). `column_norm` bounds the root mean square of every column: it is 1
    for `random_design`, and the greatest restricted eigenvalue will do for a fixed design.
    """
    p, s = sparse_sizes(n, p, s, sigma, radius)
    positive("column_norm", column_norm)
    m, noise = p // s, sigma / (column_norm * math.sqrt(n))
    b = min(noise * math.sqrt(2 * math.log(m) / 3), radius / math.sqrt(s))
    block = fano_bound(b * math.sqrt(2), (b / noise) ** 2 / 2, math.log(2 * m), power=1)
    return float(math.sqrt(s) * block)


def hidden_block_bound(*, n: float, p: int, k: int) -> float:
    """A bound of order k log(p) / n on the `squared_spectral_error` over `SparseCovariances(k)`.

    It tests the identity against I - h v v', where v is the normalised indicator of a uniform
    subset of k + 1 coordinates.
    """
    p, k = covariance_sizes(n, p, k)
    h = _MULTIPLES * math.sqrt((k + 1) * math.log(p) / n)
    h = h[h < 1]
    log_moments = -n / 2 * np.log1p(-(np.outer(h, np.arange(k + 2) / (k + 1)) ** 2))
    bounds = le_cam_chi2_squared(h, subset_mixture_log1p_chi2(p, k + 1, log_moments))
    return float(np.max(bounds, initial=0))


def hidden_rows_bound(*, n: float, p: int, k: int) -> float:
    """A bound of order k^2 log(p) / n on the `squared_spectral_error` over `SparseCovariances(k)`.

    Each of the first 2p // 5 rows is off, or has the entry e in k of the other columns, none of
    which is used more than k times. Each row is tested given the others, as in Cai and Zhou (2012),
    and the errors add up along the normalised indicator of those columns.
    """
    p, k = covariance_sizes(n, p, k)
    rows = 2 * p // 5
    free = p - 2 * rows + 1
    if free < k:
        return 0.0
    e = _MULTIPLES * math.sqrt(math.log(p) / n)
    e = e[k * e <= 0.5, None]
    q = (k * e) ** 2
    log_moments = -n * np.log1p(-(e**2) * (np.arange(k + 1) + k * q / (1 - q)))
    row = le_cam_chi2_squared(
        k * e[:, 0] / math.sqrt(p - rows), subset_mixture_log1p_chi2(free, k, log_moments)
    )
    return float(rows * np.max(row, initial=0))
