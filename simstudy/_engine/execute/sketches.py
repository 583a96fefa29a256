"""A few numbers from each stage of one replicate, by which a second computation is compared.

A 0/1 loss often agrees by chance where the data or the estimate do not. The sketches also tell
which function was the first to differ.
"""

from __future__ import annotations

import platform
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import islice
from os import getenv
from typing import Any

import numpy as np

from simstudy._core.fields import FIELDS, field_of, is_table
from simstudy._core.study import digest
from simstudy._engine.work import Sketch, Sketches
from simstudy._usercode.containers import is_users_object, parts
from simstudy._usercode.r.objects import UnreadFrame

_MOST_PARTS = 12
_MOST_LOOKS = 200
_WEIGHTS = 1 + np.arange(512) * 0.6180339887498949 % 1  # No two are alike, so order counts.


@cache
def kind_of_machine() -> str:
    """Another processor may round otherwise, which some methods make much of."""
    vectors = np.show_config("dicts").get("SIMD Extensions", {}).get("found")
    return digest(platform.machine(), vectors, getenv("OPENBLAS_CORETYPE"))[:8]


def sketch_inputs(theta: Any, data: Any) -> Sketches:
    return {"theta": sketch(theta), "the model": sketch(data)}


def sketch_results(steps: Mapping[str, Any], estimates: list[Any]) -> Sketches:
    found = {role: sketch(value) for role, value in steps.items()}
    return found | {"the estimator": sketch([*map(_fields, estimates[:1] + estimates[1:][-1:])])}


def _fields(estimate: Any) -> Any:
    """Beside its standard fields, an estimate may well hold a timing."""
    with suppress(Exception):
        fields = [found for name in FIELDS if (found := field_of(estimate, name)) is not None]
        return fields or estimate
    return None


def sketch(value: Any) -> Sketch:
    """Return a weighted mean, and the mean size, of each of the first few arrays or numbers."""
    found = []
    with suppress(Exception), np.errstate(all="ignore"):
        arrays = (each for each in islice(_arrays(value), _MOST_LOOKS) if each is not None)
        for array in islice(arrays, _MOST_PARTS):
            some = np.real(array.flat[:: -(-array.size // len(_WEIGHTS))]).astype(float)
            some = _WEIGHTS[: some.size] * np.where(np.isfinite(some), some, 0) / some.size
            found.append((float(some.sum()), float(abs(some).sum())))
    return found


def _arrays(value: Any, depth: int = 0) -> Iterator[Any]:
    """Yield None for each part that holds no numbers, so that a search for them ends."""
    value = value.read() if type(value) is UnreadFrame else value
    if is_table(value):
        value = [value.to_numpy()] if value.ndim == 1 else dict(islice(value.items(), _MOST_PARTS))
    elif is_users_object(value):
        value = {name: each for name, each in vars(value).items() if name[0] != "_"}
    if isinstance(value, dict):
        value = (
            [value[name] for name in sorted(value, key=str)] if len(value) <= _MOST_LOOKS else None
        )
    if isinstance(value, np.ndarray | np.generic | int | float):
        array = np.asarray(value)
        yield array if array.dtype.kind in "fiubc" and array.size else None
    elif depth < 6 and (inside := value if isinstance(value, list) else parts(value)):
        for each in inside:
            yield from _arrays(each, depth + 1)
    else:
        yield None
