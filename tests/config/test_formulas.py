import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy.config.formula import FUNCTIONS, FormulaError, check_rate, parse, typed

SCOPE = {"n": 100, "lambda": 2.5, "ℓ": 3, "l": 7, "noise": "t3"}


def value(text):
    return typed(parse(text)(SCOPE), text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2^8", 256),
        ("2*n^2+1", 20001),
        ("-2^2", -4),
        ("2^3^2", 512),
        ("10**-3", 0.001),
        ("1e3", 1000),
        ("010", 10),
        ("1_000", 1000),
        ("1.0", 1.0),
        ("1.5e3", 1500.0),
        ("0.5*n", 50),
        ("1e30", 1e30),
        ("floor(1000^(1/3))", 10),
        ("ceil(100000^(1/5))", 10),
        ("1000^(1/3)", 10),
        ("floor(1e13 - 0.5)", 10**13 - 1),
        ("round(2.5)", 3),
        ("2*lambda", 5),
        ("ℓ + 10*l", 73),
        ("−2 × 3", -6),
        ("log(n)/n", math.log(100) / 100),
        ("log(8, 2)", 3),
        ("comb(n, 2)", 4950),
        ("1 < n <= 100 and not n == 3", True),
        ("0.1 + 0.2 <= 0.3", True),
        ("1 if noise == t3 else 2", 1),
        ("miss if n < 10 else any", "any"),
        ("normal", "normal"),
        ("no", "no"),
        ("True", True),
    ],
)
def test_values_and_types(text, expected):
    assert value(text) == expected
    assert type(value(text)) is type(expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("9**9**9", "too large"),
        ("1e308*10", "too large"),
        ("factorial(1e15)", "too large"),
        ("comb(1e15, 1e14)", "too large"),
        ("(-8)^(1/3)", "undefined"),
        ("1/(n-100)", "divides by zero"),
        ("sqr(n)", "'sqrt'"),
        ("2*nn", "'n'"),
        ("2n", r"product with \*"),
        ("1,000", "1000"),
        ("n = 3", "=="),
        ("log(n", "brackets"),
        ("noise + 1", "text"),
        ("__import__('os').system('true')", "cannot read"),
        ("open('x')", "unknown function"),
        ("n.real", "cannot read"),
        ("[1][0]", "cannot read"),
        ("1+" * 500 + "1", "1000 characters"),
    ],
)
def test_errors_name_their_cause(text, cause):
    with pytest.raises(FormulaError, match=cause):
        value(text)


@pytest.mark.parametrize(
    ("text", "fraction", "quotient"),
    [
        ("n^-4/5", "n^(-4/5)", "n^(-4)/5"),
        ("2*n**1/2 + 1", "2*n^(1/2) + 1", "2*n^(1)/2 + 1"),
        ("n^4/3", "n^(4/3)", "n^(4)/3"),
        ("(log(n)/n)^2/3", "(log(n)/n)^(2/3)", "(log(n)/n)^(2)/3"),
        ("n^−1 / 2", "n^(-1 / 2)", "n^(-1) / 2"),
        ("n^-2*l/(2*l+1)", "n^(-2*l/(2*l+1))", "n^(-2)*l/(2*l+1)"),
        ("n^-l/2", "n^(-l/2)", "n^(-l)/2"),
        ("n^1/l", "n^(1/l)", "n^(1)/l"),
    ],
)
def test_an_exponent_that_looks_like_a_fraction_needs_brackets(text, fraction, quotient):
    with pytest.raises(FormulaError) as refusal:
        parse(text)
    assert f"Write {fraction} for" in str(refusal.value)
    assert f"or {quotient} to" in str(refusal.value)
    assert value(fraction) != value(quotient)


@pytest.mark.parametrize(
    "text",
    ["l^2/n", "n^2/2", "pi^2/6", "n^3/6", "n^2/12", "10^-3/2", "2^10/3", "n^0.5/2", "l^2*n/(n+1)"],
)
def test_a_power_may_be_divided(text):
    assert value(text) == pytest.approx(eval(text.replace("^", "**"), {"pi": math.pi} | SCOPE))


@pytest.mark.parametrize("text", ["n^2/4", "n^-1/d", "sigma^4*s/(2*s+1)", "sigma^4*s/(2*s+d)"])
def test_a_rate_is_held_to_more(text):
    parse(text)
    with pytest.raises(FormulaError, match="where the exponent"):
        check_rate(text)


@pytest.mark.parametrize(
    "text", ["sigma^2/n", "B^2/(1 + B^2)", "sigma^2*d/(n+d)", "n^-2/h^3", "n^-1/log(n)", "n^(2)/4"]
)
def test_a_clear_rate_passes(text):
    assert check_rate(text) is None


PIECES = [
    *FUNCTIONS,
    *SCOPE,
    *[
        "0",
        "1",
        "2.5",
        "1e308",
        ".5",
        "09",
        "(",
        ")",
        ",",
        "+",
        "-",
        "*",
        "/",
        "//",
        "%",
        "^",
        "**",
        "<",
        "==",
        "!=",
        "'",
        '"',
        "#",
        "\\",
    ],
]
PIECES += [" if ", " else ", " and ", " not ", " ", "\n", "\0", "_1", "²", "٣", "..."]


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=1500)
@given(st.text(max_size=20) | st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_gives_a_finite_value_or_a_formula_error(text):
    try:
        result = value(text)
    except FormulaError:
        return
    assert isinstance(result, str) or math.isfinite(result)


ARITHMETIC = st.recursive(
    st.integers(1, 9).map("{}.0".format),
    lambda inner: (
        st.tuples(inner, st.sampled_from("+-*/"), inner).map("".join) | inner.map("({})".format)
    ),
    max_leaves=10,
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(ARITHMETIC)
def test_arithmetic_agrees_with_python(text):
    try:
        expected = eval(text)
    except ZeroDivisionError:
        with pytest.raises(FormulaError):
            parse(text)({})
    else:
        assert parse(text)({}) == expected
