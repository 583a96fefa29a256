"""A small user's project, and ways to run it."""

import os
import signal
import subprocess
import sys
import textwrap
import time
from collections import Counter
from pathlib import Path

import simstudy
from simstudy._cli.main import main

COMMAND = [sys.executable, "-m", "simstudy"]

FUNCTIONS = """
import numpy as np

def truth(mu):
    return mu

def observe(theta, rng, n, sigma=1.0):
    return theta + sigma * rng.standard_normal(n)

def mean(data):
    return data.mean()

def median(data):
    return np.median(data)

def shrunk(data, factor):
    return factor * data.mean()
"""

CONFIG = """\
title: A normal mean
replicates: 200
variables:
  mu: 1
  sigma: 2
grid:
  n: [16, 64, 256]
theta: mine.py:truth
model: mine.py:observe
estimators:
  mean: mine.py:mean
loss: squared_error
rate: 1/n
"""


class Project:
    def __init__(self, folder: Path):
        self.folder, self.config, self.out = folder, folder / "study.yaml", folder / "out"
        self.write("mine.py", FUNCTIONS)
        self.write("study.yaml", CONFIG)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(exist_ok=True, parents=True)
        (self.folder / name).write_text(textwrap.dedent(text), encoding="utf-8")

    def edit(self, name, old, new):
        text = (self.folder / name).read_text(encoding="utf-8")
        assert old in text
        self.write(name, text.replace(old, new))

    def define(self, code):
        self.write("mine.py", (self.folder / "mine.py").read_text() + textwrap.dedent(code))

    def add_estimator(self, line):
        self.edit("study.yaml", "loss:", f"  {line}\nloss:")

    def run(self, out="out", **options):
        options = {"jobs": 1, "report": False, "progress": False} | options
        return simstudy.run(self.config, out=self.folder / out, **options)

    def arguments(self, *more):
        return ["run", str(self.config), "--out", str(self.out), "--no-report", *more]

    def cli(self, *more):
        return main(self.arguments("--jobs", "1", *more))

    def start(self, *more, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        if IS_POSIX:  # A test run in the background would pass on that it ignores Ctrl-C.
            options.setdefault("preexec_fn", lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        return subprocess.Popen([*COMMAND, *self.arguments(*more)], **pipes, **options)


_OPTIONS = ("jobs", "shortcuts", "exact", "out", "set", "retry_failed", "report")


def run_dict(**config):
    """Run a dict config, whose keys default to those of a normal mean."""
    options = {key: config.pop(key) for key in _OPTIONS if key in config}
    defaults = {
        "replicates": 200,
        "grid": {"n": [16, 64, 256]},
        "theta": lambda: 1.0,
        "model": lambda theta, rng, n: theta + rng.standard_normal(n),
        "estimators": {"mean": lambda data: data.mean()},
        "loss": "squared_error",
    }
    if "losses" in config:
        del defaults["loss"]
    options = {"jobs": 1, "progress": False, "report": False} | options
    return simstudy.run(defaults | config, **options)


class Calls(Counter):
    """Counts calls in this process. Its count is no part of a function's fingerprint."""

    def __reduce__(self):
        return Calls, ()

    def __call__(self, name, count=1):
        self[name] += count


def losses_of(result, estimator=None, **at):
    return result.losses(estimator, **at)["value"].tolist()


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


IS_POSIX = os.name == "posix"
