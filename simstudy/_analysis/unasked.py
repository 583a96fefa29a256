"""Whether a config with no `rate` and no `along` is plainly a study of rates all the same."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from simstudy._analysis.series import Observed
from simstudy._core.declare import traits_of
from simstudy._core.findings import Finding
from simstudy._core.records import MANY_VALUES, Risk
from simstudy._core.study import Cell, is_number

_FEWEST_SIZES = 3


def without_slopes(
    rows: Sequence[Risk], points: Sequence[Observed], outcomes: Sequence[Finding]
) -> set[int]:
    """Return the rows that get no slope. The outcomes are the first rows, and curves the rest."""
    unasked = [i for i, p in enumerate(points) if p.theory.along and not p.theory.wants_slope]
    if not unasked:
        return set()
    risks = [i for i in unasked if i < len(outcomes)]
    losses = {rows[i].loss: outcomes[i].cell for i in risks}.values()
    if any(map(_has_no_rate, losses)):
        return set(unasked)
    [along] = points[unasked[0]].theory.along
    return set() if _is_about_rates([rows[i] for i in risks or unasked], along) else set(unasked)


def _has_no_rate(cell: Cell) -> bool:
    if cell.solve or cell.summary.kind == "distance":
        return False
    return bool(cell.summary.law) or traits_of(cell.loss_call.function.target).is_linear


def _is_about_rates(rows: Sequence[Risk], along: str) -> bool:
    """Whether these are positive risks over three or more sizes, and no powers and no map."""
    risks = [row.risk for row in rows if row.risk is not None]
    if not risks or min(risks) < 0 or risks.count(0) > len(risks) / 2:
        return False
    if all(row.is_share for row in rows if row.risk) and max(risks) > 0.5:
        return False
    others: dict[tuple[str, float], set[float]] = {}
    for row in rows:  # A variable is counted at each size, as it may follow the size.
        for name, value in row.point.items():
            if is_number(value):
                others.setdefault((name, row.point[along]), set()).add(value)
    sizes = sorted({row.point[along] for row in rows})
    is_a_map = min(len(sizes), max(map(len, others.values()), default=0)) >= MANY_VALUES
    return not is_a_map and _are_sizes(sizes)


def _are_sizes(values: list[float]) -> bool:
    """Sizes are whole, or span a factor of 10, or grow by a steady factor."""
    if len(values) < _FEWEST_SIZES:
        return False
    steps = np.diff(np.log(values))
    is_geometric = steps.max() < 1.1 * steps.min()
    return bool(all(v % 1 == 0 for v in values) or values[-1] >= 10 * values[0] or is_geometric)
