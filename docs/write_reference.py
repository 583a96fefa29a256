"""Write `reference.md` from the public docstrings: `python docs/write_reference.py`."""

import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import simstudy
from simstudy._api.merging import Merged
from simstudy._api.parts import Part

PAGE = Path(__file__).with_name("reference.md")
TOPICS = {
    "Running a study": ["run", "load", "merge", "StudyError"],
    "Results": ["Result", Part, Merged],
    "Tables of your own": [
        "fit_rates",
        "performance",
        "zip_plot",
        "agreement_plot",
        "nested_loop_plot",
    ],
    "Describing a function": [
        "batched",
        "shortcut",
        "Sampler",
        "exact_risk",
        "NotApplicable",
        "data_size",
        "worst_over",
        "Between",
    ],
}
INTRODUCTION = """\
<!-- Made from the docstrings by docs/write_reference.py. Edit those, and run it again. -->

# Python reference

Use this page to look up a function or a class of `simstudy`. `help(simstudy.run)` and the like
show the same text, and [Python and notebooks](python.md) is the introduction. The built-in
functions have their own pages: [measures](measures.md), [sequence](library/sequence.md),
[regression](library/regression.md), [density](library/density.md), [highdim](library/highdim.md)
and [bounds](library/bounds.md). `simstudy list NAME` describes any that a config can name."""


def sections(item: Any) -> dict[str, str]:
    """Split a docstring in NumPy's layout at its headings. The text before them is under ""."""
    parts = ["", *re.split(r"^(\w+)\n-+\n", inspect.getdoc(item) or "", flags=re.MULTILINE)]
    return {heading: text.strip() for heading, text in zip(parts[::2], parts[1::2], strict=True)}


def entries(section: str) -> Iterator[tuple[list[str], str]]:
    """Yield the names and the text of each parameter or attribute."""
    for names, text in re.findall(r"^(\S.*)\n((?: .*\n?)+)", section, re.MULTILINE):
        yield names.split(", "), " ".join(text.split())


def parameters(item: Any) -> list[inspect.Parameter]:
    """Annotations are left out, since each version of Python prints them in its own way."""
    found = inspect.signature(item).parameters.values()
    return [each.replace(annotation=each.empty) for each in found if each.name != "self"]


def members(kind: type) -> dict[str, Any]:
    return {
        name: member
        for name, member in vars(kind).items()
        if not name.startswith("_")
        and (inspect.isfunction(member) or isinstance(member, property | cached_property))
        and member.__doc__
    }


def described(name: str, item: Any, level: int) -> Iterator[str]:
    yield f"{'#' * level} {name}"
    own = sections(item)
    if "Parameters" in own:
        yield f"`{name}{inspect.Signature(parameters(item))}`"
    for heading, text in own.items():
        if heading in ("Parameters", "Attributes"):
            rows = [f"| `{'`, `'.join(names)}` | {means} |" for names, means in entries(text)]
            yield "\n".join([f"| {heading[:-1]} | Means |", "|---|---|", *rows])
        elif heading == "Examples":  # They run as doctests, and need not run again from the page.
            yield f"<!-- not run -->\n```pycon\n{text}\n```"
        else:
            yield f"**{heading}:** {text}" if heading else text
    if isinstance(item, type):
        for own_name, member in members(item).items():
            yield from described(f"{item.__name__}.{own_name}", member, level + 1)


def page() -> str:
    contents, body = ["| Topic | Names |", "|---|---|"], []
    for topic, listed in TOPICS.items():
        items = dict(map(_named, listed))
        links = (f"[`{name}`](#{name.lower().replace('.', '')})" for name in items)
        contents.append(f"| {topic} | {', '.join(links).replace('simstudy.', '')} |")
        body.append(f"## {topic}")
        for name, item in items.items():
            body += described(name, item, 3)
    return "\n\n".join([INTRODUCTION, "\n".join(contents), *body]) + "\n"


def _named(entry: str | type) -> tuple[str, Any]:
    """A class stands for itself where a public function returns it, but users never import it."""
    if isinstance(entry, str):
        return f"simstudy.{entry}", getattr(simstudy, entry)
    return entry.__name__, entry


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
