"""Something that a result depends on changes. The next run must equal one in a fresh folder."""

import shutil

import pytest

from tests.faults.common import assert_as_fresh, edit, near, run, script, study, while_paused, write

pytestmark = pytest.mark.slow


def test_file_opened_by_the_estimator(tmp_path):
    """The user edits a text file that the estimator opens by itself."""
    code = "def fit(data): return data.mean() + np.loadtxt('shift.txt')"
    study(tmp_path, code, estimator="mine.py:fit")
    write(tmp_path, {"shift.txt": "0.25"})
    assert run(tmp_path).risk() == near(0.25)
    edit(tmp_path / "shift.txt", "0.25", "0.75")
    assert_as_fresh(tmp_path, near(0.75))


def test_file_behind_a_cached_loader(tmp_path):
    """The user edits a CSV file that a memoised function reads once."""
    code = """
        import functools, pandas as pd
        @functools.cache
        def load(): return pd.read_csv("shift.csv")
        def fit(data): return data.mean() + load().b[0]
    """
    study(tmp_path, code, estimator="mine.py:fit")
    write(tmp_path, {"shift.csv": "b\n0.25\n"})
    assert run(tmp_path).risk() == near(0.25)
    edit(tmp_path / "shift.csv", "0.25", "0.75")
    assert_as_fresh(tmp_path, near(0.75))


def test_environment_variable(tmp_path):
    """The user changes an environment variable that the estimator reads."""
    code = "def fit(data): return data.mean() + float(os.environ['SHIFT'])"
    study(tmp_path, code, estimator="mine.py:fit")
    assert run(tmp_path, env={"SHIFT": "0.25"}).risk() == near(0.25)
    assert_as_fresh(tmp_path, near(0.75), env={"SHIFT": "0.75"})


@pytest.mark.skipif(not shutil.which("sh"), reason="needs sh")
def test_external_program(tmp_path):
    """The user edits a shell script that the estimator starts."""
    code = """
        import subprocess
        def fit(data): return data.mean() + float(subprocess.check_output(["sh", "fit.sh"]))
    """
    study(tmp_path, code, estimator="mine.py:fit")
    write(tmp_path, {"fit.sh": "echo 0.25\n"})
    assert run(tmp_path).risk() == near(0.25)
    edit(tmp_path / "fit.sh", "0.25", "0.75")
    assert_as_fresh(tmp_path, near(0.75))


def test_upgraded_package_without_a_version_attribute(tmp_path):
    """The user upgrades an installed package that defines no __version__."""
    code = "import shifter\ndef fit(data): return data.mean() + shifter.shift()"
    study(tmp_path, code, estimator="mine.py:fit")
    site = tmp_path / "site-packages"
    metadata = "Metadata-Version: 2.1\nName: shifter\nVersion: 1.0\n"
    write(site, {"shifter/__init__.py": "def shift(): return 0.25"})
    about = {"METADATA": metadata, "top_level.txt": "shifter", "RECORD": "shifter/__init__.py,,"}
    write(site / "shifter-1.0.dist-info", about)
    assert run(tmp_path, path=site).risk() == near(0.25)
    edit(site / "shifter/__init__.py", "0.25", "0.75")
    edit(site / "shifter-1.0.dist-info/METADATA", "Version: 1.0", "Version: 2.0")
    (site / "shifter-1.0.dist-info").rename(site / "shifter-2.0.dist-info")
    assert_as_fresh(tmp_path, near(0.75), path=site)


def test_own_module_beside_an_installed_package(tmp_path):
    """The user edits their own module, in a PYTHONPATH folder that also holds a dist-info."""
    code = "import shifter\ndef fit(data): return data.mean() + shifter.shift()"
    study(tmp_path, code, estimator="mine.py:fit")
    write(tmp_path, {"lib/shifter.py": "def shift(): return 0.25"})
    write(tmp_path, {"lib/other-1.0.dist-info/METADATA": "Name: other\nVersion: 1.0\n"})
    assert run(tmp_path, path="lib").risk() == near(0.25)
    edit(tmp_path / "lib/shifter.py", "0.25", "0.75")
    assert_as_fresh(tmp_path, near(0.75), path="lib")


def test_submodule_imported_by_name(tmp_path):
    """The user edits a submodule that the estimator loads with importlib."""
    code = """
        import importlib, methods
        def fit(data, which="a"):
            return data.mean() + importlib.import_module("methods." + which).shift()
    """
    study(tmp_path, code, estimator="mine.py:fit")
    write(tmp_path, {"methods/__init__.py": "", "methods/a.py": "def shift(): return 0.25"})
    assert run(tmp_path).risk() == near(0.25)
    edit(tmp_path / "methods/a.py", "0.25", "0.75")
    assert_as_fresh(tmp_path, near(0.75))


def test_function_named_only_in_a_model_formula(tmp_path):
    """The user edits a function that appears only inside a patsy formula."""
    pytest.importorskip("patsy")
    code = """
        import patsy
        def shift(x): return x + 0.25
        def fit(data): return np.asarray(patsy.dmatrix("shift(y) - 1", {"y": data})).mean()
    """
    study(tmp_path, code, estimator="mine.py:fit")
    assert run(tmp_path).risk() == near(0.25)
    edit(tmp_path / "mine.py", "0.25", "0.75")
    assert_as_fresh(tmp_path, near(0.75))


def test_numba_signature(tmp_path):
    """The user corrects the return type in a numba signature."""
    code = """
        import numba
        @numba.njit("int64(float64)")
        def same(x): return x
        def fit(data): return same(data.mean())
    """
    study(tmp_path, code, estimator="mine.py:fit")
    assert run(tmp_path).risk() == near(-0.5, 0.18)
    edit(tmp_path / "mine.py", "int64(", "float64(")
    assert_as_fresh(tmp_path, near(0))


def test_numba_cache_cleared(tmp_path):
    """The user edits a callee of a cached numba function, runs, and then clears numba's cache."""
    code = """
        import numba
        from shifter import shift
        @numba.njit(cache=True)
        def shifted(x): return x + shift()
        def fit(data): return shifted(data.mean())
    """
    study(tmp_path, code, estimator="mine.py:fit")
    write(tmp_path, {"shifter.py": "import numba\n@numba.njit\ndef shift(): return 0.25"})
    env = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert run(tmp_path, env=env).risk() == near(0.25)
    edit(tmp_path / "shifter.py", "0.25", "0.75")
    run(tmp_path, env=env)
    shutil.rmtree(tmp_path / "cache", ignore_errors=True)
    assert_as_fresh(tmp_path, near(0.75), env=env)


def test_library_setting_at_the_top_of_the_file(tmp_path):
    """The user edits a top-level line that sets a library's global option."""
    code = """
        import decimal
        decimal.getcontext().rounding = decimal.ROUND_FLOOR
        def fit(data): return float(decimal.Decimal(data.mean()).to_integral_value())
    """
    study(tmp_path, code, estimator="mine.py:fit")
    assert run(tmp_path).risk() == near(-0.5, 0.18)
    edit(tmp_path / "mine.py", "ROUND_FLOOR", "ROUND_CEILING")
    assert_as_fresh(tmp_path, near(0.5, 0.18))


def test_notebook_memoised_function_cleared(tmp_path):
    """In a notebook the user changes a constant, runs, then clears a memoised function and runs."""
    cells = """
        import contextlib, functools
        SHIFT = 0.25
        @functools.cache
        def shift(): return SHIFT
        def fit(data): return data.mean() + shift()
        go(estimator=fit)
        SHIFT = 0.75
        with contextlib.suppress(SystemExit): go(estimator=fit)
        shift.cache_clear()
        go(estimator=fit)
    """
    assert script(tmp_path, cells).risk() == near(0.75)


def test_notebook_numba_function_recompiled(tmp_path):
    """In a notebook the user changes a constant, runs, recompiles a numba function and runs."""
    cells = """
        import contextlib, numba
        SHIFT = 0.25
        @numba.njit
        def shift(): return SHIFT
        def fit(data): return data.mean() + shift()
        go(estimator=fit)
        SHIFT = 0.75
        with contextlib.suppress(SystemExit): go(estimator=fit)
        shift.recompile()
        go(estimator=fit)
    """
    assert script(tmp_path, cells).risk() == near(0.75)


def test_module_on_sys_path_edited_in_mid_run(tmp_path):
    """The user edits a module found through sys.path just after a run starts, then undoes it."""
    code = """
        import sys
        sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
        import shifter
        pause()
        def fit(data): return data.mean() + shifter.shift()
    """
    study(tmp_path, code, estimator="mine.py:fit")
    write(tmp_path, {"lib/shifter.py": "def shift(): return 0.25"})
    module = tmp_path / "lib/shifter.py"
    run(tmp_path, jobs=2, meanwhile=while_paused(tmp_path, lambda: edit(module, "0.25", "0.75")))
    edit(module, "0.75", "0.25")
    assert_as_fresh(tmp_path, near(0.25))


def test_top_level_data_file_rewritten_in_mid_run(tmp_path):
    """The user rewrites a file read at import just after a run starts, then restores it."""
    code = """
        SHIFT = float(np.loadtxt("shift.txt"))
        pause()
        def fit(data): return data.mean() + SHIFT
    """
    study(tmp_path, code, estimator="mine.py:fit")
    write(tmp_path, {"shift.txt": "0.25"})
    file = tmp_path / "shift.txt"
    run(tmp_path, jobs=2, meanwhile=while_paused(tmp_path, lambda: edit(file, "0.25", "0.75")))
    edit(file, "0.75", "0.25")
    assert_as_fresh(tmp_path, near(0.25))
