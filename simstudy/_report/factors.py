"""A run's risks as a factorial design, in which `estimator` and `loss` are variables too."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from simstudy._core.records import Risk, RiskSeries, RunRecords, Values
from simstudy._core.study import is_number, show
from simstudy._report.rounding import shortened

Key = tuple[Any, ...]


@dataclass
class Observation:
    """One risk, with its place in the design."""

    labels: Values
    row: Risk
    series: RiskSeries
    in_fit: bool

    def key(self, names: Iterable[str]) -> Key:
        return tuple(self.labels[name] for name in names)


def observations(results: RunRecords, raw: Collection[str] = ()) -> list[Observation]:
    """A variable such as p = 2*n is labelled by its formula, unless it is among `raw`."""
    found = []
    for series in results.series:
        own = {name: value for name, value in series.setting.items() if name not in raw}
        own |= {"estimator": series.estimator, "loss": series.loss}
        for index, in_fit in zip(series.rows, series.in_fit, strict=True):
            row = results.risks[index]
            found.append((index, Observation(row.point | own, row, series, in_fit)))
    return [each for _, each in sorted(found, key=lambda pair: pair[0])]


def is_at(row: Risk, wanted: Mapping[str, Collection[str]]) -> bool:
    """A curve is no estimator and has no loss, so only the grid variables can rule it out."""
    labels = row.point | ({"estimator": row.estimator, "loss": row.loss} if row.loss else {})
    return all(show(labels[name]) in values for name, values in wanted.items() if name in labels)


def hosts_of(every: Sequence[RiskSeries]) -> Callable[[RiskSeries], str]:
    """A curve belongs beside the first loss that has its rate, or like it has none.

    Failing that, one with no slope, such as a target line, belongs beside the first of all.
    """
    risks = [series for series in every if not series.is_curve]
    by_rate = {series.rate: series.loss for series in reversed(risks)}
    first = risks[0].loss if risks else ""
    return lambda curve: by_rate.get(curve.rate, "" if curve.terms else first)


def selected(results: RunRecords, wanted: Mapping[str, Collection[str]]) -> RunRecords:
    """Return the results with only those series and points that have the wanted values.

    If none has, as after `--only`, all are kept.
    """
    if not wanted:
        return results
    kept, host_of = [], hosts_of(results.series)
    for series in results.series:
        host = host_of(series) if series.is_curve else None
        if host and host not in wanted.get("loss", [host]):
            continue
        if places := [i for i, row in enumerate(series.rows) if is_at(results.risks[row], wanted)]:
            along = {term: [values[i] for i in places] for term, values in series.along.items()}
            rows, in_fit = [series.rows[i] for i in places], [series.in_fit[i] for i in places]
            kept.append(replace(series, rows=rows, along=along, in_fit=in_fit))
    return replace(results, series=kept or results.series)


def measures_of(results: RunRecords) -> list[str]:
    return list(dict.fromkeys(series.loss for series in results.series if not series.is_curve))


def levels(every: Iterable[Observation], name: str) -> list[Any]:
    return list(dict.fromkeys(each.labels[name] for each in every))


def combinations(every: Sequence[Observation], names: Sequence[str]) -> list[Key]:
    """Return the values that these variables take together, in the order of nested loops."""
    ranks = [{value: rank for rank, value in enumerate(levels(every, name))} for name in names]
    keys = {each.key(names) for each in every}
    return sorted(keys, key=lambda key: [rank[v] for rank, v in zip(ranks, key, strict=True)])


def count(every: Iterable[Observation], names: Sequence[str]) -> int:
    return len({each.key(names) for each in every})


def is_numeric(every: Iterable[Observation], name: str) -> bool:
    return all(map(is_number, levels(every, name)))


def are_shares(rows: Iterable[Risk]) -> bool:
    simulated = [row for row in rows if row.replicates and row.risk is not None]
    return bool(simulated) and all(row.is_share for row in simulated)


def measure_name(pairs: Iterable[tuple[RiskSeries, Risk]], noun: str = "") -> str:
    """Say what the numbers of one loss are, as in `error (0.9 quantile)`.

    With a `noun` for the mean, the loss is named elsewhere.
    """
    if not (risks := [(series, row) for series, row in pairs if not series.is_curve]):
        return "value"
    if any(quantities := {series.quantity for series, _ in risks}):
        return quantities.pop() if len(quantities) == 1 else min(quantities).split()[0]
    if len({series.loss for series, _ in risks}) > 1:
        return "risk"
    loss, summaries = risks[0][0].loss, {series.summary for series, _ in risks}
    summary = summaries.pop() if len(summaries) == 1 else "mixed summaries"
    worst = "worst-case " * any(row.theta for _, row in risks)
    if noun:
        return worst + {"mean": noun, "root": f"root of the {noun}"}.get(summary, summary)
    # A label such as rmse or empirical_se names its summary itself.
    is_said = summary in ("mean", loss) or (summary in ("root", "sd") and _names_a_spread(loss))
    return worst + loss + f" ({summary})" * (not is_said)


def name_of(every: Iterable[Observation]) -> str:
    return measure_name((each.series, each.row) for each in every)


def _names_a_spread(loss: str) -> bool:
    return loss.lower().rstrip(". ").endswith(("se", "sd"))


def short_values(results: RunRecords) -> dict[Key, Any]:
    return shortened(pair for row in results.risks for pair in row.point.items())
