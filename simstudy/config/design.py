"""A study's variables, and its grid points with their `within` values and estimands."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from simstudy._core.formula_syntax import KEYWORDS, NAME
from simstudy._core.lists import grouped
from simstudy._core.study import Point, show_values
from simstudy.config import keys
from simstudy.config.grid import Extensions, expand
from simstudy.config.scope import Names, Scope, formula_of
from simstudy.config.tree import Node, from_python

MAX_WITHIN = 2000  # At one grid point. Their correlations take the square of this.

# Columns of risks.csv and rates.csv, which stand beside the grid variables.
_COLUMNS = (
    "estimator loss risk se replicates failures theta tuning exact rate lower_bound path along "
    "slope slope_se slope_low slope_high theory tolerance verdict reason expected evidence "
    "constant_ratio constant_verdict"
)
_OF_SOLUTIONS = ("value", "low", "high", "crossing", "target", "status")
_OF_ESTIMANDS = ("estimand", "truth")
_FROM_THE_ENGINE = ("data", "estimate", "fixed_rng", "rng", "size", "theta")


class StudyDesign:
    """`scopes` has, for each grid point, a scope at each combination of the unseen axes."""

    def __init__(self, root: Node, folder: Path) -> None:
        definitions, grid, within = map(root.section, ("variables", "grid", "within"))
        cases = [case.mapping() for case in root.listed("cases")]
        self.estimands = _estimands(root)
        _check_variable_names(definitions, [grid, within, *cases], cases, bool(self.estimands))
        unseen = dict(within)
        if self.estimands:
            labels = [{"text": label} for label in self.estimands]
            unseen["estimand"] = from_python(labels, root.value["estimands"].place)
        self.axes = grid | unseen
        self.grid = tuple(dict.fromkeys([*grid, *(name for case in cases for name in case)]))
        known, steps = {*definitions, *self.grid, *unseen}, root.section("steps")
        solved = _solved(root, known, bool(self.estimands))
        known |= {solved} - {""}
        _check_step_labels(steps, known)
        self.names = Names(
            folder,
            known,
            definitions,
            tuple(within),
            tuple(unseen),
            tuple(steps),
            self.axes,
            solved,
        )
        for node in [*root.listed("where"), *root.listed("require")]:
            self.names.check(node)
        for node in [*grid.values(), *within.values(), *(n for c in cases for n in c.values())]:
            self.names.refuse_unseen(node)
        self._root, self._cases = root, cases
        self.scopes = self._expanded({})
        conditions = root.listed("require")
        self.of_trials = [node for node in conditions if self.names.behind(node, (solved,))]
        self._conditions = [node for node in conditions if node not in self.of_trials]
        for scope in (scope for scopes in self.scopes.values() for scope in scopes):
            require(self._conditions, scope)

    def further(self, more: Extensions) -> dict[Point, list[Scope]]:
        """Return the grid points that longer axes add, as far as `require` allows them."""
        conditions = self._conditions
        return {
            point: scopes
            for point, scopes in self._expanded(more).items()
            if point not in self.scopes and all(s.holds(c) for s in scopes for c in conditions)
        }

    def _expanded(self, more: Extensions) -> dict[Point, list[Scope]]:
        expanded = expand(self._root, self.axes, self._cases, self.names, more)
        found = grouped((point_of(scope, self.grid), scope) for scope in expanded)
        for scopes in found.values() if self.names.within else ():
            if len(scopes) > MAX_WITHIN * max(len(self.estimands), 1):
                limit = f"it is over the limit of {MAX_WITHIN:,} values."
                raise self._root.value["within"].error(limit)
            linked(scopes)
        return found


def linked(scopes: list[Scope]) -> list[Scope]:
    """Let each scope of one grid point reach the others, along each `within` axis."""
    along = {axis: {s.point[axis]: s for s in scopes} for axis in scopes[0].names.within}
    for scope in scopes:
        scope.within = along
    return scopes


def point_of(scope: Scope, variables: Iterable[str]) -> Point:
    return Point({name: scope.point[name] for name in variables})


def _estimands(root: Node) -> dict[str, Node | None]:
    """Return each estimand's block, or None for one that theta holds."""
    if (node := root.value.get("estimands")) is None:
        return {}
    if isinstance(node.value, dict):
        if not node.value:
            raise node.error("there is no estimand.")
        return dict(node.value)
    labels: dict[str, Node | None] = {}
    for item in node.items():
        if item.text() in labels:
            raise item.error(f"the estimand {item.value!r} is repeated.")
        labels[item.value] = None
    return labels


def require(conditions: list[Node], scope: Scope) -> None:
    for condition in conditions:
        if not scope.holds(condition):
            names = sorted(formula_of(condition).names)
            values = show_values({name: scope[name] for name in names if name in scope})
            raise condition.error(f"the study needs {condition.value}, but has {values}.")


def refuse_columns(root: Node, columns: Iterable[str]) -> None:
    """A feature's columns are reserved only in the studies that use it."""
    for table in (*map(root.section, ("grid", "within")), *(c.value for c in root.listed("cases"))):
        for name in table.keys() & set(columns):
            raise table[name].error(f"{name!r} is a column of the results; give it another name.")


def _solved(root: Node, variables: set[str], has_estimands: bool) -> str:
    if not root.has("solve"):
        return ""
    if (node := root.value["solve"].mapping(keys.SOLVE).get("for")) is None:
        raise root.value["solve"].error("`solve` needs `for`: the variable to find, such as n.")
    if node.text() in variables:
        raise node.error(
            f"{node.value!r} has values already. `solve` chooses them, so take it out of the grid "
            "and the variables."
        )
    _check_variable_names({}, [{node.value: node}], [], has_estimands)
    refuse_columns(root, _OF_SOLUTIONS)
    return node.value


def _is_word(name: str) -> bool:
    return bool(re.fullmatch(NAME, name)) and name not in KEYWORDS


def _check_variable_names(
    definitions: dict[str, Node],
    columns: list[dict[str, Node]],
    cases: list[dict[str, Node]],
    has_estimands: bool,
) -> None:
    axes: set[str] = set()
    for table in (definitions, *columns):
        for name, node in table.items():
            if not _is_word(name):
                raise node.error("a variable's name must be one word of letters, digits and _.")
            is_column = table is not definitions and name in _COLUMNS.split()
            if is_column or (has_estimands and name in _OF_ESTIMANDS):
                raise node.error(f"{name!r} is a column of the results; give it another name.")
            if name in axes:
                raise node.error(f"{name!r} is an axis of the grid too.")
        if not any(table is each for each in (definitions, *cases)):
            axes |= table.keys()


def _check_step_labels(steps: dict[str, Node], variables: set[str]) -> None:
    for label, node in steps.items():
        if not _is_word(label):
            raise node.error("a step's label must be one word, as it fills a parameter by name.")
        if label in variables or label in _FROM_THE_ENGINE:
            other = "a variable" if label in variables else "a parameter that simstudy fills"
            raise node.error(f"{label!r} is the name of {other} too; give the step another.")
