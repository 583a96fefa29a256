"""Arithmetic on floats. A formula is parsed by `ast` and never run as code."""

from __future__ import annotations

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from itertools import pairwise
from typing import Any

from simstudy._core.errors import suggest
from simstudy._core.formula_syntax import (
    NAME,
    NUMBER,
    QUOTED,
    in_python_signs,
    syntax_tree,
    with_placeholders,
)

MAX_LENGTH = 1000
MAX_WHOLE = 2**53

Evaluator = Callable[[Mapping[str, Any]], Any]


class FormulaError(Exception):
    pass


def snap(x: float) -> float:
    """Undo the rounding error of a result that is whole, such as 1000^(1/3)."""
    whole = round(x)
    return float(whole) if abs(x - whole) <= min(1e-12 * abs(x), 1e-3) else x


def _lgamma_whole(x: float) -> float:
    if x < 0 or x != round(x):
        raise ValueError
    return math.lgamma(x + 1)


def _factorial(x: float) -> float:
    math.exp(_lgamma_whole(x))  # Overflows before the exact product could take long.
    return math.factorial(round(x))


def _comb(n: float, k: float) -> float:
    if k > n >= 0:
        return 0
    _lgamma_whole(n), _lgamma_whole(k)
    if min(k, n - k) > 1100:  # Over 2^1100, and slow to find out.
        raise OverflowError
    return math.comb(round(n), round(k))


_FROM_MATH = (
    *("log", "log2", "log10", "log1p", "exp", "expm1", "sqrt", "cbrt", "pow"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"),
    *("gamma", "lgamma", "erf", "erfc"),
)
FUNCTIONS: dict[str, Callable[..., float]] = {
    **{name: getattr(math, name) for name in _FROM_MATH},
    "ln": math.log,
    "abs": abs,
    "min": lambda first, *rest: min((first, *rest)),
    "max": lambda first, *rest: max((first, *rest)),
    "floor": lambda x: math.floor(snap(x)),
    "ceil": lambda x: math.ceil(snap(x)),
    "round": lambda x: math.copysign(math.floor(abs(x) + 0.5) if abs(x) < 2**52 else x, x),
    "factorial": _factorial,
    "comb": _comb,
}
CONSTANTS: dict[str, Any] = {
    "pi": math.pi,
    "inf": math.inf,
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: lambda a, b: math.floor(snap(a / b)),
    ast.Mod: operator.mod,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_ATOM = rf"(?>{NUMBER}|{NAME})"
# An exponent without brackets, any factors after it, and a divisor that is no power or call.
_DIVIDED_POWER = re.compile(
    rf"(?P<base>{_ATOM}|\))\s*\^\s*(?P<exponent>(?P<sign>[-+]?)\s*(?P<power>{_ATOM}))"
    rf"(?P<factors>(?:\s*\*\s*{_ATOM})*)(?P<slash>\s*/\s*)"
    rf"(?P<divisor>{_ATOM}|\([^()^]*\))(?!\s*[(^])"
)


class Formula:
    """`names` has every name in the formula, and `numeric` those that must be numbers."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise FormulaError(f"the formula is over the limit of {MAX_LENGTH} characters.")
        self.text = text
        self.names: set[str] = set()
        self.numeric: set[str] = set()
        self.compared: list[tuple[str, str]] = []  # Names and quoted texts either side of == or !=.
        try:
            self._evaluate = self._compile(syntax_tree(text), numeric=False)
        except (SyntaxError, RecursionError):
            raise FormulaError(f"cannot read the formula {text!r}.{self._hint()}") from None
        _refuse_unclear_powers(text, _looks_like_a_fraction)

    def __call__(self, scope: Mapping[str, Any]) -> Any:
        try:
            return self._evaluate(scope)
        except ZeroDivisionError:
            problem = "divides by zero"
        except OverflowError:
            problem = "is too large for a floating-point number"
        except ValueError:
            problem = "is undefined, like the logarithm or the root of a negative number"
        except TypeError:
            problem = "gives a function the wrong number of arguments"
        except RecursionError:
            problem = "is nested too deeply"
        raise FormulaError(f"{self.text!r} {problem}")

    def _hint(self) -> str:
        code, _ = with_placeholders(self.text)
        if code.count("(") != code.count(")"):
            return " Its brackets do not balance."
        if "," in code and "(" not in code:
            return " Write numbers as 1000 and 0.5, and put a list in [...]."
        if re.search(r"(?<![<>=!])=(?!=)", code):
            return " Compare with ==."
        if re.search(r"[\d)] ?_|\) ?\(", code) or re.match(rf"{NUMBER}\(", self.text):
            return " Write a product with *, and other text as {text: ...}."
        return " Write other text as {text: ...}."

    def _compile(self, node: ast.expr, *, numeric: bool = True) -> Evaluator:
        match node:
            case ast.Name(name):
                return self._variable(name, numeric)
            case ast.Constant(float() | str() as value):
                if value == math.inf:
                    raise FormulaError(f"a number in {self.text!r} is too large for a float.")
                if numeric and isinstance(value, str):
                    raise FormulaError(f"{value!r} is text, where a number is wanted.")
                return lambda scope: value
            case ast.UnaryOp(op=ast.Not()):
                operand = self._compile(node.operand)
                return lambda scope: not operand(scope)
            case ast.UnaryOp() if type(node.op) in _OPERATORS:
                return _apply(_OPERATORS[type(node.op)], [self._compile(node.operand)])
            case ast.BinOp() if type(node.op) in _OPERATORS:
                operands = [self._compile(node.left), self._compile(node.right)]
                return _apply(_OPERATORS[type(node.op)], operands)
            case ast.Call(ast.Name(name), keywords=[]):
                if name not in FUNCTIONS:
                    raise FormulaError(f"unknown function {name!r}.{suggest(name, FUNCTIONS)}")
                return _apply(FUNCTIONS[name], [self._compile(arg) for arg in node.args])
            case ast.BoolOp():
                parts = [self._compile(value) for value in node.values]
                combine = all if isinstance(node.op, ast.And) else any
                return lambda scope: combine(part(scope) for part in parts)
            case ast.IfExp():
                test = self._compile(node.test)
                yes, no = (self._compile(n, numeric=numeric) for n in (node.body, node.orelse))
                return lambda scope: yes(scope) if test(scope) else no(scope)
            case ast.Compare() if all(type(op) in _COMPARISONS for op in node.ops):
                ordered = not all(isinstance(op, ast.Eq | ast.NotEq) for op in node.ops)
                terms = [node.left, *node.comparators]
                sides = [self._compile(term, numeric=ordered) for term in terms]
                self.compared += filter(all, pairwise(map(_word_in, terms)))
                return _compare([_COMPARISONS[type(op)] for op in node.ops], sides)
        raise SyntaxError

    def _variable(self, name: str, numeric: bool) -> Evaluator:
        self.names.add(name)
        if numeric:
            self.numeric.add(name)
        otherwise = CONSTANTS.get(name, name)

        def look_up(scope: Mapping[str, Any]) -> Any:
            value = scope.get(name, otherwise)
            return as_number(value, scope, name) if numeric else value

        return look_up


def _word_in(node: ast.expr) -> str:
    """Return a name, a text in quotes, or "" for anything else."""
    match node:
        case ast.Name(name):
            return name
        case ast.Constant(str() as text):
            return f"'{text}'"
    return ""


def check_rate(text: str) -> None:
    """Refuse a rate with a divisor that may belong to the exponent before it.

    A rate holds up to constants, so nobody divides one by 2, as they may another formula.
    """
    _refuse_unclear_powers(text, _may_be_a_fraction)


def _refuse_unclear_powers(text: str, is_unclear: Callable[[re.Match[str]], bool]) -> None:
    text = in_python_signs(text).replace("**", "^")
    unquoted = re.sub(QUOTED, lambda found: " " * len(found[0]), text)
    for found in filter(is_unclear, _DIVIDED_POWER.finditer(unquoted)):
        start = found.start("exponent")
        fraction, quotient = (
            f"{text[:start]}({text[start:end]}){text[end:]}"
            for end in (found.end(), found.end("exponent"))
        )
        raise FormulaError(
            f"it is not clear where the exponent in {text!r} ends. Write {fraction} for a "
            f"fraction in the exponent, or {quotient} to divide the power."
        )


def _looks_like_a_fraction(found: re.Match[str]) -> bool:
    """True of n^-4/5, n^1/d and n^-2*s/(2*s+1). False of x^2/2, 10^-3/2 and sigma^2/n."""
    power, divisor, is_negative = found["power"], found["divisor"], found["sign"] == "-"
    if power == "1" and not is_negative:
        return True
    if not re.fullmatch(NUMBER, divisor):
        return is_negative and _is_sum(divisor) and found["base"] != "10"
    if found["factors"] or not re.fullmatch(NUMBER, power):
        return is_negative and found["base"] != "10" and bool(_names(found["exponent"]))
    above, below = float(power), float(divisor)
    if above % 1 or below % 1 or below < 2 or math.gcd(int(above), int(below)) > 1:
        return False  # A fraction is written in whole numbers, and in its lowest terms.
    if found["base"] in ("2", "10", "pi"):
        return above == 1
    return is_negative or (below < 20 and found["slash"] == "/")


def _may_be_a_fraction(found: re.Match[str]) -> bool:
    """Also true of n^2/4, n^-1/d and sigma^4*s/(2*s+d). False of sigma^2*d/(n+d)."""
    above, below = _names(found["power"] + found["factors"]), _names(found["divisor"])
    if not below or (found["sign"] == "-" and not found["factors"]):
        return True
    is_like_a_smoothness = below <= above or bool(re.search(r"\d\s*\*", found["divisor"]))
    return _is_sum(found["divisor"]) and bool(above & below) and is_like_a_smoothness


def _names(text: str) -> set[str]:
    return {token[0] for token in with_placeholders(text)[1] if token["name"]}


def _is_sum(text: str) -> bool:
    return "+" in with_placeholders(text)[0]


def as_number(value: Any, scope: Mapping[str, Any], name: str = "") -> float:
    if isinstance(value, int | float):
        return float(value)
    if not isinstance(value, str):
        raise FormulaError(f"{name or value} is not a number")
    subject = f"{name} is the text {value!r}" if name not in ("", value) else f"{value!r} is text"
    hint = suggest(value, [other for other in scope if other != name])
    raise FormulaError(f"{subject}, where a number is wanted.{hint}")


def _apply(function: Callable[..., Any], operands: list[Evaluator]) -> Evaluator:
    def evaluate(scope: Mapping[str, Any]) -> float:
        result = float(function(*[operand(scope) for operand in operands]))
        if not math.isfinite(result):
            raise OverflowError
        return result

    return evaluate


def _compare(tests: list[Callable[[Any, Any], bool]], sides: list[Evaluator]) -> Evaluator:
    def evaluate(scope: Mapping[str, Any]) -> bool:
        for test, (a, b) in zip(tests, pairwise(side(scope) for side in sides), strict=True):
            if not (isinstance(a, str) and isinstance(b, str)):
                a, b = as_number(a, scope), as_number(b, scope)
                # 10^-3 must equal 0.001 however it was reached.
                if math.isclose(a, b, rel_tol=1e-14):
                    b = a
            if not test(a, b):
                return False
        return True

    return evaluate


@lru_cache(maxsize=4096)
def parse(text: str) -> Formula:
    return Formula(text)


def typed(value: Any, text: str) -> Any:
    """Make a whole value an int, unless its `text` is a number with a decimal point."""
    if not isinstance(value, float) or abs(value) > MAX_WHOLE:
        return value
    if "." in text and re.fullmatch(rf"[+-]?{NUMBER}", text):
        return value
    whole = round(value)
    return whole if abs(value - whole) <= min(1e-15 * abs(value), 1e-3) else value
