"""Users' labels as LaTeX that pdflatex compiles with amsmath and amssymb alone.

Only commands that are listed here get through. A formula with any other stays as typed.
"""

from __future__ import annotations

import re
import unicodedata
from collections import deque
from functools import cache
from importlib.resources import files

from simstudy._report.typeset import GREEK, drawn_character, typeset

# Prints its first argument where the engine and the fonts can, and else its second.
FALLBACK_MACRO = (
    r"\providecommand{\CharOr}[2]{\ifdefined\Umathchar#1\else"
    r"\ifcsname u8:\detokenize{#1}\endcsname\ifnum\pdfstrcmp{\encodingdefault}{OT1}=0 #2\else#1\fi"
    r"\else#2\fi\fi}"
)

_TEXT = (
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"}
    | {"*": "{*}"}
    | {character: character for character in "ßæÆœŒøØłŁı¡¿–—‘’“”…§¶†‡£"}
)
_MATH = (
    {"−": "-", "√": r"\surd ", "°": r"{}^\circ ", "≔": ":=", "≕": "=:", "∆": r"\Delta "}
    | {"µ": r"\mu ", "·": r"\cdot ", "ϵ": r"\epsilon ", "ε": r"\varepsilon ", "⁄": "/"}
    | {"′": "{}'", "½": r"\frac{1}{2}", "¼": r"\frac{1}{4}", "¾": r"\frac{3}{4}"}
    | dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))
)
_ALPHABETS = {"DOUBLE-STRUCK": "mathbb", "SCRIPT CAPITAL": "mathcal", "BOLD": "mathbf"}
_SCRIPTS = {"<super>": "^", "<sub>": "_"}
# A combining mark, as an accent in text and in mathematics.
_ACCENTS = {
    "\u0300": ("`", "grave"),
    "\u0301": ("'", "acute"),
    "\u0302": ("^", "hat"),
    "\u0303": ("~", "tilde"),
    "\u0304": ("=", "bar"),
    "\u0306": ("u", "breve"),
    "\u0307": (".", "dot"),
    "\u0308": ('"', "ddot"),
    "\u030a": ("r", "mathring"),
    "\u030b": ("H", ""),
    "\u030c": ("v", "check"),
    "\u0327": ("c", ""),
    "\u0338": ("", "not"),
}
_RENAMED = {"mathscr": "mathcal", "mathbfit": "boldsymbol", "widebar": "overline"}
_RENAMED |= {"mathdefault": "mathrm", "mathregular": "mathrm"}
_RENAMED |= {text: math for text, math in _ACCENTS.values() if text in tuple("`'^~.\"")}
# These alphabets have other symbols in the places of digits and small letters.
_FOR_CAPITALS_ONLY = {"mathbb": "mathbf", "mathcal": "mathit"}
_COMMANDS = (  # By their number of arguments.
    "Pr arccos arcsin arctan arg cos cosh cot coth csc deg det dim exp gcd hom inf ker lg lim "
    "liminf limsup ln log max min sec sin sinh sup tan tanh left middle right rm bf it cal sf tt "
    "not quad qquad enspace thinspace , : ; ! > / { } | _ % # $",
    "acute bar breve check dddot ddot dot grave hat mathring tilde vec widehat widetilde overline "
    "underline overleftarrow overrightarrow sqrt operatorname boldsymbol mathbb mathbf mathcal "
    "mathfrak mathit mathnormal mathrm mathsf mathtt",
    "frac dfrac binom overset underset",
)
_ARGUMENTS = {name: count for count, names in enumerate(_COMMANDS) for name in names.split()}
_TOKEN = re.compile(r"\\text\{[^{}]*\}|\\sqrt\[\w+\]|\\[A-Za-z]+|\\.|\S", re.ASCII)


class _NotInLatex(Exception):
    pass


def latex_label(label: str) -> str:
    r"""Write a label, with its `$...$` typeset.

    >>> print(latex_label(r"ℓ₁ & $\mathscr{F}$"))
    $\ell$${}_{1}$ \& $\mathcal{F}$
    """
    return typeset(label, _text, _formula)


def _text(text: str) -> str:
    letters: list[str] = []  # Each with its accents.
    for character in unicodedata.normalize("NFC", text):
        if letters and unicodedata.combining(character):
            letters[-1] += character
        else:
            letters.append(character)
    return "".join(map(_letter, letters))


def _letter(letter: str) -> str:
    if letter in _TEXT or letter.isascii():
        return _TEXT.get(letter, letter)
    base, *marks = list(unicodedata.normalize("NFD", letter))
    accents = [_ACCENTS.get(mark, ("", ""))[0] for mark in marks]
    if base.isascii() and base.isalpha() and len(accents) == 1 and accents[0]:
        return f"\\{accents[0]}{{{base}}}"
    if symbol := _symbol(letter):
        return f"${symbol.strip()}$"
    if (plain := unicodedata.normalize("NFKC", letter)) != letter:
        return _text(plain)
    spare = _letter(base) if marks and base.isascii() else f"[U+{ord(letter[0]):04X}]"
    return f"\\CharOr{{{letter}}}{{{spare}}}" if len(letter) == 1 else f"{{{spare}}}"


def _symbol(letter: str) -> str:
    """Return a character with its accents as mathematics, or "" if LaTeX has no such symbol."""
    if letter.isascii():
        return letter if letter.isalnum() or letter in "+-=<>()|/*,.:" else ""
    if known := _MATH.get(letter) or _symbols_by_character().get(letter):
        return known
    *start, mark = list(unicodedata.normalize("NFD", letter))
    if start:
        inner, accent = _symbol("".join(start)), _ACCENTS.get(mark, ("", ""))[1]
        return f"\\{accent}{{{inner}}}" if inner and accent else ""
    kind, plain = unicodedata.decomposition(letter), unicodedata.normalize("NFKC", letter)
    if len(plain) > 1 or plain == letter or not (inner := _symbol(plain)):
        return ""
    if script := _SCRIPTS.get(kind.split()[0]):
        return f"{{}}{script}{{{inner}}}"
    fonts = [font for style, font in _ALPHABETS.items() if style in unicodedata.name(letter)]
    return f"\\{fonts[0]}{{{inner}}}" if fonts and plain.isupper() else inner


@cache
def _symbol_names() -> list[str]:
    text = files("simstudy._report").joinpath("latex_symbols.txt").read_text("utf-8")
    return text.partition("\n")[2].split()


@cache
def _symbols_by_character() -> dict[str, str]:
    from matplotlib.mathtext import get_unicode_index

    commands = [f"\\{name}" for name in reversed(_symbol_names())]
    return {chr(get_unicode_index(command)): f"{command} " for command in commands}


def _formula(tex: str) -> str:
    try:
        written = _group(deque([*_TOKEN.findall(tex), "}"]))
    except (_NotInLatex, IndexError):
        return _text(f"${tex}$")
    return "$" + (re.sub(r"(\\[A-Za-z]+) (?![A-Za-z])", r"\1", written) or "{}") + "$"


def _group(tokens: deque[str]) -> str:
    """Write the tokens up to the closing brace. LaTeX allows one script of a kind on a symbol."""
    written, scripts = "", ""
    while tokens[0] != "}":
        script = {"'": "^", "^": "^", "_": "_"}.get(tokens[0], "")
        if script and script in scripts and not (tokens[0] == written[-1] == "'"):
            written, scripts = written + "{}", ""
        item = _item(tokens)
        scripts = scripts + script if script else "^_" * item.startswith("{}")
        written += item
    tokens.popleft()
    return written


def _item(tokens: deque[str]) -> str:
    """Write the next symbol or group, or the next command with its arguments."""
    token = tokens.popleft()
    if token == "{":
        return f"{{{_group(tokens)}}}"
    if token in ("^", "_") or token.startswith(r"\sqrt["):
        return token + _argument(tokens)
    if token.startswith(r"\text{"):
        return f"\\text{{{_text(token[6:-1])}}}"
    if token.startswith("\\") and token != "\\ ":
        name = _RENAMED.get(token[1:], token[1:])
        if name in _ARGUMENTS or name in _symbol_names():
            arguments = "".join(_argument(tokens) for _ in range(_ARGUMENTS.get(name, 0)))
            if not arguments.isupper():
                name = _FOR_CAPITALS_ONLY.get(name, name)
            return f"\\{name}" + " " * name.isalpha() + arguments
        if not (token := drawn_character(token)):
            raise _NotInLatex
        return _symbol(token) or f"\\text{{{_text(token)}}}"
    return token if token.isascii() else _symbol(token) or f"\\text{{{_text(token)}}}"


def _argument(tokens: deque[str]) -> str:
    if tokens[0] in ("}", "^", "_", r"\left", r"\right", r"\middle"):
        raise _NotInLatex
    is_group = tokens[0] == "{"
    item = _item(tokens)
    is_letter = item.isalnum() or item[1:].strip() in GREEK
    return item if is_group or is_letter else f"{{{item}}}"
