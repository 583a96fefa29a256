"""From the NAME in a block to its function."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from simstudy._core import library
from simstudy._core.errors import StudyError, nearest, suggest, users_traceback
from simstudy._usercode.importing import activate, imported_sources
from simstudy._usercode.sources import SourceFile, Sources, snapshot_file, snapshot_module
from simstudy._usercode.strings import words_of_formula
from simstudy.config.tree import Node

if TYPE_CHECKING:
    from simstudy._usercode.function import Function
    from simstudy._usercode.r.files import RFiles


class Finder:
    def __init__(self, folder: Path, root: Node) -> None:
        self._folder, self._root = folder, root
        self._words = tuple(sorted({w for text in _texts(root) for w in words_of_formula(text)}))
        self.sources: Sources = {}
        self._found: dict[Any, Function] = {}
        self._r_files: RFiles | None = None

    def find(self, node: Node) -> Function:
        # NumPy is imported only from here on, so that a slip in the YAML is reported at once.
        from simstudy._usercode.function import Function

        given = callable(node.value)
        key = id(node.value) if given else node.text()
        if key not in self._found:
            target, name = (node.value, "") if given else (self._by_name(node), node.value)
            self._found[key] = Function(target, self.sources, name, self._words)
        return self._found[key]

    @property
    def functions(self) -> tuple[Function, ...]:
        return tuple(self._found.values())

    def take_fingerprints(self) -> None:
        """Do so before any function runs and fills a cache that it refers to."""
        for function in self._found.values():
            _ = function.fingerprint

    def _by_name(self, node: Node) -> Any:
        location, colon, attribute = (part.strip() for part in node.value.rpartition(":"))
        if not colon:
            return library.find(node.value) or self._refuse_built_in(node)
        if location.endswith((".R", ".r")):
            return self._in_r(node, location, attribute)
        found = self._module(node, location)
        for part in attribute.split("."):
            if not hasattr(found, part):
                choices = [n for n in dir(found) if n[0] != "_" and callable(getattr(found, n, 0))]
                raise node.error(f"{location} has no {attribute!r}.{suggest(part, choices)}")
            found = getattr(found, part)
        if not callable(found):
            raise node.error(f"{attribute!r} in {location} is not a function.")
        return found

    def _refuse_built_in(self, node: Node) -> NoReturn:
        names = list(library.all_functions())
        same = [name for name in names if name.rpartition(".")[2] == node.value]
        close = same or [name for name in [nearest(node.value, names)] if name]
        hint = f" Did you mean {' or '.join(map(repr, close))}?" if close else ""
        raise node.error(
            f"{node.value!r} is no built-in.{hint} Your own function is named as file.py:function."
        )

    def _file(self, node: Node, location: str) -> Path:
        path = self._folder / location.replace("\\", "/")
        if not path.is_file():
            beside = [
                f.name for f in path.parent.glob("*") if f.suffix.lower() == path.suffix.lower()
            ]
            raise node.error(f"there is no file {path}.{suggest(path.name, beside)}")
        return path.resolve()

    def _in_r(self, node: Node, location: str, name: str) -> Any:
        from simstudy._usercode.r.embedding import RUnavailable
        from simstudy._usercode.r.files import RFiles
        from simstudy._usercode.r.function import RFunction
        from simstudy._usercode.r.reach import words_in

        path, folder = self._file(node, location).as_posix(), self._folder.resolve()
        if self._r_files is None:
            words = set(_values(self._root)).union(*map(words_in, _texts(self._root)))
            try:
                self._r_files = RFiles(folder.as_posix(), words, {})
            except RUnavailable as error:
                raise node.error(str(error)) from None
        with _as_users_error(node, location, "load"):
            choices = self._r_files.load(path).functions
        if name not in choices:
            raise node.error(f"{location} has no function {name!r}.{suggest(name, choices)}")
        for file, text in self._r_files.texts.items():
            self.sources[file.removeprefix(f"{folder.as_posix()}/")] = SourceFile(file, text)
        return RFunction(self._r_files, path, name)

    def _module(self, node: Node, location: str) -> Any:
        path = location.endswith(".py") and self._file(node, location)
        with _as_users_error(node, location, "import"):
            if path:
                location = snapshot_file(path, self._folder, self.sources)
            else:
                snapshot_module(location, [self._folder], self.sources)
            activate(self.sources)
            module = importlib.import_module(location)
        self.sources |= imported_sources()
        return module


def _texts(node: Node) -> Iterator[str]:
    if node.has("text"):
        yield str(node.value["text"].value)
    elif isinstance(node.value, dict | list):
        for child in node.value.values() if isinstance(node.value, dict) else node.value:
            yield from _texts(child)


def _values(node: Node) -> Iterator[str]:
    if isinstance(node.value, dict | list):
        for child in node.value.values() if isinstance(node.value, dict) else node.value:
            yield from _values(child)
    elif isinstance(node.value, str):
        yield node.value


@contextmanager
def _as_users_error(node: Node, location: str, verb: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise StudyError(
            node.place, f"cannot {verb} {location}:\n{users_traceback(error)}"
        ) from None
