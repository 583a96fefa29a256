import json
from pathlib import Path

import jsonschema
import pytest
import yaml

import simstudy
from simstudy._cli.main import main
from simstudy._core import library
from simstudy._engine.plan.routes import Options
from simstudy._engine.replaying import replay
from simstudy.config import open_study, schema
from tests.support import CONFIG

SHIPPED_SCHEMA = Path(schema.__file__).with_suffix(".json")
VALIDATOR = jsonschema.Draft7Validator(json.loads(schema.schema_text()))


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_a_new_study_runs_as_it_is_and_its_control_misses():
    assert main(["new", "drafts/my-idea.yaml"]) == 0
    result = simstudy.run("drafts/my-idea.yaml", jobs=1, report=False)
    assert result.rates.verdict.tolist() == ["matches", "matches", "slower"]
    text = Path("drafts/my-idea.yaml").read_text()
    named = Path("drafts", text.splitlines()[0].partition("$schema=")[2])
    jsonschema.validate(yaml.safe_load(text), json.loads(named.read_text()))


@pytest.mark.parametrize("taken", ["idea.py", "idea.yaml"])
def test_new_never_overwrites(taken, capsys):
    Path(taken).write_text("mine")
    assert main(["new", "idea"]) == 2
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [(taken, "mine")]
    assert taken in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["new", "a: b"], "may hold letters"),
        (["new", "a", "--from", "pinkser"], "Did you mean 'pinsker'"),
        (["list", "measures.coverag"], "Did you mean 'measures.coverage'"),
    ],
)
def test_a_slip_is_named_and_writes_nothing(arguments, message, capsys):
    assert main(arguments) == 2
    assert message in capsys.readouterr().err
    assert list(Path().iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize("name", library.shipped_studies())
def test_the_slot_in_a_copy_starts_as_the_studys_first_estimator(name):
    assert main(["new", "copy_of_it", "--from", name]) == 0
    copied = yaml.safe_load(Path("copy_of_it.yaml").read_text(encoding="utf-8"))
    VALIDATOR.validate(copied)
    del copied["estimators"]["mine"]
    assert copied == yaml.safe_load(library.shipped_studies()[name].read_bytes())
    with open_study("copy_of_it.yaml") as study:
        mine = next(cell for cell in study.cells if cell.estimator == "mine")
        first = next(cell for cell in study.cells if cell.point == mine.point)
        theta, full = mine.thetas[0].choices[0], Options(shortcuts=False)
        ours, theirs = (
            replay(cell, (theta, cell.tunings.choices[0]), 0, "main", 0, full)
            for cell in (mine, first)
        )
    assert ours == pytest.approx(theirs)


def test_list_shows_every_study_and_built_in_with_its_parameters(capsys):
    assert main(["list"]) == 0
    everything = capsys.readouterr().out
    assert all(f"  {name} " in everything for name in library.shipped_studies())
    assert all(f"  {name}(" in everything for name in library.all_functions())
    for name, words in {
        "measures": "How often the test rejects",
        "coverage": "confidence=0.95",
        "pinsker": "title: Pinsker's constant",
        "sequence.pinsker": "sequence.pinsker(data",
    }.items():
        assert main(["list", name]) == 0
        assert words in capsys.readouterr().out


def test_the_shipped_schema_is_current(capsys):
    assert main(["schema"]) == 0
    hint = "run: simstudy schema > simstudy/config/schema.json"
    assert SHIPPED_SCHEMA.read_text(encoding="utf-8") == capsys.readouterr().out, hint
    VALIDATOR.check_schema(VALIDATOR.schema)


def test_the_schema_defines_every_shape_that_a_key_names():
    named = {part.partition('"')[0] for part in schema.schema_text().split("#/$defs/")[1:]}
    assert named == VALIDATOR.schema["$defs"].keys()


def estimator(block):
    return f"estimators: {{mean: {{use: mine.py:mean, {block}}}}}"


@pytest.mark.parametrize(
    ("change", "is_valid"),
    [
        ("replicates: {precision: 0.1, max: 1e4}", True),
        ("summary: {quantile: 0.9}", True),
        ("grid: {n: {from: 2^4, to: 64, points: 3}, noise: [normal, {text: t 3}]}", True),
        ("theta: {use: mine.py:truth, worst_over: {mu: {between: [0, 1]}}}", True),
        (estimator("override: {rate: null, rivals: []}"), True),
        ("replicate: 100", False),
        ("replicates: {precision: 0.1, se: 0.1}", False),
        ("replicates: {precison: 0.1}", False),
        ("summary: average", False),
        ("constant: {tolerance: 0.1}", False),
        ("losses: {a: squared_error}", False),
        ("grid: {n: {from: 16, points: 3}}", False),
        ("grid: {n: {from: 16, to: 64, points: 3, scale: logarithmic}}", False),
        ("grid: {n: []}", False),
        ("model: {uses: mine.py:observe}", False),
        ("estimators: [mine.py:mean]", False),
        ("theta: {use: mine.py:truth, worst_over: {mu: {between: [0, 1, 2]}}}", False),
        (estimator("worst_over: {a: [1]}"), False),
        (estimator("override: {seed: 1}"), False),
    ],
)
def test_the_schema_and_the_checker_agree(change, is_valid, project):
    config = yaml.safe_load(CONFIG) | yaml.safe_load(change)
    project.write("study.yaml", yaml.safe_dump(config).replace("rate: null", "rate: 'null'"))
    assert VALIDATOR.is_valid(config) == is_valid
    try:
        with open_study(project.config):
            assert is_valid
    except simstudy.StudyError:
        assert not is_valid


@pytest.mark.parametrize("name", library.examples())
def test_a_copy_of_an_example_names_its_own_files(name):
    assert main(["new", "drafts/mine", "--from", name]) == 0
    original = library.examples()[name]
    config = Path("drafts/mine.yaml").read_text(encoding="utf-8")
    VALIDATOR.validate(yaml.safe_load(config))
    for code in set(original.parent.glob(f"{name}.*")) - {original}:
        assert Path(f"drafts/mine{code.suffix}").read_bytes() == code.read_bytes()
        assert f"mine{code.suffix}:" in config
        assert code.name not in config


def test_a_copy_of_an_example_gives_the_examples_numbers():
    assert main(["new", "mine", "--from", "examples/sample_size.yaml"]) == 0
    options = {"set": {"effect": [1], "replicates": 500}, "jobs": 1, "report": False}
    ours, theirs = (
        simstudy.run(config, **options).solutions
        for config in ("mine.yaml", library.examples()["sample_size"])
    )
    assert ours.status.tolist() == ["found", "no_crossing"]
    assert ours.equals(theirs)
