"""What Python holds of R values that it has no exact type for."""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np

from simstudy._core.study import digest
from simstudy._usercode.r.embedding import embedded_r

# Where `t.test` and its kin keep the fields that the measures read.
_OF_A_TEST = {"pvalue": ("p.value", ()), "low": ("conf.int", 0), "high": ("conf.int", 1)}


class RObject:
    """Any R value, such as a fitted model. `fit["coefficients"]` and `fit.rank` give its parts."""

    __slots__ = ("_value",)

    def __init__(self, value: Any) -> None:
        self._value = value

    def __getitem__(self, name: str) -> Any:
        from simstudy._usercode.r.from_r import part_of

        r, boxed = embedded_r(), embedded_r().api.ListSexpVector([self._value])
        if not isinstance(name, str):
            raise TypeError(f"{self!r} has named parts only")
        if not r.has_part(boxed, name)[0]:
            raise KeyError(name)
        return part_of(name, r.part(boxed, name))

    def __getattr__(self, name: str) -> Any:
        try:
            if name in _OF_A_TEST and "htest" in self._value.rclass:
                return self[_OF_A_TEST[name][0]][_OF_A_TEST[name][1]]
            if not name.startswith("_"):
                return self[name]
        except KeyError:
            pass
        raise AttributeError(f"an R object has no part {name!r}")

    def __repr__(self) -> str:
        return f"<R object of class {self._value.rclass[0]}>"

    def __deepcopy__(self, memo: Any) -> RObject:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"{self!r} cannot leave its process")


class RClosure(RObject):
    """A function that R code returned, such as a fitted curve."""

    __slots__ = ("_callers",)

    def __init__(self, value: Any) -> None:
        self._value = value
        self._callers: dict[tuple[str, ...], Any] = {}

    def __call__(self, *leading: Any, **named: Any) -> Any:
        from simstudy._usercode.r.calls import call

        tags = ("",) * len(leading) + tuple(named)
        return call(self._value, "closure", self._callers, tags, [*leading, *named.values()])


class Original:
    """An R value beside its Python form. R gets it back as it was, unless Python changed that."""

    __slots__ = ("form", "value")

    def __init__(self, value: Any, form: Any) -> None:
        self.value, self.form = value, form

    def __deepcopy__(self, memo: Any) -> Original:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """It stays in its process, and a digest stands for it in a fingerprint."""
        return str, (digest(self.value.__getstate__()),)


class RArray(np.ndarray):
    """An array with more attributes in R, such as a time series. Arithmetic gives plain ones."""

    original: Original | None = None

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        plain = array.view(np.ndarray)
        return plain[()] if return_scalar else plain
