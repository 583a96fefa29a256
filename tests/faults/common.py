"""Write a small study into a folder, run it as a user would, and read what it wrote."""

import csv
import os
import re
import subprocess
import sys
import tempfile
import textwrap
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest
import yaml

import simstudy

approx = pytest.approx

# The top of every mine.py and script. By default a study reports the bias of the mean of 20 draws
# from N(1, 1) over 200 replicates: each loss has sd 0.224, and the risk has standard error 0.016.
BASE = """\
import os, time
import numpy as np

def truth(): return 1.0
def observe(theta, rng, n): return rng.normal(theta, 1, n)
def average(data): return data.mean()

def tick():
    "Count a call, for `calls`."
    with open("calls.log", "a") as log: log.write(".")

def pause():
    "Hold the run until the test has acted, for `while_paused`."
    open("paused", "w").close()
    while not os.path.exists("resumed"): time.sleep(0.01)
"""

# `go` is `simstudy.run` on the default study. It ends the script as the command would end.
SCRIPT = """
import sys, simstudy

def go(out=sys.argv[1], jobs=int(sys.argv[2]), estimator=average, loss="measures.bias", **keys):
    config = dict(replicates=200, variables={"n": 20}, theta=truth, model=observe,
                  estimators={"e": estimator}, losses={"l": loss})
    try:
        result = simstudy.run(config | keys, out=out, jobs=jobs, report=False, progress=False)
    except simstudy.StudyError as error:
        sys.exit(str(error))
    print(result)
    if not result.as_expected:
        sys.exit(1)
    return result
"""


@dataclass
class Done:
    """A finished command: its exit status, all that it printed, and the rows of risks.csv."""

    code: int
    output: str = field(repr=False)
    out: Path = field(repr=False)
    rows: list = field(repr=False)

    def names(self, *names):
        return has_word(self.output, names)

    def stopped(self, *names):
        """Whether the exit status is not 0 and the output names one of these."""
        return self.code != 0 and self.names(*names)

    def row(self, **where):
        found = [row for row in self.rows if all(row[k] == str(v) for k, v in where.items())]
        assert len(found) == 1, f"{len(found)} rows for {where}:\n{self.output}"
        return found[0]

    def risk(self, **where):
        """One risk of a run that succeeded."""
        assert self.code == 0, self.output
        return float(self.row(**where)["risk"])

    def losses(self, *which):
        """The loss in each replicate of a run that succeeded."""
        assert self.code == 0, self.output
        return simstudy.load(self.out).losses(*which).value.tolist()


def has_word(text, words):
    return any(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text) for word in words)


def unless_refused(action, *names):
    """Return what `action` gives, or None if it raises a StudyError that names one of these."""
    try:
        return action()
    except simstudy.StudyError as error:
        if not has_word(str(error), names):
            raise


def near(value, within=0.08):
    """The default allows five standard errors of the default study."""
    return approx(value, abs=within)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text), encoding="utf-8")


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def study(folder, code="", estimator="mine.py:average", loss="measures.bias", **keys):
    """Write mine.py and study.yaml. The labels e and l keep function names out of the tables."""
    config = {"replicates": 200, "variables": {"n": 20}, "theta": "mine.py:truth"}
    config |= {"model": "mine.py:observe", "estimators": {"e": estimator}, "losses": {"l": loss}}
    text = yaml.safe_dump(config | keys, sort_keys=False, allow_unicode=True)
    write(folder, {"mine.py": BASE + textwrap.dedent(code), "study.yaml": text})


def python(folder, *arguments, out="out", env=None, path=None, meanwhile=None):
    """Run Python in `folder`. `path` goes first on PYTHONPATH; `meanwhile` gets the process."""
    env = {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONHASHSEED": "random"} | (env or {})
    if path:
        entries = [str(folder / path), os.environ.get("PYTHONPATH")]
        env["PYTHONPATH"] = os.pathsep.join(filter(None, entries))
    with tempfile.TemporaryFile(dir=folder) as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        line = [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(line, cwd=folder, env=os.environ | env, **streams)
        try:
            if meanwhile:
                meanwhile(process)
            code = process.wait(timeout=120)
        finally:
            process.kill()
            process.wait()
        log.seek(0)
        # The folder bears the test's name, which must not count as naming a culprit.
        output = log.read().decode(errors="replace").replace(str(folder), ".")
    return Done(code, output, folder / out, table(folder / out / "risks.csv"))


def command(folder, *arguments, **options):
    return python(folder, "-m", "simstudy", *arguments, **options)


def run(folder, *flags, out="out", jobs=1, report=False, **options):
    flags = (*flags, "--out", out, "--jobs", jobs, *([] if report else ["--no-report"]))
    return command(folder, "run", "study.yaml", *flags, out=out, **options)


def script(folder, code, out="out", jobs=1, **options):
    """Run code as a script, or as the cells of a notebook, with BASE and `go` defined."""
    write(folder, {"script.py": BASE + SCRIPT + textwrap.dedent(code)})
    return python(folder, "script.py", out, jobs, out=out, **options)


def table(path):
    if not path.exists():
        return []
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def calls(folder):
    """How often `tick` was called since this was last asked."""
    log = folder / "calls.log"
    count = log.stat().st_size if log.exists() else 0
    log.unlink(missing_ok=True)
    return count


def wait_for(condition, process):
    deadline = time.monotonic() + 60
    while not condition() and process.poll() is None:
        assert time.monotonic() < deadline, "the run never got there"
        time.sleep(0.02)


def while_paused(folder, action):
    """A `meanwhile` that acts when the study's code first calls `pause`."""

    def meanwhile(process):
        wait_for((folder / "paused").exists, process)
        action()
        (folder / "resumed").touch()

    return meanwhile


def survives(folder, text):
    """Whether some file under the folder, of any name, still holds this text."""
    return any(text.encode() in path.read_bytes() for path in folder.rglob("*") if path.is_file())


def assert_as_fresh(folder, expected, **options):
    """Running again must give what a fresh folder gives, and that must be the expected risk."""
    again, fresh = run(folder, **options), run(folder, out="fresh", **options)
    assert fresh.risk() == expected, f"even a fresh folder gives {fresh.risk()}"
    assert again.risk() == fresh.risk(), f"stale: {again.risk()}, but afresh {fresh.risk()}"


def assert_independent(done, mean=0.0, sd=20**-0.5):
    """The losses must all differ, and have the mean and the spread that theory gives."""
    losses = np.array(done.losses())
    distinct, error = len(set(losses)), sd / len(losses) ** 0.5
    assert distinct == len(losses), f"{distinct} distinct losses in {len(losses)} replicates"
    assert losses.mean() == near(mean, 5 * error), f"the mean is {losses.mean()}, not {mean}"
    assert losses.std() == near(sd, 5 * error), f"the sd is {losses.std()}, not {sd}"
