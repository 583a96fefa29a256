"""The random generators that users' code keeps for itself, and how each is seeded."""

from __future__ import annotations

import random
from functools import cache
from typing import Any

import numpy as np

GLOBAL_GENERATORS = (np.random.mtrand._rand, random._inst)
GENERATORS = (
    *(np.random.Generator, np.random.RandomState, np.random.BitGenerator),
    *(np.random.SeedSequence, random.Random),
)


def is_own_generator(value: Any) -> bool:
    return isinstance(value, GENERATORS) and not any(value is each for each in GLOBAL_GENERATORS)


class _InNumba:
    """Compiled code has generators of its own behind `np.random` and `random`."""

    def seed(self, seed: int) -> None:
        _compiled()[0](seed % 4294967291)  # The largest prime that fits its 32 bits.

    def getstate(self) -> float:
        """numba does not show its state, so the next draws stand for it."""
        return _compiled()[1]()


IN_NUMBA = _InNumba()


@cache
def _compiled() -> tuple[Any, Any]:
    from numba import njit

    def seed(value: int) -> None:
        np.random.seed(value)
        random.seed(value ^ 0x5BD1E995)

    return njit("void(uint32)")(seed), njit(lambda: np.random.random() + random.random())


def reseed(generator: Any, seed: int) -> None:
    bits = generator.bit_generator if isinstance(generator, np.random.Generator) else generator
    if isinstance(bits, np.random.BitGenerator):
        # Its pickled state includes the seed sequence, from which `spawn` draws.
        bits.__setstate__(type(bits)(seed).__getstate__())  # type: ignore[attr-defined, unused-ignore]
    elif isinstance(generator, np.random.SeedSequence):
        np.random.SeedSequence.__init__(generator, seed)
    elif isinstance(generator, np.random.RandomState):
        generator.seed(np.random.SeedSequence(seed).generate_state(4))
    else:
        generator.seed(seed)
