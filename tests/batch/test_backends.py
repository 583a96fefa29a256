"""`joblib.parallel_config` chooses where a run works, unless the run's own options do."""

import os

import joblib
import pytest
from joblib.parallel import ThreadingBackend

from tests.support import losses_of, run_dict

pytestmark = pytest.mark.slow

PID = {"estimators": {"pid": lambda data: float(os.getpid())}, "loss": "measures.reported"}


@pytest.mark.parametrize(
    ("config", "jobs", "workers"),
    [
        ({"backend": "sequential"}, None, 1),
        ({"n_jobs": 1}, None, 1),
        ({"backend": "threading", "n_jobs": 3}, None, 3),
        ({"n_jobs": 1}, 2, 2),
    ],
)
def test_its_count_of_jobs_holds(config, jobs, workers):
    with joblib.parallel_config(**config):
        result = run_dict(jobs=jobs, grid={"n": [4]}, **PID)
    assert result.records.manifest["workers"] == workers
    assert (os.getpid() in losses_of(result)) == (workers == 1)


@pytest.mark.parametrize("streams", [True, False])
def test_a_back_end_of_ones_own_gets_the_tasks_and_gives_the_same_bits(streams):
    class Counting(ThreadingBackend):
        supports_return_generator, tasks = streams, 0

        def submit(self, *arguments, **options):
            self.tasks += 1
            return super().submit(*arguments, **options)

    def jittered(data):
        return data.mean() + __import__("numpy").random.rand()

    with joblib.parallel_config(backend := Counting(), n_jobs=2):
        there = run_dict(jobs=None, estimators={"e": jittered})
    assert backend.tasks > 0
    assert losses_of(there) == losses_of(run_dict(estimators={"e": jittered}))
