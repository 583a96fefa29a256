"""Importing users' modules from the snapshot, in the parent and in every worker.

That keeps an edit in mid-run away from the workers, serves workers that lack the files, and
bypasses Python's cached modules and bytecode.
"""

from __future__ import annotations

import importlib.abc
import linecache
import random
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from simstudy._core.declare import forget_module
from simstudy._core.study import digest
from simstudy._usercode.locality import is_local, is_local_module
from simstudy._usercode.sources import SourceFile, Sources
from simstudy._usercode.watch import WATCH


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self) -> None:
        self.sources: Sources = {}
        self.displaced: dict[str, ModuleType] = {}
        self.folders: list[str] = []  # That were added to `sys.path`.

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if (source := self.sources.get(name) or self._unforeseen(name, path)) is None:
            return None
        spec = ModuleSpec(name, self, origin=source.path, is_package=source.is_package)
        spec.has_location = True
        if source.is_package:
            here = Path(source.path)
            spec.submodule_search_locations = [str(here.parent if here.suffix == ".py" else here)]
        return spec

    def _unforeseen(self, name: str, path: Any) -> SourceFile | None:
        """A local module may be imported by a computed name, or after a change to `sys.path`."""
        package = name.partition(".")[0]
        if package in sys.stdlib_module_names or (path and not is_local_module(package)):
            return None
        spec = PathFinder.find_spec(name, path)
        if not (spec and spec.origin and is_local(spec.origin)):
            return None
        WATCH.note_module(spec.origin)
        return self.sources.setdefault(name, SourceFile.read(Path(spec.origin)))

    def exec_module(self, module: ModuleType) -> None:
        source = self.sources[module.__name__]
        lines = source.text.splitlines(keepends=True)
        linecache.cache[source.path] = (len(source.text), None, lines, source.path)
        with same_draws_everywhere(module.__name__), self._own_numba_cache(source):
            exec(compile(source.text, source.path, "exec", dont_inherit=True), vars(module))

    @contextmanager
    def _own_numba_cache(self, source: SourceFile) -> Iterator[None]:
        """numba would serve old code after an edit to a callee in another file."""
        if not ("numba" in source.text and re.search(r"\bcache\s*=", source.text)):
            yield
            return
        from numba import config

        usual, texts = config.CACHE_DIR, sorted(each.text for each in self.sources.values())
        config.CACHE_DIR = str(
            Path(usual or Path(source.path).with_name("__pycache__"), digest(texts))
        )
        try:
            yield
        finally:
            config.CACHE_DIR = usual


@contextmanager
def keeping_global_generators() -> Iterator[None]:
    """Leave `np.random` and `random` as they were, for the sake of a notebook that uses them."""
    import numpy as np

    bits = np.random.mtrand.get_bit_generator()
    numpy_state, python_state = np.random.get_state(legacy=False), random.getstate()
    try:
        yield
    finally:
        np.random.mtrand.set_bit_generator(bits)
        np.random.set_state(numpy_state)
        random.setstate(python_state)


@contextmanager
def same_draws_everywhere(name: str) -> Iterator[None]:
    """What a module draws from `np.random` on import must be the same in every process."""
    import numpy as np

    with keeping_global_generators():
        np.random.mtrand.set_bit_generator(np.random.MT19937(list(name.encode())))
        random.seed(name)
        yield


_importer = _Importer()


def activate(sources: Sources) -> None:
    """Serve imports from `sources`, in place of any other version of the same modules."""
    if any(_importer.sources.get(name, new) != new for name, new in sources.items()):
        deactivate()
    for name in sources.keys() - _importer.sources.keys():
        if name in sys.modules:
            _importer.displaced[name] = sys.modules.pop(name)
    _importer.sources.update(sources)
    for name, source in sources.items():  # For processes that the user's code starts.
        folder = str(Path(source.path).parents[source.path.endswith("__init__.py")])
        if "." not in name and folder not in sys.path:
            sys.path.append(folder)
            _importer.folders.append(folder)
    if _importer not in sys.meta_path:
        sys.meta_path.insert(0, _importer)


def imported_sources() -> Sources:
    return dict(_importer.sources)


def deactivate() -> None:
    """Unload the snapshot, and give a notebook back the modules that it had imported itself."""
    for name in _importer.sources:
        sys.modules.pop(name, None)
        forget_module(name)
    sys.modules.update(_importer.displaced)
    _importer.sources.clear()
    _importer.displaced.clear()
    while _importer.folders:
        with suppress(ValueError):
            sys.path.remove(_importer.folders.pop())
    if _importer in sys.meta_path:
        sys.meta_path.remove(_importer)
