import pytest

import simstudy
from simstudy._core.library import shipped_studies

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", shipped_studies())
def test_a_shipped_study_passes_strict_with_a_control_that_misses(name, tmp_path):
    results = simstudy.run(name, out=tmp_path, jobs=1, report=False, progress=False).records
    assert [series for series in results.series if not series.as_expected] == []
    assert [check for check in results.checks if check.passed is False] == []
    assert results.as_expected
    assert {"slower", "faster", "miss"} & {series.expected for series in results.series}
    assert results.claim
