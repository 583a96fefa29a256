"""From a label, as tables and commands write it, back to the candidate that it names."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from simstudy._core.errors import StudyError
from simstudy._core.study import Choice, Space
from simstudy.config.formula import FormulaError, parse, typed


def value_typed_as(text: str) -> Any:
    with suppress(FormulaError):
        return typed(parse(text.strip())({}), text.strip())
    return text.strip()


def choice_named(spaces: Sequence[Space], label: str | None, option: str) -> Choice:
    listed = {choice.label: choice for space in spaces for choice in space.choices}
    if label is None and len(listed) == 1:
        return next(iter(listed.values()))
    if label in listed:
        return listed[label]
    name, _, assignments = (label or "").rpartition(": ")
    values = {
        k: value_typed_as(v)
        for k, _, v in (part.partition("=") for part in assignments.split(", "))
    }
    for space in spaces:
        if space.intervals and space.name == name and values.keys() == space.axes.keys():
            return space.at(values)
    raise StudyError(option, f"give one of: {'; '.join(list(listed)[:25])}.")
