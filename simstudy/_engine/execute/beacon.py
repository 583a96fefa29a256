"""A few numbers in shared memory that say where a worker is, even while C code holds its GIL."""

from __future__ import annotations

import mmap
from time import monotonic_ns
from typing import BinaryIO

# MARK is the replicate's index, plus its fit's `mark_of`. It comes first, as the row loop sets it.
MARK, ROWS, TURN, ITEM, ITEM_BEGAN, DEADLINE, CALL, CALL_START, CALL_ROWS, PID = range(10)
SIZE = 8 * (PID + 1)

NOWHERE = -1  # The item between tasks, and the mark outside any replicate.
PER_FIT = 2**34  # More than any index.


def mark_of(fit: int) -> int:
    """Fits are counted from 0 in the order of their piece. The data have no mark of their own."""
    return (fit + 1) * PER_FIT


def slots_in(file: BinaryIO) -> memoryview:
    return memoryview(mmap.mmap(file.fileno(), SIZE)).cast("q")


class _Beacon:
    def __init__(self) -> None:
        self.slots = memoryview(bytearray(SIZE)).cast("q")
        self.begin(NOWHERE)

    def begin(self, item: int) -> None:
        self.slots[ITEM], self.slots[ITEM_BEGAN] = item, monotonic_ns()
        self.show(NOWHERE)

    def show(self, mark: int, rows: int = 1) -> None:
        slots = self.slots
        slots[MARK], slots[ROWS] = mark, rows
        slots[TURN] += 1


BEACON = _Beacon()
