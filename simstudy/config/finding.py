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
from simstudy._usercode.sources import Sources, snapshot_file, snapshot_module
from simstudy._usercode.strings import words_of_formula
from simstudy.config.tree import Node

if TYPE_CHECKING:
    from simstudy._usercode.function import Function


class Finder:
    def __init__(self, folder: Path, root: Node) -> None:
        self._folder = folder
        self._words = tuple(sorted({w for text in _texts(root) for w in words_of_formula(text)}))
        self.sources: Sources = {}
        self._found: dict[Any, Function] = {}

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

    def _module(self, node: Node, location: str) -> Any:
        is_file = location.endswith(".py")
        path = self._folder / location.replace("\\", "/")
        if is_file and not path.is_file():
            beside = [file.name for file in path.parent.glob("*.py")]
            raise node.error(f"there is no file {path}.{suggest(path.name, beside)}")
        with _as_users_error(node, location):
            if is_file:
                location = snapshot_file(path.resolve(), self._folder, self.sources)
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


@contextmanager
def _as_users_error(node: Node, location: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise StudyError(
            node.place, f"cannot import {location}:\n{users_traceback(error)}"
        ) from None
