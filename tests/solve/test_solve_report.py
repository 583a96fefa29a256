import pandas as pd
import pytest

import simstudy
from simstudy._report.crossing_figure import draw_crossings
from simstudy._report.law_figure import draw_laws
from tests.solve.test_laws import holding
from tests.solve.test_solve_runs import solving

pytestmark = pytest.mark.slow


def test_solutions_are_tabled_drawn_and_named_as_such(tmp_path):
    estimators = {"mean": lambda data: data, "stuck": {"use": lambda data: 0, "expect": "any"}}
    result = solving({"whole": True}, estimators=estimators, out=tmp_path, report=True)
    written, first = pd.read_csv(tmp_path / "solutions.csv"), result.solutions.iloc[0]
    pd.testing.assert_frame_equal(written.iloc[:, :9], result.solutions.iloc[:, :9])
    assert list(written)[3:8] == ["value", "se", "low", "high", "replicates"]
    cell = f"{first.value:.0f} [{first.low:.0f}, {first.high:.0f}]"
    for text in (repr(result), (tmp_path / "report.html").read_text(encoding="utf-8")):
        assert cell in text
        assert "no crossing" in text
    assert cell.replace(" [", r"\ [") in result.latex() == (tmp_path / "solutions.tex").read_text()
    assert result.figure().axes[0].get_ylabel().startswith("n at which")
    dots = draw_crossings(result.records).axes[0].collections[0].get_offsets()
    tried = result.risks.query("estimator == 'mean' and sigma == 1")
    assert dots.tolist() == tried[["n", "risk"]].to_numpy().tolist()
    assert (tmp_path / "crossings.png").exists()


def test_a_missing_solution_turns_the_banner_and_says_why(tmp_path):
    result = solving({"target": 1e-3}, out=tmp_path, report=True)
    for text in (" ".join(repr(result).split()), (tmp_path / "report.html").read_text("utf-8")):
        assert "Not as expected" in text
        assert "does not cross" in text


def test_a_law_and_a_rate_each_have_their_verdict(tmp_path):
    config = {"summary": "distance", "rate": {"at_most": "n"}, "out": tmp_path, "report": True}
    result = holding("norm", lambda rng, n: rng.normal(1), **config)
    assert "Not as expected: 1 of 2 verdicts" in repr(result)
    assert "does not follow the law" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert set(pd.read_csv(tmp_path / "laws.csv").verdict) == {"miss"}
    assert "miss" in simstudy.load(tmp_path).latex("laws")
    quantiles, distances = draw_laws(result.records).axes
    expected, seen = quantiles.lines[0].get_data()
    assert (seen - expected)[10:-10] == pytest.approx(1, abs=0.15)
    assert distances.lines[0].get_ydata().tolist() == result.laws.distance.tolist()


def test_a_users_file_is_set_aside_only_by_a_study_that_writes_its_name(tmp_path):
    holding("norm", out=tmp_path)
    (tmp_path / "solutions.csv").write_text("mine")
    holding("norm", out=tmp_path)
    assert (tmp_path / "solutions.csv").read_text() == "mine"
    solving(out=tmp_path)
    assert (tmp_path / "solutions.kept-1.csv").read_text() == "mine"
    assert not (tmp_path / "laws.csv").exists()


def test_a_target_is_named_only_if_it_is_the_same_throughout():
    assert "n at which squared_error is 0.01" in repr(solving())
    result = solving({"target": "level"}, grid={"sigma": [1, 2], "level": [0.01, 0.1]})
    assert "n at which squared_error meets its target" in repr(result)
