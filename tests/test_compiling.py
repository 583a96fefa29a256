"""Compiled loops work whether or not numba has somewhere to keep them."""

from pathlib import Path

import pytest
from numba.core.caching import _CacheLocator

import simstudy
from simstudy._numerics.compiling import cached_njit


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


def test_no_other_module_asks_numba_for_a_cache():
    files = Path(simstudy.__file__).parent.rglob("*.py")
    assert [f.name for f in files if "cache=True" in f.read_text("utf-8")] == ["compiling.py"]
