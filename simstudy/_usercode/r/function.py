"""A function of an R file, which is called and described like one of Python's."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from inspect import Parameter
from itertools import takewhile
from pathlib import Path
from typing import Any

from numpy.random import Generator

from simstudy._core.errors import StudyError
from simstudy._core.study import digest
from simstudy._usercode.r.calls import RCaller, ask, reader_named
from simstudy._usercode.r.embedding import RError
from simstudy._usercode.r.files import RFiles, versions_of
from simstudy._usercode.r.from_r import from_r, leaving_a_frame
from simstudy._usercode.r.reach import reached, words_in
from simstudy._usercode.strings import paths_among


@dataclass(frozen=True)
class Dependencies:
    """What an R function's results rest on."""

    digest: str
    versions: dict[str, str]
    packages: list[str]  # That its code calls as `package::name`.
    readers: set[str]  # The names under which the watch knows its code.
    paths: list[str]  # That stand in its text.


class _RParameter(Parameter):
    """R allows names that Python does not, such as `lambda` and `n.trees`."""

    def __init__(self, name: str, kind: Any, default: Any = Parameter.empty) -> None:
        super().__init__("_", kind, default=default)
        self._name = name


class _Code(str):
    """A default that R computes. It says nothing of the parameter's type."""

    __repr__ = str.__str__


class RFunction:
    def __init__(self, files: RFiles, path: str, name: str) -> None:
        self._files, self._path, self.name = files, path, name
        self._file = files.load(path)
        target, names, self._codes, self._constants = ask("described", self._file.record, name)
        self.names: list[str] = list(names)
        # R has one generator for all, so a model need not name it.
        self._lacks_rng = self.names[:1] == ["theta"] and "rng" not in self.names
        self._positional = tuple(takewhile("...".__ne__, self.names))
        self._reader = reader_named(name)
        self._caller, self._convert = RCaller(target, name, self._reader), from_r

    def for_r_alone(self) -> RFunction:
        """Return a twin whose results only R functions may be given."""
        twin = object.__new__(RFunction)
        vars(twin).update(vars(self))
        twin._convert = leaving_a_frame
        return twin

    def __call__(self, /, *leading: Any, **named: Any) -> Any:
        if self._lacks_rng:
            leading = leading[:1]
        elif len(leading) == 2 and type(leading[1]) is Generator and self.names[1:2] != ["rng"]:
            raise StudyError(
                self._path, f"the model {self.name} must begin with the parameter theta."
            )
        # By name, as R would give `data` an argument `d` that is meant for the dots.
        tags = (*self._positional, "", "")[: len(leading)] + tuple(named)
        return self._caller(tags, [*leading, *named.values()], self._convert)

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        text = "".join(each.text for each in self._file.statements if each.name == self.name)
        found: list[Parameter] = []
        for name, code, default in zip(self.names, self._codes, self._constants, strict=True):
            default = default.item() if hasattr(default, "item") else default
            if default is None or default != default:
                is_optional = code or f"missing({name})" in text
                default = _Code(code) if is_optional else Parameter.empty
            if name == "...":
                found.append(_RParameter("*...", Parameter.VAR_POSITIONAL))
                found.append(_RParameter("**...", Parameter.VAR_KEYWORD))
            elif name in self._positional:
                found.append(_RParameter(name, Parameter.POSITIONAL_OR_KEYWORD, default))
            else:
                found.append(_RParameter(name, Parameter.KEYWORD_ONLY, default))
        if self._lacks_rng:
            found.insert(1, Parameter("rng", Parameter.POSITIONAL_ONLY))
        return {parameter.name: parameter for parameter in found}

    @cached_property
    def dependencies(self) -> Dependencies:
        """They are known once all of the study's files are loaded."""
        file, files = self._file, self._files
        statements = reached(file.statements, [self.name, *file.methods, *files.words])
        texts = [each.text for each in statements]
        named = paths_among(string for each in statements for string in each.strings)
        folders = "", os.path.dirname(self._path), files.folder
        places = [[os.path.join(folder, path) for folder in folders] for path in named]
        paths = [path for same in places if files.texts.keys().isdisjoint(same) for path in same]
        code = "\n".join([*texts, *map(_sourced_later, paths)])
        packages = sorted(set(re.findall(r"([\w.]+)::", code)))
        ask("load_packages", packages)
        versions = versions_of(ask("packages_among", [*words_in(code) | files.words]))
        key = digest(self.name, file.reader, texts, sorted(versions.items()), ask("shared_options"))
        readers = {file.reader, self._reader, *(reader_named(s.name) for s in statements if s.name)}
        return Dependencies(key, versions, packages, readers, paths)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._files, self._path, self.name, self.dependencies)


def _sourced_later(path: str) -> str:
    """A function may source a file when it runs, and use the packages that this names."""
    with suppress(OSError):
        return Path(path).read_text("latin-1") if path.endswith((".R", ".r")) else ""
    return ""


def _restore(files: RFiles, path: str, name: str, dependencies: Dependencies) -> RFunction:
    function = RFunction(files, path, name)
    function.dependencies = dependencies
    # Loading a package is then no part of the first replicate, or of its time limit.
    ask("load_packages", dependencies.packages)
    here = versions_of(dependencies.versions)
    for package, version in dependencies.versions.items():
        if here.get(package) != version:
            raise RError(
                f"the study has {package} {version}, but this process has "
                f"{here.get(package, 'none')}."
            )
    return function
