"""What stands for a library's code in a fingerprint."""

from __future__ import annotations

import importlib
import sys
import warnings
from contextlib import suppress
from functools import cache

from simstudy._core import library
from simstudy._core.study import digest
from simstudy._usercode.inputs import signature_of
from simstudy._usercode.locality import is_installed


@cache
def built_ins(part: str) -> str:
    """A result outlives a change to a comment or to another family."""
    if part not in (*library.FAMILIES, "bounds", "losses", "_numerics"):
        return ""
    scipy = part not in ("losses", "measures") and importlib.import_module("scipy").__version__
    return digest(library.code_of(part), scipy)


def version_of(name: str) -> str:
    package = name.partition(".")[0]
    if package == "simstudy":
        return built_ins("".join(name.split(".")[1:2]))
    module = sys.modules.get(package)
    with warnings.catch_warnings(action="ignore"):  # Some modules have deprecated it.
        version = str(getattr(module, "__version__", ""))
    return version or _unversioned(package, getattr(module, "__file__", None))


@cache
def _unversioned(package: str, file: str | None) -> str:
    """It may be a package that only its installer knows the version of, or the user's extension."""
    if file is None or package in sys.stdlib_module_names:
        return ""
    if not is_installed(file):
        return signature_of(f"file:{file}")
    from importlib import metadata

    with suppress(metadata.PackageNotFoundError):
        return metadata.version(package)
    return ""
