"""A config's tree, checked whole and resolved into a `Study`."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from simstudy._core.declare import mark_of
from simstudy._core.errors import Place, StudyError, suggest
from simstudy._core.study import Call, Cell, Curve, DataFile, Study, Summary, is_number, show_values
from simstudy.config import blocks, keys
from simstudy.config.blocks import Block, Role
from simstudy.config.finding import Finder
from simstudy.config.formula import KEYWORDS, MAX_WHOLE
from simstudy.config.grid import expand
from simstudy.config.scope import Names, Scope, formula_of
from simstudy.config.settings import Settings
from simstudy.config.spaces import Spaces
from simstudy.config.tree import Node

# Columns of risks.csv and rates.csv, which stand beside the grid variables.
_COLUMNS = (
    "estimator loss risk se replicates failures theta tuning exact rate lower_bound path along "
    "slope slope_se slope_low slope_high theory tolerance verdict reason expected evidence "
    "constant_ratio constant_verdict"
)


@dataclass(frozen=True)
class _Pair:
    """An estimator and a loss, with the settings that hold for the two together."""

    estimator: str
    loss: str
    tunings: Spaces
    model: Block
    loss_block: Block
    bounds: list[Block]
    settings: Settings


def build(root: Node, name: str, folder: Path, only: Sequence[str]) -> Study:
    return _Builder(root, folder).study(name, only)


class _Builder:
    def __init__(self, root: Node, folder: Path) -> None:
        self.root, self.top = root, root.mapping(keys.STUDY)
        for _key, node in self.top.items():
            if node.value is None:
                raise node.error("this key has no value. Check the indentation below it.")
        if "loss" in self.top and "losses" in self.top:
            raise self.top["losses"].error("give `loss` or `losses`, not both.")
        definitions, axes = self._section("variables"), self._section("grid")
        cases = [case.mapping() for case in self._items("cases")]
        self.variables = tuple(dict.fromkeys([*axes, *(name for case in cases for name in case)]))
        _check_variable_names(definitions, axes, cases)
        self.names = Names(folder, {*definitions, *self.variables}, definitions)
        for node in [*self._items("where"), *self._items("require")]:
            self.names.check(node)
        self.scopes = expand(root, axes, cases, self.names)
        for condition in self._items("require"):
            for scope in self.scopes:
                if not scope.holds(condition):
                    raise _unmet(condition, scope)
        self.finder = Finder(folder)
        self.block: Callable[[Node, Role], Block] = cache(
            lambda node, role: Block(node, role, self.finder, self.names)
        )
        self.default_along = next(
            (
                Node(name, root.place.child("along"))
                for name in self.variables
                if all(is_number(s.point[name]) and s.point[name] > 0 for s in self.scopes)
            ),
            None,
        )

    def _section(self, key: str) -> dict[str, Node]:
        return self.top[key].mapping() if key in self.top else {}

    def _items(self, key: str) -> list[Node]:
        return self.top[key].items() if key in self.top else []

    def _required(self, key: str, nodes: dict[str, Node]) -> Node:
        if key not in nodes:
            raise self.root.error(f"the config needs `{key}`: {keys.STUDY[key]['description']}")
        return nodes[key]

    def study(self, name: str, only: Sequence[str]) -> Study:
        constants = Scope(self.names, {}, self.names.definitions)
        seed = constants.whole(self.top["seed"], 0, MAX_WHOLE) if "seed" in self.top else 0
        title, claim = (
            self.top[key].text() if key in self.top else "" for key in ("title", "claim")
        )
        if not self._section("curves") and not self._required("estimators", self.top).mapping():
            raise self.top["estimators"].error("there is no estimator.")
        pairs = [
            pair for item in self._section("estimators").items() for pair in self._pairs(*item)
        ]
        thetas = self._thetas() if pairs else []
        cells = [cell for scope in self.scopes for cell in self._cells(scope, thetas, pairs)]
        curves = [curve for item in self._section("curves").items() for curve in self._curve(*item)]
        labels = [*self._section("estimators"), *self._section("curves")]
        for label in only:
            if label not in labels:
                raise StudyError(
                    Place("--only"), f"no estimator {label!r}.{suggest(label, labels)}"
                )
        cells = [cell for cell in cells if not only or cell.estimator in only]
        curves = [curve for curve in curves if not only or curve.label in only]
        if not cells and not curves:
            raise self.root.error("`where` leaves nothing to run at any grid point.")
        self.finder.take_fingerprints()
        warnings = tuple(
            f"{node.place}: nothing uses this variable."
            for variable, node in self.names.definitions.items()
            if variable not in self.names.used and variable not in self.variables
        )
        files = tuple(each for each in self.names.objects.values() if isinstance(each, DataFile))
        sources = {module: source.text for module, source in self.finder.sources.items()}
        return Study(
            name, title or name, claim, seed, self.variables, tuple(cells), tuple(curves),
            self.root.plain(), self.root.place, warnings, files, sources,
        )  # fmt: skip

    def _thetas(self) -> list[Spaces]:
        found = [
            self.block(node, blocks.THETA) for node in self._required("theta", self.top).items()
        ]
        names = [_short_name(block) for block in found]
        labels = [
            f"{name} {index}" if names.count(name) > 1 else name for index, name in enumerate(names)
        ]
        return [
            Spaces(block, self.finder, self.names, label if len(found) > 1 else "")
            for block, label in zip(found, labels, strict=True)
        ]

    def _settings(self, *owners: Block) -> Settings:
        """Later owners win."""
        nodes = {key: node for key, node in self.top.items() if key in keys.OVERRIDE}
        expect = None
        for owner in owners:
            nodes |= _overrides(owner)
            expect = owner.reserved.get("expect", expect)
        return Settings(
            nodes, expect, self.names, self.variables, self._section("grid"), self.default_along
        )

    def _pairs(self, label: str, node: Node) -> list[_Pair]:
        estimator = self.block(node, blocks.ESTIMATOR)
        tunings = Spaces(estimator, self.finder, self.names)
        losses = {name: self.block(n, blocks.LOSS) for name, n in self._section("losses").items()}
        if "loss" in _overrides(estimator) or not losses:
            loss = self.block(self._required("loss", self.top | _overrides(estimator)), blocks.LOSS)
            losses = {_short_name(loss): loss}
        pairs = []
        for name, loss in losses.items():
            if "loss" in _overrides(loss):
                loss = self.block(_overrides(loss)["loss"], blocks.LOSS)
            settings = self._settings(losses[name], estimator)
            model = self.block(self._required("model", settings.nodes), blocks.MODEL)
            bound = settings.nodes.get("lower_bound")
            bounds = [self.block(item, blocks.BOUND) for item in (bound.items() if bound else [])]
            pairs.append(_Pair(label, name, tunings, model, loss, bounds, settings))
        return pairs

    def _cells(self, scope: Scope, thetas: list[Spaces], pairs: list[_Pair]) -> list[Cell]:
        pairs = [p for p in pairs if p.tunings.block.applies(scope) and p.loss_block.applies(scope)]
        candidates = tuple(
            theta.at(scope) for theta in thetas if pairs and theta.block.applies(scope)
        )
        if pairs and not candidates:
            raise scope.error(self.top["theta"], "`where` leaves no theta")
        calls: dict[Block, Call] = {}

        def bound(block: Block) -> Call:
            return calls.get(block) or calls.setdefault(block, block.bind(scope))

        return [
            Cell(
                point=scope.point,
                estimator=pair.estimator,
                loss=pair.loss,
                thetas=candidates,
                model=bound(pair.model),
                tunings=pair.tunings.at(scope),
                loss_call=bound(pair.loss_block),
                summary=pair.settings.summary(scope, _own_summary(pair.loss_block)),
                replicates=pair.settings.replicates(scope),
                simulate=scope.holds(pair.settings.nodes.get("simulate")),
                bounds=tuple(bound(block) for block in pair.bounds if block.applies(scope)),
                theory=pair.settings.theory(scope),
            )
            for pair in pairs
        ]

    def _curve(self, label: str, node: Node) -> list[Curve]:
        if label in self._section("estimators"):
            raise node.error("an estimator has this label too.")
        block = self.block(node, blocks.CURVE)
        settings = self._settings(block)
        return [
            Curve(scope.point, label, block.bind(scope), settings.theory(scope))
            for scope in self.scopes
            if block.applies(scope)
        ]


def _overrides(block: Block) -> dict[str, Node]:
    return block.reserved["override"].mapping(keys.OVERRIDE) if "override" in block.reserved else {}


def _own_summary(loss: Block) -> Summary:
    return Summary(mark_of(loss.function.target, "summary") or "mean")


def _short_name(block: Block) -> str:
    return re.split(r"[:.]", block.function.name)[-1].strip(" <>")


def _unmet(condition: Node, scope: Scope) -> StudyError:
    values = {name: scope[name] for name in sorted(formula_of(condition).names) if name in scope}
    return condition.error(f"the study needs {condition.value}, but has {show_values(values)}.")


def _check_variable_names(
    definitions: dict[str, Node], axes: dict[str, Node], cases: list[dict[str, Node]]
) -> None:
    for table in (definitions, axes, *cases):
        for name, node in table.items():
            if not re.fullmatch(r"[^\W\d]\w*", name) or name in KEYWORDS:
                raise node.error("a variable's name must be one word of letters, digits and _.")
            if table is not definitions and name in _COLUMNS.split():
                raise node.error(f"{name!r} is a column of the results; give it another name.")
            if table is not definitions and table is not axes and name in axes:
                raise node.error(f"{name!r} is an axis of the grid too.")
