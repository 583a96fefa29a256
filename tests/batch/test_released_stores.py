"""A store of each released format opens whole. `stores/` has each with the tables that it gave."""

import lzma
from pathlib import Path

import pandas as pd
import pytest

import simstudy
from simstudy._cli.main import main
from simstudy._engine.store.formats import FORMAT_VERSION

STORES = Path(__file__).with_name("stores")


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_released_store_opens_whole(tmp_path, version):
    packed = (STORES / f"{version}.sqlite.xz").read_bytes()
    (tmp_path / "results.sqlite").write_bytes(lzma.decompress(packed))
    assert main(["report", str(tmp_path)]) == 0
    for name in ("risks", "rates"):
        then = pd.read_csv(STORES / f"{version}.{name}.csv")
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / f"{name}.csv")[then.columns], then)
    result = simstudy.load(tmp_path)
    means = result.losses().groupby(["n", "estimator"], sort=False)["value"].mean()
    assert list(means) == pytest.approx(list(result.risks.query("replicates > 0").risk))
    assert result.records.faults
    assert result.records.candidates
