"""Drawing a block of estimates or losses from a shortcut."""

from __future__ import annotations

from typing import Any

from simstudy._core.declare import Sampler
from simstudy._engine.execute.callers import Caller
from simstudy._engine.execute.data import DataSets
from simstudy._engine.execute.failures import refusing
from simstudy._engine.execute.streams import block_sizes
from simstudy._engine.work import LossSample, Shortcut


class ShortcutSampler(Caller):
    """A shortcut, set up for one theta."""

    def __init__(self, shortcut: Shortcut, sample: LossSample, data_sets: DataSets) -> None:
        # Each estimator has its own stream, so that the errors of their risks are independent.
        name = *data_sets.name, "shortcut", sample.labels[0]
        super().__init__(shortcut.call, data_sets.in_use, *name, draws=True)
        self.gives_losses = shortcut.gives_losses
        with refusing(self.call, sample.source.point):
            self._sampler: Sampler = self.function(data_sets.lent(data_sets.fixed.value, self))
        group = self._sampler.group
        numbers = max(self._sampler.numbers, sample.estimator.curve_length)
        self.sizes = (group, group) if group > 1 else block_sizes(numbers)
        self.limit(sample.source.timeout, sample.draws)

    def draw(self, block: range) -> Any:
        self.seek(block.start)
        self._rows = len(block)
        return self._limited(self._sampler.draw)(self.rng, len(block))
