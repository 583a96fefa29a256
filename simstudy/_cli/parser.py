"""The commands' names and options."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from simstudy import __version__
from simstudy._api.options import part_of, seconds_of


def _assignment(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (equals and key.strip()):
        raise argparse.ArgumentTypeError(f"expected KEY=VALUE, not {text!r}")
    return key.strip(), value


def _jobs(text: str) -> int | None:
    if text == "-1":  # joblib's word for every core.
        return None
    if not (text.isascii() and text.isdigit() and 1 <= int(text[:6]) <= 4096):
        raise argparse.ArgumentTypeError(f"expected a number from 1 to 4096, not {text!r}")
    return int(text)


def _read_by(read: Callable[[str], Any]) -> Callable[[str], Any]:
    """argparse would replace the text of a `ValueError` by its own."""

    def option(text: str) -> Any:
        try:
            return read(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return option


def new_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="simstudy", description="Test a rate of convergence against its theory by simulation."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *parents: argparse.ArgumentParser) -> Any:
        return commands.add_parser(
            name, help=summary, description=summary, parents=parents
        ).add_argument

    study = argparse.ArgumentParser(add_help=False)
    add = study.add_argument
    add("config", help="a YAML file, or the name of a shipped study")
    add(
        "--set",
        action="append",
        default=[],
        type=_assignment,
        metavar="KEY=VALUE",
        help="replace a variable, an axis, a list of candidates or a dotted path; repeatable",
    )
    add(
        "--only", action="append", default=[], metavar="ESTIMATOR", help="run just this; repeatable"
    )
    add("--no-shortcuts", action="store_true", help="always simulate the full data")
    add(
        "--no-exact", action="store_true", help="choose worst cases and tunings by simulation alone"
    )

    workers = argparse.ArgumentParser(add_help=False)
    workers.add_argument(
        "--jobs",
        type=_jobs,
        metavar="N",
        help="worker processes (default: every core); 1 runs all in this process",
    )

    stored = argparse.ArgumentParser(add_help=False)
    stored.add_argument(
        "run", metavar="FOLDER", help="a run's folder, or its config or study's name"
    )

    add = command("run", "run a study", study, workers)
    add("--out", type=Path, metavar="DIR", help="where results go (default: runs/NAME)")
    add("--strict", action="store_true", help="exit with 1 if a verdict or check is unexpected")
    add("--no-report", action="store_true", help="write the tables only")
    add("--retry-failed", action="store_true", help="run stored failures again, on the same data")
    add("--dask", metavar="ADDRESS", help="run on the dask cluster with this scheduler")
    add(
        "--part",
        type=_read_by(part_of),
        metavar="K/N",
        help="do the Kth of N shares of the work, in a store of its own",
    )
    add(
        "--budget",
        type=_read_by(seconds_of),
        metavar="TIME",
        help="stop after this long, such as 10m or 1h30m, and report what there is",
    )

    add = command("merge", "add the results of parts and of other folders to a folder's")
    add("destination", metavar="DEST", help="a run's folder, or its config; its parts are added")
    add("sources", nargs="*", metavar="SOURCE", help="other folders with runs or parts")

    command("plan", "check a config, and estimate its time and memory", study, workers)

    add = command("replay", "rerun one replicate in the foreground", study)
    add(
        "--at",
        action="append",
        default=[],
        type=_assignment,
        metavar="NAME=VALUE",
        help="the grid point; repeatable",
    )
    add("--estimator", help="its label")
    add("--loss", help="its label")
    add("--theta", help="the candidate, as in risks.csv")
    add("--tuning", help="the tuning, as in risks.csv")
    add("--replicate", type=int, required=True, metavar="INDEX", help="counted from 0")
    add("--pilot", action="store_true", help="a replicate of the pilot that chose the worst case")
    add(
        "--pdb", action="store_true", help="open the debugger at an exception or Ctrl-C; no timeout"
    )

    add = command(
        "report", "redraw figures and tables from stored results, even in mid-run", stored
    )
    add(
        "--run",
        dest="number",
        type=int,
        metavar="N",
        help="the Nth finished run (default: the latest)",
    )

    command("prune", "delete the stored results that later runs have replaced", stored)

    add = command("gallery", "run every shipped study with --strict, and write an index", workers)
    add("--out", type=Path, default=Path("runs"), metavar="DIR", help="default: runs")

    add = command("list", "show the shipped studies and the built-in functions")
    add("name", nargs="?", help="a family, or one built-in to show in full")

    add = command("new", "write a config and a Python file that run as they are")
    add("name", help="the files' name, with a folder if you like")
    add("--from", dest="study", metavar="STUDY", help="start from a shipped study or an example")

    command("schema", "print the JSON Schema of a config, for editors")
    return parser
