"""The reference is what the docstrings give, and they are enough to use the API from `help()`."""

import inspect

import pytest

import simstudy
from docs.write_reference import PAGE, entries, members, page, parameters, sections

PUBLIC = {name: getattr(simstudy, name) for name in simstudy.__all__}
CALLED = {
    name: item
    for name, item in (
        PUBLIC | {f"Result.{name}": item for name, item in members(simstudy.Result).items()}
    ).items()
    if inspect.isfunction(item) or item in (simstudy.Sampler, simstudy.Between)
}


def test_the_page_is_up_to_date():
    assert PAGE.read_text(encoding="utf-8") == page(), "run `python docs/write_reference.py`"


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_is_on_the_page_with_an_example(name):
    assert f"\n### simstudy.{name}\n" in page()
    assert ">>> " in sections(PUBLIC[name])["Examples"]


def test_no_member_of_a_result_is_left_out():
    public = [name for name in vars(simstudy.Result) if not name.startswith("_")]
    assert list(members(simstudy.Result)) == public


@pytest.mark.parametrize("name", CALLED)
def test_a_docstring_explains_each_parameter_and_the_result(name):
    own = sections(item := CALLED[name])
    explained = [each for names, _ in entries(own["Parameters"]) for each in names]
    assert explained == [each.name for each in parameters(item)]
    assert "Returns" in own or isinstance(item, type)
