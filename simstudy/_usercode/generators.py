"""The random generators that users' code keeps for itself, and how each is seeded."""

from __future__ import annotations

import random
import sys
from functools import cached_property
from inspect import isroutine
from typing import Any

import numpy as np

GLOBAL_GENERATORS = (np.random.mtrand._rand, random._inst)
GENERATORS = (
    *(np.random.Generator, np.random.RandomState, np.random.BitGenerator),
    *(np.random.SeedSequence, random.Random),
)


def is_own_generator(value: Any) -> bool:
    return isinstance(value, GENERATORS) and not any(value is each for each in GLOBAL_GENERATORS)


def is_compiled(function: Any) -> bool:
    return type(function).__module__.startswith("numba.") and hasattr(function, "py_func")


def is_global_generator(value: Any) -> bool:
    """Whether it is `np.random` or `random`, or one of their functions."""
    owner = value.__self__ if isroutine(value) and hasattr(value, "__self__") else value
    return any(owner is each for each in (np.random, random, *GLOBAL_GENERATORS))


class _InNumba:
    """Compiled code has a generator of its own behind `np.random`, and one behind `random`."""

    def __init__(self, module: Any) -> None:
        self._module = module

    @cached_property
    def _compiled(self) -> Any:
        from numba import njit

        module = self._module

        def draw(seed: int) -> float:
            if seed >= 0:
                module.seed(seed)
                return 0.0
            return module.random()

        return njit("float64(int64)")(draw)

    def seed(self, seed: int) -> None:
        self._compiled(seed % 4294967291)  # The largest prime that fits its 32 bits.

    def getstate(self) -> float:
        """numba does not show its state, so the next draw stands for it."""
        return self._compiled(-1)


IN_NUMBA = _InNumba(np.random), _InNumba(random)


class _InTorch:
    def seed(self, seed: int) -> None:
        sys.modules["torch"].manual_seed(seed % (2**64 - 59))

    def getstate(self) -> bytes:
        return sys.modules["torch"].get_rng_state().numpy().tobytes()


# The global generators of other libraries, which are seeded for functions that name the library.
OF_LIBRARIES = {"torch": _InTorch()}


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


def state_of(generator: Any) -> Any:
    bits = generator.bit_generator if isinstance(generator, np.random.Generator) else generator
    if isinstance(bits, np.random.BitGenerator):
        return bits.state, getattr(bits.seed_seq, "n_children_spawned", 0)
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    return (
        generator.state if isinstance(generator, np.random.SeedSequence) else generator.getstate()
    )
