"""`law` on a loss: a distribution of SciPy, or a function that returns one."""

from __future__ import annotations

from typing import Any

from simstudy._core.errors import suggest, users_traceback
from simstudy._core.study import Cell, Law, show_values
from simstudy.config.blocks import LAW, Block, called, names_a_function
from simstudy.config.finding import Finder
from simstudy.config.scope import Names, Scope
from simstudy.config.tree import Node

_OTHER_NAMES = {
    **dict.fromkeys(("normal", "gaussian", "gauss", "n", "z"), "norm"),
    **dict.fromkeys(("chisq", "chi_square", "chisquare", "chi_squared"), "chi2"),
    **dict.fromkeys(("exponential", "exp"), "expon"),
    **dict.fromkeys(("student", "student_t"), "t"),
    "binomial": "binom",
    "gumbel": "gumbel_r",
    "lognormal": "lognorm",
    "unif": "uniform",
}
_QUARTILES = (0.25, 0.5, 0.75)


class LawMaker:
    """Makes a loss's law at any grid point. Equal parameters give the same law."""

    def __init__(self, node: Node, finder: Finder, names: Names) -> None:
        self._node, self._laws = node, dict[str, Law]()
        fields = dict(node.value) if isinstance(node.value, dict) else {"use": node}
        use = fields.pop("use", None)
        self._block: Block | None = None
        self._given = fields
        if use is None or names_a_function(use):
            self._block = Block(node, LAW, finder, names)
        elif isinstance(use.value, str):
            self._family = _family(use, fields)
            for child in fields.values():
                names.check(child)

    def at(self, scope: Scope) -> Law:
        if self._block:
            call = self._block.bind(scope)
            name, arguments = call.function.name.rpartition(":")[2], call.arguments
        elif isinstance(self._node.value, str | dict):
            name, arguments = (
                self._family.name,
                {k: scope.number(n) for k, n in self._given.items()},
            )
        else:
            name, arguments = "the law", {}
        label = f"{name}({show_values(arguments)})" if arguments else name
        if label not in self._laws:
            if self._block:
                distribution = called(call, scope, lambda returned: returned)
            else:
                distribution = self._family(**arguments) if name != "the law" else self._node.value
            self._laws[label] = self._checked(label, distribution, scope)
        return self._laws[label]

    def refuse_unfit(self, cell: Cell, *, is_solving: bool) -> None:
        if not cell.simulate:
            raise self._node.error("a law needs the losses themselves, so it needs `simulate`.")
        if cell.summary.kind != "distance" and (cell.competes or is_solving):
            chooser = "`solve` looks" if is_solving else "`worst_over` and `best_over` look"
            raise self._node.error(
                f"{chooser} at the risk, which is the {cell.summary.kind} and says nothing of the "
                "law. Add `summary: distance`."
            )

    def _checked(self, label: str, distribution: Any, scope: Scope) -> Law:
        import numpy as np

        quantile = getattr(distribution, "ppf", getattr(distribution, "icdf", None))
        if not (quantile and hasattr(distribution, "cdf")):
            raise self._node.error(
                "a law needs the methods `cdf` and `ppf`, as `scipy.stats.norm(0, 2)` has, but "
                f"this is {distribution!r:.60}."
            )
        try:
            levels = np.asarray(distribution.cdf(quantile(np.array(_QUARTILES))), dtype=float)
        except Exception as error:
            cause = f"`cdf` and `ppf` of {label} must take arrays:\n{users_traceback(error)}"
            raise self._node.error(cause) from None
        if (
            levels.shape != (3,)
            or not ((levels > np.array(_QUARTILES) - 1e-3) & (levels <= 1)).all()
        ):
            cause = f"{label} is no law of one number; check its parameters"
            raise scope.error(self._node, cause)
        return Law(label, distribution.cdf, quantile)


def _family(use: Node, given: dict[str, Node]) -> Any:
    from scipy import stats

    kinds = stats.rv_continuous | stats.rv_discrete
    families = {name: each for name, each in vars(stats).items() if isinstance(each, kinds)}
    name = use.value.removeprefix("scipy.").removeprefix("stats.")
    if name not in families:
        known = _OTHER_NAMES.get(name.lower())
        hint = f" Did you mean {known!r}?" if known else suggest(name, families)
        raise use.error(
            f"{use.value!r} is no law of scipy.stats.{hint} Parameters are written as in "
            "{use: chi2, df: 1}, and your own law as file.py:function."
        )
    family = families[name]
    shapes = family.shapes.split(", ") if family.shapes else []
    allowed = [*shapes, "loc", *["scale"] * isinstance(family, stats.rv_continuous)]
    for key, node in given.items():
        if key not in allowed:
            raise node.error(f"{name} takes no {key!r}, only {', '.join(allowed)}.")
    for shape in shapes:
        if shape not in given:
            raise use.error(f"{name} needs {shape!r}, as in {{use: {name}, {shape}: 1}}.")
    return family
