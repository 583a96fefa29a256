import numpy as np
import pytest
from scipy import stats

from simstudy._numerics import noise


@pytest.mark.parametrize("bits", [np.random.SFC64, np.random.MT19937])
def test_draws_are_standard_normal_and_independent(bits):
    draws = noise.normal(np.random.Generator(bits(0)), (61, 2**16), 3.0) / 3
    assert stats.kstest(draws[:8].ravel(), "norm").pvalue > 1e-3
    for power, mean, variance in [(1, 0, 1), (2, 1, 2), (4, 3, 96)]:
        error = 4 * np.sqrt(variance / draws.size)
        assert abs((draws**power).mean() - mean) < error
        assert abs(((1.01 * draws + 0.01) ** power).mean() - mean) > error
    # The two halves of a chunk share their radii, and must still be independent.
    first, second = draws[:, : 2**15].ravel(), draws[:, 2**15 :].ravel()
    assert abs(np.corrcoef(first**2, second**2)[0, 1]) < 4 / np.sqrt(first.size)


@pytest.mark.parametrize("tail_bits", [2, noise._TAIL_BITS])
def test_the_tails_have_their_weight(monkeypatch, tail_bits):
    monkeypatch.setattr(noise, "_TAIL_BITS", tail_bits)  # At 2, a quarter of the radii are redrawn.
    draws = np.abs(noise.normal(np.random.default_rng(1), (2**23,)))
    for level in (1, 2, 3, 4, 4.8):
        chance = 2 * stats.norm.sf(level)
        assert stats.binomtest(int((draws > level).sum()), draws.size, chance).pvalue > 1e-3


@pytest.mark.parametrize("shape", [(), (0,), (3, 5), (2**13 + 1,), (2**16 + 1,), (3, 2**15 + 1)])
def test_any_shape_is_filled(shape):
    draws = noise.normal(np.random.default_rng(2), shape, 1e-200)
    assert np.shape(draws) == shape
    assert (np.abs(draws) < 6e-200).all()
    assert np.unique(draws).size == np.size(draws)
