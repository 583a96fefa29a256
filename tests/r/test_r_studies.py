"""Studies with R functions: their roles, draws, failures and files."""

import os
import re
import signal
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

import simstudy
from simstudy import StudyError
from simstudy._cli.main import main
from simstudy._core import library
from tests.r.support import METHODS, in_r, needs_r
from tests.support import IS_POSIX, losses_of, wait_until

pytestmark = needs_r

ROLES = """
truth <- function(slope) list(slope = slope, f = function(x) slope * x)
observe <- function(theta, n) {
  x <- seq_len(n) / n
  data.frame(x, y = theta$f(x) + rnorm(n))
}
fitted_line <- function(data) lm(y ~ 0 + x, data)
shrunk <- function(data, line, lambda, keep.share = 1) {
  keep.share * coef(line)[["x"]] / (1 + lambda)
}
doubled <- function(theta) 2 * theta$slope
error <- function(estimate, theta, data) estimate - theta + 0 * nrow(data)
bias <- function(slope, lambda) 2 * slope / (1 + lambda) - 2 * slope
least <- function(n) -100 / n
"""


def test_every_role_may_be_an_r_function(project):
    project.write("all.R", ROLES)
    project.write(
        "study.yaml",
        """
        replicates: 100
        variables: {slope: 3}
        grid: {n: [20]}
        within: {lambda: [0, 1]}
        theta: all.R:truth
        model: all.R:observe
        steps: {line: all.R:fitted_line}
        estimators:
          shrunk: {use: all.R:shrunk, keep.share: 2}
        estimands: {twice: all.R:doubled}
        loss: all.R:error
        curves: {bias: all.R:bias}
        lower_bound: all.R:least
        """,
    )
    result = project.run()
    assert result.failures.empty
    sd = 2 / np.linalg.norm(np.arange(1, 21) / 20)
    risks = result.risks.set_index("estimator")
    for row, shrinkage in zip(risks.loc["shrunk"].itertuples(), (1, 2), strict=True):
        assert row.risk == pytest.approx(6 / shrinkage - 6, abs=4 * row.se)
        assert row.se == pytest.approx(sd / shrinkage / 10, rel=0.3)
        assert (row.truth, row.lower_bound) == (6, -5)
    assert risks.risk["bias"].tolist() == [0, -3]


def test_r_and_python_agree_on_the_same_data(project):
    project.write("t.R", "student <- function(data, ...) t.test(data, ...)")
    project.define(
        """
        def student(data):
            from scipy import stats
            test = stats.ttest_1samp(data, 0.5)
            return dict(zip(("low", "high"), test.confidence_interval()), pvalue=test.pvalue)
        """
    )
    changes = {
        "n": [8],
        "replicates": 30,
        "estimators": {"python": "mine.py:student", "r": {"use": "t.R:student", "mu": 0.5}},
    }
    project.edit("study.yaml", "rate: 1/n\n", "")
    for loss in ("measures.interval_length", "measures.rejection_rate"):
        result = project.run(set=changes | {"loss": loss})
        assert losses_of(result, "r") == pytest.approx(losses_of(result, "python"))
        assert len(set(losses_of(result, "r"))) > 1


DRAWS = """
first <- function(data) data[1]
fresh <- function(data) rnorm(1, 1, 2)
greedy <- function(data) { set.seed(1, kind = "Wichmann-Hill"); runif(100); 0 }
"""


@pytest.mark.slow
@pytest.mark.checked
def test_the_numbers_are_the_same_on_one_worker_and_on_two(project):
    in_r(project, DRAWS, fresh="methods.R:fresh")
    one, two = project.run("one"), project.run("two", jobs=2)
    assert not one.records.faults
    assert not two.records.faults
    assert losses_of(one, "mean") == losses_of(two, "mean")
    assert losses_of(one, "fresh") == losses_of(two, "fresh")


def test_each_replicate_and_each_stage_has_draws_of_its_own(project):
    in_r(project, DRAWS, first="methods.R:first", fresh="methods.R:fresh")
    changes = {"replicates": 1000, "loss": "measures.bias"}
    result = project.run(set=changes)
    data, own = (np.array(losses_of(result, name)) / 2 for name in ("first", "fresh"))
    assert len({*data, *own}) == 2000
    assert min(stats.kstest(each, "norm").pvalue for each in (data, own)) > 0.001
    for a, b in ((data, own), (data[1:], data[:-1]), (data[1:], own[:-1])):
        assert abs(np.corrcoef(a, b)[0, 1]) < 4 / 1000**0.5
    project.edit("study.yaml", "estimators:", "estimators:\n  greedy: methods.R:greedy")
    again = project.run("again", set=changes | {"replicates": 20})
    assert losses_of(again, "fresh") == losses_of(result, "fresh")[:20]
    other = project.run("other", set=changes | {"replicates": 20, "seed": 5})
    assert not set(losses_of(other, "first")) & set(losses_of(result, "first"))


@pytest.mark.parametrize(("parameters", "distinct"), [("", 1), ("fixed_rng", 1), ("rng", 20)])
def test_a_theta_that_names_rng_is_a_prior(project, parameters, distinct):
    code = f"truth <- function({parameters}) runif(1)\nzero <- function(data) 0"
    in_r(project, code, zero="methods.R:zero")
    assert len(set(losses_of(project.run(), "zero"))) == distinct


@pytest.mark.slow
@pytest.mark.checked
def test_a_seed_left_in_a_model_is_found(project, capsys):
    in_r(project, "observe <- function(theta, n) { set.seed(1); rnorm(n) }")
    assert project.cli() == 1
    assert re.search("UNSOUND.*methods.R:observe", capsys.readouterr().out)


FAILING = """
picky <- function(data) {
  if (data[2] > 1) warning("a large second")
  try(stop("this one is caught"), silent = TRUE)
  limit <- 1
  checked(data, limit)
}
checked <- function(x, limit) {
  if (x[1] > limit) solve(matrix(0))
  mean(x)
}
entry <- function(data, index) data[index]
"""


def test_errors_and_warnings_count_as_pythons_do(project, capsys, monkeypatch):
    entries = {f"at{i}": f"{{use: methods.R:entry, index: {i}}}" for i in (1, 2)}
    in_r(project, FAILING, picky="methods.R:picky", **entries)
    project.edit("study.yaml", "squared_error", "measures.bias")
    assert project.cli() == 1
    printed, result = capsys.readouterr().out, simstudy.load(project.out)
    first, second = (np.array(losses_of(result, name)) > 0 for name in entries)
    assert result.risks.set_index("estimator").failures["picky"] == first.sum() > 0
    assert re.search(
        rf"\({second.sum()} times\):\s+\S+methods.R:11:\s+RWarning: a large second", printed
    )
    lines = r'methods.R", line 14, in picky\s+checked\(data, limit\)\s.*line 17, in checked\s'
    assert re.search(
        lines + r".*\s+RError: .*singular.*\s+R was in: solve > solve.default", printed
    )

    command = re.search(r"simstudy (replay .*)", printed)[1].split()
    frames = []
    monkeypatch.setattr("pdb.post_mortem", frames.append)
    assert main([*command, "--pdb"]) == 1
    assert re.search(lines, capsys.readouterr().err)
    [last] = frames
    while last.tb_next:
        last = last.tb_next
    assert eval("x[0] > limit == 1", {}, last.tb_frame.f_locals)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("NA", "NaN"),
        ("quit()", "called quit"),
        ("odd(data)", "nested too deeply|stack"),
        ("rlm(data)", 'could not find function "rlm"'),
        ('{ old <- options(warn = 2); on.exit(options(old)); as.numeric("a") }', "NAs introduced"),
    ],
)
def test_other_ways_to_fail(project, body, message):
    in_r(project, f"odd <- function(data) {body}", odd="methods.R:odd")
    result = project.run(set={"replicates": 2})
    assert result.risks.failures.tolist() == [0, 2]
    assert re.search(message, result.failures.message[0])


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("\nf <- function(x) {\n  x +* 2\n}", r"methods.R:11:6: unexpected '\*'"),
        ('\n\nx <- "\\d"\n1', r"methods.R:11\b.*escape"),
        ("\nlibrary(nosuchpackage)", r'(?s)methods.R", line 10.*no package called .nosuchpackage'),
        ('\nsource("gone.R")', r'(?s)methods.R", line 10.*there is no file .*gone.R'),
        (
            "rm(average); avrage <- mean",
            r"yaml:11: .* no function 'average'. Did you mean 'avrage'",
        ),
        ("average <- function(data, trim) 1", "methods.R:average needs 'trim'"),
        ("observe <- function(n, sigma) 1", "must begin with the parameter theta"),
    ],
)
def test_a_mistake_in_the_file_is_named_with_its_place(project, code, message):
    in_r(project, code)
    with pytest.raises(StudyError, match=message):
        project.run()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_files_as_people_save_them(project, encoding):
    in_r(project, odd="'my méthodes/fit.r:größe'")
    files = {
        "fit.r": 'rm(list = ls())\nsetwd(tempdir())\nsource("more.R")\n'
        "größe = function(data, k) if (missing(k)) nchar(word) # größe\n",
        "more.R": 'source("my méthodes/last.R", encoding = "UTF-8")',
        "last.R": 'word <- "é\n€"',
    }
    (project.folder / "my méthodes").mkdir()
    for name, text in files.items():
        (project.folder / "my méthodes" / name).write_text(text, encoding, newline="\r\n")
    before = os.getcwd()
    assert set(losses_of(project.run(), "odd")) == {(3 - 1) ** 2}
    assert os.getcwd() == before


def test_files_keep_their_names_apart_and_packages_find_their_methods(project):
    in_r(project, other="other.R:average")
    project.write(
        "other.R",
        """
        vcov.mine <- function(object, ...) matrix(4, dimnames = list("a", "a"))
        average <- function(data) {
          diff(confint(structure(list(coefficients = c(a = 0)), class = "mine"))[1, ])
        }
        """,
    )
    risks = project.run().risks.risk
    assert risks[0] < 1
    assert risks[1] == pytest.approx((4 * stats.norm.ppf(0.975) - 1) ** 2)


def test_a_study_inherits_nothing_from_the_one_before(project):
    code = "odd <- function(data) getOption('digits') + exists('interpSpline')"
    in_r(project, f"{code}\nlibrary(splines); options(digits = 3)", odd="methods.R:odd")
    assert losses_of(project.run(), "odd")[0] == (4 - 1) ** 2
    project.write("methods.R", METHODS + code)
    assert losses_of(project.run(), "odd")[0] == (7 - 1) ** 2


@pytest.mark.slow
@pytest.mark.skipif(not IS_POSIX, reason="needs signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_an_endless_loop(project, number):
    started = project.folder / "started"
    body = f'{{ file.create("{started.as_posix()}"); repeat try(sqrt(2)) }}'
    in_r(project, f"average <- function(data) {body}")
    with project.start("--jobs", "1") as process:
        try:
            wait_until(lambda: started.exists() or process.poll() is not None)
            process.send_signal(number)
            assert process.wait(60) == 130
        finally:
            process.kill()


def test_without_r_the_error_says_how_to_install_it(project):
    in_r(project)
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("R_", "LD_"))}
    command = [sys.executable, "-m", "simstudy", "plan", project.config]
    done = subprocess.run(command, env=environment | {"PATH": ""}, capture_output=True, text=True)
    assert done.returncode == 2
    assert re.search("need R, and none was found.*apt install r-base", done.stderr)


@pytest.mark.slow
def test_an_endless_loop_costs_only_its_replicate(project):
    in_r(project, DRAWS, first="methods.R:first")
    largest = max(draws := losses_of(project.run(set={"loss": "measures.bias"}), "first"))
    loop = f"stuck <- function(data) if (data[1] - 1 > {largest} - 1e-9) repeat {{}} else data[1]"
    project.write("stuck.R", loop)
    project.add_estimator("stuck: {use: stuck.R:stuck, override: {timeout: 2}}")
    result = project.run(set={"loss": "measures.bias"})
    expected = [np.nan if draw == largest else draw for draw in draws]
    np.testing.assert_equal(losses_of(result, "stuck"), expected)
    [failure] = result.failures.itertuples()
    assert failure.traceback == "Time-out in stuck.R:stuck: it took more than the timeout of 2 s"


@pytest.mark.slow
@pytest.mark.parametrize("jobs", ["1", "2"])
def test_what_r_prints_goes_to_the_log(project, jobs, capfd):
    code = 'average <- function(data) { print("one"); cat("twö\\n"); message("three"); 0 }'
    in_r(project, code)
    assert main(project.arguments("--jobs", jobs)) == 0
    assert '[1] "one"\ntwö\nthree\n' in (project.out / "output.log").read_text("utf-8")
    assert "three" not in "".join(capfd.readouterr())


@pytest.mark.slow
def test_the_example_has_the_constant_that_theory_gives(tmp_path):
    noise, config = stats.t(5), library.examples()["huber"]
    c = 1.345 * noise.ppf(0.75) / 0.6745
    constant = noise.expect(lambda e: min(e**2, c**2)) / (2 * noise.cdf(c) - 1) ** 2
    assert f"value: {constant:.3f}" in config.read_text()
    changes = {"n": [400], "replicates": 1000}
    result = simstudy.run(config, out=tmp_path, jobs=1, set=changes, report=False, progress=False)
    huber = result.risks.set_index("estimator").loc["Huber"]
    assert huber.risk == pytest.approx(constant / 400, abs=4 * huber.se)
    [gain] = result.comparisons.itertuples()
    assert gain.difference == pytest.approx((constant - 5 / 3) / 400, abs=4 * gain.difference_se)
    assert gain.difference < -4 * gain.difference_se


def test_a_python_estimator_changes_nothing_for_those_in_r(project, capsys):
    """Among R functions alone, a data frame never passes through pandas."""
    code = """
observe <- function(theta, n) data.frame(x = rnorm(n), day = as.Date("2020-01-01") + 1:n)
average <- function(data) mean(data$x) + inherits(data$day, "Date")
"""
    in_r(project, code)
    alone = losses_of(project.run(), "mean")
    project.define("def second(data):\n    return data.x.mean() + 1")
    project.add_estimator("python: mine.py:second")
    assert project.cli() == 0
    assert "Simulated 20 losses" in capsys.readouterr().out  # The stored ones passed their check.
    both = project.run("both")
    assert losses_of(both, "mean") == alone == pytest.approx(losses_of(both, "python"))
