"""Reading and making R's vectors through its C interface.

rpy2's own wrappers cost ten times as much for each value. R may free a new value at its next
allocation, so each is at once protected, put into a protected one, or `Held`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

Pointer = Any

NULL, CLOSURE, LOGICAL, INTEGER, DOUBLE, COMPLEX, TEXT, LIST = 0, 3, 10, 13, 14, 15, 16, 19
NUMBERS = {
    LOGICAL: ("LOGICAL", np.dtype(np.intc)),
    INTEGER: ("INTEGER", np.dtype(np.intc)),
    DOUBLE: ("REAL", np.dtype(float)),
    COMPLEX: ("COMPLEX", np.dtype(complex)),
}
NA_INTEGER = np.iinfo(np.intc).min
NA_DOUBLE = np.uint64(0x7FF8_0000_0000_07A2).view(float)  # One of the NaNs.

_UTF_8, _LATIN_1 = 1, 2


class Held:
    """Keeps an R value alive."""

    __slots__ = ("_dropped", "pointer")

    def __init__(self, pointer: Pointer, dropped: list[Pointer]) -> None:
        self.pointer, self._dropped = pointer, dropped

    def __del__(self) -> None:
        self._dropped.append(self.pointer)  # This may be another thread, while R is at work.


class RMemory:
    def __init__(self, ffi: Any, library: Any) -> None:
        self._ffi, self._c = ffi, library
        self.null = library.R_NilValue
        self._dropped: list[Pointer] = []
        # R never frees a symbol.
        self._symbol = cache(lambda name: library.Rf_install(name.encode()))
        self._name = cache(lambda symbol: self._word(library.PRINTNAME(symbol)))

    def hold(self, value: Pointer) -> Held:
        self._c.R_PreserveObject(value)
        while self._dropped:
            self._c.R_ReleaseObject(self._dropped.pop())
        return Held(value, self._dropped)

    def attributes(self, value: Pointer) -> dict[str, Pointer]:
        c = self._c
        found, node = {}, c.ATTRIB(value)
        while node != self.null:
            found[self._name(c.TAG(node))] = c.CAR(node)
            node = c.CDR(node)
        return found

    def numbers(self, vector: Pointer) -> Any:
        """Return a view, which lasts as long as the vector."""
        (start, dtype), size = NUMBERS[vector.sxpinfo.type], self._c.Rf_xlength(vector)
        if not size:
            return np.empty(0, dtype)
        content = self._ffi.buffer(getattr(self._c, start)(vector), size * dtype.itemsize)
        return np.frombuffer(content, dtype)

    def words(self, vector: Pointer) -> list[Any]:
        """NA becomes None."""
        entry = self._c.STRING_ELT
        entries = [entry(vector, index) for index in range(self._c.Rf_xlength(vector))]
        known = {each: self._word(each) for each in set(entries)}
        return [known[each] for each in entries]

    def _word(self, entry: Pointer) -> Any:
        if entry == self._c.R_NaString:
            return None
        encoding = "latin-1" if self._c.Rf_getCharCE(entry) == _LATIN_1 else "utf-8"
        return self._ffi.string(self._c.R_CHAR(entry)).decode(encoding, "replace")

    def items(self, vector: Pointer) -> list[Pointer]:
        return [self._c.VECTOR_ELT(vector, index) for index in range(self._c.Rf_xlength(vector))]

    def new_number(self, number: float) -> Pointer:
        return self._c.Rf_ScalarReal(number)

    def new_numbers(self, kind: int, array: Any) -> Pointer:
        vector = self._c.Rf_allocVector(kind, array.size)
        self.numbers(vector).reshape(array.shape, order="F")[...] = array
        return vector

    def new_words(self, words: Sequence[str | None]) -> Pointer:
        c = self._c
        known, vector = {None: c.R_NaString}, c.Rf_protect(c.Rf_allocVector(TEXT, len(words)))
        try:
            for index, word in enumerate(words):
                if word not in known:
                    known[word] = c.Rf_mkCharCE(word.encode(errors="replace"), _UTF_8)  # type: ignore[index, union-attr]
                c.SET_STRING_ELT(vector, index, known[word])  # type: ignore[index]
        finally:
            c.Rf_unprotect(1)
        return vector

    def new_list(self, values: Sequence[Any], convert: Callable[[Any], Pointer]) -> Pointer:
        c = self._c
        vector = c.Rf_protect(c.Rf_allocVector(LIST, len(values)))
        try:
            for index, value in enumerate(values):
                c.SET_VECTOR_ELT(vector, index, convert(value))
        finally:
            c.Rf_unprotect(1)
        return vector

    def copy(self, value: Pointer) -> Pointer:
        return self._c.Rf_duplicate(value)

    def with_attributes(self, value: Pointer, attributes: dict[str, Any]) -> Pointer:
        """Each is a list of words or an array of integers."""
        c = self._c
        c.Rf_protect(value)
        try:
            for name, each in attributes.items():
                symbol, is_text = self._symbol(name), isinstance(each, list)
                made = self.new_words(each) if is_text else self.new_numbers(INTEGER, each)
                c.Rf_setAttrib(value, symbol, made)
        finally:
            c.Rf_unprotect(1)
        return value
