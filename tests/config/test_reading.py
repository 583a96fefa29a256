"""Configs as people save and type them give the clean result, or an error that finds the slip."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from simstudy import StudyError
from simstudy.config import keys, open_study
from tests.support import CONFIG


def resolved(project):
    with open_study(project.config) as study:
        return [
            (c.point, c.estimator, c.replicates, c.model.arguments, c.theory.rate)
            for c in study.cells
        ]


@pytest.mark.parametrize(
    "saved",
    [
        CONFIG.encode("utf-8-sig"),
        CONFIG.encode("utf-16"),
        b"\xfe\xff" + CONFIG.encode("utf-16-be"),
        CONFIG.replace("\n", "\r\n").encode(),
        CONFIG.replace("\n", "  \n").rstrip().encode(),
        f"---\n# a comment\n{CONFIG}...\n".encode(),
        CONFIG.replace(" ", "\N{NO-BREAK SPACE}").encode("utf-16"),
        CONFIG.replace("200", "2e2").encode(),
        CONFIG.replace("200", "0200").encode(),
        CONFIG.replace("200", "'200'").encode(),
        CONFIG.replace("[16, 64, 256]", "[2^4, 064, 256,]").encode(),
        CONFIG.replace("[16, 64, 256]", "[16,64,256]").encode(),
        CONFIG.replace("[16, 64, 256]", "{from: 16, to: 256, points: 3}").encode(),
        CONFIG.replace(" [16, 64, 256]", "\n    - 16\n    - 64\n    - 256").encode(),
        CONFIG.replace("1/n", "n^−1").encode(),
        CONFIG.replace("mine.py:mean", "{use: ./mine.py:mean}").encode(),
        CONFIG.replace("mine.py:mean", "mine:mean").encode(),
        CONFIG.replace("mu: 1", "<<: {mu: 1, sigma: 7}").encode(),
    ],
)
def test_the_same_study_however_it_was_saved(project, saved):
    clean = resolved(project)
    project.config.write_bytes(saved)
    assert resolved(project) == clean


def test_labels_that_yaml_would_convert_stay_text(project):
    for label in ("no", "null", "010", "2024-13-01"):
        project.add_estimator(f"{label}: mine.py:median")
    assert list(project.run().risks.estimator[:5]) == ["mean", "no", "null", "010", "2024-13-01"]


def test_scientific_notation_gives_the_same_bits(project):
    short = project.run("a", set={"sigma": "[1e-3, 1e-2]", "replicates": "1e2"})
    long = project.run("b", set={"sigma": "[0.001, 0.01]", "replicates": "100"})
    assert short.risks.equals(long.risks)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("replicates:", "replicats:", 2, ["replicats", "'replicates'"]),
        ("rate: 1/n", "rate: 1/n\nrate: 2/n", 14, ["repeated", "line 13"]),
        ("rate: 1/n", "rate: 1/m", 13, ["rate", "unknown variable 'm'"]),
        ("rate: 1/n", "rate: 1/n if n > 0 else nn^2", 13, ["'nn'", "'n'"]),
        ("rate: 1/n", "rate: -1/n", 13, ["positive", "n=16"]),
        ("rate: 1/n", "rate: log(n - 16)", 13, ["undefined", "n=16"]),
        ("rate: 1/n", "rate:", 13, ["no value"]),
        ("mine.py:mean", "mine.py:maen", 11, ["estimators.mean", "'mean'"]),
        ("mine.py:mean", "mien.py:mean", 11, ["no file", "'mine.py'"]),
        ("mine.py:mean", "mine.py: mean", 11, ["not valid YAML"]),
        ("mine.py:mean", "{use: mine.py:shrunk, factr: 2}", 11, ["factr", "'factor'"]),
        ("mine.py:mean", "{use: mine.py:shrunk, factor: sigmaa}", 11, ["'sigma'"]),
        ("mine.py:mean", "{use: mine.py:shrunk, factor: min(n, 2)}", 11, ["quotes"]),
        ("mine.py:mean", "{use: mine.py:shrunk, factor:2}", 11, ["space after"]),
        ("mine.py:mean", "{use: mine.py:shrunk, factor: 0,5}", 11, ["commas"]),
        ("mine.py:mean", "mine.py:shrunk", 11, ["needs 'factor'"]),
        ("mine.py:mean", "{use: mine.py:mean, expect: slow}", 11, ["'slower'"]),
        ("mine.py:mean", "{use: mine.py:mean, override: {rat: n}}", 11, ["'rate'"]),
        ("mine.py:mean", "{use: mine.py:maen, where: false}", 11, ["'mean'"]),
        ("mine.py:mean", "{use: mine.py:mean, worst_over: {a: [1]}}", 11, ["no meaning"]),
        ("mine.py:mean", "hard_threshold", 11, ["'sequence.hard_threshold'"]),
        ("mine.py:observe", "mine.py:mean", 9, ["(theta, rng)"]),
        ("mine.py:truth", "{use: mine.py:truth, worst_over: {nu: [1]}}", 8, ["'nu'", "nothing"]),
        ("squared_error", "squared_eror", 12, ["'squared_error'"]),
        ("sigma: 2", "sigma: muu", 5, ["wants a number", "'mu'"]),
        ("sigma: 2", "sigma: tau\n  tau: 2*sigma", None, ["circle"]),
        ("  sigma: 2", "\tsigma: 2", 5, ["tabs"]),
        ("[16, 64, 256]", "[100, 1,000]", 7, ["'1,000'"]),
        ("[16, 64, 256]", "[0,5, 1,5]", 7, ["'0,5'"]),
        ("[16, 64, 256]", "16, 64, 256", 7, ["[...]"]),
        ("[16, 64, 256]", "[16, 16]", 7, ["repeated"]),
        ("[16, 64, 256]", "[16, 1O0]", 7, ["cannot read"]),
        ("[16, 64, 256]", "[]", 7, ["empty"]),
        ("[16, 64, 256]", "{from: 0, to: 9, points: 3}", 7, ["linear"]),
        ("[16, 64, 256]", "{from: 1, to: 9}", 7, ["'points'"]),
        ("replicates: 200", "replicates: 10.5", 2, ["whole number"]),
        ("replicates: 200", "replicates: {precision: 5}", 2, ["0.01 is 1%"]),
        ("A normal mean", '"$\\theta$"', 1, ["single quotes"]),
        ("A normal mean", '"$\\sigma$"', 1, ["single quotes"]),
        ("A normal mean", "!!python/object/apply:os.getcwd []", 1, ["tag"]),
        ("rate: 1/n", "require: [sigma < 1]", 13, ["sigma < 1", "sigma=2"]),
        ("rate: 1/n", "where: n > 1000", 13, ["no grid point"]),
        ("rate: 1/n", "where: n", 13, ["condition"]),
        ("model: mine.py:observe\n", "", 1, ["needs `model`"]),
    ],
)
def test_a_slip_exits_2_with_file_line_and_cause(project, capsys, old, new, line, words):
    project.edit("study.yaml", old, new)
    assert project.cli() == 2
    message = capsys.readouterr().err
    assert f"study.yaml:{line or ''}" in message
    assert [word for word in words if word not in message] == []
    assert "Traceback" not in message
    assert not project.out.exists()


def test_a_slip_in_a_part_that_only_leaves_out_is_still_found(project):
    project.add_estimator("other: {use: mine.py:shrunk, factr: 1}")
    assert project.cli("--only", "mean") == 2


def test_a_file_in_another_encoding_names_the_line(project):
    project.config.write_bytes(CONFIG.replace("mu: 1", "mu: 1 # Hölder").encode("cp1252"))
    with pytest.raises(StudyError, match=r"study.yaml:4.*UTF-8"):
        resolved(project)


def test_an_error_on_import_shows_the_users_traceback_alone(project, capsys):
    project.define("\n1 / 0\n")
    assert project.cli() == 2
    message = capsys.readouterr().err
    assert "1 / 0" in message
    assert message.count("File ") == 1


def test_an_unused_variable_is_a_warning(project, capsys):
    project.edit("study.yaml", "mu: 1", "mu: 1\n  spare: 3")
    assert project.cli() == 0
    assert "study.yaml:5: variables.spare: nothing uses" in capsys.readouterr().err


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(30))
AXIS = "{from: 1, to: 2, points: 1000, whole: false}"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("#" * 1_000_001, "1 MB"),
        (BOMB, "1 MB"),
        ("a: &a [*a]", "1 MB"),
        ("a0: &a0 x\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(60)), "50 levels"),
        ("a: " + "[" * 100_000, "50 levels"),
        ("- " * 5000, "50 levels"),
        (CONFIG.replace("grid:", f"grid:\n  a: {AXIS}\n  b: {AXIS}\n  c: {AXIS}"), "100,000"),
        ("", "key: value"),
    ],
    ids=range(8),
)
def test_limits(project, text, cause):
    project.config.write_text(text)
    with pytest.raises(StudyError, match=cause):
        resolved(project)


FRAGMENTS = [
    *[
        "[",
        "]",
        "{",
        "}",
        ":",
        ",",
        "-",
        "&",
        "*",
        "!",
        "|",
        ">",
        "'",
        '"',
        "#",
        "?",
        "~",
        "0",
        "-1",
        "1e400",
        "n",
        "no",
        "null",
        "use",
        "from",
        "file",
        "text",
        "<<",
    ],
    *["\n", "  ", ": ", "\t", "\\U", "{}", "[]", "{use: mine.py:mean}", "{file: x}", "[a, [1]]"],
    *(f"\n{key}: " for key in ("cases", "along", "fit", "curves", "losses", "constant", "seed")),
    *(f"\n{key}: " for key in ("rivals", "tolerance", "lower_bound", "summary", "simulate")),
]
EDITS = st.tuples(
    st.integers(0, len(CONFIG)),
    st.integers(0, 14),
    st.lists(st.sampled_from(FRAGMENTS), max_size=3),
)
QUICK = settings(
    derandomize=True,
    deadline=None,
    max_examples=400,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def accepted_or_refused(project):
    try:
        assert resolved(project)
    except StudyError as error:
        assert "study.yaml" in str(error)  # noqa: PT017


@pytest.mark.slow
@QUICK
@given(st.lists(EDITS, min_size=1, max_size=3))
def test_any_edit_gives_a_study_or_a_clear_error(project, edits):
    text = CONFIG
    for position, removed, inserted in edits:
        text = text[:position] + "".join(inserted) + text[position + removed :]
    project.config.write_text(text)
    accepted_or_refused(project)


WORDS = st.sampled_from(
    [
        *[
            "n",
            "mu",
            "0",
            "1",
            "2.5",
            "-1",
            "null",
            "true",
            "any",
            "log",
            "mine.py:mean",
            "mine.py:truth",
            "squared_error",
        ],
        *[
            "use",
            "where",
            "expect",
            "override",
            "worst_over",
            "best_over",
            "between",
            "from",
            "to",
            "points",
            "scale",
        ],
        *[
            "whole",
            "file",
            "text",
            "value",
            "tolerance",
            "precision",
            "se",
            "min",
            "max",
            "quantile",
            "rate",
            "model",
            "loss",
        ],
    ]
)
TREES = st.recursive(
    WORDS,
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | st.dictionaries(WORDS, inner, max_size=3).map(
            lambda items: "{" + ", ".join(f"{k}: {v}" for k, v in items.items()) + "}"
        )
    ),
    max_leaves=6,
)


@pytest.mark.slow
@QUICK
@given(st.data(), TREES)
def test_any_value_under_any_key_gives_a_study_or_a_clear_error(project, data, tree):
    paths = [*keys.STUDY, "grid.n", "variables.mu", "theta.worst_over.mu"]
    paths += [f"estimators.mean.{key}" for key in keys.BLOCK]
    paths += [f"estimators.mean.override.{key}" for key in keys.OVERRIDE]
    try:
        with open_study(project.config, [(data.draw(st.sampled_from(paths)), tree)]) as study:
            assert study.cells
    except StudyError as error:
        assert str(error).startswith(("--set", str(project.config)))  # noqa: PT017


@QUICK
@given(st.binary(max_size=60))
def test_any_bytes_give_a_clear_error(project, content):
    project.config.write_bytes(content)
    accepted_or_refused(project)
