"""A case with a known rate, its grids, and the true and false claims that are posed on it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

GRIDS = {"short": (50, 1e4, 6), "long": (100, 1e5, 8)}


@dataclass(frozen=True)
class Case:
    name: str
    rate: str | list[str] | None  # The true rate, or its terms. None if the risk is infinite.
    draw: Callable  # (generator, count, n[, second variable]) -> losses
    wrong_log: str | None = None  # The rate with its logarithm lost.
    naive: str | None = None  # For a trap: the rate of the typical error, which is false.
    second: tuple[str, tuple[int, ...]] | None = None  # The other axis of a joint fit.

    def axes(self, grid: str) -> dict[str, list[int]]:
        first, last, count = GRIDS[grid]
        sizes = [round(n) for n in np.geomspace(first, last, 5 if self.second else count)]
        return {"n": sizes} | ({self.second[0]: list(self.second[1])} if self.second else {})

    def claims(self) -> dict[str, str | list[str]]:
        """In a sum, the last term leads along n, and the false claims alter that one."""
        if self.naive:
            return {"naive": self.naive} | ({"true": self.rate} if self.rate else {})
        *others, last = self.rate if isinstance(self.rate, list) else [self.rate]
        false = {
            "high": f"({last})*n^0.1",
            "low": f"({last})*n^(-0.1)",
            "log": self.wrong_log or f"({last})*log(n)",
        }
        return {"true": self.rate} | {k: [*others, v] if others else v for k, v in false.items()}
