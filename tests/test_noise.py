import os
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from simstudy._numerics import noise


@pytest.mark.slow
@pytest.mark.parametrize("bits", [np.random.SFC64, np.random.MT19937])
def test_draws_are_standard_normal_and_independent(bits):
    draws = noise.normal(np.random.Generator(bits(0)), (31, noise._CHUNK), 3.0) / 3
    assert stats.kstest(draws[:4].ravel(), "norm").pvalue > 1e-3
    for power, mean, variance in [(1, 0, 1), (2, 1, 2), (4, 3, 96)]:
        error = 4 * np.sqrt(variance / draws.size)
        assert abs((draws**power).mean() - mean) < error
        assert abs(((1.01 * draws + 0.01) ** power).mean() - mean) > error
    # The two halves of a chunk share their radii, and must still be independent.
    first, second = (half.ravel() for half in np.split(draws, 2, axis=1))
    assert abs(np.corrcoef(first**2, second**2)[0, 1]) < 4 / np.sqrt(first.size)


def test_the_tails_have_their_weight():
    draws = np.abs(noise.normal(np.random.default_rng(1), (2**23,)))
    for level in (1, 2, 3, 4, 4.8):
        chance = 2 * stats.norm.sf(level)
        assert stats.binomtest(int((draws > level).sum()), draws.size, chance).pvalue > 1e-3


@pytest.mark.parametrize("shape", [(), (0,), (3, 5), (2**14 + 1,), (2**17 + 1,), (3, 2**15 + 1)])
def test_any_shape_is_filled(shape):
    draws = noise.normal(np.random.default_rng(2), shape, 1e-200)
    assert np.shape(draws) == shape
    assert (np.abs(draws) < 6e-200).all()
    assert np.unique(draws).size == np.size(draws)


class Words:
    """Stands in for a generator, to hand chosen words to the transform."""

    def __init__(self, radii, angles, fraction):
        self.words = np.concatenate([radii, angles]).astype(np.uint32).view(np.uint64)
        self.fraction = fraction

    def integers(self, high, size, dtype):
        return self.words.copy()

    def random(self, size):
        return np.full(size, 1 - self.fraction)


@pytest.mark.parametrize("fraction", [0.5, 2**-53])
def test_draws_follow_box_and_muller_from_the_centre_to_the_farthest_tail(fraction):
    radii = np.append(0, np.geomspace(1, 0.99 * 2**32, 2**14 - 1)).astype(np.int64)
    angles = np.random.default_rng(3).integers(-(2**31), 2**31, 2**14)
    first, second = noise.normal(Words(radii, angles, fraction), (2, 2**14))
    uniforms = (radii + fraction * (radii < 2**16)) / 2**32
    expected = np.sqrt(-2 * np.log(uniforms)) * np.exp(1j * np.pi * (angles / 2**32 + angles % 2))
    assert np.abs((first + 1j * second) / expected - 1).max() < 2e-6
    assert (abs(expected[0]) > 10) == (fraction < 0.5)


def test_draws_have_the_same_bits_without_the_vector_units():
    features = np.show_config("dicts")["SIMD Extensions"].get("found")
    if not features:
        pytest.skip("NumPy uses no optional vector units here")
    code = (
        "import sys, numpy as np; from simstudy._numerics.noise import normal; "
        "sys.stdout.buffer.write(normal(np.random.default_rng(4), (2**19,), 0.3).tobytes())"
    )
    env = os.environ | {"NPY_DISABLE_CPU_FEATURES": " ".join(features)}
    plain = np.frombuffer(subprocess.check_output([sys.executable, "-c", code], env=env))
    assert np.array_equal(plain, noise.normal(np.random.default_rng(4), (2**19,), 0.3))
