"""Valid work must run, and give the right value."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import simstudy
from tests.faults.common import approx, command, near, python, run, script, study, write

pytestmark = pytest.mark.slow


def test_patsy_design_matrices_as_data(tmp_path):
    """The model returns patsy matrices, and the estimator reads their column names."""
    pytest.importorskip("patsy")
    code = """
        import patsy
        def matrices(theta, rng, n):
            x = rng.normal(size=n)
            return patsy.dmatrices("y ~ x", {"x": x, "y": theta * x + 0.1 * rng.normal(size=n)})
        def slope(data):
            y, design = data
            column = design.design_info.column_names.index("x")
            return np.linalg.lstsq(np.asarray(design), np.ravel(y), rcond=None)[0][column]
    """
    study(tmp_path, code, model="mine.py:matrices", estimator="mine.py:slope", replicates=20)
    assert run(tmp_path).risk() == near(0, 0.03)


def test_numpy_named_only_in_a_formula_on_two_workers(tmp_path):
    """A script's estimator uses np only inside a patsy formula, and runs on two workers."""
    pytest.importorskip("patsy")
    code = """
        import patsy
        def fit(data): return float(patsy.dmatrix("np.log(np.exp(y)) - 1", {"y": data}).mean())
        go(estimator=fit)
    """
    assert script(tmp_path, code, jobs=2).risk() == near(0)


def test_p_value_one_ulp_over_one(tmp_path):
    """An exact test's p-value is 1 plus rounding error in half of the replicates."""
    code = "def exact(data): return {'pvalue': 0.01 if data[0] > 1 else np.nextafter(1.0, 2.0)}"
    study(tmp_path, code, estimator="mine.py:exact", loss="measures.rejection_rate")
    assert run(tmp_path).risk() == near(0.5, 0.18)


def test_performance_with_one_dead_cell():
    """The user summarises a table in which one method failed throughout one setting."""
    good, dead = [0.9, 1.1, 1.3, 1.5], [np.nan] * 4
    cells = {(4, "plain"): good, (4, "fragile"): dead, (30, "plain"): good, (30, "fragile"): good}
    rows = pd.concat(
        pd.DataFrame({"n": n, "estimator": name, "replicate": range(4), "estimate": values})
        for (n, name), values in cells.items()
    )
    found = simstudy.performance(rows, truth=1.0, by="n")
    bias = found[found.measure == "bias"].set_index(["n", "estimator"]).value.dropna().to_dict()
    assert bias == approx({(4, "plain"): 0.2, (30, "plain"): 0.2, (30, "fragile"): 0.2})


def test_performance_of_a_polars_table():
    """The user hands a polars DataFrame to performance."""
    polars = pytest.importorskip("polars")
    rows = polars.DataFrame({"n": [10] * 4, "estimate": [0.9, 1.1, 1.3, 1.5]})
    found = simstudy.performance(rows, truth=1.0, by="n")
    assert dict(zip(found["measure"], found["value"], strict=True))["bias"] == approx(0.2)


def test_bare_series_as_an_estimate(tmp_path):
    """The estimator returns its coefficients as a pandas Series, and a measure scores one."""
    code = """
        import pandas as pd
        def effects(): return pd.Series({"ATE": 0.3, "X1": 1.0})
        def noise(theta, rng): return rng.normal()
        def fit(data): return pd.Series({"ATE": 0.55, "X1": 1.0})
    """
    keys = {"theta": "mine.py:effects", "model": "mine.py:noise", "variables": {}}
    study(tmp_path, code, "mine.py:fit", {"use": "measures.bias", "component": 0}, **keys)
    assert run(tmp_path).risk() == approx(0.25)


def test_estimand_that_is_one_part_of_theta(tmp_path):
    """Theta holds a cohort and its true risk difference, and the user wants the bias for that."""
    code = """
        import pandas as pd
        def population(): return {"cohort": np.arange(11.0) / 10, "rd": 0.5}
        def resample(theta, rng, n): return rng.choice(theta["cohort"], n)
        def true_rd(theta): return theta["rd"]
        def fit(data): return {"estimate": pd.Series({"rd": data.mean()})}
    """
    keys = {"theta": "mine.py:population", "model": "mine.py:resample", "estimator": "mine.py:fit"}
    advised = {"loss": {"use": "measures.bias", "truth": "rd"}}
    runs = []
    for way in ({"estimands": ["rd"]}, {"estimands": {"rd": "mine.py:true_rd"}}, advised):
        study(tmp_path, code, **keys, **way)
        runs.append(run(tmp_path, out=f"way{len(runs)}"))
    risks = [done.risk() for done in runs if done.code == 0]
    assert risks, "no way to name the estimand:\n" + "".join(done.output for done in runs)
    assert risks == near([0] * len(risks), 0.025)


def test_lists_as_the_levels_of_a_factor(tmp_path):
    """The levels of a design factor are pairs of group sizes."""
    code = """
        def groups(theta, rng, sizes): return [rng.normal(0, 1, size) for size in sizes]
        def gap(data): return 1 + data[0].mean() - data[1].mean()
    """
    keys = {"grid": {"sizes": [[10, 10], [2, 18]]}, "variables": {}, "replicates": 2000}
    study(tmp_path, code, "mine.py:gap", "squared_error", model="mine.py:groups", **keys)
    done = run(tmp_path)
    assert done.code == 0, done.output
    assert sorted(float(row["risk"]) for row in done.rows) == approx([0.2, 5 / 9], rel=0.16)


def test_kullback_leibler_loss_of_a_gaussian_kde(tmp_path):
    """The user scores the built-in KDE of normal data by the built-in Kullback-Leibler loss."""
    code = """
        from scipy import special, stats
        def normal(): return stats.norm()
        def by_hand(estimate, theta, data, h):
            x = np.linspace(-12, 12, 1201)
            logs = special.logsumexp(stats.norm.logpdf(x[:, None], data, h), 1) - np.log(len(data))
            return (stats.norm.pdf(x) * (stats.norm.logpdf(x) - logs)).sum() * (x[1] - x[0])
    """
    losses = {"kl": "density.kullback_leibler", "by_hand": "mine.py:by_hand"}
    keys = {"theta": "mine.py:normal", "model": "density.sample", "losses": losses}
    study(tmp_path, code, "density.kde", variables={"n": 100, "h": 0.42}, replicates=10, **keys)
    done = run(tmp_path)
    assert done.risk(loss="kl") == approx(done.risk(loss="by_hand"), rel=0.01)


def test_nested_joblib_with_one_job(tmp_path):
    """The estimator runs a function of its own file through joblib.Parallel, with --jobs 1."""
    code = """
        from joblib import Parallel, delayed
        def double(x): return 2 * x
        def fit(data): return sum(Parallel(n_jobs=2)(delayed(double)(x) for x in (0.25, 0.5)))
    """
    study(tmp_path / "project", code, estimator="mine.py:fit", replicates=2)
    flags = ("--jobs", 1, "--out", "out", "--no-report")  # From here mine.py is not on sys.path.
    assert command(tmp_path, "run", "project/study.yaml", *flags).risk() == approx(0.5)


def test_fixed_design_from_numpy_seed(tmp_path):
    """A ported model makes its fixed design with np.random.seed(0), and its noise with rng."""
    code = """
        def ported(theta, rng, n):
            np.random.seed(0)
            return np.random.randn() + rng.normal(theta, 1, n)
    """
    study(tmp_path, code, model="mine.py:ported")
    assert run(tmp_path).risk() == near(np.random.RandomState(0).randn())


def test_numpy_seed_after_an_odd_number_of_normal_draws(tmp_path):
    """A ported model draws one normal, then calls np.random.seed(0) to make its fixed design."""
    code = """
        def ported(theta, rng):
            noise = np.random.randn()
            np.random.seed(0)
            return np.array([theta + np.random.randn() + 0.001 * (noise + rng.normal())])
    """
    study(tmp_path, code, model="mine.py:ported", variables={})
    assert np.ptp(run(tmp_path).losses()) < 0.02, "the seeded design differs between replicates"


def test_numpy_get_state_is_the_usual_tuple(tmp_path):
    """The estimator reads the position in the tuple that np.random.get_state returns."""
    code = """
        def fit(data):
            position = np.random.get_state()[2]
            return data.mean() if 0 <= position <= 624 else np.nan
    """
    study(tmp_path, code, estimator="mine.py:fit")
    assert run(tmp_path).risk() == near(0)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_table_with_mathematical_characters(tmp_path):
    """The user's labels hold common mathematical characters, and pdflatex compiles the table."""
    labels = ["√n rule", "s ≤ 2", "L∞", "n−1", "ℓ₁", "ϵ-net"]
    study(tmp_path, estimators=dict.fromkeys(labels, "mine.py:average"))
    body = simstudy.load(run(tmp_path).out).latex()
    start = r"\documentclass{article}\usepackage{booktabs,amsmath,amssymb}\begin{document}"
    write(tmp_path, {"paper.tex": start + "\n" + body + "\n" + r"\end{document}"})
    line = ["pdflatex", "-no-shell-escape", "-halt-on-error", "-interaction=nonstopmode", "paper"]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, [row for row in done.stdout.splitlines() if row.startswith("!")]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_table_with_commands_that_only_matplotlib_knows(tmp_path):
    """The user's labels use commands that figures draw, and pdflatex compiles the table."""
    labels = [r"$\mathscr{F}$", r"$45\degree$", r"$x \coloneq y$", r"$\mathbfit{x}$"]
    study(tmp_path, estimators=dict.fromkeys(labels, "mine.py:average"))
    body = simstudy.load(run(tmp_path).out).latex()
    start = r"\documentclass{article}\usepackage{booktabs,amsmath,amssymb}\begin{document}"
    write(tmp_path, {"paper.tex": start + "\n" + body + "\n" + r"\end{document}"})
    line = ["pdflatex", "-no-shell-escape", "-halt-on-error", "-interaction=nonstopmode", "paper"]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, [row for row in done.stdout.splitlines() if row.startswith("!")]


def test_plan_on_a_cp1252_terminal(tmp_path):
    """The user plans a study with a root sign in a label, where the output is in cp1252."""
    study(tmp_path, estimators={"√n rule": "mine.py:average"})
    done = command(tmp_path, "plan", "study.yaml", env={"PYTHONIOENCODING": "cp1252"})
    assert done.code == 0, done.output
    assert "n rule" in done.output


def test_replay_on_a_cp1252_terminal(tmp_path):
    """The user replays a replicate with a root sign in a label, where the output is in cp1252."""
    study(tmp_path, "def fit(data): return 1.25", estimators={"√n rule": "mine.py:fit"})
    env = {"PYTHONIOENCODING": "cp1252"}
    done = command(tmp_path, "replay", "study.yaml", "--replicate", 3, env=env)
    assert done.code == 0, done.output
    assert "0.25" in done.output


def test_interval_given_as_a_parameter(tmp_path):
    """The user writes `between` for a parameter of theta, and leaves out `worst_over`."""
    theta = {"use": "mine.py:halved", "rho": {"between": [0.001, 1], "scale": "log"}}
    study(tmp_path, "def halved(rho): return rho / 2", theta=theta)
    done = run(tmp_path)
    assert "TypeError" not in done.output, "the interval reached the user's code as a dict"
    assert done.stopped("between", "worst_over", "rho"), done.output


def test_interval_given_as_a_variable(tmp_path):
    """The user writes `between` for the sample size under `variables`, hoping to solve for it."""
    study(tmp_path, variables={"n": {"between": [10, 1000], "scale": "log"}})
    done = run(tmp_path)
    assert "TypeError" not in done.output, "the interval reached the user's code as a dict"
    assert done.stopped("between", "solve", "variables.n"), done.output


def test_public_modules_as_attributes(tmp_path):
    """The user imports simstudy alone, and reaches its public modules through it."""
    lines = ["import simstudy", "simstudy.sequence, simstudy.bounds, simstudy.measures"]
    lines.append("print(simstudy.losses.squared_error(3, 1))")
    done = python(tmp_path, "-c", "\n".join(lines))
    assert done.output.strip() == "4.0"
