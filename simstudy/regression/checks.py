"""Checks of arguments, with errors that name the argument."""

from simstudy._numerics.parameters import whole

_MAX_DESIGN = 2**26


def in_unit_interval(name: str, value: float) -> float:
    """Return a point of [0, 1] as a float."""
    if not 0 <= value <= 1:
        raise ValueError(f"{name} must lie in [0, 1], not {value}")
    return float(value)


def within_memory(n: float) -> int:
    """Return the size of a design that a formula must go through point by point."""
    if n > _MAX_DESIGN:
        raise ValueError(f"this formula visits every design point, and n = {n:g} is over 2^26")
    return whole("n", n, 1)
