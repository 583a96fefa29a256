"""Checks of the built-ins' parameters, with errors that name the parameter."""

import math


def positive(name: str, value: float) -> float:
    """Return a positive number as a float. Its range leaves room for sums and reciprocals."""
    if not 1e-300 <= value <= 1e300:
        raise ValueError(f"{name} must be positive and finite, not {value}")
    return float(value)


def whole(name: str, value: float, low: int, high: float = math.inf) -> int:
    """Return a whole number from `low` to `high` as an int."""
    if not (low <= value <= high and value % 1 == 0):
        limits = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"{name} must be a whole number {limits}, not {value}")
    return int(value)


def require_positive(**parameters: float) -> None:
    for name, value in parameters.items():
        positive(name, value)


def require_whole(low: int, **parameters: float) -> None:
    for name, value in parameters.items():
        whole(name, value, low)
