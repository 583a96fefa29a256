"""The commands that a page offers are run as a reader would, and the gallery after a rerun."""

import base64
import html
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import simstudy
from simstudy._cli.main import main
from simstudy._core import library
from simstudy._report.page import render
from tests.programs import program

pytestmark = pytest.mark.slow


def commands_in(page):
    found = map(html.unescape, re.findall(r"<pre>(.*)</pre>", page))
    return [line for line in found if "simstudy " in line]


def in_a_shell(command, folder):
    line = f'simstudy() {{ {shlex.quote(sys.executable)} -m simstudy "$@"; }}; {command}'
    paths = {"PYTHONPATH": str(Path(simstudy.__file__).parents[1])}
    options = {"cwd": folder, "env": os.environ | paths, "capture_output": True, "text": True}
    return subprocess.run([program("sh"), "-c", line], **options)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_pages_commands_work_from_any_folder_and_replace_nothing(project, monkeypatch):
    project.define("\ndef picky(data):\n    assert data[0] < 5, 'too far'\n    return 1.0\n")
    project.add_estimator("it's picky: mine.py:picky")
    (start := project.folder / "my work").mkdir()
    monkeypatch.chdir(start)
    run = ["run", "../study.yaml", "--jobs=1", "--no-report"]
    assert main(run) == main([*run, "--set=n=[10, 20, 40]", "--out=other"]) == 1
    before = contents(start)
    *_, replay, again = commands_in(render(simstudy.load("other").records, []))
    assert "too far" in in_a_shell(replay, project.folder).stderr
    done = in_a_shell(f"{again} --jobs=1 --no-report", project.folder)
    assert "Simulated 1,200 losses." in done.stdout, done.stderr
    [new] = set((start / "runs").iterdir()) - {start / "runs" / "study"}
    assert (new / "risks.csv").read_bytes() == before[start / "other" / "risks.csv"]
    assert before.items() <= contents(start).items()
    assert again != commands_in(render(simstudy.load("runs/study").records, []))[-1]


@pytest.mark.parametrize(
    "changes",
    [
        {"n": range(10, 50, 10), "sigma": 1e-3},
        {"estimators.mean": {"use": "mine.py:shrunk", "factor": "min(1, n/100)"}},
    ],
)
def test_changes_from_python_are_in_the_command(project, changes):
    project.edit("study.yaml", "rate:", "fit: n > 16\nrate:")
    result = project.run(set=changes)
    words = shlex.split(commands_in(render(result.records, []))[-1].partition("&& ")[2])
    assert main([*words[1:-1], str(project.folder / "again"), "--jobs=1", "--no-report"]) == 0
    again = simstudy.load(project.folder / "again")
    assert again.risks.equals(result.risks)
    assert again.rates.equals(result.rates)


def test_no_command_is_offered_that_cannot_work(project):
    page = render(project.run(set={"estimators.mean": lambda data: data[0]}).records, [])
    assert commands_in(page) == []
    assert "no command repeats it" in page


def test_a_shipped_study_needs_no_folder(made_up):
    results = made_up({"a": lambda n: 1 / n})
    results.manifest = {"arguments": ["hodges", "--set=n=10"], "directory": "/home/me"}
    [command] = commands_in(render(results, []))
    assert command.startswith("simstudy run hodges --set=n=10 --out runs/")


def test_a_rerun_changes_neither_the_text_nor_the_figure_of_the_gallery(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    monkeypatch.setattr(library, "shipped_studies", lambda: {"study": project.config})
    main(["gallery", "--jobs=1"])
    index, figure = Path("runs/index.html").read_text("utf-8"), Path("runs/study/rates.svg")
    assert re.findall(r'<img class="usual" src=".*?base64,(.*?)"', index) == [
        old := base64.b64encode(figure.read_bytes()).decode()
    ]
    main(["run", "study", "--jobs=1", "--set=rate=n^-2"])
    assert base64.b64encode(figure.read_bytes()).decode() != old
    assert Path("runs/index.html").read_text("utf-8") == index
    page = Path("runs/study/report.html").read_text("utf-8")
    assert 'href="../index.html#study"' in page
    assert "This run changes the config: rate=n^-2." in page
    assert "index.html" not in render(simstudy.load("study").records, [], folder=project.out)


def test_a_command_closes_the_files_that_the_users_code_left_open(project, tmp_path_factory):
    leaky = "\nLOG = open({!r}, 'w')\nLOG.write('kept')\ndef keeps_the_module_in_a_cycle(): pass\n"
    logs = tmp_path_factory.mktemp("logs")
    project.define(leaky.format(str(logs / "own")))
    (logs / "package.py").write_text(leaky.format(str(logs / "imported")))
    code = f"import sys; sys.path.append({str(logs)!r}); import package; del package; "
    code += "import simstudy.__main__"
    paths = {"PYTHONPATH": str(Path(simstudy.__file__).parents[1])}
    command = [sys.executable, "-c", code, *project.arguments("--jobs=1")]
    subprocess.run(command, env=os.environ | paths, check=True, capture_output=True)
    assert [(logs / name).read_text() for name in ("own", "imported")] == ["kept", "kept"]
