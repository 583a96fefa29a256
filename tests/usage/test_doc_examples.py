"""Each page of the manual runs from top to bottom in an empty folder.

A python, r or yaml block whose first line is a comment with a file's name is saved as that file.
Other python and pycon blocks share one namespace, and yaml must pass the JSON Schema. Of a shell
block, the `simstudy` commands run; one may end in `# exits with N`. The line `<!-- not run -->`
skips the block below it.
"""

import doctest
import json
import re
import shlex
from contextlib import redirect_stdout
from pathlib import Path

import jsonschema
import pytest
import yaml

from simstudy._cli import main as command_line
from simstudy._cli.parser import new_parser
from simstudy.config import open_study
from simstudy.config.schema import schema_text
from tests.r.support import HAS_R

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
FENCE = re.compile(r"^(<!-- not run -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
ONLY_PARSED = {"--dask", "--pdb", "gallery"}


def run_page(text):
    namespace = {"__name__": "__main__"}
    for skipped, language, code in FENCE.findall(text):
        if skipped:
            continue
        named = language != "sh" and re.match(r"# ([\w/.-]+\.(py|R|yaml))\n", code)
        if named:
            Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(named[1]).write_text(code, encoding="utf-8")
        if language == "yaml":
            schema = json.loads(schema_text())
            if not named:  # A fragment may lack any key.
                del schema["anyOf"]
            jsonschema.validate(yaml.safe_load(code), schema)
        elif language == "python" and not named:
            exec(compile(code, "<example>", "exec"), namespace)
        elif language == "pycon":
            test = doctest.DocTestParser().get_doctest(code, namespace, "example", None, 0)
            runner = doctest.DocTestRunner(
                optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
            )
            assert not runner.run(test, clear_globs=False).failed, code
            namespace |= test.globs
        elif language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                run_command(line)


def run_command(line):
    if shipped := re.match(r"make sim CONFIG=(configs/\S+)", line):
        with open_study(ROOT / shipped[1]):
            return
    if not line.startswith("simstudy "):
        return
    words, output = shlex.split(line, comments=True)[1:], "printed.txt"
    if ">" in words:
        *words, _, output = words
    expected = re.search(r"# exits with (\d+)", line)
    try:
        if ONLY_PARSED & {word.partition("=")[0] for word in words}:
            new_parser().parse_args(words)
            return
        with open(output, "w", encoding="utf-8") as file, redirect_stdout(file):
            status = command_line.main(
                [*words, "--jobs=1"] if words[0] in ("run", "plan") else words
            )
    except SystemExit as stop:  # From --help, or from an unknown option.
        status = stop.code
    assert status == (int(expected[1]) if expected else 0), line


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_of_a_page_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if page.stem == "r" and not HAS_R:
        pytest.skip("needs R and rpy2")
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    run_page(page.read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    "block",
    [
        "sh\nsimstudy list nothing",
        "sh\nsimstudy gallery --fast",
        "yaml\nreplicate: 1",
        "pycon\n>>> 1\n2",
        "python\nassert False",
    ],
)
def test_a_broken_example_is_caught(block, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises((AssertionError, jsonschema.ValidationError)):
        run_page(f"```{block}\n```\n")


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_links_of_a_page_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:\s]*)(?:#([^)\s]*))?\)", prose(page)):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
