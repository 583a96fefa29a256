"""Data flow one way: each part imports only the parts listed for it."""

import ast
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import simstudy
from simstudy._core.library import FAMILIES, code_of

PACKAGE = Path(simstudy.__file__).parent
LIBRARY = {*FAMILIES, "bounds", "losses", "_numerics"}
STAGES = {"config", "_engine", "_analysis", "_report"}
MAY_IMPORT = {
    "__init__": {"_core", "_api"},
    "__main__": {"_cli"},
    "_core": set(),
    "_usercode": {"_core"},
    "config": {"_core", "_usercode"},
    "_engine": {"_core", "_usercode"},
    "_analysis": {"_core"},
    "_report": {"_core"},
    "_api": {"_core", "_usercode", "measures", *STAGES},
    "_cli": {"_core", "_usercode", "_api", *STAGES},
    **{part: LIBRARY | {"_core"} for part in LIBRARY},
}
MODULES = sorted(PACKAGE.rglob("*.py"))


def part_of(file):
    return file.relative_to(PACKAGE).parts[0].removesuffix(".py")


def imported_modules(source):
    """An import that only annotations need does not count."""
    names, waiting = set(), [ast.parse(source)]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "a relative import would escape this test"
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
        elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
            waiting += ast.iter_child_nodes(node)
    return {name.removeprefix("simstudy.") for name in names if name.startswith("simstudy.")}


@pytest.mark.slow
@pytest.mark.parametrize("part", sorted({part_of(file) for file in MODULES}))
def test_import_directions(part):
    for file in (file for file in MODULES if part_of(file) == part):
        found = {name.split(".")[0] for name in imported_modules(file.read_text("utf-8"))}
        assert found - {part, "__version__"} - MAY_IMPORT[part] == set(), file


@pytest.mark.parametrize(
    ("part", "banned"), [("execute", ("plan", "dispatch")), ("plan", ("execute",))]
)
def test_planning_and_executing_know_nothing_of_each_other(part, banned):
    for file in (PACKAGE / "_engine" / part).glob("*.py"):
        found = imported_modules(file.read_text("utf-8"))
        assert not [n for n in found if n.startswith(tuple(f"_engine.{b}" for b in banned))], file


def test_no_two_classes_share_a_name():
    names = Counter(
        node.name
        for file in MODULES
        for node in ast.parse(file.read_text("utf-8")).body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_a_family_stands_for_its_code_and_what_it_imports_but_for_no_prose():
    code = code_of("sequence")
    assert all(f"def {name}(" in code for name in ("hard_threshold", "squared_error", "by_label"))
    assert "def normal(" in code
    assert "def kde(" not in code
    assert "def normal(" not in code_of("measures")
    assert "Morris" not in code_of("measures")
    assert "# A comparison" not in code_of("measures")


def test_an_import_inside_a_function_is_seen():
    assert imported_modules("def f():\n    from simstudy import _engine") == {"_engine"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("modules", "unwanted"),
    [
        (["_cli.main"], {"argparse", "dataclasses", "simstudy._core.errors"}),
        (["_cli.parser", "_cli.commands.run"], {"numpy", "joblib"}),
        (
            ["_engine.dispatch.pools", *FAMILIES],
            {"pandas", "matplotlib", "scipy.stats", "numba", "rpy2"},
        ),
    ],
    ids=["before the restart", "the command line", "a worker"],
)
def test_start_up_imports_nothing_heavy(modules, unwanted):
    code = (
        "".join(f"import simstudy.{name}; " for name in modules) + "import sys; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert unwanted & set(loaded) == set()
