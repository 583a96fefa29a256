"""How large the nonzero entries of a least-favourable theta are, in both sparse problems."""

from typing import Literal, get_args

from simstudy._core.declare import Between
from simstudy._numerics.parameters import number

Regime = Literal["near", "far"]

REGIMES = get_args(Regime)
STRENGTHS = Between(0.5, 4.0)


def entry_size(strength: float, unit: float, boundary: float) -> float:
    """Return strength * unit up to a strength of 3, then rise geometrically to the boundary at 4.

    A risk can peak sharply at a few units and again at the boundary. This scale lets a coarse
    search see both, however far apart they are.
    """
    number("strength", strength, 0, STRENGTHS.high)
    rise = max(strength - 3, 0)
    return min(min(strength, 3) * unit, boundary) ** (1 - rise) * boundary**rise
