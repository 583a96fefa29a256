"""Random streams in which any replicate can be reached at once."""

from __future__ import annotations

import ctypes
import hashlib
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISeedSequence, ISpawnableSeedSequence

from simstudy._usercode.generators import reseed

Seek = Callable[[int], None]

CACHE_NUMBERS = 2**18  # Smaller blocks fit a nearer cache, but lose more to the cost of a call.

_ARMED = 0x5EED_1E55  # A seed that no user is likely to choose.
_STATE_WORDS = 5  # SFC64's four, and one for half a draw that is left over.
_TWISTER_WORDS = 624  # Of 32 bits.
_TWISTER_END = np.intc(_TWISTER_WORDS).tobytes()


class Stream:
    """One generator, which is given a state of its own for each replicate.

    The states are consecutive outputs of PCG64DXSM, which can jump to any index. Copying one in
    costs a hundredth of making a generator, and a tenth of assigning to `bit_generator.state`.
    """

    def __init__(self, *name: str) -> None:
        self._states = np.random.PCG64DXSM(_SeedsFromName(name))  # type: ignore[arg-type]
        self._position = 0
        seeds = _SeedsFromState()
        self._bits = seeds.bits = np.random.SFC64(seeds)  # type: ignore[arg-type]
        self._memory = _state_memory(self._bits)
        self.generator = np.random.Generator(self._bits)

    @property
    def counter(self) -> int:
        """SFC64 adds one to this with each word that it gives."""
        return int(self._bits.state["state"]["state"][3])

    def _states_of(self, span: range) -> list[bytes]:
        if span.start != self._position:
            self._states.advance(_STATE_WORDS * (span.start - self._position) % 2**128)
        self._position = span.stop
        words = self._states.random_raw((len(span), _STATE_WORDS))
        words[:, -1] = 0
        return words.view(f"V{8 * _STATE_WORDS}").ravel().tolist()

    def seeker(self, span: range) -> Seek:
        """Return a function that moves the generator to the start of a replicate of `span`."""
        states, memory, first = self._states_of(span), self._memory, span.start
        whole = slice(None)  # Making it is a quarter of a seek.

        def seek(index: int) -> None:
            memory[whole] = states[index - first]

        return seek

    def lender(self, span: range, in_use: InUse, others: Sequence[Any]) -> Seek:
        """Return a function that seeds the global generators, and `others`, for a replicate."""
        states, memory, bits = self._states_of(span), self._memory, self._bits

        def seek(index: int) -> None:
            state = states[index - span.start]
            if in_use.numpy:
                memory[:] = state
                _seed_numpy(bits.random_raw(_TWISTER_WORDS // 2).tobytes())
            if in_use.python:
                random.seed(int.from_bytes(state))
            for position, generator in enumerate(others):
                reseed(generator, int.from_bytes(state) + position + 1)

        return seek


def _seed_numpy(key: bytes) -> None:
    """It stays a Mersenne Twister, so that `np.random.seed(0)` means what it means elsewhere."""
    bits, memory = _twister()
    memory[:] = key + _TWISTER_END
    np.random.mtrand.set_bit_generator(bits)


@cache
def _twister() -> tuple[np.random.MT19937, Any]:
    bits = np.random.MT19937(0)
    return bits, _state_memory(bits)


def _state_memory(bits: Any) -> Any:
    """Return the generator's state as bytes. NumPy publishes its address, but not its layout."""
    state = bits.state["state"]
    if "key" in state:
        expected = state["key"].tobytes() + np.intc(state["pos"]).tobytes()
    else:
        expected = state["state"].tobytes() + bytes(8)
    memory = (ctypes.c_char * len(expected)).from_address(bits.ctypes.state_address)
    return memoryview(memory).cast("B") if memory.raw == expected else _StateSetter(bits)


class _StateSetter:
    """Sets the same states, more slowly, for a NumPy whose generators have another layout."""

    def __init__(self, bits: Any) -> None:
        self._bits, self._state = bits, bits.state

    def __setitem__(self, _: slice, content: bytes) -> None:
        if "key" in self._state["state"]:
            inner = {
                "key": np.frombuffer(content, np.uint32, _TWISTER_WORDS),
                "pos": _TWISTER_WORDS,
            }
        else:
            inner = {"state": np.frombuffer(content, np.uint64, _STATE_WORDS - 1)}
        self._bits.state = self._state | {"state": inner}


class _SeedsFromName(ISeedSequence):
    """A cryptographic hash needs no further mixing, which is most of a SeedSequence's cost."""

    def __init__(self, name: tuple[str, ...]) -> None:
        self._hash = hashlib.shake_128(repr(name).encode())

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        little_endian = np.dtype(dtype).newbyteorder("<")
        content = self._hash.digest(n_words * little_endian.itemsize)
        return np.frombuffer(content, little_endian).astype(dtype)


class _SeedsFromState(ISpawnableSeedSequence):
    """Makes `rng.spawn` and `rng.bit_generator.seed_seq` depend on the replicate alone."""

    bits: np.random.BitGenerator | None = None

    def _sequence(self) -> np.random.SeedSequence:
        assert self.bits
        return np.random.SeedSequence(self.bits.random_raw(4).tolist())

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        return (
            self._sequence().generate_state(n_words, dtype)
            if self.bits
            else np.ones(n_words, dtype)
        )

    def spawn(self, n_children: int) -> Any:
        return self._sequence().spawn(n_children)


@dataclass
class InUse:
    """Which of `np.random` and `random` a study's functions are known to draw from.

    Seeding them for every replicate would slow down the many studies that use neither. So work
    runs unseeded, and is done again if it turns out to have drawn from one.
    """

    numpy: bool = False
    python: bool = False

    def arm(self) -> None:
        _seed_numpy(_tripwires()[0])
        random.seed(_ARMED)

    def has_grown(self) -> bool:
        """Tell whether one more has been drawn from since `arm`."""
        before, (_, from_numpy, from_python) = (self.numpy, self.python), _tripwires()
        self.numpy = self.numpy or np.random.random() != from_numpy
        self.python = self.python or random.random() != from_python
        return before != (self.numpy, self.python)


@cache
def _tripwires() -> tuple[bytes, float, float]:
    key = np.random.SFC64(_ARMED).random_raw(_TWISTER_WORDS // 2).tobytes()
    _seed_numpy(key)
    return key, np.random.random(), random.Random(_ARMED).random()


def block_sizes(numbers: float, most: int = CACHE_NUMBERS) -> tuple[int, int]:
    """Return the least and the greatest size of a block of replicates that hold `numbers` each."""
    fitting = max(1, int(min(most, CACHE_NUMBERS // max(numbers, 1))))
    greatest = 1 << (fitting.bit_length() - 1)
    return min(256, max(1, greatest // 64)), greatest


def block_at(index: int, sizes: tuple[int, int]) -> range:
    """Return the block that holds a replicate: at most an eighth of what came before it."""
    least, greatest = sizes
    size = min(greatest, max(least, (1 << index.bit_length()) >> 4))
    start = index - index % size
    return range(start, start + size)
