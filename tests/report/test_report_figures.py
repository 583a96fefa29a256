import io
import math

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread

from simstudy._core.records import Candidate, TuningTrend
from simstudy._report.candidate_figure import draw_candidates
from simstudy._report.layout import as_bytes, styled
from simstudy._report.main_figure import draw_main
from simstudy._report.panels import MOST_LINES, MOST_PANELS, panels_of
from simstudy._report.scales import set_log_axis
from simstudy._report.slope_figures import draw_slopes, draw_tunings
from simstudy._report.tables import slope_table
from tests.report.designs import legend

pytestmark = pytest.mark.filterwarnings("error")


def marked(axes, marker):
    return [line for line in axes.lines if line.get_marker() == marker]


def dashed(axes):
    return next(line for line in axes.lines if line.get_color() == "black")


def test_the_figure_shows_risks_errors_theory_and_bound(made_up):
    results = made_up({"_mine": lambda n: 3 / n}, constant=2.0)
    for row in results.risks:
        row.lower_bound = row.rate
    figure = draw_main(results)
    main, ratio = figure.axes
    n = np.array([10, 100, 1000, 10000])
    assert (main.get_xscale(), main.get_yscale()) == ("log", "log")
    assert marked(main, "o")[0].get_ydata() == pytest.approx(3 / n)
    assert main.collections[0].get_segments()[0][:, 1] == pytest.approx([0.288, 0.312])
    assert dashed(main).get_ydata() == pytest.approx(2 / n)
    assert main.lines[-1].get_ydata() == pytest.approx(1 / n)
    assert marked(ratio, "o")[0].get_ydata() == pytest.approx(3)
    assert legend(figure)[::2] == ["_mine: slope −1.000, matches", "lower bound"]


def test_computed_points_and_those_outside_the_fit_look_different(made_up):
    results = made_up({"a": lambda n: 1 / n})
    results.risks[-1].path, results.series[0].in_fit[0] = "exact", False
    lines = marked(draw_main(results).axes[0], "o")
    looks = {
        tuple(n.get_xdata()): (n.get_markerfacecolor() == "white", n.get_alpha()) for n in lines
    }
    assert looks == {(10,): (False, 0.4), (100, 1000): (False, 1), (10000,): (True, 1)}


def test_a_diverging_control_leaves_the_panel_and_a_surprise_does_not(made_up):
    results = made_up({"good": lambda n: 1 / n, "wild": lambda n: n**4.0})
    assert draw_main(results).axes[0].get_ylim()[1] > 1e16
    results.series[1].expected = "slower"
    main = draw_main(results).axes[0]
    assert main.get_ylim()[1] < 100
    assert marked(main, "^")


def test_an_estimator_keeps_its_colour_where_another_is_absent(made_up):
    results = made_up(dict.fromkeys("ab", lambda n, s: 1 / n), settings=[{"s": 1}, {"s": 2}])
    del results.series[2]
    first, _, second, _ = draw_main(results).axes
    assert marked(first, "s")[0].get_color() == marked(second, "s")[0].get_color()
    assert marked(first, "s")[0].get_color() != marked(first, "o")[0].get_color()


def test_each_panel_of_a_joint_fit_has_its_own_terms_slope(simulated):
    results = simulated(
        cases=[{"n": n, "k": k} for n, k in [(10, 1), (20, 3), (40, 2), (80, 9), (160, 5)]],
        estimators={"a": lambda data, n, k: math.sqrt(k**3 / n)},
        rate="k^2/n",
        along=["n", "k"],
    )
    for axes, slope in zip(draw_main(results).axes, (-1, 0, 3, 1), strict=True):
        for line in (axes.lines[0], *marked(axes, "o")):  # The fitted line, and the points.
            assert np.polyfit(*np.log(line.get_data()), 1)[0] == pytest.approx(slope, abs=1e-9)


def test_a_curve_with_another_rate_gets_its_own_panel(simulated):
    curves = {
        "same": lambda n: 0.5 / n,
        "other": {"use": lambda n: n**-2.0, "override": {"rate": "n^-2"}},
    }
    panels, _ = panels_of(simulated(grid={"n": [10, 100, 1000]}, rate="1/n", curves=curves), {})
    labels = [[line.series.estimator for line in panel.lines] for panel in panels]
    assert labels == [["plain", "double", "same"], ["other"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("risk", "options", "scale"),
    [
        (lambda n: math.sin(n), {}, "linear"),
        (lambda n: 0.0, {}, "linear"),
        (lambda n: None, {}, "linear"),
        (lambda n: min(1.0, n / 500), {"rate": ""}, "linear"),
        (lambda n: 1 / n, {"rate": ""}, "log"),
        (lambda n: 1 / n if n < 5000 else 0.0, {}, "log"),
        (lambda n: 1 / n, {"ns": [7]}, "log"),
        (lambda n: 1 / n, {"ns": [1e-300, 1.0, 1e300]}, "log"),
    ],
)
def test_the_scale_suits_the_risks_and_every_point_is_marked(made_up, risk, options, scale):
    results = made_up({"a": risk}, **options)
    figure = draw_main(results)
    as_bytes(figure, "png")
    main = figure.axes[0]
    assert main.get_yscale() == scale
    shown = [x for marker in "ovx" for line in marked(main, marker) for x in line.get_xdata()]
    assert sorted(shown) == results.series[0].along["n"]
    assert main.get_xlim()[0] < min(shown) <= max(shown) < main.get_xlim()[1]


@pytest.mark.parametrize(
    ("keys", "ticks"),
    [({"grid": {"noise": ["normal", "t3"]}}, ["normal", "t3"]), ({}, ["plain", "double"])],
)
def test_text_values_or_the_estimators_make_the_axis(simulated, keys, ticks):
    [axes] = draw_main(simulated(variables={"n": 10}, **keys)).axes
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ticks


@pytest.mark.slow
def test_a_large_study_is_cut_and_says_so(made_up):
    risks = {f"e{k}": lambda n, s: 1 / n for k in range(30)}
    results = made_up(risks, settings=[{"s": s} for s in range(100)])
    results.series[30 * 41 + 29].as_expected = False
    panels, cuts = panels_of(results, {})
    assert (len(panels), {len(panel.lines) for panel in panels}) == (MOST_PANELS, {MOST_LINES})
    assert cuts == ["24 of 100 panels are shown.", "10 of 30 series of a panel are shown."]
    assert any(not line.series.as_expected for panel in panels for line in panel.lines)


@pytest.mark.parametrize("span", [(0.99, 1.01), (3, 8), (7, 900), (2e-9, 3e-8), (1e-300, 1e300)])
def test_a_log_axis_always_has_a_few_distinct_ticks(span):
    axes = Figure().add_subplot()
    with styled():
        set_log_axis(axes, np.array(span))
        low, high = axes.get_ylim()
        ticks = [t.get_text() for t in axes.get_yticklabels() if low <= t.get_position()[1] <= high]
    assert 2 <= len(set(ticks) - {""}) == len(ticks) <= 8


@pytest.mark.slow
@pytest.mark.parametrize("count", [1, 4])
def test_long_labels_stay_inside_the_figure_and_off_each_other(made_up, count):
    risks = {f"{k} {'long ' * 9}": lambda n, sizes, k=k: n ** -len(sizes) * k for k in range(1, 11)}
    settings = [{"sizes": str([2, 18] * k)} for k in range(1, count + 1)]
    figure = draw_main(made_up(risks, settings=settings))
    boxes = [part.get_tightbbox() for part in (*figure.axes, *figure.legends, *figure.texts)]
    assert all(figure.bbox.contains(*box.p0) and figure.bbox.contains(*box.p1) for box in boxes)
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * len(boxes)
    assert all(axes.bbox.width > 2.3 * figure.dpi for axes in figure.axes)


@pytest.mark.slow
def test_files_are_reproducible_whatever_the_users_settings(made_up):
    results = made_up({"$n^$ 中": lambda n: 1 / n, r"$\hat\theta$ for $5": lambda n: 2 / n})
    kinds = ("png", "pdf", "svg")
    figure = draw_main(results)
    files = [as_bytes(figure, kind) for kind in kinds]
    theirs = {"font.size": 30, "text.usetex": True, "figure.autolayout": True, "savefig.dpi": 9}
    with matplotlib.rc_context(theirs), np.errstate(all="raise"), np.printoptions(legacy="1.13"):
        again = draw_main(results)
        assert [as_bytes(again, kind) for kind in kinds] == files
        assert matplotlib.rcParams["font.size"] == 30
    assert b"/FontFile2" in files[1]
    assert b"/Type3" not in files[1]


def test_the_figure_keeps_its_look_when_a_user_saves_it(made_up):
    results, file = made_up({"a": lambda n: 1 / n}), io.BytesIO()
    draw_main(results).savefig(file, format="png")
    ours = as_bytes(draw_main(results), "png")
    assert (imread(io.BytesIO(file.getvalue())) == imread(io.BytesIO(ours))).all()


def test_slopes_are_drawn_against_a_setting_with_four_values(made_up):
    risks, settings = {"a": lambda n, s, B: n**-s}, [{"s": s, "B": 10 * s} for s in (1, 2, 3, 4)]
    assert draw_slopes(made_up(risks, settings=settings[:3])) is None
    [axes] = draw_slopes(made_up(risks, settings=settings)).axes
    assert marked(axes, "o")[0].get_ydata() == pytest.approx([-1, -2, -3, -4])
    assert list(dashed(axes).get_ydata()) == [-1] * 4


@pytest.mark.parametrize(("block", "place"), [("", 0.5), ("block {}: ", 2)])
def test_the_chosen_candidate_is_ringed(made_up, block, place):
    results = made_up({"a": lambda n: 1 / n})
    assert draw_candidates(results) is None
    results.candidates = [
        Candidate(0, "theta", block.format(h) + f"h={h}", {"h": h}, risk, 0.01, 100, risk == 0.3)
        for h, risk in [(0.0, 0.1), (0.5, 0.3), (1.0, 0.2)]
    ]
    [axes] = draw_candidates(results).axes
    [ring] = [line for line in axes.lines if line.get_markerfacecolor() == "none"]
    assert ring.get_xydata().tolist() == [[place, 0.3]]


def test_a_tuning_is_drawn_with_its_power(made_up):
    results = made_up({"a": lambda n: 1 / n})
    values = [2 * n**-0.2 for n in results.series[0].along["n"]]
    results.trends = [TuningTrend(0, "h", "n", values, -0.2, 0.012, math.log(2))]
    figure = draw_tunings(results)
    assert dashed(figure.axes[0]).get_ydata() == pytest.approx(values)
    assert legend(figure) == ["exponent −0.200 ± 0.012"]


def with_error(data, n):
    return {"estimate": data, "se": n**-0.5}


@pytest.mark.parametrize(
    ("loss", "levels"),
    [
        ("measures.coverage", [0.95]),
        ({"use": "measures.coverage", "confidence": 0.8}, [0.8]),
        ({"use": "measures.rejection_rate", "significance": 0.1}, [0.1]),
        ({"use": "measures.rejection_rate", "null_value": 2}, []),
        ("measures.mse", []),
    ],
)
def test_a_coverage_or_a_size_has_a_line_at_its_level(simulated, loss, levels):
    figure = draw_main(simulated(grid={"n": [10, 40]}, estimators={"a": with_error}, loss=loss))
    [axes] = figure.axes
    assert [n.get_ydata()[0] for n in axes.lines if n.is_dashed()] == levels
    assert all(axes.get_ylim()[0] < level < axes.get_ylim()[1] for level in levels)
    assert any("nominal level" in text.get_text() for text in figure.texts) == bool(levels)


def test_a_level_that_moves_along_the_axis_is_followed(simulated):
    keys = {"variables": {"n": 1}, "grid": {"confidence": [0.5, 0.7, 0.9]}}
    results = simulated(**keys, estimators={"a": with_error}, loss="measures.coverage")
    [line] = [each for each in draw_main(results).axes[0].lines if each.is_dashed()]
    assert line.get_xydata().tolist() == [[0.5, 0.5], [0.7, 0.7], [0.9, 0.9]]


@pytest.mark.parametrize(("keys", "scale"), [({}, "linear"), ({"rate": "n^(-1/2)"}, "log")])
def test_a_positive_bias_gets_logarithms_and_slopes_only_with_a_rate(simulated, keys, scale):
    results = simulated(
        grid={"n": [100, 1000, 10_000, 100_000]},
        estimators={"a": lambda data: abs(data)},
        loss="measures.bias",
        **keys,
    )
    assert draw_main(results).axes[0].get_yscale() == scale
    assert (slope_table(results, 10) is None) == (scale == "linear")
    assert [row.slope for row in results.rates] == pytest.approx([-0.5] * bool(keys), abs=0.06)


def test_an_axis_with_one_value_gives_way_to_one_with_several(simulated):
    [axes] = draw_main(simulated(grid={"n": [10], "law": ["normal", "t3"]})).axes
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["normal", "t3"]


def test_an_infinite_grid_value_is_drawn(simulated):
    results = simulated(variables={"n": 1}, grid={"df": [3, 10, "inf"]})
    [axes] = draw_main(results).axes
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["3", "10", "inf"]
    assert np.isfinite(marked(axes, "o")[0].get_xydata()).all()


def test_a_panel_with_no_value_has_no_scale(made_up):
    assert not len(draw_main(made_up({"a": lambda n: None})).axes[0].get_yticks())
