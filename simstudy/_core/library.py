"""Where the shipped studies and the built-in functions are."""

import importlib
import pkgutil
from pathlib import Path

from simstudy._core.declare import AnyFunction

_PACKAGE = Path(__file__).parents[1]

# The modules that users import. Most are families, whose `__all__` a config can name.
PUBLIC = tuple(m.name for m in pkgutil.iter_modules([str(_PACKAGE)]) if m.name[0] != "_")
FAMILIES = tuple(name for name in PUBLIC if name not in ("bounds", "config", "losses"))
LOSSES = ("squared_error", "absolute_error")


def shipped_studies() -> dict[str, Path]:
    # A wheel carries the configs inside the package, and a checkout has them beside it.
    folder = (
        _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
    )
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def functions_of(family: str) -> dict[str, AnyFunction]:
    """Return a family's functions under their names in a config. The family "" has the losses."""
    module = importlib.import_module(f"simstudy.{family or 'losses'}")
    prefix, names = (f"{family}.", module.__all__) if family else ("", LOSSES)
    members = {prefix + name: getattr(module, name) for name in names}
    return {name: f for name, f in members.items() if callable(f) and not isinstance(f, type)}


def all_functions() -> dict[str, AnyFunction]:
    return {name: f for family in ("", *FAMILIES) for name, f in functions_of(family).items()}


def find(name: str) -> AnyFunction | None:
    """Return the built-in of this name. Only its own family is imported."""
    family = name.rpartition(".")[0]
    return functions_of(family).get(name) if family in ("", *FAMILIES) else None


def source_files(with_families: bool) -> list[Path]:
    """Return the files that decide what the general losses compute, or all the built-ins."""
    folders = [_PACKAGE / name for name in (*FAMILIES, "bounds", "_numerics") if with_families]
    modules = [_PACKAGE / name for name in ("losses.py", "measures.py")]
    return modules + sorted(path for folder in folders for path in folder.rglob("*.py"))


def is_in_family(module: str) -> bool:
    return "".join(module.split(".")[1:2]) not in ("", "_core", "losses", "measures")
