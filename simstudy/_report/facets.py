"""A design cut into panels by `rows` and `columns`, and into lines within each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle, pairwise

from simstudy._core.lists import grouped, spread
from simstudy._core.records import RunRecords, Values
from simstudy._report import layout
from simstudy._report.arrangement import Arrangement
from simstudy._report.factors import Key, Observation, combinations, hosts_of, levels, short_values
from simstudy._report.layout import Style, handle
from simstudy._report.panel_grid import Entry, PanelGrid, Slot
from simstudy._report.wording import cut

MOST_PANELS = 100
MOST_LINES = 30

_DASHES = ("-", (0, (3.5, 1.5)), (0, (1, 1.2)), (0, (5, 1.5, 1, 1.5)), (0, (8, 2)))


@dataclass
class Facet:
    members: list[Observation]
    place: int  # Counted row by row.
    title: str
    side: str

    @property
    def losses(self) -> Key:
        """Equal for the panels that share a scale."""
        return tuple(dict.fromkeys(each.labels["loss"] for each in self.members))


@dataclass
class Trace:
    """The risks of one line in one panel."""

    members: list[Observation]
    name: str
    look: Style


class Facets:
    """The panels of a figure, with the names and looks of their lines."""

    def __init__(self, results: RunRecords, every: list[Observation], chosen: Arrangement) -> None:
        self.chosen, self.short = chosen, short_values(results)
        self.cuts: list[str] = []
        self.panels, self.columns = self._panels(every)
        self.every = [each for panel in self.panels for each in panel.members]
        self._looks = self._line_looks(results)

    def label(self, names: Sequence[str], key: Key) -> str:
        return layout.setting_label(dict(zip(names, key, strict=True)), self.short)

    def value_label(self, names: Sequence[str], key: Key) -> str:
        values = (self.short.get(pair, pair[1]) for pair in zip(names, key, strict=True))
        return ", ".join(map(layout.value_label, values))

    def grid(self, keys: Values, with_ratio: Sequence[int] = (), **options: bool) -> PanelGrid:
        places = [panel.place for panel in self.panels]
        return PanelGrid(
            len(places), with_ratio, keys, columns=self.columns, places=places, **options
        )

    def _panels(self, every: list[Observation]) -> tuple[list[Facet], int]:
        """Return the panels, and the number of columns unless the grid is to choose it."""
        chosen = self.chosen
        members = grouped(((e.key(chosen.rows), e.key(chosen.columns)), e) for e in every)
        rows, columns = combinations(every, chosen.rows), combinations(every, chosen.columns)
        columns = spread(columns, MOST_PANELS if len(rows) == 1 else MOST_PANELS // 4)
        rows = spread(rows, MOST_PANELS // len(columns))
        wraps = chosen.wraps or (len(rows) == 1 and len(columns) > 8)
        panels, titled = [], set()
        for place, (row, column) in enumerate((r, c) for r in rows for c in columns):
            if (row, column) in members:
                title = self._panel_label(chosen.columns, column) * (column not in titled)
                panels.append(
                    Facet(members[row, column], place, title, self._panel_label(chosen.rows, row))
                )
                titled.add(column)
        for panel, after in pairwise(panels):
            panel.side *= panel.place // len(columns) != after.place // len(columns)
        self.cuts += cut(len(panels), len(members), "panels")
        return panels, 0 if wraps else len(columns)

    def _panel_label(self, names: list[str], key: Key) -> str:
        """The loss is named on its axis."""
        return self.label(
            names, tuple("" if n == "loss" else v for n, v in zip(names, key, strict=True))
        )

    def _line_looks(self, results: RunRecords) -> dict[Key, Style]:
        """The first variable of `lines` sets the colour, and the others the dashes and markers."""
        first, *others = self.chosen.lines or ["estimator"]
        marked = [each for each in self.every if each.row.loss] or self.every
        keys = combinations(self.every, self.chosen.lines)
        self.cuts += cut(MOST_LINES, len(keys), "lines")
        values = levels(self.every, first)
        colours = layout.looks(results, values) if first == "estimator" else layout.palette(values)
        if not self.chosen.lines:
            return {(): next(iter(layout.palette([""]).values()))}
        kinds = combinations(marked, others)
        markers, dashes = layout.palette(kinds), dict(zip(kinds, cycle(_DASHES)))
        looks = {key: colours[key[0]] for key in keys[:MOST_LINES]}
        for key, look in looks.items():
            if len(kinds) > 1 and key[1:] in dashes:
                looks[key] = markers[key[1:]] | {
                    "color": look["color"],
                    "linestyle": dashes[key[1:]],
                }
        return looks

    def traces(self, panel: Facet) -> list[Trace]:
        """A curve that is the same beside each line is drawn once."""
        names = self.chosen.lines
        found = grouped(
            ((e.key(names), "" if e.row.loss else e.row.estimator), e) for e in panel.members
        )
        ranks = {key: rank for rank, key in enumerate(self._looks)}
        drawn = sorted((pair for pair in found if pair[0] in ranks), key=lambda p: ranks[p[0]])
        traces = [
            Trace(found[key, curve], self._line_name(key), self._looks[key])
            for key, curve in drawn
            if not curve
        ]
        curves = grouped((curve, key) for key, curve in drawn if curve)
        for (curve, keys), dashes in zip(curves.items(), cycle(layout.CURVE_DASHES)):
            values = {tuple(each.row.risk for each in found[key, curve]) for key in keys}
            for key in keys if len(values) > 1 else keys[:1]:
                others = [(n, v) for n, v in zip(names, key, strict=True) if n != "estimator"]
                own = {"estimator": curve} | dict(others * (len(values) > 1))
                colour = self._looks[key]["color"] if len(values) > 1 else "black"
                look = self._looks[key] | layout.CURVE | {"color": colour, "linestyle": dashes}
                traces.append(Trace(found[key, curve], layout.setting_label(own, self.short), look))
        return traces

    def split_legend(self, traces: Sequence[Trace]) -> list[Entry]:
        """Name the colours and the dashes apart, if that is shorter than naming each line."""
        first, *others = self.chosen.lines or [""]
        marked = {key: look for key, look in self._looks.items() if key in self._marked_keys}
        colours = {key[:1]: look["color"] for key, look in marked.items()}
        kinds = {key[1:]: look for key, look in marked.items()}
        if len(marked) <= len(colours) + len(kinds):
            return []
        entries = [
            (handle(color=c, linewidth=3), self.label([first], k)) for k, c in colours.items()
        ]
        looks = {self.label(others, key): look for key, look in kinds.items()}
        curves = (trace for trace in traces if not trace.members[0].row.loss)
        looks |= {layout.label(trace.members[0].row.estimator): trace.look for trace in curves}
        plain: Style = {"color": "black"}
        return entries + [(handle(**look | plain), text) for text, look in looks.items()]

    @cached_property
    def _marked_keys(self) -> set[Key]:
        return {each.key(self.chosen.lines) for each in self.every if each.row.loss}

    def _line_name(self, key: Key) -> str:
        """The one estimator of a study is not named beside each value of a variable."""
        own = dict(zip(self.chosen.lines, key, strict=True))
        if len(own) > 1 and self._has_one_estimator:
            own.pop("estimator", None)
        return layout.setting_label(own, self.short)

    @cached_property
    def _has_one_estimator(self) -> bool:
        return len({each.row.estimator for each in self.every if each.row.loss}) == 1


def with_curves_placed(every: list[Observation], chosen: Arrangement) -> list[Observation]:
    """Put each curve beside the first loss that has its rate, and beside each estimator."""
    risks = [each for each in every if each.row.loss]
    host_of = hosts_of([each.series for each in risks])
    is_apart = "estimator" in chosen.placed and "estimator" not in chosen.lines
    estimators = levels(risks, "estimator") if is_apart else []
    return risks + [
        replace(each, labels=each.labels | {"loss": host_of(each.series), "estimator": label})
        for each in every
        if not each.row.loss
        for label in estimators or [each.row.estimator]
    ]


def hide_inner_labels(cells: Sequence[Slot], scales: Sequence[object]) -> None:
    """Leave x labels to the lowest panels, and y labels to the first of those with one scale."""
    at = {(cell.row, cell.column): scale for cell, scale in zip(cells, scales, strict=True)}
    for cell, scale in zip(cells, scales, strict=True):
        if (cell.row + 1, cell.column) in at:
            cell.axes[-1].tick_params(labelbottom=False)
            cell.axes[-1].set_xlabel("")
        if at.get((cell.row, cell.column - 1)) == scale:
            cell.axes[0].tick_params(labelleft=False)
            for axes in cell.axes:
                axes.set_ylabel("")
