import gc
import math
import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import simstudy
from simstudy import StudyError
from tests.support import run_dict

pytestmark = pytest.mark.slow

SCRIPT = """
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.linear_model import Ridge

import simstudy

design = np.linspace(-1, 1, 24).reshape(12, 2) ** [1, 2]

def shrinking_by(factor):
    return lambda y: factor * np.linalg.lstsq(design, y, rcond=None)[0]

config = {
    "replicates": 12,
    "grid": {"sigma": np.array([0.5, 1.0])},
    "theta": {"use": lambda beta: beta, "beta": np.array([1.0, -1.0])},
    "model": lambda theta, rng, sigma: rng.normal(design @ theta, sigma),
    "estimators": {
        "closure": shrinking_by(0.9),
        "ridge": {"use": lambda y, fit: clone(fit).fit(design, y).coef_, "fit": Ridge(2.0)},
    },
    "loss": "squared_error",
}
parallel, serial = (simstudy.run(config, jobs=jobs) for jobs in (2, 1))
assert parallel.as_expected and parallel.records.manifest["workers"] == 2
pd.testing.assert_frame_equal(parallel.losses(), serial.losses())
print("distinct losses:", serial.losses().value.nunique())
"""


@pytest.mark.parametrize("source", ["script.py", "-"])
def test_python_objects_run_in_parallel_without_a_main_guard(source, tmp_path):
    # Importing scikit-learn in three processes is most of the cost, so only the input has it.
    (tmp_path / "script.py").write_text(re.sub(r".*(sklearn|Ridge).*", "", SCRIPT))
    done = subprocess.run(
        [sys.executable, source], input=SCRIPT, cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == f"distinct losses: {48 if source == '-' else 24}\n", done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["script.py"]


def fragile(data):
    if data[0] > 2.5:
        raise ArithmeticError("too large")
    return 0.9 * data.mean()


@pytest.fixture(scope="module")
def result():
    return run_dict(
        title="<b>bold</b> & 100%",
        grid={"n": [4, 16, 64], "value": [0.1]},
        theta={"use": lambda mu: mu, "worst_over": {"mu": [0, 1]}},
        estimators={"half": lambda data: data.mean() / 2, "fragile": fragile},
        rate="1/n",
        lower_bound=lambda n: 0.1 / n,
    )


def test_the_tables_describe_the_run(result):
    chosen = result.candidates.query("chosen and kind == 'theta'")
    assert chosen.label.tolist() == result.risks.theta.tolist()
    assert set(chosen.query("estimator == 'half'").label) == {"mu=1"}
    assert result.checks[["kind", "passed"]].iloc[0].tolist() == ["lower bound", True]
    assert len(result.timings) == len(result.risks)
    assert (result.timings.seconds > 0).all()
    assert result.failures.message.tolist() == ["ArithmeticError in fragile: too large"]
    means = result.losses().groupby(["n", "estimator"], sort=False).value.mean()
    assert means.tolist() == pytest.approx(result.risks.risk.tolist())
    assert set(result.losses().value_) == {0.1}


def test_a_replay_gives_the_stored_loss_or_raises_the_users_error(result):
    assert result.replay(137, "half", n=16) == result.losses("half", n=16).value[137]
    with pytest.raises(ArithmeticError, match="too large"):
        result.replay(**result.failures.replay[0])


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda result: result.replay(0, "half"), "name it too, as in n=4"),
        (lambda result: result.losses(N=4), "Did you mean 'n'"),
        (lambda result: result.losses(n=5), "only 4, 16, 64"),
        (lambda result: simstudy.load(result.folder).replay(0), "lacks its functions"),
    ],
)
def test_a_request_that_cannot_be_met_says_why(result, action, message):
    with pytest.raises(StudyError, match=message):
        action(result)


def test_a_result_shows_itself_with_its_title_as_text(result):
    assert "<b>bold</b> & 100%" in repr(result)
    assert "slower" in repr(result)
    html = result._repr_html_()
    assert "slower" in html
    assert "<b>bold" not in html
    assert r"\toprule" in result.latex()
    assert "slower" in result.latex("rates")
    assert result.figure()._repr_png_().startswith(b"\x89PNG")


def test_a_saved_run_outlives_its_temporary_folder_and_is_not_overwritten(tmp_path):
    result = run_dict(replicates=20)
    temporary, losses = result.folder, result.losses()
    result.save(tmp_path)
    del result
    gc.collect()
    assert not temporary.exists()
    assert {"report.html", "rates.pdf", "risks.tex"} <= {path.name for path in tmp_path.iterdir()}
    with pytest.raises(StudyError, match="holds a run"):
        run_dict(replicates=10).save(tmp_path)
    loaded = simstudy.load(tmp_path)
    pd.testing.assert_frame_equal(loaded.losses(), losses)
    assert pd.read_csv(tmp_path / "risks.csv").risk.tolist() == pytest.approx(loaded.risks.risk)


def test_an_earlier_run_opens_by_its_number_without_the_code(project, tmp_path):
    project.run(set={"replicates": 10})
    project.run(set={"replicates": 30})
    (project.folder / "mine.py").unlink()
    assert [len(simstudy.load(project.out, run).losses()) for run in (1, 2, None)] == [30, 90, 90]


@simstudy.batched
def observe(theta, rng, size):
    return rng.normal(theta, size=(size, 4))


@simstudy.batched
def first(data, count):
    return data[:, :count].mean(axis=1)


@simstudy.batched
def first_two(data):
    return data[:, :2].mean(axis=1)


@pytest.mark.parametrize(
    ("summary", "power"), [("mean", 1), ("root", 0.5), ("sd", 1), ("median", 1)]
)
def test_the_errors_of_paired_comparisons_match_their_scatter(summary, power):
    assert_calibrated(2**power, paired=True, summary=summary)


def test_the_errors_of_unpaired_comparisons_match_their_scatter():
    @simstudy.shortcut(model=observe, estimator=first_two)
    def own_draws(theta):
        return simstudy.Sampler(lambda rng, size: rng.normal(theta, math.sqrt(0.5), size))

    assert_calibrated(2, paired=False, shortcuts=True)


def assert_calibrated(ratio, paired, shortcuts=False, **config):
    """The mean of two draws has twice the variance of the mean of all four."""
    runs = 150
    rows = run_dict(
        replicates=500,
        grid={"repeat": range(runs)},
        model=observe,
        estimators={"four": {"use": first, "count": 4}, "two": first_two},
        shortcuts=shortcuts,
        **config,
    ).comparisons
    assert set(rows.paired) == {paired}
    assert rows.ratio.mean() == pytest.approx(ratio, abs=4 * rows.ratio.sem())
    for name in ("difference", "ratio"):
        # Ignoring the pairing, or assuming one, would move the ratio's error by a factor of 1.4.
        claimed = np.sqrt(np.mean(rows[f"{name}_se"] ** 2))
        assert claimed / rows[name].std() == pytest.approx(1, abs=4 / math.sqrt(2 * runs))


def test_stored_failures_go_when_what_they_read_changes(tmp_path, monkeypatch):
    config = {
        "replicates": 5,
        "theta": lambda: 0.0,
        "model": lambda theta, rng: rng.normal(theta),
        "estimators": {"a": lambda data: data * float(os.getenv("SCALE_OF_A"))},
        "loss": "squared_error",
    }
    options = {"out": tmp_path, "jobs": 1, "report": False, "progress": False}
    monkeypatch.setenv("SCALE_OF_A", "nan")
    assert simstudy.run(config, **options).risks.failures[0] == 5
    monkeypatch.setenv("SCALE_OF_A", "1")
    assert simstudy.run(config, **options).risks.failures[0] == 0
