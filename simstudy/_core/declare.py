"""What a function can tell the engine about itself. Built-ins and users' files share all of it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from math import inf
from typing import TYPE_CHECKING, Any, Literal, TypeVar

if TYPE_CHECKING:
    from numpy.random import Generator

AnyFunction = Callable[..., Any]
F = TypeVar("F", bound=AnyFunction)
OneOrMore = AnyFunction | Iterable[AnyFunction]

MAX_COUNT = 2**40  # NumPy is accurate to 1e13, and 1% off at 1e14.


class NotApplicable(Exception):
    """Raised by a shortcut or an exact risk whose assumptions fail, so that it steps aside."""


@dataclass(frozen=True)
class Sampler:
    """What a shortcut returns once it has done its set-up.

    `draw(rng, size)` gives `size` replicates along a leading axis. `numbers` is about how many
    numbers one replicate holds or works through; the engine keeps `size * numbers` within the
    cache. With `group` above 1, `size` is always `group`, the replicates of one call may share a
    draw such as a design, and standard errors come from the means of the groups.
    """

    draw: Callable[[Generator, int], Any]
    numbers: int = 1
    group: int = 1


@dataclass(frozen=True)
class Between:
    """An interval to search."""

    low: float
    high: float
    whole: bool = False
    log: bool = False


@dataclass(frozen=True)
class Declaration:
    """A shortcut or an exact risk, with the functions that it stands in for."""

    kind: Literal["shortcut", "exact"]
    function: AnyFunction
    model: AnyFunction
    estimator: AnyFunction
    loss: AnyFunction | None


_declarations: list[Declaration] = []


def batched(function: F) -> F:
    """Mark a function that handles many replicates along a leading axis.

    A batched model or prior also takes `size`, the number of replicates to draw. Theta has a
    leading axis only when it comes from a batched prior.
    """
    return _mark("batched", True)(function)


def with_batched(twin: AnyFunction) -> Callable[[F], F]:
    """Give a plain loss a batched twin, which is used when the estimates come in a batch."""
    return _mark("twin", batched(twin))


@dataclass(frozen=True)
class Traits:
    """What a loss says of itself, so that no stage need know it by name."""

    worst: str | None = "largest"  # Or least, or furthest from 0. None if it can be either.
    is_linear: bool = False  # A bias or a share: without a rate, its log-log slope says nothing.
    nominal: str = ""  # The parameter that holds the level which it should reach.
    reports: str = ""  # The parameter that names a field which it passes on unchanged.
    counts_failures: bool = False  # It is 1 where a replicate fails, in place of no number.
    reads_fields: bool = False  # It asks only for an estimate's fields, and never for its type.
    limits: tuple[float, float] = (-inf, inf)  # Of the values that its risk can take.
    elementwise: bool = False  # For single numbers, its batched twin gives the very same bits.


def with_traits(**traits: Any) -> Callable[[F], F]:
    return lambda loss: _mark("traits", replace(traits_of(loss), **traits))(loss)


def traits_of(loss: AnyFunction) -> Traits:
    return mark_of(loss, "traits") or Traits()


def summarised_by(kind: Literal["root", "sd"]) -> Callable[[F], F]:
    """Have a loss reported by the root of its mean, or by its standard deviation."""
    return _mark("summary", kind)


def data_size(count: Callable[..., float]) -> Callable[[F], F]:
    """Say how many numbers one replicate of a model holds, as `count(theta, **its_parameters)`.

    `count` names only the parameters that it needs. The engine can then refuse a replicate that
    cannot fit in memory without trying it, and find the cheapest grid point for its checks.
    """
    return _mark("data_size", count)


def worst_over(candidates: Callable[..., dict[str, Any]]) -> Callable[[F], F]:
    """Give a theta its own `worst_over`, for those parameters that its block leaves open.

    `candidates` takes some of the theta's other parameters by name, and returns a list or a
    `Between` for each parameter to search.
    """
    return _mark("worst_over", candidates)


def shortcut(
    *, model: OneOrMore, estimator: OneOrMore, loss: OneOrMore | None = None
) -> Callable[[F], F]:
    """Declare `function(theta, **parameters) -> Sampler` as a faster way to the same replicates.

    The sampler draws losses, or estimates if no `loss` is named; any loss is then applied to them.

    Parameters are filled by name from the arguments of the model, the estimator and the loss,
    defaults included. Where two of them share a name, ask for `model_NAME`, `estimator_NAME` or
    `loss_NAME`; the bare name applies only if they agree. A parameter named `estimator` or `loss`
    receives that function itself.

    The shortcut steps aside if it raises `NotApplicable`, if theta is drawn from a prior, or if it
    does not name an argument that is required or differs from its default.
    """
    return _declare("shortcut", model, estimator, loss)


def exact_risk(*, model: OneOrMore, estimator: OneOrMore, loss: OneOrMore) -> Callable[[F], F]:
    """Declare `function(theta, **parameters) -> float` as the mean loss.

    It gets its parameters, and steps aside, as a `shortcut` does.
    """
    return _declare("exact", model, estimator, loss)


def checked_count(count: float) -> int:
    """Return a count for a binomial, multinomial or Poisson draw, if NumPy samples it exactly."""
    if count > MAX_COUNT:
        raise ValueError(
            f"a count of {count:.3g} is over the limit of 2^40 (1.1e12) for exact sampling; "
            "`simulate: n <= 1e12` computes the exact risk there instead"
        )
    return int(count)


def mark_of(function: AnyFunction, name: str) -> Any:
    """Return what a decorator of this module attached to `function` under `name`, or None."""
    if isinstance(function, partial) and name in ("summary", "traits"):
        return mark_of(function.func, name)  # Fixing some arguments leaves a loss what it is.
    owner, value = getattr(function, f"_simstudy_{name}", (None, None))
    # `functools.wraps` copies the marks of one function onto another, of which they are not true.
    owners = function, getattr(function, "__func__", function), type(function)
    return value if any(owner is each for each in owners) else None


def declared_for(
    model: AnyFunction, estimator: AnyFunction, loss: AnyFunction
) -> list[Declaration]:
    """Return the shortcuts and exact risks of these functions, in the order of declaration."""
    return [
        each
        for each in _declarations
        if each.model is model and each.estimator is estimator and each.loss in (None, loss)
    ]


def forget_module(name: str) -> None:
    """Drop what a module declared, when it is unloaded."""
    _declarations[:] = [each for each in _declarations if each.function.__module__ != name]


def _mark(name: str, value: Any) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        setattr(function, f"_simstudy_{name}", (function, value))
        return function

    return decorate


def _declare(kind: Literal["shortcut", "exact"], *roles: OneOrMore | None) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        choices: list[Any] = [[role] if role is None or callable(role) else role for role in roles]
        for model, estimator, loss in product(*choices):
            new = Declaration(kind, function, model, estimator, loss)
            # A notebook cell that is run again replaces its earlier declaration.
            _declarations[:] = [old for old in _declarations if _identity(old) != _identity(new)]
            _declarations.append(new)
        return function

    return decorate


def _identity(each: Declaration) -> tuple[Any, ...]:
    name = each.function.__module__, each.function.__qualname__
    return each.kind, name, each.model, each.estimator, each.loss
