"""Figures of factorial studies, heat maps, and the keys that lay them out."""

import math
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.contour import ContourSet
from matplotlib.mathtext import MathTextParser
from matplotlib.text import Text

import simstudy
from simstudy import Result, StudyError
from simstudy._report.drawing_cache import cached_drawings
from simstudy._report.drawings import Drawing, drawings
from simstudy._report.layout import as_bytes
from tests.report.designs import designs, drawn, factorial, layouts, legend, meshes

pytestmark = pytest.mark.filterwarnings("error")

SCENARIOS = {"n": [20, 50], "noise": ["normal", "t3", "skewed"], "rho": [0, 0.3], "p": [1, 5]}
MEASURES = ("bias", "mse", "coverage", "length", "power")
STEPS = [k / 10 for k in range(1, 11)]


def figure_of(results, **keys):
    return Result(results, Path()).figure(**keys)


def risks_of(results, **at):
    return {
        row.risk
        for row in results.risks
        if at.items() <= (row.point | {"estimator": row.estimator, "loss": row.loss}).items()
    }


def shown(figure):
    return set().union(*map(drawn, figure.axes))


def assert_nothing_collides(figure):
    boxes = [part.get_tightbbox() for part in (*figure.axes, *figure.legends, *figure.texts)]
    assert all(figure.bbox.contains(*box.p0) and figure.bbox.contains(*box.p1) for box in boxes)
    boxes = [box.padded(-2) for box in boxes]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * len(boxes)


@pytest.mark.slow
@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(st.data())
def test_any_layout_of_any_design_shows_every_risk(data):
    results = data.draw(designs())
    axis = data.draw(st.sampled_from(["x", "loops", "map"]))
    keys = data.draw(layouts(results, [axis, "rows", "columns", *["lines"] * (axis != "map")]))
    if axis != "loops" and len(keys.get(axis, ())) != 1 + (axis == "map"):
        keys.pop(axis, None)
    assert shown(figure_of(results, **keys)) >= risks_of(results)


def test_a_named_layout_puts_each_risk_in_its_panel_on_its_line():
    results = factorial(SCENARIOS | {"p": [1]}, losses=["bias", "mse"])
    figure = figure_of(results, x="n", lines=["estimator", "rho"], rows="noise", columns="loss")
    panels = [(noise, loss) for noise in SCENARIOS["noise"] for loss in ("bias", "mse")]
    for axes, (noise, loss) in zip(figure.axes, panels, strict=True):
        lines = [n for n in axes.lines if not n.get_marker()]
        wanted = [
            sorted(risks_of(results, noise=noise, loss=loss, estimator=label, rho=rho))
            for label in "ab"
            for rho in (0, 0.3)
        ]
        assert [list(line.get_ydata()) for line in lines] == wanted
        assert {tuple(line.get_xdata()) for line in lines} == {(20, 50)}
        assert len({(n.get_color(), n.get_linestyle()) for n in lines}) == 4
        assert axes.get_ylabel() == loss
    assert [t.get_text() for axes in figure.axes for t in axes.texts] == [
        f"noise = {noise}" for noise in SCENARIOS["noise"]
    ]
    assert_nothing_collides(figure)


def test_many_measures_get_nested_loops_and_each_gets_panels_with_shared_axes():
    results = factorial(SCENARIOS, "abc", MEASURES)
    overview, one = figure_of(results), figure_of(results, at={"loss": "coverage"})
    for axes, loss in zip(overview.axes, MEASURES, strict=False):
        assert list(axes.patches[1].get_data().values) == [
            risks_of(results, noise=noise, rho=rho, p=p, n=n, estimator="b", loss=loss).pop()
            for noise in SCENARIOS["noise"]
            for rho in (0, 0.3)
            for p in (1, 5)
            for n in (20, 50)
        ]
    assert shown(one) == risks_of(results, loss="coverage")
    assert len(one.axes) == 12
    assert len({(axes.get_xlim(), axes.get_ylim()) for axes in one.axes}) == 1
    assert legend(one) == ["a", "b", "c"]
    assert_nothing_collides(overview)
    assert_nothing_collides(one)


@pytest.mark.slow
def test_each_measure_has_its_files_unless_the_config_places_the_losses():
    results = factorial({"n": [1, 2]}, "a", ["MSE", "mse", "../ü"])
    found = [(each.name, each.measure) for each in drawings(results)]
    assert found == [
        ("rates", ""),
        ("measure-mse", "MSE"),
        ("measure-mse-2", "mse"),
        ("measure-3", "../ü"),
    ]
    results.figure = {"lines": ["loss"]}
    assert [each.name for each in drawings(results)] == ["rates"]


def test_power_curves_for_four_sizes_share_a_panel():
    results = factorial({"n": [10, 20, 40, 80], "effect": [0, 0.2, 0.4, 0.6, 0.8]}, ["t"])
    figure = figure_of(results)
    [axes] = figure.axes
    assert "effect" in axes.get_xlabel()
    assert legend(figure) == [f"$n$ = {n}" for n in (10, 20, 40, 80)]


def test_cases_are_named_by_all_that_differs():
    cases = {(10, "u"), (20, "v"), (30, "v")}
    results = factorial({"n": [10, 20, 30], "noise": "uv"}, where=lambda p: (*p.values(),) in cases)
    [axes] = figure_of(results).axes
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["10, u", "20, v", "30, v"]


def phase_diagram(**options):
    def risk(delta, rho, estimator, loss):
        return rho / delta / 10 if loss else delta / 2

    return factorial({"delta": STEPS, "rho": STEPS[:8]}, ["l1"], risk=risk, **options)


def test_two_numeric_axes_with_many_values_make_a_map():
    axes, bar = figure_of(
        phase_diagram(where=lambda point: point["rho"] < 0.75 or point["delta"] > 0.15)
    ).axes
    [mesh] = meshes(axes)
    corners = mesh.get_coordinates()
    x, y = np.moveaxis((corners[1:, 1:] + corners[:-1, :-1]) / 2, -1, 0)
    assert np.argwhere(mesh.get_array().mask).tolist() == [[7, 0]]
    assert np.ma.allclose(mesh.get_array(), y / x / 10)
    assert (axes.get_xlabel(), axes.get_ylabel(), bar.get_ylabel()) == (
        r"$\delta$",
        r"$\rho$",
        "loss",
    )


def test_a_contour_and_a_curve_lie_over_the_map():
    figure = figure_of(phase_diagram(curves=["theory"]), map=["delta", "rho"], contour=0.08)
    axes, _ = figure.axes
    [contour] = [each for each in axes.collections if isinstance(each, ContourSet)]
    x, y = contour.get_paths()[0].vertices.T
    assert y == pytest.approx(0.8 * x, abs=0.015)
    assert axes.lines[0].get_xydata().tolist() == [[delta, delta / 2] for delta in STEPS]
    assert legend(figure) == ["contour at 0.08", "theory"]
    assert_nothing_collides(figure)


def test_a_curve_has_no_markers():
    [axes] = figure_of(results := factorial({"n": [1, 2, 3]}, "a", curves=["theory"])).axes
    marked = {y for line in axes.lines if line.get_marker() for y in line.get_ydata()}
    assert marked == risks_of(results, estimator="a")


def test_titles_are_rounded_until_they_differ():
    results = factorial({"n": [1, 2], "s": [1 / 3, 2 / 3], "q": [0.99991, 0.99992]})
    titles = [axes.get_title() for axes in figure_of(results, x="n", columns=["s", "q"]).axes]
    assert " ".join(titles[1].split()) == "$s$ = 0.333, $q$ = 0.99992"


@pytest.mark.parametrize("keys", [{}, {"loops": "n"}])
def test_the_bars_of_a_probability_stay_between_0_and_1(keys):
    results = factorial({"n": [1, 99]}, "a", risk=lambda n, **_: n / 100)
    for row in results.risks:
        row.se = math.sqrt(row.risk * (1 - row.risk) / 100)
    bars = figure_of(results, **keys).axes[0].collections[-1]
    heights = np.concatenate([path.vertices[:, 1] for path in bars.get_paths()])
    assert (heights.min(), heights.max()) == (0, 1)


@pytest.mark.parametrize(("width", "inches"), [(None, 3.4), (5, 5), ("8.5cm", 8.5 / 2.54)])
def test_a_figure_has_its_width_and_the_legend_takes_none_of_it(made_up, width, inches):
    results = made_up({f"a rather long label {k}": lambda n, k=k: k / n for k in (1, 2, 3)})
    figure = figure_of(results, width=width)
    assert figure.get_figwidth() == pytest.approx(inches)
    assert figure.axes[0].get_position().width > 0.75
    assert min(text.get_size() for text in figure.findobj(Text) if text.get_text()) >= 7
    assert_nothing_collides(figure)


def test_a_style_sets_fonts_and_colours_and_leaves_no_trace(tmp_path):
    style = tmp_path / "paper.mplstyle"
    style.write_text(
        "# A comment\nfont.family: monospace  # Another\ntext.usetex: True\n"
        'axes.facecolor: "#eeeeee"\n'
        "axes.prop_cycle: cycler('color', ['red', 'blue'])\n"
    )
    results, before = factorial({"n": [1, 2]}), matplotlib.rcParams["font.family"]
    figure = figure_of(results, style=[style, {"font.size": 12}])
    [axes] = figure.axes
    assert {line.get_color() for line in axes.lines} == {"red", "blue"}
    assert (axes.xaxis.label.get_size(), axes.get_facecolor()[0]) == (12, 0xEE / 255)
    assert b"DejaVuSansMono" in as_bytes(figure, "pdf")
    assert matplotlib.rcParams["font.family"] == before
    with matplotlib.rc_context({"font.size": 14}):
        assert figure_of(results, style="matplotlibrc").axes[0].xaxis.label.get_size() == 14


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"colums": "n"}, "Did you mean 'columns'"),
        ({"x": "nois"}, "Did you mean 'noise'"),
        ({"x": "n", "rows": ["n"]}, "'n' is in `x` already"),
        ({"x": ["n", "p"]}, "name one variable"),
        ({"map": "n"}, "name two variables"),
        ({"map": ["n", "p"], "x": "rho"}, "not both"),
        ({"contour": 0.5}, "needs a `map`"),
        ({"at": {"n": 30}}, "no such value as '30'"),
        ({"width": "wide"}, "2 to 30 inches"),
        ({"width": 85}, "2 to 30 inches"),
        ({"style": "missing.mplstyle"}, "no file that can be read"),
        ({"style": {"font.sise": 8}}, "Did you mean 'font.size'"),
        ({"style": {"font.size": "big"}}, "matplotlib refuses"),
    ],
)
def test_a_bad_key_is_named(keys, message):
    with pytest.raises(StudyError, match=message):
        figure_of(factorial(SCENARIOS), **keys)


def study(**keys):
    return {
        "replicates": 50,
        "grid": {"n": [20, 50], "noise": list("abcd")},
        "theta": lambda: 1.0,
        "model": lambda theta, rng, n, noise: theta + rng.normal() / n**0.5,
        "estimators": {"mean": lambda data, n: {"estimate": data, "se": n**-0.5}},
        "losses": {name: f"measures.{name}" for name in ("bias", "mse", "rmse", "empirical_se")},
    } | keys


def run(config, **options):
    return simstudy.run(config, jobs=1, progress=False, report=False, **options)


@pytest.mark.slow
def test_a_whole_factorial_design_is_drawn_and_a_new_layout_simulates_nothing(tmp_path):
    result = run(study(), out=tmp_path)
    assert len(risks := set(result.risks.risk)) == 32
    assert shown(result.figure()) >= risks
    keys = {"figure": {"x": "noise", "lines": "n", "width": 6}, "table": {"digits": 1}}
    assert run(study(**keys), out=tmp_path).records.manifest["losses_computed"] == 0
    stored = simstudy.load(tmp_path)
    assert legend(stored.figure()) == ["$n$ = 20", "$n$ = 50"]
    assert r"0.0 \pm 0.0$" in stored.latex()
    again = stored.figure(x="n", rows="noise", columns="loss")
    assert (len(again.axes), again.get_figwidth()) == (16, 6)
    assert shown(again) >= risks


def test_a_bad_key_in_a_config_stops_the_run_before_it_starts(tmp_path):
    with pytest.raises(StudyError, match=r"figure\.at\.loss: .* Did you mean 'bias'"):
        run(study(figure={"at": {"loss": "bais"}}), out=tmp_path)
    assert not list(tmp_path.iterdir())


def misses(estimate, theta):
    return abs(estimate["estimate"] - theta) > 0.1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("grid", "keys", "slopes"),
    [
        ({"n": [20, 50, 100]}, {}, 1),
        ({"n": [0.01, 0.1, 1]}, {}, 1),
        ({"n": [20, 50]}, {}, 0),
        ({"n": [20, 50]}, {"along": "n"}, 1),
        ({"n": [0.1, 0.5, 0.9]}, {}, 0),
        ({"n": [20, 50, 100], "s": list(range(8))}, {}, 8),
        ({"n": list(range(20, 100, 10)), "s": list(range(8))}, {}, 0),
        ({"n": [20, 50, 100]}, {"losses": {"error rate": misses}}, 0),
        ({"n": [20, 50, 100]}, {"losses": {"a": "measures.mse", "b": "measures.coverage"}}, 0),
    ],
)
def test_slopes_come_only_if_asked_for_or_plainly_wanted(grid, keys, slopes):
    config = study(grid=grid, variables={"noise": 0}, losses={"mse": "measures.mse"}) | keys
    result = run(config)
    assert len(result.rates) == slopes
    assert ("slope" in repr(result).lower()) == bool(slopes)


def test_a_quantile_whose_level_moves_is_named_by_its_formula():
    keys = {"grid": {"delta": [0.1, 0.2]}, "variables": {"n": 1, "noise": 0}}
    result = run(study(**keys, losses={"error": "measures.mse"}, summary={"quantile": "1 - delta"}))
    assert "(1 - delta) quantile" in result.figure().axes[0].get_ylabel().replace("\n", " ")
    assert "(1 - delta) quantile" in result.latex()


@pytest.mark.slow
def test_a_joint_fit_of_a_sum_draws_the_risks_as_they_were_measured(simulated):
    results = simulated(
        grid={"n": [10, 100, 1000], "k": [1, 10, 100]},
        estimators={"a": lambda data, n, k: math.sqrt(k**2 / n**2 + 1 / n)},
        rate=["k^2/n^2", "1/n"],
        along=["n", "k"],
    )
    for axes in figure_of(results).axes[::2]:
        marked = {
            y
            for line in axes.lines
            if line.get_marker() not in ("", "None")
            for y in line.get_ydata()
        }
        assert marked == risks_of(results)


def test_zip_and_agreement_plots_need_no_other_run_and_survive_an_outlier():
    def wild(data, n):
        return {"estimate": 1e12 if data > 1.5 else data + 0.01, "se": n**-0.5}

    estimators = study()["estimators"] | {"wild": wild}
    result = run(study(estimators=estimators, replicates=300))
    assert 0 < (result.estimates("wild", n=20, noise="a").estimate > 1e9).sum() < 15
    zipped = result.zip_plot(1.0, n=20, noise="a")
    agreement = result.agreement_plot(n=20, noise="a")
    for axes in (*zipped.axes, *agreement.axes):
        assert max(map(abs, axes.get_xlim())) < 3
    assert "Cut at the edge" in zipped.texts[0].get_text()
    assert "far outlier" in agreement.texts[0].get_text()
    assert agreement.axes[2].lines[2].get_ydata()[0] == pytest.approx(0.01)
    with pytest.raises(StudyError, match="give the true value"):
        result.zip_plot()


def test_a_curve_stays_beside_its_own_measure():
    results = factorial({"n": [1, 2]}, "a", ["power", "bias"], ["theory"])
    assert legend(figure_of(results, at={"loss": "power"})) == ["a", "theory"]
    assert legend(figure_of(results, at={"loss": "bias"})) == ["a"]


def test_a_figure_is_drawn_again_only_if_something_that_it_shows_has_changed(tmp_path, monkeypatch):
    results, calls = factorial({"n": [1, 2]}, "a"), []

    def draw(results):
        calls.append(results)
        return [Drawing("rates", "", {"png": bytes([len(calls)])})]

    def version():
        return cached_drawings(results, tmp_path)[0].files["png"][0]

    monkeypatch.setattr("simstudy._report.drawing_cache.main_drawings", draw)
    assert version() == 1
    results.table, results.manifest, results.risks[0].seconds = {"digits": 1}, {"seed": 0}, 0.1
    assert version() == 1
    results.risks[0].se = 0.25
    assert version() == 2
    results.figure = {"style": ["matplotlibrc"]}
    assert (version(), version()) == (3, 3)
    with matplotlib.rc_context({"font.size": 20}):
        assert version() == 4
        [cache] = tmp_path.iterdir()
        cache.write_bytes(cache.read_bytes()[:-30])
        assert (version(), version()) == (5, 5)


@pytest.mark.slow
def test_a_report_parses_a_formula_once_for_all_its_figures_and_draws_the_same(
    tmp_path, monkeypatch
):
    results, parsed, usual = (
        factorial({"sigma": [1, 2]}, "a", ["bias", "mse"]),
        [],
        MathTextParser.parse,
    )

    def parse(parser, text, *arguments, **options):
        parsed.append(text)
        return usual(parser, text, *arguments, **options)

    plain = drawings(results)
    monkeypatch.setattr(MathTextParser, "parse", parse)
    assert cached_drawings(results, tmp_path) == plain
    assert len(plain) == 3
    assert 1 <= parsed.count(r"$\sigma$") <= 4  # For each resolution and size, at most.
    assert MathTextParser.parse is parse


@pytest.mark.parametrize("keys", [{"x": "n", "rows": "s"}, {"loops": "n", "rows": "s"}])
def test_every_panel_is_spaced_as_its_shared_log_scales_say(keys):
    results = factorial({"n": [10, 100, 1000], "s": [1, 2]}, risk=lambda n, s, **_: 100 * s / n)
    for axes in figure_of(results, **keys).axes[:2]:
        steps = np.diff(axes.transData.transform([(10, 10), (100, 1), (1000, 0.1)]), axis=0)
        assert steps[0, 1] == pytest.approx(steps[1, 1])
        assert (steps[0, 0] == pytest.approx(steps[1, 0])) == ("x" in keys)


@pytest.mark.parametrize("keys", [{"x": "n"}, {"loops": "n"}])
def test_risks_with_a_rate_get_a_log_scale_however_little_they_vary(made_up, keys):
    for rate, scale in (("1/n", "log"), ("", "linear")):
        results = made_up({"a": lambda n: 1 / n}, ns=(10, 20, 30), rate=rate)
        assert figure_of(results, **keys).axes[0].get_yscale() == scale


@pytest.mark.parametrize("keys", [{}, {"x": "n"}])
def test_a_formula_joins_the_risks_of_a_study_of_rates(simulated, keys):
    results = simulated(grid={"n": [10, 100, 1000]}, rate="1/n", curves={"target": "2/n"})
    assert {0.2, 0.002} <= drawn(figure_of(results, **keys).axes[0])
