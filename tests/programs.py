"""Programs that only some tests need, such as a browser. `.ci/install_programs` installs them."""

import os
import shutil

import pytest


def program(*names):
    """Return the path of the first that is installed. If none is, skip the test, or in CI fail."""
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    stop = pytest.fail if os.environ.get("SIMSTUDY_TESTS_NEED_PROGRAMS") else pytest.skip
    stop(f"needs {' or '.join(names)}, which is not installed")
