"""From YAML, or a dict of the same shape, to a checked `Study`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from simstudy._core import library
from simstudy._core.collector import rarely_collecting
from simstudy._core.errors import Place, StudyError, nearest
from simstudy._core.study import Study
from simstudy._usercode.importing import deactivate
from simstudy.config import keys
from simstudy.config.build import build
from simstudy.config.changes import apply_change
from simstudy.config.tree import Node, from_python, read_file

Config = str | PathLike[str] | Mapping[str, Any]


def locate(config: str | PathLike[str]) -> Path:
    """Return the file that a path, or a shipped study's name, stands for."""
    path, shipped = Path(config), library.shipped_studies()
    if path.exists() and not path.is_dir():
        return path
    if str(config) in shipped:
        return shipped[str(config)]
    beside = [str(file) for file in path.parent.glob("*.y*ml")]
    near = nearest(str(config), [*beside, *shipped])
    hint = f" Did you mean {near!r}?" if near else ""
    raise StudyError(path, f"there is no such config file or shipped study.{hint}")


@contextmanager
def open_study(
    config: Config, changes: Iterable[tuple[str, Any]] = (), only: Sequence[str] = ()
) -> Iterator[Study]:
    """Check a config whole. The user's files stay imported until the context ends."""
    if isinstance(config, Mapping):
        root, name, folder = from_python(config, Place("config")), "study", Path.cwd()
    else:
        path = locate(config)
        root, name, folder = read_file(path), path.stem, path.absolute().parent
    root.mapping(keys.STUDY)
    for key, value in changes:
        apply_change(root, key, value)
    try:
        yield _built(root, name, folder, only)
    finally:
        deactivate()


def _built(root: Node, name: str, folder: Path, only: Sequence[str]) -> Study:
    try:
        with rarely_collecting(0):  # A large grid makes millions of objects, which all last.
            return build(root, name, folder, only)
    except RecursionError:
        raise root.error("the variables refer to each other too many levels deep.") from None
