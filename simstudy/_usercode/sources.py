"""A snapshot of a user's Python files: the one that a config names, and those that it imports."""

from __future__ import annotations

import ast
import hashlib
import importlib.util
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path

from simstudy._usercode.locality import is_local


@dataclass(frozen=True)
class SourceFile:
    path: str
    text: str
    is_package: bool = False

    @classmethod
    def read(cls, path: Path) -> SourceFile:
        return cls(
            str(path), importlib.util.decode_source(path.read_bytes()), path.stem == "__init__"
        )


Sources = dict[str, SourceFile]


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
    sources[name] = SourceFile.read(path)
    package = name if sources[name].is_package else name.rpartition(".")[0]
    for imported in _imports(ast.parse(sources[name].text, str(path)), package):
        snapshot_module(imported, folders, sources)


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)
