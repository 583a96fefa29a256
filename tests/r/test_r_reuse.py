"""What the results of R functions are stored under."""

import pickle
import subprocess

import pytest

from simstudy import StudyError
from simstudy._engine.trust.guard import Guard
from simstudy._usercode.r.embedding import RError
from simstudy.config import open_study
from tests.r.support import in_r, needs_r
from tests.support import losses_of

pytestmark = [pytest.mark.slow, needs_r]


@pytest.fixture(autouse=True)
def only_the_keys_decide(monkeypatch, project):
    """The check before reuse would hide a key that misses a change."""
    monkeypatch.setattr(Guard, "_check_old", lambda self: None)
    monkeypatch.chdir(project.folder)


def estimate(project):
    return 1 + losses_of(project.run(set={"loss": "measures.bias"}), "odd")[0]


@pytest.mark.parametrize(
    ("code", "edited"),
    [
        ("odd <- function(data) 111", "methods.R"),
        ("odd <- function(data, k = helper()) k\nhelper <- function() 111", "methods.R"),
        ("k <- 111\nodd <- function(data) k", "methods.R"),
        ("odd <- function(data) 1 %o% 1\n`%o%` <- function(a, b) 111", "methods.R"),
        ("odd <- function(data) `a b`()\n`a b` <- function() 111", "methods.R"),
        ("odd <- function(data) sapply(1, 'helper')\nhelper <- function(x) 111", "methods.R"),
        ("odd <- function(data) sapply(1, paste0('h', 1))\nh1 <- function(x) 111", "methods.R"),
        ("odd <- function(data, way) sapply(1, way)\nhuber <- function(x) 111", "methods.R"),
        (
            "odd <- function(data) coef(structure(1, class = 'a'))\ncoef.a <- function(x) 111",
            "methods.R",
        ),
        (
            "odd <- function(data) { f(data) <- 1; data }\n`f<-` <- function(x, value) 111",
            "methods.R",
        ),
        ("source('more.R')\nodd <- function(data) more()", "more.R"),
        ("base::source('more.R', TRUE)\nodd <- function(data) more()", "more.R"),
        ("odd <- function(data) { source(paste0('more', '.R')); more() }", "more.R"),
        ("k <- scan(paste0('k', '.txt'), quiet = TRUE)\nodd <- function(data) k", "k.txt"),
        ("odd <- function(data) read.table(paste0('k', '.txt'))[[1]]", "k.txt"),
    ],
)
def test_an_edit_is_followed(project, code, edited):
    in_r(project, code, odd="methods.R:odd")
    project.edit("study.yaml", "mu: 1", "mu: 1\n  way: huber")
    project.write("more.R", "more <- function() 111")
    project.write("k.txt", "111\n")
    assert estimate(project) == 111
    project.edit(edited, "111", "2222")
    assert estimate(project) == 2222


def test_a_variable_of_the_environment_is_followed(project, monkeypatch):
    in_r(project, "odd <- function(data) as.numeric(Sys.getenv('SHIFT'))", odd="methods.R:odd")
    for value in (3, 4):
        monkeypatch.setenv("SHIFT", str(value))
        assert estimate(project) == value


def test_the_last_digit_of_a_number_counts(project):
    in_r(project, "odd <- function(data) 2^52 * (1.0000000000000002 - 1)", odd="methods.R:odd")
    assert estimate(project) == 1
    project.edit("methods.R", "0002", "0004")
    assert estimate(project) == 2


def test_an_option_that_another_file_sets_counts(project):
    in_r(project, "odd <- function(data) model.matrix(~ gl(2, 1))[1, 2]", odd="methods.R:odd")
    assert estimate(project) == 0
    project.write("b.R", "options(contrasts = rep('contr.sum', 2))\nb <- function(data) 0")
    project.add_estimator("b: b.R:b")
    assert estimate(project) == 1


def test_comments_layout_and_other_functions_cost_nothing(project, capsys):
    in_r(project, "source('more.R')")
    project.write("more.R", "more <- function() 1")
    project.run()
    project.edit("methods.R", "  mean(data)", "  # The usual one.\n  mean( data )")
    project.edit("more.R", "1", "2  # Nothing calls it.\nmiddle <- function(data) median(data)")
    project.add_estimator("median: methods.R:middle")
    assert project.cli() == 0
    assert "Simulated 20 losses" in capsys.readouterr().out


def install(project, name, version, code, more=""):
    fields = f"Package: {name}\nVersion: {version}\nRepository: CRAN\n{more}"
    project.write(f"{name}/DESCRIPTION", fields)
    project.write(f"{name}/NAMESPACE", "exportPattern('.')\n")
    project.write(f"{name}/R/code.R", code)
    options = ["--no-test-load", "--no-docs", "--no-byte-compile", "--library=.library"]
    subprocess.run(["R", "CMD", "INSTALL", *options, name], check=True, capture_output=True)


def test_a_new_version_of_a_package_that_another_needs_is_followed(project, monkeypatch):
    (project.folder / ".library").mkdir()
    monkeypatch.setenv("R_LIBS", str(project.folder / ".library"))
    # Its results stay the same, so that only its version can tell.
    in_r(project, "odd <- function(data) outer::shift()", odd="methods.R:odd")
    install(project, "inner", "1.0", "k <- function() 1")
    install(project, "outer", "1.0", "shift <- function() inner::k()", "Imports: inner\n")
    assert "Simulated 40 losses" in project.start("--jobs", "1").communicate()[0]
    install(project, "inner", "1.1", "k <- function() 1")
    assert "Simulated 20 losses" in project.start("--jobs", "1").communicate()[0]


def test_a_saved_workspace_lends_no_variable(project):
    subprocess.run(["Rscript", "-e", "k <- 5; save.image()"], check=True)
    in_r(project, "average <- function(data) k")
    assert "object 'k' not found" in project.start("--jobs", "1").communicate()[0]


def test_a_worker_with_another_version_refuses_the_function(project):
    in_r(project, "average <- function(data) MASS::huber(data)$mu")
    with open_study(project.config) as study:
        [function] = [each for each in study.functions if each.name == "methods.R:average"]
        function.target.dependencies.versions["MASS"] = "0.1"
        with pytest.raises(RError, match=r"the study has MASS 0.1, but this process has 7"):
            pickle.loads(pickle.dumps(function))


def test_a_package_that_was_replaced_after_it_was_loaded_stops_the_run(project):
    (project.folder / ".library").mkdir()
    code = ".libPaths('.library')\nodd <- function(data) replaced::k()"
    in_r(project, code, odd="methods.R:odd")
    install(project, "replaced", "1.0", "k <- function() 3")
    assert estimate(project) == 3
    install(project, "replaced", "1.1", "k <- function() 4")
    with pytest.raises(StudyError, match=r"replaced.*Restart Python"):
        project.run()
