"""Finding the formulas in a sentence, such as a claim.

Prose is freer than a config's formulas: `k^2 log(p) / n` has no `*`. So each sign is translated
where it stands and none is moved, and whatever is in doubt stays as typed.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby

from simstudy._report.typeset import GREEK, formula_tex, is_valid_math

_FUNCTIONS = ("log", "ln", "exp", "min", "max", "sqrt")
_SIGNS = {"<=": r"\leq ", ">=": r"\geq ", "->": r"\to ", "*": r"\,"}
_TOKEN = re.compile(
    r"\d+(?:\.\d+)?(?:e-?\d+)?|[A-Za-z][A-Za-z\d]*(?:_[A-Za-z\d]+)*|[<>]=|->|\*\*|."
)
_SIGN = re.compile(r"[-+*/^=<>(),|']|[<>]=|->|\*\*")
# One of these tells a formula from words and numbers.
_TELLING = re.compile(rf"[*/^=<>_]|\b(?:{'|'.join(_FUNCTIONS)})\(")
_NOT_FORMULAS = ("w/o", "I/O", "N/A", "n/a", "A/B")
_WORDS = ("a", "A", "I")
_LONGEST_TEXT = 2000


class _Unclear(Exception):
    pass


def with_formulas(text: str) -> list[tuple[str, str]]:
    r"""Cut a text into pieces, each with its TeX if it is a formula. One with dollars stays whole.

    >>> for piece in with_formulas("It is sigma^2 log(n)/n, and/or less."): print(piece)
    ('It is ', '')
    ('sigma^2 log(n)/n', '\\sigma^{2}\\,\\log(n)/n')
    (', and/or less.', '')
    """
    if "$" in text or len(text) > _LONGEST_TEXT:
        return [(text, "")]
    pieces = list(_pieces(text))
    formulas = {piece: tex for piece in pieces if _is_formula(piece) and (tex := _tex(piece))}
    # A letter that is in a formula looks the same on its own.
    names = {name for piece in formulas for name in _TOKEN.findall(piece) if _is_symbol(name)}
    formulas |= {name: _tex(name) for name in names.difference(_WORDS)}
    return [(piece, formulas.get(piece, "")) for piece in pieces if piece]


def _pieces(text: str) -> Iterator[str]:
    """Cut a text so that each longest stretch of mathematical words is a piece."""
    words = re.findall(r"\S+?(?=[.,;:?]*(?:\s|$))|[.,;:?]+", text := " ".join(text.split()))
    position, depth, spans = 0, 0, []
    for word in words:
        start = text.index(word, position)
        position, is_math = start + len(word), _is_mathematical(word) and (word != "," or depth > 0)
        depth = max(0, depth + word.count("(") - word.count(")")) if is_math else 0
        spans.append((is_math, start, position))
    position = 0
    for is_math, group in groupby(spans, key=lambda span: span[0]):
        own = list(group)
        if is_math and (core := _trimmed(text[own[0][1] : own[-1][2]])):
            start = text.index(core, own[0][1])
            yield from (text[position:start], core)
            position = start + len(core)
    yield text[position:]


def _trimmed(stretch: str) -> str:
    """Leave out an article, a dash or half a pair of brackets at either end."""
    edges = r"^(?:[aAI]|-) (?![-+*/=<>] )|(?<![-+*/=<>]) (?:[aAI]|-)$"
    stretch = re.sub(edges, "", stretch)
    surplus = stretch.count("(") - stretch.count(")")
    return stretch.removeprefix("(" * surplus).removesuffix(")" * -surplus)


def _is_symbol(token: str) -> bool:
    found = re.fullmatch(r"([A-Za-z]+)(?:_?\d+|_[A-Za-z])?", token)
    return bool(found and (len(found[1]) == 1 or found[1] in GREEK))


def _is_mathematical(word: str) -> bool:
    """A longer name, such as `tr`, counts only in a word that has a power."""
    if (
        word in _NOT_FORMULAS
        or not word.isascii()
        or re.search(r"[A-Za-z]'[a-z]|-[a-z]{2,}$", word)
    ):
        return False
    return all(
        _SIGN.fullmatch(token)
        or token[0].isdigit()
        or token in _FUNCTIONS
        or _is_symbol(token)
        or (token.isidentifier() and "^" in word)
        for token in _TOKEN.findall(word)
    )


def _is_formula(piece: str) -> bool:
    is_whole = not re.search(r"^[*/^=<>]|[-+*/^=<>]$", piece)
    tokens = _TOKEN.findall(piece)
    has_letters = "^" in piece or any(map(_is_symbol, tokens))
    is_math = all(map(_is_mathematical, piece.split()))
    return bool(is_whole and has_letters and is_math and _TELLING.search(piece))


def _tex(piece: str) -> str:
    """Return "" if its brackets do not pair, or if it cannot be drawn."""
    tokens = _TOKEN.findall(piece.replace("**", "^"))[::-1]
    try:
        tex = _sequence(tokens)
    except (_Unclear, IndexError, RecursionError):
        return ""
    tex = re.sub(r"(?:\\,)*([-+/=<>,]|\\[lg]eq |\\to )(?:\\,)*", r"\1", tex)
    tex = re.sub(r"(?:\\,)+", r"\\,", re.sub(r"(^|[({=<>,])-", r"\1{-}", tex))
    return tex if not tokens and len(tex) <= 200 and is_valid_math(tex) else ""


def _sequence(tokens: list[str]) -> str:
    """Use up tokens, which are in reverse order, as far as a closing bracket."""
    tex = ""
    while tokens and tokens[-1] != ")":
        tex += _item(tokens)
    return tex


def _item(tokens: list[str]) -> str:
    token = tokens.pop()
    if token == "(":
        inside = _sequence(tokens)
        return f"({inside}{tokens.pop()}"
    if token == "^":
        sign = tokens.pop() if tokens[-1] in "+-" else ""
        if not (tokens[-1] == "(" or tokens[-1][0].isalnum()):
            raise _Unclear
        exponent = _item(tokens)
        if _goes_on(exponent, "".join(tokens[:-3:-1])):
            raise _Unclear
        return f"^{{{sign + exponent if sign else _bare(exponent)}}}"
    if token == "sqrt":
        if tokens[-1] != "(":
            raise _Unclear
        return rf"\sqrt{{{_bare(_item(tokens))}}}"
    if token == "*" and "".join(tokens[:-3:-1]).lstrip()[:1].isdigit():
        return r"\cdot "
    if token in _FUNCTIONS:
        return rf"\{token}"
    if token[0].isdigit():  # As a product, 2e5 would change the meaning of n/2e5.
        return (
            f"10^{{{token[2:]}}}" if token.startswith("1e") else token.replace("e", r"\mathrm{e}")
        )
    if token[0].isalpha():
        return formula_tex(token) or token
    return r"\," if token == " " else _SIGNS.get(token, token)


def _goes_on(exponent: str, following: str) -> bool:
    """Whether an exponent may be meant to take in what follows, as in n^2n, n^-1/2 or e^log(n)."""
    unclear = r"\^" if exponent.startswith("(") else r"[\w(^]|/\d"
    return bool(re.match(unclear, following))


def _bare(tex: str) -> str:
    return tex[1:-1] if tex.startswith("(") else tex
