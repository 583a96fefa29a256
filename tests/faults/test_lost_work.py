"""The user's files and stored results must survive, and what is stored must be reused.

A rerun may recompute a few replicates to check them, so "reused" means under a quarter redone.
"""

import contextlib
import ctypes.util
import json
import shutil
import struct
import sys
from pathlib import Path

import pytest

import simstudy
from tests.faults.common import (
    calls,
    command,
    near,
    python,
    run,
    study,
    survives,
    table,
    unless_refused,
    wait_for,
    write,
)

pytestmark = pytest.mark.slow


def test_out_folder_holds_the_users_own_files(tmp_path):
    """The user points --out at the folder of a paper, which has files with the report's names."""
    study(tmp_path, loss="squared_error", variables={}, grid={"n": [20, 40, 80]})
    names = ["risks.csv", "risks.tex", "rates.pdf", "report.html"]
    write(tmp_path / "paper", {name: f"my own {name}" for name in names})
    done = run(tmp_path, out="paper", report=True)
    assert [name for name in names if not survives(tmp_path, f"my own {name}")] == []
    assert done.code == 0 or done.stopped("paper", *names)


def test_table_edited_by_hand(tmp_path):
    """The user adds a caption to risks.tex, and reruns the unchanged study with --no-report."""
    study(tmp_path)
    assert run(tmp_path, report=True).code == 0
    with open(tmp_path / "out/risks.tex", "a") as file:
        file.write("% my own caption\n")
    done = run(tmp_path)
    assert survives(tmp_path, "% my own caption"), "the edited table was deleted"
    assert done.code == 0 or done.stopped("risks.tex")


def test_two_configs_with_the_same_file_name(tmp_path):
    """From one folder the user runs first/study.yaml and then second/study.yaml."""
    for name, value in (("first", 2.0), ("second", 3.0)):
        study(tmp_path / name, f"def fit(data): return {value}", "mine.py:fit", title=name)
    assert command(tmp_path, "run", "first/study.yaml", "--jobs", 1, "--no-report").code == 0
    done = command(tmp_path, "run", "second/study.yaml", "--jobs", 1, "--no-report")
    risks = {float(row["risk"]) for path in tmp_path.rglob("risks.csv") for row in table(path)}
    assert risks == ({1.0} if done.stopped("study.yaml", "runs/study", "--out") else {1.0, 2.0})


def test_prune_after_a_quick_partial_run(tmp_path):
    """After the full run the user tries one estimator on ten replicates, and then prunes."""
    code = "def costly(data): tick(); return data.mean()"
    study(tmp_path, code, estimators={"cheap": "mine.py:average", "e": "mine.py:costly"})
    first = run(tmp_path).risk(estimator="e")
    assert run(tmp_path, "--only", "cheap", "--set", "replicates=10").code == 0
    command(tmp_path, "prune", "out")
    calls(tmp_path)
    assert run(tmp_path).risk(estimator="e") == first == near(0)
    assert calls(tmp_path) < 50, "the config's own results were deleted without a question"


def test_reuse_with_a_c_library(tmp_path):
    """The user runs an unchanged study twice, whose estimator calls C through ctypes."""
    if not (libm := ctypes.util.find_library("m")):
        pytest.skip("needs the C maths library")
    code = f"""
        import ctypes
        LIBM = ctypes.CDLL({libm!r})
        LIBM.fabs.restype, LIBM.fabs.argtypes = ctypes.c_double, [ctypes.c_double]
        def fit(data): tick(); return data.mean() + LIBM.fabs(-0.25)
    """
    study(tmp_path, code, estimator="mine.py:fit")
    first = run(tmp_path).risk()
    calls(tmp_path)
    assert run(tmp_path).risk() == first == near(0.25)
    assert calls(tmp_path) < 50


def test_resume_with_a_c_library(tmp_path):
    """The user stops a run whose estimator calls C through ctypes, and starts it again."""
    if not (libm := ctypes.util.find_library("m")):
        pytest.skip("needs the C maths library")
    code = f"""
        import ctypes
        LIBM = ctypes.CDLL({libm!r})
        def fit(data): tick(); time.sleep(0.01); return data.mean() + LIBM.abs(-1)
    """
    study(tmp_path, code, "mine.py:fit", replicates=350)

    def stored():
        with contextlib.suppress(OSError, ValueError):
            return json.loads((tmp_path / "out/manifest.json").read_text()).get("losses_stored")

    def stop(process):
        wait_for(lambda: (stored() or 0) >= 100, process)
        process.terminate()

    run(tmp_path, meanwhile=stop)
    calls(tmp_path)
    assert run(tmp_path).risk() == near(1)
    assert calls(tmp_path) < 300, "at least 100 of the 350 were stored"


def test_reuse_with_a_numba_class(tmp_path):
    """The user runs an unchanged study twice, whose estimator uses a numba jitclass."""
    code = """
        import numba.experimental
        @numba.experimental.jitclass([("shift", numba.float64)])
        class Settings:
            def __init__(self): self.shift = 0.25
        def fit(data): tick(); return data.mean() + Settings().shift
    """
    study(tmp_path, code, estimator="mine.py:fit")
    first = run(tmp_path).risk()
    calls(tmp_path)
    assert run(tmp_path).risk() == first == near(0.25)
    assert calls(tmp_path) < 50


def test_reuse_with_a_dict_built_from_a_set(tmp_path):
    """The user runs an unchanged study twice, with a lookup table built from a set of words."""
    code = """
        SHIFTS = {name: len(name) / 4 for name in {"lasso", "ridge", "ols", "scad", "mcp", "enet"}}
        def fit(data): tick(); return data.mean() + SHIFTS["ols"]
    """
    study(tmp_path, code, estimator="mine.py:fit")
    first = run(tmp_path, env={"PYTHONHASHSEED": "1"}).risk()
    calls(tmp_path)
    done = run(tmp_path, env={"PYTHONHASHSEED": "2"})
    assert done.stopped("SHIFTS") or done.risk() == first == near(0.75)
    assert calls(tmp_path) < 50 or done.names("SHIFTS"), "all redone, with no word of the cause"


def test_reuse_with_a_start_time_at_the_top_of_the_file(tmp_path):
    """The user runs an unchanged study twice, whose file notes the time for a verbose message."""
    code = """
        STARTED = time.time()
        def fit(data, verbose=False):
            tick()
            if verbose: print(time.time() - STARTED)
            return data.mean()
    """
    study(tmp_path, code, estimator="mine.py:fit")
    first = run(tmp_path).risk()
    calls(tmp_path)
    done = run(tmp_path)
    assert done.stopped("STARTED") or done.risk() == first == near(0)
    assert calls(tmp_path) < 50 or done.names("STARTED"), "all redone, with no word of the cause"


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are lazy from Python 3.14")
def test_reuse_with_a_dataclass_after_a_comment(tmp_path):
    """The user adds a comment to a file whose estimator uses a dataclass."""
    code = """
        import dataclasses
        @dataclasses.dataclass
        class Settings:
            shift: float = 0.25
        def fit(data): tick(); return data.mean() + Settings().shift
    """
    study(tmp_path, code, estimator="mine.py:fit")
    first = run(tmp_path).risk()
    calls(tmp_path)
    study(tmp_path, code + "    # A comment.", estimator="mine.py:fit")
    assert run(tmp_path).risk() == first == near(0.25)
    assert calls(tmp_path) < 50


def test_comment_added_to_the_measures(tmp_path):
    """The user updates simstudy, and the only change is a comment in its measures."""
    shutil.copytree(Path(simstudy.__file__).parent, tmp_path / "lib/simstudy")
    study(tmp_path, "def fit(data): tick(); return data.mean()", "mine.py:fit", "squared_error")
    first = run(tmp_path, path="lib").risk()
    calls(tmp_path)
    with open(tmp_path / "lib/simstudy/measures.py", "a") as file:
        file.write("# A comment.\n")
    assert run(tmp_path, path="lib").risk() == first == near(0.05, 0.025)
    assert calls(tmp_path) < 50


def test_comment_added_to_another_family(tmp_path):
    """The user has a sequence study, and an update adds only a comment to the density family."""
    shutil.copytree(Path(simstudy.__file__).parent, tmp_path / "lib/simstudy")
    keys = {"theta": {"use": "sequence.constant", "value": 0}, "model": "sequence.gaussian"}
    study(tmp_path, "def fit(data): tick(); return data", "mine.py:fit", "squared_error", **keys)
    first = run(tmp_path, path="lib").risk()
    calls(tmp_path)
    with open(tmp_path / "lib/simstudy/density/__init__.py", "a") as file:
        file.write("# A comment.\n")
    assert run(tmp_path, path="lib").risk() == first == near(20, 2.3)
    assert calls(tmp_path) < 50


def test_save_over_a_store_left_in_mid_write(tmp_path):
    """The user saves a result with overwrite=True into a folder whose last writer was killed."""
    study(tmp_path)
    good = run(tmp_path)
    assert run(tmp_path, "--set", "seed=5", "--set", "replicates=20000", out="other").code == 0
    killed = """
        import os, sqlite3
        store = sqlite3.connect("other/results.sqlite", isolation_level=None)
        tables = store.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        store.executescript("PRAGMA cache_size = 1; BEGIN; CREATE TABLE t AS SELECT zeroblob(8e6);"
                            + "".join(f"DELETE FROM {name};" for (name,) in tables))
        os._exit(9)
    """
    write(tmp_path, {"killed.py": killed})
    assert python(tmp_path, "killed.py").code == 9
    simstudy.load(good.out).save(tmp_path / "other", overwrite=True)
    assert simstudy.load(tmp_path / "other").losses().value.tolist() == good.losses()


def test_load_of_a_store_with_a_flipped_bit(tmp_path):
    """The user loads a store in which one bit of a loss has changed on the disk."""
    study(tmp_path)
    losses = run(tmp_path).losses()
    store = tmp_path / "out/results.sqlite"
    content, stored = store.read_bytes(), struct.pack("<d", losses[10])
    if stored not in content:
        pytest.skip("the losses are not stored as plain doubles")
    store.write_bytes(content.replace(stored, struct.pack("<d", -losses[10])))
    loaded = unless_refused(lambda: simstudy.load(store.parent).losses(), "results.sqlite", "out")
    assert loaded is None or loaded.value[10] == losses[10]


def test_one_replicate_never_returns(tmp_path):
    """One estimator loops for ever on one data set, and the user sets a time limit."""
    code = """
        def sticking(data):
            while data[0] == float(open("first.txt").read()): time.sleep(0.1)
            return data.mean()
        def first(data): return data[0]
        def value(estimate, theta): return estimate
    """
    study(tmp_path, code, estimator="mine.py:first", loss="mine.py:value")
    write(tmp_path, {"first.txt": repr(run(tmp_path, out="peek").losses()[7])})
    study(tmp_path, code, estimators={"e": "mine.py:sticking", "ok": "mine.py:average"}, timeout=1)
    done = run(tmp_path, jobs=2)
    assert [done.row(estimator=name)["failures"] for name in ("e", "ok")] == ["1", "0"]
    assert done.stopped("sticking")
