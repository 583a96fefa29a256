import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy import regression
from simstudy._core.declare import mark_of
from simstudy.regression import Holder
from simstudy.regression.functions import Bump
from simstudy.regression.holder import mollifier_peak

pytestmark = pytest.mark.slow

SMOOTHNESS = [0.25, 0.5, 1, 1.5, 2, 2.5, 3, 4]


@pytest.mark.parametrize("s", SMOOTHNESS)
@pytest.mark.parametrize("x0", [0, 1 / 3, 0.5, 1])
def test_cusp_is_on_the_boundary(s, x0):
    theta = regression.cusp(s=s, L=5, x0=x0)
    assert theta(x0) == 5
    assert Holder(s, 5).contains(theta)
    assert not Holder(s, 4.9).contains(theta)


@pytest.mark.parametrize("s", SMOOTHNESS)
def test_waves_and_bumps_are_in_the_class(s):
    holder = Holder(s, 50)
    for k in regression.frequencies(m=4):
        assert 0.5 * 50 < holder.constant(regression.wave(s=s, L=50, k=k)) <= 50 * (1 + 1e-9)
    assert holder.contains(regression.aliased_wave(s=s, L=50, k=5, n=1024))
    assert holder.contains(regression.bump(s=s, L=50, x0=0.4, half_width=0.2))
    bumps = [regression.bump(s=s, L=50, x0=c, half_width=0.125) for c in regression.midpoints(4)]
    assert holder.contains(lambda x: [1, -1, -1, 1] @ np.array([bump(x) for bump in bumps]))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(s=st.sampled_from([*SMOOTHNESS, 0.95]), place=st.floats(0, 1), phase=st.floats(0, 0.5))
def test_search_family_stays_on_the_boundary(s, place, phase):
    span = mark_of(regression.holder_wave, "worst_over")(s=s, L=2, n=500)["frequency"]
    frequency = span.low * (span.high / span.low) ** place
    theta = regression.holder_wave(s=s, L=2, n=500, frequency=frequency, phase=phase)
    assert 0.98 * 2 < Holder(s, 2).constant(theta) <= 2 * (1 + 1e-9)


def test_class_rejects_rough_functions_and_accepts_any_low_polynomial():
    assert not Holder(0.5, 10).contains(lambda x: x > 0.37)
    assert not Holder(1.5, 10).contains(lambda x: np.abs(x - 0.37))
    assert not Holder(1, 1).contains(lambda x: 1e-4 * np.cos(2 * np.pi * 2**14 * x))
    assert Holder(3, 1e-6).contains(lambda x: 1e3 * x**2 - x)


def test_mollifier_constants():
    expected = [1, 2.17035708571, 21.0658821189, 506.687518947, 22604.9328672]
    assert [mollifier_peak(j) for j in range(5)] == pytest.approx(expected, rel=1e-10)
    assert Bump()([-1, 0, 2]).tolist() == [0, 1, 0]


def test_frequencies():
    assert regression.frequencies(m=4) == [1, 2, 4, 5, 8, 16]
    assert regression.frequencies(m=3) == [1, 2, 4, 8]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"s": 0}, "smoothness s"), ({"s": 13}, "smoothness s"), ({"L": 0}, "L"), ({"x0": 2}, "x0")],
)
def test_values_out_of_range_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        regression.cusp(**{"s": 2, "L": 1, "x0": 0} | arguments)
