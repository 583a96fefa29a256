"""A config's formulas as TeX, and the mathematics in users' labels."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Callable
from functools import lru_cache

from simstudy._core.formula_syntax import syntax_tree
from simstudy._report.wording import printable

_LOWER = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega"
)
_UPPER = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
GREEK = f"{_LOWER} {_UPPER} ell".split()
_SYMBOLS = {name: rf"\{name}" for name in GREEK}
_SYMBOLS |= dict.fromkeys(("epsilon", "eps"), r"\varepsilon")
_FENCES = {"abs": ("|", "|"), "floor": (r"\lfloor ", r"\rfloor "), "ceil": (r"\lceil ", r"\rceil ")}
_LOGARITHMS = {"log": r"\log", "ln": r"\log", "log2": r"\log_2", "log10": r"\log_{10}"}
_LONGEST_FORMULA = 80

# How tightly an expression holds together.
_SUM, _QUOTIENT, _PRODUCT, _LOGARITHM, _POWER, _ATOM = range(6)

# As in pandoc, "$5 or $10" is no formula.
_MATH = re.compile(r"(?<!\\)\$(?=\S)([^$]{1,200})(?<=\S)\$(?!\d)")
# matplotlib lets these through, but they mean something else to LaTeX.
_UNSAFE_IN_LATEX = re.compile(r"(?<!\\)[%#&]|\^\^|\\\\")


class _NoNotation(Exception):
    pass


@lru_cache(maxsize=256)
def formula_tex(formula: str) -> str | None:
    r"""Return TeX that both matplotlib and LaTeX read, or None if the formula stays as typed.

    >>> print(formula_tex("sigma^(4*s/(2*s+1)) * log(n)/n"))
    \sigma^{4 s/(2 s+1)}\,\log(n)/n
    """
    if len(formula) > _LONGEST_FORMULA:
        return None
    try:
        return _tex(syntax_tree(formula))[0]
    except (SyntaxError, _NoNotation):
        return None


def drawn_tex(formula: str) -> str:
    """Return the TeX to draw for a formula, or "" if it is text, as is a word such as `noise`."""
    tex = formula_tex(formula) or ""
    is_a_word = formula.isidentifier() and tex.startswith(r"\mathrm")
    return tex if tex and not is_a_word and is_valid_math(tex) else ""


def _name(name: str) -> str:
    if not name.isascii():
        raise _NoNotation
    parts = re.fullmatch(r"([A-Za-z]+)(?:_?(\d+)|_([A-Za-z]))?", name)
    if not parts or (len(parts[1]) > 1 and parts[1] not in _SYMBOLS):
        return r"\mathrm{" + name.replace("_", r"\_") + "}"
    index = parts[2] or parts[3]
    return _SYMBOLS.get(parts[1], parts[1]) + (f"_{{{index}}}" if index else "")


def _at_least(node: ast.expr, level: int) -> str:
    text, own = _tex(node)
    return text if own >= level else f"({text})"


@lru_cache(maxsize=256)  # A node is asked for more than once at each level.
def _tex(node: ast.expr) -> tuple[str, int]:
    match node:
        case ast.Name(name):
            return _name(name), _ATOM
        case ast.Constant(float() as value):
            digits, _, power = f"{value:.10g}".partition("e")
            return (rf"{digits}\cdot 10^{{{int(power)}}}", _PRODUCT) if power else (digits, _ATOM)
        case ast.UnaryOp(ast.USub(), operand):
            # The braces keep matplotlib from spacing the sign like a subtraction.
            return "{-}" + _at_least(operand, _QUOTIENT), _QUOTIENT
        case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
            symbol = "+" if isinstance(sign, ast.Add) else "-"
            return _tex(left)[0] + symbol + _at_least(right, _QUOTIENT), _SUM
        case ast.BinOp(left, ast.Mult(), right):
            first, second = _factor(left), _at_least(right, _PRODUCT)
            glue = r"\cdot " if second[0].isdigit() else " " if first[-1].isdigit() else r"\,"
            return first + glue + second, _PRODUCT
        case ast.BinOp(left, ast.Div(), right):
            of_logarithms = _tex(left)[1] == _tex(right)[1] == _LOGARITHM
            above = _tex(left)[0] if of_logarithms else _factor(left)
            return f"{above}/{_at_least(right, _LOGARITHM)}", _QUOTIENT
        case ast.BinOp(left, ast.Pow(), right):
            return f"{_at_least(left, _ATOM)}^{{{_tex(right)[0]}}}", _POWER
        case ast.Call(ast.Name(name), arguments, []):
            return _call(name, arguments)
    raise _NoNotation


def _factor(node: ast.expr) -> str:
    """Write a left operand. A logarithm at its end needs brackets, or it would take in more."""
    text = _at_least(node, _QUOTIENT if isinstance(node, ast.UnaryOp) else _PRODUCT)
    return re.sub(r"(\\log(?:_2|_\{10\})?)\\,(\\?[A-Za-z]+(?:_\{\w+\})?)$", r"\1(\2)", text)


def _call(name: str, arguments: list[ast.expr]) -> tuple[str, int]:
    inside = ", ".join(_tex(argument)[0] for argument in arguments)
    if name == "sqrt":
        return rf"\sqrt{{{inside}}}", _POWER
    if name in _FENCES:
        return inside.join(_FENCES[name]), _ATOM
    if name in _LOGARITHMS and len(arguments) == 1:
        is_bare = isinstance(arguments[0], ast.Name) or _tex(arguments[0])[1] == _LOGARITHM
        return _LOGARITHMS[name] + (rf"\,{inside}" if is_bare else f"({inside})"), _LOGARITHM
    if not name.isascii():
        raise _NoNotation
    return r"\mathrm{" + name.replace("_", r"\_") + f"}}({inside})", _ATOM


@lru_cache(maxsize=256)
def is_valid_math(tex: str) -> bool:
    """Whether matplotlib can draw it. It knows no command that reads, writes or defines."""
    return not _UNSAFE_IN_LATEX.search(tex) and _drawn_characters(tex) is not None


def drawn_character(command: str) -> str:
    """Return the character that matplotlib draws for a command, or "" if it is no one symbol."""
    drawn = _drawn_characters(command) or ""
    return drawn if len(drawn) == 1 else ""


def _drawn_characters(tex: str) -> str | None:
    from matplotlib.font_manager import FontProperties
    from matplotlib.mathtext import MathTextParser

    font = FontProperties(family="STIXGeneral", math_fontfamily="stix")  # Those of the figures.
    try:
        with warnings.catch_warnings(action="ignore"):
            glyphs = MathTextParser("path").parse(f"${tex}$", prop=font).glyphs
    except (ValueError, RecursionError, AttributeError):  # 3.10 trips over `\scr\sqrt{x}`.
        return None
    return "".join(chr(glyph[2]) for glyph in glyphs)


def typeset(label: str, text: Callable[[str], str], math: Callable[[str], str]) -> str:
    """Write a label with `math` for each valid `$...$`, and with `text` for all the rest."""
    label, parts, done = printable(" ".join(label.split())), [], 0
    for found in _MATH.finditer(label):
        if is_valid_math(found[1]):
            parts += [text(label[done : found.start()]), math(found[1])]
            done = found.end()
    return "".join([*parts, text(label[done:])])
