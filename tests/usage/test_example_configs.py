import json
import math
from pathlib import Path

import jsonschema
import pytest
import yaml
from scipy import stats

import simstudy
from simstudy.config.schema import schema_text

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name, folder, **changes):
    config = EXAMPLES / f"{name}.yaml"
    jsonschema.validate(yaml.safe_load(config.read_bytes()), json.loads(schema_text()))
    result = simstudy.run(config, out=folder, jobs=1, set=changes, report=False)
    assert result.failures.empty
    return result


def test_the_quantiles_have_the_constants_that_the_config_claims(tmp_path):
    result = run("quantile", tmp_path, n=[2000], replicates=1000)
    for row in result.risks.query("estimator != 'partial'").itertuples():
        constant = row.p / (1 - row.p) if row.estimator == "sample" else math.log(1 - row.p) ** 2
        assert row.risk == pytest.approx(constant / row.n, abs=4 * row.se)
    assert set(result.rates.query("estimator == 'partial'").constant_verdict) == {"above"}


def test_students_interval_is_exact_for_normal_data_and_short_under_skew(tmp_path):
    result = run("intervals", tmp_path, noise=["normal", "lognormal"], replicates=1000)
    risks = result.risks.set_index(["noise", "estimator", "loss"])
    q = stats.t.ppf(0.975, 14)
    power = stats.nct.sf(q, 14, 0.5 * 15**0.5) + stats.nct.cdf(-q, 14, 0.5 * 15**0.5)
    for loss, exact in (("coverage", 0.95), ("power", power)):
        row = risks.loc["normal", "student", loss]
        assert row.risk == pytest.approx(exact, abs=4 * row.se)
    gain = result.comparisons.set_index(["noise", "estimator", "loss"])
    gain = gain.loc["lognormal", "bootstrap_t", "coverage"]
    assert gain.difference > 4 * gain.difference_se


def test_five_neighbours_keep_a_fifth_of_the_noise_and_more_do_better(tmp_path):
    risks = run("neighbours", tmp_path, n=[512], k=[1], replicates=50).risks
    tuned, five = risks.itertuples()
    assert five.risk == pytest.approx(1 / 5, abs=4 * five.se)
    assert tuned.lower_bound < tuned.risk < five.risk / 3
