"""Whatever the interval, its points lie inside it and come back from their labels."""

from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy._core.declare import Between
from simstudy._core.study import show
from simstudy._engine.plan.intervals import Interval
from simstudy._engine.plan.refinement import FINE

SIZES = st.floats(-30, 30).map(lambda power: 10**power)


@st.composite
def intervals(draw):
    log, whole = draw(st.booleans()), draw(st.booleans())
    ends = [draw(SIZES) * (1 if log else draw(st.sampled_from([-1, 0, 1]))) for _ in range(2)]
    if whole:
        ends = [max(-(2**53), min(2**53, round(end))) or int(log) for end in ends]
    return Between(*sorted(ends), whole, log)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(intervals(), st.floats(0, 1))
def test_points_lie_inside_and_round_trip(between, position):
    interval = Interval(between)
    scan = interval.scan(FINE)
    assert scan == sorted(set(scan))
    assert (scan[0], scan[-1]) == (between.low, between.high)
    assert len(scan) < 70
    gap = min(int(position * len(scan)), len(scan) - 2)
    finer = interval.split(scan[gap], scan[gap + 1], 3)
    for value in {*scan, *finer, interval.value(position)} - {between.low, between.high}:
        assert between.low < value < between.high
        assert float(show(value)) == value
        assert isinstance(value, int) or not between.whole


def test_a_scan_closes_in_on_zero_and_on_both_ends():
    scan = Interval(Between(-1, 2)).scan(FINE)
    for anchor, side in [(-1, 1), (0, -1), (0, 1), (2, -1)]:
        assert any(0 < (value - anchor) * side < 0.03 for value in scan)


def test_digits_count_from_the_nearest_end():
    assert len(Interval(Between(1000, 1000.001)).scan(FINE)) > 16


def test_a_short_whole_interval_is_tried_in_full():
    assert Interval(Between(3, 30, whole=True, log=True)).scan(FINE) == list(range(3, 31))
