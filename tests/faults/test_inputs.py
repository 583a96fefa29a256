"""Every role and every way of reading is watched, and only what rests on a change is redone."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from tests.faults.common import (
    assert_as_fresh,
    calls,
    edit,
    near,
    run,
    study,
    table,
    while_paused,
    write,
)

pytestmark = pytest.mark.slow

RARELY = "def fit(data): return data.mean() + (40 * {} if 1.5 < data[0] < 1.6 else 0)"


def execute(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(statement)


@pytest.mark.parametrize("at_import", [False, True])
def test_database_read_in_a_rare_branch(tmp_path, at_import):
    opening = "sqlite3.connect('shift' + os.extsep + 'db')"
    code = "import sqlite3\n" + f"DB = {opening}\n" * at_import
    code += RARELY.format(
        f"{'DB' if at_import else opening}.execute('SELECT b FROM t').fetchone()[0]"
    )
    study(tmp_path, code, "mine.py:fit")
    execute(tmp_path / "shift.db", "CREATE TABLE t (b); INSERT INTO t VALUES (0.0)")
    assert run(tmp_path).risk() == near(0)
    execute(tmp_path / "shift.db", "UPDATE t SET b = 1.0")
    assert_as_fresh(tmp_path, near(1.5, 1.4))


@pytest.mark.parametrize(
    "reading",
    [
        "len(os.listdir('parts'))",
        "len(list(__import__('pathlib').Path('parts').glob('*')))",
        "os.path.exists('parts/b.csv')",
        "len(__import__('polars').read_csv('parts/' + '*').rows()[1:])",
    ],
)
def test_a_new_file_that_a_rare_branch_looks_for(tmp_path, reading):
    study(tmp_path, RARELY.format(reading), "mine.py:fit")
    write(tmp_path, {"parts/a.csv": "b\n1\n"})
    before = run(tmp_path).risk()
    write(tmp_path, {"parts/b.csv": "b\n1\n"})
    assert_as_fresh(tmp_path, near(before + 1.5, 1.4))


def test_each_role_is_watched_and_only_its_results_are_redone(tmp_path):
    code = """
        def from_file(name): return float(open(name + os.extsep + "txt").read())
        def shifted(): return 1 + float(os.environ["THETA"])
        def centre(data): return data.mean() + float(np.loadtxt("step.txt"))
        def user(data, centre): return centre
        def other(data): tick(); return data.mean()
        def target(theta): return theta - from_file("estimand")
        def line(): return from_file("curve")
    """
    keys = {"theta": "mine.py:shifted", "steps": {"centre": "mine.py:centre"}}
    keys |= {"estimators": {"e": "mine.py:user", "other": "mine.py:other"}}
    study(tmp_path, code, estimands={"a": "mine.py:target"}, curves={"c": "mine.py:line"}, **keys)
    write(tmp_path, dict.fromkeys(["step.txt", "estimand.txt", "curve.txt"], "0"))
    assert run(tmp_path, env={"THETA": "0"}).risk(estimator="e") == near(0)
    calls(tmp_path)
    write(tmp_path, {"step.txt": "1", "estimand.txt": "2", "curve.txt": "7"})
    done = run(tmp_path, env={"THETA": "0"})
    assert [done.risk(estimator=name) for name in ("e", "other", "c")] == near([3, 2, 7])
    assert calls(tmp_path) < 10
    assert done.names("step.txt")
    assert float(run(tmp_path, env={"THETA": "5"}).row(estimator="e")["truth"]) == 4


def test_going_back_to_an_earlier_file_and_editing_a_docstring_cost_nothing(tmp_path):
    code = 'def fit(data):\n    "Old."\n    tick()\n    return data.mean() + np.loadtxt("b.txt")'
    study(tmp_path, code, "mine.py:fit")
    for shift in (1, 2):
        write(tmp_path, {"b.txt": str(shift)})
        assert run(tmp_path).risk() == near(shift)
    write(tmp_path, {"b.txt": "1"})
    edit(tmp_path / "mine.py", "Old.", "New (and better than average).")
    calls(tmp_path)
    assert run(tmp_path).risk() == near(1)
    assert calls(tmp_path) < 10


def test_a_copied_project_reuses_its_results_and_watches_its_own_files(tmp_path):
    code = """
        HERE = os.path.dirname(__file__)
        def fit(data): tick(); return data.mean() + np.loadtxt(os.path.join(HERE, "b.txt"))
    """
    study(first := tmp_path / "first", code, "mine.py:fit")
    write(first, {"b.txt": "1"})
    run(first), calls(first)
    shutil.copytree(first, copy := tmp_path / "copy")
    write(copy, {"b.txt": "2"})
    assert run(copy).risk() == near(2)
    study(first, code.replace("HERE = os.path.dirname(__file__)", "HERE = '.'"), "mine.py:fit")
    run(first), calls(first)
    assert run(first.rename(moved := tmp_path / "moved")).risk() == near(1)
    assert calls(moved) < 10


def test_a_stored_failure_goes_once_its_package_is_installed(tmp_path):
    code = """
        def fit(data):
            if data[0] > 2: __import__("sol" + "ver")
            return data.mean()
    """
    study(tmp_path, code, "mine.py:fit")
    (site := tmp_path / "site-packages").mkdir()
    assert run(tmp_path, path=site).stopped("ModuleNotFoundError")
    write(site, {"solver.py": ""})
    assert run(tmp_path, path=site).risk() == near(0)


@pytest.mark.skipif(not shutil.which("sh"), reason="needs sh")
def test_files_that_the_study_writes_are_no_inputs(tmp_path):
    code = """
        import subprocess, tempfile
        def table():
            if not os.path.exists("cache.npy"):
                np.save(f"{os.getpid()}.npy", np.zeros(3))
                os.replace(f"{os.getpid()}.npy", "cache.npy")
            return np.load("cache.npy")
        def fit(data):
            tick()
            with tempfile.TemporaryDirectory() as folder:
                np.savetxt(folder + "/in.txt", data)
                subprocess.run(["sh", "-c", f"cp {folder}/in.txt out{os.getpid()}.txt"], check=True)
            return np.loadtxt(f"out{os.getpid()}.txt").mean() + table().sum()
    """
    study(tmp_path, code, "mine.py:fit", replicates=100)
    first = run(tmp_path, jobs=2).risk()
    calls(tmp_path)
    assert run(tmp_path).risk() == first == near(0, 0.12)
    assert calls(tmp_path) < 10


@pytest.mark.parametrize("is_there_before", [False, True])
@pytest.mark.parametrize("writer", ["worker", "someone else"])
def test_a_changed_file_may_be_reported_before_its_writer_is(tmp_path, writer, is_there_before):
    code = f"""
        def wait_for(name):
            while not os.path.exists(name): time.sleep(0.01)
        def is_first():
            try: os.mkdir("first")
            except FileExistsError: return False
            return True
        def fit(data):
            if is_first():
                wait_for("second")
                if {writer == "worker"}: np.save("cache.npy", np.zeros(3))
                else: pause()
                os.mkdir("saved")
                time.sleep(1.5)  # The other worker reports meanwhile.
            elif not os.path.exists("saved"):
                os.mkdir("second")
                wait_for("saved")
            return data.mean() + np.load("cache.npy").sum()
    """
    unwatched = ["first", "second", "saved", "paused", "resumed"]
    study(tmp_path, code, "mine.py:fit", unwatched=unwatched)
    if is_there_before:
        np.save(tmp_path / "cache.npy", np.ones(3))
    if writer == "worker":
        assert run(tmp_path, jobs=2).risk() == near(0)
    else:
        save = while_paused(tmp_path, lambda: np.save(tmp_path / "cache.npy", np.zeros(3)))
        assert run(tmp_path, jobs=2, meanwhile=save).stopped("cache.npy")


def test_an_unchanged_rerun_makes_a_handful_of_calls(tmp_path):
    keys = {"variables": {}, "grid": {"n": list(range(1, 41))}, "replicates": 20}
    study(tmp_path, "def fit(data): tick(); return data.mean()", "mine.py:fit", **keys)
    run(tmp_path), calls(tmp_path)
    assert run(tmp_path).names("Checks")
    assert 1 <= calls(tmp_path) <= 3


def test_an_unseen_change_at_one_grid_point_is_found_by_the_deeper_check(tmp_path):
    code = """
        def fit(data, n):
            return data.mean() + (os.stat("size" + os.extsep + "bin").st_size if n == 17 else 0)
    """
    study(tmp_path, code, "mine.py:fit", variables={}, grid={"n": list(range(10, 40))})
    write(tmp_path, {"size.bin": ""})
    run(tmp_path)
    write(tmp_path, {"size.bin": "12"})
    assert run(tmp_path).risk(n=17) == near(2)


def test_results_from_another_processor_are_kept_and_not_checked(tmp_path):
    code = "def fit(data): return data.mean() + len(dict(os.environ).get('OPENBLAS_CORETYPE', ''))"
    study(
        tmp_path, code, "mine.py:fit", loss="squared_error", variables={}, grid={"n": [5, 10, 20]}
    )
    first = run(tmp_path, env={"OPENBLAS_CORETYPE": "Haswell"})
    again = run(tmp_path, env={"OPENBLAS_CORETYPE": "Sandybridge"})
    assert table(again.out / "risks.csv") == first.rows
    assert again.names("processor")
