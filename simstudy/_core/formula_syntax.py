"""A formula's text as a syntax tree, which the config evaluates and the report typesets."""

from __future__ import annotations

import ast
import re

KEYWORDS = ("and", "or", "not", "if", "else")
NUMBER = r"(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
NAME = r"[^\W\d]\w*"
QUOTED = r"""'[^']*'|"[^"]*\""""

_TOKEN = re.compile(rf"(?P<number>{NUMBER})|(?P<name>{NAME})|(?P<text>{QUOTED})")
_TYPOGRAPHY = str.maketrans(
    {"−": "-", "–": "-", "×": "*", "·": "*", "≤": "<=", "≥": ">=", "≠": "!=", "^": "**"}
)


def in_python_signs(text: str) -> str:
    return text.translate(_TYPOGRAPHY)


def with_placeholders(text: str) -> tuple[str, list[re.Match[str]]]:
    """Return the formula with `_0`, `_1`, ... for its names, numbers and texts, and those.

    Python's parser would refuse `lambda` or `010`, and alter `ℓ`.
    """
    tokens: list[re.Match[str]] = []

    def placeholder(token: re.Match[str]) -> str:
        if token["name"] in KEYWORDS:
            return token[0]
        tokens.append(token)
        return f" _{len(tokens) - 1} "

    return " ".join(_TOKEN.sub(placeholder, in_python_signs(text)).split()), tokens


def syntax_tree(text: str) -> ast.expr:
    """Parse a formula, or raise SyntaxError. Every number in the tree is a float.

    >>> ast.unparse(syntax_tree("2 × lambda^010"))
    '2.0 * lambda ** 10.0'
    """
    code, tokens = with_placeholders(text)

    class Restore(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            token = tokens[int(node.id[1:])]
            if token["name"]:
                return ast.Name(token[0], ast.Load())
            return ast.Constant(float(token[0]) if token["number"] else token[0][1:-1])

    if "#" in code:  # Python would drop the rest as a comment.
        raise SyntaxError
    try:
        return Restore().visit(ast.parse(code, mode="eval").body)
    except (ValueError, RecursionError, MemoryError):
        raise SyntaxError from None
