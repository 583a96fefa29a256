"""The cells of one grid point: a study's blocks, bound to the values there."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from simstudy._core.declare import mark_of, traits_of
from simstudy._core.errors import suggest
from simstudy._core.study import (
    Call,
    Cell,
    Estimand,
    Keep,
    Point,
    Solve,
    Space,
    Step,
    Summary,
    has_candidates,
    is_number,
    show,
)
from simstudy.config import keys, solve
from simstudy.config.blocks import Block
from simstudy.config.design import linked, point_of, require
from simstudy.config.laws import LawMaker
from simstudy.config.scope import Scope
from simstudy.config.settings import Settings, time_limit
from simstudy.config.spaces import Spaces
from simstudy.config.tree import Node

# The most numbers of one estimate that are kept.
KEPT_BY_DEFAULT, KEPT_WITH_ESTIMANDS, KEPT_ON_REQUEST = 32, 256, 100_000


@dataclass(frozen=True, eq=False)
class Pair:
    """An estimator and a loss, with the settings that hold for the two together."""

    estimator: str
    label: str  # Of the loss.
    tunings: Spaces
    model: Block
    loss: Block
    bounds: list[Block]
    settings: Settings
    timeout: Node | None  # Of the estimator, which a loss's own must not shorten.
    law: LawMaker | None
    solve: dict[str, Node]  # Empty unless the study solves.


@dataclass(frozen=True)
class Plan:
    """What is the same at every grid point."""

    root: Node
    variables: tuple[str, ...]
    thetas: list[Spaces]
    steps: dict[str, Block]
    estimands: dict[str, Block | None]
    pairs: list[Pair]
    conditions: list[Node]  # Those of `require` that speak of the variable of `solve`.


class CellMaker:
    """It binds each block once for all the `within` values and estimands that leave it the same."""

    def __init__(
        self, plan: Plan, grid_point: Point, scopes: list[Scope], tried: float | None = None
    ) -> None:
        """Blocks see the value that `solve` tries. Claims, and `where`, hold for all values."""
        self._plan, self._grid_point, self._tried = plan, grid_point, tried
        self._unsolved = self._scopes = scopes
        if tried is not None:
            self._scopes = linked([scope.solved_as(tried) for scope in scopes])
        self._first = self._scopes[0]
        self._made: dict[tuple[Any, ...], Any] = {}

    def cells(self) -> list[Cell]:
        plan = self._plan
        wanted: dict[tuple[Point, Pair], int] = {}
        for index, scope in enumerate(self._scopes):
            point = point_of(scope, plan.variables)
            for pair in plan.pairs:
                if pair.tunings.block.applies(scope) and pair.loss.applies(scope):
                    wanted.setdefault((point, pair), index)
        estimands: dict[str, set[str | None]] = {}
        for point, pair in wanted:
            estimands.setdefault(pair.estimator, set()).add(point.get("estimand"))
        return [
            (self._solving if pair.solve else self._cell)(
                pair, point, index, len(estimands[pair.estimator]) == 1
            )
            for (point, pair), index in wanted.items()
        ]

    def _solving(self, pair: Pair, point: Point, index: int, has_one: bool) -> Cell:
        plan, scope = self._plan, self._scopes[index]
        takers = [pair.model, pair.tunings.block, pair.loss, *(t.block for t in plan.thetas)]
        between = solve.interval_of(pair.solve, scope, takers)

        def at(value: float) -> Cell:
            value = round(value) if between.whole else float(value)
            make = partial(CellMaker, plan, self._grid_point, self._scopes, value)
            maker: CellMaker = self._once(make, CellMaker, repr(value))
            require(plan.conditions, maker._scopes[index])
            return maker._cell(pair, Point({**point, scope.names.solved: value}), index, has_one)

        at(between.high)  # Binding both ends checks every formula before any work starts.
        return replace(
            at(between.low),
            point=point,
            bounds=self._bounds(pair, scope),
            solve=Solve(between, solve.target_of(pair.solve, scope, pair.loss), at),
            tried_value=None,
        )

    def _thetas(self) -> tuple[Space, ...]:
        first = self._unsolved[0]
        if not (own := [each for each in self._plan.thetas if each.block.applies(first)]):
            raise first.error(self._plan.root.value["theta"], "`where` leaves no theta")
        return tuple(each.at(self._first) for each in own)

    def _bounds(self, pair: Pair, scope: Scope) -> tuple[Call, ...]:
        return tuple(self._call(block, scope) for block in pair.bounds if block.applies(scope))

    def _once(self, make: Callable[[], Any], *key: Any) -> Any:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def _cell(self, pair: Pair, point: Point, index: int, has_one: bool) -> Cell:
        scope, unsolved = self._scopes[index], self._unsolved[index]
        thetas = self._once(self._thetas, Space)
        estimator, settings = pair.tunings.block, pair.settings
        tunings = self._once(
            lambda: pair.tunings.at(self._first, self._steps(estimator)), estimator
        )
        loss_at = partial(self._loss, pair, scope)
        for choice in tunings.choices if estimator.picked else tunings.choices[:1]:
            loss_at(choice.values)  # Binding checks every formula before any work starts.
        self._once(partial(self._refuse_stray_defaults, pair, scope, thetas), pair, "defaults")
        kind = mark_of(pair.loss.function.target, "summary") or "mean"
        law = pair.law.at(scope) if pair.law else None
        cell = Cell(
            point=point,
            grid_point=self._grid_point,
            estimator=pair.estimator,
            loss=pair.label,
            thetas=thetas,
            model=self._call(pair.model, scope),
            tunings=tunings,
            loss_at=loss_at,
            estimand=self._estimand(scope, has_one),
            keep=self._once(partial(self._keep, pair), estimator, "keep"),
            worst=_worst(pair.loss, scope, has_candidates(thetas, tunings)),
            summary=settings.summary(unsolved, Summary(kind, law=law)),
            replicates=settings.replicates(unsolved),
            simulate=unsolved.holds(settings.nodes.get("simulate")),
            bounds=() if pair.solve else self._bounds(pair, scope),
            theory=settings.theory(unsolved),
            timeout=time_limit(pair.timeout, scope),
            loss_timeout=time_limit(settings.nodes.get("timeout"), scope),
            allowed_failures=settings.allowed_failures(unsolved),
            tried_value=self._tried,
        )
        if pair.law:
            pair.law.refuse_unfit(cell, is_solving=bool(pair.solve))
        return cell

    def _refuse_stray_defaults(self, pair: Pair, scope: Scope, thetas: tuple[Space, ...]) -> None:
        """A built-in must not assume sigma = 1, say, where the model alone was told otherwise."""
        truths = [each.block for each in self._plan.thetas if each.block.applies(self._first)]
        model = self._call(pair.model, scope)
        setters = [(pair.model, {**model.function.defaults, **model.arguments})]
        for block, space in zip(truths, thetas, strict=True):
            values = space.choices[0].call.arguments
            is_fixed = len(space.choices) == 1
            setters.append((block, {name: values[name] for name in block.given if is_fixed}))
        for block in (pair.tunings.block, pair.loss, *pair.bounds, *truths):
            for name in block.open if block.function.is_builtin else ():
                default = block.function.defaults.get(name)
                for setter, values in setters[: 1 if block in truths else None]:
                    if (
                        is_number(default)
                        and is_number(values.get(name))
                        and values[name] != default
                    ):
                        raise block.node.error(
                            f"{block.function.name} would take {name} = {show(default)}, but "
                            f"{setter.function.name} has {show(values[name])}. Put {name!r} under "
                            "`variables` so that both get it, or set it in this block."
                        )

    def _call(self, block: Block, scope: Scope) -> Call:
        values = () if block.follows else [scope.point[axis] for axis in block.axes]
        return self._once(lambda: block.bind(scope, steps=self._steps(block)), block, *values)

    def _steps(self, block: Block) -> dict[str, Step]:
        return {
            label: self._once(partial(self._step, label), label) for label in block.steps.values()
        }

    def _step(self, label: str) -> Step:
        return Step(label, self._call(self._plan.steps[label], self._first))

    def _loss(self, pair: Pair, scope: Scope, tuning: Mapping[str, Any]) -> Call:
        """A loss that names a `within` axis gets the value that `best_over` tries."""
        picked = {
            name: tuning[name] for name in pair.tunings.block.picked if name in pair.loss.axes
        }
        if picked:
            scopes = self._once(lambda: {Point(each.point): each for each in self._scopes}, Point)
            scope = scopes.get(Point(scope.point | picked), scope)
        return self._call(pair.loss, scope)

    def _estimand(self, scope: Scope, is_only: bool) -> Estimand | None:
        if not self._plan.estimands:
            return None
        block = self._plan.estimands[label := scope.point["estimand"]]
        return self._once(
            lambda: Estimand(label, self._call(block, scope) if block else None, is_only),
            *(Estimand, label, is_only),
        )

    def _keep(self, pair: Pair) -> Keep:
        estimator = pair.tunings.block
        if (asked := estimator.flag("keep", self._first)) is not None:
            return Keep(KEPT_ON_REQUEST * asked, KEPT_ON_REQUEST * asked)
        most = KEPT_WITH_ESTIMANDS if self._plan.estimands else KEPT_BY_DEFAULT
        losses = [each.loss for each in self._plan.pairs if each.estimator == pair.estimator]
        if any(traits_of(loss.function.target).reads_fields for loss in losses):
            return Keep(most, most)
        return Keep(0 if estimator.function.is_batched else most)


def _worst(loss: Block, scope: Scope, competes: bool) -> str:
    if node := loss.reserved.get("worst"):
        if (word := str(scope.value(node))) not in keys.WORST:
            raise node.error(f"{word!r} is no way to be worse.{suggest(word, keys.WORST)}")
        return word
    if (own := traits_of(loss.function.target).worst) is None and competes:
        raise loss.node.error(
            f"with `worst_over` or `best_over`, say which {loss.function.name} is the worse: "
            "`worst: largest` for the size of a test, or `worst: least` for its power."
        )
    return own or "largest"
