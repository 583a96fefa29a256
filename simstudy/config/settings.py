"""The keys that an estimator, a loss or a curve may override, read at one grid point."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from simstudy._core.errors import suggest
from simstudy._core.study import CONSTANT_TOLERANCE, Replicates, Summary, Theory
from simstudy.config import keys
from simstudy.config.claims import Claim
from simstudy.config.formula import FormulaError, check_rate
from simstudy.config.grid import levels
from simstudy.config.scope import Names, Scope
from simstudy.config.tree import Node

DEFAULT_REPLICATES = 1000
MAX_REPLICATES = 10**10

FORMULAS = (
    *("replicates", "rate", "along", "fit", "tolerance", "rivals", "constant", "simulate"),
    *("timeout", "failures"),
)


def _is_set(node: Node) -> bool:
    return node.word not in ("null", "~") and not node.is_empty_list


def time_limit(node: Node | None, scope: Scope) -> float:
    return scope.positive(node) if node and _is_set(node) else math.inf


class Settings:
    def __init__(
        self,
        nodes: Mapping[str, Node],
        expect: Node | None,
        names: Names,
        variables: tuple[str, ...],
        axes: Mapping[str, Node],
        default_along: Node | None,
        has_law: bool = False,
    ) -> None:
        # `rate: null` in an override takes the study's rate away.
        self.nodes = {key: node for key, node in nodes.items() if _is_set(node)}
        self._expect, self._has_law, self._solves = expect, has_law, bool(names.solved)
        for key in FORMULAS:
            if key in self.nodes:
                names.check(self.nodes[key])
        self._claim = claim = Claim(self.nodes["rate"]) if "rate" in self.nodes else None
        if claim and claim.is_sum and "constant" in self.nodes:
            raise self.nodes["constant"].error(
                "a list of terms has free constants. Write the sum as one formula, or take the "
                "constant away with `constant: null`."
            )
        for node in [*(claim.terms.values() if claim else ()), *self._listed("rivals")]:
            try:
                check_rate(node.text())
            except FormulaError as error:
                raise node.error(str(error)) from None
        along = self.nodes.get("along", None if "along" in nodes else default_along)
        self._along = {term.text(): term for term in along.items()} if along else {}
        if along and len(self._along) < len(along.items()):
            raise along.error("a term is repeated.")
        moving = names.behind(along, variables) if along else set()
        self.behind_first_term = names.behind(along.items()[0], variables) if along else set()
        self._axes, self._variables, self._moving = axes, variables, moving
        self._follows: dict[Node, bool] = {}
        self._setting = [name for name in variables if name not in moving]
        if "rate" in self.nodes and not along:
            raise self.nodes["rate"].error(
                "a rate needs a grid variable with positive values to take the slope along."
            )
        tolerance = self.nodes.get("tolerance")
        if tolerance and len(tolerance.items()) not in (1, len(self._along)):
            raise tolerance.error(f"expected one value per `along` term: {len(self._along)}.")

    def _listed(self, key: str) -> list[Node]:
        return self.nodes[key].items() if key in self.nodes else []

    @property
    def idle_expectation(self) -> Node | None:
        """An `expect` that has no claim to speak of here."""
        is_idle = self._expect and self._expect.word not in ("any", "matches", "holds")
        return self._expect if is_idle and not self.has_claim else None

    @property
    def has_claim(self) -> bool:
        return "rate" in self.nodes or self._has_law or self._solves

    def _expected(self, scope: Scope) -> str:
        word = str(scope.value(self._expect)) if self._expect else "matches"
        if self._expect and word not in keys.EXPECTATIONS:
            hint = suggest(word, keys.EXPECTATIONS)
            raise self._expect.error(f"{word!r} is no verdict to expect.{hint}")
        if self._expect and word == "no_crossing" and not self._solves:
            raise self._expect.error("only a study with `solve` can have no crossing.")
        return self._claim.expectation(word, self._expect) if self._claim else word

    def theory(self, scope: Scope) -> Theory:
        along = {text: scope.positive(term) for text, term in self._along.items()}
        setting = {name: self._setting_of(name, scope) for name in self._setting}
        in_fit = scope.holds(self.nodes.get("fit"))
        if (claim := self._claim) is None:
            expected = self._expected(scope) if self.has_claim else "any"
            return Theory(
                along, setting, in_fit, expect=expected, wants_slope="along" in self.nodes
            )
        rivals = self._listed("rivals")
        terms = {text: scope.positive(term) for text, term in claim.terms.items()}
        return Theory(
            along,
            setting,
            in_fit,
            sum(terms.values()),
            claim.text,
            {rival.text(): scope.positive(rival) for rival in rivals},
            self._tolerance(scope),
            *self._constant(scope),
            self._expected(scope),
            claim.bound,
            terms if claim.is_sum else {},
        )

    def _setting_of(self, name: str, scope: Scope) -> Any:
        """A grid variable that follows `along`, as p = 2*n does, sets a series by its formula."""
        node, value = self._axes.get(name) or scope.definitions[name], scope.point[name]
        if node not in self._follows:
            self._follows[node] = bool(scope.names.behind(node, self._variables) & self._moving)
        if not self._follows[node] or node.has("levels"):
            return value
        position = list(levels(node, scope)).index(value) if name in self._axes else 0
        is_listed = isinstance(node.value, list) or (position == 0 and isinstance(node.value, str))
        return str(node.items()[position].plain()) if is_listed else f"value {position + 1}"

    def _tolerance(self, scope: Scope) -> tuple[float, ...] | None:
        if "tolerance" not in self.nodes:
            return None
        values = tuple(scope.positive(node) for node in self.nodes["tolerance"].items())
        return values * len(self._along) if len(values) == 1 else values

    def _constant(self, scope: Scope) -> tuple[float | None, float]:
        if (node := self.nodes.get("constant")) is None:
            return None, CONSTANT_TOLERANCE
        fields = node.mapping(keys.CONSTANT) if isinstance(node.value, dict) else {"value": node}
        if "value" not in fields:
            raise node.error("the constant needs a `value`.")
        own = fields.get("tolerance")
        return scope.positive(fields["value"]), scope.positive(own) if own else CONSTANT_TOLERANCE

    def replicates(self, scope: Scope) -> Replicates:
        node = self.nodes.get("replicates")
        if node is None or not isinstance(node.value, dict):
            count = scope.whole(node, 1, MAX_REPLICATES) if node else DEFAULT_REPLICATES
            return Replicates(count, count)
        fields = node.mapping(keys.REPLICATES)
        if ("precision" in fields) == ("se" in fields):
            raise node.error("give either `precision` (relative) or `se` (absolute).")
        precision, se = (
            scope.positive(fields[k]) if k in fields else None for k in ("precision", "se")
        )
        if precision and precision >= 1:
            raise fields["precision"].error("the precision is a share of the risk: 0.01 is 1%.")
        least, most = (
            scope.whole(fields[k], 2, MAX_REPLICATES) if k in fields else None
            for k in ("min", "max")
        )
        if least and most and least > most:
            raise fields["min"].error("`min` is over `max`.")
        most = most or max(10**6, least or 0)
        least = least or math.ceil(min(most, max(200, 30 / precision if precision else 0)))
        return Replicates(least, most, precision, se)

    def allowed_failures(self, scope: Scope) -> float:
        if (node := self.nodes.get("failures")) is None:
            return 0.0
        if not 0 <= (share := scope.number(node)) <= 1:
            raise node.error("this is a share of the replicates, from 0 to 1: 0.2 is 20%.")
        return share

    def summary(self, scope: Scope, default: Summary) -> Summary:
        """The default has the loss's law, which any summary keeps."""
        if (node := self.nodes.get("summary")) is None:
            return default
        if isinstance(node.value, dict) and node.mapping(keys.QUANTILE):
            level = scope.number(node.value["quantile"])
            if not 0 < level < 1:
                raise node.value["quantile"].error("the level must lie between 0 and 1.")
            return Summary("quantile", level, default.law, node.value["quantile"].text())
        if (word := node.text()) not in keys.SUMMARIES:
            raise node.error(f"unknown summary {word!r}.{suggest(word, keys.SUMMARIES)}")
        if word == "distance" and not default.law:
            raise node.error("a distance needs a law: give the loss one, as in `law: norm`.")
        return Summary("quantile" if word == "median" else word, law=default.law)
