import importlib
import sys

import pytest

from simstudy._usercode.fingerprint import Fingerprint
from simstudy._usercode.locality import is_local_module
from tests.support import run_dict

PACKAGE = """
def inner(first):
    if first:
        def fit(data): return 2.0
    else:
        def fit(data): return 3.0
    return fit

def maker(value):
    class Fit:
        def __call__(self, data): return value
    return Fit()

LAMBDAS = [lambda data: 2.0, lambda data: 3.0]
DEFAULTS = [lambda data, value=value: value for value in (2.0, 3.0)]
INNER, CLASSES, LOOP = [inner(True), inner(False)], [maker(2.0), maker(3.0)], []
for value in (2.0, 3.0):
    def fit(data, *, value=value): return value
    LOOP.append(fit)
"""


@pytest.fixture
def installed(tmp_path, monkeypatch):
    (folder := tmp_path / "site-packages").mkdir()
    (folder / "their_methods.py").write_text(PACKAGE)
    monkeypatch.syspath_prepend(folder)
    yield importlib.import_module("their_methods")
    del sys.modules["their_methods"]


@pytest.mark.parametrize("kind", ["LAMBDAS", "DEFAULTS", "INNER", "CLASSES", "LOOP"])
def test_functions_of_one_name_in_an_installed_package_keep_their_own_losses(installed, kind):
    assert not is_local_module("their_methods")
    first, second = getattr(installed, kind)
    risks = run_dict(estimators={"a": first, "b": second}, grid={"n": [2]}, replicates=3).risks
    assert risks.risk.tolist() == [1, 4]
    again = getattr(importlib.reload(installed), kind)[0]
    assert Fingerprint(again).digest == Fingerprint(first).digest
