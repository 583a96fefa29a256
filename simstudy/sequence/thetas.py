"""Least favourable mean vectors, and a family to search for each class."""

import math

import numpy as np

from simstudy._core.declare import Between, worst_over
from simstudy._numerics.parameters import number, require_positive, whole
from simstudy.sequence.approximation import matching_priors
from simstudy.sequence.bounds import hardest_priors
from simstudy.sequence.vectors import MAX_WHOLE, Runs, power_sum
from simstudy.sequence.weights import sobolev_weights


def spike(*, length: float, height: float, position: int = 1) -> Runs:
    """One entry of the given height among zeros. Positions count from 1."""
    return _block(position, position, number("height", height), length)


def sobolev_spike(*, position: int, length: float, s: float, M: float) -> Runs:
    """The spike on the boundary of the Sobolev ellipsoid: sqrt(M) j^-s at position j."""
    require_positive(s=s, M=M, position=position)
    return spike(length=length, height=math.sqrt(M) * position**-s, position=position)


def spike_positions(*, cutoff: int, length: float) -> list[int]:
    """Candidates for a spike's position: just past the cutoff, and each power of two.

    >>> spike_positions(cutoff=2, length=8)
    [1, 2, 3, 4, 8]
    """
    whole("length", length, 1)
    return sorted(
        {whole("cutoff", cutoff, 0) + 1, *(2**power for power in range(int(length).bit_length()))}
    )


@worst_over(
    lambda length: {"last": Between(1, length, whole=True, log=True), "width": Between(0, 1)}
)
def sobolev_block(*, last: int, width: float, length: float, s: float, M: float) -> Runs:
    """The worst case over a Sobolev ellipsoid: equal entries up to `last`, on the boundary.

    There are last^width of them, so width 0 is a spike, which is hardest for a linear estimator,
    and width 1 is flat from the first coordinate on.
    """
    require_positive(s=s, M=M)
    whole("last", last, 1)
    number("width", width, 0, 1)
    first = last + 1 - round(last**width)
    return _block(first, last, math.sqrt(M / power_sum(first, last, 2 * s)), length)


def pinsker_profile(*, sigma: float, s: float, M: float) -> Runs:
    """Pinsker's least favourable theta_i = sigma sqrt((lambda / i^s - 1)_+).

    If I entries are positive, its length is 2 I + 2.
    """
    weights = sobolev_weights(sigma, s, M)
    profile = Runs(sigma * np.sqrt(weights / (1 - weights)), np.ones(len(weights)))
    return profile.head(_pinsker_length(sigma, s, M))


def pinsker_spike(*, position: int, sigma: float, s: float, M: float) -> Runs:
    """A `sobolev_spike` with the length of `pinsker_profile`."""
    return sobolev_spike(position=position, length=_pinsker_length(sigma, s, M), s=s, M=M)


def _pinsker_length(sigma: float, s: float, M: float) -> int:
    return 2 * len(sobolev_weights(sigma, s, M)) + 2


def _amplitudes(n: float, sigma: float, C: float) -> dict[str, Between]:
    largest = C / _universal_threshold(n, sigma, C)
    return {"amplitude": Between(min(1, largest) / 4, largest, log=True)}


@worst_over(_amplitudes)
def sparse_spikes(*, amplitude: float, n: float, sigma: float, C: float, spikes: int = 1) -> Runs:
    """The worst case over sparse vectors: equal spikes at the start, and zeros up to length n.

    Their height is `amplitude` times sigma sqrt(2 log n), and at most C.
    """
    height = min(C, abs(number("amplitude", amplitude)) * _universal_threshold(n, sigma, C))
    whole("spikes", spikes, 1)
    return _block(1, spikes, math.copysign(height, amplitude), n)


def _universal_threshold(n: float, sigma: float, C: float) -> float:
    whole("n", n, 2)
    require_positive(sigma=sigma, C=C)
    return sigma * math.sqrt(2 * math.log(n))


def constant(*, n: float, value: float, alternating: bool = False) -> Runs:
    """The same value n times, or with `alternating` the value and its negative in turn."""
    whole("n", n, 1)
    return Runs([number("value", value)], [n], alternating)


@worst_over(lambda B: {"first": Between(-B, B), "second": Between(-B, B), "share": Between(0, 1)})
def two_levels(*, first: float, second: float, share: float, n: float, B: float) -> Runs:
    """The worst case over |theta_i| <= B: a share of the entries is `first`, the rest `second`."""
    whole("n", n, 1)
    B, count = number("B", B, 0), round(number("share", share, 0, 1) * n)
    return Runs(
        [number("first", first, -B, B), number("second", second, -B, B)], [count, n - count]
    )


def moment_matching(*, parity: int, n: float, B: float = 1.0, sigma: float = 1.0) -> Runs:
    """A vector spread like one of the two priors of `mean_abs_bound`, with alternating signs.

    Parity 0 takes the even points of the best approximation to |x|, and parity 1 the odd points.
    """
    parity = whole("parity", parity, 0, 1)
    points, weights = matching_priors(hardest_priors(n, B, sigma)[0])
    shares = np.cumsum(weights[parity::2])
    counts = np.diff(np.round(n * (shares / shares[-1])), prepend=0)
    return Runs(B * points[parity::2], counts, alternating=True)


def _block(first: float, last: float, height: float, length: float) -> Runs:
    whole("position", first, 1)
    whole("length", length, 1)
    if last > length:
        raise ValueError(
            f"position {last:.0f} lies past the end of a vector of length {length:.0f}"
        )
    if last >= MAX_WHOLE:
        raise ValueError(
            f"position {last:.3g} is over the limit of 2^53, where floats skip numbers"
        )
    return Runs([0.0, height, 0.0], [first - 1, last - first + 1, length - last])
