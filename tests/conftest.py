import pytest

from simstudy._engine.trust.guard import Guard
from tests.support import Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(autouse=True)
def checks_of_new_results(request, monkeypatch):
    """They start a process for each run, so only the tests that are marked `checked` have them."""
    if not request.node.get_closest_marker("checked"):
        monkeypatch.setattr(Guard, "_check_new", lambda self: None)
        monkeypatch.setattr(Guard, "_warm_up", lambda self: None)
