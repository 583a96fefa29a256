"""A forgotten `axis=` lets a batch's replicates leak into each other, and gives a wrong risk."""

from __future__ import annotations

from typing import Any

import numpy as np

from simstudy._core.errors import StudyError
from simstudy._engine.execute.batches import row, stack
from simstudy._engine.execute.failures import FAILURES
from simstudy._engine.execute.fits import Fit
from simstudy._engine.execute.stages import DataBlock, StepStage
from simstudy._usercode.containers import leaves
from simstudy._usercode.copying import private


def refuse_mixing(stage: Fit | StepStage, block: DataBlock) -> None:
    """Compare the first replicate's result with the one that it has among copies of itself."""
    if not stage.is_users or stage.is_random or stage.data_sets.batched_prior:
        return

    def results(as_copies: bool) -> list[Any]:
        inputs = stage.inputs(block, with_data=True)
        for name in inputs.keys() - {"theta"} if as_copies else ():
            inputs[name] = stack([row(inputs[name], 0)] * len(block.span))
        return private(stage.batches(block.span, inputs))

    try:
        first, again, alike = map(results, (False, False, True))
        ours, next_one, among_copies = (
            _flat([row(batch, offset) for batch in batches])
            for batches, offset in ((first, 0), (first, 1), (alike, 0))
        )
        allowed = 0.05 * np.abs(ours - next_one).max() + 1e-6 * np.abs(ours).max()
        mixes = (
            np.array_equal(_flat(first), _flat(again))
            and np.abs(ours - among_copies).max() > allowed
        )
    except FAILURES:  # Only the replicates' own failures count.
        return
    if mixes:
        raise StudyError(
            stage.call.place,
            f"{stage.name} is batched, but a replicate's result depends on the others in its "
            "batch. Does a mean or a sum lack `axis=`?",
        )


def _flat(result: Any) -> Any:
    numbers = [np.ravel(leaf) for leaf in leaves(result)]
    return np.concatenate([[], *(part for part in numbers if part.dtype.kind in "fiub")])
