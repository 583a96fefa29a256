"""One call into R. Its errors, warnings and inputs become Python's."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from itertools import groupby, takewhile
from types import TracebackType
from typing import Any, NamedTuple

from simstudy._usercode.r.embedding import R_GENERATOR, RError, embedded_r
from simstudy._usercode.r.from_r import from_r
from simstudy._usercode.r.memory import Pointer
from simstudy._usercode.r.objects import RObject
from simstudy._usercode.r.to_r import to_r
from simstudy._usercode.watch import WATCH

# Where the calls begin by which R signals a condition, and ours that catch it.
_SIGNALLING = {"stop", "warning", ".handleSimpleError", ".signalSimpleWarning", "<function>"}
_CAPTURE = compile("__import__('sys')._getframe()", "", "eval")


class RWarning(UserWarning):
    """A warning in R."""


class _Line(NamedTuple):
    file: str
    number: int
    function: str = ""
    variables: RObject | None = None


def ask(name: str, *values: Any) -> Any:
    """Call a function of the R files beside this one."""
    r = embedded_r()
    with r.lock:
        result = r.apply(r.own("answer"), to_r((name, *values)))
        return from_r(result.pointer)


class RCaller:
    """Calls one R function. What it reads is put down to `reader`."""

    def __init__(self, target: RObject, name: str, reader: str = "") -> None:
        self._target, self._name, self._reader = target, name, reader
        self._made: dict[tuple[str, ...], RObject] = {}

    def __call__(self, tags: tuple[str, ...], values: Sequence[Any], convert: Any = from_r) -> Any:
        """`tags` name the values. An empty one passes its value by position."""
        if tags not in self._made:
            self._made[tags] = ask("caller", self._target, self._name, tags)
        return run(to_r(self._made[tags]), values, self._reader, convert)


def run(caller: Pointer, values: Sequence[Any], reader: str, convert: Any = from_r) -> Any:
    """Run users' code, and pass on what R has noted meanwhile."""
    r = embedded_r()
    with r.lock:
        try:
            result = r.apply(caller, r.new_list(values, to_r))
        finally:
            R_GENERATOR.mark_as_taken()
        if "simstudy_notes" not in (attributes := r.attributes(result.pointer)):
            return convert(result.pointer, attributes)
        first, second = r.items(result.pointer)
        value, notes = convert(first), from_r(second)
    for kind, text, (places, calls) in notes:
        lines = [_Line(file, int(number), *rest) for file, number, *rest in places]
        if kind == "error":
            raise _error(text.strip(), lines, calls or ())
        if kind == "warning":
            file, number = lines[-1][:2] if lines else (reader, 0)
            warnings.warn_explicit(text.strip(), RWarning, file, number)
        else:
            readers = {reader, *(reader_named(line.function) for line in lines)}
            WATCH.note_reported(kind, text, readers)
    return value


def reader_named(name: str) -> str:
    return f"R:{name}"


def _error(text: str, lines: list[_Line], calls: Sequence[str]) -> RError:
    """Give it a frame for each line of R, which tracebacks and the debugger show like Python's."""
    error, traceback = RError(text), None
    lines = [next(same) for _, same in groupby(lines, lambda line: line[:2])]
    for line in reversed(lines):
        code = _CAPTURE.replace(co_filename=line.file, co_name=line.function or "<top level>")
        frame = eval(code, {}, _Variables(line.variables) if line.variables else {})
        traceback = TracebackType(traceback, frame, -1, line.number)
    inner = [name for name in takewhile(lambda n: n not in _SIGNALLING, calls) if name != "eval"]
    if lines and inner:
        error.add_note(f"R was in: {' > '.join(inner)}")
    return error.with_traceback(traceback)


class _Variables(dict[str, Any]):
    """Those of an R function's frame, converted when the debugger asks for one."""

    def __init__(self, frame: RObject) -> None:
        self._frame = frame

    def __missing__(self, name: str) -> Any:
        return self._frame[name]
