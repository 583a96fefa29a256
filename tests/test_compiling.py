"""Compiled loops work whether or not numba has somewhere to keep them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from numba.core.caching import _CacheLocator

import simstudy
from simstudy._numerics.compiling import cached_njit

pytestmark = pytest.mark.slow


def ratio(a, b):
    return a / b


@pytest.mark.parametrize("writable", [True, False])
def test_a_loop_keeps_its_options_and_is_cached_where_it_can_be(monkeypatch, writable):
    def refuse(self):
        raise PermissionError

    if not writable:
        monkeypatch.setattr(_CacheLocator, "ensure_cache_path", refuse)
    loop = cached_njit(error_model="numpy")(ratio)
    assert loop(1.0, 0.0) == float("inf")
    assert (loop.stats.cache_path is not None) == writable


def test_no_module_asks_numba_for_its_own_cache():
    files = Path(simstudy.__file__).parent.rglob("*.py")
    assert [f.name for f in files if "cache=True" in f.read_text("utf-8")] == []


FULL_DISK = """
from numba.core.caching import IndexDataCacheFile
def refuse(*arguments): raise OSError(28, "No space left on device")
IndexDataCacheFile._save_data = refuse
"""


@pytest.fixture
def call(tmp_path):
    """Return a function that calls a loop in a new process, and gives its value and cache hits."""
    head = "from simstudy._numerics.compiling import cached_njit\n"
    (tmp_path / "level.py").write_text("LEVEL = 1")
    (tmp_path / "inner.py").write_text(
        f"{head}from level import LEVEL\n@cached_njit()\ndef inner(): return LEVEL"
    )
    (tmp_path / "outer.py").write_text(
        f"{head}import inner\n@cached_njit()\ndef outer(): return 10 * inner.inner()"
    )

    def call(first=""):
        code = f"{first}\nfrom outer import outer\nprint(outer(), len(outer.stats.cache_hits))"
        paths = os.pathsep.join([str(tmp_path), str(Path(simstudy.__file__).parents[1])])
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": paths}
        output = subprocess.check_output([sys.executable, "-B", "-c", code], env=env)
        return tuple(map(int, output.split()))

    return call


def test_an_edit_two_files_away_is_seen_even_when_the_new_code_cannot_be_kept(call, tmp_path):
    assert [call(), call()] == [(10, 0), (10, 1)]
    (tmp_path / "level.py").write_text("LEVEL = 2")
    assert [call(FULL_DISK), call()] == [(20, 0), (20, 0)]


def test_a_damaged_cache_is_written_afresh(call, tmp_path):
    call()
    for file in (tmp_path / "cache").rglob("*.nb?"):
        file.write_bytes(b"")
    assert [call(), call()] == [(10, 0), (10, 1)]
