"""Whether a model gives the same data every time, as one with a seed of its own does."""

from __future__ import annotations

import pickle
import random
from collections.abc import Iterator
from typing import Any

import numpy as np

from simstudy._engine.execute.data import DataSets
from simstudy._engine.execute.failures import FAILURES
from simstudy._engine.execute.sketches import sketch
from simstudy._engine.execute.streams import block_at
from simstudy._engine.work import Sketch, Source
from simstudy._usercode.generators import is_own_generator, state_of
from simstudy._usercode.shared import reachable


def examine_model(source: Source) -> dict[str, bool]:
    """Equal data prove nothing, as a rare coin gives them too. So the generators are watched."""
    data_sets = DataSets(source)
    data_sets.in_use.numpy = data_sets.in_use.python = True
    data_sets.start_afresh()
    try:
        second = block_at(0, data_sets.sizes).stop if data_sets.draws_blocks else 1
        (data, draws), again = (_traced(data_sets, index) for index in (0, second))
    except FAILURES:
        return {"repeats": False}
    return {"repeats": (data, draws) == again, "is_all_zero": not any(size for _, size in data)}


def _traced(data_sets: DataSets, index: int) -> tuple[Sketch, list[Any]]:
    """Return a replicate's data, and the state of each generator that the model moved."""
    data_sets.model.seek(index)
    before = _states(data_sets)
    theta, data = data_sets.rows(range(index, index + 1))(index)
    moved = [now for old, now in zip(before, _states(data_sets), strict=True) if now != old]
    may_draw_later = any(
        callable(part) or isinstance(part, Iterator) or is_own_generator(part)
        for part in reachable(data, hidden=True)
    )
    return sketch(data), [*moved, sketch(theta), index * may_draw_later]


def _states(data_sets: DataSets) -> list[bytes]:
    generators = [data_sets.model.rng, np.random.mtrand._rand, random, *data_sets.model.generators]
    return [pickle.dumps(state_of(generator)) for generator in generators]
