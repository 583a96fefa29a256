"""The values of a config's nodes at one grid point."""

from __future__ import annotations

import hashlib
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from simstudy._core.errors import StudyError, suggest
from simstudy._core.study import DataFile, Opaque, show_values
from simstudy.config.formula import CONSTANTS, Formula, FormulaError, as_number, parse, typed
from simstudy.config.tree import Node

_LITERALS = {
    **dict.fromkeys(("null", "None", "~")),
    **dict.fromkeys(("inf", ".inf", "Inf"), math.inf),
    **dict.fromkeys(("-inf", "-.inf", "-Inf"), -math.inf),
}
_DATE_OR_RANGE = re.compile(r"\d+(-\d+)+")
_CODE = re.compile(r"0\d+|[1-9]\d*\.\d+0")  # Such as 007 or version 1.10.
_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.000")
_NO_AXES: dict[str, Any] = {}


def formula_of(node: Node) -> Formula:
    if _DATE_OR_RANGE.fullmatch(node.text()) or (node.is_quoted and _CODE.fullmatch(node.value)):
        raise node.error(
            f"{node.value!r} looks like a label, but would be read as a number. Write "
            f"{{text: {node.value}}} for the text, or else the number that you mean."
        )
    try:
        return parse(node.text())
    except FormulaError as error:
        raise node.error(str(error)) from None


def refuse_thousands(node: Node) -> None:
    """Where a whole number is wanted, 1.000 is likelier to mean a thousand than one."""
    for item in node.value if isinstance(node.value, list) else [node]:
        if isinstance(item.value, str) and _THOUSANDS.fullmatch(item.value):
            whole = item.value[:-4]
            raise item.error(f"{item.value} may mean {whole} or {whole}000. Write one of those.")


def formulas_in(node: Node) -> Iterator[tuple[Node, Formula]]:
    if isinstance(node.value, str) and node.value not in _LITERALS:
        yield node, formula_of(node)
    elif isinstance(node.value, list):
        for child in node.value:
            yield from formulas_in(child)
    elif node.is_table:
        for child in node.value.values():
            yield from formulas_in(child)


def refuse_cycles(needs: Mapping[str, Iterable[str]], nodes: Mapping[str, Node], what: str) -> None:
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise nodes[cycle[0]].error(f"the {what} go in a circle: {' -> '.join(cycle)}.") from None


class Unsolved(StudyError):
    """A formula asked for the variable of `solve`, where that has no value."""


@dataclass
class Names:
    """The names that formulas can see, which of them are used, and the objects read so far."""

    folder: Path
    known: set[str]
    definitions: dict[str, Node]
    within: tuple[str, ...] = ()
    unseen: tuple[str, ...] = ()  # What the data do not depend on: `within`, and `estimand`.
    steps: tuple[str, ...] = ()
    axes: Mapping[str, Node] = field(default_factory=dict)
    solved: str = ""  # The variable that `solve` finds.
    used: set[str] = field(default_factory=set)
    # Where each variable is compared with a word.
    compared: dict[tuple[str, str], Node] = field(default_factory=dict)
    objects: dict[Node, DataFile | Opaque] = field(default_factory=dict)

    def check(self, node: Node, also: Mapping[str, Any] | None = None) -> set[str]:
        """Refuse a formula with an unknown name, even in a branch that is never taken."""
        known = self.known | set(also or ())
        mentioned: set[str] = set()
        for leaf, formula in formulas_in(node):
            for name in sorted(formula.numeric - known - CONSTANTS.keys()):
                raise leaf.error(f"unknown variable {name!r}.{suggest(name, sorted(known))}")
            for sides in formula.compared:
                self._note_comparison(leaf, sides, {*known, *CONSTANTS})
            mentioned |= formula.names & self.known
        self.used |= mentioned
        return mentioned

    def _note_comparison(self, node: Node, sides: tuple[str, str], known: set[str]) -> None:
        """A name that is no variable counts as text, so a slip would make the test always false."""
        name, word = sorted(sides, key=lambda side: (side not in known, side[0] == "'"))
        if name not in known:
            hint = suggest(name, sorted(known - CONSTANTS.keys()))
            raise node.error(f"neither {sides[0]} nor {sides[1]} is a variable.{hint}")
        if word not in known:
            self.compared[name, word.strip("'")] = node

    def refuse_unseen(self, node: Node) -> None:
        for name in sorted(self.behind(node, self.unseen)):
            raise node.error(f"this cannot depend on {name!r}: one fit serves all of its values.")

    def refuse_cycles(self, definitions: Mapping[str, Node]) -> None:
        needs = {name: self.check(node) for name, node in definitions.items()}
        refuse_cycles(needs, definitions, "definitions")

    def behind(self, node: Node, grid: tuple[str, ...]) -> set[str]:
        """Return the grid variables that a formula depends on, through any `variables`."""
        return self.reached_from(self.check(node), grid)

    def reached_from(self, names: set[str], grid: tuple[str, ...]) -> set[str]:
        reached, waiting = set(), set(names)
        while waiting:
            reached.add(name := waiting.pop())
            if name not in grid and name in self.definitions:
                waiting |= self.check(self.definitions[name]) - reached
        return reached.intersection(grid)


class Scope(Mapping[str, Any]):
    """Variables are worked out when first asked for, so `where` can guard a formula."""

    __slots__ = ("definitions", "names", "point", "within", "worked_out")

    def __init__(
        self,
        names: Names,
        point: dict[str, Any],
        definitions: Mapping[str, Node],
        values: Mapping[str, Any] | None = None,
    ) -> None:
        """`point` has what tables show. Where that is a label, `values` has what it stands for."""
        self.names, self.point, self.definitions = names, point, definitions
        self.worked_out = dict(point if values is None else values)
        # For each `within` axis, a scope at each of its values at this grid point.
        self.within: Mapping[str, Mapping[Any, Scope]] = _NO_AXES

    def __getitem__(self, name: str) -> Any:
        if name not in self.worked_out:
            if name == self.names.solved:
                raise Unsolved("solve", f"this cannot depend on {name!r}, which `solve` finds.")
            self.worked_out[name] = self.value(self.definitions[name])
        return self.worked_out[name]

    def __contains__(self, name: object) -> bool:
        return name in self.worked_out or name in self.definitions or name == self.names.solved

    def __iter__(self) -> Iterator[str]:
        return iter({**self.definitions, **self.worked_out})

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def solved_as(self, value: float) -> Scope:
        tried = {self.names.solved: value}
        return Scope(self.names, self.point | tried, self.definitions, self.worked_out | tried)

    def extended(self, values: Mapping[str, Any]) -> Scope:
        """Add a block's candidates. They hide variables of the same name in that block alone."""
        return _Overlay(self, values) if values else self

    def error(self, node: Node, cause: str) -> StudyError:
        if cause.endswith((".", "?")):
            return node.error(cause)
        return node.error(f"{cause} at {show_values(self.point)}." if self.point else f"{cause}.")

    def value(self, node: Node) -> Any:
        raw = node.value
        if isinstance(raw, str):
            return _LITERALS[raw] if raw in _LITERALS else self._evaluate(node)
        if isinstance(raw, list):
            return [self.value(child) for child in raw]
        if raw is None:
            raise node.error("this key has no value.")
        if isinstance(raw, dict) and raw.keys() == {"text"}:
            return raw["text"].text()
        if node.has("between"):
            raise node.error(
                "`between` gives an interval, not a value. To search it, put it under `worst_over` "
                "for theta or `best_over` for an estimator. To find where the risk reaches a "
                "target, write `solve: {for: NAME, between: [...], target: ...}`."
            )
        if node.is_table:
            return {node.number_keys.get(key, key): self.value(child) for key, child in raw.items()}
        if node not in self.names.objects:
            is_file = isinstance(raw, dict)
            self.names.objects[node] = _file(raw["file"], self.names) if is_file else opaque(node)
        return self.names.objects[node]

    def _evaluate(self, node: Node) -> Any:
        formula = formula_of(node)
        try:
            return self[node.value] if node.value in self else typed(formula(self), node.value)
        except Unsolved as error:
            raise Unsolved(node.place, error.cause) from None
        except FormulaError as error:
            raise self.error(node, str(error)) from None

    def number(self, node: Node) -> float:
        node.text()
        try:
            number = as_number(self.value(node), self, node.value)
        except FormulaError as error:
            raise self.error(node, str(error)) from None
        if math.isinf(number):
            raise self.error(node, f"{node.value!r} is infinite")
        return number

    def positive(self, node: Node) -> float:
        if (number := self.number(node)) <= 0:
            raise self.error(node, f"must be positive, but {node.value!r} is {number:g}")
        return number

    def whole(self, node: Node, least: int, most: float) -> int:
        number = self.number(node)
        refuse_thousands(node)
        if number != round(number) or not least <= number <= most:
            raise self.error(
                node, f"must be a whole number from {least} to {most:g}, not {number:g}"
            )
        return round(number)

    def holds(self, node: Node | None) -> bool:
        """Evaluate a condition. One that is absent holds."""
        if node is None:
            return True
        value = self.value(node)
        if (truth := as_truth(value)) is None:
            raise self.error(node, f"expected a condition such as `n > 10`, but found {value!r}.")
        return truth


def as_truth(value: Any) -> bool | None:
    if isinstance(value, bool):
        return value
    return {"yes": True, "on": True, "no": False, "off": False}.get(str(value).lower())


class _Overlay(Scope):
    __slots__ = ("base",)

    def __init__(self, base: Scope, values: Mapping[str, Any]) -> None:
        self.names, self.point, self.definitions = base.names, base.point, base.definitions
        self.worked_out, self.base = dict(values), base

    def __getitem__(self, name: str) -> Any:
        return self.worked_out[name] if name in self.worked_out else self.base[name]

    def __contains__(self, name: object) -> bool:
        return name in self.worked_out or name in self.base

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*self.base, *self.worked_out]))


def _file(node: Node, names: Names) -> DataFile:
    path = (names.folder / node.text().replace("\\", "/")).resolve()
    try:
        with path.open("rb") as file:
            modified = path.stat().st_mtime_ns
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        return DataFile(node.text(), path, digest, modified)
    except OSError as error:
        raise node.error(f"cannot read {path}: {error.strerror}.") from None


def opaque(node: Node) -> Opaque:
    from simstudy._usercode.fingerprint import Fingerprint
    from simstudy._usercode.pickling import pickled

    fingerprint = Fingerprint(node.value)
    try:
        content = pickled(node.value, fingerprint)
    except Exception as error:
        raise node.error(f"this value cannot be sent to a worker: {error}.") from None
    return Opaque(content, fingerprint.digest, type(node.value).__name__)
