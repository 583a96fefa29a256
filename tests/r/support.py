"""What the tests of R functions share."""

import os
import shutil
from importlib.util import find_spec

import pytest

# `make test` sets the variable under `.ci/run`, so that a missing R fails these tests there.
HAS_R = "SIMSTUDY_TESTS_NEED_PROGRAMS" in os.environ or bool(
    find_spec("rpy2") and shutil.which("R")
)
needs_r = pytest.mark.skipif(not HAS_R, reason="needs R and rpy2")

METHODS = """
truth <- function(mu) mu

observe <- function(theta, n, sigma = 1) rnorm(n, theta, sigma)

average <- function(data) {
  mean(data)
}
"""


def in_r(project, code="", **estimators):
    """Have R make the project's data and estimates. The estimators' names are those in `code`."""
    project.write("methods.R", METHODS + code)
    for old, new in (("truth", "truth"), ("observe", "observe"), ("mean", "average")):
        project.edit("study.yaml", f"mine.py:{old}", f"methods.R:{new}")
    project.edit("study.yaml", "replicates: 200", "replicates: 20")
    project.edit("study.yaml", "[16, 64, 256]", "[16]")
    project.edit("study.yaml", "rate: 1/n\n", "")
    for label, use in estimators.items():
        project.add_estimator(f"{label}: {use}")
