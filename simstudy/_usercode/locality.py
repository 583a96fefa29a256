"""Whose a file is: the user's, who may edit it, or that of Python, a library or simstudy."""

from __future__ import annotations

import re
import site
import sys
import sysconfig
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

# Found at once, as finding them imports modules, and our importer asks for them.
_LIBRARY_FOLDERS = [
    Path(folder).resolve()
    for folder in (
        *(sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()),
        str(Path(__file__).parents[1]),
    )
]


@lru_cache(maxsize=4096)
def _installed_in(folder: Path) -> frozenset[str]:
    """Clusters often put installed libraries on PYTHONPATH, where users' modules may lie too."""
    names: set[str] = set()
    with suppress(OSError):
        for record in folder.glob("*.dist-info/RECORD"):
            names.update(re.findall(r"^[^/,\n]+", record.read_text("utf-8"), re.MULTILINE))
    return frozenset(names)


@lru_cache(maxsize=2**14)
def is_installed(path: str) -> bool:
    resolved = Path(path).resolve()
    if "site-packages" in resolved.parts or any(map(resolved.is_relative_to, _LIBRARY_FOLDERS)):
        return True
    entries = (Path(entry).resolve() for entry in sys.path if entry)
    return any(
        resolved.relative_to(entry).parts[0] in _installed_in(entry)
        for entry in entries
        if entry in resolved.parents
    )


def is_local(path: str | None) -> bool:
    return path is not None and path.endswith(".py") and not is_installed(path)


def is_local_module(name: str | None) -> bool:
    module = sys.modules.get(name or "")
    if module is None or name == "__main__":
        return True
    # A package without `__init__.py` has a folder and no file.
    folders = [f"{folder}/__init__.py" for folder in vars(module).get("__path__", ())]
    return any(map(is_local, [vars(module).get("__file__"), *folders]))
