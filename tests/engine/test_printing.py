"""What functions print goes to the log, and a failed program's own words are shown."""

import ctypes
import os
import subprocess
import sys

import pytest

from simstudy._engine.dispatch import log
from tests.support import IS_POSIX, run_dict

pytestmark = pytest.mark.slow

FEW = {"grid": {"n": [4]}, "replicates": 3}


def chatty(data):
    print("by Python: θ")
    print("to stderr", file=sys.stderr)
    ctypes.CDLL(None).printf(b"by C, unflushed\n")
    os.system("echo by a program")
    return 0.0


@pytest.mark.skipif(not IS_POSIX, reason="calls the C library")
@pytest.mark.checked
@pytest.mark.parametrize("jobs", [1, 2])
def test_everything_printed_is_in_the_log_once_and_nowhere_else(tmp_path, capfd, jobs):
    result = run_dict(estimators={"chatty": chatty}, out=tmp_path, jobs=jobs, **FEW)
    print("ours")
    ctypes.CDLL(None).fflush(None)
    assert tuple(capfd.readouterr()) == ("ours\n", "")
    text = (tmp_path / "output.log").read_text("utf-8")
    for line in ("by Python: θ", "to stderr", "by C, unflushed", "by a program"):
        assert text.splitlines().count(line) == 3
    assert "--- chatty at n=4, replicate" in text
    assert "output.log" in repr(result)


def test_a_quiet_study_has_no_log(tmp_path):
    assert "output.log" not in repr(run_dict(out=tmp_path, **FEW))
    assert not (tmp_path / "output.log").exists()


def test_the_log_stays_small_and_keeps_earlier_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(log, "_MOST_PER_RUN", 1000)
    (tmp_path / "output.log").write_text("earlier\n")
    run_dict(estimators={"flood": lambda data: print("x" * 10**5) or 0.0}, out=tmp_path)
    text = (tmp_path / "output.log").read_text()
    assert text.startswith("earlier\n")
    assert text.endswith("is left out.\n")
    assert len(text) < 10**6  # Of 6e7 characters.


@pytest.mark.parametrize("captured", [True, False])
def test_a_failed_programs_error_text_is_shown(captured):
    def external(data):
        words = "import sys; sys.exit('no ' + 'convergence')"
        name = "".join(chr(97 + int(digit)) for digit in str(abs(data[0]))[2:8])
        subprocess.run(
            [sys.executable, "-S", "-c", words, name], check=True, capture_output=captured
        )

    result = run_dict(estimators={"external": external}, **FEW)
    [fault] = result.records.faults
    assert fault.count == 3
    assert ("status 1: no convergence" in fault.message) == captured
    assert "no convergence" in repr(result)


def test_a_workers_last_words_are_shown():
    def dying(data):
        os.write(2, b"out of workspace\n")
        os._exit(3)

    result = run_dict(estimators={"dying": dying}, jobs=2, grid={"n": [4]}, replicates=1)
    assert "out of workspace" in repr(result)


def test_a_debugger_is_seen_with_one_job(project):
    project.edit("mine.py", "return data.mean()", "breakpoint()\n    return data.mean()")
    options = "--jobs", "1", "--set", "n=16", "--set", "replicates=1"
    output, _ = project.start(*options, stdin=subprocess.PIPE).communicate("p data.size * 3\nc\n")
    assert "(Pdb) 48" in output
