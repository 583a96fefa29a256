"""Values on their way between Python and R. R itself judges what arrives there."""

import threading
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from simstudy._usercode.copying import private
from simstudy._usercode.fingerprint import Fingerprint
from simstudy._usercode.r.files import RFiles
from simstudy._usercode.r.function import RFunction
from tests.r.support import needs_r
from tests.support import IS_POSIX

pytestmark = needs_r

CODE = """
made <- function(code) eval(parse(text = code))
matches <- function(value, code) identical(value, made(code), ignore.environment = TRUE)
same <- function(value) value
f <- function(f) f(1) + 1
applied <- function(value, code) eval(parse(text = code))
"""


@pytest.fixture(scope="module")
def r(tmp_path_factory):
    path = tmp_path_factory.mktemp("r") / "values.R"
    path.write_text(CODE)
    files = RFiles(path.parent.as_posix(), (), {})
    return {n: RFunction(files, path.as_posix(), n) for n in files.load(path.as_posix()).functions}


@dataclass
class Truth:
    slope: float
    name: str


FRAME = """data.frame(x = c(1.5, NA, 3), k = c(1L, NA, 3L), ok = c(TRUE, NA, FALSE),
    word = c("é", NA, "NA"), g = factor(c("b", NA, "a"), c("b", "a", "unused")),
    size = ordered(c("low", "high", "low"), c("low", "high")))"""


def frame():
    return pd.DataFrame(
        {
            "x": [1.5, np.nan, 3],
            "k": pd.array([1, None, 3], "Int64"),
            "ok": pd.array([True, None, False], "boolean"),
            "word": ["é", None, "NA"],
            "g": pd.Categorical(["b", None, "a"], ["b", "a", "unused"]),
            "size": pd.Categorical(["low", "high", "low"], ["low", "high"], ordered=True),
        }
    )


@pytest.mark.parametrize(
    ("value", "code"),
    [
        (100_000, "1e5"),
        (True, "TRUE"),
        (None, "NULL"),
        ("größe", '"größe"'),
        (Path("a.csv"), '"a.csv"'),
        (1 + 2j, "1 + 2i"),
        ([1, 2.5], "c(1, 2.5)"),
        (["a", "b"], 'c("a", "b")'),
        ([True, False], "c(TRUE, FALSE)"),
        ([[1, 2], "a"], 'list(c(1, 2), "a")'),
        ((1, 2), "list(1, 2)"),
        ({"a": 1, "b": {"c": None}}, "list(a = 1, b = list(c = NULL))"),
        (Truth(2.0, "x"), 'list(slope = 2, name = "x")'),
        (np.arange(6.0).reshape(2, 3), "matrix(c(0, 1, 2, 3, 4, 5), 2, byrow = TRUE)"),
        (np.arange(24).reshape(2, 3, 4), "aperm(array(0:23, 4:2))"),
        (np.arange(6)[::-2], "c(5L, 3L, 1L)"),
        (np.array([2**40, 1]), "c(2^40, 1)"),
        (np.array([-(2**31)]), "-2^31"),
        (np.array([0.5], np.float32), "0.5"),
        (np.array([], float), "numeric()"),
        (np.ma.array([1, 2], np.uint8, mask=[True, False]), "c(NA, 2L)"),
        (np.array([True, None]), "c(TRUE, NA)"),
        (pd.NA, "NA"),
        (pd.Series({"a": 1.0, "b": np.nan}), "c(a = 1, b = NA)"),
        (pd.Categorical(range(127)), "factor(0:126)"),
        (pd.Series(pd.to_datetime(["2020-01-02"])), 'as.POSIXct("2020-01-02", "UTC")'),
        (frame(), FRAME),
        (pd.DataFrame({"x": [1.0, 2.0]}, ["a", "b"]), "data.frame(x = c(a = 1, b = 2))"),
        (pd.DataFrame({"x": [1.0, 2.0]}).iloc[[1, 1]], "data.frame(x = c(2, 2))"),
    ],
    ids=lambda each: each[:30] if isinstance(each, str) else "",
)
def test_what_r_is_given(r, value, code):
    assert r["matches"](value, code)


def test_what_python_is_given(r):
    made = r["made"]
    pd.testing.assert_frame_equal(made(FRAME), frame())
    pd.testing.assert_series_equal(made("c(a = 1, b = 2)"), pd.Series({"a": 1.0, "b": 2.0}))
    assert made('table(c("x", "y", "y"))').to_dict() == {"x": 1, "y": 2}
    assert made("matrix(1:6, 2)").tolist() == [[1, 3, 5], [2, 4, 6]]
    assert made('list(a = 1, b = list("x", NULL, TRUE))') == {"a": 1.0, "b": ("x", None, True)}
    assert made('iconv("é", "UTF-8", "latin1")') == "é"
    assert made('as.Date("2020-01-02")').tolist() == [pd.Timestamp("2020-01-02")]
    assert np.isnan([made("NA"), made("NA_integer_"), made("c(TRUE, NA)")[1]]).all()
    assert (made("c(100000L, 1L)") ** 2).tolist() == [10**10, 1]
    series = made("ts(c(1, 2, 3), frequency = 4)")
    assert (type(series * 2), type(series.mean())) == (np.ndarray, np.float64)
    wide = made("within(data.frame(x = 1:2), {m <- cbind(a = 3:4, b = 5:6); y <- cbind(7:8)})")
    assert wide.to_dict("list") == {"x": [1, 2], "y": [7, 8], "m.a": [3, 4], "m.b": [5, 6]}


@pytest.mark.slow
@pytest.mark.parametrize(
    "code",
    [
        FRAME,
        *("5L", "NA_character_", "c(1L, NA)", "c(NaN, NA)", "c(a = TRUE, b = NA)", "list()"),
        *("list(1, 2)", "list(a = 1, 2)", "list(a = 1, a = 2)", "c(a = 1, 2)", "character()"),
        *('c(a = "x")', "array(1:2)", "matrix(numeric(), 0, 3)", "as.raw(1:3)", "data.frame()"),
        *("ts(1:8, frequency = 4)", "scale(matrix(1:6, 3))", "table(1:2, 1:2)", "iris[3:1, ]"),
        *('addNA(factor(c("a", NA)))', 'C(gl(3, 2), "contr.sum")', 'as.Date("2020-01-02")'),
        *(
            "as.formula('y ~ x + z', globalenv())",
            "quote(stop())",
            "quote(x)",
            "function(x) x + 1",
            "sum",
            "mtcars",
        ),
        "model.matrix(~Species, iris)",
        "data.frame(p = I(poly(1:3, 2)), l = I(list(1, 2:3, NULL)))",
        'structure(data.frame(x = 1), class = c("tbl_df", "tbl", "data.frame"))',
        "list(test = t.test(1:5), s4 = getClass('numeric'))",
    ],
    ids=lambda code: code[:30],
)
def test_a_value_goes_from_one_r_function_to_another_as_it_was(r, code):
    assert r["matches"](private(r["made"](code)), code)


def test_r_sees_what_python_has_changed(r):
    table, series = r["made"]("iris"), r["made"]("ts(c(1, 2))")
    series[0] = 7
    assert r["applied"](series, "value[1]") == 7
    edited = private(table)
    edited.iloc[0, 0] = 99.0
    assert r["applied"](edited, "value[1, 1]") == 99
    assert r["applied"](table.iloc[:3], "nrow(value)") == 3
    table["Species"] = table.Species.cat.reorder_categories(["virginica", "setosa", "versicolor"])
    assert r["applied"](table, "levels(value$Species)[1]") == "virginica"


def test_python_reads_an_r_object_and_calls_an_r_function(r):
    fit = r["made"]("lm(y ~ x, data.frame(x = 1:3, y = c(3, 5, 7)))")
    r["made"]("gc()")
    assert fit["coefficients"].to_dict() == pytest.approx({"(Intercept)": 1, "x": 2})
    assert (fit.rank, repr(fit), hasattr(fit, "se")) == (2, "<R object of class lm>", False)
    assert r["made"]("function(x, by) x * by")(np.arange(3.0), by=2).tolist() == [0, 2, 4]


def test_an_argument_may_have_the_name_of_its_function(r):
    assert r["f"](f=r["made"]("function(...) 5")) == 6


def test_values_that_differ_only_in_r_have_other_fingerprints(r):
    for pair in (("ts(1:2, 1)", "ts(1:2, 5)"), ("function() 1", "function() 2")):
        assert len({Fingerprint(r["made"](code)).digest for code in pair}) == 2


def test_what_r_cannot_take_is_named(r):
    with pytest.raises(TypeError, match="R cannot be given a Python function"):
        r["same"]({"f": lambda: 1})


def test_new_values_outlive_a_collection_at_every_allocation(r):
    value = {"words": ["a", "b"], "frame": frame()[["word", "g"]], "matrix": np.eye(2)}
    r["same"](value)
    r["applied"](None, "gctorture2(3)")
    try:
        back = r["same"](value)
    finally:
        r["applied"](None, "gctorture(FALSE)")
    pd.testing.assert_frame_equal(back["frame"], value["frame"])
    assert (back["words"].tolist(), back["matrix"].tolist()) == (["a", "b"], [[1, 0], [0, 1]])


ARRAYS = arrays.arrays(st.sampled_from([float, bool, np.int16]), arrays.array_shapes(min_side=2))
WORDS = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1)
VALUES = st.recursive(
    ARRAYS | st.floats() | WORDS | st.none(),
    lambda inner: (
        st.lists(inner, max_size=3).map(tuple) | st.dictionaries(WORDS, inner, max_size=3)
    ),
    max_leaves=6,
)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(VALUES)
def test_a_python_value_comes_back_equal(r, value):
    np.testing.assert_equal(r["same"](value), value)


@pytest.mark.skipif(not IS_POSIX, reason="needs fork")
def test_r_may_fork_while_another_thread_holds_pythons_lock(r):
    code = """system("sleep 0.3")  # The other thread takes the lock meanwhile.
        job <- parallel::mcparallel({ for (j in 1:1e6) j; cat(""); 7 })
        got <- parallel::mccollect(job, wait = FALSE, timeout = 30)
        if (is.null(got)) tools::pskill(job$pid, 9) else got[[1]]"""
    done = threading.Event()
    thread = threading.Thread(target=lambda: any(False for _ in iter(done.is_set, True)))
    r["made"]("loadNamespace('parallel')")
    thread.start()
    try:
        assert r["made"](code) == 7
    finally:
        done.set()
        thread.join()
