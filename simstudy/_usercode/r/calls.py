"""One call into R. Its errors, warnings and inputs become Python's."""

from __future__ import annotations

import warnings
from itertools import groupby, takewhile
from types import TracebackType
from typing import Any, NamedTuple

from simstudy._usercode.r.embedding import R_GENERATOR, embedded_r
from simstudy._usercode.r.from_r import attributes_of, from_r
from simstudy._usercode.r.to_r import to_r
from simstudy._usercode.watch import WATCH

# Where the calls begin by which R signals a condition, and ours that catch it.
_SIGNALLING = {"stop", "warning", ".handleSimpleError", ".signalSimpleWarning", "<function>"}
_CAPTURE = compile("__import__('sys')._getframe()", "", "eval")


class RError(Exception):
    """An error in R."""

    __module__ = "builtins"  # A traceback then gives its bare name.


class RWarning(UserWarning):
    """A warning in R."""


class _Line(NamedTuple):
    file: str
    number: int
    function: str
    variables: Any


def call(
    target: Any,
    name: str,
    callers: dict[tuple[str, ...], Any],
    tags: tuple[str, ...],
    values: list[Any],
    reader: str = "",
) -> Any:
    """`tags` name the values, and `callers` keeps the R code that was made for each set of tags."""
    r = embedded_r()
    if tags not in callers:
        callers[tags] = r.caller(target, name, r.words(tags))
    return from_r(*run(callers[tags], [to_r(value) for value in values], reader))


def run(caller: Any, values: list[Any], reader: str) -> tuple[Any, list[str] | None]:
    """Return R's value, with its attributes if they are known. `reader` owns what it reads."""
    r = embedded_r()
    try:
        result = r.call(caller, r.api.ListSexpVector(values))
    except r.api.embedded.RRuntimeError as error:  # Such as a stack that has no room for a handler.
        raise RError(str(error).strip()) from None
    finally:
        R_GENERATOR.mark_as_taken()
    if "simstudy_notes" not in (attributes := attributes_of(result)):
        return result, attributes
    value, *notes = result
    for kinds, texts, (places, calls) in notes:
        kind, text = kinds[0], "\n".join(map(str, texts)).strip()
        lines = [_Line(file[0], number[0], name[0], frame) for file, number, name, frame in places]
        if kind == "error":
            raise _error(text, lines, list(calls))
        if kind == "warning":
            file, number = lines[-1][:2] if lines else (reader, 0)
            warnings.warn_explicit(text, RWarning, file, number)
        else:
            readers = {reader, *(reader_named(line.function) for line in lines)}
            WATCH.note_reported(kind, text, readers)
    return value, None


def reader_named(name: str) -> str:
    return f"R:{name}"


def _error(text: str, lines: list[_Line], calls: list[str]) -> RError:
    """Give it a frame for each line of R, which tracebacks and the debugger show like Python's."""
    error, traceback = RError(text), None
    lines = [next(same) for _, same in groupby(lines, lambda line: line[:2])]
    for line in reversed(lines):
        code = _CAPTURE.replace(co_filename=line.file, co_name=line.function or "<R>")
        frame = eval(code, {}, _Variables(line.variables))
        traceback = TracebackType(traceback, frame, -1, line.number)
    inner = [name for name in takewhile(lambda n: n not in _SIGNALLING, calls) if name != "eval"]
    if lines and inner:
        error.add_note(f"R was in: {' > '.join(inner)}")
    return error.with_traceback(traceback)


class _Variables(dict[str, Any]):
    """Those of an R function's frame, converted when the debugger asks for one."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame

    def __missing__(self, name: str) -> Any:
        if name not in list(self._frame.keys()):
            raise KeyError(name)
        return from_r(embedded_r().api.baseenv["get"](name, self._frame))
