"""How large the nonzero entries of a least-favourable theta are, in both sparse problems."""

from typing import Literal

from simstudy._core.declare import Between

Regime = Literal["near", "far"]

STRENGTHS = Between(0.5, 4.0)


def check_regime(regime: str) -> None:
    if regime not in ("near", "far"):
        raise ValueError(f"regime must be near or far, but it is {regime!r}")


def entry_size(strength: float, unit: float, boundary: float) -> float:
    """Return strength * unit up to a strength of 3, then rise geometrically to the boundary at 4.

    A risk can peak sharply at a few units and again at the boundary. This scale lets a coarse
    search see both, however far apart they are.
    """
    if not 0 <= strength <= STRENGTHS.high:
        raise ValueError(f"strength must lie between 0 and 4, but it is {strength}")
    rise = max(strength - 3, 0)
    return min(min(strength, 3) * unit, boundary) ** (1 - rise) * boundary**rise
