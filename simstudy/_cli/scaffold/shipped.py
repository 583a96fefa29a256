"""A copy of a shipped study, with one more estimator for the user to rewrite."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import product
from operator import ge, le
from pathlib import Path
from typing import Any

from simstudy._core.study import Cell, show
from simstudy._engine.execute.data import DataSets
from simstudy._engine.work import Source, stream_of
from simstudy.config import open_study

_OWN = ("use", "where", "override", "expect")
_AFFORDABLE_NUMBERS = 3e5  # In one data set.

_CODE = '''\
"""Your own estimator. Parameters after `data` come from the config, by name."""

from simstudy import {family}


def estimate({parameters}):
    # Replace this line. `simstudy list {model}` describes the data.
    return {name}({arguments})
'''


def files(code_file: str, path: Path) -> tuple[str, str]:
    """Return the config and the code. The new estimator starts as a call of the study's first."""
    with open_study(path) as study:
        label, block = next(iter(study.config["estimators"].items()))
        cells = [cell for cell in study.cells if cell.estimator == label]
        where = _affordable(cells)
    given = block if isinstance(block, dict) else {}
    fitted = ", fit: true" * ("fit" in study.config)
    lines = [
        f"use: {code_file}:estimate",
        *(f"{key}: {_in_one_line(value)}" for key, value in given.items() if key not in _OWN),
        *[f"where: {where}  # it needs the full data, which grow beyond this"] * bool(where),
        f"override: {{replicates: 100{fitted}}}  # raise them for a verdict",
        "expect: any  # or `matches`, for --strict to hold it to the rate",
    ]
    slot = "  mine:  # check that theta's candidates are hard for your estimator too\n"
    slot += "".join(f"    {line}\n" for line in lines)
    config = re.sub(
        r"^estimators:.*\n(?: .*\n)*",
        lambda section: section[0] + slot,
        path.read_text(encoding="utf-8"),
        flags=re.MULTILINE,
    )
    call = cells[0].tunings.choices[0].call
    code = _CODE.format(
        family=call.function.name.partition(".")[0],
        model=cells[0].model.function.name,
        name=call.function.name,
        parameters=", ".join(["data", *call.arguments]),
        arguments=", ".join(["data", *(f"{name}={name}" for name in call.arguments)]),
    )
    return config, code


def _in_one_line(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_in_one_line(v)}" for key, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_in_one_line, value))}]"
    return repr(value) if "," in value else value


def _affordable(cells: Sequence[Cell]) -> str:
    """Return the bound on one grid variable that keeps the most points with small data sets."""
    sizes = [_numbers(cell) for cell in cells]
    if max(sizes) <= _AFFORDABLE_NUMBERS:
        return ""
    scores = {}
    for name, (sign, holds) in product(cells[0].point, (("<=", le), (">=", ge))):
        values = [cell.point[name] for cell in cells]
        for bound in values:
            kept = [size for size, value in zip(sizes, values, strict=True) if holds(value, bound)]
            typed = show(bound) if float(show(bound)) == bound else repr(bound)
            scores[f"{name} {sign} {typed}"] = max(*kept, _AFFORDABLE_NUMBERS), -len(kept)
    return min(scores, key=scores.__getitem__)


def _numbers(cell: Cell) -> float:
    source = Source(
        cell.grid_point, stream_of(0, cell.grid_point), cell.thetas[0].choices[0].call, cell.model
    )
    return DataSets(source).numbers
