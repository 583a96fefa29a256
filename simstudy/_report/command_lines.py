"""The commands that a report offers, ready to paste into a shell."""

from __future__ import annotations

import shlex
from pathlib import Path

from simstudy._core import library
from simstudy._core.records import Fault, RunRecords
from simstudy._core.study import digest


def reproducing(results: RunRecords) -> str:
    """Return the command that runs the study afresh, in a folder that no other run uses.

    A config that was given as a dict has no command, here or below.
    """
    if not (arguments := results.manifest.get("arguments")):
        return ""
    mark = digest(arguments, results.manifest.get("started"))[:6]
    words = ["run", *arguments, "--out", f"runs/{results.name}-again-{mark}"]
    return _line(results, words, None, is_portable=_is_shipped(results))


def replaying(results: RunRecords, fault: Fault, typed_in: Path | None = None) -> str:
    """Return the command that reruns a fault. `typed_in` is the reader's folder, if it is known."""
    if not (arguments := results.manifest.get("arguments")):
        return ""
    words = ["replay", *arguments, *fault.replay]
    return _line(results, words, typed_in, is_portable=_is_shipped(results))


def settling(
    results: RunRecords, folder: Path | None, typed_in: Path | None = None
) -> tuple[str, str]:
    """Return what would settle the inconclusive verdicts: a sentence, and what to type."""
    if not results.settling:
        return "", ""
    if not (arguments := results.manifest.get("arguments")):
        keys = ", ".join(change.replace("=", ": ", 1) for change in results.settling)
        return "To settle what is inconclusive, give the config these keys:", keys
    names = tuple(f"--set={change.partition('=')[0]}=" for change in results.settling)
    words = [word for word in arguments if not word.startswith(names)]
    words += [word for change in results.settling for word in ("--set", change)]
    if folder:  # It adds to the stored results, so it goes to their folder.
        folder, start = folder.absolute(), results.manifest.get("directory", Path.cwd())
        folder = folder.relative_to(start) if folder.is_relative_to(start) else folder
        words += ["--out", str(folder)] * (folder != Path("runs", Path(arguments[0]).stem))
    return "To settle what is inconclusive, run:", _line(results, ["run", *words], typed_in)


def _is_shipped(results: RunRecords) -> bool:
    """Whether the study needs none of the user's files."""
    config, *options = results.manifest["arguments"]
    names_a_file = results.manifest.get("sources") or any("file" in word for word in options)
    return config in library.shipped_studies() and not names_a_file


def _line(
    results: RunRecords, words: list[str], typed_in: Path | None, *, is_portable: bool = False
) -> str:
    """Paths in the arguments start from the folder where the study was run."""
    start, command = results.manifest.get("directory"), shlex.join(["simstudy", *words])
    if is_portable or not start or Path(start) == typed_in:
        return command
    return f"cd {shlex.quote(start)} && {command}"
