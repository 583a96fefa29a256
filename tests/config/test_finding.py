"""The ways in which people lay out their files."""

import pytest

from simstudy import StudyError

USES_HELPER = "from {} import VALUE\ndef constant(data):\n    return VALUE\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("helper", "imported", "is_package"),
    [
        ("pack/helper.py", ".helper", True),
        ("pack/helper.py", "pack.helper", True),
        ("pack/helper.py", "helper", False),
        ("helper.py", "helper", False),
    ],
)
def test_a_file_in_a_folder_finds_its_helper(project, helper, imported, is_package):
    project.write(helper, "VALUE = 3.0\n")
    project.write("pack/rule.py", USES_HELPER.format(imported))
    project.write("pack/__init__.py" if is_package else "unused.txt", "")
    project.edit("study.yaml", "mine.py:mean", "pack/rule.py:constant")
    assert set(project.run().risks.risk) == {4}


def test_two_helpers_of_one_name_are_refused(project):
    for folder, value in (("old", 1), ("new", 2)):
        project.write(f"{folder}/helper.py", f"VALUE = {value}\n")
        project.write(f"{folder}/rule.py", USES_HELPER.format("helper"))
        project.add_estimator(f"{folder}: {folder}/rule.py:constant")
    with pytest.raises(StudyError, match="rename one"):
        project.run()


def test_an_edit_to_a_module_imported_by_a_computed_name_is_seen(project):
    project.write("hidden.py", "VALUE = 1.0\n")
    project.edit("mine.py", "return data.mean()", "return __import__('hid' + 'den').VALUE")
    assert set(project.run().risks.risk) == {0}
    project.write("hidden.py", "VALUE = 3.0\n")
    assert set(project.run().risks.risk) == {4}


def test_candidates_that_are_drawn_are_the_same_each_time(project):
    project.define("\ndef drawn():\n    return np.random.rand(2)\n")
    changes = {"theta.worst_over.mu": "mine.py:drawn"}
    assert project.run("a", set=changes).risks.equals(project.run("b", set=changes).risks)


def test_set_reaches_into_a_short_form(project):
    assert (project.run(set={"replicates.precision": 0.1}).risks.replicates >= 300).all()


def test_another_programs_manifest_is_left_alone(project):
    project.write("out/manifest.json", '{"outputs": ["notes.txt"]}')
    project.write("out/notes.txt", "mine")
    assert project.cli() == 2
    assert sorted(path.name for path in project.out.iterdir()) == ["manifest.json", "notes.txt"]
