import subprocess
import sys

from tests.r.support import in_r


def test_without_rpy2_the_error_says_how_to_install_it(project):
    in_r(project)
    code = "import sys; sys.modules['rpy2'] = None; from simstudy._cli.main import main; main()"
    command = [sys.executable, "-c", code, "plan", project.config]
    errors = subprocess.run(command, capture_output=True, text=True).stderr
    assert "study.yaml:11: estimators.mean: R functions need R and rpy2" in errors
    assert "pip install rpy2" in errors
