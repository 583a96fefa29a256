"""A config's tree, checked whole and resolved into a `Study`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from simstudy._core.errors import Place, StudyError, nearest, suggest
from simstudy._core.study import Cell, Curve, DataFile, Point, Settle, Study, is_number
from simstudy.config import blocks, keys, presentation, settle, solve
from simstudy.config.blocks import Block, Role
from simstudy.config.cells import CellMaker, Pair, Plan
from simstudy.config.design import StudyDesign, point_of, refuse_columns
from simstudy.config.finding import Finder
from simstudy.config.formula import MAX_WHOLE
from simstudy.config.laws import LawMaker
from simstudy.config.scope import Scope, refuse_cycles
from simstudy.config.settings import FORMULAS, Settings
from simstudy.config.spaces import Spaces
from simstudy.config.tree import Node


def build(root: Node, name: str, folder: Path, only: Sequence[str]) -> Study:
    return _Builder(root, folder).study(name, only)


class _Builder:
    def __init__(self, root: Node, folder: Path) -> None:
        self.root, self.top = root, root.mapping(keys.STUDY)
        for node in self.top.values():
            if node.value is None:
                raise node.error("this key has no value. Check the indentation below it.")
        if "loss" in self.top and "losses" in self.top:
            raise self.top["losses"].error("give `loss` or `losses`, not both.")
        self.design = StudyDesign(root, folder)
        self.names, self.finder = self.design.names, Finder(folder, root)
        self._made: dict[tuple[Node, Role], Block] = {}
        self._laws: dict[Node, LawMaker] = {}
        if not root.section("curves") and not self._required("estimators", self.top).mapping():
            raise self.top["estimators"].error("there is no estimator.")
        self.estimators = self._blocks("estimators", blocks.ESTIMATOR)
        self.curves = self._blocks("curves", blocks.CURVE)
        self.variables = self.design.grid + self._shown_axes()
        self.default_along = next(
            (
                Node(name, root.place.child("along"))
                for name in self.variables
                if all(
                    is_number(scope.point[name]) and scope.point[name] > 0
                    for scopes in self.design.scopes.values()
                    for scope in scopes
                )
            ),
            None,
        )

    def block(self, node: Node, role: Role) -> Block:
        if (node, role) not in self._made:
            self._made[node, role] = Block(node, role, self.finder, self.names)
        return self._made[node, role]

    def _blocks(self, key: str, role: Role) -> dict[str, Block]:
        return {label: self.block(node, role) for label, node in self.root.section(key).items()}

    def _required(self, key: str, nodes: dict[str, Node]) -> Node:
        if key not in nodes:
            raise self.root.error(f"the config needs `{key}`: {keys.STUDY[key]['description']}")
        return nodes[key]

    def _shown_axes(self) -> tuple[str, ...]:
        """A `within` axis that `best_over` picks from is a column only if more depends on it."""
        picked = {name for estimator in self.estimators.values() for name in estimator.picked}
        shown = set(self.names.unseen) - picked
        owners = list(self.curves.values())
        shown.update(*(curve.axes for curve in owners))
        for estimator in self.estimators.values():
            losses = self._losses(estimator).values()
            shown |= set(estimator.axes).union(*(b.axes for b in losses)) - set(estimator.picked)
            owners += [estimator, *losses]
        for nodes in (self.top, *map(_overrides, owners)) if picked else ():
            formulas = (node for key, node in nodes.items() if key in FORMULAS)
            shown.update(*(self.names.behind(node, self.names.unseen) for node in formulas))
        return tuple(name for name in self.names.unseen if name in shown)

    def study(self, name: str, only: Sequence[str]) -> Study:
        constants = Scope(self.names, {}, self.names.definitions)
        seed = constants.whole(self.top["seed"], 0, MAX_WHOLE) if "seed" in self.top else 0
        title, claim = (
            self.top[key].text() if key in self.top else "" for key in ("title", "claim")
        )
        plan = self._plan()
        cells, curves = self._bound(plan, self.design.scopes, only)
        labels = [*self.estimators, *self.curves]
        for label in only:
            if label not in labels:
                raise StudyError(
                    Place("--only"), f"no estimator {label!r}.{suggest(label, labels)}"
                )
        if not cells and not curves:
            raise self.root.error("`where` leaves nothing to run at any grid point.")
        reserve, open_axis = self._settle(plan, constants, only)
        figure, table = self._presentation(plan)
        self.finder.take_fingerprints()
        return Study(
            name=name,
            title=title or name,
            claim=claim,
            seed=seed,
            variables=self.variables,
            estimands=tuple(self.design.estimands),
            cells=cells,
            curves=curves,
            config=self.root.plain(),
            place=self.root.place,
            warnings=self._warnings(plan),
            notes=self._notes(),
            files=tuple(each for each in self.names.objects.values() if isinstance(each, DataFile)),
            functions=self.finder.functions,
            folder=self.names.folder,
            unwatched=tuple(node.text() for node in self.root.listed("unwatched")),
            sources={module: source.text for module, source in self.finder.sources.items()},
            settle=reserve,
            open_axis=open_axis,
            solved=self.names.solved,
            figure=figure,
            table=table,
        )

    def _presentation(self, plan: Plan) -> tuple[dict[str, Any], dict[str, Any]]:
        if "figure" not in self.top and "table" not in self.top:
            return {}, {}
        points = (point_of(s, self.variables) for own in self.design.scopes.values() for s in own)
        labels = [(pair.estimator, pair.label) for pair in plan.pairs]
        labels += [(label, "") for label in self.curves]
        levels = presentation.levels_of(self.variables, points, labels)
        figure, table = (
            self.top.get(key, Node({}, self.root.place)) for key in ("figure", "table")
        )
        return (
            presentation.read_figure(figure, levels, self.names.folder),
            presentation.read_table(table, levels),
        )

    def _bound(
        self, plan: Plan, points: dict[Point, list[Scope]], only: Sequence[str]
    ) -> tuple[tuple[Cell, ...], tuple[Curve, ...]]:
        cells = (cell for each in points.items() for cell in CellMaker(plan, *each).cells())
        curves = (curve for each in self.curves.items() for curve in self._curve(*each, points))
        return (
            tuple(cell for cell in cells if not only or cell.estimator in only),
            tuple(curve for curve in curves if not only or curve.label in only),
        )

    def _settle(
        self, plan: Plan, constants: Scope, only: Sequence[str]
    ) -> tuple[Settle | None, str]:
        """The further points are bound now, so that their errors too come before any work."""
        is_on, node = settle.read(self.top.get("settle"), constants, self.variables)
        claims = [pair.settings for pair in plan.pairs if "rate" in pair.settings.nodes]
        if is_on and not claims:
            raise self.top["settle"].error("no estimator has a `rate`, so there is none to settle.")
        axis, objection = settle.open_axis(claims, self.design)
        if node is None:
            return Settle() if is_on else None, axis
        if objection:
            raise node.error(objection)
        up_to = constants.positive(node)
        settle.refuse_short(node, up_to, axis, [point[axis] for point in self.design.scopes])
        further = self.design.further({axis: partial(settle.further_values, up_to)})
        return Settle(*self._bound(plan, further, only)), axis

    def _warnings(self, plan: Plan) -> tuple[str, ...]:
        unused = [
            f"{node.place}: nothing uses this variable."
            for variable, node in self.names.definitions.items()
            if variable not in self.names.used and variable not in self.design.axes
            if variable not in self.variables
        ]
        users = [*plan.steps.values(), *self.estimators.values(), *(p.loss for p in plan.pairs)]
        named = {label for block in users for label in block.steps.values()}
        unused += [
            f"{block.node.place}: nothing names this step, so it is not run."
            for label, block in plan.steps.items()
            if label not in named
        ]
        unused += [
            f"{block.node.place}: the variable {name!r} does not reach {block.function.name}, "
            f"which is another library's. If it should, write `{name}: {name}` in this block."
            for block in self._made.values()
            if block.function.is_from_a_library
            for name in block.replaced
        ]
        return (*unused, *self._misspelt_values())

    def _misspelt_values(self) -> Iterator[str]:
        """A word that is like none of the values may just have been left out with `--set`."""
        scopes = [scope for own in self.design.scopes.values() for scope in own]
        for (name, word), node in self.names.compared.items():
            texts = {  # By their labels, which a formula does not see.
                scope.point.get(name, value): value
                for scope in scopes
                if isinstance(value := scope.worked_out.get(name), str)
            }
            if word not in texts.values() and (near := nearest(word, texts, cutoff=0.75)):
                yield f"{node.place}: {name} is never {word!r}. Did you mean {texts[near]!r}?"

    def _notes(self) -> tuple[str, ...]:
        replaced = {
            f"{name} in {block.function.name}": None
            for block in self._made.values()
            if not (block.function.is_from_a_library or block.function.is_builtin)
            for name in block.replaced
            if name in block.inherited
        }
        return (f"Variables replace the defaults of {', '.join(replaced)}.",) * bool(replaced)

    def _plan(self) -> Plan:
        steps = self._blocks("steps", blocks.STEP)
        needs = {label: block.steps.values() for label, block in steps.items()}
        refuse_cycles(needs, self.root.section("steps"), "steps")
        estimands = {
            label: self.block(node, blocks.ESTIMAND) if node else None
            for label, node in self.design.estimands.items()
        }
        pairs = [pair for item in self.estimators.items() for pair in self._pairs(*item)]
        thetas = self._thetas() if pairs else []
        if name := self.names.solved:
            parameters = {each for block in self._made.values() for each in block.parameters}
            solve.refuse_idle(self.top["solve"].value["for"], name in self.names.used, parameters)
        if any(pair.law for pair in pairs):
            refuse_columns(self.root, ("law", "distance", "noise_floor"))
        conditions = self.design.of_trials
        return Plan(self.root, self.variables, thetas, steps, estimands, pairs, conditions)

    def _thetas(self) -> list[Spaces]:
        found = [
            self.block(node, blocks.THETA) for node in self._required("theta", self.top).items()
        ]
        for block in found:
            if "where" in block.reserved:
                self.names.refuse_unseen(block.reserved["where"])
        names = [_short_name(block) for block in found]
        labels = [
            f"{name} {index}" if names.count(name) > 1 else name for index, name in enumerate(names)
        ]
        return [
            Spaces(block, self.finder, self.names, label if len(found) > 1 else "")
            for block, label in zip(found, labels, strict=True)
        ]

    def _settings(self, *owners: Block, has_law: bool = False) -> Settings:
        """Later owners win."""
        nodes = {key: node for key, node in self.top.items() if key in keys.OVERRIDE}
        if owners[0].is_formula and "expect" not in owners[0].reserved:
            nodes.pop("rate", None)  # A line drawn for comparison makes no claim.
        expect = None
        for owner in owners:
            nodes |= _overrides(owner)
            expect = owner.reserved.get("expect", expect)
        return Settings(
            nodes, expect, self.names, self.variables, self.design.axes, self.default_along, has_law
        )

    def _losses(self, estimator: Block) -> dict[str, Block]:
        if "loss" in _overrides(estimator) or not self.root.section("losses"):
            loss = self.block(self._required("loss", self.top | _overrides(estimator)), blocks.LOSS)
            return {_short_name(loss): loss}
        return self._blocks("losses", blocks.LOSS)

    def _pairs(self, label: str, estimator: Block) -> list[Pair]:
        tunings, pairs = Spaces(estimator, self.finder, self.names), []
        timeout = (self.top | _overrides(estimator)).get("timeout")
        for name, owner in self._losses(estimator).items():
            loss = self.block(_overrides(owner).get("loss", owner.node), blocks.LOSS)
            law = self._law(loss.reserved.get("law") or owner.reserved.get("law"))
            settings = self._settings(owner, estimator, has_law=bool(law))
            changes = [o["solve"] for o in map(_overrides, (owner, estimator)) if "solve" in o]
            solving = solve.fields_of(self.top.get("solve"), changes, self.names)
            model = self.block(self._required("model", settings.nodes), blocks.MODEL)
            bound = settings.nodes.get("lower_bound")
            bounds = [self.block(item, blocks.BOUND) for item in (bound.items() if bound else [])]
            pairs.append(
                Pair(label, name, tunings, model, loss, bounds, settings, timeout, law, solving)
            )
        _refuse_idle_expectations([pair.settings for pair in pairs], estimator)
        return pairs

    def _law(self, node: Node | None) -> LawMaker | None:
        if node and node not in self._laws:
            self._laws[node] = LawMaker(node, self.finder, self.names)
        return self._laws[node] if node else None

    def _curve(self, label: str, block: Block, points: dict[Point, list[Scope]]) -> list[Curve]:
        if label in self.estimators:
            raise block.node.error("an estimator has this label too.")
        settings = self._settings(block)
        _refuse_idle_expectations([settings], block)
        shown = {
            point_of(scope, self.variables): (grid_point, scope)
            for grid_point, scopes in points.items()
            for scope in scopes
            if block.applies(scope)
        }
        return [
            Curve(
                point,
                grid_point,
                label,
                block.bind(scope),
                settings.theory(scope),
                block.is_formula,
            )
            for point, (grid_point, scope) in shown.items()
        ]


def _overrides(block: Block) -> dict[str, Node]:
    return block.reserved["override"].mapping(keys.OVERRIDE) if "override" in block.reserved else {}


def _refuse_idle_expectations(of_each_loss: list[Settings], owner: Block) -> None:
    """An estimator's `expect` skips the losses that have no claim, as long as one has."""
    has_claim = any(settings.has_claim for settings in of_each_loss)
    for settings in of_each_loss:
        idle = settings.idle_expectation
        if idle and not (has_claim and idle is owner.reserved.get("expect")):
            raise idle.error("without a `rate` or a `law` there is no verdict to expect.")


def _short_name(block: Block) -> str:
    return re.split(r"[:.]", block.function.name)[-1].strip(" <>")
