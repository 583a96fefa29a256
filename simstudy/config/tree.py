"""A config as a tree of raw text, in which every node knows its file, line and key.

Scalars stay text, because YAML's own typing reads `1e3` as a string, `010` as 8 and `no` as false.
"""

from __future__ import annotations

import numbers
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain, pairwise
from pathlib import Path, PurePath
from typing import Any

import yaml

from simstudy._core.errors import Place, StudyError, suggest
from simstudy._core.study import show

MAX_BYTES = 1_000_000
MAX_DEPTH = 50

_MERGE = "tag:yaml.org,2002:merge"
_HINTS = {
    "'\\t'": "Indent with spaces, not tabs.",
    "'`'": "Remove the ``` lines around the config.",
    "unknown escape": "Put text with backslashes in single quotes.",
    "hexadecimal": "Put text with backslashes in single quotes.",
    "mapping values": "Check the indentation, and quote any text that holds ': '.",
    "expected ':'": "A key needs a colon and a space after it.",
    "block end": "Check the indentation and the quotes.",
    "special characters": "Save the file as UTF-8.",
    "invalid": "Save the file as UTF-8.",
}


@dataclass(eq=False)
class Node:
    """`value` is text, a list or a dict of nodes, None, or a Python object from a dict config."""

    value: Any
    place: Place
    is_quoted: bool = False  # Text from a dict config counts as quoted.
    number_keys: Mapping[str, Any] = field(default_factory=dict)  # Of a Python dict, by their text.

    def error(self, cause: str) -> StudyError:
        return StudyError(self.place, cause)

    def mapping(self, allowed: Iterable[str] | None = None) -> dict[str, Node]:
        if not isinstance(self.value, dict):
            spacing = " Put a space after each colon." if ":" in str(self.value) else ""
            raise self.error(f"expected `key: value` pairs, but found {self.kind()}.{spacing}")
        for key, child in self.value.items():
            if allowed is not None and key not in allowed:
                raise child.error(f"unknown key {key!r}.{suggest(key, allowed)}")
        return self.value

    def text(self) -> str:
        if not isinstance(self.value, str):
            raise self.error(f"expected a single value, but found {self.kind()}.")
        return self.value

    def items(self) -> list[Node]:
        """Return the items of a list. Anything else counts as a list of one."""
        if isinstance(self.value, list):
            if not self.value:
                raise self.error("the list is empty.")
            return self.value
        if getattr(self.value, "ndim", None) == 1:
            return from_python(self.value.tolist(), self.place).items()
        return [self]

    def section(self, key: str) -> dict[str, Node]:
        """Return the `key: value` pairs under a key that may be absent."""
        return self.value[key].mapping() if self.has(key) else {}

    def listed(self, key: str) -> list[Node]:
        return self.value[key].items() if self.has(key) else []

    def has(self, key: str) -> bool:
        return isinstance(self.value, dict) and key in self.value

    @property
    def word(self) -> str:
        """Its text, or "" for any other value, such as an array, which `==` cannot compare."""
        return self.value if isinstance(self.value, str) else ""

    @property
    def is_empty_list(self) -> bool:
        return isinstance(self.value, list) and not self.value

    @property
    def is_table(self) -> bool:
        """Whether it has `key: value` pairs, and is not one `{text: ...}` or `{file: ...}`."""
        return isinstance(self.value, dict) and self.value.keys() not in ({"text"}, {"file"})

    def kind(self) -> str:
        kinds = {dict: "`key: value` pairs", list: "a list", type(None): "nothing"}
        return kinds.get(type(self.value)) or repr(self.value)[:60]

    def plain(self) -> Any:
        """Return the tree as dicts, lists and text."""
        if isinstance(self.value, dict):
            return {key: child.plain() for key, child in self.value.items()}
        if isinstance(self.value, list):
            return [child.plain() for child in self.value]
        if isinstance(self.value, str | None):
            return self.value
        return f"<{getattr(self.value, '__name__', type(self.value).__name__)}>"


def read_file(path: Path) -> Node:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise StudyError(path, f"cannot read the config: {error.strerror}.") from None
    return from_yaml(content, Place(str(path), 1))


def from_yaml(content: bytes | str, place: Place) -> Node:
    """Parse YAML. Nodes get line numbers if `place` has one."""
    if len(content) > MAX_BYTES:
        raise StudyError(place, "the config is over the limit of 1 MB.")
    try:
        root = _Loader(content).get_single_node()
    except yaml.YAMLError as error:
        raise _syntax_error(error, content, place) from None
    if root is None:
        return Node(None, place)
    if _expanded_size(root, {}) > MAX_BYTES:
        raise StudyError(place, "the config is over the limit of 1 MB, with aliases expanded.")
    return _from_node(root, place, 0)


def from_python(value: Any, place: Place) -> Node:
    return _from_value(value, place, 0)


class _Loader(yaml.SafeLoader):
    def __init__(self, content: bytes | str) -> None:
        super().__init__(content)
        # Text pasted from a page or a paper has no-break spaces, which YAML takes for letters.
        self.buffer: str = self.buffer.replace("\N{NO-BREAK SPACE}", " ")

    def fetch_flow_collection_start(self, token: Any) -> None:
        # Stopping here spares the scanner, whose time grows with the square of the depth.
        self._limit(self.flow_level)
        super().fetch_flow_collection_start(token)

    def add_indent(self, column: int) -> bool:
        self._limit(len(self.indents))
        return super().add_indent(column)

    def _limit(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            problem = f"it is nested over the limit of {MAX_DEPTH} levels"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark())

    def scan_flow_scalar_non_spaces(self, double: bool, start_mark: Any) -> Any:
        try:
            return super().scan_flow_scalar_non_spaces(double, start_mark)
        except (ValueError, OverflowError):  # An escape past the last code point.
            problem = "found an unknown escape"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=start_mark) from None


def _syntax_error(error: yaml.YAMLError, content: bytes | str, place: Place) -> StudyError:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        line, problem = error.problem_mark.line + 1, str(error.problem)
        if error.context_mark and error.context_mark.line + 1 != line:
            problem += f" ({error.context} from line {error.context_mark.line + 1})"
    else:
        assert isinstance(error, yaml.reader.ReaderError)
        before = content[: error.position]
        line, problem = len(before.splitlines()) or 1, error.reason
    hint = next((f" {hint}" for sign, hint in _HINTS.items() if sign in problem), "")
    here = Place(place.source, place.line and line, place.key)
    return StudyError(here, f"not valid YAML: {problem}.{hint}")


def _expanded_size(node: yaml.Node, known: dict[int, int]) -> int:
    """Count without expanding anything. A cycle is endless."""
    if isinstance(node, yaml.ScalarNode):
        return len(node.value) + 1
    if id(node) not in known:
        known[id(node)] = MAX_BYTES
        children = chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value
        known[id(node)] = 1 + sum(_expanded_size(child, known) for child in children)
    return known[id(node)]


def _limit_depth(place: Place, depth: int) -> None:
    if depth > MAX_DEPTH:
        short = Place(place.source, place.line, place.key[:40])
        raise StudyError(short, f"the config is nested over the limit of {MAX_DEPTH} levels.")


def _from_node(node: yaml.Node, place: Place, depth: int) -> Node:
    _limit_depth(place, depth)
    if not node.tag.startswith("tag:yaml.org,2002:") or ":python/" in node.tag:
        raise StudyError(place, f"the YAML tag {node.tag!r} means nothing here.")
    if isinstance(node, yaml.ScalarNode):
        return Node(_scalar(node, place), place, bool(node.style))
    if isinstance(node, yaml.MappingNode):
        return Node(_mapping(node, place, depth), place)
    if node.flow_style:  # type: ignore[attr-defined]
        _refuse_split_values(node.value, place)
    children = [
        _from_node(child, place.child(index, _line(child, place)), depth + 1)
        for index, child in enumerate(node.value)
    ]
    return Node(children, place)


def _mapping(node: yaml.MappingNode, place: Place, depth: int) -> dict[str, Node]:
    merged: dict[str, Node] = {}
    own: dict[str, Node] = {}
    for key, child in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise StudyError(place, "a key must be a single word.")
        name = key.value.strip()
        here = place.child(name, _line(key, place))
        if key.tag == _MERGE:
            for base in _from_node(child, place, depth + 1).items():
                merged = base.mapping() | merged
            continue
        if name in own:
            first = own[name].place.line
            raise StudyError(
                here, "this key is repeated" + (f" from line {first}." if first else ".")
            )
        if node.flow_style:
            _refuse_split_values([child], here)
            if child.value == "" and not getattr(child, "style", None):
                raise StudyError(
                    here,
                    "this key has no value. Put a space after each colon, and write numbers "
                    "without commas.",
                )
        own[name] = _from_node(child, here, depth + 1)
    return merged | own


def _from_value(value: Any, place: Place, depth: int) -> Node:
    _limit_depth(place, depth)
    if isinstance(value, str):
        return Node(value, place, is_quoted=True)
    if isinstance(value, PurePath):
        value = {"file": str(value)}
    if isinstance(value, Mapping):
        children = {
            str(key): _from_value(child, place.child(str(key)), depth + 1)
            for key, child in value.items()
        }
        number_keys = {str(key): key for key in value if isinstance(key, numbers.Number)}
        return Node(children, place, number_keys=number_keys)
    if isinstance(value, list | range) and len(value) > MAX_BYTES:
        raise StudyError(place, "the config is over the limit of 1 MB.")
    elif isinstance(value, list | range) or type(value) is tuple:
        value = [
            _from_value(child, place.child(index), depth + 1) for index, child in enumerate(value)
        ]
    elif isinstance(value, bool | None):
        value = show(value)
    elif isinstance(value, numbers.Integral):
        value = str(int(value))
    elif isinstance(value, numbers.Real) and value == value:  # No formula spells a NaN.
        value = repr(float(value))
    return Node(value, place)


def _line(node: yaml.Node, place: Place) -> int | None:
    return place.line and node.start_mark.line + 1


def _scalar(node: yaml.ScalarNode, place: Place) -> str | None:
    if node.style == '"' and re.search(r"[\0-\x1f\x85\ud800-\udfff]", node.value):
        raise StudyError(
            place, "a backslash in double quotes made a control character. Use single quotes."
        )
    return node.value.strip() if node.value or node.style else None


def _refuse_split_values(nodes: list[yaml.Node], place: Place) -> None:
    """Inside brackets YAML cuts `min(n, d)`, `1,000` and `0,5` at the comma, without a word."""
    scalars = [node for node in nodes if isinstance(node, yaml.ScalarNode) and not node.style]
    for node in scalars:
        if node.value.count("(") > node.value.count(")"):
            raise StudyError(
                place,
                f"{node.value!r} has an unclosed bracket. Inside [...] or {{...}}, put a formula "
                "that holds a comma in quotes.",
            )
    pairs = list(pairwise(scalars))
    glued = [
        a.value.isdigit() and b.value.isdigit() and b.start_mark.index == a.end_mark.index + 1
        for a, b in pairs
    ]
    in_twos = len(glued) > 2 and glued == [True, False] * (len(glued) // 2) + [True]
    for (a, b), is_glued in zip(pairs, glued, strict=True):
        if is_glued and (in_twos or re.fullmatch(r"0\d\d?", b.value)):
            raise StudyError(
                place,
                f"'{a.value},{b.value}' may be one number or two. Write numbers as 1000 and 0.5, "
                "with a space after the comma between them.",
            )
