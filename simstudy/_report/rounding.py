"""Numbers rounded by their standard errors, and grid values to what tells them apart."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Context, Decimal
from typing import Any

from simstudy._core.lists import grouped
from simstudy._core.study import is_number

_MOST_DIGITS = 10
_CONTEXT = Context(prec=28)  # The user may have changed the global one.
_PLAIN_POWERS = range(-2, 5)
_MOST_DECIMALS, _MOST_FIGURES = 5, 7  # In a column without powers of ten.


@dataclass(frozen=True)
class Number:
    """(digits ± error) × 10^power. Each format writes these parts in its own way."""

    digits: str
    error: str = ""
    power: int = 0
    mark: str = ""  # Points to a note under the table.
    is_scientific: bool = False  # It then has a power even if that is 0, as its column has.

    def __str__(self) -> str:
        text = f"{self.digits} ± {self.error}" if self.error else self.digits
        if self.power or self.is_scientific:
            text = f"({text})e{self.power}" if self.error else f"{text}e{self.power}"
        return text + self.mark


def rounded(value: float, se: float | None = None) -> Number:
    """Keep two digits of the error, and the value to the same place; without one, four digits.

    >>> print(rounded(0.123456, 0.00234), rounded(1.23456e-9, 2.34e-11), rounded(2 / 3), sep="; ")
    0.1235 ± 0.0023; (1.235 ± 0.023)e-9; 0.6667
    """
    if not value and not se:
        return Number("0")
    size = max(abs(value), se or 0)
    # An error that is mere floating-point noise says nothing about the digits.
    error = se if se and se > size * 10.0**-_MOST_DIGITS else None
    last = _leading_power(error, 2) - 1 if error else _leading_power(size, 4) - 3
    lead = _CONTEXT.quantize(Decimal.from_float(size), _CONTEXT.scaleb(1, last)).adjusted()
    power = 0 if lead in _PLAIN_POWERS and last <= 0 else lead

    def written(number: float) -> str:
        digits = _CONTEXT.quantize(Decimal.from_float(number), _CONTEXT.scaleb(1, last))
        return f"{_CONTEXT.scaleb(digits, -power):z.{power - last}f}"

    return Number(written(value), written(error) if error else "", power)


@dataclass(frozen=True)
class NumberFormat:
    """How a column writes its numbers: to so many decimals, perhaps times powers of ten."""

    places: int
    has_powers: bool = False

    @classmethod
    def suiting(
        cls,
        numbers: Sequence[tuple[float, float | None]],
        digits: int | None = None,
        *,
        has_powers: bool = False,
    ) -> NumberFormat:
        """Show the first digit of each error, and three digits of a number that has none.

        >>> print(NumberFormat.suiting([(0.95, 0.0069), (0.5, 0.016)]).write(0.5, 0.016))
        0.500 ± 0.016
        """
        if not (sizes := [max(abs(value), se or 0) for value, se in numbers if value or se]):
            return cls(digits or 0)
        noisy = [(value, se) for value, se in numbers if se and se > abs(value) / 10**_MOST_DIGITS]
        lasts = [_leading_power(se, 1) for _, se in noisy]
        lasts += [_leading_power(value, 3) - 2 for value, se in numbers if value and not se]
        typical = _leading_power(statistics.median(sizes), 3)
        places, first = (
            max(0, 1 - typical, -min(lasts, default=typical - 2)),
            _leading_power(max(sizes), 3),
        )
        is_plain = places <= _MOST_DECIMALS and first + places < _MOST_FIGURES
        is_plain |= digits is not None and digits + typical >= -1 and first < _MOST_FIGURES
        if is_plain and not has_powers:
            return cls(places if digits is None else digits)
        needed = (_leading_power(max(abs(v), se), 3) - _leading_power(se, 1) for v, se in noisy)
        return cls(max(1, min(3, max(needed, default=2))) if digits is None else digits, True)

    def write(self, value: float, se: float | None = None) -> Number:
        size = max(abs(value), se or 0)
        power = _leading_power(size, self.places + 1) if self.has_powers and size else 0

        def written(number: float) -> str:
            scaled = _CONTEXT.scaleb(Decimal.from_float(number), -power)
            return f"{float(scaled):z.{self.places}f}"

        return Number(written(value), "" if se is None else written(se), power, "", self.has_powers)

    def write_error(self, se: float) -> Number:
        return NumberFormat(1, True).write(se) if self.has_powers else self.write(se)


def decimals(se: float | None) -> int:
    """Return the decimal places for a slope: two digits of its error, and two to four places."""
    return min(4, max(2, 1 - _leading_power(se, 2))) if se else 3


def to_digits(value: Any, digits: int) -> Any:
    """Round a fraction to significant digits. Those before the point are all kept."""
    if not is_number(value) or value % 1 == 0:
        return value
    return float(f"{value:.{max(digits, len(str(int(abs(value)))))}g}")


def shortened(pairs: Iterable[tuple[str, Any]], least: int = 3) -> dict[tuple[Any, ...], Any]:
    """Round each value of each variable to so many digits, or to as many as tell them apart."""
    short: dict[tuple[Any, ...], Any] = {}
    for name, values in grouped(set(pairs)).items():
        for digits in range(least, 18):
            own = {(name, value): to_digits(value, digits) for value in values}
            if len(set(own.values())) == len(values):
                break
        short |= own
    return short


def _leading_power(number: float, digits: int) -> int:
    return int(f"{number:.{digits - 1}e}".partition("e")[2])
