"""The gallery's index. It holds its own figures, so that a later run cannot change half of it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from simstudy._core.records import RunRecords
from simstudy._report.downloads import Picture, picture
from simstudy._report.drawing_cache import cached_drawings
from simstudy._report.markup import fill
from simstudy._report.outcome import Outcome, outcome_of
from simstudy._report.verdict_lists import verdicts_of

FILE_NAME = "index.html"

_FIGURES = ("rates", "laws", "slopes")


@dataclass
class Exhibit:
    """A study in the gallery. It has no results until it has run."""

    name: str
    outcome: Outcome = field(default=Outcome("neutral", "It has not run yet."))
    results: RunRecords | None = None
    pictures: list[Picture] = field(default_factory=list)

    @classmethod
    def of(cls, results: RunRecords, folder: Path) -> Exhibit:
        """The run has just drawn its figures into the folder."""
        pictures = [picture(d) for d in cached_drawings(results, folder) if d.name in _FIGURES]
        return cls(folder.name, outcome_of(results), results, pictures)

    @property
    def as_expected(self) -> bool:
        return self.results is not None and self.results.as_expected

    @property
    def title(self) -> str:
        return self.results.title if self.results else self.name


def summary(exhibits: Sequence[Exhibit]) -> Outcome:
    fine = sum(each.as_expected for each in exhibits)
    text = f"{fine} of {len(exhibits)} studies came out as expected."
    if any(each.outcome.tone == "bad" for each in exhibits):
        return Outcome("bad", text)
    return Outcome("good" if fine == len(exhibits) else "neutral", text)


def render_gallery(exhibits: Sequence[Exhibit]) -> str:
    """Return the index. Each study's page is in the folder of its name."""
    studies = [(each, verdicts_of(each.results) if each.results else None) for each in exhibits]
    return fill("gallery.html", studies=studies, outcome=summary(exhibits))


def link_to_gallery(folder: Path) -> str:
    """Return the address of a run's place in the gallery above its folder, or "" if it has none."""
    with suppress(OSError):
        name = quote(folder.absolute().name)
        if f'class="study" id="{name}"'.encode() in (folder / ".." / FILE_NAME).read_bytes():
            return f"../{FILE_NAME}#{name}"
    return ""
