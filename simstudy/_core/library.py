"""Where the shipped studies and the built-in functions are."""

import importlib
import pkgutil
import re
from pathlib import Path

from simstudy._core.declare import AnyFunction

_PACKAGE = Path(__file__).parents[1]

# The modules that users import. Most are families, whose `__all__` a config can name.
PUBLIC = tuple(m.name for m in pkgutil.iter_modules([str(_PACKAGE)]) if m.name[0] != "_")
FAMILIES = tuple(name for name in PUBLIC if name not in ("bounds", "config", "losses"))
LOSSES = ("squared_error", "absolute_error")

_COMPUTING = "|".join([*FAMILIES, "bounds", "losses", "_numerics", "_core.fields"])
_LONG_STRING = r'"""[\s\S]*?"""'
_STRINGS = "|".join([_LONG_STRING, *(rf"{q}(?:\\.|[^{q}\\\n])*{q}" for q in "'\"")])
_STRING_OR_PROSE = re.compile(rf"^ *r?{_LONG_STRING}|(?P<string>{_STRINGS})|#.*", re.MULTILINE)


def shipped_studies() -> dict[str, Path]:
    return _configs_in("configs")


def examples() -> dict[str, Path]:
    """Return the configs of the studies that have their own functions, in a file beside each."""
    return _configs_in("examples")


def _configs_in(name: str) -> dict[str, Path]:
    # A wheel carries the folder inside the package, and a checkout has it beside the package.
    folder = _PACKAGE / name if (_PACKAGE / name).is_dir() else _PACKAGE.parent / name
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


def formula(*, number: float) -> float:
    """Stands in for a function where a block is only a formula."""
    return number


def code_of(part: str) -> str:
    """Return the code of a part of the library and of all that it imports, without its prose."""
    texts, waiting = {}, [part]
    while waiting:
        if (name := waiting.pop()) not in texts:
            path = _PACKAGE.joinpath(*name.split("."))
            files = sorted(path.rglob("*.py")) if path.is_dir() else [path.with_suffix(".py")]
            texts[name] = _without_prose("".join(file.read_text("utf-8") for file in files))
            waiting += re.findall(rf"simstudy(?:\.| import )({_COMPUTING})\b", texts[name])
    return "".join(text for _, text in sorted(texts.items()))


def _without_prose(text: str) -> str:
    bare = _STRING_OR_PROSE.sub(lambda found: found["string"] or "", text)
    return "\n".join(filter(None, map(str.rstrip, bare.splitlines())))
