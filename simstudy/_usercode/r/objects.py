"""What Python holds of R values that it has no exact type for."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NoReturn

import numpy as np

from simstudy._core.study import digest
from simstudy._usercode.r.memory import Held

# Where `t.test` and its kin keep the fields that the measures read.
_OF_A_TEST = {"pvalue": ("p.value", ()), "low": ("conf.int", 0), "high": ("conf.int", 1)}


def _ask(*question: Any) -> Any:
    from simstudy._usercode.r.calls import ask

    return ask(*question)


class RObject:
    """Any R value, such as a fitted model. `fit["coefficients"]` and `fit.rank` give its parts."""

    __slots__ = ("_value",)

    def __init__(self, value: Held) -> None:
        self._value = value

    def __getitem__(self, name: str) -> Any:
        if not isinstance(name, str):
            raise TypeError(f"{self!r} has named parts only")
        if not _ask("has_part", self, name):
            raise KeyError(name)
        return _ask("part", self, name)[name]

    def __getattr__(self, name: str) -> Any:
        try:
            if name in _OF_A_TEST and "htest" in _ask("classes_of", self):
                return self[_OF_A_TEST[name][0]][_OF_A_TEST[name][1]]
            if not name.startswith("_"):
                return self[name]
        except KeyError:
            pass
        raise AttributeError(f"an R object has no part {name!r}")

    def __repr__(self) -> str:
        return f"<R object of class {_ask('classes_of', self)[0]}>"

    def __deepcopy__(self, memo: Any) -> RObject:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"{self!r} cannot leave its process")


class RClosure(RObject):
    """A function that R code returned, such as a fitted curve."""

    __slots__ = ("_caller",)

    def __init__(self, value: Held) -> None:
        from simstudy._usercode.r.calls import RCaller

        self._value, self._caller = value, RCaller(RObject(value), "closure")

    def __call__(self, *leading: Any, **named: Any) -> Any:
        return self._caller(("",) * len(leading) + tuple(named), [*leading, *named.values()])


class UnreadFrame:
    """A data frame on its way between R functions, which is spared the trip through pandas."""

    __slots__ = ("value",)

    def __init__(self, value: RObject) -> None:
        self.value = value

    def read(self) -> Any:
        return _ask("identity", self.value)

    @property
    def size(self) -> int:
        return int(self.read().size)


class Original:
    """An R value beside its Python form. R gets it back as it was, unless Python changed that."""

    __slots__ = ("_factors", "_form", "value")

    def __init__(self, value: RObject, form: Any, kinds: Iterable[Any] = ()) -> None:
        """`form` is a private copy, and `kinds` are the dtypes of its columns."""
        self.value, self._form = value, form
        self._factors = {i: k.categories for i, k in enumerate(kinds) if hasattr(k, "categories")}

    def is_still(self, now: Any) -> bool:
        form = self._form
        if isinstance(form, np.ndarray):
            return (now.shape, now.dtype, now.tobytes()) == (form.shape, form.dtype, form.tobytes())
        if not form.equals(now):
            return False
        # pandas takes no account of the order of levels, which sets a model's reference level.
        kinds = self._factors and ([now.dtype] if now.ndim == 1 else now.dtypes.tolist())
        return all(kinds[i].categories.equals(levels) for i, levels in self._factors.items())

    def __deepcopy__(self, memo: Any) -> Original:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """It stays in its process, and a digest stands for it in a fingerprint."""
        return str, (digest(_ask("serialized", self.value).tobytes()),)


class RArray(np.ndarray):
    """An array with more attributes in R, such as a time series. Arithmetic gives plain ones."""

    original: Original | None = None

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        plain = array.view(np.ndarray)
        return plain[()] if return_scalar else plain
