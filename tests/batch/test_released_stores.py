"""A store of each released format opens whole. `stores/` has each with the tables that it gave."""

import lzma
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import simstudy
from simstudy._cli.main import main
from simstudy._engine.store.formats import FORMAT_VERSION

STORES = Path(__file__).with_name("stores")


def unpack(name, folder):
    folder.mkdir(exist_ok=True)
    content = lzma.decompress((STORES / f"{name}.sqlite.xz").read_bytes())
    (folder / "results.sqlite").write_bytes(content)
    return content


def format_of(folder):
    with closing(sqlite3.connect(folder / "results.sqlite")) as store:
        return store.execute("PRAGMA user_version").fetchone()[0]


@pytest.mark.slow
@pytest.mark.parametrize("version", [1, 2])
def test_a_released_store_opens_whole(tmp_path, version):
    unpack(version, tmp_path)
    assert main(["report", str(tmp_path)]) == 0
    for name in ("risks", "rates"):
        then = pd.read_csv(STORES / f"{version}.{name}.csv")
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / f"{name}.csv")[then.columns], then)
    result = simstudy.load(tmp_path)
    means = result.losses().groupby(["n", "estimator"], sort=False)["value"].mean()
    assert list(means) == pytest.approx(list(result.risks.query("replicates > 0").risk))
    assert result.records.faults
    assert result.records.candidates


def test_the_estimates_of_format_2_open(tmp_path):
    unpack(2, tmp_path)
    result = simstudy.load(tmp_path)
    kept = result.estimates().query("estimator == 'shrunk'")
    assert kept["se"].tolist() == pytest.approx((kept["n"] ** -0.5).tolist())
    errors = ((kept["estimate"] - kept["truth"]) ** 2).groupby(kept["n"]).mean()
    assert list(errors) == pytest.approx(list(result.risks.query("estimator == 'shrunk'").risk))


# What release 0.1.0 printed for the three runs in this store.
RISKS_OF_THREE_RUNS = [
    [1.0764710104311386, 0.4223500063521934, 0.9922148431691615, 0.21057495583684585],
    [-0.0560405657905104, 0.02385556119936437],
    [0.8333333333333334, 0.9833333333333333],
]


def assert_three_runs_are_whole(folder):
    for number, risks in enumerate(RISKS_OF_THREE_RUNS, start=1):
        result = simstudy.load(folder, number)
        assert result.risks.risk.tolist() == risks
        means = result.losses().groupby(["n", "loss"], sort=False)["value"].mean()
        assert list(means) == pytest.approx(risks)
    assert simstudy.load(folder, 1).estimates().iloc[[0, 79]].to_dict("list") == {
        "n": [5, 20],
        "estimator": ["wald", "wald"],
        "replicate": [0, 39],
        "estimate": [0.46073730171341276, 0.9671857806428807],
        "se": [0.6003187305867376, 0.14375488372979728],
    }


def test_every_run_of_format_1_opens_before_and_after_a_new_run(project):
    content = unpack("1.three_runs", project.out)
    assert_three_runs_are_whole(project.out)
    assert (project.out / "results.sqlite").read_bytes() == content, "reading must not write"
    new = project.run()
    assert format_of(project.out) == FORMAT_VERSION
    assert_three_runs_are_whole(project.out)
    assert simstudy.load(project.out, 4).estimates().equals(new.estimates())
    assert project.run().records.manifest["losses_computed"] == 0


def test_a_run_of_format_1_can_be_saved_and_pruned(tmp_path):
    unpack("1.three_runs", tmp_path / "old")
    saved = simstudy.load(tmp_path / "old", 1).save(tmp_path / "new")
    assert simstudy.load(saved.folder).estimates().shape == (80, 5)
    assert main(["prune", str(saved.folder)]) == 0
    assert simstudy.load(saved.folder).risks.risk.tolist() == RISKS_OF_THREE_RUNS[0]
