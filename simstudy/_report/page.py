"""`report.html`, one self-contained page."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml

from simstudy._core.records import RunRecords
from simstudy._report import command_lines, downloads, tables, wording
from simstudy._report.answer_tables import law_table
from simstudy._report.csv_tables import csv_files
from simstudy._report.detail_tables import comparison_table, detail_table, failure_table
from simstudy._report.drawings import Drawing, drawings
from simstudy._report.gallery import link_to_gallery
from simstudy._report.markup import fill
from simstudy._report.outcome import outcome_of
from simstudy._report.page_tables import Filters, page_tables
from simstudy._report.paper_tables import paper_files
from simstudy._report.risk_tables import risk_tables
from simstudy._report.verdict_lists import verdicts_of

_MOST_ROWS = 1000
_MOST_MESSAGES = 100
_FIGURES_OF_CHOICES = ("candidates", "tuning")


def render(
    results: RunRecords,
    figures: Sequence[Drawing] | None = None,
    paper: Mapping[str, str] | None = None,
    folder: Path | None = None,
) -> str:
    """Return the page for a folder. It makes the figures and `paper_files`, unless given them."""
    figures = drawings(results) if figures is None else figures
    paper = paper_files(results) if paper is None else paper
    with_loss = wording.has_several_losses(results)
    checks = sorted(results.checks, key=lambda c: (c.passed is not False, c.passed is True))
    filled = {name: text for name, text in csv_files(results).items() if text.count("\n") > 1}
    config = results.manifest.get("config")
    return fill(
        "report.html",
        results=results,
        manifest=results.manifest,
        most=_MOST_MESSAGES,
        gallery=link_to_gallery(folder) if folder else "",
        outcome=outcome_of(results),
        changes=wording.changes(results),
        **_figures(figures),
        verdicts=verdicts_of(results),
        settling=command_lines.settling(results, folder),
        findings=wording.findings(results),
        unseen=_unseen_events(results),
        searched=any(each.kind == "theta" for each in results.candidates),
        files=downloads.by_table({**filled, **paper}),
        **_tables(results),
        passed=wording.passed_checks(results),
        checks=[(check, wording.check_name(check, with_loss)) for check in checks],
        faults=[
            (fault, wording.failed(fault), command_lines.replaying(results, fault))
            for fault in results.faults
        ],
        command=command_lines.reproducing(results),
        config=yaml.dump(config, Dumper=_AsTyped, sort_keys=False, allow_unicode=True)
        * bool(config),
        reuse=wording.reuse(results),
    )


def _figures(figures: Sequence[Drawing]) -> dict[str, list[downloads.Picture]]:
    """The reader switches between the main figure and those of single measures."""
    places: dict[str, list[downloads.Picture]] = {"main": [], "further": [], "of_choices": []}
    for index, each in enumerate(figures):
        place = "of_choices" if each.name in _FIGURES_OF_CHOICES else "further"
        picture = downloads.picture(each)
        places["main" if each.measure or not index else place].append(picture)
    return {f"figures_{place}": pictures for place, pictures in places.items()}


def _tables(results: RunRecords) -> dict[str, object]:
    sections: dict[str, Sequence[tables.Table | None]] = {
        "risks": risk_tables(results, _MOST_ROWS),
        "laws": [law_table(results, _MOST_ROWS)],
        "slopes": [tables.slope_table(results, _MOST_ROWS)],
        "failures": [failure_table(results, _MOST_ROWS)],
        "comparisons": [comparison_table(results, _MOST_ROWS)],
        "details": [detail_table(results, _MOST_ROWS)],
    }
    filters = Filters()
    shown = {name: page_tables(own, filters) for name, own in sections.items()}
    return {"tables": shown, "filters": filters.choices()}


class _AsTyped(yaml.SafeDumper):
    """A config keeps its numbers as the text that was typed, and they need no quotes."""

    yaml_implicit_resolvers = {}  # noqa: RUF012


def _unseen_events(results: RunRecords) -> tuple[int, int] | None:
    """Return the fewest replicates R behind a simulated risk, and R / 3."""
    fewest = min((row.replicates for row in results.risks if row.replicates), default=0)
    return (fewest, max(1, round(fewest / 3))) if fewest else None
