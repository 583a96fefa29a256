"""Drawing a block of estimates or losses from a shortcut."""

from __future__ import annotations

from typing import Any

from simstudy._core.declare import Sampler
from simstudy._engine.execute.batches import checked
from simstudy._engine.execute.callers import Caller, refusing
from simstudy._engine.execute.data import DataSets
from simstudy._engine.execute.scoring import as_losses
from simstudy._engine.execute.streams import block_sizes
from simstudy._engine.work import LossSample, Shortcut
from simstudy._usercode.arguments import ready


class ShortcutSampler:
    """A shortcut, set up for one theta."""

    def __init__(self, shortcut: Shortcut, sample: LossSample, data_sets: DataSets) -> None:
        source, call = sample.source, shortcut.call
        self.name, self.gives_losses = call.function.name, shortcut.gives_losses
        with refusing(call, source.point):
            self._sampler: Sampler = ready(call)(data_sets.theta)
        # Each estimator has its own stream, so that the errors of their risks are independent.
        name = source.stream, source.phase, "shortcut", sample.labels[0]
        self._step = Caller(call, data_sets.in_use, *name, draws=True)
        group = self._sampler.group
        self.sizes = (group, group) if group > 1 else block_sizes(self._sampler.numbers)

    def draw(self, block: range) -> Any:
        self._step.seek(block.start)
        assert self._step.rng
        drawn = checked(self._sampler.draw(self._step.rng, len(block)), len(block), self.name)
        return as_losses(drawn, len(block)) if self.gives_losses else drawn
