"""Only new work is done, and nothing stale is served."""

import os
import sys

import pytest

import simstudy
from simstudy._cli.main import main
from tests.support import losses_of

pytestmark = pytest.mark.slow


def computed(result):
    return result.records.manifest["losses_computed"]


@pytest.mark.checked
def test_extending_a_study_computes_no_finished_estimate_again(project):
    log = project.folder / "calls"
    project.edit(
        "mine.py",
        "def mean(data):",
        f"def mean(data):\n    print(end='x', file=open({str(log)!r}, 'a'))",
    )
    project.run()
    assert 600 < len(log.read_text()) <= 1.02 * 600  # A few are computed again, as a check.
    project.define("\nimport math\ndef middle(data):\n    return math.fsum(data) / len(data)\n")
    project.add_estimator("middle: mine.py:middle")
    changes = {"n": [16, 32, 64, 256], "replicates": 400}
    extended = project.run(set=changes)
    assert 4 * 400 < len(log.read_text()) <= 1.04 * 4 * 400
    assert computed(extended) == 2 * 4 * 400 - 600
    assert extended.risks.equals(project.run("fresh", set=changes).risks)


def test_reordering_and_judging_otherwise_cost_nothing(project):
    project.add_estimator("median: mine.py:median")
    project.edit("study.yaml", "[16, 64, 256]", "[16, 64, 256]\n  repeat: [1]")
    first = project.run()
    project.edit("mine.py", "def mean(data):", "# A comment.\n\ndef mean(data):")
    project.write(
        "study.yaml",
        """
        estimators: {median: mine.py:median, renamed: mine.py:mean}  # a comment
        title: Another title
        loss: squared_error
        grid: {repeat: [1], n: [2^8, 16, 64]}
        along: n
        model: mine.py:observe
        theta: mine.py:truth
        variables: {sigma: 1 + 1, mu: 1}
        replicates: 2e2
        rate: 1/sqrt(n)
        tolerance: 0.1
        """,
    )
    again = project.run()
    assert computed(again) == 0
    assert sorted(again.risks.risk) == sorted(first.risks.risk)


HELPED = """
import functools
import helper
from pack.inner import shift

SCALE = 1.0

class Rule:
    def apply(self, x):
        return x + 0.0

@functools.cache
def cached():
    return 0.00

def layered(data, path, power=1):
    import late
    extra = float(path.read_text()) + late.EXTRA + cached()
    return Rule().apply(SCALE * helper.centre(data) ** power) + shift() + extra
"""


@pytest.mark.parametrize(
    ("name", "old", "new", "why"),
    [
        ("study.yaml", "sigma: 2", "sigma: 3", "a parameter of the model"),
        ("study.yaml", "replicates:", "seed: 1\nreplicates:", "the seed"),
        ("mine.py", "return mu", "return -mu", "the code of theta"),
        ("mine.py", "+ shift()", "- shift()", "the code of the estimator"),
        ("mine.py", "SCALE = 1.0", "SCALE = 2.0", "the code of the estimator"),
        ("mine.py", "power=1", "power=2", "the code of the estimator"),
        ("mine.py", "x + 0.0", "x + 1.0", "the code of the estimator"),
        ("mine.py", "return 0.00", "return 1.00", "the code of the estimator"),
        ("helper.py", "mean", "max", "the code of the estimator"),
        ("pack/inner.py", "return", "return 2 *", "the code of the estimator"),
        ("pack/deep.py", "1", "2", "the code of the estimator"),
        ("late.py", "0", "1", "the code of the estimator"),
        ("extra.txt", "0", "1", "a parameter of the estimator"),
    ],
)
def test_an_edit_is_never_served_stale_within_one_process(project, name, old, new, why):
    project.define(HELPED)
    project.write("helper.py", "def centre(data):\n    return data.mean()\n")
    project.write("pack/inner.py", "from .deep import STEP\ndef shift():\n    return STEP\n")
    project.write("pack/deep.py", "STEP = 1\n")
    project.write("late.py", "EXTRA = 0\n")
    project.write("extra.txt", "0")
    project.edit("study.yaml", "mine.py:mean", "{use: mine.py:layered, path: {file: extra.txt}}")
    before = project.run()
    assert computed(project.run()) == 0
    project.edit(name, old, new)
    after = project.run()
    assert after.records.manifest["simulated_because"] == {f"{why} changed": 3}
    assert not after.records.faults
    assert losses_of(after) == losses_of(project.run("fresh")) != losses_of(before)
    assert "helper" not in sys.modules


def test_workers_see_an_edit_too(project):
    before = project.run(jobs=2)
    project.edit("mine.py", "return data.mean()", "return data.max()")
    assert losses_of(before) != losses_of(project.run(jobs=2)) == losses_of(project.run("fresh"))


def test_a_new_process_reuses_everything(project):
    project.define("""
        from dataclasses import dataclass
        from scipy import stats

        LAW, NAMES = stats.t(3), {"a", "b", "c", "d"}

        @dataclass
        class Fit:
            value: float

        def fancy(data):
            return Fit(data.mean() + LAW.rvs() * ("a" in NAMES)).value
    """)
    project.add_estimator("fancy: mine.py:fancy")
    assert project.start("--jobs", "1").wait() == 0
    assert computed(project.run()) == 0


def test_a_closure_that_changed_is_not_reused(tmp_path):
    def run(factor):
        config = {
            "theta": lambda: 1.0,
            "model": lambda theta, rng: theta,
            "estimators": {"scaled": lambda data: factor * data},
            "loss": "absolute_error",
        }
        return simstudy.run(config, out=tmp_path, jobs=1, report=False)

    assert [run(factor).risks.risk[0] for factor in (2, 5)] == [1, 4]
    assert computed(run(2)) == 0


def test_old_results_stay_until_they_are_pruned(project):
    old = losses_of(project.run())
    project.run(set={"sigma": 3})
    assert losses_of(simstudy.load(project.out, run=1)) == old
    assert computed(project.run()) == 0
    assert main(["prune", str(project.out)]) == 0
    assert computed(project.run()) == 0
    assert computed(project.run(set={"sigma": 3})) == 600


def test_a_data_file_that_changes_in_mid_run_stops_it(project):
    project.write("count.txt", "0")
    os.utime(project.folder / "count.txt", (0, 0))
    project.define("\ndef scribble(data, path):\n    return path.write_text('1')\n")
    project.edit("study.yaml", "mine.py:mean", "{use: mine.py:scribble, path: {file: count.txt}}")
    with pytest.raises(simstudy.StudyError, match="changed during the run"):
        project.run()


def test_a_refused_run_leaves_the_last_one_in_place(project):
    project.run()
    before = {path.name: path.read_bytes() for path in project.out.glob("[a-z]*.[cj]s*")}
    project.edit("mine.py", "return mu", "return mu / 0")
    assert project.cli() == 2
    assert {path.name: path.read_bytes() for path in project.out.glob("[a-z]*.[cj]s*")} == before
    assert len(before) == len(simstudy.load(project.out).risks) == 3


@pytest.mark.parametrize(
    "definition",
    [
        "@functools.wraps(np.mean)\ndef wrapped(data):\n    return 1.5 * data.mean()",
        "wrapped = functools.update_wrapper(functools.partial(shrunk, factor=1.5), shrunk)",
        "@np.errstate(all='ignore')\ndef wrapped(data):\n    return 1.5 * data.mean()",
        "class Scaled:\n    def __init__(self, f):\n        functools.update_wrapper(self, f)\n"
        "    def __call__(self, data):\n        return 1.5 * self.__wrapped__(data)\n"
        "wrapped = Scaled(mean)",
    ],
    ids=["wraps", "partial", "a library's decorator", "a class"],
)
def test_an_edit_behind_a_decorator_is_seen(project, definition):
    project.define(f"\nimport functools\n{definition}\n")
    project.edit("study.yaml", "mine.py:mean", "mine.py:wrapped")
    before = losses_of(project.run())
    project.edit("mine.py", "1.5", "2.5")
    assert losses_of(project.run()) != before


@pytest.mark.parametrize(
    ("definition", "old", "new"),
    [
        ("G = np.sin", "np.sin", "np.cos"),
        ("G = np.frompyfunc(lambda x: 1.5 * x, 1, 1)", "1.5", "2.5"),
        (
            "class C:\n    @classmethod\n    def g(cls, x):\n        return 1.5\nG = C.g",
            "1.5",
            "2.5",
        ),
        ("import types\nM = types.MappingProxyType({0: 1.5})\nG = lambda x: M[0]", "1.5", "2.5"),
        ("M = {0: 1.5}.values()\nG = lambda x: sum(M)", "1.5", "2.5"),
        ("import re\nM = re.compile('abc')\nG = lambda x: len(M.pattern)", "abc", "ab"),
        (
            "from scipy.sparse import csc_array, linalg\nM = linalg.splu(csc_array([[1.5]]))\n"
            "G = lambda x: M.solve(np.ones(1))[0]",
            "1.5",
            "2.5",
        ),
    ],
    ids=["ufunc", "frompyfunc", "classmethod", "proxy", "view", "pattern", "compiled object"],
)
def test_an_edit_to_an_object_that_does_not_pickle_plainly_is_seen(project, definition, old, new):
    project.define(f"\n{definition}\ndef using(data):\n    return G(data.mean())\n")
    project.edit("study.yaml", "mine.py:mean", "mine.py:using")
    before = losses_of(project.run())
    assert computed(project.run()) == 0
    project.edit("mine.py", old, new)
    assert losses_of(project.run()) != before
