import inspect
import shutil
import textwrap
from argparse import Namespace
from collections.abc import Iterator

from simstudy._core import library
from simstudy._core.declare import AnyFunction
from simstudy._core.errors import StudyError, suggest
from simstudy._report.terminal import say
from simstudy.config.tree import read_file


def execute(arguments: Namespace) -> int:
    say("\n".join(_lines(arguments.name)))
    return 0


def _lines(name: str | None) -> Iterator[str]:
    groups = {"Studies": library.shipped_studies(), "\nExamples": library.examples()}
    studies = {label: path for group in groups.values() for label, path in group.items()}
    if name is None:
        for heading, group in groups.items():
            yield heading
            for study, path in group.items():
                yield f"  {study:{max(map(len, studies))}}  {read_file(path).value['title'].text()}"
        for family in ("", *library.FAMILIES):
            yield f"\n{family or 'Losses for any number or array'}"
            yield from (_wrapped(_call(*each), 2) for each in library.functions_of(family).items())
        yield "\n`simstudy list NAME` describes a family or a built-in, or prints a study's config."
    elif name in studies:
        yield studies[name].read_text(encoding="utf-8").rstrip()
    elif name in library.FAMILIES:
        for label, function in library.functions_of(name).items():
            yield _wrapped(_call(label, function), 0)
            yield _wrapped((inspect.getdoc(function) or "").partition("\n\n")[0], 8)
    else:
        for label, function in _named(name).items():
            yield _wrapped(_call(label, function), 0)
            yield textwrap.indent(f"\n{inspect.getdoc(function) or ''}\n", "    ")


def _named(name: str) -> dict[str, AnyFunction]:
    """A name without its family may stand for several built-ins."""
    every = library.all_functions()
    if found := {k: f for k, f in every.items() if name in (k, k.rpartition(".")[2])}:
        return found
    hint = suggest(name, [*library.FAMILIES, *library.shipped_studies(), *every])
    raise StudyError(name, f"there is no such study, family or built-in.{hint}")


def _call(name: str, function: AnyFunction) -> str:
    parameters = [
        each.name if each.default is each.empty else f"{each.name}={each.default!r}"
        for each in inspect.signature(function).parameters.values()
    ]
    return f"{name}({', '.join(parameters)})"


def _wrapped(text: str, indent: int) -> str:
    width = max(shutil.get_terminal_size((100, 24)).columns, 60)
    later = " " * (indent if indent > 2 else indent + 4)
    return textwrap.fill(text, width, initial_indent=" " * indent, subsequent_indent=later)
