import re
import subprocess

import pytest

from simstudy._cli.main import main
from tests.support import COMMAND, losses_of


def test_plan_shows_the_grid_and_counts_the_work_without_storing_it(project, capsys, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.edit("study.yaml", "mine.py:truth", "{use: mine.py:truth, worst_over: {mu: [0, n/2]}}")
    assert main(["plan", "study.yaml", "--set", "replicates=400"]) == 0
    shown = capsys.readouterr().out
    assert "n=256" in shown
    assert "mu in 0, 128" in shown
    assert f"about {3 * (2 * 400 + 400):,} losses" in shown
    assert re.search(r"Time: about [\d.]+ s.*\nMemory: about [\d.]+ [MG]B", shown)
    assert not (project.folder / "runs").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("config", "options"),
    [
        (None, {"n": 64}),
        ("sparse_threshold", {"n": 1000, "amplitude": 1}),
    ],
)
def test_a_replicate_replayed_in_a_new_process_has_its_stored_loss(project, config, options):
    project.config = config or project.config
    result = project.run(set=options | {"replicates": 100})
    label = result.risks.estimator[0]
    arguments = [*result.records.manifest["arguments"], "--estimator", label, "--replicate", "99"]
    shown = subprocess.check_output([*COMMAND, "replay", *arguments], text=True)
    assert float(shown.split()[-1]) == losses_of(result, label)[99]


def test_replay_asks_for_what_is_missing(project, capsys):
    assert main(["replay", str(project.config), "--replicate", "0"]) == 2
    assert "--at n: give one of: 16, 64, 256" in capsys.readouterr().err
