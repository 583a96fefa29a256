"""When the shortcuts and exact risks apply: wherever the full path would run without an error."""

from typing import Any, NamedTuple

from simstudy._core.declare import AnyFunction, NotApplicable
from simstudy._numerics.parameters import require_positive
from simstudy.losses import squared_error
from simstudy.sequence.losses import squared_distance
from simstudy.sequence.models import data_length
from simstudy.sequence.vectors import Runs, as_runs

Length = float | None

VECTOR_LOSSES = (squared_error, squared_distance)


class Setting(NamedTuple):
    truth: Runs
    seen: Runs  # The mean of the data: the truth, cut or continued to the data's length.


def observed(
    theta: Any, sigma: float, coordinates: Length, loss: AnyFunction | None = None
) -> Setting:
    """Return the setting, having checked it as the model and the loss do."""
    require_positive(sigma=sigma)
    truth = as_runs(theta)
    seen = truth.head(data_length(truth, coordinates))
    if loss is squared_error and seen is not truth:
        raise NotApplicable("squared_error needs data as long as theta")
    return Setting(truth, seen)
