"""A few numbers in shared memory that say where a worker is, even while C code holds its GIL."""

from __future__ import annotations

import mmap
from time import monotonic_ns
from typing import BinaryIO

# The places of the numbers. A fit is counted in the order of its piece, and an item in its task.
INDEX, ROWS, FIT, TURN, ITEM, ITEM_BEGAN, DEADLINE, CALL, CALL_START, CALL_ROWS, PID = range(11)
SIZE = 8 * (PID + 1)

NO_FIT = NO_ITEM = -1  # While the data are drawn, and between tasks.


def slots_in(file: BinaryIO) -> memoryview:
    return memoryview(mmap.mmap(file.fileno(), SIZE)).cast("q")


class _Beacon:
    def __init__(self) -> None:
        self.slots = memoryview(bytearray(SIZE)).cast("q")
        self.begin(NO_ITEM)

    def begin(self, item: int) -> None:
        self.show(range(0))
        self.slots[ITEM], self.slots[ITEM_BEGAN] = item, monotonic_ns()

    def show(self, replicates: range, fit: int = NO_FIT) -> None:
        slots = self.slots
        slots[INDEX], slots[ROWS], slots[FIT] = replicates.start, len(replicates), fit
        slots[TURN] += 1


BEACON = _Beacon()
