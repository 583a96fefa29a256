"""A snapshot of a user's Python files, from which the parent and every worker import.

Importing from the snapshot, not the disk, keeps an edit in mid-run away from the workers, serves
workers that lack the files, and bypasses Python's cached modules and bytecode.
"""

from __future__ import annotations

import ast
import hashlib
import importlib.abc
import importlib.util
import linecache
import random
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from simstudy._core.declare import forget_module


@dataclass(frozen=True)
class SourceFile:
    path: str
    text: str
    is_package: bool = False


Sources = dict[str, SourceFile]


@cache
def _library_folders() -> tuple[str, ...]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    folders.append(str(Path(__file__).parents[1]))
    # Clusters often put installed libraries on PYTHONPATH. A project may hold such a file too.
    installed = (entry for entry in sys.path if any(Path(entry).glob("*.dist-info")))
    folders += [
        entry for entry in installed if not Path.cwd().is_relative_to(Path(entry).resolve())
    ]
    return tuple(str(Path(folder).resolve() / "_")[:-1] for folder in folders)


@cache
def is_local(path: str | None) -> bool:
    """Tell a file that the user may edit from one of Python, an installed library or simstudy."""
    if path is None or not path.endswith(".py"):
        return False
    resolved = Path(path).resolve()
    return "site-packages" not in resolved.parts and not str(resolved).startswith(
        _library_folders()
    )


def is_local_module(name: str | None) -> bool:
    module = sys.modules.get(name or "")
    if module is None or name == "__main__":
        return True
    # A package without `__init__.py` has a folder and no file.
    folders = [f"{folder}/__init__.py" for folder in vars(module).get("__path__", ())]
    return any(map(is_local, [vars(module).get("__file__"), *folders]))


def snapshot_file(path: Path, folder: Path, sources: Sources) -> str:
    """Add a file and the local modules that it imports to `sources`, and return its module name.

    Imports are looked for beside the file, or beside its package, and then in `folder`.
    """
    root = path.parent
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root = root.parent
    name = ".".join(path.relative_to(root).with_suffix("").parts)
    if root != path.parent and path.stem.isidentifier() and not _is_taken(name.split(".")[0]):
        snapshot_module(name, [root, folder], sources)
        return name
    name = path.stem
    if _is_taken(name) or (name in sources and sources[name].path != str(path)):
        content = path.name.encode() + path.read_bytes()
        name = f"simstudy_file_{hashlib.sha256(content).hexdigest()[:12]}"
    _add(name, path, [path.parent, folder], sources)
    return name


def _is_taken(name: str) -> bool:
    """A user's `random.py` must not replace Python's."""
    if not name.isidentifier() or name in sys.stdlib_module_names:
        return True
    spec = PathFinder.find_spec(name)
    return bool(spec and spec.origin and not is_local(spec.origin))


def snapshot_module(name: str, folders: list[Path], sources: Sources) -> None:
    """Add `name` and the packages above it to `sources`, as far as they are local."""
    parts = name.split(".")
    if parts[0] in sys.stdlib_module_names or parts[0] == "simstudy":
        return
    importlib.invalidate_caches()
    search = [*map(str, folders), *sys.path]
    for depth, part in enumerate(parts, start=1):
        # The bare name keeps the finder from looking for a parent that is not imported yet.
        spec, dotted = PathFinder.find_spec(part, search), ".".join(parts[:depth])
        if spec is None:
            return
        search = list(spec.submodule_search_locations or [])
        if spec.origin is None and is_local(f"{search[0]}/__init__.py"):
            sources.setdefault(dotted, SourceFile(search[0], "", is_package=True))
        elif spec.origin and is_local(spec.origin):
            _add(dotted, Path(spec.origin), folders, sources)
        else:
            return


def _add(name: str, path: Path, folders: list[Path], sources: Sources) -> None:
    if name in sources:
        if Path(sources[name].path).resolve() != path.resolve() and "simstudy_file" not in name:
            raise ImportError(f"both {sources[name].path} and {path} are {name!r}; rename one")
        return
    text = importlib.util.decode_source(path.read_bytes())
    sources[name] = SourceFile(str(path), text, is_package=path.stem == "__init__")
    package = name if sources[name].is_package else name.rpartition(".")[0]
    for imported in _imports(ast.parse(text, str(path)), package):
        snapshot_module(imported, folders, sources)


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self) -> None:
        self.sources: Sources = {}
        self.displaced: dict[str, ModuleType] = {}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if (source := self.sources.get(name)) is None:
            return None
        spec = ModuleSpec(name, self, origin=source.path, is_package=source.is_package)
        spec.has_location = True
        if source.is_package:
            here = Path(source.path)
            spec.submodule_search_locations = [str(here.parent if here.suffix == ".py" else here)]
        return spec

    def exec_module(self, module: ModuleType) -> None:
        source = self.sources[module.__name__]
        lines = source.text.splitlines(keepends=True)
        linecache.cache[source.path] = (len(source.text), None, lines, source.path)
        with same_draws_everywhere(module.__name__):
            exec(compile(source.text, source.path, "exec", dont_inherit=True), vars(module))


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
    if _importer not in sys.meta_path:
        sys.meta_path.insert(0, _importer)


def untracked_since(count: int) -> list[str]:
    """Return the local packages, after the first `count` modules, that the snapshot lacks."""
    return [
        name
        for name in list(sys.modules)[count:]
        if "." not in name
        and name not in _importer.sources
        and is_local(getattr(sys.modules[name], "__dict__", {}).get("__file__"))
    ]


def deactivate() -> None:
    """Unload the snapshot, and give a notebook back the modules that it had imported itself."""
    for name in _importer.sources:
        sys.modules.pop(name, None)
        forget_module(name)
    sys.modules.update(_importer.displaced)
    _importer.sources.clear()
    _importer.displaced.clear()
    if _importer in sys.meta_path:
        sys.meta_path.remove(_importer)
