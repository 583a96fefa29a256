"""What a function can tell the engine about itself. Users get what `simstudy` exports of it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from math import ceil, floor, inf
from typing import TYPE_CHECKING, Any, Literal, TypeVar

if TYPE_CHECKING:
    from numpy.random import Generator

AnyFunction = Callable[..., Any]
F = TypeVar("F", bound=AnyFunction)
OneOrMore = AnyFunction | Iterable[AnyFunction]

MAX_COUNT = 2**40  # NumPy is accurate to 1e13, and 1% off at 1e14.


class NotApplicable(Exception):
    """Raise this in a shortcut or an exact risk whose assumptions fail. The run then does without.

    Examples
    --------
    >>> import simstudy
    >>> def variance_of_the_mean(theta, n, noise):
    ...     if noise == "cauchy":
    ...         raise simstudy.NotApplicable("Cauchy noise has no variance")
    ...     return 1 / n
    """


@dataclass(frozen=True)
class Sampler:
    """What a `shortcut` returns once it has done its set-up.

    Parameters
    ----------
    draw
        A function `draw(rng, size)` that gives `size` replicates along a leading axis.
    numbers
        About how many numbers one replicate holds or works through. The run chooses `size` so that
        `size * numbers` of them fit in the processor's cache.
    group
        If this is above 1, `size` is always `group`, and the replicates of one call may share a
        draw such as a design. Standard errors then come from the means of the groups.

    Examples
    --------
    >>> import numpy as np, simstudy
    >>> sampler = simstudy.Sampler(lambda rng, size: rng.normal(0, 0.1, size))
    >>> sampler.draw(np.random.default_rng(0), 5).shape
    (5,)
    """

    draw: Callable[[Generator, int], Any]
    numbers: int = 1
    group: int = 1


@dataclass(frozen=True)
class Between:
    """An interval to search, for the candidates of `worst_over`. A config writes it as `between`.

    Parameters
    ----------
    low, high
        The ends of the interval. Both are tried.
    whole
        Whether to try whole numbers only. The ends are then rounded inwards.
    log
        Whether to take even steps in the logarithm. The ends must then be positive.

    Examples
    --------
    >>> import simstudy
    >>> def frequencies(n):
    ...     return {"k": simstudy.Between(1, n, whole=True, log=True)}
    """

    low: float
    high: float
    whole: bool = False
    log: bool = False

    def __post_init__(self) -> None:
        ends = f"[{self.low:g}, {self.high:g}]"
        if not (abs(self.low) < inf and abs(self.high) < inf):
            raise ValueError(f"the interval {ends} needs finite ends")
        if self.whole:
            object.__setattr__(self, "low", ceil(self.low))
            object.__setattr__(self, "high", floor(self.high))
        if self.low > self.high:
            raise ValueError(f"the interval {ends} is empty")
        if self.log and self.low <= 0:
            raise ValueError(f"a log scale needs positive ends, not {ends}")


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
    """Mark a function that handles many replicates in one call, along a leading axis.

    This pays for small data sets, where Python's own cost for each call counts. Batched and plain
    functions mix freely. Put this decorator outermost, since a wrapper does not inherit it.

    Parameters
    ----------
    function
        A prior, a model, a step, an estimator or a loss. A prior or a model also takes `size`, the
        number of replicates to draw. Theta has a leading axis only if it is from a batched prior.

    Returns
    -------
    The same function.

    Examples
    --------
    >>> import simstudy
    >>> @simstudy.batched
    ... def observe(theta, rng, n, size):
    ...     return rng.normal(theta, size=(size, n))
    >>> @simstudy.batched
    ... def mean(data):
    ...     return data.mean(axis=1)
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
    """Say how many numbers one data set of a model holds.

    A run can then refuse a replicate that cannot fit in memory without trying it, start no more
    workers than fit, and find the cheapest grid point for its checks.

    Parameters
    ----------
    count
        A function of theta, and of those of the model's parameters that it names.

    Returns
    -------
    A decorator for the model.

    Examples
    --------
    >>> import simstudy
    >>> @simstudy.data_size(lambda theta, n, p: n * p)
    ... def observe(theta, rng, n, p):
    ...     return rng.normal(theta, size=(n, p))
    """
    return _mark("data_size", count)


def worst_over(candidates: Callable[..., dict[str, Any]]) -> Callable[[F], F]:
    """Give a theta its own candidates for the worst case, so that a config need not list them.

    They are used for those parameters that the theta's block leaves open.

    Parameters
    ----------
    candidates
        A function that takes some of the theta's other parameters by name. It returns a dict, with
        a list or a `Between` for each parameter to search.

    Returns
    -------
    A decorator for the theta's function.

    Examples
    --------
    >>> import numpy as np, simstudy
    >>> @simstudy.worst_over(lambda n: {"height": [0, 1 / n, 1]})
    ... def flat(n, height):
    ...     return np.full(n, height)
    """
    return _mark("worst_over", candidates)


def shortcut(
    *, model: OneOrMore, estimator: OneOrMore, loss: OneOrMore | None = None
) -> Callable[[F], F]:
    """Declare a faster way to draw an estimator's estimates or losses, without the full data.

    The decorated function is called as `function(theta, **parameters)`, and returns a `Sampler`.
    Each run checks it against the full data at its cheapest grid point.

    Its parameters are filled by name from the arguments of the model, the estimator and the loss,
    defaults included. Where two of them share a name, ask for `model_NAME`, `estimator_NAME` or
    `loss_NAME`; the bare name applies only if they agree. A parameter named `estimator` or `loss`
    receives that function itself.

    The run does without the shortcut if it raises `NotApplicable`, or does not name an argument
    that is required or differs from its default. The same holds if theta is drawn from a prior, if
    the summary is a quantile or a standard deviation, or if a step is involved.

    Parameters
    ----------
    model, estimator
        The functions that it stands in for. Each may be a list of functions.
    loss
        The loss, or a list of losses, whose values the sampler draws. Without it, the sampler draws
        estimates, and any loss is then applied to them.

    Returns
    -------
    A decorator.

    Examples
    --------
    >>> import simstudy
    >>> def observe(theta, rng, n):
    ...     return rng.normal(theta, 1, n)
    >>> def mean(data):
    ...     return data.mean()
    >>> @simstudy.shortcut(model=observe, estimator=mean)
    ... def law_of_the_mean(theta, n):
    ...     return simstudy.Sampler(lambda rng, size: rng.normal(theta, n**-0.5, size))
    """
    return _declare("shortcut", model, estimator, loss)


def exact_risk(*, model: OneOrMore, estimator: OneOrMore, loss: OneOrMore) -> Callable[[F], F]:
    """Declare a formula for an estimator's mean loss.

    The decorated function is called as `function(theta, **parameters)`, and returns a number. It
    gets its parameters as a `shortcut` does, and is left out in the same cases. A run uses it to
    choose worst cases and tunings, and checks the simulation against it.

    Parameters
    ----------
    model, estimator, loss
        The functions whose risk it is. Each may be a list of functions.

    Returns
    -------
    A decorator.

    Examples
    --------
    >>> import simstudy
    >>> def observe(theta, rng, n):
    ...     return rng.normal(theta, 1, n)
    >>> def mean(data):
    ...     return data.mean()
    >>> @simstudy.exact_risk(model=observe, estimator=mean, loss=simstudy.losses.squared_error)
    ... def variance(theta, n):
    ...     return 1 / n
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
